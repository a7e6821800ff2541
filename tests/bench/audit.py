"""`karsa audit verify` on a million rows, beside reading those rows and hashing their bytes."""

import hashlib
import sqlite3
import time
from contextlib import closing
from statistics import median

from karsa import Client, Instance
from measuring import in_turns, report

ROWS = 1_000_000
COLUMNS = "seq at project actor run kind class action detail result hash".split()


def chain(hashed):
    """Rows of the usual size. Adds the bytes that each one's hash covers to `hashed`."""
    head = "0" * 64
    for seq in range(1, ROWS + 1):
        row = [seq, 1_800_000_000_000 + seq, "proj_" + "p" * 14, "user_" + "u" * 14, f"exec_{seq // 20:014}"]
        row += ["call", "change", "karsa/task/update", head, "ok"]
        text = (head + "".join(f"{len(str(field))}:{field}" for field in row)).encode()
        hashed += text
        head = hashlib.sha256(text).hexdigest()
        yield *row, head


def timed(work):
    def side():
        start = time.perf_counter()
        work()
        return [(time.perf_counter() - start) * 1000]

    return side


def measure(me):
    instance, hashed = Instance().start(), bytearray()
    client = Client(instance, me.user)
    with closing(sqlite3.connect(instance.root / "state/karsa.db")) as db:
        with db:
            db.executemany(f"INSERT INTO audit_log VALUES ({', '.join('?' * len(COLUMNS))})", chain(hashed))
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

        def verify():
            assert client.json("audit", "verify")["head"].startswith(f"{ROWS}:")

        # All within SQLite and OpenSSL, so that none of Python's time counts for the peer.
        def read_and_hash():
            db.execute(f"SELECT {', '.join(f'count({column})' for column in COLUMNS)} FROM audit_log").fetchall()
            hashlib.sha256(hashed).digest()

        ours, peer = map(median, in_turns(5, timed(verify), timed(read_and_hash)))
    instance.stop()
    report("Verifying a million audit rows", ours, "an SQLite scan and one SHA-256", peer, f"{ours / peer:.1f}x")
