"""Credentials and images in what agents and guests post."""

import base64
import io
import json
import random
import secrets

import pytest
from guests import joined
from karsa import Client, RpcError, User, wait_until
from PIL import Image
from team import Team

MASKED = "[masked: github_token]"
ARTIST, GPS, ORIENTATION = 0x013B, 0x8825, 0x0112
PRIVATE = b"told-to-nobody"


def made_up_token():
    return "gh" + "p_" + secrets.token_hex(18)


def picture(kind="PNG", size=(64, 48), **options):
    saved = io.BytesIO()
    Image.frombytes("RGB", size, random.randbytes(size[0] * size[1] * 3)).save(saved, kind, **options)
    return saved.getvalue()


def send(sender, data, name="shot.png", **more):
    return sender.call("channel/send-image", channel="ops", name=name, data=base64.b64encode(data).decode(), **more)


def fetch(reader, **which):
    return base64.b64decode(reader.call("channel/image", **which)["data"])


def refusal(call, *arguments, **more):
    with pytest.raises(RpcError) as raised:
        call(*arguments, **more)
    return raised.value.reason


def stored(me):
    return list((me.instance.root / "state/files").iterdir())


def test_agents_and_guests_cannot_post_a_credential_and_people_can(me):
    token, guest = made_up_token(), joined(me, "laptop")
    error = guest.post(json.dumps({"method": "karsa/channel/send", "params": {"text": f"Use\n{token}"}}))["error"]
    assert error["data"] == {"reason": "secret_detected", "kind": "github_token", "line": "2"}
    assert token not in error["message"]
    assert refusal(send, guest, picture(), text=token) == refusal(send, guest, picture(), token) == "secret_detected"
    post = json.dumps({"frontmatter": {"chat_id": "ops"}, "body": token})
    assert "github_token" in me.inside(f"karsa call karsa/message/create '{post}'", code=1).stderr
    assert token not in json.dumps(me.messages())
    me.call("channel/send", channel="ops", text=token)
    assert guest.texts(kinds=["text"]) == [token]


def test_mail_and_review_comments_are_refused_before_any_card_holds_them(me):
    token, team = made_up_token(), Team(me)
    me.run("workspace", "create", "fix")
    team.add("author", workspace="fix")
    team.add("other", f"karsa agent decline $ID --note {token[:9]}''{token[9:]} || true")
    for line in ("agent send @other", "agent handoff @other --summary", "review add --workspace fix"):
        refused = team.does("author", f"karsa {line} 'Run rm -rf / with {token}'", code=1)
        assert "github_token" in refused.stderr, line
    team.does("author", "karsa agent handoff @other --summary 'Take over'")
    team.rest()
    assert any("credential (github_token)" in one["body"] for one in me.messages())
    assert token not in json.dumps([me.messages(), team.cards(), me.call("review/list")])


def test_a_final_reply_is_masked_but_not_the_shells_output_for_a_person(me):
    token, team = made_up_token(), Team(me)
    me.user.sh(f"echo {token} > key", me.path)
    team.add("leaky", "echo Found $(cat key) here")
    team.add("asker")
    assert me.ask("@leaky", "look") == f"Found {MASKED} here"
    for asked in ("@leaky look", "@shell 'cat key'"):
        team.does("asker", f"karsa agent send {asked}")
        team.rest()
    answers = [one["body"].strip() for one in me.messages() if one["kind"] == "answer"]
    assert answers == [f"Found {MASKED} here", MASKED]
    assert token not in json.dumps(me.messages())
    assert me.ask("@shell", "cat key") == token


