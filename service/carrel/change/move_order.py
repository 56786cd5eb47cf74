"""The removals and moves that turn the tree on disk into a plan's, in an order that works.

Each file goes straight from where it is to where it belongs. So its content never lies at a third path, which a
caller who may read neither end might be allowed to read.
"""

import secrets
from collections.abc import Iterator
from typing import NamedTuple

from carrel.change.plan_nodes import Node, Slot
from carrel.change.plan_tree import Tree
from carrel.jail.letter_case import caseless


class Remove(NamedTuple):
    node: Node
    path: str


class NewFolder(NamedTuple):
    node: Node
    path: str


class Move(NamedTuple):
    node: Node
    source: str
    path: str
    parked_at: str | None = None
    """The passing name of one that has to make way, as one of two files that change places does."""

    @property
    def is_parking(self) -> bool:
        return self.path == self.parked_at


Rearrangement = Remove | NewFolder | Move


def replacements(tree: Tree, slots: dict[Node, Slot], paths: dict[Node, str]) -> dict[Node, Node]:
    """Each node that takes the very place of one that goes, in one step, and that one."""
    found = {}
    for node, path in paths.items():
        old = tree.node_on_disk(path)
        if old is None or old in slots or old.home != slots[node]:
            continue
        if node.origin is None:
            is_one_step = "directory" not in (node.kind, old.kind)
        else:
            is_alike = (node.kind == "directory") == (old.kind == "directory")
            is_plain_move = node.may_replace and (node.wanted is None or node.addition is not None)
            is_one_step = is_plain_move and is_alike and not old.children and not old.absent
        if is_one_step:
            found[node] = old
    return found


def rearrangements(tree: Tree, slots: dict[Node, Slot], replaced: dict[Node, Node]) -> list[Rearrangement]:
    """Each path is as it will be when its turn comes."""
    return list(_Schedule(tree, slots, set(replaced.values())).steps())


class _Schedule:
    def __init__(self, tree: Tree, slots: dict[Node, Slot], replaced: set[Node]) -> None:
        self._root = tree.root
        self._fold = caseless if tree.jail.ignores_case else str
        self._final = slots
        self._now = {node: node.home for node in tree.on_disk() if node.home and node not in replaced}
        self._occupants = {self._key(slot): node for node, slot in self._now.items()}
        self._to_move = {node: slot for node, slot in slots.items() if node.home not in (None, slot)}
        self._parked: set[Node] = set()
        staying = {tree.root, *slots}
        self._to_remove = {
            node: home for node, home in self._now.items() if node not in staying and home.folder in staying
        }

    def steps(self) -> Iterator[Rearrangement]:
        while self._to_move or self._to_remove:
            left = len(self._to_move) + len(self._to_remove)
            waiting = self._folders_that_must_wait()
            for node in list(self._to_remove):
                if node not in waiting:
                    yield self._remove(node)
            for node in list(self._to_move):
                if node not in waiting and self._can_arrive(node):
                    yield from self._arrive(node)
            if len(self._to_move) + len(self._to_remove) == left:
                yield self._park_one()

    def _folders_that_must_wait(self) -> set[Node]:
        """A folder neither goes nor moves while it holds what is to leave it."""
        waiting: set[Node] = set()
        for node in [*self._to_move, *self._to_remove]:
            stays_in = self._folders_of(node, self._final)
            waiting.update(each for each in self._folders_of(node, self._now) if each not in stays_in)
        return waiting

    def _can_arrive(self, node: Node) -> bool:
        for folder in self._folders_of(node, self._final):
            if folder in self._to_move:
                return False
            if folder not in self._now and not self._is_free_for(folder):
                return False
        return self._is_free_for(node)

    def _is_free_for(self, node: Node) -> bool:
        return self._occupants.get(self._key(self._final[node]), node) is node

    def _key(self, slot: Slot) -> Slot:
        """The same for two names that the volume takes for one."""
        return Slot(slot.folder, self._fold(slot.name))

    def _remove(self, node: Node) -> Remove:
        path = self._path(node)
        del self._to_remove[node]
        self._occupants.pop(self._key(self._now[node]), None)
        return Remove(node, path)

    def _arrive(self, node: Node) -> Iterator[Rearrangement]:
        for folder in reversed(self._folders_of(node, self._final)):
            if folder not in self._now:
                self._place(folder, self._final[folder])
                yield NewFolder(folder, self._path(folder))
        source = self._path(node)
        self._place(node, self._to_move.pop(node))
        yield Move(node, source, self._path(node), source if node in self._parked else None)

    def _park_one(self) -> Move:
        """Put one aside in the nearest folder that stays. Whoever may read there could read it before."""
        wanted = set(map(self._key, self._final.values()))
        candidates = [node for node in self._to_move if node not in self._parked]
        node = next((each for each in candidates if self._key(self._now[each]) in wanted), candidates[0])
        folder = self._now[node].folder
        for each in self._folders_of(node, self._now):
            if each in self._to_move or each in self._to_remove:
                folder = self._now[each].folder
        source = self._path(node)
        name = f"{self._now[node].name[:50]}.moving-{secrets.token_hex(4)}"
        self._place(node, Slot(folder, name))
        self._parked.add(node)
        return Move(node, source, self._path(node), self._path(node))

    def _place(self, node: Node, slot: Slot) -> None:
        if node in self._now:
            self._occupants.pop(self._key(self._now[node]), None)
        self._now[node] = slot
        self._occupants[self._key(slot)] = node

    def _folders_of(self, node: Node, slots: dict[Node, Slot]) -> list[Node]:
        """The innermost first, and without the root."""
        folders = []
        while node in slots and slots[node].folder is not self._root:
            node = slots[node].folder
            folders.append(node)
        return folders

    def _path(self, node: Node) -> str:
        chain = [node, *self._folders_of(node, self._now)]
        return "/".join(self._now[each].name for each in reversed(chain))
