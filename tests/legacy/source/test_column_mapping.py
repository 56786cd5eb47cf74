import json

import pytest

from tests.support.legacy import homes, notes_in, question

OPEN_WEBUI = """
CREATE TABLE "user" (id TEXT PRIMARY KEY, name TEXT, email TEXT, username TEXT);
CREATE TABLE note (
  id TEXT PRIMARY KEY, user_id TEXT, title TEXT, data JSON, meta JSON, created_at BIGINT, updated_at BIGINT
);
INSERT INTO "user" VALUES ('u1', 'owner', 'owner@example.com', NULL);
"""
JOPLIN = """
CREATE TABLE folders (id TEXT PRIMARY KEY, title TEXT, parent_id TEXT);
CREATE TABLE notes (
  id TEXT PRIMARY KEY, parent_id TEXT, title TEXT, body TEXT, author TEXT, user_data TEXT, created_time INT,
  updated_time INT, user_updated_time INT, encryption_cipher_text TEXT, encryption_applied INT
);
INSERT INTO folders VALUES ('f1', 'Work', '');
"""


def mapped(report):
    return {name: column for name, column in report.mapping.items() if column}


def test_a_prisma_table_needs_no_map(on_either, migrate, store):
    legacy = on_either("""
        CREATE TABLE "User" (id TEXT PRIMARY KEY, email TEXT);
        CREATE TABLE "Session" (id TEXT PRIMARY KEY, name TEXT, "userId" TEXT REFERENCES "User");
        CREATE TABLE "Note" (
          id TEXT PRIMARY KEY, "sessionId" TEXT REFERENCES "Session" (id), name TEXT, description TEXT,
          content TEXT, "createdAt" TIMESTAMP(3));
        INSERT INTO "User" VALUES ('u1', 'owner@example.com');
        INSERT INTO "Session" VALUES ('s1', 'First', 'u1');
    """)
    created = 1_700_000_000_250 if legacy.is_sqlite else "2023-11-14 22:13:20.25"
    row = {
        "id": "n",
        "sessionId": "s1",
        "name": "N",
        "description": "D",
        "content": "C",
        "createdAt": created,
    }
    migrate(legacy.insert("Note", row))
    file = homes(store)["owner@example.com", "s1"] / "Notes/N.md"
    assert (file.read_text(), file.stat().st_mtime) == ("_Description: D_\n\nC", 1_700_000_000.25)


def test_open_webui_needs_no_map(on_either, migrate, store):
    data = json.dumps({"content": {"json": None, "html": "<p>é</p>", "md": "é 😀\r\n"}})
    report = migrate(
        on_either(OPEN_WEBUI).insert("note", {"id": "n", "user_id": "u1", "title": "T", "data": data})
    )
    assert (report.mapping["content"], report.mapping["session"]) == ("data.content.md", None)
    assert notes_in(store, "orphaned-notes", "owner") == {"T.md": "_Description: T_\n\né 😀\r\n".encode()}


def test_json_that_is_broken_or_different_loses_nothing(on_sqlite, migrate, store):
    stored = {
        "fine": '{"content": {"md": "half \\ud83d"}}',
        "twice": json.dumps('{"content": {"md": "x"}}'),
        "broken": '{"content": {"md": "cut',
        "deep": "[" * 100_000,
        "html": '{"content": {"html": "<p>only</p>"}}',
        "empty": '{"content": {"md": null}}',
        "null": None,
    }
    rows = [{"id": name, "title": name, "data": data} for name, data in stored.items()]
    report = migrate(on_sqlite(OPEN_WEBUI).insert("note", *rows))
    bodies = {
        name[:-3]: data.decode().partition("\n\n")[2]
        for name, data in notes_in(store, "orphaned-notes").items()
    }
    assert bodies == stored | {"fine": "half \ufffd", "twice": "x", "empty": "", "null": ""}
    assert {warning["id"] for warning in report.warnings} == {"broken", "deep", "html"}


def test_memos_needs_no_map(on_either, migrate, store):
    legacy = on_either("""
        CREATE TABLE "user" (id INTEGER PRIMARY KEY, username TEXT, nickname TEXT);
        CREATE TABLE memo (
          id INTEGER PRIMARY KEY, uid TEXT, creator_id INTEGER, content TEXT, created_ts BIGINT,
          updated_ts BIGINT, row_status TEXT, payload TEXT);
        CREATE TABLE memo_relation (memo_id INTEGER);
        INSERT INTO "user" VALUES (1, 'owner', 'Owner');
        INSERT INTO memo VALUES (1, 'x', 1, '# Shopping\nmilk', 1600000000, 1700000000, 'ARCHIVED', '{"tags": []}');
    """)
    migrate(legacy)
    file = homes(store)["owner", "orphaned-notes"] / "Deleted notes/Shopping.md"
    assert (file.read_text(), file.stat().st_mtime) == (
        "_Description: Shopping_\n\n# Shopping\nmilk",
        1_700_000_000,
    )


