"""The sandbox's promises, tried from inside."""

import errno
import json
import os
import platform
import shlex
import socket
import stat
import subprocess

import pytest
from karsa import Client, RpcError, User, running, wait_until


def python_inside(me, code):
    return me.inside(f"python3 -c {shlex.quote(code)}").stdout.strip()


def share(me, *folders):
    me.call(
        "user/update",
        id="@shell",
        patch={"file_access": {"folders": [{"path": str(path), "write": write} for path, write in folders]}},
    )


def test_an_agent_is_its_own_locked_user_without_privileges(me):
    agent = me.call("user/get", id="@shell")
    assert me.ask("@shell", "id -un") == f"_karsa_{agent['id']}"
    uid, gid, groups = me.inside("id -u; id -g; id -G").stdout.split()
    assert uid == gid == groups and int(uid) >= 0x70000000
    status = dict(line.split(":\t", 1) for line in me.inside("cat /proc/self/status").stdout.splitlines())
    assert {int(status[name], 16) for name in ("CapEff", "CapPrm", "CapInh", "CapAmb")} == {0}
    assert (status["NoNewPrivs"], status["Seccomp"]) == ("1", "2")
    state = subprocess.check_output(["passwd", "--status", f"_karsa_{agent['id']}"], text=True)
    assert state.split()[1] == "L"


def test_private_files_can_be_edited_and_stay_their_owners(me):
    me.user.sh("umask 077; mkdir private; echo old > private/notes", cwd=me.path)
    assert me.ask("@shell", "echo new >> private/notes; echo made > made; pwd") == str(me.path)
    notes = me.path / "private/notes"
    assert notes.read_text() == "old\nnew\n" and stat.S_IMODE(notes.stat().st_mode) == 0o600
    for path in (notes, me.path / "made"):
        assert (path.stat().st_uid, path.stat().st_gid) == (me.user.uid, me.user.gid)


def test_it_sees_only_what_it_was_given(me):
    me.user.sh("mkdir ~/.ssh ~/other; echo key > ~/.ssh/id; ln -s ~/.ssh/id link", cwd=me.path)
    for hidden in (
        me.user.home / ".ssh",
        me.user.home / "other",
        me.path / "link",
        me.instance.root,
        "/root",
        "/run",
        "/sys",
        "/var/lib",
        "/opt",
    ):
        me.inside(f"test -e {hidden}", code=1)
    assert me.inside(f"ls -A {me.user.home}").stdout == "code\n"
    for place in ("/usr/x", "/etc/x", "/x", "/karsa/bin/x", "/agent/index.md", "/agent/docs/x", me.user.home / "x"):
        me.inside(f"touch {place}", code=1)
    me.inside("touch /tmp/x /dev/shm/x /agent/context/x ~/x")
    me.inside("test -e /agent/context/x && test -e ~/x && ! test -e /tmp/x")


def test_everyday_commands_work(me):
    me.inside("""set -e; cat <(echo a); echo b > /dev/stderr; script -qc true /dev/null; whoami
                 python3 -c 'import multiprocessing; multiprocessing.Lock()'
                 node -e 'require("os").userInfo()'; git status; cp -a /etc/hostname /tmp; tar cf /tmp/t /etc/passwd""")


def test_another_agents_folder_and_processes_are_out_of_reach(me):
    me.run("agent", "create", "other", "--app", "shell")
    other = me.start("agent", "exec", "@other", "--", "sh", "-c", "echo mine > /agent/context/note; exec sleep 4242")
    pid = wait_until(lambda: [pid for pid in running("sleep 4242") if os.stat(f"/proc/{pid}").st_uid > 2**30])[0]
    assert me.inside("id -u").stdout != me.inside("id -u", agent="@other").stdout
    assert "4242" not in me.inside("cat /proc/[0-9]*/cmdline").stdout
    me.inside(f"kill -0 {pid}", code=1)
    assert me.inside("find / -name note -not -path '/usr/*' 2> /dev/null; true").stdout == ""
    other.kill()
    wait_until(lambda: not running("sleep 4242"))


@pytest.mark.parametrize(
    "attempt",
    [
        "echo x > .git/hooks/pre-commit",
        "echo x >> .git/config",
        "echo /tmp > .git/commondir",
        "mv .git old",
        "rm -rf .git",
        "ln .git/config link",
        "mkdir new && mv -T new .git",
        "chmod 777 .git",
        "git commit --allow-empty -mx",
    ],
)
def test_git_cannot_be_changed_or_replaced(me, attempt):
    def snapshot():
        return {path: (path.stat().st_mode, path.is_file() and path.read_bytes()) for path in me.path.glob(".git/**/*")}

    before = snapshot()
    assert me.inside(attempt, code=None).returncode != 0
    assert snapshot() == before


def test_git_stays_read_only_when_a_parent_is_shared_too(me):
    share(me, (me.path.parent, True))
    me.inside("touch ../beside")
    me.inside("touch .git/x", code=1)
    me.inside(f"cd ..; mv {me.path.name} moved", code=1)


