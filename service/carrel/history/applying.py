"""Carrying out a plan, as one transaction."""

import os
from collections.abc import Iterator

from carrel.errors import CarrelError, quoted
from carrel.files.changing import deleting, moving
from carrel.files.changing.placing import Piece, as_published, stage
from carrel.files.changing.states import FOLDER, Change, State, examine_at, same, usage
from carrel.files.changing.steps import SetFolderMode
from carrel.files.listing import Skipped
from carrel.history.plan import Difference, Node, Plan
from carrel.jail import NOTES
from carrel.workspaces.change_log import with_ancestors
from carrel.workspaces.contents import Contents
from carrel.workspaces.recorder import Recorder

_NOT_KEPT = "Its earlier content is not kept: it was pruned, or another program replaced it."


def complete(plan: Plan, kept: Contents) -> tuple[list[Difference], list[Skipped]]:
    """What the plan will change, and what it cannot, for lack of content. If that is all of it, it is refused."""
    if plan.node(NOTES) is None and any(plan.rearrangements):
        plan.put(NOTES, FOLDER)
    needed = {path: node for path, node in plan.walk() if node.wanted and _needs_history(plan, node)}
    missing = kept.missing({node.wanted.digest or "" for node in needed.values() if node.wanted})
    skipped = []
    for path, node in needed.items():
        if node.wanted and node.wanted.digest in missing:
            skipped.append(Skipped(path=path, reason=_NOT_KEPT))
            if found := plan.found(node):
                node.kind, node.wanted = found.kind, None
            else:
                plan.remove(path)
    differences = plan.differences()
    made_for_nothing = {folder for each in skipped for folder in with_ancestors(each["path"])}
    if skipped and all(each["path"] in made_for_nothing for each in differences):
        others = f" Nor is that of {len(skipped) - 1} more." if len(skipped) > 1 else ""
        raise CarrelError(
            "not_found",
            f"{quoted(skipped[0]['path'])} cannot be restored. {_NOT_KEPT}{others} Nothing was changed.",
            "file_history lists a file's other versions.",
            for_programs=True,
            skipped=skipped,
        )
    return differences, skipped


def apply(plan: Plan, journal: Recorder) -> None:
    """Removals and moves in their order, then all new content at once. Call `complete` first."""
    jail = plan.jail
    todo = list(_to_make(plan))
    for step in plan.rearrangements:
        if isinstance(step, set):
            for path in sorted(path for path in step if step.isdisjoint(with_ancestors(path)[:-1])):
                with jail.locate_exactly(path) as location:
                    deleting.remove(journal, location)
        else:
            journal.transaction.publish()
            with jail.locate_exactly(step[0]) as origin, jail.locate_exactly(step[1]) as target:
                moving.move(jail, journal, origin, target)
    new = usage(inner.wanted for path, node in todo for _, inner in _new_in(plan, path, node))
    old = usage(plan.found(node) for _, node in todo)
    journal.admit(new[0] - old[0], new[1] - old[1], staged=new[0])
    made = [change for path, node in todo for change in _stage(plan, journal, path, node)]
    journal.transaction.publish()
    for change in made:
        after = change.after and as_published(jail, change.path, change.after)
        journal.record(change._replace(after=after))


def _needs_history(plan: Plan, node: Node) -> bool:
    found = plan.found(node)
    on_disk = found and node.wanted and found.digest == node.wanted.digest
    return node.kind != "directory" and node.data is None and not on_disk


def _to_make(plan: Plan) -> Iterator[tuple[str, Node]]:
    """What is to change, but for what lies in a new folder, which comes with that."""
    new_folder = "\0"
    for path, node in plan.walk():
        if path.startswith(new_folder):
            continue
        if not node.exists_by_then:
            new_folder = path + "/"
            yield path, node
        elif node.wanted and (node.kind == "directory" or not same(node.wanted, plan.found(node))):
            yield path, node


def _new_in(plan: Plan, path: str, node: Node) -> Iterator[tuple[str, Node]]:
    return iter([(path, node)]) if node.exists_by_then else plan.walk(node, path)


def _stage(plan: Plan, journal: Recorder, path: str, node: Node) -> Iterator[Change]:
    with examine_at(plan.jail, path) as found:
        if not node.exists_by_then:  # whatever is there now is about to be set aside
            found = None
        if found and node.kind == "directory":
            yield _set_mode(journal, path, found.state, node.wanted or FOLDER)
            return
        before = journal.keep(found) if found else None
        nodes = dict(_new_in(plan, path, node))
        pieces = [_piece(journal, at, each) for at, each in nodes.items()]
        if found and found.state.digest == pieces[0].state.digest:  # only its mode changes
            pieces[0] = pieces[0]._replace(content=found.pieces())
        made = stage(plan.jail, journal, pieces, before)
    asked_for: set[str] = set()  # as opposed to the folders that are only made on the way
    for at, state in made.items():
        follows = os.path.dirname(at) in asked_for
        if follows or nodes[at].wanted:
            asked_for.add(at)
        yield Change(at, before, state, implied=follows or at not in asked_for)


def _set_mode(journal: Recorder, path: str, found: State, wanted: State) -> Change:
    """A folder that is there already gets a row even so, which tells later undos that it was restored."""
    if same(found, wanted) or wanted.mode is None or found.mode is None:
        return Change(path, found, found, implied=True)
    journal.transaction.add(SetFolderMode(path, wanted.mode, found.mode))
    return Change(path, found, wanted)


def _piece(journal: Recorder, path: str, node: Node) -> Piece:
    state = node.wanted or FOLDER
    if node.data is not None:
        journal.keep_new(state, state.digest or "", len(node.data), [node.data])
        return Piece(path, state, [node.data])
    return Piece(path, state, journal.contents.read(state.digest) if state.digest else ())
