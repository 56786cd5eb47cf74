"""The quick look that a scan gives each file: its filter if it has one, and then one read and one regex call.

Most files hold no match, and this spares them an `fstat`, decoding and the counting of lines.
"""

import os
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import repeat

from carrel import disk
from carrel.documents import has_suffix, kind_of_binary
from carrel.file_cache import FileCache
from carrel.jail.walk import read_small
from carrel.search.events import GUESSED
from carrel.search.filters import NOT_TEXT, FilterTest, GuessedTextFilter
from carrel.search.lines import searchable
from carrel.search.patterns import Pattern
from carrel.search.phrases import Phrase
from carrel.search.skips import BINARY, Skip
from carrel.text.encodings import HEAD, detect, is_clean_utf8, is_valid_utf8

WORK_SLICE = 1 << 20
"""A scan says where it is after about this many bytes, or files that cost as much."""

Verdict = bool | bytes | Skip
"""What a quick look says of a file.

- True: it needs the full search.
- Its bytes: it is plain UTF-8 and holds a match, and need not be read again.
- A `Skip`: it is to be reported.
- False: it holds no match.
"""

# What opening a file and asking a filter cost, as the number of bytes that are searched in that time.
_FILE_COST = 8 << 10
_FILTER_COST = 2 << 10
_GLANCE_BYTES = 256
# As numbers, since `bytes` finds a number several times faster than a string of one byte.
_NUL = 0
_CARRIAGE_RETURN = ord("\r")


class QuickLook:
    """Sorts out the files that cannot match one pattern or phrase, and counts the work that a scan has done."""

    def __init__(
        self,
        matcher: Pattern | Phrase,
        depends_on_encoding: bool,
        encodings: str,
        filters: FileCache[bytes] | None,
    ) -> None:
        self._depends_on_encoding = depends_on_encoding
        self._is_in = matcher.is_in if isinstance(matcher, Phrase) else matcher.regex.is_in
        self._is_ascii_text = isinstance(matcher, Pattern) and matcher.is_ascii_text
        self._encodings = encodings
        self._filters = filters
        self._filter_test = FilterTest.of(matcher) if filters and isinstance(matcher, Pattern) else None
        self._last_batch_had_no_filters = False
        self.work = 0
        """In bytes, since the scan last said where it is."""
        self.unfiltered = 0
        """The number of files that a filter might have ruled out, had they had one."""

    def select(self, folder: int, names: list[str]) -> Iterator[tuple[str, Verdict]]:
        """The names with their verdicts. One that holds no match is left out, unless it ends a work slice."""
        is_in = self._is_in
        is_ascii_text = self._is_ascii_text
        verdict: Verdict
        for name, bits in self._filtered(folder, names):
            if bits == NOT_TEXT:
                yield name, BINARY
                continue
            try:
                data = None if has_suffix(name) else read_small(folder, name, WORK_SLICE)
            except OSError:
                data = None
            if data is None:
                yield name, True
                continue
            if (
                is_ascii_text
                and data[:_GLANCE_BYTES].isascii()
                and data.find(_NUL, 0, HEAD) < 0  # not binary, UTF-16 or UTF-32
                and data[:1] != b"%"  # not a PDF
            ):
                # Whatever its encoding, ASCII is spelled the same in it. The regex takes only valid UTF-8.
                verdict = is_in(data) or (
                    not is_valid_utf8(data) and is_in(data.decode(errors="replace").encode())
                )
            elif _CARRIAGE_RETURN not in data and is_clean_utf8(data):
                verdict = is_in(data)
            else:
                verdict = self._decode_and_look(name, data)
            self.work += _FILE_COST + len(data)
            if verdict is True and data and _CARRIAGE_RETURN not in data and is_clean_utf8(data):
                verdict = data
            if verdict or self.work >= WORK_SLICE:
                yield name, verdict
        if self.work >= WORK_SLICE:
            yield names[-1], False

    def _decode_and_look(self, name: str, data: bytes) -> Verdict:
        """The verdict on a file whose bytes cannot be searched as they are."""
        encoding = detect(data, self._encodings, complete=False)
        if encoding is None:
            is_document = kind_of_binary(data[:HEAD], name) is not None
            return True if is_document else BINARY
        if self._is_in(searchable(data[len(encoding.bom) :], encoding)):
            return True
        if encoding.guessed and self._depends_on_encoding:
            return GUESSED
        return False

    def _filtered(self, folder: int, names: list[str]) -> Iterable[tuple[str, bytes | None]]:
        """The names that no filter rules out, each with its filter if it has one."""
        without_filters = zip(names, repeat(None))
        if self._filters is None or self._filter_test is None:
            return without_filters
        try:
            # Asking is a fifth of the cost of looking, so after a miss one file asks for its neighbours.
            if (
                self._last_batch_had_no_filters
                and self._filters.get(os.lstat(names[-1], dir_fd=folder)) is None
            ):
                self.unfiltered += len(names)
                return without_filters
            lstat = partial(disk.lstat_for(folder, names), dir_fd=folder)
            filters = self._filters.get_all(map(lstat, names))
        except OSError:
            return without_filters
        misses = filters.count(None)
        self.unfiltered += misses
        self._last_batch_had_no_filters = misses == len(names)
        self.work += _FILTER_COST * len(names)
        if self._depends_on_encoding:
            filters = [None if isinstance(bits, GuessedTextFilter) else bits for bits in filters]
        return [(names[index], filters[index]) for index in self._filter_test.passing(filters)]
