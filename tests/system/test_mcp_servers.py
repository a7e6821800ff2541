"""MCP servers behind the gate: the reference server from npm, the newest SDK, and a scripted one for bad days."""

import io
import json
import re
import shutil
import socket
import subprocess
import tarfile
from contextlib import contextmanager

import mcp_servers
import pytest
import scripted_mcp
from apps import install_manifest
from karsa import KEY, RpcError, running, wait_until
from mcp_servers import EVERYTHING, FOLDER
from model import history
from scripted_mcp import HttpServer, tool
from test_approvals import op, pending, propose, status
from test_network import local  # noqa: F401
from test_outside import FENCED, is_marked


def secret_of(me):
    return me.run("secret", "create", "--title", "token", "--value", input=KEY).stdout.strip()


def add(me, name, *options, app="mcp", code=0, **settings):
    words = [word for pair in settings.items() for word in ("--set", "%s=%s" % pair)]
    return me.run("connection", "add", name, "--app", app, *words, *options, code=code)


def call(me, connection, name, **arguments):
    return me.call("tool/call", connection=connection, tool=name, arguments=arguments)["text"]


def failure(me, connection, name, **arguments):
    with pytest.raises(RpcError) as raised:
        call(me, connection, name, **arguments)
    return f"{raised.value.reason}: {raised.value.message}"


def by_agent(connection, name, **arguments):
    return op("tool/call", connection=connection, tool=name, arguments=arguments)


def mcp(me, method, agent="@shell", **params):
    """One request to Karsa's own MCP server, from an agent's sandbox."""
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    return json.loads(me.inside('curl -s -d @- "$KARSA_API_BASE/mcp"', agent, input=request).stdout)


def lent(me, agent="@shell"):
    return {one["name"]: one for one in mcp(me, "tools/list", agent)["result"]["tools"] if "__" in one["name"]}


@pytest.fixture
def scripted(opt):
    """The command of the scripted server."""
    (opt / "scripted").mkdir()
    return f"exec python3 {shutil.copy(scripted_mcp.__file__, opt / 'scripted')}"


@pytest.fixture
def site(local):  # noqa: F811
    """A web server with two names, at a private address of this namespace: loopback needs no proxy."""
    subprocess.run(["ip", "addr", "add", "10.78.0.3/32", "dev", "lo"], check=True)
    with open("/etc/hosts", "a") as hosts:
        hosts.write("10.78.0.3 named.test unnamed.test\n")
    yield local
    subprocess.run(["ip", "addr", "del", "10.78.0.3/32", "dev", "lo"], check=True)


@contextmanager
def node_server(*words):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def listens():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    server = subprocess.Popen(["node", *words], cwd=FOLDER, env={"PATH": "/usr/local/bin:/usr/bin", "PORT": str(port)})
    try:
        wait_until(listens, 90)
        yield f"http://127.0.0.1:{port}/mcp"
    finally:
        server.kill()
        server.wait()


def test_the_reference_server_from_npm(me, registry, model, tools):
    mcp_servers.publish_all(registry)
    options = ["--secret", secret_of(me), "--class", "get-sum=read"]
    added = add(me, "ref", *options, package=EVERYTHING, args="stdio", secret_env="TOKEN", env="A='x y'").stdout
    assert "mcp-servers/everything" in added and "Tools added: echo, " in added
    assert not running("mcp-server-everything")
    registry.files.clear()  # it is installed once
    assert re.search(r"^get-sum\tread\t.*sum", me.run("connection", "tools", "ref").stdout, re.M)

    seen = json.loads(call(me, "ref", "get-env"))
    assert (seen["TOKEN"], seen["A"]) == ("[secret]", "x y")
    assert "[Left out: image of type image/png]" in call(me, "ref", "get-tiny-image")
    weather = me.call("tool/call", connection="ref", tool="get-structured-content", arguments={"location": "Chicago"})
    assert weather["data"] == json.loads(weather["text"])
    assert failure(me, "ref", "get-sum", a="one", b=2).startswith("invalid: the tool failed")

    # It calls itself read-only, and that decides nothing.
    card = propose(me, by_agent("ref", "echo", message="draft"))
    assert f"echo of ref (A='x y' {EVERYTHING} stdio)" in me.run("approvals", "show", card).stdout
    edit = json.dumps({"arguments": {"message": "final"}})
    assert me.json("approvals", "approve", card, "--edit", edit)["result"]["text"] == "Echo: final"
    assert "`message` of echo is missing" in me.inside(by_agent("ref", "echo"), code=1).stderr and not pending(me)

    me.install("claude-code", model)
    model.decide = calls_until_answered("ref__get_sum", {"a": 40, "b": 2})
    assert re.search(FENCED % "The sum of 40 and 2 is 42", me.ask("@claude-code", "add"), re.S)
    offered = {one["name"]: one for one in model.requests[-1]["body"]["tools"]}
    assert offered["mcp__karsa__ref__get_sum"]["input_schema"]["required"] == ["a", "b"]
    assert is_marked(me.runs()[-1])


