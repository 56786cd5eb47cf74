"""Regular expressions that match in linear time, so that no caller's pattern can hang the server.

The engine is Rust's regex crate, through rurex. That has wheels for Linux only. Elsewhere pydantic-core holds the
same crate, but it only says whether a string matches, so there the place of a match is found by halving.
"""

import re
from bisect import bisect_left
from collections.abc import Callable
from functools import partial

try:
    import rurex
except ImportError:
    rurex = None

Finder = Callable[[bytes, int], int]
"""Given UTF-8 lines and where one starts: a place in the first match from there on, or -1."""

SpanFinder = Callable[[bytes, int], tuple[int, int] | None]
"""The start and the end of the first match from there on."""

_SHORT_LINE_BYTES = 512
_PRECISION_BYTES = 64


class BadRegexError(ValueError):
    """The engine's reason for refusing an expression."""


def escape(text: str) -> str:
    """An expression that matches just this text."""
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in text)


def tester(expression: str) -> Callable[[str], bool]:
    """A function that tells whether a string, which has no lone surrogates, holds a match."""
    test: Callable[[str], bool]
    if rurex is not None:
        try:
            test = rurex.compile(expression).is_match
        except rurex.error as error:
            raise BadRegexError(_reason(error)) from None
        return test

    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        return SchemaValidator(core_schema.str_schema(pattern=expression)).isinstance_python
    except SchemaError as error:
        raise BadRegexError(_reason(error)) from None


def finder(expression: str) -> Finder:
    """A `Finder` for an expression that cannot match a line feed."""
    if rurex is None:
        return partial(_find_by_halving, tester(f"(?m:{expression})"))
    try:
        search = rurex.compile(f"(?mu:{expression})".encode()).search
    except rurex.error as error:
        raise BadRegexError(_reason(error)) from None

    def find(text: bytes, start: int) -> int:
        found = search(text, start)
        return -1 if found is None else found.start()

    return find


def span_finder(expression: str) -> SpanFinder:
    """A `SpanFinder` for an expression that may match line feeds.

    Without rurex Python's `re` runs it, so it must keep to plain text.
    """
    if rurex is None:
        return partial(_find_span, re.compile(expression))
    try:
        search = rurex.compile(f"(?u:{expression})".encode()).search
    except rurex.error as error:
        raise BadRegexError(_reason(error)) from None

    def find_span(text: bytes, start: int) -> tuple[int, int] | None:
        found = search(text, start)
        return None if found is None else found.span()

    return find_span


def _find_span(pattern: re.Pattern[str], text: bytes, start: int) -> tuple[int, int] | None:
    decoded = text[start:].decode(errors="surrogateescape")
    found = pattern.search(decoded)
    if found is None:
        return None

    def offset_of(index: int) -> int:
        return start + len(decoded[:index].encode(errors="surrogateescape"))

    return offset_of(found.start()), offset_of(found.end())


def _find_by_halving(test: Callable[[str], bool], text: bytes, start: int) -> int:
    """A `Finder` made of a test that only says yes or no."""

    def holds_match(low: int, high: int) -> bool:
        return test(text[low:high].decode(errors="replace"))

    # Steps that double keep the work in proportion to the distance to the match.
    step = _SHORT_LINE_BYTES if start else len(text)
    end = _line_end(text, start + step)
    while not holds_match(start, end):
        if end == len(text):
            return -1
        start = end + 1
        step *= 2
        end = _line_end(text, start + step)

    while (middle := _middle_line_feed(text, start, end)) >= 0:
        if holds_match(start, middle):
            end = middle
        else:
            start = middle + 1
    if end - start <= _SHORT_LINE_BYTES:
        return start

    # Within a long line, the place only decides which part of it is shown.
    def has_match_before(offset: int) -> bool:
        return test(
            text[start:offset].decode(errors="ignore") + "\ufffd"
        )  # the added character keeps `$` off

    offsets = range(start, end, _PRECISION_BYTES)
    first_after_match = bisect_left(offsets, True, key=has_match_before)
    return offsets[max(first_after_match - 1, 0)]


def _line_end(text: bytes, at: int) -> int:
    end = text.find(b"\n", at)
    return len(text) if end < 0 else end


def _middle_line_feed(text: bytes, start: int, end: int) -> int:
    middle = (start + end) // 2
    found = text.find(b"\n", middle, end)
    return found if found >= 0 else text.rfind(b"\n", start, middle)


def _reason(error: Exception) -> str:
    """The last line of the message, without a position, which is not one in the caller's pattern."""
    line = str(error).strip().rpartition("\n")[2]
    return re.sub(r"^\s*(?:error|SchemaError): | at position \d+.*|\.$", "", line)
