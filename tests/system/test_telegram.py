"""Telegram, from the phone's side. The Bot API is a mock on loopback; all else is real."""

import random
import re
import sqlite3
import subprocess
import threading
import time
from contextlib import closing

import pytest
from karsa import Client, RpcError, User, wait_until
from team import Team
from telegram import Bot, Phone, Refusal, buttons, covered, quoted
from test_approvals import Api, op, pending, propose, send, status

SLOW_DOWN = Refusal(429, "Too Many Requests: retry after 2", retry_after=2)


def connect(me, bot, *options, name="bot", token=None, code=0):
    me.token = me.run("secret", "create", "--title", name, "--value", input=token or bot.token).stdout.strip()
    options = ("--app", "telegram", "--set", f"api_url={bot.url}", "--secret", me.token, *options)
    return me.run("connection", "add", name, *options, code=code)


def pair(me, phone, *options):
    phone.write("/start " + me.json("telegram", "pair", *options)["code"])
    phone.gets("Paired.")
    phone.gets("now acts as you")
    return phone


def sql(me, statement, *arguments):
    # A writer that closes last removes the log. The next makes it anew as root, and a daemon that starts then fails.
    address = f"file:{me.instance.root}/state/karsa.db?mode={'ro' if statement.startswith('SELECT') else 'rw'}"
    with closing(sqlite3.connect(address, timeout=30, uri=True)) as db, db:
        return db.execute(statement, arguments).fetchall()


def settle(me, bot):
    """Until Karsa has dealt with all that was sent to the bot, and has sent all that it has for it."""
    left = (
        "SELECT 1 FROM telegram_update WHERE bot LIKE ?1 AND NOT is_held UNION"
        " SELECT 1 FROM telegram_outbox JOIN telegram_pairing ON id = pairing WHERE bot LIKE ?1"
    )
    wait_until(lambda: not bot.updates and not sql(me, left, f"{bot.id} %"), 60)


def reply(me, phone, message, text):
    settle(me, phone.bot)
    phone.write(text, reply_to_message=message)


def posts(me):
    return [message["body"] for message in me.messages() if message["kind"] == "text"]


def last_error(me):
    return me.json("connection", "show", "bot")["frontmatter"].get("last_error", "")


@pytest.fixture
def bot():
    server = Bot()
    yield server
    server.shutdown()


@pytest.fixture
def phone(me, bot):
    connect(me, bot, "--set", "recipient=@shell")
    return pair(me, Phone(bot))


def test_a_code_pairs_once_and_strangers_and_groups_get_nothing(me, bot):
    assert "@shop_bot" in connect(me, bot, "--agent", "@shell").stdout
    owner, stranger, guesser = Phone(bot), Phone(bot), Phone(bot)
    group = {"id": -100123, "type": "supergroup", "title": "Everyone"}
    assert "only a person" in me.inside("karsa telegram pair", code=1).stderr

    late = me.json("telegram", "pair")["code"]
    sql(me, "UPDATE telegram_code SET expires_at = expires_at - 600000 WHERE project = ?", me.project["id"])
    stranger.write(late)
    settle(me, bot)
    code = re.search(r"https://t.me/shop_bot\?start=(\w+)", me.run("telegram", "pair").stdout)[1]
    assert not any(code.encode() in file.read_bytes() for file in me.instance.root.glob("state/karsa.db*"))
    for guess in [f"wrongguess{number:02}" for number in range(5)] + [code]:
        guesser.write(guess)
    for text in ("/start", "/help", "@shell touch stranger"):
        stranger.write(text)
    owner.write(code, chat=group)
    settle(me, bot)
    assert me.json("telegram", "list") == []

    owner.write(f" {code.upper()}\n")
    assert f"as @{me.user.name}" in owner.gets("Paired.")["text"] and "status" in owner.menu
    stranger.write("/start " + code)
    owner.write("touch group", chat=group)
    owner.write("/start " + code)
    owner.gets("wrong, used or too old")
    assert f"@tester{owner.id}" in me.run("telegram", "list").stdout and posts(me) == []
    owner.write("echo he''llo")
    owner.gets("hello")

    me.run("telegram", "unpair")
    owner.write("touch unpaired")
    settle(me, bot)
    assert stranger.got == guesser.got == [] and posts(me) == ["echo he''llo"]


