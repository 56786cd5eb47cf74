"""The check of the data directory's filesystem."""

import errno
import fcntl
import os

import pytest

from carrel.errors import CarrelError
from carrel.maintenance.volume import Mount, check_volume, judge_mount, mount_of

# As /proc/mounts shows them.
DEFAULTS = "rw,relatime,vers=4.2,hard,proto=tcp,timeo=600,local_lock=none"
ADVISED = DEFAULTS + ",acregmin=0,acregmax=0,acdirmin=0,acdirmax=0,lookupcache=none"


def nfs(options):
    return Mount("nfs4", frozenset(options.split(",")))


def test_a_local_disk_passes_and_keeps_no_trace(store):
    before = os.listdir(store.data.locks)
    assert check_volume(store) == []
    assert os.listdir(store.data.locks) == before
    assert mount_of(store.data.root).kind


def test_nfs_mounted_as_advised_passes():
    assert judge_mount(nfs(ADVISED), sqlite=False) == []


@pytest.mark.parametrize("option", ["nolock", "local_lock=all", "local_lock=flock"])
def test_locks_that_other_machines_cannot_see_are_refused(option):
    with pytest.raises(CarrelError, match=option):
        judge_mount(nfs(f"{ADVISED},{option}"), sqlite=False)


@pytest.mark.parametrize(
    ("options", "sqlite", "advice"),
    [
        (DEFAULTS, False, "lookupcache=none"),
        (ADVISED + ",soft", False, "`hard`"),
        (DEFAULTS, True, "PostgreSQL"),
    ],
)
def test_a_mount_that_needs_care_is_warned_of(options, sqlite, advice):
    (warning,) = judge_mount(nfs(options), sqlite=sqlite)
    assert advice in warning


def no_locks(fd, operation):
    raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))


@pytest.mark.parametrize("flock", [no_locks, lambda fd, operation: None], ids=["refused", "pretended"])
def test_a_filesystem_without_working_locks_is_refused(store, monkeypatch, flock):
    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.raises(CarrelError, match="trial of locking"):
        check_volume(store)
