"""Replaying history, to learn which file each row was about, where that file is now, and what was taken back.

A `Timeline` reads each row as the making, editing, moving or removing of a `TrackedFile` (`file_identity.py`). An
undo asks it about the changes that it is to reverse:

    timeline = Timeline(log, since=row.id - 1, wanted=changes.c.id == row.id)
    for change in timeline.of_row(row):
        change.file.path  # where that file is now
        change.stands     # False if it has been taken back already

`replayed_rows.py` chooses the rows, `identity_tree.py` knows what is at each path, and `detect_reversals.py`
decides what each change reverses.
"""

from sqlalchemy import ColumnElement, false

from carrel.change.change_log import NEWEST, ChangeLog
from carrel.change.change_rows import ChangeRow
from carrel.change.recorder import OUTSIDE
from carrel.files.states import FOLDER, State, same
from carrel.history.detect_reversals import NewValues, ReplayedChanges
from carrel.history.file_identity import FileChange, NameInFolder, Removal, RemovalCause, TrackedFile
from carrel.history.identity_tree import IdentityTree
from carrel.history.replayed_rows import HistoryEvent, calls_after
from carrel.history.roll_back_effects import RollBackEffects
from carrel.history.roll_backs import RolledBackFile, files_rolled_back


class Timeline:
    """What happened after the change `since`. Of the plain writes and edits, it may hold only the `wanted` rows."""

    def __init__(self, log: ChangeLog, since: int, wanted: ColumnElement[bool] | None = None) -> None:
        self._tree = IdentityTree()
        self._changes = ReplayedChanges()
        self._roll_back_effects = RollBackEffects()
        for events in calls_after(log, since, false() if wanted is None else wanted):
            self._replay_call(events)

    @property
    def changes(self) -> list[FileChange]:
        """All that was replayed, oldest first."""
        return self._changes.all

    def of_row(self, row: ChangeRow) -> list[FileChange]:
        """What a row did. A move's departure stands for its arrival, which is the next row."""
        return self._changes.of_row(row.id + 1 if row.destination else row.id)

    def find(self, path: str, *, is_folder: bool) -> TrackedFile:
        """What is at a path now. If no row has named it, it is taken to have been there all along."""
        return self._tree.find(path, is_folder=is_folder)

    def find_as_of(self, path: str, change_id: int) -> tuple[TrackedFile, str]:
        """What was at a path just after a change. Creations since then must have been replayed.

        If no row has named it, this is the nearest of its folders that one has, with the rest of the path.
        """
        existing = [file for file in self._tree.files if file.exists.value_after(change_id)]
        by_place = {file.place.value_after(change_id): file for file in reversed(existing)}
        file = self._tree.root
        names = path.split("/")
        while names and NameInFolder(file, names[0]) in by_place:
            file = by_place[NameInFolder(file, names.pop(0))]
        return file, "/".join(names)

    def add_outside_change(self, file: TrackedFile, found: State | None) -> None:
        """Take in what another program has done at a file's path, before any scan has recorded it."""
        before = None if file.removal else file.state
        if before or found:
            self._replay(HistoryEvent(NEWEST, NEWEST, OUTSIDE, (file.path,), before, found))

    def _replay_call(self, events: list[HistoryEvent]) -> None:
        first = events[0]
        last = events[-1]
        start = len(self.changes)
        if first.back_to is not None:
            self._roll_back(events, first.back_to)
            self._roll_back_effects.after_roll_back(
                self.changes[start:], last.id, self._tree.files, batch=first.batch, back_to=first.back_to
            )
            return
        for event in events:
            if event.is_move:
                self._move(event)
            else:
                self._replay(event)
        if first.is_restore:
            self._roll_back_effects.after_undo(self.changes[start:], last.id)

    def _replay(self, event: HistoryEvent) -> None:
        """Replay any row but a move's or a roll-back's, as an edit or else as a removal and a making."""
        before = event.before
        after = event.after
        place = self._tree.place_of(event.path, removed_in=None if after else event.batch)
        there = self._tree.occupant(place, is_folder=_is_folder(before)) if before else None
        revived = self._file_named_to_return(event) if after else None
        if there and after and not revived:
            revived = self._file_checked_out_again(place, there, event)
        is_another_file = bool(event.revives or revived)
        if there and there.is_folder and _is_folder(after):
            if event.revives:
                self._restore_folder(event, revived or there, there)
            self._edit(event, there)
        elif there and not there.is_folder and after and not _is_folder(after) and not is_another_file:
            self._edit(event, there)
        else:
            if there:
                self._remove(event, there)
            if after:
                self._make(event, revived or self._file_returning_to(place, event), place)

    def _make(self, event: HistoryEvent, returning: TrackedFile | None, place: NameInFolder) -> None:
        """Replay a file's arrival at a place. It is a new file, unless a removed one is `returning`."""
        is_folder = _is_folder(event.after)
        is_stand_in = is_folder and event.is_restore and event.implied and not event.revives
        file = returning or self._tree.new(place, is_folder=is_folder, existed=False)
        values: NewValues
        if returning is None:
            values = {file.exists: True}
        elif is_stand_in:  # the delete of a folder stands until the folder itself is restored
            file.exists.add_reversal(event.id, True, [])
            values = {}
        else:
            values = {file.exists: True, file.place: place}
        if not file.is_folder:
            values[file.content] = _content_value(event.after)
        file.is_stand_in = is_stand_in
        self._tree.put(file, place, event.id, event.batch)
        change = self._changes.record(event._replace(before=None), "made", file)
        self._changes.revise(change, event, values)
        change.place = file.place.value

    def _edit(self, event: HistoryEvent, file: TrackedFile) -> None:
        if same(event.before, event.after):
            return
        _catch_up_content(file, event)
        change = self._changes.record(event, "edited", file)
        self._changes.revise(
            change, event, {file.content: _content_value(event.after)}, only_reversing="edited"
        )
        if event.is_restore and not event.reverses and change.main_revision.is_original:
            file.unexplained_undos.append(change)

    def _move(self, event: HistoryEvent) -> None:
        path, source_path = event.paths
        file = self.find(source_path, is_folder=_is_folder(event.after))
        file.leave_folder()
        destination = self._tree.place_of(path)
        if event.before:
            replaced = self._tree.occupant(destination, is_folder=_is_folder(event.before))
            self._remove(event, replaced, "replaced")
            replaced.merged_into = file  # which is how many programs save a file
        self._tree.put(file, destination, event.id, event.batch)
        self._record_move(event, file, destination)

    def _record_move(self, event: HistoryEvent, file: TrackedFile, destination: NameInFolder) -> None:
        change = self._changes.record(event._replace(before=None), "moved", file)
        change.source = file.place.value
        change.place = destination
        self._changes.revise(change, event, {file.place: destination}, only_reversing="moved")

    def _remove(self, event: HistoryEvent, file: TrackedFile, cause: RemovalCause = "deleted") -> None:
        _catch_up_content(file, event)
        change = self._changes.record(event._replace(after=None), "removed", file)
        merged_into = self._folder_that_took_over(change, event)
        # Another program's delete is a return only if that program had brought the file back.
        is_outside_delete = event.is_outside and file.exists.last.is_original
        is_original = merged_into is not None or is_outside_delete
        self._changes.revise(change, event, {file.exists: False}, is_original=is_original)
        if event.is_outside:
            cause = "outside"
        elif event.is_restore:
            cause = "undo"
        self._tree.take_out(file, Removal(event.id, event.batch, cause))
        file.merged_into = merged_into

    def _restore_folder(self, event: HistoryEvent, restored: TrackedFile, there: TrackedFile) -> None:
        """Replay a deleted folder's return, when its files have come back into a folder of its name that is
        `there`.
        """
        if not restored.standing_deletes():
            return
        if restored is not there:
            restored.merged_into = there
        there.is_stand_in = False
        change = self._changes.record(event._replace(implied=True), "edited", restored)
        self._changes.revise(change, event, {restored.exists: True}, only_reversing="removed")

    def _folder_that_took_over(self, removal: FileChange, event: HistoryEvent) -> TrackedFile | None:
        """The folder into which an undo has emptied the one that it removes, if it has.

        A folder's move is taken back in that way if part of the folder had gone back before.
        """
        folder = removal.file
        is_undo = event.is_restore and event.back_to is None
        if not (is_undo and folder.is_folder):
            return None
        taken_back = self._changes.reversed_by(event, folder)
        if any(change.verb == "made" for change in taken_back):
            return None
        sources = [change.source for change in taken_back if change.source]
        home = sources[0] if sources else removal.place
        there = home.folder.successor.children.get(home.name) if home else None
        if there and there.is_stand_in and there is not folder:
            return there
        return None

    def _file_named_to_return(self, event: HistoryEvent) -> TrackedFile | None:
        """The removed file that an undo says it brings back."""
        if event.revives is None:
            return None
        removed = [change.file for change in self._changes.of_row(event.revives) if change.verb == "removed"]
        fitting = [file for file in removed if file.removal and file.is_folder == _is_folder(event.after)]
        at_its_path = [file for file in fitting if file.path == event.path]
        return next(iter(at_its_path or fitting), None)

    def _file_returning_to(self, place: NameInFolder, event: HistoryEvent) -> TrackedFile | None:
        """The removed file that a creation brings back, though it does not name it."""
        gone = [file for file in place.folder.gone_from(place.name) if _can_return_as(file, event.after)]
        if event.is_outside:
            # Whether a scan saw the gap between another program's delete and its write must make no difference.
            removed_outside = [file for file in gone[:1] if file.was_removed_by("outside")]
            fitting = [file for file in gone if same(file.state, event.after)] + removed_outside
        elif event.is_restore and (event.revives is None or self._changes.was_replayed(event.revives)):
            fitting = [
                file
                for file in gone[:1]
                if file.is_folder or file.content.has_had(_content_value(event.after))
            ]
        else:
            fitting = []
        return fitting[0] if fitting else None

    def _file_checked_out_again(
        self, place: NameInFolder, there: TrackedFile, event: HistoryEvent
    ) -> TrackedFile | None:
        """The removed file that another program brings back, in what looks like an edit of the one that is
        `there`.

        Switching branches in git does that.
        """
        if not event.is_outside or there.is_folder or there.content.has_had(_content_value(event.after)):
            return None
        gone = [file for file in place.folder.gone_from(place.name) if file.was_removed_by("outside")]
        return next((file for file in gone if same(file.state, event.after)), None)

    def _roll_back(self, events: list[HistoryEvent], back_to: int) -> None:
        """Replay a roll-back as a whole. Its rows are deletes and creations, even for what had only moved."""
        by_path: dict[str, HistoryEvent] = {}
        for event in events:
            first = by_path.get(event.path, event)
            by_path[event.path] = first._replace(after=event.after)
            if first.before:  # so that the tree knows of it
                self.find(event.path, is_folder=_is_folder(first.before))
        outcomes = files_rolled_back(self._tree.root, self._tree.files, back_to, by_path)
        for outcome in outcomes:
            if outcome.file:
                outcome.file.leave_folder()
        for outcome in outcomes:
            paths = outcome.paths
            row = by_path.get(paths[0], events[0])
            event = row._replace(paths=paths, before=outcome.before, after=outcome.after, implied=False)
            self._roll_back_one(event, outcome)

    def _roll_back_one(self, event: HistoryEvent, outcome: RolledBackFile) -> None:
        file = outcome.file
        if outcome.path is None:
            assert file is not None
            self._remove(event, file)
            return
        destination = self._tree.place_of(outcome.path)
        if file is None or outcome.was_at is None:
            self._make(event, file, destination)
            return
        self._tree.put(file, destination, event.id, event.batch)
        if destination != file.place.value:
            self._record_move(event, file, destination)
        self._edit(event, file)


def _can_return_as(file: TrackedFile, state: State | None) -> bool:
    return file.merged_into is None and file.is_folder == _is_folder(state)


def _catch_up_content(file: TrackedFile, event: HistoryEvent) -> None:
    """Give a file the content that an event found. The edits that were not replayed count as one."""
    if file.content.value != _content_value(event.before):
        file.content.add_original(event.id, _content_value(event.before))


def _content_value(state: State | None) -> tuple[str | None, int | None]:
    """A state as a value of the track `content`."""
    state = state or FOLDER
    return state.digest, state.mode


def _is_folder(state: State | None) -> bool:
    return state is not None and state.kind == "directory"
