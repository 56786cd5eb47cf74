"""Another program saves, appends and renames at every step of a change. Nothing that it writes is lost."""

import itertools
import os
import random
import threading
from contextlib import suppress

import pytest

from carrel import disk, disk_reserve
from carrel.db.database import Database
from carrel.errors import CarrelError
from carrel.history import undo
from carrel.history.checkpoint_restore import restore_checkpoint
from carrel.history.outside_changes import reconcile, unrecorded
from carrel.tools.registry import TOOLS
from carrel.workspaces.access import owners_workspace
from tests.support.api import snapshot
from tests.support.history import checkpoint, last_change

FILES = ["a.txt", "log.txt", "d/b.txt", "d/c.txt"]
NEW_NAMES = ["new.txt", "d/new.txt"]
BATCH = [
    {"action": "write", "path": "new.txt", "content": "by Carrel"},
    {"action": "edit", "path": "a.txt", "old_text": "first", "new_text": "by Carrel"},
    {"action": "write", "path": "log.txt", "content": "by Carrel\n", "mode": "append"},
    {"action": "delete", "path": "d/b.txt"},
    {"action": "move", "source": "d/c.txt", "destination": "d/new.txt"},
]
_STEPS = [(os, name) for name in ("fsync", "rename", "mkdir", "unlink")]
_STEPS += [(disk, "rename_new"), (disk.drafts, "rename_new"), (disk, "exchange"), (Database, "commit")]


def tool(name, **arguments):
    return lambda workspace, agent: lambda: TOOLS[name].call(workspace, arguments)


def after_a_batch(take_back):
    def prepare(workspace, agent):
        mark = checkpoint(agent)
        agent.call("change_files", changes=BATCH)
        change_id = last_change(agent)
        return lambda: take_back(workspace, mark, change_id)

    return prepare


CHANGES = {
    "write": tool("write_file", path="a.txt", content="by Carrel"),
    "create": tool("write_file", path="new.txt", content="by Carrel", mode="create"),
    "edit": tool("edit_file", path="a.txt", old_text="first", new_text="by Carrel"),
    "append": tool("write_file", path="log.txt", content="by Carrel\n", mode="append"),
    "delete": tool("delete_file", path="d", recursive=True),
    "move over": tool("move_file", source="a.txt", destination="d/b.txt", overwrite=True),
    "batch": tool("change_files", changes=BATCH),
    "refused batch": tool("change_files", changes=[*BATCH, {"action": "delete", "path": "none"}]),
    "undo": after_a_batch(lambda workspace, mark, change_id: undo.undo_change(workspace, change_id)),
    "restore": after_a_batch(lambda workspace, mark, change_id: restore_checkpoint(workspace, mark)),
}


class Outsider:
    """Acts once, just before the chosen step that reaches the disk."""

    def __init__(self, patch, root, number, deed, path):
        self.written, self.has_acted = None, False
        self._root = root
        self._left = number
        self._deed = deed
        self._path = path
        self._thread = threading.current_thread()
        for owner, name in _STEPS:
            patch.setattr(owner, name, self._wrap(getattr(owner, name)))

    def _wrap(self, real):
        def step(*arguments, **options):
            if threading.current_thread() is self._thread:
                self._left -= 1
                if self._left == 0:
                    self.has_acted = True
                    with suppress(FileNotFoundError):
                        self.written = act(self._root, self._deed, self._path)
            return real(*arguments, **options)

        return step


def act(root, deed, path):
    """Returns what it wrote."""
    text, file = b"theirs, and nobody else's\n", root / path
    if deed == "rename":
        file.rename(root / "renamed.txt")
        return None
    if deed == "save by rename":
        (draft := file.with_name("draft~")).write_bytes(text)
        draft.rename(file)
    else:
        with open(file, "ab" if deed == "append" else "wb") as stream:
            stream.write(text)
    return text


def is_on_disk_or_in_history(agent, text):
    if any(text in content for content in snapshot(agent.root).values() if content):
        return True
    for path in (*FILES, *NEW_NAMES):
        for change in agent.call("file_history", path=path)["changes"]:
            for version in filter(None, (change["version"], change["previous_version"])):
                if text in agent.raw("GET", path, params={"version": version}).content:
                    return True
    return False


def prepared(owner, store, change):
    agent = owner.session()
    for path in FILES:
        (agent.root / path).parent.mkdir(exist_ok=True)
        (agent.root / path).write_text(f"first of {path}\n")
    workspace = owners_workspace(store, agent.session["workspace_id"])
    reconcile(workspace)
    return agent, workspace, CHANGES[change](workspace, agent)


