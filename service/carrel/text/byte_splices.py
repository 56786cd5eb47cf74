"""Replaces parts of an encoded text, while every other byte stays as it is. Edits go through `splice`.

Encoding the whole text again would not do: some encodings, such as cp932, have two codes for one character.
"""

import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from carrel.text.encodings import Encoding

_MOST_BYTES_PER_CHAR = 4


class Replacement(NamedTuple):
    """New `text` for the characters from `start` up to `end`."""

    start: int
    end: int
    text: str


def splice(data: bytes, text: str, encoding: Encoding, replacements: Iterable[Replacement]) -> bytes:
    """Return `data`, which decodes to `text`, with the replacements made.

    They must come in order and not overlap. Raises UnicodeEncodeError for a new text that the encoding
    cannot hold.
    """
    spliced = bytearray(encoding.bom)
    byte_offset = len(encoding.bom)
    char_offset = 0
    for start, end, new_text in replacements:
        unchanged_end = _end_in_bytes(text[char_offset:start], data, byte_offset, encoding)
        spliced += data[byte_offset:unchanged_end]
        spliced += new_text.encode(encoding.codec, encoding.errors)
        byte_offset = _end_in_bytes(text[start:end], data, unchanged_end, encoding)
        char_offset = end
    return bytes(spliced + data[byte_offset:])


def _end_in_bytes(piece: str, data: bytes, start: int, encoding: Encoding) -> int:
    """Find where the bytes of `piece` end in `data`, given that they begin at `start`."""
    with suppress(UnicodeEncodeError):
        usual_bytes = piece.encode(encoding.codec, encoding.errors)
        if data.startswith(usual_bytes, start):
            return start + len(usual_bytes)

    # Some character is stored under another code than the usual one. Halve the piece until it stands alone.
    middle = len(piece) // 2
    while middle and unicodedata.combining(piece[middle]):  # a letter and its accent may share one code
        middle -= 1
    if middle:
        first_half_end = _end_in_bytes(piece[:middle], data, start, encoding)
        return _end_in_bytes(piece[middle:], data, first_half_end, encoding)
    for end in range(start + 1, start + _MOST_BYTES_PER_CHAR * len(piece) + 1):
        if data[start:end].decode(encoding.codec, "replace") == piece:
            return end
    raise UnicodeEncodeError(encoding.codec, piece, 0, 1, "it is only half of a code")