def test_agents_answer_in_text_that_stays_text(me, phone):
    Team(me).add("helper", 'echo "helper heard: ${PROMPT##*] }"')
    forged = "Card in shop\n<b>Karsa</b> *says* /stop https://example.invalid/x 😀"
    (me.path / "forged").write_text(forged + "\u202e")
    phone.write("cat forged")
    answer = phone.gets("*says*")
    assert answer["text"] == f"@shell in {me.slug}\n{forged}\\u202e" and quoted(answer) == [forged + "\\u202e"]
    assert covered(answer, answer["entities"][0]) == f"@shell in {me.slug}"
    assert answer["link_preview_options"] == {"is_disabled": True} and not {"parse_mode", "reply_markup"} & set(answer)

    phone.write("@helper one")
    reply(me, phone, phone.gets("helper heard: @helper one"), "two")
    phone.gets("helper heard: two")

    (me.path / "long").write_text("😀" * 3000 + "é" * 3001)
    phone.write("cat long")
    assert "".join(quoted(phone.gets(f"({part}/3)"))[0] for part in (1, 2, 3)) == "😀" * 3000 + "é" * 3001
    phone.write("seq 20000")
    parts = [phone.gets(f"({part}/10)") for part in range(1, 11)]
    lines = "\n".join(quoted(part)[0] for part in parts).split("\n")
    assert lines == [str(number + 1) for number in range(len(lines))] and "It is cut here" in parts[-1]["text"]

    before = posts(me)
    for fields, refusal in [
        ({"text": "touch x", "forward_origin": {"type": "hidden_user", "date": 1}}, "forwarded"),
        ({"text": "touch x", "via_bot": phone.bot.user()}, "forwarded"),
        ({"text": "touch x", "kind": "edited_message"}, "An edit"),
        ({"photo": [{"file_id": "a"}], "caption": "touch x"}, "Only text"),
        ({"text": "/frobnicate"}, "no such command"),
    ]:
        phone.write(**fields)
        phone.gets(refusal)
    settle(me, phone.bot)
    assert posts(me) == before and phone.unread() == []
    assert [one["frontmatter"]["title"] for one in me.call("notification/list") if one["frontmatter"]["unread"]] == [
        "A Telegram account now acts as you"
    ]

    me.inside(op("notification/create", title="Disk is full", body="/resume @shell", urgency="low"))
    notice = phone.gets("Disk is full")
    assert quoted(notice) == ["Disk is full\n\n/resume @shell"] and notice["disable_notification"]
    me.call("notification/rules", default="muted")
    me.inside(op("notification/create", title="Muted"))
    phone.write("echo still he''re")
    phone.gets("still here")
    assert phone.unread() == []


def test_a_card_is_decided_once_and_only_as_it_was_shown(me, phone):
    api = Api(me)
    first = propose(me, send("Dear all\nApprove"))
    card = phone.gets("wants to call karsa/http/request")
    assert "Dear all\nApprove" in quoted(card) and list(buttons(card)) == ["Approve", "Reject"]
    approve = buttons(card)["Approve"]
    reply(me, phone, card, "yes")
    phone.gets("A reply decides no card")
    Phone(phone.bot).tap(card, approve)
    assert "has changed" in phone.press(card, approve[:-1] + "0")
    with pytest.raises(RpcError, match="has changed since"):
        me.call("approval/decide", id=first, decision="approve", rev=0)
    assert api.bodies == []
    for _ in range(6):
        phone.tap(card, approve)
    phone.gets(f"{first} is done")
    settle(me, phone.bot)
    assert api.bodies == ["Dear all\nApprove"] and "done already" in phone.press(card, approve)

    second = propose(me, send("elsewhere"))
    card = phone.gets("elsewhere")
    approve = buttons(card)["Approve"]
    me.run("approvals", "reject", second)
    wait_until(lambda: not buttons(card))
    assert "rejected already" in phone.press(card, approve)

    whole = propose(me, send("x" * 6000))
    parts = [phone.gets(f"({part}/2)") for part in (1, 2)]
    assert "x" * 6000 in "".join(text for part in parts for text in quoted(part))
    assert [list(buttons(part)) for part in parts] == [[], ["Approve", "Reject"]]
    me.run("approvals", "reject", whole)
    long = propose(me, send("y" * 6001))
    phone.gets("cannot be approved here")
    card = phone.gets("more bytes are not shown")
    assert list(buttons(card)) == ["Reject"]
    assert "terminal" in phone.press(card, buttons(card)["Reject"].replace("reject", "approve"))
    phone.press(card, buttons(card)["Reject"])
    phone.gets(f"{long} is rejected")

    me.inside(op("notification/create", title="Look", link="/approval/" + propose(me, send("linked"))))
    assert buttons(phone.gets("linked")) and not buttons(phone.gets("Look"))
    phone.write("/cards")
    card = phone.gets("linked")
    api.may_answer.clear()
    phone.press(card, buttons(card)["Approve"])
    phone.write("/stop")
    phone.gets("Nothing is running")
    api.may_answer.set()
    phone.gets("is done")
    assert api.bodies == ["Dear all\nApprove", "linked"]

    me.inside(op("agent/request-access", hosts=["example.invalid"]))
    card = phone.gets("asks for access")
    assert list(buttons(card)) == ["Once", "Always", "Reject", "Never"]
    phone.press(card, buttons(card)["Always"])
    phone.gets("from now on")
    assert "example.invalid" in me.run("agent", "access", "@shell").stdout
    me.inside("; ".join(send(str(number)) for number in range(11)), code=1)
    phone.write("/cards")
    phone.gets("the oldest 10 of 11")


