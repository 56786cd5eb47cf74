"""A rerun after the mapping, the row or Carrel's release has changed."""

import hashlib
import os
import uuid

import pytest
from sqlalchemy import insert

from carrel.accounts.users import ensure_user
from carrel.db.migration_tables import legacy_notes, legacy_users
from carrel.legacy.sessions import create_lone_session
from tests.support.legacy import homes, notes_in, placed

CHAT = uuid.UUID("6f1c2a9e-0b7d-4c55-9a31-2f8e5d7c4b10")
APP = f"""
CREATE TABLE users (id INTEGER PRIMARY KEY, username TEXT, email TEXT);
CREATE TABLE chats (id TEXT PRIMARY KEY, user_id INTEGER REFERENCES users);
CREATE TABLE notes (id INTEGER, origin TEXT REFERENCES chats, title TEXT, content TEXT, deleted_at TEXT);
INSERT INTO users VALUES (1, 'ann', 'ann@example.com'), (2, 'bo', NULL);
INSERT INTO chats VALUES ('{CHAT.hex}', 1), ('c2', 2);
INSERT INTO notes VALUES (1, '{CHAT.hex}', 'a', '', NULL), (2, 'c2', 'b', '', NULL);
"""
RIGHT = {f"ann/{CHAT}/Notes/a.md", "bo/c2/Notes/b.md"}
WRONG = {"map": {"session": ""}, "owner": "admin"}


def sha(*parts):
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()


@pytest.fixture
def as_released(store):
    """Stores an empty note as release 0.1.0 did. `read_as` is the session that it saw in the row."""

    def copy(legacy, row_id, title, *, read_as, owner, session, user_id=None):
        source, name = os.path.realpath(legacy.url), f"{title}.md"
        text, place = f"_Description: {title}_\n\n", (f"{source}#notes", read_as, "")
        made = create_lone_session(store, ensure_user(store, owner), session, name=None)
        (homes(store)[owner, session] / "Notes" / name).write_text(text)
        entry = {
            "key": sha(*place)[:8] + sha(*place, row_id, title, sha(text), "0")[:32],
            "source": place[0],
            "row_id": row_id,
            "workspace_id": made["workspace_id"],
            "name": name,
            "digest": sha(text),
            "state": "verified",
        }
        with store.db.write() as connection:
            connection.execute(insert(legacy_notes), entry)
            if user_id:
                connection.execute(
                    insert(legacy_users), {"source": source, "legacy_id": user_id, "name": owner}
                )

    return copy


def test_a_corrected_mapping_leaves_no_copy_with_the_wrong_owner(on_either, migrate, store, monkeypatch):
    monkeypatch.setattr("carrel.legacy.notes.ledger._AT_ONCE", 1)
    legacy = on_either(APP)
    migrate(legacy, **WRONG)
    wrong = placed(store)
    refused, foreseen = migrate(legacy, decommission=True), migrate(legacy, dry_run=True)
    assert (refused.failed, refused.decommissioned, foreseen.moved, placed(store)) == (2, False, 2, wrong)
    report = migrate(legacy)
    assert (report.moved, report.written, report.verified, placed(store)) == (2, 0, 2, RIGHT)
    assert migrate(legacy).unchanged == 2
    assert (migrate(legacy, **WRONG).moved, placed(store)) == (2, wrong)


def test_no_copy_is_taken_from_a_workspace_on_hold(on_sqlite, migrate, store, user):
    legacy, admin = on_sqlite(APP), user("admin")
    migrate(legacy, **WRONG)
    wrong, limits = placed(store), f"{admin.session(external_id='orphaned-notes').workspace}/limits"
    admin.ok("PATCH", limits, {"hold": True})
    assert (migrate(legacy).failed, placed(store)) == (2, wrong)
    admin.ok("PATCH", limits, {"hold": False})
    assert (migrate(legacy).moved, placed(store)) == (2, RIGHT)


def test_a_copy_that_was_edited_stays_and_is_named(on_sqlite, migrate, store, user):
    legacy = on_sqlite(APP)
    migrate(legacy, **WRONG)
    user("admin").session(external_id="orphaned-notes").write("Notes/a.md", "edited")
    report = migrate(legacy)
    assert placed(store) == RIGHT | {"admin/orphaned-notes/Notes/a.md"}
    assert (report.failed, [warning["id"] for warning in report.warnings]) == (0, ["1"])


def test_a_row_that_changed_too_leaves_the_wrong_owner(on_sqlite, migrate, store):
    legacy = on_sqlite(APP)
    migrate(legacy, **WRONG)
    legacy.script("UPDATE notes SET content = 'newer'")
    assert (migrate(legacy).verified, placed(store)) == (2, RIGHT)


def test_a_corrected_owner_gets_the_notes_but_a_forgotten_one_keeps_them(on_sqlite, migrate, store):
    legacy = on_sqlite().notes({"title": "a"})
    migrate(legacy)
    assert (migrate(legacy, owner="keeper").moved, migrate(legacy).unchanged) == (1, 1)
    assert placed(store) == {"keeper/s1/Notes/a.md"}


