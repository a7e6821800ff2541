"""What the model proxy adds to a reply's first byte, beside the same request sent straight to the provider."""

import json
import subprocess
import time
from pathlib import Path
from statistics import median

from karsa import KEY, wait_until
from measuring import in_turns, report
from model import Model

# It stands in for a harness: for each number in the file `go`, it times 50 requests with a prompt of that size.
TIMER = r"""#!/usr/bin/python3
import json, os, socket, sys, time
port, path = os.environ["ANTHROPIC_BASE_URL"].rsplit(":", 1)[1].partition("/")[::2]
link = socket.create_connection(("127.0.0.1", int(port)))
link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
while True:
    while not os.path.exists("go"):
        time.sleep(0.05)
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "x" * int(open("go").read())}]})
    os.remove("go")
    head = f"POST /{path}{path and '/'}v1/messages HTTP/1.1\r\nHost: x\r\nContent-Length: {len(body)}\r\n"
    request = f"{head}x-api-key: {os.environ['ANTHROPIC_API_KEY']}\r\n\r\n{body}".encode()
    times = []
    for _ in range(50):
        time.sleep(0.005)
        began = time.perf_counter()
        link.sendall(request)
        reply = link.recv(65536)
        times.append((time.perf_counter() - began) * 1000)
        while not reply.endswith(b"0\r\n\r\n"):
            reply += link.recv(65536)
    with open("unfinished", "w") as file:
        json.dump(times, file)
    os.rename("unfinished", "times")
"""


def first_bytes(folder, size):
    (folder / "next").write_text(str(size))
    (folder / "next").rename(folder / "go")
    time.sleep(0.5)
    wait_until((folder / "times").exists)
    times = json.loads((folder / "times").read_text())
    (folder / "times").unlink()
    return times


def commits(me, chat):
    """A small write, less a read of the same document."""
    connection = me.http()

    def timed(method):
        time.sleep(0.005)
        began = time.perf_counter()
        connection.request("POST", me.base() + "/rpc", json.dumps({"method": method, "params": {"id": chat}}))
        connection.getresponse().read()
        return (time.perf_counter() - began) * 1000

    return [timed("karsa/chat/update") - timed("karsa/chat/get") for _ in range(50)]


def measure(me):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/opt"], check=True)
    timer, outside = Path("/opt/timer/cli"), Path("/opt/outside")
    for folder in (timer.parent, outside):
        folder.mkdir()
    timer.write_text(TIMER)
    timer.chmod(0o755)
    model = Model(KEY)
    me.run("app", "install", "claude-code", "--as", "timer", "--set", f"cli={timer}", "--set", "model=m")
    me.run("app", "configure", "timer", "--set", f"base_url={model.url}")
    secret = me.call("secret/create", frontmatter={"title": "timer"}, value=KEY)["id"]
    me.call("app/set-key", id="timer", env="ANTHROPIC_API_KEY", secret=secret)
    chat = me.call("chat/open", agent="timer")["id"]
    me.call("message/create", frontmatter={"chat_id": chat, "to": ["timer"]}, body="go")
    bare = subprocess.Popen([timer], cwd=outside, env={"ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": KEY})
    for size in (2_000, 60_000):
        sides = (lambda: first_bytes(me.path, size), lambda: first_bytes(outside, size), lambda: commits(me, chat))
        ours, peer, commit = map(median, in_turns(8, *sides))
        verdict = f"one commit ({commit:.2f} ms) {ours - peer - commit:+.2f} ms"
        report(f"First byte through the proxy, {size // 1000} kB request", ours, "no proxy", peer, verdict)
    bare.kill()
    me.run("agent", "delete", "timer", "--yes")
    subprocess.run(["umount", "--lazy", "/opt"], check=True)
