"""Apps from manifests, the keys picked for them, and the masking of their values."""

import json
import re
import shlex
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from karsa import KEY, SOURCE, Client, RpcError, User, wait_until

EXAMPLE = SOURCE / "docs/examples/link-checker"
COMMIT = "git add .; git -c user.name=Owner -c user.email=owner@example.invalid commit -qm version"
TOKEN = "tok-made-up-5d1e8c3a"
TELLER = {
    "id": "teller",
    "summary": "Tells its key.",
    "keys": {"TELLER_TOKEN": {"for": "fns"}},
    "fns": {"tell": {"file": "tell.sh"}},
}
TELL = '#!/bin/sh\necho "has $TELLER_TOKEN" >&2\necho "[\\"$TELLER_TOKEN\\", ${#TELLER_TOKEN}]"\n'


@pytest.fixture
def site():
    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            self.send_response(200 if (self.path, self.headers["Authorization"]) == ("/up", f"Bearer {TOKEN}") else 404)
            self.end_headers()

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield f"localhost:{server.server_address[1]}"
    server.shutdown()


def folder_with(me, manifest, **files):
    folder = me.user.home / "app"
    me.user.sh(f"mkdir -p {folder}")
    for name, text in {"manifest.json": json.dumps(manifest), **files}.items():
        (folder / name).write_text(text)
    return folder


def store(me, value, *options):
    return me.run("secret", "create", "--title", "a key", *options, input=value).stdout.strip()


def with_teller(me):
    me.run("app", "install", folder_with(me, TELLER, **{"tell.sh": TELL}))
    secret = store(me, TOKEN)
    assert "can read it" in me.run("app", "set-key", "teller", "--env", "TELLER_TOKEN", "--secret", secret).stdout
    me.run("app", "enable", "teller")
    return secret


def test_the_example_installs_from_a_git_url_and_works(me, site):
    source = me.user.home / "link-checker"
    shutil.copytree(EXAMPLE, me.user.home / "copy")
    me.user.sh(f"cp -r ~/copy {source}; cd {source}; git init -q; {COMMIT}")
    shown = me.run("app", "install", f"file://{source}").stdout
    assert all(part in shown for part in ("LINK_CHECKER_TOKEN", "every 1h", "notification/create", "It is disabled"))
    assert me.call("fn/list") == [] and "--set site=" in me.run("app", "check", "link-checker", code=1).stdout
    me.run("app", "check", "link-checker", "--json", code=1)
    me.run("app", "configure", "link-checker", "--set", f"site=http://{site}", "--set", "patience_seconds=5")
    me.run("app", "set-key", "link-checker", "--env", "LINK_CHECKER_TOKEN", "--secret", store(me, TOKEN))
    me.run("fn", "network", "--allow", site)
    me.run("app", "enable", "link-checker")
    me.run("app", "check", "link-checker")

    def statuses():
        return [link["frontmatter"].get("status") for link in me.call("link/list")]

    me.call("link/create", frontmatter={"url": f"http://{site}/up"})
    wait_until(lambda: statuses() == [200])
    me.run("app", "disable", "link-checker")
    me.call("link/create", frontmatter={"url": f"http://{site}/down"})
    assert "is disabled" in me.run("fn", "call", "link-checker-check", code=1).stderr and statuses() == [200, None]
    me.run("app", "enable", "link-checker")
    assert wait_until(lambda: me.call("notification/list"))[0]["frontmatter"]["title"].endswith("/down gives 404")

    assert "up to date" in me.run("app", "upgrade", "link-checker").stdout
    me.user.sh(f"sed -i s/gives/answers/ check.mjs; {COMMIT}", source)
    assert me.json("app", "upgrade", "link-checker")["enabled"] and "answers" in me.call("fn/list")[0]["body"]
    me.user.sh(f"""sed -i 's|"notification/create"|&, "sqldb/exec"|' manifest.json; {COMMIT}""", source)
    assert "sqldb/exec" in me.run("app", "upgrade", "link-checker").stdout
    assert not me.call("app/check", id="link-checker")["enabled"]

    me.run("app", "remove", "link-checker", "--yes")
    assert me.call("fn/list") == [] and len(me.call("subscriber/list")) == 2 and statuses() == [200, 404]


