"""An undo in two steps: a review of what it would do, and then that and nothing else."""

from collections.abc import Iterator
from typing import NamedTuple

from carrel.db.schema import changes
from carrel.errors import CarrelError
from carrel.files.listing import Skipped
from carrel.files.versions import digest_of
from carrel.history import applying
from carrel.history.checkpoints import rows_of_session
from carrel.history.conflicts import Conflict, changed_since_review
from carrel.history.log import canonical, lineage_of
from carrel.history.plan import Difference, Plan
from carrel.history.reverting import Past, past_changes
from carrel.history.reviewing.comparing import Effect, Side, side_of
from carrel.history.reviewing.entries import rows_of_entry
from carrel.history.timeline import RESTORE, Timeline
from carrel.history.undo import part_for, plan_undo
from carrel.jail import Jail
from carrel.workspaces.access import Workspace
from carrel.workspaces.change_log import is_within
from carrel.workspaces.recorder import Recorder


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
        return digest_of([ascii((effects, self.conflicts, self.total_conflicts)).encode()])


def review(workspace: Workspace, work: Work) -> Review:
    with workspace.change(RESTORE) as (jail, journal):
        return _planned(workspace, jail, journal, work)[1]


def take_back(workspace: Workspace, work: Work, seal: str, *, force: bool = False) -> Review:
    """`seal` is that of the review which the caller saw."""
    with workspace.change(RESTORE) as (jail, journal):
        plan, found = _planned(workspace, jail, journal, work)
        if found.seal != seal:
            raise changed_since_review()
        if found.conflicts and not force:
            raise CarrelError(
                "later_changes",
                "Later work is in the way. Nothing was changed.",
                "Agree to replace it, or cancel.",
            )
        if found.effects:
            applying.apply(plan, journal)
        return found


def _planned(workspace: Workspace, jail: Jail, journal: Recorder, work: Work) -> tuple[Plan, Review]:
    past, conflicts, total = _past_of(workspace, jail, journal, work), [], 0
    try:
        plan = plan_undo(jail, journal, past, force=False)
    except CarrelError as error:
        if error.code != "later_changes":
            raise
        conflicts, total = error.extra["conflicts"], error.extra["total_paths"]
        plan = plan_undo(jail, journal, past, force=True)
    try:
        differences, skipped = applying.complete(plan, journal.contents)
    except CarrelError as error:
        if "skipped" not in error.extra:
            raise
        return plan, Review([], [], 0, error.extra["skipped"])
    return plan, Review(list(_effects(plan, differences)), conflicts, total, skipped)


def _past_of(workspace: Workspace, jail: Jail, journal: Recorder, work: Work) -> list[Past]:
    if work.session_id:
        past = past_changes(rows_of_session(workspace, work.session_id, work.checkpoint_id))
    else:
        past = past_changes(rows_of_entry(journal.log, work.change_id))
    if work.path == "." or not past:
        return past
    path = canonical(workspace, jail, work.path)
    lineage = lineage_of(journal.log, jail, path)
    rows = journal.log.after(past[0].id - 2, lineage.rows(), changes.c.id <= past[-1].id)
    # A move is known by its arrival, which follows its departure.
    names = {row.id + bool(row.destination): lineage.name_in(row) for row in rows}
    timeline = Timeline(journal.log, min(each.since for each in past))
    for each in past:  # what is gone by now has no lineage, but its place moves with its folder
        if each.source is None and is_within(timeline.follow(each.path, each.since), path):
            names.setdefault(each.id, each.path)
    return [part for each in past if each.id in names and (part := part_for(each, names[each.id]))]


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
