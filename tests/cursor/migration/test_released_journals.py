"""Migrations by Carrel 0.1.0, which made `0.1.0-cursor.tar.xz`.

Each folder in it has a store as that release left it, its journal, and the store as it was before.
Two chats went from /p/old to /p/new. `killed-move` was killed while both workspaces listed them.
"""

import json
import sqlite3
import tarfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from carrel import cursor
from tests.cursor.stores import Db

ARCHIVE = Path(__file__).parents[2] / "releases" / "0.1.0-cursor.tar.xz"


@pytest.fixture
def released(tmp_path):
    def unpack(name):
        with tarfile.open(ARCHIVE) as archive:
            archive.extraction_filter = lambda member, path: member  # our own archive
            archive.extractall(tmp_path)
        folder = tmp_path.resolve() / name
        [file] = (folder / "data/cursor").glob("*.sqlite")
        with closing(sqlite3.connect(file)) as journal, journal:  # it names the place of its store
            journal.execute("UPDATE summary SET json = json_set(json, '$.store', ?)", [str(folder / "User")])
        return cursor.locate(folder / "User", folder / "home"), folder / "data"

    return unpack


def rows(root):
    return {path.parent.name: Db(path).dump() for path in root.rglob("state.vscdb")}


@pytest.mark.parametrize("name", ["move", "copy", "killed-move", "ungated-move"])
def test_it_is_listed_and_undone_to_the_last_row(released, name):
    store, data = released(name)
    [item] = cursor.list_migrations(store, data_dir=data)["items"]
    assert (item["state"], len(item["chats"])) == ("running" if "killed" in name else "done", 2)
    assert (item["sources"][0]["name"], item["target"]["name"]) == ("/p/old", "/p/new")
    before = rows(data.with_name("before"))
    assert rows(store.root) != before
    report = cursor.undo(store, item["id"], data_dir=data)
    assert ([result["ok"] for result in report["results"]], rows(store.root)) == ([True, True], before)


def test_the_move_that_was_killed_is_finished(released):
    store, data = released("killed-move")
    cursor.migrate(store, "move", "/p/new", source="/p/old", data_dir=data)
    counts = {item["path"]: item["sessions"] for item in cursor.list_workspaces(store)["items"]}
    assert counts == {"/p/old": 0, "/p/new": 2}
    assert [item["state"] for item in cursor.list_migrations(store, data_dir=data)["items"]] == ["done"]


@pytest.mark.parametrize("name", ["move", "copy", "killed-move", "ungated-move"])
def test_its_chats_have_the_artifacts_of_the_old_folder_also_after_another_move(released, name):
    store, data = released(name)
    if "killed" in name:
        cursor.migrate(store, "move", "/p/new", source="/p/old", data_dir=data)
    chat = cursor.list_sessions(store, "/p/new")["items"][0]
    at = datetime.fromisoformat(chat["created_at"]).timestamp() * 1000 + 1
    folder = store.root / "History" / "1a2b"
    folder.mkdir(parents=True)
    (folder / "s.py").write_text("kept")
    index = {"resource": "file:///p/old/a.py", "entries": [{"id": "s.py", "timestamp": at}]}
    (folder / "entries.json").write_text(json.dumps(index))
    [artifact] = cursor.read_session(store, chat["id"], data_dir=data)["artifacts"]
    assert (artifact["path"], artifact["content"]) == ("a.py", "kept")
    cursor.migrate(store, "move", "/p/old", sessions=[chat["id"]], data_dir=data)
    assert cursor.read_session(store, chat["id"])["artifacts"] == [artifact]