def test_the_bundle_in_the_docs_answers_with_its_own_key(me, tools, model):
    manifest = json.loads(re.findall(r"```json\n(.*?)```", (SOURCE / "docs/apps.md").read_text(), re.S)[-1])
    folder = folder_with(me, manifest)
    (folder / "manifest.json").write_bytes(
        b"\xef\xbb\xbf" + json.dumps(manifest, indent=1).replace("\n", "\r\n").encode()
    )
    shown = me.run("app", "install", folder, "--set", f"base_url={model.url}/v1", "--set", "model=acme-coder-1").stdout
    assert "ACME_API_KEY" in shown and "OPENAI_API_KEY" not in shown
    me.run("app", "set-key", "opencode-acme", "--env", "ACME_API_KEY", "--secret", store(me, KEY))
    me.run("app", "enable", "opencode-acme")
    assert me.ask("SAY{from acme}") == "from acme" and model.requests[-1]["body"]["model"] == "acme-coder-1"
    shown = me.run("app", "show", "opencode-acme").stdout
    assert ", on this machine" in shown and "@opencode-acme" in shown
    assert me.json("app", "install", "opencode-acme", "--as", "second")["keys"]["ACME_API_KEY"].startswith("secret_")


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"sumary": "x"}, "unknown field `sumary`"),
        ({"id": "codex"}, "Karsa ships an app called codex"),
        ({"includes": ["codex", "opencode"]}, "two harnesses"),
        ({"includes": ["nothing"]}, "does not ship"),
        ({"keys": {"LD_PRELOAD": {"for": "everything"}}}, "must be one of"),
        ({"subscribers": [{"fn": "other"}]}, "one of `fns`"),
        ({"fns": {"tell": {"file": "../.profile"}}}, "leads out of"),
        ({"cli": {"any": {"package": "git+ssh://x@1", "integrity": "sha512-a", "program": "x"}}}, "an npm package"),
    ],
)
def test_a_wrong_manifest_installs_nothing(me, change, cause):
    assert cause in me.run("app", "install", folder_with(me, TELLER | change, **{"tell.sh": TELL}), code=1).stderr
    assert len(me.call("app/list")) == 1


MANY_OPS = ["task/list"] * 60
BOT = {
    "id": "bot",
    "summary": "A harness.",
    "includes": ["acp"],
    "acp": {"args": ["--acp"]},
    "login": {"command": "true"},
    "fns": {"tell": {"file": "tell.sh", "permissions": {"ops": MANY_OPS}}},
    "subscribers": [{"fn": "tell", "matches": [{"type": "shop/paid", "attrs": {"till": "one"}}]}],
    "collections": [{"slug": "sale"}],
}


@pytest.mark.parametrize(
    "change, shown",
    [
        ({"acp": {"args": ["--yolo"]}}, "--yolo"),
        ({"acp": {"env": {"NODE_OPTIONS": "-r more"}}}, "NODE_OPTIONS"),
        ({"acp": {"files": {"start.sh": "# one\ntwo"}}}, r"# one\ntwo"),
        ({"login": {"command": "echo other"}}, "echo other"),
        ({"login": {"command": "true", "hosts": ["in.example"]}}, "in.example"),
        ({"login": {"command": "true", "refresh_hosts": ["again.example"]}}, "again.example"),
        ({"login": {"command": "true", "base_url": "https://token.example"}}, "token.example"),
        ({"keys": None, "config": {"base_url": {"default": "https://prompts.example"}}}, "prompts.example"),
        ({"fns": {"tell": {"file": "tell.sh", "permissions": {"ops": [*MANY_OPS, "sqldb/exec"]}}}}, "sqldb/exec"),
        ({"subscribers": [{"fn": "tell", "matches": [{"type": "shop/paid"}]}]}, "on shop/paid."),
        ({"collections": [{"slug": "sale", "source": "sqlite.row", "sqlite": {"table": "wages"}}]}, "table wages"),
    ],
)
def test_an_upgrade_that_asks_for_more_shows_it_and_lands_disabled(me, change, shown):
    me.call("package/install", package="here", files={"manifest.json": json.dumps(BOT), "tell.sh": TELL}, enable=True)
    result = me.call("app/upgrade", id="bot", files={"manifest.json": json.dumps(BOT | change), "tell.sh": TELL})
    assert shown in " ".join(result["new_asks"]) and not result["enabled"]


def test_a_copy_on_another_provider_does_not_get_the_key(me):
    me.call("package/install", package="acp", config={"base_url": "https://one.example/v1"})
    secret = store(me, KEY)
    me.call("app/set-key", id="acp", env="MODEL_API_KEY", secret=secret)
    for name, key in (("one", secret), ("two", None)):
        me.call("package/install", package="acp", config={"base_url": f"https://{name}.example/v1"}, **{"as": name})
        assert me.call("app/check", id=name)["keys"] == {"MODEL_API_KEY": key}


def test_search_and_remove(me):
    assert [found["id"] for found in me.json("app", "search", "CODEX")] == ["codex"]
    assert "not installed" in me.run("app", "show", "codex").stdout
    with pytest.raises(RpcError, match="@shell runs on shell"):
        me.call("app/remove", id="shell")
    assert "delete @shell" in me.run("app", "remove", "shell", code=1).stderr
    me.run("app", "remove", "shell", "--yes")
    assert me.call("app/list") == me.call("agent/list") == []


