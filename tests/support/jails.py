"""Fixtures for the code that works on a bare jail, with no database."""

from contextlib import ExitStack

import pytest

from carrel.jail import Jail
from carrel.search.pool import pool
from carrel.settings import Settings


@pytest.fixture
def root(tmp_path):
    (tmp_path / "workspace").mkdir()
    return tmp_path / "workspace"


@pytest.fixture
def jail_with(root, tmp_path):
    """The workspace's jail under other settings."""
    usual = {"data_dir": tmp_path / "data", "search_seconds": 250}  # a busy machine must not cut a page
    with ExitStack() as jails:
        yield lambda **values: jails.enter_context(Jail(str(root), Settings(**usual | values)))


@pytest.fixture
def jail(jail_with):
    return jail_with()


@pytest.fixture
def put(root):
    """Writes a file as another program would."""

    def write(path, content=b""):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(content.encode() if isinstance(content, str) else content)
        return root / path

    return write


@pytest.fixture
def in_process(monkeypatch):
    """Keeps even long searches out of the searcher processes."""
    monkeypatch.setattr(pool, "start", lambda: None)
    monkeypatch.setattr(pool.ready, "is_set", lambda: False)


@pytest.fixture
def searchers(put):
    """Running searchers, and so many empty first files that a search reaches all others in them."""
    for number in range(130):
        put(f"!/{number}")
    pool.start()
    assert pool.ready.wait(120)
