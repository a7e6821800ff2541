"""A Debian 12 machine under qemu, for what a container cannot show: Debian's own kernel, SELinux and cgroup limits.

It is emulated, so it needs no KVM, and it has no network. What it writes is thrown away.
"""

import hashlib
import json
import shutil
import socket
import subprocess
import tarfile
import tempfile
from pathlib import Path

from container import image
from registry import CACHE

PACKAGES = ["linux-image-cloud-amd64", "tiny-initramfs", "udev", "selinux-policy-default", "python3"]
# NVMe and ext4 are built into this kernel, so it needs no initrd.
KERNEL_OPTIONS = "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet panic=-1 security=selinux selinux=1 enforcing=1"
CONSOLE = Path(__file__).with_name("guest_console.py")
CONSOLE_UNIT = """
[Unit]
After=multi-user.target
[Service]
SELinuxContext=unconfined_u:unconfined_r:unconfined_t:s0-s0:c0.c1023
Environment=DEBIAN_FRONTEND=noninteractive
ExecStart=/bin/sh -c 'exec python3 /opt/guest_console.py'
[Install]
WantedBy=multi-user.target
"""


def run(*words):
    subprocess.run(words, check=True)


def disk(packages):
    """A cached folder with a kernel and a labelled root disk."""
    base = image("bookworm", [*PACKAGES, *packages])
    folder = CACHE / f"guest-{base.name}-{hashlib.sha256(CONSOLE.read_bytes() + CONSOLE_UNIT.encode()).hexdigest()[:8]}"
    if folder.exists():
        return folder
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    root = draft / "root"
    run("cp", "-a", base, root)
    shutil.copy(CONSOLE, root / "opt")
    (root / "etc/systemd/system/guest-console.service").write_text(CONSOLE_UNIT)
    run("systemctl", "--quiet", f"--root={root}", "enable", "guest-console.service")
    run("systemctl", "--quiet", f"--root={root}", "mask", "serial-getty@ttyS0.service")
    (root / ".autorelabel").unlink(missing_ok=True)
    policy = next(root.glob("etc/selinux/default/policy/policy.*")).relative_to(root)
    contexts = "/etc/selinux/default/contexts/files/file_contexts"
    # setfiles fails on every file without /proc.
    inside = ["unshare", "--mount", "--pid", "--fork", f"--mount-proc={root}/proc", "chroot", root]
    run(*inside, "setfiles", "-m", "-F", "-e", "/proc", "-c", policy, contexts, "/")
    run("mke2fs", "-q", "-t", "ext4", "-d", root, draft / "disk", "4G")
    shutil.copy(next(root.glob("boot/vmlinuz-*")), draft / "kernel")
    shutil.rmtree(root)
    draft.rename(folder)
    return folder


class Guest:
    """`files` maps paths in the guest to files of this machine. They arrive as a tar archive on a second disk."""

    def __init__(self, base, files):
        self.folder = Path(tempfile.mkdtemp(prefix="karsa-guest.", dir="/var/tmp"))
        with tarfile.open(self.folder / "files", "w", dereference=True) as archive:
            for place, source in files.items():
                archive.add(source, place)
        self.port, far_end = socket.socketpair()
        self.replies = self.port.makefile()
        options = [
            *("-accel", "tcg", "-cpu", "max", "-smp", "1", "-m", "3072", "-nic", "none"),
            *("-display", "none", "-monitor", "none", "-no-reboot"),
            *("-kernel", base / "kernel", "-append", KERNEL_OPTIONS),
            *("-drive", f"file={base}/disk,format=raw,if=none,id=root,snapshot=on"),
            *("-device", "nvme,drive=root,serial=root"),
            *("-drive", f"file={self.folder}/files,format=raw,if=virtio,readonly=on"),
            *("-serial", f"file:{self.folder}/console"),
            *("-chardev", f"socket,id=port,fd={far_end.fileno()}", "-serial", "chardev:port"),
        ]
        with far_end:
            self.process = subprocess.Popen(
                ["qemu-system-x86_64", *options], stdin=subprocess.DEVNULL, pass_fds=[far_end.fileno()]
            )
        try:
            assert self.receive(600) == "ready"
            self.sh("tar --extract --file /dev/vda --directory / --no-same-owner --touch")
        except BaseException:
            self.destroy()
            raise

    def destroy(self):
        self.process.kill()
        self.process.wait()
        self.replies.close()
        self.port.close()
        shutil.rmtree(self.folder)

    def receive(self, timeout):
        self.port.settimeout(timeout)
        try:
            line = self.replies.readline()
        except TimeoutError:
            line = ""
        assert line, "the guest does not answer:\n" + (self.folder / "console").read_text(errors="replace")[-3000:]
        return json.loads(line)

    def sh(self, script, user="root", code=0, timeout=900):
        """Returns the output, or for an expected failure, the errors."""
        command = ["timeout", str(timeout), "runuser", "--user", user, "--", "bash", "-ec", f"cd; {script}"]
        self.port.sendall(json.dumps(command).encode() + b"\n")
        status, output, errors = self.receive(timeout + 60)
        assert status == code, f"{script}\nexit status {status}\n{output[-3000:]}\n{errors[-3000:]}"
        return (errors if code else output).strip()
