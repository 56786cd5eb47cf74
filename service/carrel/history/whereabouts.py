"""What has become of the file that a change was about: where it is now, or how it went.

A change names a path, but by now that name may be another file's. Whatever acts on "the file of this change", as
restoring one of its versions does, must ask here first.
"""

import os
from typing import Literal, NamedTuple

from carrel.change.change_log import ChangeLog
from carrel.change.change_rows import ChangeRow
from carrel.db.schema import changes
from carrel.history.timeline import Timeline

Fate = Literal["there", "deleted", "replaced"]


class Whereabouts(NamedTuple):
    """A file as history knows it now."""

    path: str
    """Where it is. If it was deleted, where it would return to, and if it was replaced, where its successor is."""
    fate: Fate


def whereabouts(log: ChangeLog, row: ChangeRow, *, before: bool = False) -> Whereabouts:
    """Follow the file that a row left or, with `before`, the one that it found. A move onto a file has both."""
    changed = Timeline(log, row.id - 1, changes.c.id == row.id).of_row(row)
    if not changed:
        return Whereabouts(os.fsdecode(row.path), "there")
    file = changed[0].file if before and not row.destination else changed[-1].file
    successor = file.successor
    if successor.removal:
        return Whereabouts(successor.path, "deleted")
    is_replaced = successor is not file and not file.is_folder
    return Whereabouts(successor.path, "replaced" if is_replaced else "there")
