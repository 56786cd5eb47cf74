"""Creating a backup's files, folders and links in a data directory, for `restore_backup.py`.

Nothing is replaced, and nothing is written through a link.
"""

import hashlib
import json
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from carrel import disk
from carrel.errors import quoted
from carrel.jail.entries import FOLDER_FLAGS
from carrel.maintenance.backups.layout import CONTENTS, INDEX, BackupItem, damaged

_RUN_AS_OWNER = stat.S_ISUID | stat.S_ISGID  # a restored file has a new owner, who may be root


def items_of(backup: Path) -> Iterator[BackupItem]:
    """Read the backup's index. Refuses a path that could lead out of the data directory."""
    with open(backup / INDEX, "rb") as index:
        for line in index:
            item: BackupItem = json.loads(line)
            if {"", ".", ".."} & set(item["path"].split("/")):
                raise damaged(f"the path {quoted(item['path'])}")
            yield item


def unpack(backup: Path, root: Path, on_bytes: Callable[[int], None]) -> None:
    """Create all the backup's items under `root`. Each file is checked, and is durable when this returns."""
    existing = set(os.listdir(root))  # the empty folders of a new data directory
    folders: list[BackupItem] = []
    with open(backup / CONTENTS, "rb") as contents:
        for item in items_of(backup):
            *parents, name = item["path"].split("/")
            with _open_folder(root, existing, parents) as folder:
                if item["type"] == "file":
                    _write_file(contents.fileno(), item, folder, name, on_bytes)
                elif item["type"] == "symlink":
                    _make_link(item, folder, name)
                elif item["path"] not in existing:
                    os.mkdir(name, 0o700, dir_fd=folder)
                    folders.append(item)
    # Folders are finished last, since filling one changes its time, and its mode may forbid filling it.
    for item in reversed(folders):
        with _open_folder(root, existing, item["path"].split("/")) as folder:
            _finish(folder, item["mode"], item["mtime_ns"])
    disk.sync_folder(root)
    for name in existing - {"lost+found"}:
        if (root / name).is_dir():
            disk.sync_folder(root / name)


@contextmanager
def _open_folder(root: Path, existing: set[str], names: list[str]) -> Iterator[int]:
    """Open a folder below `root`, a name at a time. Only an `existing` one may be a link, as to another disk."""
    start = root
    if names and names[0] in existing:
        start = root / names[0]
        names = names[1:]
    fd = os.open(start, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for name in names:
            outer = fd
            fd = os.open(name, FOLDER_FLAGS, dir_fd=outer)
            os.close(outer)
        yield fd
    finally:
        os.close(fd)


def _make_link(item: BackupItem, folder: int, name: str) -> None:
    os.symlink(item["target"], name, dir_fd=folder)
    with suppress(NotImplementedError):
        os.utime(name, ns=(item["mtime_ns"], item["mtime_ns"]), dir_fd=folder, follow_symlinks=False)


def _write_file(
    contents: int, item: BackupItem, folder: int, name: str, on_bytes: Callable[[int], None]
) -> None:
    digest = hashlib.sha256()
    fd = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
    try:
        for chunk in disk.read_chunks(contents, item["offset"], item["offset"] + item["size"]):
            disk.write_all(fd, chunk)
            digest.update(chunk)
            on_bytes(len(chunk))
        if digest.hexdigest() != item["sha256"]:
            raise damaged(f"the content of {quoted(item['path'])}")
        _finish(fd, item["mode"] & ~_RUN_AS_OWNER, item["mtime_ns"])
    finally:
        os.close(fd)


def _finish(fd: int, mode: int, mtime_ns: int) -> None:
    """Set the mode and the time of a file or folder, and sync it."""
    os.fchmod(fd, mode)
    os.utime(fd, ns=(mtime_ns, mtime_ns))
    disk.sync(fd)
