"""Adding to the end of a file, at a cost that does not grow with the file."""

import hashlib
import itertools
import os
from dataclasses import replace

from carrel import disk
from carrel.change.plan import Plan
from carrel.change.plan_nodes import Addition, Content
from carrel.files.append_state import Ending
from carrel.files.states import Found, State, file_state
from carrel.files.versions import as_digest
from carrel.jail import Jail
from carrel.operations.text_files import encoding_of
from carrel.text.encodings import usual_line_end


def ending_of(jail: Jail, old: Found, named: str | None = None) -> Ending:
    known = old.known_ending()
    if known and known.named == named:
        return known
    encoding = encoding_of(jail, old, named)
    running = hashlib.sha256()
    for piece in old.pieces():
        running.update(piece)
    line_end = "\r" if encoding.cr else usual_line_end(encoding.show(old.start(disk.CHUNK)))
    return Ending(running, encoding, line_end, named)


def append(plan: Plan, old: Found, ending: Ending, data: bytes) -> State:
    """Returns the state that the file is going to have."""
    node = plan.node(old.entry.path)
    assert node is not None
    before = file_state(old.status, as_digest(ending.running)) if old.file else old.state
    if not data:
        return before
    longer = replace(ending, running=ending.running.copy())
    longer.running.update(data)
    digest = as_digest(longer.running)
    after = State("file", digest, old.size + len(data), before.mode, digest)
    if node.addition:
        plan.admit(len(data), 0)
        plan.add_to(node, after, Addition(node.addition.before, node.addition.data + data, longer))
    elif _can_be_added_to(old):
        plan.admit(len(data), 0)
        plan.add_to(node, after, Addition(before, data, longer))
    else:
        plan.admit(len(data), 0, staged=after.size)
        plan.rely_on(old)
        start = plan.content_of(node)
        if start.data is None:
            plan.fill(node, after, Content(lambda: itertools.chain(start.pieces(), [data])))
        else:
            plan.fill(node, after, Content.of(start.data + data))
    return after


def _can_be_added_to(old: Found) -> bool:
    """In place. A second name may lie outside the jail, or be a file that was not asked to change."""
    if old.file is None or old.status.st_nlink > 1:
        return False
    return os.access(old.entry.name, os.W_OK, dir_fd=old.entry.folder)
