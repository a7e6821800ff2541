"""The queue, with real sandboxes, and the task commands."""

import json
import random
import time
from datetime import datetime, timedelta, timezone

import pytest
from karsa import wait_until


def add(me, body, *options, to="@shell", title="a task"):
    return me.json("task", "add", title, "--to", to, "--body", body, *options)["id"]


def fields(me, task):
    return me.call("task/get", id=task)["frontmatter"]


def reaches(me, task, status):
    wait_until(lambda: fields(me, task)["status"] == status, 90)
    return fields(me, task)


def why(me, task):
    return me.run("task", "why", task).stdout


def test_a_diamond_of_ten_over_three_agents_finishes_in_a_valid_order(me, model, tools):
    me.install("claude-code", model).run("agent", "create", "second", "--app", "shell")
    needs = {"a": "", "b": "a", "c": "a", "d": "a", "e": "b", "f": "bc", "g": "cd", "h": "d", "i": "efgh", "j": "i"}
    ids = {}
    for number, (name, needed) in enumerate(needs.items()):
        agent = ["@shell", "@claude-code", "@second"][number % 3]
        command = f"echo +{name} >> order; sleep 0.1; echo ={name} >> order"
        options = [word for one in needed for word in ("--after", ids[one])] or ["--todo"]
        ids[name] = add(me, f"RUN{{{command}}}" if agent == "@claude-code" else command, *options, to=agent)
    assert f"waits for {ids['a']}, which is todo" in why(me, ids["b"])
    assert "cycle" in me.run("task", "edit", ids["a"], "--after", ids["j"], code=1).stderr
    assert me.runs() == [] and model.requests == []

    me.run("task", "edit", ids["a"], "--status", "ready")
    reaches(me, ids["j"], "done")
    order = (me.path / "order").read_text().split()
    assert sorted(order) == sorted(sign + name for name in needs for sign in "+=")
    assert all(order.index(f"={one}") < order.index(f"+{name}") for name in needs for one in needs[name])
    assert len({run["user_id"] for run in me.runs()}) == 3
    assert [run["status"] for run in me.runs()] == 10 * ["completed"]


def test_a_task_has_a_fresh_conversation_and_an_agent_can_make_one(me, model, tools):
    me.install("claude-code", model)
    chat = me.call("chat/open", agent="claude-code")["id"]
    me.ask("@claude-code", f"WORD{{heron}} RUN{{karsa task add later --chat {chat} --body RE''CALL --todo}}")
    (task,) = me.json("task", "list")
    me.run("task", "retry", task["id"])
    reaches(me, task["id"], "done")
    assert me.messages()[-1]["chat_id"] == chat
    assert me.messages()[-1]["body"].endswith("I remember: nothing")


def test_a_check_overrides_a_claim_of_success(me):
    task = add(me, "echo x >> tries; echo all done", "--check", 'id -un; test "$(wc -l < tries)" = 2')
    wait_until(lambda: "_retry_at" in fields(me, task))
    assert "its check did not pass" in why(me, task) and "_karsa_" in why(me, task)
    assert me.json("task", "retry", task)["frontmatter"]["status"] == "in_progress"
    reaches(me, task, "done")
    assert me.messages()[-1]["body"].strip() == "all done"

    task = add(me, "karsa task done $(cat id)", "--check", "false", "--max-attempts", 1, "--todo")
    (me.path / "id").write_text(task)
    me.run("task", "retry", task)
    assert "check did not pass" in reaches(me, task, "failed")["reason"]


def test_a_command_that_answers_and_never_exits_gets_its_check(me):
    me.install("command", settings=["command=echo done; sleep 100", "stall_seconds=2"])
    task = add(me, "anything", "--check", "touch checked", "--max-attempts", 1, to="@command")
    reaches(me, task, "done")
    assert (me.path / "checked").exists()


@pytest.mark.parametrize("status", ["blocked", "failed"])
def test_an_agent_can_give_up_with_a_reason(me, status):
    task = add(me, f"karsa task edit $(cat id) --status {status} --reason 'no login'", "--todo")
    (me.path / "id").write_text(task)
    me.run("task", "retry", task)
    reaches(me, task, status)
    assert why(me, task) == f"It is {status}: no login\n"
    assert "a task: no login" in me.run("today").stdout
    assert len(me.runs()) == 1


