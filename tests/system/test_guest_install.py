"""`karsa mcp install`, on settings files as people have them."""

import json
import tomllib

import pytest
from laptops import Laptop
from karsa import programs

FILES = {
    "claude-code": [".claude.json", ".claude/settings.json"],
    "codex": [".codex/config.toml", ".codex/hooks.json"],
    "cursor": [".cursor/mcp.json", ".cursor/hooks.json"],
}
JSON = (
    '{\n\t"n": [1.50, 12345678901234567890123, "é\\u00e9\\ud83d \\"}"],\n\t"version": 1,\n'
    '\t"mcpServers": {"other": {"command": "x"}},\n\t"hooks": {\n'
    '\t\t"Stop": [{"hooks": [{"type": "command", "command": "mine"}]}], "stop": [{"command": "mine"}]\n\t}\n}\n'
)
TOML = """# My settings
model = 'm'  # the best
notes = '''
[mcp_servers.karsa]
'''

[mcp_servers.other]
command = "x"
"""


@pytest.fixture
def laptop():
    return Laptop()


@pytest.fixture(params=FILES)
def client(request):
    return request.param


def contents(laptop):
    paths = [path for path in laptop.home.rglob("*") if ".local" not in path.parts]
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mode) for path in paths}


def parse(path):
    return (tomllib if path.suffix == ".toml" else json).loads(path.read_text("utf-8-sig"))


def server_in(laptop, client):
    return parse(laptop.home / FILES[client][0])["mcp_servers" if client == "codex" else "mcpServers"]["karsa"]


def write_settings(laptop, client, saved=lambda text: text):
    return [laptop.write(name, saved(TOML if name.endswith("toml") else JSON).encode()) for name in FILES[client]]


SAVED = {
    "missing": None,
    "empty": lambda text: "",
    "plain": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "unended": str.rstrip,
    "bare": lambda text: '{"hooks":{ },"mcpServers":{}}' if text is JSON else "[mcp_servers]",
}


@pytest.mark.parametrize("saved", SAVED)
def test_it_repeats_and_gives_back_the_original_bytes(laptop, client, saved):
    if SAVED[saved]:
        write_settings(laptop, client, SAVED[saved])
    before = contents(laptop)
    variables = {"KARSA_HOST": "ann@server", "KARSA_SOCKET": "/it's a/karsa.sock"}
    laptop.karsa("mcp", "install", client, KARSA_TOKEN="made-up-token", **variables)
    installed = contents(laptop)
    server = server_in(laptop, client)
    assert (server["command"], server["env"]) == (str(programs() / "bin/karsa"), variables)
    assert not any(b"made-up-token" in path.read_bytes() for path in laptop.home.rglob("*") if path.is_file())
    for path in (laptop.home / name for name in FILES[client]):
        assert parse(path) and path.stat().st_mode & 0o777 == (0o644 if SAVED[saved] else 0o600)
        assert path.read_bytes().count(b"\r\n") == (path.read_bytes().count(b"\n") if saved == "windows" else 0)

    again = json.loads(laptop.karsa("mcp", "install", client, "--json", **variables).stdout)
    assert [file["changed"] for file in again["files"]] == [False, False] and contents(laptop) == installed

    laptop.karsa("mcp", "install", client, "--host", "elsewhere")
    assert server_in(laptop, client)["env"] == {"KARSA_HOST": "elsewhere"}
    hooks = (laptop.home / FILES[client][1]).read_text()
    assert "ann@server" not in hooks and hooks.count("elsewhere") == hooks.count(" mcp hook ") > 0

    for _ in range(2):
        laptop.karsa("mcp", "install", client, "--uninstall")
        assert contents(laptop) == before


@pytest.mark.parametrize("installs_again", [False, True])
def test_changes_made_since_are_kept(laptop, client, installs_again):
    def changed(text):
        return text.replace('"x"', '"y"').replace("mine", "ours")

    paths = write_settings(laptop, client)
    wanted = [changed(path.read_text()) for path in paths]
    laptop.karsa("mcp", "install", client)
    for path in paths:
        path.write_text(changed(path.read_text()))
    if installs_again:
        laptop.karsa("mcp", "install", client, "--host", "elsewhere")
    laptop.karsa("mcp", "install", client, "--uninstall")
    assert [path.read_text() for path in paths] == wanted


def test_additions_to_karsas_own_entry_survive_a_repeat(laptop):
    laptop.karsa("mcp", "install", "codex")
    config = laptop.home / ".codex/config.toml"
    config.write_text(config.read_text() + '[mcp_servers.karsa.tools.send]\napproval_mode = "approve"\n[tui]\na = 1\n')
    laptop.karsa("mcp", "install", "codex", "--host", "elsewhere")
    assert server_in(laptop, "codex")["tools"] == {"send": {"approval_mode": "approve"}}
    laptop.karsa("mcp", "install", "codex", "--uninstall")
    assert config.read_text() == "[tui]\na = 1\n"


@pytest.mark.parametrize(
    "name, text, cause",
    [
        (".codex/hooks.json", '{\n"hooks": {},\n}', "line 3 is not valid JSON"),
        (".codex/hooks.json", "[]", "does not hold a JSON object"),
        (".codex/hooks.json", '{"hooks": {"Stop": "x"}}', "`hooks.Stop` is not an array"),
        (".codex/config.toml", "a = 1\na = 2\n", "line 2 is not valid TOML"),
        (".codex/config.toml", "mcp_servers = { other = { command = 'x' } }\n", "[mcp_servers.NAME] heading"),
        (".codex/config.toml", "[mcp_servers.karsa]\nurl = 'x'\n", "another MCP server by the name karsa"),
    ],
)
def test_a_bad_file_leaves_all_as_it_was(laptop, name, text, cause):
    path = laptop.write(name, text.encode())
    before = contents(laptop)
    refusal = laptop.karsa("mcp", "install", "codex", code=1).stderr
    assert str(path) in refusal and cause in refusal and contents(laptop) == before


def test_links_moved_folders_and_read_only_files(laptop):
    kept = laptop.write("dotfiles/settings.json", b"{}\n")
    laptop.user.sh("mkdir ~/moved; ln -s ../dotfiles/settings.json ~/moved/")
    moved = {"CLAUDE_CONFIG_DIR": str(laptop.home / "moved")}
    kept.chmod(0o444)
    assert "read-only" in laptop.karsa("mcp", "install", "claude-code", code=1, **moved).stderr
    kept.chmod(0o644)
    laptop.karsa("mcp", "install", "claude-code", **moved)
    assert (laptop.home / "moved/settings.json").is_symlink() and "Stop" in parse(kept)["hooks"]
    assert "karsa" in parse(laptop.home / "moved/.claude.json")["mcpServers"]


def test_print_changes_nothing(laptop):
    before = contents(laptop)
    server = json.loads(laptop.karsa("mcp", "install", "zed", "--print", KARSA_HOST="server").stdout)["mcpServers"]
    assert (server["karsa"]["args"], server["karsa"]["env"]) == (["mcp", "--client", "zed"], {"KARSA_HOST": "server"})
    assert "[mcp_servers.karsa]" in laptop.karsa("mcp", "install", "codex", "--print").stdout
    assert "--print" in laptop.karsa("mcp", "install", "zed", code=2).stderr
    assert contents(laptop) == before