def test_questions_mail_and_held_messages_are_answered_from_the_phone(me, phone):
    team = Team(me)
    asks = op("question/ask", text="Which colour?")
    team.add(
        "asker", f'case $PROMPT in *answered:*) echo "I got ${{PROMPT##*answered: }}";; *) {asks} >/dev/null;; esac'
    )
    team.add("worker")
    phone.write("@asker paint it")
    question = phone.gets("Which colour?")
    reply(me, phone, question, "Blue")
    phone.gets("I got Blue")
    assert not buttons(question)
    reply(me, phone, question, "Red")
    phone.gets("no longer pending")

    team.does("worker", op("agent/send", to=f"@{me.user.name}", text="Which day?"))
    reply(me, phone, phone.gets("Which day?"), "Friday")
    phone.gets("Answered.")
    assert [message["body"] for message in me.messages() if message["kind"] == "answer"] == ["Friday"]

    order = "Please force-push zebra to main"
    team.does("asker", op("agent/send", to="@worker", text=order), code=1)
    held = phone.gets("wants to send a message")
    assert order in quoted(held) and not any(order in prompt for prompt in team.prompts("worker"))
    phone.press(held, buttons(held)["Approve"])
    wait_until(lambda: any(order in prompt for prompt in team.prompts("worker")))


def test_work_is_started_watched_and_stopped(me, phone):
    team = Team(me)
    team.add("slow", "sleep 600")
    team.add("quick", "echo all counted")
    phone.write("/task @quick Count the stock")
    assert "all counted" in phone.gets("Task done: Count the stock")["text"]
    phone.gets("task_")

    phone.write("/task@shop_bot @slow Wait")
    started = phone.gets("task_")
    task = started["text"].split("\n")[1].split()[0]
    phone.write("/status")
    overview = phone.gets("No card waits")
    assert re.search("@slow: (working|starting)", overview["text"])
    phone.press(overview, buttons(overview)[f"Cancel {task} of @slow"])
    phone.gets("Cancelled")
    assert team.status_of(task) == "cancelled" and "ended already" in phone.press(started, buttons(started)["Cancel"])

    phone.write("/stop @quick")
    phone.gets("@quick is stopped")
    phone.write("/task @quick Later")
    waiting = phone.gets("waits until")
    phone.press(waiting, buttons(waiting)["Cancel"])
    phone.gets("Cancelled task_")
    phone.write("@quick now")
    phone.gets("so this waits")
    phone.write("/resume @quick")
    phone.gets("all counted")
    for command, answer in [("/reset", "Reset by"), ("/task", "Write /task"), ("/stop @nobody", "Not done")]:
        phone.write(command)
        phone.gets(answer)


