"""Deciding, for each replayed row, whether it made something new or reversed earlier changes.

`timeline.py` says which file a row is about. This module writes the row into that file's tracks
(`value_tracks.py`).

An undo's rows name the changes that they reverse. Other rows are recognised as reversals by bringing back a value
that the track has had. If a file goes from A to B and `git checkout` makes it A again, the change to B no longer
stands. That goes for a roll-back, a restored version, another program's change, and undos that were recorded
without names.
"""

from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from carrel.history.file_identity import ChangeVerb, FileChange, TrackedFile
from carrel.history.replayed_rows import HistoryEvent
from carrel.history.value_tracks import Revision, Track

NewValues = dict[Track[Any], Hashable]
"""The new value for each of some tracks. The first track is the one that the change's verb is about."""


class ReplayedChanges:
    """The `FileChange`s that a replay has made so far."""

    def __init__(self) -> None:
        self.all: list[FileChange] = []
        """Oldest first."""
        self._by_row: dict[int, list[FileChange]] = {}

    def of_row(self, row_id: int) -> list[FileChange]:
        return self._by_row.get(row_id, [])

    def was_replayed(self, row_id: int) -> bool:
        return row_id in self._by_row

    def reversed_by(self, event: HistoryEvent, file: TrackedFile) -> list[FileChange]:
        """The changes to a file that an event says it takes back."""
        named = [change for row_id in sorted(event.reverses) for change in self.of_row(row_id)]
        return [change for change in named if file in (change.file, change.file.successor)]

    def record(self, event: HistoryEvent, verb: ChangeVerb, file: TrackedFile) -> FileChange:
        """Add a change. It leaves the tracks alone until `revise` is called."""
        change = FileChange(
            id=event.id,
            batch=event.batch,
            session_id=event.session_id,
            verb=verb,
            file=file,
            paths=event.paths,
            before=event.before,
            after=event.after,
            implied=event.implied,
            place=file.place.value,
        )
        file.state = event.after or event.before
        file.last_changed_outside = event.is_outside
        self.all.append(change)
        self._by_row.setdefault(event.id, []).append(change)
        return change

    def revise(
        self,
        change: FileChange,
        event: HistoryEvent,
        values: NewValues,
        *,
        is_original: bool = False,
        only_reversing: ChangeVerb | None = None,
    ) -> None:
        """Give some of a file's tracks new values, and turn off what the event says it takes back.

        With `is_original`, a value that a track has had before is no return to it.
        """
        named = self._named_revisions(event, change.file, only_reversing)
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
        self, event: HistoryEvent, file: TrackedFile, verb: ChangeVerb | None
    ) -> dict[Track[Any], list[Revision[Any]]]:
        """The revisions that an event says it reverses, by track. With a `verb`, only those of such changes."""
        named = defaultdict[Track[Any], list[Revision[Any]]](list)
        for change in self.reversed_by(event, file):
            if verb is None or change.verb == verb:
                for revision in change.revisions:
                    named[revision.track].append(revision)
        return named

    def _add_return(
        self,
        track: Track[Any],
        value: Hashable,
        event: HistoryEvent,
        named: list[Revision[Any]],
        *,
        is_main: bool,
    ) -> Revision[Any]:
        """The revision for an event that may bring back an earlier value. `named` is what it says it reverses."""
        # A roll-back to the checkpoint's value reverses all that came since the checkpoint.
        if event.back_to is not None and value == track.value_after(event.back_to):
            return track.add_reversal(event.id, value, track.revisions_after(event.back_to))
        named = [revision for revision in named if revision.stands]
        is_known_value = track.has_had(value)
        names_only_replayed = all(self.was_replayed(row_id) for row_id in event.reverses)
        # An undo reverses what it names.
        if named and (is_known_value or names_only_replayed):
            return track.add_undo(event.id, value, named)
        # Without names, an earlier value brings back all that stood when the track last had it.
        if is_known_value and names_only_replayed:
            return track.add_return(event.id, value)
        # It names changes from before the replay. Of the replayed ones, it reverses those that it overwrote.
        if is_known_value and (not is_main or track.originals_since(value)):
            return track.add_undo(event.id, value, [])
        # It goes back to before the replay, so to the replay its value is new.
        track.add_unseen_reversal(event.id, named)
        return track.add_original(event.id, value)
