"""karsa run diff and karsa run undo, on what real sandboxes did to real folders."""

import json
import os
import pty
import signal
import sqlite3
import stat
import threading
import time
from contextlib import closing

import pytest
from karsa import RpcError, running, wait_until

FILES = r"""
seq 1 30 > notes.txt; echo old > rewritten; echo gone > deleted; echo moved > name; printf '\0\1\2' > image
echo TOKEN=1 > .env; chmod 600 .env; echo .env > .gitignore; echo run > tool; chmod 755 tool
echo a > "$(printf 'caf\351\n')"
mkdir -p deep/er empty locked becomes_file; echo x > deep/er/leaf; echo y > locked/in; echo z > becomes_file/z
echo f > becomes_folder; ln -s notes.txt link; head -c 700000 /dev/urandom > chunks; echo s > secret
"""
HAVOC = r"""
sed -i 's/^2$/two/' notes.txt; echo new > rewritten; rm deleted .env caf*; mv name renamed; printf '\0\7' > image
chmod 644 tool; rm -r deep becomes_file becomes_folder; rmdir empty; echo now > becomes_file; chmod 000 secret
mkdir -p becomes_folder/sub made/empty; echo n > becomes_folder/sub/n; ln -sfn /etc/passwd link; echo end >> chunks
echo changed > locked/in; chmod 500 locked; chmod 700 .
"""


def picture(folder):
    """Every path with its type, mode, owner and content."""
    found = {}
    for path in [folder, *folder.rglob("*")]:
        if ".git" not in path.relative_to(folder).parts:
            status = path.lstat()
            content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
            found[str(path.relative_to(folder))] = (stat.filemode(status.st_mode), status.st_uid, content)
    return found


def edit(me, script):
    me.user.sh(script, cwd=me.path)


def last_run(me):
    return me.runs()[-1]["id"]


def do(me, script):
    me.inside("set -e\n" + script)
    return last_run(me)


def changes(me, run):
    return {change["path"]: change for change in me.call("run/diff", id=run)["changes"]}


@pytest.mark.parametrize("setup", ["git add -A", "rm -rf .git"])
def test_a_run_is_undone_exactly_and_a_later_edit_is_kept(me, setup):
    edit(me, FILES + setup)
    wanted = picture(me.path)
    me.ask("@shell", "set -e\n" + HAVOC)
    run = last_run(me)
    edit(me, "sed -i 's/^29$/mine/' notes.txt; echo later > later")
    before_undo = picture(me.path)
    wanted["notes.txt"] = (*wanted["notes.txt"][:2], wanted["notes.txt"][2].replace(b"29\n", b"mine\n"))
    wanted["later"] = before_undo["later"]

    diff = me.run("run", "diff", run).stdout
    for part in ("-2\n+two\n", "renamed name -> renamed", "tool (mode 755 -> 644)", "image (binary", "-TOKEN=1"):
        assert part in diff
    assert "mine" not in diff and "root:" not in diff
    assert "+two" not in me.run("run", "diff", run, "--stat").stdout
    assert "removed" in me.run("run", "show", run).stdout
    assert "merge   notes.txt" in me.run("run", "undo", run, "--dry-run").stdout
    assert picture(me.path) == before_undo

    me.run("run", "undo", run)
    assert picture(me.path) == wanted
    assert "Nothing was taken back" in me.run("run", "undo", run).stdout
    assert picture(me.path) == wanted
    me.run("run", "undo", run, "--redo")
    assert picture(me.path) == before_undo
    me.run("run", "undo", run)
    assert picture(me.path) == wanted


def test_conflicts_are_named_and_left_alone(me):
    edit(me, "echo 1 > both; echo 1 > plain; mkdir sub ../elsewhere; echo 1 > sub/file")
    run = do(me, "echo 2 > both; echo 2 > plain; echo 2 > new; rm sub/file")
    edit(me, "echo 3 > both; echo 3 > new; rmdir sub; ln -s ../elsewhere sub")
    before = picture(me.path)

    refusal = me.run("run", "undo", run, code=1).stderr
    assert "both (the same lines were edited later)" in refusal and "--yes" in refusal
    assert picture(me.path) == before
    result = me.json("run", "undo", run, "--yes", code=1)
    assert [conflict["path"] for conflict in result["conflicts"]] == ["both", "new", "sub/file"]
    assert picture(me.path) == before | {"plain": (*before["plain"][:2], b"1\n")}
    assert not list((me.path.parent / "elsewhere").iterdir())


