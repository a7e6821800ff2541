"""The helper, spoken to as a daemon that has been taken over would speak to it."""

import os
import pwd
import random
import re
import socket
import subprocess

import pytest
from karsa import BUILD, SCRATCH, SOURCE, User, running, wait_until


def packet(*fields):
    return b"".join(str(field).encode() + b"\0" for field in fields)


def ask(instance, message, user="_karsa", fds=()):
    with User(user).connect(instance.root / "run/privhelper.sock", socket.SOCK_SEQPACKET) as connection:
        socket.send_fds(connection, [message], fds)
        return connection.recv(65536).decode().replace("\0", " ").strip()


def mount(instance, source, owner, target=None, access="rw"):
    return ask(
        instance, packet("launch", "_karsa_probe", "/", "arg", "/bin/true", access, source, target or source, owner)
    )


def test_a_members_own_folder_is_mounted(me):
    assert mount(me.instance, me.path, me.user.uid) == "started"


def test_only_a_job_gets_a_writable_git_folder(me):
    assert "only a job" in mount(me.instance, me.path, me.user.uid, access="rw-git")


@pytest.mark.parametrize("folder", ["/", "/etc", "/usr/bin", "/var/lib", "/proc/1", "/run", "/boot", "/home", "/tmp"])
def test_system_folders_are_refused_even_if_registered(me, folder):
    with open(me.instance.root / "etc/root-folders", "a") as registered:
        registered.write(folder + "\n")
    for access in ("ro", "rw"):
        assert re.match("refused .*(system folder|plain absolute path)", mount(me.instance, folder, 0, access=access))


def test_links_and_roundabout_paths_are_refused(me):
    home = me.user.home
    me.user.sh("mkdir ~/.ssh; ln -s .ssh ~/link; ln -s code ~/via")
    assert "symbolic link" in mount(me.instance, home / "link", me.user.uid)
    assert "symbolic link" in mount(me.instance, home / "via" / me.path.name, me.user.uid)
    for path in (
        f"{home}/code/../.ssh",
        f"{home}//.ssh",
        f"{home}/./.ssh",
        f"{me.path}/",
        "code",
        f"{me.path}/.git/hooks",
    ):
        assert "plain absolute path" in mount(me.instance, path, me.user.uid)


def test_a_home_its_bin_and_its_dot_folders_are_refused(me):
    home = me.user.home
    me.user.sh("mkdir -p ~/bin ~/.config/app ~/.cargo/bin")
    assert "whole home" in mount(me.instance, home, me.user.uid)
    for folder in ("bin", ".config/app", ".cargo", ".cargo/bin"):
        assert "dot-folders" in mount(me.instance, home / folder, me.user.uid)
    assert mount(me.instance, home / ".cargo/bin", me.user.uid, access="ro") == "started"


def test_a_non_members_folder_is_refused_whoever_is_named_as_owner(me):
    outsider = User.new(member=False)
    outsider.sh("mkdir ~/work")
    assert "not in group karsa" in mount(me.instance, outsider.home / "work", outsider.uid)
    assert mount(me.instance, outsider.home / "work", me.user.uid).startswith("refused")
    (me.path / "theirs").mkdir()
    os.chown(me.path / "theirs", outsider.uid, outsider.gid)
    assert "belongs to someone else" in mount(me.instance, me.path / "theirs", me.user.uid)


def test_folders_elsewhere_need_roots_word(me):
    data = SCRATCH / f"data-{me.user.name}"
    (data / "mine").mkdir(parents=True)
    os.chown(data / "mine", me.user.uid, me.user.gid)
    assert "not registered" in mount(me.instance, data, 0)
    assert f"sudo karsa allow-root {data}/mine" in me.run("project", "add", data / "mine", code=1).stderr
    assert "needs root" in me.run("allow-root", data, code=1).stderr
    subprocess.run(
        ["karsa", "allow-root", data], check=True, **User("root").options(KARSA_SOCKET=str(me.instance.socket))
    )
    me.run("project", "add", data / "mine")
    assert "not registered" in mount(me.instance, data, 0)


def test_state_is_mounted_only_in_part_and_in_its_place(me):
    state, daemon = me.instance.root / "state", User("_karsa").uid
    project = state / "projects" / me.project["id"]
    assert mount(me.instance, project, daemon, "/job") == "started"
    for source in (state, state / "keyring", state / "projects", me.path):
        assert "not an agent's or a tool's folder" in mount(me.instance, source, daemon, "/job")
    assert "cannot be mounted at" in mount(me.instance, project, daemon, "/etc")
    assert "same path" in mount(me.instance, me.path, me.user.uid, "/etc")


