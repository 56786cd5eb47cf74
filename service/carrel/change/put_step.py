"""`Put`, the step that gives staged content its real name, in place of whatever is there.

The old file is never destroyed. Where the system can exchange two names in one call, the two files swap, and the
old one ends up with the hidden name. Elsewhere, as on NFS, three calls give the same result:

    link(path, aside);  rename(hidden, path);  rename(aside, hidden)

A kill may come between any two of them, and `Put.reverse` handles each case. `steps.py` has the other steps.
"""

import errno
import itertools
import os
from contextlib import suppress
from dataclasses import dataclass

from carrel import disk
from carrel.change.steps import (
    Step,
    clear_half_rename,
    delete_hidden,
    entry_if_exists,
    put_back,
    rename_exclusively,
)
from carrel.jail import Entry, Jail, Scope, walk
from carrel.jail.locations import Parent


class NoHardLinksError(Exception):
    """The filesystem, or a file's owner, allows neither an exchange nor a hard link."""


@dataclass(eq=False)
class Put(Step):
    """Rename `hidden` to `path`. If it `replaces` something, that has the hidden name afterwards."""

    hidden: str
    path: str
    inode: int
    """That of the file being put, by which `reverse` tells it from the old one."""
    seal: int | None
    """A checksum of new content's status (see `checksum_part`), which shows whether another program has written to it.

    None for a file that is only moved. Intents store the field under this name.
    """
    replaces: bool
    _has_other_names: bool = False
    """It is a hard link, so what it replaces may have the same inode."""
    _expects_a_free_name: bool = False
    """It `replaces` only what another program may have made since the plan looked."""
    _may_leave_a_gap: bool = False
    _found_a_free_name: bool = False
    _has_left_no_aside: bool = False

    @property
    def aside(self) -> str:
        """A second hidden name, for where the two cannot be exchanged. It is the first one spelled backwards."""
        folder, name = os.path.split(self.hidden)
        return os.path.join(folder, disk.TEMPORARY_PREFIX + name.removeprefix(disk.TEMPORARY_PREFIX)[::-1])

    def check(self, scope: Scope) -> None:
        scope.require_writable(self.path, new=not self.replaces)

    def hidden_names(self) -> list[str]:
        """The hidden names that may be left once the step has been taken."""
        if not self.replaces or self._found_a_free_name:
            return []
        return [self.hidden] if self._has_left_no_aside else [self.hidden, self.aside]

    def allow_a_gap(self) -> None:
        """Let the step work without hard links. The name is then empty for a moment."""
        self._may_leave_a_gap = True

    def take(self, jail: Jail) -> None:
        with jail.parent_of(self.hidden) as new, jail.parent_of(self.path) as target:
            if self.seal is None:  # another program may have saved it since it was planned on
                self.inode = os.lstat(new.name, dir_fd=new.folder).st_ino
            if self.replaces and not self._expects_a_free_name:
                with suppress(FileNotFoundError):
                    self._replace(new, target)
                    return
            try:
                disk.rename_new(new.folder, new.name, target.folder, target.name)
            except FileExistsError:
                if not self.replaces:
                    raise
                with suppress(FileNotFoundError):
                    self._replace(new, target)
                    return
                disk.rename_new(new.folder, new.name, target.folder, target.name)  # it has gone again
            self._found_a_free_name = True

    def _replace(self, new: Parent, target: Parent) -> None:
        if disk.exchange(new.folder, new.name, target.folder, target.name):
            self._has_left_no_aside = True
            return
        aside = os.path.basename(self.aside)
        if self._may_leave_a_gap:
            os.rename(target.name, aside, src_dir_fd=target.folder, dst_dir_fd=new.folder)
        else:
            _link(target, new.folder, aside)
        os.rename(new.name, target.name, src_dir_fd=new.folder, dst_dir_fd=target.folder)
        # This does nothing between two links to one file, which leaves `aside` to be deleted at the end.
        os.rename(aside, new.name, src_dir_fd=new.folder, dst_dir_fd=new.folder)
        self._has_left_no_aside = self.seal is not None  # new content is no link to the old

    def reverse(self, jail: Jail, since_ns: int | None) -> None:
        if since_ns is not None and self.seal is not None:
            clear_half_rename(jail, self.hidden, self.path)
        # If the old file has the hidden name, move it on to `aside`.
        with entry_if_exists(jail, self.hidden) as hidden, entry_if_exists(jail, self.aside) as aside:
            if hidden and not aside and not self._is_ours(hidden):
                rename_exclusively(jail, self.hidden, self.aside)
        # If the new file has the real name, hide it again.
        with entry_if_exists(jail, self.path) as present, entry_if_exists(jail, self.hidden) as hidden:
            if present and not hidden and self._is_ours(present):
                rename_exclusively(jail, self.path, self.hidden)
        with entry_if_exists(jail, self.hidden) as hidden:
            if hidden and not self._is_ours(hidden):  # another program saved it at the last moment
                put_back(jail, self.hidden, self.path)
        # Give the old file its name back.
        put_back(jail, self.aside, self.path)
        delete_hidden(jail, self.aside)

    def folders(self) -> list[str]:
        return [os.path.dirname(self.path), os.path.dirname(self.hidden)]

    def evidence_paths(self) -> list[str]:
        if self._has_other_names:
            return [self.hidden]
        return [] if self.replaces else [self.path]

    def displaced(self) -> list[str]:
        return [self.path]

    def _is_ours(self, entry: Entry) -> bool:
        """Whether an entry is what this step puts, and no other program has changed it."""
        if entry.lstat().st_ino != self.inode:
            return False
        return self.seal is None or self.seal == _checksum_of_all(entry)


def checksum_part(status: os.stat_result | None) -> int:
    """What one file adds to a `Put`'s checksum or, for None, what a folder adds.

    The checksum is the sum over all that is put, so it changes when anything is written, added or removed.
    """
    return 1 if status is None else status.st_ino + status.st_size + status.st_mtime_ns


def _checksum_of_all(top: Entry) -> int:
    inside = walk(top) if top.kind == "directory" else ()
    checksum = 0
    for entry in itertools.chain([top], inside):
        status = None if entry.kind == "directory" else entry.lstat()
        checksum += checksum_part(status)
    return checksum


def _link(source: Parent, folder: int, name: str) -> None:
    try:
        os.link(source.name, name, src_dir_fd=source.folder, dst_dir_fd=folder, follow_symlinks=False)
    except OSError as error:
        if error.errno in (errno.EPERM, errno.ENOTSUP, errno.EMLINK, errno.ENOSYS):
            raise NoHardLinksError from error
        raise
