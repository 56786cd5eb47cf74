"""Which commands make a data directory. They run in this process, since there are many."""

import json
import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

from carrel.cli.main import app
from carrel.datadir import default_data_dir
from carrel.errors import CarrelError


@pytest.fixture
def default(tmp_path, monkeypatch):
    """The default data directory of someone who has never run Carrel."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    return default_data_dir()


def run(line):
    return CliRunner().invoke(app, line, catch_exceptions=False)


@pytest.mark.parametrize("named", ["", "--data-dir typo"])
def test_a_command_that_adds_nothing_makes_none(default, tmp_path, named):
    for line in (
        "trash",
        "trash list",
        "trash restore x",
        "trash purge --all",
        "users list",
        "users token admin",
        "users revoke x",
        "users remove x",
        "files ls --session x",
        "files grep --session x word",
        "migrate notes --from app.db --verify",
        "prune --keep 0",
        "backup copy",
        "doctor",
    ):
        with pytest.raises(CarrelError) as refused:
            run(f"{line} {named}")
        assert str(tmp_path / "typo" if named else default) in refused.value.detail
    assert list(tmp_path.iterdir()) == []


def test_a_dry_run_works_without_one(default):
    with closing(sqlite3.connect("app.db")) as source:
        source.executescript(
            "CREATE TABLE notes (id, title, content); INSERT INTO notes VALUES (1, 'a', 'b')"
        )
    assert json.loads(run("migrate notes --from app.db --dry-run --json").stdout)["written"] == 1
    assert not default.exists()


def test_the_command_that_makes_it_says_where(default):
    assert str(default) in run("users add first").stderr
    assert str(default) not in run("users add second").stderr
    assert len(json.loads(run("users list --json").stdout)["items"]) == 2


def test_one_in_the_current_folder_is_mentioned_but_not_used(default):
    run("users add here --data-dir data")
    assert "--data-dir data" in run("users add elsewhere").stderr
    assert "elsewhere" not in run("users list --data-dir data").output
