"""Which faults fail a backup, and what a restore makes of a kill or of a backup that was forged."""

import _thread
import errno
import io
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from carrel.container import ContainerReader, Member, bytes_member, container_bytes
from carrel.errors import CarrelError
from carrel.jail import Entry
from carrel.maintenance.backups import backup_members
from carrel.maintenance.backups.create_backup import take_backup, write_backup
from carrel.maintenance.backups.layout import BACKUP
from carrel.maintenance.backups.restore_backup import restore_backup, restore_stream
from carrel.maintenance.volume import restore_marker
from carrel.settings import Settings
from tests.maintenance.test_backup_stream import back_up, marked
from tests.support.api import snapshot
from tests.support.server import wait_until


@pytest.fixture
def target(tmp_path):
    return Settings(data_dir=tmp_path / "restored", database_url=None)


def test_a_file_that_takes_the_place_of_a_listed_folder_is_restored(store, agent, target):
    agent.raw("PUT", "a.bin", content=marked(b"MARK"))
    agent.write("z/inner.txt", "text")

    def swap():
        agent.call("delete_file", path="z", recursive=True)
        agent.write("z", "the only copy")
        time.sleep(0.1)  # so that its status is trusted

    stream, manifest = back_up(store, (b"MARK\0", swap))
    restore_stream(target, stream)
    assert manifest["failed"] == []
    assert snapshot(target.data_dir / "workspaces" / agent.root.name) == snapshot(agent.root)


def test_a_file_that_was_a_link_when_it_was_opened_is_tried_again(store, agent, monkeypatch):
    agent.write("a.txt", "text")
    errors = [OSError(errno.ELOOP, "Too many levels of symbolic links")] * 2
    open_file = Entry.open_file

    def swapped(entry):
        if entry.name == "a.txt" and errors:
            raise errors.pop()
        return open_file(entry)

    monkeypatch.setattr(Entry, "open_file", swapped)
    _, manifest = back_up(store)
    assert (manifest["failed"], manifest["bytes"]) == ([], 4)


@pytest.mark.settings(lock_seconds=0.05)
def test_a_locked_workspace_is_tried_again(store, agent):
    agent.raw("PUT", "a.bin", content=marked(b"ONE"))
    with ExitStack() as lock:
        lock.enter_context(store.lock(agent.session["workspace_id"]))
        stream_steps = [(b"ONE\0", lambda: (agent.root / "a.bin").write_bytes(marked(b"TWO")))]
        _, manifest = back_up(store, *stream_steps, (b"TWO\0", lock.close))
    assert manifest["failed"] == []


