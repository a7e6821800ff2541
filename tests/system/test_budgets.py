"""Usage, and budgets that stop a live run. The model is scripted; the CLIs and the proxy are real."""

import json
import threading

import pytest
from karsa import wait_until
from model import CACHED, INPUT, OUTPUT
from test_approvals import op, pending, script

PER_REQUEST = INPUT + CACHED + OUTPUT


def loop_for_ever(model):
    model.decide = lambda body: ("run", f"echo {len(model.requests)}")


def set_budget(me, agent, **budget):
    me.call("user/update", id=agent, patch={"budget": budget})


def task_status(me, task):
    return me.call("task/get", id=task["id"])["frontmatter"]["status"]


def test_a_model_that_loops_is_stopped_within_one_request_of_its_cap(me, app, model):
    me.install(app, model)
    loop_for_ever(model)
    set_budget(me, app, run_tokens=4 * PER_REQUEST + 1)
    error = me.ask_and_fail(f"@{app}", "go")
    assert "the budget of 589 tokens for one run is spent" in error and "karsa agent budget" in error
    assert len(model.requests) == 5
    assert sum(me.runs()[0]["tokens"].values()) == 5 * PER_REQUEST
    assert [row["result"] for row in me.call("audit/list") if row["kind"] == "budget"] == ["stopped"]


def test_cost_follows_the_table_and_an_unknown_price_is_not_zero(me, tools, model):
    me.install("codex", model, settings=["model=unheard-of"]).ask("@codex", "hello")
    assert "cost_usd" not in me.runs()[0] and me.runs()[0]["context_tokens"] == PER_REQUEST
    assert me.call("usage/get")[0]["cost_usd"] is None and "unknown" in me.run("usage").stdout

    me.run("price", "set", "unheard-of", "--input", 1000, "--output", 10000, "--cache-read", 100)
    me.ask("@codex", "hello")
    cost = (INPUT * 1000 + OUTPUT * 10000 + CACHED * 100) / 1e6
    assert me.runs()[1]["cost_usd"] == pytest.approx(cost)
    for by in ("day", "agent", "model", "project"):
        [group] = me.call("usage/get", by=by)
        assert (group["runs"], group["unpriced_tokens"]) == (2, PER_REQUEST)
        assert group["cost_usd"] == pytest.approx(cost)


def test_a_spent_day_stops_all_but_a_persons_own_message(me, tools, model):
    me.install("codex", model)
    set_budget(me, "codex", day_tokens=2 * PER_REQUEST)
    loop_for_ever(model)
    task = me.call("task/create", frontmatter={"title": "Loop", "status": "ready"})
    wait_until(lambda: "spent today's budget" in me.call("task/why", id=task["id"])["why"])
    assert len(model.requests) == 2 and me.call("task/get", id=task["id"])["frontmatter"]["_attempts"] == 0
    assert "has spent today's budget" in me.run("inbox").stdout

    model.decide = lambda body: ("say", "here")
    assert me.ask("@codex", "are you there?") == "here" and task_status(me, task) == "ready"
    me.run("agent", "budget", "@codex", "--day-tokens", 10**6)
    wait_until(lambda: task_status(me, task) == "done")


# It reads its prompt, as Claude Code would, and then asks the proxy from several connections at once for ever.
HUNGRY_CLI = r"""#!/bin/bash
read -r _
for _ in 1 2 3; do
  while curl -s -o /dev/null "$ANTHROPIC_BASE_URL/v1/messages" \
    -d '{"model": "m", "max_tokens": 200, "messages": [{"role": "user", "content": "hi"}]}'; do :; done &
done
wait
sleep 60
"""


