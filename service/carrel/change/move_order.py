"""The removals and moves that turn the tree on disk into a plan's, in an order that works.

Each file goes straight from where it is to where it belongs. So its content never lies at a third path, which a
caller who may read neither end might be allowed to read.
"""

import secrets
from collections.abc import Iterator
from typing import NamedTuple

from carrel.change.plan import Node, Plan, Slot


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
    is_parking: bool = False
    """It only makes way, as one of two files that change places must."""


Rearrangement = Remove | NewFolder | Move


def rearrangements(plan: Plan) -> list[Rearrangement]:
    """Each path is as it will be when its turn comes."""
    return list(_Schedule(plan).steps())


class _Schedule:
    def __init__(self, plan: Plan) -> None:
        self._root = plan.root
        self._final = plan.slots()
        self._now = {node: node.home for node in plan.on_disk() if node.home}
        self._taken = set(self._now.values())
        self._to_move = {node: slot for node, slot in self._final.items() if node.home not in (None, slot)}
        self._parked: set[Node] = set()
        replaced = set(plan.replacements().values())
        staying = {plan.root, *self._final}
        self._to_remove = {
            node: home
            for node, home in self._now.items()
            if node not in staying and home.folder in staying and node not in replaced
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
            if folder not in self._now and self._final[folder] in self._taken:
                return False
        return self._final[node] not in self._taken

    def _remove(self, node: Node) -> Remove:
        path = self._path(node)
        del self._to_remove[node]
        self._taken.remove(self._now[node])
        return Remove(node, path)

    def _arrive(self, node: Node) -> Iterator[Rearrangement]:
        for folder in reversed(self._folders_of(node, self._final)):
            if folder not in self._now:
                self._place(folder, self._final[folder])
                yield NewFolder(folder, self._path(folder))
        source = self._path(node)
        self._place(node, self._to_move.pop(node))
        yield Move(node, source, self._path(node))

    def _park_one(self) -> Move:
        """Put one aside in the nearest folder that stays. Whoever may read there could read it before."""
        wanted = set(self._final.values())
        candidates = [node for node in self._to_move if node not in self._parked]
        node = next((each for each in candidates if self._now[each] in wanted), candidates[0])
        folder = self._now[node].folder
        for each in self._folders_of(node, self._now):
            if each in self._to_move or each in self._to_remove:
                folder = self._now[each].folder
        source = self._path(node)
        name = f"{self._now[node].name[:50]}.moving-{secrets.token_hex(4)}"
        self._place(node, Slot(folder, name))
        self._parked.add(node)
        return Move(node, source, self._path(node), is_parking=True)

    def _place(self, node: Node, slot: Slot) -> None:
        if node in self._now:
            self._taken.remove(self._now[node])
        self._now[node] = slot
        self._taken.add(slot)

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
