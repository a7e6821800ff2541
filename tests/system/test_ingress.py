"""Webhooks, from the listener to the fn."""

import hmac
import itertools
import json
import socket
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPException
from urllib.parse import urlsplit

import pytest
from hooks import Sender, add_fn, drained, subscribe
from karsa import Client, Instance, RpcError, User, wait_until


def open_hook(me, **options):
    return me.call("ingress/create", display_name="test", project=me.slug, **options)


def received(me):
    return [event["payload"] for event in me.call("event/list", type="karsa/ext/ingress", limit=1000)]


def stored(me, sql):
    with closing(sqlite3.connect(f"file:{me.instance.root}/state/karsa.db?mode=ro", uri=True)) as database:
        return [row[0] for row in database.execute(sql)]


def test_a_request_becomes_an_event(me):
    hook = open_hook(me)
    sender, secret = Sender(hook["url"]), hook["url"].rsplit("/", 1)[1]
    headers = {"Cookie": "a=b", "Authorization": "Bearer c", "X-Hub-Signature-256": "d", "Referer": hook["url"]}
    assert sender.send('{"a": "é"}'.encode(), headers, "/repo/1?x=a+b&y=%C3%A9&z[]=1|2&z[]=100%&flag") == 202
    assert sender.send(b"\xff\x00", {"Content-Type": "application/octet-stream"}, method="PUT") == 202
    assert sender.send("a=1", {"Content-Type": "application/x-www-form-urlencoded"}) == 202
    assert sender.send(iter([b"in ", b"chunks"]), {"Content-Type": "text/plain"}) == 202
    first, *others = received(me)
    kept = first.pop("headers")
    assert first == {
        "ingress_id": hook["uuid"],
        "method": "POST",
        "path": "/repo/1",
        "query": {"x": "a b", "y": "é", "z[]": ["1|2", "100%"], "flag": ""},
        "content_type": "application/json",
        "body": '{"a": "é"}',
        "body_encoding": "text",
    }
    assert kept["x-hub-signature-256"] == "d" and not {"cookie", "authorization"} & set(kept)
    assert [(one["body"], one["body_encoding"]) for one in others] == [
        ("/wA=", "base64"),
        ("a=1", "text"),
        ("in chunks", "text"),
    ]
    for file in [*me.instance.root.glob("state/karsa.db*"), me.instance.root / "karsa.log"]:
        assert secret.encode() not in file.read_bytes()


def test_it_serves_hooks_alone_within_their_limits(me):
    hook = open_hook(me)
    base = hook["url"].split("/hooks/")[0]
    for url in (hook["url"] + "x", hook["url"].rsplit("/", 1)[0], base + "/rpc", f"{base}/project/{me.slug}/rpc"):
        assert Sender(url).send('{"method": "karsa/project/list"}') == 404
    assert [Sender(hook["url"]).send("x" * size) for size in (2**20, 2**20 + 1)] == [202, 413]
    slow = Sender(open_hook(me, rate_limit=1)["url"])
    statuses = [slow.send() for _ in range(20)]
    assert set(statuses) == {202, 429} and len(received(me)) == 1 + statuses.count(202)
    rotated = me.call("ingress/rotate", id=hook["id"])
    assert [Sender(one["url"]).send() for one in (hook, rotated)] == [404, 202]


def test_the_port_is_open_only_while_an_ingress_exists(start_own):
    me = start_own("ingress_listen = 127.0.0.1:7499\npublic_url = https://hooks.example.com/karsa/")

    def is_open():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", 7499)) == 0

    assert not is_open()
    hook = open_hook(me)
    assert hook["url"].startswith("https://hooks.example.com/karsa/hooks/")
    assert Sender("http://127.0.0.1:7499" + urlsplit(hook["url"]).path.removeprefix("/karsa")).send() == 202
    me.call("ingress/delete", id=hook["id"])
    wait_until(lambda: not is_open())


def signed(kind, key, body, age=0):
    now = int(time.time()) - age

    def digest(text):
        return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()

    return {
        "github": {"X-Hub-Signature-256": "sha256=" + digest(body), "X-GitHub-Delivery": "one"},
        "stripe": {"Stripe-Signature": f"t={now},v1=00,v1={digest(f'{now}.{body}')}"},
        "slack": {"X-Slack-Request-Timestamp": str(now), "X-Slack-Signature": "v0=" + digest(f"v0:{now}:{body}")},
    }[kind]