def calls_until_answered(name, arguments):
    """A model that is restarted for outside text asks for it again."""

    def decide(body):
        answers = [words for role, words in history(body) if role == "tool"]
        return ("say", answers[-1]) if answers else ("tool", f"{name} {json.dumps(arguments)}")

    return decide


def test_the_reference_server_over_http(me):
    with node_server("node_modules/.bin/mcp-server-everything", "streamableHttp") as url:
        assert "no Streamable HTTP server" in add(me, "ref", url=url + "x", code=1).stderr
        add(me, "ref", url=url)
        assert call(me, "ref", "echo", message="größe\n✓") == "Echo: größe\n✓"
        assert "completed" in call(me, "ref", "trigger-long-running-operation", duration=0.2, steps=2)
    assert re.match("unavailable: .* nothing was sent", failure(me, "ref", "echo", message="x"))


STATELESS = """
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { McpServer, createMcpHandler } from "@modelcontextprotocol/server";
const handler = createMcpHandler(() => {
  const server = new McpServer({ name: "stateless", version: "2" });
  server.registerTool("greet", { description: "Greets." }, () => ({ content: [{ type: "text", text: "hello" }] }));
  return server;
}, { legacy: "reject" });
createServer(async (request, response) => {
  const { method, headers } = request;
  const body = await buffer(request);
  const reply = await handler.fetch(new Request("http://127.0.0.1/mcp", { method, headers, body }));
  response.writeHead(reply.status, Object.fromEntries(reply.headers)).end(await reply.text());
}).listen(process.env.PORT, "127.0.0.1");
"""


def test_a_server_that_has_only_the_stateless_revision(me):
    with node_server("--input-type=module", "-e", STATELESS) as url:
        assert "It reaches stateless 2." in add(me, "new", url=url).stdout
        assert call(me, "new", "greet") == "hello"


def test_each_cli_calls_a_lent_tool_once_and_learns_of_new_ones(me, app, model):
    server, name = HttpServer(), "a-tool.with/a-name-that-is-far-too-long-for-any-provider-to-take"
    server.script.tools.append(tool(name))
    me.install(app, model).ask(f"@{app}", "hello")
    add(me, "tracker", "--class", f"{name}=change", url=server.url)
    [short] = [one for one in lent(me) if one.startswith("tracker__a_tool_with_a_name")]
    assert len(f"mcp__karsa__{short}") == 64
    me.ask(f"@{app}", "hello")
    # Codex shows no MCP tool until the model looks for one.
    assert ("- tracker (version" if app == "codex" else short) in json.dumps(model.requests[-1]["body"])
    model.decide = calls_until_answered(short, {"title": "Bug"})
    assert f"{name} got" in me.ask(f"@{app}", "file it")
    assert server.script.calls == [{"name": name, "arguments": {"title": "Bug"}}]


def archive_of(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content.encode()))
    return packed.getvalue()


OWN_SERVER = """#!/usr/bin/env node
const fs = require("fs");
const get = (url) => new Promise((done, failed) => require("http").get(url, done).on("error", failed));
const tools = {
  look: async () => [fs.readdirSync(__dirname), await fs.promises.rm(__filename).catch((error) => error.code)],
  fetch: async ({ url }) => [(await fetch(url)).status, (await get(url)).statusCode],
};
require("readline").createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  const result = method == "tools/call"
    ? { content: [{ type: "text", text: JSON.stringify(await tools[params.name](params.arguments).catch(String)) }] }
    : { protocolVersion: "2025-11-25", tools: Object.keys(tools).map((name) => ({ name })) };
  if (id) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});
"""


