"""The last steps in planning an undo or a roll-back, which both share.

`complete_plan` drops what cannot be restored and reports what will change. A dry run ends there. Otherwise
`prepare_to_publish` makes the plan ready for `change/publish.py`.
"""

from carrel.change.differences import DifferingPaths, list_differences
from carrel.change.move_order import replacements
from carrel.change.paths import with_ancestors
from carrel.change.plan import Plan
from carrel.change.plan_nodes import Node
from carrel.change.publish import read_only_folders
from carrel.change.quota import Usage
from carrel.errors import CarrelError, quoted
from carrel.files.states import FOLDER, same
from carrel.jail import NOTES
from carrel.results.files import Skipped
from carrel.results.history import Difference

NOT_KEPT = (
    "Its earlier content is not kept: it was pruned, or another program replaced what Carrel had no copy of."
)


def complete_plan(plan: Plan) -> tuple[list[Difference], list[Skipped]]:
    """Skip the files whose content is not kept, and return what the plan changes and what it skips.

    Refuses if nothing would be left to do, or if a folder's permissions forbid a change.
    """
    if NOTES in plan.jail.scope.writable and plan.node(NOTES) is None and plan.found_at(NOTES):
        plan.put(NOTES, FOLDER)
    _skip_what_is_not_kept(plan)
    for path in plan.skipped:  # it would have been changed, and is about to be named
        plan.jail.scope.require_writable(path)
    differences = list_differences(*DifferingPaths.in_plan(plan))
    skipped = [Skipped(path=path, reason=reason) for path, reason in sorted(plan.skipped.items())]
    leading_to_skipped = {folder for path in plan.skipped for folder in with_ancestors(path)}
    is_pointless = all(difference["path"] in leading_to_skipped for difference in differences)
    if is_pointless and NOT_KEPT in plan.skipped.values():
        raise _nothing_restorable(skipped)
    for node in read_only_folders(plan):
        if node.wanted is None:
            raise CarrelError(
                "forbidden",
                f"The permissions of the folder {quoted(node.origin or '.')} refuse this. Nothing was changed.",
                "Ask the operator to let Carrel's user write to it.",
            )
    return differences, skipped


def prepare_to_publish(plan: Plan, *, replacing: bool) -> None:
    """Make a complete plan ready to be published, and check the quota.

    `replacing` says whether what another program writes meanwhile is replaced too, or refuses the call.
    """
    _leave_what_is_right_already(plan)
    for _, node in plan.walk():
        if node.origin is None:
            node.may_replace = replacing
            _mark_implied_in(node)
    slots = plan.slots()
    for node in plan.on_disk():
        is_changed = node.wanted is not None or node not in slots
        node.is_relied_on = is_changed and node.found is not None and not replacing
    _check_quota(plan)


def _nothing_restorable(skipped: list[Skipped]) -> CarrelError:
    first = skipped[0]
    others = f" Nor can {len(skipped) - 1} more." if len(skipped) > 1 else ""
    return CarrelError(
        "not_found",
        f"{quoted(first['path'])} cannot be restored. {first['reason']}{others} Nothing was changed.",
        "file_history lists a file's other versions.",
        for_programs=True,
        skipped=skipped,
    )


def _skip_what_is_not_kept(plan: Plan) -> None:
    needed = {path: node for path, node in plan.walk() if plan.has_new_content(node) and not node.content}
    missing = plan.recorder.contents.missing({plan.state_of(node).digest or "" for node in needed.values()})
    for path, node in needed.items():
        if plan.state_of(node).digest in missing:
            plan.skipped[path] = NOT_KEPT
            if found := plan.found(node):
                node.kind = found.kind
                node.wanted = None
            else:
                plan.remove(path)


def _leave_what_is_right_already(plan: Plan) -> None:
    """Drop from the plan each write that would give a file the state which it has on disk."""
    paths = {node: path for path, node in plan.walk()}
    for new, old in replacements(plan, plan.slots(), paths).items():
        if same(new.wanted, plan.found(old)):
            plan.remove(paths[new])
            plan.attach(paths[new], old)
            old.wanted = None
    for node in plan.on_disk():
        if node.wanted and node.kind != "directory" and same(node.wanted, plan.found(node)):
            node.wanted = None
            node.content = None


def _mark_implied_in(folder: Node) -> None:
    """Mark what returns with its folder as implied, so that it gets no line of its own in the history."""
    if folder.wanted:
        for child in folder.children.values():
            child.is_implied = child.is_implied or child.origin is None


def _check_quota(plan: Plan) -> None:
    slots = plan.slots()
    changing = [node for node in slots if node.wanted or node.origin is None]
    going = {node for node in plan.on_disk() if node not in slots}
    new = Usage.of([node.wanted or FOLDER for node in changing])
    old = Usage.of([plan.found(node) for node in changing])
    plan.count_as_deleted([node for node in going if node.home and node.home.folder not in going])
    growth = new.minus(old)
    plan.admit(growth.size, growth.files, growth.folders, staged=new.size)
