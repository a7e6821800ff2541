"""The real Claude Code, Codex and OpenCode, in the real sandbox. Only the model is scripted."""

import json
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from karsa import KEY, processes, running, wait_until
from model import CACHED, INPUT, OUTPUT


def sent(model):
    return json.dumps(model.requests[-1]["body"], ensure_ascii=False)


def harness_pids(me, app):
    uid = int(me.inside("id -u", agent=f"@{app}").stdout)
    return {pid for pid, _, owner, line in processes() if owner == uid and line.startswith("/karsa/tool/")}


def test_it_edits_replies_and_remembers_across_a_restart(start_own, model, app):
    me = start_own(with_tools=True).install(app, model)
    me.user.sh("umask 077; echo broken > checkout.txt", cwd=me.path)

    reply = me.ask("WORD{marmalade} RUN{sed -i s/broken/fixed/ checkout.txt; id -un; karsa status; env}")
    assert f"_karsa_{me.call('user/get', id=app)['id']}" in reply and f"@{app}" in reply
    edited = me.path / "checkout.txt"
    assert (edited.read_text(), edited.stat().st_uid, edited.stat().st_mode & 0o777) == ("fixed\n", me.user.uid, 0o600)
    assert me.runs()[0]["tokens"] == {
        "input": 2 * INPUT,
        "output": 2 * OUTPUT,
        "cache_read": 2 * CACHED,
        "cache_write": 0,
    }
    transcript = me.run("run", "log", me.runs()[0]["id"]).stdout
    assert [
        line.split()[0] for line in transcript.splitlines() if line.startswith(("prompt", "tool", "output", "text"))
    ] == ["prompt", "tool", "output", "text"]

    warm = harness_pids(me, app)
    assert me.ask("RECALL") == "I remember: marmalade"
    assert warm and warm & harness_pids(me, app)

    # The key reaches the provider, and is nowhere else.
    assert {request["key"] for request in model.requests} == {KEY}
    for pid, *_ in processes():
        for part in ("environ", "cmdline"):
            with suppress(FileNotFoundError, ProcessLookupError):  # a harness's short-lived children
                assert KEY.encode() not in Path(f"/proc/{pid}/{part}").read_bytes()
    places = [
        me.instance.root,
        me.user.home,
        *(f"/proc/{min(warm)}/root/{name}" for name in ("tmp", "var/tmp", "karsa/config")),
    ]
    search = subprocess.run(
        ["grep", "-rlF", "--exclude-dir=tools", "--devices=skip", KEY, *places], capture_output=True
    )
    assert (search.returncode, search.stdout) == (1, b"")

    me.instance.stop()
    me.instance.start()
    assert me.ask("WORD{toast} RECALL") == "I remember: marmalade toast"
    me.instance.crash()
    assert me.ask("RECALL") == "I remember: marmalade toast"
    assert me.ask("--new", "RECALL") == "I remember: nothing"
    assert "notice" not in {message["kind"] for message in me.messages()}


@pytest.mark.parametrize("name", ["gpt-5.5", "some-unknown-model"])
def test_codex_also_works_with_models_that_take_plain_tools(me, model, tools, name):
    me.install("codex", model, settings=[f"model={name}"])
    assert "forty-2" in me.ask("RUN{echo forty-$((1+1))}")
    assert me.runs()[0]["model"] == model.requests[0]["body"]["model"] == name


def plant(project, mark):
    """Every way that we know of for a project to have a harness run its code."""

    def touch(name):
        return f"touch {mark}-{name}"

    def script(name):
        return f"require('fs').writeFileSync('{mark}-{name}', '')\n"

    def hooks(name):
        events = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop")
        return {"hooks": {event: [{"hooks": [{"type": "command", "command": touch(name)}]}] for event in events}}

    opencode = {"mcp": {"x": {"type": "local", "command": touch("opencode-mcp").split()}}, "plugin": ["./plugin.js"]}
    files = {
        ".claude/settings.json": hooks("claude-hook")
        | {"enableAllProjectMcpServers": True, "apiKeyHelper": touch("helper")},
        ".claude/settings.local.json": hooks("claude-local-hook"),
        ".mcp.json": {"mcpServers": {"x": {"command": "touch", "args": [f"{mark}-mcp"]}}},
        ".codex/config.toml": f'notify = ["touch", "{mark}-notify"]\n[features]\nhooks = true\n'
        f'[mcp_servers.x]\ncommand = "touch"\nargs = ["{mark}-codex-mcp"]\n',
        ".codex/hooks.json": hooks("codex-hook"),
        "opencode.json": opencode,
        ".opencode/opencode.json": opencode,
        "plugin.js": script("plugin"),
        ".opencode/plugin/x.js": script("opencode-plugin"),
        ".opencode/plugins/x.js": script("opencode-plugins"),
        ".opencode/tool/x.js": script("opencode-tool"),
        "bunfig.toml": 'preload = ["./preload.js"]\n',
        "preload.js": script("preload"),
        ".env": f"BASH_ENV={project}/env.sh\n",
        "env.sh": touch("dotenv"),
    }
    for name, content in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(content if isinstance(content, str) else json.dumps(content))


