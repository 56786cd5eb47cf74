"""Carrying out a plan, as one transaction."""

import os
from collections.abc import Iterator

from carrel.change.change_log import renamed, with_ancestors
from carrel.change.contents import Contents
from carrel.change.move_order import Move, NewFolder, Remove, rearrangements
from carrel.change.placing import Piece, as_published, stage
from carrel.change.plan import NOT_KEPT, Difference, Node, Plan
from carrel.change.quota import Usage
from carrel.change.recorder import Recorder
from carrel.change.steps import MakeFolder, SetFolderMode
from carrel.errors import CarrelError, quoted
from carrel.files.listing import Skipped
from carrel.files.states import FOLDER, Change, State, examine_at, same, state_at
from carrel.jail import NOTES
from carrel.operations.delete import remove
from carrel.operations.move import move


def complete(plan: Plan, kept: Contents) -> tuple[list[Difference], list[Skipped]]:
    """What the plan will change, and what it has to skip. If that is all of it, it is refused."""
    if NOTES in plan.jail.scope.writable and plan.node(NOTES) is None and plan.was(NOTES):
        plan.put(NOTES, FOLDER)
    needed = {path: node for path, node in plan.walk() if _has_new_content(plan, node) and node.data is None}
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


def apply(plan: Plan, journal: Recorder) -> None:
    """Removals and moves first, then all new content at once. Call `complete` first."""
    _Application(plan, journal).run()


