"""The passages of one call's files as one numbered whole, whichever segments they lie in.

Ranking works on arrays with a value for each passage or each file. A `Corpus` maps between those and the segments.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from carrel.search.passages.index import IndexEntry
from carrel.search.passages.segments import Array, PassageRow, SegmentHead

_MOST_CACHED_PASSAGES = 300_000

_FileSpan = tuple[SegmentHead, int, int]
"""A file's segment, its first passage there, and how many it has. A plain tuple: each call makes one for each file."""


class CorpusArrays:
    """The arrays that describe a corpus. Making them takes longer than a query does, so the last few are cached."""

    def __init__(self, files: tuple[_FileSpan, ...]) -> None:
        self.passage_counts = np.array([count for _, _, count in files], np.intp)
        """Of each file."""
        self.first_passages = self.passage_counts.cumsum() - self.passage_counts
        """The number of each file's first passage."""

        self.slots = np.repeat(np.arange(len(files)), self.passage_counts)
        """The place of each passage's file."""

        self.numbers: dict[SegmentHead, Array] = {}
        """For each segment, its passages' numbers in the corpus, or -1 for one that is not in it."""
        for (head, first, count), number in zip(files, self.first_passages.tolist(), strict=True):
            if head not in self.numbers:
                self.numbers[head] = np.full(len(head.passages), -1)
            self.numbers[head][first : first + count] = np.arange(number, number + count)
        self.has_all_passages = len(self.slots) == sum(map(len, self.numbers.values()))
        """Whether the segments hold nothing else."""

        self.lengths = self._column("terms", np.float32)
        """Of each passage, in terms."""
        self.file_lengths = np.add.reduceat(self.lengths, self.first_passages, dtype=float)
        total = max(float(self.file_lengths.sum()), 1)
        self.mean_passage_length = total / max(len(self.slots), 1)
        self.mean_file_length = total / max(len(files), 1)

    @cached_property
    def digests(self) -> Array:
        """Of each passage. Calls share the array, so it is read-only."""
        digests = self._column("digest", np.uint64)
        digests.flags.writeable = False
        return digests

    def _column(self, name: str, dtype: type[np.generic]) -> Array:
        """One field of each passage's row."""
        values = np.empty(len(self.slots) + 1, dtype)  # the last takes what is not in the corpus
        for head, numbers in self.numbers.items():
            values[numbers] = head.passages[name]
        return values[:-1]


_cached_arrays = lru_cache(maxsize=3)(CorpusArrays)


class Corpus:
    """The passages of some indexed files, numbered from 0 in the order of the files."""

    def __init__(self, entries: Sequence[IndexEntry]) -> None:
        self.entries = [entry for entry in entries if entry.file.passages]
        self.size = sum(entry.file.passages for entry in self.entries)
        self.segments = list(dict.fromkeys(entry.segment for entry in self.entries))
        self.languages = sorted({entry.file.language for entry in self.entries})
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
        slots = np.unique(self.arrays.slots[numbers])
        return [self.entries[slot].file.path for slot in slots.tolist()]

    def passages_of(self, path: str) -> slice:
        """The numbers of one file's passages."""
        slot = [entry.file.path for entry in self.entries].index(path)
        first = self.arrays.first_passages[slot]
        return slice(first, first + self.arrays.passage_counts[slot])

    def locate(self, number: int) -> tuple[IndexEntry, PassageRow]:
        """A passage's file, and its place in that file."""
        slot = self.arrays.slots[number]
        entry = self.entries[slot]
        number_in_file = number - self.arrays.first_passages[slot]
        row = entry.segment.head.passages[entry.first_passage + number_in_file]
        return entry, PassageRow._make(row.item())
