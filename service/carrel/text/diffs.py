"""The difference between two texts, as lines to show.

`Comparison.lines` gives the lines as data. Unified diffs, the web page's tables and the diffs of Cursor's
edits are all made from those.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Literal, NamedTuple

from carrel.text.encodings import replace_surrogates, usual_line_end, with_line_feeds
from carrel.text.three_way_merge import Hunk, common_length, hunks

LineKind = Literal["header", "same", "removed", "added"]

MOST_LINE_CHARS = 2000
"""A longer line is shown only in part."""
MOST_DIFF_CHARS = 20_000
"""The length of the diff in an edit's result."""
MOST_LINES_LISTED = 200
"""How many changed lines that result names."""

_MARKS: dict[LineKind, str] = {"header": "", "same": " ", "removed": "-", "added": "+"}
_CONTEXT_LINES = 3
_MOST_COUNTERPARTS = 50
_MOST_LEAD_CHARS = 200
_SHORT_LINE_CHARS = 200
_SHORT_CONTEXT_CHARS = 60
_SHORT_RUN_LINES = 5
_SHORT_LINES = 24


class DiffLine(NamedTuple):
    """One line of a diff. A `header` is the `@@ … @@` line that opens a block of nearby changes."""

    kind: LineKind
    text: str
    old_number: int | None = None
    new_number: int | None = None
    counterparts: Sequence[str] = ()
    """The lines that it may have replaced or become."""

    @property
    def mark(self) -> str:
        """What stands before it in a unified diff."""
        return _MARKS[self.kind]

    def shortened(self, width: int) -> str:
        """The text, cut to `width` characters. A long line is shown from just before where it differs."""
        if len(self.text) <= width:
            return self.text
        lead = min(width // 4, _MOST_LEAD_CHARS)
        others = self.counterparts[:_MOST_COUNTERPARTS]
        alike = max((common_length(self.text, other) for other in others), default=0)
        start = 0 if alike < width - lead else alike - lead
        part = self.text[start : start + width]
        if start > 0:
            part = "…" + part
        if start + width < len(self.text):
            part += "…"
        return part


class Comparison:
    """The lines of two texts, and where they differ."""

    def __init__(self, before: list[str], after: list[str]) -> None:
        self._before = before
        self._after = after
        self._hunks = hunks(before, after)

    @classmethod
    def of(cls, old: str, new: str) -> "Comparison":
        """Compare two texts, without regard to their line ends."""
        return cls(_split_lines(old), _split_lines(new))

    def up_to(self, old_line: int, new_line: int) -> "Comparison":
        """The comparison of the two texts' first lines."""
        return Comparison(self._before[:old_line], self._after[:new_line])

    def lines(self, context: int = _CONTEXT_LINES) -> Iterator[DiffLine]:
        """Every changed line, with `context` unchanged ones on each side, in blocks that start with a header."""
        for block in self._blocks(context):
            first = block[0]
            last = block[-1]
            above = min(context, first.start)
            below = min(context, len(self._before) - last.end)
            old_span = _span(first.start - above, last.end + below)
            new_span = _span(first.new_start - above, last.new_end + below)
            yield DiffLine("header", f"@@ -{old_span} +{new_span} @@")

            old_index = first.start - above
            new_index = first.new_start - above
            for hunk in block:
                yield from self._same_lines(old_index, new_index, hunk.start - old_index)
                yield from self._changed_lines(hunk)
                old_index = hunk.end
                new_index = hunk.new_end
            yield from self._same_lines(old_index, new_index, below)

    def unified(self, path: str, limit: int) -> tuple[str, bool]:
        """The unified diff, of at most `limit` characters, and whether it or one of its lines was cut."""
        if not self._hunks:
            return "", False
        output = [f"--- a/{path}\n+++ b/{path}\n"]
        room = limit - len(output[0])
        is_cut = False
        for line in self.lines():
            if len(line.text) > MOST_LINE_CHARS:
                is_cut = True
            output.append(f"{line.mark}{line.shortened(MOST_LINE_CHARS)}\n")
            room -= len(output[-1])
            if room < 0:
                is_cut = True
                break
        return replace_surrogates("".join(output)[:limit]), is_cut

    def short(self) -> str:
        """Enough of the diff to see that a change landed where it should."""
        output: list[str] = []
        for kind, run in groupby(self.lines(context=1), key=attrgetter("kind")):
            if len(output) > _SHORT_LINES:
                output.append("[The diff was cut. read_file shows the whole result.]")
                break
            width = _SHORT_CONTEXT_CHARS if kind == "same" else _SHORT_LINE_CHARS
            lines = list(run)
            for line in lines[:_SHORT_RUN_LINES]:
                output.append(line.mark + line.shortened(width))
            if len(lines) > _SHORT_RUN_LINES:
                output.append(f"[and {len(lines) - _SHORT_RUN_LINES} more]")
        return replace_surrogates("\n".join(output))

    def _blocks(self, context: int) -> list[list[Hunk]]:
        """The hunks in groups. Those whose context would touch are shown together."""
        blocks: list[list[Hunk]] = []
        previous: Hunk | None = None
        for hunk in self._hunks:
            if previous is None or hunk.start - previous.end > 2 * context:
                blocks.append([])
            blocks[-1].append(hunk)
            previous = hunk
        return blocks

    def _same_lines(self, old_index: int, new_index: int, count: int) -> Iterator[DiffLine]:
        for offset in range(count):
            text = self._before[old_index + offset]
            yield DiffLine("same", text, old_index + offset + 1, new_index + offset + 1)

    def _changed_lines(self, hunk: Hunk) -> Iterator[DiffLine]:
        removed = self._before[hunk.start : hunk.end]
        added = self._after[hunk.new_start : hunk.new_end]
        for number, text in enumerate(removed, hunk.start + 1):
            yield DiffLine("removed", text, old_number=number, counterparts=added)
        for number, text in enumerate(added, hunk.new_start + 1):
            yield DiffLine("added", text, new_number=number, counterparts=removed)


def _span(start: int, end: int) -> str:
    """A range of lines as a header writes it. An empty one is named by the line before it."""
    count = end - start
    if count == 0:
        return f"{start},0"
    if count == 1:
        return str(start + 1)
    return f"{start + 1},{count}"


def _split_lines(text: str) -> list[str]:
    if not text:
        return []
    if "\r" in text:
        text = with_line_feeds(text, usual_line_end(text) == "\r")
    return text.removesuffix("\n").split("\n")