class _Application:
    def __init__(self, plan: Plan, journal: Recorder) -> None:
        self._plan = plan
        self._jail = plan.jail
        self._journal = journal
        self._replacements = plan.replacements()
        self._made_early: set[Node] = set()
        """New folders that a move needed."""
        self._set_aside: dict[Node, State] = {}
        """Files that get both a new path and new content, each with what it held."""

    def run(self) -> None:
        steps = rearrangements(self._plan)
        for node in _read_only_folders(self._plan):  # each gets its wanted mode at the end
            mode = (self._plan.found(node) or FOLDER).mode or 0
            self._journal.transaction.add(SetFolderMode(node.origin or ".", mode | 0o700, mode))
            self._journal.transaction.publish()
        self._set_aside_old_content()
        for step in steps:
            if isinstance(step, Remove):
                self._remove(step)
            elif isinstance(step, NewFolder):
                self._make_folder(step)
            else:
                self._move(step)
        self._write_new_content()

    def _set_aside_old_content(self) -> None:
        """A file's old content must not reach its new path, where others may be allowed to read."""
        for path, node in self._plan.walk():
            if node.origin and node.origin != path and _has_new_content(self._plan, node):
                with examine_at(self._jail, node.origin) as found:
                    if found:
                        self._set_aside[node] = self._journal.keep(found)
                        self._journal.transaction.set_aside(node.origin)
        self._journal.transaction.publish()

    def _remove(self, step: Remove) -> None:
        top = step.node.origin or ""

        def reversed_at(path: str) -> list[int]:
            node = self._plan.node_on_disk(renamed(path, step.path, top))
            return node.reverses if node else []

        if step.node.kind == "directory" or step.path != top:
            self._journal.transaction.publish()
        with self._jail.locate_exactly(step.path) as location:
            remove(self._journal, location, reversed_at)

    def _make_folder(self, step: NewFolder) -> None:
        node = step.node
        self._journal.admit(0, 0, 1)
        self._journal.transaction.add(MakeFolder(step.path))
        implied = node.wanted is None
        self._journal.record(
            Change(step.path, None, FOLDER, implied, revives=node.revives, reverses=node.reverses)
        )
        self._made_early.add(node)

    def _move(self, step: Move) -> None:
        node = step.node
        reverses = [] if step.is_parking else node.reverses
        self._journal.transaction.publish()
        if left := self._set_aside.get(node):
            arrived = left if step.is_parking else node.wanted
            self._journal.record(
                Change(step.path, None, arrived, source=step.source, left=left, reverses=reverses)
            )
            return
        with self._jail.locate_exactly(step.source) as origin, self._jail.locate_exactly(step.path) as target:
            move(self._jail, self._journal, origin, target, reverses)

    def _write_new_content(self) -> None:
        todo = list(self._to_make())
        new_nodes = [inner for path, node in todo for _, inner in self._new_in(path, node)]
        new = Usage.of([node.wanted or FOLDER for node in new_nodes])
        old = Usage.of([FOLDER if node in self._made_early else self._replaced(node) for _, node in todo])
        self._journal.admit(
            new.size - old.size, new.files - old.files, new.folders - old.folders, staged=new.size
        )
        folders = {path: node for path, node in todo if node.kind == "directory" and self._exists(node)}
        staged = [change for path, node in todo if path not in folders for change in self._stage(path, node)]
        # After what they hold, and the innermost first, since a mode may forbid changes.
        modes = [self._set_mode(path, node) for path, node in reversed(folders.items())]
        self._journal.transaction.publish()
        for change in [*reversed(modes), *staged]:
            after = change.after and as_published(self._jail, change.path, change.after)
            self._journal.record(change._replace(after=after))

    def _exists(self, node: Node) -> bool:
        return node.origin is not None or node in self._made_early

    def _replaced(self, node: Node) -> State | None:
        return self._plan.found(self._replacements.get(node, node))

    def _to_make(self) -> Iterator[tuple[str, Node]]:
        """What is to change, but for what lies in a new folder, which comes with that."""
        new_folder = "\0"
        for path, node in self._plan.walk():
            if path.startswith(new_folder):
                continue
            if node.kind == "directory" and not self._exists(node):
                new_folder = path + "/"
                yield path, node
            elif node.wanted and (node.kind == "directory" or not same(node.wanted, self._replaced(node))):
                yield path, node

    def _new_in(self, path: str, node: Node) -> Iterator[tuple[str, Node]]:
        return iter([(path, node)]) if self._exists(node) else self._plan.walk(node, path)

    def _stage(self, path: str, node: Node) -> Iterator[Change]:
        nodes = dict(self._new_in(path, node))
        pieces = [self._piece(at, each) for at, each in nodes.items()]
        replaces = node not in self._set_aside and self._replaced(node) is not None
        with examine_at(self._jail, path) as there:
            found = there if replaces else None  # or else whatever is there now is about to be set aside
            before = self._journal.keep(found) if found else None
            if found and found.state.digest == pieces[0].state.digest:  # only its mode changes
                pieces[0] = pieces[0]._replace(content=found.pieces())
            made = stage(self._jail, self._journal, pieces, before)
        replaced = self._replacements.get(node)
        asked_for: set[str] = set()  # as opposed to the folders that are only made on the way
        for at, state in made.items():
            follows = os.path.dirname(at) in asked_for
            if follows or nodes[at].wanted:
                asked_for.add(at)
            yield Change(
                at,
                self._set_aside.get(node, before),
                state,
                implied=follows or at not in asked_for,
                revives=nodes[at].revives,
                reverses=nodes[at].reverses + (replaced.reverses if replaced else []),
                old_path=node.origin if node in self._set_aside else None,
            )

    def _set_mode(self, path: str, node: Node) -> Change:
        """A folder that is there already gets a row even so, which tells later undos that it was restored."""
        now = state_at(self._jail, path) or FOLDER
        wanted = node.wanted or FOLDER
        was = self._plan.found(node) or now
        mode = was.mode if wanted.mode is None else wanted.mode
        if mode is not None and now.mode is not None and mode != now.mode:
            self._journal.transaction.add(SetFolderMode(path, mode, now.mode))
        after = was._replace(mode=mode)
        implied = mode == was.mode or node in self._made_early
        return Change(path, was, after, implied, revives=node.revives, reverses=node.reverses)

    def _piece(self, path: str, node: Node) -> Piece:
        state = node.wanted or FOLDER
        if node.data is not None:
            self._journal.keep_new(state, state.digest or "", len(node.data), [node.data])
            return Piece(path, state, [node.data])
        return Piece(path, state, self._journal.contents.read(state.digest) if state.digest else ())


def _read_only_folders(plan: Plan) -> Iterator[Node]:
    """Those that stay, and that the plan changes something in."""
    for node in plan.changed_folders.intersection([plan.root, *(node for _, node in plan.walk())]):
        if node.origin:
            with plan.jail.folder_at(node.origin) as at:
                if not os.access(".", os.W_OK, dir_fd=at.folder):
                    yield node


def _has_new_content(plan: Plan, node: Node) -> bool:
    if node.wanted is None or node.kind == "directory":
        return False
    found = plan.found(node)
    return found is None or found.digest != node.wanted.digest
