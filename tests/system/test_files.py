"""Stored files."""

import json
from pathlib import Path

from karsa import Client, User, wait_until


def stored_names(me):
    return {file.name for file in (me.instance.root / "state/files").iterdir()}


def peak_kibibytes(me):
    status = Path(f"/proc/{me.instance.pid_of('karsad')}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0])


def test_a_large_file_is_streamed_both_ways_and_an_agent_can_read_it(start_own):
    me = start_own()
    digest = me.user.sh("head -c 150M /dev/urandom > 'big ü.bin'; cat big* | md5sum", me.path)
    before = peak_kibibytes(me)
    file = me.run("file", "put", "big ü.bin").stdout.strip()
    assert "big ü.bin" in me.run("file", "list").stdout
    me.run("file", "get", file, "copy")
    assert me.user.sh("md5sum < copy", me.path) == digest
    assert me.inside(f"karsa file get {file} - | md5sum").stdout == digest
    assert peak_kibibytes(me) - before < 50_000
    me.run("file", "delete", file, "--yes")
    wait_until(lambda: not stored_names(me))


def test_tasks_and_messages_name_files(me):
    me.install("command", settings=["command=grep Attached"])
    file = me.inside("echo leads | karsa file put - --name leads.csv").stdout.strip()
    me.run("task", "add", "read it", "--to", "@command", "--file", file[:12])
    chat = me.call("chat/create", frontmatter={"title": "files"})["id"]
    me.call("message/create", frontmatter={"chat_id": chat, "files": [file]}, body="@command look")
    wait_until(lambda: [run["status"] for run in me.runs()] == 3 * ["completed"])
    assert sum(f"Attached: {file} (6 bytes)" in message["body"] for message in me.messages()) == 2
    assert "file_none" in me.run("task", "add", "x", "--file", "file_none", code=1).stderr


def test_reading_in_pages_cuts_between_characters(me):
    for text in "", "a" + "€" * 50_000:
        file = me.run("file", "put", "-", input=text).stdout.strip()
        pages = [me.call("file/read", id=file)]
        while "next_offset" in pages[-1]:
            pages.append(me.call("file/read", id=file, offset=pages[-1]["next_offset"]))
        assert "".join(page["body"] for page in pages) == me.run("file", "get", file, "-").stdout == text


def test_a_refused_or_broken_off_upload_leaves_nothing(me):
    before = stored_names(me)
    for name in "../x", "a\nb", "":
        assert "`name`" in me.run("file", "put", "-", "--name", name, input="x", code=1).stderr

    def begin(size):
        connection = me.http()
        connection.request("PUT", f"{me.base()}/files?name=x", b"abc", {"Content-Length": str(size)})
        return connection

    assert json.load(begin(2**30 + 1).getresponse())["error"]["data"]["reason"] == "too_large"
    wait_until(lambda: stored_names(me) <= before)
    unfinished = begin(100)
    wait_until(lambda: stored_names(me) - before)
    unfinished.close()
    wait_until(lambda: stored_names(me) <= before)
    assert me.json("file", "list") == []


def test_a_file_stays_in_its_project(me):
    file = me.run("file", "put", "-", input="private").stdout.strip()
    stranger = Client(me.instance, User.new()).add_project()
    for base in me.base(), stranger.base():
        connection = stranger.http()
        connection.request("GET", f"{base}/files/{file}")
        assert json.load(connection.getresponse())["error"]["data"]["reason"] == "not_found"
    me.run("project", "delete", me.slug, "--yes")
    wait_until(lambda: file not in stored_names(me))
