"""The short forms of `checks/legacy_kills.py`: a run stops at each step that makes something durable."""

import errno
import itertools
import os

import pytest
from sqlalchemy import func, select

from carrel.db.database import Database
from carrel.db.schema import changes, workspaces
from carrel.errors import CarrelError
from carrel.legacy import migrate_notes
from carrel.settings import Settings
from carrel.store import Store
from tests.support.legacy import placed, tree

ROWS = [
    {"title": "same", "content": content, "session_id": session, "updated_at": 1_700_000_000}
    for content, session in (("a", "s1"), ("a", "s1"), ("b", None))
]


def killed_at(step, settings, source, **options):
    """Whether a run, in a process of its own, got far enough to be killed at that step."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -9)
        return status == -9
    try:
        steps = itertools.count(1)

        def fatal(action):
            return lambda *arguments: os.kill(os.getpid(), 9) if next(steps) == step else action(*arguments)

        os.fsync, Database.commit = fatal(os.fsync), fatal(Database.commit)
        with Store(settings) as store:
            migrate_notes(source, store=store, **options)
        os._exit(0)
    finally:
        os._exit(1)


def outcome(store):
    with store.db.read() as connection:
        used = sorted(connection.execute(select(workspaces.c.bytes_used, workspaces.c.files_used)))
        return tree(store.data.workspaces), used, connection.scalar(select(func.count()).select_from(changes))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.slow
def test_a_run_killed_at_any_step_ends_as_an_unbroken_one(on_sqlite, migrate, store, tmp_path):
    legacy = on_sqlite().notes(*ROWS)
    migrate(legacy)
    for step in itertools.count(1):
        settings = Settings(data_dir=tmp_path / str(step))
        Store(settings).close()
        if not killed_at(step, settings, legacy.url):
            break
        with Store(settings) as resumed:
            assert migrate_notes(legacy.url, store=resumed).verified == len(ROWS)
            assert outcome(resumed) == outcome(store), step
    assert step > 15


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.slow
def test_a_correction_killed_at_any_step_leaves_each_note_once(on_sqlite, tmp_path):
    legacy = on_sqlite("CREATE TABLE notes (id, session_id, username, title, content, is_deleted)")
    legacy.notes({"title": "a", "username": "ann"}, {"title": "b", "is_deleted": 1})
    for step in itertools.count(1):
        settings = Settings(data_dir=tmp_path / str(step))
        with Store(settings) as first:
            migrate_notes(legacy.url, map={"user": "", "deleted": ""}, store=first)
        if not killed_at(step, settings, legacy.url):
            break
        with Store(settings) as resumed:
            assert migrate_notes(legacy.url, store=resumed).verified == 2, step
            assert placed(resumed) == {"ann/s1/Notes/a.md", "admin/s1/Deleted notes/b.md"}, step
    assert step > 15


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_decommission_killed_at_any_step_is_finished_by_the_next(on_either, migrate, store):
    legacy = on_either().notes(*ROWS)
    rows = legacy.query("SELECT * FROM notes ORDER BY id")
    migrate(legacy)
    for step in itertools.count(1):
        if not killed_at(step, store.settings, legacy.url, decommission=True):
            break
        assert legacy.query("SELECT * FROM notes ORDER BY id") == rows
    assert (step > 3, legacy.has("notes")) == (True, False)
    assert not list(store.data.archives.glob(".*"))
    migrate(legacy, restore=True)
    assert legacy.query("SELECT * FROM notes ORDER BY id") == rows


def fill_disk_after(calls, patch):
    count, fsync = itertools.count(), os.fsync

    def failing(fd):
        if next(count) >= calls:
            raise OSError(errno.ENOSPC, "No space left on device")
        fsync(fd)

    patch.setattr(os, "fsync", failing)


def test_a_full_disk_stops_the_run_and_the_next_finishes_it(on_sqlite, migrate, store, first_session):
    legacy = on_sqlite().notes(*[{"title": "same"}] * 5)
    with pytest.MonkeyPatch.context() as patch:
        fill_disk_after(2, patch)
        with pytest.raises(CarrelError, match=r"(?s)disk_full.*run again"):
            migrate(legacy)
    assert os.listdir(first_session.root / "Notes") == []
    report = migrate(legacy)
    assert (report.written, report.verified, outcome(store)[2]) == (5, 5, 5)


def test_a_full_disk_keeps_the_table(on_sqlite, migrate, store, monkeypatch):
    legacy = on_sqlite().notes(*ROWS)
    migrate(legacy)
    fill_disk_after(1, monkeypatch)
    with pytest.raises(CarrelError, match="disk_full"):
        migrate(legacy, decommission=True)
    assert (legacy.has("notes"), tree(store.data.archives)) == (True, {})


@pytest.mark.settings(lock_seconds=0.05)
def test_two_migrations_never_run_together(on_sqlite, migrate):
    legacy = on_sqlite().notes(*ROWS)

    def start_another(done, total):
        with pytest.raises(CarrelError, match="Another migration"):
            migrate(legacy)

    assert migrate(legacy, progress=start_another).written == len(ROWS)
