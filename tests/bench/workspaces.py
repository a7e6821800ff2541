"""`karsa workspace create` beside `git worktree add`."""

import itertools
from statistics import median

from audit import timed
from karsa import Client
from measuring import in_turns, report

ROUNDS = 5
FILL = """
import os, sys
for n in range(int(sys.argv[1])):
    os.makedirs(f"d{n // 100}", exist_ok=True)
    open(f"d{n // 100}/f{n}", "w").write(f"line {n}\\n" * 100)
"""


def compare(owner, files):
    me = Client(owner.instance, owner.user).add_project(
        f"/usr/bin/python3 -c '{FILL}' {files}; git add .;"
        "git -c user.name=a -c user.email=a@example.com -c gc.auto=0 commit -qm first; git gc -q"
    )
    names = (f"w{number}" for number in itertools.count())
    create = timed(lambda: me.run("workspace", "create", next(names)))
    add = timed(lambda: me.user.sh(f"git worktree add -q ../{me.slug}-{next(names)}", cwd=me.path))
    first = create()[0]
    ours, peer = map(median, in_turns(ROUNDS, create, add))
    for work, taken in (("The first workspace", first), ("A further workspace", ours)):
        report(f"{work} of {files:,} files", taken, "`git worktree add`", peer, f"{taken / peer:.1f}x")


def measure(me):
    for files in (1000, 20000):
        compare(me, files)
