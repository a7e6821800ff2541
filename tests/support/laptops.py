"""Guests' machines: an MCP client for `karsa mcp`, the real harnesses outside any sandbox, and a real sshd."""

import itertools
import json
import platform
import queue
import re
import socket
import subprocess
import textwrap
import threading
from functools import cache

from karsa import KEY, SCRATCH, SOURCE, User, numbers, running, wait_until
from registry import archive_of, pinned

TAG = re.compile(r"<(outside-\w+)>\n(.*)\n</\1>", re.S)


class ToolError(Exception):
    def __init__(self, text):
        super().__init__(text)
        self.reason = text.split(":")[0]


def unfenced(text):
    return found[2] if (found := TAG.search(text)) else text


class Peer:
    """A program that speaks JSON-RPC on its standard streams, one message a line."""

    def __init__(self, words, **options):
        self.process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options)
        self.ids, self.lines, self.replies = itertools.count(1), queue.Queue(), {}
        threading.Thread(target=lambda: [self.lines.put(line) for line in self.process.stdout], daemon=True).start()

    def write(self, line):
        print(line, file=self.process.stdin, flush=True)

    def notify(self, method, **params):
        self.write(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}))

    def start(self, method, **params):
        number = next(self.ids)
        self.write(json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params}))
        return number

    def reply(self, number):
        while number not in self.replies:
            message = json.loads(self.lines.get(timeout=60))
            self.replies[message.get("id")] = message
        return self.replies.pop(number)

    def ask(self, method, **params):
        return self.reply(self.start(method, **params))

    def close(self):
        self.process.stdin.close()
        assert self.process.wait(10) == 0


class Mcp(Peer):
    def begin(self, tool, /, **arguments):
        return self.start("tools/call", name=tool, arguments=arguments)

    def text(self, number):
        result = self.reply(number)["result"]
        if result["isError"]:
            raise ToolError(result["content"][0]["text"])
        return result["content"][0]["text"]

    def result(self, number):
        return json.loads(unfenced(self.text(number)))

    def call(self, tool, /, **arguments):
        return self.result(self.begin(tool, **arguments))


@cache
def harness_program(app):
    cli, folder = pinned()[app], SCRATCH / "guest-programs" / app
    folder.mkdir(parents=True)
    subprocess.run(["tar", "--extract", "--no-same-owner", "--file", archive_of(cli), "-C", folder], check=True)
    inside = "claude" if app == "claude-code" else f"vendor/{platform.machine()}-unknown-linux-musl/bin/codex"
    return folder / "package" / inside


