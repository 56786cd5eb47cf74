"""A change of several paths is all or nothing: under a failure, a kill or a full disk."""

import errno
import itertools
import os
import signal
import subprocess
import threading
from contextlib import suppress

import httpx
import pytest

from carrel import disk
from carrel.db.database import Database
from carrel.errors import CarrelError
from carrel.history import undo
from carrel.history.checkpoint_restore import restore_checkpoint
from carrel.history.outside_changes import reconcile, unrecorded
from carrel.tools.registry import TOOLS
from carrel.workspaces.access import owners_workspace
from tests.support.api import Api, snapshot
from tests.support.history import checkpoint, last_change, roll_back
from tests.support.needs import missing
from tests.support.server import Server, wait_until

MB = 1 << 20
_CALLS = [
    (os, name) for name in ("write", "fsync", "rename", "link", "mkdir", "unlink", "rmdir", "ftruncate")
]


class Killed(BaseException):
    pass


class Interruption:
    """Strikes at the chosen step that reaches the disk. After a kill, no later step does anything either."""

    def __init__(self, patch, number, kill):
        self.struck = None
        self._left = number
        self._kill = kill
        self._thread = threading.current_thread()
        for owner, name in (
            *_CALLS,
            (disk, "rename_new"),
            (disk.drafts, "rename_new"),
            (disk, "exchange"),
            (Database, "commit"),
        ):
            patch.setattr(owner, name, self._wrap(name, getattr(owner, name)))

    def _wrap(self, name, real):
        def step(*arguments, **options):
            if threading.current_thread() is self._thread:
                self._strike(name)
            result = real(*arguments, **options)
            if name == "commit":
                self._strike("the commit's answer")
            return result

        return step

    def _strike(self, name):
        self._left -= 1
        if self._left == 0 or (self._kill and self.struck):
            self.struck = self.struck or name
            raise Killed if self._kill else OSError(errno.EIO, os.strerror(errno.EIO))


def tool(name, **arguments):
    return lambda workspace, agent: lambda: TOOLS[name].call(workspace, arguments)


def move(source, destination):
    return {"action": "move", "source": source, "destination": destination}


def batch(*changes):
    return tool("change_files", changes=list(changes))


def move_over_its_other_name(workspace, agent):
    os.link(agent.root / "top.txt", agent.root / "twin.txt")
    reconcile(workspace)
    return tool("move_file", source="top.txt", destination="twin.txt", overwrite=True)(workspace, agent)


def replace_an_empty_folder(workspace, agent):
    agent.call("create_directory", path="empty")
    return batch({"action": "delete", "path": "empty"}, move("top.txt", "empty/top.txt"))(workspace, agent)


def append_to_a_successor(workspace, agent):
    agent.write("longer.txt", "top.txt and more")
    append = {"action": "write", "path": "longer.txt", "content": " and more", "mode": "append"}
    changes = move("longer.txt", "old.txt"), move("top.txt", "longer.txt"), append
    return batch(*changes)(workspace, agent)


def undo_of(name, **arguments):
    def prepare(workspace, agent):
        agent.call(name, **arguments)
        change_id = last_change(agent)
        return lambda: undo.undo_change(workspace, change_id)

    return prepare


def restore_of(whose):
    def prepare(workspace, agent):
        mark = checkpoint(agent)
        agent.call("move_file", source="d/sub", destination="new/sub")
        agent.write("d/a.md", "changed")
        agent.call("delete_file", path="top.txt")
        return lambda: restore_checkpoint(workspace, mark, session_id=whose(agent))

    return prepare


CHANGES = {
    "copy": tool("copy_file", source="d", destination="Notes/x/d"),
    "move": tool("move_file", source="d", destination="Notes/x/d"),
    "move over": tool("move_file", source="top.txt", destination="d/a.md", overwrite=True),
    "delete": tool("delete_file", path="d", recursive=True),
    "long append": tool("write_file", path="top.txt", content="x" * 9000, mode="append"),
    "batch": tool(
        "change_files",
        changes=[
            {"action": "edit", "path": "d/a.md", "old_text": "a", "new_text": "b"},
            {"action": "move", "source": "d", "destination": "e"},
            {"action": "delete", "path": "e/sub/b.txt"},
            {"action": "write", "path": "top.txt", "content": "more", "mode": "append"},
            {"action": "write", "path": "e/a.md", "content": "more", "mode": "append"},
        ],
    ),
    "swap": batch(move("top.txt", "spare"), move("d/a.md", "top.txt"), move("spare", "d/a.md")),
    "write in a moved folder": batch(
        move("d", "e"), {"action": "write", "path": "e/sub/b.txt", "content": "changed"}
    ),
    "move over its other name": move_over_its_other_name,
    "replace an empty folder": replace_an_empty_folder,
    "append to a successor": append_to_a_successor,
    "undo a delete": undo_of("delete_file", path="d", recursive=True),
    "undo a move": undo_of("move_file", source="d", destination="Notes/x/d"),
    "restore a checkpoint": restore_of(lambda agent: None),
    "undo a session": restore_of(lambda agent: agent.id),
}


