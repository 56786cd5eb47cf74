"""An undo in two steps, for the web page: a preview of what it would do, and then exactly that.

`review` plans the undo, reports it, and gives the plan up. The page sends the preview's *plan digest* back with
the user's consent. `take_back` plans again under the lock, and goes ahead only if the digest is still the same.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from carrel.change.plan import Plan
from carrel.errors import CarrelError
from carrel.files.versions import content_digest
from carrel.history.checkpoint_restore import undo_of_session
from carrel.history.conflicts import Conflict, changed_since_review
from carrel.history.file_identity import FileChange
from carrel.history.finish_plan import complete_plan, prepare_to_publish
from carrel.history.log import change_row, path_in_history
from carrel.history.replayed_rows import RESTORE
from carrel.history.review.comparisons import Effect, Side, side_of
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
    skip_conflicts: bool = True
    """Leave alone the files where later work is in the way, unless there would then be nothing to take back."""


class UndoPreview(NamedTuple):
    """What an undo would do, and what is in its way."""

    effects: list[Effect]
    """What the undo does, with the work in `conflicts` replaced or else `left_alone`."""
    conflicts: list[Conflict]
    total_conflicts: int
    """How many paths are in the way. `conflicts` may name only the first of them."""
    skipped: list[Skipped]
    left_alone: int = 0
    """How many paths it leaves as they are because of the conflicts. If none, it replaces the later work."""
    last_change_id: int = 0
    """The newest of the changes that it takes back. A session may go on working while the preview is read."""
    held_up: Sequence[str] = ()
    """Those of the paths `left_alone` that have no conflict themselves, but need a name that is not free."""

    @property
    def replaces_later_work(self) -> bool:
        return bool(self.conflicts) and not self.left_alone

    @property
    def plan_digest(self) -> str:
        """A digest that differs if other paths would be touched, or other work would be taken back or replaced."""
        in_the_way = {conflict["path"] for conflict in self.conflicts}
        effects = []
        for effect in self.effects:
            replaced_work = effect.path in in_the_way and effect.old
            effects.append(((effect.path, effect.change), effect.source, replaced_work))
        facts = (effects, self.conflicts, self.total_conflicts, self.left_alone, self.last_change_id)
        return content_digest([ascii(facts).encode()])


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
        if planned.replaces_later_work and not force:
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


def _plan_undo(workspace: Workspace, plan: Plan, work: WorkToUndo) -> UndoPreview:
    """Fill the plan with the undo, around any later work that is in the way or over it, and describe it."""
    undo = _undo_of(workspace, plan, work)
    last_change_id = max((change.id for change in undo.to_revert.changes), default=0)
    conflicts, total = plan_or_find_conflicts(undo)
    if conflicts and work.skip_conflicts:
        blocked = undo.fill_plan_around_conflicts()
        effects, skipped = complete_and_describe(plan)
        if effects:
            not_kept = [skip for skip in skipped if skip["reason"] != IN_THE_WAY]
            held_up = _held_up(blocked, conflicts, total)
            left_alone = total + len(held_up)
            return UndoPreview(effects, conflicts, total, not_kept, left_alone, last_change_id, held_up)
    if conflicts:
        undo.fill_plan("replace")
    effects, skipped = complete_and_describe(plan)
    if not effects:
        return UndoPreview([], [], 0, skipped)
    return UndoPreview(effects, conflicts, total, skipped, last_change_id=last_change_id)


def _held_up(blocked: list[FileChange], conflicts: list[Conflict], total: int) -> list[str]:
    """The files that stay as they are and are not among the conflicts. That is unknown unless all those are named."""
    named = {conflict["path"] for conflict in conflicts}
    if len(named) < total:
        return []
    return sorted({change.file.path for change in blocked if change.file.removal is None} - named)


def undo_of_standing_work(
    workspace: Workspace, plan: Plan, session_id: str, checkpoint_id: str | None
) -> Undo:
    """The undo by which a session's work is both listed and taken back. Nothing of it stands in a deleted file."""
    return replace(undo_of_session(workspace, plan, session_id, checkpoint_id), accepts_deletes=True)


def _undo_of(workspace: Workspace, plan: Plan, work: WorkToUndo) -> Undo:
    if work.session_id:
        undo = undo_of_standing_work(workspace, plan, work.session_id, work.checkpoint_id)
        return undo if work.path == "." else undo.only(path_in_history(workspace, plan.jail, work.path))
    log = plan.recorder.log
    undo = Undo.of_rows(plan, rows_of_entry(log, work.change_id))
    if work.path == ".":
        return undo
    changed = undo.timeline.of_row(change_row(log, work.change_id))
    if changed and not changed[-1].file.is_folder:  # by now the path may be another file's
        return undo.only_file(changed[-1].file)
    path = path_in_history(workspace, plan.jail, work.path)
    return undo.only(path, old_name=path)


def plan_or_find_conflicts(undo: Undo) -> tuple[list[Conflict], int]:
    """Return the conflicts and the number of their paths. If there are none, the plan now holds the undo."""
    try:
        undo.fill_plan("refuse")
    except CarrelError as error:
        if error.code != "later_changes":
            raise
        return error.extra["conflicts"], error.extra["total_paths"]
    return [], 0


def complete_and_describe(plan: Plan) -> tuple[list[Effect], list[Skipped]]:
    """What a plan would do, and what it has to skip."""
    try:
        differences, skipped = complete_plan(plan)
    except CarrelError as error:
        if "skipped" not in error.extra:
            raise
        return [], error.extra["skipped"]
    return list(_effects(plan, differences)), skipped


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
