"""HTTP and JSON-RPC on the socket, with clients that behave and clients that do not."""

import json
import re
import select
import subprocess
import time
from http.client import HTTPResponse
from pathlib import Path

import pytest
from karsa import Client, User


def raw(me, data):
    connection = me.user.connect(me.instance.socket)
    connection.sendall(data)
    return connection


def answer(connection):
    response = HTTPResponse(connection)
    response.begin()
    return response.status, json.load(response)["error"]


def follow(me, query="", headers=None):
    connection = me.http()
    connection.request("GET", f"{me.base()}/events{query}", headers=headers or {})
    response = connection.getresponse()
    return (json.loads(line[6:]) for line in response if line.startswith(b"data: "))


def test_ids_batches_and_keep_alive(me):
    connection = me.http()
    for id in (1, "two", None):
        connection.request(
            "POST", me.base() + "/rpc", json.dumps({"jsonrpc": "2.0", "id": id, "method": "karsa/chat/list"})
        )
        assert json.load(connection.getresponse()) == {"jsonrpc": "2.0", "id": id, "result": []}
    replies = me.post(
        json.dumps(
            [
                {"method": "karsa/chat/create", "params": {"frontmatter": {"title": "a"}}},
                {"method": "karsa/nothing"},
                7,
                {"method": "karsa/chat/list"},
            ]
        )
    )
    assert [reply["error"]["code"] for reply in replies[1:3]] == [-32601, -32600]
    assert replies[3]["result"] == [replies[0]["result"]]


def test_a_chunked_body_from_curl(me):
    reply = subprocess.run(
        [
            "curl",
            "-s",
            "--unix-socket",
            me.instance.socket,
            "-H",
            "Transfer-Encoding: chunked",
            "-H",
            "Expect: 100-continue",
            "-d",
            '{"method": "karsa/project/list"}',
            "http://karsa/rpc",
        ],
        capture_output=True,
        timeout=5,
        **me.options(),
    ).stdout
    assert json.loads(reply)["result"] == [me.project]


