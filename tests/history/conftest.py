"""Fixtures that the tests of history share."""

import pytest

from carrel.workspaces.access import owners_workspace


@pytest.fixture
def workspace(store, agent):
    return owners_workspace(store, agent.session["workspace_id"])


@pytest.fixture
def pair(owner):
    """Two sessions of one case."""
    case = owner.case()["id"]
    return owner.session(case_id=case), owner.session(case_id=case)
