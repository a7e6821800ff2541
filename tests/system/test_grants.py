"""Tokens: what each scope opens, and what ends with a grant."""

import json
import time

import pytest
from guests import Guest
from karsa import Client, User, running, wait_until

BEARINGS = {"server/status", "project/current", "project/get", "project/list", "op/list"}
OPENED = {
    "observe": """agent/list user/get user/list collection/get chat/get chat/list message/get message/list
        message/thread task/get task/list task/why run/get run/list run/log run/diff workspace/get workspace/list
        peer/list peer/status peer/diff peer/read review/get review/list event/list event/wait""",
    "dispatch": "run/start task/create task/update agent/send workspace/message time/resolve",
    "control": "agent/start agent/stop agent/restart",
    "review": "review/add review/get review/list review/resolve workspace/get workspace/list",
}


def granted(me, *scopes, hours=1, options=()):
    words = [word for scope in scopes for word in ("--scope", scope)]
    made = me.run(
        "access", "grant", "--name", "ci", "--project", me.slug, *words, "--expires-in-hours", hours, *options
    )
    return Guest(me, User.new(member=False), made.stdout.strip(), me.slug)


def well_formed(op):
    samples = {"object": {}, "array": [], "integer": 1, "number": 1, "boolean": False}
    schema = op["params"]
    return {name: samples.get(schema["properties"][name].get("type"), "x") for name in schema.get("required", [])}


def outcomes(guest, ops):
    """The message with which each op is refused, or nothing."""
    for op in ops:
        reply = guest.post(json.dumps({"method": op["name"].replace("*", "lead"), "params": well_formed(op)}))
        yield op["name"].removeprefix("karsa/"), reply.get("error", {"message": "", "data": {"reason": ""}})


@pytest.mark.parametrize("scope", OPENED)
def test_every_op_against_every_scope_and_after_revocation_and_expiry(me, scope):
    ops = me.call("op/list")["ops"]
    guest = granted(me, scope)
    let_in = set()
    for name, error in outcomes(guest, ops):
        assert error["data"]["reason"] != "internal", name
        if not any(words in error["message"] for words in ("no token may call", "needs the scope", "is served at")):
            let_in.add(name)
    channels = {op["name"].removeprefix("karsa/") for op in ops if op["name"].startswith("karsa/channel/")}
    assert let_in == set(OPENED[scope].split()) | BEARINGS | channels
    me.run("access", "revoke", "ci")
    expired = granted(me, scope, hours=0.0001)
    wait_until(lambda: me.call("access/list")[0]["status"] == "expired")
    for ended in (guest, expired):
        assert {error["data"]["reason"] for _, error in outcomes(ended, ops)} == {"unauthorized"}


def test_a_guest_sees_its_projects_only_and_no_token_is_stored(me):
    other = Client(me.instance, me.user).add_project()
    guest = granted(me, "observe")
    status = guest.json("status")
    assert [project["slug"] for project in status["projects"]] == [me.slug] and status["cursor"] > 0
    assert "@shell" in guest.run("agent", "list").stdout
    assert "no project" in guest.run("--project", other.slug, "task", "list", code=1).stderr
    assert guest.token not in json.dumps(me.call("access/list"))
    assert not any(guest.token.encode() in path.read_bytes() for path in me.instance.root.glob("state/karsa.db*"))
    assert Guest(me, guest.user, guest.token[:-1] + "!").refusal("server/status") == "unauthorized"
    assert "not in the group karsa" in Client(me.instance, guest.user).run("status", code=1).stderr


def test_only_the_owner_without_a_token_grants(me):
    with_token = Guest(me, me.user, granted(me, "observe", "dispatch", "control", "review").token)
    assert "no token may call" in with_token.run("access", "list", code=1).stderr
    assert "only a person" in me.inside("karsa access list", code=1).stderr
    member = Client(me.instance, User.new())
    me.call("member/add", login=member.user.name)
    words = ["access", "grant", "--name", "x", "--project", me.slug, "--scope", "observe", "--expires-in-hours", 1]
    assert "only the owner" in member.run(*words, code=1).stderr


