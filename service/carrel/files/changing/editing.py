"""Replacing literal text in a file. Every byte that is not replaced stays as it was."""

import bisect
import itertools
import re
from collections.abc import Iterator

from typing_extensions import TypedDict

from carrel.errors import CarrelError, quoted
from carrel.files.changing.journal import Journal
from carrel.files.changing.states import check_version, examine
from carrel.files.changing.writing import (
    check_characters,
    decode,
    save_text,
    too_large_to_edit,
    with_line_ends_of,
)
from carrel.jail import Jail
from carrel.text.diffs import nearest_passage, unified_diff

_MOST_LINES_NAMED = 20
_MOST_DIFF_CHARS = 20_000


class EditResult(TypedDict):
    path: str
    replacements: int
    version: str
    diff: str
    truncated: bool


def edit_file(
    jail: Jail,
    journal: Journal,
    path: str,
    old_text: str,
    new_text: str,
    *,
    replace_all: bool = False,
    expected_version: str | None = None,
) -> EditResult:
    check_characters(old_text=old_text, new_text=new_text)
    if not old_text:
        raise CarrelError(
            "invalid_argument",
            "`old_text` is empty.",
            'To add to the end, use write_file with mode="append".',
            argument="old_text",
        )
    limit = jail.settings.max_edit_bytes
    with jail.locate(path) as location:
        if location.require() != "file":
            raise location.not_a_file(location.kind)
        with examine(location) as old:
            path = location.path
            check_version(path, old.version, expected_version)
            text, encoding = decode(jail, old)
            edited, count = _substitute(text, old_text, new_text, path, replace_all, limit)
            written, edited = save_text(jail, journal, path, old, edited, encoding, was=text)
    diff, cut = unified_diff(text, edited, path, min(_MOST_DIFF_CHARS, jail.settings.max_result_chars))
    return EditResult(path=path, replacements=count, version=written["version"], diff=diff, truncated=cut)


def _substitute(text: str, old: str, new: str, path: str, every: bool, limit: int) -> tuple[str, int]:
    """Matching is done with every CRLF read as LF, so that either spelling finds either line end."""
    plain, wanted = text.replace("\r\n", "\n"), old.replace("\r\n", "\n")
    first = plain.find(wanted)
    if first < 0:
        raise _no_match(plain, wanted, path)
    if not every and plain.find(wanted, first + 1) >= 0:
        raise _ambiguous(plain, wanted, path)
    count = plain.count(wanted)
    if len(text) + count * (len(new) - len(wanted)) > limit:
        raise too_large_to_edit(path, limit)
    if len(plain) == len(text):
        return text.replace(wanted, new if wanted == old else new.replace("\r\n", "\n")), count
    # Where each CRLF lies in `plain`. A position in `text` is further on by the number before it.
    joints = [found.start() - index for index, found in enumerate(re.finditer("\r\n", text))]
    pieces, done, usual = [], 0, with_line_ends_of(text, new)
    for at in _occurrences(plain, wanted, len(wanted)):
        start, end = (place + bisect.bisect_left(joints, place) for place in (at, at + len(wanted)))
        pieces += [text[done:start], with_line_ends_of(text[start:end], new) if "\n" in wanted else usual]
        done = end
    return "".join([*pieces, text[done:]]), count


def _occurrences(text: str, wanted: str, step: int) -> Iterator[int]:
    at = text.find(wanted)
    while at >= 0:
        yield at
        at = text.find(wanted, at + step)


def _no_match(text: str, wanted: str, path: str) -> CarrelError:
    hint = "Read the file and copy the text exactly, with its spaces and without line numbers."
    if nearest := nearest_passage(text, wanted):
        hint += f" The nearest passage starts at line {nearest[0]}:\n{nearest[1]}"
    return CarrelError(
        "no_match", f"`old_text` is not in {quoted(path)}. Nothing was changed.", hint, argument="old_text"
    )


def _ambiguous(text: str, wanted: str, path: str) -> CarrelError:
    places = itertools.islice(_occurrences(text, wanted, 1), _MOST_LINES_NAMED)
    lines = list(dict.fromkeys(text.count("\n", 0, at) + 1 for at in places))
    count = max(text.count(wanted), 2)
    where = ", ".join(map(str, lines)) + (" and more" if count > _MOST_LINES_NAMED else "")
    return CarrelError(
        "ambiguous_match",
        f"`old_text` is in {quoted(path)} {count} times, at line{'s' * (len(lines) > 1)} {where}.",
        "Add neighbouring text until it is unique, or pass replace_all=true.",
        argument="old_text",
    )
