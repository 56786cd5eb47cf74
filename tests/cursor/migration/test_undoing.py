"""Undo after Cursor has gone on writing. With nothing written since, see test_migrating.py."""

import json
import random
import sqlite3
from contextlib import closing

import pytest

from carrel import cursor
from tests.cursor.conftest import LAYOUTS
from tests.cursor.refusals import refusal
from tests.cursor.stores import CHAT_DATA, GATE, GLOBAL_LIST, MEMBERSHIP, PROJECTS, WORKSPACE_LIST


def carry_on(bench, space, chat):
    """What Cursor does when the user adds a message and renames the chat."""
    bench.add_message(chat, "later", {"type": 1, "text": "One more thing."})
    if space.layout in "DE":
        renamed = (
            "UPDATE composerHeaders SET value = json_set(value, '$.name', 'Renamed') WHERE composerId = ?"
        )
        bench.db.sql(renamed, chat)
        return
    with bench.db.edit(GLOBAL_LIST) if space.layout == "C" else space.db.edit(WORKSPACE_LIST) as listed:
        headers = listed if space.layout == "A" else listed["allComposers"]
        next(header for header in headers if header["composerId"] == chat)["name"] = "Renamed"


@pytest.mark.parametrize("layouts", LAYOUTS)
def test_undoing_a_move_keeps_new_chats_messages_and_names(scene, layouts):
    s = scene(layouts)
    report = s.bench.move("/work/new app", source="/work/app")
    carry_on(s.bench, s.target, s.chats[0])
    new_there, new_here = s.target.chat("new there"), s.source.chat("new here")

    s.bench.undo(report)

    assert s.target.sidebar() == s.bench.ids("/work/new app") == [new_there]
    assert sorted(s.source.sidebar()) == sorted([*s.chats, new_here]) == sorted(s.bench.ids("/work/app"))
    chat = s.bench.read(s.chats[0])
    assert (chat["name"], chat["messages"][-1]["content"]) == ("Renamed", "One more thing.")
    assert "new%20app" not in str(s.bench.rows_of(s.chats[0]))
    assert s.target.id not in str(s.bench.rows_of(s.chats[0]))
    assert "workspaceIdentifier" not in json.loads(s.bench.rows_of(s.chats[0])["composerData:<id>"])


@pytest.mark.parametrize("layouts", LAYOUTS)
def test_undoing_a_copy_keeps_the_one_that_was_continued(scene, layouts):
    s = scene(layouts)
    report = s.bench.copy("/work/new app", sessions=s.chats[:2])
    continued, untouched = (result["new_session_id"] for result in report["results"])
    carry_on(s.bench, s.target, continued)
    rows = s.bench.rows_of(continued)

    undone = s.bench.undo(report)

    assert [result["error"] and result["error"]["code"] for result in undone["results"]] == [
        "version_conflict",
        None,
    ]
    assert s.target.sidebar() == s.bench.ids("/work/new app") == [continued]
    assert (s.bench.rows_of(continued), s.bench.rows_of(untouched)) == (rows, {})
    if layouts[0] in "DE":
        assert s.bench.db.get(MEMBERSHIP) == {continued: s.bench.db.get(PROJECTS)[0]["id"]}


@pytest.mark.parametrize(("continued", "state"), [(0, "undone"), (1, "partly_undone"), (2, "undo_refused")])
def test_the_list_says_how_much_an_undo_put_back(scene, continued, state):
    s = scene("EEE")
    report = s.bench.copy("/work/new app", sessions=s.chats[:2])
    for result in report["results"][:continued]:
        carry_on(s.bench, s.target, result["new_session_id"])
    s.bench.undo(report)
    [listed] = cursor.list_migrations(s.bench.store, data_dir=s.bench.data_dir)["items"]
    assert (listed["state"], listed["sources"]) == (state, [{"id": s.source.id, "name": "/work/app"}])
    assert listed["target"] == {"id": s.target.id, "name": "/work/new app"}
    assert [chat["name"] for chat in listed["chats"]] == ["one", "two"]


def test_undoing_a_copy_reads_a_list_that_cursor_changed_no_more_often_for_more_chats(scene, monkeypatch):
    s = scene("CCC")
    reads = []
    parsed = []
    loads = json.loads
    monkeypatch.setattr(json, "loads", lambda text, **more: parsed.append(str(text)) or loads(text, **more))
    for chats in (s.chats[:1], s.chats):
        report = s.bench.copy("/work/new app", sessions=chats)
        s.sibling.chat(f"after {len(chats)}")
        parsed.clear()
        s.bench.undo(report)
        reads.append(sum("allComposers" in text for text in parsed))
    assert 0 < reads[1] <= reads[0]


def test_an_early_journal_that_took_a_table_without_a_gate_for_stale_is_listed_and_undone(scene):
    s = scene("EEE")
    before = s.bench.dump()
    s.bench.db.put(GATE, "false")
    report = s.bench.move("/work/new app", source="/work/app")
    s.bench.db.sql("DELETE FROM ItemTable WHERE key = ?", GATE)
    with closing(sqlite3.connect(next((s.bench.data_dir / "cursor").iterdir()))) as journal, journal:
        journal.execute("DELETE FROM summary WHERE json_extract(json, '$.mode') IS NULL")
    [listed] = cursor.list_migrations(s.bench.store, data_dir=s.bench.data_dir)["items"]
    assert (listed["sources"][0]["name"], len(listed["chats"])) == ("/work/app", 3)
    s.bench.undo(report)
    assert s.bench.dump() == before