def test_a_note_follows_its_row_into_the_trash_and_back(on_sqlite, migrate, store):
    legacy = on_sqlite(APP)
    migrate(legacy)
    legacy.script("UPDATE notes SET deleted_at = '2024-05-01' WHERE id = 2")
    assert migrate(legacy, verify=True).failed == migrate(legacy).moved == 1
    assert placed(store) ^ RIGHT == {"bo/c2/Notes/b.md", "bo/c2/Deleted notes/b.md"}
    legacy.script("UPDATE notes SET deleted_at = NULL")
    assert (migrate(legacy).verified, placed(store)) == (2, RIGHT)


def test_a_note_stays_with_its_owner_when_its_session_leaves_the_source(on_sqlite, migrate, store):
    legacy = on_sqlite(APP)
    migrate(legacy)
    legacy.script("DELETE FROM chats WHERE id = 'c2'")
    assert (migrate(legacy).unchanged, placed(store)) == (2, RIGHT)


@pytest.mark.parametrize("query", ["to=heir", "erase=true"])
def test_a_removed_user_does_not_come_back(on_sqlite, migrate, store, user, query):
    legacy = on_sqlite(APP)
    migrate(legacy)
    user("heir")
    user("admin").ok("DELETE", f"/v1/users/bo?{query}")
    before, report = placed(store), migrate(legacy)
    assert (report.unchanged, report.users_created, placed(store)) == (2, [], before)


def test_a_released_migration_that_was_right_is_left_alone(on_sqlite, migrate, store, as_released):
    legacy = on_sqlite(APP)
    as_released(legacy, "1", "a", read_as=CHAT.hex, owner="ann", session=CHAT.hex, user_id="1")
    as_released(legacy, "2", "b", read_as="c2", owner="bo", session="c2", user_id="2")
    assert (migrate(legacy, verify=True).verified, migrate(legacy).unchanged) == (2, 2)
    migrate(legacy.insert("notes", {"id": 3, "origin": CHAT.hex, "title": "c"}))
    assert (sorted(notes_in(store, CHAT.hex, "ann")), len(homes(store))) == (["a.md", "c.md"], 2)


def test_a_released_migrations_orphan_goes_to_its_owner(on_sqlite, migrate, store, as_released):
    legacy = on_sqlite(APP)
    as_released(legacy, "2", "b", read_as="", owner="admin", session="orphaned-notes")
    report = migrate(legacy)
    assert (report.written, report.moved, placed(store)) == (1, 1, RIGHT)


@pytest.mark.parametrize("live", ["ann", "ann@example.com"])
def test_a_released_migrations_twin_gives_way(on_sqlite, migrate, store, user, as_released, live):
    legacy = on_sqlite(APP)
    user(live).session(external_id=str(CHAT))
    as_released(legacy, "1", "a", read_as=CHAT.hex, owner="ann", session=CHAT.hex, user_id="1")
    assert (migrate(legacy).moved, migrate(legacy).unchanged) == (1, 2)
    assert placed(store) == {f"{live}/{CHAT}/Notes/a.md", "bo/c2/Notes/b.md"}


def test_a_twin_session_gives_way_once_the_real_one_is_there(on_sqlite, migrate, store, user, as_released):
    legacy = on_sqlite(APP)
    as_released(legacy, "1", "a", read_as=CHAT.hex, owner="ann", session=CHAT.hex, user_id="1")
    migrate(legacy)
    user("ann").session(external_id=str(CHAT))
    assert (migrate(legacy).moved, placed(store)) == (1, RIGHT)


def test_a_wrong_copy_that_a_released_rerun_left_behind_goes(on_sqlite, migrate, store, as_released):
    legacy = on_sqlite(APP)
    as_released(legacy, "2", "b", read_as="", owner="admin", session="orphaned-notes")
    as_released(legacy, "2", "b", read_as="c2", owner="bo", session="c2", user_id="2")
    assert (migrate(legacy, dry_run=True).moved, migrate(legacy).moved, placed(store)) == (1, 1, RIGHT)


def test_a_user_who_works_in_carrel_is_no_twin(on_sqlite, migrate, store, user, as_released):
    legacy = on_sqlite(APP)
    user("ann@example.com")
    user("ann").session()
    as_released(legacy, "1", "a", read_as=CHAT.hex, owner="ann", session=str(CHAT), user_id="1")
    report = migrate(legacy)
    assert (report.moved, placed(store), [warning["id"] for warning in report.warnings]) == (
        0,
        RIGHT,
        ["user 1"],
    )


def test_a_released_migrations_trashed_note_leaves_the_live_ones(on_sqlite, migrate, store, as_released):
    legacy = on_sqlite(APP)
    legacy.script("UPDATE notes SET deleted_at = '2024-05-01' WHERE id = 2")
    as_released(legacy, "2", "b", read_as="c2", owner="bo", session="c2", user_id="2")
    assert (migrate(legacy).moved, migrate(legacy).unchanged) == (1, 2)
    assert placed(store) == {f"ann/{CHAT}/Notes/a.md", "bo/c2/Deleted notes/b.md"}
