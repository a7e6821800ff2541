"""Webhooks beside Redis, a warm fn beside starting Node, and matching among few and many subscribers."""

import json
import re
import subprocess
import time
from functools import partial
from pathlib import Path
from statistics import median

from hooks import Sender, add_fn, drained, subscribe
from karsa import SCRATCH, Client, Instance, User, wait_until
from measuring import in_turns, report

PAYLOAD = json.dumps({"action": "opened", "issue": {"number": 7, "title": "Checkout fails", "body": "word " * 180}})
REDIS_PORT = "6399"


def timed(work, count):
    times = []
    for _ in range(count):
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1000)
    return times


def caller(me, method, params):
    """Makes the call, or a batch if `params` is a list, over one connection."""
    connection = me.http()
    calls = [{"method": f"karsa/{method}", "params": one} for one in (params if isinstance(params, list) else [params])]
    body = json.dumps(calls if isinstance(params, list) else calls[0])

    def call():
        connection.request("POST", me.base() + "/rpc", body)
        reply = connection.getresponse().read()
        assert b'"error"' not in reply, reply[:500]

    return call


def with_a_hook(me):
    add_fn(me, "take", "return input.event.payload.body.length")
    subscriber = subscribe(me, "karsa/ext/ingress", fn="take")
    return me.call("ingress/create", display_name="bench", rate_limit=0)["url"], subscriber


def webhooks(me):
    url, subscriber = with_a_hook(me)
    script = SCRATCH / "hook.lua"
    script.write_text(f'wrk.method = "POST"; wrk.headers["Content-Type"] = "application/json"; wrk.body=[[{PAYLOAD}]]')
    durable = ["--appendonly", "yes", "--appendfsync", "always", "--save", "", "--auto-aof-rewrite-percentage", "0"]
    redis = subprocess.Popen(
        ["redis-server", "--bind", "127.0.0.1", "--port", REDIS_PORT, "--dir", SCRATCH, *durable],
        stdout=subprocess.DEVNULL,
    )
    wait_until(lambda: b"PONG" in subprocess.run(["redis-cli", "-p", REDIS_PORT, "ping"], capture_output=True).stdout)

    def ours():
        me.run("subscriber", "resume", subscriber)
        output = subprocess.check_output(["wrk", "-t1", "-c64", "-d3s", "-s", script, url], text=True)
        # Its backlog would take the processor from the peer's turn.
        me.run("subscriber", "pause", subscriber)
        assert "Non-2xx" not in output and "Socket errors" not in output, output
        return [float(re.search(r"Requests/sec:\s*([\d.]+)", output)[1])]

    def peer():
        words = ["redis-benchmark", "-p", REDIS_PORT, "-c", "64", "-n", "40000", "--csv", "XADD", "hooks", "*", "body"]
        output = subprocess.check_output([*words, PAYLOAD], text=True)
        return [float(output.strip().rsplit('","', 7)[1])]

    karsa, other = map(median, in_turns(3, ours, peer))
    redis.terminate()
    print(
        f"| Durable webhooks of 1 KB, 64 connections, with a fn subscribed | {karsa:,.0f}/s "
        f"| Redis XADD, `appendfsync always` | {other:,.0f}/s | {karsa / other:.0%} |",
        flush=True,
    )


def start_node():
    subprocess.run(["node", "-e", "0"], check=True)


def warm_fn(me):
    add_fn(me, "echo", "return input")
    call = caller(me, "fn/call", {"id": "echo", "input": {"n": 1}})
    write = caller(me, "event/create", {"type": "bench/commit"})
    read = caller(me, "fn/get", {"id": "echo"})
    timed(call, 200)
    sides = [partial(timed, work, 50) for work in (call, write, read)]
    whole, writing, reading, node = map(median, in_turns(10, *sides, partial(timed, start_node, 3)))
    report("Warm fn call", whole, "starting Node", node, f"{node / whole:.0f}x")
    # One commit starts its run, and one ends it. Each is taken as what the smallest write costs beyond a read.
    rest = whole - 2 * (writing - reading)
    report("The same, less its two commits", rest, "starting Node", node, f"{node / rest:.0f}x")


def backlog(me):
    url, subscriber = with_a_hook(me)
    me.run("subscriber", "pause", subscriber)
    sender, count = Sender(url), 2000
    assert {sender.send(PAYLOAD) for _ in range(count)} == {202}
    me.run("subscriber", "resume", subscriber)
    each, node = timed(lambda: drained(me, subscriber), 1)[0] / count, median(timed(start_node, 10))
    report("An event of a backlog, through a fn", each, "starting Node", node, f"{node / each:.0f}x")


def matching(few, many):
    def among(me, count):
        add_fn(me, "take", "")
        for first in range(0, count, 50):
            matches = [[{"type": "shop/order", "attrs": {"n": n}}] for n in range(first, min(first + 50, count))]
            caller(me, "subscriber/create", [{"frontmatter": {"fn": "take", "matches": one}} for one in matches])()
        me.call("subscriber/update", id=me.call("subscriber/list", limit=1)[0]["id"], patch={"run_mode": "paused"})
        return me

    def processor_time(me):
        """Time on the clock would be mostly that of the two disks' syncs."""
        post = caller(me, "event/create", {"type": "shop/order", "payload": {"n": 0}})
        threads = Path(f"/proc/{me.instance.pid_of('karsad')}/task")

        def used():
            return sum(int(file.read_text().split()[0]) for file in threads.glob("*/schedstat")) / 1e6

        before = used()
        timed(post, 100)
        return [(used() - before) / 100]

    sides = [partial(processor_time, me) for me in (among(few, 10), among(many, 10_000))]
    with_few, with_many = map(median, in_turns(15, *sides))
    work = "Processor time for an event, among 10,000 subscribers"
    report(work, with_many, "among 10", with_few, f"{with_many / with_few:.2f}x")


def measure(_me):
    for work, count in ((webhooks, 1), (warm_fn, 1), (backlog, 1), (matching, 2)):
        instances = [Instance("drain_seconds = 0").start() for _ in range(count)]
        work(*(Client(instance, User.new()).add_project() for instance in instances))
        for instance in instances:
            instance.stop()
