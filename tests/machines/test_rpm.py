"""The .rpm files, installed by dnf on Debian 12. Fedora's own packages and policy are not part of this."""

import os
import re
import shutil
import subprocess

import pytest
from container import Container, image
from karsa import SOURCE

# What the programs need, under Debian's names. dnf cannot see these, so a stand-in package vouches for them.
RUNTIME = """ca-certificates dbus-daemon git gnome-keyring libcap2
             libseccomp2 libsecret-1-0 libsqlite3-0 libssl3 libical3 libcctz2 esbuild tzdata
             libyaml-0-2 libtomlplusplus3 libimage-exiftool-perl libcurl4 libgmime-3.0-0 libxml2""".split()
TOOLS = ["dnf", "rpm", "policycoreutils", "selinux-policy-default"]
SERVICES = "karsa.service karsa-privhelper.service karsa-keyring.service"
KEY = "packages@karsa.invalid"
DNF = "dnf -y --releasever=1 --refresh"
FEDORAS_PRESET = "mkdir -p /etc/systemd/system-preset; echo 'disable *' > /etc/systemd/system-preset/99-default.preset"


def run(*words, **options):
    result = subprocess.run(words, capture_output=True, text=True, stdin=subprocess.DEVNULL, **options)
    assert result.returncode == 0, f"{words}\n{result.stdout[-3000:]}\n{result.stderr[-3000:]}"
    return result.stdout


def query(package, *options):
    return run("rpm", "--dbpath", package.parent / "database", "--query", "--package", *options, package)


def build(folder, *options):
    """Returns the packages by name."""
    run(SOURCE / "rpm/build-package", folder, *options)
    return {query(package, "--queryformat", "%{NAME}"): package for package in folder.glob("*.rpm")}


@pytest.fixture(scope="module")
def rpms(tmp_path_factory):
    return build(tmp_path_factory.mktemp("rpms"))


@pytest.fixture(scope="module")
def newer_rpms(tmp_path_factory, rpms):
    return build(tmp_path_factory.mktemp("newer"), "--define", "dist .1")


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory, rpms):
    """An empty package that provides whatever Karsa's packages require of the system."""
    folder = tmp_path_factory.mktemp("stand-in")
    needs = {line for package in rpms.values() for line in query(package, "--requires").splitlines()}
    provides = "".join(f"Provides: {need}\n" for need in needs if not re.match(r"rpmlib\(|config\(|karsa\b", need))
    (folder / "spec").write_text(
        f"Name: system\nVersion: 1\nRelease: 1\nSummary: -\nLicense: MIT\n{provides}%description\n-\n%files\n"
    )
    run("rpmbuild", "-bb", "--define", f"_topdir {folder}", "--define", f"_dbpath {folder}/database", folder / "spec")
    return next(folder.glob("RPMS/*/*.rpm"))


@pytest.fixture(scope="module")
def signer(tmp_path_factory):
    """The environment in which gpg has the repository's key, and another."""
    environment = {**os.environ, "GNUPGHOME": str(tmp_path_factory.mktemp("gpg"))}
    for address in KEY, "other@karsa.invalid":
        run("gpg", "--batch", "--passphrase", "", "--quick-generate-key", address, "rsa3072", "sign", env=environment)
    yield environment
    run("gpgconf", "--kill", "gpg-agent", env=environment)


def publish(signer, folder, packages, key=KEY):
    run(SOURCE / "debian/make-repositories", "--key", key, folder, *packages, env=signer)


