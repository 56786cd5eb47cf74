"""What a roll-back takes back without a row to show for it, such as the edits of a file that it removes."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from carrel.history.file_identity import Thing, ThingChange
from carrel.history.value_tracks import Revision, Track


class _OfCall(NamedTuple):
    changes: list[ThingChange]
    """The call's own. Once all of these are taken back, so are the `revisions`."""
    revisions: list[Revision[Any]]


class SideEffects:
    """Those that are in force. Each method is given a call's own changes, and the id of its last row."""

    def __init__(self) -> None:
        self._in_force: list[_OfCall] = []

    def after_roll_back(
        self, own: list[ThingChange], last_id: int, things: Iterable[Thing], *, batch: int, back_to: int
    ) -> None:
        """Rewind the tracks that it gave no new value."""
        revisions = []
        for thing in things:
            for track in _tracks_to_rewind(thing, batch, back_to):
                revisions.append(track.add_unseen_reversal(last_id, track.revisions_after(back_to)))
        self._add(own, revisions)

    def after_undo(self, own: list[ThingChange], last_id: int) -> None:
        """Reverse the side effects of each call that is now wholly taken back."""
        standing, taken_back = [], []
        for call in self._in_force:
            if any(change.stands for change in call.changes):
                standing.append(call)
            else:
                taken_back += call.revisions
        self._in_force = standing
        revisions = []
        for revision in taken_back:
            if revision is revision.track.last:
                revisions.append(revision.track.add_unseen_reversal(last_id, [revision]))
        self._add(own, revisions)

    def _add(self, own: list[ThingChange], revisions: list[Revision[Any]]) -> None:
        if revisions:
            self._in_force.append(_OfCall(own, revisions))


def _tracks_to_rewind(thing: Thing, batch: int, back_to: int) -> list[Track[Any]]:
    """Those that changed between a checkpoint and its roll-back, and that need no new value to be as they were."""
    if thing.exists.value != thing.exists.value_after(back_to):  # it was skipped, or out of scope
        return []
    tracks: list[Track[Any]] = [thing.exists, thing.place, thing.content]
    changed = [track for track in tracks if back_to < track.last.change_id < batch]
    if thing.removal is not None:
        return changed
    return [track for track in changed if track.value == track.value_after(back_to)]
