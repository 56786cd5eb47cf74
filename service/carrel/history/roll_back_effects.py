"""What a checkpoint's roll-back takes back without a row to show for it.

A *roll-back* is the restoring of a whole checkpoint. Say a file is made and edited after the checkpoint.
The roll-back has one row for it, a delete, but the edit no longer stands either. If the roll-back is then undone,
the edit stands again. `timeline.py` calls this after each roll-back and each undo,
to keep the files' tracks right in both cases.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from carrel.history.file_identity import FileChange, TrackedFile
from carrel.history.value_tracks import Revision, Track


class _EffectsOfCall(NamedTuple):
    changes: list[FileChange]
    """The call's own. Once all of these are taken back, so are the `revisions`."""
    revisions: list[Revision[Any]]


class RollBackEffects:
    """The unrecorded effects that are in force. Each method is given a call's own changes and its last row's id."""

    def __init__(self) -> None:
        self._in_force: list[_EffectsOfCall] = []

    def after_roll_back(
        self, own: list[FileChange], last_id: int, files: Iterable[TrackedFile], *, batch: int, back_to: int
    ) -> None:
        """Rewind the tracks to which the roll-back gave no new value.

        `batch` is the id that the roll-back's rows share, and `back_to` the last change that its checkpoint holds.
        """
        revisions = []
        for file in files:
            for track in _tracks_to_rewind(file, batch, back_to):
                revisions.append(track.add_unseen_reversal(last_id, track.revisions_after(back_to)))
        self._add(own, revisions)

    def after_undo(self, own: list[FileChange], last_id: int) -> None:
        """Reverse the side effects of each call that is now wholly taken back."""
        standing = []
        taken_back = []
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

    def _add(self, own: list[FileChange], revisions: list[Revision[Any]]) -> None:
        if revisions:
            self._in_force.append(_EffectsOfCall(own, revisions))


def _tracks_to_rewind(file: TrackedFile, batch: int, back_to: int) -> list[Track[Any]]:
    """A file's tracks that changed between a checkpoint and its roll-back, and need no new value to be as then."""
    if file.exists.value != file.exists.value_after(back_to):  # it was skipped, or out of scope
        return []
    tracks: list[Track[Any]] = [file.exists, file.place, file.content]
    changed = [track for track in tracks if back_to < track.last.change_id < batch]
    if file.removal is not None:
        return changed
    return [track for track in changed if track.value == track.value_after(back_to)]
