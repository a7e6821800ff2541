"""Real Karsa instances and real users, for the system tests and the benchmarks. Use it under `isolate`."""

import itertools
import json
import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import time
from functools import cache
from http.client import HTTPConnection
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KARSA_BUILD", SOURCE / "build"))
SCRATCH = Path(os.environ.get("KARSA_SCRATCH", "/nonexistent"))
KEY = "sk-made-up-7f3a9c1e5b2d8046"
HARNESSES = ["claude-code", "codex", "opencode"]
numbers = itertools.count(1)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return result


def copy_programs(folder):
    for name in ("bin", "share"):
        shutil.copytree(BUILD / name, folder / name)
    return folder


@cache
def programs():
    """A copy of the build that every user can reach."""
    return copy_programs(SCRATCH / "programs")


def processes():
    """(pid, parent, uid, command line) of every live process."""
    for entry in Path("/proc").glob("[0-9]*"):
        try:
            status = dict(line.split(":", 1) for line in (entry / "status").read_text().splitlines())
            words = (entry / "cmdline").read_bytes().decode(errors="replace").split("\0")
        except OSError:
            continue
        if status["State"].split()[0] != "Z":
            yield int(entry.name), int(status["PPid"]), int(status["Uid"].split()[0]), " ".join(words).strip()


def running(text):
    return [pid for pid, _, _, line in processes() if text in line]


class User:
    def __init__(self, name):
        entry = pwd.getpwnam(name)
        self.name, self.uid, self.gid, self.home = name, entry.pw_uid, entry.pw_gid, Path(entry.pw_dir)

    @staticmethod
    def new(member=True, name=None):
        name = name or f"user{next(numbers)}"
        (SCRATCH / "home").mkdir(exist_ok=True)
        subprocess.run(["groupadd", "--force", "--system", "karsa"], check=True)
        subprocess.run(
            [
                "useradd",
                "--no-log-init",
                "--create-home",
                "--home-dir",
                SCRATCH / "home" / name,
                *(["--groups", "karsa"] if member else []),
                name,
            ],
            check=True,
        )
        user = User(name)
        user.home.chmod(0o700)
        return user

    def options(self, **variables):
        return {
            "user": self.uid,
            "group": self.gid,
            "extra_groups": [],
            "env": {"PATH": f"{programs()}/bin:/usr/local/bin:/usr/bin:/usr/sbin", "HOME": str(self.home), **variables},
        }

    def sh(self, script, cwd="/"):
        return subprocess.run(
            ["sh", "-ec", script], cwd=cwd, check=True, text=True, stdout=subprocess.PIPE, **self.options()
        ).stdout

    def connect(self, path, kind=socket.SOCK_STREAM):
        """The peer of a Unix socket sees the effective uid that made the connection."""
        connection = socket.socket(socket.AF_UNIX, kind)
        os.setegid(self.gid)
        os.seteuid(self.uid)
        try:
            connection.connect(str(path))
        finally:
            os.seteuid(0)
            os.setegid(0)
        connection.settimeout(120)
        return connection


class Instance:
    def __init__(self, settings="", build=None):
        self.root = SCRATCH / f"instance{next(numbers)}"
        self.build = build or programs()
        self.socket = self.root / "run/karsa.sock"
        (self.root / "etc").mkdir(parents=True)
        (self.root / "etc/karsa.conf").write_text(settings)

    def control(self, verb, check=True):
        result = subprocess.run(
            [self.build / "bin/karsa", verb, "--root", self.root], text=True, capture_output=True, timeout=60
        )
        assert not check or result.returncode == 0, result.stderr
        return result

    def start(self):
        self.control("start")
        return self

    def stop(self):
        self.control("stop")
        reports = re.findall(r".*(?:Sanitizer|runtime error:)(?:.*\n){1,60}", self.log())
        assert not reports, "\n".join(reports[:10])

    def pid_of(self, program):
        supervisor = int((self.root / "run/karsa.pid").read_text())
        return next((pid for pid, parent, _, line in processes() if parent == supervisor and program in line), None)

    def crash(self, program="karsad"):
        """Kills it, and waits for the one that takes its place."""
        pid = self.pid_of(program)
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: self.pid_of(program) not in (pid, None))

    def log(self):
        return (self.root / "karsa.log").read_text()

    def keyring_items(self):
        def search():
            result = subprocess.run(
                ["secret-tool", "search", "--all", "xdg:schema", "karsa.Secret"],
                capture_output=True,
                text=True,
                user="_karsa",
                group="_karsa",
                env={"DBUS_SESSION_BUS_ADDRESS": f"unix:path={self.root}/run/keyring.sock"},
            )
            return result.returncode == 0 and result

        # The first connection starts the bus, and the keyring joins it a moment later.
        found = wait_until(search).stdout.splitlines()
        values = [line.split(" = ")[1] for line in found if line.startswith(("label", "secret"))]
        return dict(zip(values[::2], values[1::2]))


