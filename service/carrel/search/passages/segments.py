"""A segment: the index of some files, complete in itself and never changed.

Its bytes are the postings, a head, and the head's length in 8 bytes. The head is a `.npz`, which has checksums, of
the files, their passages and the sorted terms. A posting is 32 bits: a passage's number, and how often the term
is in it. Only the postings of a query's terms are read, and each term has their sum to check them by.
"""

import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from carrel.search.passages.words import FORM_MASK, TERM_BITS

Array = NDArray[Any]
Read = Callable[[int, int], bytes]
"""Takes a size and an offset, as `os.pread` does."""

ENTRY_BYTES = 500
"""About what a file's entry takes in memory."""
NUMBER_BITS = 64 - TERM_BITS
"""For a passage's number, in a posting and in the keys that `pack` takes."""
COUNT_BITS = 8
MOST_COUNT = (1 << COUNT_BITS) - 1
_POSTING_BYTES = 4
_LENGTH_BYTES = 8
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
"""How a `PassageRow` is stored."""


class PassageRow(NamedTuple):
    """Where a passage is in its file."""

    digest: int
    start: int
    size: int
    """With `start`, in bytes of the file's content."""
    terms: int
    line: int
    column: int
    """0 for whole lines."""


class DamagedError(Exception):
    """A segment is not what was written."""

    def __init__(self, segment_name: str = "") -> None:
        super().__init__(segment_name)
        self.segment_name = segment_name


class IndexedFile(NamedTuple):
    """What a segment records of one file. It is stored as a JSON list, so the fields keep their order."""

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
class SegmentHead:
    """All of a segment but its postings. This part is held in memory."""

    files: list[IndexedFile]
    passages: Array
    terms: Array
    offsets: Array
    """Of each term's first posting, and of the end."""
    sums: Array
    """Of each term's postings, to check them by."""

    @property
    def memory(self) -> int:
        arrays = self.passages, self.terms, self.offsets, self.sums
        return ENTRY_BYTES * len(self.files) + sum(array.nbytes for array in arrays)


class FoundPostings(NamedTuple):
    """The postings of some terms, each with those of the other forms of its stem."""

    postings: Array
    offsets: list[int]
    """Of each term's first posting, and of the end."""
    form_sizes: Array
    """How many postings each form has, in their order."""
    form_differences: Array
    """The bits in which each form differs from the term that was asked for."""


class Segment:
    """An open segment. Its postings are read when they are asked for."""

    def __init__(self, name: str, size: int, read: Read, head: SegmentHead | None = None) -> None:
        self.name = name
        self.size = size
        self.read = read
        self.head = head or self._read_head()

    @classmethod
    def of(cls, data: bytes, name: str = "") -> "Segment":
        """A segment that is in memory."""
        return cls(name, len(data), lambda size, offset: data[offset : offset + size])

    def postings(self, terms: Array) -> FoundPostings:
        """Read the postings of every form of these terms' stems."""
        head = self.head
        last_forms = terms | FORM_MASK
        firsts = head.terms.searchsorted(last_forms - FORM_MASK)
        ends = head.terms.searchsorted(last_forms, "right")
        form_counts = ends - firsts
        # The places of all the forms among the segment's terms: each range from a first to its end.
        forms = np.arange(form_counts.sum()) + (ends - form_counts.cumsum()).repeat(form_counts)
        starts = head.offsets[firsts].astype(np.intp)
        counts = head.offsets[ends] - starts
        is_known = counts > 0
        sizes = (_POSTING_BYTES * counts[is_known]).tolist()
        offsets = (_POSTING_BYTES * starts[is_known]).tolist()
        try:
            postings = np.frombuffer(b"".join(map(self.read, sizes, offsets)), "<u4")
        except (OSError, ValueError) as error:  # on NFS, another replica's merge can take the file away
            raise DamagedError(self.name) from error
        if postings.sum(dtype=np.uint32) != head.sums[forms].sum(dtype=np.uint32):
            raise DamagedError(self.name)
        return FoundPostings(
            postings,
            offsets=[0, *counts.cumsum().tolist()],
            form_sizes=head.offsets[forms + 1] - head.offsets[forms],
            form_differences=head.terms[forms] ^ terms.repeat(form_counts),
        )

    def _read_head(self) -> SegmentHead:
        try:
            head_end = self.size - _LENGTH_BYTES
            length = min(int.from_bytes(self.read(_LENGTH_BYTES, head_end)), head_end)
            arrays = dict(np.load(io.BytesIO(self.read(length, head_end - length))))
            rows = json.loads(arrays.pop("files").tobytes())
            files = [IndexedFile(path, tuple(fingerprint), *rest) for path, fingerprint, *rest in rows]
            return SegmentHead(files, **arrays)
        except Exception as error:  # zipfile and numpy have many ways to say it
            raise DamagedError(self.name) from error


def pack(files: Sequence[IndexedFile], passages: Array, keys: Array, counts: Array) -> bytes:
    """The bytes of a segment.

    `keys` are sorted, and each is a term with a passage's number in its low bits. `counts` says how often each occurs.
    """
    numbers = keys.astype(np.uint32) & ((1 << NUMBER_BITS) - 1)
    capped_counts = np.minimum(counts, MOST_COUNT).astype(np.uint32)
    postings = (numbers << COUNT_BITS | capped_counts).astype("<u4")
    terms = keys >> NUMBER_BITS
    # Where the term changes. What is put before the first differs from it, so that one counts too.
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
    return b"".join([postings.tobytes(), head.getvalue(), head.tell().to_bytes(_LENGTH_BYTES)])


def merge(segments: Sequence[bytes], wanted: Sequence[Sequence[bool]]) -> bytes:
    """One segment of the wanted files of each. A damaged one is left out, and its files are indexed again."""
    files: list[IndexedFile] = []
    passages = [np.empty(0, PASSAGE)]
    keys = [np.empty(0, np.uint64)]
    counts = [np.empty(0, np.uint8)]
    for data, wanted_files in zip(segments, wanted, strict=True):
        try:
            head, postings = _unpack(data)
        except DamagedError:
            continue
        passage_stays = np.repeat(np.array(wanted_files, bool), [file.passages for file in head.files])
        passages_before = sum(map(len, passages))
        new_numbers = (passages_before + np.cumsum(passage_stays) - 1).astype(np.uint64)
        old_numbers = postings >> COUNT_BITS
        posting_stays = passage_stays[old_numbers]
        terms = np.repeat(head.terms << NUMBER_BITS, np.diff(head.offsets))
        keys.append((terms | new_numbers[old_numbers])[posting_stays])
        counts.append(postings.astype(np.uint8)[posting_stays])
        passages.append(head.passages[passage_stays])
        files += compress(head.files, wanted_files)
    all_keys = np.concatenate(keys)
    order = all_keys.argsort(kind="stable")
    return pack(files, np.concatenate(passages), all_keys[order], np.concatenate(counts)[order])


def _unpack(data: bytes) -> tuple[SegmentHead, Array]:
    """A segment's head and all its postings, checked."""
    head = Segment.of(data).head
    postings = np.frombuffer(data[: _POSTING_BYTES * int(head.offsets[-1])], "<u4")
    if postings.sum(dtype=np.uint32) != head.sums.sum(dtype=np.uint32):
        raise DamagedError
    return head, postings
