"""Regular expressions that match in linear time, so that no caller's pattern can hang the server.

The engine is Rust's regex crate, which is ripgrep's too. pydantic-core holds it on every platform, but only says
whether a text has a match. So the place of a match is found by asking about ever smaller pieces of the text.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial

from pydantic_core import SchemaError, SchemaValidator, core_schema

_FIRST_STEP_BYTES = 256
_STEP_GROWTH = 4
_DENSE_BYTES = 2048
_PRECISION_BYTES = 16
CUT = b"\0"
"""Stands where a line was cut, so that `^` and `$` do not match there."""


class BadRegexError(ValueError):
    """The engine's reason for refusing an expression."""


def escape(text: str) -> str:
    """An expression that matches just this text."""
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in text)


def tester(expression: str) -> Callable[[str | bytes], bool]:
    """A function that tells whether a text holds a match. It must be valid UTF-8, or have no lone surrogates."""
    schema = core_schema.str_schema(pattern=expression, regex_engine="rust-regex")
    try:
        return SchemaValidator(schema, {"cache_strings": False}).isinstance_python
    except SchemaError as error:
        last_line = str(error).strip().rpartition("\n")[2]
        raise BadRegexError(re.sub(r"^\s*(?:error|SchemaError): |\.$", "", last_line)) from None


class LineRegex:
    """An expression that is looked for in lines of valid UTF-8. Only one that `wraps` may match a line feed."""

    def __init__(self, expression: str, *, wraps: bool = False) -> None:
        self.is_in = tester(f"(?m:{expression})")
        self._wraps = wraps

    def find_lines(self, text: bytes, start: int) -> Iterator[tuple[int, int]]:
        """The start and the end of the lines of each match, one for each line. `start` is where a line starts."""
        while start < len(text) and (found := self._next_lines(text, start)):
            yield found
            is_dense = found[0] - start < _FIRST_STEP_BYTES
            start = line_end(text, found[0]) + 1
            if is_dense and not self._wraps and start < len(text):  # asking about each line is cheaper there
                for line in text[start : line_end(text, start + _DENSE_BYTES)].split(b"\n"):
                    end = start + len(line)
                    if self.is_in(line):
                        yield start, end
                    start = end + 1

    def find_within(self, lines: bytes) -> int:
        """About where the first match starts in lines that hold one. It decides which part of a long line is shown."""
        offsets = range(0, len(lines) + _PRECISION_BYTES, _PRECISION_BYTES)
        last = bisect_left(offsets, True, hi=len(offsets) - 1, key=partial(self._is_between, lines, 0))
        end = offsets[last]
        too_late = bisect_left(
            offsets, True, hi=last, key=lambda start: not self._is_between(lines, start, end)
        )
        return offsets[max(too_late - 1, 0)]

    def _next_lines(self, text: bytes, start: int) -> tuple[int, int] | None:
        # Steps that grow keep the work in proportion to the distance to the match.
        step = _FIRST_STEP_BYTES
        low = start
        end = line_end(text, start + step)
        while not self.is_in(text[start if self._wraps else low : end]):
            if end == len(text):
                return None
            low = end + 1
            step *= _STEP_GROWTH
            end = line_end(text, low + step)

        while (middle := _middle_line_feed(text, low, end)) >= 0:
            if self.is_in(text[start if self._wraps else low : middle]):
                end = middle
            else:
                low = middle + 1
        if self._wraps and low > start:
            low = self._first_line_of_wrapped(text, start, low, end)
        return low, end

    def _first_line_of_wrapped(self, text: bytes, start: int, last_line: int, end: int) -> int:
        """The start of the line on which the match begins that ends first. It ends between `last_line` and `end`."""
        high = last_line
        if self.is_in(text[last_line:end]):  # a match within that line must not hide one that reaches into it
            line = text[last_line:end]
            length = bisect_left(range(len(line)), True, key=partial(self._is_between, line, 0))
            tail = line[: max(length - 1, 0)].decode(errors="ignore").encode() + CUT
            if not self.is_in(text[start:last_line] + tail):
                return last_line
        else:
            tail = text[last_line:end]
        while (middle := _middle_line_feed(text, start, high)) >= 0:
            if self.is_in(text[middle + 1 : last_line] + tail):
                start = middle + 1
            else:
                high = middle
        return start

    def _is_between(self, lines: bytes, start: int, end: int) -> bool:
        """Whether a match lies between two offsets, which may be within a line or a character."""
        piece = lines[start:end].decode(errors="ignore").encode()
        opening = CUT if start else b""
        closing = CUT if end < len(lines) else b""
        return self.is_in(opening + piece + closing)


class PlainText(LineRegex):
    """Just these characters within a line, whose place needs no halving."""

    def __init__(self, text: str) -> None:
        super().__init__(escape(text))
        self._wanted = text.encode()

    def find_lines(self, text: bytes, start: int) -> Iterator[tuple[int, int]]:
        while (found := text.find(self._wanted, start)) >= 0:
            end = line_end(text, found)
            yield text.rfind(b"\n", 0, found) + 1, end
            start = end + 1

    def find_within(self, lines: bytes) -> int:
        return lines.find(self._wanted)


def line_end(text: bytes, offset: int) -> int:
    """Where the line that holds `offset` ends: at its line feed, or at the text's end."""
    end = text.find(b"\n", offset)
    return len(text) if end < 0 else end


def _middle_line_feed(text: bytes, start: int, end: int) -> int:
    middle = (start + end) // 2
    found = text.find(b"\n", middle, end)
    return found if found >= 0 else text.rfind(b"\n", start, middle)
