"""A chat's artifacts are the snapshots of the folder that it was in at the time, wherever it is now."""

import json
import shutil

import pytest

from carrel import cursor
from carrel.cursor.migration import record_moves
from tests.cursor.migration.killing import killed
from tests.cursor.refusals import refusal
from tests.cursor.stores import HOUR, START, iso

DURING = START + HOUR + 2000  # the first chat of a scene


@pytest.fixture
def s(scene):
    return with_history(scene("EEE"))


def with_history(s):
    s.chat = s.chats[0]
    s.history = s.source.snapshot("src/a.py", DURING, b"first")
    s.target.snapshot("src/a.py", DURING, b"another project")
    s.notes = s.bench.root / "carrel-moves.json"
    return s


def artifacts(s, chat=None):
    read = s.bench.read(chat or s.chat)
    assert read["problems"] == []
    return [artifact["content"] for artifact in read["artifacts"]]


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """The time at which Carrel notes a departure. It passes only when a chat is continued."""
    monkeypatch.setattr(record_moves, "now_ms", lambda: Clock.now)
    monkeypatch.setattr(Clock, "now", START + 48 * HOUR)


class Clock:
    now = 0


def continue_in(s, space, content, chat=None):
    """The chat goes on in one folder, while files change in the others too."""
    at = Clock.now + HOUR
    Clock.now = at + HOUR
    s.bench.add_message(chat or s.chat, content, {"type": 2, "text": content, "createdAt": iso(at)})
    for each in (s.source, s.target, s.sibling):
        each.snapshot("src/b.py", at + 1000, content.encode() if each is space else b"unrelated")


@pytest.mark.parametrize("layouts", ["AAA", "BBB", "CCC", "DDD", "EBE"])
@pytest.mark.parametrize("mode", ["move", "copy"])
def test_a_migration_and_its_undo_keep_the_artifacts(scene, layouts, mode):
    s = with_history(scene(layouts))
    expected = [{"path": "src/a.py", "timestamp": iso(DURING), "content": "first"}]
    report = getattr(s.bench, mode)("/work/new app", source="/work/app")
    [arrived] = (r["new_session_id"] or s.chat for r in report["results"] if r["session_id"] == s.chat)
    assert s.bench.read(arrived)["artifacts"] == s.bench.read(s.chat)["artifacts"] == expected
    s.bench.undo(report)
    assert (s.bench.read(s.chat)["artifacts"], s.notes.exists()) == (expected, False)


def test_they_outlast_the_journal_and_the_old_workspace(s, run):
    s.bench.move("/work/new app", source="/work/app")
    shutil.rmtree(s.bench.data_dir)
    shutil.rmtree(s.source.db.path.parent)
    status, out, _ = run("export", s.chat, "--json", *s.bench.flags)
    assert (status, [found["content"] for found in json.loads(out)["artifacts"]]) == (0, ["first"])


def test_each_folder_gives_the_snapshots_of_the_time_that_the_chat_spent_in_it(s):
    s.target.snapshot("src/a.py", DURING + 24 * HOUR, b"before the chat came")
    s.source.snapshot("src/a.py", DURING + 24 * HOUR, b"after its last message there")
    first = s.bench.move("/work/new app", sessions=[s.chat])
    continue_in(s, s.target, "second")
    second = s.bench.move("/work/app2", sessions=[s.chat])
    assert artifacts(s) == ["first", "second"]
    s.bench.undo(second)
    s.bench.undo(first)
    s.bench.undo(first)
    assert artifacts(s) == ["first", "second"]


def test_a_chat_that_went_on_after_an_undo_has_the_snapshots_of_both_folders(s):
    report = s.bench.move("/work/new app", sessions=[s.chat])
    continue_in(s, s.target, "second")
    s.bench.undo(report)
    continue_in(s, s.source, "third")
    assert artifacts(s) == ["first", "second", "third"]


def test_a_copy_of_a_moved_chat_has_its_past_and_a_future_of_its_own(s):
    s.bench.move("/work/new app", sessions=[s.chat])
    report = s.bench.copy("/work/app2", sessions=[s.chat])
    copy = report["results"][0]["new_session_id"]
    continue_in(s, s.sibling, "of the copy", copy)
    s.bench.undo(report)  # which keeps a copy that was continued
    assert (artifacts(s, copy), artifacts(s)) == (["first", "of the copy"], ["first"])


def test_a_subagent_keeps_its_artifacts(s):
    child = s.source.chat("helper", parent=s.chat)
    s.source.snapshot("c.py", s.bench.now, b"by the subagent")
    s.bench.move("/work/new app", sessions=[s.chat])
    assert artifacts(s, child) == ["by the subagent"]


def test_a_move_between_twins_gives_no_snapshot_twice(s):
    twin = s.bench.space("/work/app", salt="twin")
    s.bench.move(twin.id, sessions=[s.chat])
    s.bench.add_message(s.chat, "later", {"type": 2, "text": "Done.", "createdAt": iso(DURING + 20_000)})
    s.source.snapshot("src/a.py", DURING + 21_000, b"second")
    assert artifacts(s) == ["first", "second"]


@pytest.mark.parametrize("lose", [shutil.rmtree, lambda folder: (folder / "s0.txt").unlink()])
def test_a_snapshot_that_has_gone_since_is_a_problem_of_that_chat(s, lose, tmp_path):
    s.bench.move("/work/new app", source="/work/app")
    lose(s.history)
    listing = cursor.export(s.bench.store, tmp_path / "out", [s.chat], format="json")
    exported = json.loads((tmp_path / "out" / f"{s.chat}.json").read_text())
    assert (exported["artifacts"], exported["problems"]) == ([], listing["problems"])
    assert [found["code"] for found in listing["problems"]] == ["broken_row"]


def test_damaged_notes_are_reported_and_never_overwritten(s):
    s.bench.move("/work/new app", sessions=[s.chat])
    s.notes.write_text("{broken")
    [found] = s.bench.read(s.chat)["problems"]
    assert "carrel-moves.json" in found["detail"]
    before = s.bench.dump()
    for dry_run in (True, False):
        error = refusal(s.bench.move, "/work/app2", sessions=[s.chat], dry_run=dry_run)
        assert "carrel-moves.json" in error.detail
    assert (s.notes.read_text(), s.bench.dump()) == ("{broken", before)


def test_without_notes_a_journal_tells_the_folder_or_the_export_says_that_it_cannot(s):
    s.bench.move("/work/new app", sessions=[s.chat])
    from_two = s.bench.move("/work/new app", sessions=[s.chats[1], s.other])
    s.sibling.snapshot("d.py", s.bench.now, b"of the other")
    s.notes.unlink()
    alone, mixed = (s.bench.read(chat, data_dir=s.bench.data_dir) for chat in (s.chat, s.other))
    assert ([found["content"] for found in alone["artifacts"]], alone["problems"]) == (["first"], [])
    assert "artifacts" in mixed["problems"][0]["detail"]
    onward = s.bench.move("/work/app", sessions=[s.other])
    assert s.bench.read(s.other)["problems"] == mixed["problems"]
    s.bench.undo(onward)
    s.bench.undo(from_two)
    assert artifacts(s, s.other) == ["of the other"]


def test_a_move_that_is_killed_at_any_step_keeps_them(s):
    def move():
        s.bench.move("/work/new app", sessions=[s.chat])

    step = 0
    while s.chat not in s.target.sidebar() and killed(move, step, every_statement=False):
        assert artifacts(s) == ["first"]
        step += 1
    assert (step > 1, artifacts(s)) == (True, ["first"])
