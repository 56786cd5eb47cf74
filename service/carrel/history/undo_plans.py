"""`Undo`, which chooses the changes that an undo takes back, and puts their reverse into a plan.

    undo = Undo.of_rows(plan, rows)  # or Undo.of_session(plan, session_id, since)
    undo = undo.only("docs")         # if only one file or folder is meant
    undo.fill_plan("refuse")

Changes that have been taken back already are left out, and so are those that the caller's scope hides. The
reversing itself is done by `revert_rules.py`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from sqlalchemy import ColumnElement

from carrel.change.change_rows import ChangeRow
from carrel.change.differences import paths_afterwards
from carrel.change.plan import Plan
from carrel.db.schema import changes
from carrel.files.states import same, state_at
from carrel.history.conflicts import later_changes
from carrel.history.file_identity import FileChange, TrackedFile
from carrel.history.revert_rules import Obstacle, Reverter
from carrel.history.session_work import standing_work
from carrel.history.timeline import Timeline
from carrel.history.without_moves import ChangesToRevert, changes_at_path
from carrel.jail import Scope

OnConflict = Literal["refuse", "replace", "skip"]
"""What to do when later work is in the way: refuse the call, replace that work, or leave those files alone."""

IN_THE_WAY = "Later work is in the way."


@dataclass(frozen=True)
class Undo:
    """Changes that still stand, to be taken back."""

    plan: Plan
    timeline: Timeline
    to_revert: ChangesToRevert
    is_of_session: bool = False
    accepts_deletes: bool = False
    """A file that has been deleted since is not in the way, and stays deleted even if later work is replaced."""

    @classmethod
    def of_rows(cls, plan: Plan, rows: list[ChangeRow]) -> "Undo":
        """The undo of these rows, which are those of one call, or some that another program made."""
        ids = {row.id for row in rows}
        first = min(ids)
        last = max(ids)
        timeline = Timeline(plan.recorder.log, first - 1, changes.c.id.between(first, last))
        chosen = [change for change in timeline.changes if change.id in ids]
        _add_unscanned_changes(plan, timeline, chosen)
        standing = [change for change in chosen if change.stands or _is_last_removal(change)]
        return cls(plan, timeline, ChangesToRevert(standing))

    @classmethod
    def of_session(cls, plan: Plan, session_id: str, since: int) -> "Undo":
        """The undo of a session's work after the change `since`."""
        recorder = plan.recorder
        is_own: ColumnElement[bool] = changes.c.session_id == session_id
        first = recorder.log.first(is_own, changes.c.id > since)
        since = first.id - 1 if first else recorder.last_change
        timeline = Timeline(recorder.log, since, is_own)
        own = [change for change in timeline.changes if change.session_id == session_id and change.id > since]
        _add_unscanned_changes(plan, timeline, own)
        work = _without_unmade(standing_work(own))
        return cls(plan, timeline, ChangesToRevert(work), is_of_session=True)

    def only(self, path: str, *, old_name: str | None = None) -> "Undo":
        """The part of this undo that concerns one file or folder. `old_name` is what that was called then."""
        part = changes_at_path(self.plan.jail, self.timeline, self.to_revert.changes, path, old_name=old_name)
        return replace(self, to_revert=part)

    def only_file(self, file: TrackedFile) -> "Undo":
        """The part of this undo that concerns one file, and not another to which its name has passed since."""
        path = file.successor.path
        is_gone = file.successor.removal is not None
        part = changes_at_path(self.plan.jail, self.timeline, self.to_revert.changes, path, is_gone=is_gone)
        own = [change for change in part.changes if change.file.successor is file.successor]
        names_then = {path for change in own for path in change.paths}
        meant = {file.successor}
        for change in part.changes:
            is_its_deleted_folder = change.file.is_folder and change.file.is_deleted
            if is_its_deleted_folder or not names_then.isdisjoint(change.paths):
                meant.add(change.file.successor)
        changed = [change for change in part.changes if change.file.successor in meant]
        carried = {other for other in part.carried_files if other.successor in meant}
        return replace(self, to_revert=ChangesToRevert(changed, part.folder_moves, carried))

    def fill_plan(self, on_conflict: OnConflict) -> None:
        """Put the undo into the plan, in place of what that held. May refuse with `later_changes` or `forbidden`."""
        if on_conflict == "skip":
            self.fill_plan_around_conflicts()
            return
        obstacles = self._attempt(self._allowed(), force=on_conflict == "replace")
        if obstacles:
            own = {change.id for change in self.to_revert.changes}
            raise later_changes(self.plan.jail, self.plan.recorder.log, obstacles, own)

    def fill_plan_around_conflicts(self) -> list[FileChange]:
        """Fill the plan, but skip each file for which later work is in the way. Returns those files' changes."""
        allowed = to_revert = self._allowed()
        blocked: dict[TrackedFile, Obstacle] = {}
        while obstacles := self._attempt(to_revert, force=False):
            # What is left alone keeps its name, which may then be in the way of something else.
            blocked.update((obstacle.file, obstacle) for obstacle in obstacles)
            to_revert = ChangesToRevert(
                [change for change in to_revert.changes if not _concerns(change, blocked)],
                to_revert.folder_moves,
                {file for file in to_revert.carried_files if file not in blocked},
            )
        left_alone = [obstacle.path for obstacle in blocked.values()]
        left_alone += [file.path for file in blocked if file.removal is None]
        self.plan.skipped |= dict.fromkeys(paths_afterwards(self.plan, left_alone), IN_THE_WAY)
        return [change for change in allowed.changes if _concerns(change, blocked)]

    def _attempt(self, to_revert: ChangesToRevert, *, force: bool) -> list[Obstacle]:
        """Fill the plan afresh with the reverse of these changes, and return what is in the way."""
        self.plan.clear()
        contents = self.plan.recorder.contents
        reverter = Reverter(
            self.plan, self.timeline, contents, force=force, accepts_deletes=self.accepts_deletes
        )
        reverter.revert(to_revert)
        made_only_folders = all(
            change.verb == "made" and change.file.is_folder for change in to_revert.changes
        )
        if made_only_folders and not self.is_of_session and self._was_only_about_folders():
            reverter.insist_on_folders()
        for obstacle in reverter.obstacles:
            self.plan.jail.scope.require_writable(obstacle.path)
        return reverter.obstacles

    def _was_only_about_folders(self) -> bool:
        """Whether the calls changed nothing but folders. Not so for a copied folder whose files have been taken
        back.
        """
        batches = {change.batch for change in self.to_revert.changes}
        return all(change.file.is_folder for change in self.timeline.changes if change.batch in batches)

    def _allowed(self) -> ChangesToRevert:
        """The part of `to_revert` that the caller's scope allows."""
        scope = self.plan.jail.scope
        return self.to_revert._replace(
            changes=_allowed_by_scope(scope, self.to_revert.changes),
            folder_moves=[move for move in self.to_revert.folder_moves if any(_ends_shown(scope, move))],
        )