class RpcError(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code, self.message, self.reason = error["code"], error["message"], error["data"]["reason"]


class Client:
    """One person on one instance, through the CLI or the socket."""

    def __init__(self, instance, user):
        self.instance, self.user, self.path, self.slug = instance, user, Path("/"), None

    def options(self):
        return {"cwd": self.path, **self.user.options(KARSA_SOCKET=str(self.instance.socket))}

    def start(self, *words, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(["karsa", *map(str, words)], **(self.options() | streams | options))

    def run(self, *words, input="", code=0):
        result = subprocess.run(
            ["karsa", *map(str, words)], input=input, text=True, capture_output=True, timeout=180, **self.options()
        )
        assert code is None or result.returncode == code, (result.returncode, result.stdout, result.stderr)
        return result

    def json(self, *words, **options):
        return json.loads(self.run("--json", *words, **options).stdout)

    def http(self):
        connection = HTTPConnection("karsa")
        connection.sock = self.user.connect(self.instance.socket)
        return connection

    def base(self):
        return f"/project/{self.slug}" if self.slug else ""

    def post(self, body, headers=None):
        connection = self.http()
        connection.request("POST", self.base() + "/rpc", body, headers or {})
        reply = json.load(connection.getresponse())
        connection.close()
        return reply

    def call(self, method, /, **params):
        reply = self.post(json.dumps({"method": f"karsa/{method}", "params": params}))
        if "error" in reply:
            raise RpcError(reply["error"])
        return reply["result"]

    def add_project(self, setup="true", folder=None):
        self.path = folder or self.user.home / f"code/shop{next(numbers)}"
        self.user.sh(f"mkdir -p '{self.path}'; cd '{self.path}'; git init -q; {setup}")
        self.project = self.json("project", "add", ".")
        self.slug = self.project["frontmatter"]["_slug"]
        return self

    def install(self, app, model=None, key=KEY, settings=()):
        if model:
            settings = [f"base_url={model.url}{'' if app == 'claude-code' else '/v1'}", *settings]
        self.run("app", "install", app, *(word for setting in settings for word in ("--set", setting)))
        if model and key:
            self.secret = self.run("secret", "create", "--title", app, "--value", input=key + "\n").stdout.strip()
            variable = "ANTHROPIC_API_KEY" if app == "claude-code" else "OPENAI_API_KEY"
            self.run("app", "set-key", app, "--env", variable, "--secret", self.secret)
        return self

    def ask(self, *words):
        return self.run("ask", *words).stdout.rstrip("\n")

    def ask_and_fail(self, *words):
        result = self.run("ask", *words, code=1)
        assert result.stdout == ""
        return result.stderr

    def inside(self, script, agent="@shell", **options):
        return self.run("agent", "exec", agent, "--", "bash", "-c", script, **options)

    def runs(self):
        return [run["frontmatter"] | {"id": run["id"]} for run in self.call("run/list")]

    def messages(self):
        return [
            message["frontmatter"] | {"id": message["id"], "body": message["body"]}
            for message in self.call("message/list")
        ]
