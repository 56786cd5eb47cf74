"""Sizes, counts and refusals in words for people. The core words its hints for models and scripts."""

import math
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from carrel.errors import CarrelError
from carrel.results.files import Skipped

_UNITS = ("KB", "MB", "GB", "TB")
_FIELDS = {
    "case_number": "case number",
    "q": "search",
    "pattern": "search",
    "external_id": "id",
    "write": "choice of writable folders",
}
_HINTS = {
    "binary_file": "Download it to open it in another program.",
    "is_directory": "Choose another name.",
    "not_a_directory": "Choose another folder.",
    "not_found": "It may have been moved or deleted, or not be shared with you.",
    "unauthorized": "Sign in again.",
    "version_conflict": "Look at it as it is now, and try again.",
}


def detail(error: CarrelError) -> str:
    worded = (
        error.detail_with(f"the {_FIELDS.get(error.argument, error.argument)}")
        if error.argument
        else error.detail
    )
    return worded[:1].upper() + worded[1:]


def hint(error: CarrelError) -> str:
    if error.code == "already_exists":  # the core's other ways out are arguments that the page lacks
        return "Choose another name."
    return _HINTS.get(error.code, "") if error.for_programs else error.hint


def size(count: float) -> str:
    if count < 1024:
        return counted(int(count), "byte")
    for unit in _UNITS:
        count /= 1024
        if count < 1000 or unit == _UNITS[-1]:
            break
    return f"{count:.{1 if count < 10 else 0}f}".removesuffix(".0") + f" {unit}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def days(count: float) -> str:
    return f"{count:g} day{'' if count == 1 else 's'}"


def last_page(page: Mapping[str, Any]) -> int:
    return max(math.ceil(int(page["total"]) / int(page["page_size"])), 1)


def packed(path: str) -> str:
    """For a form's field, which can carry neither a line break nor bytes that are not UTF-8."""
    return quote(path, errors="surrogateescape")


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def named(paths: Sequence[str]) -> str:
    return name_of(paths[0]) if len(paths) == 1 else counted(len(paths), "item")


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "."


def not_restored(skipped: Sequence[Skipped]) -> str:
    """A sentence to add to a notice, or nothing."""
    if not skipped:
        return ""
    names = ", ".join(name_of(each["path"]) for each in skipped[:3])
    more = f" and {len(skipped) - 3:,} more" if len(skipped) > 3 else ""
    return f" Not restored, as the content is no longer kept: {names}{more}."
