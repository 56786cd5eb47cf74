"""A checkpoint reads and keeps its content while others go on writing."""

import os
import threading

import pytest

from carrel.change.content_writer import ContentWriter
from carrel.history import checkpoint_snapshot, checkpoints, pruner
from carrel.workspaces.access import owners_workspace
from tests.support.api import snapshot
from tests.support.history import roll_back

pytestmark = pytest.mark.settings(lock_seconds=2)


@pytest.fixture
def workspace(store, agent, monkeypatch):
    monkeypatch.setattr(checkpoint_snapshot, "_ROWS_AT_ONCE", 10)
    for number in range(30):
        (agent.root / f"{number:02}").write_bytes(os.urandom(100_000 if number % 10 == 0 else 100))
    return owners_workspace(store, agent.session["workspace_id"])


def restores(agent, mark, expected):
    for name in os.listdir(agent.root):
        if name != "Notes":
            (agent.root / name).unlink()
    done = roll_back(agent, mark)
    return (done["skipped"], snapshot(agent.root)) == ([], expected)


def test_what_is_written_while_it_reads_is_not_held_up_and_is_in_the_checkpoint(
    agent, workspace, monkeypatch
):
    add = ContentWriter.add
    numbers = iter(range(30))
    answers = []

    def add_while_another_writes(content_writer, content, size):
        if content_writer._is_ahead:
            writer = threading.Thread(
                target=lambda: answers.append(agent.raw("PUT", "00", content=b"%d" % next(numbers)))
            )
            writer.start()
            writer.join()
        return add(content_writer, content, size)

    with monkeypatch.context() as patch:
        patch.setattr(ContentWriter, "add", add_while_another_writes)
        mark = checkpoints.create_checkpoint(workspace)["id"]
    assert [answer.status_code for answer in answers] == [200] * 30
    assert restores(agent, mark, snapshot(agent.root))


def test_content_that_is_pruned_before_its_turn_is_kept_again(agent, workspace, carrel):
    ahead = checkpoints.read_ahead(workspace)
    assert pruner.prune(workspace, keep=0).bytes > 200_000
    mark = checkpoints.create_checkpoint(workspace, None, ahead)["id"]
    assert restores(agent, mark, snapshot(agent.root))
    assert carrel("doctor").returncode == 0
