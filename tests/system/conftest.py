import os
import subprocess
from pathlib import Path

import pytest
import registry as npm
from karsa import HARNESSES, KEY, Client, Instance, User
from model import Model


@pytest.fixture(scope="session")
def registry():
    return npm.serve()


@pytest.fixture(scope="session")
def shared(registry):
    """The instance of most tests. They keep apart by having a person and a project each."""
    instance = Instance(f"npm_registry = {registry.url}\n")
    if "KARSA_INSTALLED" in os.environ:  # tests/machines runs some of these against the packaged service
        instance.socket = Path("/run/karsa/karsa.sock")
        yield instance
        return
    yield instance.start()
    instance.stop()
    assert "failed:" not in instance.log()


@pytest.fixture(scope="session")
def tools(shared):
    client = Client(shared, User.new()).add_project()
    for app in HARNESSES:
        client.install(app)
    return shared.root / "state/tools"


@pytest.fixture
def me(shared):
    """An ordinary member with a 0700 home, in a project that has @shell."""
    client = Client(shared, User.new()).add_project().install("shell")
    yield client
    client.run("project", "delete", client.slug, "--yes", code=None)


@pytest.fixture
def start_own(request):
    """Starts an instance that the test may restart or break, and returns a client like `me`."""
    instances = []

    def start(settings="drain_seconds = 0", build=None, with_tools=False):
        instances.append(Instance(settings, build).start())
        if with_tools:
            subprocess.run(["cp", "-al", request.getfixturevalue("tools"), instances[-1].root / "state"], check=True)
        return Client(instances[-1], User.new()).add_project().install("shell")

    yield start
    for instance in instances:
        instance.stop()


@pytest.fixture
def model():
    scripted = Model(KEY)
    yield scripted
    scripted.close()


@pytest.fixture(params=HARNESSES)
def app(request, tools):
    return request.param


@pytest.fixture
def opt():
    """An empty /opt, for a CLI of the test's own."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/opt"], check=True)
    yield Path("/opt")
    subprocess.run(["umount", "--lazy", "/opt"], check=True)
