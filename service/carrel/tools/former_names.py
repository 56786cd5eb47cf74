"""A name that has had a file of its own goes on meaning that file, and never its look-alike.

Otherwise a delete that is repeated, or a write after a delete, would hit the file beside it.
"""

import os

from carrel.change.change_log import at_path
from carrel.change.plan import Plan
from carrel.jail import Jail
from carrel.text.lookalikes import plain_spelling


def minding_former_names(plan: Plan) -> Jail:
    """The plan's view, which also knows the names that this call has emptied."""
    log = plan.journal.log.within(plan.jail.scope)

    def had_its_own_file(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        parent = plan.node(folder)
        if parent and name in parent.absent:
            return True
        last = log.last(at_path(path))
        if last is None:
            return False
        moved_to = os.fsdecode(last.destination or b"")
        was_only_respelled = plain_spelling(moved_to) == plain_spelling(path)
        return not was_only_respelled

    return plan.view.verbatim(had_its_own_file)
