"""The steps that every change is made of. Each is atomic and can be reversed, and none needs free space but an append.

The one that shows new content is in `put_step.py`.

`reverse` goes by what it finds on disk, so it serves after a kill too, and does nothing for a step that
was never taken. That holds only once the earlier steps that displace its `telltales` have been taken.
It destroys nothing that another program has written since.
"""

import base64
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from carrel import disk
from carrel.jail import Entry, Jail, Scope, kind_of, walk
from carrel.jail.letter_case import caseless


class Step:
    path: str

    def as_json(self) -> list[Any]:
        values = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return [type(self).__name__, values]

    def check(self, scope: Scope) -> None:
        """Refuse a step outside the caller's scope, whichever tool planned it."""
        scope.require_writable(self.path)

    def take(self, jail: Jail) -> None:
        raise NotImplementedError

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        """After a kill, a file with a later time than `since_ns` is another program's work."""
        raise NotImplementedError

    def folders(self) -> list[str]:
        """Those to sync afterwards."""
        return [os.path.dirname(self.path)]

    def telltales(self) -> list[str]:
        """The paths by which `reverse` tells whether it was taken, unless a hidden name or an inode tells."""
        return []

    def displaced(self) -> list[str]:
        """The paths that stand for something else afterwards."""
        return []


@dataclass(eq=False)
class Hidden(Step):
    """A hidden name for what is being staged, or is set aside. It is deleted at the end, either way."""

    path: str

    def check(self, scope: Scope) -> None:
        pass

    def take(self, jail: Jail) -> None:
        pass

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        with suppress(OSError), jail.parent_of(self.path) as at:  # `carrel doctor` finds what stays
            try:
                disk.remove_tree(at.folder, at.name)
            except PermissionError:  # a later step has made its folder read-only
                mode = stat.S_IMODE(os.fstat(at.folder).st_mode)
                os.fchmod(at.folder, mode | stat.S_IWUSR)
                try:
                    disk.remove_tree(at.folder, at.name)
                finally:
                    os.fchmod(at.folder, mode)

    def folders(self) -> list[str]:
        return []


@dataclass(eq=False)
class MakeFolder(Step):
    path: str

    def check(self, scope: Scope) -> None:
        scope.require_writable(self.path, new=True)

    def take(self, jail: Jail) -> None:
        with jail.parent_of(self.path) as location:
            os.mkdir(location.name, dir_fd=location.folder)

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        with suppress(OSError), jail.parent_of(self.path) as at:  # it stays if it has gained files
            os.rmdir(at.name, dir_fd=at.folder)

    def telltales(self) -> list[str]:
        return [self.path]


@dataclass(eq=False)
class SetAside(Step):
    """Move an entry to a hidden name beside its own."""

    path: str
    hidden: str
    stays: bool = False
    """In intents of release 0.2.0: the hidden name is a second link."""

    def take(self, jail: Jail) -> None:
        with jail.parent_of(self.path) as at:
            os.rename(at.name, os.path.basename(self.hidden), src_dir_fd=at.folder, dst_dir_fd=at.folder)

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        put_back(jail, self.hidden, self.path)

    def displaced(self) -> list[str]:
        return [self.path, self.hidden]


@dataclass(eq=False)
class Rename(Step):
    source: str
    path: str
    replaces: bool = False
    """In intents of release 0.2.0: what is at `path` has been set aside."""
    _parked_at: str | None = None
    """A passing name that Carrel chose, which the caller's scope need not allow."""

    @property
    def was_staged(self) -> bool:
        """In intents of release 0.2.0, new content was shown by this step too."""
        return os.path.basename(self.source).startswith(disk.TEMPORARY_PREFIX)

    @property
    def _is_respelling(self) -> bool:
        """Where a volume ignores case, the two names may be one."""
        return caseless(self.source) == caseless(self.path)

    def check(self, scope: Scope) -> None:
        for path in (self.source, self.path):
            if path != self._parked_at and not os.path.basename(path).startswith(disk.TEMPORARY_PREFIX):
                scope.require_writable(path)

    def take(self, jail: Jail) -> None:
        rename_exclusively(jail, self.source, self.path)

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        if since_ns is not None and not self.replaces and not self._is_respelling:
            clear_half_rename(jail, self.source, self.path)
        with existing(jail, self.source) as left, existing(jail, self.path) as arrived:
            if left or arrived is None:
                return
            if self.was_staged and since_ns is not None and _written_since(arrived, since_ns):
                return
            with suppress(FileNotFoundError), jail.parent_of(self.source) as source:
                disk.rename_new(arrived.folder, arrived.name, source.folder, source.name)

    def folders(self) -> list[str]:
        return [os.path.dirname(self.path), os.path.dirname(self.source)]

    def telltales(self) -> list[str]:
        return [self.source, self.path]

    def displaced(self) -> list[str]:
        return [self.source, self.path]


