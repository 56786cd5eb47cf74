"""Moving and copying chats on every layout, and undoing that at once."""

import json
import os

import pytest

from tests.cursor.conftest import LAYOUTS
from tests.cursor.refusals import refusal
from tests.cursor.stores import (
    CHAT_DATA,
    GATE,
    GLOBAL_LIST,
    MEMBERSHIP,
    PANE,
    PROJECTS,
    TOOL_ID,
    VIEW,
    WORKSPACE_LIST,
    Db,
    said,
    uri_object,
)

OLD_FILE = "file:///work/app/src/main.py"
NEW_FILE = "file:///work/new%20app/src/main.py"
every_layout = pytest.mark.parametrize("layouts", LAYOUTS)
every_amount = pytest.mark.parametrize("count", [1, 2, 3], ids=["one", "several", "workspace"])


def selection(s, count):
    return {"source": "/work/app"} if count == 3 else {"sessions": s.chats[:count]}


def assert_rewritten(rows, original, chat_id):
    """The raw rows of a chat from /work/app that is now in /work/new app."""
    assert set(rows) == {key.replace(OLD_FILE, NEW_FILE) for key in original}
    record = json.loads(rows["composerData:<id>"])
    assert (record["composerId"], record["futureField"], record["conversationState"]) == (
        chat_id,
        [1],
        "~opaque",
    )
    assert list(record["codeBlockData"]) == [NEW_FILE]
    question = json.loads(rows["bubbleId:<id>:z"])
    assert question["text"].startswith("/work/app/src/main.py fails")
    assert question["context"]["files"] == [{"uri": uri_object(NEW_FILE)}]
    call = rows.get("bubbleId:<id>:t") or rows[f"bubbleId:<id>:{TOOL_ID}"]
    assert json.loads(json.loads(call)["toolFormerData"]["rawArgs"]) == {
        "path": "/work/new app/src/main.py",
        "targetDirectory": "/work/app2/lib",
        "command": "/work/app/run",
    }
    assert isinstance(rows["checkpointId:<id>:c"], bytes)
    assert json.loads(rows["checkpointId:<id>:c"])["files"] == [
        {"uri": uri_object(NEW_FILE), "modified": ["/work/app/src/main.py"]}
    ]
    assert json.loads(rows["messageRequestContext:<id>:z"]) == {"composerId": chat_id}
    assert rows[f"ofsContent:<id>:{NEW_FILE}"] == original[f"ofsContent:<id>:{OLD_FILE}"]
    for key in ("bubbleId:<id>:a", "codeBlockDiff:<id>:d", "inlineDiff:<id>:x", "agentKv:checkpoint:<id>"):
        assert rows[key] == original[key]


@every_amount
@every_layout
def test_a_move_changes_the_raw_rows_and_undo_restores_every_one(scene, layouts, count):
    s = scene(layouts)
    going, staying = s.chats[:count], s.chats[count:]
    before, rows = s.bench.dump(), {chat: s.bench.rows_of(chat) for chat in [*s.chats, s.other]}

    report = s.bench.move("/work/new app", **selection(s, count))

    assert sorted(r["session_id"] for r in report["results"] if r["ok"]) == sorted(going)
    assert sorted(s.target.sidebar()) == sorted(going) == sorted(s.bench.ids("/work/new app"))
    assert sorted(s.source.sidebar()) == sorted(staying) == sorted(s.bench.ids("/work/app"))
    if layouts[0] in "CDE":
        assert sorted(s.target.listed_globally()) == sorted(going)
    assert not any(chat in str(s.source.db.dump()) for chat in going)
    for chat in going:
        assert_rewritten(s.bench.rows_of(chat), rows[chat], chat)
    assert all(s.bench.rows_of(chat) == rows[chat] for chat in [*staying, s.other])
    assert s.bench.db.raw("composer.content.4567", "cursorDiskKV") == '{"path": "/work/app/shared"}'

    assert all(result["ok"] for result in s.bench.undo(report)["results"])
    assert s.bench.dump() == before


