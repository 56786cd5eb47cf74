"""Finding the drafts that a crash left behind: hidden files and folders that were never published or deleted.

They are the only thing that the doctor ever deletes from a workspace.
"""

import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from carrel import disk
from carrel.file_locks import is_locked
from carrel.jail import Entry, walk
from carrel.maintenance.doctor.findings import Fault

# The whole form, since another program may have given a user's file a name that only starts like it.
DRAFT_NAME = re.compile(re.escape(disk.TEMPORARY_PREFIX) + "[0-9a-f]{16}")
_LOCKING_SECONDS = 0.25  # from making a draft to locking it


def leftovers_below(root: Path) -> Iterator[Fault]:
    """Yield the leftovers in a folder at any depth. Each can be mended only until the next is taken."""
    with disk.open_folder(root) as fd:
        yield from leftovers_in(fd, root)
        for entry in walk(Entry(fd, ".", ".", "directory"), on_error=lambda path, error: None):
            if entry.kind != "directory":
                continue
            try:
                folder = entry.open_folder()
            except OSError:
                continue
            try:
                yield from leftovers_in(folder, root / entry.path)
            finally:
                os.close(folder)


def leftovers_in(folder: int, path: Path, names: list[str] | None = None) -> Iterator[Fault]:
    """Yield the leftovers directly in an open folder, which lies at `path`: among `names`, or else all."""
    if names is None:
        names = os.listdir(folder)
    for name in sorted(filter(DRAFT_NAME.fullmatch, names)):
        with suppress(FileNotFoundError):
            if not _is_being_written(folder, name):
                detail = "A write or a delete that was cut off left this."
                yield Fault("leftover", path / name, detail, "Delete it.", partial(_delete, folder, name))


def _is_being_written(folder: int, name: str) -> bool:
    """Whether a draft is locked. An upload holds no workspace's lock while it streams, but it holds its draft's."""
    status = os.lstat(name, dir_fd=folder)
    if not stat.S_ISREG(status.st_mode):
        return False
    if status.st_size == 0 and time.time() - status.st_ctime < _LOCKING_SECONDS:
        time.sleep(_LOCKING_SECONDS)
    return is_locked(name, folder)


def _delete(folder: int, name: str) -> None:
    # Should someone still be filling it, they now fail, and cannot publish the half that is left.
    new_name = disk.temporary_name()
    os.rename(name, new_name, src_dir_fd=folder, dst_dir_fd=folder)
    disk.remove_tree(folder, new_name)
