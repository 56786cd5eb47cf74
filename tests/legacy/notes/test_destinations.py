import uuid

import pytest
from sqlalchemy import func, select

from carrel.accounts.users import list_users
from carrel.db.schema import tokens
from tests.support.legacy import homes, notes_in, placed, question

WITH_USERS = """
CREATE TABLE users (id INTEGER PRIMARY KEY, username TEXT);
CREATE TABLE sessions (id TEXT, name TEXT, user_id INTEGER);
CREATE TABLE notes (id INTEGER, session_id TEXT, user_id INTEGER, title TEXT, content TEXT);
INSERT INTO users VALUES (1, 'owner'), (2, 'member');
INSERT INTO sessions VALUES ('s1', 'First', 1), ('s2', 'Second', NULL);
"""


def test_a_note_goes_to_its_user_or_its_sessions_or_the_default(on_either, migrate, store):
    legacy = on_either(WITH_USERS).notes(
        {"title": "of the session's user"},
        {"title": "of its own user", "user_id": 2},
        {"title": "of nobody", "session_id": "s2"},
        {"title": "orphan", "user_id": 2, "session_id": None},
        {"title": "of a deleted user", "user_id": 9, "session_id": "gone"},
    )
    assert migrate(legacy, owner="keeper").orphaned == 2
    assert {key: list(notes_in(store, key[1], key[0])) for key in homes(store)} == {
        ("owner", "s1"): ["of the session's user.md"],
        ("member", "s1"): ["of its own user.md"],
        ("keeper", "s2"): ["of nobody.md"],
        ("member", "orphaned-notes"): ["orphan.md"],
        ("9", "orphaned-notes"): ["of a deleted user.md"],
    }
    assert not any(user["has_password"] or user["is_admin"] for user in list_users(store))
    with store.db.read() as connection:
        assert connection.scalar(select(func.count()).select_from(tokens)) == 0
    assert migrate(legacy, verify=True).failed == 0


def test_two_users_with_one_name_stay_apart_in_later_runs_too(on_sqlite, migrate, store):
    legacy = on_sqlite(WITH_USERS).notes({"title": "a", "user_id": 1})
    migrate(legacy)
    legacy.script("DELETE FROM users; DELETE FROM notes; INSERT INTO users VALUES (3, 'owner')")
    migrate(legacy.notes({"title": "b", "user_id": 3}))
    assert (list(notes_in(store, owner="owner")), list(notes_in(store, owner="owner-3"))) == (
        ["a.md"],
        ["b.md"],
    )


def test_a_name_that_could_be_confused_with_anothers_is_kept_apart(on_sqlite, migrate, store, owner):
    legacy = on_sqlite(WITH_USERS)
    legacy.script("INSERT INTO users VALUES (3, 'Owner'), (4, 'MEMBER'), (5, 'Admin')")
    legacy.notes(*({"title": str(number), "user_id": number} for number in (3, 1, 2, 4, 5)))
    for _ in range(2):
        assert migrate(legacy).failed == 0
        assert {name for name, _ in homes(store)} == {"owner", "Owner-3", "member", "MEMBER-4", "Admin-5"}


def test_a_new_session_has_the_legacy_name(on_sqlite, migrate, user):
    migrate(on_sqlite().notes({"title": "a"}))
    assert [(s["external_id"], s["name"]) for s in user("admin").ok("GET", "/v1/sessions")["items"]] == [
        ("s1", "First")
    ]


def test_carrels_own_session_id_is_found_but_a_strangers_external_id_is_not(on_sqlite, migrate, user, agent):
    squatter = user("stranger").session(external_id="s1")
    legacy = on_sqlite().insert("sessions", {"id": agent.id})
    legacy.notes({"title": "a", "session_id": agent.id}, {"title": "b"})
    assert "'stranger' has a session" in question(migrate, legacy)
    migrate(legacy, owner="admin")
    assert agent.read("Notes/a.md") == "_Description: a_\n\n"
    assert not list((squatter.root / "Notes").iterdir())


def test_a_members_notes_stay_out_of_the_owners_case(on_sqlite, migrate, store, owner, user):
    case, member = owner.case(), user("member")
    owner.ok("PUT", f"/v1/cases/{case['id']}/members/member")
    member.session(case_id=case["id"], external_id="s1")
    shared = owner.session(case_id=case["id"], external_id="s1")
    migrate(on_sqlite(WITH_USERS).notes({"title": "a", "user_id": 1}, {"title": "b", "user_id": 2}))
    assert [path.name for path in (shared.root / "Notes").iterdir()] == ["a.md"]
    assert list(notes_in(store, "s1/notes", "member")) == ["b.md"]


def test_with_no_sessions_table_every_id_is_a_session(on_sqlite, migrate, store):
    legacy = on_sqlite("CREATE TABLE notes (id, session_id, content)")
    report = migrate(
        legacy.notes({"session_id": 7}, {"session_id": "x" * 900}, {"session_id": "a\0b"}, {"session_id": ""})
    )
    assert (report.verified, report.orphaned, len(homes(store))) == (4, 1, 4)


DASHED = "6f1c2a9e-0b7d-4c55-9a31-2f8e5d7c4b10"
BARE = DASHED.replace("-", "")
WITH_EMAILS = WITH_USERS + "ALTER TABLE users ADD email; UPDATE users SET email = username || '@example.com';"