@every_amount
@every_layout
def test_a_copy_has_rows_of_its_own_and_undo_removes_every_one(scene, layouts, count):
    s = scene(layouts)
    before, rows = s.bench.dump(), {chat: s.bench.rows_of(chat) for chat in s.chats}

    report = s.bench.copy("/work/new app", **selection(s, count))

    copies = {result["session_id"]: result["new_session_id"] for result in report["results"]}
    assert sorted(copies) == sorted(s.chats[:count])
    assert sorted(s.target.sidebar()) == sorted(copies.values()) == sorted(s.bench.ids("/work/new app"))
    assert s.source.sidebar() == s.chats
    assert s.source.db.dump() == before[s.source.id]
    for chat, copy in copies.items():
        assert s.bench.rows_of(chat) == rows[chat]
        assert_rewritten(s.bench.rows_of(copy), rows[chat], copy)
        assert chat not in str(s.bench.rows_of(copy))
        assert s.bench.texts(copy) == s.bench.texts(chat)
    added = len(s.bench.db.dump()["cursorDiskKV"]) - len(before["globalStorage"]["cursorDiskKV"])
    assert added == count * len(rows[s.chats[0]])

    s.bench.undo(report)
    assert s.bench.dump() == before


@every_layout
def test_a_dry_run_changes_no_byte_and_makes_no_file(scene, layouts):
    s = scene(layouts)
    before = s.bench.files()
    for migrate in (s.bench.move, s.bench.copy):
        report = migrate("/work/new app", source="/work/app", dry_run=True)
        assert (report["migration_id"], report["dry_run"]) == (None, True)
        assert [(r["ok"], r["new_session_id"]) for r in report["results"]] == [(True, None)] * 3
    assert s.bench.files() == before
    assert not s.bench.data_dir.exists()


def test_force_adds_to_a_destination_that_has_chats_and_replaces_none(scene):
    s = scene("BBB")
    before = s.bench.dump()
    assert refusal(s.bench.move, "/work/app2", source="/work/app").code == "destination_not_empty"
    assert s.bench.dump() == before
    s.bench.move("/work/app2", sessions=[s.chats[0]])
    s.bench.move("/work/app2", source="/work/app", force=True)
    assert sorted(s.sibling.sidebar()) == sorted([s.other, *s.chats])


@pytest.mark.parametrize("layouts", ["BBB", "DDD", "EEE"])
def test_the_empty_chat_that_cursor_opens_with_does_not_make_a_destination_full(scene, layouts):
    s = scene(layouts)
    s.target.enter({"composerId": "draft", "createdAt": 1, "lastUpdatedAt": 1})
    s.bench.db.put("composerData:draft", {"fullConversationHeadersOnly": []}, "cursorDiskKV")
    s.bench.move("/work/new app", source="/work/app")
    assert sorted(s.target.sidebar()) == sorted(["draft", *s.chats])


@pytest.mark.parametrize(
    ("destination", "what", "code"),
    [
        ("/work/nowhere", {"source": "/work/app"}, "workspace_not_found"),
        ("/work/new app", {"source": "/work/ap"}, "workspace_not_found"),
        ("", {"source": "/work/app"}, "workspace_not_found"),
        ("~\0", {"source": "/work/app"}, "workspace_not_found"),
        ("/work/app/", {"source": "file:///work/app"}, "same_workspace"),
        ("/work/app", {"sessions": [2]}, "same_workspace"),
        ("/work/app", {"source": "/work/new app"}, "no_sessions"),
        ("/work/app", {"sessions": ["nothing", 99, 0]}, "session_not_found"),
        ("/work/app", {}, "invalid_argument"),
        ("/work/app", {"sessions": [1], "source": "/work/app2"}, "invalid_argument"),
    ],
)
def test_a_migration_that_cannot_start_is_refused_and_changes_nothing(scene, destination, what, code):
    s = scene()
    before = s.bench.files()
    assert refusal(s.bench.move, destination, **what).code == code
    assert s.bench.files() == before


def test_one_chats_failure_does_not_stop_the_rest(scene):
    s = scene()
    s.source.transcript("only.jsonl", said("user", "Hello"))
    s.bench.db.put(f"composerData:{s.chats[1]}", "{broken", "cursorDiskKV")
    report = s.bench.copy("/work/new app", sessions=["nothing", "only", s.chats[1], s.chats[0], s.chats[0]])
    codes = [result["error"] and result["error"]["code"] for result in report["results"]]
    assert codes == ["session_not_found", "unsupported_layout", "broken_row", None]
    assert s.target.sidebar() == [report["results"][3]["new_session_id"]]


