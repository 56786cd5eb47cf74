"""Rows go to `admin` unasked only if nothing in the source might say whose they are."""

from types import SimpleNamespace

import pytest
from sqlalchemy import make_url

from tests.support.legacy import CASES_V9, PLAIN, all_of_carrel, placed, question

NOTE = f"{PLAIN} INSERT INTO notes (id, session_id, title) VALUES (1, 's1', 'a');"
PEOPLE = (
    "CREATE TABLE usuarios (id INTEGER PRIMARY KEY, nombre TEXT); INSERT INTO usuarios VALUES (5, 'ana');"
)
JOINED = f"""{NOTE} {PEOPLE}
CREATE TABLE reparto (charla TEXT REFERENCES sessions, quien INTEGER REFERENCES usuarios);
INSERT INTO reparto VALUES ('s1', 5);
"""
PARTLY_OWNED = """
CREATE TABLE users (id INTEGER PRIMARY KEY, username TEXT);
CREATE TABLE sessions (id TEXT PRIMARY KEY, user_id INTEGER REFERENCES users);
CREATE TABLE notes (id INTEGER PRIMARY KEY, session_id TEXT, content TEXT);
INSERT INTO users VALUES (1, 'ann'), (2, 'bo');
INSERT INTO sessions VALUES ('s1', 1), ('s2', NULL);
INSERT INTO notes VALUES (1, 's1', 'a'), (2, 's2', 'b'), (3, NULL, 'c');
"""


def table(name, columns, row):
    return f"CREATE TABLE {name} ({columns}); INSERT INTO {name} VALUES ({row});"


def test_a_join_table_is_a_question_that_a_view_answers(on_either, migrate, store):
    legacy = on_either(JOINED)
    before = all_of_carrel(store)
    for mode in ({}, {"dry_run": True}, {"verify": True}, {"decommission": True}):
        asked = question(migrate, legacy, **mode)
        assert "'reparto'" in asked
        assert "--map session_table=VIEW --map session_user=COLUMN" in asked
    assert all_of_carrel(store) == before
    legacy.script("CREATE VIEW owned AS SELECT charla AS id, nombre FROM reparto JOIN usuarios ON quien = id")
    migrate(legacy, map={"session_table": "owned", "session_user": "nombre"})
    assert placed(store) == {"ana/s1/Notes/a.md"}


def test_notes_that_went_to_admin_move_once_a_column_names_their_owner(on_sqlite, migrate, store):
    legacy = on_sqlite(NOTE + table("autoria", "nota REFERENCES notes, quien", "1, 'ana'"))
    assert "--map user=COLUMN" in question(migrate, legacy)
    migrate(legacy, owner="admin")
    legacy.script(
        "ALTER TABLE notes ADD de; UPDATE notes SET de = (SELECT quien FROM autoria WHERE nota = id)"
    )
    assert migrate(legacy, map={"user": "de"}).moved == 1
    assert placed(store) == {"ana/s1/Notes/a.md"}


@pytest.mark.parametrize(
    "script",
    [
        NOTE + PEOPLE + table("lead", "session_id, usuario_id", "'s1', 5"),
        NOTE + PEOPLE + table("lead", "note_id, usuario_id", "1, 5"),
        NOTE + PEOPLE + table("lead", "x, y", "'s1', 5"),
        NOTE + table("lead", "id, name, session_id", "1, 'ana', 's1'"),
        NOTE + table("lead", "object_type, object_id, subject", "'note', 1, 'ana'"),
        NOTE + "ALTER TABLE sessions ADD lead_id DEFAULT 3;" + table("lead", "id, name", "3, 'Project'"),
        NOTE + "DROP TABLE sessions;" + table("lead", "session_id, quien", "'s1', 'ana'"),
        PARTLY_OWNED + table("lead", "session_id, user_id", "'s2', 2"),
        PARTLY_OWNED + table("lead", "note_id, user_id", "3, 2"),
        PARTLY_OWNED + "ALTER TABLE sessions ADD x DEFAULT 3 REFERENCES lead;" + table("lead", "id", "3"),
    ],
    ids=[
        "sessions, by name",
        "notes, by name",
        "by its values alone",
        "people who point to their session",
        "grants on any object",
        "a table further on",
        "no table of sessions",
        "a session with no user",
        "an orphan",
        "a team's session",
    ],
)
def test_any_table_that_might_lead_to_the_owner_is_a_question(on_sqlite, migrate, script):
    legacy = on_sqlite(script)
    asked = question(migrate, legacy)
    assert "'lead'" in asked
    assert "--owner NAME" in asked
    assert migrate(legacy, owner="keeper").users_created[0] == "keeper"


