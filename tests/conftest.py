"""Fixtures for every test. `pytest --postgres` runs the suite with PostgreSQL as Carrel's database."""

import fcntl
import gc
import os
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest
from starlette.testclient import TestClient

from carrel.accounts.tokens import issue_token
from carrel.accounts.users import ensure_user
from carrel.documents import pool
from carrel.maintenance import cleanup
from carrel.processes import NO_TELEMETRY
from carrel.server import create_app
from carrel.settings import Settings
from carrel.store import Store
from tests.support import forked
from tests.support.api import Api
from tests.support.needs import missing
from tests.support.postgres import Postgres, find_programs
from tests.support.server import CARREL, Server

pytest_plugins = ["tests.support.jails"]


def pytest_addoption(parser):
    parser.addoption("--postgres", action="store_true", help="Use PostgreSQL as Carrel's own database.")
    parser.addoption("--slow", action="store_true", help="Also run the tests that take many seconds each.")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not item.config.getoption("--slow"):
        pytest.skip("it is slow; pass --slow")


def pytest_configure(config):
    config.addinivalue_line("markers", "settings(**values): the settings of this test's store")
    config.addinivalue_line("markers", "sqlite: keeps SQLite as the database, also with --postgres")
    config.addinivalue_line("markers", "slow: runs only with --slow, as in CI")
    Server.may_fork = True
    for role in (pool.AHEAD, pool.RECOGNISING):
        role.parsers.niceness = 0  # or they give way to the other workers' tests for minutes
    gc.set_threshold(20_000)  # as the `carrel` command does
    for name in [name for name in os.environ if name.startswith("CARREL_")]:
        del os.environ[name]
    os.environ.update(NO_TELEMETRY)
    os.environ["CARREL_OCR"] = "false"  # it takes seconds for each picture, so its own tests turn it on
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the tests start hundreds of processes


@pytest.fixture(scope="session")
def postgres():
    if not find_programs():
        missing("PostgreSQL's server is not installed")
    cluster = Postgres()
    yield cluster
    cluster.close()


@pytest.fixture(scope="session")
def node_modules():
    """The packages of tests/node/package.json, installed."""
    folder = Path(__file__).parent / "node"
    if not shutil.which("npm"):
        missing("Node.js is not installed")
    with open(folder / "package.json") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        installed = folder / "node_modules" / ".package-lock.json"
        if (
            not installed.exists()
            or installed.stat().st_mtime < (folder / "package-lock.json").stat().st_mtime
        ):
            done = subprocess.run(["npm", "ci", "--no-audit"], cwd=folder, capture_output=True, text=True)
            if done.returncode:
                missing(f"`npm ci` failed in tests/node: {done.stderr[-500:]}")
    return folder / "node_modules"


@pytest.fixture(scope="session")
def empty_data_dir(tmp_path_factory):
    """A data directory with its schema and nothing else. Copying it is quicker than running every revision."""
    folder = tmp_path_factory.mktemp("empty") / "data"
    Store(Settings(data_dir=folder)).close()
    return folder


@pytest.fixture(scope="session")
def empty_database(postgres, tmp_path_factory):
    """The same on PostgreSQL: the URL of a database to use as a template."""
    url = postgres.new_database()
    Store(Settings(data_dir=tmp_path_factory.mktemp("empty") / "data", database_url=url)).close()
    return url


@pytest.fixture
def env(request, tmp_path):
    """The environment variables of a fresh installation. Add to it before using `store` or `server`."""
    marker = request.node.get_closest_marker("settings")
    values = {"data_dir": tmp_path / "data", **(marker.kwargs if marker else {})}
    on_postgres = request.config.getoption("--postgres") and not request.node.get_closest_marker("sqlite")
    cluster = request.getfixturevalue("postgres") if on_postgres else None
    if cluster:
        template = request.getfixturevalue("empty_database") if "store" in request.fixturenames else None
        values["database_url"] = cluster.new_database(template)
    yield {f"CARREL_{name.upper()}": str(value) for name, value in values.items()}
    if cluster:
        cluster.drop_database(values["database_url"])


@pytest.fixture
def store(env, empty_data_dir):
    settings = Settings(**{name.removeprefix("CARREL_").lower(): value for name, value in env.items()})
    if not settings.database_url and not settings.data_dir.exists():
        shutil.copytree(empty_data_dir, settings.data_dir)
    with Store(settings) as store:
        yield store


@pytest.fixture
def http(store, monkeypatch):
    """A client of the application in this process. `over_the_wire` is one of a real server."""
    monkeypatch.setattr(cleanup, "_FIRST_TRY_SECONDS", 3600)  # or it meets the faults that tests inject
    with TestClient(create_app(store)) as client:
        yield client


@pytest.fixture
def token_of(store):
    """A new token for the user of that name, who is made if need be. `admin` is an admin."""
    return lambda name: issue_token(store, ensure_user(store, name))["token"]


@pytest.fixture
def user(http, token_of):
    return lambda name: Api(http, token_of(name))


@pytest.fixture
def owner(user):
    return user("owner")


@pytest.fixture
def agent(owner):
    """A lone session."""
    return owner.session()


@pytest.fixture
def server(env):
    with Server(env) as server:
        yield server


@pytest.fixture
def over_the_wire(server):
    with httpx.Client(base_url=server.url, timeout=60) as client:
        yield client


@pytest.fixture
def carrel(env):
    """Runs the real command."""

    def run(*arguments, **options):
        if not options:
            return forked.run(list(map(str, arguments)), {**os.environ, **env})
        options = {"capture_output": True, "text": True, "env": {**os.environ, **env}, **options}
        return subprocess.run([*CARREL, *map(str, arguments)], **options)

    return run
