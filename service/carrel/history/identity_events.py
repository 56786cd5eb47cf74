"""What each event did to a thing's tracks: whether it made something new, or reversed earlier changes.

An undo's rows name the changes that they reverse. Other rows that bring back an earlier state are known by that
state: a roll-back's, a restored version's, another program's, and those of undos that were recorded without names.
"""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from carrel.history.file_identity import Thing, ThingChange, Verb
from carrel.history.replayed_rows import Event
from carrel.history.value_tracks import Revision, Track

NewValues = dict[Track[Any], Hashable]
"""The first is the one that the change's verb is about."""


class ThingChanges:
    """Those that have been replayed so far."""

    def __init__(self) -> None:
        self.all: list[ThingChange] = []
        """Oldest first."""
        self._by_row: dict[int, list[ThingChange]] = {}

    def of_row(self, row_id: int) -> list[ThingChange]:
        return self._by_row.get(row_id, [])

    def was_replayed(self, row_id: int) -> bool:
        return row_id in self._by_row

    def reversed_by(self, event: Event, thing: Thing) -> list[ThingChange]:
        """The changes to a thing that an event says it takes back."""
        named = [change for row_id in sorted(event.reverses) for change in self.of_row(row_id)]
        return [change for change in named if thing in (change.thing, change.thing.successor)]

    def record(self, event: Event, verb: Verb, thing: Thing) -> ThingChange:
        """Add a change. It leaves the tracks alone until `revise` is called."""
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
        thing.last_changed_outside = event.is_outside
        self.all.append(change)
        self._by_row.setdefault(event.id, []).append(change)
        return change

    def revise(
        self,
        change: ThingChange,
        event: Event,
        values: NewValues,
        *,
        is_original: bool = False,
        only_reversing: Verb | None = None,
    ) -> None:
        """Give some of a thing's tracks new values, and turn off what the event says it takes back.

        With `is_original`, a value that a track has had before is no return to it.
        """
        named = self._named_revisions(event, change.thing, only_reversing)
        may_return = (event.is_restore or event.is_outside) and not is_original
        for track, value in values.items():
            named_here = named.pop(track, [])
            if may_return:
                revision = self._add_return(track, value, event, named_here, is_main=not change.revisions)
            else:
                revision = track.add_original(event.id, value)
            change.revisions.append(revision)
        for track, revisions in named.items():
            change.revisions.append(track.add_unseen_reversal(event.id, revisions))

    def _named_revisions(
        self, event: Event, thing: Thing, verb: Verb | None
    ) -> dict[Track[Any], list[Revision[Any]]]:
        named = defaultdict[Track[Any], list[Revision[Any]]](list)
        for change in self.reversed_by(event, thing):
            if verb is None or change.verb == verb:
                for revision in change.revisions:
                    named[revision.track].append(revision)
        return named

    def _add_return(
        self, track: Track[Any], value: Hashable, event: Event, named: list[Revision[Any]], *, is_main: bool
    ) -> Revision[Any]:
        """The revision for an event that may bring back an earlier value. `named` is what it says it reverses."""
        if event.back_to is not None and value == track.value_after(event.back_to):
            return track.add_reversal(event.id, value, track.revisions_after(event.back_to))
        named = [revision for revision in named if revision.stands]
        is_known_value = track.has_had(value)
        names_only_replayed = all(self.was_replayed(row_id) for row_id in event.reverses)
        if named and (is_known_value or names_only_replayed):
            return track.add_undo(event.id, value, named)
        if is_known_value and names_only_replayed:
            return track.add_return(event.id, value)
        if is_known_value and (not is_main or track.originals_since(value)):
            return track.add_undo(event.id, value, [])
        # It goes back to before the replay, and so is news to it.
        track.add_unseen_reversal(event.id, named)
        return track.add_original(event.id, value)