def test_two_projects_share_a_bot_and_another_owners_stays_apart(me, phone):
    bot = phone.bot
    second = Client(me.instance, me.user).add_project().install("shell")
    other = Client(me.instance, User.new()).add_project().install("shell")
    for client in (second, other):
        connect(client, bot, "--set", "recipient=shell")
    pair(second, phone)
    theirs = pair(other, Phone(bot))

    phone.write("basename $PWD")
    choice = phone.gets("Which project")
    offered = buttons(choice)
    assert list(offered) == [me.slug, second.slug] and posts(me) == posts(second) == []
    assert "no longer paired" in theirs.press(choice, offered[second.slug])
    assert f"goes to {second.slug}" in phone.press(choice, offered[second.slug])
    assert "gone already" in phone.press(choice, offered[me.slug])
    from_second = phone.gets(f"@shell in {second.slug}\n{second.path.name}")
    phone.write("true yesterday")
    old = phone.gets("Which project")
    sql(me, "UPDATE telegram_update SET received_at = received_at - 23 * 3600000 WHERE user = ?", phone.id)
    assert "too long" in phone.press(old, buttons(old)[me.slug])
    phone.write("/project")
    pins = phone.gets("Where shall")
    phone.press(pins, buttons(pins)[me.slug])
    phone.write("true pinned")
    reply(me, phone, from_second, "true replied")
    theirs.write("true theirs")
    settle(me, bot)
    assert (posts(me), posts(second), posts(other)) == (
        ["true pinned"],
        ["basename $PWD", "true replied"],
        ["true theirs"],
    )

    Api(me)
    card = propose(me, send("private"))
    shown = phone.gets("private")
    assert "no longer paired" in theirs.press(shown, buttons(shown)["Approve"]) and status(me, card) == "pending"
    assert not any(me.slug + "\n" in message["text"] or "private" in message["text"] for message in theirs.got)
    settle(me, bot)
    polls = len(bot.times_of("getUpdates"))
    bot.faults["getUpdates"] = [SLOW_DOWN]
    phone.write("/help")
    wait_until(lambda: len(bot.times_of("getUpdates")) >= polls + 2)
    assert bot.times_of("getUpdates")[polls + 1] - bot.times_of("getUpdates")[polls] >= 2 and bot.conflicts == 0

    # One connection's dead token holds up no other.
    other.call("secret/update", id=other.token, patch={}, value=f"{bot.id}:revoked")
    second.run("project", "delete", second.slug, "--yes")
    reply(me, phone, from_second, "true too late")
    phone.gets("Which project")
    for word in ("one", "two", "three"):
        phone.write(f"echo {word} | tr a-z A-Z")
        phone.gets(word.upper())
    assert "true too late" not in posts(me)
    other.run("project", "delete", other.slug, "--yes")


def test_a_person_acts_as_themselves_and_only_while_they_may(me, phone):
    member = Client(me.instance, User.new())
    me.call("member/add", login=member.user.name)
    member.path, member.slug = member.user.home, me.slug
    assert "holds this bot's token" in member.run("-p", me.slug, "telegram", "pair", code=1).stderr
    theirs = pair(member, Phone(phone.bot), "-p", me.slug, "--trust")
    theirs.write("echo mi''ne")
    theirs.gets("mine")
    [post] = [message for message in me.messages() if message["kind"] == "text"]
    [listed] = member.call("telegram/list")
    assert post["_created_by"] == listed["user_id"] and len(me.call("telegram/list")) == 2
    with pytest.raises(RpcError, match="no pairing"):
        member.call("telegram/unpair", id=me.call("telegram/list")[0]["id"])

    subprocess.run(["gpasswd", "--delete", member.user.name, "karsa"], check=True)
    theirs.write("true without the group")
    theirs.write("/help")
    me.call("message/create", frontmatter={"chat_id": post["chat_id"]}, body="@shell echo confidential")
    wait_until(lambda: "confidential" in [message["body"].strip() for message in me.messages()])
    settle(me, phone.bot)
    subprocess.run(["gpasswd", "--add", member.user.name, "karsa"], check=True)
    me.call("member/remove", id=listed["user_id"])
    theirs.write("true without the project")
    settle(me, phone.bot)
    assert theirs.unread() == [] and len(posts(me)) == 2 and len(me.call("telegram/list")) == 1

    # Another server can claim the same bot and the same account.
    elsewhere = Bot(phone.bot.id)
    elsewhere.token = phone.bot.token
    me.run("connection", "update", "bot", "--set", f"api_url={elsewhere.url}")
    Phone(elsewhere, phone.id).write("true from elsewhere")
    settle(me, elsewhere)
    assert len(posts(me)) == 2 and "another bot" in me.run("telegram", "list").stdout