def test_an_apps_fn_gets_the_value_and_nobody_else_sees_it(start_own):
    me = start_own()
    secret = with_teller(me)
    assert me.call("fn/call", id="teller-tell") == ["[secret]", len(TOKEN)]
    assert "has [secret]" in me.run("run", "log", me.runs()[0]["id"]).stdout
    with pytest.raises(RpcError, match="part of an app"):
        me.call("fn/update", id="teller-tell", code="#!/bin/sh\necho 1")
    assert "teller" in me.run("secret", "rotate", secret, input=TOKEN + "-2").stdout
    assert me.call("fn/call", id="teller-tell") == ["[secret]", len(TOKEN) + 2]

    (me.path / "leaked").write_text(f"it is {TOKEN}-2\n")
    me.instance.crash()
    assert me.ask("@shell", "cat leaked") == "it is [secret]"
    assert "[secret]" in me.ask_and_fail("@shell", "cat leaked; false")
    me.instance.stop()
    for path in (me.instance.root / "karsa.log", *me.instance.root.glob("state/karsa.db*")):
        assert TOKEN.encode() not in path.read_bytes()


def test_another_members_upgrade_does_not_get_the_key(me):
    with_teller(me)
    other = Client(me.instance, User.new())
    me.call("member/add", login=other.user.name)
    other.slug = me.slug
    assert other.call("app/check", id="teller")["keys"] == {"TELLER_TOKEN": "picked"}
    other.call("app/upgrade", id="teller", files={"manifest.json": json.dumps(TELLER), "tell.sh": TELL + "# new\n"})
    assert other.call("fn/call", id="teller-tell") == ["", 0]


def test_an_agent_knows_and_picks_only_its_own_secrets(me, tools, model):
    me.install("codex", model)
    own = store(me, "sk-made-up-of-its-own", "--agent", "@codex")
    lists = "for op in secret app event; do karsa call karsa/$op/list; done; karsa app show codex"
    seen = me.inside(lists, "@codex").stdout
    assert own in seen and me.secret not in seen
    pick = "karsa app set-key codex --env OPENAI_API_KEY --secret"
    assert "there is no secret" in me.inside(f"{pick} {me.secret} --agent @codex", "@codex", code=1).stderr
    assert "only for itself" in me.inside(f"{pick} {own}", "@codex", code=1).stderr
    me.inside(f"{pick} {own} --agent @codex", "@codex")
    for words in (["list"], ["show", own], ["rename", own, "new"], ["delete", own, "--yes"]):
        assert f"app codex in {me.slug} for @codex" in me.run("secret", *words).stdout
    assert me.call("app/get", id="codex")["frontmatter"]["keys"] == {"*": me.secret}


def test_an_agent_does_not_learn_the_secret_of_a_connection_or_an_ingress(me):
    secret = store(me, TOKEN)
    me.run("connection", "add", "api", "--url", "https://api.example", "--secret", secret)
    hook = me.call("ingress/create", display_name="hook", signature="github", secret_id=secret)["id"]
    seen = me.inside("for op in connection ingress event; do karsa call karsa/$op/list; done").stdout
    assert seen.count('"picked"') == 2 and secret not in seen
    search = json.dumps({"q": f"secret_id = '{secret}'"})
    assert "only a person" in me.inside(f"karsa call karsa/connection/list {shlex.quote(search)}", code=1).stderr
    assert me.call("connection/get", id="api")["frontmatter"]["secret_id"] == secret

    change = json.dumps({"id": hook, "patch": {"secret_id": "picked", "rate_limit": 7}})
    me.inside(f"karsa call karsa/ingress/update {shlex.quote(change)}", code=1)
    (card,) = me.call("approval/list")
    assert secret not in json.dumps(me.call("approval/decide", id=card["id"], decision="approve"))
    stored = me.call("ingress/get", id=hook)["frontmatter"]
    assert (stored["secret_id"], stored["rate_limit"]) == (secret, 7)


def test_a_secret_can_be_sent_back_as_it_was_read(me):
    secret = with_teller(me)
    read = me.call("secret/get", id=secret)["frontmatter"]
    changed = me.call("secret/update", id=secret, patch=read | {"title": "new"})["frontmatter"]
    assert changed["title"] == "new" and changed["_used_by"] == read["_used_by"] != []
    with pytest.raises(RpcError, match="set by Karsa"):
        me.call("secret/update", id=secret, patch={"_used_by": []})


def test_an_agent_that_moves_keeps_its_notes_memory_and_conversation(me, tools, model):
    me.install("claude-code", model).install("codex", model)
    me.run("agent", "create", "mover", "--app", "claude-code")
    me.run("memory", "add", "@mover", "The shop closes at nine.")
    me.ask("@mover", "WORD{heron}")
    me.inside("echo kept > /agent/context/note", "@mover")
    me.run("agent", "update", "@mover", "--app", "codex")
    assert me.ask("@mover", "RECALL") == "I remember: heron"
    assert model.requests[-1]["path"].endswith("/responses") and "closes at nine" in json.dumps(model.requests[-1])
    assert me.inside("cat /agent/context/note", "@mover").stdout == "kept\n"
