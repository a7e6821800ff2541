// @ts-check
// Keeps one fn loaded and calls it for each line of input, one call at a time. Each line is JSON.
//   in:  {"input": any}
//   out: any number of {"log": text}, then one {"result": any} or {"error": text}
"use strict";
const fs = require("node:fs");
const Module = require("node:module");
const { Writable } = require("node:stream");
const { inspect } = require("node:util");

/** @typedef {(input: unknown, karsa: {op: Call["op"]}) => unknown} Fn */

const FN_FILE = "/karsa/config/fn";
const REPLIES = 3;
const MAX_TEXT = 64 * 1024;
// A fn's own code may replace the globals.
const { setImmediate } = globalThis;
const pause = new Int32Array(new SharedArrayBuffer(4));

/** @type {Call | undefined} */
let current;
/** @type {Fn | undefined} */
let loaded;

/**
 * Blocks, so that a flood of output waits for its reader and does not pile up here.
 * @param {string} json
 */
function send(json) {
  const bytes = Buffer.from(`${json}\n`);
  for (let sent = 0; sent < bytes.length; ) {
    try {
      sent += fs.writeSync(REPLIES, bytes, sent);
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EAGAIN") process.kill(process.pid, "SIGKILL");
      Atomics.wait(pause, 0, 0, 1);
    }
  }
}

/** @param {string} text */
function shortened(text) {
  return text.length > MAX_TEXT ? `${text.slice(0, MAX_TEXT)}… (${text.length - MAX_TEXT} more characters)` : text;
}

/**
 * @param {unknown} thrown
 * @returns {string}
 */
function describe(thrown, depth = 0) {
  if (!(thrown instanceof Error)) return typeof thrown === "string" ? thrown : inspect(thrown);
  const frames = String(thrown.stack)
    .split("\n")
    .filter((line) => /^\s+at .*\/karsa\/config\//.test(line))
    .map((line) => line.replace("/karsa/config/", ""));
  const cause = thrown.cause && depth < 3 ? [`caused by ${describe(thrown.cause, depth + 1)}`] : [];
  return [`${thrown.name}: ${thrown.message}`, ...frames, ...cause].join("\n");
}

/** @returns {Fn} */
function load() {
  /** @type {unknown} */
  let defined;
  const sdk = { defineFn: (/** @type {Fn} */ fn) => (defined = fn) };
  const requireBuiltin = Module.createRequire(FN_FILE);
  const fnModule = /** @type {any} */ (new Module(FN_FILE));
  fnModule.filename = FN_FILE;
  fnModule.require = (/** @type {string} */ name) => (name === "@karsa/sdk" ? sdk : requireBuiltin(name));
  /** @type {any} */ (process).setSourceMapsEnabled(true);
  fnModule._compile(fs.readFileSync(FN_FILE, "utf8"), FN_FILE);
  const fn = [fnModule.exports?.default, defined, fnModule.exports].find((found) => typeof found === "function");
  if (!fn) throw new Error("the code defines no fn; write export default defineFn(async (input, karsa) => { ... })");
  return fn;
}

class Call {
  /** @type {string | undefined} */
  #error;
  #result = "null";
  #returned = false;
  #ended = false;
  #openOps = 0;

  /** @param {string} line */
  async run(line) {
    try {
      loaded ??= load();
      const result = await loaded(JSON.parse(line).input, { op: this.op.bind(this) });
      this.#result = JSON.stringify(result) ?? "null";
      this.#returned = true;
      this.#endSoon();
    } catch (thrown) {
      this.fail(thrown);
    }
  }

  /** @param {unknown} thrown */
  fail(thrown) {
    try {
      this.#error ??= shortened(describe(thrown));
    } catch {
      this.#error = "the fn threw a value that cannot be shown";
    }
    this.#endSoon();
  }

  /**
   * @param {string} method
   * @param {unknown} [params]
   * @returns {Promise<unknown>}
   */
  async op(method, params) {
    if (this.#ended || this.#error !== undefined) {
      throw new Error(`cannot call ${method}: the call that this karsa object belongs to has ended`);
    }
    // Made before the first await, so that its stack names the fn's line even if the op is not awaited.
    const failure = new Error();
    this.#openOps++;
    try {
      const { result, error } = await require("./rpc.cjs").post(method, params);
      if (!error) return result;
      throw Object.assign(failure, { message: error.message, reason: error.data?.reason, data: error.data });
    } finally {
      this.#openOps--;
      this.#endSoon();
    }
  }

  // Node reports unhandled rejections only after the promise jobs have run out, so wait one turn for them.
  #endSoon() {
    setImmediate(() => {
      if (this.#ended || this.#openOps > 0 || !(this.#returned || this.#error !== undefined)) return;
      this.#ended = true;
      current = undefined;
      send(this.#error === undefined ? `{"result":${this.#result}}` : JSON.stringify({ error: this.#error }));
      startNext();
    });
  }
}

/** @type {string[]} */
const waiting = [];
let inputEnded = false;

function startNext() {
  if (current) return;
  const line = waiting.shift();
  if (line !== undefined) (current = new Call()).run(line);
  else if (inputEnded) process.exit(0);
}

function readCalls() {
  let partial = "";
  process.stdin.setEncoding("utf8");
  process.stdin.on("data", (/** @type {string} */ chunk) => {
    const lines = chunk.split("\n");
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? "";
    for (const line of lines) waiting.push(line);
    startNext();
  });
  process.stdin.on("end", () => {
    inputEnded = true;
    if (partial) waiting.push(partial);
    startNext();
  });
}

/** The console finds these streams when it first prints. */
function captureOutput() {
  // Node leaves the pipe non-blocking, and then a direct write or a child process would fail when it is full.
  /** @type {any} */ (process.stderr)._handle?.setBlocking(true);
  const log = new Writable({
    decodeStrings: false,
    write(chunk, _encoding, done) {
      if (current) send(JSON.stringify({ log: shortened(String(chunk).replace(/\n$/, "")) }));
      done();
    },
  });
  log.end = () => log;
  for (const name of ["stdout", "stderr"]) Object.defineProperty(process, name, { value: log });
}

function reportCrashes() {
  process.on("uncaughtException", (thrown) => current?.fail(thrown));
  process.on("unhandledRejection", (thrown) => current?.fail(thrown));
  // A real exit would race with the next call.
  const exit = process.exit.bind(process);
  process.exit = (code) => {
    if (current) throw new Error(`the fn called process.exit(${code ?? ""}); return or throw instead`);
    return exit(code);
  };
}

/** For plain http, the proxy's refusal would pass for the server's answer. */
function rejectRefusals() {
  const { fetch } = globalThis;
  globalThis.fetch = async (...request) => {
    const response = await fetch(...request);
    if (response.headers.get("proxy-status") !== "karsa") return response;
    throw new TypeError(`fetch failed: the proxy answered ${response.status}: ${response.statusText}`);
  };
}

captureOutput();
reportCrashes();
rejectRefusals();
readCalls();
