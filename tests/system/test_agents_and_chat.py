"""Agents' lives and rights, and chat, as a person at the CLI meets them."""

import json
import pwd
import shlex

import pexpect
import pytest
from karsa import KEY, Client, User, wait_until


def terminal(me, *words):
    options = me.options()
    return pexpect.spawn(
        "setpriv",
        [f"--reuid={me.user.uid}", f"--regid={me.user.gid}", "--clear-groups", "karsa", *words],
        cwd=options["cwd"],
        env=options["env"] | {"TERM": "xterm"},
        encoding="utf-8",
        timeout=60,
    )


def as_agent(me, method, **params):
    result = me.inside(f"karsa call karsa/{method} {shlex.quote(json.dumps(params))}", code=None)
    return json.loads(result.stdout) if result.returncode == 0 else result.stderr


def test_an_agent_comes_and_goes_with_its_user_and_folder(me):
    agent = me.json("agent", "create", "Reviewer", "--app", "shell", "--persona", "-", input="\ufeffBe kind.\r\n")
    folders = me.instance.root / "state/projects" / me.project["id"] / "user"
    assert pwd.getpwnam(f"_karsa_{agent['id']}")
    assert sorted(path.name for path in (folders / f"{agent['id']}_reviewer").iterdir()) == [
        ".home",
        "context",
        "docs",
        "index.md",
    ]
    me.inside(
        f"""cd /agent/context; echo note > kept; ln -s {me.instance.root}/state/karsa.db link
                  mkdir -p a/b; touch a/b/c; chmod 0 a/b a
                  python3 -c 'import os
for _ in range(3000): os.mkdir("deep"); os.chdir("deep")'""",
        agent="@reviewer",
    )
    me.run("agent", "update", "@reviewer", "--handle", "critic")
    assert (folders / f"{agent['id']}_critic").exists()
    assert me.ask("@critic", "cat $KARSA_AGENT_DIR/index.md /agent/context/kept") == "Be kind.\nnote"
    assert "--yes" in me.run("agent", "delete", "@critic", code=1).stderr
    me.run("agent", "delete", "@critic", "--yes")
    assert not list(folders.glob(f"{agent['id']}*")) and (me.instance.root / "state/karsa.db").exists()
    with pytest.raises(KeyError):
        pwd.getpwnam(f"_karsa_{agent['id']}")


def test_deleting_a_project_leaves_its_folder(me):
    me.ask("@shell", "echo kept > work")
    me.run("project", "delete", me.slug, "--yes")
    assert (me.path / "work").read_text() == "kept\n"
    assert not (me.instance.root / "state/projects" / me.project["id"]).exists()


def test_an_agents_calls_carry_its_own_name_and_rights(me):
    agent = me.call("user/get", id="shell")["id"]
    assert me.ask("@shell", "echo $KARSA_AGENT_ID $KARSA_PROJECT_ID $KARSA_CHAT_ID").split() == [
        agent,
        me.project["id"],
        me.messages()[0]["chat_id"],
    ]
    posted = as_agent(
        me, "message/create", frontmatter={"chat_id": me.messages()[0]["chat_id"]}, body="@shell touch woken"
    )
    assert posted["frontmatter"]["_created_by"] == agent
    assert [run["trigger"] for run in me.runs()] == ["chat", "exec"]
    wish = {"network": {"allow": ["example.org"]}}
    assert "Nothing has happened yet" in as_agent(me, "user/update", id=agent, patch=wish)
    other = Client(me.instance, me.user).add_project()
    assert "you have no project" in me.inside(f"karsa -p {other.slug} chat list", code=1).stderr
    assert [project["id"] for project in as_agent(me, "project/list")] == [me.project["id"]]
    assert "only a person" in me.inside("karsa agent exec @shell -- id", code=1).stderr


def test_plain_words_never_run_as_a_command(me):
    for text in ("touch ran", "please have @shell touch ran"):
        assert "Start the message with an agent's handle (@shell)" in me.ask_and_fail(text)
    assert "cannot be a default" in me.run("agent", "default", "@shell", code=1).stderr
    assert me.runs() == []
    me.install("command", settings=["command=tail -n 1"])
    assert me.ask("touch ran").endswith("kind=ask] touch ran") and not (me.path / "ran").exists()


def test_each_mentioned_agent_answers(me):
    me.run("agent", "create", "other", "--app", "shell")
    assert sorted(me.ask("@shell @other echo hi").splitlines()) == ["@other: hi", "@shell: hi"]
    assert me.ask("@shell", "echo @other") == "@other"
    assert "no agent or person '@nobody'" in me.ask_and_fail("@nobody", "hello")