def test_joplin_needs_no_map_and_its_encrypted_notes_fail(on_sqlite, migrate, store):
    legacy = on_sqlite(JOPLIN).insert(
        "notes",
        {
            "id": "a",
            "parent_id": "f1",
            "title": "T",
            "body": "B",
            "author": "a web page",
            "encryption_applied": 0,
        },
        {"id": "b", "parent_id": "f1", "title": "", "body": "", "encryption_applied": 1},
    )
    report = migrate(legacy)
    assert mapped(report) == {
        "id": "id",
        "session": "parent_id",
        "title": "title",
        "content": "body",
        "created": "created_time",
        "updated": "updated_time",
    }
    assert notes_in(store, "f1") == {"T.md": b"_Description: T_\n\nB"}
    assert [(problem["id"], "encrypted" in problem["cause"]) for problem in report.problems] == [("b", True)]


@pytest.mark.parametrize("other", ["body", "Text", "contentHtml", "note_text"])
def test_two_content_columns_are_a_question(on_sqlite, migrate, store, other):
    legacy = on_sqlite(
        f"CREATE TABLE notes (id, content, {other}, content_type); INSERT INTO notes VALUES (1, 'a', 'b', 'c')"
    )
    assert f"'content' or '{other}'. Choose one, as in --map content=content" in question(migrate, legacy)
    migrate(legacy, map={"content": other})
    assert notes_in(store, "orphaned-notes") == {"b.md": b"_Description: b_\n\nb"}


def test_a_table_that_cannot_be_told_is_a_question(on_sqlite, migrate):
    legacy = on_sqlite("CREATE TABLE jots (n INTEGER PRIMARY KEY, words)")
    assert "The tables are 'jots'. Name the table with --table" in question(migrate, legacy)
    assert "--map content=COLUMN" in question(migrate, legacy, table="jots")
    assert "no column 'word'" in question(migrate, legacy, table="jots", map={"content": "word"})
    assert mapped(migrate(legacy, table="JOTS", map={"content": "words"})) == {"id": "n", "content": "words"}
    legacy.script("CREATE TABLE note (content); CREATE TABLE memos (content)")
    assert "'memos' or 'note'. Choose one with --table" in question(migrate, legacy)


def test_map_reaches_into_json_and_odd_names(on_either, migrate, store):
    legacy = on_either("""
        CREATE TABLE "100% odd: ""names"" ?" ("the id" INTEGER, "a.b" TEXT, doc JSONB, description TEXT);
        INSERT INTO "100% odd: ""names"" ?" VALUES (1, 'T', '{"parts": [{"text": "B"}], "in": 5}', 'unwanted');
    """)
    table, fields = (
        '100% odd: "names" ?',
        {"id": "the id", "title": "a.b", "session": "doc.in", "description": ""},
    )
    assert "No row has" in question(migrate, legacy, table=table, map={"content": "doc.part.0.text"})
    options = {"table": table, "map": fields | {"content": "doc.parts.0.text"}}
    migrate(legacy, **options)
    assert notes_in(store, "5") == {"T.md": b"_Description: T_\n\nB"}
    assert migrate(legacy, **options, decommission=True).decommissioned
    assert migrate(legacy, restore=True).restored == 1


def test_postgres_types_and_schemas_are_read(on_postgres, migrate, store):
    legacy = on_postgres("""
        CREATE SCHEMA app;
        CREATE TABLE app.sessions (id UUID PRIMARY KEY);
        CREATE TABLE app.notes (id UUID, session_id UUID, title TEXT, content BYTEA, updated_at TIMESTAMPTZ);
        INSERT INTO app.notes VALUES
          (gen_random_uuid(), gen_random_uuid(), 'a', '\\x00ff', '2023-11-15 00:13:20+02'),
          (gen_random_uuid(), NULL, 'b', NULL, 'infinity');
        INSERT INTO app.sessions VALUES (gen_random_uuid());
        INSERT INTO app.notes (id, session_id) SELECT gen_random_uuid(), id FROM app.sessions;
    """)
    assert migrate(legacy, table="app.notes").orphaned == 2
    file = homes(store)["admin", "orphaned-notes"] / "Notes/a.md"
    assert (file.read_bytes(), file.stat().st_mtime) == (b"_Description: a_\n\n\0\xff", 1_700_000_000)
