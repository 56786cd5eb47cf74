"""Where indexes lie: a folder for each workspace, under `cache/passages/`. Any of it may be deleted at any time."""

import os
import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from carrel.datadir import DataDir

if TYPE_CHECKING:
    from carrel.settings import Settings

_TOUCH_SECONDS = 60
_UNUSED_SECONDS = 24 * 3600


def folder_of(settings: "Settings", workspace_id: str) -> str:
    return f"{DataDir(settings.data_dir).cache}/passages/{workspace_id}"


def names_in(folder: str, suffix: str) -> list[str]:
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
    """Returns the new file's name. It is not synced, since its readers check it."""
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
    with suppress(OSError):
        if time.time() - os.stat(folder).st_mtime > _TOUCH_SECONDS:
            os.utime(folder)


def discard_others(folder: str, suffixes: tuple[str, ...]) -> None:
    """Drafts that a kill left, and what other settings made. A day's grace is for replicas that differ."""
    for name in names_in(folder, ""):
        with suppress(OSError):
            if (
                not name.endswith(suffixes)
                and time.time() - os.lstat(f"{folder}/{name}").st_mtime > _UNUSED_SECONDS
            ):
                discard(folder, name)


def remove_index(settings: "Settings", workspace_id: str) -> None:
    shutil.rmtree(folder_of(settings, workspace_id), ignore_errors=True)


def prune_indexes(settings: "Settings") -> int:
    """Delete the least recently used indexes until the rest fit `index_bytes`. Returns the bytes freed."""
    found = []
    for name in names_in(folder_of(settings, ""), ""):
        with suppress(OSError):
            folder = folder_of(settings, name)
            found.append((os.stat(folder).st_mtime, bytes_in(folder), name))
    excess, freed = sum(size for _, size, _ in found) - settings.index_bytes, 0
    for _, size, name in sorted(found):
        if freed >= excess:
            break
        remove_index(settings, name)
        freed += size
    return freed
