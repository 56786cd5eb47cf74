"""Adding to the end of a file, at a cost that does not grow with the file.

An append needs the file's encoding, its line ends and the hash of its content so far. These are its `AppendState`
(`files/append_state.py`), which is remembered from one append to the next, so only the first reads the file.
"""

import hashlib
import itertools
import os
from dataclasses import replace

from carrel import disk
from carrel.change.plan import Plan
from carrel.change.plan_nodes import Addition, NewContent
from carrel.files.append_state import AppendState
from carrel.files.states import ExaminedEntry, State, file_state
from carrel.files.versions import as_digest
from carrel.jail import Jail
from carrel.operations.text_files import encoding_of
from carrel.text.encodings import usual_line_end


def ending_of(jail: Jail, old: ExaminedEntry, named: str | None = None) -> AppendState:
    """A file's `AppendState`, remembered or read afresh. `named` is the encoding that the caller gave, if any."""
    known = old.known_append_state()
    if known and known.named == named:
        return known
    encoding = encoding_of(jail, old, named)
    hasher = hashlib.sha256()
    for piece in old.pieces():
        hasher.update(piece)
    line_end = "\r" if encoding.cr else usual_line_end(encoding.show(old.start(disk.CHUNK)))
    return AppendState(hasher, encoding, line_end, named)


def append(plan: Plan, old: ExaminedEntry, ending: AppendState, data: bytes) -> State:
    """Plan to append bytes to a file, in place if that is possible. Returns the state that it is going to have."""
    node = plan.node(old.entry.path)
    assert node is not None
    before = file_state(old.status, as_digest(ending.running)) if old.file else old.state
    if not data:
        return before
    longer = replace(ending, running=ending.running.copy())
    longer.running.update(data)
    digest = as_digest(longer.running)
    after = State("file", digest, old.size + len(data), before.mode, digest)
    if node.addition:  # this call has appended to it already
        plan.admit(len(data), files=0)
        plan.add_to(node, after, Addition(node.addition.before, node.addition.data + data, longer))
    elif _can_be_added_to(old):
        plan.admit(len(data), files=0)
        plan.add_to(node, after, Addition(before, data, longer))
    else:  # it is written anew
        plan.admit(len(data), files=0, staged=after.size)
        plan.rely_on(old)
        start = plan.content_of(node)
        if start.data is None:
            plan.fill(node, after, NewContent(lambda: itertools.chain(start.pieces(), [data])))
        else:
            plan.fill(node, after, NewContent.of(start.data + data))
    return after


def _can_be_added_to(old: ExaminedEntry) -> bool:
    """Whether a file can be appended to in place.

    One with a second hard link cannot: that name may lie outside the jail, or be a file that was not asked to
    change.
    """
    if old.file is None or old.status.st_nlink > 1:
        return False
    return os.access(old.entry.name, os.W_OK, dir_fd=old.entry.folder)
