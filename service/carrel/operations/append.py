"""Adding to the end of a file, at a cost that does not grow with the file."""

import base64
import hashlib
import itertools
import os
from dataclasses import dataclass, replace
from functools import lru_cache

from carrel import disk
from carrel.change.journal import Journal
from carrel.change.placing import Piece, place
from carrel.change.steps import Append
from carrel.files.states import Change, Found, State, file_state
from carrel.files.versions import as_digest
from carrel.jail import Jail
from carrel.memo import fingerprint
from carrel.operations.text_files import encoding_of, start_of
from carrel.text.encodings import Encoding, usual_line_end

_REMEMBERED_FROM = 256 << 10
_ATOMIC_BYTES = 4096  # a kill does not cut a write of one page short


@dataclass
class Ending:
    """What must be known of a file to add to it."""

    running: "hashlib._Hash"
    encoding: Encoding
    line_end: str
    named: str | None
    """The `encoding` that the caller gave, which holds for no other call."""


def ending_of(jail: Jail, old: Found, named: str | None = None) -> Ending:
    """A large file is read only if it has changed since this process last added to it."""
    known = _remembered(old.status).get(fingerprint(old.status)) if old.size >= _REMEMBERED_FROM else None
    if known and known.named == named:
        return known
    encoding = encoding_of(jail, old, named)
    running = hashlib.sha256()
    for piece in old.pieces():
        running.update(piece)
    line_end = "\r" if encoding.cr else usual_line_end(encoding.show(start_of(old)[: disk.CHUNK]))
    return Ending(running, encoding, line_end, named)


def append(jail: Jail, journal: Journal, old: Found, ending: Ending, addition: bytes) -> State:
    path = old.entry.path
    before = file_state(old.status, as_digest(ending.running))
    if not addition:
        return before
    running = ending.running.copy()
    running.update(addition)
    digest, size = as_digest(running), old.size + len(addition)
    journal.admit(len(addition), 0)
    journal.keep_appended(before, old, digest, addition)
    # A second name may lie outside the jail, or be a file that was not asked to change.
    shared = old.status.st_nlink > 1
    # After a kill, a new file that is newer than the intent would be taken for another program's work.
    new = journal.transaction.made(path)
    if shared or new or not os.access(old.entry.name, os.W_OK, dir_fd=old.entry.folder):
        longer = itertools.chain(old.pieces(), [addition])
        return place(jail, journal, Piece(path, State("file", digest, size, before.mode), longer), before)
    if len(addition) > _ATOMIC_BYTES:
        journal.transaction.need_intent()
    journal.transaction.add(Append(path, old.size, base64.b64encode(addition).decode()))
    journal.transaction.publish()
    status = old.entry.lstat()
    after = file_state(status, digest)
    if status.st_size != size:  # another program added to it too, which will be a change of its own
        after = State("file", digest, size, before.mode, digest)
    elif size >= _REMEMBERED_FROM:
        slot = _remembered(status)
        slot.clear()
        slot[fingerprint(status)] = replace(ending, running=running)
    journal.record(Change(path, before, after))
    return after


def _remembered(status: os.stat_result) -> dict[tuple[int, ...], Ending]:
    """Not a `Memo`, which waits for the clock to tick. An append destroys nothing, so it can do without."""
    return _slot(status.st_dev, status.st_ino)


@lru_cache(maxsize=1024)
def _slot(device: int, inode: int) -> dict[tuple[int, ...], Ending]:
    return {}
