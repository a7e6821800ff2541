"""From one agent's send until its warm recipient's harness has the prompt."""

import subprocess
from pathlib import Path
from statistics import median

from karsa import KEY
from measuring import report
from model import Model

# In the place of Claude Code, whose own time is not the question: it answers with the time at which it read the prompt.
RECIPIENT = """#!/usr/bin/python3
import json, sys, time
for line in sys.stdin:
    now = time.time_ns()
    for message in (
        {"type": "user", "uuid": json.loads(line)["uuid"]},
        {"type": "assistant", "message": {"content": [{"type": "text", "text": str(now)}]}},
        {"type": "result"},
    ):
        print(json.dumps(message), flush=True)
"""
SENDER = """
import http.client, json, time
api = http.client.HTTPConnection("127.0.0.1", 61800)
def call(method, **params):
    api.request("POST", "/api/rpc", json.dumps({"method": method, "params": params}).encode())
    return json.load(api.getresponse())["result"]
for _ in range(81):
    time.sleep(0.02)
    began = time.time_ns()
    call("karsa/agent/send", to="@clock", text="Could you look at the lock order in session.c, and tell me of it?")
    print((int(call("karsa/agent/wait")[0]["body"]) - began) / 1e6)
"""


def measure(me):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/opt"], check=True)
    cli = Path("/opt/clock/cli")
    cli.parent.mkdir()
    cli.write_text(RECIPIENT)
    cli.chmod(0o755)
    settings = ["--set", f"cli={cli}", "--set", f"base_url={Model(KEY).url}"]
    me.run("app", "install", "claude-code", "--as", "clock", *settings)
    secret = me.run("secret", "create", "--title", "clock", "--value", input=KEY).stdout.strip()
    me.run("app", "set-key", "clock", "--env", "ANTHROPIC_API_KEY", "--secret", secret)
    times = []
    for _ in range(4):
        times += map(float, me.run("agent", "exec", "@shell", "--", "python3", "-c", SENDER).stdout.split()[1:])
    took = median(times)
    report("A send to the start of a warm recipient's turn", took, "the target", 5, f"{took / 5:.0%} of it")
    me.run("agent", "delete", "clock", "--yes")
