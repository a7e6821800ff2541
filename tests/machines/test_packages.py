"""The Debian package under real systemd: Debian 12's built here, Debian 13's built there from source."""

import json
import re
import shutil
import subprocess

import pytest
import registry
from container import Container, builder, image
from karsa import KEY, SOURCE, wait_until
from model import Model

TOOLS = ["openssh-server", "openssh-client", "git", "curl", "ripgrep", "python3-pytest", "man-db", "zsh", "fish"]
PASSPHRASE = "correct horse battery"


def build_on_trixie(folder):
    machine = builder("trixie", ["git"], systemd=False)
    try:
        subprocess.run(["git", "clone", "-q", f"file://{SOURCE}", machine.root / "srv/karsa"], check=True)
        machine.sh(
            """cd /srv/karsa; apt-get update; apt-get build-dep -y --no-install-recommends -P pkg.karsa.noselinux ./
                      debian/build-package /srv""",
            timeout=3000,
        )
        return shutil.copy(next(machine.root.glob("srv/karsa_*.deb")), folder)
    finally:
        machine.destroy()


def as_next_version(deb, folder):
    subprocess.run(["dpkg-deb", "--raw-extract", deb, folder / "next"], check=True)
    control = folder / "next/DEBIAN/control"
    control.write_text(re.sub(r"(?m)^Version: .*", r"\g<0>+next", control.read_text()))
    subprocess.run(["dpkg-deb", "--build", folder / "next", folder / "next.deb"], check=True)
    return folder / "next.deb"


class Server(Container):
    """`ann` is an ordinary member, whose project `shop` has @shell and the real Claude Code."""

    def __init__(self, release, deb, folder):
        depends = subprocess.check_output(["dpkg-deb", "--field", deb, "Depends"], text=True)
        base = image(release, TOOLS + [entry.split()[0] for entry in depends.split(",")])
        self.deb, self.work = deb, folder
        super().__init__(base)
        self.signing = {"PATH": "/usr/bin:/bin", "GNUPGHOME": str(folder / "gnupg")}

    def set_up(self):
        (self.work / "gnupg").mkdir(mode=0o700)
        subprocess.run(
            "gpg -q --batch --passphrase '' --quick-generate-key test@karsa.invalid ed25519",
            shell=True,
            env=self.signing,
            check=True,
        )
        self.publish(self.deb)
        self.sh("useradd -m -s /bin/bash ann; chmod 700 /home/ann")
        self.install()
        self.sh(
            "git init -q shop; cd shop; umask 077; echo broken > checkout; karsa project add .",
            "ann",
        )
        self.sh(
            f"""karsa app install shell; karsa app install claude-code --set base_url={self.model.url}
                    id=$(echo {KEY} | karsa secret create --title key --value)
                    karsa app set-key claude-code --env ANTHROPIC_API_KEY --secret $id""",
            "ann",
        )

    def boot(self):
        super().boot()
        self.npm, self.model = self.inside_network(lambda: (registry.serve(8001), Model(KEY, port=8002)))

    def publish(self, deb):
        subprocess.run(
            [SOURCE / "debian/make-repositories", "--key", "test@karsa.invalid", self.root / "srv/repo", deb],
            env=self.signing,
            check=True,
        )
        subprocess.run(["gpgconf", "--kill", "all"], env=self.signing, check=True)
        self.sh(
            """rm -f /etc/apt/sources.list.d/*
                   echo 'deb [signed-by=/srv/repo/karsa.asc] file:/srv/repo/apt ./' > /etc/apt/sources.list
                   apt-get update"""
        )

    def install(self):
        self.sh(f"apt-get install -y karsa; usermod -aG karsa ann; npm config set --global registry {self.npm.url}")

    def karsa(self, words, user="ann", **options):
        return self.sh(f"karsa {words}", user, **options)

    def wait_for(self, name):
        wait_until((self.root / "home/ann/shop" / name).exists, seconds=60)


@pytest.fixture(scope="module", params=["bookworm", "trixie"])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    deb = (
        build_on_trixie(folder)
        if request.param == "trixie"
        else next(request.getfixturevalue("debs").glob("karsa_*.deb"))
    )
    machine = Server(request.param, deb, folder)
    request.addfinalizer(machine.destroy)
    machine.set_up()
    return machine


def test_the_main_job_and_its_journal(server):
    assert "_karsa_user_" in server.karsa("ask 'WORD{marmalade} RUN{sed -i s/broken/fixed/ checkout; id -un}'")
    assert server.sh("cat shop/checkout; stat -c '%U %a' shop/checkout", "ann") == "fixed\nann 600"
    entries = [json.loads(line) for line in server.sh("journalctl -o json KARSA_AGENT=claude-code").splitlines()]
    run = json.loads(server.karsa("run list --json"))[0]["id"]
    assert [(entry["KARSA_PROJECT"], entry["KARSA_RUN"]) for entry in entries] == [("shop", run)] * 2
    assert not re.search(f"marmalade|{KEY}", server.sh("journalctl -a -o export -u 'karsa*'"))
    assert "Ready, no run under way" in server.sh("systemctl status karsa")
    assert "WatchdogUSec=1min" in server.sh("systemctl show karsa")
    checked = server.karsa("doctor --deep")
    assert "reaches the model proxy" in checked and "cannot change .git" in checked


