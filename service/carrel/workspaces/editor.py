"""Editing a whole file by hand. A text box forgets encodings, line ends and stray bytes; this does not."""

import itertools
import posixpath
import re
from collections import defaultdict, deque
from typing import NamedTuple

from carrel.change.content_reader import ContentReader
from carrel.change.plan import Plan
from carrel.errors import CarrelError, quoted
from carrel.files.states import Found, check_version, examine, stale_version
from carrel.jail import NOTES, Jail
from carrel.operations.write import check_characters, decode, save_text, write_file
from carrel.settings import MIB, Settings
from carrel.text.encodings import UTF8, Encoding, replace_surrogates
from carrel.text.three_way_merge import common_length, merge
from carrel.workspaces.access import Workspace

_MOST_BYTES = 2 * MIB  # a browser's text box crawls beyond this
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_ENDING = re.compile(r"^\.|[^\s.]\.(?:[a-z][a-z0-9]{0,7}|[A-Z][A-Z0-9]{2,3})$")
_TEXT_ENDING = re.compile(r"\.(?:md|markdown|txt|csv|tsv|jsonl?|xml|html?|ya?ml|toml|log)", re.IGNORECASE)


class Editable(NamedTuple):
    path: str
    text: str
    """All of the file, as `as_typed` spells it."""
    version: str
    encoding: str


class Saved(NamedTuple):
    path: str
    version: str
    is_merged: bool = False
    """Someone else had changed other lines, and those changes are kept."""


def editing_limit(settings: Settings) -> int:
    return min(_MOST_BYTES, settings.max_edit_bytes)


def with_ending(name: str, folder: str) -> str:
    """A new file is Markdown unless its name has an ending. `Smith v. Jones` has none; among notes, nor has `a.com`."""
    if folder.partition("/")[0] == NOTES:
        return name if _TEXT_ENDING.fullmatch(posixpath.splitext(name)[1]) else f"{name}.md"
    return name if _ENDING.search(name) else f"{name}.md"


def as_typed(text: str) -> str:
    """What a text box makes of a text."""
    return replace_surrogates(text).replace("\0", "\ufffd").replace("\r\n", "\n").replace("\r", "\n")


def open_text(workspace: Workspace, path: str, named: str | None = None) -> Editable:
    """The whole text, or a refusal. Never a part, which saving would put in place of the whole."""
    with workspace.open() as jail, jail.locate(path) as location:
        if location.require() != "file":
            raise location.not_a_file(location.kind)
        with examine(location) as found:
            text, encoding = _whole_text(jail, found, location.path, named)
            return Editable(location.path, as_typed(text), found.version, encoding.name)


def save_typed(
    workspace: Workspace,
    path: str,
    typed: str,
    version: str | None,
    *,
    named: str | None = None,
    as_utf8: bool = False,
) -> Saved:
    """Save what was typed over `version`, merged with any later changes. With None, the file must not exist.

    `named` is the file's encoding, where the guess is wrong.
    """
    check_characters(text=typed)
    typed = as_typed(typed)

    def create(plan: Plan) -> Saved:
        made = write_file(plan.view, plan, path, typed, mode="create")
        return Saved(made["path"], made["version"])

    def save_over(plan: Plan) -> Saved:
        with plan.view.locate_to_change(path) as location:
            if location.kind != "file":
                raise stale_version(location.path, exists=False)
            with plan.examine(location) as old:
                plan.rely_on(old)
                return _save_over(plan, location.path, old, typed, version or "", named, as_utf8)

    return workspace.change("write", create) if version is None else workspace.change("edit", save_over)


def convert_to_utf8(workspace: Workspace, path: str, version: str, named: str) -> None:
    """Store the text that `version` has in the encoding `named`, so that no reader has to guess again."""

    def work(plan: Plan) -> None:
        with plan.view.locate_to_change(path) as location:
            if location.require() != "file":
                raise location.not_a_file(location.kind)
            with plan.examine(location) as old:
                check_version(location.path, old.version, version)
                plan.rely_on(old)
                text = _whole_text(plan.view, old, location.path, named)[0]
                if replace_surrogates(text) != text:
                    detail = f"Some of {quoted(location.path)} is not {named}. Nothing was changed."
                    raise CarrelError("invalid_argument", detail, "Choose another encoding.")
                save_text(plan.view, plan, location.path, old, text, UTF8, was=text)

    workspace.change("edit", work)


def _save_over(
    plan: Plan, path: str, old: Found, typed: str, version: str, named: str | None, as_utf8: bool
) -> Saved:
    jail, journal = plan.view, plan.journal
    before, encoding = _whole_text(jail, old, path, named)
    merged = typed if old.version == version else _merged(journal.contents, version, encoding, typed, before)
    if merged is None:
        raise stale_version(path, exists=True)
    text = _with_spelling_of(replace_surrogates(before) if as_utf8 else before, merged)
    if text == before and not as_utf8:
        return Saved(path, old.version, is_merged=merged != typed)
    written = save_text(jail, plan, path, old, text, UTF8 if as_utf8 else encoding, was=before)[0]
    return Saved(path, written["version"], is_merged=merged != typed)


def _merged(kept: ContentReader, version: str, encoding: Encoding, typed: str, now: str) -> str | None:
    """None if the same lines were changed, or the text that both started from is not kept."""
    if typed == as_typed(now):
        return typed
    if not version.isalnum() or not kept.has(version):  # so small a file's version is its digest
        return None
    data = b""
    for piece in kept.read(version):
        if len(data := data + piece) > _MOST_BYTES:  # no editor was opened on that
            return None
    base = encoding.show(data.removeprefix(encoding.bom))
    merged = merge(as_typed(base).encode(), typed.encode(), as_typed(now).encode(), neighbours=True)
    return None if merged is None else merged.decode()


def _whole_text(jail: Jail, found: Found, path: str, named: str | None) -> tuple[str, Encoding]:
    if found.size > (limit := editing_limit(jail.settings)):
        raise CarrelError(
            "too_large",
            f"{quoted(path)} is larger than {limit:d} bytes, the most that the page edits.",
            "Download it, change it, and upload it again.",
        )
    return decode(jail, found, named)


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