def test_a_move_says_that_it_cannot_move_a_transcript(build):
    bench = build()
    bench.space("/work/app").transcript("only.jsonl", said("user", "Hello"))
    bench.space("/work/new")
    report = bench.move("/work/new", source="/work/app")
    assert report["migration_id"] is None
    assert (
        "cannot move the chat only: it exists only as a transcript" in report["results"][0]["error"]["detail"]
    )


@pytest.mark.parametrize(
    ("layouts", "where", "key", "value"),
    [
        ("BBB", "target", WORKSPACE_LIST, {"chatsV9": []}),
        ("BBB", "target", WORKSPACE_LIST, {"allComposers": {"by id": {}}}),
        ("BBB", "target", WORKSPACE_LIST, {"allComposers": [{"chatId": "renamed"}]}),
        ("BBB", "target", WORKSPACE_LIST, {"selectedComposerIds": [], "hasMigratedComposerData": True}),
        ("BBB", "target", WORKSPACE_LIST, "{broken"),
        ("BBB", "source", WORKSPACE_LIST, {"chatsV9": []}),
        ("CCC", "bench", GLOBAL_LIST, {"pages": []}),
        ("CCC", "bench", GATE, "true"),
        ("DDD", "bench", MEMBERSHIP, []),
    ],
)
def test_writing_to_a_layout_that_is_not_understood_is_refused(scene, layouts, where, key, value):
    s = scene(layouts)
    getattr(s, where).db.put(key, value)
    before = s.bench.files()
    assert refusal(s.bench.move, "/work/new app", source="/work/app").code == "unsupported_layout"
    assert s.bench.files() == before


def test_a_successor_of_the_header_table_stops_writes_but_not_reads(scene):
    s = scene()
    s.bench.db.sql("CREATE TABLE composerHeadersV2 (id TEXT)")
    assert len(s.bench.ids()) == 4
    assert refusal(s.bench.copy, "/work/new app", sessions=[1]).code == "unsupported_layout"


def test_a_broken_workspace_elsewhere_does_not_stop_a_move(scene):
    s = scene("BBB")
    s.sibling.db.path.write_bytes(b"not a database" * 100)
    report = s.bench.move("/work/new app", source="/work/app")
    assert [found["code"] for found in report["problems"]] == ["source_unavailable"]
    assert len(s.target.sidebar()) == 3


@pytest.mark.parametrize("failure", ["ABORT, 'refused'", "IGNORE"], ids=["loudly", "silently"])
def test_a_write_that_fails_halfway_puts_everything_back(scene, failure):
    s = scene("CCB")
    s.target.db.sql(f"CREATE TRIGGER no BEFORE UPDATE ON ItemTable BEGIN SELECT RAISE({failure}); END")
    before = s.bench.dump()
    assert refusal(s.bench.move, "/work/new app", source="/work/app").code == "migration_failed"
    assert s.bench.dump() == before


@pytest.mark.parametrize("layout", "ABCDE")
def test_a_destination_that_never_had_a_list_gets_the_stores_kind(build, layout):
    bench = build(layout)
    chat, target = bench.space("/work/app").chat("one"), bench.space("/work/new", None)
    before = bench.dump()
    report = bench.move("/work/new", sessions=[chat])
    assert target.sidebar() == [chat]
    assert type(target.db.get(WORKSPACE_LIST)) is {"A": list, "B": dict}.get(layout, type(None))
    bench.undo(report)
    assert bench.dump() == before


@pytest.mark.parametrize("layout", "BCDE")
@pytest.mark.parametrize("link", ["tab", "pane of its own id", "record", "none"])
def test_a_chat_in_no_list_is_listed_in_the_destination(build, layout, link):
    bench = build(layout)
    source, target = bench.space("/work/app"), bench.space("/work/new")
    chat = source.chat("old", listed=False, **({"workspaceUri": source.uri} if link == "record" else {}))
    if link == "tab":
        source.open_tab(chat)
    elif link.startswith("pane"):
        source.db.put(f"{PANE}{chat}.hidden", [{"isHidden": False}])
    assert bench.listing()["items"][0]["workspace"] == (None if link == "none" else "/work/app")
    before = bench.dump()
    report = bench.move("/work/new", sessions=[chat])
    assert target.sidebar() == bench.ids("/work/new") == [chat]
    assert chat not in str(source.db.dump())
    assert bench.db.get(f"composerData:{chat}", "cursorDiskKV").get("workspaceUri", target.uri) == target.uri
    bench.undo(report)
    assert bench.dump() == before