def prepared(owner, store, change):
    agent = owner.session()
    for path in ("d/a.md", "d/sub/b.txt", "top.txt"):
        agent.write(path, path)
    workspace = owners_workspace(store, agent.session["workspace_id"])
    return agent, workspace, CHANGES[change](workspace, agent)


def interrupted(monkeypatch, act, number, kill):
    with monkeypatch.context() as patch, suppress(Killed, CarrelError):
        interruption = Interruption(patch, number, kill)
        act()
    return interruption.struck


@pytest.mark.parametrize("kill", [False, True], ids=["fault", "kill"])
@pytest.mark.parametrize("change", CHANGES)
def test_each_step_leaves_the_state_before_or_after(owner, store, monkeypatch, change, kill):
    agent, _, act = prepared(owner, store, change)
    before = snapshot(agent.root)
    act()
    after = snapshot(agent.root)
    assert before != after
    outcomes, fresh = [], True
    for number in itertools.count(1):
        if fresh:
            agent, workspace, act = prepared(owner, store, change)
        if not (struck := interrupted(monkeypatch, act, number, kill)):
            break
        agent.call("list_files")
        now = snapshot(agent.root)
        if not kill and now != before:  # what a failed tidying-up leaves is hidden, and `doctor` deletes it
            now = {path: content for path, content in now.items() if disk.TEMPORARY_PREFIX not in path}
        assert now in (before, after), (number, struck)
        assert unrecorded(workspace) == [], (number, struck)
        assert list(store.data.history.glob("*.intent")) == []
        outcomes.append(fresh := now == after)
    assert set(outcomes) == {False, True}


@pytest.mark.parametrize("change", ["swap", "move", "copy", "restore a checkpoint"])
def test_so_does_a_kill_where_renames_neither_exchange_nor_exclude(owner, store, monkeypatch, change):
    """As on NFS."""
    monkeypatch.setattr(disk.renames, "_rename_with_flags", None)
    test_each_step_leaves_the_state_before_or_after(owner, store, monkeypatch, change, kill=True)


def test_a_kill_during_the_recovery_is_survived_too(owner, store, monkeypatch):
    agent, workspace, act = prepared(owner, store, "undo a session")
    before = snapshot(agent.root)
    for number in itertools.count(1):
        kill_at_the_commit(monkeypatch, act)
        assert snapshot(agent.root) != before
        struck = interrupted(monkeypatch, lambda: TOOLS["list_files"].call(workspace, {}), number, kill=True)
        agent.call("list_files")
        assert snapshot(agent.root) == before, (number, struck)
        if not struck:
            break
    assert number > 10


def kill_at_the_commit(monkeypatch, act):
    def die(*arguments):
        Interruption(patch, 1, kill=True)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(Database, "commit", die)
        act()


def test_what_another_program_wrote_after_a_kill_survives_the_recovery(owner, store, monkeypatch):
    agent, _, act = prepared(owner, store, "copy")
    kill_at_the_commit(monkeypatch, act)
    (theirs := agent.root / "Notes/x/d/theirs.txt").write_text("theirs")
    os.utime(theirs, (theirs.stat().st_mtime + 1,) * 2)
    agent.call("list_files")
    assert theirs.read_text() == "theirs"

    agent, _, act = prepared(owner, store, "delete")
    kill_at_the_commit(monkeypatch, act)
    (agent.root / "d").write_text("theirs")
    agent.call("list_files")
    (recovered,) = agent.root.glob("d.recovered-*")
    assert (agent.read("d"), (recovered / "sub/b.txt").read_text()) == ("theirs", "d/sub/b.txt")


