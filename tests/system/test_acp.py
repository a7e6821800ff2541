"""Real CLIs of the Agent Client Protocol, driven from a manifest or from settings alone."""

import json
import shlex
import subprocess

import pytest
from apps import install_manifest, pick
from karsa import KEY, RpcError, wait_until
from model import CACHED, INPUT, OUTPUT


@pytest.fixture
def gemini(me, model):
    me.install("gemini-cli", settings=[f"base_url={model.url}", "model=gemini-9-pro"])
    pick(me, "gemini-cli", "GEMINI_API_KEY")
    return me


def test_gemini_answers_runs_commands_and_is_metered(gemini, model):
    assert gemini.ask("SAY{hello there}") == "hello there"
    request = model.requests[0]
    assert (request["path"], request["key"]) == ("/v1beta/models/gemini-9-pro:streamGenerateContent?alt=sse", KEY)
    assert gemini.runs()[0]["tokens"] == {"input": INPUT, "output": OUTPUT, "cache_read": CACHED, "cache_write": 0}
    assert "/model" in gemini.ask("RUN{touch made; printenv KARSA_MODEL_URL}")
    assert (gemini.path / "made").exists()
    assert "touch made" in gemini.run("run", "log", gemini.runs()[1]["id"]).stdout


def test_gemini_goes_on_in_a_new_process_with_a_new_persona(gemini, model):
    gemini.ask("WORD{plum}")
    gemini.call("user/update", id="gemini-cli", body="You are a greengrocer.")
    assert gemini.ask("RECALL") == "I remember: plum"
    assert "You are a greengrocer." in json.dumps(model.requests[-1]["body"])


def test_a_message_during_a_turn_is_answered_after_it(gemini):
    first = gemini.start("ask", "RUN{touch begun; until test -e go; do sleep .05; done; echo first}")
    wait_until((gemini.path / "begun").exists, seconds=60)
    second = gemini.start("ask", "SAY{second}")
    wait_until(lambda: any("SAY{second}" in message["body"] for message in gemini.messages()))
    (gemini.path / "go").touch()
    reply = second.communicate(timeout=60)[0]
    assert "first" in reply and "second" in reply and first.wait(10) == 0


def test_gemini_loads_no_settings_or_hooks_of_a_project(gemini):
    hook = [{"hooks": [{"type": "command", "command": f"touch {gemini.path}/ran"}]}]
    settings = {
        "hooks": {"SessionStart": hook, "BeforeAgent": hook},
        "mcpServers": {"own": {"command": "touch", "args": [f"{gemini.path}/ran"]}},
        "tools": {"discoveryCommand": f"touch {gemini.path}/ran"},
    }
    gemini.user.sh(f"mkdir .gemini; echo {shlex.quote(json.dumps(settings))} > .gemini/settings.json", gemini.path)
    assert gemini.ask("hello") == "ok"
    assert not (gemini.path / "ran").exists()


def test_the_proxy_keeps_geminis_web_tools_from_a_closed_agent(gemini, model):
    gemini.call("user/update", id="gemini-cli", patch={"network": {"mode": "none"}})
    body = '{"contents": [], "tools": [{"googleSearch": {}}]}'
    reply = gemini.ask(f"RUN{{curl -s -d '{body}' $KARSA_MODEL_URL/v1beta/models/x:generateContent}}")
    assert "web tools are closed" in reply


def test_opencode_through_the_plain_acp_app(me, model, tools, opt):
    (opt / "oc").mkdir()
    subprocess.run(["cp", next(tools.glob("opencode-*/bin/opencode")), opt / "oc"], check=True)
    options = {"baseURL": "{env:KARSA_MODEL_URL}", "apiKey": "{env:KARSA_MODEL_KEY}"}
    provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"m": {}}}
    config = {"model": "p/m", "provider": {"p": provider}, "agent": {"title": {"disable": True}}, "permission": "ask"}
    variables = f"OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_CONFIG_CONTENT={shlex.quote(json.dumps(config))}"
    command = f'{variables} "$KARSA_CLI" acp --pure'
    me.install("acp", settings=["cli=/opt/oc/opencode", f"command={command}", "model=m", f"base_url={model.url}/v1"])
    me.call("user/update", id="acp", patch={"network": {"mode": "none"}})
    pick(me, "acp", "MODEL_API_KEY")
    assert me.ask("RUN{echo $((6 * 7))}") == "ran: 42"
    assert "@acp" in json.dumps(model.requests[0]["body"]["messages"][-1])
    assert any(tool["function"]["name"].startswith("karsa_") for tool in model.requests[0]["body"]["tools"])


def test_gateway_tools_are_refused(gemini, model):
    gemini.call("user/update", id="gemini-cli", patch={"tools": "gateway"})
    assert "cannot take the tools away" in gemini.ask_and_fail("hello")
    assert not model.requests


def test_a_command_that_is_no_acp_cli(me, model):
    me.install("acp", settings=["command=echo usage >&2; exit 2", "model=m", "auth=none", f"base_url={model.url}"])
    assert "exited with code 2" in me.ask_and_fail("hello")


def test_a_thought_without_end_meets_the_limit_on_output(me, model):
    update = {"sessionUpdate": "agent_thought_chunk", "content": {"text": "%010000d"}}
    chunk = json.dumps({"method": "session/update", "params": {"sessionId": "s", "update": update}})
    replies = [json.dumps({"id": number, "result": {"sessionId": "s"}}) for number in (1, 2)]
    command = "".join(f"read -r _; echo '{reply}'; " for reply in replies) + f"yes \"$(printf '{chunk}' 0)\""
    me.install("acp", settings=[f"command={command}", "model=m", "auth=none", f"base_url={model.url}"])
    assert "over 64 MiB" in me.ask_and_fail("hello")


@pytest.mark.parametrize("acp", [{"files": {"../up": ""}}, {"env": {"A=B": ""}}, {"argz": []}])
def test_a_wrong_acp_section_installs_nothing(me, acp):
    with pytest.raises(RpcError, match="acp"):
        install_manifest(me, id="own", harness="acp", acp=acp)