@pytest.fixture
def boot(request, rpms, stand_in, signer):
    """Makes a machine whose dnf has the repository, set up as the manual says."""

    def make(systemd=True):
        machine = Container(image("bookworm", RUNTIME + TOOLS), systemd=systemd)
        request.addfinalizer(machine.destroy)
        machine.repository = machine.root / "srv/karsa"
        publish(signer, machine.repository, [*rpms.values(), stand_in])
        settings = re.search(r"^\[karsa\]$.*?(?=^```)", (SOURCE / "docs/packaging.md").read_text(), re.M | re.S)[0]
        assert {"gpgcheck=1", "repo_gpgcheck=1"} <= set(settings.splitlines())
        (machine.root / "etc/yum.repos.d").mkdir(exist_ok=True)
        (machine.root / "etc/yum.repos.d/karsa.repo").write_text(settings.replace("https://example.org", "file:///srv"))
        machine.sh("useradd -m -s /bin/bash ann")
        return machine

    return make


def dnf(machine, words):
    """dnf succeeds even if a scriptlet fails, so this looks at what it says."""
    output = machine.sh(f"{DNF} {words} 2>&1")
    assert not re.search(r"scriptlet failed|error in|not found|failed to|karsa: [a-z]", output, re.I), output
    return output


def first_project(machine):
    assert "\n_karsa_user_" in machine.sh("SUDO_USER=ann bash /srv/first-project")


def ask(machine, command):
    return machine.sh(f"cd karsa-demo; karsa ask @shell '{command}'", "ann")


def install_and_use(machine):
    dnf(machine, "install karsa")
    machine.sh("karsa start")
    shutil.copy(SOURCE / "units/first-project", machine.root / "srv")
    first_project(machine)
    ask(machine, "echo kept > ~/note; echo made > work")


def agent_users(machine):
    return re.findall(r"^_karsa_user_\w+", machine.sh("getent passwd"), re.M)


def test_both_packages_build_with_the_projects_version(rpms):
    version = re.search(r"project\(karsa VERSION (\S+)", (SOURCE / "CMakeLists.txt").read_text())[1]
    assert {name: query(package, "--queryformat", "%{VERSION}") for name, package in rpms.items()} == {
        "karsa": version,
        "karsa-selinux": version,
    }
    assert query(rpms["karsa"], "--configfiles").split() == ["/etc/karsa/karsa.conf"]
    assert {
        "/usr/bin/karsa",
        "/usr/lib/systemd/system/karsa.service",
        "/usr/lib/sysusers.d/karsa.conf",
        "/usr/lib/tmpfiles.d/karsa.conf",
        "/usr/share/man/man1/karsa.1.gz",
        "/usr/share/bash-completion/completions/karsa",
        "/usr/share/fish/vendor_completions.d/karsa.fish",
        "/usr/share/zsh/site-functions/_karsa",
    } <= set(query(rpms["karsa"], "--list").split())


@pytest.mark.parametrize("name", ["karsa", "karsa-selinux"])
def test_no_macro_is_left_unexpanded(rpms, name):
    for part in "--info", "--scripts", "--list", "--requires", "--provides", "--changelog":
        text = query(rpms[name], part)
        assert text.strip() and "%" not in text, text
    for part in "--recommends", "--suggests":
        assert "%" not in query(rpms[name], part)


@pytest.mark.parametrize("name", ["karsa", "karsa-selinux"])
def test_the_scriptlets_pass_shellcheck(rpms, name, tmp_path):
    scriptlets = re.split(r"^\w+ scriptlet \(using /bin/sh\):\n", query(rpms[name], "--scripts"), flags=re.M)[1:]
    assert scriptlets
    for scriptlet in scriptlets:
        (tmp_path / "scriptlet").write_text(scriptlet)
        run("shellcheck", "--shell=sh", "--severity=warning", tmp_path / "scriptlet")


def test_rpmlint_is_clean(rpms):
    report = run(
        "rpmlint", "--strict", "--config", SOURCE / "rpm/rpmlint.toml", SOURCE / "rpm/karsa.spec", *rpms.values()
    )
    assert "2 packages and 1 specfiles checked; 0 errors, 0 warnings" in report


