"""The sorted names of folders, remembered, so that each page of a huge one does not read all of it."""

import os
import time

from carrel.file_cache import Memo
from carrel.jail.walk import Folder, read_folder

_NAME_BYTES, _KIND_BYTES, _FOLDER_BYTES = 64, 120, 300
_folders = Memo[Folder](24 << 20)


def cached_folder(fd: int) -> Folder:
    """Adding, removing or renaming an entry changes its folder's times, and nothing else matters here."""
    status = os.fstat(fd)
    folder = _folders.get(status)
    if folder is None:
        now = time.time_ns()
        folder = read_folder(fd)
        size = sum(map(len, folder.names)) + _NAME_BYTES * len(folder.names) + _KIND_BYTES * len(folder.kinds)
        _folders.put(status, now, folder, size + _FOLDER_BYTES)
    return folder
