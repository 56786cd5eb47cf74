"""Carrying out a plan, as one transaction."""

import os
from collections.abc import Iterator

from carrel.errors import CarrelError, quoted
from carrel.files.changing import deleting, moving
from carrel.files.changing.placing import Piece, as_published, stage
from carrel.files.changing.states import FOLDER, Change, examine_at, same, state_at
from carrel.files.changing.steps import SetFolderMode
from carrel.files.listing import Skipped
from carrel.history.plan import NOT_KEPT, Difference, Node, Plan
from carrel.jail import NOTES
from carrel.workspaces.change_log import with_ancestors
from carrel.workspaces.contents import Contents
from carrel.workspaces.quota import Usage
from carrel.workspaces.recorder import Recorder


def complete(plan: Plan, kept: Contents) -> tuple[list[Difference], list[Skipped]]:
    """What the plan will change, and what it has to skip. If that is all of it, it is refused."""
    if NOTES in plan.jail.scope.writable and plan.node(NOTES) is None and any(plan.rearrangements):
        plan.put(NOTES, FOLDER)
    needed = {path: node for path, node in plan.walk() if node.wanted and _needs_history(plan, node)}
    missing = kept.missing({node.wanted.digest or "" for node in needed.values() if node.wanted})
    for path, node in needed.items():
        if node.wanted and node.wanted.digest in missing:
            plan.skipped[path] = NOT_KEPT
            if found := plan.found(node):
                node.kind, node.wanted = found.kind, None
            else:
                plan.remove(path)
    for path in plan.skipped:  # it would have been changed, and is about to be named
        plan.jail.scope.require_writable(path)
    differences = plan.differences()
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
    for node in _read_only_folders(plan):
        if node.wanted is None:
            raise CarrelError(
                "forbidden",
                f"The permissions of the folder {quoted(node.origin or '.')} refuse this. Nothing was changed.",
                "Ask the operator to let Carrel's user write to it.",
            )
    return differences, skipped


def _read_only_folders(plan: Plan) -> Iterator[Node]:
    """Those that stay, and that the plan changes something in."""
    for node in plan.changed_folders.intersection([plan.root, *(node for _, node in plan.walk())]):
        if node.origin:
            with plan.jail.folder_at(node.origin) as at:
                if not os.access(".", os.W_OK, dir_fd=at.folder):
                    yield node


def apply(plan: Plan, journal: Recorder) -> None:
    """Removals and moves in their order, then all new content at once. Call `complete` first."""
    jail = plan.jail
    todo = list(_to_make(plan))
    for node in _read_only_folders(plan):  # each gets its wanted mode at the end
        mode = (plan.found(node) or FOLDER).mode or 0
        journal.transaction.add(SetFolderMode(node.origin or ".", mode | 0o700, mode))
        journal.transaction.publish()
    for step in plan.rearrangements:
        if isinstance(step, set):
            for path in sorted(path for path in step if step.isdisjoint(with_ancestors(path)[:-1])):
                with jail.locate_exactly(path) as location:
                    deleting.remove(journal, location)
        else:
            journal.transaction.publish()
            with jail.locate_exactly(step[0]) as origin, jail.locate_exactly(step[1]) as target:
                moving.move(jail, journal, origin, target)
    new = Usage.of([inner.wanted or FOLDER for path, node in todo for _, inner in _new_in(plan, path, node)])
    old = Usage.of([plan.found(node) for _, node in todo])
    journal.admit(new.size - old.size, new.files - old.files, new.folders - old.folders, staged=new.size)
    folders = {path: node for path, node in todo if node.exists_by_then and node.kind == "directory"}
    made = [
        change for path, node in todo if path not in folders for change in _stage(plan, journal, path, node)
    ]
    # After what they hold, and the innermost first, since a mode may forbid changes.
    made[:0] = reversed([_set_mode(plan, journal, path, node) for path, node in reversed(folders.items())])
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
        yield Change(at, before, state, implied=follows or at not in asked_for, revives=nodes[at].revives)


def _set_mode(plan: Plan, journal: Recorder, path: str, node: Node) -> Change:
    """A folder that is there already gets a row even so, which tells later undos that it was restored."""
    now, wanted = state_at(plan.jail, path) or FOLDER, node.wanted or FOLDER
    was = plan.found(node) or now
    mode = was.mode if wanted.mode is None else wanted.mode
    if mode is not None and now.mode is not None and mode != now.mode:
        journal.transaction.add(SetFolderMode(path, mode, now.mode))
    return Change(path, was, was._replace(mode=mode), implied=mode == was.mode, revives=node.revives)


def _piece(journal: Recorder, path: str, node: Node) -> Piece:
    state = node.wanted or FOLDER
    if node.data is not None:
        journal.keep_new(state, state.digest or "", len(node.data), [node.data])
        return Piece(path, state, [node.data])
    return Piece(path, state, journal.contents.read(state.digest) if state.digest else ())
