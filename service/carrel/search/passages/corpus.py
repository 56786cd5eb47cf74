"""The passages of one call's files as one numbered whole, whichever segments they lie in."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from carrel.search.passages.index import Placed
from carrel.search.passages.segments import COUNT_BITS, Array, Head

_MOST_KEPT_PASSAGES = 300_000


class Part(NamedTuple):
    """What ranking needs of one segment."""

    lengths: Array
    """Of all its passages, in terms."""
    bounds: Array
    """The least posting of each of its files, and of a file behind the last."""
    slots: Array
    """Each file's place in the corpus. For one that is not in it, the place behind the last."""


class _Layout:
    """Making these arrays takes longer than a query does, so those of the last few calls are kept."""

    def __init__(self, files: tuple[tuple[Head, int, int], ...]) -> None:
        """Each file is its segment's head, its first passage there, and how many it has."""
        self.counts = np.array([count for _, _, count in files], np.intp)
        self.firsts = self.counts.cumsum() - self.counts
        slots = {(head, first): slot for slot, (head, first, _) in enumerate(files)}
        self.parts: dict[Head, Part] = {}
        bases, base = {}, 0
        for head in dict.fromkeys(head for head, _, _ in files):
            bounds = np.cumsum([0, *(file.passages for file in head.files if file.passages)])
            places = [slots.get((head, first), len(files)) for first in bounds[:-1].tolist()]
            lengths = head.passages["terms"].astype(np.float32)
            self.parts[head] = Part(lengths, bounds.astype(np.uint32) << COUNT_BITS, np.array(places))
            bases[head] = base
            base += len(lengths)
        shifts = np.array([bases[head] + first for head, first, _ in files], np.intp) - self.firsts
        self.order = np.repeat(shifts, self.counts) + np.arange(self.counts.sum())
        """Where each passage is among those of all the parts, one behind the other."""
        lengths = np.concatenate([np.empty(0), *(part.lengths for part in self.parts.values())])
        self.lengths = np.add.reduceat(lengths[self.order], self.firsts)
        """Of the files, in terms."""
        self.mean_length = max(float(self.lengths.sum()) / max(len(self.order), 1), 1)


_kept_layout = lru_cache(maxsize=3)(_Layout)


class Corpus:
    """Passages are numbered from 0, in the order of the files."""

    def __init__(self, files: Sequence[Placed]) -> None:
        self.files = [each for each in files if each.file.passages]
        self.size = sum(each.file.passages for each in self.files)
        self.segments = list(dict.fromkeys(each.segment for each in self.files))
        is_small = sum(len(segment.head.passages) for segment in self.segments) <= _MOST_KEPT_PASSAGES
        shape = tuple((segment.head, first, file.passages) for file, segment, first in self.files)
        self.layout = (_kept_layout if is_small else _Layout)(shape)

    def digests(self) -> Array:
        parts = (head.passages["digest"] for head in self.layout.parts)
        digests: Array = np.concatenate([np.empty(0, "<u8"), *parts])[self.layout.order]
        return digests

    def paths_of(self, numbers: Array) -> list[str]:
        """The files that these passages are in."""
        slots = np.unique(self.layout.firsts.searchsorted(numbers, "right") - 1)
        return [self.files[slot].file.path for slot in slots.tolist()]

    def place(self, number: int) -> tuple[Placed, np.void]:
        """A passage's file, and its row of `segments.PASSAGE`."""
        slot = self.layout.firsts.searchsorted(number, "right") - 1
        placed = self.files[slot]
        return placed, placed.segment.head.passages[placed.first + number - self.layout.firsts[slot]]
