"""The keyring and the model proxy."""

import json
import os
import signal
import subprocess
import threading

import pytest
from karsa import KEY, Client, RpcError, User, wait_until
from model import Model


def test_a_value_is_one_keyring_item_and_no_op_returns_it(start_own):
    me = start_own()
    assert me.json("status")["keyring"] == "unused" and not me.instance.pid_of("dbus-daemon")
    created = me.json("secret", "create", "--title", "one", "--value", input="\ufeff first-value\r\n")
    assert me.instance.keyring_items() == {created["id"]: "first-value"}
    updated = me.call("secret/update", id=created["id"], value="second-value")
    assert me.instance.keyring_items() == {created["id"]: "second-value"}
    assert "-value" not in json.dumps([created, updated, me.call("secret/list")])
    with pytest.raises(RpcError, match="no secret"):
        Client(me.instance, User.new()).call("secret/get", id=created["id"])
    with pytest.raises(PermissionError):
        me.user.connect(me.instance.root / "run/keyring.sock")
    assert "not given as an argument" in me.run("secret", "create", "--title", "x", "--value", "oops", code=2).stderr

    agent = me.call("user/get", id="shell")["id"]
    me.call("secret/create", frontmatter={"title": "the agent's", "_ownerId": agent}, value="agents-value")
    assert me.inside("karsa secret list | cut -f2").stdout == "the agent's\n"
    me.run("agent", "delete", "shell", "--yes")
    me.run("secret", "delete", created["id"], "--yes")
    assert me.instance.keyring_items() == {} and me.call("secret/list") == []


def test_a_locked_keyring_is_reported_as_locked(start_own, model):
    me = start_own(with_tools=True).install("claude-code", model)
    password = me.instance.root / "etc/keyring-password"
    right = password.read_text()
    for text, works in (("not-the-password", False), (right, True)):
        me.instance.stop()
        password.write_text(text)
        me.instance.start()
        if works:
            assert me.ask("SAY{open}") == "open"
        else:
            assert "the keyring is locked" in me.ask_and_fail("hello")
            assert "locked" in me.run("secret", "create", "--title", "x", "--value", input="v", code=1).stderr
            assert me.json("status")["keyring"] == "locked"


def test_the_keyring_comes_back_after_a_crash(start_own):
    me = start_own()
    me.call("secret/create", frontmatter={"title": "a"}, value="a")
    os.kill(me.instance.pid_of("dbus-daemon"), signal.SIGKILL)
    wait_until(lambda: "the keyring was killed" in me.instance.log())
    me.call("secret/create", frontmatter={"title": "b"}, value="b")
    assert sorted(me.instance.keyring_items().values()) == ["a", "b"]


def test_an_agents_own_pick_overrides_the_apps(me, model, tools):
    me.install("claude-code", model, key="sk-the-apps")
    own = me.run("secret", "create", "--title", "own", "--value", input=KEY).stdout.strip()
    me.run("app", "set-key", "claude-code", "--env", "ANTHROPIC_API_KEY", "--secret", own, "--agent", "@claude-code")
    assert me.ask("SAY{own}") == "own"
    me.run("secret", "delete", own, "--yes")
    me.ask_and_fail("hello")
    assert [request["key"] for request in model.requests] == [KEY, "sk-the-apps"]


def through_proxy(me, path, body, method="POST"):
    """Has the harness's own shell call the proxy."""
    (me.path / "body.json").write_text(body if isinstance(body, str) else json.dumps(body))
    me.ask(f"RUN{{curl -s -X {method} -H 'X-Sly: 1' $ANTHROPIC_BASE_URL{path} -d @body.json > answer}}")
    return (me.path / "answer").read_text()


def test_the_key_serves_only_inference_on_the_apps_model(me, model, tools):
    me.install("claude-code", model, settings=["model=mine"])
    request = {"model": "mine", "messages": [{"role": "user", "content": "hi"}]}
    assert "message_stop" in through_proxy(me, "/v1/messages", request)
    assert "inference routes only" in through_proxy(me, "/v1/files", request)
    assert "inference routes only" in through_proxy(me, "/v1/messages", request, method="DELETE")
    assert "only the model mine" in through_proxy(me, "/v1/messages", request | {"model": "dearer"})
    searching = request | {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}
    assert "message_stop" in through_proxy(me, "/v1/messages", searching)
    me.run("agent", "network", "claude-code", "--mode", "none")
    assert "web tools are closed" in through_proxy(me, "/v1/messages", searching)
    assert not any("X-Sly".lower() in map(str.lower, seen["headers"]) for seen in model.requests)
    assert {seen["body"]["model"] for seen in model.requests} == {"mine"}