def test_a_server_that_is_killed_in_a_folder_copy_shows_none_of_it(env, token_of):
    with Server(env) as server, httpx.Client(base_url=server.url, timeout=60) as http:
        agent = Api(http, token_of("owner")).session()
        (agent.root / "d").mkdir()
        for number in range(1500):
            (agent.root / f"d/{number}").write_text(str(number))
        before = snapshot(agent.root)

        def copy():
            with suppress(httpx.TransportError):
                agent.post("copy_file", source="d", destination="e")

        (copying := threading.Thread(target=copy)).start()
        wait_until(lambda: list(agent.root.glob(".carrel-tmp-*/*")))
        server.stop(signal.SIGKILL)
        copying.join()
        with Server(env, port=server.port):
            assert [entry["path"] for entry in agent.call("list_files")["entries"]] == ["Notes", "d"]
    assert snapshot(agent.root) == before


def test_without_hard_links_a_failed_write_is_reversed_too(agent, store, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.EPERM, "no hard links here")

    agent.write("a.txt", "old")
    monkeypatch.setattr(disk, "exchange", lambda *names: False)
    monkeypatch.setattr(os, "link", refuse)
    agent.write("a.txt", "new")
    monkeypatch.setattr(Database, "commit", refuse)
    agent.refused("write_file", path="a.txt", content="newer")
    assert snapshot(agent.root) == {"Notes": None, "a.txt": b"new"}


@pytest.fixture
def small_disk(env, tmp_path):
    """The data directory on a filesystem of 100 MiB. Ask for this before the store."""
    (volume := tmp_path / "volume").mkdir()
    mounted = subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=100m", "tmpfs", volume], capture_output=True
    )
    if mounted.returncode:
        missing("mounting a small filesystem needs Linux and root")
    env["CARREL_DATA_DIR"] = str(volume / "data")
    yield volume
    subprocess.run(["umount", "--lazy", volume], check=True)


def free(volume):
    return os.statvfs(volume).f_bavail * os.statvfs(volume).f_frsize


def fill(volume):
    with open(volume / "filler", "ab", buffering=0) as filler, suppress(OSError):
        while True:
            filler.write(bytes(MB))


@pytest.mark.parametrize("to_the_brim", [False, True])
def test_on_a_full_disk_a_delete_works_and_pruning_gives_the_space_back(
    small_disk, agent, carrel, to_the_brim
):
    (agent.root / "d").mkdir()
    for number in range(60):
        (agent.root / f"d/{number}").write_bytes(os.urandom(MB))
    before, room = snapshot(agent.root), free(small_disk)
    assert agent.refused("copy_file", source="d", destination="e")["code"] == "disk_full"
    assert agent.api.request("POST", f"{agent.workspace}/checkpoints").json()["code"] == "disk_full"
    wait_until(lambda: free(small_disk) > room - MB)
    if to_the_brim:
        fill(small_disk)
        assert agent.refused("write_file", path="a.txt", content="x")["code"] == "disk_full"
    agent.call("delete_file", path="d", recursive=True)
    assert os.listdir(agent.root) == ["Notes"]
    version = agent.call("file_history", path="d/7")["changes"][0]["previous_version"]
    assert agent.raw("GET", "d/7", params={"version": version}).content == before["d/7"]
    assert carrel("prune", "--keep", "1MB").returncode == 0
    assert free(small_disk) > 58 * MB
    agent.write("a.txt", "x")


def test_a_batch_that_fills_the_disk_changes_nothing(small_disk, agent):
    (agent.root / "big").write_bytes(os.urandom(20 * MB))
    changes = [{"action": "copy", "source": "big", "destination": f"copies/{number}"} for number in range(5)]
    problem = agent.refused("change_files", changes=changes)
    assert problem["code"] == "disk_full"
    assert problem["index"] > 0


def test_a_checkpoint_restore_on_a_full_disk_leaves_the_present_files(small_disk, agent):
    for number in range(20):
        (agent.root / f"old-{number}").write_bytes(os.urandom(MB))
    then, mark = snapshot(agent.root), checkpoint(agent)
    for number in range(20):
        agent.call("delete_file", path=f"old-{number}")
    agent.write("present.txt", "present")
    (small_disk / "filler").write_bytes(bytes(free(small_disk) - 12 * MB))
    response = agent.api.request("POST", f"{agent.workspace}/checkpoints/{mark}/restore")
    assert response.json()["code"] == "disk_full"
    assert snapshot(agent.root) == {"Notes": None, "present.txt": b"present"}
    (small_disk / "filler").unlink()
    roll_back(agent, mark)
    assert snapshot(agent.root) == then
