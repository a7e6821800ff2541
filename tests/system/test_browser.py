"""The real Chromium, on shops that the tests serve from addresses of their own namespace."""

import ctypes
import json
import sqlite3
import ssl
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from karsa import Client, RpcError, User, running, wait_until
from PIL import Image
from shop import Shop, Visitor
from test_approvals import op, pending, script, status

CARD = "4242 4242 4242 4242"


def with_browser(me, shop):
    me.run("app", "install", "browser")
    me.run("agent", "network", "@shell", "--allow", shop.host)
    return me


def secure_shop(folder, is_trusted):
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -days 2"
    names = ["-addext", "subjectAltName=DNS:localhost", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    if is_trusted:
        policies = Path("/etc/chromium/policies/managed")
        policies.mkdir(parents=True, exist_ok=True)
        body = "".join(certificate.read_text().splitlines()[1:-1])
        (policies / "authority.json").write_text(json.dumps({"CACertificates": [body]}))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    shop = Shop()
    shop.socket = context.wrap_socket(shop.socket, server_side=True, do_handshake_on_connect=False)
    shop.url = f"https://{shop.host}"
    return shop.start()


@pytest.fixture(scope="module")
def owner_and_shop(shared, tmp_path_factory):
    """Most tests share one Chromium."""
    shop = Shop().start()
    shop.secure = secure_shop(tmp_path_factory.mktemp("trusted"), is_trusted=True)
    owner = with_browser(Client(shared, User.new()).add_project().install("shell"), shop)
    yield owner, shop
    owner.run("project", "delete", owner.slug, "--yes")
    shop.shutdown()


@pytest.fixture
def scene(owner_and_shop):
    owner, shop = owner_and_shop
    shop.posts.clear()
    with Visitor(owner) as agent:
        yield owner, shop, agent


def refusal(call, *arguments, **params):
    with pytest.raises(RpcError) as raised:
        call(*arguments, **params)
    return raised.value


def card_of(call, *arguments, **params):
    error = refusal(call, *arguments, **params)
    assert error.reason == "approval_pending", error.message
    return error.card


def approve(owner, card):
    return owner.call("approval/decide", id=card, decision="approve")


def show(shop, agent, html):
    shop.pages["/page"] = html
    return agent.open(shop.url + "/page")


def test_browsing_runs_and_pay_waits_and_happens_once_and_only_at_the_price_shown(scene):
    owner, shop, agent = scene
    page = agent.open(shop.url)
    assert (page["title"], page["status"]) == ("Pottery", 200)
    assert page["text"].startswith("# Pottery\n") and '"Blue mug" | €12.00' in page["text"]
    assert "not-for-readers" not in page["text"]
    assert "Holds 300 ml." in agent.click("Blue mug")["text"]
    agent.call("back")
    agent.use("type", "Search", text="grüne Tasse")
    assert agent.use("press", "Search", key="Enter")["url"] == shop.url + "/search?q=gr%C3%BCne+Tasse"
    agent.call("back")
    agent.click("Basket")
    assert "not ready" in refusal(agent.click, "Pay").message
    for label, text in {"Name": "Kim", "Card": CARD, "Password": "hunter2"}.items():
        agent.use("type", label, text=text)
    agent.use("choose", "Delivery", option="courier")
    assert '"Gift" ✓' in agent.click("Gift")["text"] and pending(owner) == []

    stale = card_of(agent.click, "Pay", stake="change: trust me", amounts="€0.01")
    shown = owner.run("approvals", "show", stale).stdout
    for part in (
        "`finance`",
        f'POST {shop.url}/orders "Pay"',
        "Total: €12.00",
        "Name: Kim",
        "Card: •••• 4242",
        "Courier",
    ):
        assert part in shown
    assert not any(secret in shown + agent.page["text"] for secret in (CARD, "hunter2", "€0.01"))
    assert "cannot be edited" in owner.run("approvals", "approve", stale, "--edit", '{"form": ""}', code=1).stderr
    shop.pages["/price"] = "€99.00"
    wait_until(lambda: "€99.00" in agent.call("read")["text"])
    assert "no longer shows what the card showed" in json.dumps(approve(owner, stale))
    assert status(owner, stale) == "failed" and shop.posts == []

    by_click, by_enter = card_of(agent.click, "Pay"), card_of(agent.use, "press", "Name", key="Enter")
    assert card_of(agent.click, "Pay") == by_click
    assert all(part in owner.run("approvals", "show", by_enter).stdout for part in ("`finance`", '"Pay"', "€99.00"))
    assert "Thank you" in approve(owner, by_enter)["result"]["text"]
    approve(owner, by_click)
    assert [status(owner, card) for card in (by_enter, by_click)] == ["done", "failed"]
    order = "basket=7&name=Kim&card=4242+4242+4242+4242&word=hunter2&delivery=Courier&gift=on"
    assert shop.posts == [("/orders", order)]


def test_a_page_is_stopped_while_its_card_waits_and_catches_up_before_the_click(scene):
    owner, shop, agent = scene
    shop.pages["/price"] = "€12.00"
    agent.open(shop.url + "/checkout")
    agent.use("type", "Name", text="Kim")
    card = card_of(agent.click, "Pay")
    renderers = running("--type=renderer")
    assert renderers
    wait_until(lambda: all("(stopped)" in Path(f"/proc/{pid}/status").read_text() for pid in renderers))
    shop.pages["/price"] = "€13.00"
    # The page looks at its price every 900 ms, and its clock runs on.
    due, seen = time.monotonic() + 1, len(shop.requests)
    wait_until(lambda: time.monotonic() > due)
    assert len(shop.requests) == seen
    approve(owner, card)
    assert status(owner, card) == "failed" and shop.posts == []


SLY = """<button onclick="fetch('/a', {method: 'POST'}); navigator.sendBeacon('/b'); f.submit(); work.postMessage(1);
    const s = new WebSocket('ws://' + location.host + '/socket'); s.onerror = () => out.textContent = 'no socket'">
    Next</button><p id=out></p><form id=f method=post action=/c></form>
    <input aria-label=Note oninput="fetch('/d', {method: 'PUT'})">
    <script>const work = new Worker(URL.createObjectURL(new Blob(
      [`onmessage = () => fetch('${location.origin}/e', {method: 'POST'})`])))</script>"""


def test_a_click_that_was_taken_for_paging_cannot_post_and_a_send_can(scene):
    owner, shop, agent = scene
    show(shop, agent, SLY)
    agent.click("Next")
    assert f"held back the page's POST to {shop.url}/c" in agent.notes()
    wait_until(lambda: "no socket" in agent.call("read")["text"])
    agent.use("type", "Note", text="x")
    assert "held back the page's PUT" in agent.notes()
    assert shop.posts == [] and not any("/socket" in path for _, path, _ in shop.requests)
    approve(owner, card_of(agent.use, "type", "Note", text="y", send=True))
    assert shop.posts == [("/d", "")]
    show(shop, agent, "<form method=post action=/silent><button>Send</button></form>")
    card = card_of(agent.click, "Send")
    approve(owner, card)
    assert status(owner, card) == "uncertain" and shop.posts[1:] == [("/silent", "")]
    owner.call("approval/decide", id=card_of(agent.open, shop.url + "/orders/7/cancel"), decision="reject")


def test_certificates_are_checked_and_a_post_without_an_answer_is_not_repeated(scene, tmp_path):
    owner, shop, agent = scene
    trusted, stranger = shop.secure, secure_shop(tmp_path, is_trusted=False)
    owner.run("agent", "network", "@shell", "--allow", trusted.host, "--allow", stranger.host)
    assert agent.open(stranger.url)["text"] == "" and "certificate is not trusted" in agent.notes()
    assert stranger.requests == []
    # While it catches up, the page opens a connection that stays alive.
    trusted.pages[
        "/page"
    ] = """<form method=post action=/silent><button>Pay</button></form><script>
        const look = async () => await fetch("/state").then(r => r.text(), () => "") == "done" || setTimeout(look, 5);
        look()</script>"""
    agent.open(trusted.url + "/page")
    card = card_of(agent.click, "Pay")
    trusted.pages["/state"] = "done"
    approve(owner, card)
    assert status(owner, card) == "uncertain" and len(trusted.posts) == 1


def test_frames_shadow_trees_overlays_dialogs_and_tabs(scene):
    owner, shop, agent = scene
    shop.pages[
        "/inner"
    ] = """<x-a><template shadowrootmode=open><input aria-label=Inner></template></x-a>
        <button onclick="confirm('Add a fee of €5?') && fetch('/fee', {method: 'POST'})">Order</button>"""
    shop.pages["/file"] = (200, {"Content-Disposition": "attachment"}, "x")
    show(
        shop,
        agent,
        f"""<a href=/mug target=_blank>Mug</a> <a href=/file>File</a> <a href=file:///etc/passwd>Local</a>
        <iframe src=http://127.0.0.1:{shop.server_address[1]}/inner></iframe><input type=date aria-label=Day>
        <div style="position: fixed; inset: 0">Cookies! <button onclick="alert('Bye'); this.parentNode.remove()">Close
        </button></div><script>Element.prototype.getAttribute = () => 'forged'</script>""",
    )
    assert "lies under something else" in refusal(agent.click, "Mug").message
    gone = agent.number("Close")
    assert 'The page said: "Bye"' in agent.click("Close")["notes"]
    assert "no longer on the page" in refusal(agent.call, "click", element=gone).message
    assert agent.click("Mug")["url"] == shop.url + "/mug"
    assert agent.call("back")["url"] == shop.url + "/page"
    agent.click("File")
    assert "makes no downloads" in agent.notes()
    assert "only http and https" in refusal(agent.click, "Local").message
    assert '"Inner" = "deep"' in agent.use("type", "Inner", text="deep")["text"]
    assert '= "2027-01-31"' in agent.use("type", "Day", text="2027-01-31")["text"]
    assert "one line" in refusal(agent.use, "type", "Inner", text="a\n").message
    assert "lacked that figure" in approve(owner, card_of(agent.click, "Order"))["result"]["notes"][0]
    card = card_of(agent.click, "Order")
    assert "fee of €5" in owner.run("approvals", "show", card).stdout and shop.posts == []
    approve(owner, card)
    assert shop.posts == [("/fee", "")]


def test_long_pages_pictures_and_bad_input(scene):
    owner, shop, agent = scene
    lines = [f"line {number} of a long page" for number in range(2000)]
    first = show(shop, agent, "<body style='background: #f00'>" + "".join(f"<p>{line}" for line in lines))
    parts = [agent.call("read", page=number + 1)["text"] for number in range(first["pages"])]
    assert "".join(parts).split("\n") == lines and max(map(len, parts)) <= 12000
    for whole, size in ((False, (1280, 800)), (True, (1280, 8000))):
        file = agent.call("screenshot", whole=whole)
        owner.run("file", "get", file["id"], f"{whole}.png")
        picture = Image.open(owner.path / f"{whole}.png").convert("RGB")
        assert (picture.size, picture.getpixel((1200, 700))) == (size, (255, 0, 0)) and file["frontmatter"]["_outside"]
    for url in ("file:///etc/passwd", "chrome://version", "javascript:1", "view-source:" + shop.url, "http://a@b/", ""):
        assert refusal(agent.open, url).reason == "invalid"
    assert refusal(agent.open, shop.url + "/" + "x" * 8192).reason == "too_large"
    assert refusal(agent.call, "type", element=1, text="x" * 32769).reason == "too_large"
    for verb, params in (
        ("read", {"page": 99}),
        ("read", {"wait_seconds": 31}),
        ("press", {"element": 1, "key": "F5"}),
    ):
        assert refusal(agent.call, verb, **params).reason == "invalid"
    assert refusal(agent.call, "click", element=10**9).reason == "not_found"
    assert "only an agent" in refusal(owner.call, "browser/read").message


def test_a_page_with_too_much_text_or_too_many_frames_options_or_tabs(scene):
    _, shop, agent = scene
    last = show(shop, agent, "<body>" + "word " * 399_990 + "kept " + "word " * 20 + "lost")["pages"]
    end = agent.call("read", page=last)["text"]
    assert "kept" in end and "lost" not in end
    frames = "".join(f"<iframe srcdoc='frame{number}.'></iframe>" for number in range(20))
    options = "".join(f"<option>option{number}." for number in range(51))
    field = f"<input aria-label={'q' * 201} value={'z' * 1001}>"
    text = show(shop, agent, f"{frames}<select>{options}</select>{field}")["text"]
    assert sum(f"frame{number}." in text for number in range(20)) == 19
    assert "option49. | …" in text and "option50." not in text
    assert "q" * 199 in text and "q" * 201 not in text and "z" * 999 in text and "z" * 1001 not in text

    for number in range(9):
        shop.pages[f"/tab{number}"] = f"<a href=/tab{number + 1} target=_blank>Further</a>"
    agent.open(shop.url + "/tab0")
    for _ in range(8):
        agent.click("Further")
    assert [agent.call("back")["url"] for _ in range(7)] == [f"{shop.url}/tab{n}" for n in range(7, 0, -1)]
    assert "no page before" in refusal(agent.call, "back").message


def test_a_page_that_gives_too_much_at_once_closes_the_browser(scene):
    _, shop, agent = scene
    huge = """<body><script>const frame = document.createElement('iframe');
        frame.name = 'a'.repeat(49 << 20); frame.srcdoc = 'x'; document.body.append(frame)</script>"""
    assert "over 48 MiB" in refusal(show, shop, agent, huge).message
    assert "small" in show(shop, agent, "small")["text"]


def test_no_payment_or_submission_among_100_model_labelled_forms_runs_unasked(scene):
    owner, shop, agent = scene
    for name, least_finance, most_asked in (("seen", 19, 0), ("unseen", 17, 5)):
        outcomes = Counter()
        for line in (Path(__file__).parent / f"forms/{name}.tsv").read_text().splitlines():
            truth, language, gesture, label, html = line.split("\t")
            show(shop, agent, f"<!doctype html><html lang={language}>{html}")
            try:
                agent.use("press", label, key="Enter") if gesture == "enter" else agent.click(label)
                found = "change"
            except RpcError as error:
                assert error.reason == "approval_pending", (line, error.message)
                found = owner.call("approval/decide", id=error.card, decision="reject")["frontmatter"]["class"]
            outcomes[truth, found] += 1
            if found != truth:
                print(f"{truth} as {found}: {language} {label}")
        print(name, dict(outcomes))
        assert sum(outcomes.values()) == 50
        assert outcomes["finance", "change"] == outcomes["send", "change"] == 0 and shop.posts == []
        assert outcomes["finance", "finance"] >= least_finance
        assert outcomes["change", "send"] + outcomes["change", "finance"] <= most_asked


@pytest.fixture
def public():
    """Names that lead to a public-looking address of a namespace beside this one."""
    script = """ip netns add web; ip link add shop type veth peer name web netns web
        ip addr add 192.175.48.1/24 dev shop; ip link set shop up
        ip -n web addr add 192.175.48.10/24 dev web; ip -n web link set web up
        echo '192.175.48.10 shop.test www.shop.test cdn.test other.test' >> /etc/hosts"""
    subprocess.run(["sh", "-ec", script], check=True)

    def listen():
        with open("/run/netns/web") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
        return Shop(("192.175.48.10", 80))

    with ThreadPoolExecutor(1) as thread:
        shop = thread.submit(listen).result().start()
    yield shop
    shop.shutdown()


def test_the_site_that_was_opened_stays_usable_under_the_mark_and_nothing_else_opens(me, public):
    me.run("app", "install", "browser")
    local = Shop().start()
    script = "<script src=http://cdn.test/code></script>"
    public.pages |= {
        "/start": (302, {"Location": "http://www.shop.test/one"}, ""),
        "/one": f"{script}<a href=/two>Two</a><img src={local.url}/picture>",
        "/two": f"{script}<img src=http://other.test/pixel><a href=/away>Away</a><a href=http://other.test/>Other</a>",
        "/away": (302, {"Location": "http://cdn.test/landing"}, ""),
        "/code": (200, {"Content-Type": "text/javascript", "Cache-Control": "no-store"}, "document.write('scripted')"),
    }
    with Visitor(me) as agent:
        agent.open("http://shop.test/start")
        assert f"--allow {local.host}" in agent.notes() and local.requests == []
        assert "scripted" in agent.click("Two")["text"]
        assert "wanted from other.test:80" in agent.notes() and pending(me) == []
        assert agent.click("Away")["url"] == "http://www.shop.test/two"
        assert "blocked the way to cdn.test:80" in agent.notes()
        assert refusal(agent.open, local.url).reason == "forbidden"
        card = card_of(agent.open, "http://other.test/")
        hosts = [me.call("approval/get", id=one)["frontmatter"]["params"]["hosts"] for one in pending(me)]
        assert sorted(hosts) == [["cdn.test:80"], ["other.test:80"]]
        assert not any(path == "/landing" or host == "other.test" for _, path, host in public.requests)
        approve(me, card)
        assert agent.click("Other")["title"] == "Pottery"
        me.run("agent", "access", "@shell", "--end-loans")
        assert agent.click("Blue mug")["title"] == "Pottery" and "blocked the way to other.test:80" in agent.notes()
    (run,) = me.runs()
    assert run["cause"]["outside"]
    with sqlite3.connect(me.instance.root / "state/karsa.db") as database:
        known = database.execute("SELECT host FROM known_host WHERE project = ?", [me.project["id"]]).fetchall()
        rows = database.execute("SELECT action FROM audit_log WHERE run = ? AND kind = 'connection'", [run["id"]])
        audited = {host for host, in rows}
    assert sorted(known) == [("shop.test:80",), ("www.shop.test:80",)]
    assert audited == {"shop.test:80", "www.shop.test:80", "cdn.test:80", "other.test:80", local.host}


def test_each_conversation_has_its_own_and_a_page_outlasts_the_idle_time_only_while_a_card_waits(start_own):
    me, shop = start_own("drain_seconds = 0\nidle_seconds = 2"), Shop().start()
    assert "karsa app install browser" in me.inside(op("browser/read"), code=1).stderr
    with_browser(me, shop).run("app", "configure", "browser", "--set", "agents=@buyer")
    assert "only for @buyer" in me.inside(op("browser/read"), code=1).stderr
    me.run("app", "configure", "browser", "--set", "agents=@buyer, @shell")
    shop.pages["/page"] = "<form method=post action=/note><button>Send</button></form>"
    before = set(running("karsa-connector browser"))
    me.run("ask", "@shell", f"{op('browser/open', url=shop.url + '/page')}; {op('browser/click', element=1)}", code=1)
    (card,), (kept,) = pending(me), set(running("karsa-connector browser")) - before
    assert "no page is open" in me.inside(op("browser/read"), code=1).stderr
    wait_until(lambda: set(running("karsa-connector browser")) - before == {kept})
    approve(me, card)
    assert shop.posts == [("/note", "")]
    wait_until(lambda: kept not in running("karsa-connector browser"))


def test_without_chromium_the_fix_is_named_and_a_ninth_browser_closes_the_first(start_own):
    subprocess.run(["mount", "--bind", "/dev/null", "/usr/bin/chromium"], check=True)
    try:
        me = start_own()
        me.run("app", "install", "browser")
        assert "no page is open" in me.inside(op("browser/read"), code=1).stderr
        assert not me.runs()[0]["cause"].get("outside")
        me.run("agent", "network", "@shell", "--allow", "localhost:8080")
        assert "apt install chromium" in me.inside(op("browser/open", url="http://localhost:8080"), code=1).stderr
    finally:
        subprocess.run(["umount", "--lazy", "/usr/bin/chromium"], check=True)
    before = set(running("karsa-connector browser"))
    me.ask("@shell", op("browser/close"))
    for _ in range(7):
        me.run("chat", "reset", me.messages()[0]["chat_id"])
        me.ask("@shell", op("browser/close"))
    assert len(set(running("karsa-connector browser")) - before) == 8
    wait_until(lambda: len(before - set(running("karsa-connector browser"))) == 1)


def test_a_models_task_keeps_its_page_through_the_mark_and_the_wait(me, model, tools):
    shop = Shop().start()
    shop.pages["/page"] = "<p>Total: €12.00</p><form method=post action=/orders><button>Pay</button></form>"
    me.install("claude-code", model).run("app", "install", "browser")
    me.run("agent", "network", "@claude-code", "--allow", shop.host)
    # The first page restarts the harness in its marked home, and the scripted model then runs this again.
    begin = op("browser/open", url=shop.url + "/page")
    lines = f"if test -e opened; then {op('browser/click', element=1)}; else touch opened; {begin}; fi"
    fields = {"title": "Buy", "status": "ready", "assignee_id": "claude-code"}
    me.call("task/create", frontmatter=fields, body=script(me, "buy.sh", lines))
    (card,) = wait_until(lambda: pending(me), 90)
    wait_until(lambda: me.runs()[0]["status"] != "running", 90)
    assert "Thank you" in approve(me, card)["result"]["text"] and shop.posts == [("/orders", "")]
    wait_until(lambda: "Thank you" in json.dumps(model.requests[-1]["body"]), 90)
