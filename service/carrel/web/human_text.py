"""Sizes, counts, names and errors in words for people. Templates use these as filters.

An error's own hint is worded for models and scripts, so some are replaced here.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from carrel.errors import CarrelError
from carrel.history.finish_plan import NOT_KEPT
from carrel.results.files import Skipped
from carrel.web.plain_words import plain

_UNITS = ("KB", "MB", "GB", "TB")
_FIELD_LABELS = {
    "case_number": "case number",
    "history_bytes": "size of the history",
    "history_days": "days of history",
    "bytes": "size of the files",
    "files": "number of files",
    "workspace_id": "choice",
    "q": "search",
    "pattern": "search",
    "external_id": "id",
    "write": "choice of writable folders",
}
_HINTS_FOR_PEOPLE = {
    "binary_file": "Download it to open it in another program.",
    "is_directory": "Choose another name.",
    "not_a_directory": "Choose another folder.",
    "not_found": "It may have been moved or deleted, or not be shared with you.",
    "unauthorized": "Sign in again.",
    "unavailable": "Ask the operator to put it right.",
    "version_conflict": "Look at it as it is now, and try again.",
}
_PAST_A_LIMIT = {
    "bytes": "There is no room for this: the files may take {size} in all.",
    "files": "There is no room for this: there may be {files} in all.",
    "folders": "There is no room for this: there may be {folders} in all.",
    "message_bytes": "There is no room for this: the messages may take {size} in all.",
    "history_bytes": "The history is too large for this server, which keeps {size} of it.",
    "upload_bytes": "The upload is larger than the limit of {size}.",
    "edit_bytes": "The text is larger than {size}, the most that the page edits.",
}
"""By an error's `limit_of`."""


def detail(error: CarrelError) -> str:
    """What went wrong, with an argument called by its label on the page."""
    if wording := _PAST_A_LIMIT.get(error.extra.get("limit_of", "")):
        limit = error.extra["limit"]
        fact = wording.format(
            size=size(limit), files=counted(limit, "file"), folders=counted(limit, "folder")
        )
        return f"{fact} Nothing was changed."
    sentence = error.detail
    if error.argument:
        label = _FIELD_LABELS.get(error.argument, error.argument)
        sentence = error.detail_with(f"the {label}")
    sentence = plain(sentence)
    return sentence[:1].upper() + sentence[1:]


def hint(error: CarrelError) -> str:
    """What a person can do about an error."""
    if error.code == "already_exists":  # the core's other ways out are arguments that the page lacks
        return "Choose another name."
    if error.extra.get("cause") == "scanned":
        return "Ask the operator to turn text recognition on, or ask for a copy with text."
    if error.argument == "query":
        return "Type a question, or words that the passage would hold."
    if error.for_programs:
        return _HINTS_FOR_PEOPLE.get(error.code, "")
    return plain(error.hint)


def numbered(title: str, case_number: str | None) -> str:
    """A title with its case number, which tells two cases of one title apart."""
    return f"{title} ({case_number})" if case_number else title


def size(count: float) -> str:
    """A count of bytes, such as `12 bytes`, `1.5 KB` or `340 MB`."""
    if count < 1024:
        return counted(int(count), "byte")
    for unit in _UNITS:
        count /= 1024
        if count < 1000 or unit == _UNITS[-1]:
            break
    decimals = 1 if count < 10 else 0
    number = f"{count:.{decimals}f}".removesuffix(".0")
    return f"{number} {unit}"


def counted(count: int, noun: str, plural: str = "") -> str:
    """A count with its noun, such as `1 file` or `1,200 files`."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {plural or noun + 's'}"


def days(count: float) -> str:
    return "1 day" if count == 1 else f"{count:g} days"


def last_page(page: Mapping[str, Any]) -> int:
    """The number of a paged list's last page. An empty list has one."""
    return max(math.ceil(int(page["total"]) / int(page["page_size"])), 1)


def packed(path: str) -> str:
    """A path, encoded for a form's field, which can carry neither a line break nor bytes that are not UTF-8."""
    return quote(path, errors="surrogateescape")


def name_of(path: str) -> str:
    return path.rpartition("/")[2]


def named(paths: Sequence[str]) -> str:
    """The name of one path, or the count of several."""
    return name_of(paths[0]) if len(paths) == 1 else counted(len(paths), "item")


def folder_of(path: str) -> str:
    return path.rpartition("/")[0] or "."


def not_restored(skipped: Sequence[Skipped]) -> str:
    """A sentence for a notice that names what an undo had to skip. It is empty if nothing was."""
    if not skipped:
        return ""
    names = ", ".join(name_of(file["path"]) for file in skipped[:3])
    more = f" and {len(skipped) - 3:,} more" if len(skipped) > 3 else ""
    are_all_gone = all(file["reason"] == NOT_KEPT for file in skipped)
    cause = ", as the content is no longer kept" if are_all_gone else ""
    return f" Not restored{cause}: {names}{more}."
