"""Ordering a plan's removals and moves, so that each finds its name free and its folder there.

A plan says only where everything ends up. `rearrangements` works out a way to get there. If `a` and `b` change
places, neither can go first, so one is *parked* under a passing name:

    a -> a.moving-1f2e3d4c,  b -> a,  a.moving-1f2e3d4c -> b

Otherwise each file goes straight from where it is to where it belongs. So its content never lies at a third path,
which a caller who may read neither end might be allowed to read.
"""

import secrets
from collections.abc import Iterator
from typing import NamedTuple

from carrel.change.plan_nodes import Node, Slot
from carrel.change.plan_tree import PlanTree
from carrel.jail.letter_case import caseless


class Remove(NamedTuple):
    """Remove a file, or a folder with all that it still holds."""

    node: Node
    path: str


class NewFolder(NamedTuple):
    """Make a folder that a move needs."""

    node: Node
    path: str


class Move(NamedTuple):
    """Rename `source` to `path`."""

    node: Node
    source: str
    path: str
    parked_at: str | None = None
    """For a node that has to be parked: its passing name, both on the move there and on the move away."""

    @property
    def is_parking(self) -> bool:
        return self.path == self.parked_at


Rearrangement = Remove | NewFolder | Move

_PARKED_NAME_CHARS = 50  # of the node's own name, which leaves room for the suffix


def replacements(tree: PlanTree, slots: dict[Node, Slot], paths: dict[Node, str]) -> dict[Node, Node]:
    """Map each node that takes the very place of a removed one, in a single step, to that removed node."""
    replaced = {}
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
            replaced[node] = old
    return replaced


def rearrangements(
    tree: PlanTree, slots: dict[Node, Slot], replaced: dict[Node, Node]
) -> list[Rearrangement]:
    """The removals and moves, in order. Each path is as it will be when its turn comes."""
    return list(_Schedule(tree, slots, set(replaced.values())).steps())


class _Schedule:
    """Plays the rearrangement through: it does whatever can be done, and parks a node when nothing can."""

    def __init__(self, tree: PlanTree, slots: dict[Node, Slot], replaced: set[Node]) -> None:
        self._root = tree.root
        self._fold = caseless if tree.jail.ignores_case else str
        self._final = slots
        self._current = {node: node.home for node in tree.on_disk() if node.home and node not in replaced}
        """Where each node is after the steps so far."""
        self._occupants = {self._folded(slot): node for node, slot in self._current.items()}
        self._to_move = {node: slot for node, slot in slots.items() if node.home not in (None, slot)}
        self._parked: set[Node] = set()
        staying = {tree.root, *slots}
        self._to_remove = {
            node: home
            for node, home in self._current.items()
            if node not in staying and home.folder in staying
        }

    def steps(self) -> Iterator[Rearrangement]:
        while self._to_move or self._to_remove:
            remaining = len(self._to_move) + len(self._to_remove)
            waiting = self._folders_that_must_wait()
            for node in list(self._to_remove):
                if node not in waiting:
                    yield self._remove(node)
            for node in list(self._to_move):
                if node not in waiting and self._can_arrive(node):
                    yield from self._arrive(node)
            if len(self._to_move) + len(self._to_remove) == remaining:
                yield self._park_one()

    def _folders_that_must_wait(self) -> set[Node]:
        """The folders that still hold something which is to leave them. These can neither go nor move yet."""
        waiting: set[Node] = set()
        for node in [*self._to_move, *self._to_remove]:
            stays_in = self._folders_of(node, self._final)
            waiting.update(
                folder for folder in self._folders_of(node, self._current) if folder not in stays_in
            )
        return waiting

    def _can_arrive(self, node: Node) -> bool:
        for folder in self._folders_of(node, self._final):
            if folder in self._to_move:
                return False
            if folder not in self._current and not self._is_free_for(folder):
                return False
        return self._is_free_for(node)

    def _is_free_for(self, node: Node) -> bool:
        return self._occupants.get(self._folded(self._final[node]), node) is node

    def _folded(self, slot: Slot) -> Slot:
        """A slot that is the same for two names which the volume takes for one."""
        return Slot(slot.folder, self._fold(slot.name))

    def _remove(self, node: Node) -> Remove:
        path = self._path(node)
        del self._to_remove[node]
        self._occupants.pop(self._folded(self._current[node]), None)
        return Remove(node, path)

    def _arrive(self, node: Node) -> Iterator[Rearrangement]:
        """Move a node to its final slot, after making the folders that it lacks."""
        for folder in reversed(self._folders_of(node, self._final)):
            if folder not in self._current:
                self._set_slot(folder, self._final[folder])
                yield NewFolder(folder, self._path(folder))
        source = self._path(node)
        self._set_slot(node, self._to_move.pop(node))
        yield Move(node, source, self._path(node), source if node in self._parked else None)

    def _park_one(self) -> Move:
        """Park a node in the nearest folder that stays. Whoever may read there could read it before."""
        wanted = set(map(self._folded, self._final.values()))
        candidates = [node for node in self._to_move if node not in self._parked]
        in_the_way = (other for other in candidates if self._folded(self._current[other]) in wanted)
        node = next(in_the_way, candidates[0])
        folder = self._current[node].folder
        for ancestor in self._folders_of(node, self._current):
            if ancestor in self._to_move or ancestor in self._to_remove:
                folder = self._current[ancestor].folder
        source = self._path(node)
        name = f"{self._current[node].name[:_PARKED_NAME_CHARS]}.moving-{secrets.token_hex(4)}"
        self._set_slot(node, Slot(folder, name))
        self._parked.add(node)
        return Move(node, source, self._path(node), self._path(node))

    def _set_slot(self, node: Node, slot: Slot) -> None:
        if node in self._current:
            self._occupants.pop(self._folded(self._current[node]), None)
        self._current[node] = slot
        self._occupants[self._folded(slot)] = node

    def _folders_of(self, node: Node, slots: dict[Node, Slot]) -> list[Node]:
        """The folders that hold a node according to `slots`: the innermost first, and without the root."""
        folders = []
        while node in slots and slots[node].folder is not self._root:
            node = slots[node].folder
            folders.append(node)
        return folders

    def _path(self, node: Node) -> str:
        chain = [node, *self._folders_of(node, self._current)]
        return "/".join(self._current[link].name for link in reversed(chain))
