"""From a post until each of 100 waiting guests has it."""

import select
import time
from statistics import median

from guests import joined
from measuring import report

READERS = 100


def measure(me):
    readers = [joined(me, f"reader{number}") for number in range(READERS)]
    poster = joined(me, "poster")
    for reader in readers:
        reader.texts(limit=100), reader.texts()
    connections, posting = [reader.http() for reader in readers], poster.http()
    middles, lasts = [], []
    for number in range(40):
        watched = select.epoll()
        for reader, connection in zip(readers, connections):
            watched.register(
                reader.begin("channel/read", connection, wait=50).sock, select.EPOLLIN | select.EPOLLONESHOT
            )
        time.sleep(0.2)
        began, times = time.perf_counter(), []
        poster.begin("channel/send", posting, text=f"post {number}")
        while len(times) < READERS:
            ready = watched.poll()
            times += [(time.perf_counter() - began) * 1000] * len(ready)
        posting.getresponse().read()
        assert all(f"post {number}".encode() in connection.getresponse().read() for connection in connections)
        middles.append(median(times))
        lasts.append(times[-1])
    for which, times in (("the median one", middles), ("the last", lasts)):
        report(
            f"A post to {which} of 100 waiting readers",
            median(times),
            "the target",
            10,
            f"{median(times) / 10:.0%} of it",
        )
