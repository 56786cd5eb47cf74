"""What a session did, file by file, and how much of that still stands.

What stands is found by planning the session's undo, and giving the plan up: whatever the undo would change is still
there. The rest of what the session did is listed as history recorded it, with the reason why it is no longer there.
"""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from carrel.change.change_log import NEWEST
from carrel.change.paths import with_ancestors
from carrel.change.plan import Plan
from carrel.errors import CarrelError
from carrel.files.states import same
from carrel.history.checkpoint_rows import find_checkpoint
from carrel.history.conflicts import Conflict
from carrel.history.file_identity import FileChange, TrackedFile
from carrel.history.replayed_rows import RESTORE
from carrel.history.revert_rules import with_edits_joined
from carrel.history.review.comparisons import Effect, effect_kind, side_of
from carrel.history.review.undo_review import (
    complete_and_describe,
    plan_or_find_conflicts,
    undo_of_standing_work,
)
from carrel.history.undo_plans import IN_THE_WAY, Undo
from carrel.history.without_moves import path_given_places, places_before
from carrel.workspaces.access import Workspace

Standing = Literal[
    "stands", "changed since", "in the way", "not kept", "deleted", "taken back", "changed back"
]
"""`changed since` has others' changes beside it, and `in the way` on top of it. The last three no longer stand."""

_CAN_BE_TAKEN_BACK = ("stands", "changed since", "in the way")
_PAST = ("deleted", "taken back", "changed back")

_ChangesByFile = dict[TrackedFile, list[FileChange]]


class WorkItem(NamedTuple):
    """One thing that a session did to one file."""

    effect: Effect
    """What is left of it if it `stands` or was `changed since`, and otherwise all of it."""
    standing: Standing
    earlier_path: str | None = None
    """What the file was called when the session last changed it, if not what it is called now."""
    deleted_in: int | None = None
    """The change that deleted the file, if history has it."""
    is_idle: bool = False
    """It is `in the way`, but even replacing the later work would leave this path as it is."""

    @property
    def can_be_taken_back(self) -> bool:
        return self.standing in _CAN_BE_TAKEN_BACK and not self.is_idle

    @property
    def is_past(self) -> bool:
        """Whether nothing of it is left."""
        return self.standing in _PAST


class SessionWork(NamedTuple):
    items: list[WorkItem]
    """By path, and those that no longer stand last."""
    conflicts: list[Conflict]
    """Whose work lies on top of the items that are `in the way`. It may name only the first paths."""


def session_work(workspace: Workspace, session_id: str, checkpoint_id: str | None) -> SessionWork:
    """A session's work since a checkpoint or, without one, as far back as history goes."""

    def preview(plan: Plan) -> SessionWork:
        undo = undo_of_standing_work(workspace, plan, session_id, checkpoint_id)
        blocked = undo.fill_plan_around_conflicts()
        reverses, skipped = complete_and_describe(plan)
        conflicts: list[Conflict] = []
        forced: list[Effect] = []
        if blocked:
            conflicts, _ = plan_or_find_conflicts(undo)
            try:
                undo.fill_plan("replace")
                forced, skipped = complete_and_describe(plan)
            except CarrelError:  # the question before taking it back says why
                forced = [Effect(change.file.successor.path, "changed", None, None) for change in blocked]
        if not forced:  # as in `review`, nothing is in the way of an undo that would change nothing
            blocked = []
        plan.clear()
        since = find_checkpoint(workspace, checkpoint_id).change_id if checkpoint_id else 0
        done = [change for change in undo.timeline.changes if change.session_id == session_id]
        sorter = _Sorter(plan, undo, [change for change in done if change.id > since], forced)
        not_kept = {skip["path"] for skip in skipped if skip["reason"] != IN_THE_WAY}
        items = list(sorter.items([effect.reversed() for effect in reverses], blocked, not_kept))
        items.sort(key=lambda item: (item.is_past, item.effect.path))
        return SessionWork(items, conflicts)

    return workspace.change(RESTORE, preview)


