"""Reading a small file only if the kernel has all of it in memory, so that no slow disk can stall the reader.

It takes a plain path, spelled as it is stored, with no link or mount on the way. The kernel holds it to that
(`openat2`, Linux 5.12). Anything else gives None, and is for the resolver.
"""

import ctypes
import os
import platform
import stat
import struct
import sys
from contextlib import suppress

from carrel import disk
from carrel.jail.entries import FILE_FLAGS
from carrel.jail.letter_case import ignores_case

MOST_BYTES = 64 << 10

_IS_SUPPORTED = sys.platform == "linux" and platform.machine() in ("x86_64", "aarch64")
_OPENAT2 = 437  # the system call's number
_AT_FDCWD = -100
# The RESOLVE_ flags of openat2.
_NO_XDEV = 0x01
_NO_SYMLINKS = 0x04
_BENEATH = 0x08
_CACHED = 0x20
_INSIDE = _NO_XDEV | _NO_SYMLINKS | _BENEATH | _CACHED
# On any other, such as NFS or FUSE, even opening a cached file may wait for an answer.
_LOCAL_FILESYSTEMS = {0xEF53: "ext4", 0x58465342: "XFS", 0x9123683E: "Btrfs", 0xF2F52010: "F2FS"}
_STATFS_BYTES = 120
_OPEN_HOW = struct.Struct("QQQ")

_libc = ctypes.CDLL(None, use_errno=True)


def is_local(folder: str) -> bool:
    """Whether a folder lies on a disk of this machine. Asking may wait for that disk."""
    if not _IS_SUPPORTED or not hasattr(
        os, "RWF_NOWAIT"
    ):  # a Python that was built for an old glibc lacks it
        return False
    answer = ctypes.create_string_buffer(_STATFS_BYTES)
    if _libc.statfs(os.fsencode(folder), answer):
        return False
    (filesystem_type,) = struct.unpack_from("l", answer)
    return filesystem_type in _LOCAL_FILESYSTEMS


def suits(root: str) -> bool:
    """Whether `read` may be used in this workspace. Asking may wait for the disk."""
    if not is_local(root):
        return False
    with disk.open_folder(root) as folder:
        return not ignores_case(root, folder)


def is_known_absent(server_path: str) -> bool:
    """Whether the kernel remembers that nothing has this name."""
    try:
        os.close(_open(_AT_FDCWD, server_path, os.O_PATH, _CACHED))
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def read(root: str, path: str) -> bytes | None:
    """All of a regular file of at most `MOST_BYTES`, or None if that might have to wait for the disk."""
    if not _is_plain(path):
        return None
    with suppress(OSError):
        folder = _open(_AT_FDCWD, root, os.O_PATH | os.O_DIRECTORY, _CACHED)
        try:
            return _read_in(folder, path)
        finally:
            os.close(folder)
    return None


def _is_plain(path: str) -> bool:
    """Whether the resolver would take every name as it stands."""
    if not path.isprintable() or "\\" in path or ":" in path or "~" in path or disk.TEMPORARY_PREFIX in path:
        return False
    return {"", ".", ".."}.isdisjoint(path.split("/"))


def _read_in(folder: int, path: str) -> bytes | None:
    unopened = _open(folder, path, os.O_PATH, _INSIDE)  # since a pipe or a device is never opened
    try:
        if not _is_small_file(os.fstat(unopened)):
            return None
    finally:
        os.close(unopened)
    fd = _open(folder, path, FILE_FLAGS | os.O_NOATIME, _INSIDE)  # a new access time is a write to the disk
    try:
        status = os.fstat(fd)
        if not _is_small_file(status):
            return None
        data = bytearray(status.st_size)
        is_whole = os.preadv(fd, [data], 0, os.RWF_NOWAIT) == status.st_size
        return bytes(data) if is_whole else None
    finally:
        os.close(fd)


def _is_small_file(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) and status.st_size <= MOST_BYTES


def _open(folder: int, path: str, flags: int, resolve: int) -> int:
    how = _OPEN_HOW.pack(flags | os.O_CLOEXEC, 0, resolve)
    fd: int = _libc.syscall(_OPENAT2, folder, os.fsencode(path), how, ctypes.c_size_t(len(how)))
    if fd < 0:
        raise OSError(ctypes.get_errno(), "openat2")
    return fd