def test_the_units_are_hardened(server):
    for unit, most in (("karsa", 1.5), ("karsa-keyring", 1.5), ("karsa-privhelper", 4.0)):
        exposure = float(
            re.search(r"level for \S+: ([\d.]+)", server.sh(f"systemd-analyze security {unit}.service"))[1]
        )
        print(unit, exposure)
        assert exposure <= most
    assert server.sh("systemd-analyze verify /lib/systemd/system/karsa* 2>&1") == ""


def test_confinement_holds_under_the_real_units(server):
    shutil.copytree(SOURCE / "tests", server.root / "srv/source/tests")
    output = server.sh(
        """mkdir /srv/scratch; cd /srv/source
                          KARSA_BUILD=/usr/lib/karsa KARSA_SCRATCH=/srv/scratch KARSA_INSTALLED=1 \\
                            python3 -m pytest -q --tb=short tests/system/test_sandbox.py"""
    )
    assert re.search(r"\b[1-9]\d+ passed in", output)


def test_a_webhook_reaches_a_fn_its_table_and_a_task_under_the_real_units(server):
    fn = """import { defineFn } from "@karsa/sdk";
      defineFn(async ({ event }, karsa) => {
        await karsa.op("sqldb/exec", { sql: "INSERT INTO seen VALUES (?)", params: [event.payload.body] });
        const frontmatter = { title: "touch hooked", status: "ready", assignee_id: "shell" };
        await karsa.op("task/create", { frontmatter });
      });"""
    (server.root / "srv/note.ts").write_text(fn)
    server.karsa("sql 'CREATE TABLE seen (body)'")
    server.karsa("fn push /srv/note.ts --allow sqldb/exec --docdb task")
    server.karsa("subscriber add --fn note --on karsa/ext/ingress")
    url = json.loads(server.karsa("ingress create test --json"))["url"]
    server.sh(f"curl -sSf {url} -d own")
    server.wait_for("hooked")

    server.sh("systemctl stop karsa; systemctl start karsa-ingress.socket")
    server.sh(f"curl -sSf {url} -d held")
    wait_until(lambda: server.karsa("sql 'SELECT body FROM seen'").split() == ["own", "held"])
    server.sh("karsa stop; karsa start")


def test_a_restart_drains_short_runs_resumes_long_ones_and_fails_no_call(server):
    server.sh("echo 'drain_seconds = 3' >> /etc/karsa/karsa.conf; systemctl restart karsa")
    long = server.start("karsa ask 'RUN{test -e once || (touch once; sleep 100)}'", "ann")
    server.wait_for("once")
    short = server.start("karsa ask @shell 'touch short; sleep 2; echo drained'", "ann")
    calls = server.start(
        """until [ -e stop ]; do karsa chat list > /dev/null
                              curl -sSf --unix-socket /run/karsa/karsa.sock http://k/rpc \\
                                -d '{"method": "karsa/project/list"}' > /dev/null
                            done""",
        "ann",
    )
    server.wait_for("short")
    server.sh("systemctl restart karsa; touch /home/ann/stop")
    assert short.communicate(timeout=30)[0] == "drained\n"
    output, progress = long.communicate(timeout=60)
    assert output.startswith("ran:") and "interrupted" in progress
    assert calls.communicate(timeout=30)[1] == "" and calls.returncode == 0


def test_a_second_account_does_the_same_job_through_sshd(server):
    server.sh(
        """useradd -m -s /bin/bash bob; useradd -m -s /bin/bash laptop; usermod -p '*' bob
                 runuser -l laptop -c 'mkdir .ssh; ssh-keygen -q -N "" -t ed25519 -f .ssh/id_ed25519'
                 install -D -m 644 /home/laptop/.ssh/id_ed25519.pub /home/bob/.ssh/authorized_keys
                 printf 'Host work\\n HostName 127.0.0.1\\n User bob\\n StrictHostKeyChecking no\\n BatchMode yes\\n' \\
                   > /home/laptop/.ssh/config"""
    )

    def remote(script, **options):
        return server.sh(f"export KARSA_HOST=work; {script}", "laptop", **options)

    def hang_up():
        server.sh("pkill -u laptop -x ssh; sleep .2")

    assert "Permission denied" in remote("karsa --host ann@work status", code=1)
    assert "bob is not in the group karsa" in remote("karsa status", code=1)
    server.sh("usermod -aG karsa bob; runuser -l bob -c \"git init -q 'his shop'\"")
    assert "in place" in remote("karsa project add 'his shop'")
    remote(
        f"""karsa app install claude-code --set base_url={server.model.url}
               id=$(echo {KEY} | karsa secret create --title key --value)
               karsa app set-key claude-code --env ANTHROPIC_API_KEY --secret $id"""
    )
    assert "/home/bob/his shop" in remote("karsa ask 'RUN{touch made; pwd}'")
    assert server.sh("stat -c %U '/home/bob/his shop/made'") == "bob"
    assert remote("echo through | karsa agent exec @claude-code -- cat") == "through"
    assert remote("karsa project list | cut -f1; karsa secret list | wc -l") == "his-shop\n1"
    assert server.sh("journalctl | grep -c 'Accepted publickey for bob'") == "1"

    plain = remote(
        """ssh -f -L ~/k.sock:/run/karsa/karsa.sock work sleep 5 > /dev/null 2>&1
                      KARSA_HOST= KARSA_SOCKET=~/k.sock karsa ask 'SAY{by hand}'"""
    )
    assert plain == "by hand"
    hang_up()
    server.sh("echo 'AllowTcpForwarding no' > /etc/ssh/sshd_config.d/off.conf; systemctl restart ssh")
    assert "forwarding is off" in remote("karsa status", code=1)
    assert "is not running on work" in remote("KARSA_SOCKET=/run/none.sock karsa status", code=1)


