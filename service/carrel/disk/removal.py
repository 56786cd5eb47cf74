"""Deleting a file or a whole tree, however deep it is and whatever its folders' modes. No link is followed."""

import errno
import os
import stat
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from queue import SimpleQueue

from carrel.disk.drafts import temporary_name
from carrel.disk.files import open_folder
from carrel.shared_volumes import is_shared

_MAX_WAITING_TO_CLOSE = 16
_to_close = SimpleQueue[int]()
"""Descriptors of deleted files, which a background thread closes."""


def remove_tree(folder: int, name: str) -> None:
    """Delete a name and all below it, following no link.

    Each folder is first brought up into the top one, so neither the stack nor the open descriptors grow
    with the tree's depth.
    """
    status = os.lstat(name, dir_fd=folder)
    if not stat.S_ISDIR(status.st_mode):
        _unlink_quickly(folder, name, status.st_dev)
        return
    top = _open_to_empty(folder, name)
    try:
        while names := os.listdir(top):
            for inner_name in names:
                _remove_or_lift(top, inner_name)
    finally:
        os.close(top)
    os.rmdir(name, dir_fd=folder)


def remove_path(path: Path) -> None:
    """Delete one of Carrel's own files or trees, if it is there, even while others add to it or delete from it."""
    while os.path.lexists(path):
        try:
            with open_folder(path.parent) as parent:
                remove_tree(parent, path.name)
        except OSError as error:
            if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
                raise


def _unlink_quickly(folder: int, name: str, device: int) -> None:
    """Delete a file's name now, and leave the freeing of its blocks to a background thread.

    Freeing takes as long as a sync does, and falls to whoever closes the file last. A shared volume leaves it to its
    server.
    """
    if sys.platform != "linux" or is_shared(device) or _to_close.qsize() >= _MAX_WAITING_TO_CLOSE:
        os.unlink(name, dir_fd=folder)
        return
    _start_closing_thread()
    held = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
    try:
        os.unlink(name, dir_fd=folder)
    finally:
        _to_close.put(held)


@cache
def _start_closing_thread() -> None:
    def close_for_ever() -> None:
        while True:
            os.close(_to_close.get())

    threading.Thread(target=close_for_ever, name="freeing", daemon=True).start()


def _remove_or_lift(top: int, name: str) -> None:
    """Delete one entry of `top`. If it is a folder, its subfolders move up into `top`, for a later pass."""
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
    """Open a folder, and change its mode if that would forbid listing or emptying it."""
    is_readable = os.lstat(name, dir_fd=folder).st_mode & stat.S_IRUSR
    if not is_readable:
        with suppress(OSError, NotImplementedError, ValueError):  # the last two: it has become a link
            os.chmod(name, 0o700, dir_fd=folder, follow_symlinks=False)
    fd = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
    owners_rights = os.fstat(fd).st_mode & stat.S_IRWXU
    if owners_rights != stat.S_IRWXU:
        with suppress(OSError):
            os.fchmod(fd, 0o700)
    return fd
