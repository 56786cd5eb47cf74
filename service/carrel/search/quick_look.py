"""The quick look that most files get: most hold no match, and need no status, lines or decoding."""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import repeat

from carrel.documents import has_suffix, kind_of
from carrel.file_cache import Memo
from carrel.files.regex import Finder
from carrel.jail.walk import read_small
from carrel.search.events import GUESSED
from carrel.search.filters import NOT_TEXT, OfGuess, Sieve
from carrel.search.lines import searchable
from carrel.search.patterns import Pattern
from carrel.search.phrases import Phrase
from carrel.search.skips import BINARY, Skip
from carrel.text.encodings import HEAD, detect, is_clean_utf8

STRIDE = 1 << 20
"""A scan says where it is after about this many bytes, or files that cost as much."""

_FILE_COST, _FILTER_COST = 8 << 10, 2 << 10
_GLANCE = 256


class QuickLook:
    def __init__(
        self, sought: Pattern | Phrase, minds_guesses: bool, encodings: str, filters: Memo[bytes] | None
    ) -> None:
        self._minds_guesses = minds_guesses
        self._find = partial(_find_phrase, sought) if isinstance(sought, Phrase) else sought.find
        self._is_ascii_text = isinstance(sought, Pattern) and sought.is_ascii_text
        self._encodings = encodings
        self._filters = filters
        self._sieve = Sieve.of(sought) if filters and isinstance(sought, Pattern) else None
        self._cold = False
        self.work = 0
        """Since the scan last said where it is."""
        self.unfiltered = 0
        """The number of files that a filter might have ruled out, had they had one."""

    def select(self, folder: int, names: list[str]) -> Iterator[tuple[str, bool | bytes | Skip]]:
        """The names that need a full search (True) or are skipped, and any other (False) when a stride is full.

        A file of plain UTF-8 that holds a match comes with its bytes, so that it is not read twice.
        """
        find: Finder = self._find
        is_ascii_text = self._is_ascii_text
        verdict: bool | bytes | Skip
        for name, bits in self._filtered(folder, names):
            if bits == NOT_TEXT:
                yield name, BINARY
                continue
            try:
                data = None if has_suffix(name) else read_small(folder, name, STRIDE)
            except OSError:
                data = None
            if data is None:
                yield name, True
                continue
            if is_ascii_text and data[:_GLANCE].isascii() and data.find(0, 0, HEAD) < 0 and data[:1] != b"%":
                verdict = find(data, 0) >= 0  # whatever its encoding, ASCII is spelled the same in it
            elif 13 not in data and is_clean_utf8(data):
                verdict = find(data, 0) >= 0
            elif encoding := detect(data, self._encodings, complete=False):
                verdict = find(searchable(data[len(encoding.bom) :], encoding), 0) >= 0
                verdict = verdict or (encoding.guessed and self._minds_guesses and GUESSED)
            else:
                verdict = kind_of(data[:HEAD], name) is not None or BINARY
            self.work += _FILE_COST + len(data)
            if verdict is True and data and b"\r" not in data and is_clean_utf8(data):
                verdict = data
            if verdict or self.work >= STRIDE:
                yield name, verdict
        if self.work >= STRIDE:
            yield names[-1], False

    def _filtered(self, folder: int, names: list[str]) -> Iterable[tuple[str, bytes | None]]:
        """The names that no filter rules out, each with its filter if it has one."""
        unknown = zip(names, repeat(None))
        if self._filters is None or self._sieve is None:
            return unknown
        lstat = partial(os.lstat, dir_fd=folder)
        try:
            # Asking is a fifth of the cost of looking, so after a miss one file asks for its neighbours.
            if self._cold and self._filters.get(lstat(names[-1])) is None:
                self.unfiltered += len(names)
                return unknown
            filters = self._filters.get_all(map(lstat, names))
        except OSError:
            return unknown
        misses = filters.count(None)
        self.unfiltered += misses
        self._cold = misses == len(names)
        self.work += _FILTER_COST * len(names)
        if self._minds_guesses:
            filters = [None if isinstance(bits, OfGuess) else bits for bits in filters]
        return [(names[place], filters[place]) for place in self._sieve.passing(filters)]


def _find_phrase(phrase: Phrase, text: bytes, start: int) -> int:
    span = phrase.find(phrase.fold(text), start)
    return span[0] if span else -1
