from concurrent.futures import ThreadPoolExecutor

import pytest

from carrel.accounts.removal import remove_user
from carrel.accounts.tokens import authenticate, issue_token
from carrel.accounts.users import add_user, get_user, list_users
from carrel.errors import CarrelError
from carrel.maintenance.user_erasure import erase_user


def test_an_admin_cannot_remove_themselves(store):
    admin = add_user(store, "second", admin=True)
    with pytest.raises(CarrelError) as refused:
        remove_user(store, admin, by=admin)
    assert refused.value.code == "forbidden"
    assert get_user(store, "second") == admin


@pytest.mark.parametrize("by_operator", [False, True])
def test_another_admin_or_the_operator_removes_an_admin(store, by_operator):
    leaving, staying = (add_user(store, name, admin=True) for name in ("leaving", "staying"))
    remove_user(store, leaving, by=None if by_operator else staying)
    assert "leaving" not in [user["name"] for user in list_users(store)]


def remove(store, user, by):
    remove_user(store, user, by=by)


def erase(store, user, by):
    erase_user(store, user.name, by=by)


@pytest.mark.parametrize("way", [remove, erase])
def test_not_even_the_operator_removes_the_last_admin(store, way):
    admin = add_user(store, "only", admin=True)
    token = issue_token(store, admin)["token"]
    with pytest.raises(CarrelError) as refused:
        way(store, admin, None)
    assert refused.value.code == "forbidden"
    assert authenticate(store, token).user == admin


@pytest.mark.parametrize("way", [remove, erase])
@pytest.mark.parametrize("by_operator", [False, True])
def test_of_two_admins_who_are_removed_at_once_one_stays(store, way, by_operator):
    pair = [add_user(store, name, admin=True) for name in "ab"]
    with ThreadPoolExecutor(2) as pool:
        tries = [
            pool.submit(way, store, one, None if by_operator else other) for one, other in (pair, pair[::-1])
        ]
    assert [each.exception().code for each in tries if each.exception()] == ["forbidden"]
    assert [user["is_admin"] for user in list_users(store)] == [True]


def test_an_admin_who_was_just_removed_removes_nobody(store):
    first, second, third = (add_user(store, name, admin=True) for name in "abc")
    remove_user(store, first, by=second)
    with pytest.raises(CarrelError) as refused:
        remove_user(store, third, by=first)
    assert (refused.value.code, get_user(store, "c")) == ("forbidden", third)
