"""Trimming a passage to the lines that bear on the query, so that there is less to read."""

import re
from collections.abc import Mapping

from carrel.results.search import Passage
from carrel.search.passages.headings import is_table_row
from carrel.search.passages.spellings import fold
from carrel.search.passages.words import Terms

_LEAST_LINE_SHARE = 0.5
"""A line matters if its words are worth this much of the best line's."""
_CHARS_BEFORE = 100
_CHARS_AFTER = 200
_LEAST_SAVED_CHARS = 100
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_STATEMENT_END = re.compile(r"[.!。！।][\"'”’)]*\s*$")


class Trimmer:
    """Trims passages for one query. `worths` says how much each of its words tells."""

    def __init__(self, worths: Mapping[str, float], language: str) -> None:
        terms = Terms(language)
        self._worths = {}
        for word, worth in worths.items():
            stem = terms.stem(word)
            # A stemmer may change the last letter that it leaves, as in `parti`.
            beginning = next(each for each in (stem, stem[:-1], word) if word.startswith(each))
            self._worths[beginning or word] = worth

    def trim(self, passage: Passage) -> Passage:
        """The passage from the first line that matters to the last, with a little around them.

        It stays whole if none of its lines has a word of the query, since nothing then says where the answer is.
        """
        lines = _LINE.findall(passage["text"])
        if len(lines) != passage["end_line"] - passage["start_line"] + 1:  # they end in carriage returns
            return passage
        worths = self._worths_of(lines)
        bar = _LEAST_LINE_SHARE * max(worths)
        mattering = [index for index, worth in enumerate(worths) if worth >= bar]
        first = _widen_upwards(lines, mattering[0])
        last = _widen_downwards(lines, mattering[-1])
        text = "".join(lines[first : last + 1])
        if len(passage["text"]) - len(text) < _LEAST_SAVED_CHARS:
            return passage
        trimmed = passage.copy()
        trimmed["start_line"] = passage["start_line"] + first
        trimmed["end_line"] = passage["start_line"] + last
        trimmed["text"] = text
        trimmed["trimmed"] = True
        return trimmed

    def _worths_of(self, lines: list[str]) -> list[float]:
        spaced = [f" {fold(line)}" for line in lines]
        squeezed = [line.replace(" ", "") for line in spaced]
        worths = [0.0] * len(lines)
        for beginning, worth in self._worths.items():
            at_word_start = f" {beginning}"
            holding = [index for index, line in enumerate(spaced) if at_word_start in line]
            if not holding:  # it may have punctuation in it, or a prefix, or be in a script without spaces
                bare = beginning.replace(".", "")
                holding = [index for index, line in enumerate(squeezed) if bare in line]
            for index in holding:
                worths[index] += worth
        return worths


def _widen_upwards(lines: list[str], first: int) -> int:
    """Take in the start of the paragraph as far as there is room, and of a table all up to its header."""
    room = _CHARS_BEFORE
    while first > 0 and lines[first - 1].strip():
        above = lines[first - 1]
        room -= len(above)
        is_same_table = is_table_row(above) and is_table_row(lines[first])
        if room < 0 and not is_same_table:
            break
        first -= 1
    return first


def _widen_downwards(lines: list[str], last: int) -> int:
    """Take in what follows as far as there is room. After a heading or a question, that is at least one line."""
    room = _CHARS_AFTER
    needs_more = not _STATEMENT_END.search(lines[last])
    for index in range(last + 1, len(lines)):
        room -= len(lines[index])
        if lines[index].isspace():
            continue
        if room < 0 and not needs_more:
            break
        last = index
        needs_more = False
    return last
