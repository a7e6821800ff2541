"""Karsa beside its peers, in one run. Sides take turns, so that both meet the same noise. Start it with `run`."""

import importlib
import json
import shutil
import subprocess
import sys
import time
from statistics import median

import registry
from bare import BARE
from karsa import BUILD, HARNESSES, KEY, SCRATCH, Client, Instance, User, processes, programs
from measuring import in_turns, report
from model import Model

ROUNDS = 10


def starts(count, pause_ms, words, options):
    timer = SCRATCH / "karsa-bench-start"
    if not timer.exists():
        shutil.copy(BUILD / "tests/karsa-bench-start", timer)
    output = subprocess.check_output([timer, *map(str, [count, pause_ms, *words])], **options)
    return [int(line) / 1e6 for line in output.split()]


def sandbox(me):
    agent = me.call("user/get", id="shell")
    folder = next(me.instance.root.glob(f"state/projects/*/user/{agent['id']}_*"))
    daemon = User("_karsa")
    own = [
        ("ro", folder, "/agent"),
        ("rw", folder / "context", "/agent/context"),
        ("rw", folder / ".home", "/agent/.home"),
    ]
    launch = [
        "launch",
        me.instance.root / "run/privhelper.sock",
        agent["frontmatter"]["_os_user"],
        me.path,
        "arg",
        "/bin/true",
        *(field for mount in own for field in (*mount, daemon.uid)),
        "rw",
        me.path,
        me.path,
        me.user.uid,
    ]
    binds = [
        ("ro", "/usr", "/usr"),
        ("ro", "/etc", "/etc"),
        ("ro", programs() / "bin", "/karsa/bin"),
        ("ro", programs() / "share", "/karsa/share"),
        *own,
        ("rw", me.path, me.path),
        ("ro", me.path / ".git", me.path / ".git"),
    ]
    bwrap = [
        "spawn",
        shutil.which("bwrap"),
        "--unshare-all",
        "--die-with-parent",
        "--new-session",
        "--proc",
        "/proc",
        "--dev",
        "/dev",
        "--tmpfs",
        "/tmp",
        *(word for name in ("bin", "sbin", "lib", "lib64") for word in ("--symlink", f"usr/{name}", f"/{name}")),
        *(word for access, *paths in binds for word in ("--bind" if access == "rw" else "--ro-bind", *paths)),
        "/bin/true",
    ]
    # Root's bwrap enters a user namespace, where it could no longer open other users' folders.
    subprocess.run(["chmod", "-R", "o+rX", me.instance.root / "state", me.user.home], check=True)
    for label, pause in (("20 ms apart", 20), ("back to back", 0)):
        ours, peer = map(
            median,
            in_turns(ROUNDS, lambda: starts(40, pause, launch, daemon.options()), lambda: starts(40, pause, bwrap, {})),
        )
        report(f"Sandbox start to exit, {label}", ours, "`bwrap --unshare-all`", peer, f"{peer / ours:.1f}x faster")


def status(me):
    ours, peer = map(
        median,
        in_turns(
            ROUNDS,
            lambda: starts(50, 0, ["spawn", programs() / "bin/karsa", "status"], me.options()),
            lambda: starts(50, 0, ["spawn", "/bin/true"], me.options()),
        ),
    )
    report("`karsa status`", ours, "spawning `/bin/true`", peer, f"{ours / peer:.1f}x as long")


def turns(turn, pause):
    """Times five turns, after one that lets the other side come to rest."""
    times = []
    for _ in range(6):
        time.sleep(pause if times else 0.2)
        began = time.perf_counter()
        turn("[karsa from=@user id=msg_00000000000000 kind=ask] hello")
        times.append((time.perf_counter() - began) * 1000)
    return times[1:]


def follow_up(me, app):
    """From posting a message on the socket until its committed reply comes on the event stream."""
    model = Model(KEY)
    me.install(app, model).ask(f"@{app}", "hello")
    chat = me.call("chat/open", agent=app)["id"]
    posting, following = me.http(), me.http()
    following.request("GET", f"{me.base()}/events?chat={chat}")
    events = following.getresponse()

    def through_karsa(_):
        posting.request(
            "POST",
            me.base() + "/rpc",
            json.dumps(
                {
                    "method": "karsa/message/create",
                    "params": {"frontmatter": {"chat_id": chat, "to": [app]}, "body": "hello"},
                }
            ),
        )
        posting.getresponse().read()
        assert b'"kind":"reply"' in next(line for line in events if b'"_answers"' in line)

    warm = min(pid for pid, _, _, line in processes() if line.startswith("/karsa/tool/"))
    bare = BARE[app](
        me,
        warm,
        next(me.instance.root.glob(f"state/tools/{app}-*")),
        model.url + ("" if app == "claude-code" else "/v1"),
    )
    bare.turn("hello")
    assert "task_create" in json.dumps(model.requests[-1]) or app == "codex"  # which looks tools up when it needs them
    in_turns(2, lambda: turns(through_karsa, 0), lambda: turns(bare.turn, 0))
    for label, pause in (("back to back", 0), ("100 ms apart", 0.1)):
        ours, peer = in_turns(16, lambda: turns(through_karsa, pause), lambda: turns(bare.turn, pause))
        model.requests.clear()
        # Turns slow down as the conversation grows, so each is set against the other side's turn of the same number.
        added = median(one - other for one, other in zip(ours, peer))
        report(f"Follow-up turn, {app}, {label}", median(ours), "the CLI, bare", median(peer), f"{added:+.1f} ms")
    bare.process.kill()
    me.run("agent", "delete", app, "--yes")


def main(chosen):
    instance = Instance(f"npm_registry = {registry.serve().url}").start()
    me = Client(instance, User.new()).add_project().install("shell")
    for app in HARNESSES:
        if not chosen or app in chosen:
            me.install(app)
    subprocess.run(["chmod", "-R", "o+rX", instance.root / "state"], check=True)
    print("| Work | Karsa | Beside | Peer | Result |\n|---|---|---|---|---|")
    for name, measure in {"sandbox": sandbox, "status": status}.items():
        if not chosen or name in chosen:
            measure(me)
    for app in HARNESSES:
        if not chosen or app in chosen:
            follow_up(me, app)
    for name in ("tasks", "proxy", "audit", "automation", "teams", "channels", "workspaces", "undo"):
        if not chosen or name in chosen:
            importlib.import_module(name).measure(me)
    instance.stop()


main(sys.argv[1:])