@pytest.mark.parametrize("answer, left", [("n", ["made"]), ("y", [])])
def test_on_a_terminal_it_lists_and_asks(me, answer, left):
    run = do(me, "touch made")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    _, asked = me.start("run", "undo", run, stdin=terminal).communicate()
    assert "remove  made" in asked and "Make 1 change?" in asked
    assert [path.name for path in me.path.glob("m*")] == left


def test_what_is_skipped_is_said_and_never_destroyed(me):
    edit(me, "mkdir node_modules target; touch package.json node_modules/a target/source; truncate -s 40M huge")
    run = do(me, "rm node_modules/a target/source; mv huge moved; mkdir __pycache__; touch target/CACHEDIR.TAG")
    assert set(changes(me, run)) == {"moved", "target/source", "target/CACHEDIR.TAG", "__pycache__"}
    said = me.run("run", "diff", run)
    assert "huge -> moved (no copy: it is too large)" in said.stdout and "node_modules (it holds dep" in said.stderr

    result = me.json("run", "undo", run, "--yes", code=1)
    assert [conflict["path"] for conflict in result["conflicts"]] == ["huge", "moved"]
    assert result["generated"] == ["__pycache__"]
    assert (me.path / "moved").stat().st_size == 40 << 20 and os.listdir(me.path / "target") == ["source"]


def test_the_closing_line_flags_what_runs_by_itself(me):
    assert me.ask("@shell", "touch plain; echo done") == "done"
    reply = me.ask("@shell", r"mkdir $'a\033[2J'; touch .envrc $'a\033[2J/.mcp.json'; git init -q nested; echo done")
    assert reply.startswith("done\n\nKarsa: ") and "\033" not in reply
    for part in ('".envrc"', "/.mcp.json", '"nested/.git"', f"karsa run diff {last_run(me)}"):
        assert part in reply


def test_overlapping_runs_ask_and_a_cancelled_one_can_be_undone(me):
    slow = me.start("ask", "@shell", "touch .envrc; sleep 600")
    wait_until((me.path / ".envrc").exists)
    first = last_run(me)
    second = do(me, "touch quick")
    assert "still running" in me.run("run", "undo", first, "--yes", code=1).stderr
    me.run("run", "cancel", first)
    slow.communicate()

    assert f"{second} was at work in the same folder" in me.run("run", "undo", first, code=1).stderr
    assert not me.call("run/undo", id=first)["applied"] and (me.path / ".envrc").exists()
    me.run("run", "undo", first, "--yes")
    assert os.listdir(me.path) == [".git"]
    wait_until(lambda: any('".envrc"' in message["body"] for message in me.messages()))


def test_an_agent_reaches_only_its_own_runs_and_no_snapshot(me):
    me.install("command", settings=["command=true"])
    run = do(me, "echo 1 > made")
    for verb in ("diff", "undo"):
        assert "only its own" in me.inside(f"karsa run {verb} {run}", agent="@command", code=1).stderr
    assert me.inside("find / -name 'snapshots.db*' -not -path '/usr/*' 2> /dev/null", code=None).stdout == ""
    assert "+1" in me.inside(f"karsa run diff {run} && karsa run undo {run}").stdout
    assert not (me.path / "made").exists()


def test_a_workspace_has_snapshots_of_its_own(me):
    edit(me, "echo 1 > file; git add -A; git -c user.name=a -c user.email=a commit -qm a")
    at_home = do(me, "touch made")
    me.run("workspace", "create", "side")

    def there(script, **options):
        return me.run("agent", "exec", "@shell", "--workspace", "side", "--", "sh", "-ec", script, **options)

    there("echo 2 > file; touch new")
    run = last_run(me)
    assert set(changes(me, run)) == {"file", "new"}
    assert "only in the folder where it works" in there(f"karsa run undo {at_home}", code=1).stderr
    assert there(f"karsa run undo {run} > /dev/null; git status --porcelain; cat file").stdout == "1\n"
    assert (me.path / "made").exists()


