"""Deciding what counts as a session's work, which is what taking the session back reverses.

That is not simply all of its changes:

- A change that has been taken back already, by anyone, is no longer work.
- Nor is the session's undo of one of its own changes. The two cancel out.
- Its undo of another's change is work, for as long as that change stays taken back.

`value_tracks.py` explains originals, and how an undo turns them off and on.
"""

from collections import Counter
from typing import Any

from carrel.history.file_identity import FileChange
from carrel.history.value_tracks import Revision


def standing_work(own: list[FileChange]) -> list[FileChange]:
    """Those of a session's changes that must be reversed for the files to be as without it. Oldest first."""
    originals = {change.main_revision: change for change in own if _is_original(change)}
    undos = [change for change in own if change.revisions and not _is_original(change)]
    work = {change for change in own if change.stands}.difference(undos)
    for undo in _undos_that_stand(undos, set(originals)):
        work.add(undo)
        # Reversing it also reverses what it did to the session's own changes, which must make up for that.
        effect = undo.main_revision
        work.update(originals[revision] for revision in effect.turned_off if revision in originals)
        work.difference_update(originals[revision] for revision in effect.turned_on if revision in originals)
    return [change for change in own if change in work]


def _undos_that_stand(undos: list[FileChange], own: set[Revision[Any]]) -> list[FileChange]:
    """The session's undos that still have an effect on others' changes.

    For each such change that it on balance turned on or off, and that still is so, this is its last undo of it.
    """
    balance = Counter[Revision[Any]]()
    last: dict[tuple[Revision[Any], bool], FileChange] = {}  # by the original, and whether it was turned on
    for undo in undos:
        for original in undo.main_revision.turned_on - own:
            balance[original] += 1
            last[original, True] = undo
        for original in undo.main_revision.turned_off - own:
            balance[original] -= 1
            last[original, False] = undo
    standing = set()
    for original, count in balance.items():
        was_turned_on = count > 0
        if count != 0 and original.stands == was_turned_on:
            standing.add(last[original, was_turned_on])
    return [undo for undo in undos if undo in standing]


def _is_original(change: FileChange) -> bool:
    return bool(change.revisions) and change.main_revision.is_original
