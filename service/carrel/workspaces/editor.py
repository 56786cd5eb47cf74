"""Editing a whole file by hand. A text box forgets encodings, line ends and stray bytes; this does not."""

import itertools
import re
from collections import defaultdict, deque
from typing import NamedTuple

from carrel.errors import CarrelError, quoted
from carrel.files.changing import writing
from carrel.files.changing.states import Found, check_version, examine
from carrel.files.changing.writing import WriteResult, check_characters, decode, write_file
from carrel.jail import Jail
from carrel.settings import MIB, Settings
from carrel.text.encodings import UTF8, Encoding, shown
from carrel.text.merging import common_length
from carrel.workspaces.access import Workspace

_MOST_BYTES = 2 * MIB  # a browser's text box crawls beyond this
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


class Editable(NamedTuple):
    path: str
    text: str
    """All of the file, as `as_typed` spells it."""
    version: str
    encoding: str


def editing_limit(settings: Settings) -> int:
    return min(_MOST_BYTES, settings.max_edit_bytes)


def as_typed(text: str) -> str:
    """What a text box makes of a text."""
    return shown(text).replace("\0", "\ufffd").replace("\r\n", "\n").replace("\r", "\n")


def open_text(workspace: Workspace, path: str) -> Editable:
    """The whole text, or a refusal. Never a part, which saving would put in place of the whole."""
    with workspace.open() as jail, jail.locate(path) as location:
        if location.require() != "file":
            raise location.not_a_file(location.kind)
        with examine(location) as found:
            text, encoding = _whole_text(jail, found, location.path)
            return Editable(location.path, as_typed(text), found.version, encoding.name)


def save_typed(
    workspace: Workspace, path: str, typed: str, version: str | None, *, as_utf8: bool = False
) -> WriteResult:
    """Save over `version` and no other. With None, the file must not exist."""
    check_characters(text=typed)
    typed = as_typed(typed)
    with workspace.change("edit" if version else "write") as (jail, journal):
        if version is None:
            return write_file(jail, journal, path, typed, mode="create")
        with jail.locate_to_change(path) as location:
            path = location.path
            if location.kind != "file":
                check_version(path, None, version)
            with examine(location) as old:
                check_version(path, old.version, version)
                before, encoding = _whole_text(jail, old, path)
                text = _with_spelling_of(shown(before) if as_utf8 else before, typed)
                if text == before and not as_utf8:
                    return WriteResult(path=path, size=old.size, version=version, created=False)
                return writing.save_text(
                    jail, journal, path, old, text, UTF8 if as_utf8 else encoding, was=before
                )[0]


def _whole_text(jail: Jail, found: Found, path: str) -> tuple[str, Encoding]:
    if found.size > (limit := editing_limit(jail.settings)):
        raise CarrelError(
            "too_large",
            f"{quoted(path)} is larger than {limit:d} bytes, the most that the page edits.",
            "Download it, change it, and upload it again.",
        )
    return decode(jail, found)


def _with_spelling_of(before: str, typed: str) -> str:
    """`typed`, in which each untouched line is as it was, and each new one ends as most lines do."""
    old, new = _LINE.findall(before), _LINE.findall(typed)
    seen = list(map(as_typed, old))
    start = common_length(seen, new)
    end = common_length(seen[start:][::-1], new[start:][::-1])
    spellings: defaultdict[str, deque[str]] = defaultdict(deque)
    for at in range(start, len(old) - end):
        spellings[seen[at]].append(old[at])
    pairs = before.count("\r\n")
    ends = {"\n": before.count("\n") - pairs, "\r\n": pairs, "\r": before.count("\r") - pairs}
    usual = max(ends, key=ends.__getitem__)
    middle = [
        spellings[line].popleft() if spellings[line] else line.replace("\n", usual)
        for line in new[start : len(new) - end]
    ]
    lines = [*old[:start], *middle, *old[len(old) - end :]]
    # A lone CR and the LF of a blank line after it would read as one line end.
    return "".join(
        "\r\n" if line == "\n" and previous.endswith("\r") else line
        for previous, line in itertools.pairwise(["", *lines])
    )
