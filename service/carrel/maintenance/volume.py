"""Checking that the data directory's filesystem can lock, rename and sync as Carrel needs.

`carrel serve` and `carrel doctor` call `check_volume`, and the readiness probe calls `check_writable`.
"""

import errno
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from carrel import disk
from carrel.datadir import DataDir
from carrel.errors import CarrelError
from carrel.file_locks import is_locked
from carrel.maintenance import glusterfs
from carrel.store import Store

_NFS = ("nfs", "nfs4")
_NETWORK_FILESYSTEMS = (*_NFS, "cifs", "smb3", "smbfs", "ceph", glusterfs.KIND, "fuse.juicefs", "fuse.sshfs")
_LOCAL_LOCKS = {"nolock", "nolocks", "locallocks", "local_lock=all", "local_lock=flock", "nobrl"}
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT)
_RESTORE_MARKER = "restore.unfinished"
_SOFT = {"soft", "softerr"}
_NO_ATTRIBUTE_CACHE = {"acregmax=0", "acdirmax=0"}  # how the kernel reports `actimeo=0` and `noac`


class Mount(NamedTuple):
    """A mounted filesystem's type, such as `nfs4`, its options, and where it is mounted."""

    kind: str
    options: frozenset[str]
    place: Path = Path("/")


def restore_marker(store: Store) -> Path:
    """The file that is there while the data directory is only half restored."""
    return store.data.root / _RESTORE_MARKER


def require_no_restore(data: DataDir) -> None:
    """Refuse a data directory that is only half restored."""
    if (data.root / _RESTORE_MARKER).exists():
        raise CarrelError(
            "unavailable",
            f"A restore into {data.root} is running, or was cut off.",
            "Wait for it. If it was cut off, empty the data directory and the database, and restore again.",
        )


def check_writable(store: Store) -> None:
    """Raise if no file can be created in the data directory. It is cheap enough for every readiness probe.

    A full disk passes, since reads and deletes still need serving.
    """
    try:
        disk.Draft.within(store.data.workspaces).close()
    except OSError as error:
        if error.errno not in _DISK_FULL:
            raise _unfit(f"cannot be written: {error.strerror}", "Check that it is mounted.") from error


def check_volume(store: Store) -> list[str]:
    """Refuse a filesystem on which changes could be lost. Returns warnings about one that needs care."""
    require_no_restore(store.data)
    try:
        _try_locking_and_renaming(store.data.locks)
    except OSError as error:
        if error.errno not in _DISK_FULL:
            raise _unfit(
                f"failed a trial of locking, renaming and syncing: {error.strerror}",
                "Use a local filesystem, or NFS 4 with locking on, that Carrel's user may write to.",
            ) from error
    return judge_mount(mount_of(store.data.locks), sqlite=store.db.is_sqlite)


def mount_of(path: Path) -> Mount:
    """The mount that holds a path. Its fields are empty if the system lists none."""
    import psutil

    real_path = path.resolve()
    holding = [
        mount for mount in psutil.disk_partitions(all=True) if real_path.is_relative_to(mount.mountpoint)
    ]
    if not holding:
        return Mount("", frozenset())
    # Reversed, since a later mount hides an earlier one at the same place.
    nearest = max(reversed(holding), key=lambda mount: len(mount.mountpoint))
    return Mount(nearest.fstype, frozenset(nearest.opts.split(",")), Path(nearest.mountpoint))


def judge_mount(mount: Mount, *, sqlite: bool) -> list[str]:
    """Refuse a network mount whose options are unsafe, and return warnings about one that needs care.

    No trial on one machine can show whether other machines see its locks and its changes.
    """
    if mount.kind not in _NETWORK_FILESYSTEMS:
        return []
    if not sqlite and (local := mount.options & _LOCAL_LOCKS):
        raise _unfit(
            f"is mounted with `{min(local)}`, so replicas would not see each other's locks",
            "Mount it without that option.",
        )
    return list(_warnings(mount, sqlite))


def _warnings(mount: Mount, sqlite: bool) -> Iterator[str]:
    if sqlite:
        yield (
            f"The data directory is on a network filesystem ({mount.kind}), where SQLite is corrupted as soon "
            "as two machines open it. Use it from this machine alone, or use PostgreSQL."
        )
    if mount.kind == glusterfs.KIND:
        yield from _judge_glusterfs(mount, sqlite)
    if mount.kind not in _NFS:
        return
    if mount.options & _SOFT:
        yield "The data directory is a `soft` NFS mount, on which a timeout can corrupt a file. Mount it `hard`."
    if not sqlite and not mount.options >= {"lookupcache=none", *_NO_ATTRIBUTE_CACHE}:
        yield (
            "The data directory's NFS mount caches names and times, so this machine may miss another's changes "
            "for up to a minute. With replicas on several machines, mount it with `lookupcache=none,actimeo=0`."
        )


def _judge_glusterfs(mount: Mount, sqlite: bool) -> Iterator[str]:
    """Refuse a mount that would hide another replica's changes, as Gluster's defaults do, and warn of the rest."""
    if sqlite:  # there is no other replica, and SQLite cannot map its shared memory with direct I/O
        return
    try:
        client = glusterfs.Client.at(mount.place)
    except OSError:  # as where only a folder of the mount is bound into a container
        yield (
            "The data directory is on GlusterFS, whose options cannot be checked: there is no `.meta` in "
            f"{mount.place}. Mount the top of the volume here, and keep the data directory in a folder of it."
        )
        return
    remedies = []
    if missing := client.missing_volume_options():
        remedies.append(f"Run `gluster volume set VOLUME {' '.join(missing)}`.")
    if missing := client.missing_mount_options():
        remedies.append(f"Mount it again, and add the options `{','.join(missing)}`.")
    if remedies:
        raise _unfit("is GlusterFS with caches that would hide another replica's changes", " ".join(remedies))
    if "default_permissions" in mount.options:
        yield "The data directory's GlusterFS mount asks twice about each folder on a path. Mount it with `acl`."
    if client.event_threads < glusterfs.ADVISED_EVENT_THREADS:
        yield (
            "The data directory's GlusterFS mount has so few threads that it can hang when several workers are "
            f"killed at once. Run `gluster volume set VOLUME client.event-threads {glusterfs.ADVISED_EVENT_THREADS}`."
        )
    if client.is_distributed:
        yield (
            "The data directory's GlusterFS volume is distributed, so a listing can miss a file that is being "
            "replaced. Use a volume on which every brick has every file, such as `replica 3` with three bricks."
        )


def _try_locking_and_renaming(folder: Path) -> None:
    name = disk.temporary_name()
    with disk.Draft.within(folder) as draft:
        draft.write(b"trial")
        draft.publish(name, replace=False)
        try:
            fcntl.flock(draft.fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not is_locked(folder / name):
                raise OSError(errno.ENOLCK, "a lock did not exclude a second holder")
        finally:
            os.unlink(folder / name)


def _unfit(cause: str, hint: str) -> CarrelError:
    return CarrelError("unavailable", f"The data directory's volume {cause}.", hint)