def test_a_git_file_is_pinned_and_a_git_link_is_refused(me):
    me.user.sh("mv .git ../real.git; echo 'gitdir: ../real.git' > .git", cwd=me.path)
    me.inside("echo x > .git || rm .git", code=1)
    me.user.sh("rm .git; ln -s ../real.git .git", cwd=me.path)
    assert ".git is a symbolic link" in me.ask_and_fail("@shell", "true")


def test_a_detached_process_dies_with_its_sandbox(me):
    assert me.ask("@shell", "setsid nohup sleep 4343 > /dev/null 2>&1 & sleep .2; pgrep -cf '^sleep 4343'") == "1"
    wait_until(lambda: not running("sleep 4343"), seconds=2)


def test_no_set_id_bits(me):
    for attempt in (
        "touch a; chmod u+s a",
        "touch a; chmod g+s a",
        "install -m 4755 /bin/true b",
        "python3 -c 'import os; os.open(\"c\", os.O_CREAT, 0o4755)'",
        "python3 -c 'import os; os.mknod(\"d\", 0o104755)'",
    ):
        me.inside(attempt, code=1)
    assert not [path for path in me.path.iterdir() if path.stat().st_mode & 0o6000]


def test_a_setgid_project_keeps_working(me):
    me.path.chmod(0o2770)
    me.inside("mkdir d && chmod 755 d && cp -a d e && touch f")
    assert (me.path / "e").stat().st_mode & stat.S_ISGID and (me.path / "f").stat().st_mode & stat.S_IWGRP
    me.inside("chmod u+s f", code=1)


def test_the_setgid_bit_is_refused_where_it_could_give_roots_group(shared):
    root = Client(shared, User("root"))
    root.add_project("chmod 2770 .", folder=shared.root.with_name("roots-team")).install("shell")
    root.inside("touch ours && chmod g+s ours")
    plain = shared.root.with_name("roots-plain-folder")
    Client(shared, User("root")).add_project(folder=plain)
    root.run("agent", "access", "@shell", "--add-writable", plain)
    assert "not permitted" in root.inside(f"touch {plain}/tool && chmod g+s {plain}/tool", code=1).stderr
    assert not (plain / "tool").stat().st_mode & stat.S_ISGID


def test_roots_setuid_files_are_read_only(shared):
    root = Client(shared, User("root"))
    root.add_project("cp /bin/true tool; chmod 4755 tool", folder=shared.root.with_name("roots-project")).install(
        "shell"
    )
    assert "Setuid or setgid files: tool" in root.project["frontmatter"]["_warnings"][0]
    root.inside("echo x > made")
    assert (root.path / "made").stat().st_uid == 0
    assert "Read-only" in root.inside('python3 -c \'open("tool", "r+")\'', code=1).stderr


CALLS = {
    "io_uring_setup": 425,
    "clone3": 435,
    "openat2": 437,
    "open_tree": 428,
    "move_mount": 429,
    "fchmodat2": 452,
    **dict(
        zip(
            ["unshare", "setns", "mount", "bpf", "keyctl", "ptrace", "userfaultfd", "clone"],
            {"x86_64": [272, 308, 165, 321, 250, 101, 323, 56], "aarch64": [97, 268, 40, 280, 219, 117, 282, 220]}[
                platform.machine()
            ],
        )
    ),
}


def test_the_kernel_surface_is_small(me):
    errors = json.loads(
        python_inside(
            me,
            f"""
import ctypes, json, termios
libc = ctypes.CDLL(None, use_errno=True)
def error(result): return ctypes.get_errno() if result < 0 else 0
found = {{name: error(libc.syscall(number, 0x10000000, 0, 0, 0, 0)) for name, number in {CALLS}.items()}}
found["inject"] = error(libc.ioctl(0, ctypes.c_ulong(termios.TIOCSTI | 1 << 32), b"x"))
found["vsock"] = error(libc.socket(40, 1, 0))
print(json.dumps(found))""",
        )
    )
    assert errors == dict.fromkeys(errors, errno.ENOSYS) | {"clone": errno.EPERM, "inject": errno.EPERM}
    assert me.inside("ls /proc/self/fd").stdout.split() == ["0", "1", "2", "3"]
    me.inside("ls /proc/1/fd", code=2)


def test_sockets_in_shared_folders_are_masked(me):
    me.user.sh("mkdir -p deep/down", cwd=me.path)
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(me.path / "deep/down/s"))
        (me.path / "deep/down/s").chmod(0o777)
        server.listen()
        code = "import socket; print(socket.socket(socket.AF_UNIX).connect_ex('deep/down/s'))"
        assert python_inside(me, code) != "0"
        me.user.connect(me.path / "deep/down/s").close()