def test_chat_is_answered_while_tasks_fill_the_agent_and_cancel_frees_the_place(me):
    me.call("user/update", id="shell", patch={"concurrency_limit": 1})
    first, second = add(me, "sleep 600"), add(me, "true")
    assert "concurrency limit of 1" in why(me, second)
    assert me.ask("@shell", "echo here") == "here"
    assert "1 task ready, 1 in progress" in me.run("top").stdout
    me.run("task", "cancel", first)
    reaches(me, second, "done")
    assert me.runs()[0]["status"] == "cancelled"


def test_a_rate_limit_pauses_the_key_and_uses_no_attempt(me, model, tools):
    times = []

    def limit(handler):
        times.append(time.time())
        if times[-1] > times[0] + 7:
            return False
        data = json.dumps({"error": {"type": "rate_limit_error", "message": "slow down"}}).encode()
        handler.send_response(429)
        handler.send_header("Retry-After", "7")
        handler.send_header("Content-Length", str(len(data)))
        handler.end_headers()
        handler.wfile.write(data)
        return True

    model.intercept = limit
    me.install("claude-code", model)
    first = add(me, "SAY{one}", "--max-attempts", 1, to="@claude-code")
    wait_until(lambda: "provider's limit until" in why(me, first), 60)
    second = add(me, "SAY{two}", to="@claude-code")
    assert "provider's limit until" in why(me, second)
    assert [reaches(me, task, "done")["_attempts"] for task in (first, second)] == [1, 1]
    assert [run["status"] for run in me.runs()] == ["interrupted", "completed", "completed"]


def test_killing_the_daemon_doubles_and_loses_no_occurrence_and_uses_no_attempt(start_own):
    me = start_own()
    long = add(me, "until test -e go; do sleep 0.1; done", "--max-attempts", 1)
    start = datetime.now(timezone.utc).replace(microsecond=0) + timedelta(seconds=1)
    series = add(me, "true", "--when", start.isoformat(), "--repeat", "FREQ=SECONDLY;COUNT=10")
    chance = random.Random(4)
    for _ in range(6):
        time.sleep(chance.uniform(0, 1.2))
        me.instance.crash()
        wait_until(lambda: me.run("task", "list", code=None).returncode == 0)
    (me.path / "go").touch()
    assert reaches(me, long, "done")["_attempts"] == 1

    skipped = reaches(me, series, "done").get("_skipped", [])
    copies = me.json("task", "list", "--series", series)
    times = [datetime.fromisoformat(copy["frontmatter"]["when"]) for copy in copies]
    assert times
    for span in skipped:
        times += [datetime.fromisoformat(span["from"]) + timedelta(seconds=number) for number in range(span["count"])]
    assert sorted(times) == [start + timedelta(seconds=number) for number in range(10)]


def test_adding_echoes_the_next_times_in_the_persons_zone(me):
    me.run("timezone", "europe/berlin")
    lines = me.run("task", "add", "Report", "--to", "@shell", "--when", "mon 09:00", "--repeat", "weekly").stdout
    assert lines.count("Mon ") == lines.count("T09:00:00+0") == 3
    (task,) = me.json("task", "list")
    assert task["frontmatter"]["_zone"] == "Europe/Berlin"

    edited = me.run("task", "edit", task["id"][:12], "--when", "2040-03-19 09:00").stdout
    assert "2040-03-19T09:00:00+01:00" in edited and "2040-03-26T09:00:00+02:00" in edited
    assert "FREQ=WEEKLY" in me.run("task", "show", task["id"]).stdout
    assert me.run("task", "calendar", "--around", "2040-03-21").stdout.count("Report") == 1
    assert me.run("task", "calendar", "--month", "--around", "2040-03-21").stdout.count("Report") == 2
    assert "BYDAY=XX" in me.run("task", "edit", task["id"], "--repeat", "FREQ=WEEKLY;BYDAY=xx", code=1).stderr
    me.run("task", "cancel", task["id"])
    assert me.json("task", "list") == [] and me.runs() == []


def test_the_views_show_an_agents_text_as_text(me):
    me.inside(r"karsa task add $'\e[2J\nc' --to @shell --when now --todo --body $'\e]0;x\a'")
    (task,) = me.json("task", "list")
    for words in ["today"], ["task", "list"], ["task", "show", task["id"]], ["task", "calendar"], ["task", "export"]:
        shown = me.run(*words).stdout
        assert "2J" in shown and "\x1b" not in shown and "\a" not in shown, words


def test_slash_task_asks_the_responder(me):
    me.install("command", settings=["command=echo noted"])
    me.run("chat", input="/task Check the leads when: every morning\n")
    wait_until(lambda: me.messages()[-1]["body"].strip() == "noted")
    assert me.messages()[0]["body"] == "New task: Check the leads\nWhen: every morning"