def test_a_pane_with_two_chats_keeps_the_one_that_stays(scene):
    s = scene("CCC")
    s.source.db.put(PANE + "both", {VIEW + chat: {"size": 1} for chat in s.chats[:2]})
    s.bench.move("/work/new app", sessions=[s.chats[0]])
    assert s.source.db.get(PANE + "both") == {VIEW + s.chats[1]: {"size": 1}}
    assert s.target.db.get(WORKSPACE_LIST)["selectedComposerIds"] == [s.chats[0]]


def test_layout_d_keeps_unknown_columns_and_updates_the_agents_sidebar_and_the_stale_list(scene):
    s = scene()
    s.bench.db.put(PROJECTS, [{"id": "p", "name": "app", "workspace": s.source.identifier}])
    s.bench.db.put(MEMBERSHIP, dict.fromkeys(s.chats, "p"))
    stale = {"composerId": s.chats[0], "workspaceIdentifier": s.source.identifier}
    s.bench.db.put(GLOBAL_LIST, {"allComposers": [stale]})
    s.bench.move("/work/new app", sessions=[s.chats[0]])
    copy = s.bench.copy("/work/new app", sessions=[s.chats[1]])["results"][0]["new_session_id"]

    rows = s.bench.db.sql(
        "SELECT futureColumn, value FROM composerHeaders WHERE workspaceId = ?", s.target.id
    )
    assert [(column, json.loads(value)["workspaceIdentifier"]) for column, value in rows] == [
        ("kept", s.target.identifier)
    ] * 2
    old, new = s.bench.db.get(PROJECTS)
    assert (old["workspace"], new["workspace"], new["name"]) == (
        s.source.identifier,
        s.target.identifier,
        "new app",
    )
    assert s.bench.db.get(MEMBERSHIP) == {
        s.chats[0]: new["id"],
        s.chats[1]: "p",
        s.chats[2]: "p",
        copy: new["id"],
    }
    assert s.bench.db.get(GLOBAL_LIST)["allComposers"] == [
        stale | {"workspaceIdentifier": s.target.identifier}
    ]
    assert (
        s.bench.db.get(f"composerData:{copy}", "cursorDiskKV")["workspaceIdentifier"] == s.target.identifier
    )


@pytest.mark.parametrize("layout", "BCDE")
def test_subagents_travel_with_their_parent(build, layout):
    bench = build(layout)
    source, target = bench.space("/work/app"), bench.space("/work/new app")
    unlisted = source.chat("unlisted", chat_id="task-toolu_01", listed=False)
    parent = source.chat("parent", subagentComposerIds=[unlisted])
    listed = source.chat("listed", parent=parent)
    assert bench.ids() == [parent]
    alone = bench.move("/work/new app", sessions=[listed])["results"][0]
    assert parent in alone["error"]["hint"]

    copy = bench.copy("/work/new app", sessions=[listed, parent])["results"][1]["new_session_id"]
    first, second = (subagent["id"] for subagent in bench.read(copy)["subagents"])
    assert first.startswith("task-")
    assert not {first, second} & {unlisted, listed}
    assert bench.db.get(f"composerData:{copy}", "cursorDiskKV")["subagentComposerIds"] == [first]
    assert bench.db.get(f"composerData:{second}", "cursorDiskKV")["subagentInfo"] == {
        "parentComposerId": copy
    }
    assert_rewritten(bench.rows_of(first), bench.rows_of(unlisted), first)

    bench.move("/work/new app", source="/work/app", force=True)
    assert (source.sidebar(), sorted(target.sidebar())) == ([], sorted([parent, listed, copy, second]))


@pytest.mark.parametrize("mode", ["move", "copy"])
def test_an_older_chat_takes_its_recovered_replies_along(build, mode):
    bench = build("A")
    source, target = bench.space("/work/app", None), bench.space("/work/new", None)
    source.old_chat("stays", "Other?", "Yes.")
    source.old_chat("goes", "Why?", None)
    source.log("Why?", "Because.")
    before = bench.dump()
    report = getattr(bench, mode)("/work/new", sessions=["goes"])
    arrived = report["results"][0]["new_session_id"] or "goes"
    assert [tab["tabId"] for tab in target.db.get(CHAT_DATA)["tabs"]] == [arrived]
    assert bench.texts(arrived) == ["Why?", "Because."]
    assert sorted(bench.ids("/work/app")) == (["stays"] if mode == "move" else ["goes", "stays"])
    assert source.db.get(CHAT_DATA)["selectedTabId"] == ("stays" if mode == "move" else "goes")
    bench.undo(report)
    assert bench.dump() == before