@dataclass(eq=False)
class SetFolderMode(Step):
    path: str
    mode: int
    old_mode: int

    def take(self, jail: Jail) -> None:
        self._set(jail, self.mode)

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        with existing(jail, self.path) as location:
            if location and location.kind == "directory":
                self._set(jail, self.old_mode)

    def folders(self) -> list[str]:
        return [self.path]

    def telltales(self) -> list[str]:
        return [self.path]

    def _set(self, jail: Jail, mode: int) -> None:
        with jail.folder_at(self.path) as at:
            os.fchmod(at.folder, mode)


@dataclass(eq=False)
class Append(Step):
    """In place, so that a program which has the file open goes on writing to it."""

    path: str
    size: int
    """Before the append."""
    addition: str
    """In base64, as the intent is JSON."""
    _fd: int = field(default=-1, repr=False)

    def take(self, jail: Jail) -> None:
        self.size = os.fstat(self._fd).st_size  # another program may have added to it meanwhile
        disk.write_all(self._fd, base64.b64decode(self.addition))
        disk.sync(self._fd)

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        if self._fd >= 0:  # which reaches the file under whatever name it has by now
            self._cut_off(self._fd)
            return
        with existing(jail, self.path) as location:
            if location is None or location.kind != "file" or location.lstat().st_nlink > 1:
                return
            with location.open_to_append() as file:
                self._cut_off(file.fd)

    def folders(self) -> list[str]:
        return []

    def telltales(self) -> list[str]:
        return [self.path]

    def _cut_off(self, fd: int) -> None:
        """Unless another program has written behind it."""
        addition = base64.b64decode(self.addition)
        tail = os.pread(fd, len(addition) + 1, self.size)
        if tail and addition.startswith(tail):
            os.ftruncate(fd, self.size)


def rename_exclusively(jail: Jail, source_path: str, path: str) -> None:
    with jail.parent_of(source_path) as source, jail.parent_of(path) as target:
        disk.rename_new(source.folder, source.name, target.folder, target.name)


def clear_half_rename(jail: Jail, source: str, path: str) -> None:
    """On NFS a rename first takes its new name, with a link or an empty folder. A kill can leave that behind."""
    with existing(jail, source) as left, existing(jail, path) as taken:
        if left is None or taken is None:
            return
        if left.kind == taken.kind == "directory":
            with suppress(OSError):  # it holds something
                os.rmdir(taken.name, dir_fd=taken.folder)
        elif os.path.samestat(left.lstat(), taken.lstat()):
            os.unlink(taken.name, dir_fd=taken.folder)


def put_back(jail: Jail, hidden: str, path: str) -> None:
    """Give what was set aside its name again. If another program has taken that, it goes beside it."""
    with existing(jail, hidden) as aside, existing(jail, path) as present:
        if aside is None or (present and os.path.samestat(aside.lstat(), present.lstat())):
            return
    with suppress(FileExistsError, FileNotFoundError):
        rename_exclusively(jail, hidden, path)
        return
    name = f"{os.path.basename(path)[:50]}.recovered-{secrets.token_hex(4)}"
    rename_exclusively(jail, hidden, os.path.join(os.path.dirname(hidden), name))


@contextmanager
def existing(jail: Jail, path: str) -> Iterator[Entry | None]:
    """This sees hidden names too."""
    with ExitStack() as stack:
        try:
            at = stack.enter_context(jail.parent_of(path))
            entry = Entry(at.folder, at.name, path, kind_of(os.lstat(at.name, dir_fd=at.folder)))
        except FileNotFoundError:
            entry = None
        yield entry


def _written_since(top: Entry, since_ns: int) -> bool:
    entries: Iterator[Entry] = walk(top) if top.kind == "directory" else iter([top])
    return any(entry.kind != "directory" and entry.lstat().st_mtime_ns > since_ns for entry in entries)