def test_install_upgrade_erase_and_install_again(boot, signer, newer_rpms):
    machine = boot()
    install_and_use(machine)
    assert machine.sh("systemctl is-enabled karsa.service karsa.socket").split() == ["enabled"] * 2
    assert machine.sh("stat -c '%U %a' /var/lib/karsa") == "_karsa 700"
    assert machine.sh("rpm --verify karsa") == ""
    password = machine.sh("cat /etc/karsa/keyring-password")

    # The upgrade restarts what runs, and keeps the administrator's choices.
    machine.sh("echo 'idle_seconds = 77' >> /etc/karsa/karsa.conf; systemctl start karsa-keyring.service")
    machine.sh("systemctl disable karsa.service")
    before = machine.sh(f"systemctl show --value -p MainPID {SERVICES}").split()
    publish(signer, machine.repository, newer_rpms.values())
    dnf(machine, "upgrade karsa")
    assert machine.sh("rpm -q --queryformat '%{RELEASE}' karsa") == "1.1"
    after = machine.sh(f"systemctl show --value -p MainPID {SERVICES}").split()
    assert len({"0", *before, *after}) == 7, (before, after)
    assert "deleted" not in machine.sh(f"readlink /proc/{after[0]}/exe /proc/{after[1]}/exe")
    assert machine.sh("systemctl is-enabled karsa.service || true") == "disabled"
    assert "idle_seconds = 77" in machine.sh("cat /etc/karsa/karsa.conf")
    assert "kept" in ask(machine, "cat ~/note")

    machine.sh("systemctl enable karsa.service")
    assert agent_users(machine)
    dnf(machine, "remove karsa --noautoremove")
    assert machine.sh("systemctl list-units --no-legend --state=active,failed 'karsa*'") == ""
    assert machine.sh("find /etc/systemd /usr -iname '*karsa*'") == ""
    machine.sh("pgrep -u _karsa || pgrep karsa", code=1)
    assert agent_users(machine) == []
    assert machine.sh("cat /etc/karsa/keyring-password") == password
    assert "idle_seconds = 77" in machine.sh("cat /etc/karsa/karsa.conf.rpmsave")
    assert machine.sh("cat karsa-demo/work", "ann") == "made"

    dnf(machine, "install karsa")
    machine.sh("karsa start")
    assert "kept" in ask(machine, "cat ~/note")
    assert machine.sh("cat /etc/karsa/keyring-password") == password


def test_presets_are_obeyed_and_an_upgrade_starts_nothing(boot, signer, newer_rpms):
    machine = boot()
    machine.sh(FEDORAS_PRESET)
    dnf(machine, "install karsa")
    publish(signer, machine.repository, newer_rpms.values())
    dnf(machine, "upgrade karsa")
    assert machine.sh("systemctl is-enabled karsa.service karsa.socket || true").split() == ["disabled"] * 2
    assert machine.sh("systemctl list-units --no-legend --state=active,failed 'karsa*'") == ""


def test_upgrade_and_erase_without_systemd(boot, signer, newer_rpms):
    machine = boot(systemd=False)
    install_and_use(machine)
    before = machine.sh("pgrep -x karsad")
    publish(signer, machine.repository, newer_rpms.values())
    dnf(machine, "upgrade karsa")
    assert machine.sh("pgrep -x karsad") != before
    assert "kept" in ask(machine, "cat ~/note")
    dnf(machine, "remove karsa --noautoremove")
    machine.sh("pgrep karsa", code=1)
    assert agent_users(machine) == []


def test_the_policy_goes_into_the_store_and_out_again(boot):
    """SELinux is off in a container, so nothing is loaded or labelled."""
    machine = boot()
    dnf(machine, "install karsa-selinux")
    assert re.search(r"^200 karsa\b", machine.sh("semodule --list-modules=full"), re.M)
    assert "karsa_exec_t" in machine.sh("matchpathcon -m file /usr/lib/karsa/bin/karsad")
    dnf(machine, "remove karsa-selinux --noautoremove")
    assert "karsa" not in machine.sh("semodule --list-modules=full")
    machine.sh("rpm -q karsa; karsa start")


