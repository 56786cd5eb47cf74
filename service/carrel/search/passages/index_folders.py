"""Where indexes lie: a folder for each workspace, under `cache/passages/`. Any of it may be deleted at any time."""

import os
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from carrel.datadir import DataDir

if TYPE_CHECKING:
    from carrel.settings import Settings

_TOUCH_SECONDS = 60
_UNUSED_SECONDS = 24 * 3600


class _StoredIndex(NamedTuple):
    used_at: float
    size: int
    workspace_id: str


def folder_of(settings: "Settings", workspace_id: str) -> str:
    return f"{DataDir(settings.data_dir).cache}/passages/{workspace_id}"


def names_in(folder: str, suffix: str) -> list[str]:
    """The sorted names in a folder that end in `suffix`. Empty if the folder cannot be read."""
    try:
        return sorted(name for name in os.listdir(folder) if name.endswith(suffix))
    except OSError:
        return []


def bytes_in(folder: str | Path) -> int:
    total = 0
    for name in names_in(str(folder), ""):
        with suppress(OSError):
            total += os.lstat(f"{folder}/{name}").st_size
    return total


def publish(folder: str, root: str, suffix: str, data: bytes) -> str:
    """Write a new file into an index's folder, and return its name. `root` is the workspace's own folder.

    The file appears whole, but is not synced, since its readers check it.
    """
    name = f"{time.time_ns():x}-{secrets.token_hex(4)}"
    os.makedirs(folder, mode=0o700, exist_ok=True)
    try:
        with open(f"{folder}/{name}", "wb") as file:
            # Asked once the file exists, so that a purge either finds it or came before.
            if os.path.isdir(root):
                file.write(data)
        os.replace(f"{folder}/{name}", f"{folder}/{name}{suffix}")
    except OSError:
        discard(folder, name)
        raise
    if not os.path.isdir(root):  # the workspace went to the trash meanwhile
        shutil.rmtree(folder, ignore_errors=True)
    return name + suffix


def discard(folder: str, name: str) -> None:
    with suppress(OSError):
        os.unlink(f"{folder}/{name}")


def note_use(folder: str) -> None:
    """Mark an index as recently used, for `prune_indexes`."""
    with suppress(OSError):
        if time.time() - os.stat(folder).st_mtime > _TOUCH_SECONDS:
            os.utime(folder)


def discard_others(folder: str, suffixes: tuple[str, ...]) -> None:
    """Delete the files with other suffixes: drafts that a kill left, and what other settings made.

    They get a day's grace, for replicas whose settings differ.
    """
    for name in names_in(folder, ""):
        if name.endswith(suffixes):
            continue
        with suppress(OSError):
            if time.time() - os.lstat(f"{folder}/{name}").st_mtime > _UNUSED_SECONDS:
                discard(folder, name)


def remove_index(settings: "Settings", workspace_id: str) -> None:
    shutil.rmtree(folder_of(settings, workspace_id), ignore_errors=True)


def prune_indexes(settings: "Settings") -> int:
    """Delete the least recently used indexes until the rest fit `index_bytes`. Returns the bytes freed."""
    indexes = []
    for workspace_id in names_in(folder_of(settings, ""), ""):
        folder = folder_of(settings, workspace_id)
        with suppress(OSError):
            indexes.append(_StoredIndex(os.stat(folder).st_mtime, bytes_in(folder), workspace_id))
    excess = sum(index.size for index in indexes) - settings.index_bytes
    freed = 0
    for index in sorted(indexes):
        if freed >= excess:
            break
        remove_index(settings, index.workspace_id)
        freed += index.size
    return freed
