"""Subscription logins. The real CLIs send and keep the tokens; a script stands in for the provider's sign-in page."""

import json

import pytest
from apps import configure, install_manifest, pick
from karsa import KEY, wait_until

CLAUDES_CREDENTIALS = {
    "claudeAiOauth": {"accessToken": "%s", "refreshToken": "r", "expiresAt": 2**42, "scopes": ["user:inference"]}
}
LOGINS = {
    "claude-code": f"read -r token && mkdir -p ~/.claude && printf '{json.dumps(CLAUDES_CREDENTIALS)}' $token "
    "> ~/.claude/.credentials.json",
    "codex": 'mkdir -p ~/.codex && "$KARSA_CLI" login --with-api-key',
}


def install(me, model, harness="claude-code", **login):
    config = {"auth": "login", "base_url": f"{model.url}/v1"}
    login = {"hosts": [], "refresh_hosts": []} | login
    install_manifest(me, config, id="sub", includes=[harness], login=login)
    me.call("user/update", id="sub", patch={"network": {"mode": "none"}})


def log_in(me, token, *more):
    assert me.json("agent", "login", "@sub", *more, input=token + "\n") == {"logged_in": True}


def notifications(me):
    titles = [one["frontmatter"]["title"] for one in me.call("notification/list")]
    return [title for title in titles if "login" in title]


def wait_for_rest(me):
    wait_until(lambda: me.runs() and all(run["status"] != "running" for run in me.runs()), seconds=90)


@pytest.mark.parametrize("harness", LOGINS)
def test_an_expired_login_holds_the_work_until_the_next(start_own, model, harness):
    me = start_own(with_tools=True)
    install(me, model, harness, command=LOGINS[harness])
    log_in(me, KEY)
    assert me.ask("SAY{in}") == "in"
    assert model.requests[0]["headers"]["authorization"] == f"Bearer {KEY}"
    assert me.runs()[-1]["tokens"]["output"] > 0

    model.key = "the-next-token"
    fields = {"title": "SAY{done}", "status": "ready", "assignee_id": "sub", "max_attempts": 1}
    task = me.call("task/create", frontmatter=fields)["id"]
    wait_until(lambda: notifications(me))
    sent = len(model.requests)
    posted = set()
    for _ in range(5):
        posted.add(me.call("message/create", frontmatter={"chat_id": me.messages()[0]["chat_id"]}, body="hello")["id"])
        wait_for_rest(me)
    me.instance.crash()
    assert notifications(me) == ["The login of @sub has expired"] and len(model.requests) == sent
    assert me.call("task/get", id=task)["frontmatter"]["status"] == "ready"

    log_in(me, "the-next-token")
    wait_until(lambda: me.call("task/get", id=task)["frontmatter"]["status"] == "done")
    wait_until(lambda: posted <= {id for one in me.messages() if one["kind"] == "reply" for id in one["_answers"]})


def test_claudes_own_login_takes_a_pasted_code_and_reaches_only_the_named_hosts(me, model, tools):
    install(me, model)
    result = me.run("agent", "login", "@sub", input="made#up\n", code=1)
    assert "Paste code" in result.stdout and "nothing has changed" in result.stderr
    assert "platform.claude.com" in me.run("run", "log", me.runs()[-1]["id"]).stdout
    assert not me.runs()[-1].get("hosts")


def test_waiting_work_goes_on_with_a_key_in_place_of_the_login(me, model, tools):
    install(me, model)
    asking = me.start("ask", "SAY{at last}")
    wait_until(lambda: notifications(me) == ["@sub needs a login"])
    pick(me, "sub", "ANTHROPIC_API_KEY")
    configure(me, "sub", auth="key")
    assert asking.communicate(timeout=60)[0] == "at last\n"


def test_a_login_is_not_sent_to_a_new_address(me, model, tools):
    install(me, model, command=LOGINS["claude-code"])
    log_in(me, KEY)
    configure(me, "sub", base_url=f"{model.url}/elsewhere")
    me.call("message/create", frontmatter={"chat_id": me.call("chat/create", frontmatter={})["id"]}, body="hello")
    wait_until(lambda: notifications(me))
    assert not model.requests


def test_credentials_that_are_gone_hold_the_work_too(me, model, tools):
    install(me, model, command="true")
    log_in(me, "")
    asking = me.start("ask", "hello")
    wait_until(lambda: notifications(me) == ["The login of @sub has expired"])
    asking.kill()


def test_the_marked_home_has_a_login_of_its_own(me, model, tools):
    install(me, model, command=f"test ! -e {me.path} && " + LOGINS["claude-code"])
    log_in(me, "for-marked-runs", "--marked")
    me.inside("test ! -e ~/.claude/.credentials.json", "@sub")
    log_in(me, KEY)
    assert me.ask("hello") == "ok" and model.requests[0]["key"] == KEY


def test_only_people_log_in_and_only_where_there_is_a_login(me, tools):
    me.install("codex")
    assert "has no login" in me.run("agent", "login", "@shell", code=1).stderr
    assert "--set auth=login" in me.run("agent", "login", "@codex", code=1).stderr
    configure(me, "codex", auth="login")
    assert me.call("agent/login", agent="codex")["hosts"] == ["auth.openai.com"]
    assert "person" in me.inside("karsa agent login @codex", code=1).stderr.replace("people", "person")