class Laptop:
    """An account outside group karsa, with a working folder."""

    def __init__(self, **variables):
        self.user, self.variables = User.new(member=False), variables
        self.home, self.folder = self.user.home, self.user.home / "work"
        self.user.sh("mkdir -p ~/work/inner")

    def options(self, cwd=None, **variables):
        return {"cwd": cwd or self.folder, **self.user.options(**(self.variables | variables))}

    def write(self, name, content):
        script = 'mkdir -p "$(dirname "$0")"; cat > "$0"'
        subprocess.run(["sh", "-ec", script, self.home / name], input=content, check=True, **self.options())
        return self.home / name

    def karsa(self, *words, input="", code=0, **options):
        result = subprocess.run(
            ["karsa", *words], input=input, text=True, capture_output=True, timeout=60, **self.options(**options)
        )
        assert result.returncode == code, result.stderr
        return result

    def mcp(self, client="claude-code", *words, **options):
        return Mcp(["karsa", "mcp", "--client", client, *words], **self.options(**options))

    def hook(self, name, client="claude-code", **event):
        result = self.karsa("mcp", "hook", client, input=json.dumps({"hook_event_name": name, **event}))
        assert result.stderr == ""
        return json.loads(result.stdout) if result.stdout else None

    def start_harness(self, app, model, prompt):
        """Starts one turn. Karsa's variables are left out: the harness has only what was installed."""
        if app == "claude-code":
            words = ["-p", "--allowedTools", "Bash,mcp__karsa"]
            variables = {
                "ANTHROPIC_BASE_URL": model.url,
                "ANTHROPIC_API_KEY": KEY,
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "ENABLE_TOOL_SEARCH": "false",
            }
        else:
            words = ["exec", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox", "-"]
            variables = {"MODEL_KEY": KEY}
        with self.write("prompt", prompt.encode()).open() as stdin:
            return subprocess.Popen(
                [harness_program(app), *words],
                stdin=stdin,
                stdout=subprocess.PIPE,
                text=True,
                cwd=self.folder,
                **self.user.options(**variables),
            )

    def turn(self, app, model, prompt):
        return finish(self.start_harness(app, model, prompt))

    def configure_codex(self, model):
        settings = f"""
            model = "scripted"
            model_provider = "scripted"
            features = {{ plugins = false, apps = false }}
            [model_providers.scripted]
            name = "scripted"
            base_url = "{model.url}/v1"
            env_key = "MODEL_KEY"
            """
        self.write(".codex/config.toml", textwrap.dedent(settings).encode())

    def trust_codex_hooks(self):
        """Does what a person does under /hooks."""
        codex = Peer([harness_program("codex"), "app-server"], cwd=self.folder, **self.user.options())
        codex.ask("initialize", clientInfo={"name": "test", "version": "1"})
        hooks = codex.ask("hooks/list")["result"]["data"][0]["hooks"]
        trust = {hook["key"]: {"trusted_hash": hook["currentHash"]} for hook in hooks}
        edit = {"keyPath": "hooks.state", "mergeStrategy": "upsert", "value": trust}
        assert codex.ask("config/batchWrite", edits=[edit])["result"]["status"] == "ok"
        codex.close()


def finish(turn):
    output, _ = turn.communicate(timeout=120)
    assert turn.returncode == 0, output
    return output


def recipe(marker):
    """The block of docs/guest-setup.md that has this text."""
    blocks = re.findall(r"(?:^    .*\n)+", (SOURCE / "docs/guest-setup.md").read_text(), re.M)
    [block] = [textwrap.dedent(block) for block in blocks if marker in block]
    return block


class Sshd:
    """An sshd on loopback, with the tunnel-only account that the docs describe."""

    def __init__(self, instance):
        self.account, self.folder = f"tunnel{next(numbers)}", SCRATCH / f"sshd{next(numbers)}"
        self.instance = instance
        self.folder.mkdir()
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.follow(recipe("useradd"))
        self.follow("ssh-keygen -q -N '' -t ed25519 -f host_key; mkdir -p /run/sshd")
        own = f"ListenAddress 127.0.0.1:{self.port}\nHostKey {self.folder}/host_key\nPidFile none\nUsePAM yes\n"
        (self.folder / "config").write_text(own + self.adapted(recipe("Match User")))
        self.log = self.folder / "log"
        self.process = subprocess.Popen(["/usr/sbin/sshd", "-D", "-f", self.folder / "config", "-E", self.log])
        wait_until(lambda: self.log.exists() and "Server listening" in self.log.read_text())

    def adapted(self, text):
        return text.replace("karsa-guest", self.account).replace("/run/karsa/karsa.sock", str(self.instance.socket))

    def follow(self, script):
        subprocess.run(["sh", "-ec", self.adapted(script)], cwd=self.folder, check=True)

    def admit(self, laptop):
        laptop.user.sh("mkdir -m 700 ~/.ssh; ssh-keygen -q -N '' -t ed25519 -f ~/.ssh/id_ed25519")
        laptop.write(".ssh/config", f"Host server\nHostName 127.0.0.1\nPort {self.port}\n".encode())
        laptop.write(".ssh/known_hosts", b"[127.0.0.1]:%d " % self.port + (self.folder / "host_key.pub").read_bytes())
        (self.folder / "guest.pub").write_bytes((laptop.home / ".ssh/id_ed25519.pub").read_bytes())
        self.follow(recipe("guest.pub"))
        laptop.variables["KARSA_HOST"] = f"{self.account}@server"
        return laptop

    def stop(self):
        self.process.terminate()
        self.process.wait()
        for pid in running(f": {self.account}"):
            subprocess.run(["kill", str(pid)], stderr=subprocess.DEVNULL)
        wait_until(lambda: not running(f": {self.account}"))