@pytest.mark.parametrize("kind", ["github", "stripe", "slack"])
def test_signatures_are_checked_and_a_retry_makes_no_second_event(me, kind):
    secret = me.call("secret/create", frontmatter={"title": kind}, value="whsec_key")
    sender = Sender(open_hook(me, signature=kind, secret_id=secret["id"])["url"])
    body = '{"id": "evt_1", "event_id": "Ev1"}'
    assert [sender.send(body), sender.send(body, signed(kind, "wrong", body))] == [401, 401]
    assert sender.send(body + " ", signed(kind, "whsec_key", body)) == 401
    assert [sender.send(body, signed(kind, "whsec_key", body, age)) for age in (0, 60)] == [202, 202]
    assert sender.send(body, signed(kind, "whsec_key", body, 600)) == (202 if kind == "github" else 401)
    assert len(received(me)) == 1
    if kind == "slack":
        body = '{"type": "url_verification", "challenge": "abc"}'
        assert (sender.send(body, signed(kind, "whsec_key", body)), sender.reply) == (200, "abc")


def test_ten_thousand_webhooks_reach_the_fn_through_ten_kills(start_own):
    me = start_own()
    url = open_hook(me, rate_limit=0)["url"]
    add_fn(me, "echo", "return input.event.payload.body")
    subscriber = subscribe(me, "karsa/ext/ingress", fn="echo")
    numbers, accepted = itertools.count(), []

    def send():
        sender = Sender(url)
        while (number := next(numbers)) < 10_000:
            wait_until(lambda: is_accepted(sender, number), 60)
            accepted.append(number)

    def is_accepted(sender, number):
        try:
            return sender.send(str(number), {"X-GitHub-Delivery": str(number)}) == 202
        except (OSError, HTTPException):
            sender.connection.close()

    def handled():
        return stored(me, "SELECT text ->> '$' FROM transcript WHERE kind = 'text' ORDER BY seq")

    with ThreadPoolExecutor(8) as pool:
        senders = [pool.submit(send) for _ in range(8)]
        for kill in range(1, 11):
            wait_until(lambda: len(accepted) >= kill * 900)
            me.instance.crash()
        for sender in senders:
            sender.result()
    drained(me, subscriber, 300)
    in_order = stored(me, "SELECT payload ->> '$.body' FROM event WHERE type = 'karsa/ext/ingress' ORDER BY seq")
    assert sorted(map(int, in_order)) == sorted(accepted) == list(range(10_000))
    assert handled() == in_order
    assert "interrupted" in stored(me, "SELECT DISTINCT frontmatter ->> '$.status' FROM document")


def test_a_full_disk_gives_errors_and_no_false_202():
    instance = Instance("drain_seconds = 0")
    state = instance.root / "state"
    state.mkdir()

    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=24m,mode=700", "tmpfs", state], check=True)
    try:
        me = Client(instance.start(), User.new()).add_project()
        sender = Sender(open_hook(me, rate_limit=0)["url"])
        (state / "ballast").write_bytes(bytes(16 << 20))
        statuses = [sender.send(json.dumps([number, "x" * 50_000])) for number in range(200)]
        assert set(statuses) == {202, 503}
        with pytest.raises(RpcError, match="disk .* is full"):
            me.call("chat/create", frontmatter={}, body="x" * 500_000)
        with pytest.raises(RpcError, match="disk"):
            me.call("sqldb/exec", sql="create table t as select zeroblob(1000000)")
        (state / "ballast").unlink()
        me.call("sqldb/exec", sql="create table t as select zeroblob(1000000)")
        statuses.append(sender.send("[200]"))
        instance.crash()
        assert statuses[-1] == 202 and stored(me, "PRAGMA integrity_check") == ["ok"]
        kept = stored(me, "SELECT payload ->> '$.body' ->> 0 FROM event WHERE type = 'karsa/ext/ingress'")
        assert kept == [number for number, status in enumerate(statuses) if status == 202]
    finally:
        instance.stop()
        subprocess.run(["umount", "--lazy", state], check=True)


def test_handled_events_are_pruned_and_unhandled_ones_turn_senders_away(start_own):
    me = start_own("max_events_mb = 4")
    sender, body = Sender(open_hook(me, rate_limit=0)["url"]), "x" * 1_000_000
    assert {sender.send(body) for _ in range(100)} == {202}
    assert len(stored(me, "SELECT seq FROM event WHERE type = 'karsa/ext/ingress'")) < 40
    add_fn(me, "idle", "")
    subscriber = subscribe(me, "karsa/ext/ingress", fn="idle", run_mode="paused")
    statuses = [sender.send(body) for _ in range(90)]
    assert statuses[-1] == 503 and me.call("subscriber/backlog", id=subscriber)["waiting"] == statuses.count(202)
    me.call("subscriber/update", id=subscriber, patch={"run_mode": "running"})
    drained(me, subscriber)
    wait_until(lambda: sender.send() == 202)
