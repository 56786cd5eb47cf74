"""Joins words that a hyphen splits over two lines of a PDF. Each goes on the first line, with its hyphen or without."""

import re
from collections import Counter
from functools import cached_property
from itertools import pairwise

SPLIT = "\ufffe"
"""Stands for a hyphen and the line end after it."""
_AFTER_LETTER = re.compile(r"[-\u2010](?<=[^\W\d_].)\n(?=[^\W_])")
# `3- and 5-year` is no split, nor a debit of `12.50-`.
_AFTER_DIGIT = re.compile(r"-(?<=\d-)(?<![.,]\d\d-) ?\n(?!(?:and|or|to|und|oder|bis)\b)(?=\w\S* \S)")
_REST_OF_WORD = re.compile(rf"{SPLIT}(\S*) ?\n?")
_LAST_WORD = re.compile(r"\w*$")
_FIRST_WORD = re.compile(r"\w*")
_PUNCTUATION = ".,;:!?()[]\"'“”‘’"
_CONJUNCTIONS = ("and", "or", "und", "oder")
_TAKES_A_HYPHEN = re.compile(
    r"(?:first|second|third|fourth|one|two|three|four|five|half|twenty|thirty|forty|fifty|sixty|seventy"
    r"|eighty|ninety|self|non|quasi|cross|well|long|short|full|high|low)-(?!ness|ling|est\b)\w{3,}"
)


def unwrapped(lines: list[str]) -> str:
    """Put the lines of a table's cell on one. `HyphenMender` later decides on the hyphens at their ends."""
    return _AFTER_LETTER.sub(SPLIT, "\n".join(lines)).replace("\n", " ")


class HyphenMender:
    """Mends one document's pages. The best evidence of how a word is spelled is the rest of its document."""

    def __init__(self, pages: list[str]) -> None:
        self._pages = pages

    def mend(self, text: str) -> str:
        """Return a page's text with its split words joined."""
        text = _AFTER_DIGIT.sub(SPLIT, _AFTER_LETTER.sub(SPLIT, text))

        def joined(found: re.Match[str]) -> str:
            before = text[max(found.start() - 40, 0) : found.start()]
            is_in_table = text.startswith("| ", text.rfind("\n", 0, found.start()) + 1)
            line_end = " " if is_in_table else "\n"
            word = ""
            for piece in found[1].split(SPLIT):
                left = _word(_LAST_WORD, before + word)
                right = _word(_FIRST_WORD, piece)
                if (
                    right in _CONJUNCTIONS
                    and not self._word_counts[(left + right).lower()]
                    and left in self._word_counts
                ):
                    return f"-{line_end}{found[0][1:].replace(SPLIT, '')}"  # as in `buy- and sell-side`
                if self._keeps_hyphen(left, right):
                    word += "-"
                word += piece
            return word + line_end

        return _REST_OF_WORD.sub(joined, text).rstrip()

    def _keeps_hyphen(self, left: str, right: str) -> bool:
        if not (left[-1:].isalpha() and right[:1].isalpha()):
            return True
        closed = (left + right).lower()
        hyphenated = f"{left}-{right}".lower()
        if self._word_counts[closed] != self._word_counts[hyphenated]:
            return self._word_counts[hyphenated] > self._word_counts[closed]
        if left[-1].isupper() != right[0].isupper() or len(left) == 1:  # `Anglo-Saxon`, `EU-wide`, `e-mail`
            return True
        are_words = all(len(half) > 3 and self._word_counts[half.lower()] for half in (left, right))
        return are_words or bool(_TAKES_A_HYPHEN.fullmatch(hyphenated))

    @cached_property
    def _word_counts(self) -> Counter[str]:
        """How often each word occurs, and each pair that a hyphen links."""
        text = _AFTER_LETTER.sub(SPLIT, " ".join(self._pages)).lower()
        for mark in _PUNCTUATION:
            text = text.replace(mark, " ")
        words = Counter(text.split())
        for compound in [word for word in words if "-" in word]:
            parts = compound.split("-")
            for word in (*parts, *map("-".join, pairwise(parts))):
                if word != compound:
                    words[word] += words[compound]
        return words


def _word(pattern: re.Pattern[str], text: str) -> str:
    found = pattern.search(text)
    return found[0] if found else ""
