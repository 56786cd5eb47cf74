"""A workspace as it is going to be. Nothing on disk changes until all of the plan is known to work."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from typing_extensions import TypedDict

from carrel.change.change_log import renamed, with_ancestors
from carrel.files.folder_cache import cached_folder
from carrel.files.states import FOLDER, State, same, state_at
from carrel.jail import Jail, Kind
from carrel.jail.walk import shown_of

NOT_KEPT = "Its earlier content is not kept: it was pruned, or another program replaced it."


class Difference(TypedDict):
    path: str
    change: Literal["added", "changed", "deleted"]


class Slot(NamedTuple):
    folder: "Node"
    name: str


@dataclass(eq=False, slots=True)
class Node:
    kind: Kind
    origin: str | None = None
    """Its path on disk now. None if the plan makes it."""
    home: Slot | None = None
    """The same, as a name in its folder."""
    found: State | None = None
    wanted: State | None = None
    data: bytes | None = None
    """The wanted content, if it is not in history."""
    revives: int | None = None
    reverses: list[int] = field(default_factory=list)
    children: dict[str, "Node"] | None = None


class Plan:
    """A tree that is read from the disk as it is asked about. `history.applying` carries it out.

    It holds only what the jail's scope shows, and refuses at once a change that the scope does not allow.
    """

    def __init__(self, jail: Jail) -> None:
        self.jail = jail
        self.root = Node("directory", ".")
        self.skipped: dict[str, str] = {}
        """Paths that stay as they are, each with the reason."""
        self.changed_folders: set[Node] = set()
        self._before: dict[str, Node] = {}

    def node(self, path: str) -> Node | None:
        node: Node | None = self.root
        for name in path.split("/") if path else ():
            node = self.children(node).get(name) if node else None
        return node

    def children(self, node: Node) -> dict[str, Node]:
        if node.children is None:
            node.children = {}
            if node.kind == "directory" and node.origin:
                prefix = "" if node is self.root else node.origin + "/"
                with self.jail.folder_at(node.origin) as at:
                    names, kinds, _ = shown_of(cached_folder(at.folder), prefix, self.jail.scope)
                for name in names:
                    child = Node(kinds.get(name, "file"), prefix + name, Slot(node, name))
                    node.children[name] = self._before[prefix + name] = child
        return node.children

    def state(self, path: str) -> State | None:
        node = self.node(path)
        return self.state_of(node) if node else None

    def state_of(self, node: Node) -> State:
        return node.wanted or self.found(node) or FOLDER

    def found(self, node: Node) -> State | None:
        """What is on disk for it now."""
        if node.found is None and node.origin:
            node.found = state_at(self.jail, node.origin)
        return node.found

    def was(self, path: str) -> State | None:
        """What is on disk at a path that the plan has looked at."""
        return self.found(self._before[path]) if path in self._before else None

    def on_disk(self) -> Iterable[Node]:
        """All that the plan has looked at, whether it stays or not."""
        return self._before.values()

    def node_on_disk(self, path: str) -> Node | None:
        return self._before.get(path)

    def holds_anything(self, path: str) -> bool:
        node = self.node(path)
        return bool(node and self.children(node))

    def blocking(self, path: str) -> str | None:
        """What is no folder, where this path needs one."""
        folders = with_ancestors(path)[:-1]
        return next(
            (each for each in folders if (node := self.node(each)) and node.kind != "directory"), None
        )

    def put(self, path: str, state: State) -> None:
        node = self.node(path)
        if node and (node.kind == "directory") == (state.kind == "directory"):
            self.jail.scope.require_writable(path)
            self.fill(node, state)
            return
        if node:
            self.remove(path)
        self.attach(path, Node(state.kind, wanted=state))

    def fill(self, node: Node, state: State, data: bytes | None = None) -> None:
        """Give a file other content, or a folder another mode."""
        if node.origin and node.home:
            self.jail.scope.require_writable(node.origin)
            if node.kind != "directory":
                self.changed_folders.add(node.home.folder)
        node.kind = state.kind
        node.wanted = state
        node.data = data

    def remove(self, path: str) -> Node:
        """Returns what was there, which `attach` can put elsewhere."""
        node = self._folder_for(path).pop(os.path.basename(path))
        for _, inner in self.walk(node):  # so that `differences` can name all that it holds
            self.children(inner)
        return node

    def attach(self, path: str, node: Node) -> None:
        self._folder_for(path)[os.path.basename(path)] = node

    def slots(self) -> dict[Node, Slot]:
        """Where each node is going to be."""
        folders = [self.root, *(node for _, node in self.walk())]
        return {
            child: Slot(folder, name) for folder in folders for name, child in (folder.children or {}).items()
        }

    def replacements(self) -> dict[Node, Node]:
        """Each new file that takes the very place of one that goes, and that one."""
        slots = self.slots()
        found = {}
        for path, node in self.walk():
            old = self._before.get(path)
            is_swap = old and node.origin is None and old not in slots and old.home == slots[node]
            if old and is_swap and "directory" not in (node.kind, old.kind):
                found[node] = old
        return found

    def paths_afterwards(self, paths: Iterable[str]) -> Iterator[str]:
        """Where what is at each path on disk is going to be, as the plan may move it or one of its folders."""
        going_to = {node.origin: at for at, node in self.walk() if node.origin}
        for path in paths:
            known = [each for each in with_ancestors(path) if each in going_to]
            yield renamed(path, known[-1], going_to[known[-1]]) if known else path

    def walk(self, top: Node | None = None, prefix: str = "") -> Iterator[tuple[str, Node]]:
        """All that has been read or made, each folder before what it holds."""
        ahead = [(prefix, top or self.root)]
        while ahead:
            path, node = ahead.pop()
            if node is not self.root:
                yield path, node
            below = sorted((node.children or {}).items(), reverse=True)
            ahead += ((f"{path}/{name}" if path else name, child) for name, child in below)

    def differences(self) -> list[Difference]:
        return named(*self._differing())

    def count_changed(self) -> int:
        """Paths, with every folder."""
        return sum(map(len, self._differing()))

    def _differing(self) -> tuple[set[str], set[str], set[str]]:
        before, after = self._before, dict(self.walk())
        changed = {
            path for path in before.keys() & after.keys() if not self._is_as(after[path], before[path])
        }
        return before.keys() - after.keys(), changed, after.keys() - before.keys()

    def _is_as(self, node: Node, was: Node) -> bool:
        if node is was and node.wanted is None:
            return True
        return same(self.state_of(node), self.found(was))

    def _folder_for(self, path: str) -> dict[str, Node]:
        """The entries of the folder that a path is about to change in, which is made if need be."""
        self.jail.scope.require_writable(path)
        node = self.root
        for name in path.split("/")[:-1]:
            if name not in self.children(node):
                self.changed_folders.add(node)
            node = self.children(node).setdefault(name, Node("directory"))
        self.changed_folders.add(node)
        return self.children(node)


def named(deleted: Iterable[str], changed: Iterable[str], added: Iterable[str]) -> list[Difference]:
    """By path. A folder that comes or goes is named only when nothing in it is."""
    kinds: dict[str, Literal["added", "changed", "deleted"]] = {
        **dict.fromkeys(deleted, "deleted"),
        **dict.fromkeys(changed, "changed"),
        **dict.fromkeys(added, "added"),
    }
    parents = {os.path.dirname(path) for path in kinds}
    return [
        Difference(path=path, change=change)
        for path, change in sorted(kinds.items())
        if change == "changed" or path not in parents
    ]
