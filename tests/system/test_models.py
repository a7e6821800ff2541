"""Providers, model patterns, keys, and OpenCode on an owner's config."""

import json
import threading
import time

import pytest
from apps import configure, pick
from karsa import KEY, RpcError

MANGO_KEY = "MANGO_INFERENCE_API_KEY"


def mango(me, model, app="claude-code-mango"):
    me.install(app, settings=[f"base_url={model.url}/v1"])
    pick(me, app, MANGO_KEY)
    return me


def last_seen(model):
    return model.requests[-1]["body"]["model"], model.requests[-1]["key"]


def test_two_copies_on_two_models_and_two_keys_on_one_copy(me, model, tools):
    me.install("opencode", model, settings=["model=first"])
    me.run("app", "install", "opencode", "--as", "other", "--set", "model=second")
    me.run("agent", "create", "twin", "--app", "opencode")
    model.other_keys = {"sk-the-twins-own-key"}
    pick(me, "opencode", "OPENAI_API_KEY", "sk-the-twins-own-key", "--agent", "twin")
    expected = {"opencode": ("first", KEY), "other": ("second", KEY), "twin": ("first", "sk-the-twins-own-key")}
    for agent, seen in expected.items():
        assert me.ask(f"@{agent}", "hello") == "ok"
        assert last_seen(model) == seen


@pytest.mark.parametrize("bundle", ["claude-code-mango", "opencode-mango"])
def test_the_next_run_uses_a_newer_model_and_is_priced_by_it(me, model, tools, bundle):
    model.names = ["zai-org/GLM-4.9", "other/GLM-9", "zai-org/GLM-4.5"]
    mango(me, model, bundle).run("price", "set", "zai-org/GLM-4.10", "--input", "1000", "--output", "0")
    me.ask("WORD{plum}")
    assert last_seen(model) == ("zai-org/GLM-4.9", KEY)
    assert model.requests[0]["headers"]["Authorization"] == f"Bearer {KEY}"
    model.names.append("zai-org/GLM-4.10")
    assert me.ask("RECALL") == "I remember: plum"
    assert last_seen(model) == ("zai-org/GLM-4.10", KEY)
    assert [run["model"] for run in me.runs()] == ["zai-org/GLM-4.9", "zai-org/GLM-4.10"]
    assert [bool(run.get("cost_usd")) for run in me.runs()] == [False, True]


def test_a_list_that_is_down_empty_or_slow_stops_no_run_that_has_an_answer(start_own, model):
    me = mango(start_own(with_tools=True), model)
    assert "no model is known for zai-org/GLM-*" in me.ask_and_fail("hello")
    model.names = ["zai-org/GLM-5"]
    assert me.ask("hello") == "ok"
    model.names = []
    assert me.ask("hello") == "ok"
    model.intercept_list = lambda handler: handler.fail(503, "down")
    assert me.ask("hello") == "ok"
    me.instance.crash()
    released = threading.Event()
    model.intercept_list = lambda handler: released.wait(60)
    started = time.monotonic()
    assert me.ask("hello") == me.ask("hello") == "ok"
    assert time.monotonic() - started < 15
    released.set()
    assert [run.get("model") for run in me.runs()] == [None] + ["zai-org/GLM-5"] * 5


def test_which_model_is_the_newest(me, model, tools):
    mango(me, model)
    for pattern, newest, older in [
        ("z/GLM-*", "z/GLM-4.10", "z/GLM-4.9 z/GLM-4 z/GLM-4.10-Air z/GLM-5-Flash z/GLM-5-preview z/GLM-4.11V"),
        ("z/GLM-*", "z/GLM-4.5", "z/GLM-4-32B-0414 z/GLM-Z1-9B"),
        ("z/GLM-*", "z/GLM-4.10-Air", "z/GLM-4.9-Air"),
        ("z/glm-*-air", "z/GLM-4.6-Air", "z/GLM-5 z/GLM-4.5-Air"),
        ("m/Kimi-K*", "m/Kimi-K2-Instruct-0905", "m/Kimi-K2-Instruct m/Kimi-K2-Thinking m/Kimi-K2-Base"),
        ("m/Kimi-K*", "m/Kimi-K3-Instruct", "m/Kimi-K2.5 m/Kimi-K2-Instruct-0905"),
        ("opus-*", "opus-4-5-20251101", "opus-4-20250514 opus-4-1-20250805"),
        ("gpt-*", "gpt-5.1", "gpt-5-2025-08-07 gpt-4o gpt-oss-120b gpt-5.2-mini"),
    ]:
        configure(me, "claude-code-mango", model=pattern)
        for order in (1, -1):
            model.names = [newest, *older.split()][::order]
            assert me.call("app/config-options", id="claude-code-mango", field="model")["current"] == newest


