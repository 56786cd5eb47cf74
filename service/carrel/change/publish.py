"""Making a plan real, as one transaction, and telling the recorder what came of it."""

import base64
import os
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from carrel.change.change_log import renamed
from carrel.change.move_order import Move, NewFolder, Remove, rearrangements, replacements
from carrel.change.old_content import OldContent
from carrel.change.plan import Plan
from carrel.change.plan_nodes import Addition, Node
from carrel.change.put_step import Put
from carrel.change.stage import Staged, Stager
from carrel.change.steps import Append, MakeFolder, Rename, SetAside, SetFolderMode, Step
from carrel.change.verify import changed_meanwhile, taken_meanwhile, verify
from carrel.files import append_state
from carrel.files.states import FOLDER, Change, State, examine_at, file_state, state_at
from carrel.files.versions import HASHED_UP_TO, large_version
from carrel.jail import OpenFile
from carrel.jail.letter_case import caseless

_ATOMIC_BYTES = 4096  # a kill does not cut a write of one page short

CameOut = dict[str, State]
"""What a step took away from a path, by path. It is filled in as the step is taken."""


def publish(plan: Plan) -> None:
    if plan.changed_folders or any(node.wanted for node in plan.on_disk()):
        _Publication(plan).run()


def read_only_folders(plan: Plan) -> Iterator[Node]:
    """Those that stay, that the plan changes something in, and that Carrel may not write to."""
    for node in plan.changed_folders.intersection([plan.root, *plan.slots()]):
        if node.origin:
            with plan.jail.folder_at(node.origin) as at:
                if not os.access(".", os.W_OK, dir_fd=at.folder):
                    yield node


