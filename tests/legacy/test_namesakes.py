"""A name alone does not show that a legacy person is someone who works in Carrel."""

import json
import os

import pytest
from sqlalchemy import insert

from carrel.db.migration_tables import legacy_users
from carrel.errors import CarrelError
from tests.support.legacy import CASES_V9, all_of_carrel, placed, question

APP = """
CREATE TABLE users (id INTEGER PRIMARY KEY, username TEXT, email TEXT);
CREATE TABLE sessions (id TEXT PRIMARY KEY, user_id INTEGER REFERENCES users);
CREATE TABLE notes (id INTEGER, session_id TEXT, title TEXT, content TEXT);
INSERT INTO users VALUES (7, 'john', 'john@other-firm.example');
INSERT INTO sessions VALUES ('s1', 7);
INSERT INTO notes VALUES (1, 's1', 'a', '');
"""
SECOND_JOHN = """
INSERT INTO users VALUES (8, 'john', 'john@third-firm.example');
INSERT INTO sessions VALUES ('s2', 8);
INSERT INTO notes VALUES (2, 's2', 'b', '');
"""
NEW_NOTE = "INSERT INTO notes VALUES (3, 's1', 'new', '')"


@pytest.fixture
def john(user):
    """A user of Carrel who has work of their own."""
    john = user("john")
    john.session(external_id="mine")
    return john


def owners_of_notes(store):
    return {path.split("/")[0] for path in placed(store) if "/Notes/" in path}


def test_a_bare_name_is_a_question_that_changes_nothing(on_either, migrate, store, john):
    legacy = on_either(APP)
    before = all_of_carrel(store)
    for mode in ({}, {"dry_run": True}, {"verify": True}, {"decommission": True}, {"owner": "admin"}):
        asked = question(migrate, legacy, **mode)
        assert "john@other-firm.example" in asked
        assert "--user 7=john " in asked
        assert "--user 7=john-7" in asked
    assert all_of_carrel(store) == before
    assert legacy.has("notes")


@pytest.mark.parametrize(
    ("answer", "owner"),
    [
        ({"users": {"7": "john"}}, "john"),
        ({"users": {"7": "john-7"}}, "john-7"),
        ({"trust_names": True}, "john"),
    ],
)
def test_an_answer_is_followed_and_remembered(on_sqlite, migrate, store, john, answer, owner):
    legacy = on_sqlite(APP)
    migrate(legacy, **answer)
    legacy.script(NEW_NOTE)
    assert migrate(legacy).written == 1
    assert placed(store) == {f"{owner}/s1/Notes/a.md", f"{owner}/s1/Notes/new.md"}


@pytest.mark.parametrize("work", ["case", "membership", "trash", "another source", "in a migrated session"])
def test_every_kind_of_work_counts(on_sqlite, migrate, user, owner, work):
    john, legacy = user("john"), on_sqlite(APP)
    if work == "case":
        john.case()
    elif work == "membership":
        owner.ok("PUT", f"/v1/cases/{owner.case()['id']}/members/john")
    elif work == "trash":
        john.ok("DELETE", john.session().url)
    elif work == "another source":
        migrate(on_sqlite(name="other.db").notes({"title": "b"}), owner="john")
    else:
        migrate(legacy, map={"session_user": ""}, owner="john")
        john.session(external_id="s1").write("mine.txt", "mine")
    assert "--user 7=john " in question(migrate, legacy)


def test_the_johns_of_two_sources_are_not_joined_unasked(on_sqlite, migrate):
    migrate(on_sqlite(APP, "first.db"))
    assert "--user 7=john-7" in question(migrate, on_sqlite(APP))


def test_work_that_came_from_this_source_is_no_question(on_sqlite, migrate, store):
    legacy = on_sqlite(APP)
    migrate(legacy, map={"session": "", "user": ""}, owner="john")
    assert migrate(legacy).moved == 1
    assert placed(store) == {"john/s1/Notes/a.md"}


def test_a_user_whom_the_migration_made_may_work_before_a_rerun(on_sqlite, migrate, user):
    legacy = on_sqlite(APP)
    migrate(legacy)
    user("john").case()
    legacy.script(NEW_NOTE)
    assert migrate(legacy).written == 1
    assert migrate(legacy, map={"user_email": ""}).unchanged == 2