def test_shared_folders_are_read_only_unless_said_and_only_ones_own(me):
    me.user.sh("mkdir ~/notes; echo hello > ~/notes/a")
    share(me, (me.user.home / "notes", False))
    assert me.inside(f"cat {me.user.home}/notes/a").stdout == "hello\n"
    me.inside(f"touch {me.user.home}/notes/b", code=1)
    other = User.new()
    other.sh("mkdir ~/theirs")
    for folder in (other.home / "theirs", me.user.home, me.instance.root / "state/projects"):
        with pytest.raises(RpcError) as refusal:
            share(me, (folder, False))
        assert refusal.value.reason == "forbidden"


def test_taking_a_folder_away_ends_the_sandbox_that_holds_it(me):
    me.user.sh("mkdir ~/notes")
    share(me, (me.user.home / "notes", False))
    asking = me.start("ask", "@shell", "sleep 4444; true")
    wait_until(lambda: len(running("sleep 4444")) == 2)
    share(me)
    assert "taken away" in asking.communicate(timeout=10)[1]
    wait_until(lambda: not running("sleep 4444"))


def test_project_add_names_what_would_not_work(me):
    me.user.sh("""mkdir ~/odd; cd ~/odd; git init -q; git init -q vendor/lib; cp /bin/true tool; chmod u+s tool
                  ln -s ~/.bashrc settings""")
    (me.user.home / "odd/roots").touch()
    added = me.run("project", "add", me.user.home / "odd")
    assert "in place" in added.stdout
    for finding in (
        "Other people's files: roots",
        "setgid files: tool",
        "Nested repositories: vendor/lib",
        "inside the sandbox: settings",
    ):
        assert finding in added.stderr


def test_a_file_system_without_id_maps_is_refused_with_the_fix(me):
    folder = me.user.home / "ram"
    folder.mkdir()
    subprocess.run(["mount", "-t", "ramfs", "ramfs", folder], check=True)
    try:
        os.chown(folder, me.user.uid, me.user.gid)
        assert "without id-mapped mounts; move it to" in me.run("project", "add", folder, code=1).stderr
    finally:
        subprocess.run(["umount", folder], check=True)


def test_toolchains_are_offered_read_only_and_put_on_the_path(me):
    me.user.sh("""mkdir -p ~/.cargo/bin ~/.nvm/versions/node/v9.0.0/bin ~/.nvm/versions/node/v22.1.0/bin
                  echo token > ~/.cargo/credentials.toml
                  printf '#!/bin/sh\\necho $0' | tee ~/.cargo/bin/cargo > ~/.nvm/versions/node/v22.1.0/bin/node
                  chmod +x ~/.cargo/bin/cargo ~/.nvm/versions/node/v22.1.0/bin/node""")
    assert "--yes" in me.run("project", "add", ".").stderr
    me.inside(f"test -e {me.user.home}/.cargo", code=1)
    me.run("project", "add", ".", "--yes")
    assert me.inside("cargo; node").stdout.split() == [
        f"{me.user.home}/.cargo/bin/cargo",
        f"{me.user.home}/.nvm/versions/node/v22.1.0/bin/node",
    ]
    me.inside(f"cat {me.user.home}/.cargo/credentials.toml || touch {me.user.home}/.cargo/bin/x", code=1)


def test_exec_passes_streams_and_the_exit_code(me):
    data = os.urandom(5_000_000)
    process = me.start(
        "agent", "exec", "@shell", "--", "sh", "-c", "cat; echo oops >&2; exit 7", stdin=subprocess.PIPE, text=False
    )
    assert process.communicate(data, timeout=30) == (data, b"oops\n") and process.returncode == 7
    assert me.run("agent", "exec", "@shell", "--", "echo", "[a,b]", "--json").stdout == "[a,b] --json\n"
    assert "No such file" in me.run("agent", "exec", "@shell", "--", "no-such-program", code=127).stderr
    me.inside("kill -9 $$", code=137)


def test_the_folders_above_git_cannot_be_swapped_when_a_grandparent_is_shared(me):
    me.add_project(folder=me.user.home / "work/client/shop").install("shell")
    share(me, (me.user.home / "work", True))
    me.inside("touch ../../beside ../beside here")
    me.inside("cd ../..; mv client old", code=1)
    me.inside("touch .git/x", code=1)


def test_a_repository_that_the_git_file_names_is_read_only_too(me):
    me.user.sh("mkdir kept; mv .git kept/bare; echo 'gitdir: ./kept/bare' > .git", cwd=me.path)
    me.inside("git status; touch kept/other")
    me.inside("touch kept/bare/hooks/pre-commit || mv kept/bare kept/old || mv kept old", code=1)


def test_the_hooks_of_a_worktree_are_read_only_too(me):
    me.user.sh(
        "mv .git .bare; mkdir -p .bare/worktrees/w; cp .bare/HEAD .bare/worktrees/w;"
        "echo ../.. > .bare/worktrees/w/commondir; echo 'gitdir: .bare/worktrees/w' > .git",
        cwd=me.path,
    )
    me.inside("git status; touch other")
    me.inside("touch .bare/hooks/pre-commit || echo >> .bare/config || mv .bare old", code=1)