def _allowed_by_scope(scope: Scope, candidates: Iterable[FileChange]) -> list[FileChange]:
    """Leave out hidden changes, and folders that were made on the way to a writable path.

    Refuses a change of which the scope shows only one end.
    """
    allowed = []
    for change in candidates:
        ends_shown = _ends_shown(scope, change)
        if any(ends_shown) and not all(ends_shown):
            # Wherever its ends lie by now: taking it back may bring back a hidden file that it replaced.
            raise scope.forbidden(None)
        is_on_the_way = change.implied and change.verb == "made" and change.paths[0] in scope.writable.ways
        if all(ends_shown) and not is_on_the_way:
            allowed.append(change)
    return allowed


def _ends_shown(scope: Scope, change: FileChange) -> list[bool]:
    """For each of a change's paths, whether the scope shows it."""
    kind = "directory" if change.file.is_folder else "file"
    return [scope.shows(path, kind) for path in change.paths]


def _concerns(change: FileChange, files: dict[TrackedFile, Obstacle]) -> bool:
    return change.file in files or change.file.successor in files


def _is_last_removal(change: FileChange) -> bool:
    """Whether a change is the delete by which its file is gone.

    Such a file can be asked back even after a roll-back to before it was made.
    """
    removal = change.file.removal
    return change.verb == "removed" and removal is not None and removal.change_id == change.id


def _without_unmade(work: list[FileChange]) -> list[FileChange]:
    """Leave out what was done to a file whose making has been taken back, since nothing of that stands."""
    returning = {change.file for change in work if change.verb == "removed"}
    return [change for change in work if change.file in returning or not change.file.successor.is_unmade]


def _add_unscanned_changes(plan: Plan, timeline: Timeline, chosen: list[FileChange]) -> None:
    """Tell the timeline what is on disk now, for each file whose last change was another program's.

    That program may have changed the file back since the last scan, as git does.
    """
    for file in dict.fromkeys(change.file for change in chosen):
        path = file.path
        if file.last_changed_outside and path in plan.jail.scope.readable:
            found = state_at(plan.jail, path)
            if not same(plan.recorder.log.believed(path, found), found):
                timeline.add_outside_change(file, found)
