"""The steps on disk that every change is made of. `Put`, which gives new content its name, is in `put_step.py`.

Each step is atomic and can be reversed, and only an append needs free space. A delete, for example, is a
`SetAside`: the file is renamed to a hidden name, which is deleted only after the commit.

`reverse` goes by what it finds on disk. So it works after a kill too, and does nothing for a step that was never
taken. That holds only once the earlier steps that displace its `evidence_paths` have been taken, which
`transaction.py` sees to. It destroys nothing that another program has written since.

Intents store each step's class name and public fields, so these cannot be renamed.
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

_RECOVERED_NAME_CHARS = 50  # of the file's own name, which leaves room for the suffix


class Step:
    """One reversible action on disk."""

    path: str

    def as_json(self) -> list[Any]:
        """The step as a line of an intent. Fields whose names start with `_` are not stored."""
        values = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return [type(self).__name__, values]

    def check(self, scope: Scope) -> None:
        """Refuse a step outside the caller's scope, whichever tool planned it."""
        scope.require_writable(self.path)

    def take(self, jail: Jail) -> None:
        """Carry the step out."""
        raise NotImplementedError

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        """Take the step back, if it was taken.

        `since_ns` is given only after a kill. A file with a later time is then another program's work.
        """
        raise NotImplementedError

    def folders(self) -> list[str]:
        """The folders to sync once the step has been taken or reversed."""
        return [os.path.dirname(self.path)]

    def evidence_paths(self) -> list[str]:
        """The paths by which `reverse` tells whether the step was taken, unless a hidden name or an inode tells."""
        return []

    def displaced(self) -> list[str]:
        """The paths that stand for something else once the step has been taken."""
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
        delete_hidden(jail, self.path)

    def folders(self) -> list[str]:
        return []


@dataclass(eq=False)
class MakeFolder(Step):
    """Make an empty folder, for something that is moved into it."""

    path: str

    def check(self, scope: Scope) -> None:
        scope.require_writable(self.path, new=True)

    def take(self, jail: Jail) -> None:
        with jail.parent_of(self.path) as parent:
            os.mkdir(parent.name, dir_fd=parent.folder)

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        with suppress(OSError), jail.parent_of(self.path) as parent:  # it stays if it has gained files
            os.rmdir(parent.name, dir_fd=parent.folder)

    def evidence_paths(self) -> list[str]:
        return [self.path]


@dataclass(eq=False)
class SetAside(Step):
    """Move an entry to a hidden name beside its own."""

    path: str
    hidden: str
    stays: bool = False
    """In intents of release 0.2.0: the hidden name is a second link."""

    def take(self, jail: Jail) -> None:
        with jail.parent_of(self.path) as parent:
            os.rename(
                parent.name, os.path.basename(self.hidden), src_dir_fd=parent.folder, dst_dir_fd=parent.folder
            )

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        put_back(jail, self.hidden, self.path)

    def displaced(self) -> list[str]:
        return [self.path, self.hidden]


@dataclass(eq=False)
class Rename(Step):
    """Rename `source` to `path`, which must be free."""

    source: str
    path: str
    replaces: bool = False
    """In intents of release 0.2.0: what is at `path` has been set aside."""
    _parked_at: str | None = None
    """A passing name that Carrel chose, which the caller's scope need not allow."""

    @property
    def was_staged(self) -> bool:
        """Whether the source is a hidden name. In intents of release 0.2.0, this step published new content too."""
        return os.path.basename(self.source).startswith(disk.TEMPORARY_PREFIX)

    @property
    def _is_respelling(self) -> bool:
        """Whether the two names differ only in case. Where a volume ignores case, they are one name."""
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
        with entry_if_exists(jail, self.source) as left, entry_if_exists(jail, self.path) as arrived:
            if left or arrived is None:
                return
            if self.was_staged and since_ns is not None and _written_since(arrived, since_ns):
                return
            with suppress(FileNotFoundError), jail.parent_of(self.source) as source:
                disk.rename_new(arrived.folder, arrived.name, source.folder, source.name)

    def folders(self) -> list[str]:
        return [os.path.dirname(self.path), os.path.dirname(self.source)]

    def evidence_paths(self) -> list[str]:
        return [self.source, self.path]

    def displaced(self) -> list[str]:
        return [self.source, self.path]


