"""Making a plan real on disk, as one transaction. Start at `_Publication.run`.

1. Whatever can fail or take long is done in private: new content is written under hidden names (`stage.py`), and
   old content is copied into history (`old_content.py`).
2. The plan becomes a list of steps, which are nearly all renames (`steps.py`).
3. The disk is checked to be still as the plan found it (`verify.py`), and the steps are taken (`transaction.py`).
4. The recorder is told what they did (`published_changes.py`).

Nothing is committed here. Until `run.py` has done that, every step can still be reversed.
"""

import base64
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from carrel.change.move_order import Move, NewFolder, Remove, rearrangements, replacements
from carrel.change.old_content import OldContent
from carrel.change.plan import Plan
from carrel.change.plan_nodes import Addition, Node
from carrel.change.published_changes import Displaced, PublishedChanges
from carrel.change.put_step import Put
from carrel.change.stage import Staged, Stager
from carrel.change.steps import Append, MakeFolder, Rename, SetAside, SetFolderMode, Step
from carrel.change.verify import changed_meanwhile, taken_meanwhile, verify
from carrel.files.states import FOLDER, Change, examine_at, state_at
from carrel.files.versions import HASHED_UP_TO
from carrel.jail.letter_case import caseless

_ATOMIC_BYTES = 4096  # a kill does not cut a write of one page short


def publish(plan: Plan) -> None:
    """Carry out a plan on disk, if it changes anything, and give the recorder its changes."""
    if plan.changed_folders or any(node.wanted for node in plan.on_disk()):
        _Publication(plan).run()


def read_only_folders(plan: Plan) -> Iterator[Node]:
    """The folders that stay, in which the plan changes something, and to which Carrel may not write."""
    for node in plan.changed_folders.intersection([plan.root, *plan.slots()]):
        if node.origin:
            with plan.jail.folder_at(node.origin) as opened:
                if not os.access(".", os.W_OK, dir_fd=opened.folder):
                    yield node


