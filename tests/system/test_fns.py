"""Fns on the real Node and esbuild, in the real sandbox."""

import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hooks import add_fn, query, typescript
from karsa import RpcError, running, wait_until

PRIVATE = "10.78.0.1"
COUNT = "globalThis.calls = (globalThis.calls ?? 0) + 1; return globalThis.calls"


def call(me, slug, input=None):
    return me.call("fn/call", id=slug, input=input or {})


def log_of(me):
    return "\n".join(entry["text"] for entry in me.call("run/log", id=me.runs()[-1]["id"])["entries"])


def test_it_stays_warm_until_it_is_changed(me):
    add_fn(me, "count", f"console.log('got', input); {COUNT}")
    assert [call(me, "count", {"n": n}) for n in range(3)] == [1, 2, 3]
    assert "got { n: 2 }" in log_of(me)
    me.call("fn/update", id="count", code=typescript(COUNT + " * 10"))
    assert call(me, "count") == 10


@pytest.mark.parametrize(
    "code, error",
    [
        (typescript("return 1") + "const é = = 2;\n", "3:11: Unexpected"),
        ('import pad from "left-pad";\n' + typescript("return 1"), '1:17: cannot import "left-pad"'),
        ("const a = 1;", "defines no fn"),
        (" \n", "empty"),
    ],
)
def test_bad_code_is_refused_with_its_place(me, code, error):
    with pytest.raises(RpcError, match=error) as refusal:
        me.call("fn/create", slug="bad", code=code)
    assert refusal.value.reason == "invalid" and me.call("fn/list") == []


@pytest.mark.parametrize(
    "body, line",
    [
        ("for (;;) {}", "its time limit"),
        ("await new Promise(() => {})", "its time limit"),
        ("const kept = []; for (;;) kept.push(new Array(1e5).fill(1.5))", "ran out of memory"),
        ("const kept = []; for (;;) kept.push(Buffer.alloc(1e7, 1))", "ran out of memory"),
        ("for (;;) console.log('x'.repeat(1000))", "over 1 MiB of output"),
        ("for (;;) require('fs').writeSync(2, 'x'.repeat(1000))", "over 1 MiB of output"),
        ("return 'x'.repeat(5e6)", "over 4 MiB"),
        ("await karsa.op('task/list')", 'may not call karsa/task/list; add "task" to its `permissions.docdb`'),
        ("karsa.op('sqldb/exec', {sql: 'create table t(a)'})", 'add "sqldb/exec" to its `permissions.ops`'),
        ("throw new Error('no luck')", "Error: no luck\n.*source.ts:2"),
        ("process.exit(0)", "return or throw instead"),
    ],
)
def test_one_that_misbehaves_fails_alone(me, body, line):
    add_fn(me, "good", COUNT)
    add_fn(me, "bad", f"if (input.calm) return 'calm'; {body}", timeout_seconds=2 if "time" in line else 30)
    assert call(me, "good") == 1
    with pytest.raises(RpcError, match=line):
        call(me, "bad")
    assert me.runs()[-1]["status"] == "failed"
    assert re.search(line, me.run("fn", "logs", "bad").stdout[-2000:])
    assert (call(me, "good"), call(me, "bad", {"calm": True})) == (2, "calm")


def test_it_reaches_only_what_its_permissions_list(me):
    chat = me.call("chat/create", frontmatter={"title": "private"})
    attempt = "try { await karsa.op(input.op, input.params); return 'ok' } catch (error) { return error.reason }"
    add_fn(me, "none", attempt)
    add_fn(me, "some", attempt, permissions={"docdb": ["task"], "ops": ["sqldb/query"]})
    for op, params, some in [
        ("task/create", {"frontmatter": {"title": "t"}}, "ok"),
        ("karsa/sqldb/query", {"sql": "select 1"}, "ok"),
        ("sqldb/exec", {"sql": "create table t(a)"}, "forbidden"),
        ("chat/get", {"id": chat["id"]}, "forbidden"),
        ("fn/update", {"id": "some", "permissions": {"docdb": ["chat"]}}, "forbidden"),
    ]:
        assert [call(me, slug, {"op": op, "params": params}) for slug in ("none", "some")] == ["forbidden", some]
    add_fn(me, "listen", "return (await fetch(process.env.KARSA_API_BASE + '/events')).status")
    assert call(me, "listen") == 403


