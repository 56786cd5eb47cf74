"""Whoever follows a workspace's changes misses none in silence when the installation goes back to a backup."""

from contextlib import ExitStack

import pytest
from sqlalchemy import update
from starlette.testclient import TestClient

from carrel.db.schema import changes
from carrel.history.events import Listener, collect_new_changes
from carrel.history.pruner import prune
from carrel.maintenance.backups.create_backup import take_backup
from carrel.maintenance.backups.restore_backup import restore_backup
from carrel.maintenance.cleanup import clean_up
from carrel.server import create_app
from carrel.settings import Settings
from carrel.store import Store
from carrel.workspaces.access import owners_workspace
from tests.history.test_polling import poll
from tests.maintenance.test_backups import again
from tests.support.api import Agent
from tests.support.exports import export, history_of, imported
from tests.support.history import last_change, undo


@pytest.fixture
def restore(store, agent, tmp_path):
    """Restores a backup that has the changes 1 and 2, and lacks 3."""
    agent.write("1", "a")
    agent.write("2", "a")
    take_backup(store, tmp_path / "backup")
    agent.write("lost", "a")
    with ExitStack() as stack:

        def restore(name="restored"):
            settings = Settings(data_dir=tmp_path / name)
            restore_backup(settings, tmp_path / "backup")
            new = stack.enter_context(Store(settings))
            twin = again(agent, stack.enter_context(TestClient(create_app(new))))
            return twin, owners_workspace(new, agent.session["workspace_id"])

        yield restore


def polled(agent, after):
    """The paths that a poller is told of, or None if it must list the files again."""
    answer = poll(agent, after).json()
    if answer.get("code") == "changes_missed":
        return None
    return [item["path"] for item in answer["items"]]


def streamed(workspace, position):
    """The same for a listener."""
    listener = Listener(lambda: workspace, workspace, position)
    news = collect_new_changes(workspace.store, [listener], False).get(listener)
    told = news.changes if news else []
    return told and [change["path"] for change in told]


def test_only_an_id_that_the_backup_lacks_is_refused_however_far_history_comes(restore):
    agent, workspace = restore()
    assert (polled(agent, 2), streamed(workspace, 2)) == ([], [])
    go_on = poll(agent, 3).json()["last_change"]
    agent.write("x", "a")
    agent.write("y", "a")
    for after, paths in {0: ["1", "2", "x", "y"], 2: ["x", "y"], 3: None, go_on: ["x", "y"]}.items():
        assert (polled(agent, after), streamed(workspace, after)) == (paths, paths), after
    assert [change["path"] for change in agent.call("file_history", since=3)["changes"]] == ["y", "x"]

    seen = last_change(agent)
    assert seen < 1 << 53  # JavaScript reads it exactly
    agent, workspace = restore("once more")
    for name in "pqr":
        agent.write(name, "a")
    assert (polled(agent, seen), streamed(workspace, seen)) == (None, None)


def test_history_is_scanned_exported_undone_and_pruned_across_a_restore(restore):
    agent, workspace = restore()
    store = workspace.store
    (agent.root / "outside").write_text("a")
    with store.db.write() as connection:
        connection.execute(update(changes).values(at=changes.c.at - 86_400_000))
    clean_up(store)
    assert [change["path"] for change in history_of(agent)] == ["outside", "2", "1"]

    twin = Agent(agent.api, imported(agent.api, export(agent)))
    undo(twin, last_change(twin))
    undo(twin, 2)
    assert [(twin.root / name).exists() for name in ("1", "2", "outside")] == [True, False, False]

    with store.db.write() as connection:
        connection.execute(update(changes).values(at=0))
    assert prune(workspace).changes == 3
