"""Read-only folders and unreadable files, for a Carrel that is not root."""

import os
import shutil
import sys

import httpx
import pytest

from tests.support.api import Api, snapshot
from tests.support.history import checkpoint, last_change, refused_undo, roll_back
from tests.support.needs import missing
from tests.support.server import Server


@pytest.fixture
def agent(env, token_of):
    command = [sys.executable, "-m", "carrel"]
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            missing("setpriv is needed to hold root to file permissions")
        command = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *command]
    with Server(env, command=command) as server, httpx.Client(base_url=server.url, timeout=60) as http:
        yield Api(http, token_of("owner")).session()


def test_permissions_are_restored_named_or_left_alone(agent):
    folder, file = agent.root / "d", agent.root / "u"
    agent.write("d/x", "one")
    agent.write("u", "unreadable then")
    folder.chmod(0o555)
    file.chmod(0)
    mark = checkpoint(agent)
    folder.chmod(0o755)
    file.chmod(0o644)
    agent.write("d/x", "two")
    agent.write("d/y", "new")
    added, after = last_change(agent), snapshot(agent.root)
    done = roll_back(agent, mark)
    assert [each["path"] for each in done["skipped"]] == ["u"]
    assert snapshot(agent.root) == {"Notes": None, "d": None, "d/x": b"one", "u": b"unreadable then"}
    assert folder.stat().st_mode & 0o777 == 0o555

    roll_back(agent, done["undo_checkpoint_id"])
    assert (snapshot(agent.root), folder.stat().st_mode & 0o777) == (after, 0o755)

    folder.chmod(0o555)
    problem = refused_undo(agent, added, dry_run=True)
    assert (problem["code"], "'d'" in problem["detail"]) == ("forbidden", True)
