"""Kills, a full disk, and callers that take more than their share. tests/faults has the long versions."""

import errno
import json
import os
import signal
import sqlite3
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from agent_streams import HarnessMessages
from karsa import KEY, SCRATCH, Client, Instance, RpcError, User, running, wait_until
from kills import kill_rounds
from load import STREAMS, Load
from model import responses_events
from soak import growth, measure
from test_approvals import Api, propose, send, status
from test_ingress import stored


def first(collection, condition="1"):
    return f"seq = (SELECT min(seq) FROM document WHERE collection = '{collection}' AND {condition})"


def removed(*which):
    return f"DELETE FROM document WHERE {first(*which)}"


def copied(*which):
    return (
        "INSERT INTO document SELECT NULL, id || 'x', project, collection, NULL, frontmatter, body FROM document"
        f" WHERE {first(*which)}"
    )


def changed(status, *which):
    return f"UPDATE document SET frontmatter = json_set(frontmatter, '$.status', '{status}') WHERE {first(*which)}"


def has(field, pattern):
    return f"frontmatter ->> '$.{field}' LIKE '{pattern}'"


OF_A_TASK = f"frontmatter ->> '$.task_id' IN (SELECT id FROM document WHERE {has('title', 'task-%')})"
WEBHOOK = "seq = (SELECT min(seq) FROM event WHERE type = 'karsa/ext/ingress')"
KEYRING_COPY = "state/keyring/.local/share/keyrings/login.keyring.temp-1"
HARMS = {
    "lost: write plain-": f"DELETE FROM document WHERE {has('title', 'plain-%')}",
    "doubled: write plain-": copied("chat", has("title", "plain-%")),
    "lost: write keyed-": removed("task", has("title", "keyed-%")),
    "doubled: write keyed-": copied("task", has("title", "keyed-%")),
    "lost: the answer to": removed("message", f"{has('kind', 'reply')} AND body LIKE 'shell-%'"),
    "doubled: the answer to": copied("message", f"{has('kind', 'reply')} AND body LIKE 'shell-%'"),
    "wrong: the answer to": f"UPDATE document SET body = '' WHERE {has('kind', 'reply')}",
    "lost: the task": removed("task", has("title", "task-%")),
    "doubled: the completed run": copied("run", f"{has('status', 'completed')} AND {OF_A_TASK}"),
    "doubled: the work of": f"DELETE FROM document WHERE collection = 'run' AND {OF_A_TASK}",
    "lost: the occurrence": removed("task", has("series_id", "%")),
    "doubled: the occurrence": copied("task", has("series_id", "%")),
    "lost: webhook": f"DELETE FROM event WHERE {WEBHOOK}",
    "doubled: webhook": f"INSERT INTO event SELECT NULL, project, type, payload, 0, '', '' FROM event WHERE {WEBHOOK}",
    "wrong: send": changed("rejected", "approval", has("status", "done")),
    "lost: the value of": copied("secret"),
    "left behind: the value of": removed("secret"),
    "left behind: the OS user": removed("user", has("_slug", "shell")),
    "stuck: exec_": changed("running", "run"),
    "stuck: task_": changed("in_progress", "task"),
    "damaged: the database": "PRAGMA writable_schema = ON; DELETE FROM sqlite_schema WHERE name = 'event_by_project';"
    "PRAGMA writable_schema = RESET",
}


def assert_found(faults, *beginnings):
    for beginning in beginnings:
        assert any(fault.startswith(beginning) for fault in faults), (beginning, faults)


def test_kills_under_load_do_no_harm_and_each_harm_would_be_found(tools):
    instance = Instance(Load.SETTINGS).start()
    subprocess.run(["cp", "-al", tools, instance.root / "state"], check=True)
    with Load(instance) as load:
        with load.running():  # so that there is something of each kind to harm
            wait_until(lambda: all(stream.steps for stream in load.streams if stream.pause < 1), 120)
        assert kill_rounds(load, rounds=20, seed=1) == [], load.summary()

        for fault, sql in HARMS.items():
            with closing(load.copy_of_store()) as store:
                store.executescript(sql)
                assert_found(load.faults_in(store), fault)

        me, streams = load.me, {type(stream).__name__: stream for stream in load.streams}
        me.call("sqldb/exec", sql="DELETE FROM debit WHERE n = 0; INSERT INTO debit VALUES (1), (1); DELETE FROM hook")
        me.call("secret/update", id=streams["Secrets"].peer.secret, value="never-acknowledged")
        (me.path / "commands").write_text("shell-0 shell-0")
        (me.path / "tasks").unlink()
        (instance.root / KEYRING_COPY).touch()
        streams["Sends"].peer.bodies[0:1] = ["1", "1"]
        with closing(sqlite3.connect(load.instance.root / "state/karsa.db")) as store:
            store.executescript("DROP TRIGGER audit_log_no_update; UPDATE audit_log SET result = 'x' WHERE seq = 1")
        os.kill(load.instance.pid_of("karsa-privhelper"), signal.SIGUSR1)
        wait_until(load.crashes)
        with mounted(SCRATCH / "orphan"), subprocess.Popen(["cat"], stdin=subprocess.PIPE) as orphan:
            faults = load.faults_at_rest(patience=0)
        assert_found(faults, "lost: row 0", "doubled: row 1", "half done", "lost: the row of webhook")
        assert_found(faults, "lost: the secret", "doubled: the command", "lost: the work of")
        assert_found(faults, "lost: send 0", "doubled: send 1", "damaged: the audit log", "crashed: karsa-privhelper")
        assert_found(faults, f"left behind: process {orphan.pid}", "left behind: the mount", "left behind: a copy")


