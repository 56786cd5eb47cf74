"""Phrases that several tools use in the text that a model reads.

Whatever Carrel says beside a file's own text is put in brackets.
"""

from collections.abc import Mapping
from typing import Any

from carrel.results.files import PageStart, ReadResult
from carrel.results.search import READ_IN_PART, skip_label
from carrel.tools.name_escapes import escape

_MOST_SKIPPED_NAMED = 5
_MOST_BINARY_NAMED = 2


def skipped_lines(result: Mapping[str, Any]) -> list[str]:
    """Say which files a call skipped, and apart from those, which it read in part.

    Each has a line, unless the result counts them by cause.
    """
    named = result.get("skipped", ())
    if "skipped_counts" not in result:
        return [f"[{skip_label(file)}{escape(file['path'])}: {file['reason']}]" for file in named]
    skipped: list[str] = []
    read_in_part: list[str] = []
    for group in result["skipped_counts"]:
        most = _MOST_BINARY_NAMED if group["cause"] == "binary" else _MOST_SKIPPED_NAMED
        paths = [escape(file["path"]) for file in named if file["cause"] == group["cause"]]
        examples = paths[:most]
        if group["count"] > len(examples):
            examples.append("…")
        groups = read_in_part if group["cause"] in READ_IN_PART else skipped
        groups.append(f"{group['count']} {group['reason']} ({', '.join(examples)})")
    lines = [f"[Skipped: {'; '.join(skipped)}]"] if skipped else []
    if read_in_part:
        lines.append(f"[Files: {'; '.join(read_in_part)}]")
    return lines


def truncation_lines(result: Mapping[str, Any], where: str = "") -> list[str]:
    """The line that says how to get the next page, or no line if this is the last."""
    if not result["truncated"]:
        return []
    return [f'[Truncated{where}. To go on, repeat the call with cursor="{result["next_cursor"]}".]']


def page_label(unit: str, label: str | None) -> str:
    """What follows a page's number: its printed number, or a sheet's name."""
    if not label:
        return ""
    return f", printed as {label}" if unit == "page" else f": {label}"


def counted(number: int, noun: str) -> str:
    """A number with its noun, such as `1 line` or `2 lines`."""
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def page_mark(result: ReadResult, start: PageStart) -> str:
    unit = result.get("page_unit", "page")
    mark = f"{unit.title()} {start['page']} of {result['total_pages']}{page_label(unit, start.get('label'))}"
    return f"[{mark}, not read]" if start["page"] in result.get("unread_pages", ()) else f"[{mark}]"
