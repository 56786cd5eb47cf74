"""What `carrel serve` says on a later run, while nobody could yet sign in with a password."""

import re
import shlex

import pytest

from carrel.accounts.first_run import create_first_admin
from carrel.accounts.sign_in import admin_without_password
from carrel.accounts.users import set_password
from tests.support.server import Server


@pytest.mark.slow
def test_a_restart_says_how_to_get_in_until_an_admin_has_a_password(env, store, carrel):
    admin = create_first_admin(store)
    with Server(env) as server:
        printed = server.output()
    assert str(store.data.admin_token) in printed
    assert "carrel_" not in printed
    command = shlex.split(re.search(r"^  carrel (.*)", printed, re.MULTILINE)[1])
    assert "carrel_" in carrel(*command).stdout
    set_password(store, admin, "a long password")
    assert admin_without_password(store) is None
