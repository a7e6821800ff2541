"""However a run goes wrong, it ends in bounded time, with the cause and the fix in the chat."""

import json
import os
import signal
import time

import pytest
from karsa import KEY, SCRATCH, copy_programs, processes, running, wait_until


def failure(me, *words, within=60):
    started = time.monotonic()
    shown = me.ask_and_fail(*words)
    assert time.monotonic() - started < within
    line = me.messages()[-1]
    assert line["kind"] == "error" and line["body"] in shown and me.runs()[-1]["status"] == "failed"
    return line["body"]


def test_no_key_quotes_the_command_that_picks_one(me, model, tools):
    me.install("codex", model, key=None)
    assert "`karsa app set-key codex --env OPENAI_API_KEY --secret ID`" in failure(me, "hello")
    assert not model.requests


def test_a_bad_key_fails_at_once_and_is_not_quoted(me, model, app):
    me.install(app, model, key="sk-wrong-0123456789")
    text = failure(me, "hello", within=30)
    assert "refused the key (401" in text and f"karsa secret rotate {me.secret}" in text
    assert len(model.requests) == 1
    assert "sk-wrong" not in text + me.run("run", "log", me.runs()[0]["id"]).stdout
    me.run("secret", "rotate", me.secret, input=KEY)
    assert me.ask("SAY{now}") == "now"


def test_an_unreachable_provider(me, model, app):
    me.install(app, model)
    model.close()
    assert f"the provider at {model.url}" in failure(me, "hello")


def test_a_passing_provider_error_is_retried(me, model, app):
    model.intercept = lambda handler: len(model.requests) == 1 and handler.fail(503, "busy")
    assert me.install(app, model).ask("SAY{through}") == "through"


def test_a_stream_that_is_always_cut(me, model, tools):
    def cut(handler):
        handler.start_stream()
        handler.close_connection = True
        return True

    model.intercept = cut
    assert "cannot be reached" in failure(me.install("claude-code", model), "hello")


def test_a_wrong_model_names_the_setting(me, model, app):
    model.intercept = lambda handler: handler.fail(404, "no such model")
    assert "(404: no such model). Check `model`" in failure(me.install(app, model), "hello", within=120)


def test_a_provider_that_hangs_is_a_stall(me, model, tools):
    model.intercept = lambda handler: time.sleep(8) or True
    me.install("codex", model, settings=["stall_seconds=3"])
    assert "stalled: no output for 3 s" in failure(me, "hello", within=8)


def test_a_crash(me, model, app):
    asking = me.install(app, model).start("ask", "RUN{sleep 47$((0))47}")
    sleeper = wait_until(lambda: running("sleep 47047"), seconds=60)[0]
    for pid, _, uid, line in list(processes()):
        if line.startswith("/karsa/tool/") and uid == os.stat(f"/proc/{sleeper}").st_uid:
            os.kill(pid, signal.SIGKILL)
            break
    assert "was killed by signal 9" in asking.communicate(timeout=10)[1]
    assert "after" in me.ask("SAY{after}")


def test_an_empty_answer_is_a_failure(me, model, app):
    model.silent = True
    assert "without a reply" in failure(me.install(app, model), "hello")


@pytest.mark.parametrize(
    "command, cause",
    [
        ("true", "finished without a reply"),
        ("echo broke >&2; exit 3", "exited with code 3 before it replied. Its last words:\nbroke"),
        ("sleep 100", "stalled"),
        ("yes", "over 64 MiB"),
        ("", "--set command=VALUE"),
    ],
)
def test_a_command_that_goes_wrong(me, command, cause):
    me.install("command", settings=[f"command={command}", "stall_seconds=1"])
    assert cause in failure(me, "hello", within=20)


def test_printing_the_result_and_never_exiting_is_a_success(me):
    me.install("command", settings=["command=echo done; sleep 48048", "stall_seconds=1"])
    assert me.ask("hello") == "done"
    wait_until(lambda: not running("sleep 48048"))


def test_a_launch_failure(me):
    me.user.sh(f"mv {me.path} {me.path}-moved")
    folder, me.path = me.path, me.user.home
    assert f"could not start: open {folder}: No such file or directory" in failure(me, "@shell", "true")


def test_without_the_helper_nothing_runs_and_both_status_and_chat_say_why(start_own):
    build = copy_programs(SCRATCH / "programs-without-helper")
    me = start_own(build=build)
    (build / "bin/karsa-privhelper").rename(build / "away")
    os.kill(me.instance.pid_of("karsa-privhelper"), signal.SIGKILL)
    wait_until(lambda: not (me.instance.root / "run/privhelper.sock").exists())
    for text in (me.run("status", code=1).stdout, failure(me, "@shell", "touch ran")):
        assert "karsa-privhelper does not answer" in text and "sudo karsa start" in text
    assert not (me.path / "ran").exists()
    (build / "away").rename(build / "bin/karsa-privhelper")
    me.instance.start()
    assert me.ask("@shell", "echo back") == "back"


@pytest.mark.parametrize("how", ["crash", "restart"])
def test_a_cut_off_run_is_interrupted_and_its_messages_are_taken_up_again(start_own, model, how):
    me = start_own(with_tools=True).install("claude-code", model)
    me.run("agent", "update", "claude-code", "--concurrency", "1")
    first = me.start("ask", "RUN{test -e once || (touch once; sleep 100)}")
    wait_until((me.path / "once").exists)
    queued = me.start("ask", "--new", "SAY{not lost}")
    wait_until(lambda: len(me.messages()) == 3)
    if how == "crash":
        me.instance.crash()
    else:
        me.instance.stop()
        me.instance.start()
    output, progress = first.communicate(timeout=60)
    assert output.startswith("ran:") and "interrupted" in progress and first.returncode == 0
    assert queued.communicate(timeout=60)[0] == "not lost\n"
    assert [run["status"] for run in me.runs()] == ["interrupted", "completed", "completed"]
    assert "check what was already done" in json.dumps(model.requests[1]["body"])


def test_a_cut_off_command_is_not_run_twice(start_own):
    me = start_own()
    asking = me.start("ask", "@shell", "echo x >> count; sleep 100")
    wait_until((me.path / "count").exists)
    me.instance.crash()
    assert "It may have run in part" in asking.communicate(timeout=20)[1]
    assert me.ask("@shell", "cat count") == "x"


def test_every_acknowledged_message_is_answered_whenever_the_daemon_dies(start_own):
    me = start_own().install("command", settings=["command=tail -n 1"])
    posted = set()
    for round in range(6):
        for _ in range(5):
            chat = me.call("chat/create", frontmatter={})["id"]
            posted.add(me.call("message/create", frontmatter={"chat_id": chat}, body="hello")["id"])
        time.sleep(round / 500)
        me.instance.crash()
    wait_until(lambda: posted == {id for message in me.messages() for id in message.get("_answers", [])})


def test_keep_alives_alone_are_a_stall(me, model, tools):
    def only_pings(handler):
        handler.start_stream()
        for _ in range(50):
            handler.chunk(': waiting\n\nevent: ping\ndata: {"type": "ping"}\n\n')
            time.sleep(0.2)
        return True

    model.intercept = only_pings
    assert "stalled" in failure(me.install("codex", model, settings=["stall_seconds=3"]), "hello", within=9)


def test_a_commands_progress_on_standard_error_is_no_stall(me):
    me.install(
        "command",
        settings=["command=for i in 1 2 3 4 5 6; do echo . >&2; sleep .3; done; echo done", "stall_seconds=1"],
    )
    assert me.ask("hello") == "done"