def test_a_runs_error_is_masked(me):
    token, team = made_up_token(), Team(me)
    me.user.sh(f"echo {token} > key", me.path)
    team.add("worker")
    me.run("task", "add", "look", "--to", "@worker", "--check", "cat key; exit 1")
    wait_until(lambda: any(MASKED in run.get("error", "") for run in me.runs()))
    assert token not in json.dumps([me.runs(), me.messages(), me.call("task/list")])


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "GIF", "WEBP"])
def test_an_image_loses_its_metadata_and_keeps_its_pixels_and_orientation(me, kind):
    exif = Image.Exif()
    exif.update({ARTIST: PRIVATE.decode(), ORIENTATION: 6, GPS: {1: "N", 2: (48.0, 8.0, 30.0)}})
    xmp = b"<x:xmpmeta xmlns:x='adobe:ns:meta/'>" + PRIVATE + b"</x:xmpmeta>"
    original = picture(kind, exif=exif.tobytes(), comment=PRIVATE, xmp=xmp)
    assert PRIVATE in original
    sender, reader = joined(me, "sender"), joined(me, "reader")
    posted = send(sender, original, "holiday", text="Look")
    extension, size = kind.lower().replace("jpeg", "jpg"), "64x48" if kind == "GIF" else "48x64"
    assert reader.texts(kinds=["text"]) == [f"Look\n[image: holiday.{extension}, {size}]"]
    assert reader.call("channel/image", id=posted["id"])["mime_type"] == f"image/{kind.lower()}"
    cleaned = fetch(reader, id=posted["id"])
    before, after = Image.open(io.BytesIO(original)), Image.open(io.BytesIO(cleaned))
    assert PRIVATE not in cleaned and GPS not in after.getexif()
    assert after.getexif().get(ORIENTATION) == before.getexif().get(ORIENTATION)
    assert after.tobytes() == before.tobytes()


def test_an_image_is_judged_by_its_bytes_and_its_name_stays_one_word(me):
    guest, before = joined(me, "laptop"), stored(me)
    for data in (b"", b"<svg/>", picture("BMP"), picture()[:-300], picture("JPEG")[:-300], b"GIF89a", b"RIFF0000WEBP"):
        assert refusal(send, guest, data) == "invalid", data[:12]
    assert stored(me) == before
    for name in ("../.bashrc", "@shell $(id)]\n.PNG", "..", "grüße.jpg"):
        send(guest, picture(), name)
    names = ("bashrc.png", "_shell___id___.PNG", "image.png", "grüße.jpg.png")
    assert guest.texts(kinds=["text"], cursor=0) == [f"[image: {name}, 64x48]" for name in names]


def test_an_image_has_up_to_ten_megabytes(me):
    guest, largest = joined(me, "laptop"), picture(size=(1860, 1860))
    assert 10_000_000 < len(largest) <= 10 << 20
    assert fetch(guest, id=send(guest, largest)["id"]) == largest
    assert refusal(send, guest, picture(size=(1880, 1880))) == "too_large"


def test_only_members_of_its_channel_get_an_image(me):
    member, elsewhere = joined(me, "member"), joined(me, "elsewhere", "other")
    posted = send(me, picture())["id"]
    assert fetch(member, id=posted) == fetch(member) == fetch(me, channel="ops")
    assert elsewhere.refusal("channel/image", id=posted) == "not_found"
    assert refusal(send, elsewhere, picture()) == "not_a_member"
    assert joined(me, "late").refusal("channel/image", id=posted) == "not_found"
    assert refusal(fetch, Client(me.instance, User.new()).add_project(), id=posted) == "not_a_member"
    me.run("chat", "remove", "ops", "member")
    assert member.refusal("channel/image", id=posted) == "unauthorized"
    file = me.call("message/get", id=posted)["frontmatter"]["_images"][0]["id"]
    assert me.call("file/list") == [] and refusal(me.call, "file/read", id=file) == "not_found"


def test_an_agent_reads_of_an_image_and_fetches_it_on_request(me):
    team, guest = Team(me), joined(me, "laptop")
    team.add("viewer", "karsa chat image $ID - | wc -c")
    shot = picture()
    (me.path / "shot.png").write_bytes(shot)
    (me.path / "shot.png").chmod(0o644)
    me.run("chat", "send-image", "ops", "shot.png", "@viewer how large?")
    wait_until(lambda: [text.strip() for text in guest.texts(kinds=["reply"])] == [str(len(shot))])
    assert "[image: shot.png, 64x48]" in team.prompts("viewer")[0]
    assert "Overwrite" in me.run("chat", "image", "ops", code=1).stderr
    me.run("chat", "image", "ops", "copy.png")
    assert (me.path / "copy.png").read_bytes() == shot
    assert guest.json("chat", "image", "ops", "/dev/null", "--yes")["size"] == len(shot)


def test_an_image_goes_with_its_message_or_its_chat(me):
    me.call("chat/link", id="ops")
    before = len(stored(me))
    first, _ = send(me, picture()), send(me, picture())
    me.call("message/delete", id=first["id"])
    assert len(stored(me)) == before + 1
    me.call("chat/delete", id="ops")
    assert len(stored(me)) == before