@pytest.mark.parametrize(
    ("stored", "live"),
    [(BARE, DASHED), (DASHED.upper(), DASHED), (bytes.fromhex(BARE), DASHED), (DASHED, BARE), (BARE, None)],
)
def test_a_uuid_is_one_session_however_it_is_written(on_sqlite, migrate, store, user, stored, live):
    if live:
        user("admin").session(external_id=live)
    migrate(on_sqlite().insert("sessions", {"id": DASHED}).notes({"title": "a", "session_id": stored}))
    assert list(homes(store)) == [("admin", live or DASHED)]


def test_an_email_matches_in_any_case_and_new_users_are_named(on_sqlite, migrate, store, user):
    user("Owner@Example.com")
    legacy = on_sqlite(WITH_EMAILS).notes({"title": "a"}, {"title": "b", "user_id": 2})
    assert migrate(legacy, dry_run=True).users_created == migrate(legacy).users_created == ["member"]
    assert placed(store) == {"Owner@Example.com/s1/Notes/a.md", "member/s1/Notes/b.md"}
    assert migrate(legacy).users_created == []


@pytest.mark.parametrize("working", ["owner", "owner@example.com"])
def test_of_two_users_who_match_the_one_with_sessions_is_taken(on_sqlite, migrate, store, user, working):
    both = {name: user(name) for name in ("owner", "owner@example.com")}
    both[working].session(external_id="s1")
    report = migrate(on_sqlite(WITH_EMAILS).notes({"title": "a"}))
    assert (placed(store), report.warnings[0]["id"]) == ({f"{working}/s1/Notes/a.md"}, "user 1")


def test_two_legacy_users_with_one_email_stay_apart(on_sqlite, migrate, store, user):
    user("office@example.com")
    legacy = on_sqlite(f"{WITH_EMAILS} UPDATE users SET email = 'office@example.com'")
    migrate(legacy.notes({"title": "a"}, {"title": "b", "user_id": 2}))
    assert placed(store) == {"owner/s1/Notes/a.md", "member/s1/Notes/b.md"}


def test_a_session_that_another_user_has_is_a_warning_if_the_owner_is_known(on_sqlite, migrate, user, owner):
    user("customer-1").session(external_id="s1")
    (warning,) = migrate(on_sqlite(WITH_USERS).notes({"title": "a"})).warnings
    assert (warning["id"], "'customer-1'" in warning["cause"]) == ("session s1", True)


def test_a_new_user_for_a_session_that_another_has_is_a_question(on_sqlite, migrate, store, user):
    user("customer-1").session(external_id=BARE)
    legacy = on_sqlite(WITH_USERS).insert("sessions", {"id": DASHED, "user_id": 1})
    legacy.notes({"title": "a", "session_id": DASHED})
    for mode in ({}, {"dry_run": True}, {"verify": True}):
        assert "say --map user_name=username." in question(migrate, legacy, **mode)
    assert list(homes(store)) == [("customer-1", BARE)]
    assert migrate(legacy, map={"user_name": "username"}).users_created == ["owner"]


def test_a_wrong_guess_that_shows_later_stops_the_drop(on_sqlite, migrate, store, user):
    legacy = on_sqlite().notes({"title": "a"})
    migrate(legacy)
    user("ann").session(external_id="s1")
    assert "--owner NAME" in question(migrate, legacy, decommission=True)
    assert (migrate(legacy, owner="ann").moved, placed(store)) == (1, {"ann/s1/Notes/a.md"})


def test_a_session_from_another_source_is_no_question(on_sqlite, migrate):
    migrate(on_sqlite(name="other.db").notes({"title": "a"}), owner="ann")
    assert migrate(on_sqlite().notes({"title": "b"})).verified == 1


MD5 = "d41d8cd98f00b204e9800998ecf8427e"


@pytest.mark.parametrize(
    ("table", "column", "declared", "stored", "asked_by"),
    [
        ("sessions", "session_id", "CHAR(32)", uuid.UUID(int=7).hex, str(uuid.UUID(int=7))),
        ("sessions", "session_id", "TEXT", BARE, DASHED),
        ("sessions", "session_id", "TEXT", DASHED.upper(), DASHED.upper()),
        ("sessions", "session_id", "TEXT", MD5, MD5),
        ("folders", "parent_id", "TEXT", BARE, BARE),
    ],
)
def test_an_application_finds_a_new_session_by_its_own_id(
    on_sqlite, migrate, user, table, column, declared, stored, asked_by
):
    legacy = on_sqlite(f"CREATE TABLE {table} (id {declared}); CREATE TABLE notes ({column}, title, body)")
    migrate(legacy.insert(table, {"id": stored}).insert("notes", {column: stored, "title": "a"}))
    assert user("admin").session(external_id=asked_by).read("Notes/a.md") == "_Description: a_\n\n"
    assert migrate(legacy).unchanged == 1


def test_notes_follow_an_application_that_asks_without_dashes(on_sqlite, migrate, store, user):
    legacy = on_sqlite().insert("sessions", {"id": BARE}).notes({"title": "a", "session_id": BARE})
    migrate(legacy)
    user("admin").session(external_id=BARE)
    assert (migrate(legacy).moved, migrate(legacy).unchanged) == (1, 1)
    assert placed(store) == {f"admin/{BARE}/Notes/a.md"}


def test_a_link_is_counted_however_its_uuid_is_written(on_sqlite, migrate):
    legacy = on_sqlite("CREATE TABLE notes (id, content)")
    (warning,) = migrate(legacy.insert("notes", {"id": BARE, "content": f"see /notes/{DASHED}"})).warnings
    assert "from one note to another" in warning["cause"]