class _Sorter:
    """Gives each file that a session changed its `Standing`. The plan is empty, and so shows what is on disk."""

    def __init__(self, plan: Plan, undo: Undo, done: list[FileChange], forced: list[Effect]) -> None:
        """`forced` is what the undo would do if it replaced the later work."""
        self._forced_moves = {effect.source for effect in forced if effect.source}
        self._forced_paths = {effect.path for effect in forced}
        self._plan = plan
        self._done = _by_file(done)
        self._to_revert = _by_file(undo.to_revert.changes)
        self._places_before = places_before(undo.to_revert.changes)

    def items(self, left: list[Effect], blocked: list[FileChange], not_kept: set[str]) -> Iterator[WorkItem]:
        """`left` is what the undo would reverse, and `blocked` what it would have to leave alone."""
        blocked_files = _by_file(blocked)
        paths_left = {effect.path for effect in left}
        last_changes: dict[str, FileChange] = {}
        for file, changes in self._done.items():
            paths = self._paths_of(file)
            if paths & not_kept:
                yield from _as_recorded(file, self._to_revert[file], "not kept")
            elif file in blocked_files:
                is_idle = not any(map(self._is_changed_by_force, paths))
                for item in _as_recorded(file, blocked_files[file], "in the way"):
                    yield item._replace(is_idle=is_idle)
            elif paths & paths_left:
                if not file.removal:
                    last_changes[file.path] = changes[-1]
            else:
                yield from self._past_items(file, changes)
        for effect in left:
            yield _standing_item(effect, last_changes.get(effect.path))

    def _paths_of(self, file: TrackedFile) -> set[str]:
        """The paths at which the undo would act on a file."""
        changes = self._to_revert.get(file)
        if not changes or self._was_deleted_since(file, changes):
            return set()
        if changes[0].verb == "made" and file.is_deleted:
            return set()
        if changes[-1].verb == "removed":
            return {path_given_places(self._places_before, file) or file.path}
        return {file.successor.path}

    def _is_changed_by_force(self, path: str) -> bool:
        return path in self._forced_paths or not self._forced_moves.isdisjoint(with_ancestors(path))

    def _was_deleted_since(self, file: TrackedFile, changes: list[FileChange]) -> bool:
        if changes[-1].verb == "removed":
            return False
        return file.successor.is_deleted or self._plan.node(file.successor.path) is None

    def _past_items(self, file: TrackedFile, changes: list[FileChange]) -> Iterator[WorkItem]:
        """The items for a file in which nothing of the session's work is left."""
        shown = [change for change in changes if _is_worth_listing(change, changes[0])]
        if not shown:
            return
        if not any(change.stands for change in shown) or file.successor.is_unmade:
            yield from _as_recorded(file, shown, "taken back")
        elif self._was_deleted_since(file, shown):
            removal = file.successor.removal
            deleted_in = removal.change_id if removal and 0 < removal.change_id < NEWEST else None
            for item in _as_recorded(file, shown, "deleted"):
                yield item._replace(deleted_in=deleted_in)
        elif not (file.is_folder and shown[0].verb == "made"):  # that one stays, for others' files in it
            yield from _as_recorded(file, shown, "changed back")


def _by_file(changes: Iterable[FileChange]) -> _ChangesByFile:
    by_file: _ChangesByFile = {}
    for change in changes:
        by_file.setdefault(change.file, []).append(change)
    return by_file


def _is_worth_listing(change: FileChange, first: FileChange) -> bool:
    """Not so for an undo, a folder made on the way to a file, or the delete of the session's own file."""
    if change.revisions and not change.main_revision.is_original:
        return False
    if change.implied and change.file.is_folder:
        return False
    return not (change.verb == "removed" and first.verb == "made")


def _standing_item(effect: Effect, last: FileChange | None) -> WorkItem:
    """`last` is the session's last change to the file, if that exists."""
    if last is None or effect.new is None:
        return WorkItem(effect, "stands")
    is_as_left = last.file.is_folder or same(last.after, effect.new.state)
    return WorkItem(effect, "stands" if is_as_left else "changed since", _earlier_path(last, effect.path))


def _as_recorded(file: TrackedFile, changes: list[FileChange], standing: Standing) -> Iterator[WorkItem]:
    """One file's changes as they were when they were made."""
    for change in with_edits_joined(changes):
        old = side_of(change.before)
        new = side_of(change.after)
        path = file.successor.path
        if change.source:
            if path == change.paths[-1]:  # it has been moved back
                path = change.paths[0]
            effect = Effect(path, "moved", new, new, change.paths[-1])
        else:
            effect = Effect(path, effect_kind(old, new), old, new)
        yield WorkItem(effect, standing, _earlier_path(change, path))


def _earlier_path(change: FileChange, path: str) -> str | None:
    return None if change.paths[0] == path else change.paths[0]
