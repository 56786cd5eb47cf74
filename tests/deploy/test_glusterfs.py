"""Two mounts of a real GlusterFS volume. `try_out` runs in Gluster's namespaces, and reports what it saw."""

import os
import signal
import threading
import time
from pathlib import Path

import pytest

from carrel import disk
from carrel.errors import CarrelError
from carrel.file_locks import is_locked
from carrel.maintenance.volume import judge_mount, mount_of
from carrel.workspaces.tree_copy import TreeWriter
from checks.soak import soak
from tests.support import gluster
from tests.support.needs import missing
from tests.support.pgbouncer import PGBOUNCER
from tests.support.postgres import find_programs
from tests.support.replicas import NGINX
from tests.support.server import wait_until

FILES = 20
PROFILING = {"diagnostics.count-fop-hits": "on", "diagnostics.latency-measurement": "on"}
"""What `volume profile … start` sets. A brick that is running already would begin to count only some time later."""


def verdict(mount):
    try:
        return judge_mount(mount_of(mount), sqlite=False)
    except CarrelError as error:
        return error.hint


def read_after_an_edit_in_place(first, second, name):
    (first / name).write_text("old")
    (second / name).read_text()
    with open(first / name, "r+") as file:
        file.write("new")
    return (second / name).read_text()


def requests_of_a_copy(cluster, volume, mount):
    (mount / "copy").mkdir()
    with TreeWriter(mount / "copy", sync_each=False) as writer:
        for number in range(FILES):
            with writer.new_file(str(number)) as fd:
                disk.write_all(fd, b"x" * number)
        writer.finish(lambda path, fd: None)
    return cluster.round_trips(volume)


def sizes_around_a_change(first, second):
    """Each name's size as the second mount gives it, before and after the first has changed two files."""
    names = [str(number) for number in range(FILES)]

    def sizes():
        found = {}
        with disk.open_folder(second / "copy") as folder:
            lstat = disk.lstat_for(folder, names)
            for name in names:
                try:
                    found[name] = lstat(name, dir_fd=folder).st_size
                except FileNotFoundError:
                    found[name] = None
        return found

    before = sizes()
    (first / "copy/3").unlink()
    os.truncate(first / "copy/9", 100)
    return before, sizes()


def kill_while_asking_for_locks(mount, times):
    """Returns how many processes ended. One that hangs the mount never does."""

    def ask():
        while True:
            is_locked(mount / "lock")

    (mount / "lock").touch()
    for ended in range(times):
        if (pid := os.fork()) == 0:
            for _ in range(64):
                threading.Thread(target=ask).start()
            signal.pause()
        time.sleep(0.1)
        os.kill(pid, signal.SIGKILL)
        try:
            wait_until(lambda pid=pid: os.waitpid(pid, os.WNOHANG)[0], 20)
        except AssertionError:
            return ended
    return times


def try_out(folder):
    cluster = gluster.Gluster(folder / "gluster")
    volume = cluster.new_volume(options=PROFILING)
    seen = {"defaults": verdict(cluster.mount(volume, "defaults"))}
    seen["default volume"] = verdict(cluster.mount(volume))
    cluster.set_options(
        volume, {name: "off" for name in gluster.VOLUME_OPTIONS if name.startswith("performance.")}
    )
    seen["few threads"] = verdict(few_threads := cluster.mount(volume))
    seen["killed"] = kill_while_asking_for_locks(few_threads, 5)

    cluster.set_options(volume, {"client.event-threads": gluster.VOLUME_OPTIONS["client.event-threads"]})
    first, second = cluster.mount(volume), cluster.mount(volume)
    page_cache = cluster.mount(volume, "attribute-timeout=0,entry-timeout=0")
    seen["advised"] = verdict(first), read_after_an_edit_in_place(first, second, "a")
    seen["page cache"] = verdict(page_cache)
    seen["no acl"] = verdict(cluster.mount(volume, gluster.MOUNT_OPTIONS.removeprefix("acl,")))
    seen["copy"] = requests_of_a_copy(cluster, volume, first)
    seen["sizes"] = sizes_around_a_change(first, second)
    seen["soak"] = soak(
        folder, mounts=[first, second], seconds=4, clients=8, kills=1, restarts=0, seed=1, least_changes=21
    )
    return seen


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    if reason := gluster.why_not_allowed():
        pytest.skip(reason)
    if reason := gluster.why_not_possible():
        missing(reason)
    if not (NGINX and PGBOUNCER and find_programs()):
        missing("nginx, PgBouncer or PostgreSQL's server is not installed")
    return gluster.in_namespaces(try_out, tmp_path_factory.mktemp("glusterfs"))


@pytest.mark.slow
def test_two_mounts_lose_nothing_and_wrong_options_are_named(seen):
    """It is one test, so that the volume is started once however the tests are shared out."""
    caches = [
        f"performance.{name} off" for name in ("stat-prefetch", "quick-read", "write-behind", "open-behind")
    ]
    assert f"`gluster volume set VOLUME {' '.join(caches)}`" in seen["defaults"]
    assert "`attribute-timeout=0,entry-timeout=0,direct-io-mode=enable`" in seen["defaults"]
    assert "volume set" in seen["default volume"]
    assert "Mount it" not in seen["default volume"]
    assert seen["page cache"] == "Mount it again, and add the options `direct-io-mode=enable`."
    assert ["client.event-threads 16" in warning for warning in seen["few threads"]] == [True]
    assert ["`acl`" in warning for warning in seen["no acl"]] == [True]
    assert seen["advised"] == ([], "new")

    assert seen["killed"] == 5
    assert seen["copy"]["FSYNC"] == FILES
    written = {str(number): number for number in range(FILES)}
    assert seen["sizes"] == (written, written | {"3": None, "9": 100})

    assert seen["soak"]["faults"] == []
    assert seen["soak"]["acknowledged_changes"] > 20


def test_the_manual_gives_the_options_that_are_tested():
    manual = (Path(__file__).parents[2] / "docs/glusterfs.md").read_text()
    assert gluster.MOUNT_OPTIONS in manual
    for name, value in gluster.VOLUME_OPTIONS.items():
        assert f"{name} {value}" in manual