@pytest.mark.parametrize("mode", ["move", "copy"])
def test_messages_added_to_an_older_chat_survive_undo(build, mode):
    bench = build("A")
    source, target = bench.space("/work/app", None), bench.space("/work/new", None)
    source.old_chat("tab", "Why?", None)
    source.log("Why?", "Because.")
    report = getattr(bench, mode)("/work/new", sessions=["tab"])
    with target.db.edit(CHAT_DATA) as data:
        data["tabs"][0]["bubbles"].append({"type": "user", "text": "And then?"})
    bench.undo(report)
    [chat] = bench.ids("/work/app" if mode == "move" else "/work/new")
    assert bench.texts(chat) == ["Why?", "Because.", "And then?"]
    assert len(bench.ids()) == (1 if mode == "move" else 2)


def test_a_project_that_gained_a_chat_outlives_the_move_that_made_it(scene):
    s = scene()
    report = s.bench.move("/work/new app", source="/work/app")
    [project] = s.bench.db.get(PROJECTS)
    with s.bench.db.edit(MEMBERSHIP) as membership:
        membership["new"] = project["id"]
    s.bench.undo(report)
    assert (s.bench.db.get(PROJECTS), s.bench.db.get(MEMBERSHIP)) == ([project], {"new": project["id"]})


def test_a_chat_that_was_deleted_since_is_not_brought_back(scene):
    s = scene("BBB")
    report = s.bench.move("/work/new app", sessions=s.chats[:2])
    s.bench.db.sql("DELETE FROM cursorDiskKV WHERE instr(key, ?)", s.chats[0])
    with s.target.db.edit(WORKSPACE_LIST) as listed:
        del listed["allComposers"][0]
    assert [result["ok"] for result in s.bench.undo(report)["results"]] == [False, True]
    assert (sorted(s.source.sidebar()), s.bench.rows_of(s.chats[0])) == (sorted(s.chats[1:]), {})


def test_moves_of_one_chat_are_undone_from_the_last(scene):
    s = scene("BBB")
    before = s.bench.dump()
    first = s.bench.move("/work/new app", sessions=[s.chats[0]])
    second = s.bench.move("/work/app2", sessions=[s.chats[0]])
    assert second["migration_id"] in refusal(s.bench.undo, first).hint
    for report in (second, first, first):
        s.bench.undo(report)
    assert s.bench.dump() == before
    listed = cursor.list_migrations(s.bench.store, data_dir=s.bench.data_dir)["items"]
    assert [(m["id"], m["state"]) for m in listed] == [(r["migration_id"], "undone") for r in (second, first)]


@pytest.mark.parametrize("layouts", ["BBB", "DDD"])
def test_moves_of_different_chats_are_undone_in_any_order(scene, layouts):
    s = scene(layouts)
    reports = [s.bench.move("/work/new app", sessions=[chat]) for chat in s.chats]
    s.bench.undo(reports[0])
    assert sorted(s.target.sidebar()) == sorted(s.chats[1:])
    s.bench.undo(reports[2])
    s.bench.undo(reports[1])
    assert (sorted(s.source.sidebar()), s.target.sidebar()) == (sorted(s.chats), [])


def test_undo_is_refused_once_cursor_has_converted_the_source(scene):
    s = scene("CBC")
    report = s.bench.move("/work/new app", source="/work/app")
    s.source.db.put(WORKSPACE_LIST, {"selectedComposerIds": [], "hasMigratedComposerData": True})
    before = s.bench.dump()
    assert refusal(s.bench.undo, report).code == "unsupported_layout"
    assert s.bench.dump() == before


@pytest.mark.parametrize("migration_id", ["migration_1_ab", "../carrel", ""])
def test_an_unknown_migration_is_not_found(build, migration_id):
    assert refusal(build().undo, {"migration_id": migration_id}).code == "not_found"


def test_a_journal_of_a_newer_release_or_another_store_is_not_replayed(scene, tmp_path):
    s = scene()
    report = s.bench.move("/work/new app", source="/work/app")
    elsewhere = type(s.bench)(tmp_path / "elsewhere", "D").store
    assert (
        refusal(cursor.undo, elsewhere, report["migration_id"], data_dir=s.bench.data_dir).code == "not_found"
    )
    [journal] = (s.bench.data_dir / "cursor").iterdir()
    with closing(sqlite3.connect(journal)) as connection:
        connection.execute("PRAGMA user_version = 99")
    assert "Upgrade" in refusal(s.bench.undo, report).hint


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow
def test_any_run_of_migrations_keeps_each_chat_in_one_place_and_can_be_taken_back(build, seed):
    chance = random.Random(seed)
    layout = "BCDE"[seed % 4]
    bench = build(layout)
    spaces = [bench.space(f"/work/{n}", chance.choice(["A", "B", None, layout])) for n in range(2)]
    spaces += [bench.space(f"/work/{n}") for n in (2, 3)]
    homes = {space.old_chat(f"tab{space.id}", "Q", "A"): space for space in spaces[:2]}
    homes |= {space.chat(f"{space.id} {n}"): space for space in spaces if space.layout for n in range(2)}
    before, reports = bench.dump(), []
    for _ in range(6):
        target, mode = chance.choice(spaces), chance.choice(["move", "copy"])
        going = chance.sample([chat for chat, home in homes.items() if home is not target], 2)
        reports.append(getattr(bench, mode)(target.path, sessions=going))
        homes |= {
            result["new_session_id"] or result["session_id"]: target for result in reports[-1]["results"]
        }
        counts = {item["id"]: item["sessions"] for item in cursor.list_workspaces(bench.store)["items"]}
        assert counts == {space.id: list(homes.values()).count(space) for space in spaces}
        assert {item["id"]: item["workspace"] for item in bench.listing()["items"]} == {
            chat: home.path for chat, home in homes.items()
        }
    for report in reversed(reports):
        assert all(result["ok"] for result in bench.undo(report)["results"])
    assert bench.dump() == before
