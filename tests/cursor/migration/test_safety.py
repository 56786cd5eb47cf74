"""Kills, other programs, sign-in tokens, and the size of the store."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import contextmanager

import pytest

from carrel import cursor
from tests.cursor.conftest import Bench
from tests.cursor.migration.killing import OPERATIONS, kill_at_every_step, killed
from tests.cursor.refusals import refusal
from tests.cursor.stores import CANARY, GLOBAL_LIST, WORKSPACE_LIST

_HOLDER = """
import json, sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None)
for statement in json.loads(sys.argv[2]):
    connection.execute(*statement).fetchall()
print("ready", flush=True)
sys.stdin.read()
"""


@contextmanager
def running(command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        yield process


def holding(database, *statements):
    return running([sys.executable, "-c", _HOLDER, database.path, json.dumps(statements)])


@pytest.fixture(autouse=True)
def _brief_waits(monkeypatch):
    monkeypatch.setattr("carrel.cursor.storage.database._WAIT_SECONDS", 0.05)


@pytest.mark.parametrize("operation", OPERATIONS)
@pytest.mark.slow
def test_a_kill_at_any_step_loses_no_chat_and_the_next_run_finishes(tmp_path, operation):
    bench = Bench(tmp_path / "store", "D")
    assert kill_at_every_step(bench, "DBB", operation, every_statement=False) >= 4


@pytest.mark.parametrize(
    ("operation", "rows"),
    [
        ("copy", 14),
        ("undo move", 14),
        *(pytest.param(each, 3, marks=pytest.mark.slow) for each in OPERATIONS),
    ],
)
def test_a_kill_between_the_transactions_of_one_chat_does_no_harm(tmp_path, monkeypatch, operation, rows):
    monkeypatch.setattr("carrel.cursor.migration.row_writer._MOST_ROWS", rows)
    bench = Bench(tmp_path / "store", "E")
    assert kill_at_every_step(bench, "EEE", operation, every_statement=False) >= 5


def kill_once_journalled(s):
    for step in range(50):
        assert killed(
            lambda: s.bench.move("/work/new app", sessions=s.chats[:1]), step, every_statement=False
        )
        if cursor.list_migrations(s.bench.store, data_dir=s.bench.data_dir)["items"]:
            return


@pytest.mark.slow
def test_a_killed_move_leaves_the_source_alone_if_the_destinations_list_has_gone_since(scene):
    s = scene("BBB")
    kill_once_journalled(s)
    s.target.db.put(WORKSPACE_LIST, {"selectedComposerIds": [], "hasMigratedComposerData": True})
    error = refusal(s.bench.move, "/work/new app", sessions=s.chats[:1])
    assert (error.code, "did not arrive" in error.detail) == ("migration_failed", True)
    assert s.source.sidebar() == s.chats
    assert "new%20app" not in str(s.bench.rows_of(s.chats[0]))
    assert s.bench.move("/work/app2", sessions=s.chats[:1])["results"][0]["ok"]


@pytest.mark.slow
def test_any_later_migration_finishes_a_killed_one_and_keeps_what_cursor_wrote_between(scene):
    s = scene("BBB")
    kill_once_journalled(s)
    with s.source.db.edit(WORKSPACE_LIST) as listed:
        listed["allComposers"][0]["name"] = "Renamed"
    new = s.target.chat("new")
    assert (
        "interrupted" in s.bench.move("/work/app", sessions=[s.other], dry_run=True)["problems"][0]["detail"]
    )
    report = s.bench.move("/work/app", sessions=[s.other])
    assert "finished" in report["problems"][0]["hint"]
    assert (sorted(s.target.sidebar()), s.source.sidebar()) == (
        sorted([new, s.chats[0]]),
        [*s.chats[1:], s.other],
    )
    assert s.bench.read(s.chats[0])["name"] == "Renamed"


def test_a_chat_that_is_only_in_the_wal_is_read_and_writes_are_refused_while_it_is_held(scene):
    s = scene("CCC")
    listed = s.bench.db.get(GLOBAL_LIST)
    listed["allComposers"].append(
        {"composerId": "fresh", "name": "Fresh", "workspaceIdentifier": s.source.identifier}
    )
    record = {"conversation": [{"type": 1, "text": "only in the log"}]}
    with holding(
        s.bench.db,
        ["INSERT INTO ItemTable VALUES (?, ?)", [GLOBAL_LIST, json.dumps(listed)]],
        ["INSERT INTO cursorDiskKV VALUES ('composerData:fresh', ?)", [json.dumps(record)]],
        ["BEGIN IMMEDIATE"],
    ):
        before = {path: data for path, data in s.bench.files().items() if not path.name.endswith("-shm")}
        assert b"only in the log" not in before[s.bench.db.path]
        assert "fresh" in s.bench.ids("/work/app")
        assert s.bench.texts("fresh") == ["only in the log"]
        assert s.bench.move("/work/new app", sessions=["fresh"], dry_run=True)["results"][0]["ok"]
        for migrate in (s.bench.move, s.bench.copy):
            assert refusal(migrate, "/work/new app", sessions=["fresh"], force=True).code == "database_locked"
        assert before.items() <= s.bench.files().items()
    s.bench.move("/work/new app", sessions=["fresh"])
    assert s.target.sidebar() == ["fresh"]


@pytest.mark.parametrize("held", ["bench", "source", "target"])
def test_a_program_that_merely_has_a_database_open_stops_a_write_and_an_undo(scene, held):
    s = scene("BBB")
    report = s.bench.move("/work/new app", sessions=s.chats[:1])
    before = s.bench.dump()
    with holding(getattr(s, held).db, ["SELECT count(*) FROM ItemTable"]):
        assert refusal(s.bench.move, "/work/new app", sessions=s.chats[1:]).code == "database_locked"
        assert refusal(s.bench.undo, report).code == "database_locked"
    assert s.bench.dump() == before
    assert [
        m["state"] for m in cursor.list_migrations(s.bench.store, data_dir=s.bench.data_dir)["items"]
    ] == ["done"]


def test_a_database_that_cannot_even_be_read_says_that_it_is_locked(scene):
    s = scene("BBB")
    exclusive = (["PRAGMA locking_mode = EXCLUSIVE"], ["BEGIN EXCLUSIVE"])
    with holding(s.sibling.db, *exclusive):
        listing = s.bench.listing("/work/app")
        assert (len(listing["items"]), listing["problems"][0]["code"]) == (3, "database_locked")
        assert refusal(s.bench.move, "/work/new app", sessions=[s.other]).code == "database_locked"
    with holding(s.bench.db, *exclusive):
        assert refusal(s.bench.listing).code == "database_locked"


def test_writes_are_refused_while_cursor_runs_on_that_folder_and_no_other(scene, tmp_path):
    s = scene()
    program = shutil.copy(shutil.which("sh"), tmp_path / "cursor")
    command = [program, "-c", "echo ready; read line", "cursor"]
    with running([*command, f"--user-data-dir={s.bench.root.parent}"]) as process:
        error = refusal(s.bench.move, "/work/new app", source="/work/app", force=True)
        assert (error.code, str(process.pid) in error.detail) == ("database_locked", True)
    with running([*command, "--user-data-dir", tmp_path / "another"]) as process:
        assert s.bench.copy("/work/new app", sessions=[1])["results"][0]["ok"]
        (s.bench.root.parent / "code.lock").write_text(str(process.pid))
        assert refusal(s.bench.copy, "/work/new app", sessions=[1]).code == "database_locked"
    assert s.bench.move("/work/new app", sessions=s.chats)["results"][0]["ok"]


def test_the_sign_in_token_reaches_no_output_export_journal_backup_or_import(
    scene, run, env, monkeypatch, tmp_path
):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    s = scene("DBB")
    s.source.db.sql("DELETE FROM ItemTable WHERE key = 'cursorAuth/accessToken'")  # now in a free page
    s.target.db.put("cursorAuth/refreshToken", CANARY.encode(), "cursorDiskKV")
    out, printed = tmp_path / "out", ""
    for arguments in (
        ["check"],
        ["export", "--all", "--format", "json", "--out", out],
        ["search", CANARY[:6]],
        ["import", "--workspace", "/work/app"],
        ["move", "--from", "/work/app", "--to", "/work/new app"],
    ):
        status, stdout, stderr = run(*arguments, *s.bench.flags)
        assert status == 0, stderr
        printed += stdout + stderr
    s.bench.undo(s.bench.copy("/work/app", sessions=s.chats))
    cursor.export(s.bench.store, out)
    ours = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "state.vscdb"]
    assert {".bak", ".sqlite", ".json", ".md"} <= {path.suffix for path in ours}
    assert [path for path in ours if CANARY.encode() in path.read_bytes()] == []
    assert CANARY not in printed
    assert CANARY.encode() in s.bench.db.path.read_bytes()


def test_the_work_of_listing_reading_and_moving_does_not_grow_with_the_store(scene, monkeypatch):
    s, connect = scene(), sqlite3.connect

    def work():
        """The instructions that SQLite runs, which unlike time is exact."""
        steps = []

        def counted(*arguments, **options):
            connection = connect(*arguments, **options)
            connection.set_progress_handler(lambda: steps.append(1), 1)
            return connection

        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", counted)
            s.bench.listing()
            s.bench.read(s.chats[0])
            s.bench.move("/work/new app", sessions=s.chats[:1], dry_run=True)
        return len(steps)

    small = work()
    with s.bench.db.open() as connection:
        for kind in ("agentKv:blob:", "composer.content.", f"bubbleId:{s.other}:"):
            connection.executemany(
                "INSERT INTO cursorDiskKV VALUES (?, '{}')", [(f"{kind}{n}",) for n in range(3000)]
            )
    assert work() < small * 1.02
