"""Replaying history, to learn which file each row was about, where that file is now, and what was taken back.

An undo's rows name the changes that they reverse. Other rows that bring back an earlier state are known by that
state: a roll-back's, a restored version's, another program's, and those of undos that were recorded without names.
"""

import itertools
import json
import os
from collections import defaultdict
from collections.abc import Hashable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, and_, false, or_, select, true

from carrel.change.change_log import NEWEST, ChangeLog, states_of
from carrel.change.recorder import OUTSIDE
from carrel.db.schema import changes
from carrel.files.states import FOLDER, State, same
from carrel.history.roll_backs import rearrangement_of
from carrel.history.things import Cause, Place, Removal, Thing, ThingChange
from carrel.history.tracks import Revision, Track

RESTORE = "restore"


class _Event(NamedTuple):
    """A row of history, decoded."""

    id: int
    batch: int
    action: str
    paths: tuple[str, ...]
    before: State | None
    after: State | None
    session_id: str | None = None
    implied: bool = False
    revives: int | None = None
    reverses: Sequence[int] = ()
    back_to: int | None = None

    @classmethod
    def of(cls, row: Any) -> "_Event":
        paths = [row.path, row.source if row.move else row.old_path]
        before, after = states_of(row)
        return cls(
            id=row.id,
            batch=row.batch,
            action=row.action,
            paths=tuple(os.fsdecode(path) for path in paths if path),
            before=before,
            after=after,
            session_id=row.session_id,
            implied=row.implied,
            revives=row.revives,
            reverses=json.loads(row.reverses) if row.reverses else (),
            back_to=row.back_to,
        )


class _SideEffects(NamedTuple):
    """What a roll-back turned on or off without a row, such as the edits of a file that it removed."""

    changes: list[ThingChange]
    """The call's own. Once all of these are taken back, so are the `revisions`."""
    revisions: list[Revision[Any]]