def test_it_runs_as_its_agent_or_as_a_hidden_user(me):
    who = typescript("return process.getuid()")
    me.call("fn/create", slug="mine", code=who)
    agent = int(me.inside("karsa fn push - --name its > /dev/null && id -u", input=who).stdout)
    assert call(me, "its") == agent
    assert call(me, "mine") not in (0, agent, me.user.uid)
    assert [user["frontmatter"]["_slug"] for user in me.call("user/list", q="kind = 'agent'")] == ["shell"]


def test_a_script_is_a_fn(me):
    code = "#!/usr/bin/env python3\r\nimport json, sys\r\nprint('a', 'note', file=sys.stderr)\r\n"
    me.call("fn/create", slug="py", code=code + "print(json.dumps(json.load(sys.stdin)['n'] + 1))\r\n")
    assert [call(me, "py", {"n": n}) for n in (1, 2)] == [2, 3] and "a note" in log_of(me)
    for script, error in [
        ("#!/bin/sh\necho hello", "prints its result as JSON"),
        ("#!/bin/sh\necho broken >&2; exit 3", "broken"),
        ("#!/bin/sh\nyes", "over 4 MiB"),
        ("#!/bin/sh\nyes >&2", "over 1 MiB"),
        ("#!/usr/bin/nothing", "which the server lacks"),
    ]:
        me.call("fn/update", id="py", code=script)
        with pytest.raises(RpcError, match=error):
            call(me, "py")


def test_the_declarations_name_the_ops_that_a_fn_can_call(me):
    declared = me.run("fn", "types").stdout
    subprocess.run(["esbuild", "--loader=ts"], input=declared, text=True, check=True)
    assert re.search(r'"karsa/sqldb/query", params: {[^}]*sql: string;', declared)
    assert "approval/decide\"" not in declared


def test_fetch_goes_through_the_proxy(me):
    class Hello(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"hello")

    subprocess.run(["ip", "address", "replace", PRIVATE, "dev", "lo"], check=True)
    with ThreadingHTTPServer((PRIVATE, 0), Hello) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"{PRIVATE}:{server.server_port}"
        add_fn(me, "get", f"return (await fetch('http://{host}/')).text()")
        with pytest.raises(RpcError, match="fetch failed.*403"):
            call(me, "get")
        assert host in me.run("fn", "network", "--allow", host).stdout
        assert call(me, "get") == "hello"
        me.run("fn", "network", "--remove", host)
        with pytest.raises(RpcError, match="fetch failed.*403"):
            call(me, "get")
        server.shutdown()


def test_a_process_that_met_outside_text_serves_no_unmarked_call(me):
    me.call("sqldb/exec", sql="create table inbox(a)")
    ops = {"ops": ["sqldb/exec", "sqldb/query"]}
    add_fn(me, "store", "await karsa.op('sqldb/exec', {sql: 'insert into inbox values (1)'})", permissions=ops)
    me.call("subscriber/create", frontmatter={"fn": "store", "matches": [{"type": "karsa/ext/*"}]})
    me.call("event/create", type="karsa/ext/mail")
    wait_until(lambda: query(me, "select * from inbox"))
    add_fn(me, "read", f"if (input.sql) await karsa.op('sqldb/query', input); {COUNT}", permissions=ops)
    assert [call(me, "read", input) for input in ({}, {"sql": "select * from inbox"}, {})] == [1, 2, 1]
    assert [run["cause"].get("outside") for run in me.runs()] == [True, None, True, None]


def test_a_call_under_way_ends_with_its_fn_and_does_not_hold_up_a_stop(start_own):
    me = start_own()
    for end in (lambda: me.call("fn/delete", id="slow"), me.instance.stop):
        me.call("fn/create", slug="slow", code="#!/bin/sh\nsleep 28.125")
        caller = me.start("call", "karsa/fn/call", '{"id": "slow"}')
        wait_until(lambda: running("sleep 28.125"))
        end()
        assert caller.wait(20) == 1
        wait_until(lambda: not running("sleep 28.125"), 20)
    me.instance.start()
    assert [run["status"] for run in me.runs()] == ["cancelled", "interrupted"]