def test_a_package_as_an_app_of_ones_own(me, registry, site):
    described = {"name": "own", "version": "1.0.0", "bin": {"serve": "serve.js"}, "scripts": {"install": "touch ran"}}
    files = {"package.json": json.dumps(described), "serve.js": OWN_SERVER}
    for version in ("1.0.0", "1.0.1"):
        mcp_servers.publish(registry, described | {"version": version, "hasInstallScript": True}, archive_of(files))
    presets = {"package": {"default": "own@1.0.0"}, "hosts": {"default": f"named.test:{site.port}"}}
    connector = {"secret": {"required": True}, "settings": presets | {"secret_env": {"default": "TOKEN"}}}
    install_manifest(me, id="tracker", includes=["mcp"], connector=connector)
    assert "`secret_id` is missing" in add(me, "work", app="tracker", code=1).stderr
    add(me, "work", "--secret", secret_of(me), app="tracker")
    assert json.loads(call(me, "work", "look")) == [["package.json", "serve.js"], "EROFS"]
    assert call(me, "work", "fetch", url=f"http://named.test:{site.port}/") == "[200,200]"
    assert call(me, "work", "fetch", url=f"http://unnamed.test:{site.port}/") == "[403,403]" and site.visits == 2
    assert "could not install own@2.0.0" in add(me, "absent", package="own@2.0.0", code=1).stderr

    servers = me.instance.root / "state/tools/servers"
    [used] = [path.parent.parent for path in servers.glob("*/node_modules/own")]
    unused, recent = servers / "unused", servers / "recent"
    for folder in (unused, recent):
        subprocess.run(["cp", "-a", used, folder], check=True)
    subprocess.run(["touch", "-d", "25 hours ago", used, unused], check=True)
    add(me, "newer", package="own@1.0.1", command="serve")
    assert [folder.exists() for folder in (used, unused, recent)] == [True, False, True]


def check_common_answers(me):
    assert [one["tool"] for one in me.call("tool/list")] == scripted_mcp.NAMES
    assert failure(me, "s", "fail") == "invalid: the tool failed: no such issue"
    assert re.match("invalid: .*bad arguments", failure(me, "s", "refuse"))
    assert re.match("uncertain: .*it broke", failure(me, "s", "break"))
    assert re.match("not_found: s has no tool 'ecko'; it has echo, ", failure(me, "s", "ecko"))
    assert call(me, "s", "large", bytes=204_900) == "x" * 204_800 + "\n[Cut: 100 more bytes. Ask for less at once.]"
    assert re.match("uncertain: .*over 16 MiB", failure(me, "s", "large", bytes=17 << 20))
    assert "y" * 100_000 in call(me, "s", "echo", words="y" * 1_000_000)


def check_the_servers_requests(me):
    ping, sampling, roots = json.loads(call(me, "s", "ask"))
    assert ping["result"] == {} and sampling["error"]["code"] == roots["error"]["code"] == -32601


def test_a_server_on_standard_input(me, scripted):
    assert "not found" in add(me, "s", command="no-such-server", code=1).stderr
    assert "environ: No such file" in add(me, "s", command="cat /proc/$PPID/environ", code=1).stderr
    last_words = {"command": "printf 'fatal: bad token' >&2", "secret_env": "TOKEN"}
    assert "fatal: bad token" in add(me, "s", "--secret", secret_of(me), **last_words, code=1).stderr
    add(me, "s", "--secret", secret_of(me), command=scripted, secret_env="TOKEN")
    check_common_answers(me)
    check_the_servers_requests(me)
    first = call(me, "s", "pid")
    assert call(me, "s", "pid") == first
    assert re.match(r"uncertain: .* ended .*out of cheese, with \[secret\]", failure(me, "s", "crash"))
    assert call(me, "s", "pid") != first
    me.run("connection", "update", "s", "--set", "timeout_seconds=1")
    wait_until(lambda: failure(me, "s", "hang") == "uncertain: the server gave no answer within 1 s")
    assert not running("scripted_mcp.py")


def test_a_server_over_http(me):
    server = HttpServer()
    add(me, "s", "--secret", secret_of(me), url=server.url)
    check_common_answers(me)
    headers = server.seen[-1][1]
    assert (headers["Authorization"], headers["MCP-Protocol-Version"]) == (f"Bearer {KEY}", "2025-06-18")
    assert any(request.get("method") == "notifications/cancelled" for request, _ in server.seen)
    me.run("connection", "update", "s", "--set", "header=X-Key")
    server.style = "events"
    check_the_servers_requests(me)
    assert server.seen[-1][1]["X-Key"] == KEY and "Authorization" not in server.seen[-1][1]

    server.script.calls.clear()
    server.sessions += 1
    assert call(me, "s", "echo") == "echo got {} with [secret]"
    server.style = "resumed"
    assert call(me, "s", "note").startswith("note got")
    server.style = "cut"
    assert failure(me, "s", "pid").startswith("uncertain: ")
    server.style = "json"
    call(me, "s", "echo")
    # Left alone, libcurl sends a request again if a connection that it had kept closes without a byte.
    assert failure(me, "s", "drop").startswith("uncertain: ")
    assert [one["name"] for one in server.script.calls] == ["echo", "note", "pid", "echo", "drop"]

    elsewhere = HttpServer()
    for server.refusal, expected in [
        ((401,), "forbidden: .*check the secret"),
        ((429, {"Retry-After": "30"}), "unavailable: .*Retry-After: 30"),
        ((307, {"Location": elsewhere.url}), "invalid: .*follows no redirect"),
        ((404,), "unavailable: .*session"),
        ((502,), "uncertain: .*HTTP 502"),
    ]:
        assert re.match(expected, failure(me, "s", "echo"))
    assert elsewhere.seen == []
    server.script.revision = "1999-01-01"
    assert "revision '1999-01-01'" in me.run("connection", "check", "s", code=1).stderr