def test_the_man_page_and_the_completions(server):
    assert "karsa app set-key" in server.sh("man karsa")
    complete = """. /usr/share/bash-completion/completions/karsa
                  COMP_WORDS=({}); COMP_CWORD={}; _karsa karsa {}; echo ${{COMPREPLY[*]}}"""
    assert server.sh(complete.format("karsa --json agent ne", 3, "ne")) == "network"
    assert server.sh(complete.format("karsa run log x --f", 4, "--f")) == "--follow"
    assert server.sh("""fish -c 'complete -C "karsa agent ne"' | cut -f1""") == "network"
    zsh = """zsh -c '_describe() { print -l ${choices%%:*}; }; words=(karsa secret ""); CURRENT=3
                     . /usr/share/zsh/vendor-completions/_karsa'"""
    assert server.sh(zsh).split() == ["create", "list", "show", "rename", "rotate", "delete"]


def test_a_reboot_and_a_new_machine_id_lose_nothing(server):
    server.karsa("ask 'WORD{toast}'")
    server.halt()
    (server.root / "etc/machine-id").write_text("0123456789abcdef0123456789abcdef\n")
    server.boot()
    wait_until(lambda: server.sh("systemctl is-active karsa karsa-keyring || true").split() == ["active", "active"])
    assert "toast" in server.karsa("ask RECALL")


def test_an_upgrade_restarts_everything_and_keeps_the_work(server):
    def pids():
        return server.sh("systemctl show -P MainPID karsa karsa-privhelper").split()

    server.karsa("ask 'WORD{before}'")
    old = pids()
    server.publish(as_next_version(server.deb, server.work))
    server.sh("apt-get upgrade -y")
    assert "before" in server.karsa("ask RECALL")
    assert not set(old) & set(pids()) and server.sh("dpkg-query -W karsa").endswith("+next")


def test_remove_keeps_the_data_and_a_backup_outlasts_a_purge(server):
    def everything():
        listings = [
            server.karsa(f"call karsa/{name}/list '{{\"limit\": 1000}}'")
            for name in ("project", "user", "subscriber", "app", "chat", "message", "run", "secret")
        ]
        # Databases are compared by their rows, and undo's snapshots are not backed up.
        files = "find . -name sql -prune -o -name snapshots -prune -o -printf '%p %y %m %u %l\\n'"
        files += " -type f -exec md5sum {} + | sort"
        return listings, server.karsa("sql 'SELECT * FROM kept'"), server.sh(f"cd /var/lib/karsa/projects; {files}")

    server.karsa("sql 'CREATE TABLE kept AS SELECT 7 AS number'")
    server.karsa("ask 'WORD{kept} RUN{cd /agent/context; echo note > n; ln -s n link; mkdir -m 0 shut}'")
    server.sh("apt-get remove -y karsa; ! pgrep -u _karsa && ! command -v karsa")
    server.install()
    assert "kept" in server.karsa("ask RECALL")

    server.karsa("pause")
    server.karsa("resume")
    before = everything()
    server.sh(f"echo {PASSPHRASE} | karsa backup /root/karsa.tgz; ! zcat /root/karsa.tgz | grep -q {KEY}")
    server.sh("apt-get purge -y karsa")
    assert (
        server.sh("ls -d /var/lib/karsa /etc/karsa /run/karsa | cat /etc/passwd /etc/group - | grep karsa || true")
        == ""
    )
    assert server.sh("ls -A /home/ann/shop | grep -c -e .git -e checkout") == "2"

    server.install()
    server.sh(f"echo {PASSPHRASE} | karsa restore /root/karsa.tgz")
    assert everything() == before and "drain_seconds" in server.sh("cat /etc/karsa/karsa.conf")
    for user in json.loads(before[0][1]):
        if name := user["frontmatter"].get("_os_user"):
            wait_until(lambda: name in server.sh("cat /etc/passwd"))
    assert "kept" in server.karsa("ask RECALL") and server.model.requests[-1]["key"] == KEY


def test_lintian_is_clean_on_bookworm(debs):
    checked = subprocess.run(
        ["lintian", "--allow-root", "--fail-on", "error,warning", *debs.glob("*.deb")], capture_output=True, text=True
    )
    assert checked.returncode == 0, checked.stdout
