"""File-access lists, and the cards that ask for folders and hosts."""

from karsa import Client, User, running, wait_until
from test_approvals import FETCH, Api, op, pending, propose, replies


def folder(me, name):
    me.user.sh(f"mkdir -p ~/{name}; echo in-{name} > ~/{name}/note")
    return me.user.home / name


def can_read(me, path, agent="@shell"):
    return me.inside(f"cat {path}/note", agent, code=None).returncode == 0


def test_personal_folders_open_read_only_once_agreed_and_only_while_alone(me):
    documents = folder(me, "Documents")
    assert not can_read(me, documents)
    assert str(documents) in me.run("agent", "access", "@shell", "--personal", "yes").stdout
    assert can_read(me, documents) and not can_read(me, folder(me, "Code"))
    assert "Read-only" in me.inside(f"touch {documents}/new", code=1).stderr
    me.run("agent", "access", "@shell", "--auto", "off")
    assert not can_read(me, documents)
    me.run("agent", "access", "@shell", "--auto", "on")
    me.call("member/add", login=User.new().name)
    assert not can_read(me, documents)


def test_a_yes_takes_effect_in_the_same_conversation_and_once_ends_with_that_work(me, model, tools):
    code = folder(me, "Code")
    me.install("claude-code", model)
    (me.path / "ask.sh").write_text("karsa agent request --folder '~/Code' --reason 'to look'")
    assert "Nothing has happened yet" in me.ask("WORD{before} RUN{sh ask.sh}")
    command = f"RUN{{cat {code}/note}}"

    def go_on(handler):
        if "gave access" in str(handler.body["messages"][-1]):
            handler.body["messages"].append({"role": "user", "content": command})

    model.intercept = go_on
    me.run("approvals", "approve", pending(me)[0])
    assert "in-Code" in replies(me, 2)[1]
    model.intercept = None
    assert "No such file" in me.ask(command)
    assert "before" in me.ask("RECALL")


def test_one_card_gives_several_folders_for_good_and_revoking_ends_the_sandbox(me):
    code, out = folder(me, "Code"), folder(me, "Out")
    me.inside(f"karsa agent request --folder {code} --writable-folder {out}")
    (card,) = pending(me)
    me.run("approvals", "approve", card, "--always")
    me.inside(f"cp {code}/note {out}/copy && ! touch {code}/new")
    assert (out / "copy").stat().st_uid == me.user.uid
    assert f"{code} (read-only)" in me.run("agent", "access", "@shell").stdout
    holder = me.start("ask", "@shell sleep 7101")
    wait_until(lambda: running("sleep 7101") != [holder.pid])
    me.run("agent", "access", "@shell", "--remove", code)
    assert holder.wait(30) == 1 and "taken away" in holder.stderr.read()
    wait_until(lambda: not running("sleep 7101"))
    assert can_read(me, out) and not can_read(me, code)


def test_a_loan_is_shown_and_can_be_taken_back(me):
    code = folder(me, "Code")
    me.ask(f"@shell karsa agent request --folder {code}")
    me.run("approvals", "approve", pending(me)[0])
    assert str(code) in me.run("agent", "access", "@shell").stdout
    assert not can_read(me, code), "it is lent to the chat alone"
    holder = me.start("ask", f"@shell cp {code}/note seen; sleep 600")
    wait_until((me.path / "seen").exists)
    assert str(code) not in me.run("agent", "access", "@shell", "--end-loans").stdout
    assert holder.wait(30) == 1


def test_an_agent_that_gives_itself_a_folder_raises_the_card_and_never_is_remembered(me):
    code = folder(me, "Code")
    line = op("user/update", id="shell", patch={"file_access": {"folders": [{"path": str(code)}]}})
    card = propose(me, line)
    assert "Once, Always or Never?" in me.run("approvals", "show", card).stdout
    me.run("approvals", "reject", card, "--never")
    for again in (line, f"karsa agent request --writable-folder {code}/src"):
        assert "has said Never" in me.inside(again, code=1).stderr
    assert pending(me) == [] and not can_read(me, code)


def test_a_yes_cannot_give_what_the_person_could_not_share(me):
    others = folder(Client(me.instance, User.new()), "Code")
    for path in (others, folder(me, ".ssh"), me.user.home):
        me.inside(f"karsa agent request --folder {path}")
        assert str(path) in me.run("approvals", "approve", pending(me)[-1], "--always", code=1).stderr
    assert me.call("user/get", id="shell")["frontmatter"]["file_access"]["folders"] == []


def test_work_that_is_handed_over_gets_no_folder_that_its_author_lacks(me):
    code = folder(me, "Code")
    me.run("agent", "create", "weak", "--app", "shell")
    me.run("agent", "access", "@shell", "--add", code)
    fields = {"title": "look", "status": "ready", "assignee_id": "shell"}
    me.inside(op("task/create", frontmatter=fields, body=f"cat {code}/note || echo closed"), "@weak")
    assert replies(me, 1)[0].split()[-1] == "closed"
    assert can_read(me, code)


def test_ask_mode_raises_one_card_for_a_host_and_a_yes_opens_no_private_address(me):
    api = Api(me)
    with open("/etc/hosts", "a") as hosts:
        hosts.write("127.0.0.1 asked.test\n")
    me.run("agent", "network", "@shell", "--mode", "ask")
    line = f"curl -s http://asked.test:{api.port}/"
    assert "needs a person's yes" in me.inside(f"{line}; {line}").stdout
    (card,) = wait_until(lambda: pending(me))
    me.run("approvals", "approve", card, "--always")
    assert f"asked.test:{api.port}" in me.run("agent", "access", "@shell").stdout
    blocked = me.inside(line).stdout
    assert "Karsa blocked" in blocked and "needs a person's yes" not in blocked
    assert api.bodies == [] and pending(me) == []


def test_under_the_mark_a_new_host_asks(me):
    Api(me)
    assert "needs a person's yes" in me.inside(f"{FETCH}; curl -s http://new.test/").stdout
    assert "It has read outside text" in me.run("approvals", "show", wait_until(lambda: pending(me))[0]).stdout
