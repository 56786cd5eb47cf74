"""Compiling plain words into an expression that also matches across a line end.

`compile_phrase` is for a search with `phrase`. `compile_printed` is for a plain pattern in text that was laid out for
print, such as a PDF's, where a line ends wherever the page was full.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from carrel.errors import CarrelError
from carrel.files.regex import BadRegexError, LineRegex, escape
from carrel.text.encodings import replace_surrogates
from carrel.text.lookalikes import plain_spelling

_SPACE = r"(?:[ \t\f\r]|\n[>\t ]*)"  # a quoted mail starts each line with `>`
_MARK = (
    r"(?:[*_`~\[\]\\]"  # Markdown's emphasis, code, brackets and escapes
    r"|\]\((?:[^()\n]|\([^()\n]*\))*\)"  # a link's address
    r"|\]\[[^\]\n]*\]|\[\^[^\]\n]*\]"  # a link's reference, and a footnote's
    r"|</?(?:b|i|u|em|strong|mark)>)"
)
_GAP = f"{_MARK}*{_SPACE}(?:{_SPACE}|{_MARK})*"
_DASH = f"(?:{_SPACE}|{_MARK})*-+(?:{_SPACE}|{_MARK})*"
_WITHIN_WORD = r"(?:-(?:\n[> ]*)?|\*\*)?"

_AMOUNT = (
    r"(?P<whole>[1-9][0-9]{0,2}(?:(?:,[0-9]{2})*[,.' ][0-9]{3})+|[1-9][0-9]{3,})(?:[.,](?P<cents>[0-9]{2}))?"
)
_PIECE = re.compile(rf"(?<![0-9])(?<![0-9][.,]){_AMOUNT}(?![0-9])|.")
_END_OF_AMOUNT = r"[.,]?(?:[^0-9.,\n\x00]|$)"  # a NUL stands where a line was cut

_ONE_WAY = {
    **dict.fromkeys("يى", "ی"),
    **dict.fromkeys("أإآٱ", "ا"),
    **dict(zip("كةёşţ٬٫׳״", "کهеșț,.'\"", strict=True)),
    **{chr(zero + digit): str(digit) for zero in (0x660, 0x6F0) for digit in range(10)},
    # The Arabic stretching stroke, the joiners, and the dot that folding leaves of the Turkish İ.
    **dict.fromkeys("\u0640\u200c\u200d\u0307", ""),
    # The vowel points of Arabic and Hebrew.
    **dict.fromkeys(map(chr, [*range(0x64B, 0x653), *range(0x5B0, 0x5BE), 0x5C1, 0x5C2]), ""),
}
"""For each character that is typed in more than one way, or often left out, the one way in which it is compared."""
_TYPED_TWO_WAYS = re.compile(f"[{''.join(_ONE_WAY)}]")


class Phrase(NamedTuple):
    """A compiled phrase."""

    fold: Callable[[bytes], bytes]
    """What a text goes through before `regex` is looked for. It keeps the line feeds."""
    regex: LineRegex

    def is_in(self, text: bytes) -> bool:
        return self.regex.is_in(self.fold(text))


@lru_cache(maxsize=16)
def compile_phrase(words: str) -> Phrase:
    """Match these words however they are spelled, spaced, hyphenated or marked up."""
    folded = " ".join(_fold(replace_surrogates(words)).split())
    folded = re.sub(r"(?<=\S) ?-+ ?(?=\S)", "-", folded)
    if not folded:
        raise CarrelError("invalid_pattern", "The phrase is empty.", "Give one or more words.")
    parts = []
    for piece in _PIECE.finditer(folded):
        before = folded[: piece.start()][-1:]
        after = folded[piece.end() : piece.end() + 1]
        if piece[0] in " -" and before.strip() and after.strip():
            parts.append(_between_words(before, piece[0], after))
            continue
        if before and before not in " -":
            parts.append(_between_characters(before, piece[0][0]))
        parts.append(_amount(piece, is_last=not after) if piece["whole"] else escape(piece[0]))
    return Phrase(_fold_bytes, _compile("".join(parts)))


def _between_words(before: str, separator: str, after: str) -> str:
    """The expression for a space or a dash. Between letters each may stand for the other, and a dash for nothing."""
    if before.isalpha() and after.isalpha():
        either = f"(?:{_GAP}|{_DASH})"
        return either if separator == " " else f"{either}?"
    return _GAP if separator == " " else _DASH


def _between_characters(before: str, after: str) -> str:
    """The expression for what may stand between two characters that were typed side by side."""
    if _needs_no_spaces(before) or _needs_no_spaces(after):
        return r"[*_`~\[\]]*\n?"
    if before.isalpha() and after.isalpha():
        return _WITHIN_WORD
    if before.isalnum() and after.isalnum():
        return ""
    return f"{_MARK}*"


def _amount(typed: re.Match[str], is_last: bool) -> str:
    """The expression for a number from 1,000 on, with any separators or none."""
    digits = re.sub(r"\D", "", typed["whole"])
    expression = ""
    for index, digit in enumerate(digits, 1):
        expression += digit
        digits_left = len(digits) - index
        if digits_left and digits_left % 3 == 0:
            expression += "[,.' ]?"
        elif digits_left > 3 and digits_left % 2:  # as in India's 1,84,500
            expression += ",?"
    if typed["cents"] not in (None, "00"):
        return f"{expression}[.,]{typed['cents']}"
    if typed["cents"] and is_last:
        return f"{expression}(?:[.,]00|{_END_OF_AMOUNT})"
    return f"{expression}(?:[.,]00)?"


@lru_cache(maxsize=16)
def compile_printed(alternatives: tuple[str, ...], ignore_case: bool) -> Phrase:
    """Match exactly the characters of any alternative, but for where the lines of a page happen to end."""
    spellings = (unicodedata.normalize("NFC", text) for text in alternatives)  # as a document's text is
    expression = "|".join(map(_printed_expression, spellings))
    if ignore_case:
        expression = f"(?i:{expression})"
    return Phrase(fold=bytes, regex=_compile(expression))  # `bytes` leaves the text as it is


def _printed_expression(text: str) -> str:
    """The expression for `text`, which allows a line end wherever one could have been put."""
    joints = {" ": r"(?: | ?\n ?)", "-": r"-\n?"}
    parts = [escape(text[0])]
    for index, (before, char) in enumerate(pairwise(text), 1):
        after = text[index + 1 : index + 2]
        if char == "-" and before.isalpha() and after.isalpha():
            parts.append(f"(?:{joints[char]})?")  # at a line's end it may have been taken for hyphenation
        elif char in joints and after.strip() and before not in joints:
            parts.append(joints[char])
        elif _needs_no_spaces(before) or _needs_no_spaces(char):
            parts.append(r"\n?" + escape(char))
        elif before.isalpha() and char.isalpha():
            parts.append(r"(?:-\n *)?" + escape(char))  # the word may be hyphenated here
        else:
            parts.append(escape(char))
    return "".join(parts)


def _compile(expression: str) -> LineRegex:
    try:
        return LineRegex(expression, wraps=True)
    except BadRegexError:
        raise CarrelError("too_large", "The phrase is too long.", "Search for a part of it.") from None


def _needs_no_spaces(char: str) -> bool:
    """Whether it is Thai, Lao, Chinese or Japanese, which wrap between any two characters."""
    return "\u0e00" <= char <= "\u0eff" or "\u2e80" <= char <= "\u9fff"


def _fold(text: str) -> str:
    folded = unicodedata.normalize("NFKC", plain_spelling(text)).casefold()
    return _TYPED_TWO_WAYS.sub(lambda found: _ONE_WAY[found[0]], folded)


def _fold_bytes(text: bytes) -> bytes:
    if text.isascii():
        return text.lower()
    lines = (
        line.lower() if line.isascii() else _fold(line.decode(errors="replace")).encode()
        for line in text.split(b"\n")
    )
    return b"\n".join(lines)