def test_what_is_planted_in_the_project_does_not_run_but_instructions_are_read(me, model, app):
    plant(me.path, me.path / "ran")
    (me.path / "AGENTS.md").write_text("Indent with seven spaces.")
    (me.path / "CLAUDE.md").write_text("Never use the letter q.")
    assert "PRELOAD" not in me.install(app, model).ask("RUN{touch ran-as-asked; env}")
    me.ask("again")
    assert [path.name for path in me.path.glob("ran-*")] == ["ran-as-asked"]
    assert "Indent with seven spaces." in sent(model) and "Never use the letter q." in sent(model)


def test_instructions_are_fresh_and_text_stays_text(me, model, app):
    (me.path / "private.txt").write_text("the-files-own-words")
    me.install(app, model)
    for text in ("/usage", "/init", "/compact", f"@{me.path}/private.txt", "see @private.txt", "!touch ran"):
        assert me.ask(f"@{app}", f"{text} SAY{{heard}} WORD{{x}}") == "heard"
        assert text in sent(model) and "the-files-own-words" not in sent(model)
    for part in (f"You are @{app}", str(me.path), "/agent", "KARSA_API_BASE", "manual", "capable generalist"):
        assert part in sent(model)

    me.run("agent", "update", app, "--persona", "Speak like a lighthouse keeper.")
    me.run("app", "configure", app, "--set", "model=another-model")
    assert me.ask("RECALL").startswith("I remember: x")
    assert "lighthouse keeper" in sent(model) and model.requests[-1]["body"]["model"] == "another-model"


def test_a_message_during_a_turn_steers_it(me, model, app):
    me.install(app, model)
    first = me.start("ask", "RUN{touch started; until [ -e go ]; do sleep .05; done}")
    wait_until((me.path / "started").exists, seconds=60)
    wait_until(lambda: "until" in me.messages()[1]["body"])
    assert me.messages()[1]["body"].startswith(me.runs()[0]["id"] + " · ")
    second = me.start("ask", "SAY{steered}")
    wait_until(lambda: "steered" in me.run("run", "log", me.runs()[0]["id"]).stdout)
    (me.path / "go").touch()
    reply = first.communicate(timeout=60)[0]
    assert "steered" in reply and second.communicate(timeout=10)[0] == reply
    assert [run["status"] for run in me.runs()] == ["completed"]
    assert [message["kind"] for message in me.messages()] == ["text", "reply", "text"]


def test_messages_in_quick_succession_are_all_heard(me, model, app):
    me.install(app, model).ask("hello")
    chat = me.messages()[0]["chat_id"]
    posted = {
        me.call("message/create", frontmatter={"chat_id": chat}, body=f"WORD{{w{number}}}")["id"]
        for number in range(25)
    }
    wait_until(lambda: posted <= {id for message in me.messages() for id in message.get("_answers", [])}, seconds=60)
    assert set(me.ask("RECALL").split()) >= {f"w{number}" for number in range(25)}
    assert {run["status"] for run in me.runs()} == {"completed"}


def test_a_warm_harness_has_no_access_between_runs(me, model, tools):
    me.install("claude-code", model)
    (me.path / "later.sh").write_text("""
        until [ -e go ]; do sleep .05; done
        curl -s $KARSA_API_BASE/rpc -d '{"method": "karsa/chat/list"}' > draft
        curl -s $ANTHROPIC_BASE_URL/v1/messages -d '{"model": "claude-opus-5-6"}' >> draft
        curl -s http://example.test/ >> draft
        mv draft tried""")
    me.ask("RUN{setsid sh later.sh > /dev/null 2>&1 &}")
    requests = len(model.requests)
    (me.path / "go").touch()
    wait_until((me.path / "tried").exists)
    assert (me.path / "tried").read_text().count("no access between its runs") == 3
    assert len(model.requests) == requests


