"""A name that has had a file of its own goes on meaning that file, and never its look-alike.

Otherwise a delete that is repeated, or a write after a delete, would hit the file beside it.
"""

import os
from collections.abc import Collection

from carrel.change.change_log import at_path
from carrel.change.recorder import Recorder
from carrel.jail import Jail
from carrel.text.lookalikes import plain_spelling


def minding_former_names(jail: Jail, journal: Recorder, unrecorded: Collection[str] = ()) -> Jail:
    """`unrecorded` are the paths that this call has removed, which history does not hold yet."""

    def had_its_own_file(path: str) -> bool:
        if path in unrecorded:
            return True
        last = journal.log.within(jail.scope).last(at_path(path))
        if last is None:
            return False
        moved_to = os.fsdecode(last.destination or b"")
        was_only_respelled = plain_spelling(moved_to) == plain_spelling(path)
        return not was_only_respelled

    return jail.verbatim(had_its_own_file)
