"""What the sweep's cases work on: callers of each kind, and the things that `{name}` stands for in a case."""

import base64
import io
import json
import re
import subprocess
import threading
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

from hooks import add_fn, subscribe, typescript
from karsa import KEY, User, wait_until
from model import Model
from PIL import Image

CALLER = ["/usr/bin/python3", "-c", (Path(__file__).parent / "caller.py").read_text()]
SKILL = "---\nname: {}\ndescription: Use it to release.\n---\nTag, then build.\n"
numbers = count(1)


class Refused(Exception):
    pass


class Caller:
    def __init__(self, words, options):
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self.process = subprocess.Popen(words, text=True, **streams, **options)

    def ask(self, *request):
        """Returns the milliseconds and the result."""
        print(json.dumps(request), file=self.process.stdin, flush=True)
        spent, result, error = json.loads(self.process.stdout.readline() or '[0, 0, "the caller has ended"]')
        if error:
            raise Refused(error)
        return spent, result

    def call(self, method, /, **params):
        return self.ask("RPC", f"karsa/{method}", params)[1]

    def close(self):
        if self.process.poll() is None:
            self.process.communicate()


class Agreeable(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_POST = do_GET

    def log_message(self, *_):
        pass


class World:
    """A property gives a new thing each time, and a cached one the same. `tidy` undoes what would pile up."""

    def __init__(self, me):
        self.me, self.call, self.undoing, self.callers = me, me.call, [], []
        self.project, self.login = me.slug, me.user.name
        for handle in ("worker", "resting"):
            me.run("agent", "create", handle, "--app", "command")
            me.run("agent", "stop", handle)  # so that what is sent to it starts no turn beside the next case
        me.call("sqldb/exec", sql="CREATE TABLE orders (n)")
        me.call("collection/create", frontmatter={"slug": "note"})

    def fill(self, value):
        if isinstance(value, dict):
            return {key: self.fill(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill(item) for item in value]
        if isinstance(value, str):
            return re.sub(r"\{(\w+)\}", lambda found: str(getattr(self, found[1])), value)
        return value

    def later(self, method, /, **params):
        self.undoing.append((method, params))

    def tidy(self):
        while self.undoing:
            method, params = self.undoing.pop()
            # It may be refused: the case itself may have deleted the thing.
            self.me.post(json.dumps({"method": f"karsa/{method}", "params": params}))

    def rest(self):
        wait_until(lambda: not self.call("run/list", q="status = 'running' and trigger != 'exec'"), 120)

    def close(self):
        while self.callers:
            self.callers.pop().close()
        self.me.instance.stop()

    def caller(self, words=CALLER, user=None, base="", **variables):
        variables |= {"KARSA_SOCKET": str(self.me.instance.socket), "BASE": base}
        self.callers.append(Caller(words, {"cwd": self.me.path, **(user or self.me.user).options(**variables)}))
        return self.callers[-1]

    def inside(self, agent):
        return self.caller(["karsa", "agent", "exec", agent, "--", *CALLER])

    def create(self, collection, body=None, **frontmatter):
        return self.call(f"{collection}/create", frontmatter=frontmatter, body=body)["id"]

    def doomed(self, method, name=None, **params):
        """A name whose bearer is removed afterwards."""
        name = name or self.name
        self.later(method, id=name, **params)
        return name

    def written(self, name, text):
        self.me.user.sh(f"mkdir -p \"$(dirname '{name}')\"; cat > '{name}' <<'END'\n{text}\nEND", self.me.user.home)
        return self.me.user.home / name

    def latest(self, collection, q=""):
        return self.call(f"{collection}/list", q=q, order="-_created_at", limit=1)[0]["id"]

    person = cached_property(lambda self: self.caller(base=self.me.base()))
    root = cached_property(lambda self: self.caller(user=User("root")))
    agent = cached_property(lambda self: self.inside("worker"))
    guest = cached_property(lambda self: self.new_guest)
    stranger = property(lambda self: self.caller(KARSA_TOKEN=self.link))

    name = property(lambda self: f"name{next(numbers)}")
    agent_name = property(lambda self: self.doomed("user/delete"))
    app_name = property(lambda self: self.doomed("app/remove", with_agents=True))
    workspace_name = property(lambda self: self.doomed("workspace/remove", discard=True))
    busy_agent = cached_property(lambda self: self.call("user/get", id="agent1")["id"])
    busy_chat = cached_property(lambda self: self.latest("chat", "title = 'chat 1'"))
    message = cached_property(lambda self: self.latest("message"))
    run = cached_property(lambda self: self.new_run)
    task = cached_property(lambda self: self.new_task)
    chat = cached_property(lambda self: self.new_chat)
    notification = cached_property(lambda self: self.latest("notification"))
    card = cached_property(lambda self: self.latest("approval"))
    secret = cached_property(lambda self: self.new_secret)
    file = cached_property(lambda self: self.new_file)
    fn = cached_property(lambda self: self.new_fn)
    subscriber = cached_property(lambda self: self.new_subscriber)
    ingress = cached_property(lambda self: self.new_ingress)
    connection = cached_property(lambda self: self.new_connection)
    skill = cached_property(lambda self: self.new_skill)
    note = cached_property(lambda self: self.new_note)
    memory = cached_property(lambda self: self.new_memory)
    review = cached_property(lambda self: self.new_review)
    rule = cached_property(lambda self: self.new_rule)
    colleague = cached_property(lambda self: User.new().name)
    image_post = cached_property(lambda self: self.call("channel/send-image", **self.fill(IMAGE))["id"])
    code = typescript("return input")
    fn_file = cached_property(lambda self: self.written("echo.ts", self.code))
    skill_text = property(lambda self: SKILL.format(self.name))
    skill_folder = cached_property(lambda self: self.written("release/SKILL.md", SKILL.format("release")).parent)
    new_path = property(lambda self: self.me.user.home / self.name)
    link = property(lambda self: self.call("chat/link", id="ops")["link"])

    new_task = property(lambda self: self.create("task", title="Tidy up"))
    new_series = property(
        lambda self: self.create(
            "task", title="A", status="ready", when="2099-01-05T09:00:00Z", repeat="FREQ=WEEKLY", assignee_id="resting"
        )
    )
    failed_task = property(lambda self: self.create("task", title="Tidy up", status="failed", assignee_id="resting"))
    new_chat = property(lambda self: self.create("chat", title="Builds"))
    new_message = property(lambda self: self.create("message", "Noted.", chat_id=self.chat, to=["resting"]))
    new_note = property(lambda self: self.create("note", title="Noted"))
    new_memory = property(lambda self: self.create("memory", f"It is {self.name}.", user_id="resting"))
    new_collection = property(lambda self: self.create("collection", slug=self.name))
    new_connection = property(lambda self: self.create("connection", _slug=self.name, base_url=self.url))
    new_agent = property(lambda self: self.create("user", _slug=self.agent_name, wake=self.wake))
    new_workspace = property(lambda self: self.create("workspace", _slug=self.workspace_name))
    new_secret = property(lambda self: self.call("secret/create", frontmatter={"title": "key"}, value=KEY)["id"])
    new_file = property(lambda self: self.me.json("file", "put", self.fn_file)["id"])
    new_fn = property(lambda self: add_fn(self.me, self.name, "return input"))
    new_subscriber = property(lambda self: subscribe(self.me, "shop/refund", fn=self.fn))
    new_ingress = property(lambda self: self.call("ingress/create", display_name="Shop")["id"])
    new_skill = property(lambda self: self.call("skill/add", text=self.skill_text)["id"])
    new_review = property(lambda self: self.call("review/add", text="Why?", workspace=self.workspace)["id"])
    new_app = property(lambda self: self.call("package/install", package="@karsa/shell", **{"as": self.app_name})["id"])
    new_project = property(lambda self: self.create("project", path=str(self.new_folder)))
    new_grant = property(lambda self: self.call("access/grant", **self.fill(GRANT))["id"])
    new_question = property(lambda self: self.card_for("question/ask", text=f"Is it {self.name}?"))
    new_card = property(lambda self: self.card_for("agent/request-access", hosts=[f"{self.name}.invalid"]))
    wake = cached_property(lambda self: self.call("user/get", id="worker")["frontmatter"]["wake"])

    @cached_property
    def url(self):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Agreeable)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_address[1]}"

    @cached_property
    def image(self):
        Image.new("RGB", (64, 64)).save(png := io.BytesIO(), "PNG")
        return base64.b64encode(png.getvalue()).decode()

    @cached_property
    def image_file(self):
        self.me.user.sh(f"echo {self.image} | base64 -d > image.png", self.me.user.home)
        return self.me.user.home / "image.png"

    @cached_property
    def workspace(self):
        self.create("workspace", _slug="fix")
        return "fix"

    @cached_property
    def harness(self):
        """Disabled, so that its CLI is not needed."""
        return self.call("package/install", package="@karsa/claude-code", config={"base_url": Model(KEY).url})["id"]

    @property
    def new_notifier(self):
        return self.me.json("notify", "add", f"{self.url}/{self.name}", "--kind", "webhook")["id"]

    def drop_notifiers(self):
        for notifier in self.call("notifier/list"):
            self.call("notifier/delete", id=notifier["id"])

    @property
    def new_folder(self):
        folder = self.new_path
        self.me.user.sh(f"git init -q {folder}")
        self.doomed("project/delete", folder.name)
        return folder

    @property
    def new_run(self):
        self.me.ask("@shell", f"echo {self.name} > b.txt")
        self.rest()
        return self.latest("run", "trigger = 'chat'")

    @property
    def live_run(self):
        self.inside("resting").call("server/status")
        return self.latest("run")

    @property
    def new_guest(self):
        self.member = self.name
        link = self.link
        joined = self.caller(KARSA_TOKEN=link).call("channel/join", link=link, name=self.member)
        return self.caller(KARSA_TOKEN=joined["token"])

    @property
    def new_member(self):
        assert self.new_guest
        return self.member

    @property
    def claimed(self):
        self.call("channel/event", channel="ops", kind="claim", subject=(subject := self.name))
        return subject

    @property
    def invited(self):
        self.call("member/add", login=self.colleague)
        return self.colleague

    @property
    def outsider(self):
        self.later("member/remove", id=self.colleague)
        return self.colleague

    def card_for(self, method, **params):
        self.agent.call(method, **params)
        return self.latest("approval", "status = 'pending'")

    def reject_cards(self):
        self.me.run("approvals", "reject", "--all", "--yes", code=None)

    @property
    def new_rule(self):
        self.call("approval/decide", id=self.new_card, decision="never")
        return self.latest("rule")

    @property
    def new_agent_file(self):
        self.call("agent-file/put", agent="worker", path=(path := f"docs/{self.name}.md"), text="Be brief.")
        return path

    @property
    def new_handoff(self):
        return self.call("agent/handoff", to="@worker", summary="Half of it is done.")["id"]

    @property
    def mail(self):
        return self.agent.call("agent/send", to=f"@{self.login}", text=f"Is it {self.name}?")["id"]

    def write_to_agent(self):
        self.call("agent/send", to="@worker", text=f"It is {self.name}.", kind="note")

    def pick_key(self):
        self.call("app/set-key", id=self.harness, env="ANTHROPIC_API_KEY", secret=self.secret)

    @property
    def held_memory(self):
        self.call("event/create", type="karsa/ext/news")
        (marked := self.inside("command")).call("event/list", type="karsa/ext/news")
        memory = marked.call("memory/create", frontmatter={}, body=f"It is {self.name}.")
        marked.close()
        return memory["id"]

    def edit(self):
        self.me.user.sh(f"echo {self.name} >> a.txt", self.me.path)

    @cached_property
    def worked_in(self):
        self.create("workspace", _slug="landing")
        return "landing"

    def commit_in_workspace(self):
        line = f"echo {self.name} > c.txt; karsa commit -m More"
        self.me.run("agent", "exec", "worker", "--workspace", self.worked_in, "--", "sh", "-ec", line)

    def resume(self):
        self.call("server/resume")
        self.__dict__.pop("agent", None)  # a pause has ended its sandbox

    def unarchive(self):
        self.call("chat/archive", id="ops", undo=True)

    def dismiss_spawned(self):
        for agent in self.call("user/list", q="_spawned_by is not null"):
            self.call("user/delete", id=agent["id"])

    @property
    def spawned(self):
        self.call("agent/spawn", role=(role := self.name), task="Look.", harness="command")
        self.rest()
        return self.inside(role)


IMAGE = {"channel": "ops", "name": "a.png", "data": "{image}"}
GRANT = {"name": "{name}", "projects": ["{project}"], "scopes": ["observe"], "expires_in_hours": 1}