@dataclass(eq=False)
class SetFolderMode(Step):
    """Change a folder's permissions."""

    path: str
    mode: int
    old_mode: int

    def take(self, jail: Jail) -> None:
        self._set(jail, self.mode)

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        with entry_if_exists(jail, self.path) as location:
            if location and location.kind == "directory":
                self._set(jail, self.old_mode)

    def folders(self) -> list[str]:
        return [self.path]

    def evidence_paths(self) -> list[str]:
        return [self.path]

    def _set(self, jail: Jail, mode: int) -> None:
        with jail.folder_at(self.path) as opened:
            os.fchmod(opened.folder, mode)


@dataclass(eq=False)
class Append(Step):
    """Add to a file in place, so that a program which has it open goes on writing to the same file."""

    path: str
    size: int
    """The file's size before the append."""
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
        with entry_if_exists(jail, self.path) as location:
            if location is None or location.kind != "file" or location.lstat().st_nlink > 1:
                return
            with location.open_to_append() as file:
                self._cut_off(file.fd)

    def folders(self) -> list[str]:
        return []

    def evidence_paths(self) -> list[str]:
        return [self.path]

    def _cut_off(self, fd: int) -> None:
        """Remove the addition, or the part of it that was written, unless another program has written behind it."""
        addition = base64.b64decode(self.addition)
        tail = os.pread(fd, len(addition) + 1, self.size)
        if tail and addition.startswith(tail):
            os.ftruncate(fd, self.size)


def delete_hidden(jail: Jail, path: str) -> None:
    """Delete whatever has a hidden name. A failure is ignored: `carrel doctor` finds what stays."""
    with suppress(OSError), jail.parent_of(path) as parent:
        try:
            disk.remove_tree(parent.folder, parent.name)
        except PermissionError:  # a later step has made its folder read-only
            mode = stat.S_IMODE(os.fstat(parent.folder).st_mode)
            os.fchmod(parent.folder, mode | stat.S_IWUSR)
            try:
                disk.remove_tree(parent.folder, parent.name)
            finally:
                os.fchmod(parent.folder, mode)


def rename_exclusively(jail: Jail, source_path: str, path: str) -> None:
    """Rename, or raise `FileExistsError` if the new name is taken."""
    with jail.parent_of(source_path) as source, jail.parent_of(path) as target:
        disk.rename_new(source.folder, source.name, target.folder, target.name)


def clear_half_rename(jail: Jail, source: str, path: str) -> None:
    """Remove what a rename that was killed halfway has left at its new name.

    On NFS a rename first claims that name, with a hard link or an empty folder.
    """
    with entry_if_exists(jail, source) as left, entry_if_exists(jail, path) as taken:
        if left is None or taken is None:
            return
        if left.kind == taken.kind == "directory":
            with suppress(OSError):  # it holds something
                os.rmdir(taken.name, dir_fd=taken.folder)
        elif os.path.samestat(left.lstat(), taken.lstat()):
            os.unlink(taken.name, dir_fd=taken.folder)


def put_back(jail: Jail, hidden: str, path: str) -> None:
    """Give what was set aside its name again. If another program has taken that, it goes beside it."""
    with entry_if_exists(jail, hidden) as aside, entry_if_exists(jail, path) as present:
        if aside is None or (present and os.path.samestat(aside.lstat(), present.lstat())):
            return
    with suppress(FileExistsError, FileNotFoundError):
        rename_exclusively(jail, hidden, path)
        return
    name = f"{os.path.basename(path)[:_RECOVERED_NAME_CHARS]}.recovered-{secrets.token_hex(4)}"
    rename_exclusively(jail, hidden, os.path.join(os.path.dirname(hidden), name))


@contextmanager
def entry_if_exists(jail: Jail, path: str) -> Iterator[Entry | None]:
    """The entry at a path, or None. Unlike the jail's resolver, this sees hidden names too."""
    with ExitStack() as stack:
        try:
            parent = stack.enter_context(jail.parent_of(path))
            entry = Entry(
                parent.folder, parent.name, path, kind_of(os.lstat(parent.name, dir_fd=parent.folder))
            )
        except FileNotFoundError:
            entry = None
        yield entry


def _written_since(top: Entry, since_ns: int) -> bool:
    entries: Iterator[Entry] = walk(top) if top.kind == "directory" else iter([top])
    return any(entry.kind != "directory" and entry.lstat().st_mtime_ns > since_ns for entry in entries)
