"""Comparing texts for a reader."""

from collections.abc import Iterator
from itertools import groupby

from carrel.text.encodings import replace_surrogates, usual_line_end, with_line_feeds
from carrel.text.three_way_merge import Hunk, common_length, hunks

_CONTEXT = 3
_MOST_COUNTERPARTS = 50
_MOST_LINE_CHARS = 2000
_MOST_LEAD_CHARS = 200
_SHORT_LINE_CHARS = 200
_SHORT_CONTEXT_CHARS = 60
_SHORT_RUN = 5
_SHORT_LINES = 24


def unified_diff(old: str, new: str, path: str, limit: int) -> tuple[str, bool]:
    return Comparison.of(old, new).unified(path, limit)


class Comparison:
    """The lines of two texts, and where they differ."""

    def __init__(self, before: list[str], after: list[str]) -> None:
        self._before = before
        self._after = after
        self._hunks = hunks(before, after)

    @classmethod
    def of(cls, old: str, new: str) -> "Comparison":
        return cls(_lines(old), _lines(new))

    def up_to(self, old_line: int, new_line: int) -> "Comparison":
        return Comparison(self._before[:old_line], self._after[:new_line])

    def unified(self, path: str, limit: int) -> tuple[str, bool]:
        """The diff, of at most `limit` characters, and whether it or one of its lines was cut."""
        lines, cut = [f"--- a/{path}\n+++ b/{path}\n"] if self._hunks else [], False
        room = limit - sum(map(len, lines))
        for mark, line, counterparts in self._rows(_CONTEXT):
            cut = cut or len(line) > _MOST_LINE_CHARS
            lines.append(f"{mark}{_shortened(line, counterparts, _MOST_LINE_CHARS)}\n")
            if (room := room - len(lines[-1])) < 0:
                break
        return replace_surrogates("".join(lines)[:limit]), cut or room < 0

    def short(self) -> str:
        """Enough of the diff to see that a change landed where it should."""
        lines: list[str] = []
        for mark, rows in groupby(self._rows(1), key=lambda row: row[0]):
            if len(lines) > _SHORT_LINES:
                lines.append("[The diff was cut. read_file shows the whole result.]")
                break
            width = _SHORT_CONTEXT_CHARS if mark == " " else _SHORT_LINE_CHARS
            for index, (_, line, counterparts) in enumerate(rows):
                if index == _SHORT_RUN:
                    lines.append(f"[and {1 + sum(1 for _ in rows)} more]")
                    break
                lines.append(mark + _shortened(line, counterparts, width))
        return replace_surrogates("\n".join(lines))

    def _rows(self, context: int) -> Iterator[tuple[str, str, list[str]]]:
        """Each line with its mark, and the lines that it may have replaced or become."""
        before, after = self._before, self._after
        for group in self._groups(context):
            first, last = group[0], group[-1]
            above, below = min(context, first.start), min(context, len(before) - last.end)
            old_span = _span(first.start - above, last.end + below)
            yield "@@", f" -{old_span} +{_span(first.new_start - above, last.new_end + below)} @@", []
            at = first.start - above
            for hunk in group:
                removed, added = before[hunk.start : hunk.end], after[hunk.new_start : hunk.new_end]
                yield from ((" ", line, []) for line in before[at : hunk.start])
                yield from (("-", line, added) for line in removed)
                yield from (("+", line, removed) for line in added)
                at = hunk.end
            yield from ((" ", line, []) for line in before[at : at + below])

    def _groups(self, context: int) -> list[list[Hunk]]:
        """Hunks whose context would touch are shown together."""
        groups: list[list[Hunk]] = []
        for hunk in self._hunks:
            if not groups or hunk.start - groups[-1][-1].end > 2 * context:
                groups.append([])
            groups[-1].append(hunk)
        return groups


def _span(start: int, end: int) -> str:
    return str(start + 1) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _shortened(line: str, counterparts: list[str], width: int) -> str:
    """A long line is shown from just before where it differs."""
    if len(line) <= width:
        return line
    lead = min(width // 4, _MOST_LEAD_CHARS)
    alike = max((common_length(line, other) for other in counterparts[:_MOST_COUNTERPARTS]), default=0)
    start = 0 if alike < width - lead else alike - lead
    end = start + width
    return "…" * (start > 0) + line[start:end] + "…" * (end < len(line))


def _lines(text: str) -> list[str]:
    plain = with_line_feeds(text, usual_line_end(text) == "\r") if "\r" in text else text
    return plain.removesuffix("\n").split("\n") if text else []
