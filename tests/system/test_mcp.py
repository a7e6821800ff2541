"""Karsa's ops as MCP tools: for the three real CLIs, the official SDK and the official conformance suite."""

import json
import subprocess

import pytest
from mcp_clients import FOLDER, SUITE

# The other server scenarios need fixed test tools, sessions, or capabilities that Karsa does not declare.
SCENARIOS = ["server-initialize", "ping", "tools-list", "dns-rebinding-protection"]

SDK_CLIENT = """
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
const client = new Client({ name: "test", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(process.env.KARSA_API_BASE + "/mcp")));
const call = (name, args) => client.callTool({ name, arguments: args });
console.log(JSON.stringify({
  tools: (await client.listTools()).tools,
  created: await call("task_create", { frontmatter: { title: "From the SDK" } }),
  refused: await call("task_create", { frontmatter: { titel: "x" } }),
  found: await call("find_ops", { query: "subscriber create" }),
  called: await call("call_op", { method: "karsa/user/get", params: { id: "shell" } }),
  unknown: await call("nothing", {}).catch((error) => error.code),
}));
await client.close();
"""


@pytest.fixture
def with_clients(me):
    subprocess.run(["cp", "-r", "--link", FOLDER / "node_modules", me.path], check=True)
    return me


def test_the_official_client(with_clients):
    seen = json.loads(with_clients.inside("node --input-type=module", input=SDK_CLIENT).stdout)

    def result(name):
        assert not seen[name]["isError"]
        return json.loads(seen[name]["content"][0]["text"])

    # JSON like this has over 3.5 bytes to a token.
    assert len(seen["tools"]) == 16 and len(json.dumps(seen["tools"], separators=",:")) < 3000 * 3.5
    assert with_clients.call("task/get", id=result("created")["id"])["frontmatter"]["title"] == "From the SDK"
    assert seen["refused"]["isError"] and "unknown field `titel`" in seen["refused"]["content"][0]["text"]
    assert result("found")[0]["method"] == "karsa/subscriber/create"
    assert result("called")["frontmatter"]["_slug"] == "shell"
    assert seen["unknown"] == -32602


def test_the_conformance_suite(with_clients):
    for scenario in SCENARIOS:
        output = with_clients.inside(f'node {SUITE} server --url "$KARSA_API_BASE/mcp" --scenario {scenario}').stdout
        assert " 0 failed" in output and "Passed: 0/" not in output, output


def test_a_harness_calls_tools(me, app, model):
    me.install(app, model)
    reply = me.ask(f"@{app}", 'TOOL{task_create {"frontmatter": {"title": "By MCP"}}}')
    [task] = me.call("task/list")
    assert task["id"] in reply and task["frontmatter"]["_created_by"] == me.call("user/get", id=app)["id"]
    assert [row["action"] for row in me.call("audit/list") if row["kind"] == "call"] == ["karsa/task/create"]
    assert "task_create" in me.run("run", "log", me.runs()[0]["id"]).stdout


def test_a_gateway_agent_has_nothing_but_the_gate(me, app, model):
    me.install(app, model).call("user/update", id=app, patch={"tools": "gateway"})
    me.run("ask", f"@{app}", "RUN{echo $((6 * 7))-ran; touch made}", code=None)
    assert "42-ran" not in json.dumps(model.requests) and not (me.path / "made").exists()
    assert "Read-only file system" in me.inside("touch made", agent=f"@{app}", code=1).stderr
    assert '"_slug":"shell"' in me.ask(f"@{app}", 'TOOL{call_op {"method": "karsa/user/list"}}')
