"""A mail provider on loopback, under an authority of its own: Dovecot, aiosmtpd, and a scripted OAuth endpoint."""

import asyncio
import email
import email.policy
import imaplib
import json
import os
import socket
import socketserver
import ssl
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from aiosmtpd.smtp import SMTP, AuthResult
from karsa import SCRATCH, User, numbers, wait_until

PASSWORD = 'made-up "pass\\word" ü'
CLIENT = {"client_id": "made-up-client", "client_secret": "made-up&client=secret"}

DOVECOT = """
base_dir = {root}/run
state_dir = {root}/run
log_path = {root}/log
protocols = imap
listen = 127.0.0.1
ssl = required
ssl_cert = <{root}/server.pem
ssl_key = <{root}/server.key
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_location = maildir:~/Maildir
mail_fsync = never
first_valid_uid = 1
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {root}/oauth2.conf
}}
passdb {{
  driver = passwd-file
  mechanisms = plain
  args = {root}/users
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={root}/home/%n allow_all_users=yes
}}
namespace inbox {{
  inbox = yes
  separator = /
  mailbox Verschickt {{
    auto = create
    special_use = \\Sent
  }}
  mailbox Müll {{
    auto = create
    special_use = \\Trash
  }}
  mailbox Spam {{
    auto = create
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {imap}
  }}
  inet_listener imaps {{
    port = {imaps}
  }}
}}
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def in_background(work):
    threading.Thread(target=work, daemon=True).start()


def parsed(raw):
    return email.message_from_bytes(raw, policy=email.policy.default)


class Tokens(BaseHTTPRequestHandler):
    """Gives a new refresh token with each access token, and honours the old ones until they are revoked."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        provider, number = self.server.provider, next(numbers)
        if self.path == "/introspect":
            user = provider.access_tokens.get(form["token"])
            status, answer = 200, {"active": user is not None, "email": user or ""}
        elif not CLIENT.items() <= form.items():
            status, answer = 401, {"error": "invalid_client"}
        elif user := provider.refresh_tokens.get(form["refresh_token"]):
            status, answer = 200, {"access_token": f"access-{number}", "refresh_token": f"refresh-token-{number}"}
            provider.access_tokens[answer["access_token"]] = provider.refresh_tokens[answer["refresh_token"]] = user
        else:
            status, answer = 400, {"error": "invalid_grant", "error_description": "Token has been expired or revoked."}
        body = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Submission:
    """aiosmtpd's handler. It has no user `nobody`, refuses the subject `spam`, and hangs up on the subject `cut`."""

    def __init__(self, provider):
        self.provider = provider

    async def auth_XOAUTH2(self, server, _):
        fields = dict(part.split("=", 1) for part in (await server.challenge_auth("")).decode().split("\1") if part)
        user = self.provider.access_tokens.get(fields["auth"].removeprefix("Bearer "))
        return AuthResult(success=user == fields["user"], handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("nobody@"):
            return f"550 5.1.1 <{address}> is unknown"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        subject = parsed(envelope.content)["Subject"]
        if subject == "spam":
            return "554 5.7.1 looks like spam"
        self.provider.submitted.append(envelope)
        if subject == "cut":
            server.transport.abort()
        return "250 OK"


class OldServer(socketserver.BaseRequestHandler):
    """Dovecot behind a relay that hides IDLE and MOVE, and searches only ASCII, as Exchange does."""

    def handle(self):
        provider = self.server.provider
        client = provider.server_tls.wrap_socket(self.request, server_side=True)
        with socket.create_connection(("127.0.0.1", provider.imap)) as dovecot:

            def pass_answers():
                with suppress(OSError):  # the client may have gone
                    for line in dovecot.makefile("rb"):
                        hidden = line.replace(b" IDLE", b"").replace(b" MOVE", b"")
                        client.sendall(hidden if b"CAPABILITY" in line else line)

            in_background(pass_answers)
            for line in client.makefile("rb"):
                provider.relayed.append(line)
                if not self.answer_itself(client, line):
                    dovecot.sendall(line)

    def answer_itself(self, client, line):
        if b"SEARCH CHARSET" in line:
            client.sendall(line.split()[0] + b" NO [BADCHARSET (US-ASCII)] Not supported.\r\n")
            return True


class EndlessServer(OldServer):
    """Its answer to a search has no end."""

    def answer_itself(self, client, line):
        if b"SEARCH" in line and b"endless" in line:
            with suppress(OSError):
                while True:
                    client.sendall(b"* OK " * 200_000)
            return True


class Provider:
    def __init__(self):
        self.root, self.owner = SCRATCH / f"mail{next(numbers)}", User.new(member=False)
        self.submitted, self.relayed, self.access_tokens, self.refresh_tokens = [], [], {}, {}
        (self.root / "home").mkdir(parents=True)
        (self.root / "home").chmod(0o777)
        self.make_certificates()
        self.loop = asyncio.new_event_loop()
        self.smtps = self.serve_smtp(self.server_tls, auth_require_tls=False)
        self.smtp = self.serve_smtp(None, tls_context=self.server_tls, require_starttls=True)
        self.smtp_in_clear = self.serve_smtp(None, auth_require_tls=False)
        in_background(self.loop.run_forever)
        self.token_url = f"http://127.0.0.1:{self.serve(ThreadingHTTPServer, Tokens)}"
        self.old_imaps = self.serve(socketserver.ThreadingTCPServer, OldServer)
        self.endless_imaps = self.serve(socketserver.ThreadingTCPServer, EndlessServer)
        self.start_dovecot()

    def make_certificates(self):
        new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        script = f"""{new} -subj /CN=authority -keyout ca.key -out ca.pem
            {new} -subj /CN=mail -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
                -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"""
        subprocess.run(["sh", "-ec", script], cwd=self.root, check=True, capture_output=True)
        self.authority = self.root / "ca.pem"
        self.server_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.server_tls.load_cert_chain(self.root / "server.pem", self.root / "server.key")

    def serve(self, kind, handler):
        server = kind(("127.0.0.1", 0), handler)
        server.provider, server.daemon_threads = self, True
        in_background(server.serve_forever)
        return server.server_address[1]

    def serve_smtp(self, tls, **options):
        def check(server, session, envelope, mechanism, login):
            return AuthResult(success=login.password.decode() == PASSWORD, handled=False)

        def session():
            return SMTP(Submission(self), hostname="mail", authenticator=check, auth_required=True, **options)

        server = self.loop.run_until_complete(self.loop.create_server(session, "127.0.0.1", 0, ssl=tls))
        return server.sockets[0].getsockname()[1]

    def start_dovecot(self):
        self.imap, self.imaps = free_port(), free_port()
        (self.root / "users").write_text("".join(f"box{n}@shop.example:{{PLAIN}}{PASSWORD}\n" for n in range(50)))
        (self.root / "oauth2.conf").write_text(
            f"introspection_url = {self.token_url}/introspect\nintrospection_mode = post\n"
            "active_attribute = active\nactive_value = true\n"
        )
        (self.root / "dovecot.conf").write_text(DOVECOT.format(uid=self.owner.uid, gid=self.owner.gid, **vars(self)))
        self.dovecot = subprocess.Popen(["/usr/sbin/dovecot", "-F", "-c", self.root / "dovecot.conf"])
        self.addresses = (f"box{n}@shop.example" for n in range(50))
        wait_until((self.root / "run/master.pid").exists)

    def doveadm(self, *words):
        return subprocess.check_output(["doveadm", "-c", self.root / "dovecot.conf", *words], text=True)

    def close(self):
        self.dovecot.terminate()
        self.dovecot.wait()


class Box:
    """A new mailbox, as its owner's own mail program sees it."""

    def __init__(self, provider):
        self.provider, self.address = provider, next(provider.addresses)
        self.maildir = provider.root / "home" / self.address.split("@")[0] / "Maildir"
        self.log_in()

    def log_in(self):
        tls = ssl.create_default_context(cafile=self.provider.authority)
        self.imap = imaplib.IMAP4_SSL("127.0.0.1", self.provider.imaps, ssl_context=tls)
        self.imap.authenticate("PLAIN", lambda _: f"\0{self.address}\0{PASSWORD}".encode())

    def put(self, raw, folder="INBOX"):
        assert self.imap.append(folder, None, None, raw)[0] == "OK"

    def fill(self, messages, received=None):
        """Many at once, as a delivery agent would write them."""
        self.imap.select("INBOX", readonly=True)
        for raw in messages:
            path = self.maildir / "tmp" / f"{1_000_000_000 + next(numbers)}.test"
            path.write_bytes(raw)
            os.chown(path, self.provider.owner.uid, self.provider.owner.gid)
            if received:
                os.utime(path, (received, received))
            path.rename(self.maildir / "new" / path.name)

    def renumber(self, received=None):
        """As after a move to another server: other UIDs under another UIDVALIDITY, and perhaps other dates."""
        self.imap.logout()
        wait_until(lambda: self.address not in self.provider.doveadm("who").split())
        for path in [*self.maildir.glob("cur/*"), *self.maildir.glob("new/*")] if received else []:
            os.utime(path, (received, received))
        for path in [*self.maildir.glob("dovecot.index*"), *self.maildir.glob("dovecot.list.index*")]:
            path.unlink()
        (self.maildir / "dovecot-uidlist").write_text(f"3 V{next(numbers)} N1\n")
        self.log_in()

    def held(self, folder="INBOX"):
        """Each message of a folder, with its flags."""
        status, (count,) = self.imap.select(folder, readonly=True)
        assert status == "OK"
        fetched = self.imap.fetch("1:*", "(FLAGS BODY.PEEK[])")[1] if int(count) else []
        return [
            (parsed(part[1]), {flag.decode() for flag in imaplib.ParseFlags(part[0])} - {"\\Recent"})
            for part in fetched
            if isinstance(part, tuple)
        ]

    def subjects(self, folder="INBOX"):
        return [message["Subject"] for message, _ in self.held(folder)]

    def submitted(self):
        return [envelope for envelope in self.provider.submitted if envelope.mail_from == self.address]
