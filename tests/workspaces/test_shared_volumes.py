"""Volumes on which a change may leave a folder's times as they were, as on JuiceFS or with clocks that differ."""

import os
import stat
import time

import pytest

from carrel import shared_volumes
from carrel.maintenance.volume import Mount, judge_mount
from tests.cases.test_forks import fork
from tests.support.api import snapshot


@pytest.fixture
def mounted_as(tmp_path, monkeypatch):
    """Has the kernel's list of mounts give the test's disk this type."""

    def mount(kind):
        device = tmp_path.stat().st_dev
        table = tmp_path / "mountinfo"
        table.write_text(
            f"36 25 {os.major(device)}:{os.minor(device)} / /srv\\040a rw shared:1 - {kind} source rw\n"
        )
        monkeypatch.setattr(shared_volumes, "MOUNT_TABLE", str(table))
        shared_volumes.is_shared.cache_clear()
        return device

    yield mount
    shared_volumes.is_shared.cache_clear()


@pytest.fixture
def frozen_folder_times(monkeypatch):
    """Each folder keeps the status that it was first seen with."""
    real_fstat, first_seen = os.fstat, {}

    def fstat(fd):
        status = real_fstat(fd)
        return first_seen.setdefault(status.st_ino, status) if stat.S_ISDIR(status.st_mode) else status

    monkeypatch.setattr(os, "fstat", fstat)


def listed(agent):
    return [entry["path"] for entry in agent.call("list_files")["entries"]]


def delete_list_and_undo(agent):
    agent.write("a.txt", "first\n")
    agent.call("delete_file", path="a.txt")
    time.sleep(0.06)  # a local disk's times are trusted by now
    assert listed(agent) == ["Notes"]
    agent.call("restore_file", path="a.txt")


@pytest.mark.parametrize("kind", ["ext4", "fuse.juicefs"])
def test_a_fork_after_an_undo_has_the_file(agent, mounted_as, frozen_folder_times, kind):
    mounted_as(kind)
    delete_list_and_undo(agent)
    assert snapshot(fork(agent).root) == {"Notes": None, "a.txt": b"first\n"}


def test_so_have_listings_searches_and_checkpoints(agent, mounted_as, frozen_folder_times):
    mounted_as("fuse.juicefs")
    delete_list_and_undo(agent)
    assert listed(agent) == ["Notes", "a.txt"]
    assert [match["path"] for match in agent.call("search_files", pattern="first")["matches"]] == ["a.txt"]
    assert [found["path"] for found in agent.call("find_passages", query="first")["passages"]] == ["a.txt"]
    checkpoint = agent.api.ok("POST", f"{agent.workspace}/checkpoints", {})
    assert (fork(agent, checkpoint_id=checkpoint["id"]).root / "a.txt").read_text() == "first\n"


def test_a_large_folder_is_listed_whole_and_page_by_page(agent, mounted_as):
    mounted_as("nfs4")
    sizes = {f"{number:03}.txt": number for number in range(300)}
    for name, size in sizes.items():
        (agent.root / name).write_bytes(b"x" * size)
    first = agent.call("list_files", pattern="*.txt", limit=130)
    rest = agent.call("list_files", pattern="*.txt", cursor=first["next_cursor"])
    assert {entry["path"]: entry["size"] for entry in first["entries"] + rest["entries"]} == sizes


def test_shared_volumes_are_told_from_local_ones(mounted_as):
    for kind in ("nfs", "nfs4", "fuse.glusterfs", "fuse.juicefs", "ceph", "cifs"):
        assert shared_volumes.is_shared(mounted_as(kind)), kind
    for kind in ("ext4", "xfs", "btrfs", "overlay", "tmpfs", "fuseblk"):
        assert not shared_volumes.is_shared(mounted_as(kind)), kind


def test_a_glusterfs_mount_whose_options_cannot_be_read_is_warned_of(tmp_path):
    (warning,) = judge_mount(Mount("fuse.glusterfs", frozenset(["rw"]), tmp_path), sqlite=False)
    assert "cannot be checked" in warning