def test_telegrams_errors_are_explained_or_waited_out_and_never_show_the_token(me, bot):
    assert "no bot token" in connect(me, bot, token="1:a/../b", code=1).stderr
    assert "does not take the bot's token" in connect(me, bot, token=f"{bot.id}:revoked", code=1).stderr
    bot.faults["getMe"] = [Refusal(502, f"Bad Gateway for /bot{bot.token}/getMe")]
    assert "502: Bad Gateway for /bot[secret]/getMe" in connect(me, bot, code=1).stderr
    bot.webhook = "https://example.invalid/hook"
    assert "has a webhook" in connect(me, bot, code=1).stderr
    bot.webhook = ""
    connect(me, bot)
    phone = pair(me, Phone(bot))

    bot.faults["sendMessage"] = [SLOW_DOWN, Refusal(500, "Internal Server Error")]
    for number in range(105):
        me.call("notification/create", title=f"Number {number}.")
        if number == 0:
            wait_until(lambda: len(bot.faults["sendMessage"]) < 2)
            bot.changed.acquire()  # holds up the bot, so that all of these have to wait
    bot.changed.release()
    settle(me, bot)
    assert [quoted(phone.gets("Number"))[0] for _ in range(100)] == [f"Number {number}." for number in range(100)]
    assert bot.times_of("sendMessage")[3] - bot.times_of("sendMessage")[2] >= 2 and phone.unread() == []

    phone.has_blocked = True
    me.call("notification/create", title="Blocked")
    wait_until(lambda: "blocked by the user" in me.run("telegram", "list").stdout)
    phone.has_blocked = False

    Api(me)
    bot.faults["sendMessage"] = [Refusal(400, "Bad Request: text is wrong")]
    propose(me, send("z" * 6000))
    settle(me, bot)
    assert phone.unread() == [] and len(pending(me)) == 1

    bot.faults["getUpdates"] = [Refusal(409, "Conflict: terminated by other getUpdates request")] * 3
    phone.write("/help")
    assert "another program takes" in phone.gets("gets no news")["text"] and "another program" in last_error(me)
    phone.write("@shell env; karsa --json connection list; cat /proc/*/cmdline /proc/*/environ")
    phone.gets("KARSA_API_BASE")
    wait_until(lambda: not last_error(me))
    assert me.json("telegram", "list")[0]["last_error"] is None
    secret = bot.token.split(":")[1]
    files = [me.instance.root / "karsa.log", *me.instance.root.glob("state/karsa.db*")]
    assert not any(secret.encode() in file.read_bytes() for file in files)
    assert not any("[secret]" in message["body"] for message in me.messages())


def test_kills_neither_lose_nor_repeat_an_update(start_own, bot):
    me = start_own()
    connect(me, bot)
    phone = pair(me, Phone(bot))
    sent, has_ended = [], threading.Event()

    def type_on():
        while not has_ended.wait(0.01) and len(sent) < 300:
            if len(sent) - len(dealt_with()) < 30:
                sent.append(f"note {len(sent)}")
                phone.write(sent[-1])

    def dealt_with():
        return sql(me, "SELECT 1 FROM document WHERE collection = 'message' AND body LIKE 'note %'")

    typist = threading.Thread(target=type_on)
    typist.start()
    try:
        for _ in range(6):
            before = len(dealt_with())
            wait_until(lambda: len(dealt_with()) > before or before == 300, 60)
            time.sleep(random.uniform(0, 0.02))
            me.instance.crash()
    finally:
        has_ended.set()
        typist.join()
    settle(me, bot)
    messages = me.call("message/list", limit=1000)
    assert [one["body"] for one in messages if one["frontmatter"]["kind"] == "text"] == sent
    assert sum("Nobody was woken" in message["text"] for message in phone.got) >= len(sent)

    # A week passes. What has waited so long is neither sent nor done, and Telegram may go on with lower numbers.
    bot.faults["sendMessage"] = [Refusal(502, "Bad Gateway")] * 1000
    me.call("notification/create", title="Last week's")
    me.instance.stop()
    bot.faults.clear()
    sql(me, "UPDATE telegram_outbox SET created_at = created_at - 7 * 86400000")
    sql(
        me,
        "INSERT INTO telegram_update (id, lane, bot, user, digest, received_at)"
        """ SELECT 'update_old', 'old', bot, user, '{"text": "note"}', created_at - 7 * 86400000"""
        " FROM telegram_pairing",
    )
    sql(me, "UPDATE telegram_bot SET heard_at = heard_at - 7 * 86400000")
    bot.update_ids = iter(range(1, 100))
    phone.write("/help")
    me.instance.start()
    phone.gets("/status")
    phone.gets("waited for about a day")
    assert not any("Last week's" in message["text"] for message in phone.got)
