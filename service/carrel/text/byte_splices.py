"""Changing parts of an encoded text, while every other byte stays as it is.

Encoding the whole text again would not do: some encodings, such as cp932, have two codes for one character.
"""

import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from carrel.text.encodings import Encoding

_LONGEST_CODE = 4


class Replacement(NamedTuple):
    start: int
    end: int
    text: str


def splice(data: bytes, text: str, encoding: Encoding, replacements: Iterable[Replacement]) -> bytes:
    """`data`, which decodes to `text`, with the replacements made. They come in order and do not overlap.

    Raises UnicodeEncodeError for a new text that the encoding cannot hold.
    """
    at, done = len(encoding.bom), 0
    spliced = bytearray(encoding.bom)
    for start, end, new in replacements:
        kept_until = _end_of(text[done:start], data, at, encoding)
        spliced += data[at:kept_until]
        spliced += new.encode(encoding.codec, encoding.errors)
        at, done = _end_of(text[start:end], data, kept_until, encoding), end
    return bytes(spliced + data[at:])


def _end_of(piece: str, data: bytes, at: int, encoding: Encoding) -> int:
    """Where the bytes of `piece` end, given that they start at `at`."""
    with suppress(UnicodeEncodeError):
        if data.startswith(usual := piece.encode(encoding.codec, encoding.errors), at):
            return at + len(usual)
    middle = len(piece) // 2
    while middle and unicodedata.combining(piece[middle]):  # a letter and its accent may share one code
        middle -= 1
    if middle:
        return _end_of(piece[middle:], data, _end_of(piece[:middle], data, at, encoding), encoding)
    for end in range(at + 1, at + _LONGEST_CODE * len(piece) + 1):
        if data[at:end].decode(encoding.codec, "replace") == piece:
            return end
    raise UnicodeEncodeError(encoding.codec, piece, 0, 1, "it is only half of a code")
