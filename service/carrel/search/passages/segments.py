"""A segment: the index of some files, complete in itself and never changed.

Its bytes are the postings, a head, and the head's length in 8 bytes. The head is a `.npz`, which has checksums, of
the files, their passages and the sorted terms. A posting is 32 bits: a passage's number, and how often the term
is in it. Only the postings of a query's terms are read, and each term has their sum to check them by.
"""

import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from carrel.search.passages.words import TERM_BITS

Array = NDArray[Any]
Read = Callable[[int, int], bytes]
"""Takes a size and an offset, as `os.pread` does."""

ENTRY_BYTES = 500
"""About what a file's entry takes in memory."""
NUMBER_BITS = 64 - TERM_BITS
COUNT_BITS = 32 - NUMBER_BITS
PASSAGE = np.dtype(
    [
        ("digest", "<u8"),
        ("start", "<u4"),
        ("size", "<u2"),
        ("terms", "<u2"),
        ("line", "<u4"),
        ("column", "<u4"),
    ]
)
"""`start` and `size` are bytes of the file's content. `column` is 0 for whole lines."""


class DamagedError(Exception):
    """A segment is not what was written."""


class IndexedFile(NamedTuple):
    path: str
    fingerprint: tuple[int, ...]
    settled: bool
    """Any later change shows in the fingerprint."""
    size: int = 0
    """Of its text, which can grow in a document that stays the same."""
    cause: str = ""
    """With `reason`, the `Skip` of a file that was not read, or not all of it."""
    reason: str = ""
    provisional: bool = False
    """More of it may be read later."""
    language: str = ""
    passages: int = 0
    guessed: bool = False
    """Its encoding is a guess."""


@dataclass(frozen=True, eq=False)
class Head:
    files: list[IndexedFile]
    passages: Array
    terms: Array
    offsets: Array
    """Of each term's first posting, and of the end."""
    sums: Array

    @property
    def memory(self) -> int:
        arrays = self.passages, self.terms, self.offsets, self.sums
        return ENTRY_BYTES * len(self.files) + sum(array.nbytes for array in arrays)


class Segment:
    def __init__(self, name: str, size: int, read: Read, head: Head | None = None) -> None:
        self.name, self.size, self.read = name, size, read
        self.head = head or self._read_head()

    @classmethod
    def of(cls, data: bytes, name: str = "") -> "Segment":
        return cls(name, len(data), lambda size, at: data[at : at + size])

    def postings(self, terms: Array) -> tuple[Array, list[int]]:
        """Those of each term in turn, and where each term's start, and the last one's end."""
        head = self.head
        at = head.terms.searchsorted(terms)
        known = at < len(head.terms)
        known[known] = head.terms[at[known]] == terms[known]
        starts, counts = head.offsets[at], np.zeros(len(terms), np.intp)
        counts[known] = head.offsets[at[known] + 1] - starts[known]
        spans = zip((4 * counts[known]).tolist(), (4 * starts[known]).tolist(), strict=True)
        try:
            found = np.frombuffer(b"".join(starmap(self.read, spans)), "<u4")
        except (OSError, ValueError) as error:  # on NFS, another replica's merge can take the file away
            raise DamagedError(self.name) from error
        if found.sum(dtype=np.uint32) != head.sums[at[known]].sum(dtype=np.uint32):
            raise DamagedError(self.name)
        return found, [0, *counts.cumsum().tolist()]

    def _read_head(self) -> Head:
        try:
            length = min(int.from_bytes(self.read(8, self.size - 8)), self.size - 8)
            arrays = dict(np.load(io.BytesIO(self.read(length, self.size - 8 - length))))
            rows = json.loads(arrays.pop("files").tobytes())
            return Head([IndexedFile(row[0], tuple(row[1]), *row[2:]) for row in rows], **arrays)
        except Exception as error:  # zipfile and numpy have many ways to say it
            raise DamagedError(self.name) from error


def pack(files: Sequence[IndexedFile], passages: Array, keys: Array, counts: Array) -> bytes:
    """`keys` are sorted, and each is a term with a passage's number in its low bits."""
    numbers = keys.astype(np.uint32) & ((1 << NUMBER_BITS) - 1)
    postings = (numbers << COUNT_BITS | np.minimum(counts, 255).astype(np.uint32)).astype("<u4")
    terms = keys >> NUMBER_BITS
    starts = np.flatnonzero(np.diff(terms, prepend=~terms[:1]))
    head = io.BytesIO()
    np.savez(
        head,
        files=np.frombuffer(json.dumps(files).encode(), np.uint8),
        passages=passages,
        terms=terms[starts],
        offsets=np.append(starts, len(keys)).astype(np.uint32),
        sums=np.add.reduceat(postings, starts, dtype=np.uint32),
    )
    return b"".join([postings.tobytes(), head.getvalue(), head.tell().to_bytes(8)])


def merge(segments: Sequence[bytes], wanted: Sequence[Sequence[bool]]) -> bytes:
    """One segment of the wanted files of each. A damaged one is left out, and its files are indexed again."""
    files: list[IndexedFile] = []
    passages, keys, counts = [np.empty(0, PASSAGE)], [np.empty(0, np.uint64)], [np.empty(0, np.uint8)]
    for data, keep in zip(segments, wanted, strict=True):
        try:
            head, postings = _whole(data)
        except DamagedError:
            continue
        stays = np.repeat(np.array(keep, bool), [file.passages for file in head.files])
        renumbered = (np.cumsum(stays) - 1 + sum(map(len, passages))).astype(np.uint64)
        numbers = postings >> COUNT_BITS
        terms = np.repeat(head.terms << NUMBER_BITS, np.diff(head.offsets))
        keys.append((terms | renumbered[numbers])[stays[numbers]])
        counts.append(postings.astype(np.uint8)[stays[numbers]])
        passages.append(head.passages[stays])
        files += [file for file, kept in zip(head.files, keep, strict=True) if kept]
    all_keys = np.concatenate(keys)
    order = all_keys.argsort(kind="stable")
    return pack(files, np.concatenate(passages), all_keys[order], np.concatenate(counts)[order])


def _whole(data: bytes) -> tuple[Head, Array]:
    head = Segment.of(data).head
    postings = np.frombuffer(data[: 4 * int(head.offsets[-1])], "<u4")
    if postings.sum(dtype=np.uint32) != head.sums.sum(dtype=np.uint32):
        raise DamagedError
    return head, postings
