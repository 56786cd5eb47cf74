"""An undo in two steps, for the web page: a preview of what it would do, and then exactly that.

`review` plans the undo, reports it, and gives the plan up. The page sends the preview's *plan digest* back with
the user's consent. `take_back` plans again under the lock, and goes ahead only if the digest is still the same.
"""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from carrel.change.plan import Plan
from carrel.errors import CarrelError
from carrel.files.versions import content_digest
from carrel.history.checkpoint_restore import undo_of_session
from carrel.history.conflicts import Conflict, changed_since_review
from carrel.history.file_identity import FileChange, TrackedFile
from carrel.history.finish_plan import complete_plan, prepare_to_publish
from carrel.history.log import path_in_history
from carrel.history.replayed_rows import RESTORE
from carrel.history.revert_rules import with_edits_joined
from carrel.history.review.comparisons import Effect, Side, effect_kind, side_of
from carrel.history.review.entries import rows_of_entry
from carrel.history.undo_plans import IN_THE_WAY, Undo
from carrel.results.files import Skipped
from carrel.results.history import Difference
from carrel.workspaces.access import Workspace


class WorkToUndo(NamedTuple):
    """What to take back: the entry that a change is part of, or else what a session did since a checkpoint."""

    change_id: int = 0
    session_id: str | None = None
    checkpoint_id: str | None = None
    path: str = "."
    """Only as much of it as concerns this file or folder."""


class UndoPreview(NamedTuple):
    """What an undo would do, and what is in its way."""

    effects: list[Effect]
    """What the undo does, if the work in `conflicts` is replaced."""
    conflicts: list[Conflict]
    total_conflicts: int
    """How many paths are in the way. `conflicts` may name only the first of them."""
    skipped: list[Skipped]

    @property
    def plan_digest(self) -> str:
        """A digest that differs if other paths would be touched, or other work would be replaced."""
        in_the_way = {conflict["path"] for conflict in self.conflicts}
        effects = []
        for effect in self.effects:
            replaced_work = effect.path in in_the_way and effect.old
            effects.append(((effect.path, effect.change), effect.source, replaced_work))
        return content_digest([ascii((effects, self.conflicts, self.total_conflicts)).encode()])


def review(workspace: Workspace, work: WorkToUndo) -> UndoPreview:
    """Plan an undo and say what it would do. Nothing is changed."""

    def preview(plan: Plan) -> UndoPreview:
        planned = _plan_undo(workspace, plan, work)
        plan.clear()
        return planned

    return workspace.change(RESTORE, preview)


def take_back(
    workspace: Workspace, work: WorkToUndo, plan_digest: str, *, force: bool = False
) -> UndoPreview:
    """Carry out an undo. `plan_digest` is that of the preview which the caller saw."""

    def carry_out(plan: Plan) -> UndoPreview:
        planned = _plan_undo(workspace, plan, work)
        if planned.plan_digest != plan_digest:
            raise changed_since_review()
        if planned.conflicts and not force:
            raise CarrelError(
                "later_changes",
                "Later work is in the way. Nothing was changed.",
                "Agree to replace it, or cancel.",
            )
        if planned.effects:
            prepare_to_publish(plan, replacing=False)
        else:
            plan.clear()
        return planned

    return workspace.change(RESTORE, carry_out)


def work_done(workspace: Workspace, work: WorkToUndo) -> UndoPreview:
    """What still stands of some work. Here the `effects` are the work itself, and not what would take it back."""

    def preview(plan: Plan) -> UndoPreview:
        undo = _undo_of(workspace, plan, work)
        blocked = undo.fill_plan_around_conflicts()
        effects, skipped = _complete_and_describe(plan)
        conflicts, total = _plan_or_find_conflicts(undo) if blocked else ([], 0)
        plan.clear()
        done = [effect.reversed() for effect in effects]
        done += _as_recorded(blocked)
        not_kept = [skip for skip in skipped if skip["reason"] != IN_THE_WAY]
        return UndoPreview(sorted(done, key=attrgetter("path")), conflicts, total, not_kept)

    return workspace.change(RESTORE, preview)


def _plan_undo(workspace: Workspace, plan: Plan, work: WorkToUndo) -> UndoPreview:
    """Fill the plan with the undo, replacing any later work that is in the way, and describe it."""
    undo = _undo_of(workspace, plan, work)
    conflicts, total = _plan_or_find_conflicts(undo)
    if conflicts:
        undo.fill_plan("replace")
    effects, skipped = _complete_and_describe(plan)
    if not effects:
        return UndoPreview([], [], 0, skipped)
    return UndoPreview(effects, conflicts, total, skipped)


def _undo_of(workspace: Workspace, plan: Plan, work: WorkToUndo) -> Undo:
    if work.session_id:
        undo = undo_of_session(workspace, plan, work.session_id, work.checkpoint_id)
    else:
        undo = Undo.of_rows(plan, rows_of_entry(plan.recorder.log, work.change_id))
    if work.path == ".":
        return undo
    path = path_in_history(workspace, plan.jail, work.path)
    return undo.only(path, old_name=None if work.session_id else path)


def _plan_or_find_conflicts(undo: Undo) -> tuple[list[Conflict], int]:
    """Return the conflicts and the number of their paths. If there are none, the plan now holds the undo."""
    try:
        undo.fill_plan("refuse")
    except CarrelError as error:
        if error.code != "later_changes":
            raise
        return error.extra["conflicts"], error.extra["total_paths"]
    return [], 0


def _complete_and_describe(plan: Plan) -> tuple[list[Effect], list[Skipped]]:
    try:
        differences, skipped = complete_plan(plan)
    except CarrelError as error:
        if "skipped" not in error.extra:
            raise
        return [], error.extra["skipped"]
    return list(_effects(plan, differences)), skipped


def _as_recorded(changes: list[FileChange]) -> Iterator[Effect]:
    """Changes that later work has built on, as they were when they were made."""
    by_file: dict[TrackedFile, list[FileChange]] = {}
    for change in changes:
        by_file.setdefault(change.file, []).append(change)
    for file, own in by_file.items():
        for change in with_edits_joined(own):
            old = side_of(change.before)
            new = side_of(change.after)
            if change.source:
                yield Effect(file.path, "moved", new, new, change.paths[-1])
            else:
                yield Effect(file.path, effect_kind(old, new), old, new)


def _effects(plan: Plan, differences: list[Difference]) -> Iterator[Effect]:
    """A plan's differences as effects. The two ends of a move become one."""
    nodes = {difference["path"]: plan.node(difference["path"]) for difference in differences}
    sources = {path: node.origin for path, node in nodes.items() if node and node.origin not in (None, path)}
    moved_away = set(sources.values())
    for difference in differences:
        path = difference["path"]
        node = nodes[path]
        state = plan.state(path)
        new = Side(state, node.data) if node and state else None
        if node and path in sources:
            yield Effect(path, "moved", side_of(plan.found(node)), new, sources[path])
        elif path not in moved_away:
            yield Effect(path, difference["change"], side_of(plan.found_at(path)), new)
        elif new:
            yield Effect(path, "added", None, new)