class _Publication:
    """The publishing of one plan. Methods such as `_move` only add steps, which `run` takes at its end."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._jail = plan.jail
        self._recorder = plan.recorder
        self._transaction = plan.recorder.transaction
        self._old_content = OldContent(plan.jail, plan.recorder)
        self._slots = plan.slots()
        self._paths = {node: path for path, node in plan.walk()}
        """Where each node is going to be."""
        self._replacements = replacements(plan, self._slots, self._paths)
        """For a node that takes another's place in one step, that other node."""
        self._made_early: set[Node] = set()
        """New folders that a move needs."""
        self._set_aside: dict[Node, Displaced] = {}
        """The old content of files that get both a new path and new content."""
        self._displacing: dict[Step, tuple[str, Displaced]] = {}
        """For a step that moves something to a hidden name: that name, and where to note what arrives there."""
        self._published = PublishedChanges(plan, self._paths, self._replacements, self._set_aside)
        self._to_record: list[Callable[[], None]] = []
        """Called in order once every step has been taken."""

    def run(self) -> None:
        moves_and_removals = rearrangements(self._plan, self._slots, self._replacements)
        self._made_early = {step.node for step in moves_and_removals if isinstance(step, NewFolder)}
        self._open_read_only_folders()
        to_write = sorted(self._nodes_to_stage(), key=lambda node: node.order)
        staged = self._stage(to_write)

        self._set_aside_old_content(to_write)
        for step in moves_and_removals:
            if isinstance(step, Remove):
                self._remove(step)
            elif isinstance(step, NewFolder):
                self._make_folder(step)
            else:
                self._move(step)
        mode_steps = [self._prepare_mode(node) for node in self._paths if self._gets_a_mode(node)]
        for node in to_write:
            self._put(node, staged[node])
        # After what they hold, and the innermost first, since a mode may forbid changes.
        for mode_step in filter(None, reversed(mode_steps)):
            self._transaction.add(mode_step)
        for node in self._paths:  # last, since only these cannot always be reversed
            if node.addition:
                self._append(node, node.addition)

        self._transaction.prepare()
        verify(self._plan, self._slots)
        self._transaction.publish(self._take)
        for record in self._to_record:
            record()

    def _take(self, step: Step, take: Callable[[], None]) -> None:
        """Take one step, and keep what it displaced. Another program's interference becomes a refusal."""
        try:
            take()
        except FileExistsError as error:
            raise taken_meanwhile(step.path) from error
        except FileNotFoundError as error:
            was_to_go_anyway = isinstance(step, SetAside) and step in self._displacing
            if not was_to_go_anyway:
                raise changed_meanwhile(step.path) from error
        has_displaced_nothing = isinstance(step, Put) and not step.hidden_names()
        if step in self._displacing and not has_displaced_nothing:
            hidden, displaced = self._displacing[step]
            displaced.update(self._old_content.keep_displaced(hidden, step.path))

    def _add_displacing(self, step: Step, hidden: str) -> Displaced:
        """Add a step that moves what is at its path to `hidden`. The result is filled in when it is taken."""
        self._transaction.add(step)
        displaced: Displaced = {}
        self._displacing[step] = hidden, displaced
        return displaced

    def _add_set_aside(self, path: str) -> Displaced:
        hidden = self._transaction.hidden_in(os.path.dirname(path))
        return self._add_displacing(SetAside(path, hidden), hidden)

    # Staging

    def _open_read_only_folders(self) -> None:
        """Make read-only folders writable at once, but only those that get their wanted mode at the end."""
        if any(node.wanted for node in self._plan.changed_folders):
            for node in read_only_folders(self._plan):
                if node.wanted:
                    mode = (self._plan.found(node) or FOLDER).mode or 0
                    self._transaction.add(SetFolderMode(node.origin or ".", mode | stat.S_IRWXU, mode))
                    self._transaction.publish()

    def _exists(self, node: Node) -> bool:
        return node.origin is not None or node in self._made_early

    def _gets_a_mode(self, node: Node) -> bool:
        return node.kind == "directory" and node.wanted is not None and self._exists(node)

    def _nodes_to_stage(self) -> Iterator[Node]:
        """The nodes that are new or rewritten, but for those in a new folder, which are staged with that folder."""
        for node in self._paths:
            is_new = not self._exists(node)
            is_rewritten = node.wanted is not None and node.kind != "directory" and not node.addition
            if (is_new or is_rewritten) and self._exists(self._slots[node].folder):
                yield node

    def _folder_on_disk(self, node: Node) -> Node:
        """The nearest of a node's folders that is on disk already."""
        folder = self._slots[node].folder
        while folder.origin is None:
            folder = self._slots[folder].folder
        return folder

    def _stage(self, nodes: list[Node]) -> dict[Node, Staged]:
        """Write and sync the new content, and keep the content that it is going to replace."""
        staged = {}
        with closing(Stager(self._plan)) as stager:
            for node in nodes:
                old = self._replacements.get(node, node)
                if node.content and node.content.draft:
                    staged[node] = stager.take_over(node, node.content.draft)
                else:
                    folder = self._folder_on_disk(node).origin or "."
                    staged[node] = stager.stage(node, folder, is_edit=old.origin is not None)
                if old.origin and self._must_keep_ahead(old):  # while the disk is busy with the new content
                    self._old_content.keep_ahead(old.origin)
            stager.sync()
        return staged

    def _must_keep_ahead(self, old: Node) -> bool:
        """Not if history has what the plan read, and `verify` is going to read the file again to be sure of that."""
        is_read_again = old.is_relied_on and old.settled_mark is None
        if not is_read_again or old.found is None or old.found.digest is None:
            return True
        if old.found.size > HASHED_UP_TO:  # its digest is cached until the rename, and slow to make after it
            return True
        return not self._recorder.content_writer.has(old.found.digest)

    # The steps, and for each the rows that it will give

    def _set_aside_old_content(self, to_write: list[Node]) -> None:
        """Set aside each file that is both moved and rewritten.

        Its old content must not reach its new path, where others may be allowed to read.
        """
        for node in to_write:
            if node.origin and node.origin != self._paths[node]:
                self._set_aside[node] = self._add_set_aside(node.origin)

    def _remove(self, step: Remove) -> None:
        origin = step.node.origin or ""
        self._old_content.keep_ahead(origin, is_deleted=True)
        displaced = self._add_set_aside(step.path)
        self._to_record.append(partial(self._published.record_removal, step.path, origin, displaced))

    def _make_folder(self, step: NewFolder) -> None:
        node = step.node
        self._transaction.add(MakeFolder(step.path))
        change = Change(
            step.path, None, FOLDER, node.is_implied, revives=node.revives, reverses=node.reverses
        )
        self._to_record.append(partial(self._recorder.record, change))

    def _move(self, step: Move) -> None:
        node = step.node
        with examine_at(self._jail, node.origin or "") as found:
            if found is None:
                raise changed_meanwhile(node.origin or "")
            left = self._recorder.identify(found)
            status = found.status
        displaced = {} if node in self._set_aside else self._add_move(step, status)
        self._to_record.append(partial(self._published.record_move, step, left, displaced))

    def _add_move(self, step: Move, status: os.stat_result) -> Displaced:
        """Add the steps of a move. One that replaces a file is a `Put`, so that the name is never empty."""
        replaced = None if step.is_parking else self._replacements.get(step.node)
        if replaced:
            self._old_content.keep_ahead(replaced.origin or "")
        if replaced and replaced.kind != "directory":
            hidden = self._transaction.set_aside(step.source)
            is_linked = status.st_nlink > 1
            put = Put(hidden, step.path, status.st_ino, seal=None, replaces=True, _has_other_names=is_linked)
            return self._add_put(put)
        displaced = self._add_set_aside(step.path) if replaced else {}
        source = step.source
        if self._jail.ignores_case and caseless(source) == caseless(step.path):
            source = self._transaction.set_aside(source)  # or the volume would say that the new name is taken
        self._transaction.add(Rename(source, step.path, _parked_at=step.parked_at))
        return displaced

    def _add_put(self, put: Put) -> Displaced:
        if put.replaces:
            return self._add_displacing(put, put.hidden)
        self._transaction.add(put)
        return {}

    def _put(self, top: Node, staged: Staged) -> None:
        """Add the step that gives a staged file or folder its real name."""
        path = self._paths[top]
        folder = self._plan.root if top.content and top.content.draft else self._folder_on_disk(top)
        hidden = os.path.join(self._paths.get(folder, ""), staged.name)
        is_in_place = top.origin == path or top in self._replacements
        replaces = top.kind != "directory" and (is_in_place or self._may_replace_unseen(top))
        put = Put(hidden, path, staged.inode, staged.checksum, replaces, _expects_a_free_name=not is_in_place)
        displaced = self._add_put(put)
        for node, state in staged.states.items():
            node.wanted = state
        self._to_record.append(partial(self._published.record_put, top, displaced))

    def _may_replace_unseen(self, node: Node) -> bool:
        """Whether a node may replace a file that the plan has not seen at its path.

        Not where a volume ignores case and the scope hides files, since the name may be that of a hidden one.
        """
        return node.may_replace and not (self._jail.ignores_case and self._jail.scope.hides)

    def _prepare_mode(self, node: Node) -> SetFolderMode | None:
        """Queue a folder's row, and return the step that sets its mode if one is needed.

        It gets a row even if its mode stays, which tells later undos that it was restored.
        """
        path = self._paths[node]
        before = self._plan.found(node) or FOLDER
        wanted_mode = (node.wanted or FOLDER).mode
        mode = before.mode if wanted_mode is None else wanted_mode
        if mode is None:
            return None
        implied = mode == before.mode or node in self._made_early
        change = Change(
            path, before, before._replace(mode=mode), implied, revives=node.revives, reverses=node.reverses
        )
        self._to_record.append(partial(self._recorder.record, change))
        on_disk = state_at(self._jail, node.origin) if node.origin else None
        if on_disk is None or on_disk.mode is None:
            return SetFolderMode(path, mode, stat.S_IRWXU)
        return None if mode == on_disk.mode else SetFolderMode(path, mode, on_disk.mode)

    def _append(self, node: Node, addition: Addition) -> None:
        """Add an append. The file is held open, so the append is made even if another program renames it
        meanwhile.
        """
        with self._jail.locate_exactly(node.origin or "") as location:
            if location.kind != "file":
                raise changed_meanwhile(location.path)
            file = self._plan.resources.enter_context(location.open_to_append())
        self._recorder.keep_appended(addition, file.fd, self._plan.state_of(node).digest or "")
        if len(addition.data) > _ATOMIC_BYTES:
            self._transaction.require_durable_intent()
        encoded = base64.b64encode(addition.data).decode()
        self._transaction.add(Append(self._paths[node], file.stat.st_size, encoded, file.fd))
        self._to_record.append(partial(self._published.record_append, node, addition, file))
