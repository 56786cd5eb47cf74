"""Fixtures for the Cursor tests: a generated store, a scene in it, and the command line."""

import sys
from functools import partial
from types import SimpleNamespace

import pytest

from carrel import cursor
from carrel.cli.main import main
from tests.cursor.stores import Cursor

# The store's newest layout, then those of the source and the destination.
LAYOUTS = ["AAA", "BBB", "CCC", "DDD", "BAB", "CBC", "CCB", "DAD", "DDB", "DBB", "EEE", "EBE", "EEB"]


class Bench(Cursor):
    """A store, with Carrel's functions bound to it."""

    def __init__(self, folder, layout):
        super().__init__(folder, layout)
        self.store = cursor.locate(self.root, self.home)
        self.data_dir = folder / "data"
        self.flags = ["--cursor-dir", self.root, "--cursor-home", self.home]
        self.move = partial(cursor.migrate, self.store, "move", data_dir=self.data_dir)
        self.copy = partial(cursor.migrate, self.store, "copy", data_dir=self.data_dir)
        self.read = partial(cursor.read_session, self.store)

    def undo(self, report):
        return cursor.undo(self.store, report["migration_id"], data_dir=self.data_dir)

    def listing(self, workspace=None):
        return cursor.list_sessions(self.store, workspace)

    def ids(self, workspace=None):
        return [item["id"] for item in self.listing(workspace)["items"]]

    def texts(self, session):
        return [message["content"] for message in self.read(session)["messages"]]


@pytest.fixture
def build(tmp_path):
    return lambda layout="D": Bench(tmp_path, layout)


@pytest.fixture
def scene(build):
    """Three chats in /work/app, one in a sibling whose name starts the same, and an empty destination."""

    def make(layouts="DDD"):
        bench = build(layouts[0])
        source, target = bench.space("/work/app", layouts[1]), bench.space("/work/new app", layouts[2])
        sibling = bench.space("/work/app2")
        chats = [source.chat(name) for name in ("one", "two", "three")]
        source.open_tab(chats[0])
        return SimpleNamespace(
            bench=bench,
            source=source,
            target=target,
            sibling=sibling,
            chats=chats,
            other=sibling.chat("other"),
        )

    return make


@pytest.fixture
def run(monkeypatch, capsys):
    """The command in this process: its exit status, stdout and stderr."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["carrel", "cursor", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return call
