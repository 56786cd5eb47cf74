"""Creating a backup's files, folders and links in a data directory, for `restore_backup.py`.

Nothing is replaced, and nothing is written or removed through a link.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from carrel import disk
from carrel.container import Member
from carrel.container.members import stays_inside
from carrel.errors import CarrelError, quoted
from carrel.jail.entries import FOLDER_FLAGS
from carrel.maintenance.backups.layout import BACKUP

_RUN_AS_OWNER = stat.S_ISUID | stat.S_ISGID  # a restored file has a new owner, who may be root
_NEVER_BACKED_UP = ("cache", "locks", "lost+found")
_NO_SUCH_FOLDER = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


class Unpacker:
    """Fills a new data directory. A member's name is its path in there."""

    def __init__(self, root: Path, on_bytes: Callable[[int], None]) -> None:
        self.root = root
        self._on_bytes = on_bytes
        self._existing = set(os.listdir(root))  # the database and the empty folders of a new data directory
        self._unfinished: dict[str, Member] = {}

    def create(self, member: Member) -> None:
        path = member.name
        if member.type == "directory" and path in self._existing:
            return
        try:
            with self._parent_of(path) as (folder, name):
                if member.type == "file":
                    self._write_file(member, folder, name)
                elif member.type == "symlink":
                    _make_link(member, folder, name)
                else:
                    if path not in self._unfinished:  # one that changed during the backup comes again
                        os.mkdir(name, 0o700, dir_fd=folder)
                    self._unfinished[path] = member
        except FileExistsError:
            raise CarrelError(
                "already_exists",
                f"The backup's {quoted(path)} has the same name here as another of its paths.",
                "Restore onto a filesystem that tells upper from lower case. If this one does, use another backup.",
            ) from None
        except OSError as error:
            if error.errno in _NO_SUCH_FOLDER:
                raise BACKUP.damaged(f"{quoted(path)} lies in no folder of it") from None
            raise

    def withdraw(self, path: str) -> None:
        """Remove what was created under this path, unless it has gone with its folder."""
        self._unfinished.pop(path, None)
        try:
            with self._parent_of(path) as (folder, name):
                disk.remove_tree(folder, name)
        except OSError as error:
            if error.errno not in _NO_SUCH_FOLDER:
                raise

    def finish_folders(self) -> None:
        """Set the folders' modes and times. Filling a folder changes its time, and its mode may forbid it."""
        for path in sorted(self._unfinished, reverse=True):
            member = self._unfinished.pop(path)
            with self._open_folder(path.split("/")) as folder:
                _finish(folder, member.mode, member.mtime_ns)

    def finish(self) -> None:
        """Return once all is in place and durable."""
        self.finish_folders()
        for name in {".", *self._existing} - {"lost+found"}:  # each may be on another disk
            if (self.root / name).is_dir():
                with disk.open_folder(self.root / name) as folder:
                    disk.sync_all(folder)

    @contextmanager
    def _parent_of(self, path: str) -> Iterator[tuple[int, str]]:
        if not stays_inside(path) or path in self._existing or path.partition("/")[0] in _NEVER_BACKED_UP:
            raise BACKUP.damaged(f"the path {quoted(path)} leads out of its place")
        *parents, name = path.split("/")
        with self._open_folder(parents) as folder:
            yield folder, name

    @contextmanager
    def _open_folder(self, names: list[str]) -> Iterator[int]:
        """Open a folder, a name at a time. Only one that existed may be a link, as to another disk."""
        start = self.root
        if names and names[0] in self._existing:
            start = self.root / names[0]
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

    def _write_file(self, member: Member, folder: int, name: str) -> None:
        fd = disk.new_file(folder, name)
        try:
            for chunk in member.chunks:
                disk.write_all(fd, chunk)
                self._on_bytes(len(chunk))
            _finish(fd, member.mode & ~_RUN_AS_OWNER, member.mtime_ns)
        finally:
            os.close(fd)


def _make_link(member: Member, folder: int, name: str) -> None:
    os.symlink(member.target, name, dir_fd=folder)
    with suppress(NotImplementedError):
        os.utime(name, ns=(member.mtime_ns, member.mtime_ns), dir_fd=folder, follow_symlinks=False)


def _finish(fd: int, mode: int, mtime_ns: int) -> None:
    os.fchmod(fd, mode)
    os.utime(fd, ns=(mtime_ns, mtime_ns))
    disk.sync_later(fd)
