"""A failure at each write, fsync, rename and commit of a change, in turn."""

import errno
import itertools
import os
import sqlite3
import stat
import threading

import psycopg
import pytest

from carrel import disk
from carrel.db.database import Database
from carrel.history.outside_changes import reconcile
from carrel.workspaces.access import owners_workspace
from tests.support.api import snapshot

BIG = "b" * 300_000  # kept in a file, not in the database
CHANGES = {
    "create": lambda agent: agent.post("write_file", path="d/new.txt", content="new"),
    "overwrite": lambda agent: agent.post("write_file", path="d/a.txt", content="new"),
    "append": lambda agent: agent.post("write_file", path="d/big.txt", content="new", mode="append"),
    "edit": lambda agent: agent.post("edit_file", path="d/a.txt", old_text="old", new_text="new"),
    "upload": lambda agent: agent.raw("PUT", "d/big.txt", content=iter([b"new"])),
    "delete": lambda agent: agent.post("delete_file", path="d", recursive=True),
    "move": lambda agent: agent.post("move_file", source="d/a.txt", destination="d/big.txt", overwrite=True),
    "copy": lambda agent: agent.post("copy_file", source="d", destination="e"),
    "restore": lambda agent: agent.post("restore_file", path="gone.txt"),
    "checkpoint": lambda agent: agent.api.request("POST", f"{agent.workspace}/checkpoints"),
}
BACKGROUND = ("carrel-indexing", "carrel-embedding")
ERRORS = {errno.ENOSPC: (507, "disk_full"), errno.EIO: (503, "unavailable")}


class Faults:
    """Counts the steps that reach the disk, and fails the chosen one."""

    def __init__(self, patch, number, code):
        self.steps, self.failed = [], None
        self._number, self._code = number, code
        for owner, name in (
            (os, "write"),
            (os, "fsync"),
            (os, "rename"),
            (os, "mkdir"),
            (disk, "rename_new"),
            (disk.drafts, "rename_new"),
            (disk, "exchange"),
            (Database, "commit"),
        ):
            patch.setattr(owner, name, self._wrap(name, getattr(owner, name)))

    def _wrap(self, name, real):
        def step(*arguments, **options):
            if threading.current_thread().name in BACKGROUND:  # which an earlier test may have set to work
                return real(*arguments, **options)
            if name == "write" and not stat.S_ISREG(os.fstat(arguments[0]).st_mode):
                return real(*arguments)
            is_folder = name == "fsync" and stat.S_ISDIR(os.fstat(arguments[0]).st_mode)
            self.steps.append("fsync folder" if is_folder else name)
            if len(self.steps) == self._number:
                self.failed = name
                raise (
                    self._database_error(arguments[0])
                    if name == "commit"
                    else OSError(self._code, os.strerror(self._code))
                )
            return real(*arguments, **options)

        return step

    def _database_error(self, database):
        if not database.is_sqlite:
            return psycopg.errors.DiskFull() if self._code == errno.ENOSPC else psycopg.errors.IoError()
        error = sqlite3.OperationalError()
        error.sqlite_errorcode = sqlite3.SQLITE_FULL if self._code == errno.ENOSPC else sqlite3.SQLITE_IOERR
        return error


def prepared(owner):
    agent = owner.session()
    agent.write("gone.txt", "gone")
    agent.call("delete_file", path="gone.txt")
    (agent.root / "d").mkdir()
    (agent.root / "d/a.txt").write_text("old")
    (agent.root / "d/big.txt").write_text(BIG)
    return agent


@pytest.mark.parametrize("code", ERRORS, ids=["disk full", "io error"])
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.slow
def test_a_failure_at_any_step_leaves_the_old_content_or_the_new(owner, store, monkeypatch, change, code):
    unbroken = prepared(owner)
    old = snapshot(unbroken.root)
    assert CHANGES[change](unbroken).is_success
    new = snapshot(unbroken.root)
    for number in itertools.count(1):
        agent = prepared(owner)
        workspace = owners_workspace(store, agent.session["workspace_id"])
        reconcile(workspace)
        with monkeypatch.context() as patch:
            faults = Faults(patch, number, code)
            response = CHANGES[change](agent)
        if not faults.failed:
            break
        if response.is_success:  # only a spare copy may fail unseen
            assert (change, snapshot(agent.root)) == ("copy", new), faults.steps
        else:
            assert (response.status_code, response.json()["code"]) == ERRORS[code], faults.steps
        assert snapshot(agent.root) in (old, new), faults.steps
        reconcile(workspace)
        for path in ("d/a.txt", "d/big.txt"):  # and whatever was replaced can be brought back
            agent.call(
                "restore_file",
                path=path,
                version=agent.call("file_history", path=path)["changes"][-1]["version"],
            )
            assert (agent.root / path).read_bytes() == old[path], faults.steps
    assert number > 2


def test_a_failure_at_any_step_of_creating_a_case_leaves_nothing(owner, store, monkeypatch):
    for number in itertools.count(1):
        with monkeypatch.context() as patch:
            faults = Faults(patch, number, errno.ENOSPC)
            response = owner.request("POST", "/v1/cases", json={"title": "A"})
        if response.is_success:
            break
        assert response.json()["code"] == "disk_full"
        assert (os.listdir(store.data.workspaces), owner.ok("GET", "/v1/cases")["total"]) == ([], 0), (
            faults.steps
        )
    assert faults.failed is None


def test_a_write_is_on_disk_before_it_is_acknowledged(agent, store, monkeypatch):
    agent.write("a.txt", "old")
    faults = Faults(monkeypatch, 0, 0)
    agent.write("a.txt", "new")
    assert faults.steps == ["write", "fsync", "exchange", "fsync folder", "commit"]
    if store.db.is_sqlite:
        with store.db.read() as connection:
            assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # FULL


@pytest.mark.parametrize("hard_links", [True, False])
def test_without_an_exclusive_rename_nothing_is_replaced_either(tmp_path, monkeypatch, hard_links):
    def refuse(*arguments, **options):
        raise OSError(errno.EPERM, "no hard links here")

    monkeypatch.setattr(disk.renames, "_rename_with_flags", None)
    if not hard_links:
        monkeypatch.setattr(os, "link", refuse)
    (tmp_path / "folder").mkdir()
    (tmp_path / "empty").mkdir()
    (tmp_path / "folder/a").write_text("a")
    (tmp_path / "file").write_text("b")
    (tmp_path / "taken").write_text("c")
    with disk.open_folder(tmp_path) as fd:
        for source, target in (("file", "taken"), ("folder", "empty")):
            with pytest.raises(FileExistsError):
                disk.rename_new(fd, source, fd, target)
            disk.rename_new(fd, source, fd, f"{source}2")
    assert snapshot(tmp_path) == {
        "empty": None,
        "folder2": None,
        "folder2/a": b"a",
        "file2": b"b",
        "taken": b"c",
    }


def test_without_an_exclusive_rename_one_that_fails_leaves_one_name(tmp_path, monkeypatch):
    unlink = os.unlink

    def keep_the_source(name, **options):
        if name == "source":
            raise OSError(errno.EIO, "the server is away")
        unlink(name, **options)

    monkeypatch.setattr(disk.renames, "_rename_with_flags", None)
    monkeypatch.setattr(os, "unlink", keep_the_source)
    (tmp_path / "source").write_text("a")
    with disk.open_folder(tmp_path) as fd, pytest.raises(OSError, match="away"):
        disk.rename_new(fd, "source", fd, "target")
    assert snapshot(tmp_path) == {"source": b"a"}
