"""Writing a plan's new content under hidden names, so that one rename can show each file or new folder."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from carrel import disk
from carrel.change.plan import Plan
from carrel.change.plan_nodes import Content, Node
from carrel.change.put_step import seal_of
from carrel.files.states import FOLDER, State, file_state, folder_state
from carrel.files.versions import content_digest

_MOST_UNSYNCED = 64  # each holds a descriptor


class Staged(NamedTuple):
    name: str
    """Hidden, and in the folder that it was asked to be in."""
    inode: int
    seal: int
    states: dict[Node, State]


class Stager:
    """Close it. What it has staged is durable after `sync`."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._unsynced: list[int] = []
        self._seal = 0

    def stage(self, top: Node, folder: str, *, is_edit: bool) -> Staged:
        """A file or link, or a new folder with all that it holds, within this folder on disk."""
        hidden = self._plan.journal.transaction.hidden_in(folder)
        self._seal = 0
        with self._plan.jail.parent_of(hidden) as at:
            states = {top: self._make(at.folder, at.name, top, is_edit=is_edit)}
            if top.kind == "directory":
                states |= self._fill(at.folder, at.name, top)
            inode = os.lstat(at.name, dir_fd=at.folder).st_ino
        return Staged(at.name, inode, self._seal, states)

    def take_over(self, node: Node, draft: disk.Draft) -> Staged:
        """An upload, which lies in the workspace's root."""
        self._seal = 0
        state = self._finish_file(draft.fd, node, self._plan.state_of(node).digest or "", is_edit=False)
        name = draft.give_up()
        self._plan.journal.transaction.adopt_hidden(name)
        return Staged(name, os.fstat(draft.fd).st_ino, self._seal, {node: state})

    def sync(self) -> None:
        with closing(self):
            for fd in self._unsynced:
                disk.sync(fd)

    def close(self) -> None:
        while self._unsynced:
            os.close(self._unsynced.pop())

    def _fill(self, parent: int, name: str, top: Node) -> dict[Node, State]:
        states: dict[Node, State] = {}
        folders = [("", top)]
        with self._plan.jail.below(parent, name) as inside:
            for path, node in self._plan.walk(top):
                if node is not top:
                    with inside.parent_of(path) as at:
                        states[node] = self._make(at.folder, at.name, node, is_edit=False)
                    if node.kind == "directory":
                        folders.append((path, node))
            for path, node in reversed(folders):  # last, since a folder's mode may forbid filling it
                with inside.folder_at(path) as at:
                    if node.wanted and node.wanted.mode is not None:
                        os.fchmod(at.folder, node.wanted.mode)
                    states[node] = folder_state(os.fstat(at.folder))
                    self._sync_later(os.dup(at.folder))
        return states

    def _make(self, folder: int, name: str, node: Node, *, is_edit: bool) -> State:
        wanted = node.wanted or FOLDER
        if node.kind == "directory":
            os.mkdir(name, 0o777 if wanted.mode is None else 0o700, dir_fd=folder)
            self._seal += seal_of(None)
            return wanted
        content = self._plan.content_of(node)
        if node.kind == "symlink":
            target = b"".join(content.pieces())
            os.symlink(target, name, dir_fd=folder)
            self._seal += seal_of(os.lstat(name, dir_fd=folder))
            self._plan.journal.keeper.offer(content_digest([target]), [target], len(target))
            return wanted
        if content.draft:
            content.draft.rename(name, folder, replace=False)
            return self._finish_file(content.draft.fd, node, wanted.digest or "", is_edit=False)
        fd = os.open(
            name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666 if wanted.mode is None else 0o600, dir_fd=folder
        )
        self._sync_later(fd)
        digest = _write(fd, content, wanted.digest)
        disk.start_writing(fd)
        return self._finish_file(fd, node, digest, is_edit=is_edit)

    def _finish_file(self, fd: int, node: Node, digest: str, *, is_edit: bool) -> State:
        if node.wanted and node.wanted.mode is not None:
            os.fchmod(fd, node.wanted.mode)
        if node.content and node.content.modified_ns is not None:
            os.utime(fd, ns=(node.content.modified_ns, node.content.modified_ns))
        status = os.fstat(fd)
        self._seal += seal_of(status)
        if node.content and not node.content.is_kept_elsewhere:
            self._plan.journal.keep_new(digest, fd, status.st_size, node.data, is_edit=is_edit)
        return file_state(status, digest)

    def _sync_later(self, fd: int) -> None:
        """The descriptor stays open until the next call."""
        try:
            if len(self._unsynced) >= _MOST_UNSYNCED:
                self.sync()
        finally:
            self._unsynced.append(fd)


def _write(fd: int, content: Content, digest: str | None) -> str:
    """Returns the digest of what was written. Only content in memory is sure to have the planned one."""
    if content.data is not None and digest:
        disk.write_all(fd, content.data)
        return digest
    return content_digest(_written(fd, content.pieces()))


def _written(fd: int, pieces: Iterable[bytes]) -> Iterator[bytes]:
    for piece in pieces:
        disk.write_all(fd, piece)
        yield piece
