"""The quick look that most files get: most hold no match, and need no status, lines or decoding."""

import os
from collections.abc import Iterator
from functools import partial

from carrel.documents import kind_of
from carrel.jail.walk import read_small
from carrel.memo import Memo
from carrel.search.filters import NOT_TEXT, Sieve
from carrel.search.lines import searchable
from carrel.search.patterns import Pattern
from carrel.text.encodings import HEAD, UTF8, detect, is_clean_utf8

STRIDE = 1 << 20
"""A scan says where it is after about this many bytes, or files that cost as much."""

_FILE_COST, _FILTER_COST = 8 << 10, 2 << 10
_GLANCE = 256


class QuickLook:
    def __init__(self, pattern: Pattern, encodings: str, filters: Memo[bytes] | None) -> None:
        self._pattern = pattern
        self._encodings = encodings
        self._filters = filters
        self._sieve = Sieve.of(pattern) if filters else None
        self._cold = False
        self.wants_binaries = True
        self.work = 0
        """Since the scan last said where it is."""
        self.unfiltered = 0
        """The number of files that a filter might have ruled out, had they had one."""

    def select(self, folder: int, names: list[str]) -> Iterator[tuple[str, bool]]:
        """The names that need a full search (True), and one that does not (False) when a stride is full."""
        find, is_ascii_text = self._pattern.find, self._pattern.is_ascii_text
        for name in self._filtered(folder, names):
            try:
                data = read_small(folder, name, STRIDE)
            except OSError:
                data = None
            if data is None:
                yield name, True
                continue
            if is_ascii_text and data[:_GLANCE].isascii() and data.find(0, 0, HEAD) < 0 and data[:1] != b"%":
                wanted = find(data, 0) >= 0  # whatever its encoding, ASCII is spelled the same in it
            elif is_clean_utf8(data):
                wanted = find(searchable(data, UTF8) if 13 in data else data, 0) >= 0
            elif encoding := detect(data, self._encodings, complete=False):
                wanted = find(searchable(data[len(encoding.bom) :], encoding), 0) >= 0
            else:
                wanted = self.wants_binaries or kind_of(data[:HEAD], name) is not None
            self.work += _FILE_COST + len(data)
            if wanted or self.work >= STRIDE:
                yield name, wanted
        if self.work >= STRIDE:
            yield names[-1], False

    def _filtered(self, folder: int, names: list[str]) -> list[str]:
        """The names that no filter rules out."""
        if self._filters is None or self._sieve is None:
            return names
        lstat = partial(os.lstat, dir_fd=folder)
        try:
            # Asking is a fifth of the cost of looking, so after a miss one file asks for its neighbours.
            if self._cold and self._filters.get(lstat(names[-1])) is None:
                self.unfiltered += len(names)
                return names
            filters = self._filters.get_all(map(lstat, names))
        except OSError:
            return names
        misses = filters.count(None)
        self.unfiltered += misses
        self._cold = misses == len(names)
        self.work += _FILTER_COST * len(names)
        return [
            names[place]
            for place in self._sieve.passing(filters)
            if filters[place] != NOT_TEXT or self.wants_binaries or kind_of(b"", names[place])
        ]
