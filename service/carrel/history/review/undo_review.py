"""An undo in two steps: a review of what it would do, and then that and nothing else."""

from collections.abc import Iterator
from operator import attrgetter
from typing import NamedTuple

from carrel.change.plan import Plan
from carrel.errors import CarrelError
from carrel.files.versions import content_digest
from carrel.history.checkpoints import undo_of_session
from carrel.history.conflicts import Conflict, changed_since_review
from carrel.history.file_identity import Thing, ThingChange
from carrel.history.finish_plan import complete, go_ahead
from carrel.history.log import canonical
from carrel.history.revert_rules import with_edits_joined
from carrel.history.review.comparisons import Effect, Side, side_of, verb_for
from carrel.history.review.entries import rows_of_entry
from carrel.history.timeline import RESTORE
from carrel.history.undo_plans import IN_THE_WAY, Undo
from carrel.results.files import Skipped
from carrel.results.history import Difference
from carrel.workspaces.access import Workspace


class Work(NamedTuple):
    """The entry that a change is part of, or else what a session did since a checkpoint."""

    change_id: int = 0
    session_id: str | None = None
    checkpoint_id: str | None = None
    path: str = "."
    """Only as much of it as concerns this file or folder."""


class Review(NamedTuple):
    effects: list[Effect]
    """What the undo does, if the work in `conflicts` is replaced."""
    conflicts: list[Conflict]
    total_conflicts: int
    """Paths. `conflicts` may name only the first."""
    skipped: list[Skipped]

    @property
    def seal(self) -> str:
        """Differs if other paths would be touched, or other work would be replaced."""
        in_the_way = {conflict["path"] for conflict in self.conflicts}
        effects = [(each[:2], each.source, each.path in in_the_way and each.old) for each in self.effects]
        return content_digest([ascii((effects, self.conflicts, self.total_conflicts)).encode()])


def review(workspace: Workspace, work: Work) -> Review:
    def look(plan: Plan) -> Review:
        found = _planned(workspace, plan, work)
        plan.clear()
        return found

    return workspace.change(RESTORE, look)


def take_back(workspace: Workspace, work: Work, seal: str, *, force: bool = False) -> Review:
    """`seal` is that of the review which the caller saw."""

    def carry_out(plan: Plan) -> Review:
        found = _planned(workspace, plan, work)
        if found.seal != seal:
            raise changed_since_review()
        if found.conflicts and not force:
            raise CarrelError(
                "later_changes",
                "Later work is in the way. Nothing was changed.",
                "Agree to replace it, or cancel.",
            )
        if found.effects:
            go_ahead(plan, replacing=False)
        else:
            plan.clear()
        return found

    return workspace.change(RESTORE, carry_out)


def work_done(workspace: Workspace, work: Work) -> Review:
    """What still stands of some work. Its `effects` are that work alone, and not what would take it back."""

    def look(plan: Plan) -> Review:
        undo = _undo_of(workspace, plan, work)
        blocked = undo.draw_up_around_conflicts()
        effects, skipped = _outcome_of(plan)
        conflicts, total = _conflicts_of(undo) if blocked else ([], 0)
        plan.clear()
        done = [effect.reversed() for effect in effects]
        done += _as_recorded(blocked)
        not_kept = [each for each in skipped if each["reason"] != IN_THE_WAY]
        return Review(sorted(done, key=attrgetter("path")), conflicts, total, not_kept)

    return workspace.change(RESTORE, look)


def _planned(workspace: Workspace, plan: Plan, work: Work) -> Review:
    undo = _undo_of(workspace, plan, work)
    conflicts, total = _conflicts_of(undo)
    if conflicts:
        undo.draw_up("replace")
    effects, skipped = _outcome_of(plan)
    if not effects:
        return Review([], [], 0, skipped)
    return Review(effects, conflicts, total, skipped)


def _undo_of(workspace: Workspace, plan: Plan, work: Work) -> Undo:
    if work.session_id:
        undo = undo_of_session(workspace, plan, work.session_id, work.checkpoint_id)
    else:
        undo = Undo.of_rows(plan, rows_of_entry(plan.journal.log, work.change_id))
    if work.path == ".":
        return undo
    path = canonical(workspace, plan.jail, work.path)
    return undo.only(path, old_name=None if work.session_id else path)


def _conflicts_of(undo: Undo) -> tuple[list[Conflict], int]:
    """If there are none, the undo is planned."""
    try:
        undo.draw_up("refuse")
    except CarrelError as error:
        if error.code != "later_changes":
            raise
        return error.extra["conflicts"], error.extra["total_paths"]
    return [], 0


def _outcome_of(plan: Plan) -> tuple[list[Effect], list[Skipped]]:
    try:
        differences, skipped = complete(plan)
    except CarrelError as error:
        if "skipped" not in error.extra:
            raise
        return [], error.extra["skipped"]
    return list(_effects(plan, differences)), skipped


def _as_recorded(changes: list[ThingChange]) -> Iterator[Effect]:
    """Changes that later work has built on, as they were when they were made."""
    by_thing: dict[Thing, list[ThingChange]] = {}
    for change in changes:
        by_thing.setdefault(change.thing, []).append(change)
    for thing, own in by_thing.items():
        for change in with_edits_joined(own):
            old, new = side_of(change.before), side_of(change.after)
            if change.source:
                yield Effect(thing.path, "moved", new, new, change.paths[-1])
            else:
                yield Effect(thing.path, verb_for(old, new), old, new)


def _effects(plan: Plan, differences: list[Difference]) -> Iterator[Effect]:
    nodes = {each["path"]: plan.node(each["path"]) for each in differences}
    sources = {path: node.origin for path, node in nodes.items() if node and node.origin not in (None, path)}
    moved_away = set(sources.values())
    for each in differences:
        path, node = each["path"], nodes[each["path"]]
        state = plan.state(path)
        new = Side(state, node.data) if node and state else None
        if node and path in sources:
            yield Effect(path, "moved", side_of(plan.found(node)), new, sources[path])
        elif path not in moved_away:
            yield Effect(path, each["change"], side_of(plan.was(path)), new)
        elif new:
            yield Effect(path, "added", None, new)
