"""Which paths a plan would add, change or delete. An undo or a roll-back reports these, also in a dry run."""

import os
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from carrel.change.paths import renamed, with_ancestors
from carrel.change.plan import Plan
from carrel.change.plan_nodes import Node
from carrel.files.states import same
from carrel.results.history import Difference


class DifferingPaths(NamedTuple):
    """The paths that differ between the disk and a plan. Every folder that comes or goes is among them."""

    deleted: set[str]
    changed: set[str]
    added: set[str]

    @classmethod
    def in_plan(cls, plan: Plan) -> "DifferingPaths":
        slots = plan.slots()
        leaving = [node for node in plan.on_disk() if slots.get(node) != node.home]
        for top in leaving:  # so that all they hold can be named
            list(plan.walk(top, whole=True))
        before = {node.origin: node for node in plan.on_disk() if node.origin}
        after = dict(plan.walk())
        changed = {
            path
            for path in before.keys() & after.keys()
            if not _is_unchanged(plan, after[path], before[path])
        }
        return cls(before.keys() - after.keys(), changed, after.keys() - before.keys())

    @property
    def total(self) -> int:
        return len(self.deleted) + len(self.changed) + len(self.added)


def list_differences(
    deleted: Iterable[str], changed: Iterable[str], added: Iterable[str]
) -> list[Difference]:
    """The differences as callers see them, in path order.

    A folder that comes or goes is listed only when nothing in it is.
    """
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


def paths_afterwards(plan: Plan, paths: Iterable[str]) -> Iterator[str]:
    """Where what is at each path on disk is going to be, as the plan may move it or one of its folders."""
    new_path_of = {node.origin: new_path for new_path, node in plan.walk() if node.origin}
    for path in paths:
        known = [ancestor for ancestor in with_ancestors(path) if ancestor in new_path_of]
        if known:
            innermost = known[-1]
            yield renamed(path, innermost, new_path_of[innermost])
        else:
            yield path


def _is_unchanged(plan: Plan, node: Node, old_node: Node) -> bool:
    if node is old_node and node.wanted is None:
        return True
    return same(plan.state_of(node), plan.found(old_node))