def test_a_namesake_of_a_removed_user_does_not_get_their_new_notes(on_sqlite, migrate, store, user):
    legacy = on_sqlite(APP)
    migrate(legacy)
    user("heir")
    admin = user("admin")
    admin.ok("DELETE", "/v1/users/john?to=heir")
    user("john").case()
    legacy.script(NEW_NOTE)
    assert "--user 7=john " in question(migrate, legacy)
    migrate(legacy, users={"7": "heir"})
    assert owners_of_notes(store) == {"heir"}


def test_what_a_release_settled_stands_until_an_answer_corrects_it(on_sqlite, migrate, store, john):
    legacy = on_sqlite(APP)
    settled = {"source": os.path.realpath(legacy.url), "legacy_id": "7", "name": "john"}
    with store.db.write() as connection:
        connection.execute(insert(legacy_users), settled)
    assert migrate(legacy).written == 1
    assert migrate(legacy, users={"7": "john-7"}).moved == 1
    assert migrate(legacy).unchanged == 1
    assert placed(store) == {"john-7/s1/Notes/a.md"}


def test_a_user_with_no_work_is_taken_by_name(on_sqlite, migrate, store, user):
    user("john")
    migrate(on_sqlite(APP))
    assert placed(store) == {"john/s1/Notes/a.md"}


def test_a_legacy_user_with_no_notes_is_no_question(on_sqlite, migrate, john):
    legacy = on_sqlite(f"{APP} INSERT INTO users VALUES (1, 'ann', NULL); UPDATE sessions SET user_id = 1")
    assert migrate(legacy).users_created == ["ann"]


def test_any_of_their_sessions_in_carrel_shows_who_they_are(on_sqlite, migrate, store, john):
    legacy = on_sqlite(APP).insert("sessions", {"id": john.session().id, "user_id": 7})
    migrate(legacy)
    assert placed(store) == {"john/s1/Notes/a.md"}


@pytest.mark.parametrize("common", ["1", "default"])
def test_a_session_id_that_anyone_might_have_shows_nothing(on_sqlite, migrate, john, common):
    john.session(external_id=common)
    assert "--user 7=john " in question(migrate, on_sqlite(APP.replace("'s1'", f"'{common}'")))


def test_a_busy_namesake_does_not_win_over_the_email(on_sqlite, migrate, user, john):
    user("john@other-firm.example")
    assert "--user 7=john@other-firm.example" in question(migrate, on_sqlite(APP))


@pytest.mark.parametrize("session", ["s1", None])
def test_a_name_in_the_notes_own_column_is_a_bare_name(on_sqlite, migrate, store, john, session):
    legacy = on_sqlite("CREATE TABLE notes (id, session_id, username, content)")
    legacy.notes({"username": "john", "content": "a", "session_id": session})
    assert "--user john=john " in question(migrate, legacy)
    migrate(legacy, users={"john": "old john"})
    assert migrate(legacy).unchanged == 1
    assert owners_of_notes(store) == {"old john"}


def test_naming_the_column_does_not_say_who_someone_is(on_sqlite, migrate, john):
    assert "--user 7=john " in question(migrate, on_sqlite(APP), map={"user_name": "username"})


def test_a_legacy_admin_is_a_bare_name_too(on_sqlite, migrate, user):
    user("admin").case()
    assert "--user 7=admin " in question(migrate, on_sqlite(APP.replace("'john'", "'admin'")))


@pytest.mark.parametrize("options", [{}, {"trust_names": True}])
def test_of_two_legacy_johns_the_admin_says_which_is_carrels(on_sqlite, migrate, store, user, options):
    user("john")
    legacy = on_sqlite(APP + SECOND_JOHN)
    asked = question(migrate, legacy, **options)
    assert "john@other-firm.example" in asked
    assert "john@third-firm.example" in asked
    migrate(legacy, users={"8": "john"})
    assert placed(store) == {"john-7/s1/Notes/a.md", "john/s2/Notes/b.md"}


def test_a_note_in_a_namesakes_session_does_not_show_who_wrote_it(on_sqlite, migrate, john):
    john.session(external_id="s2")
    legacy = on_sqlite(f"{APP} {SECOND_JOHN} ALTER TABLE notes ADD user_id")
    legacy.script("UPDATE notes SET session_id = 's2', user_id = 7 WHERE id = 1")
    assert "--user 7=john " in question(migrate, legacy)