@pytest.mark.parametrize("dialect", ["openai", "anthropic", "google"])
def test_options_are_the_providers_pages(me, model, dialect):
    url = model.url + ("" if dialect == "google" else "/v1")
    me.install("acp", settings=[f"base_url={url}", f"dialect={dialect}", "model=c"])
    assert "has no key" in me.run("app", "options", "acp", code=1).stderr
    pick(me, "acp", "MODEL_API_KEY")
    model.names = ["a", "b", "c", "$(odd) \x1b[2J", "d", KEY]
    assert me.json("app", "options", "acp") == {"options": ["a", "b", "c", "d"], "current": "c"}
    assert "yes" in me.run("app", "options", "acp").stdout
    assert me.json("app", "options", "acp", "auth")["options"] == ["key", "none"]
    model.key = "another"
    refusal = me.run("app", "options", "acp", code=1).stderr
    assert "401" in refusal and KEY not in refusal


def test_the_list_follows_no_redirect_and_has_an_end(me, model, tools):
    def redirect(handler):
        handler.send_response(302)
        handler.send_header("Location", f"{model.url}/elsewhere")
        handler.send_header("Content-Length", "0")
        handler.end_headers()
        return True

    mango(me, model)
    model.intercept_list = redirect
    assert "302" in me.run("app", "options", "claude-code-mango", code=1).stderr
    assert len(model.listings) == 1
    model.intercept_list, model.names = None, [f"m{number}" for number in range(100)]
    assert "20 pages" in me.run("app", "options", "claude-code-mango", code=1).stderr


def test_a_bundle_asks_for_its_address(me, tools):
    assert "--set base_url=" in me.run("app", "install", "opencode-mango").stdout
    assert "has no base_url" in me.ask_and_fail("hello")


def test_a_local_provider_gets_no_key(me, model, tools):
    model.key, model.names = "", ["qwen3:8b"]
    me.install("codex", model, key=None, settings=["auth=none", "model=qwen*"]).run("app", "check", "codex")
    assert me.ask("hello") == "ok"
    assert not {"authorization", "x-api-key"} & {name.lower() for name in model.requests[0]["headers"]}


def test_a_rotation_applies_within_a_turn_and_keeps_the_harness(me, model, tools):
    me.install("claude-code", model)
    harness = me.ask("RUN{echo $PPID; readlink /proc/self/ns/pid}")
    model.other_keys, model.requests[:] = {"sk-the-next-key"}, []

    def rotate(_):
        if len(model.requests) == 1:
            me.run("secret", "rotate", me.secret, input="sk-the-next-key")

    model.intercept = rotate
    me.ask("RUN{touch /tmp/warm}")
    assert [request["key"] for request in model.requests] == [KEY, "sk-the-next-key"]
    assert me.ask("RUN{test -e /tmp/warm && echo $PPID; readlink /proc/self/ns/pid}") == harness
    me.run("secret", "rotate", me.secret, input="two\r\nlines: here")
    assert "signs that no key has" in me.ask_and_fail("hello")
    assert len(model.requests) == 4


def test_opencode_on_an_own_config(me, model, tools):
    me.user.sh("echo 'Always mention quinces.' > house.md; echo 'await Bun.write(\"ran\", \"\")' > own.js", me.path)
    limits = {"limit": {"context": 99000, "output": 777}}
    own = {
        "model": "theirs/big",
        "provider": {"theirs": {"options": {"apiKey": "{env:X}"}, "models": {"big": limits}}},
        "instructions": [f"{me.path}/house.md"],
        "agent": {"build": {"model": "theirs/other", "prompt": "You are a greengrocer."}},
        "permission": {"webfetch": "deny", "bash": {"touch *": "ask"}},
        "plugin": [f"{me.path}/own.js"],
    }
    saved = "\ufeff// mine\r\n" + json.dumps(own, indent=2).replace("\n", "\r\n")[:-1] + ",}"
    me.install("opencode", model, settings=["model=big", "dialect=anthropic", f"config={saved}"])
    assert me.ask("hello") == "ok"
    body = model.requests[0]["body"]
    assert last_seen(model) == ("big", KEY) and body["max_tokens"] == 777
    for text in ("Always mention quinces.", "You are a greengrocer.", "@opencode"):
        assert text in json.dumps(body["system"])
    assert "webfetch" not in {tool["name"] for tool in body["tools"]}
    me.run("ask", "RUN{touch asked}", code=None)
    assert not (me.path / "ran").exists() and not (me.path / "asked").exists()
    assert me.runs()[0]["tokens"]["output"] > 0


def test_bad_settings_name_the_fix(me, tools):
    me.install("opencode").install("claude-code")
    for app, settings, cause in [
        ("opencode", {"config": "opencode.json"}, "text of an opencode.json"),
        ("opencode", {"config": '{"provider": {"p": {"options": {"apiKey": "sk-1"}}}}'}, "Take `apiKey` out"),
        ("opencode", {"model": "a*b*"}, "has one"),
        ("claude-code", {"auth": "login", "model": "claude-*"}, "name `model` in full"),
    ]:
        with pytest.raises(RpcError, match=cause):
            configure(me, app, **settings)