def test_every_harness_works_with_the_network_closed(me, model, app):
    me.install(app, model).run("agent", "network", app, "--mode", "none")
    assert "4" in me.ask("RUN{echo $((2+2))}")


def test_a_reply_is_streamed_as_it_comes(me, model, app):
    seen = threading.Event()
    model.before_last_piece = lambda: seen.wait(60)
    me.install(app, model)
    connection = me.http()
    connection.request("GET", me.base() + "/events")
    events = connection.getresponse()
    asking = me.start("ask", "SAY{first half, and the rest.}")
    piece = next(line for line in events if b"karsa/run/text" in line and line.startswith(b"data"))
    assert "first half" in json.loads(piece[6:])["payload"]["text"] and asking.poll() is None
    seen.set()
    assert asking.communicate(timeout=30)[0] == "first half, and the rest.\n"


def test_the_key_goes_only_over_verified_tls(start_own):
    me = start_own(with_tools=True)
    certificate = (me.instance.root / "etc/provider.pem", me.instance.root / "etc/provider.key")
    subprocess.run(
        [
            "openssl",
            "req",
            "-x509",
            "-newkey",
            "ed25519",
            "-nodes",
            "-subj",
            "/CN=provider",
            "-addext",
            "subjectAltName=DNS:localhost",
            "-out",
            certificate[0],
            "-keyout",
            certificate[1],
        ],
        check=True,
    )
    model = Model(KEY, certificate)
    assert "is not trusted (self-signed" in me.install("claude-code", model).ask_and_fail("hello")
    me.instance.stop()
    (me.instance.root / "etc/karsa.conf").write_text(f"ca_file = {certificate[0]}")
    me.instance.start()
    me.run("app", "configure", "claude-code", "--set", f"base_url=https://127.0.0.1:{model.port}")
    assert "is not trusted (IP address mismatch" in me.ask_and_fail("hello") and not model.requests
    me.run("app", "configure", "claude-code", "--set", f"base_url={model.url}")
    assert "verified" in me.ask("RUN{echo verified}")
    assert (
        "must use https"
        in me.run("app", "configure", "claude-code", "--set", "base_url=http://example.com", code=1).stderr
    )
    model.close()


def test_a_secret_that_is_made_during_a_turn_is_masked_in_its_stream(me):
    connection = me.http()
    connection.request("GET", me.base() + "/events")
    events = connection.getresponse()
    value = f"value of\n{me.user.name}"
    (me.path / "value").write_text(f"{value} and the end\n")
    in_two_pieces = "head -1 value; sleep 0.3; tail -1 value"
    asking = me.start("ask", "@shell", f"touch began; until test -e go; do sleep 0.05; done; {in_two_pieces}")
    wait_until((me.path / "began").exists)
    me.call("secret/create", frontmatter={"title": "late"}, value=value)
    (me.path / "go").touch()
    piece = next(line for line in events if b"karsa/run/text" in line and line.startswith(b"data"))
    assert json.loads(piece[6:])["payload"]["text"].startswith("[secret]")
    assert asking.wait(30) == 0
    log = me.run("run", "log", me.runs()[0]["id"]).stdout
    assert "[secret] and the end" in log and "value of" not in log


def test_a_secret_that_a_command_complains_of_in_two_pieces_is_masked(me):
    me.call("secret/create", frontmatter={"title": "cut"}, value="first-half-second-half")
    line = "printf first-ha'lf-' >&2; sleep 0.3; printf sec'ond-half' >&2; echo done"
    me.install("command", settings=[f"command={line}"])
    assert me.ask("@command", "go") == "done"
    log = me.run("run", "log", me.runs()[0]["id"]).stdout
    assert "[secret]" in log and "-half" not in log


def test_a_secret_is_masked_only_where_it_belongs(me):
    guest = Client(me.instance, User.new()).add_project().install("shell")
    word = f"plain words of {guest.user.name}"
    secret = guest.call("secret/create", frontmatter={"title": "mine"}, value=word)["id"]
    assert guest.ask("@shell", f"echo {word[:5]}''{word[5:]}") == "[secret]"
    (me.path / "words").write_text(word)
    assert me.ask("@shell", "cat words") == word
    me.run("project", "invite", guest.user.name)
    assert me.ask("@shell", "cat words") == word

    guest.slug, chat = me.slug, me.call("chat/create", frontmatter={})["id"]
    posted = guest.call("message/create", frontmatter={"chat_id": chat}, body=f"`{word}`")
    assert posted["body"] == "`[secret]`"
    assert guest.call("message/update", id=posted["id"], body=f"({word})")["body"] == "([secret])"
    guest.call("connection/create", frontmatter={"_slug": "api", "base_url": "https://a.test", "secret_id": secret})
    assert me.ask("@shell", "cat words") == "[secret]"
