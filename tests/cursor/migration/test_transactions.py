"""Cursor may start at any moment of a migration. It must find its database free, and lose nothing."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, suppress
from itertools import count
from types import SimpleNamespace

import pytest

from carrel import cursor
from tests.cursor.migration.test_safety import holding
from tests.cursor.refusals import refusal

_OPENER = "import sqlite3, sys; sqlite3.connect(sys.argv[1], timeout=0).execute('SELECT 1 FROM ItemTable')"


@pytest.fixture
def watch(monkeypatch):
    """Counts the rows of each transaction on Cursor's databases, and calls `before` ahead of each."""
    monkeypatch.setattr("carrel.cursor.storage.database._WAIT_SECONDS", 0.05)
    seen, connect = SimpleNamespace(sizes=[], before=lambda: None), sqlite3.connect

    def count(sql):
        seen.sizes[-1] += sql.startswith(("INSERT", "UPDATE", "DELETE"))

    def watched(database, *arguments, **options):
        if "mode=rw" not in str(database):
            return connect(database, *arguments, **options)
        seen.before()
        seen.sizes.append(0)
        connection = connect(database, *arguments, **options)
        connection.set_trace_callback(count)
        return connection

    monkeypatch.setattr(sqlite3, "connect", watched)
    return seen


def lengthen(s, rows, size):
    with s.bench.db.open():
        for number in range(rows):
            s.bench.db.put(f"checkpointId:{s.chats[0]}:{number}", "x" * size, "cursorDiskKV")


@pytest.mark.parametrize(("rows", "size", "most"), [(1100, 1, 500), (9, 1_000_000, 20)])
def test_a_long_chat_is_written_in_parts_and_between_them_cursor_can_open_its_database(
    scene, watch, rows, size, most
):
    s = scene("EEE")
    lengthen(s, rows, size)
    before = s.bench.dump()
    watch.before = lambda: subprocess.run([sys.executable, "-S", "-c", _OPENER, s.bench.db.path], check=True)
    report = s.bench.copy("/work/new app", sessions=s.chats[:1])
    watch.before = lambda: None
    s.bench.undo(report)
    assert max(watch.sizes) <= most
    assert (len(list(filter(None, watch.sizes))) >= 6, s.bench.dump()) == (True, before)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["move", "copy"])
def test_when_cursor_starts_halfway_the_migration_stops_and_the_next_run_finishes_it(
    scene, watch, monkeypatch, mode
):
    monkeypatch.setattr("carrel.cursor.migration.row_writer._MOST_ROWS", 5)
    s = scene("EEE")
    migrate, texts = getattr(s.bench, mode), {chat: s.bench.texts(chat) for chat in s.chats}
    with ExitStack() as started:

        def start_cursor():
            if any(watch.sizes):
                watch.before = lambda: None
                started.enter_context(holding(s.bench.db, ["INSERT INTO ItemTable VALUES ('new', 'kept')"]))

        watch.before = start_cursor
        error = refusal(migrate, "/work/new app", source="/work/app")
        assert (error.code, "finishes it" in error.hint) == ("migration_failed", True)
        assert {chat: s.bench.texts(chat) for chat in s.bench.ids("/work/app")} == texts
    assert cursor.list_migrations(s.bench.store, data_dir=s.bench.data_dir)["items"][0]["state"] == "running"
    migrate("/work/new app", source="/work/app")
    assert sorted(map(s.bench.texts, s.target.sidebar())) == sorted(texts.values())
    assert s.bench.db.raw("new") == "kept"


@pytest.mark.parametrize(
    "layouts", ["EEE", *(pytest.param(x, marks=pytest.mark.slow) for x in ("CCB", "DBD"))]
)
@pytest.mark.parametrize(
    "plan", ["move, move", "move, undo", "copy, copy", "copy, undo", "undo move", "undo copy"]
)
def test_what_cursor_adds_between_any_two_transactions_stays_in_a_sidebar(
    build, watch, monkeypatch, layouts, plan
):
    monkeypatch.setattr("carrel.cursor.migration.row_writer._MOST_ROWS", 4)
    bench = build(layouts[0])
    spaces = [bench.space("/work/app", layouts[1]), bench.space("/work/new", layouts[2])]
    texts = bench.texts(spaces[0].chat("one"))

    def shown():
        return {chat for space in spaces for chat in space.sidebar()}

    def migrate():
        getattr(bench, "move" if "move" in plan else "copy")("/work/new", source="/work/app")

    def undo():
        [item] = cursor.list_migrations(bench.store, data_dir=bench.data_dir)["items"]
        bench.undo({"migration_id": item["id"]})

    def use_cursor():
        """It opens, adds to each chat that it shows, and quits. The migration is stopped there."""
        if len(list(filter(None, watch.sizes))) == commits:
            for chat in shown():
                bench.add_message(chat, "later", {"type": 1, "text": "One more thing."})
                continued.add(chat)
            raise KeyboardInterrupt

    if plan.startswith("undo"):
        migrate()
    folder = bench.data_dir.parent
    saved = shutil.copytree(folder, folder.with_name(folder.name + "-saved"))
    for commits in count(1):
        continued = set()
        watch.sizes = []
        watch.before = use_cursor
        with suppress(KeyboardInterrupt):
            undo() if plan.startswith("undo") else migrate()
            break
        watch.before = lambda: None
        undo() if "undo" in plan else migrate()
        assert shown() >= continued, commits
        assert all(bench.texts(chat) == [*texts, "One more thing."] for chat in continued), commits
        assert sum(len(space.sidebar()) for space in spaces) == len(shown()) == len(bench.ids()), commits
        shutil.rmtree(folder)
        shutil.copytree(saved, folder)
    assert commits > 2


def test_what_a_program_writes_between_the_plan_and_the_write_is_kept(scene, watch):
    s = scene("CCC")
    added = []

    def add_a_chat():
        if cursor.list_migrations(s.bench.store, data_dir=s.bench.data_dir)["items"] and not added:
            added.append(s.source.chat("late"))

    watch.before = add_a_chat
    s.bench.move("/work/new app", source="/work/app")
    assert (s.source.sidebar(), sorted(s.target.sidebar())) == (added, sorted(s.chats))


def test_a_second_migration_is_refused_between_the_transactions_of_the_first(scene, watch):
    s, errors = scene("EEE"), []
    watch.before = lambda: errors.append(refusal(s.bench.move, "/work/app2", sessions=s.chats[:1]).code)
    s.bench.move("/work/new app", source="/work/app")
    assert (set(errors), len(s.target.sidebar())) == ({"database_locked"}, 3)


def test_the_command_says_to_keep_cursor_closed(scene, run):
    s = scene("EEE")
    move = ["move", 2, "--to", "/work/new app", "--data-dir", s.bench.data_dir, *s.bench.flags]
    assert ["Keep Cursor closed" in run(*move, *more)[2] for more in (["--dry-run"], [])] == [False, True]
