// @ts-check
"use strict";
const http = require("node:http");

/** @typedef {{result?: unknown, error?: {message: string, data?: {reason?: string}}}} Reply */

const agent = new http.Agent({ keepAlive: true, maxSockets: 8 });

/**
 * @param {string} body
 * @returns {Promise<http.IncomingMessage>}
 */
function request(body) {
  return new Promise((resolve, reject) => {
    let answered = false;
    const headers = { "content-type": "application/json", "content-length": Buffer.byteLength(body) };
    const sent = http.request(`${process.env.KARSA_API_BASE}/rpc`, { method: "POST", agent, headers });
    sent.on("response", (response) => {
      answered = true;
      resolve(response);
    });
    sent.on("error", (/** @type {NodeJS.ErrnoException} */ error) => {
      const wasClosedWhileIdle = sent.reusedSocket && !answered && ["ECONNRESET", "EPIPE"].includes(error.code ?? "");
      if (wasClosedWhileIdle) resolve(request(body));
      else reject(error);
    });
    sent.end(body);
  });
}

/**
 * @param {string} method
 * @param {unknown} params
 * @returns {Promise<Reply>}
 */
exports.post = async (method, params) => {
  if (typeof method !== "string") throw new TypeError('karsa.op takes the name of an op first, such as "sqldb/query"');
  const name = method.startsWith("karsa/") ? method : `karsa/${method}`;
  const body = JSON.stringify({ method: name, params: params ?? {} });
  try {
    const response = await request(body);
    let text = "";
    for await (const chunk of response.setEncoding("utf8")) text += chunk;
    if (!text.trimStart().startsWith("{")) throw new Error(`HTTP ${response.statusCode} ${text.slice(0, 200)}`);
    return JSON.parse(text);
  } catch (error) {
    const message = `${name} got no reply from Karsa: ${/** @type {Error} */ (error).message}`;
    return { error: { message, data: { reason: "unavailable" } } };
  }
};
