"""Choosing what an undo takes back, and planning that for one caller."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import ColumnElement

from carrel.change.differences import paths_afterwards
from carrel.change.plan import Plan
from carrel.change.recorder import Recorder
from carrel.db.schema import changes
from carrel.files.states import same, state_at
from carrel.history.conflicts import later_changes
from carrel.history.file_identity import Thing, ThingChange
from carrel.history.revert_rules import Obstacle, Reverter
from carrel.history.session_work import standing_work
from carrel.history.timeline import Timeline
from carrel.history.without_moves import Selection, part_at
from carrel.jail import Jail, Scope

OnConflict = Literal["refuse", "replace", "skip"]

IN_THE_WAY = "Later work is in the way."


@dataclass(frozen=True)
class Undo:
    """Changes that still stand, to be taken back."""

    plan: Plan
    timeline: Timeline
    selection: Selection
    is_of_session: bool = False

    @classmethod
    def of_rows(cls, plan: Plan, rows: list[Any]) -> "Undo":
        """Those of one call, or some that another program made."""
        jail, journal = plan.jail, plan.journal
        ids = {row.id for row in rows}
        first, last = min(ids), max(ids)
        timeline = Timeline(journal.log, first - 1, changes.c.id.between(first, last))
        chosen = [change for change in timeline.changes if change.id in ids]
        _notice_outside(jail, journal, timeline, chosen)
        standing = [change for change in chosen if change.stands or _is_last_removal(change)]
        return cls(plan, timeline, Selection(standing))

    @classmethod
    def of_session(cls, plan: Plan, session_id: str, since: int) -> "Undo":
        """Its work after the change `since`."""
        jail, journal = plan.jail, plan.journal
        is_own: ColumnElement[bool] = changes.c.session_id == session_id
        first = journal.log.first(is_own, changes.c.id > since)
        since = first.id - 1 if first else journal.last_change
        timeline = Timeline(journal.log, since, is_own)
        own = [each for each in timeline.changes if each.session_id == session_id and each.id > since]
        _notice_outside(jail, journal, timeline, own)
        work = _without_unmade(standing_work(own))
        return cls(plan, timeline, Selection(work), is_of_session=True)

    def only(self, path: str, *, old_name: str | None = None) -> "Undo":
        """As much as concerns one file or folder."""
        part = part_at(self.plan.jail, self.timeline, self.selection.changes, path, old_name=old_name)
        return replace(self, selection=part)

    def draw_up(self, on_conflict: OnConflict) -> None:
        """Put it in the plan, in place of what that held. Or refuse, with `later_changes` or `forbidden`."""
        if on_conflict == "skip":
            self.draw_up_around_conflicts()
        elif obstacles := self._attempt(self._allowed(), force=on_conflict == "replace"):
            own = {change.id for change in self.selection.changes}
            raise later_changes(self.plan.jail, self.plan.journal.log, obstacles, own)

    def draw_up_around_conflicts(self) -> list[ThingChange]:
        """Leave alone each thing for which later work is in the way. Returns those things' changes."""
        allowed = selection = self._allowed()
        blocked: dict[Thing, Obstacle] = {}
        while obstacles := self._attempt(selection, force=False):
            # What is left alone keeps its name, which may then be in the way of something else.
            blocked.update((obstacle.thing, obstacle) for obstacle in obstacles)
            selection = Selection(
                [change for change in selection.changes if not _concerns(change, blocked)],
                selection.folder_moves,
                {thing for thing in selection.passengers if thing not in blocked},
            )
        left_alone = [obstacle.path for obstacle in blocked.values()]
        left_alone += [thing.path for thing in blocked if thing.removal is None]
        self.plan.skipped |= dict.fromkeys(paths_afterwards(self.plan, left_alone), IN_THE_WAY)
        return [change for change in allowed.changes if _concerns(change, blocked)]

    def _attempt(self, selection: Selection, *, force: bool) -> list[Obstacle]:
        self.plan.clear()
        reverter = Reverter(self.plan, self.timeline, self.plan.journal.contents, force=force)
        reverter.revert(selection)
        made_only_folders = all(each.verb == "made" and each.thing.is_folder for each in selection.changes)
        if made_only_folders and not self.is_of_session and self._was_only_about_folders():
            reverter.insist_on_folders()
        for obstacle in reverter.obstacles:
            self.plan.jail.scope.require_writable(obstacle.path)
        return reverter.obstacles

    def _was_only_about_folders(self) -> bool:
        """Not so for a copied folder whose files have been taken back."""
        batches = {change.batch for change in self.selection.changes}
        return all(each.thing.is_folder for each in self.timeline.changes if each.batch in batches)

    def _allowed(self) -> Selection:
        scope = self.plan.jail.scope
        return self.selection._replace(
            changes=_within(scope, self.selection.changes),
            folder_moves=[each for each in self.selection.folder_moves if any(_ends_shown(scope, each))],
        )


def _within(scope: Scope, every: Iterable[ThingChange]) -> list[ThingChange]:
    """A hidden change does not exist, and a folder that was made on the way to a writable path stays."""
    allowed = []
    for change in every:
        shown = _ends_shown(scope, change)
        if any(shown) and not all(shown):
            # Wherever its ends lie by now: taking it back may bring back a hidden file that it replaced.
            raise scope.forbidden(None)
        is_on_the_way = change.implied and change.verb == "made" and change.paths[0] in scope.writable.ways
        if all(shown) and not is_on_the_way:
            allowed.append(change)
    return allowed


def _ends_shown(scope: Scope, change: ThingChange) -> list[bool]:
    kind = "directory" if change.thing.is_folder else "file"
    return [scope.shows(path, kind) for path in change.paths]


def _concerns(change: ThingChange, things: dict[Thing, Obstacle]) -> bool:
    return change.thing in things or change.thing.successor in things


def _is_last_removal(change: ThingChange) -> bool:
    """A deleted file can be asked back even after a roll-back to before it was made."""
    removal = change.thing.removal
    return change.verb == "removed" and removal is not None and removal.change_id == change.id


def _without_unmade(work: list[ThingChange]) -> list[ThingChange]:
    """Nothing stands of what was done to a file whose making has been taken back."""
    returning = {change.thing for change in work if change.verb == "removed"}
    return [change for change in work if change.thing in returning or not change.thing.successor.is_unmade]


def _notice_outside(jail: Jail, journal: Recorder, timeline: Timeline, chosen: list[ThingChange]) -> None:
    """Another program that has changed a file may have changed it back since the last scan, as git does."""
    for thing in dict.fromkeys(change.thing for change in chosen):
        path = thing.path
        if thing.last_changed_outside and path in jail.scope.readable:
            found = state_at(jail, path)
            if not same(journal.log.believed(path, found), found):
                timeline.notice(thing, found)
