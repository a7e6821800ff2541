"""Fresh Debian machines, as containers under systemd-nspawn. Each is a throwaway copy of a cached image."""

import ctypes
import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from karsa import wait_until
from registry import CACHE

BASE = ["systemd", "systemd-sysv", "dbus", "sudo", "passwd", "procps", "libatomic1"]


def mirror():
    """The Debian mirror that this machine's apt uses."""
    listing = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    return subprocess.check_output(listing, text=True).split()[0]


def output_of(*words):
    return subprocess.check_output(words, text=True).strip()


def add_node(root):
    """This machine's, where an archive from nodejs.org puts it. Debian has none that is new enough."""
    npm = Path(shutil.which("npm")).resolve().parents[1]
    shutil.copytree(npm, root / "usr/local/lib/node_modules/npm", symlinks=True)
    shutil.copy(shutil.which("node"), root / "usr/local/bin")
    (root / "usr/local/bin/npm").symlink_to("../lib/node_modules/npm/bin/npm-cli.js")


def builder(release, packages, options=(), **settings):
    """A container that has this machine's GCC and CMake, which must lie in folders of their own, as under /opt."""
    gcc = Path(output_of("c++", "-print-libgcc-file-name")).resolve().parents[4]
    cmake = Path(shutil.which("cmake")).resolve().parents[1]
    binds = [f"--bind-ro={folder}" for folder in (gcc, cmake)]
    machine = Container(image(release, packages), network=True, options=[*binds, *options], **settings)
    for program in ("c++", "cc", "g++", "gcc", "cmake"):
        shutil.copy2(shutil.which(program), machine.root / "usr/local/bin", follow_symlinks=False)
    return machine


def image(release, packages=()):
    names = ",".join(sorted({*BASE, *packages}))
    root = CACHE / f"{release}-{hashlib.sha256((names + output_of('node', '--version')).encode()).hexdigest()[:8]}"
    if not root.exists():
        draft = root.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        subprocess.run(
            [
                "mmdebstrap",
                "--quiet",
                "--variant=apt",
                "--dpkgopt=force-unsafe-io",
                f"--include={names}",
                release,
                draft,
                mirror(),
            ],
            check=True,
        )
        (draft / "etc/hostname").write_text("machine\n")
        (draft / "etc/hosts").write_text("127.0.0.1 localhost machine\n")
        add_node(draft)
        draft.rename(root)
    return root


class Container:
    """It has loopback alone, unless it needs this machine's network for apt."""

    def __init__(self, base, systemd=True, network=False, options=()):
        self.folder = Path(tempfile.mkdtemp(prefix="karsa-machine.", dir="/var/tmp"))
        self.root, self.systemd, self.network = self.folder / "root", systemd, network
        self.options = options
        subprocess.run(["cp", "-a", base, self.root], check=True)
        # nspawn makes cgroups below its caller's, so it gets one of its own.
        mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
        self.cgroups = [
            Path(place) / self.folder.name
            for _, place, kind, options, *_ in mounts
            if kind == "cgroup2" or "name=systemd" in options
        ]
        self.boot()

    def boot(self):
        def join_cgroups():
            for cgroup in self.cgroups:
                cgroup.mkdir(exist_ok=True)
                (cgroup / "cgroup.procs").write_text(str(os.getpid()))

        self.process = subprocess.Popen(
            [
                "systemd-nspawn",
                "-q",
                "-D",
                self.root,
                f"--machine={self.folder.name.replace('_', '0')}",
                "--register=no",
                "--keep-unit",
                *self.options,
                "--console=passive",
                "--link-journal=no",
                "--timezone=off",
                "--capability=CAP_IPC_LOCK,CAP_NET_ADMIN",
                *(["--resolv-conf=copy-host"] if self.network else ["--private-network", "--resolv-conf=off"]),
                *(["--boot"] if self.systemd else ["--as-pid2", "sleep", "infinity"]),
            ],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=join_cgroups,
        )
        first = "systemd" if self.systemd else r"\(sd-stubinit\)"
        finder = ["pgrep", "-P", str(self.process.pid), "-x", first]
        self.init = int(wait_until(lambda: subprocess.run(finder, capture_output=True).stdout))
        if self.systemd:
            wait_until(Path(f"/proc/{self.init}/root/run/systemd/private").exists)
            self.sh("systemctl is-system-running --wait")

    def halt(self):
        self.process.terminate()
        self.process.wait(timeout=120)
        for cgroup in self.cgroups:
            subprocess.run(["find", cgroup, "-depth", "-type", "d", "-delete"], check=True)

    def destroy(self):
        self.halt()
        shutil.rmtree(self.folder)

    def command(self, script, user="root"):
        return [
            "nsenter",
            "-t",
            str(self.init),
            "-a",
            "env",
            "-i",
            "DEBIAN_FRONTEND=noninteractive",
            "/usr/sbin/runuser",
            "-w",
            "DEBIAN_FRONTEND",
            "-l",
            user,
            "-c",
            f"bash -ec {shlex.quote(script)}",
        ]

    def start(self, script, user="root"):
        return subprocess.Popen(
            self.command(script, user),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def sh(self, script, user="root", code=0, timeout=300):
        """Returns the output, or for an expected failure, the errors."""
        process = self.start(script, user)
        output, errors = process.communicate(timeout=timeout)
        assert process.returncode == code, f"{script}\n{output[-3000:]}\n{errors[-3000:]}"
        return (errors if code else output).strip()

    def inside_network(self, make):
        """Calls `make` in the container's network namespace, so that the sockets that it opens are there."""
        libc = ctypes.CDLL(None)
        with open("/proc/thread-self/ns/net") as own, open(f"/proc/{self.init}/ns/net") as its:
            assert libc.setns(its.fileno(), 0) == 0
            try:
                return make()
            finally:
                assert libc.setns(own.fileno(), 0) == 0
