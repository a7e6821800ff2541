"""karsa start, stop and status, without systemd."""

import os
import pwd
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import pytest
from karsa import SCRATCH, SOURCE, Client, Instance, User, copy_programs, running, wait_until


def test_start_and_stop_can_be_repeated_and_leave_nothing_behind(start_own):
    me = start_own()
    mounts = Path("/proc/mounts").read_text()
    daemon = me.instance.pid_of("karsad")
    assert (
        me.instance.start().pid_of("karsad") == daemon and os.stat(f"/proc/{daemon}/task").st_uid == User("_karsa").uid
    )
    agent = me.ask("@shell", "id -un")
    me.call("secret/create", frontmatter={"title": "starts the keyring"}, value="v")
    assert (
        "has stopped" in me.instance.control("stop").stdout and "was not running" in me.instance.control("stop").stdout
    )
    assert not running(str(me.instance.root)) and agent not in [entry.pw_name for entry in pwd.getpwall()]
    assert Path("/proc/mounts").read_text() == mounts
    assert "is not running" in me.run("status", code=1).stderr
    assert "needs root" in me.run("start", code=1).stderr


def test_it_runs_from_a_build_that_only_root_can_reach(start_own):
    hidden = SCRATCH / "hidden"
    hidden.mkdir(mode=0o700)
    me = start_own(build=copy_programs(hidden / "build"))
    assert "@shell" in me.ask("@shell", "karsa status; ls /karsa/share/manual/reference.md")
    me.call("secret/create", frontmatter={"title": "needs the keyring's script"}, value="v")


def test_the_foreground_stays_until_it_is_told_to_stop():
    instance = Instance()
    process = subprocess.Popen(
        [instance.build / "bin/karsa", "start", "--foreground", "--root", instance.root],
        stderr=subprocess.PIPE,
        text=True,
    )
    assert "is ready" in process.stderr.readline()
    assert Client(instance, User("root")).json("status")["helper"]["ok"]
    process.send_signal(signal.SIGINT)
    assert process.wait(timeout=10) == 0 and not running(str(instance.root))


def test_a_bad_setting_or_a_newer_database_stops_the_start_with_the_cause():
    instance = Instance("idle_seconds = soon\n")
    assert "line 1: idle_seconds must be a whole number" in instance.control("start", check=False).stderr
    (instance.root / "etc/karsa.conf").unlink()
    wait_until(lambda: not running(str(instance.root)))
    instance.start().stop()
    database = sqlite3.connect(instance.root / "state/karsa.db")
    database.execute("PRAGMA user_version = 999")
    database.close()
    assert "install a newer Karsa" in instance.control("start", check=False).stderr


@pytest.mark.unsanitized
def test_an_idle_instance_does_not_wake(start_own):
    me = start_own()
    me.ask("@shell", "true")

    def switches():
        return [
            line
            for program in ("karsad", "karsa-privhelper")
            for task in sorted(Path(f"/proc/{me.instance.pid_of(program)}/task").iterdir())
            for line in (task / "status").read_text().splitlines()
            if "ctxt_switches" in line
        ]

    time.sleep(0.5)
    before = switches()
    time.sleep(3)
    assert switches() == before


def test_the_reference_page_is_current(me):
    assert me.run("reference").stdout == (SOURCE / "docs/reference.md").read_text(), (
        "run `karsa reference > docs/reference.md`"
    )