def test_progress_is_one_line_that_the_outcome_replaces(me):
    asking = me.start("ask", "@shell", "echo one; until [ -e go ]; do sleep .02; done; echo two")
    run = wait_until(me.runs)[0]["id"]
    line = me.messages()[1]
    assert (line["kind"], line["body"]) == ("progress", f"{run} · thinking…")
    following = me.start("run", "log", "-f", run)
    assert following.stdout.readline().startswith("prompt") and following.stdout.readline().split() == ["output", "one"]
    (me.path / "go").touch()
    assert asking.communicate(timeout=10) == ("one\ntwo\n", f"{run} · thinking…\n")
    assert following.stdout.read().split() == ["output", "two"] and following.wait(timeout=10) == 0
    assert [(message["id"], message["kind"]) for message in me.messages()[1:]] == [(line["id"], "reply")]
    assert "completed" in me.run("run", "show", run).stdout and run in me.run("run", "list").stdout


def test_a_long_reply_is_cut_and_its_transcript_is_whole(me):
    reply = me.ask("@shell", "yes €uro | head -n 300000")
    assert len(reply) < 300_000 and "karsa run log" in reply and "\ufffd" not in reply
    assert me.run("run", "log", me.runs()[0]["id"]).stdout.count("€uro\n") == 300_000


def test_an_agents_text_cannot_drive_the_terminal(me):
    script = r"printf 'a\033]0;title\007\033[2J\r\302\233\342\200\256\377\0z'"
    assert me.ask("@shell", script) == "a\\u001b]0;title\\u0007\\u001b[2J\\u000d\\u009b\\u202e\ufffd\ufffdz"
    shown = me.run("run", "log", me.runs()[0]["id"]).stdout + me.run("ask", "--json", "@shell", script).stdout
    shown += terminal(me, "agent", "exec", "@shell", "--", "sh", "-c", script).read()
    assert not set(shown) & set("\x1b\x07\x9b\u202e")


def test_text_from_standard_input_and_usage_errors(me):
    assert me.run("ask", "@shell", "-", input="\ufeffecho a\r\necho b\r\n").stdout == "a\nb\n"
    assert me.run("ask", "@shell", "echo a", "-", input="echo b").stdout == "a\nb\n"
    assert "unknown setting" in me.run("app", "install", "command", "--set", "bad=1", code=1).stderr
    assert len(me.call("app/list")) == 1
    assert me.run("ask", "@shell", "--", "ls", "-d", ".").stdout == ".\n"
    for words in (
        ["ask"],
        ["ask", "--nope", "x"],
        ["nope"],
        ["project"],
        ["project", "add"],
        ["run", "list", "-n", "x"],
    ):
        assert me.run(*words, code=2).stderr
    assert "exceeds 1 MiB" in me.run("ask", "@shell", "-", input="x" * 2_000_000, code=1).stderr


def test_the_project_is_the_working_folders_or_else_the_last_chosen(me):
    second = Client(me.instance, me.user).add_project().install("shell")
    outside = Client(me.instance, me.user)
    assert (me.ask("@shell", "pwd"), outside.ask("@shell", "pwd")) == (str(me.path), str(second.path))
    outside.run("project", "use", me.slug)
    assert outside.ask("@shell", "pwd") == str(me.path)
    assert "karsa project add DIR" in Client(me.instance, User.new()).ask_and_fail("hello")


def test_on_a_terminal_install_asks_for_the_key_and_chat_has_history_and_reset(me, model, tools):
    installing = terminal(me, "app", "install", "claude-code", "--set", f"base_url={model.url}")
    installing.expect("ANTHROPIC_API_KEY for claude-code")
    installing.sendline(KEY)
    assert KEY not in installing.read() and installing.wait() == 0
    assert me.ask("WORD{earlier} SAY{from before}") == "from before"

    chat = terminal(me, "chat")
    chat.expect("  from before")
    for typed, shown in (
        ("RECALL", "I remember: earlier"),
        ("/reset", "start afresh"),
        ("RECALL", "I remember: nothing"),
        ("@shell echo $((6*7))", "  42"),
    ):
        chat.expect("> ")
        chat.sendline(typed)
        chat.expect(shown)
    chat.send("\x1b[A\x7f\x7f\x7f8))\r")  # the last line again, edited
    chat.expect("  48")
    chat.sendeof()
    chat.expect(pexpect.EOF)
    assert chat.wait() == 0


def test_chat_reads_lines_from_a_pipe(me):
    assert me.run("chat", "@shell", input="echo $((1+1))").stdout.split("\n")[1:] == [
        "  echo $((1+1))",
        "@shell",
        "  2",
        "",
    ]
