"""Keeps a change from landing on a look-alike of a file that has been deleted or moved.

A path that names no file is normally taken for its look-alike, as `Tenant's` is for `Tenant’s`. But a name that
has had a file of its own goes on meaning that file. Otherwise a delete that is repeated, or a write after a
delete, would hit the file beside it.
"""

import os

from carrel.change.change_log import at_path
from carrel.change.plan import Plan
from carrel.jail import Jail
from carrel.text.lookalikes import plain_spelling


def view_with_former_names(plan: Plan) -> Jail:
    """The plan's view of the files, in which a name that the history or this call has emptied is taken as spelled."""
    log = plan.recorder.log.within(plan.jail.scope)

    def had_its_own_file(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        parent = plan.node(folder)
        if parent and name in parent.absent:
            return True
        last_change = log.last(at_path(path))
        if last_change is None:
            return False
        moved_to = os.fsdecode(last_change.destination or b"")
        was_only_respelled = plain_spelling(moved_to) == plain_spelling(path)
        return not was_only_respelled

    return plan.view.verbatim(had_its_own_file)
