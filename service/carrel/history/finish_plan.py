"""Finishing the plan of an undo or a roll-back: what it will change, and what it has to skip."""

from carrel.change.change_log import with_ancestors
from carrel.change.differences import Differing, named
from carrel.change.move_order import replacements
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


def complete(plan: Plan) -> tuple[list[Difference], list[Skipped]]:
    """If it has to skip everything, it is refused."""
    if NOTES in plan.jail.scope.writable and plan.node(NOTES) is None and plan.was(NOTES):
        plan.put(NOTES, FOLDER)
    _skip_what_is_not_kept(plan)
    for path in plan.skipped:  # it would have been changed, and is about to be named
        plan.jail.scope.require_writable(path)
    differences = named(*Differing.in_plan(plan))
    skipped = [Skipped(path=path, reason=reason) for path, reason in sorted(plan.skipped.items())]
    made_for_nothing = {folder for path in plan.skipped for folder in with_ancestors(path)}
    if NOT_KEPT in plan.skipped.values() and all(each["path"] in made_for_nothing for each in differences):
        others = f" Nor can {len(skipped) - 1} more." if len(skipped) > 1 else ""
        raise CarrelError(
            "not_found",
            f"{quoted(skipped[0]['path'])} cannot be restored. {skipped[0]['reason']}{others} Nothing was changed.",
            "file_history lists a file's other versions.",
            for_programs=True,
            skipped=skipped,
        )
    for node in read_only_folders(plan):
        if node.wanted is None:
            raise CarrelError(
                "forbidden",
                f"The permissions of the folder {quoted(node.origin or '.')} refuse this. Nothing was changed.",
                "Ask the operator to let Carrel's user write to it.",
            )
    return differences, skipped


def go_ahead(plan: Plan, *, replacing: bool) -> None:
    """Leave a complete plan to be published.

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
    _admit(plan)


def _skip_what_is_not_kept(plan: Plan) -> None:
    needed = {path: node for path, node in plan.walk() if plan.has_new_content(node) and not node.content}
    missing = plan.journal.contents.missing({plan.state_of(node).digest or "" for node in needed.values()})
    for path, node in needed.items():
        if plan.state_of(node).digest in missing:
            plan.skipped[path] = NOT_KEPT
            if found := plan.found(node):
                node.kind = found.kind
                node.wanted = None
            else:
                plan.remove(path)


def _leave_what_is_right_already(plan: Plan) -> None:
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
    """What returns with its folder gets no line of its own in the history."""
    if folder.wanted:
        for child in folder.children.values():
            child.is_implied = child.is_implied or child.origin is None


def _admit(plan: Plan) -> None:
    slots = plan.slots()
    changing = [node for node in slots if node.wanted or node.origin is None]
    going = {node for node in plan.on_disk() if node not in slots}
    new = Usage.of([node.wanted or FOLDER for node in changing])
    old = Usage.of([plan.found(node) for node in changing])
    plan.count_as_deleted([node for node in going if node.home and node.home.folder not in going])
    plan.admit(*new.minus(old), staged=new.size)
