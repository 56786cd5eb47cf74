"""Staging: writing a plan's new content under hidden names, before any of it is visible.

A file is staged in the folder where it belongs, and a new folder is staged whole, with all that it holds. One
rename (`put_step.py`) then makes each of them appear complete.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from carrel import disk
from carrel.change.plan import Plan
from carrel.change.plan_nodes import NewContent, Node
from carrel.change.put_step import checksum_part
from carrel.files.states import FOLDER, State, file_state, folder_state
from carrel.files.versions import content_digest

_MOST_UNSYNCED = 64  # each holds a descriptor


class Staged(NamedTuple):
    """A file, link or folder that has been written under a hidden name."""

    name: str
    """The hidden name, in the folder where it was staged."""
    inode: int
    checksum: int
    """See `put_step.checksum_part`."""
    states: dict[Node, State]
    """What was written, for its node and each one inside it."""


class Stager:
    """Stages the nodes of one plan. What it has staged is durable after `sync`. Close it in any case."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._unsynced: list[int] = []
        self._checksum = 0
        self._inodes: dict[Node, int] = {}
        """Of the files that have been written."""

    def stage(self, top: Node, folder: str, *, is_edit: bool) -> Staged:
        """Stage a file or link, or a new folder with all that it holds, in this folder on disk."""
        hidden = self._plan.recorder.transaction.hidden_in(folder)
        self._checksum = 0
        with self._plan.jail.parent_of(hidden) as parent:
            states = {top: self._create(parent.folder, parent.name, top, is_edit=is_edit)}
            if top.kind == "directory":
                states |= self._fill_folder(parent.folder, parent.name, top)
            inode = self._inodes.get(top) or os.lstat(parent.name, dir_fd=parent.folder).st_ino
        return Staged(parent.name, inode, self._checksum, states)

    def take_over(self, node: Node, draft: disk.Draft) -> Staged:
        """Use an upload's draft, which lies in the workspace's root, as a node's staged file."""
        self._checksum = 0
        state = self._finish_file(draft.fd, node, self._plan.state_of(node).digest or "", is_edit=False)
        name = draft.give_up()
        self._plan.recorder.transaction.adopt_hidden(name)
        return Staged(name, self._inodes[node], self._checksum, {node: state})

    def sync(self) -> None:
        with closing(self):
            for fd in self._unsynced:
                disk.sync(fd)

    def close(self) -> None:
        while self._unsynced:
            os.close(self._unsynced.pop())

    def _fill_folder(self, parent: int, name: str, top: Node) -> dict[Node, State]:
        """Create all that the new folder `top` holds, and give the folders their modes."""
        states: dict[Node, State] = {}
        folders = [("", top)]
        with self._plan.jail.below(parent, name) as inside:
            for path, node in self._plan.walk(top):
                if node is not top:
                    with inside.parent_of(path) as opened:
                        states[node] = self._create(opened.folder, opened.name, node, is_edit=False)
                    if node.kind == "directory":
                        folders.append((path, node))
            for path, node in reversed(folders):  # last, since a folder's mode may forbid filling it
                with inside.folder_at(path) as opened:
                    if node.wanted and node.wanted.mode is not None:
                        os.fchmod(opened.folder, node.wanted.mode)
                    states[node] = folder_state(os.fstat(opened.folder))
                    self._sync_later(os.dup(opened.folder))
        return states

    def _create(self, folder: int, name: str, node: Node, *, is_edit: bool) -> State:
        wanted = node.wanted or FOLDER
        if node.kind == "directory":
            os.mkdir(name, 0o777 if wanted.mode is None else 0o700, dir_fd=folder)
            self._checksum += checksum_part(None)
            return wanted
        content = self._plan.content_of(node)
        if node.kind == "symlink":
            target = b"".join(content.pieces())
            os.symlink(target, name, dir_fd=folder)
            self._checksum += checksum_part(os.lstat(name, dir_fd=folder))
            self._plan.recorder.content_writer.offer(content_digest([target]), [target], len(target))
            return wanted
        if content.draft:
            content.draft.rename(name, folder, replace=False)
            return self._finish_file(content.draft.fd, node, wanted.digest or "", is_edit=False)
        fd = os.open(
            name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666 if wanted.mode is None else 0o600, dir_fd=folder
        )
        self._sync_later(fd)
        digest = self._write(fd, content, wanted)
        disk.start_writing(fd)
        return self._finish_file(fd, node, digest, is_edit=is_edit)

    def _write(self, fd: int, content: NewContent, wanted: State) -> str:
        """Write content to a file, and return its digest. Only content in memory is sure to be as planned."""
        if content.data is not None and wanted.digest:
            disk.write_all(fd, content.data)
            return wanted.digest
        return content_digest(self._write_each(fd, content.pieces(), wanted.size))

    def _write_each(self, fd: int, pieces: Iterable[bytes], admitted: int) -> Iterator[bytes]:
        """Write the pieces. What goes beyond the `admitted` bytes must first find room in the quota.

        A file may have grown since its copy was planned, and an imported history may understate a version's size.
        """
        size = 0
        for piece in pieces:
            size += len(piece)
            if size > admitted:
                self._plan.admit(size - admitted, files=0, staged=0)
                admitted = size
            disk.write_all(fd, piece)
            yield piece

    def _finish_file(self, fd: int, node: Node, digest: str, *, is_edit: bool) -> State:
        """Set a written file's mode and time, have history keep its content, and return its state."""
        if node.wanted and node.wanted.mode is not None:
            os.fchmod(fd, node.wanted.mode)
        if node.content and node.content.modified_ns is not None:
            os.utime(fd, ns=(node.content.modified_ns, node.content.modified_ns))
        status = os.fstat(fd)
        self._inodes[node] = status.st_ino
        self._checksum += checksum_part(status)
        if node.content and not node.content.is_kept_elsewhere:
            self._plan.recorder.keep_new(digest, fd, status.st_size, node.data, is_edit=is_edit)
        return file_state(status, digest)

    def _sync_later(self, fd: int) -> None:
        """Take over a descriptor, to sync and close it with the others. It stays open at least until the next
        call.
        """
        try:
            if len(self._unsynced) >= _MOST_UNSYNCED:
                self.sync()
        finally:
            self._unsynced.append(fd)