def test_twenty_runs_pass_a_shared_cap_by_less_than_one_request(start_own, model, opt):
    (opt / "hungry").mkdir()
    (opt / "hungry/cli").write_text(HUNGRY_CLI)
    (opt / "hungry/cli").chmod(0o755)
    me = start_own("max_live_harnesses = 40\ndrain_seconds = 0")
    me.install("claude-code", model, settings=["model=m", "cli=/opt/hungry/cli"])
    cap = 300 * PER_REQUEST + 1
    me.call("user/update", id="claude-code", patch={"concurrency_limit": 20, "budget": {"day_tokens": cap}})
    all_started = threading.Event()
    model.intercept = lambda handler: not all_started.wait(60)
    for number in range(20):
        me.call("task/create", frontmatter={"title": f"Loop {number}", "status": "ready"})
    wait_until(lambda: len(model.requests) == 60)
    all_started.set()

    wait_until(lambda: [run["status"] for run in me.runs()] == ["interrupted"] * 20, 60)
    assert len(model.requests) == 301
    assert sum(me.call("usage/get")[0]["tokens"].values()) == 301 * PER_REQUEST


def test_hanging_up_early_does_not_make_a_request_free(me, tools, model):
    def no_count(handler):
        handler.start_stream()
        handler.chunk(f"data: {json.dumps({'type': 'response.created', 'response': {'id': 'r'}})}\n\n")
        handler.close_connection = True
        return True

    me.install("codex", model)
    model.intercept = no_count
    set_budget(me, "codex", run_tokens=1000)
    assert "budget" in me.ask_and_fail("@codex", "go") and len(model.requests) == 1


@pytest.mark.parametrize("has_begun", [False, True], ids=["unanswered", "mid-reply"])
def test_ending_a_run_does_not_make_its_request_free(me, tools, model, has_begun):
    reached, released = threading.Event(), threading.Event()

    def hold(*_):
        reached.set()
        return released.wait(60)

    setattr(model, "before_last_piece" if has_begun else "intercept", hold)
    asking = me.install("codex", model).start("ask", "@codex", "SAY{first half, and the rest.}")
    assert reached.wait(60)
    me.run("run", "cancel", me.runs()[0]["id"])
    [day] = wait_until(lambda: me.call("usage/get"))
    released.set()
    assert day["tokens"]["input"] == pytest.approx(int(model.requests[0]["headers"]["Content-Length"]) / 4, rel=0.1)
    assert asking.wait(30) == 1


def test_a_whole_reply_is_counted_and_one_in_the_background_is_refused(me, model, tools):
    def whole(handler):
        data = json.dumps({"text": "x" * 200_000, "usage": {"input_tokens": 5, "output_tokens": 9000}}).encode()
        handler.send_response(200)
        handler.send_header("Content-Type", "application/json")
        handler.send_header("Content-Length", str(len(data)))
        handler.end_headers()
        return handler.wfile.write(data)

    model.intercept = lambda handler: "whole" in handler.body and whole(handler)
    me.install("claude-code", model, settings=["model=m"])
    post = """curl -s "$ANTHROPIC_BASE_URL/v1/messages" -d '{"model": "m", "%s": true}' | tail -c 150"""
    reply = me.ask(script(me, "post.sh", f"{post % 'whole'}; {post % 'background'}"))
    assert '"output_tokens": 9000' in reply and "cannot be counted" in reply
    assert me.runs()[0]["tokens"]["output"] == 9000 + 2 * OUTPUT


def test_a_chain_that_has_spent_a_days_budget_of_the_next_agent_waits_behind_a_card(me, tools, model):
    me.install("claude-code", model)
    set_budget(me, "shell", day_tokens=PER_REQUEST)
    handed = op("task/create", frontmatter={"title": "Next", "status": "ready", "assignee_id": "shell"}, body="true")
    counted = "until karsa call karsa/usage/get | grep -q tokens; do sleep 0.05; done"  # a tenth of a second behind
    me.ask("@claude-code", script(me, "hand.sh", f"{counted}; {handed}"))
    [card] = wait_until(lambda: pending(me))
    assert "a day's budget of @shell" in me.run("approvals", "show", card).stdout and len(me.runs()) == 1
    set_budget(me, "shell", day_tokens=2 * PER_REQUEST)
    me.run("approvals", "approve", card)
    wait_until(lambda: task_status(me, me.call("task/list")[0]) == "done")