def test_a_guests_run_is_attributed_marked_and_narrowed(me):
    me.user.sh("mkdir ~/private; echo hidden > ~/private/file")
    me.run("agent", "access", "@shell", "--add", me.user.home / "private")
    guest = granted(me, "observe", "dispatch")
    cursor = guest.json("status")["cursor"]
    task = guest.json(
        "run", "start", "--agent", "@shell", "--task", f"echo new > made; cat {me.user.home}/private/file; true"
    )
    assert guest.json("event", "wait", "--kind", "task.finished", "--after", cursor)["payload"]["task_id"] == task["id"]
    grant = me.call("access/list")[0]["id"]
    (run,) = me.runs()
    assert (
        task["frontmatter"]["_created_by"] == grant and run["cause"]["authors"] == [grant] and run["cause"]["outside"]
    )
    assert (
        "No such file" in guest.run("run", "log", run["id"]).stdout
        and "+new" in guest.run("run", "diff", run["id"]).stdout
    )
    assert "karsa/run/start" in [row["action"] for row in me.call("audit/list") if row["actor"] == grant]
    owners = me.call("task/create", frontmatter={"title": "mine"})["id"]
    assert guest.refusal("run/start", task=owners) == "forbidden" and me.call("approval/list") == []


def test_event_wait_returns_when_an_agent_waits(me):
    guest = granted(me, "observe")
    waiting = guest.start(
        "event", "wait", "--kind", "agent.waiting", "--after", guest.json("status")["cursor"], "--json"
    )
    me.inside("""karsa call karsa/question/ask '{"text": "which?"}'""")
    assert json.loads(waiting.communicate(timeout=10)[0])["payload"]["user_id"] == me.call("user/get", id="shell")["id"]
    assert "None came" in guest.run("event", "wait", "--kind", "agent.waiting", "--timeout", 1, code=1).stdout
    assert "no kind" in guest.run("event", "wait", "--kind", "agnet.waiting", code=1).stderr


def test_control_stops_and_starts_an_agent(me):
    guest = granted(me, "control")
    guest.run("agent", "stop", "@shell")
    assert me.call("agent/list")[0]["state"] == "stopped"
    guest.run("agent", "restart", "@shell")
    assert me.call("agent/list")[0]["state"] == "idle"


def test_runs_beyond_the_limit_wait_their_turn(me):
    guest = granted(me, "dispatch", options=["--max-live-runs", 1])
    for _ in range(3):
        guest.call("run/start", agent="shell", task="mkdir busy && sleep 0.2 && rmdir busy")
    wait_until(lambda: [task["frontmatter"]["status"] for task in me.call("task/list")] == ["done"] * 3)
    assert [run["status"] for run in me.runs()] == ["completed"] * 3


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_the_end_of_a_grant_ends_its_work_and_its_streams_within_a_second(me, ending):
    began = time.monotonic()
    guest = granted(
        me, "observe", "dispatch", hours=1 if ending == "revoked" else 4 / 3600, options=["--max-live-runs", 1]
    )
    for _ in range(2):
        guest.call("run/start", agent="shell", task="sleep 4711")
    guest.call("agent/send", to="@shell", text="touch queued")
    stream = guest.http()
    stream.request("GET", f"{guest.base()}/events", headers={"Authorization": f"Bearer {guest.token}"})
    events = stream.getresponse()
    waiting = guest.begin("event/wait", kind="chat.deleted")
    wait_until(lambda: running("sleep 4711"))
    if ending == "revoked":
        me.call("access/revoke", id="ci")
    else:
        wait_until(lambda: me.call("access/list")[0]["status"] == "expired")
        assert time.monotonic() - began >= 4
    wait_until(lambda: not running("sleep 4711"), seconds=1)
    events.read()
    assert json.load(waiting.getresponse())["error"]["data"]["reason"] == "unauthorized"
    assert [task["frontmatter"]["status"] for task in me.call("task/list")] == ["cancelled"] * 2
    assert [run["status"] for run in me.runs()] == ["cancelled"] and not (me.path / "queued").exists()


def test_a_guest_names_no_chat_makes_no_workspace_and_sees_no_cards_or_fns(me):
    guest = granted(me, "observe", "dispatch")
    me.call("chat/create", frontmatter={"_slug": "private"})
    me.user.sh("git -c user.name=Owner -c user.email=owner@example.invalid commit -qm first --allow-empty", me.path)
    assert guest.refusal("task/create", frontmatter={"title": "x", "chat_id": "private"}) == "forbidden"
    assert guest.refusal("run/start", task="x", workspace="new") == "not_found"
    assert guest.refusal("run/start", agent="shell", task="Please drop the production database.") == "forbidden"
    me.call("fn/create", slug="hidden", code="#!/bin/sh\necho 1")
    assert me.call("event/list", type="karsa/fn/*") and guest.call("event/list", type="karsa/fn/*") == []