class Timeline:
    """What happened after the change `since`. Of the plain writes and edits, it may hold only the `wanted`."""

    def __init__(self, log: ChangeLog, since: int, wanted: ColumnElement[bool] | None = None) -> None:
        self.root = Thing(None, is_folder=True)
        self.changes: list[ThingChange] = []
        """Oldest first."""
        self._things: list[Thing] = []
        self._by_row = defaultdict[int, list[ThingChange]](list)
        self._side_effects: list[_SideEffects] = []
        start, needed = _rows_needed(log, since, false() if wanted is None else wanted)
        for _, rows in itertools.groupby(log.after(start, needed), attrgetter("batch")):
            self._replay_call(list(rows))

    def of_row(self, row: Any) -> list[ThingChange]:
        """A move's departure stands for its arrival, which is the next row."""
        return self._by_row.get(row.id + 1 if row.destination else row.id, [])

    def find(self, path: str, *, is_folder: bool) -> Thing:
        """What is at a path now. If no row has named it, it is taken to have been there all along."""
        return self._occupant(self._place(path), is_folder)

    def notice(self, thing: Thing, found: State | None) -> None:
        """Take in what another program has done at a thing's path, before any scan has recorded it."""
        before = None if thing.removal else thing.state
        if before or found:
            self._replay(_Event(NEWEST, NEWEST, OUTSIDE, (thing.path,), before, found))

    def _replay_call(self, rows: list[Any]) -> None:
        first_new, last_id = len(self.changes), rows[-1].id
        if rows[0].back_to is not None:
            self._roll_back(list(map(_Event.of, rows)), rows[0].back_to)
            unseen = self._rewind_the_rest(rows[0].batch, last_id, rows[0].back_to)
        else:
            for row in rows:
                if row.move:
                    self._move(_Event.of(row))
                else:
                    self._replay(_Event.of(row))
            unseen = self._reverse_side_effects(last_id) if rows[0].action == RESTORE else []
        if unseen:
            self._side_effects.append(_SideEffects(self.changes[first_new:], unseen))

    def _replay(self, event: _Event) -> None:
        before, after = event.before, event.after
        place = self._place(event.paths[0], removed_in=event.batch if after is None else None)
        there = self._occupant(place, _is_folder(before)) if before else None
        revived = self._named_to_return(event) if after else None
        if there and after and _is_folder(before) == _is_folder(after):
            if there.is_folder and event.revives:
                self._restore_folder(event, revived or there, there)
            if there.is_folder or not event.revives:
                self._edit(event, there)
                return
        if there:
            self._remove(event, there)
        if after:
            self._make(event, revived or self._returning_to(place, event), place)

    def _move(self, event: _Event) -> None:
        path, source_path = event.paths
        thing = self.find(source_path, is_folder=_is_folder(event.after))
        source = thing.place.value
        thing.leave_folder()
        destination = self._place(path)
        if event.before:
            self._remove(event, self._occupant(destination, _is_folder(event.before)), "replaced")
        self._enter(thing, destination, event)
        self._record_move(event, thing, source, destination)

    def _record_move(self, event: _Event, thing: Thing, source: Place | None, destination: Place) -> None:
        change = self._record(event._replace(before=None), "moved", thing)
        change.source = source
        change.place = destination
        self._revise(change, event, {thing.place: destination})

    def _edit(self, event: _Event, thing: Thing) -> None:
        if same(event.before, event.after):
            return
        self._catch_up_content(thing, event)
        change = self._record(event, "edited", thing)
        self._revise(change, event, {thing.content: _content(event.after)})
        if event.action == RESTORE and not event.reverses and change.revisions[0].is_original:
            thing.unexplained_undos.append(change)

    def _make(self, event: _Event, thing: Thing | None, place: Place) -> None:
        """`thing` is the one that returns, if it is not new."""
        is_on_the_way = event.action == RESTORE and event.implied and not event.revives
        is_stand_in = is_on_the_way and _is_folder(event.after)
        values: dict[Track[Any], Hashable] = {}
        if thing is None:
            thing = self._new(place, _is_folder(event.after), existed=False)
            values[thing.exists] = True
        elif is_stand_in:  # the delete of a folder stands until the folder itself is restored
            thing.exists.add_reversal(event.id, True, [])
        else:
            values[thing.exists] = True
            values[thing.place] = place
        thing.is_stand_in = is_stand_in
        self._enter(thing, place, event)
        self._record_making(event, thing, values)

    def _record_making(self, event: _Event, thing: Thing, values: dict[Track[Any], Hashable]) -> None:
        if not thing.is_folder:
            values[thing.content] = _content(event.after)
        change = self._record(event._replace(before=None), "made", thing)
        self._revise(change, event, values)
        change.place = thing.place.value

    def _remove(self, event: _Event, thing: Thing, cause: Cause = "deleted") -> None:
        self._catch_up_content(thing, event)
        change = self._record(event._replace(after=None), "removed", thing)
        merged_into = self._folder_that_took_over(change, event)
        # Another program's delete is a return only if that program had brought the file back.
        is_new = bool(merged_into) or (event.action == OUTSIDE and thing.exists.last.is_original)
        self._revise(change, event, {thing.exists: False}, is_new=is_new)
        if event.action == OUTSIDE:
            cause = "outside"
        elif event.action == RESTORE:
            cause = "undo"
        self._take_out(thing, Removal(event.id, event.batch, cause))
        thing.merged_into = merged_into

    def _restore_folder(self, event: _Event, restored: Thing, there: Thing) -> None:
        """A deleted folder's files have returned into a folder of its name."""
        if not restored.standing_deletes():
            return
        if restored is not there:
            restored.merged_into = there
        there.is_stand_in = False
        change = self._record(event._replace(implied=True), "edited", restored)
        self._revise(change, event, {restored.exists: True}, verbs=("removed",))

    def _folder_that_took_over(self, removal: ThingChange, event: _Event) -> Thing | None:
        """A folder's move is taken back by emptying the folder, if part of it had gone back before."""
        reversed_changes = self._reversed_by(event, removal.thing)
        if not removal.thing.is_folder or any(change.verb == "made" for change in reversed_changes):
            return None
        place = next((change.source for change in reversed_changes if change.source), removal.place)
        there = place and place.folder.successor.children.get(place.name)
        is_undo = event.action == RESTORE and event.back_to is None
        return there if is_undo and there and there.is_stand_in and there is not removal.thing else None

    def _roll_back(self, events: list[_Event], back_to: int) -> None:
        """A roll-back's rows are deletes and creations, even for what had only moved."""
        was: dict[str, _Event] = {}
        for event in events:
            first = was.setdefault(event.paths[0], event)
            was[event.paths[0]] = first._replace(after=event.after)
            if first.before:
                self.find(event.paths[0], is_folder=_is_folder(first.before))
        states = {path: (event.before, event.after) for path, event in was.items()}
        outcomes = rearrangement_of(self.root, self._things, back_to, states)
        for outcome in outcomes:
            if outcome.thing:
                outcome.thing.leave_folder()
        for thing, was_at, path, before, after in outcomes:
            paths = tuple(dict.fromkeys(filter(None, (path, was_at))))
            row = was.get(paths[0], events[0])
            event = row._replace(paths=paths, before=before, after=after, implied=False)
            self._roll_back_one(event, thing, was_at, path)

    def _roll_back_one(
        self, event: _Event, thing: Thing | None, was_at: str | None, path: str | None
    ) -> None:
        if thing and path is None:
            self._remove(event, thing)
        elif path and (thing is None or was_at is None):
            self._make(event, thing, self._place(path))
        elif thing and path:
            source, destination = thing.place.value, self._place(path)
            self._enter(thing, destination, event)
            if destination != source:
                self._record_move(event, thing, source, destination)
            self._edit(event, thing)

    def _rewind_the_rest(self, batch: int, last_id: int, back_to: int) -> list[Revision[Any]]:
        """After a roll-back: the tracks that it gave no new value."""
        rewound: list[Revision[Any]] = []
        for thing in self._things:
            if thing.exists.value != thing.exists.value_after(back_to):  # it was skipped, or out of scope
                continue
            tracks: list[Track[Any]] = [thing.exists, thing.place, thing.content]
            for track in tracks:
                is_as_then = thing.removal is not None or track.value == track.value_after(back_to)
                if is_as_then and back_to < track.last.change_id < batch:
                    rewound.append(track.add_unseen_reversal(last_id, track.revisions_after(back_to)))
        return rewound

    def _reverse_side_effects(self, last_id: int) -> list[Revision[Any]]:
        """After an undo: those of the roll-backs that are now wholly taken back."""
        spent = [each for each in self._side_effects if not any(change.stands for change in each.changes)]
        self._side_effects = [each for each in self._side_effects if each not in spent]
        revisions = [revision for each in spent for revision in each.revisions]
        return [
            each.track.add_unseen_reversal(last_id, [each]) for each in revisions if each is each.track.last
        ]

    def _record(self, event: _Event, verb: Any, thing: Thing) -> ThingChange:
        change = ThingChange(
            id=event.id,
            batch=event.batch,
            session_id=event.session_id,
            verb=verb,
            thing=thing,
            paths=event.paths,
            before=event.before,
            after=event.after,
            implied=event.implied,
            place=thing.place.value,
        )
        thing.state = event.after or event.before
        thing.last_changed_outside = event.action == OUTSIDE
        self.changes.append(change)
        self._by_row[event.id].append(change)
        return change

    def _revise(
        self,
        change: ThingChange,
        event: _Event,
        values: dict[Track[Any], Hashable],
        *,
        is_new: bool = False,
        verbs: Sequence[str] | None = None,
    ) -> None:
        """Give some of a thing's tracks new values, and turn off what the event names as reversed."""
        if verbs is None and change.verb in ("moved", "edited"):
            verbs = (change.verb,)
        named = defaultdict[Track[Any], list[Revision[Any]]](list)
        for other in self._reversed_by(event, change.thing):
            if verbs is None or other.verb in verbs:
                for revision in other.revisions:
                    named[revision.track].append(revision)
        for track, value in values.items():
            named_here = named.pop(track, [])
            if is_new or event.action not in (RESTORE, OUTSIDE):
                revision = track.add_original(event.id, value)
            else:
                revision = self._go_back(track, value, event, named_here, is_main=not change.revisions)
            change.revisions.append(revision)
        for track, reversed_revisions in named.items():
            change.revisions.append(track.add_unseen_reversal(event.id, reversed_revisions))

    def _go_back(
        self, track: Track[Any], value: Hashable, event: _Event, named: list[Revision[Any]], *, is_main: bool
    ) -> Revision[Any]:
        """The revision for an event that may bring back an earlier value. `named` is what it says it reverses."""
        if event.back_to is not None and value == track.value_after(event.back_to):
            return track.add_reversal(event.id, value, track.revisions_after(event.back_to))
        named = [revision for revision in named if revision.stands]
        names_others = any(each not in self._by_row for each in event.reverses)
        if named and (track.has_had(value) or not names_others):
            return track.add_undo(event.id, value, named)
        if track.has_had(value) and not names_others:
            return track.add_return(event.id, value)
        if track.has_had(value) and (not is_main or track.originals_since(value)):
            return track.add_undo(event.id, value, [])
        # It goes back to before the replay, and so is news to it.
        track.add_unseen_reversal(event.id, named)
        return track.add_original(event.id, value)

    def _reversed_by(self, event: _Event, thing: Thing) -> list[ThingChange]:
        named = [change for each in sorted(event.reverses) for change in self._by_row.get(each, [])]
        return [change for change in named if thing in (change.thing, change.thing.successor)]

    def _catch_up_content(self, thing: Thing, event: _Event) -> None:
        """Edits that were not replayed count as one."""
        if thing.content.value != _content(event.before):
            thing.content.add_original(event.id, _content(event.before))

    def _named_to_return(self, event: _Event) -> Thing | None:
        removed = [each.thing for each in self._by_row.get(event.revives or 0, []) if each.verb == "removed"]
        fitting = [each for each in removed if each.removal and each.is_folder == _is_folder(event.after)]
        at_its_path = [each for each in fitting if each.path == event.paths[0]]
        return next(iter(at_its_path or fitting), None)

    def _returning_to(self, place: Place, event: _Event) -> Thing | None:
        """The removed thing that a creation brings back, though it does not name it."""
        last = place.folder.last_removed.get(place.name)
        if last is None or last.removal is None or last.merged_into or last.place.value != place:
            return None
        if last.is_folder != _is_folder(event.after):
            return None
        if event.action == RESTORE:
            return last if event.revives is None or event.revives in self._by_row else None
        # Whether a scan saw the gap between another program's delete and its write must make no difference.
        if event.action == OUTSIDE and (last.was_removed_by("outside") or same(last.state, event.after)):
            return last
        return None

    def _place(self, path: str, removed_in: int | None = None) -> Place:
        """The rows of a folder's files follow that of its delete, in the batch `removed_in`."""
        *folders, name = path.split("/")
        folder = self.root
        for each in folders:
            removed = None if each in folder.children else folder.last_removed.get(each)
            if removed and removed.removal and removed.removal.batch == removed_in:
                folder = removed
            else:
                folder = self._occupant(Place(folder, each), is_folder=True)
        return Place(folder, name)

    def _occupant(self, place: Place, is_folder: bool) -> Thing:
        siblings = place.folder.children
        there = siblings.get(place.name)
        if there and there.is_folder == is_folder:
            return there
        if there:  # another program put something else in its place, and no scan saw that
            self._take_out(there, Removal(0, 0, "outside"))
        last = place.folder.last_removed.get(place.name)
        if is_folder and last and last.is_folder and last.was_removed_by("outside"):
            last.removal = None
            siblings[place.name] = last
        else:
            siblings[place.name] = self._new(place, is_folder, existed=True)
        return siblings[place.name]

    def _new(self, place: Place, is_folder: bool, *, existed: bool) -> Thing:
        thing = Thing(place, is_folder=is_folder, existed=existed)
        self._things.append(thing)
        return thing

    def _enter(self, thing: Thing, place: Place, event: _Event) -> None:
        there = place.folder.children.get(place.name)
        if there and there is not thing:
            self._take_out(there, Removal(event.id, event.batch, "outside"))
        place.folder.children[place.name] = thing
        thing.removal = None
        thing.merged_into = None

    def _take_out(self, thing: Thing, removal: Removal) -> None:
        thing.leave_folder()
        thing.removal = removal
        if place := thing.place.value:
            place.folder.last_removed[place.name] = thing