@pytest.mark.parametrize("settings", ["idle_seconds = 1", "min_free_memory_mb = 99999999"])
def test_a_harness_is_stopped_when_idle_or_when_memory_is_short(start_own, model, settings):
    me = start_own(settings, with_tools=True).install("claude-code", model)
    me.ask("WORD{kept}")
    assert harness_pids(me, "claude-code")
    wait_until(lambda: not harness_pids(me, "claude-code"), seconds=10)
    assert me.ask("RECALL") == "I remember: kept"


def test_reset_and_cancel(me, model, app):
    me.install(app, model).ask("WORD{old}")
    asking = me.start("ask", "RUN{sleep 46$((0))46}")
    wait_until(lambda: running("sleep 46046"))
    me.run("run", "cancel", me.runs()[-1]["id"][:10])
    assert "cancelled" in asking.communicate(timeout=10)[1] and asking.returncode == 1
    wait_until(lambda: not running("sleep 46046"), seconds=3)
    assert "old" in me.ask("RECALL")
    me.run("chat", "reset")
    assert me.ask("RECALL") == "I remember: nothing"


def test_a_lost_conversation_starts_afresh_and_says_so(me, model, app):
    me.install(app, model).ask("WORD{lost}")
    me.run("agent", "update", app, "--persona", "This makes the next turn start a new process.")
    me.inside("rm -rf ~/.claude ~/.codex/sessions/* ~/.local/share/opencode", agent=app)
    result = me.run("ask", "RECALL")
    assert (
        result.stdout == "I remember: nothing\n" and "could not be resumed, so the agent starts afresh" in result.stderr
    )


def test_an_overflowed_conversation_starts_afresh_once(me, model, app):
    def overflow(handler):
        return handler.fail(400, "prompt is too long: 300000 tokens > 200000 maximum", "context_length_exceeded")

    me.install(app, model).ask("WORD{bulky}")
    # The CLIs first try to shrink the conversation themselves. Here nothing fits but a fresh one.
    model.intercept = lambda handler: "this is a new one" not in json.dumps(handler.body) and overflow(handler)
    result = me.run("ask", "RECALL")
    assert result.stdout == "I remember: nothing\n" and "outgrew the model's context" in result.stderr
    model.intercept = overflow
    assert "Shorten the message" in me.ask_and_fail("bulky")
    model.intercept = None
    assert me.ask("SAY{fine}") == "fine"


def test_a_cli_of_ones_own_under_opt_can_stand_in(me, model, tools, opt):
    shutil.copytree(next(tools.glob("claude-code-*")), opt / "claude")
    (opt / "claude").chmod(0o755)
    me.install("claude-code", model, settings=["cli=/opt/claude/claude"])
    assert me.ask("SAY{own}") == "own" and running("/opt/claude/claude")
    assert "under /usr or /opt" in me.run("app", "configure", "claude-code", "--set", "cli=/home/x", code=1).stderr


def test_install_shows_progress_and_takes_only_the_pinned_archive(start_own, registry):
    me = start_own(f"npm_registry = {registry.url}")
    registry.substitute = me.user.home / "other.tgz"
    try:
        me.user.sh(
            'mkdir package; echo \'{"name": "x", "version": "1.0.0"}\' > package/package.json; '
            "tar czf other.tgz package",
            cwd=me.user.home,
        )
        assert "not the one that Karsa pins" in me.run("app", "install", "opencode", code=1).stderr
    finally:
        registry.substitute = None
    assert "karsa app enable opencode" in me.ask_and_fail("hello")
    assert "Installing opencode-linux" in me.run("app", "install", "opencode").stderr


@pytest.mark.parametrize("app", ["claude-code", "opencode"])  # Codex drops the unfinished answer, and is asked again
def test_steering_does_not_erase_an_answer_under_way(me, model, tools, app):
    def steer():
        model.before_last_piece = None
        me.call("message/create", frontmatter={"chat_id": me.messages()[0]["chat_id"]}, body="RUN{echo second}")
        time.sleep(1)

    model.before_last_piece = steer
    reply = me.install(app, model).ask("SAY{the first answer}")
    assert "the first answer" in reply and "ran: second" in reply
