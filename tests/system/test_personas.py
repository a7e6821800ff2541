"""Personas, an agent's files, and the System project."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
from karsa import Client, RpcError, User, wait_until
from test_skills import card, save, sent


def persona(me, agent="shell"):
    return me.call("user/get", id=agent)["body"]


def templates(me):
    return {one["id"]: one["body"] for one in me.json("agent", "templates")}


def call_op(method, **params):
    return f"TOOL{{call_op {json.dumps({'method': f'karsa/{method}', 'params': params})}}}"


def edit(me, editor, agent="shell"):
    options = me.options()
    options["env"] |= {"EDITOR": editor, "TMPDIR": str(me.user.home)}
    return subprocess.run(["karsa", "agent", "edit", agent], text=True, capture_output=True, **options)


def test_templates_make_agents_and_name_only_what_exists(me):
    shipped = templates(me)
    assert set(shipped) == {"general", "reviewer", "researcher", "watcher", "system"}
    me.install("command", settings=["command=true"])
    me.run("agent", "create", "a", "--app", "command", "--template", "Watcher", "--persona", "Watch prices.")
    assert persona(me, "a") == shipped["watcher"] + "\nWatch prices."
    me.run("agent", "update", "a", "--template", "researcher")
    assert persona(me, "a") == shipped["researcher"]
    assert "general, researcher" in me.run("agent", "create", "b", "--template", "poet", code=1).stderr
    me.run("agent", "spawn", "--role", "reviewer", "--task", "Look.", "--harness", "command")
    assert persona(me, "reviewer").startswith(shipped["reviewer"])

    text = " ".join(" ".join(shipped.values()).split())
    assert set(re.findall(r"`(karsa/[\w/-]+)`", text)) <= {op["name"] for op in me.call("op/list")["ops"]}
    for words, rest in re.findall(r"`(?:sudo )?karsa((?: [a-z]+)+)([^`]*)`", text):
        usage = me.run(*words.split(), "--help").stdout
        assert f"karsa{words}" in usage and all(option in usage for option in re.findall(r"--\w+", rest))


def test_a_persona_file_reads_the_same_however_it_was_saved(me):
    for saved in ["One.\nTwo.\n", "\ufeffOne.\r\nTwo.\r\n", "One.\nTwo."]:
        me.run("agent", "update", "shell", "--persona", "other")
        me.run("agent", "update", "shell", "--persona-file", save(me, "p", {"a b.md": saved}) / "a b.md")
        assert persona(me) == "One.\nTwo.\n"
    assert me.call("user/update", id="shell", body="\ufeffOne.\r\n")["body"] == "One.\n"
    latin = save(me, "p", {"latin.md": "café".encode("latin-1")}) / "latin.md"
    assert "not UTF-8" in me.run("agent", "update", "shell", "--persona-file", latin, code=1).stderr


def test_an_edit_is_never_lost(me):
    me.run("agent", "update", "shell", "--persona", "Be brief.")
    assert edit(me, "sed -i s/brief/kind/").returncode == 0
    for idle in ("true", "truncate -s 0"):
        assert "Nothing was changed" in edit(me, idle).stdout
    assert edit(me, "false").returncode == 1 and persona(me) == "Be kind.\n"

    assert edit(me, "karsa agent update shell --name Other; sed -i s/kind/calm/").returncode == 0
    clash = edit(me, "karsa agent update shell --persona Theirs; sed -i s/calm/mine/")
    assert clash.returncode == 1 and "changed meanwhile" in clash.stderr and persona(me) == "Theirs"
    me.run(*re.search("To use it: karsa (.*)", clash.stderr)[1].split())
    assert persona(me) == "Be mine.\n"


def test_an_edit_reaches_a_resumed_conversation_and_an_agent_makes_another(me, model, app):
    me.install(app, model).ask("WORD{first}")
    assert edit(me, "sed -i s/generalist/lighthouse-keeper/", app).returncode == 0
    assert me.ask("RECALL") == "I remember: first"
    assert "capable lighthouse-keeper" in sent(model)

    fields = {"_slug": "links", "template": "watcher"}
    me.ask("Make me an agent that checks links.", call_op("user/create", frontmatter=fields, body="Check the links."))
    me.ask(call_op("agent-file/put", agent="links", path="docs/sites.md", text="the sites"))
    assert persona(me, "links") == templates(me)["watcher"] + "\nCheck the links."
    assert me.inside("cat /agent/docs/sites.md", "@links").stdout == "the sites"
    assert me.call("approval/list") == []


def test_files_go_in_and_out_byte_for_byte(me):
    data = bytes(range(256)) * 20_000
    folder = save(me, "given", {"é data.bin": data, "run.sh": "#!/bin/sh\necho ran"})
    for name in ("é data.bin", "run.sh"):
        me.run("agent", "files", "@shell", "put", "docs/kit/", folder / name)
    me.run("agent", "files", "@shell", "put", "context/note", "-", input="one ")
    script = "cd /agent; docs/kit/run.sh; cp docs/kit/*.bin context/copy; echo two >> context/note; ! touch docs/x"
    assert me.inside(script).stdout == "ran\n"
    assert me.start("agent", "files", "@shell", "get", "context/copy", text=False).communicate()[0] == data
    assert me.run("agent", "files", "@shell", "get", "context/note").stdout == "one two\n"
    assert "not empty" in me.run("agent", "files", "@shell", "rm", "docs/kit", code=1).stderr
    me.run("agent", "files", "@shell", "rm", "docs/kit/run.sh")
    listed = [entry["path"] for entry in me.json("agent", "files", "@shell")]
    assert listed == ["context/copy", "context/note", "docs/kit", "docs/kit/é data.bin"]


def test_what_an_agent_plants_is_not_followed(me):
    me.inside("cd /agent/context; ln -s ../index.md link; ln -s .. up; mkfifo pipe; truncate -s 1T huge; : > $'\\xff'")
    for path, cause in [
        ("context/link", "link"),
        ("context/up/index.md", "link"),
        ("context/pipe", "not a file"),
        ("context/huge", "6 MB"),
        ("context/../index.md", "no path inside"),
        (".home/x", "docs/ and context/"),
    ]:
        with pytest.raises(RpcError, match=cause):
            me.call("agent-file/get", agent="shell", path=path)
    with pytest.raises(RpcError, match="link"):
        me.call("agent-file/put", agent="shell", path="context/up/index.md", text="planted")
    me.call("agent-file/put", agent="shell", path="context/link", text="planted")
    assert me.inside("cat /agent/index.md").stdout == ""
    kinds = {entry["path"]: entry["kind"] for entry in me.call("agent-file/list", agent="shell")}
    assert len(kinds) == 5 and (kinds["context/up"], kinds["context/pipe"]) == ("link", "other")


def test_an_agent_reaches_only_its_own_notes_and_the_docs_of_those_that_it_made(me):
    me.run("agent", "create", "other", "--app", "shell")
    me.inside("karsa agent create made --app shell && karsa agent files made put docs/a - <<< given")
    for refused in ("made ls context", "made put context/a -", "other ls", "shell ls --marked"):
        me.inside(f"karsa agent files {refused}", code=1)
    assert me.call("approval/list") == []
    me.inside("karsa agent files other put docs/a - <<< asked", code=1)
    assert me.json("agent", "files", "other") == []
    me.call("approval/decide", id=card(me)["id"], decision="approve")
    assert me.run("agent", "files", "other", "get", "docs/a").stdout == "asked\n"

    me.call("agent-file/put", agent="shell", path="context/usual", text="")
    me.call("event/create", type="karsa/ext/mail", payload="outside")
    marked = "karsa events > /dev/null; karsa agent files shell"
    assert me.inside(f"{marked} put context/b - > /dev/null; karsa agent files shell").stdout == "context/b\tfile\t0\n"
    assert [entry["path"] for entry in me.json("agent", "files", "shell")] == ["context/usual"]
    assert [entry["path"] for entry in me.json("agent", "files", "shell", "--marked")] == ["context/b"]
    me.inside("karsa events > /dev/null; karsa agent files made put docs/a -", code=1)
    assert "outside text" in card(me)["body"]


def test_agents_read_the_manual_through_an_op(me):
    assert {"page": "teams", "title": "Teams"} in json.loads(me.inside("karsa call karsa/manual/read").stdout)
    assert me.call("manual/read", page="teams")["text"] == me.inside("cat /karsa/share/manual/teams.md").stdout
    with pytest.raises(RpcError, match="no page"):
        me.call("manual/read", page="../primer")


def test_the_system_projects_agent_changes_the_server_only_through_a_card(start_own):
    me = start_own("keep_runs_days = 12\ndrain_seconds = 0")
    root, admin = Client(me.instance, User("root")), Client(me.instance, User.new())
    assert "sudo" in admin.run("system", "setup", code=1).stderr
    for _ in range(2):
        root.run("system", "setup", admin.user.name)
    assert "no project yet" in admin.run("project", "show", code=1).stderr
    assert [one["id"] for one in me.json("project", "list")] == [me.project["id"]]
    assert me.call("project/create", frontmatter={"name": "System"})["frontmatter"]["_slug"] == "system-2"

    admin.slug = root.slug = "system"
    secret = admin.call("secret/create", frontmatter={"title": "mine"}, value="made-up-value")
    assert [one["id"] for one in admin.call("secret/list")] == [secret["id"]] and root.call("secret/list") == []

    outsider = Client(me.instance, me.user)
    outsider.slug = "system"
    assert outsider.call("secret/list") == []
    with pytest.raises(RpcError, match="no project"):
        outsider.call("message/list")

    admin.run("project", "use", "system")
    admin.install("command", settings=["command=true"])
    assert persona(admin, "command") == templates(admin)["system"]
    settings = json.loads(admin.inside("karsa system settings --json", "@command").stdout)
    assert settings["settings"]["keep_runs_days"] == 12
    for command in ("pause", "system settings"):
        assert "System project" in me.inside(f"karsa {command}", code=1).stderr

    for approver, status, days in ((admin, "failed", 12), (root, "done", 1)):
        admin.inside("karsa system set keep_runs_days 1", "@command", code=1)
        decided = approver.call("approval/decide", id=card(admin)["id"], decision="approve")
        assert decided["frontmatter"]["status"] == status
        assert admin.call("server/settings")["settings"]["keep_runs_days"] == days
    me.instance.stop()
    with closing(sqlite3.connect(me.instance.root / "state/karsa.db")) as db, db:
        aged = "json_set(frontmatter, '$.ended_at', strftime('%Y-%m-%dT%H:%M:%fZ', 'now', '-2 days'))"
        assert db.execute(f"UPDATE document SET frontmatter = {aged} WHERE collection = 'run'").rowcount > 0
    me.instance.start()
    me.call("chat/create", frontmatter={"title": "Any event starts the pruning"})
    wait_until(lambda: not me.runs())

    for approver, is_paused in ((admin, False), (root, True)):
        admin.inside("karsa pause", "@command", code=1)
        assert not admin.call("server/settings")["paused"]
        assert approver.call("approval/decide", id=card(admin)["id"], decision="approve")["result"]
        assert admin.call("server/settings")["paused"] == is_paused
