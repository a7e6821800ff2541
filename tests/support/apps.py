"""Apps and keys that a test sets up for itself."""

import json

from karsa import KEY


def pick(me, app, variable, key=KEY, *more):
    secret = me.run("secret", "create", "--title", app, "--value", input=key).stdout.strip()
    me.run("app", "set-key", app, "--env", variable, "--secret", secret, *more)
    return secret


def configure(me, app, **settings):
    me.call("app/configure", id=app, config=settings)


def install_manifest(me, config=None, **manifest):
    files = {"manifest.json": json.dumps({"summary": "A test's own."} | manifest)}
    me.call("package/install", package="./own", files=files, config=config or {}, enable=True)
