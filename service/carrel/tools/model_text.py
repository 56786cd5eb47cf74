"""Pieces of the text that a model reads. What Carrel says beside a file's own text is in brackets."""

from collections.abc import Mapping
from typing import Any

from carrel.tools.name_escapes import escape


def skipped_lines(result: Mapping[str, Any]) -> list[str]:
    """A line for each file or, where they are counted, one line for all."""
    named = result.get("skipped", ())
    if "skipped_counts" not in result:
        return [f"[Skipped {escape(file['path'])}: {file['reason']}]" for file in named]
    groups = []
    for group in result["skipped_counts"]:
        most = 2 if group["cause"] == "binary" else 5
        paths = [escape(file["path"]) for file in named if file["cause"] == group["cause"]][:most]
        names = ", ".join(paths + ["…"] * (group["count"] > len(paths)))
        groups.append(f"{group['count']} {group['reason']} ({names})")
    return [f"[Skipped: {'; '.join(groups)}]"]


def way_on(result: Mapping[str, Any], where: str = "") -> list[str]:
    if not result["truncated"]:
        return []
    return [f'[Truncated{where}. To go on, repeat the call with cursor="{result["next_cursor"]}".]']


def labelled(unit: str, label: str | None) -> str:
    """What follows a page's number: its printed number, or a sheet's name."""
    if not label:
        return ""
    return f", printed as {label}" if unit == "page" else f": {label}"


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
