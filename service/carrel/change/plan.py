"""A call's changes, before any of them is made. Nobody else sees a plan, and giving one up leaves nothing behind."""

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
from carrel.change.plan_nodes import Addition, Content, Node
from carrel.change.plan_tree import Tree
from carrel.change.plan_view import View
from carrel.change.quota import Usage
from carrel.change.recorder import Recorder
from carrel.file_cache import fingerprint, settled
from carrel.files.states import FOLDER, Found, PlannedFile, State, examine, examine_at
from carrel.files.versions import HASHED_UP_TO
from carrel.jail import Jail, Location
from carrel.settings import MIB

_MOST_IN_MEMORY = 64 * MIB


class Plan(Tree):
    def __init__(self, jail: Jail, journal: Recorder) -> None:
        self.journal = journal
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
        self.view = View(self, self._link_target)
        self.skipped: dict[str, str] = {}
        """Paths that stay as they are, each with the reason."""
        self._orders = itertools.count(1)
        self._bytes_in_memory = 0
        self._growth = Usage()
        self._bytes_to_stage = 0
        self._deleted: list[Node] = []
        """Those whose room `_growth` does not take in yet."""

    @property
    def depends_on_old_content(self) -> bool:
        """Whether making it twice could differ from making it once."""
        return any(node.is_relied_on or node.addition for node in self.on_disk())

    # Reading

    @contextmanager
    def examine(self, location: Location) -> Iterator[Found]:
        """What exists at a location of the `plan_view`."""
        node = self.node(location.path)
        assert node is not None
        if node.wanted is None and node.origin == location.path:
            with examine(location) as found:
                yield found
        else:
            with self.examine_node(node, location.path) as found:
                yield found

    @contextmanager
    def examine_node(self, node: Node, path: str) -> Iterator[Found]:
        if node.wanted or node.origin is None:
            ending = node.addition.ending if node.addition else None
            yield PlannedFile(path, node.wanted or FOLDER, partial(self.pieces_of, node), ending)
            return
        with examine_at(self.jail, node.origin) as found:
            if found is None:
                raise disk.gone()
            found.entry.path = path
            yield found

    def state(self, path: str) -> State | None:
        node = self.node(path)
        return self.state_of(node) if node else None

    def state_of(self, node: Node) -> State:
        return node.wanted or self.found(node) or FOLDER

    def found(self, node: Node) -> State | None:
        """What is on disk for it."""
        if node.found is None and node.origin:
            with examine_at(self.jail, node.origin) as found:
                if found:
                    _note(node, found)
        return node.found

    def was(self, path: str) -> State | None:
        """What is on disk at a path that the plan has looked at."""
        node = self.node_on_disk(path)
        return self.found(node) if node else None

    def pieces_of(self, node: Node) -> Iterable[bytes]:
        """The content that it is going to have."""
        return self.content_of(node).pieces()

    def content_of(self, node: Node) -> Content:
        """As it is planned now, whatever becomes of the node later."""
        if node.content:
            return node.content
        origin = node.origin or ""
        if node.addition:
            return Content(partial(self._read_with, origin, node.addition))
        if node.wanted and self.has_new_content(node):
            return Content(partial(self.journal.contents.read, node.wanted.digest or ""))
        return Content(partial(self._read, origin))

    def has_new_content(self, node: Node) -> bool:
        """Whether a file is to be written anew, and not just added to or given another mode."""
        if node.wanted is None or node.kind == "directory" or node.addition:
            return False
        if node.content:
            return True
        found = self.found(node)
        return found is None or found.digest != node.wanted.digest

    def rely_on(self, found: Found) -> None:
        """Refuse the call if another program changes this file before the plan is published."""
        node = self.node(found.entry.path)
        if node and node.origin and node.wanted is None:
            _note(node, found)
            node.is_relied_on = True
        elif node and node.addition:
            node.found = node.addition.before
            node.is_relied_on = True

    # Changing

    def put(self, path: str, state: State, content: Content | None = None) -> Node:
        """A file, link or folder, in place of what is there."""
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

    def fill(self, node: Node, state: State, content: Content | None = None) -> None:
        """Give a file other content, or a folder another mode."""
        if node.origin and node.home:
            self.jail.scope.require_writable(node.origin)
            if node.kind != "directory":
                self.changed_folders.add(node.home.folder)
        node.kind = state.kind
        node.wanted = state
        node.content = content and self._within_memory(content)
        node.addition = None
        node.is_implied = False
        self.put_in_order(node)

    def put_in_order(self, node: Node) -> None:
        """History lists new content in the order in which it was asked for."""
        node.order = node.order or next(self._orders)

    def add_to(self, node: Node, state: State, addition: Addition) -> None:
        """Append in place. `addition` is all that the call adds to this file."""
        self.fill(node, state)
        node.addition = addition

    def delete(self, path: str) -> None:
        self.count_as_deleted([self.remove(path)])

    def count_as_deleted(self, nodes: list[Node]) -> None:
        """Their room is free for the rest of the plan."""
        self._deleted += nodes

    def admit(self, size: int, files: int, folders: int = 0, *, staged: int | None = None) -> None:
        """Refuse if the workspace may not grow by this much more, or the disk not take `staged` bytes (or `size`)."""
        more = Usage(size, files, folders)
        if self._deleted and not self.journal.has_room_for(self._growth.plus(more)):
            self._growth = self._growth.minus(self._usage_of(self._deleted))
            self._deleted = []
        to_stage = self._bytes_to_stage + max(size if staged is None else staged, 0)
        self.journal.admit(self._growth.plus(more), to_stage)
        self._growth = self._growth.plus(more)
        self._bytes_to_stage = to_stage

    def complete_version(self, result: Any) -> None:
        """A large file's version is known only once it is published. Put it in a result then."""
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

    def _within_memory(self, content: Content) -> Content:
        """Past a limit, content waits in a nameless file."""
        self._bytes_in_memory += len(content.data or b"")
        if content.data is None or self._bytes_in_memory <= _MOST_IN_MEMORY:
            return content
        nameless = tempfile.TemporaryFile(dir=self.journal.store.data.history)  # noqa: SIM115
        fd = self.resources.enter_context(nameless).fileno()
        disk.write_all(fd, content.data)
        return replace(content, pieces=partial(disk.read_chunks, fd), data=None)

    def _link_target(self, node: Node) -> str:
        return os.fsdecode(b"".join(self.pieces_of(node)))

    def _read(self, origin: str) -> Iterator[bytes]:
        with examine_at(self.jail, origin) as found:
            if found is None or found.entry.kind not in ("file", "symlink"):
                raise disk.gone()
            yield from found.pieces()

    def _read_with(self, origin: str, addition: Addition) -> Iterator[bytes]:
        with self.jail.locate_exactly(origin) as location, location.open_file() as file:
            yield from disk.read_chunks(file.fd, 0, addition.before.size)
        yield addition.data


def _note(node: Node, found: Found) -> None:
    is_settled = settled(found.status, time.time_ns())
    node.found = found.state
    node.settled_mark = fingerprint(found.status) if is_settled else None
