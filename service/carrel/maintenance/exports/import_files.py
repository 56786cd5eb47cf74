"""Unpacking an export's files into a draft, which holds the export to the sizes that it has declared."""

import os
import stat

from carrel import disk, disk_reserve
from carrel.change.quota import Usage
from carrel.container import Member
from carrel.errors import quoted
from carrel.files.states import State
from carrel.jail import path_syntax
from carrel.maintenance.exports import links, records
from carrel.maintenance.exports.content_index import ContentIndex
from carrel.maintenance.exports.records import Sizes, damaged
from carrel.settings import Settings
from carrel.workspaces.tree_copy import ROOT, TreeWriter

_LATEST_NS = (1 << 63) - 1


class ImportedFiles:
    """Give it each member with `add`, and then call `finish`."""

    def __init__(self, settings: Settings, writer: TreeWriter, sizes: Sizes, index: ContentIndex) -> None:
        self._settings = settings
        self._writer = writer
        self._index = index
        self._declared = Usage(sizes.bytes, sizes.files, sizes.folders)
        self._usage = Usage()
        self._paths: set[str] = set()
        self._folders: dict[str, Member] = {}

    def add(self, member: Member) -> None:
        path = self._checked_path(member.name)
        state = State(member.type, size=member.size)
        self._usage = self._usage.plus(Usage.of([state]))
        if min(self._declared.minus(self._usage)) < 0:
            raise damaged("it holds more than its header says")
        if member.type == "directory":
            self._writer.make_folder(path, 0o700)
            self._folders[path] = member._replace(chunks=())
        elif member.type == "symlink":
            self._make_link(path, member.target)
        else:
            self._write_file(path, member)
        self._paths.add(path)

    def finish(self) -> None:
        """Make the files durable."""
        if self._usage != self._declared:
            raise damaged("it holds less than its header says")
        self._writer.finish(self._finish_folder)

    def _checked_path(self, name: str) -> str:
        top, _, path = name.partition("/")
        try:
            records.check_path(path)
        except ValueError as error:
            raise damaged(str(error)) from None
        path_syntax.check_text(path, self._settings)
        path_syntax.check_depth(path.count("/") + 1, self._settings)
        folder = os.path.dirname(path)
        if top != records.FILES or path in self._paths or (folder and folder not in self._folders):
            raise damaged(f"{quoted(name)} is out of place")
        return path

    def _make_link(self, path: str, target: str) -> None:
        if not links.stays_inside(path, target):
            raise damaged(f"the link {quoted(path)} leads out of the workspace")
        self._writer.make_link(path, target)
        self._index.add_bytes(os.fsencode(target))  # history knows a link only by its target's digest

    def _write_file(self, path: str, member: Member) -> None:
        with self._writer.new_file(path) as fd:
            for chunk in member.chunks:
                disk_reserve.require_room(fd, len(chunk))
                disk.write_all(fd, chunk)
            _set_attributes(fd, member, stat.S_IRUSR)

    def _finish_folder(self, path: str, fd: int) -> None:
        if path != ROOT:
            inherited = os.fstat(fd).st_mode & stat.S_ISGID
            _set_attributes(fd, self._folders[path], stat.S_IRUSR | stat.S_IXUSR | inherited)


def _set_attributes(fd: int, member: Member, added_mode: int) -> None:
    os.fchmod(fd, member.mode & 0o777 | added_mode)
    modified_ns = min(max(member.mtime_ns, -_LATEST_NS), _LATEST_NS)
    os.utime(fd, ns=(modified_ns, modified_ns))
