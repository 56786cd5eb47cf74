"""The steps that every change is made of. Each is atomic and can be reversed, and none needs free space but an append.

`reverse` goes by what it finds on disk, so it serves after a kill too, and does nothing for a step that
was never taken. It destroys nothing that another program has written since.
"""

import base64
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from carrel import disk
from carrel.jail import Entry, Jail, Scope, kind_of, walk


class Step:
    path: str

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


@dataclass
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


@dataclass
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


@dataclass
class SetAside(Step):
    """Give an entry a hidden name beside its own. If it `stays`, a rename can then replace it atomically."""

    path: str
    hidden: str
    stays: bool = False

    def take(self, jail: Jail) -> None:
        with jail.parent_of(self.path) as location:
            names, folder = (location.name, os.path.basename(self.hidden)), location.folder
            if self.stays:
                os.link(*names, src_dir_fd=folder, dst_dir_fd=folder, follow_symlinks=False)
            else:
                os.rename(*names, src_dir_fd=folder, dst_dir_fd=folder)

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        with _existing(jail, self.hidden) as aside, _existing(jail, self.path) as present:
            if aside is None or (present and os.path.samestat(aside.lstat(), present.lstat())):
                return
            name = os.path.basename(self.path)
            if present:
                name = f"{name[:50]}.recovered-{secrets.token_hex(4)}"
            disk.rename_new(aside.folder, aside.name, aside.folder, name)


@dataclass
class Rename(Step):
    source: str
    path: str
    replaces: bool = False
    """What is at `path` has been set aside."""

    @property
    def was_staged(self) -> bool:
        return os.path.basename(self.source).startswith(disk.TEMPORARY_PREFIX)

    def check(self, scope: Scope) -> None:
        if not self.was_staged:
            scope.require_writable(self.source)
        scope.require_writable(self.path, new=self.was_staged and not self.replaces)

    def take(self, jail: Jail) -> None:
        with jail.parent_of(self.source) as source, jail.parent_of(self.path) as target:
            if self.replaces:
                os.rename(source.name, target.name, src_dir_fd=source.folder, dst_dir_fd=target.folder)
            else:
                disk.rename_new(source.folder, source.name, target.folder, target.name)

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        with _existing(jail, self.source) as left, _existing(jail, self.path) as arrived:
            if left or arrived is None:
                return
            if self.was_staged and since_ns is not None and _written_since(arrived, since_ns):
                return
            with suppress(FileNotFoundError), jail.parent_of(self.source) as source:
                disk.rename_new(arrived.folder, arrived.name, source.folder, source.name)

    def folders(self) -> list[str]:
        return [os.path.dirname(self.path), os.path.dirname(self.source)]


@dataclass
class SetFolderMode(Step):
    path: str
    mode: int
    old_mode: int

    def take(self, jail: Jail) -> None:
        self._set(jail, self.mode)

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        with _existing(jail, self.path) as location:
            if location and location.kind == "directory":
                self._set(jail, self.old_mode)

    def folders(self) -> list[str]:
        return [self.path]

    def _set(self, jail: Jail, mode: int) -> None:
        with jail.folder_at(self.path) as at:
            os.fchmod(at.folder, mode)


@dataclass
class Append(Step):
    """In place, so that a program which has the file open goes on writing to it."""

    path: str
    size: int
    """Before the append."""
    addition: str
    """In base64, as the intent is JSON."""

    def take(self, jail: Jail) -> None:
        with jail.locate_exactly(self.path) as location, location.open_to_append() as file:
            disk.write_all(file.fd, base64.b64decode(self.addition))
            disk.sync(file.fd)

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        with _existing(jail, self.path) as location:
            if location is None or location.kind != "file" or location.lstat().st_nlink > 1:
                return
            with location.open_to_append() as file:
                addition = base64.b64decode(self.addition)
                tail = os.pread(file.fd, len(addition) + 1, self.size)
                if tail and addition.startswith(tail):
                    os.ftruncate(file.fd, self.size)

    def folders(self) -> list[str]:
        return []


STEPS = {step.__name__: step for step in (Hidden, MakeFolder, SetAside, Rename, SetFolderMode, Append)}
"""By their names in an intent, which a later release must still read."""


@contextmanager
def _existing(jail: Jail, path: str) -> Iterator[Entry | None]:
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
