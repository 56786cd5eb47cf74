"""The plan: a call's changes, collected in memory before any of them is made.

An operation reads the workspace through the plan and writes into it, so it sees the call's earlier changes:

    plan.admit(size=5, files=1)                 # refuses if the quota has no room
    plan.put("a.txt", state, content)
    plan.attach("b.txt", plan.remove("a.txt"))  # a move
    plan.state("b.txt")                         # is `state`, though the disk has neither file

An operation that reads a file (`examine`) and writes what follows from it must call `rely_on`. The call is then
refused if another program changes that file meanwhile.

`publish.py` then makes the result real. Until then nobody else sees a plan, and giving one up leaves nothing
behind. The names and folders are in `plan_tree.py`; this module adds content and the quota.
"""

import itertools
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from carrel import disk
from carrel.change.plan_nodes import Addition, NewContent, Node
from carrel.change.plan_tree import PlanTree
from carrel.change.plan_view import PlanView
from carrel.change.quota import Usage
from carrel.change.recorder import Recorder
from carrel.file_cache import fingerprint, settled
from carrel.files.states import FOLDER, ExaminedEntry, PlannedFile, State, examine, examine_at
from carrel.files.versions import HASHED_UP_TO
from carrel.jail import Jail, Location
from carrel.settings import MIB

_MOST_IN_MEMORY = 64 * MIB


