"""The packages on Debian 12's own kernel, with SELinux enforcing and cgroup v2. The tests share one boot."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
import registry
from guest import Guest, disk
from karsa import KEY, SOURCE

DOMAINS = {"karsa": "karsa_t", "karsa-keyring": "karsa_keyring_t", "karsa-privhelper": "karsa_helper_t"}
FOLDERS = "/etc/karsa /run/karsa /usr/lib/karsa /var/lib/karsa"
PRIVATE_FILES = [
    "/etc/karsa/karsa.conf",
    "/etc/karsa/keyring-password",
    "/var/lib/karsa/karsa.db",
    "/var/lib/karsa/keyring/.local/share/keyrings/login.keyring",
]


def dependencies(package):
    field = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    return [choices.split()[0] for choices in field.split(",")]


def files_for(packages):
    archive = registry.archive_of(registry.pinned()["claude-code"])
    sources = ["daemon/assets/apps", "tests/support/model.py", "tests/support/registry.py"]
    return {
        **{f"opt/packages/{package.name}": package for package in packages},
        **{f"opt/source/{name}": SOURCE / name for name in sources},
        "opt/source/tests/support/services.py": Path(__file__).with_name("guest_services.py"),
        f"var/cache/karsa-tests/{archive.name}": archive,
    }


def install(guest):
    guest.sh("dpkg --install /opt/packages/karsa_*.deb")
    guest.sh("dpkg --install /opt/packages/karsa-selinux_*.deb")
    guest.sh(
        f"""setsid python3 /opt/source/tests/support/services.py {KEY} &> /dev/null &
                 useradd --create-home --groups karsa ann; chmod 700 /home/ann
                 until [ -s /run/model-url ]; do sleep 1; done"""
    )


def add_project(guest):
    guest.sh("git init -q shop; cd shop; echo broken > checkout; karsa project add .; karsa app install shell", "ann")


def new_denials(guest):
    """What was denied since the last call. Without auditd, the journal gets the kernel's records."""
    journal = guest.sh("journalctl --sync; journalctl --quiet --output cat --cursor-file /run/denials-cursor")
    return [line for line in journal.splitlines() if re.search(r"avc: +denied|SELINUX_ERR", line)]


@pytest.fixture(scope="module")
def booted(debs):
    registry.download()
    (karsa,), (policy,) = debs.glob("karsa_*.deb"), debs.glob("karsa-selinux_*.deb")
    guest = Guest(disk(["git", *dependencies(karsa)]), files_for([karsa, policy]))
    try:
        install(guest)
        # Until the module is there, Karsa runs in the domain of init scripts.
        assert [line for line in new_denials(guest) if re.search(r":karsa_\w+_t:|:karsa_t:", line)] == []
        add_project(guest)
        yield guest
    finally:
        guest.destroy()


@pytest.fixture
def guest(booted):
    """A test fails if anything is denied, to any program, that it does not collect itself."""
    yield booted
    assert new_denials(booted) == []


def karsa(guest, *words, code=0):
    return guest.sh("cd shop; " + shlex.join(["karsa", *words]), "ann", code)


def domain_of(guest, unit):
    return guest.sh(f"cat /proc/$(systemctl show --value -p MainPID {unit})/attr/current").split(":")[2]


def assert_labelled_as_declared(guest):
    verdicts = guest.sh(f"find {FOLDERS} -exec matchpathcon -V {{}} + || true").splitlines()
    assert verdicts and [line for line in verdicts if not line.endswith("verified.")] == []


def test_the_machine_is_the_one_promised(guest):
    assert guest.sh("uname -r").startswith("6.1.")
    assert guest.sh("getenforce; stat -f -c %T /sys/fs/cgroup").split() == ["Enforcing", "cgroup2fs"]


def test_a_member_runs_the_main_job(guest):
    karsa(guest, "app", "install", "claude-code", "--set", "base_url=" + guest.sh("cat /run/model-url"))
    secret = guest.sh(f"cd shop; echo {KEY} | karsa secret create --title model --value", "ann")
    karsa(guest, "app", "set-key", "claude-code", "--env", "ANTHROPIC_API_KEY", "--secret", secret)
    work = "sed -i s/broken/fixed/ checkout; git status --short; cat /proc/self/attr/current"
    answer = karsa(guest, "ask", "@claude-code", f"why does the checkout test fail? RUN{{{work}}}")
    assert "?? checkout" in answer and ":karsa_agent_t:" in answer
    owner, context, text = guest.sh("stat -c '%U %C' shop/checkout; cat shop/checkout", "ann").split()
    assert (owner, context.split(":")[2], text) == ("ann", "user_home_t", "fixed")
    assert {unit: domain_of(guest, unit) for unit in DOMAINS} == DOMAINS
    assert_labelled_as_declared(guest)


def test_an_agent_has_what_ordinary_work_needs(guest):
    work = """set -e
        for folder in . /agent/context ~ /tmp /dev/shm; do
          cp /bin/true $folder/program; $folder/program; ln -s program $folder/link; mkfifo $folder/pipe
          rm $folder/{program,link,pipe}
        done
        script -qec tty /dev/null
        ps -e > /dev/null
        python3 -c 'from socket import *; s = create_server(("127.0.0.1", 8000)); create_connection(s.getsockname())'
        """
    assert karsa(guest, "agent", "exec", "@shell", "--", "bash", "-c", work) == "/dev/pts/0"


