"""A backup as a stream: what standard tools make of it, and what happens while its reader is slow."""

import io
import os
import pty
import random
import shutil
import subprocess
import tarfile
import time

import pytest
from sqlalchemy import select
from starlette.testclient import TestClient

from carrel.container import bytes_member, container_bytes, json_member
from carrel.db.schema import users
from carrel.errors import CarrelError
from carrel.maintenance.backups import tree_members
from carrel.maintenance.backups.create_backup import write_backup
from carrel.maintenance.backups.layout import BACKUP
from carrel.maintenance.backups.restore_backup import restore_stream
from carrel.maintenance.doctor import run_doctor
from carrel.server import create_app
from carrel.settings import Settings
from carrel.store import Store
from carrel.workspaces import trash
from tests.maintenance.test_backups import again, tree
from tests.support.api import Api, snapshot

MIB = 1 << 20


def marked(mark: bytes) -> bytes:
    """Content that takes several chunks of the stream, the first of which can be told by its mark."""
    return mark + bytes(MIB - len(mark))


def back_up(store, *steps):
    """Take a backup. Each step is a mark, and what to do while the reader holds the next chunk that has it."""
    waiting = list(steps)
    stream = io.BytesIO()

    def write(chunk):
        stream.write(chunk)
        if waiting and waiting[0][0] in chunk:
            waiting.pop(0)[1]()

    manifest = write_backup(store, write)
    assert waiting == []
    stream.seek(0)
    return stream, manifest


@pytest.fixture
def target(tmp_path):
    return Settings(data_dir=tmp_path / "restored", database_url=None)


def test_tar_unpacks_the_files_and_messages_stay_off_the_stream(carrel, agent, target, tmp_path):
    agent.write("Müller/" + "long name " * 20 + ".txt", "text")
    (agent.root / "link").symlink_to("Müller")
    taken = carrel("backup", "-", text=False)
    assert (taken.returncode, b"1 workspaces, 1 files" in taken.stderr) == (0, True)

    folder = tmp_path / "unpacked"
    folder.mkdir()
    unpacked = subprocess.run(["tar", "-xpf", "-"], input=taken.stdout, cwd=folder, capture_output=True)
    assert (unpacked.returncode, unpacked.stderr) == (0, b"")
    assert tree(folder / "data/workspaces") == tree(agent.root.parent)
    assert "was unpacked" in carrel("restore", folder, "--data-dir", target.data_dir).stderr


def test_a_terminal_and_json_are_refused(carrel, agent):
    outer, terminal = pty.openpty()
    try:
        refused = carrel("backup", "-", capture_output=False, stdout=terminal, stderr=subprocess.PIPE)
    finally:
        os.close(outer)
        os.close(terminal)
    assert (refused.returncode, "is a terminal" in refused.stderr) == (1, True)
    assert "cannot share" in carrel("backup", "-", "--json").stderr


def test_a_change_alters_only_its_own_members(store, owner):
    changed, _ = agents = [owner.session(), owner.session()]
    for agent in agents:
        agent.write("a.txt", "first")
        agent.write("b.txt", "other")

    def members():
        time.sleep(0.1)  # or a file is too fresh to be trusted, and is sent twice
        stream, _ = back_up(store)
        with tarfile.open(fileobj=stream) as archive:
            return {
                info.name: stream.getvalue()[info.offset : info.offset_data + info.size] for info in archive
            }

    before = members()
    changed.write("a.txt", "later")
    after = members()
    assert list(before) == list(after)
    assert {name for name in after if after[name] != before[name]} == {
        "database/installation.rows",
        f"data/workspaces/{changed.root.name}",
        f"data/workspaces/{changed.root.name}/a.txt",
        f"database/{changed.session['workspace_id']}.rows",
        "backup.json",
        "carrel.digest",
    }


@pytest.mark.settings(lock_seconds=1)
def test_writers_go_on_while_the_reader_waits_and_files_agree_with_history(store, owner, agent, target):
    for name in ("a/file.txt", "b.txt", "c.txt", "log.txt"):
        agent.write(name, "first")
    agent.raw("PUT", "m.bin", content=marked(b"FIRST PASS"))
    at_the_lock = {}

    def during_the_first_pass():
        agent.call("move_file", source="a", destination="moved")
        agent.write("a", "a file in place of a folder")
        agent.call("delete_file", path="b.txt")
        agent.write("b.txt/inner.txt", "a folder in place of a file")
        agent.call("move_file", source="c.txt", destination="C.txt")
        agent.write("log.txt", "second")
        agent.raw("PUT", "d.bin", content=marked(b"new"))
        at_the_lock.update(tree(agent.root))

    def after_the_lock():
        agent.call("write_file", path="log.txt", content="appended", mode="append")
        agent.call("delete_file", path="moved", recursive=True)
        agent.write("d.bin", "replaced")

    stream, manifest = back_up(store, (b"FIRST PASS", during_the_first_pass), (b"/d.bin\0", after_the_lock))
    assert (manifest["failed"], manifest["files"] > 6) == ([], True)
    restore_stream(target, stream)
    with Store(target) as new, TestClient(create_app(new)) as http:
        assert tree(again(agent, http).root) == at_the_lock
        assert run_doctor(new)["findings"] == []


