"""Fns, subscribers and webhooks, for the system tests and the benchmarks."""

from http.client import HTTPConnection
from urllib.parse import urlsplit

from karsa import wait_until


def typescript(body):
    return f'import {{ defineFn }} from "@karsa/sdk";\nexport default defineFn(async (input, karsa) => {{ {body} }});\n'


def add_fn(me, slug, body, **options):
    return me.call("fn/create", slug=slug, code=typescript(body), **options)["fn_id"]


def subscribe(me, type, attrs=None, body="", **fields):
    fields["matches"] = [{"type": type, "attrs": attrs or {}}]
    return me.call("subscriber/create", frontmatter=fields, body=body)["id"]


def drained(me, subscriber, seconds=30):
    wait_until(lambda: me.call("subscriber/backlog", id=subscriber)["waiting"] == 0, seconds)


def query(me, sql):
    return [tuple(row.values()) for row in me.call("sqldb/query", sql=sql)]


class Sender:
    """Posts to one hook, and keeps its connection where it can."""

    def __init__(self, url):
        self.url = urlsplit(url)
        self.connection = HTTPConnection(self.url.netloc, timeout=60)

    def send(self, body="{}", headers=None, path="", method="POST"):
        try:
            headers = {"Content-Type": "application/json", **(headers or {})}
            self.connection.request(method, self.url.path + path, body, headers)
            response = self.connection.getresponse()
            self.reply = response.read().decode()
            return response.status
        except OSError:
            self.connection.close()
            raise