def test_a_project_in_srv(guest):
    guest.sh("install -d -o ann -g ann /srv/site")
    guest.sh("cd /srv/site; git init -q; mkfifo pipe; karsa project add .; karsa app install shell", "ann")
    assert guest.sh("cd /srv/site; karsa ask @shell 'echo hello > page' > /dev/null; cat page", "ann") == "hello"


@pytest.mark.parametrize("path", PRIVATE_FILES)
def test_the_policy_alone_keeps_an_agent_from_karsas_files(guest, path):
    """Two copies that the agent owns, in its project, and that differ only in their label."""
    guest.sh("cd shop; echo unused | karsa secret create --title unused --value", "ann")
    copy = "install -o ann -g ann -m 644"
    guest.sh(f"cd ~ann/shop; {copy} {path} plain; {copy} {path} labelled; chcon --reference {path} labelled")
    try:
        karsa(guest, "agent", "exec", "@shell", "--", "cksum", "plain")
        assert "Permission denied" in karsa(guest, "agent", "exec", "@shell", "--", "cksum", "labelled", code=1)
    finally:
        guest.sh("rm ~ann/shop/{plain,labelled}")
    label, denials = guest.sh(f"stat -c %C {path}"), new_denials(guest)
    assert denials and all(":karsa_agent_t:" in line and f"tcontext={label}" in line for line in denials), denials


def test_an_agent_cannot_read_the_settings_that_every_user_can(guest):
    guest.sh("cat /etc/karsa/karsa.conf", "ann")
    assert "Permission denied" in karsa(guest, "agent", "exec", "@shell", "--", "cat", "/etc/karsa/karsa.conf", code=1)
    denials = new_denials(guest)
    assert denials and all(":karsa_agent_t:" in line and ":karsa_conf_t:" in line for line in denials), denials


@pytest.mark.parametrize(
    "within, beyond, cause",
    [
        ("head -c 16M /dev/zero | tail | wc -c", "head -c 200M /dev/zero | tail | wc -c", "memory limit"),
        (
            "for _ in $(seq 20); do sleep 1 & done; wait",
            "for _ in $(seq 80); do sleep 99 & done; wait",
            "process limit",
        ),
    ],
    ids=["memory", "pids"],
)
def test_a_limit_ends_only_the_run_that_reaches_it(guest, within, beyond, cause):
    services = "systemctl show -p MainPID karsa karsa-privhelper"
    before = guest.sh(services)
    karsa(guest, "agent", "update", "@shell", "--memory-mb", "64", "--max-tasks", "50")
    assert cause in karsa(guest, "ask", "@shell", beyond, code=1)
    assert karsa(guest, "ask", "@shell", within + "; echo done").endswith("done")
    assert guest.sh(services) == before


@pytest.mark.parametrize("unit", ["karsa", "karsa-privhelper"])
def test_a_kill_leaves_no_cgroup(guest, unit):
    karsa(guest, "task", "add", "--to", "@shell", f"test -e {unit}.began || {{ touch {unit}.began; sleep 999; }}")
    guest.sh("timeout 120 sh -c 'until pgrep -fx \"sleep 999\"; do sleep 1; done'")
    cgroup = "/sys/fs/cgroup" + guest.sh("cut -d: -f3 /proc/$(pgrep -fx 'sleep 999')/cgroup")
    assert "/sandbox-" in cgroup
    # Its inode, since a new helper gives out the same names again.
    inode = guest.sh(f"stat -c %i {cgroup}")
    guest.sh(f"kill -9 $(systemctl show --value -p MainPID {unit})")
    guest.sh(f"timeout 120 sh -c 'while find /sys/fs/cgroup -inum {inode} | grep .; do sleep 1; done'")
    assert guest.sh("pgrep -cfx 'sleep 999' || true") == "0"
    guest.sh(f"timeout 120 sh -c 'until systemctl is-active {unit}; do sleep 1; done'")
    assert karsa(guest, "ask", "@shell", "echo served").endswith("served")


def test_the_doctor_finds_nothing_wrong(guest):
    assert "each sandbox has a cgroup" in karsa(guest, "doctor", "--deep")


def test_a_backup_is_restored_with_the_right_labels(guest):
    karsa(guest, "ask", "@shell", "echo before > /agent/context/note")
    guest.sh(
        """echo a long passphrase | karsa backup backup.tgz
                karsa stop; rm -r /var/lib/karsa; karsa start
                echo a long passphrase | karsa restore backup.tgz"""
    )
    assert karsa(guest, "ask", "@shell", "cd /agent/context; echo after >> note; cat note") == "before\nafter"
    assert_labelled_as_declared(guest)


def test_removing_the_package_unloads_the_module(booted):
    """It comes last."""
    booted.sh("dpkg --remove karsa-selinux")
    assert booted.sh("find /var/lib/selinux -name karsa") == ""
    assert "Invalid argument" in booted.sh("echo -n system_u:system_r:karsa_t:s0 > /sys/fs/selinux/context", code=1)
    labels = booted.sh(f"find {FOLDERS} -printf '%Z\\n' | sort -u")
    assert "karsa" not in labels and "unlabeled" not in labels
    assert "karsa" not in domain_of(booted, "karsa")