def test_workspaces_that_are_deleted_or_purged_meanwhile(store, owner, target):
    trashed, purged = owner.session(), owner.session()
    for agent in (trashed, purged):
        agent.raw("PUT", "a.bin", content=marked(agent.id.encode() + b" MARK"))

    def purge():
        owner.ok("DELETE", purged.url)
        trash.purge(store, purged.id)

    steps = {trashed: lambda: owner.ok("DELETE", trashed.url), purged: purge}
    in_order = sorted(steps, key=lambda agent: agent.session["workspace_id"])
    stream, manifest = back_up(store, *((agent.id.encode() + b" MARK", steps[agent]) for agent in in_order))
    assert (manifest["failed"], manifest["workspaces"]) == ([], 1)
    restore_stream(target, stream)
    with Store(target) as new, TestClient(create_app(new)) as http:
        assert run_doctor(new)["findings"] == []
        assert (again(trashed, http).root / "a.bin").stat().st_size == MIB
        assert Api(http, owner.token).request("GET", purged.url).status_code == 404


def test_a_file_that_another_program_cuts_short_or_rewrites_is_sent_again(store, agent, target):
    path = agent.root / "a.bin"
    path.write_bytes(marked(b"ONE") * 2)
    stream, manifest = back_up(
        store,
        (b"ONE\0", lambda: path.write_bytes(marked(b"TWO"))),
        (b"TWO\0", lambda: path.write_bytes(b"short")),
    )
    assert (manifest["failed"], manifest["bytes"]) == ([], 5)
    restore_stream(target, stream)
    assert (target.data_dir / "workspaces" / agent.root.name / "a.bin").read_bytes() == b"short"


def test_a_file_that_is_never_left_alone_is_named(store, agent):
    path = agent.root / "a.bin"
    path.write_bytes(marked(b"BUSY"))

    def write(chunk):
        if b"BUSY\0" in chunk:
            time.sleep(0.02)
            path.write_bytes(marked(b"BUSY\0" + os.urandom(8)) + bytes(path.stat().st_size - MIB + 1))

    (failed,) = write_backup(store, write)["failed"]
    assert (failed["path"], "may be torn" in failed["reason"]) == (
        f"workspaces/{agent.root.name}/a.bin",
        True,
    )


def test_a_tree_that_changes_at_every_chunk_is_restored_as_it_was_at_one_moment(
    store, agent, target, monkeypatch
):
    """More files change than can be held open, on every try."""
    monkeypatch.setattr(tree_members, "MOST_OPEN_FILES", 1)
    chance = random.Random(7)
    states = []

    def write(chunk):
        stream.write(chunk)
        for name in chance.sample("abcdef", 4):
            path = agent.root / name
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
            if chance.random() < 0.5:
                path.mkdir()
                path /= chance.choice("xy")
            path.write_bytes(chance.randbytes(8) * 40_000)
        states.append(snapshot(agent.root))

    stream = io.BytesIO()
    write(b"")
    assert write_backup(store, write)["failed"] == []
    restore_stream(target, io.BytesIO(stream.getvalue()))
    assert snapshot(target.data_dir / "workspaces" / agent.root.name) in states[3:]


def test_rows_of_an_earlier_revision_are_upgraded(target):
    rows = b"""{"table":"users","columns":["id","name","is_admin","created_at"],"blobs":[],"update":false}
["u1","admin",true,1]
"""
    manifest = {"format": 2, "release": "0.1.0", "revision": "0001", "created_at": "2026-01-01T00:00:00Z"}
    manifest |= {"workspaces": 0, "files": 0, "bytes": 0, "adopted": {}, "skipped": [], "failed": []}
    members = [bytes_member("database/installation.rows", rows), json_member("backup.json", manifest)]
    restore_stream(target, io.BytesIO(b"".join(container_bytes(BACKUP, members, {"revision": "0001"}))))
    with Store(target) as new, new.db.read() as connection:
        assert connection.execute(select(users.c.name, users.c.is_admin)).all() == [("admin", True)]


@pytest.mark.parametrize("was_there", [False, True])
def test_a_cut_off_backup_leaves_the_data_directory_as_it_was(store, agent, target, was_there):
    agent.write("a.txt", "text")
    stream, _ = back_up(store)
    if was_there:
        (target.data_dir / "lost+found").mkdir(parents=True)
    with pytest.raises(CarrelError, match="cut off"):
        restore_stream(target, io.BytesIO(stream.getvalue()[:-2000]))
    assert target.data_dir.exists() == was_there
    assert [path.name for path in target.data_dir.glob("*")] == (["lost+found"] if was_there else [])
