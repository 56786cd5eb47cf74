"""Making a backup's items in a data directory. Nothing is replaced, and nothing is written through a link."""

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
from carrel.maintenance.backups.layout import CONTENTS, INDEX, Item, damaged

_RUN_AS_OWNER = stat.S_ISUID | stat.S_ISGID  # a restored file has a new owner, who may be root


def items_of(backup: Path) -> Iterator[Item]:
    with open(backup / INDEX, "rb") as index:
        for line in index:
            item: Item = json.loads(line)
            if {"", ".", ".."} & set(item["path"].split("/")):
                raise damaged(f"the path {quoted(item['path'])}")
            yield item


def unpack(backup: Path, root: Path, on_bytes: Callable[[int], None]) -> None:
    """Every file is checked against its digest, and is durable when this returns."""
    own = set(os.listdir(root))  # the empty folders of a new data directory
    folders: list[Item] = []
    with open(backup / CONTENTS, "rb") as contents:
        for item in items_of(backup):
            with _parent(root, own, item["path"]) as (folder, name):
                if item["type"] == "file":
                    _write(contents.fileno(), item, folder, name, on_bytes)
                elif item["type"] == "symlink":
                    os.symlink(item["target"], name, dir_fd=folder)
                    with suppress(NotImplementedError):
                        os.utime(name, ns=(item["mtime_ns"],) * 2, dir_fd=folder, follow_symlinks=False)
                elif item["path"] not in own:
                    os.mkdir(name, 0o700, dir_fd=folder)
                    folders.append(item)
    for item in reversed(
        folders
    ):  # last, since filling a folder changes its time, and its mode may forbid it
        with _parent(root, own, item["path"] + "/.") as (fd, _):
            _finish(fd, item["mode"], item["mtime_ns"])
    for path in (root, *filter(Path.is_dir, (root / name for name in own - {"lost+found"}))):
        disk.sync_folder(path)


@contextmanager
def _parent(root: Path, own: set[str], path: str) -> Iterator[tuple[int, str]]:
    """Only the data directory's own folders may be links, as to other disks."""
    *names, name = path.split("/")
    fd = os.open(root / names.pop(0) if names and names[0] in own else root, os.O_RDONLY | os.O_DIRECTORY)
    try:
        for each in names:
            outer, fd = fd, os.open(each, FOLDER_FLAGS, dir_fd=fd)
            os.close(outer)
        yield fd, name
    finally:
        os.close(fd)


def _write(contents: int, item: Item, folder: int, name: str, on_bytes: Callable[[int], None]) -> None:
    fd, digest = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), hashlib.sha256()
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
    os.fchmod(fd, mode)
    os.utime(fd, ns=(mtime_ns, mtime_ns))
    disk.sync(fd)
