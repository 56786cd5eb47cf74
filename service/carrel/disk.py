"""Durable writes, cheap copies, renames that never replace, and deleting trees (Linux and macOS)."""

import ctypes
import errno
import fcntl
import os
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue

from carrel.durable import sync as sync
from carrel.durable import sync_folder as sync_folder

CHUNK = 1 << 20
TEMPORARY_PREFIX = ".carrel-tmp-"
"""Marks a file that is still being written. The jail neither shows nor opens such a name."""

_MOST_TO_CLOSE = 16
_to_close = SimpleQueue[int]()
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP)
_libc = ctypes.CDLL(None, use_errno=True)
if sys.platform == "darwin":
    _rename_with_flags, _EXCLUSIVE = getattr(_libc, "renameatx_np", None), 4
else:
    _rename_with_flags, _EXCLUSIVE = getattr(_libc, "renameat2", None), 1
_EXCHANGE = 2
_sync_range = getattr(_libc, "sync_file_range", None)  # Linux
_START_WRITING = 2
_clone_file = getattr(_libc, "fclonefileat", None)  # macOS
_sync_filesystem = getattr(_libc, "syncfs", None)  # Linux


def temporary_name() -> str:
    return TEMPORARY_PREFIX + os.urandom(8).hex()


@contextmanager
def open_folder(path: str | Path) -> Iterator[int]:
    """One of Carrel's own folders. A caller's path goes through the jail instead."""
    fd = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield fd
    finally:
        os.close(fd)


def write_all(fd: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(fd, rest) :]


def read_chunks(fd: int, start: int = 0, end: int | None = None) -> Iterator[bytes]:
    """The bytes from `start` up to `end`, or to the end of the file. The descriptor's position stays."""
    while chunk := os.pread(fd, CHUNK if end is None else min(CHUNK, end - start), start):
        start += len(chunk)
        yield chunk


def new_file(folder: int, name: str) -> int:
    return os.open(name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)


def copy_file(source: int, size: int, folder: int, name: str) -> int:
    """A new file with the first `size` bytes of another, open for reading. It is not synced.

    On APFS, Btrfs, XFS and ZFS the two share their blocks until either changes. NFS 4.2 copies on its server.
    """
    if _clone_file and _clone_file(source, folder, os.fsencode(name), 0) == 0:
        if os.lstat(name, dir_fd=folder).st_size == size:
            return os.open(name, os.O_RDONLY, dir_fd=folder)
        os.unlink(name, dir_fd=folder)
    fd = new_file(folder, name)
    try:
        _copy_bytes(source, size, fd)
    except BaseException:
        os.close(fd)
        raise
    return fd


def _copy_bytes(source: int, size: int, target: int) -> None:
    done = 0
    if sys.platform == "linux":
        with suppress(OSError):  # as between two filesystems. A true fault shows again below
            while done < size and (copied := os.copy_file_range(source, target, size - done, done)):
                done += copied
    if done < size:
        for chunk in read_chunks(source, done, size):
            write_all(target, chunk)


def start_writing(fd: int) -> None:
    """Have a file sent to the disk without waiting for that, so that several syncs can share one wait."""
    if _sync_range is not None:
        _sync_range(fd, ctypes.c_int64(0), ctypes.c_int64(0), _START_WRITING)


def sync_later(fd: int) -> None:
    """For each of many files and folders, which one `sync_all` then makes durable."""
    if _sync_filesystem is None:
        os.fsync(fd)  # on macOS this is cheap, since it stops at the drive's cache


def sync_all(folder: int) -> None:
    if _sync_filesystem is not None and _sync_filesystem(folder) != 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code))
    sync(folder)


def rename_new(source_folder: int, source: str, target_folder: int, target: str) -> None:
    """Rename, or raise FileExistsError if the target exists, however late it appeared."""
    if not _rename(source_folder, source, target_folder, target, _EXCLUSIVE):
        _rename_new_portably(source_folder, source, target_folder, target)


def exchange(first_folder: int, first: str, second_folder: int, second: str) -> bool:
    """Swap what two names stand for, atomically. Returns False where the filesystem cannot, as on NFS."""
    return _rename(first_folder, first, second_folder, second, _EXCHANGE)


def _rename(source_folder: int, source: str, target_folder: int, target: str, flags: int) -> bool:
    """Returns whether the filesystem knows these flags."""
    if _rename_with_flags is None:
        return False
    if _rename_with_flags(source_folder, os.fsencode(source), target_folder, os.fsencode(target), flags) == 0:
        return True
    if (code := ctypes.get_errno()) not in _UNSUPPORTED:
        raise OSError(code, os.strerror(code))
    return False


def _rename_new_portably(source_folder: int, source: str, target_folder: int, target: str) -> None:
    """NFS has no exclusive rename, but its link, mkdir and O_EXCL all fail on a name that is taken."""
    is_folder = stat.S_ISDIR(os.lstat(source, dir_fd=source_folder).st_mode)
    if is_folder:
        os.mkdir(target, dir_fd=target_folder)
    else:
        try:
            os.link(source, target, src_dir_fd=source_folder, dst_dir_fd=target_folder, follow_symlinks=False)
        except OSError as error:
            if error.errno not in (errno.EPERM, *_UNSUPPORTED):
                raise
            os.close(os.open(target, os.O_CREAT | os.O_EXCL | os.O_WRONLY, dir_fd=target_folder))
        else:
            _drop_first_name(source_folder, source, target_folder, target)
            return
    try:  # the name is ours now: replace the empty placeholder
        os.rename(source, target, src_dir_fd=source_folder, dst_dir_fd=target_folder)
    except OSError:
        with suppress(OSError):
            (os.rmdir if is_folder else os.unlink)(target, dir_fd=target_folder)
        raise