def test_old_runs_are_dropped_with_the_content_that_only_they_need(me):
    edit(me, "echo ancient > file")
    runs = []
    for text in ("old", "recent"):
        me.inside(f"echo {text} > file")
        runs.append(last_run(me))
    (archive,) = me.instance.root.glob(f"state/projects/{me.project['id']}/snapshots/**/snapshots.db")
    with closing(sqlite3.connect(archive, isolation_level=None)) as db:
        for run, days in zip(runs, (16, 13)):
            db.execute("UPDATE span SET closed = closed - ? WHERE run = ?", [days * 86400 * 10**9, run.encode()])
        me.inside("true")
        assert sorted(db.execute("SELECT bytes FROM chunk")) == [(b"old\n",), (b"recent\n",)]
    assert "has no snapshot" in me.run("run", "diff", runs[0], code=1).stderr
    me.run("run", "undo", runs[1])
    assert (me.path / "file").read_text() == "old\n"


def test_a_folder_that_was_replaced_is_followed(me):
    do(me, "touch first")
    me.user.sh(f"mv {me.path} {me.path}.old; mkdir {me.path}; echo 1 > {me.path}/fresh")
    run = do(me, "rm fresh")
    assert list(changes(me, run)) == ["fresh"]
    me.run("run", "undo", run)
    assert (me.path / "fresh").read_text() == "1\n"


def test_a_run_cut_off_by_a_crash_is_uncertain(start_own):
    me = start_own()
    cut_off = me.start("agent", "exec", "@shell", "--", "sh", "-c", "touch made; sleep 601")
    wait_until((me.path / "made").exists)
    me.instance.crash()
    cut_off.communicate()
    wait_until(lambda: not running("sleep 601"))
    assert "taken late" in me.run("run", "undo", last_run(me), code=1).stderr
    me.run("run", "undo", last_run(me), "--yes")
    assert not (me.path / "made").exists()


def test_a_failed_snapshot_does_not_fail_the_run(start_own):
    me = start_own()
    (me.instance.root / "state/projects" / me.project["id"] / "snapshots").touch()
    assert me.ask("@shell", "echo done").startswith("done\n\nKarsa: this run cannot be undone")
    assert me.runs()[-1]["changes"] == {"no_snapshot": True}
    with pytest.raises(RpcError):
        me.call("run/undo", id=last_run(me))


def test_the_first_request_goes_out_during_the_snapshot_and_no_tool_runs_before_its_end(me, model, app):
    me.install(app, model)
    edit(me, "echo precious > file")
    do(me, "true")
    (worker,) = running(f"karsa-worker snapshots {me.path} ")
    os.kill(worker, signal.SIGSTOP)  # the next snapshot lasts until the test lets it go on
    try:
        asking = me.start("ask", f"@{app}", "RUN{rm file}")
        wait_until(lambda: "rm file" in json.dumps([request["body"] for request in model.requests]), 60)
        time.sleep(1)
        assert (me.path / "file").exists()
    finally:
        os.kill(worker, signal.SIGCONT)
    assert asking.communicate()[0].startswith("ran:") and not (me.path / "file").exists()
    me.run("run", "undo", last_run(me))
    assert (me.path / "file").read_text() == "precious\n"


def test_the_owners_edit_while_the_model_thinks_is_left_alone(me, model, app):
    me.install(app, model)
    decide, edited = model.decide, threading.Event()

    def edit_meanwhile(body):
        action = decide(body)
        if action[1].startswith("ran:") and not edited.is_set():
            edited.set()
            time.sleep(1.5)
            edit(me, "echo mine > owners")
        return action

    model.decide = edit_meanwhile
    me.ask(f"@{app}", "RUN{echo theirs | tee agents}")
    run = last_run(me)
    assert "left alone without --all:\n  owners" in me.run("run", "undo", run, code=1).stderr
    me.run("run", "undo", run, "--yes")
    assert sorted(os.listdir(me.path)) == [".git", "owners"]
    me.run("run", "undo", run, "--all")
    assert os.listdir(me.path) == [".git"]
