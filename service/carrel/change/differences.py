"""What a plan changes, by path."""

import os
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from carrel.change.change_log import renamed, with_ancestors
from carrel.change.plan import Plan
from carrel.change.plan_nodes import Node
from carrel.files.states import same
from carrel.results.history import Difference


class Differing(NamedTuple):
    """Paths, with every folder."""

    deleted: set[str]
    changed: set[str]
    added: set[str]

    @classmethod
    def in_plan(cls, plan: Plan) -> "Differing":
        slots = plan.slots()
        leaving = [node for node in plan.on_disk() if slots.get(node) != node.home]
        for top in leaving:  # so that all they hold can be named
            list(plan.walk(top, whole=True))
        before = {node.origin: node for node in plan.on_disk() if node.origin}
        after = dict(plan.walk())
        changed = {
            path for path in before.keys() & after.keys() if not _is_as(plan, after[path], before[path])
        }
        return cls(before.keys() - after.keys(), changed, after.keys() - before.keys())

    @property
    def total(self) -> int:
        return len(self.deleted) + len(self.changed) + len(self.added)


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


def paths_afterwards(plan: Plan, paths: Iterable[str]) -> Iterator[str]:
    """Where what is at each path on disk is going to be, as the plan may move it or one of its folders."""
    going_to = {node.origin: at for at, node in plan.walk() if node.origin}
    for path in paths:
        known = [each for each in with_ancestors(path) if each in going_to]
        yield renamed(path, known[-1], going_to[known[-1]]) if known else path


def _is_as(plan: Plan, node: Node, was: Node) -> bool:
    if node is was and node.wanted is None:
        return True
    return same(plan.state_of(node), plan.found(was))
