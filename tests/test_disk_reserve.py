"""Deleting works on a full disk, each time that it is full."""

import os

import pytest

from tests.history.test_atomicity import fill, small_disk  # noqa: F401

pytestmark = pytest.mark.usefixtures("small_disk")


@pytest.fixture
def volume(request):
    return request.getfixturevalue("small_disk")


@pytest.mark.parametrize("freed_between", [False, True])
def test_a_disk_that_fills_again_still_takes_deletes(volume, agent, freed_between):
    for number in range(3):
        agent.write(f"{number}.txt", "text")
    for number in range(3):
        fill(volume)
        agent.call("delete_file", path=f"{number}.txt")
        if freed_between:
            (volume / "filler").unlink()
            agent.write("Notes/log.md", str(number))
    assert os.listdir(agent.root) == ["Notes"]


def test_a_full_disk_lets_a_session_of_a_case_and_a_user_be_erased(volume, owner, user):
    admin, agent = user("admin"), owner.session(case_id=owner.case()["id"])
    fill(volume)
    owner.ok("DELETE", agent.url)
    fill(volume)
    assert admin.ok("DELETE", "/v1/users/owner?erase=true")["erased"]
