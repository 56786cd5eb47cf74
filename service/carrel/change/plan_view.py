"""Resolving a caller's path in a planned tree, so that each change of a call sees the earlier ones."""

import os
from collections.abc import Callable
from functools import partial

from carrel.change.plan_nodes import Node
from carrel.change.plan_tree import PlanTree
from carrel.jail import Jail, Kind, Location
from carrel.jail.letter_case import caseless
from carrel.text.lookalikes import plain_spelling


class PlanView(Jail):
    """A jail that resolves paths in the planned tree. It overrides the resolver's few look-ups on disk.

    Of a `Location` that it gives, use only the path and the kind, and `Plan.examine` for the content. Do not close
    the view: it shares the real jail's descriptor. In each method, `folder` is the descriptor of the folder that
    has been reached, and `behind` the names that lead to it.
    """

    def __init__(self, tree: PlanTree, link_target: Callable[[Node], str]) -> None:
        vars(self).update(vars(tree.jail))
        self._tree = tree
        self._link_target_of = link_target

    def _descend(self, names: list[str], *, follow: bool, exact: bool) -> Location:
        location = super()._descend(names, follow=follow, exact=exact)
        location.names_in = partial(_names_in, self._tree)
        return location

    def _find(self, folder: int, behind: list[str], name: str) -> tuple[str, Kind] | None:
        parent = self._folder(behind)
        if name in parent.children:
            return name, parent.children[name].kind
        on_disk = super()._find(folder, behind, name) if parent.origin else None
        if on_disk:
            stored_name, kind = on_disk
            if node := self._tree.add_from_disk(parent, stored_name, kind):
                return stored_name, node.kind
        if self.ignores_case:
            for other, node in parent.children.items():
                if caseless(other) == caseless(name):
                    return other, node.kind
        return None

    def _lookalikes(self, folder: int, behind: list[str], name: str) -> list[str]:
        parent = self._folder(behind)
        on_disk = super()._lookalikes(folder, behind, name) if parent.origin else []
        wanted = plain_spelling(name)
        candidates = (other for other in parent.children if other == wanted or not other.isascii())
        planned = [other for other in candidates if plain_spelling(other) == wanted]
        return sorted({*on_disk, *planned})

    def _read_link(self, folder: int, behind: list[str], name: str) -> str:
        parent = self._folder(behind)
        node = parent.children[name]
        if node.wanted is None and node.home == (parent, name):
            return super()._read_link(folder, behind, name)
        return self._link_target_of(node)

    def _enter(self, folder: int, behind: list[str], name: str) -> int:
        parent = self._folder(behind)
        node = parent.children[name]
        if node.home == (parent, name):
            return super()._enter(folder, behind, name)
        if node.origin is None:  # it is not on disk, so nothing is ever looked up by this descriptor
            return os.dup(folder)
        with self.folder_at(node.origin) as moved:
            return os.dup(moved.folder)

    def _folder(self, behind: list[str]) -> Node:
        node = self._tree.root
        for name in behind:
            node = node.children[name]
        return node


def _names_in(tree: PlanTree, path: str) -> list[str]:
    folder = tree.node(path)
    return sorted(tree.children(folder)) if folder else []
