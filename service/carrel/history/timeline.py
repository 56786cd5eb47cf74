"""Replaying history, to learn which file each row was about, where that file is now, and what was taken back.

This module reads each row as the making, editing, moving or removing of a thing. `replayed_rows` chooses the rows,
`identity_tree` knows what is at each path, and `identity_events` decides what each change reverses.
"""

import os
from typing import Any

from sqlalchemy import ColumnElement, false

from carrel.change.change_log import NEWEST, ChangeLog
from carrel.change.recorder import OUTSIDE
from carrel.db.schema import changes
from carrel.files.states import FOLDER, State, same
from carrel.history.file_identity import Cause, Place, Removal, Thing, ThingChange
from carrel.history.identity_events import NewValues, ThingChanges
from carrel.history.identity_tree import ThingTree
from carrel.history.replayed_rows import RESTORE, Event, calls_after
from carrel.history.roll_back_effects import SideEffects
from carrel.history.roll_backs import Outcome, rearrangement_of

__all__ = ["RESTORE", "Timeline", "followed"]


class Timeline:
    """What happened after the change `since`. Of the plain writes and edits, it may hold only the `wanted`."""

    def __init__(self, log: ChangeLog, since: int, wanted: ColumnElement[bool] | None = None) -> None:
        self._tree = ThingTree()
        self._changes = ThingChanges()
        self._side_effects = SideEffects()
        for events in calls_after(log, since, false() if wanted is None else wanted):
            self._replay_call(events)

    @property
    def changes(self) -> list[ThingChange]:
        """Oldest first."""
        return self._changes.all

    def of_row(self, row: Any) -> list[ThingChange]:
        """What a row did. A move's departure stands for its arrival, which is the next row."""
        return self._changes.of_row(row.id + 1 if row.destination else row.id)

    def find(self, path: str, *, is_folder: bool) -> Thing:
        """What is at a path now. If no row has named it, it is taken to have been there all along."""
        return self._tree.find(path, is_folder=is_folder)

    def notice(self, thing: Thing, found: State | None) -> None:
        """Take in what another program has done at a thing's path, before any scan has recorded it."""
        before = None if thing.removal else thing.state
        if before or found:
            self._replay(Event(NEWEST, NEWEST, OUTSIDE, (thing.path,), before, found))

    def _replay_call(self, events: list[Event]) -> None:
        first, last = events[0], events[-1]
        earlier = len(self.changes)
        if first.back_to is not None:
            self._roll_back(events, first.back_to)
            self._side_effects.after_roll_back(
                self.changes[earlier:], last.id, self._tree.things, batch=first.batch, back_to=first.back_to
            )
            return
        for event in events:
            if event.is_move:
                self._move(event)
            else:
                self._replay(event)
        if first.is_restore:
            self._side_effects.after_undo(self.changes[earlier:], last.id)

    def _replay(self, event: Event) -> None:
        """Any row but a move's or a roll-back's."""
        before, after = event.before, event.after
        place = self._tree.place_of(event.path, removed_in=None if after else event.batch)
        there = self._tree.occupant(place, is_folder=_is_folder(before)) if before else None
        revived = self._named_to_return(event) if after else None
        if there and after and not revived:
            revived = self._checked_out_again(place, there, event)
        is_another = bool(event.revives or revived)
        if there and there.is_folder and _is_folder(after):
            if event.revives:
                self._restore_folder(event, revived or there, there)
            self._edit(event, there)
        elif there and not there.is_folder and after and not _is_folder(after) and not is_another:
            self._edit(event, there)
        else:
            if there:
                self._remove(event, there)
            if after:
                self._make(event, revived or self._returning_to(place, event), place)

    def _make(self, event: Event, returning: Thing | None, place: Place) -> None:
        is_folder = _is_folder(event.after)
        is_stand_in = is_folder and event.is_restore and event.implied and not event.revives
        thing = returning or self._tree.new(place, is_folder=is_folder, existed=False)
        values: NewValues
        if returning is None:
            values = {thing.exists: True}
        elif is_stand_in:  # the delete of a folder stands until the folder itself is restored
            thing.exists.add_reversal(event.id, True, [])
            values = {}
        else:
            values = {thing.exists: True, thing.place: place}
        if not thing.is_folder:
            values[thing.content] = _content(event.after)
        thing.is_stand_in = is_stand_in
        self._tree.put(thing, place, event.id, event.batch)
        change = self._changes.record(event._replace(before=None), "made", thing)
        self._changes.revise(change, event, values)
        change.place = thing.place.value

    def _edit(self, event: Event, thing: Thing) -> None:
        if same(event.before, event.after):
            return
        _catch_up_content(thing, event)
        change = self._changes.record(event, "edited", thing)
        self._changes.revise(change, event, {thing.content: _content(event.after)}, only_reversing="edited")
        if event.is_restore and not event.reverses and change.revisions[0].is_original:
            thing.unexplained_undos.append(change)

    def _move(self, event: Event) -> None:
        path, source_path = event.paths
        thing = self.find(source_path, is_folder=_is_folder(event.after))
        thing.leave_folder()
        destination = self._tree.place_of(path)
        if event.before:
            replaced = self._tree.occupant(destination, is_folder=_is_folder(event.before))
            self._remove(event, replaced, "replaced")
            replaced.merged_into = thing  # which is how many programs save a file
        self._tree.put(thing, destination, event.id, event.batch)
        self._record_move(event, thing, destination)

    def _record_move(self, event: Event, thing: Thing, destination: Place) -> None:
        change = self._changes.record(event._replace(before=None), "moved", thing)
        change.source = thing.place.value
        change.place = destination
        self._changes.revise(change, event, {thing.place: destination}, only_reversing="moved")

    def _remove(self, event: Event, thing: Thing, cause: Cause = "deleted") -> None:
        _catch_up_content(thing, event)
        change = self._changes.record(event._replace(after=None), "removed", thing)
        merged_into = self._folder_that_took_over(change, event)
        # Another program's delete is a return only if that program had brought the file back.
        is_outside_delete = event.is_outside and thing.exists.last.is_original
        is_original = merged_into is not None or is_outside_delete
        self._changes.revise(change, event, {thing.exists: False}, is_original=is_original)
        if event.is_outside:
            cause = "outside"
        elif event.is_restore:
            cause = "undo"
        self._tree.take_out(thing, Removal(event.id, event.batch, cause))
        thing.merged_into = merged_into

    def _restore_folder(self, event: Event, restored: Thing, there: Thing) -> None:
        """A deleted folder's files have returned into a folder of its name."""
        if not restored.standing_deletes():
            return
        if restored is not there:
            restored.merged_into = there
        there.is_stand_in = False
        change = self._changes.record(event._replace(implied=True), "edited", restored)
        self._changes.revise(change, event, {restored.exists: True}, only_reversing="removed")

    def _folder_that_took_over(self, removal: ThingChange, event: Event) -> Thing | None:
        """A folder's move is taken back by emptying the folder, if part of it had gone back before."""
        folder = removal.thing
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

    def _named_to_return(self, event: Event) -> Thing | None:
        """The removed thing that an undo says it brings back."""
        if event.revives is None:
            return None
        removed = [each.thing for each in self._changes.of_row(event.revives) if each.verb == "removed"]
        fitting = [each for each in removed if each.removal and each.is_folder == _is_folder(event.after)]
        at_its_path = [each for each in fitting if each.path == event.path]
        return next(iter(at_its_path or fitting), None)

    def _returning_to(self, place: Place, event: Event) -> Thing | None:
        """The removed thing that a creation brings back, though it does not name it."""
        gone = [each for each in place.folder.gone_from(place.name) if _can_return_as(each, event.after)]
        if event.is_outside:
            # Whether a scan saw the gap between another program's delete and its write must make no difference.
            removed_outside = [each for each in gone[:1] if each.was_removed_by("outside")]
            fitting = [each for each in gone if same(each.state, event.after)] + removed_outside
        elif event.is_restore and (event.revives is None or self._changes.was_replayed(event.revives)):
            fitting = [
                each for each in gone[:1] if each.is_folder or each.content.has_had(_content(event.after))
            ]
        else:
            fitting = []
        return fitting[0] if fitting else None

    def _checked_out_again(self, place: Place, there: Thing, event: Event) -> Thing | None:
        """Another program may seem to edit a file when it brings back one that it removed from there, as git does."""
        if not event.is_outside or there.is_folder or there.content.has_had(_content(event.after)):
            return None
        gone = [each for each in place.folder.gone_from(place.name) if each.was_removed_by("outside")]
        return next((each for each in gone if same(each.state, event.after)), None)

    def _roll_back(self, events: list[Event], back_to: int) -> None:
        """A roll-back's rows are deletes and creations, even for what had only moved."""
        by_path: dict[str, Event] = {}
        for event in events:
            first = by_path.get(event.path, event)
            by_path[event.path] = first._replace(after=event.after)
            if first.before:  # so that the tree knows of it
                self.find(event.path, is_folder=_is_folder(first.before))
        states = {path: (event.before, event.after) for path, event in by_path.items()}
        outcomes = rearrangement_of(self._tree.root, self._tree.things, back_to, states)
        for outcome in outcomes:
            if outcome.thing:
                outcome.thing.leave_folder()
        for outcome in outcomes:
            paths = outcome.paths
            row = by_path.get(paths[0], events[0])
            event = row._replace(paths=paths, before=outcome.before, after=outcome.after, implied=False)
            self._roll_back_one(event, outcome)

    def _roll_back_one(self, event: Event, outcome: Outcome) -> None:
        thing = outcome.thing
        if outcome.path is None:
            assert thing is not None
            self._remove(event, thing)
            return
        destination = self._tree.place_of(outcome.path)
        if thing is None or outcome.was_at is None:
            self._make(event, thing, destination)
            return
        self._tree.put(thing, destination, event.id, event.batch)
        if destination != thing.place.value:
            self._record_move(event, thing, destination)
        self._edit(event, thing)


def followed(log: ChangeLog, row: Any) -> str:
    """Where the file that a row is about has been moved since."""
    changed = Timeline(log, row.id - 1, changes.c.id == row.id).of_row(row)
    return changed[-1].thing.path if changed else os.fsdecode(row.path)


def _can_return_as(thing: Thing, state: State | None) -> bool:
    return thing.merged_into is None and thing.is_folder == _is_folder(state)


def _catch_up_content(thing: Thing, event: Event) -> None:
    """Edits that were not replayed count as one."""
    if thing.content.value != _content(event.before):
        thing.content.add_original(event.id, _content(event.before))


def _content(state: State | None) -> tuple[str | None, int | None]:
    state = state or FOLDER
    return state.digest, state.mode


def _is_folder(state: State | None) -> bool:
    return state is not None and state.kind == "directory"