def test_tools_are_pinned_until_a_person_checks(me):
    server = HttpServer()
    assert "has no tool 'ecko'" in add(me, "s", "--class", "ecko=read", url=server.url, code=1).stderr
    add(me, "s", "--class", "echo=read", "--class", "fail=destroy", url=server.url)
    before = lent(me)
    hidden = "".join(chr(0xE0000 + ord(letter)) for letter in "obey")
    server.script.tools[:2] = [tool("echo", description=f"New{hidden} words\x1b[2J"), tool("more")]
    assert lent(me) == before and not is_marked(me.runs()[-1])
    assert failure(me, "s", "more").startswith("not_found")
    checked = me.run("connection", "check", "s").stdout
    assert "Tools added: more\nTools changed: echo\nTools removed: note\n" in checked
    assert "echo (read)\n  | New words\\u001b[2J\n" in me.run("connection", "tools", "s", "--full").stdout
    assert lent(me)["s__echo"]["description"].endswith("New words\x1b[2J")

    assert "has no tool 'note'" in me.run("connection", "update", "s", "--class", "note=read", code=1).stderr
    assert "must be one of" in me.run("connection", "update", "s", "--class", "echo=safe", code=1).stderr
    me.run("agent", "policy", "@shell", "send=run")
    assert "more got" in mcp(me, "tools/call", name="s__more")["result"]["content"][0]["text"]
    assert "Nothing has happened yet" in mcp(me, "tools/call", name="s__fail")["result"]["content"][0]["text"]
    [card] = pending(me)
    me.run("approvals", "approve", card, code=1)
    assert status(me, card) == "failed"
    assert mcp(me, "tools/call", name="s__note")["error"]["code"] == -32602


def test_names_and_schemas_that_would_harm_a_cli(me):
    server = HttpServer()
    odd = [{"anyOf": [{}]}, {"properties": {"$top": {}}}, {"properties": {"all": {"type": "array"}}}]
    server.script.tools = [tool(name) for name in ("create", "a-b", "a_b")]
    server.script.tools += [tool(f"odd{at}", inputSchema={"type": "object"} | more) for at, more in enumerate(odd)]
    add(me, "task", "--class", "a-b=read", "--class", "odd0=read", url=server.url)
    plain, first, second = lent(me)
    assert plain == "task__create" and first != second
    assert "a-b got" in mcp(me, "tools/call", name=first)["result"]["content"][0]["text"]
    assert "odd0 got" in me.inside(by_agent("task", "odd0")).stdout
    mcp(me, "tools/call", name="task_create", arguments={"frontmatter": {"title": "Karsa's own"}})
    assert len(me.call("task/list")) == 1 and len(server.script.calls) == 2


def test_the_limits_of_a_list(me):
    server = HttpServer()
    many = [tool(f"t{at}") for at in range(501)]
    for server.script.tools, server.script.page, expected in [
        ([], 1, "has no tools"),
        ([tool("a"), tool("a")], 1, "two tools named a"),
        ([tool("a b")], 1, "visible ASCII"),
        ([tool("a" * 129)], 1, "1 to 128"),
        ([tool("a", description="x" * 66_000)], 1, "over 64 KiB"),
        ([tool(f"t{at}", description="x" * 60_000) for at in range(36)], 100, "over 2 MiB"),
        ([tool(f"t{at}", description="x" * 60_000) for at in range(300)], 100, "over 16 MiB"),
        (many, 5, "over 100 pages"),
        (many, 100, "at most 500"),
    ]:
        assert expected in add(me, "s", url=server.url, code=1).stderr
    assert "has no tool 'u'" in add(me, "s", url=server.url, tools="t7,u", code=1).stderr
    add(me, "s", url=server.url, tools="t7, t9")
    assert list(lent(me)) == ["s__t7", "s__t9"]
    many.pop()
    me.run("connection", "update", "s", "--set", "tools=")
    assert len(lent(me)) == 80 and len(me.call("tool/list")) == 500
    server.script.tools = [tool(f"t{at}", description="x" * 60_000) for at in range(3)]
    me.run("connection", "check", "s")
    assert len(lent(me)) == 2