def test_the_soak_tells_a_leak_from_a_cache_that_fills():
    leak, cache = range(30_000, 32_400, 6), [min(20_000 + 200 * at, 32_400) + at % 7 * 500 for at in range(400)]
    assert list(growth({("leak", "RSS in kB"): leak, ("cache", "RSS in kB"): cache})) == [
        "grows: leak, RSS in kB: from 30894 to 32094"
    ]


@pytest.mark.unsanitized
def test_using_a_key_costs_no_memory(start_own):
    me = start_own()
    Api(me)
    pids = [me.instance.pid_of("karsad"), max(running("gnome-keyring-daemon --foreground"))]

    def size_after(uses):
        for _ in range(uses):
            me.call("http/request", connection="api", method="GET", path="/")
        return sum(measure(pid)["RSS in kB"] for pid in pids)

    warm = size_after(100)
    assert size_after(600) - warm < 600


def test_what_a_dead_keyring_left_undone_is_done_when_it_is_back(start_own):
    me = start_own()
    secret = me.call("secret/create", frontmatter={"title": "doomed"}, value="v")["id"]
    socket = me.instance.root / "run/keyring.sock"
    (me.instance.root / KEYRING_COPY).touch()
    away = socket.rename(socket.with_name("away"))
    os.kill(me.instance.pid_of("dbus-daemon"), signal.SIGKILL)
    wait_until(lambda: "the keyring was killed" in me.instance.log())
    me.call("secret/delete", id=secret)
    assert "will be tried again" in me.instance.log()
    away.rename(socket)
    wait_until(lambda: me.instance.keyring_items() == {})
    assert not (me.instance.root / KEYRING_COPY).exists()


@contextmanager
def mounted(folder):
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=48m,mode=700", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def on_a_small_disk():
    instance = Instance(Load.SETTINGS)
    with mounted(instance.root / "state"):
        yield instance.start()
        instance.stop()


@contextmanager
def full_disk(me):
    """Also uses up the room that the database's files already have."""
    ballast = me.instance.root / "state/ballast"
    with ballast.open("wb", buffering=0) as file, pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
        while True:
            file.write(bytes(1 << 20))
    try:
        for size in (500_000, 0):
            with pytest.raises(RpcError, match="disk .* is full; free some space"):
                while True:
                    me.call("chat/create", frontmatter={}, body="x" * size)
        yield
    finally:
        ballast.unlink()


def test_a_disk_that_fills_under_load_loses_nothing_and_all_work_goes_on_afterwards(on_a_small_disk):
    load = Load(on_a_small_disk, [kind for kind in STREAMS if kind is not HarnessMessages])

    def errors():
        return sum(stream.errors.total() for stream in load.streams)

    with load.running():
        for _ in range(2):
            steps = load.steps()
            wait_until(lambda: load.steps() > steps + 50, 120)
            with full_disk(load.me):
                before = errors()
                wait_until(lambda: errors() > before + 100, 120)
                assert load.me.call("chat/list", limit=1)
    # A write that failed leaves a copy of the keyring until its next start.
    os.kill(load.services()["dbus-daemon"], signal.SIGKILL)
    assert load.faults_at_rest() == [], load.summary()


