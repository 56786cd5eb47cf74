"""What a copied tree keeps, from a template and on the way to a trash on another filesystem."""

import errno
import os
import stat

import pytest

from carrel import disk
from carrel.workspaces.case_folder import copy_template
from carrel.workspaces.folder_move import move_folder

LONG_AGO_NS = 1_000_000_000 * 10**9


@pytest.fixture
def source(tmp_path):
    source = tmp_path / "source"
    (source / "Notes/empty").mkdir(parents=True)
    (source / "Notes/empty/.gitkeep").touch()
    (source / "Notes/run.sh").write_text("text")
    (source / "Notes/run.sh").chmod(0o550)
    (source / "link").symlink_to("Notes")
    (source / "dangling").symlink_to("nowhere")
    (source / f"{disk.TEMPORARY_PREFIX}set-aside").write_text("old")
    os.mkfifo(source / "pipe")
    for path in ("Notes/run.sh", "Notes", "link", "."):
        os.utime(source / path, ns=(LONG_AGO_NS, LONG_AGO_NS), follow_symlinks=False)
    (source / "Notes").chmod(0o710)
    return source


@pytest.fixture
def two_filesystems(monkeypatch, source):
    rename = os.rename

    def refuse_the_source(old, new, **options):
        if old == source:
            raise OSError(errno.EXDEV, "two filesystems")
        rename(old, new, **options)

    monkeypatch.setattr(os, "rename", refuse_the_source)


def modes_and_times(root):
    statuses = {str(path.relative_to(root)): path.lstat() for path in (root, *root.rglob("*"))}
    return {path: (status.st_mode, status.st_mtime_ns) for path, status in statuses.items()}


def test_a_template_gives_new_writable_files_and_keeps_its_links(source, tmp_path):
    target = tmp_path / "target"
    (target / "Notes").mkdir(parents=True)
    copy_template(source, target)
    script = target / "Notes/run.sh"
    assert (script.read_text(), stat.S_IMODE(script.stat().st_mode)) == ("text", 0o750)
    assert script.stat().st_mtime_ns > LONG_AGO_NS
    assert (target / "Notes").stat().st_mode == target.stat().st_mode
    assert os.listdir(target / "Notes/empty") == []
    assert [os.readlink(target / name) for name in ("link", "dangling")] == ["Notes", "nowhere"]
    assert not (target / "pipe").exists()


@pytest.mark.usefixtures("two_filesystems")
def test_a_move_to_another_filesystem_keeps_all_but_pipes(source, tmp_path):
    expected = modes_and_times(source)
    del expected["pipe"]
    move_folder(source, tmp_path / "target")
    assert modes_and_times(tmp_path / "target") == expected
    assert (tmp_path / "target/Notes/run.sh").read_text() == "text"
    assert not source.exists()


@pytest.mark.usefixtures("two_filesystems")
def test_every_file_and_folder_is_synced_before_the_source_is_deleted(source, tmp_path, monkeypatch):
    synced = set()

    def note_sync(fd):
        assert source.exists()
        synced.add(os.fstat(fd).st_ino)

    monkeypatch.setattr(disk, "sync", note_sync)
    target = tmp_path / "target"
    move_folder(source, target)
    assert synced == {path.stat().st_ino for path in (target, *target.rglob("*")) if not path.is_symlink()}


@pytest.mark.usefixtures("two_filesystems")
def test_a_move_that_fails_leaves_the_source_and_no_draft(source, tmp_path, monkeypatch):
    def full(fd):
        raise OSError(errno.ENOSPC, "full")

    before = modes_and_times(source)
    (tmp_path / "trash").mkdir()
    monkeypatch.setattr(disk, "sync", full)
    with pytest.raises(OSError, match="full") as failure:
        move_folder(source, tmp_path / "trash/target")
    assert failure.value.errno == errno.ENOSPC
    assert modes_and_times(source) == before
    assert os.listdir(tmp_path / "trash") == []


@pytest.mark.parametrize("name", ["log.txt", "new.txt"])
def test_what_another_program_writes_during_the_copy_is_kept(owner, agent, store, monkeypatch, name):
    agent.write("log.txt", "")
    rename, sync = os.rename, disk.sync

    def refuse_the_workspace(old, new, **options):
        if old == agent.root:
            raise OSError(errno.EXDEV, "two filesystems")
        rename(old, new, **options)

    def write_meanwhile(fd):
        if list(store.data.trash.glob("*/log.txt")):
            (agent.root / name).write_text("the only copy")
        sync(fd)

    monkeypatch.setattr(os, "rename", refuse_the_workspace)
    with monkeypatch.context() as patch:
        patch.setattr(disk, "sync", write_meanwhile)
        refused = owner.request("DELETE", agent.url)
    assert refused.json()["code"] == "version_conflict"
    assert (agent.call("read_file", path=name)["content"], os.listdir(store.data.trash)) == (
        "the only copy",
        [],
    )

    owner.ok("DELETE", agent.url)
    assert [path.read_text() for path in store.data.trash.glob(f"*/{name}")] == ["the only copy"]
