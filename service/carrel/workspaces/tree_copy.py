"""Copying a tree of folders, files and links so that the copy survives a power cut.

`TreeWriter` makes the copy an entry at a time. `copy_tree` fills one from a folder, for a case's template and for a
move into or out of the trash. A fork chooses its entries itself (`fork_copy.py`).
"""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from carrel import disk
from carrel.jail.locations import Parent

ROOT = ""
"""The path of the folder that is being filled."""

SetAttributes = Callable[[Path, Path], None]
"""Is given an original and its copy, and sets whatever the copy is to have of mode, times and the like."""


def copy_tree(
    source: Path, target: Path, set_attributes: SetAttributes, skip_files: Iterable[str] = ()
) -> None:
    """Copy all that `source` holds into the folder `target`, durably.

    Links are copied as links, and a folder that `target` has already is filled. Pipes, sockets and devices are never
    opened, and are left out, as are files with a name in `skip_files`.
    """
    skipped_names = frozenset(skip_files)
    with TreeWriter(target, sync_each=True) as writer:
        for path, entry in entries_below(source):
            if entry.is_symlink():
                writer.make_link(path, os.readlink(entry))
                set_attributes(source / path, target / path)
            elif entry.is_dir():
                writer.make_folder(path, 0o777, exist_ok=True)
            elif entry.is_file() and entry.name not in skipped_names:
                with open(entry, "rb") as original:
                    size = os.fstat(original.fileno()).st_size
                    with writer.copy_file(path, original.fileno(), size):
                        set_attributes(source / path, target / path)
        writer.finish(lambda path, _fd: set_attributes(source / path, target / path))


class TreeWriter(ExitStack):
    """Fills a folder that nobody else sees yet. Use it in a `with`, and end with `finish`.

    Paths are relative to that folder, and no link on them is followed. A folder is made before what it holds.
    """

    def __init__(self, root: str | Path, *, sync_each: bool) -> None:
        """With `sync_each`, every file and folder is synced by itself.

        Without it, `finish` syncs the whole filesystem once. That is much faster for many files, but it also waits
        for what other programs have written.
        """
        super().__init__()
        self.root_fd = self.enter_context(disk.open_folder(root))
        self._sync_each = sync_each
        self._folders: set[str] = set()
        # The last folder that was written to stays open, since most paths follow a neighbour.
        self._last_folder_stack = self.enter_context(ExitStack())
        self._last_folder_path: str | None = None
        self._last_folder_fd = self.root_fd

    def make_folder(self, path: str, mode: int, *, exist_ok: bool = False) -> None:
        """Make a folder. `mode` must allow filling it: its final mode is set in `finish`."""
        folder, name = self.locate(path)
        try:
            os.mkdir(name, mode, dir_fd=folder)
        except FileExistsError:
            if not exist_ok:
                raise
        self._folders.add(path)

    def make_link(self, path: str, target: str) -> None:
        folder, name = self.locate(path)
        os.symlink(target, name, dir_fd=folder)

    @contextmanager
    def copy_file(self, path: str, source_fd: int, size: int) -> Iterator[int]:
        """Copy the first `size` bytes of an open file. The block gets the copy's descriptor, to set its attributes."""
        folder, name = self.locate(path)
        fd = disk.copy_file(source_fd, size, folder, name)
        try:
            yield fd
            self._sync(fd)
        finally:
            os.close(fd)

    @contextmanager
    def new_file(self, path: str) -> Iterator[int]:
        """Make an empty file. The block gets its descriptor, to fill it and to set its attributes."""
        folder, name = self.locate(path)
        fd = disk.new_file(folder, name)
        try:
            yield fd
            self._sync(fd)
        finally:
            os.close(fd)

    def remove(self, path: str) -> None:
        """Delete what was made at a path, if anything was, with all that it holds."""
        with suppress(FileNotFoundError):
            folder, name = self.locate(path)
            disk.remove_tree(folder, name)
        if path in self._folders:
            self._folders = {other for other in self._folders if not f"{other}/".startswith(f"{path}/")}

    def finish(self, finish_folder: Callable[[str, int], None]) -> None:
        """Make the whole tree durable.

        First `finish_folder` is given the path and descriptor of each folder, to set its attributes. That comes last,
        and from the leaves up to `ROOT`, because a folder's mode may forbid filling or entering it.
        """
        for path in sorted(self._folders, reverse=True):
            fd = self._open_folder(path)
            finish_folder(path, fd)
            self._sync(fd)
        finish_folder(ROOT, self.root_fd)
        if self._sync_each:
            disk.sync(self.root_fd)
        else:
            disk.sync_all(self.root_fd)

    def locate(self, path: str) -> tuple[int, str]:
        """The descriptor of a path's folder, and its name there. The descriptor is good until the next call."""
        parent, _, name = path.rpartition("/")
        return self._open_folder(parent), name

    def _open_folder(self, path: str) -> int:
        if path != self._last_folder_path:
            self._last_folder_path = None
            self._last_folder_stack.close()
            names = [] if path == ROOT else path.split("/")
            opened = self._last_folder_stack.enter_context(Parent(self.root_fd, names, "."))
            self._last_folder_fd = opened.folder
            self._last_folder_path = path
        return self._last_folder_fd

    def _sync(self, fd: int) -> None:
        if self._sync_each:
            disk.sync(fd)
        else:
            disk.sync_later(fd)


def entries_below(top: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Every entry with its relative path, each folder before what it holds.

    Unlike the jail's walk, this includes Carrel's hidden names, which an unfinished change may still need.
    """
    unlisted = [ROOT]
    while unlisted:
        folder = unlisted.pop()
        for entry in list(os.scandir(top / folder)):
            path = posixpath.join(folder, entry.name)
            yield path, entry
            if entry.is_dir(follow_symlinks=False):
                unlisted.append(path)
