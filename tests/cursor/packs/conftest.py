"""The machine that chats come from, and the one that they go to."""

import pytest

from tests.cursor.packs.machines import Machine


@pytest.fixture
def old(tmp_path):
    machine = Machine(tmp_path / "old")
    machine.full_chat()
    return machine


@pytest.fixture
def new(tmp_path):
    return Machine(tmp_path / "new", "DD", "/home/app")
