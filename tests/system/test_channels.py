"""Shared chats: joining, reading, listening modes and coordination."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor

from guests import Guest, joined
from karsa import Client, User, wait_until
from team import Team


def status_of(guest, channel="ops"):
    return guest.call("channel/status", channel=channel)["channels"][0]


def say(me, text, channel="ops"):
    return me.call("message/create", frontmatter={"chat_id": channel}, body=text)


def test_a_link_works_once_for_ten_minutes(me):
    link = me.run("chat", "link", "ops").stdout.strip()
    first = Guest(me, me.user, link)
    assert first.refusal("channel/status") == "forbidden"
    assert first.refusal("channel/join", link=link, name=me.user.name) == "conflict"
    assert first.join(link, "laptop")["state"] == "joined"
    assert Guest(me, me.user, link).refusal("channel/join", link=link, name="late") == "link_invalid"
    assert first.refusal("project/list") == "forbidden"
    old = me.call("chat/link", id="other")["link"]
    with sqlite3.connect(me.instance.root / "state/karsa.db") as database:
        database.execute("UPDATE channel_link SET expires_at = expires_at - 600000")
    assert first.refusal("channel/join", link=old, name="laptop") == "link_invalid"


def test_a_guest_of_a_channel_can_use_karsa_call(me):
    guest = joined(me, "laptop")
    guest.run("call", "karsa/channel/send", '{"text": "from the shell"}')
    assert me.call("message/list")[-1]["body"] == "from the shell"
    assert "needs the scope observe" in guest.run("call", "karsa/task/list", "--project", me.slug, code=1).stderr


def test_a_join_from_another_account_waits_for_the_owner(me):
    stranger = User.new(member=False)
    guests = [Guest(me, stranger, me.call("chat/link", id="ops")["link"]) for _ in range(2)]
    assert [guest.join(guest.token, name)["state"] for guest, name in zip(guests, "ab")] == ["pending"] * 2
    say(me, "before")
    assert guests[0].texts() == [] and guests[0].refusal("channel/send", text="hi") == "approval_pending"
    assert status_of(guests[0])["members"] == []
    waiting = guests[0].begin("channel/read", wait=20)
    admit, refuse = me.call("approval/list")
    me.run("approvals", "approve", admit["id"])
    me.run("approvals", "reject", refuse["id"])
    assert [message["text"] for message in json.load(waiting.getresponse())["result"]["messages"]] == ["@a has joined."]
    assert guests[1].refusal("channel/send", text="hi") == "not_a_member"


def test_history_is_shown_only_if_the_link_says_so_and_never_cards_or_errors(me):
    chat = me.call("chat/create", frontmatter={"_slug": "ops"})["id"]
    me.ask("--chat", chat, "@shell", "echo early")
    me.ask_and_fail("--chat", chat, "@shell", "false")
    assert joined(me, "late").texts(cursor=0) == ["@late has joined."]
    link = me.run("chat", "link", "ops", "--history").stdout.strip()
    reader = Guest(me, me.user, link)
    reader.join(link, "reader")
    assert reader.texts(kinds=["text", "reply", "error", "card"]) == ["echo early", "early", "false"]


def test_reading(me):
    ann, bob = joined(me, "a"), joined(me, "b")
    ann.texts()
    first = bob.call("channel/send", text="one")["id"]
    bob.call("channel/send", text="two, @a", reply_to=first)
    say(me, "three, @agents")
    assert status_of(ann)["unread"] == 3
    assert ann.texts(mentions_only=True) == ["two, @a", "three, @agents"] and status_of(ann)["unread"] == 1
    assert ann.texts() == ["one"] and ann.texts() == []
    page = bob.call("channel/read", cursor=0, kinds=["text"], limit=2)
    assert [(one["from"], one["seen_by"], one["reply_to"]) for one in page["messages"]] == [
        ("b", ["a"], None),
        ("b", ["a"], first),
    ]
    assert page["more"] and bob.texts(cursor=page["cursor"]) == ["three, @agents"]
    assert [ann.refusal("channel/read", **bad) for bad in ({"limit": 101}, {"wait": 51}, {"kinds": ["x'"]})] == [
        "invalid"
    ] * 3
    assert ann.refusal("channel/send", text="é" * 8001) == "too_large" and not ann.refusal(
        "channel/send", text="é" * 8000
    )
    bob.call("channel/send", text="@humans look")
    assert me.call("notification/list")[-1]["body"] == "@humans look"
    assert "guest:b" in me.run("chat", "ops").stdout


def test_sixteen_channels_each_with_its_own_name(me):
    guest = joined(me, "first")
    for number in range(15):
        guest.join(me.call("chat/link", id=f"c{number}")["link"], f"n{number}", mode="mute")
    assert guest.refusal("channel/join", link=me.call("chat/link", id="more")["link"], name="x") == "too_large"
    assert guest.refusal("channel/send", text="hi") == "channel_required"
    assert guest.refusal("channel/send", channel="more", text="hi") == "not_a_member"
    assert (status_of(guest, "c3")["name"], status_of(guest, "c3")["mode"]) == ("n3", "mute")
    assert len(guest.texts()) == 16


def test_a_waiting_reader_has_the_channel_and_one_that_left_loses_nothing(me):
    guest = joined(me, "a")
    guest.texts()
    waiting = guest.begin("channel/read", channel="ops", wait=30)
    wait_until(lambda: status_of(guest)["delegated"])
    other = guest.begin("channel/read", wait=1)
    say(me, "once")
    assert [message["text"] for message in json.load(waiting.getresponse())["result"]["messages"]] == ["once"]
    assert json.load(other.getresponse())["result"]["messages"] == [] and not status_of(guest)["delegated"]
    gone = guest.begin("channel/read", channel="ops", wait=30)
    wait_until(lambda: status_of(guest)["delegated"])
    gone.close()
    say(me, "kept")
    wait_until(lambda: not status_of(guest)["delegated"])
    assert guest.texts() == ["kept"]


def test_renames_leaves_removal_and_archiving(me):
    ann, bob, cy = (joined(me, name) for name in "abc")
    ann.texts()
    assert bob.refusal("channel/rename", name="shell") == "conflict"
    bob.call("channel/rename", name="bee")
    assert "@bee\tguest\tsteer\tonline" in me.run("chat", "members", "ops").stdout
    bob.call("channel/leave")
    me.run("chat", "remove", "ops", "@c")
    me.run("chat", "archive", "ops")
    owner = me.user.name
    assert ann.texts() == [
        "@b is now @bee.",
        "@bee has left.",
        f"@c was removed by {owner}.",
        f"{owner} has archived this channel.",
    ]
    assert ann.refusal("channel/send", text="hi") == "archived" and cy.refusal("channel/read") == "unauthorized"


def test_a_member_lowers_its_mode_with_a_reason_and_the_owners_setting_wins(me):
    guest = joined(me, "a")
    assert guest.refusal("channel/mode", mode="async") == "invalid"
    guest.call("channel/mode", mode="async", reason="deep in a merge")
    assert "deep in a merge" in guest.texts()[-1]
    say(me, "chatter")
    say(me, "@a you")
    assert (
        guest.texts(modes=["steer"]) == []
        and guest.texts(modes=["async"]) == ["@a you"]
        and guest.texts() == ["chatter"]
    )
    assert guest.refusal("channel/mode", mode="steer") == "mode_locked"
    guest.call("channel/mode", mode="steer", on_request=True)
    me.run("chat", "mode", "ops", "@a", "sync")
    assert guest.refusal("channel/mode", mode="mute", reason="tired") == "mode_locked"


def test_the_projects_agents_listen_by_their_modes_and_a_guests_text_is_outside_text(me):
    team = Team(me)
    guest = joined(me, "visitor")
    for mode in ("sync", "async", "mute"):
        team.add(mode, f"echo {mode} here")
        me.run("chat", "mode", "ops", mode, mode, "--free")
    team.add("absent")
    guest.texts()
    guest.call("channel/send", text="@mute @absent @shell touch ran")
    team.rest()
    assert guest.texts() == ["sync here"] and not (me.path / "ran").exists()
    assert team.turns("sync")[0]["cause"]["outside"] and "<outside-" in team.prompts("sync")[0]
    assert team.prompts("sync")[0].startswith("[karsa from=guest:visitor ")
    guest.call("channel/send", text="@async you too")
    team.rest()
    assert sorted(guest.texts()) == ["async here", "sync here"]
    raising = """karsa call karsa/channel/mode '{"mode": "steer"}'"""
    assert "only when your owner asks" in team.does("mute", raising, code=1).stderr


def test_a_post_steers_an_agents_turn_in_steer_and_waits_in_sync(me, tools, model):
    me.install("claude-code", model)
    guest = joined(me, "visitor")
    for mode, turns in (("steer", 1), ("sync", 2)):
        me.run("chat", "mode", "ops", "@claude-code", mode)
        before = len(me.runs())
        guest.call("channel/send", text=f"RUN{{touch {mode}; until test -e {mode}-go; do sleep 0.05; done}}")
        wait_until((me.path / mode).exists)
        guest.call("channel/send", text=f"SAY{{heard in {mode}}}")
        (me.path / f"{mode}-go").touch()
        wait_until(lambda: any(f"heard in {mode}" in text for text in guest.texts(kinds=["reply"], wait=1)))
        assert len(me.runs()) - before == turns


def test_fifty_guests_race_for_a_claim_and_one_wins(me):
    guests = [joined(me, f"g{number}") for number in range(50)]
    connections = [guest.http() for guest in guests]

    def claim(guest, connection):
        return json.load(guest.begin("channel/event", connection, kind="claim", subject="src/lock.c").getresponse())

    with ThreadPoolExecutor(50) as pool:
        replies = list(pool.map(claim, guests, connections))
    (winner,) = [number for number, reply in enumerate(replies) if "result" in reply]
    (held,) = guests[0].call("channel/read", include_state=True)["state"]["claims"]
    told = [reply["error"]["data"] for reply in replies if "error" in reply]
    assert told == [{"reason": "claim_held", "holder": f"g{winner}", "since": held["since"]}] * 49
    loser = guests[winner - 1]
    assert loser.refusal("channel/event", kind="release", subject="src/lock.c") == "claim_held"
    me.run("chat", "release", "ops", "src/lock.c")
    loser.call("channel/event", kind="claim", subject="src/lock.c")
    loser.call("channel/leave")
    assert guests[winner].call("channel/read", include_state=True)["state"]["claims"] == []


def test_only_a_handoff_wakes_and_it_is_the_one_that_teams_have(me):
    team = Team(me)
    team.add("worker", "case $PROMPT in *kind=handoff*) karsa agent accept;; *) echo worked;; esac")
    ann, bob = joined(me, "a"), joined(me, "b")
    me.run("chat", "mode", "ops", "@worker", "steer")
    ann.call("channel/event", kind="note", text="the build is slow")
    ann.call("channel/event", kind="claim", subject="docs")
    ann.call("channel/event", kind="verdict", outcome="changes", text="see line 4")
    assert team.turns("worker") == [] and bob.texts(modes=["steer"]) == []
    offer = ann.call("channel/event", kind="handoff", to="b", text="finish the parser")["id"]
    read = bob.call("channel/read", modes=["steer"], include_state=True)
    assert [(one["id"], one["to"]) for one in read["state"]["handoffs"]] == [(offer, "b")]
    assert [note["text"] for note in read["state"]["notes"]] == ["the build is slow"]
    bob.call("channel/event", kind="handoff_ack")
    assert bob.call("channel/read", include_state=True)["state"]["handoffs"] == []
    ann.call("channel/event", kind="handoff", to="@worker", text="write the docs")
    wait_until(lambda: [task["frontmatter"]["status"] for task in me.call("task/list")] == ["done"])
    assert [text.split(".")[0] for text in ann.texts(kinds=["handoff_ack"])] == ["Accepted"] * 2


def test_a_guests_post_does_not_steer_a_turn_that_its_grant_does_not_bound(me, tools, model):
    me.install("claude-code", model)
    guest = joined(me, "visitor")
    me.run("chat", "mode", "ops", "@claude-code", "steer")
    guest.call("channel/send", text="SAY{marked}")
    wait_until(lambda: "marked" in guest.texts(wait=1))
    say(me, "RUN{touch busy; until test -e go; do sleep 0.05; done}")
    wait_until((me.path / "busy").exists)
    guest.call("channel/send", text="SAY{later}")
    (me.path / "go").touch()
    wait_until(lambda: "later" in guest.texts(wait=1))
    assert ["authors" in run["cause"] for run in me.runs()] == [True, False, True]


def test_what_agents_tell_each_other_and_their_errors_stay_from_guests(me):
    team = Team(me)
    team.add("asker", "case $PROMPT in *kind=answer*) echo done;; *) karsa agent send @shell 'echo ze''bra';; esac")
    team.add("failing", "echo okapi; exit 1")
    guest = joined(me, "visitor")
    for handle in ("asker", "failing"):
        me.run("chat", "mode", "ops", handle, "async")
    guest.call("channel/send", text="@asker go")
    guest.call("channel/event", kind="handoff", to="failing", text="take it")
    team.rest()
    seen = guest.texts()
    assert (
        "done" in seen and "zebra" in team.prompts("asker")[1] and "Not accepted, so the work is still yours." in seen
    )
    assert not any(word in text for text in seen for word in ("zebra", "okapi"))


def test_a_read_that_is_retried_gives_the_same_messages(me):
    guest = joined(me, "a")
    headers = {"Authorization": f"Bearer {guest.token}", "Idempotency-Key": "one"}
    first, again = (Client.post(guest, '{"method": "karsa/channel/read"}', headers) for _ in range(2))
    assert first == again and len(first["result"]["messages"]) == 1