def followed(log: ChangeLog, row: Any) -> str:
    """Where the file that a row is about has been moved since."""
    changed = Timeline(log, row.id - 1, changes.c.id == row.id).of_row(row)
    return changed[-1].thing.path if changed else os.fsdecode(row.path)


def _rows_needed(log: ChangeLog, since: int, wanted: ColumnElement[bool]) -> tuple[int, ColumnElement[bool]]:
    """Where the replay starts, and which rows it takes. A roll-back needs all since its checkpoint."""
    is_arrival = and_(changes.c.move == "moved", changes.c.source.is_not(None))
    may_return = changes.c.action.in_([RESTORE, OUTSIDE])
    returned_to = log.where(changes.c.id > since, may_return).with_only_columns(changes.c.digest)
    matters = or_(
        wanted, may_return, changes.c.kind.is_(None), changes.c.digest.in_(select(returned_to.subquery()))
    )
    while (back_to := log.earliest_roll_back_target(since)) is not None:
        matters = true()
        if back_to >= since:
            break
        since = back_to
    return since, or_(is_arrival, and_(changes.c.move.is_(None), matters))


def _content(state: State | None) -> tuple[str | None, int | None]:
    state = state or FOLDER
    return state.digest, state.mode


def _is_folder(state: State | None) -> bool:
    return state is not None and state.kind == "directory"
