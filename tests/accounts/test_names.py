from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import insert

from carrel.accounts.first_run import create_first_admin
from carrel.accounts.users import add_user, ensure_user, get_user, list_users
from carrel.db.schema import users
from carrel.errors import CarrelError


def store_as_a_release_did(store, *names):
    with store.db.write() as connection:
        for name in names:
            connection.execute(
                insert(users).values(id=f"user_{name}", name=name, is_admin=False, created_at=0)
            )


@pytest.mark.parametrize("make", [add_user, ensure_user])
def test_a_name_that_differs_only_in_case_or_form_is_refused(store, make):
    twins = {
        "alice": "ALICE",
        "Jos\u00e9": "jose\u0301",
        "Stra\u00dfe": "STRASSE",
        "bob": "\uff42\uff4f\uff42",  # full width
        "\ufb01ona": "Fiona",  # a ligature
        "ΟΔΟΣ": "οδος",
        "\ud55c": "\u1112\u1161\u11ab",  # a Hangul syllable, and its letters
    }
    for name, twin in twins.items():
        add_user(store, name)
        with pytest.raises(CarrelError) as refused:
            make(store, twin)
        assert (refused.value.code, refused.value.extra["existing"]) == ("already_exists", name)
    assert {user["name"] for user in list_users(store)} == set(twins)


def test_an_accent_makes_another_name(store):
    assert add_user(store, "rene").id != add_user(store, "ren\u00e9").id


def test_of_twins_who_are_added_at_once_one_is_made(store):
    with ThreadPoolExecutor(4) as pool:
        tries = [pool.submit(add_user, store, name) for name in ("eve", "Eve", "EVE", "eVe")]
    assert [each.exception().code for each in tries if each.exception()] == ["already_exists"] * 3
    assert len(list_users(store)) == 1


def test_stored_twins_keep_working(store, user):
    store_as_a_release_did(store, "alice", "Alice")
    user("alice").case()
    assert [user(name).ok("GET", "/v1/cases")["total"] for name in ("alice", "Alice")] == [1, 0]
    assert user("admin").ok("DELETE", "/v1/users/alice?to=Alice")["passed_to"] == "Alice"


def test_no_name_stands_in_the_first_admins_way(store):
    with pytest.raises(CarrelError) as refused:
        add_user(store, "ADMIN")
    assert refused.value.code == "already_exists"
    store_as_a_release_did(store, "Admin")
    assert create_first_admin(store) == get_user(store, "admin")
