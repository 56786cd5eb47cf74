"""A session's work: what still stands of its changes."""

from collections import Counter
from typing import Any

from carrel.history.file_identity import ThingChange
from carrel.history.value_tracks import Revision


def standing_work(own: list[ThingChange]) -> list[ThingChange]:
    """Those of a session's changes that must be reversed for the files to be as without it. Oldest first.

    Its undos of its own changes are not among them, since what those reversed no longer stands. Its undo of another's
    change is, for as long as that change stays taken back.
    """
    originals = {change.revisions[0]: change for change in own if _is_original(change)}
    undos = [change for change in own if change.revisions and not _is_original(change)]
    work = {change for change in own if change.stands}.difference(undos)
    for undo in _undos_that_stand(undos, set(originals)):
        work.add(undo)
        # Reversing it also reverses what it did to the session's own changes, which must make up for that.
        work.update(originals[each] for each in undo.revisions[0].turned_off if each in originals)
        work.difference_update(originals[each] for each in undo.revisions[0].turned_on if each in originals)
    return [change for change in own if change in work]


def _undos_that_stand(undos: list[ThingChange], own: set[Revision[Any]]) -> list[ThingChange]:
    """The last undo of each change of another's that the session on balance turned on or off, if it still is so."""
    balance = Counter[Revision[Any]]()
    last: dict[tuple[Revision[Any], bool], ThingChange] = {}
    for undo in undos:
        for original in undo.revisions[0].turned_on - own:
            balance[original] += 1
            last[original, True] = undo
        for original in undo.revisions[0].turned_off - own:
            balance[original] -= 1
            last[original, False] = undo
    standing = {
        last[original, count > 0]
        for original, count in balance.items()
        if count != 0 and original.stands == (count > 0)
    }
    return [undo for undo in undos if undo in standing]


def _is_original(change: ThingChange) -> bool:
    return bool(change.revisions) and change.revisions[0].is_original