def test_on_a_full_disk_a_send_that_went_out_is_uncertain_and_a_start_says_why_it_fails(on_a_small_disk):
    me = Client(on_a_small_disk, User.new()).add_project().install("shell")
    api = Api(me)
    card = propose(me, send("approved"))
    api.may_answer.clear()
    with ThreadPoolExecutor() as pool:
        pool.submit(me.call, "approval/decide", id=card, decision="approve")
        wait_until(lambda: api.bodies)
        request = {"connection": "api", "method": "POST", "path": "/", "body": "own"}
        own = pool.submit(
            me.post, json.dumps({"method": "karsa/http/request", "params": request}), {"Idempotency-Key": "k"}
        )
        wait_until(lambda: len(api.bodies) == 2)
        with full_disk(me):
            api.may_answer.set()
            error = own.result()["error"]
            pool.shutdown()
            with pytest.raises(RpcError, match="disk"):
                me.call("secret/update", id=api.secret, value="x" * 60_000)
    assert error["data"]["reason"] == "uncertain" and "is full" in error["message"]
    wait_until(lambda: status(me, card) == "uncertain")
    assert api.bodies == ["approved", "own"]

    me.instance.stop()
    me.instance.start()
    me.call("http/request", connection="api", method="GET", path="/")
    assert api.authorization == f"Bearer {KEY}"
    with full_disk(me):
        me.instance.stop()
        assert "is full; free some space" in me.instance.control("start", check=False).stderr
    wait_until(lambda: not running(str(me.instance.root)))
    me.instance.start()
    assert me.ask("@shell", "echo back") == "back"


def assert_others_are_served(me):
    other = Client(me.instance, User.new()).add_project().install("shell")
    assert other.ask("@shell", "echo served") == "served"


def test_a_provider_that_hangs_holds_up_nobody_and_half_a_reply_is_no_reply(me, model, tools):
    may_cut = threading.Event()

    def hang_then_cut(handler):
        handler.start_stream()
        for _, event in zip(range(3), responses_events(handler.body, "say", "half of it")):
            handler.chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n")
        may_cut.wait()
        handler.close_connection = True
        return True

    model.intercept = hang_then_cut
    asking = me.install("codex", model).start("ask", "hello")
    wait_until(lambda: model.requests)
    assert_others_are_served(me)
    assert asking.poll() is None
    may_cut.set()
    reply, errors = asking.communicate(timeout=120)
    assert (asking.returncode, reply) == (1, "") and f"the provider at {model.url}" in errors


@pytest.mark.unsanitized
def test_readers_that_never_read_cost_little_memory_and_hold_up_nobody(start_own):
    me = start_own()
    daemon = me.instance.pid_of("karsad")
    followers = [me.http() for _ in range(20)]
    for follower in followers:
        follower.request("GET", f"{me.base()}/events")
    with me.start("agent", "exec", "@shell", "--", "yes", "unread") as command:
        wait_until(lambda: os.read(command.stdout.fileno(), 1))
        before = measure(daemon)["RSS in kB"]
        for _ in range(200):
            me.call("chat/create", frontmatter={}, body="x" * 100_000)
        assert measure(daemon)["RSS in kB"] - before < 80_000  # of the 400,000 that they are owed
        assert_others_are_served(me)
        command.kill()
    wait_until(lambda: not running("yes unread"))


FLOOD = """
import http.client, json, os, threading, urllib.parse
base = urllib.parse.urlsplit(os.environ["KARSA_API_BASE"])
calls = [{"method": "karsa/event/create", "params": {"type": "flood"}}, {"method": "karsa/chat/list"}] * 500
def flood():
    try:
        connection = http.client.HTTPConnection(base.netloc)
        while True:
            connection.request("POST", base.path + "/rpc", json.dumps(calls))
            response = connection.getresponse()
            body = response.read()
            if response.status != 200:
                return print(body, flush=True)
    except OSError as error:
        print(error, flush=True)
for _ in range(270):
    threading.Thread(target=flood).start()
"""


def test_an_agent_that_floods_the_api_or_its_output_holds_up_nobody(start_own):
    me = start_own()
    (me.path / "flood.py").write_text(FLOOD)
    with me.start("agent", "exec", "@shell", "--", "python3", "flood.py") as flood:
        assert "256 connections" in flood.stdout.readline()
        assert_others_are_served(me)
        assert flood.poll() is None
        flood.kill()
    wait_until(lambda: me.runs()[0]["status"] == "cancelled")
    floods = [me.start("ask", "--new", "@shell", "yes", stderr=subprocess.DEVNULL) for _ in range(2)]
    wait_until(lambda: len(me.runs()) > 1)
    assert_others_are_served(me)
    assert [flood.wait(120) for flood in floods] == [1, 1]
    assert all("over 64 MiB of output" in run["error"] for run in me.runs()[1:])
    assert len(stored(me, "SELECT seq FROM audit_log WHERE result = 'forbidden'")) <= 2 * 256  # and not whole batches
