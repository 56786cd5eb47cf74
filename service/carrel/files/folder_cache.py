"""A cache of folders' sorted names, so that each page of a huge folder does not read all of it."""

import os
import time

from carrel.file_cache import FileCache
from carrel.jail.walk import Folder, read_folder

# What each takes in memory, beside the characters of the names.
_NAME_BYTES = 64
_KIND_BYTES = 120
_FOLDER_BYTES = 300

_folders = FileCache[Folder](24 << 20)


def cached_folder(fd: int) -> Folder:
    """`read_folder`, from the cache if the folder's times are the same. Any change of a name changes those."""
    status = os.fstat(fd)
    folder = _folders.get(status)
    return _read_and_keep(fd, status) if folder is None else folder


def fresh_folder(fd: int) -> Folder:
    """`read_folder`, whose answer replaces the cache's. It is for a caller who compares it with a later walk."""
    return _read_and_keep(fd, os.fstat(fd))


def _read_and_keep(fd: int, status: os.stat_result) -> Folder:
    now = time.time_ns()
    folder = read_folder(fd)
    size = sum(map(len, folder.names)) + _NAME_BYTES * len(folder.names) + _KIND_BYTES * len(folder.kinds)
    _folders.put(status, now, folder, size + _FOLDER_BYTES)
    return folder
