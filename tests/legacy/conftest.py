from functools import partial

import pytest

from carrel.accounts.users import ADMIN
from carrel.legacy import migrate_cases, migrate_notes
from carrel.legacy.source.database import POSTGRES_SETTINGS
from tests.support.legacy import PLAIN, Legacy


@pytest.fixture
def on_sqlite(tmp_path):
    return lambda script=PLAIN, name="app.db": Legacy(tmp_path / name, script)


@pytest.fixture
def on_postgres(postgres):
    url = postgres.new_database()
    yield partial(Legacy, url)
    postgres.drop_database(url)


@pytest.fixture(params=["on_sqlite", "on_postgres"])
def on_either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def migrate(store):
    return lambda legacy, **options: migrate_notes(legacy.url, store=store, **options)


@pytest.fixture
def upgrade(store):
    return lambda legacy, **options: migrate_cases(legacy.url, store=store, **options)


@pytest.fixture
def first_session(user):
    """The session that the notes of `s1` go to."""
    return user(ADMIN).session(external_id="s1")


@pytest.fixture
def impatient(monkeypatch):
    """Spares a test the wait for a locked database."""
    monkeypatch.setattr("carrel.legacy.source.open_source.LOCK_SECONDS", 0.05)
    monkeypatch.setitem(POSTGRES_SETTINGS, "lock_timeout", "50ms")