class Plan(PlanTree):
    """The workspace as one call is going to leave it."""

    def __init__(self, jail: Jail, recorder: Recorder) -> None:
        self.recorder = recorder
        self.resources = ExitStack()
        """Closed when the call ends."""
        self.afterwards: list[Callable[[], None]] = []
        """Run once the plan is published and its rows are numbered, and before the commit."""
        self._start(jail)

    def clear(self) -> None:
        """Give up all that has been planned so far."""
        self._start(self.jail)

    def _start(self, jail: Jail) -> None:
        super().__init__(jail)
        self.view = PlanView(self, self._link_target)
        """Resolves a caller's paths in the planned tree."""
        self.skipped: dict[str, str] = {}
        """Paths that stay as they are, each with the reason."""
        self._orders = itertools.count(1)
        self._bytes_in_memory = 0
        self._growth = Usage()
        self._bytes_to_stage = 0
        self._deleted: list[Node] = []
        """Deleted nodes whose room has not been subtracted from `_growth`. That waits until the room is needed."""

    def take_over(self, draft: "Plan") -> None:
        """Adopt a plan that was made without the lock, and check the quota again. Keep `draft` open until the end."""
        self.root = draft.root
        self.changed_folders = draft.changed_folders
        self._on_disk = draft._on_disk
        self._orders = draft._orders
        self._growth = draft._growth
        self._bytes_to_stage = draft._bytes_to_stage
        self._deleted = draft._deleted
        self.admit(size=0, files=0)

    @property
    def bytes_to_stage(self) -> int:
        """How much new content has been admitted."""
        return self._bytes_to_stage

    @property
    def depends_on_old_content(self) -> bool:
        """Whether making this change twice could differ from making it once."""
        return any(node.is_relied_on or node.addition for node in self.on_disk())

    # Reading

    @contextmanager
    def examine(self, location: Location) -> Iterator[ExaminedEntry]:
        """Open what the plan has at a location that `view` gave. Something must be there."""
        node = self.node(location.path)
        assert node is not None
        if node.wanted is None and node.origin == location.path:
            with examine(location) as found:
                yield found
        else:
            with self.examine_node(node, location.path) as found:
                yield found

    @contextmanager
    def examine_node(self, node: Node, path: str) -> Iterator[ExaminedEntry]:
        """Open a node as it is planned, under the name `path`."""
        if node.wanted or node.origin is None:
            ending = node.addition.ending if node.addition else None
            yield PlannedFile(path, node.wanted or FOLDER, partial(self.pieces_of, node), ending)
            return
        with examine_at(self.jail, node.origin) as found:
            if found is None:
                raise disk.file_not_found()
            found.entry.path = path
            yield found

    def state(self, path: str) -> State | None:
        """What is going to be at a path."""
        node = self.node(path)
        return self.state_of(node) if node else None

    def state_of(self, node: Node) -> State:
        """The state that a node is going to have."""
        return node.wanted or self.found(node) or FOLDER

    def found(self, node: Node) -> State | None:
        """What is on disk for a node. It is read once, and None for a node that the plan makes."""
        if node.found is None and node.origin:
            with examine_at(self.jail, node.origin) as found:
                if found:
                    _remember_found(node, found)
        return node.found

    def found_at(self, path: str) -> State | None:
        """What is on disk at a path that the plan has looked at."""
        node = self.node_on_disk(path)
        return self.found(node) if node else None

    def pieces_of(self, node: Node) -> Iterable[bytes]:
        """The bytes that a node is going to have."""
        return self.content_of(node).pieces()

    def content_of(self, node: Node) -> NewContent:
        """A node's content as it is planned now, whatever becomes of the node later."""
        if node.content:
            return node.content
        origin = node.origin or ""
        if node.addition:
            return NewContent(partial(self._read_with_addition, origin, node.addition))
        if node.wanted and self.has_new_content(node):
            return NewContent(partial(self.recorder.contents.read, node.wanted.digest or ""))
        return NewContent(partial(self._read, origin))

    def has_new_content(self, node: Node) -> bool:
        """Whether a file is to be written anew, and not just added to or given another mode."""
        if node.wanted is None or node.kind == "directory" or node.addition:
            return False
        if node.content:
            return True
        found = self.found(node)
        return found is None or found.digest != node.wanted.digest

    def rely_on(self, found: ExaminedEntry) -> None:
        """Refuse the call if another program changes this file before the plan is published."""
        node = self.node(found.entry.path)
        if node and node.origin and node.wanted is None:
            _remember_found(node, found)
            node.is_relied_on = True
        elif node and node.addition:
            node.found = node.addition.before
            node.is_relied_on = True

    # Changing

    def put(self, path: str, state: State, content: NewContent | None = None) -> Node:
        """Plan a file, link or folder in place of what is there. Without `content`, the bytes come from history."""
        node = self.node(path)
        if node and (node.kind == "directory") != (state.kind == "directory"):
            self.remove(path)
            node = None
        if node is None:
            node = Node(state.kind)
            self.attach(path, node)
        self.jail.scope.require_writable(path)
        self.fill(node, state, content)
        return node

    def fill(self, node: Node, state: State, content: NewContent | None = None) -> None:
        """Give a file other content, or a folder another mode."""
        if node.origin and node.home:
            self.jail.scope.require_writable(node.origin)
            if node.kind != "directory":
                self.changed_folders.add(node.home.folder)
        self.edits += 1
        node.kind = state.kind
        node.wanted = state
        node.content = content and self._within_memory(content)
        node.addition = None
        node.is_implied = False
        self.put_in_order(node)

    def put_in_order(self, node: Node) -> None:
        """Give a node its turn, if it has none. History lists new content in the order in which it was asked for."""
        node.order = node.order or next(self._orders)

    def add_to(self, node: Node, state: State, addition: Addition) -> None:
        """Plan an append in place. `addition` is all that the call adds to this file."""
        self.fill(node, state)
        node.addition = addition

    def delete(self, path: str) -> None:
        """Remove what is at a path, and free its room in the quota."""
        self.count_as_deleted([self.remove(path)])

    def count_as_deleted(self, nodes: list[Node]) -> None:
        """Let the rest of the plan use the room of these removed nodes."""
        self._deleted += nodes

    def admit(self, size: int, files: int, folders: int = 0, *, staged: int | None = None) -> None:
        """Count some growth against the quota, or refuse the call if there is no room for it.

        The disk must also have room for `staged` bytes of new content, which by default is `size`.
        """
        more = Usage(size, files, folders)
        if self._deleted and not self.recorder.has_room_for(self._growth.plus(more)):
            self._growth = self._growth.minus(self._usage_of(self._deleted))
            self._deleted = []
        to_stage = self._bytes_to_stage + max(size if staged is None else staged, 0)
        self.recorder.admit(self._growth.plus(more), to_stage)
        self._growth = self._growth.plus(more)
        self._bytes_to_stage = to_stage

    def complete_version(self, result: Any) -> None:
        """Have a result's `version` corrected after publishing, since a large file's is known only then."""
        node = self.node(result["path"]) if result.get("version") else None
        if node and self.state_of(node).size > HASHED_UP_TO and node.wanted:

            def complete() -> None:
                if node.wanted and node.wanted.digest == result["version"]:
                    result["version"] = node.wanted.version

            self.afterwards.append(complete)

    def _usage_of(self, tops: list[Node]) -> Usage:
        states = []
        for top in tops:
            for path, node in self.walk(top, whole=True):
                with self.examine_node(node, path) as found:
                    states.append(State(node.kind, size=found.size))
        return Usage.of(states)

    def _within_memory(self, content: NewContent) -> NewContent:
        """The same content, moved to a nameless file if the plan holds too much in memory already."""
        self._bytes_in_memory += len(content.data or b"")
        if content.data is None or self._bytes_in_memory <= _MOST_IN_MEMORY:
            return content
        nameless = tempfile.TemporaryFile(dir=self.recorder.store.data.history)  # noqa: SIM115
        fd = self.resources.enter_context(nameless).fileno()
        disk.write_all(fd, content.data)
        return replace(content, pieces=partial(disk.read_chunks, fd), data=None)

    def _link_target(self, node: Node) -> str:
        return os.fsdecode(b"".join(self.pieces_of(node)))

    def _read(self, origin: str) -> Iterator[bytes]:
        with examine_at(self.jail, origin) as found:
            if found is None or found.entry.kind not in ("file", "symlink"):
                raise disk.file_not_found()
            yield from found.pieces()

    def _read_with_addition(self, origin: str, addition: Addition) -> Iterator[bytes]:
        with self.jail.locate_exactly(origin) as location, location.open_file() as file:
            yield from disk.read_chunks(file.fd, 0, addition.before.size)
        yield addition.data


def _remember_found(node: Node, found: ExaminedEntry) -> None:
    is_settled = settled(found.status, time.time_ns())
    node.found = found.state
    node.settled_mark = fingerprint(found.status) if is_settled else None
