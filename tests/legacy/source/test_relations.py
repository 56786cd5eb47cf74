import pytest

from tests.support.legacy import homes, placed, question

APP = """
CREATE TABLE users (id INTEGER PRIMARY KEY, username TEXT);
CREATE TABLE chats (id TEXT PRIMARY KEY, user_id INTEGER REFERENCES users);
INSERT INTO users VALUES (1, 'ann'), (2, 'bo');
INSERT INTO chats VALUES ('c1', 1), ('c2', 2);
"""


def app(columns, values, more=""):
    return f"{APP} {more}; CREATE TABLE notes (content TEXT, {columns}); INSERT INTO notes VALUES ('a', {values})"


@pytest.mark.parametrize(
    ("columns", "values", "place"),
    [
        ("origin TEXT REFERENCES chats", "'c1'", "ann/c1"),
        ("origin TEXT REFERENCES CHATS (ID)", "'c1'", "ann/c1"),
        ("chat_id TEXT, scribe INTEGER REFERENCES users", "'c1', 2", "bo/c1"),
        ("chat_id TEXT, deleted_by INTEGER REFERENCES users", "'c1', 2", "ann/c1"),
        ("origin TEXT REFERENCES chats, thread_id INTEGER REFERENCES notes", "'c1', NULL", "ann/c1"),
        ("chat_id TEXT, owner TEXT", "'c1', 'bo'", "bo/c1"),
    ],
)
def test_the_session_and_the_user_are_found(on_sqlite, migrate, store, columns, values, place):
    migrate(on_sqlite(app(columns, values)))
    assert placed(store) == {f"{place}/Notes/a.md"}


def test_a_profile_leads_on_to_its_user(on_sqlite, migrate, store):
    profiles = "CREATE TABLE profiles (id, user_id REFERENCES users); INSERT INTO profiles VALUES (1, 2)"
    migrate(on_sqlite(app("chat_id, author_id REFERENCES profiles (id)", "'c2', 1", profiles)))
    assert placed(store) == {"bo/c2/Notes/a.md"}


@pytest.mark.parametrize(
    ("columns", "values", "asked", "answer", "place"),
    [
        (
            "agent_session_key",
            "'c1'",
            "might be in 'agent_session_key'",
            {"session": "agent_session_key", "session_table": "chats"},
            "ann/c1",
        ),
        ("a REFERENCES chats, b REFERENCES chats", "'c1', 'c2'", "'a' or 'b'", {"session": "b"}, "bo/c2"),
        (
            "chat_id, a REFERENCES users, b REFERENCES users",
            "'c1', 1, 2",
            "'a' or 'b'",
            {"user": "b"},
            "bo/c1",
        ),
        (
            "chat_id, user_id",
            "'x', 1",
            "Every note would be an orphan",
            {"session": ""},
            "ann/orphaned-notes",
        ),
        ("chat_id, created_by", "'c1', 'agent'", "holds 'agent' and no known user", {"user": ""}, "ann/c1"),
        (
            "chat_id, created_by, b REFERENCES users",
            "'c1', 1, 2",
            "'created_by' or 'b'",
            {"user": "b"},
            "bo/c1",
        ),
        ("x, user_id", "'c1', 1", "leads to 'chats'", {"session": "x"}, "ann/c1"),
    ],
)
def test_a_doubt_is_a_question_that_a_map_answers(
    on_sqlite, migrate, store, columns, values, asked, answer, place
):
    legacy = on_sqlite(app(columns, values))
    for mode in ({}, {"dry_run": True}, {"decommission": True}):
        assert asked in question(migrate, legacy, **mode)
    assert (homes(store), legacy.has("notes")) == ({}, True)
    migrate(legacy, map=answer)
    assert placed(store) == {f"{place}/Notes/a.md"}


@pytest.mark.parametrize(
    ("sessions", "asked"),
    [
        ("CREATE TABLE sessions (id, tenant_id)", "--map session_user=tenant_id"),
        ("CREATE TABLE sessions (id, x); CREATE TABLE users (id)", "No note would have an owner"),
    ],
)
def test_an_owner_who_cannot_be_found_is_a_question(on_sqlite, migrate, store, sessions, asked):
    legacy = on_sqlite(f"{sessions}; CREATE TABLE notes (id, session_id, content)")
    legacy.script("INSERT INTO sessions VALUES ('s1', 'acme')")
    assert asked in question(migrate, legacy.notes({"content": "a"}))
    migrate(legacy, owner="keeper")
    assert placed(store) == {"keeper/s1/Notes/a.md"}


def test_a_table_that_is_only_called_sessions_can_be_set_aside(on_sqlite, migrate, store):
    legacy = on_sqlite().notes({"title": "a", "session_id": "elsewhere"})
    assert "--map session_table" in question(migrate, legacy)
    assert "no table 'typo'" in question(migrate, legacy, map={"session_table": "typo"})
    migrate(legacy, map={"session_table": ""})
    assert placed(store) == {"admin/elsewhere/Notes/a.md"}


@pytest.mark.parametrize(
    ("more", "columns", "asked"),
    [
        (
            "CREATE TABLE folders (id)",
            "folder_id REFERENCES folders, b REFERENCES jobs",
            "'folder_id' or 'b'",
        ),
        ("CREATE TABLE sessions (id, expires)", "a REFERENCES sessions, b REFERENCES jobs", "'a' or 'b'"),
        ("CREATE TABLE customers (id)", "created_by, b REFERENCES customers", "'created_by' or 'b'"),
        ("CREATE TABLE staff (id)", "chat_id, author_id REFERENCES staff", "--map user= for the second"),
    ],
)
def test_a_weak_claim_beside_another_is_a_question(on_sqlite, migrate, more, columns, asked):
    assert asked in question(migrate, on_sqlite(app(columns, "'c1', 1", f"{more}; CREATE TABLE jobs (id)")))


def test_a_column_that_names_live_sessions_is_a_question(on_sqlite, migrate, store, owner):
    owner.session(external_id="visit-2024-05")
    legacy = on_sqlite("CREATE TABLE notes (content, username, context)")
    legacy.insert("notes", {"content": "a", "username": "owner", "context": "visit-2024-05"})
    assert "--map session=context" in question(migrate, legacy)
    migrate(legacy, map={"session": "context"})
    assert placed(store) == {"owner/visit-2024-05/Notes/a.md"}


def test_chat_sessions_that_expire_still_name_their_user(on_sqlite, migrate, store):
    sessions = "CREATE TABLE chat_sessions AS SELECT *, 0 AS expires_at FROM chats"
    migrate(on_sqlite(app("session_id", "'c2'", sessions)))
    assert placed(store) == {"bo/c2/Notes/a.md"}


def test_a_table_of_logins_holds_no_notes_sessions(on_sqlite, migrate):
    legacy = on_sqlite("CREATE TABLE sessions (id, expires_at); CREATE TABLE notes (content)")
    assert migrate(legacy.insert("notes", {"content": "a"})).orphaned == 1
