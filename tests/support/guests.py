"""Guests on the socket: accounts outside the group karsa, with a token."""

import json

from karsa import Client, RpcError


class Guest(Client):
    def __init__(self, owner, user, token, slug=None):
        super().__init__(owner.instance, user)
        self.token, self.slug = token, slug

    def options(self):
        return {"cwd": "/", **self.user.options(KARSA_SOCKET=str(self.instance.socket), KARSA_TOKEN=self.token)}

    def post(self, body, headers=None):
        return super().post(body, {"Authorization": f"Bearer {self.token}"})

    def join(self, link, name, **more):
        joined = self.call("channel/join", link=link, name=name, **more)
        self.token = joined.get("token", self.token)
        return joined

    def texts(self, **params):
        return [message["text"] for message in self.call("channel/read", **params)["messages"]]

    def refusal(self, method, **params):
        try:
            self.call(method, **params)
        except RpcError as error:
            return error.reason

    def begin(self, method, connection=None, **params):
        """Sends the call, and returns the connection on which its answer will come."""
        connection = connection or self.http()
        body = json.dumps({"method": f"karsa/{method}", "params": params}).encode()
        connection.request("POST", self.base() + "/rpc", body, {"Authorization": f"Bearer {self.token}"})
        return connection


def joined(owner, name, channel="ops", **more):
    """A guest on the owner's own account, which needs no confirmation."""
    link = owner.call("chat/link", id=channel)["link"]
    guest = Guest(owner, owner.user, link)
    guest.join(link, name, **more)
    return guest
