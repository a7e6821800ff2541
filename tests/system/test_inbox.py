"""Notifications: the inbox, who may see what, and the way to a phone."""

import json
import threading
from email.header import decode_header, make_header
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from karsa import Client, RpcError, User, wait_until


class Phone(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        status = self.server.status
        if status == 200:
            self.server.taken.append((self.headers, body))
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()


@pytest.fixture
def phone():
    server = ThreadingHTTPServer(("127.0.0.1", 0), Phone)
    server.taken, server.status, server.url = [], 200, f"http://127.0.0.1:{server.server_port}/topic-7d1c"
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def colleague(me):
    other = Client(me.instance, User.new())
    other.run("status")
    me.call("member/add", login=other.user.name)
    other.slug = me.slug
    return other


def titles(client, *options):
    return [one["frontmatter"]["title"] for one in client.json("inbox", *options)]


def finish_task(me, title, body, *options):
    task = me.json("task", "add", title, "--to", "@shell", "--body", body, "--max-attempts", 1, *options)["id"]
    wait_until(lambda: me.call("task/get", id=task)["frontmatter"]["status"] in ("done", "failed"))
    return task


def test_a_report_reaches_the_inbox_and_today_has_one_row_for_its_chat(me):
    chat = me.call("chat/create", frontmatter={"title": "reports"})["id"]
    finish_task(me, "one", "echo 1", "--chat", chat)
    failed = finish_task(me, "two", "echo no luck; exit 3", "--chat", chat, "--when", "now")
    assert titles(me) == ["Task failed: two", "Task done: one"]
    today = me.json("today")
    assert [row["count"] for row in today["unread"]] == [2]
    assert [row["id"] for row in today["waiting"]] == [row["task_id"] for row in today["tasks"]] == [failed]
    assert json.loads(me.inside("karsa today --json").stdout)["waiting"] == today["waiting"]

    opened = me.run("inbox", "open", today["unread"][0]["id"]).stdout
    assert "no luck" in opened and failed in opened
    assert titles(me) == ["Task done: one"]


def test_follow_shows_what_comes_and_muted_keeps_it_out(me):
    me.call("notification/create", title="earlier")
    with me.start("inbox", "--follow") as following:
        try:
            assert "earlier" in following.stdout.readline()
            me.run("inbox", "rules", "--item", "app:shell=muted")
            created = me.inside("""karsa call karsa/notification/create '{"title": "x"}'""")
            assert not json.loads(created.stdout)["unread"]
            me.call("notification/create", title="later\x1b[2J", body="text")
            line = following.stdout.readline()
            assert "later" in line and "text" in line and "\x1b" not in line
        finally:
            following.kill()
    assert "x" in titles(me, "--all")


def test_an_inbox_is_its_owners_alone(me, colleague, phone):
    private = me.json("call", "karsa/notification/create", '{"title": "mine"}')["id"]
    notifier = me.json("notify", "add", phone.url)["id"]
    finish_task(me, "quiet", "echo 1")
    assert titles(colleague, "--all") == [] and colleague.json("today")["unread"] == []
    for method, wanted in ("notification/get", private), ("notification/read", private), ("notifier/test", notifier):
        with pytest.raises(RpcError) as refusal:
            colleague.call(method, id=wanted)
        assert refusal.value.reason == "not_found"
    space = me.call("user/get", id=me.user.name)["id"]
    connection = colleague.http()
    connection.request("GET", f"/project/{space}/events?after=0")
    assert connection.getresponse().status == 404

    finish_task(me, "loud", f"echo look, @{colleague.user.name}")
    assert titles(colleague) == ["Task done: loud"]

    elsewhere = Client(me.instance, me.user).add_project().install("shell")
    assert elsewhere.inside("karsa inbox --all --json").stdout.strip() == "[]"
    assert "mine" not in elsewhere.inside("karsa today").stdout
    assert elsewhere.inside("karsa notify list --json", code=None).stdout.strip() in ("", "[]")
    elsewhere.inside(f"karsa notify add {phone.url}", code=1)


def test_a_person_who_has_left_is_told_nothing_more(me, colleague):
    first = me.json("task", "add", "first", "--todo")["id"]
    task = me.json("task", "add", "the plans", "--to", f"@{colleague.user.name}", "--after", first)["id"]
    me.call("member/remove", id=colleague.user.name)
    me.run("task", "done", first)
    assert titles(colleague, "--all") == []
    assert "no longer in the project" in me.run("task", "why", task).stdout


def test_a_long_briefing_reaches_ntfy_whole(me, phone):
    me.run("notify", "add", phone.url, "--kind", "ntfy")
    assert "This is a test" in phone.taken.pop()[1]
    finish_task(me, "Früh", "for n in $(seq 600); do echo Grüße, lead number $n; done")
    wait_until(lambda: phone.taken and "number 600" in phone.taken[-1][1])
    assert "".join(body for _, body in phone.taken).strip() == "\n".join(
        f"Grüße, lead number {number}" for number in range(1, 601)
    )
    assert max(len(body.encode()) for _, body in phone.taken) <= 4096
    assert str(make_header(decode_header(phone.taken[0][0]["Title"]))) == "Task done: Früh (1/4)"


def test_the_outbox_outlasts_an_outage_and_a_crash_and_keeps_the_url_secret(start_own, phone):
    me = start_own()
    phone.status = 503
    assert "answered 503" in me.run("notify", "add", phone.url, code=1).stderr
    assert me.json("notify", "list") == []
    phone.status = 200
    me.run("notify", "add", "-", input=phone.url + "\r\n")
    phone.status = 503
    for title in "one", "two":
        me.call("notification/create", title=title, body="text", urgency="high")
    wait_until(lambda: "answered 503" in me.run("notify", "list").stdout)
    me.instance.crash()
    phone.status = 200
    wait_until(lambda: len(phone.taken) == 3)
    assert [json.loads(body)["text"] for _, body in phone.taken[1:]] == ["one\ntext", "two\ntext"]
    stored = b"".join(file.read_bytes() for file in me.instance.root.glob("state/karsa.db*"))
    assert b"topic-7d1c" not in stored and "topic-7d1c" not in me.instance.log()
