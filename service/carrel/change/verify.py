"""The last check before a plan is published: is the disk still as the plan found it?

The workspace's lock holds back Carrel's own calls, but not other programs. One of those may have edited a file
that the plan read, or taken a name that it needs.

The plan has a `Node` for each file and folder. A node's `origin` is its path on disk, if it has one. A `Slot` is a
name in a folder, and a node's `home` is the slot that it has on disk.
"""

from carrel.change.plan import Plan
from carrel.change.plan_nodes import Node, Slot
from carrel.errors import CarrelError, quoted
from carrel.file_cache import fingerprint
from carrel.files.states import examine_at, same


def verify(plan: Plan, slots: dict[Node, Slot]) -> None:
    """Refuse the call if the disk has changed under the plan. `slots` says where each node is going to be."""
    for node in plan.on_disk():
        is_moved = slots.get(node, node.home) != node.home
        if node.origin and (node.is_relied_on or is_moved) and not _is_as_planned_on(plan, node, node.origin):
            raise changed_meanwhile(node.origin)
    for node, (folder, name) in slots.items():
        if folder.origin and node.home != (folder, name) and not node.may_replace:
            path = name if folder is plan.root else f"{folder.origin}/{name}"
            if plan.node_on_disk(path) is None and _exists(plan, path):
                raise taken_meanwhile(path)


def changed_meanwhile(path: str) -> CarrelError:
    """The error for a file that another program changed or removed during the call."""
    return CarrelError(
        "version_conflict",
        f"Another program changed {quoted(path)} during this call. Nothing was changed.",
        "Look at it again, and repeat the call if it still fits.",
        path=path,
    )


def taken_meanwhile(path: str) -> CarrelError:
    """The error for a name that another program took during the call."""
    return CarrelError(
        "already_exists",
        f"Something else has taken the name {quoted(path)}. Nothing was changed.",
        "Look at what is there, and repeat the call or choose another name.",
        path=path,
    )


def _is_as_planned_on(plan: Plan, node: Node, origin: str) -> bool:
    if not node.is_relied_on or node.found is None:
        return _exists(plan, origin)
    with examine_at(plan.jail, origin) as found:
        if found is None:
            return False
        return fingerprint(found.status) == node.settled_mark or same(found.state, node.found)


def _exists(plan: Plan, path: str) -> bool:
    with plan.jail.locate_if_possible(path) as location:
        return location is not None and location.kind is not None
