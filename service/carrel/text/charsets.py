"""Decodes mail and HTML, which declare their charset and start in ASCII. `encodings.py` is for any other text."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from carrel.text.encodings import REPLACEMENT, UTF8, WITH_BOM, Encoding, by_bom, detect, is_valid_utf8

_ASCII_START_BYTES = 12


class DecodedText(NamedTuple):
    """What `decode_declared` returns."""

    text: str
    guess: str | None = None
    """The name of the encoding, if it had to be guessed."""


def decode_declared(data: bytes, charset: str | None, candidates: str) -> DecodedText:
    """Decode part of a mail or a web page by the `charset` that it declares, as a browser reads that label.

    Where there is no declaration, or the bytes belie it, they are read as any file is, with `detect`.
    """
    if wide := _by_nuls(data):
        return DecodedText(wide.show(data))
    # Other encodings seldom pass for UTF-8 by chance, while a converted file often keeps its old declaration.
    is_unicode = by_bom(data) or (not data.isascii() and is_valid_utf8(data))
    if charset and not is_unicode:
        text = _decode_by_label(data, charset)
        if text is not None and REPLACEMENT not in text:
            return DecodedText(text)
    encoding = detect(data, candidates, complete=False) or UTF8
    text = encoding.show(data.removeprefix(encoding.bom))
    return DecodedText(text, encoding.name if encoding.guessed else None)


def _decode_by_label(data: bytes, label: str) -> str | None:
    """Decode bytes as a browser would under this label. None if nobody knows the label."""
    import webencodings  # here, since only the parser processes need these
    from w3lib.encoding import to_unicode

    label = label.partition("*")[0]  # a header may add its language
    known = webencodings.lookup(label)
    for name in (known.name if known else label, label.lower().removeprefix("x-")):
        with suppress(LookupError, ValueError):
            return to_unicode(data, name)
    return None


def _by_nuls(data: bytes) -> Encoding | None:
    """Tell UTF-16 and UTF-32 without a BOM in a text that starts in ASCII, as mail and HTML do."""
    start = data[:_ASCII_START_BYTES]
    if b"\0" in start and len(start) == _ASCII_START_BYTES:
        for encoding in WITH_BOM:
            text = start.decode(encoding.codec, "replace")
            if text.isascii() and "\0" not in text:
                return replace(encoding, bom=b"")
    return None


def without_bom(data: bytes) -> bytes:
    """Convert UTF-16, UTF-32 and whatever has a BOM to UTF-8 without one. Other bytes are returned as they are."""
    if encoding := by_bom(data) or _by_nuls(data):
        return encoding.show(data.removeprefix(encoding.bom)).encode()
    return data