def trial(owner, store, monkeypatch, change, number, deed, path):
    """Returns whether the change had that many steps."""
    agent, workspace, make = prepared(owner, store, change)
    before, refusal = snapshot(agent.root), None
    with monkeypatch.context() as patch:
        outsider = Outsider(patch, agent.root, number, deed, path)
        try:
            make()
        except CarrelError as error:
            refusal = error
    case = change, number, deed, path, refusal
    if outsider.written:
        assert is_on_disk_or_in_history(agent, outsider.written), case
    if refusal:
        assert refusal.status < 500, case
        assert snapshot(agent.root) == with_only_the_outsiders(before, outsider, deed, path), case
    assert not [name for name in snapshot(agent.root) if disk.TEMPORARY_PREFIX in name], case
    reconcile(workspace)
    assert unrecorded(workspace) == [], case
    return outsider.has_acted


def with_only_the_outsiders(before, outsider, deed, path):
    expected = dict(before)
    if outsider.written:
        expected[path] = (before.get(path, b"") if deed == "append" else b"") + outsider.written
    elif outsider.has_acted and deed == "rename" and path in before:
        expected["renamed.txt"] = expected.pop(path)
    return expected


DEEDS = ["save in place", "save by rename", "append", "rename"]
TARGETS = {"write": ["a.txt"], "create": ["new.txt"], "edit": ["a.txt"], "append": ["log.txt"]}
TARGETS |= {"delete": ["d/b.txt", "d/new.txt"], "move over": ["a.txt", "d/b.txt"]}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.slow
def test_each_write_of_another_program_is_on_disk_or_in_history(owner, store, monkeypatch, change):
    """Each step meets one seeded deed. With `OUTSIDE_DEEDS=24` it meets them all."""
    chance = random.Random(change)
    pairs = list(itertools.product(DEEDS, TARGETS.get(change, FILES + NEW_NAMES)))
    count = min(int(os.environ.get("OUTSIDE_DEEDS", "1")), len(pairs))
    for number in itertools.count(1):
        reached = [
            trial(owner, store, monkeypatch, change, number, deed, path)
            for deed, path in chance.sample(pairs, count)
        ]
        if not any(reached):
            break
    assert number > 1 or change == "refused batch"


def test_nobody_sees_a_batch_that_is_refused(agent):
    for path in FILES:
        agent.write(path, f"first of {path}\n")
    status = {path: (agent.root / path).stat() for path in (".", "d", *FILES)}
    agent.refused("change_files", changes=[*BATCH, {"action": "delete", "path": "none"}])
    for path, was in status.items():
        now = (agent.root / path).stat()
        assert (now.st_ino, now.st_ctime_ns) == (was.st_ino, was.st_ctime_ns)


@pytest.mark.parametrize("can_exchange", [True, False])
def test_a_save_over_a_change_whose_commit_then_fails_stays(owner, store, monkeypatch, can_exchange):
    agent, _, make = prepared(owner, store, "batch")
    before = snapshot(agent.root)

    def save_and_fail(*arguments):
        (agent.root / "a.txt").write_text("theirs")
        raise CarrelError("unavailable", "The database has gone.", "")

    with monkeypatch.context() as patch, pytest.raises(CarrelError):  # noqa: PT012
        if not can_exchange:
            patch.setattr(disk, "exchange", lambda *names: False)
        patch.setattr(Database, "commit", save_and_fail)
        make()
    (recovered,) = agent.root.glob("a.txt.recovered-*")
    assert snapshot(agent.root) == before | {"a.txt": b"theirs", recovered.name: before["a.txt"]}


@pytest.mark.parametrize("change", ["write", "delete"])
def test_a_last_moment_save_that_cannot_be_kept_stays_on_disk(owner, store, monkeypatch, change):
    agent, _, make = prepared(owner, store, change)
    path = TARGETS[change][0]
    theirs = random.Random(0).randbytes(1 << 20)
    expected = snapshot(agent.root) | {path: theirs}

    def save_and_fill_the_disk_before(real):
        def step(*arguments, **options):
            patch.undo()
            (agent.root / path).write_bytes(theirs)
            patch.setattr(disk_reserve, "has_room", lambda *arguments: False)
            return real(*arguments, **options)

        return step

    with monkeypatch.context() as patch:
        patch.setattr(disk, "exchange", save_and_fill_the_disk_before(disk.exchange))
        patch.setattr(os, "rename", save_and_fill_the_disk_before(os.rename))
        with pytest.raises(CarrelError) as refusal:
            make()
    assert refusal.value.code == "disk_full"
    assert snapshot(agent.root) == expected


def test_an_append_whose_commit_fails_leaves_a_log_that_was_rotated(owner, store, monkeypatch):
    agent, _, make = prepared(owner, store, "append")

    def rotate_and_fail(*arguments):
        (agent.root / "log.txt").rename(agent.root / "log.1")
        raise CarrelError("unavailable", "The database has gone.", "")

    monkeypatch.setattr(Database, "commit", rotate_and_fail)
    with pytest.raises(CarrelError):
        make()
    assert (agent.root / "log.1").read_text() == "first of log.txt\n"
