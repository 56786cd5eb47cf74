import pytest

from carrel.accounts.removal import remove_user
from carrel.accounts.users import add_user, get_user, list_users
from carrel.errors import CarrelError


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
