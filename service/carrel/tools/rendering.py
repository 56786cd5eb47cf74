"""Pieces of the text that a model reads. What Carrel says beside a file's own text is in brackets."""

from collections.abc import Mapping
from typing import Any

from carrel.tools.escapes import escape


def skipped_lines(result: Mapping[str, Any]) -> list[str]:
    return [f"[Skipped {escape(file['path'])}: {file['reason']}]" for file in result.get("skipped", ())]


def way_on(result: Mapping[str, Any], where: str = "") -> list[str]:
    if not result["truncated"]:
        return []
    return [f'[Truncated{where}. To go on, repeat the call with cursor="{result["next_cursor"]}".]']


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