def test_only_its_own_range_of_users_is_launched_or_removed(me):
    subprocess.run(["useradd", "--system", "_karsa_imposter"], check=True)
    for verb in (["launch", "{}", "/", "arg", "id"], ["remove-user", "{}"], ["add-user", "{}"]):

        def about(name):
            return ask(me.instance, packet(*(field.format(name) for field in verb)))

        assert "outside the range" in about("_karsa_imposter")
        for name in ("root", "0", "_karsa", "_karsa_", me.user.name, "_karsa_a:0:0", "_karsa_-r", "_karsa_" + "a" * 30):
            assert "not the name of an agent's user" in about(name)
    assert pwd.getpwnam("_karsa_imposter")


def test_ids_are_not_reused(shared):
    uids = set()
    for _ in range(3):
        assert ask(shared, packet("add-user", "_karsa_again")) == "done"
        uids.add(pwd.getpwnam("_karsa_again").pw_uid)
        assert ask(shared, packet("remove-user", "_karsa_again")) == "done"
    assert len(uids) == 3


@pytest.mark.parametrize(
    "message",
    [
        b"ping",
        b"\0",
        packet("frobnicate"),
        packet("ping", "more"),
        packet("add-user"),
        packet("launch"),
        packet("launch", "_karsa_probe", "/"),
        packet("launch", "_karsa_probe", "/", "arg"),
        packet("launch", "_karsa_probe", "/", "arg", "id", "uid", "0"),
        packet("launch", "_karsa_probe", "/", "arg", "id", "port", "70000"),
        packet("launch", "_karsa_probe", "/", "arg", "id", "rw", "/a", "/a", "-1"),
        packet("launch", "_karsa_probe", "/", "arg", "x" * 140_000),
        b'{"verb": "ping"}\0',
    ],
    ids=lambda message: message[:60],
)
def test_malformed_messages_are_refused(shared, message):
    assert ask(shared, message).startswith("refused malformed message")


def test_noise_and_descriptors_do_it_no_harm(shared):
    helper, chance = shared.pid_of("privhelper"), random.Random(1)
    open_before = len(os.listdir(f"/proc/{helper}/fd"))
    assert "carries descriptors" in ask(shared, packet("ping"), fds=[0] * 20)
    with User("_karsa").connect(shared.root / "run/privhelper.sock", socket.SOCK_SEQPACKET):  # says nothing
        for _ in range(300):
            assert ask(shared, b"launch\0" + chance.randbytes(chance.randrange(200))).startswith("refused")
    assert ask(shared, packet("ping")).startswith("done") and shared.pid_of("privhelper") == helper
    wait_until(lambda: len(os.listdir(f"/proc/{helper}/fd")) <= open_before)


def test_it_serves_nobody_but_the_daemon(me):
    with pytest.raises(PermissionError):
        ask(me.instance, packet("ping"), user=me.user.name)
    with User("root").connect(me.instance.root / "run/privhelper.sock", socket.SOCK_SEQPACKET) as connection:
        assert b"serves only the user _karsa" in connection.recv(1000)


@pytest.mark.parametrize("program", ["karsad", "karsa-privhelper"])
def test_a_sandbox_dies_with_the_daemon_and_with_the_helper(start_own, program):
    me = start_own()
    asking = me.start("ask", "@shell", "setsid sleep 45$((0))45 & wait")
    wait_until(lambda: running("sleep 45045"))
    me.instance.crash(program)
    wait_until(lambda: not running("sleep 45045"), seconds=3)
    assert asking.wait(timeout=10) == 1
    assert me.ask("@shell", "echo back") == "back"


def test_the_helper_stays_small():
    def ninja(*words):
        return subprocess.check_output(["ninja", "-C", BUILD, "-t", *words], text=True).split()

    objects = [word for word in ninja("inputs", "karsa-privhelper") if word.endswith(".o")]
    compiled = {(BUILD / word).resolve() for word in ninja("deps", *objects) if word.endswith(("pp", ".h"))}
    own = {path for path in compiled if path.is_relative_to(SOURCE)} - {SOURCE / "tests/sanitizers/options.cpp"}
    assert own >= set(SOURCE.glob("privhelper/*pp"))
    assert sum(len(path.read_text().splitlines()) for path in own) < 1500
    needed = re.findall(
        r"NEEDED.*\[(\w[\w+]*)", subprocess.check_output(["readelf", "-d", BUILD / "bin/karsa-privhelper"], text=True)
    )
    assert (
        {"libseccomp", "libcap", "libsystemd"}
        <= set(needed)
        <= {"libseccomp", "libcap", "libsystemd", "libc", "libm", "ld"}
    )