@pytest.mark.parametrize(
    "damage, complaint",
    [
        ("metadata", "repomd.xml GPG signature verification error"),
        ("payload", "checksum"),
        ("listed payload", "GPG check FAILED"),
        ("unsigned", "is not signed"),
        ("other key", "GPG check FAILED"),
    ],
)
def test_dnf_refuses_a_tampered_repository(boot, rpms, signer, tmp_path, damage, complaint):
    machine = boot()
    folder = machine.repository / "dnf"
    package, index = folder / rpms["karsa"].name, folder / "repodata/repomd.xml"
    if damage == "metadata":
        index.write_text(index.read_text().replace("<revision>", "<revision>1"))
    elif damage == "unsigned":
        shutil.copy(rpms["karsa"], package)
    elif damage == "other key":
        publish(signer, tmp_path, [rpms["karsa"]], key="other@karsa.invalid")
        shutil.copy(tmp_path / "dnf" / package.name, package)
    else:
        content = bytearray(package.read_bytes())
        content[-1000] ^= 1
        package.write_bytes(content)
    if damage not in ("metadata", "payload"):
        # With sound metadata, the package's own signature is all that stands in the way.
        run("createrepo_c", folder)
        run("gpg", "--yes", "--armor", "--local-user", KEY, "--detach-sign", index, env=signer)

    assert complaint in machine.sh(f"{DNF} install karsa >&2", code=1)
    assert not (machine.root / "usr/lib/karsa").exists()


@pytest.mark.parametrize(
    "key, name, complaint",
    [
        (KEY, "broken.rpm", "not a sound RPM package"),
        (KEY, "broken.deb", "not a Debian format archive"),
        (KEY, "notes.txt", "neither a .deb nor an .rpm"),
        ("nobody@karsa.invalid", None, "no secret key"),
        ("karsa.invalid", None, "matches several keys"),
        ("other@karsa.invalid", None, "signed with another key"),
    ],
)
def test_a_mistake_leaves_the_repository_as_it_was(rpms, stand_in, signer, tmp_path, key, name, complaint):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in (tmp_path / "out").rglob("*")}

    publish(signer, tmp_path / "out", [stand_in])
    before, packages = contents(), [stand_in, rpms["karsa"]]
    if name:
        packages.append(tmp_path / name)
        packages[-1].write_text("not a package\n" * 20)
    with pytest.raises(AssertionError, match=re.escape(complaint)):
        publish(signer, tmp_path / "out", packages, key)
    assert contents() == before


def test_the_quickstart_ends_with_an_answer(boot, rpms):
    """Debian's dnf has no Fedora packages to give, so the steps that fetch those and compile are stand-ins."""
    machine = boot()
    for path in "rpm/quickstart", "units/first-project":
        (machine.root / "srv/checkout" / path).parent.mkdir(parents=True)
        shutil.copy(SOURCE / path, machine.root / "srv/checkout" / path)
    shutil.copy(rpms["karsa"], machine.root / "srv")
    for path, script in {
        "srv/checkout/rpm/build-package": 'cp /srv/karsa-*.rpm "$1"',
        "usr/local/bin/dnf": 'case "$*" in *.rpm) exec /usr/bin/dnf --releasever=1 "$@" ;; esac',
    }.items():
        (machine.root / path).write_text(f"#!/bin/sh\n{script}\n")
        (machine.root / path).chmod(0o755)
    machine.sh(f"/usr/bin/{DNF} install system; echo 'ann ALL=NOPASSWD: ALL' > /etc/sudoers.d/ann")
    machine.sh(FEDORAS_PRESET)

    assert "\n_karsa_user_" in machine.sh("sudo /srv/checkout/rpm/quickstart", "ann")
    assert machine.sh("systemctl is-enabled karsa.service") == "enabled"
    # A second run installs the new build, although its version is the same.
    machine.sh("rm /usr/share/man/man1/karsa.1.gz")
    machine.sh("sudo /srv/checkout/rpm/quickstart", "ann")
    assert machine.sh("rpm --verify karsa") == ""
