"""The history of release 0.1.0 (revision 0002) keeps its ids, and restores byte for byte.

That release made `0.1.0-history.tar.xz`: a data directory and its backup, with versions of 100 bytes, 400 KB
and 9 MB, a link, moves and two checkpoints. `facts.json` has the SHA-256 of each version and checkpointed file.
"""

import hashlib
import os
import subprocess
import sys

import pytest

from tests.support.api import Api, snapshot
from tests.support.history import roll_back, undo

pytestmark = pytest.mark.settings(history_days=365_000)

KILLED_AT_THE_COMMIT = """
import os
from carrel.db.database import Database
from carrel.store import Store
Database.commit = lambda *arguments: os.kill(os.getpid(), 9)
Store()
"""


def sha256(content):
    return hashlib.sha256(content).hexdigest() if isinstance(content, bytes) else content


@pytest.fixture
def released(request, unpack, kept_as, env):
    """The session, and what is known of its past."""
    facts = unpack("0.1.0-history.tar.xz")
    if kept_as == "backup":
        facts["versions"] |= facts["only_in_its_file"]  # which any other copy of the file has lost
    else:
        killed = subprocess.run([sys.executable, "-c", KILLED_AT_THE_COMMIT], env={**os.environ, **env})
        assert killed.returncode == -9
    return Api(request.getfixturevalue("http"), facts["token"]).session(external_id="history"), facts


def test_every_version_and_checkpoint_is_restored(released):
    agent, facts = released
    assert agent.api.ok("GET", f"{agent.workspace}/history?page_size=1000")["items"] == facts["history"]
    for version, digest in facts["versions"].items():
        agent.call("restore_file", path="restored", version=version)
        assert sha256((agent.root / "restored").read_bytes()) == digest
    for mark, files in facts["checkpoints"].items():
        roll_back(agent, mark)
        assert {path: sha256(content) for path, content in snapshot(agent.root).items()} == files
        assert agent.api.ok("GET", f"{agent.workspace}/checkpoints/{mark}/diff")["items"] == []


def test_its_changes_are_followed_and_taken_back_by_todays_rules(released):
    agent, facts = released
    lines = [
        (each["action"], each["path"]) for each in agent.call("file_history", path="e/medium")["changes"]
    ]
    assert lines == [
        ("write", "e/medium"),
        ("move", "e/medium"),
        ("write", "d/medium"),
        ("write", "d/medium"),
    ]
    ids = {(each["action"], each["path"]): each["id"] for each in facts["history"]}
    assert undo(agent, ids["outside", "outside-2"])["changes"] == [{"path": "outside-2", "change": "deleted"}]
    moved = snapshot(agent.root / "e")
    undo(agent, ids["move", "e"])
    undo(agent, ids["delete", "e/link"])
    assert snapshot(agent.root / "d") == moved | {"link": "small"}


def test_its_sessions_work_since_each_checkpoint_is_taken_back(released):
    agent, facts = released
    by_others = {each["path"] for each in facts["history"] if each["session_id"] != agent.id}
    for mark, files in reversed(facts["checkpoints"].items()):
        assert roll_back(agent, mark, session_id=agent.id)["differences"]
        now = {path: sha256(content) for path, content in snapshot(agent.root).items()}
        assert {path for path, _ in now.items() ^ files.items()} <= by_others