@pytest.mark.parametrize(
    "body, reason, words",
    [
        (b"{", "invalid", "not valid JSON"),
        (b"", "invalid", "not valid JSON"),
        (b'"\xff"', "invalid", "UTF-8"),
        (b"[]", "invalid", "1 to 1000"),
        (b"[" + b"{}," * 1000 + b"{}]", "too_large", "1 to 1000"),
        (b"[" * 100_000, "too_large", "nests deeper"),
        (b'{"method": 1}', "invalid", "a call is an object"),
        (b'{"method": "karsa/chat/list", "params": []}', "invalid", "must be an object"),
        (b'{"method": "karsa/chat/list", "limit": 1}', "invalid", "no member `limit`"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_call_gets_a_clear_error(me, body, reason, words):
    error = me.post(body)["error"]
    assert error["data"]["reason"] == reason and words in error["message"]


@pytest.mark.parametrize(
    "request_bytes, status",
    [
        (b"nonsense\r\n\r\n", 400),
        (b"\x16\x03\x01\0\r\n\r\n", 400),
        (b"GET /rpc HTTP/1.1\r\n\r\n", 405),
        (b"POST /nowhere HTTP/1.1\r\n\r\n", 404),
        (b"POST /project/\xff/rpc HTTP/1.1\r\n\r\n", 404),
        (b"GET /project/unknown/events HTTP/1.1\r\n\r\n", 404),
        (b"POST /rpc HTTP/1.1\r\nContent-Length: -1\r\n\r\n", 400),
        (b"POST /rpc HTTP/1.1\r\nX: " + b"x" * 100_000 + b"\r\n\r\n", 431),
        (b"POST /rpc HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", 413),
        (b"POST /rpc HTTP/1.1\r\nContent-Length: 17000000\r\n\r\n" + b" " * 17_000_000, 413),
        (
            b"POST /rpc HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
            + (b"f4240\r\n" + b" " * 1_000_000 + b"\r\n") * 17,
            413,
        ),
    ],
    ids=lambda value: str(value)[:50],
)
def test_a_malformed_or_oversized_request_gets_a_clear_error(me, request_bytes, status):
    got, error = answer(raw(me, request_bytes))
    assert got == status and error["message"] and error["data"]["reason"]
    assert me.call("chat/list") == []


def test_a_request_just_under_the_limit_is_served(me):
    assert me.post(b'{"method": "karsa/chat/list"}'.ljust(8_000_000))["result"] == []


def test_slow_clients_are_told_so_and_hold_up_nobody(me):
    starts = [b"", b"POST /rpc HT", b"POST /rpc HTTP/1.1\r\nContent-Length: 100\r\n\r\n{"]
    slow = [raw(me, start) for start in starts * 30]
    for _ in range(4):
        assert me.ask("@shell", "echo served") == "served"
        slow[-1].sendall(b" ")  # dripping does not buy more time
        time.sleep(2)
    for connection in slow:
        connection.settimeout(6)
        status, error = answer(connection)
        assert status == 408 and "within 10 s" in error["message"]


def test_one_users_connections_cannot_crowd_out_anothers(me):
    greedy = Client(me.instance, User.new())
    held = [raw(greedy, b"") for _ in range(256)]
    status, error = answer(raw(greedy, b""))
    assert status == 429 and "256 connections" in error["message"]
    assert me.call("chat/list") == [] and held


def test_only_members_are_admitted_and_joining_needs_no_login(me):
    outsider = Client(me.instance, User.new(member=False))
    assert f"usermod -aG karsa {outsider.user.name}" in outsider.run("status", code=1).stderr
    subprocess.run(["usermod", "-aG", "karsa", outsider.user.name], check=True)
    assert outsider.json("status")["projects"] == []
    assert "you have no project" in outsider.run("-p", me.slug, "chat", "list", code=1).stderr
    for name in ("_karsa", me.call("user/get", id="shell")["frontmatter"]["_os_user"]):
        assert answer(raw(Client(me.instance, User(name)), b"POST /rpc HTTP/1.1\r\n\r\n"))[0] == 403


def test_an_idempotency_key_makes_a_retry_safe(me):
    def create(title):
        return me.post(
            json.dumps({"method": "karsa/chat/create", "params": {"frontmatter": {"title": title}}}),
            {"Idempotency-Key": "once"},
        )

    assert create("a") == create("a") and len(me.call("chat/list")) == 1
    assert create("b")["error"]["data"]["reason"] == "conflict"


def test_events_stream_live_and_from_a_cursor(me):
    cursor = me.call("server/status")["cursor"]
    live = follow(me)
    Client(me.instance, User.new()).add_project().call("chat/create", frontmatter={"title": "someone else's"})
    chats = [me.call("chat/create", frontmatter={"title": title}) for title in "ab"]
    events = [next(live), next(live)]
    assert [(event["type"], event["payload"]) for event in events] == [("karsa/chat/created", chat) for chat in chats]
    assert next(follow(me, f"?cursor={cursor}")) == events[0]
    assert next(follow(me, headers={"Last-Event-ID": events[0]["cursor"]})) == events[1]
    assert next(follow(me, f"?cursor=0&chat={chats[1]['id']}")) == events[1]


def test_a_reader_that_falls_behind_loses_nothing(me):
    behind = follow(me)
    ids = [me.call("chat/create", frontmatter={}, body="x" * 100_000)["id"] for _ in range(60)]
    assert [next(behind)["payload"]["id"] for _ in ids] == ids


def test_a_deleted_message_is_gone_from_the_event_log(me):
    cursor = me.call("server/status")["cursor"]
    chat = me.call("chat/create", frontmatter={})["id"]
    me.call("message/create", frontmatter={"chat_id": chat}, body="pasted by mistake")
    assert [event["payload"]["body"] for _, event in zip(range(2), follow(me, f"?cursor={cursor}"))][
        1
    ] == "pasted by mistake"
    me.call("chat/delete", id=chat)
    assert [event["payload"]["body"] for _, event in zip(range(4), follow(me, f"?cursor={cursor}"))] == [""] * 4


def post_without_reading(me, call):
    body = json.dumps(call).encode()
    return raw(me, b"POST %s/rpc HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (me.base().encode(), len(body), body))


@pytest.mark.unsanitized
def test_one_callers_slow_reads_and_unread_replies_harm_nobody(start_own):
    me = start_own()
    for _ in range(30):
        me.call("chat/create", frontmatter={}, body="a" * 1_000_000)
    unread = [post_without_reading(me, [{"method": "karsa/chat/list"}] * 3) for _ in range(20)]
    assert me.call("chat/list", q="title = 'x'") == []
    for connection in unread:
        connection.recv(1)
    status = Path(f"/proc/{me.instance.pid_of('karsad')}/status").read_text()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 900_000  # kB; the replies are 1,800 MB
    slow = {"method": "karsa/chat/list", "params": {"q": " or ".join([f"body like '%{'a' * 120}b'"] * 20)}}
    unread += [post_without_reading(me, slow) for _ in range(20)]
    other = Client(me.instance, User.new())
    assert other.call("project/list") == [] and not select.select(unread[20:], [], [], 0)[0]


def test_large_documents_do_not_keep_the_daemon_from_starting(start_own):
    me = start_own()
    for _ in range(34):
        me.call("project/create", frontmatter={"name": "large"}, body="a" * 1_040_000)
    me.instance.stop()
    assert me.instance.start() and me.ask("@shell", "echo up") == "up"
