"""The README's commands, one after another in one shell, on a fresh machine."""

import subprocess

import pexpect
import pytest
import registry
from container import builder
from karsa import KEY, SOURCE
from model import Model


@pytest.mark.parametrize("user, systemd", [("ann", True), ("root", False)])
def test_the_readmes_first_screen(request, user, systemd):
    # The compiler's cache is shared only to save time.
    cache = subprocess.check_output(["ccache", "--get-config", "cache_dir"], text=True).strip()
    machine = builder("bookworm", ["git", "ccache"], [f"--bind={cache}:/root/.cache/ccache"], systemd=systemd)
    request.addfinalizer(machine.destroy)
    npm, model = registry.serve(), Model(KEY)
    subprocess.run(["git", "clone", "-q", "--bare", f"file://{SOURCE}", machine.root / "srv/karsa.git"], check=True)
    # The two stand-ins: npm is pointed at the registry on loopback, and the app at the scripted model.
    machine.sh(
        f"""useradd -m -s /bin/bash ann; chmod 700 /home/ann; echo 'ann ALL=NOPASSWD: ALL' > /etc/sudoers.d/ann
                   chown -R {user} /srv/karsa.git; npm config set --global registry {npm.url}"""
    )
    machine.sh("git clone -q file:///srv/karsa.git; git init -q code/shop; echo broken > code/shop/checkout", user)

    program, *words = machine.command("cd karsa; PS1='READY$? ' exec bash --norc --noediting", user)
    shell = pexpect.spawn(program, words, encoding="utf-8", timeout=1800, echo=False)
    request.addfinalizer(lambda: shell.close(force=True))

    def enter(line):
        shell.sendline(line)
        assert shell.expect([r"READY0 ", r"READY\d+ "]) == 0, shell.before
        return shell.before

    shell.expect("READY")
    assert "\n_karsa_user_" in enter("sudo debian/quickstart").replace("\x1b[K", "\n")
    enter('git diff --exit-code && test -z "$(git status --porcelain --ignored)" && cd && rm -rf karsa')
    if user == "root":
        assert "in place" in enter("karsa project add ~/code/shop")
    else:
        shell.sendline("karsa project add ~/code/shop")
        shell.expect("Let agents read your desktop")
        assert "in place" in enter("n")
    shell.sendline(f"karsa app install claude-code --set base_url={model.url}")
    shell.expect("ANTHROPIC_API_KEY")
    assert "Installed" in enter(KEY)
    assert "fixed" in enter(
        'karsa ask "why does the checkout test fail? RUN{sed -i s/broken/fixed/ checkout; cat checkout}"'
    )
    assert machine.sh("stat -c %U code/shop/checkout; cat code/shop/checkout", user).split() == [user, "fixed"]
