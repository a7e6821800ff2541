"""Every op, through RPC, MCP and `karsa call`, and every command, on a small store and a larger one."""

import re
import shlex
import sys
from dataclasses import dataclass
from statistics import median

from cases import OPS, OPS_LEFT_OUT, Case
from commands import COMMANDS, COMMANDS_LEFT_OUT
from karsa import RpcError
from measuring import RESULTS, processor_clock, resident_mib, timed
from shapes import DEEP, LARGE, SMALL, make_store
from world import Refused, World

WAYS = ("RPC", "MCP", "CLI")
SHOWN = 15
RANKINGS = {
    "The slowest": lambda one: one.large,
    "The worst ratios": lambda one: one.ratio,
    "The worst ratios of processor time, which a busy machine disturbs less": lambda one: one.daemon_ratio,
}


@dataclass
class Timing:
    name: str
    way: str
    small: float
    large: float
    small_daemon: float  # processor time
    large_daemon: float

    @property
    def ratio(self):
        return self.large / self.small

    @property
    def daemon_ratio(self):
        """Some commands never reach the daemon."""
        return self.large_daemon / self.small_daemon if self.small_daemon else 1

    def row(self):
        figures = [self.small, self.large, self.ratio, self.small_daemon, self.large_daemon]
        return "| `{}` | {} | {:.2f} | {:.2f} | {:.1f}x | {:.2f} | {:.2f} |".format(self.name, self.way, *figures)


def sample(world, name, way, case):
    """One call's time on the clock, and the daemon's processor time meanwhile."""
    caller = getattr(world, case.by)
    if case.before:
        getattr(world, case.before)()
    if way == "command":
        request = ["--yes", *world.fill(shlex.split(case.given))], case.input
    else:
        request = "karsa/" + name.split(",")[0], world.fill(case.given)
    try:
        before = world.daemon_clock()
        spent = caller.ask(way, *request)[0]
        return spent, world.daemon_clock() - before
    finally:
        if case.after:
            getattr(world, case.after)()
        world.tidy()


def time_case(worlds, name, way, case, rounds):
    case = case if isinstance(case, Case) else Case(case)
    samples = [[sample(world, name, way, case) for world in worlds] for _ in range(rounds)]
    return Timing(name, way, *(median(both[side][what] for both in samples) for what in (0, 1) for side in (0, 1)))


def open_worlds(shape):
    worlds = [World(make_store(one)) for one in (SMALL, shape)]
    for world in worlds:
        world.daemon_clock = processor_clock(world.me.instance.pid_of("karsad"))
    return worlds


def left_out(me):
    """(name, reason) for each op of the registry and each command of the reference that has no case."""
    timed_ops = {name.split(",")[0].replace("note/", "*/") for name in OPS}
    for op in me.call("op/list")["ops"]:
        name = op["name"].removeprefix("karsa/")
        if name not in timed_ops:
            yield name, OPS_LEFT_OUT.get(name) or OPS_LEFT_OUT.get(name.split("/")[0])
    commands = re.findall(r"^### karsa (.*)", me.run("reference").stdout, re.M)
    timed_commands = {
        max((one for one in commands if f"{case.given} ".startswith(f"{one} ")), key=len) for case in COMMANDS
    }
    for name in commands:
        if name not in timed_commands:
            yield f"karsa {name}", COMMANDS_LEFT_OUT.get(name) or COMMANDS_LEFT_OUT.get(name.split()[0])


def print_table(title, timings):
    print(f"\n{title}\n")
    print("| Call | Through | Small, ms | Large, ms | Ratio | Daemon's processor time, small | The same, large |")
    print("|---|---|---|---|---|---|---|")
    print("\n".join(timing.row() for timing in timings), flush=True)


def restart(worlds):
    for label, world in zip(("small", "large"), worlds):
        instance = world.me.instance
        instance.start()
        stops, starts = zip(*((timed(instance.stop), timed(instance.start)) for _ in range(5)))
        print(
            f"The {label} store, {(instance.root / 'state/karsa.db').stat().st_size >> 20:,} MiB: "
            f"`karsa start` {median(starts):.0f} ms, `karsa stop` {median(stops):.0f} ms; "
            f"karsad then has {resident_mib([instance.pid_of('karsad')]):.1f} MiB resident."
        )
        instance.stop()


def sweep(worlds, pattern):
    """Returns the timings, and the cases that failed."""
    chosen = [(name, way, case) for name, case in OPS.items() for way in WAYS]
    chosen += [(f"karsa {case.given}", "command", case) for case in COMMANDS]
    timings, failures = [], []
    for name, way, case in chosen:
        if re.search(pattern, f"{name} {way}"):
            try:
                timings.append(time_case(worlds, name, way, case, rounds=3))
            except (Refused, RpcError, AssertionError) as error:
                failures.append(f"`{name}` through {way} failed: {error}")
    return timings, failures


def main(words):
    shape = DEEP if "deep" in words else LARGE
    worlds = open_worlds(shape)
    timings, failures = sweep(worlds, "|".join(word for word in words if word != "deep"))
    (RESULTS / "sweep.md").write_text("".join(timing.row() + "\n" for timing in timings))
    print(f"{len(timings)} timings on {shape}; all are in {RESULTS / 'sweep.md'}.")
    for title, key in RANKINGS.items():
        worst = {timing.name: timing for timing in sorted(timings, key=key)}  # each name's worst way
        print_table(title, sorted(worst.values(), key=key, reverse=True)[:SHOWN])
    print()
    for name, reason in left_out(worlds[0].me):
        if reason:
            print(f"Left out: `{name}`: {reason}.")
        else:
            failures.append(f"`{name}` has neither a case nor a reason to be left out.")
    for world in worlds:
        world.close()
    restart(worlds)
    sys.exit("\n".join(failures) or None)
