import { defineFn } from "@karsa/sdk";

const config = JSON.parse(process.env.KARSA_APP_CONFIG);
const token = process.env.LINK_CHECKER_TOKEN;

async function statusOf(url) {
  try {
    const isOurs = token && new URL(url).origin === config.site;
    const reply = await fetch(url, {
      headers: isOurs ? { Authorization: `Bearer ${token}` } : {},
      redirect: "manual",
      signal: AbortSignal.timeout(config.patience_seconds * 1000),
    });
    return reply.status;
  } catch {
    return 0;
  }
}

export default defineFn(async ({ event }, karsa) => {
  for (const link of event ? [event.payload] : await karsa.op("link/list", { limit: 1000 })) {
    const { url, status: before } = link.frontmatter;
    const status = await statusOf(url);
    if (status === before) continue;
    await karsa.op("link/update", { id: link.id, patch: { status } });
    if (status === 0 || status >= 400) await karsa.op("notification/create", { title: `${url} gives ${status || "no answer"}` });
  }
});
