"""Rust's regex crate, which matches in linear time: through rurex, or else through pydantic-core.

rurex has wheels for Linux only. pydantic-core is everywhere and holds the same crate, but it only
says whether a string matches, so there the place of a match is found by halving.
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

_NARROW = 512


class BadRegexError(ValueError):
    """The engine's reason for refusing an expression."""


def escape(text: str) -> str:
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in text)


def tester(expression: str) -> Callable[[str], bool]:
    """Whether a string without lone surrogates holds a match."""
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
    """For an expression that cannot match a line feed."""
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
    """For one that may match line feeds. Without rurex Python's `re` runs it, so it must keep to plain text."""
    if rurex is None:
        return partial(_find_span, re.compile(expression))
    try:
        search = rurex.compile(f"(?u:{expression})".encode()).search
    except rurex.error as error:
        raise BadRegexError(_reason(error)) from None
    return lambda text, start: None if (found := search(text, start)) is None else found.span()


def _find_span(pattern: re.Pattern[str], text: bytes, start: int) -> tuple[int, int] | None:
    if not (found := pattern.search(text[start:].decode(errors="surrogateescape"))):
        return None
    low, high = (start + len(found.string[:at].encode(errors="surrogateescape")) for at in found.span())
    return low, high


def _find_by_halving(test: Callable[[str], bool], text: bytes, start: int) -> int:
    def holds(low: int, high: int) -> bool:
        return test(text[low:high].decode(errors="replace"))

    # Steps that double keep the work in proportion to the distance to the match.
    step = _NARROW if start else len(text)
    while not holds(start, end := _line_end(text, start + step)):
        if end == len(text):
            return -1
        start, step = end + 1, step * 2
    while (middle := _middle_line_feed(text, start, end)) >= 0:
        start, end = (start, middle) if holds(start, middle) else (middle + 1, end)
    # Within a long line, the place only decides which part of it is shown.
    places = range(start, end, _NARROW // 8)
    if len(places) <= 8:
        return start
    line = text[start:end]
    cut = bisect_left(
        places, True, key=lambda at: test(line[: at - start].decode(errors="ignore") + "\ufffd")
    )
    return places[max(cut - 1, 0)]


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
