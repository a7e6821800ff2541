"""What the benchmarks share."""


def in_turns(rounds, *sides):
    times = [[] for _ in sides]
    for _ in range(rounds):
        for kept, side in zip(times, sides):
            kept += side()
    return times


def report(work, ours, peer_name, peer, verdict):
    print(f"| {work} | {ours:.2f} ms | {peer_name} | {peer:.2f} ms | {verdict} |", flush=True)