def _drop_first_name(source_folder: int, source: str, target_folder: int, target: str) -> None:
    """Of a file that has both. If that fails, the second goes, unless it is the last."""
    try:
        os.unlink(source, dir_fd=source_folder)
    except OSError:
        with suppress(OSError):
            if os.lstat(target, dir_fd=target_folder).st_nlink > 1:
                os.unlink(target, dir_fd=target_folder)
        raise


def gone() -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))


def remove_tree(folder: int, name: str) -> None:
    """Delete a name and all below it, following no link.

    Each folder is first brought up into the top one, so neither the stack nor the open descriptors grow
    with the tree's depth.
    """
    if not stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
        _unlink_quickly(folder, name)
        return
    top = _open_to_empty(folder, name)
    try:
        while names := os.listdir(top):
            for each in names:
                _remove_or_lift(top, each)
    finally:
        os.close(top)
    os.rmdir(name, dir_fd=folder)


def remove_path(path: Path) -> None:
    """One of Carrel's own, if it is there, and even while others add to it or delete from it."""
    while os.path.lexists(path):
        try:
            with open_folder(path.parent) as parent:
                remove_tree(parent, path.name)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
                raise


def _unlink_quickly(folder: int, name: str) -> None:
    """Freeing a file's blocks takes as long as a sync does, and falls to whoever lets go of it last."""
    if sys.platform != "linux" or _to_close.qsize() >= _MOST_TO_CLOSE:
        os.unlink(name, dir_fd=folder)
        return
    _start_closing()
    held = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
    try:
        os.unlink(name, dir_fd=folder)
    finally:
        _to_close.put(held)


@cache
def _start_closing() -> None:
    def close_for_ever() -> None:
        while True:
            os.close(_to_close.get())

    threading.Thread(target=close_for_ever, name="freeing", daemon=True).start()


def _remove_or_lift(top: int, name: str) -> None:
    if not stat.S_ISDIR(os.lstat(name, dir_fd=top).st_mode):
        os.unlink(name, dir_fd=top)
        return
    fd = _open_to_empty(top, name)
    try:
        for entry in list(os.scandir(fd)):
            if entry.is_dir(follow_symlinks=False):
                os.close(_open_to_empty(fd, entry.name))  # moving a folder needs the right to write it
                os.rename(entry.name, temporary_name(), src_dir_fd=fd, dst_dir_fd=top)
            else:
                os.unlink(entry.name, dir_fd=fd)
    finally:
        os.close(fd)
    os.rmdir(name, dir_fd=top)


def _open_to_empty(folder: int, name: str) -> int:
    if ~os.lstat(name, dir_fd=folder).st_mode & stat.S_IRUSR:
        with suppress(OSError, NotImplementedError, ValueError):  # the last two: it has become a link
            os.chmod(name, 0o700, dir_fd=folder, follow_symlinks=False)
    fd = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
    if ~os.fstat(fd).st_mode & stat.S_IRWXU:
        with suppress(OSError):
            os.fchmod(fd, 0o700)
    return fd


class Draft:
    """A file being written under a hidden name. `publish` shows it whole; closing without that removes it."""

    def __init__(self, folder: int, mode: int = 0o666, name: str | None = None) -> None:
        self._name: str | None = name or temporary_name()
        self.fd = os.open(self._name, os.O_RDWR | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder)
        with suppress(OSError):  # tells `carrel doctor` that this is no leftover of a crash
            fcntl.flock(self.fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        self.folder = os.dup(folder)
        self.size = 0

    @classmethod
    def within(cls, folder: str | Path, mode: int = 0o666) -> "Draft":
        with open_folder(folder) as fd:
            return cls(fd, mode)

    def write(self, data: bytes) -> None:
        write_all(self.fd, data)
        self.size += len(data)

    def copy_from(self, source: int, size: int) -> None:
        _copy_bytes(source, size, self.fd)
        self.size += size

    def give_up(self) -> str:
        """Its hidden name, which from now on is the caller's to rename or delete."""
        assert self._name is not None, "a draft is published once"
        name, self._name = self._name, None
        return name

    def sync(self) -> None:
        sync(self.fd)

    def rename(self, name: str, folder: int | None = None, *, replace: bool = True) -> None:
        """The middle step of `publish`, for a caller that syncs the file and the folder itself."""
        assert self._name is not None, "a draft is published once"
        folder = self.folder if folder is None else folder
        if replace:
            os.rename(self._name, name, src_dir_fd=self.folder, dst_dir_fd=folder)
        else:
            rename_new(self.folder, self._name, folder, name)
        self._name = None

    def publish(self, name: str, *, replace: bool = True) -> None:
        """Give the file its name, durably, in the folder that it was drafted in."""
        self.sync()
        self.rename(name, replace=replace)
        sync(self.folder)

    def close(self) -> None:
        try:
            os.close(self.fd)
        finally:
            if self._name is not None:
                with suppress(OSError):  # `carrel doctor` finds what stays
                    os.unlink(self._name, dir_fd=self.folder)
            os.close(self.folder)

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def write_file(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Replace one of Carrel's own files, atomically and durably."""
    with Draft.within(path.parent, mode) as draft:
        draft.write(data)
        draft.publish(path.name)