def test_an_answer_does_not_join_two_people_by_accident(on_sqlite, migrate, store):
    legacy = on_sqlite(APP + SECOND_JOHN)
    migrate(legacy)
    assert "--user 7=NAME" in question(migrate, legacy, users={"8": "john"})
    assert migrate(legacy, users={"8": "john", "7": "john-7"}).moved == 2
    assert placed(store) == {"john-7/s1/Notes/a.md", "john/s2/Notes/b.md"}


def test_an_id_will_do_in_a_table_of_any_name(on_sqlite, migrate, store, john):
    legacy = on_sqlite(APP.replace("users", "customers"))
    assert "--user customers:7=john " in question(migrate, legacy)
    migrate(legacy, users={"7": "john-7"})
    assert owners_of_notes(store) == {"john-7"}


@pytest.mark.parametrize("users", [{"70": "john"}, {"7": ""}, {"7": " john"}, {"7": "John"}, {"7": "a\0"}])
def test_a_bad_answer_is_refused_before_anything_is_written(on_sqlite, migrate, store, john, users):
    before = all_of_carrel(store)
    with pytest.raises(CarrelError) as raised:
        migrate(on_sqlite(APP), users=users)
    assert raised.value.code == "invalid_argument"
    assert all_of_carrel(store) == before


def test_the_cases_migration_asks_before_it_changes_anything(on_sqlite, upgrade, store, owner, user):
    own_case, legacy = owner.case(), on_sqlite(CASES_V9)
    before = all_of_carrel(store)
    for mode in ({}, {"dry_run": True}):
        assert "--user u1=owner-u1" in question(upgrade, legacy, **mode)
    assert all_of_carrel(store) == before
    assert legacy.query("PRAGMA user_version") == [(9,)]

    upgrade(legacy, users={"u1": "owner-u1"})

    assert [case["id"] for case in owner.ok("GET", "/v1/cases")["items"]] == [own_case["id"]]
    assert [case["id"] for case in user("owner-u1").ok("GET", "/v1/cases")["items"]] == ["case_1"]
    assert upgrade(legacy).cases == 0


def test_a_namesake_with_no_cases_is_asked_about_once_they_have_one(on_sqlite, upgrade, john):
    legacy = on_sqlite(f"{CASES_V9} INSERT INTO users VALUES ('u3', 'john', NULL, 'hash', 3, 3)")
    assert upgrade(legacy).cases == 2
    legacy.insert("conversations", {"id": "c4", "user_id": "u3"})
    assert "--user u3=john " in question(upgrade, legacy)


def test_a_copy_of_a_case_database_finds_its_users_by_their_cases(on_sqlite, upgrade):
    upgrade(on_sqlite(CASES_V9))
    report = upgrade(on_sqlite(CASES_V9, "copy.db"))
    assert (report.users, report.cases, report.sessions, report.failed) == (0, 0, 0, 0)


def test_a_late_answer_says_that_a_case_stays_with_its_owner(on_sqlite, upgrade):
    legacy = on_sqlite(CASES_V9)
    upgrade(legacy)
    report = upgrade(legacy, users={"u2": "someone else"})
    assert [warning["id"] for warning in report.warnings] == ["case_2"]


def test_notes_follow_the_users_that_the_cases_migration_made(on_sqlite, upgrade, migrate):
    legacy = on_sqlite(
        f"{CASES_V9} CREATE TABLE notes (user_id, content); INSERT INTO notes VALUES ('u1', 'a')"
    )
    upgrade(legacy)
    assert migrate(legacy, map={"session": ""}).verified == 1


@pytest.mark.parametrize(
    ("command", "script", "answer"),
    [
        ("notes", APP, ["--user", "7=john-7"]),
        ("notes", APP, ["--trust-names"]),
        ("cases", CASES_V9.replace("'owner'", "'john'"), ["--user", "u1=john"]),
    ],
    ids=["notes", "notes with trust", "cases"],
)
def test_the_commands_ask_and_take_an_answer(on_sqlite, carrel, john, command, script, answer):
    arguments = ("migrate", command, "--from", on_sqlite(script).url, "--json")
    asked = carrel(*arguments)
    assert (asked.returncode, json.loads(asked.stdout)["code"]) == (1, "source_not_understood")
    assert carrel(*arguments, *answer).returncode == 0
