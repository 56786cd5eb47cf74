"""Of one folder's workspaces, the latest is the one that Cursor used last, whatever Carrel has done since."""

import os
import shutil
import signal
import sys
from types import SimpleNamespace

import pytest

from tests.cursor.migration.killing import killed

DAY = 86_400


@pytest.fixture
def s(build, run):
    bench = build("B")
    abandoned, latest = (bench.space("/work/app", salt=salt) for salt in "xy")
    other = bench.space("/work/other")
    chats = [abandoned.chat("old"), other.chat("elsewhere")]
    for day, space in enumerate((abandoned, latest), 1):
        os.utime(space.db.path, (day * DAY, day * DAY))

    def labels():
        lines = run("workspaces", *bench.flags)[1].splitlines()
        return {line.split()[0]: line.partition("(id ")[2][10:] for line in lines if "(id " in line}

    return SimpleNamespace(bench=bench, abandoned=abandoned, latest=latest, chats=chats, labels=labels)


def crash(space, at):
    """Cursor's last writes are in the log only."""
    with space.db.open() as connection:
        space.db.put("written", "last")
        connection.commit()
        saved = shutil.copytree(space.db.path.parent, space.cursor.root.parent / "crashed")
    shutil.rmtree(space.db.path.parent)
    saved.rename(space.db.path.parent)
    os.utime(f"{space.db.path}-wal", (at, at))


@pytest.mark.parametrize("mode", ["move", "copy"])
@pytest.mark.parametrize("direction", ["out", "in"])
def test_a_dry_run_a_migration_and_its_undo_leave_the_latest_as_it_is(s, mode, direction):
    expected = {s.abandoned.id: "used 1970-01-02)", s.latest.id: "used 1970-01-03, the latest)"}
    chat, destination = (s.chats[0], "/work/other") if direction == "out" else (s.chats[1], s.abandoned.id)
    for dry_run in (True, False):
        report = getattr(s.bench, mode)(destination, sessions=[chat], dry_run=dry_run)
        assert s.labels() == expected
    s.bench.undo(report)
    assert s.labels() == expected
    s.bench.move("/work/app", sessions=s.chats[1:])
    assert s.latest.sidebar() == s.chats[1:]


def test_a_twin_that_cursor_uses_after_a_move_becomes_the_latest(s):
    s.bench.move("/work/other", sessions=s.chats[:1])
    s.abandoned.chat("new")
    assert s.labels()[s.abandoned.id].endswith("the latest)")


@pytest.mark.parametrize("was_closed_before", [False, True])
def test_a_log_that_cursor_left_counts_as_use_before_and_after_a_move(s, was_closed_before):
    if was_closed_before:
        shutil.copy2(s.abandoned.db.path, f"{s.abandoned.db.path}.backup")
    crash(s.abandoned, 3 * DAY)
    expected = {s.abandoned.id: "used 1970-01-04, the latest)", s.latest.id: "used 1970-01-03)"}
    for dry_run in (True, False):
        assert s.labels() == expected
        s.bench.read(s.chats[0])
        s.bench.move("/work/other", sessions=s.chats[:1], dry_run=dry_run)
    assert s.labels() == expected


def test_a_kill_between_the_write_and_putting_the_time_back_changes_nothing(s):
    def die_once_written(event, arguments):
        if event == "os.utime" and s.abandoned.db.path.stat().st_mtime > DAY:
            os.kill(os.getpid(), signal.SIGKILL)

    def move():
        s.bench.move("/work/other", sessions=s.chats[:1])

    def fatal_move():
        sys.addaudithook(die_once_written)
        move()

    before = s.labels()
    assert killed(fatal_move, -1, every_statement=False)
    assert s.labels() == before
    move()
    assert (s.labels(), s.abandoned.db.path.stat().st_mtime) == (before, DAY)


def test_of_twins_used_at_the_same_time_the_one_called_the_latest_receives(s):
    os.utime(s.abandoned.db.path, (2 * DAY, 2 * DAY))
    [called] = (space for space in (s.abandoned, s.latest) if "latest" in s.labels()[space.id])
    s.bench.move("/work/app", sessions=s.chats[1:])
    assert s.chats[1] in called.sidebar()
