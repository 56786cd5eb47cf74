"""The passages of one call's files as one numbered whole, whichever segments they lie in.

Ranking works on arrays with a value for each passage or each file. A `Corpus` maps between those and the segments.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from carrel.search.passages.index import IndexEntry
from carrel.search.passages.segments import COUNT_BITS, Array, PassageRow, SegmentHead

_MOST_CACHED_PASSAGES = 300_000

_FileSpan = tuple[SegmentHead, int, int]
"""A file's segment, its first passage there, and how many it has. A plain tuple: each call makes one for each file."""


class SegmentArrays(NamedTuple):
    """What ranking needs of one segment."""

    lengths: Array
    """Of all its passages, in terms."""
    bounds: Array
    """The least posting of each of its files, and of a file behind the last."""
    slots: Array
    """Each file's place in the corpus. For one that is not in it, the place behind the last."""


class CorpusArrays:
    """The arrays that describe a corpus. Making them takes longer than a query does, so the last few are cached."""

    def __init__(self, files: tuple[_FileSpan, ...]) -> None:
        self.passage_counts = np.array([count for _, _, count in files], np.intp)
        """Of each file."""
        self.first_passages = self.passage_counts.cumsum() - self.passage_counts
        """The number of each file's first passage."""

        slots = {(head, first): slot for slot, (head, first, _) in enumerate(files)}
        self.by_segment: dict[SegmentHead, SegmentArrays] = {}
        segment_starts = {}
        total = 0
        for head in dict.fromkeys(head for head, _, _ in files):
            self.by_segment[head] = _segment_arrays(head, slots)
            segment_starts[head] = total
            total += len(head.passages)

        file_starts = np.array([segment_starts[head] + first for head, first, _ in files], np.intp)
        shifts = np.repeat(file_starts - self.first_passages, self.passage_counts)
        self.order = shifts + np.arange(len(shifts))
        """Where each passage is among those of all the segments, one behind the other."""

        lengths = np.concatenate([np.empty(0), *(arrays.lengths for arrays in self.by_segment.values())])
        self.file_lengths = np.add.reduceat(lengths[self.order], self.first_passages)
        """In terms."""
        self.mean_passage_length = max(float(self.file_lengths.sum()) / max(len(self.order), 1), 1)

    @cached_property
    def digests(self) -> Array:
        """Of each passage. Calls share the array, so it is read-only."""
        of_segments = [head.passages["digest"] for head in self.by_segment]
        digests: Array = np.concatenate([np.empty(0, "<u8"), *of_segments])[self.order]
        digests.flags.writeable = False
        return digests


_cached_arrays = lru_cache(maxsize=3)(CorpusArrays)


def _segment_arrays(head: SegmentHead, slots: dict[tuple[SegmentHead, int], int]) -> SegmentArrays:
    firsts = np.cumsum([0, *(file.passages for file in head.files if file.passages)])
    outside = len(slots)
    return SegmentArrays(
        lengths=head.passages["terms"].astype(np.float32),
        bounds=firsts.astype(np.uint32) << COUNT_BITS,
        slots=np.array([slots.get((head, first), outside) for first in firsts[:-1].tolist()]),
    )


class Corpus:
    """The passages of some indexed files, numbered from 0 in the order of the files."""

    def __init__(self, entries: Sequence[IndexEntry]) -> None:
        self.entries = [entry for entry in entries if entry.file.passages]
        self.size = sum(entry.file.passages for entry in self.entries)
        self.segments = list(dict.fromkeys(entry.segment for entry in self.entries))
        spans = tuple((segment.head, first, file.passages) for file, segment, first in self.entries)
        if sum(len(segment.head.passages) for segment in self.segments) <= _MOST_CACHED_PASSAGES:
            self.arrays = _cached_arrays(spans)
        else:
            self.arrays = CorpusArrays(spans)

    @property
    def digests(self) -> Array:
        return self.arrays.digests

    def paths_of(self, numbers: Array) -> list[str]:
        """The files that these passages are in."""
        slots = np.unique(self.arrays.first_passages.searchsorted(numbers, "right") - 1)
        return [self.entries[slot].file.path for slot in slots.tolist()]

    def locate(self, number: int) -> tuple[IndexEntry, PassageRow]:
        """A passage's file, and its place in that file."""
        slot = self.arrays.first_passages.searchsorted(number, "right") - 1
        entry = self.entries[slot]
        number_in_file = number - self.arrays.first_passages[slot]
        row = entry.segment.head.passages[entry.first_passage + number_in_file]
        return entry, PassageRow._make(row.item())