def test_a_change_that_cannot_be_settled_is_named_and_the_backup_goes_on(store, agent, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    agent.write("a.txt", "text")
    monkeypatch.setattr(backup_members, "recover", full)
    _, manifest = back_up(store)
    (fault,) = manifest["failed"]
    assert ("No space" in fault["reason"], fault["lacks_data"], manifest["bytes"]) == (True, False, 4)


def test_the_cache_may_be_deleted_during_a_backup(store, agent, monkeypatch):
    monkeypatch.setattr(backup_members, "_ROWS_IN_MEMORY_BYTES", 1)
    agent.raw("PUT", "a.bin", content=marked(b"MARK"))
    _, manifest = back_up(store, (b"MARK\0", lambda: shutil.rmtree(store.data.cache)))
    assert manifest["failed"] == []


@pytest.mark.settings(lock_seconds=0.05)
def test_a_stream_fails_only_if_it_lacks_something(store, owner, carrel):
    locked, half_purged = owner.session(), owner.session()
    owner.ok("DELETE", half_purged.url)
    shutil.rmtree(store.data.trash / half_purged.root.name)
    with store.lock(locked.session["workspace_id"]):
        taken = carrel("backup", "-", text=False)
    assert (taken.returncode, taken.stderr.count(b"Not safe in the backup")) == (0, 2)
    shutil.rmtree(locked.root)
    assert carrel("backup", "-", text=False).returncode == 1


def test_a_backup_is_not_written_into_what_it_copies(store, agent, carrel, tmp_path):
    path = agent.root / "backup.tar"
    with path.open("wb") as file:
        refused = carrel("backup", "-", capture_output=False, stdout=file, stderr=subprocess.PIPE)
    assert (refused.returncode, "being backed up" in refused.stderr, path.read_bytes()) == (1, True, b"")
    (tmp_path / "other disk").mkdir()
    store.data.archives.symlink_to(tmp_path / "other disk")
    with pytest.raises(CarrelError, match="being backed up"):
        take_backup(store, tmp_path / "other disk/backup")


def test_a_half_restored_directory_is_neither_backed_up_nor_restored_into(store):
    stream, _ = back_up(store)
    restore_marker(store).touch()
    with pytest.raises(CarrelError, match="was cut off"):
        write_backup(store, io.BytesIO().write)
    with pytest.raises(CarrelError, match="was cut off"):
        restore_stream(store.settings, stream)


def test_a_restore_that_is_told_to_end_removes_what_it_wrote(store, agent, env, target):
    agent.raw("PUT", "a.bin", content=marked(b"MARK"))
    stream, _ = back_up(store)
    command = [sys.executable, "-m", "carrel", "restore", "-", "--data-dir", target.data_dir]
    variables = {**os.environ, **env, "CARREL_DATABASE_URL": ""}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=variables) as restore:
        restore.stdin.write(stream.read(600_000))
        restore.stdin.flush()
        wait_until(lambda: list(target.data_dir.glob("workspaces/*/a.bin")))
        restore.send_signal(signal.SIGTERM)
        assert restore.wait(60) != 0
    assert list(target.data_dir.glob("workspaces/*")) + list(target.data_dir.glob("restore.*")) == []


def test_a_signal_that_interrupts_no_read_ends_a_restore_from_a_silent_pipe(store, agent, target, tmp_path):
    agent.raw("PUT", "a.bin", content=marked(b"MARK"))
    stream, _ = back_up(store)
    os.mkfifo(tmp_path / "pipe")
    ended = threading.Event()

    def write_then_signal():
        with open(tmp_path / "pipe", "wb") as pipe:
            pipe.write(stream.read(600_000))
            pipe.flush()
            time.sleep(0.1)
            _thread.interrupt_main(signal.SIGUSR1)  # as if it had come just before the read
            return ended.wait(30)

    earlier_handler = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    with ThreadPoolExecutor() as threads:
        ended_while_open = threads.submit(write_then_signal)
        with pytest.raises(KeyboardInterrupt):
            restore_backup(target, tmp_path / "pipe")
        ended.set()
    signal.signal(signal.SIGUSR1, earlier_handler)
    assert ended_while_open.result()
    assert not target.data_dir.exists()


def test_a_forged_backup_gives_the_server_no_way_outside(store, agent, target, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    shutil.rmtree(agent.root)
    stream, _ = back_up(store)
    reader = ContainerReader(stream, BACKUP)
    sound = [member._replace(chunks=list(member.chunks)) for member in reader]
    workspace_id = agent.session["workspace_id"]

    def link(path):
        return Member(f"data/{path}", "symlink", target=str(outside))

    def folder(name):
        section = '{"table":"workspaces","columns":["id","folder"],"blobs":[],"update":true}'
        return bytes_member("database/more.rows", f'{section}\n["{workspace_id}","{name}"]\n'.encode())

    for forged in (
        link("locks/users"),
        link(f"workspaces/{agent.root.name}"),
        folder(outside),
        folder(".."),
    ):
        forgery = b"".join(container_bytes(BACKUP, [*sound, forged], reader.about))
        with pytest.raises(CarrelError, match="leads out"):
            restore_stream(target, io.BytesIO(forgery))
        assert not [path for path in target.data_dir.rglob("*") if path.is_symlink()]
    restore_stream(
        target, io.BytesIO(b"".join(container_bytes(BACKUP, [*sound, link("archives")], reader.about)))
    )
    assert not os.path.lexists(target.data_dir / "archives")