class _Publication:
    """First all that can fail or take long is done in private. Then the steps are taken, which are renames."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._jail = plan.jail
        self._journal = plan.journal
        self._transaction = plan.journal.transaction
        self._old = OldContent(plan.jail, plan.journal)
        self._slots = plan.slots()
        self._paths = {node: path for path, node in plan.walk()}
        self._replacements = replacements(plan, self._slots, self._paths)
        self._made_early: set[Node] = set()
        """New folders that a move needs."""
        self._set_aside: dict[Node, CameOut] = {}
        """Files that get both a new path and new content."""
        self._to_look_at: dict[Step, tuple[str, CameOut]] = {}
        self._to_record: list[Callable[[], None]] = []

    def run(self) -> None:
        moves_and_removals = rearrangements(self._plan, self._slots, self._replacements)
        self._made_early = {step.node for step in moves_and_removals if isinstance(step, NewFolder)}
        self._open_read_only_folders()
        to_write = sorted(self._to_write(), key=lambda node: node.order)
        staged = self._stage(to_write)

        self._set_aside_old_content(to_write)
        for step in moves_and_removals:
            if isinstance(step, Remove):
                self._remove(step)
            elif isinstance(step, NewFolder):
                self._make_folder(step)
            else:
                self._move(step)
        modes = [self._set_mode(node) for node in self._paths if self._gets_a_mode(node)]
        for node in to_write:
            self._put(node, staged[node])
        # After what they hold, and the innermost first, since a mode may forbid changes.
        for mode in filter(None, reversed(modes)):
            self._transaction.add(mode)
        for node in self._paths:  # last, since only these cannot always be reversed
            if node.addition:
                self._append(node, node.addition)

        self._transaction.prepare()
        verify(self._plan, self._slots)
        self._transaction.publish(self._take)
        for record in self._to_record:
            record()

    def _take(self, step: Step, take: Callable[[], None]) -> None:
        try:
            take()
        except FileExistsError as error:
            raise taken_meanwhile(step.path) from error
        except FileNotFoundError as error:
            if not (isinstance(step, SetAside) and step in self._to_look_at):  # or it has gone by itself
                raise changed_meanwhile(step.path) from error
        if step in self._to_look_at:
            hidden, came_out = self._to_look_at[step]
            came_out.update(self._old.look_at(hidden, step.path))

    def _add_and_look(self, step: Step, hidden: str) -> CameOut:
        self._transaction.add(step)
        came_out: CameOut = {}
        self._to_look_at[step] = hidden, came_out
        return came_out

    def _take_away(self, path: str) -> CameOut:
        hidden = self._transaction.hidden_in(os.path.dirname(path))
        return self._add_and_look(SetAside(path, hidden), hidden)

    # Staging

    def _open_read_only_folders(self) -> None:
        """Only those that get their wanted mode at the end."""
        if any(node.wanted for node in self._plan.changed_folders):
            for node in read_only_folders(self._plan):
                if node.wanted:
                    mode = (self._plan.found(node) or FOLDER).mode or 0
                    self._transaction.add(SetFolderMode(node.origin or ".", mode | 0o700, mode))
                    self._transaction.publish()

    def _exists(self, node: Node) -> bool:
        return node.origin is not None or node in self._made_early

    def _gets_a_mode(self, node: Node) -> bool:
        return node.kind == "directory" and node.wanted is not None and self._exists(node)

    def _to_write(self) -> Iterator[Node]:
        """What is to be staged, but for what lies in a new folder, which comes with that."""
        for node in self._paths:
            is_new = not self._exists(node)
            is_rewritten = node.wanted is not None and node.kind != "directory" and not node.addition
            if (is_new or is_rewritten) and self._exists(self._slots[node].folder):
                yield node

    def _folder_on_disk(self, node: Node) -> Node:
        """The nearest of its folders that is there already."""
        folder = self._slots[node].folder
        while folder.origin is None:
            folder = self._slots[folder].folder
        return folder

    def _stage(self, nodes: list[Node]) -> dict[Node, Staged]:
        staged = {}
        with closing(Stager(self._plan)) as stager:
            for node in nodes:
                old = self._replacements.get(node, node)
                if node.content and node.content.draft:
                    staged[node] = stager.take_over(node, node.content.draft)
                else:
                    folder = self._folder_on_disk(node).origin or "."
                    staged[node] = stager.stage(node, folder, is_edit=old.origin is not None)
                if old.origin:  # while the disk is busy with the new content
                    self._old.keep_ahead(old.origin)
            stager.sync()
        return staged

    # The steps, and for each the rows that it will give

    def _set_aside_old_content(self, to_write: list[Node]) -> None:
        """A file's old content must not reach its new path, where others may be allowed to read."""
        for node in to_write:
            if node.origin and node.origin != self._paths[node]:
                self._set_aside[node] = self._take_away(node.origin)

    def _remove(self, step: Remove) -> None:
        origin = step.node.origin or ""
        self._old.keep_ahead(origin, is_deleted=True)
        self._to_record.append(partial(self._record_removal, step.path, origin, self._take_away(step.path)))

    def _record_removal(self, top: str, origin: str, came_out: CameOut) -> None:
        for path, state in came_out.items():
            node = self._plan.node_on_disk(renamed(path, top, origin))
            reverses = node.reverses if node else []
            self._journal.record(Change(path, state, None, implied=path != top, reverses=reverses))

    def _replaced(self, path: str, came_out: CameOut) -> State | None:
        """What a step replaced. If that turns out to be a folder with content, it is recorded as deleted first."""
        if len(came_out) > 1:
            self._record_removal(path, path, came_out)
            return None
        return came_out.get(path)

    def _make_folder(self, step: NewFolder) -> None:
        node = step.node
        self._transaction.add(MakeFolder(step.path))
        change = Change(
            step.path, None, FOLDER, node.is_implied, revives=node.revives, reverses=node.reverses
        )
        self._to_record.append(partial(self._journal.record, change))

    def _move(self, step: Move) -> None:
        node = step.node
        with examine_at(self._jail, node.origin or "") as found:
            if found is None:
                raise changed_meanwhile(node.origin or "")
            left, status = self._journal.identify(found), found.status
        came_out = {} if node in self._set_aside else self._add_move(step, status)
        self._to_record.append(partial(self._record_move, step, left, came_out))

    def _add_move(self, step: Move, status: os.stat_result) -> CameOut:
        replaced = None if step.is_parking else self._replacements.get(step.node)
        if replaced:
            self._old.keep_ahead(replaced.origin or "")
        if replaced and replaced.kind != "directory":
            hidden = self._transaction.set_aside(step.source)
            is_linked = status.st_nlink > 1
            put = Put(hidden, step.path, status.st_ino, seal=None, replaces=True, _has_other_names=is_linked)
            return self._add_put(put)
        came_out = self._take_away(step.path) if replaced else {}
        source = step.source
        if self._jail.ignores_case and caseless(source) == caseless(step.path):
            source = self._transaction.set_aside(source)  # or the volume would say that the new name is taken
        self._transaction.add(Rename(source, step.path, _parked_at=step.parked_at))
        return came_out

    def _record_move(self, step: Move, left: State, came_out: CameOut) -> None:
        node, arrived = step.node, left
        if node in self._set_aside:  # only its new content arrives
            left = self._set_aside[node].get(node.origin or "", left)
            arrived = left if step.is_parking else self._published(node)
        elif not step.is_parking:
            arrived = self._with_version(step.path, left)
        reverses = [] if step.is_parking else node.reverses
        replaced = self._replaced(step.path, came_out)
        self._journal.record(
            Change(step.path, replaced, arrived, source=step.source, left=left, reverses=reverses)
        )

    def _add_put(self, put: Put) -> CameOut:
        if put.replaces:
            return self._add_and_look(put, put.hidden)
        self._transaction.add(put)
        return {}

    def _put(self, top: Node, staged: Staged) -> None:
        path = self._paths[top]
        folder = self._plan.root if top.content and top.content.draft else self._folder_on_disk(top)
        hidden = os.path.join(self._paths.get(folder, ""), staged.name)
        is_in_place = top.origin == path or top in self._replacements
        replaces = top.kind != "directory" and (is_in_place or self._may_replace_unseen(top))
        came_out = self._add_put(Put(hidden, path, staged.inode, staged.seal, replaces))
        for node, state in staged.states.items():
            node.wanted = state
        self._to_record.append(partial(self._record_put, top, came_out))

    def _may_replace_unseen(self, node: Node) -> bool:
        """Where a volume ignores case, the name may be that of a file which is hidden from the caller."""
        return node.may_replace and not (self._jail.ignores_case and self._jail.scope.hides)

    def _record_put(self, top: Node, came_out: CameOut) -> None:
        replaced = self._replacements.get(top) if top.origin is None else None
        is_moved = top in self._set_aside
        before = self._replaced(self._paths[top], came_out)
        if is_moved:
            before = self._set_aside[top].get(top.origin or "")
        for path, node in self._plan.walk(top, self._paths[top]):
            change = Change(
                path,
                before if node is top else None,
                self._published(node),
                implied=node.is_implied,
                source=node.copied_from,
                revives=node.revives,
                reverses=node.reverses + (replaced.reverses if replaced else []),
                old_path=node.origin if is_moved else None,
            )
            self._journal.record(change)

    def _set_mode(self, node: Node) -> SetFolderMode | None:
        """A folder that is there already gets a row even so, which tells later undos that it was restored."""
        path = self._paths[node]
        was = self._plan.found(node) or FOLDER
        wanted_mode = (node.wanted or FOLDER).mode
        mode = was.mode if wanted_mode is None else wanted_mode
        if mode is None:
            return None
        implied = mode == was.mode or node in self._made_early
        change = Change(
            path, was, was._replace(mode=mode), implied, revives=node.revives, reverses=node.reverses
        )
        self._to_record.append(partial(self._journal.record, change))
        now = state_at(self._jail, node.origin) if node.origin else None
        if now is None or now.mode is None:
            return SetFolderMode(path, mode, 0o700)
        return None if mode == now.mode else SetFolderMode(path, mode, now.mode)

    def _append(self, node: Node, addition: Addition) -> None:
        """The file is held open, so the append is made even if another program renames it meanwhile."""
        with self._jail.locate_exactly(node.origin or "") as location:
            if location.kind != "file":
                raise changed_meanwhile(location.path)
            file = self._plan.resources.enter_context(location.open_to_append())
        self._journal.keep_appended(addition, file.fd, self._plan.state_of(node).digest or "")
        if len(addition.data) > _ATOMIC_BYTES:
            self._transaction.need_intent()
        encoded = base64.b64encode(addition.data).decode()
        self._transaction.add(Append(self._paths[node], file.stat.st_size, encoded, file.fd))
        self._to_record.append(partial(self._record_append, node, addition, file))

    def _record_append(self, node: Node, addition: Addition, file: OpenFile) -> None:
        status, after = os.fstat(file.fd), self._plan.state_of(node)
        if (
            status.st_size == after.size
        ):  # or another program added to it too, which will be a change of its own
            node.wanted = after = file_state(status, after.digest or "")
            append_state.remember(status, addition.ending)
        self._journal.record(Change(self._paths[node], addition.before, after, node.is_implied))

    def _published(self, node: Node) -> State:
        node.wanted = self._with_version(self._paths[node], node.wanted or FOLDER)
        return node.wanted

    def _with_version(self, path: str, state: State) -> State:
        """A rename changes a file's ctime, and so a large one's version."""
        if state.size <= HASHED_UP_TO:
            return state
        with examine_at(self._jail, path) as found:
            is_still_it = found is not None and found.size == state.size
            return state._replace(version=large_version(found.status)) if found and is_still_it else state
