"""`karsa workspace create` beside `git worktree add`.

Usage: sudo env PYTHONPATH=tests/support tests/support/isolate /usr/bin/python3 -B tests/bench/workspaces.py [FILES]...
"""

import itertools
import sys
import time
from statistics import median

from karsa import Client, Instance, User
from measuring import in_turns, report

ROUNDS = 5
FILL = """
import os, sys
for n in range(int(sys.argv[1])):
    os.makedirs(f"d{n // 100}", exist_ok=True)
    open(f"d{n // 100}/f{n}", "w").write(f"line {n}\\n" * 100)
"""


def measure(instance, files):
    me = Client(instance, User.new()).add_project(
        f"/usr/bin/python3 -c '{FILL}' {files}; git add .;"
        "git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm first; git gc -q"
    )
    names = (f"w{number}" for number in itertools.count())

    def timed(work):
        def side():
            start = time.perf_counter()
            work(next(names))
            return [(time.perf_counter() - start) * 1000]

        return side

    create = timed(lambda name: me.run("workspace", "create", name))
    add = timed(lambda name: me.user.sh(f"git worktree add -q ../{name}", cwd=me.path))
    first = create()[0]
    ours, peer = map(median, in_turns(ROUNDS, create, add))
    for work, taken in (("The first workspace", first), ("A further workspace", ours)):
        report(f"{work} of {files:,} files", taken, "`git worktree add`", peer, f"{taken / peer:.1f}x")


if __name__ == "__main__":
    running = Instance().start()
    for count in sys.argv[1:] or (1000, 20000):
        measure(running, int(count))
    running.stop()
