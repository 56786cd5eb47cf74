"""Compiling plain words into an expression that also matches across a line end.

`compile_phrase` is for a search with `phrase`. `compile_printed` is for a plain pattern in text that was laid out for
print, such as a PDF's, where a line ends wherever the page was full.
"""

import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from carrel.errors import CarrelError
from carrel.files import regex
from carrel.text.encodings import replace_surrogates
from carrel.text.lookalikes import plain_spelling

_GAP = r"(?:[ \t\f\r]|\n[>\t ]*)+"  # a quoted mail starts text line with `>`
_WRAP = r" ?\n ?"


class Phrase(NamedTuple):
    """A compiled phrase."""

    fold: Callable[[bytes], bytes]
    """What a text goes through before `find`. It keeps the line feeds."""
    find: regex.SpanFinder


@lru_cache(maxsize=16)
def compile_phrase(words: str, printed: bool = False) -> Phrase:
    """Match these words in any case, Unicode form and kind of quote, dash or space."""
    folded = " ".join(_fold(replace_surrogates(words)).split())
    for dash in (" - ", " -- ", "--"):
        folded = folded.replace(dash, "-")
    if not folded:
        raise CarrelError("invalid_pattern", "The phrase is empty.", "Give one or more words.")
    joints = {" ": _GAP, "-": f"(?:{_GAP})?-+(?:{_GAP})?"}
    return Phrase(_fold_bytes, _finder(_expression(folded, joints, printed)))


@lru_cache(maxsize=16)
def compile_printed(alternatives: tuple[str, ...], ignore_case: bool) -> Phrase:
    """Match exactly the characters of any alternative, but for where the lines of a page happen to end."""
    joints = {" ": f"(?: |{_WRAP})", "-": r"-\n?"}
    spellings = (unicodedata.normalize("NFC", text) for text in alternatives)  # as a document's text is
    expression = "|".join(_expression(text, joints, printed=True) for text in spellings)
    if ignore_case:
        expression = f"(?i:{expression})"
    return Phrase(fold=bytes, find=_finder(expression))  # `bytes` leaves the text as it is


def _expression(text: str, joints: dict[str, str], printed: bool) -> str:
    """The regular expression for `text`, which allows a line end wherever one could have been put.

    `joints` has the expression for a space and for a dash, where they stand between other characters.
    """
    parts = [_escaped(text[0])]
    for index, (before, char) in enumerate(pairwise(text), 1):
        after = text[index + 1 : index + 2]
        if char == "-" and printed and before.isalpha() and after.isalpha():
            parts.append(f"(?:{joints[char]})?")  # at a line's end it may have been taken for hyphenation
        elif char in joints and after.strip() and before not in joints:
            parts.append(joints[char])
        elif char == " " and joints[char] == _GAP:
            parts.append(f"(?:{_GAP})?" if before == "-" else _GAP)
        elif _needs_no_spaces(before) or _needs_no_spaces(char):
            parts.append(r"\n?" + _escaped(char))
        elif before.isalpha() and char.isalpha():
            parts.append(r"(?:-\n *)?" + _escaped(char))  # the word may be hyphenated here
        else:
            parts.append(_escaped(char))
    return "".join(parts)


def _finder(expression: str) -> regex.SpanFinder:
    try:
        return regex.span_finder(expression)
    except regex.BadRegexError:
        raise CarrelError("too_large", "The phrase is too long.", "Search for a part of it.") from None


def _escaped(char: str) -> str:
    return f"\\x{ord(char):02x}" if char.isascii() and not char.isalnum() else char


def _needs_no_spaces(char: str) -> bool:
    """Whether it is Thai, Lao, Chinese or Japanese, which wrap between any two characters."""
    return "\u0e00" <= char <= "\u0eff" or "\u2e80" <= char <= "\u9fff"


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", plain_spelling(text)).casefold()


def _fold_bytes(text: bytes) -> bytes:
    if text.isascii():
        return text.lower()
    lines = (
        line.lower() if line.isascii() else _fold(line.decode(errors="replace")).encode()
        for line in text.split(b"\n")
    )
    return b"\n".join(lines)
