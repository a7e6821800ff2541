"""Snapshots of a 50,000-file repository, beside `git status` of it."""

import os
import signal
import subprocess
import time
from statistics import median

from audit import timed
from karsa import Client, running, wait_until
from measuring import in_turns, report

FOLDERS, FILES_EACH, ROUNDS = 2500, 20, 15
FILL = f"""
import os
for folder in range({FOLDERS}):
    os.makedirs(path := f"src/part{{folder // 50}}/unit{{folder}}")
    for file in range({FILES_EACH}):
        open(f"{{path}}/file{{file}}.c", "w").write(f"int value_{{folder}}_{{file}};\\n" * 50)
"""


def measure(owner):
    me = Client(owner.instance, owner.user)
    me.add_project(f"python3 -c '{FILL}'; git add -A; git -c gc.auto=0 -c user.name=a -c user.email=a commit -qm a")
    me.install("shell")
    time.sleep(2)
    os.sync()

    def git_status():
        subprocess.run(["git", "status", "--porcelain"], check=True, stdout=subprocess.DEVNULL, **me.options())

    def stop_worker():
        for pid in running(f"karsa-worker snapshots {me.path} "):
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not running(f"karsa-worker snapshots {me.path} "))
        time.sleep(0.05)
        return []

    (first,) = timed(lambda: me.inside("true"))()
    run = me.runs()[-1]["id"]

    # A dry run takes one snapshot, and this run leaves it nothing else to do.
    snapshot = timed(lambda: me.call("run/undo", id=run, dry_run=True))

    def after_edits():
        me.user.sh("for file in src/part7/unit350/*; do echo more >> $file; done", cwd=me.path)
        return snapshot()

    git_status()
    sides = timed(git_status), snapshot, after_edits, lambda: stop_worker() + snapshot()
    peer, *ours = map(median, in_turns(ROUNDS, *sides))
    names = "A snapshot", "after 20 edits", "with a cold worker", "The first run, which copies all"
    for name, took in zip(names, [*ours, first]):
        report(name, took, "`git status`", peer, f"{took / peer:.1f}x")