def test_an_older_chat_never_replaces_another_with_its_id(build):
    bench = build("A")
    bench.space("/work/app", None).old_chat("tab", "Mine?", "Yes.")
    bench.space("/work/new", None).old_chat("tab", "Yours?", "No.")
    before = bench.dump()
    assert (
        bench.move("/work/new", source="/work/app", force=True)["results"][0]["error"]["code"]
        == "already_exists"
    )
    assert bench.dump() == before
    assert sorted(bench.texts(chat)[0] for chat in bench.ids()) == ["Mine?", "Yours?"]


def test_a_folder_with_several_ids_gives_all_its_chats_and_receives_in_the_latest(build):
    bench = build("B")
    chats = [bench.space("/work/app", salt=salt).chat(salt) for salt in "xy"]
    abandoned, latest = (bench.space("/work/new", salt=salt) for salt in "xy")
    os.utime(abandoned.db.path, (1, 1))
    bench.move("/work/new", source="/work/app")
    assert (abandoned.sidebar(), sorted(latest.sidebar())) == ([], sorted(chats))
    bench.move(abandoned.id, source=latest.id)
    assert (sorted(abandoned.sidebar()), latest.sidebar()) == (sorted(chats), [])
    for closed_at, space in enumerate((latest, abandoned), 1):
        space.db.path.with_name("state.vscdb.backup").touch()
        os.utime(space.db.path.with_name("state.vscdb.backup"), (closed_at, closed_at))
    bench.move("/work/app", sessions=chats[:1])
    os.utime(abandoned.db.path, (1, 1))
    bench.move("/work/new", sessions=chats[:1])
    assert sorted(abandoned.sidebar()) == sorted(chats)


def test_chats_move_from_a_workspace_whose_storage_is_gone(scene):
    s = scene("CCC")
    for file in s.source.db.path.parent.iterdir():
        file.unlink()
    s.source.db.path.parent.rmdir()
    s.bench.move("/work/new app", source="/work/app")
    assert len(s.target.sidebar()) == 3
    assert not s.source.db.path.parent.exists()


def test_each_workspace_gets_a_backup_that_a_later_one_does_not_replace(scene):
    s = scene("BBB")
    before = {space: space.db.dump() for space in (s.source, s.target)}
    s.bench.move("/work/new app", sessions=[s.chats[0]])
    s.bench.move("/work/new app", sessions=[s.chats[1]])
    for space, rows in before.items():
        del rows["ItemTable"]["text", b"cursorAuth/accessToken"]
        assert Db(space.db.path.with_name("state.vscdb.bak")).dump() == rows
        assert len(list(space.db.path.parent.glob("*.bak"))) == 2


def test_a_chat_that_two_workspaces_list_is_in_both_until_it_is_moved(scene):
    s = scene("BBB")
    s.target.db.put(WORKSPACE_LIST, s.source.db.get(WORKSPACE_LIST))
    for path in ("/work/app", "/work/new app"):
        assert [item["workspace"] for item in s.bench.listing(path)["items"]] == [path] * 3
    before, rows = s.bench.dump(), s.bench.rows_of(s.chats[0])
    reports = [s.bench.move("/work/new app", sessions=s.chats[:1])]
    reports.append(s.bench.move("/work/new app", source="/work/app", force=True))
    assert (s.source.sidebar(), s.target.sidebar()) == ([], s.chats)
    assert_rewritten(s.bench.rows_of(s.chats[0]), rows, s.chats[0])
    for report in reversed(reports):
        s.bench.undo(report)
    assert s.bench.dump() == before


def test_a_duplicate_made_in_cursor_leaves_the_subagents_of_its_original(scene):
    s = scene("CCC")
    subagent = s.source.chat("subagent", parent=s.chats[0])
    duplicate = s.source.chat("duplicate", subagentComposerIds=[subagent])
    s.bench.move("/work/new app", sessions=[duplicate])
    assert s.target.sidebar() == [duplicate]
