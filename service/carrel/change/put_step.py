"""The step that shows new content, in place of what is there. The old is never destroyed, but takes its hidden name."""

import errno
import itertools
import os
from contextlib import suppress
from dataclasses import dataclass

from carrel import disk
from carrel.change.steps import Hidden, Step, clear_half_rename, existing, put_back, rename_exclusively
from carrel.jail import Entry, Jail, Scope, walk
from carrel.jail.locations import Parent


class NoHardLinksError(Exception):
    """The filesystem, or a file's owner, allows neither an exchange nor a hard link."""


@dataclass(eq=False)
class Put(Step):
    """Show what has a hidden name. If it `replaces` something, that has the hidden name afterwards."""

    hidden: str
    path: str
    inode: int
    seal: int | None
    """For new content, by which another program's writes to it are told. None for a file that is only moved."""
    replaces: bool
    _has_other_names: bool = False
    """It is a hard link, so what it replaces may have the same inode."""
    _may_leave_a_gap: bool = False
    _was_exchanged: bool = False

    @property
    def aside(self) -> str:
        """A second hidden name, for where the two cannot be exchanged."""
        folder, name = os.path.split(self.hidden)
        return os.path.join(folder, disk.TEMPORARY_PREFIX + name.removeprefix(disk.TEMPORARY_PREFIX)[::-1])

    def check(self, scope: Scope) -> None:
        scope.require_writable(self.path, new=not self.replaces)

    def hidden_names(self) -> list[str]:
        """Those that may be left once it has been taken."""
        if not self.replaces:
            return []
        return [self.hidden] if self._was_exchanged else [self.hidden, self.aside]

    def allow_a_gap(self) -> None:
        """Without hard links, the name is empty for a moment."""
        self._may_leave_a_gap = True

    def take(self, jail: Jail) -> None:
        with jail.parent_of(self.hidden) as new, jail.parent_of(self.path) as target:
            if self.seal is None:  # another program may have saved it since it was planned on
                self.inode = os.lstat(new.name, dir_fd=new.folder).st_ino
            if self.replaces:
                with suppress(FileNotFoundError):
                    self._replace(new, target)
                    return
            try:
                disk.rename_new(new.folder, new.name, target.folder, target.name)
            except FileExistsError:
                if not self.replaces:
                    raise
                self._replace(new, target)

    def _replace(self, new: Parent, target: Parent) -> None:
        self._was_exchanged = disk.exchange(new.folder, new.name, target.folder, target.name)
        if self._was_exchanged:
            return
        aside = os.path.basename(self.aside)
        if self._may_leave_a_gap:
            os.rename(target.name, aside, src_dir_fd=target.folder, dst_dir_fd=new.folder)
        else:
            _link(target, new.folder, aside)
        os.rename(new.name, target.name, src_dir_fd=new.folder, dst_dir_fd=target.folder)
        # This does nothing between two links to one file, which leaves `aside` to be deleted at the end.
        os.rename(aside, new.name, src_dir_fd=new.folder, dst_dir_fd=new.folder)

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        if since_ns is not None and self.seal is not None:
            clear_half_rename(jail, self.hidden, self.path)
        with existing(jail, self.hidden) as hidden, existing(jail, self.aside) as aside:
            if hidden and not aside and not self._is_ours(hidden):
                rename_exclusively(jail, self.hidden, self.aside)
        with existing(jail, self.path) as present, existing(jail, self.hidden) as hidden:
            if present and not hidden and self._is_ours(present):
                rename_exclusively(jail, self.path, self.hidden)
        with existing(jail, self.hidden) as hidden:
            if hidden and not self._is_ours(hidden):  # another program saved it at the last moment
                put_back(jail, self.hidden, self.path)
        put_back(jail, self.aside, self.path)
        Hidden(self.aside).reverse(jail, None)

    def folders(self) -> list[str]:
        return [os.path.dirname(self.path), os.path.dirname(self.hidden)]

    def telltales(self) -> list[str]:
        if self._has_other_names:
            return [self.hidden]
        return [] if self.replaces else [self.path]

    def displaced(self) -> list[str]:
        return [self.path]

    def _is_ours(self, entry: Entry) -> bool:
        if entry.lstat().st_ino != self.inode:
            return False
        return self.seal is None or self.seal == _seal_of_all(entry)


def seal_of(status: os.stat_result | None) -> int:
    """A file's part of a seal or, for None, a folder's. The sum changes when anything is written, added or removed."""
    return 1 if status is None else status.st_ino + status.st_size + status.st_mtime_ns


def _seal_of_all(top: Entry) -> int:
    entries = itertools.chain([top], walk(top) if top.kind == "directory" else ())
    return sum(seal_of(None if entry.kind == "directory" else entry.lstat()) for entry in entries)


def _link(source: Parent, folder: int, name: str) -> None:
    try:
        os.link(source.name, name, src_dir_fd=source.folder, dst_dir_fd=folder, follow_symlinks=False)
    except OSError as error:
        if error.errno in (errno.EPERM, errno.ENOTSUP, errno.EMLINK, errno.ENOSYS):
            raise NoHardLinksError from error
        raise
