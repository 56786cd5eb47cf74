"""One real server for this folder. Each test has a user of its own."""

import inspect
import itertools
import os
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal

from carrel.accounts.tokens import issue_token
from carrel.accounts.users import ensure_user
from carrel.client import AsyncClient, AsyncWorkspace, Client, requester
from carrel.settings import Settings
from carrel.store import Store
from tests.client.stand_ins import Model, Relay
from tests.support.server import Server

_numbers = itertools.count()


@pytest.fixture(scope="session")
def served(request, tmp_path_factory):
    """The server, with `store` and `env` for the same installation."""
    values = {"data_dir": str(tmp_path_factory.mktemp("served"))}
    if request.config.getoption("--postgres"):
        values["database_url"] = request.getfixturevalue("postgres").new_database()
    env = {f"CARREL_{name.upper()}": value for name, value in values.items()}
    with Store(Settings(**values)) as store, Server(env) as server:
        server.store, server.env = store, env
        yield server


@pytest.fixture
def new_user(served):
    def make():
        user = ensure_user(served.store, f"user-{next(_numbers)}")
        return user.name, issue_token(served.store, user)["token"]

    return make


@pytest.fixture
def token(new_user):
    return new_user()[1]


class Awaited:
    """An async object, driven on a real event loop by a test that reads as if it were sync."""

    def __init__(self, target, portal):
        self._target, self._portal = target, portal

    def __getattr__(self, name):
        found = getattr(self._target, name)
        return (lambda *args, **options: self._settle(found(*args, **options))) if callable(found) else found

    def _settle(self, value):
        if inspect.iscoroutine(value):
            value = self._portal.call(lambda: value)
        if inspect.isasyncgen(value):
            return self._iterate(value)
        return Awaited(value, self._portal) if isinstance(value, AsyncWorkspace) else value

    def _iterate(self, items):
        async def advance():
            return await anext(items, None)

        yield from iter(lambda: self._portal.call(advance), None)


@pytest.fixture(params=["sync", "async"])
def connect(request, served, token, monkeypatch):
    """Makes clients: a test that uses it runs once with each kind."""
    monkeypatch.setattr(requester, "_FIRST_PAUSE", 0.001)
    made = []
    with start_blocking_portal() as portal:

        def make(url=served.url, token=token, **options):
            sync = request.param == "sync"
            made.append(
                Client(url, token, **options) if sync else Awaited(AsyncClient(url, token, **options), portal)
            )
            return made[-1]

        yield make
        for client in made:
            client.close()


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def session(client):
    return client.create_session()


@pytest.fixture
def sync_session(served, token):
    with Client(served.url, token) as client:
        yield client.create_session()


@pytest.fixture
def root(request):
    """The folder of the test's session."""
    name = "sync_session" if "sync_session" in request.fixturenames else "session"
    return Path(request.getfixturevalue(name).info["workspace_path"])


@pytest.fixture
def relay(served):
    with Relay(served.url) as relay:
        yield relay


@pytest.fixture
def model(served, token, monkeypatch):
    """A scripted model on this machine, and an environment in which every SDK talks to it alone."""
    for name in list(os.environ):
        if (
            name.upper().startswith(("ANTHROPIC", "OPENAI", "LANGCHAIN", "LANGSMITH"))
            or "PROXY" in name.upper()
        ):
            monkeypatch.delenv(name)
    with Model() as model:
        for provider in ("ANTHROPIC", "OPENAI"):
            monkeypatch.setenv(f"{provider}_BASE_URL", model.url)
            monkeypatch.setenv(f"{provider}_API_KEY", "scripted")
        monkeypatch.setenv("CARREL_URL", served.url)
        monkeypatch.setenv("CARREL_TOKEN", token)
        yield model