def test_messages_that_name_a_user_are_a_question(on_sqlite, migrate):
    legacy = on_sqlite(NOTE + table("messages", "session_id, user_id, content", "'s1', 5, 'hi'"))
    assert "'messages'" in question(migrate, legacy)


@pytest.mark.parametrize(
    "script",
    [
        NOTE + table("tags", "id", "1") + table("note_tags", "note_id, tag_id REFERENCES tags", "1, 1"),
        NOTE + table("messages", "session_id REFERENCES sessions, role, content", "'s1', 'user', 'hi'"),
        NOTE + table("adjuntos", "id, note_id REFERENCES notes, filename, size", "1, 1, 'a.pdf', 9"),
        NOTE + table("ajustes", "clave, valor", "1, 1"),
        JOINED + "UPDATE reparto SET charla = 's2'",
        PARTLY_OWNED + table("shares", "note_id, user_id", "1, 2"),
    ],
    ids=["tags", "messages", "files", "unrelated", "of another session", "of a note that has an owner"],
)
def test_a_table_that_cannot_name_their_owner_is_no_question(on_sqlite, migrate, script):
    assert "admin" in migrate(on_sqlite(script)).users_created


@pytest.mark.parametrize(
    ("change", "listing"),
    [
        (
            "UPDATE case_files SET user_id = '' WHERE id = 'case_2'; DELETE FROM conversations WHERE id = 'c2';"
            + table("lead", "case_id, user_id", "'case_2', 'u2'"),
            "/v1/cases",
        ),
        (
            "UPDATE conversations SET user_id = NULL;"
            + table("lead", "conversation_id, user_id", "'c3', 'u2'"),
            "/v1/sessions",
        ),
    ],
    ids=["case", "conversation"],
)
def test_the_cases_migration_asks_too(on_sqlite, upgrade, store, user, change, listing):
    legacy = on_sqlite(CASES_V9 + change)
    before = all_of_carrel(store)
    assert "'lead'" in question(upgrade, legacy)
    assert all_of_carrel(store) == before
    upgrade(legacy, owner="keeper")
    assert user("keeper").ok("GET", listing)["total"] == 1


def test_a_table_that_cannot_be_read_counts_by_its_definition(on_postgres, migrate):
    legacy = on_postgres(f"""{JOINED}
        CREATE ROLE reader_of_notes LOGIN;
        GRANT SELECT ON notes, sessions TO reader_of_notes;
    """)
    reader = SimpleNamespace(url=make_url(legacy.url).set(username="reader_of_notes").render_as_string())
    try:
        assert "'reparto'" in question(migrate, reader)
        legacy.script("DROP TABLE reparto")
        assert migrate(reader).verified == 1
    finally:
        legacy.script("DROP OWNED BY reader_of_notes; DROP ROLE reader_of_notes")


@pytest.mark.parametrize("column", ["author", "creator", "customer", "author_name"])
@pytest.mark.parametrize(("holder", "field"), [("notes", "user"), ("sessions", "session_user")])
def test_a_column_that_might_name_the_owner_is_a_question(on_either, migrate, store, holder, field, column):
    legacy = on_either(f"{NOTE} ALTER TABLE {holder} ADD {column} TEXT DEFAULT 'ana';")
    asked = question(migrate, legacy)
    assert f"--map {field}={column}" in asked
    assert "--owner NAME" in asked
    migrate(legacy, map={field: column})
    assert placed(store) == {"ana/s1/Notes/a.md"}


@pytest.mark.parametrize("column", ["author TEXT", "is_customer INTEGER DEFAULT 1"])
def test_an_empty_column_of_authors_or_a_flag_is_no_question(on_sqlite, migrate, store, column):
    migrate(on_sqlite(f"{NOTE} ALTER TABLE notes ADD {column};"))
    assert placed(store) == {"admin/s1/Notes/a.md"}
