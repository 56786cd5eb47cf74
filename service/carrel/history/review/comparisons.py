"""Comparing two states of a file, for the web page's diffs.

An `Effect` says what a change, an undo or a restore does to one path. `comparable_text_of` gives the text of
either of its sides, to be compared line by line. For a document that is the text which was extracted from it.
"""

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

from carrel import audit, documents
from carrel.db.paged_lists import Page, Paging
from carrel.errors import CarrelError
from carrel.files.content import open_content
from carrel.files.states import State, state_at
from carrel.history.checkpoint_diff import changed_paths, page_of_differences, plan_digest_of
from carrel.history.checkpoint_rows import find_checkpoint, read_manifest
from carrel.history.earlier_versions import as_file, find_version, read_content
from carrel.history.log import change_row
from carrel.jail import Jail
from carrel.settings import MIB
from carrel.text import encodings
from carrel.workspaces.access import Workspace

EffectKind = Literal["added", "changed", "deleted", "moved"]

_MOST_TEXT_BYTES = 4 * MIB
_MOST_DOCUMENT_BYTES = 64 * MIB


class Side(NamedTuple):
    """A file before or after an effect."""

    state: State
    data: bytes | None = None
    """Content that is neither in history nor on disk, as the result of a merge is."""


class Effect(NamedTuple):
    """What happens to one path. `old` is None for what is added, and `new` for what is deleted."""

    path: str
    change: EffectKind
    old: Side | None
    new: Side | None
    source: str | None = None
    """Where it is moved from."""

    def reversed(self) -> "Effect":
        """The effect that takes this one back."""
        if self.source:
            return Effect(self.source, "moved", self.new, self.old, self.path)
        return Effect(self.path, effect_kind(self.new, self.old), self.new, self.old)


class ComparableText(NamedTuple):
    """The text of one side, ready to be compared."""

    text: str = ""
    is_document: bool = False
    unread: str | None = None
    """What of a document is missing from the text."""


def side_of(state: State | None) -> Side | None:
    return Side(state) if state else None


def effect_of(workspace: Workspace, change_id: int) -> Effect:
    """What one change did to its own path."""
    row = change_row(workspace.log(), change_id)
    old = side_of(row.before)
    new = side_of(row.after)
    if row.move and row.source and not old:
        return Effect(os.fsdecode(row.path), "moved", new, new, os.fsdecode(row.source))
    return Effect(os.fsdecode(row.path), effect_kind(old, new), old, new)


def effect_of_restoring(workspace: Workspace, jail: Jail, path: str, version: str) -> Effect:
    """What restoring a version would do to a path."""
    old = side_of(state_at(jail, path))
    new = Side(find_version(workspace, jail, path, version, anywhere=True))
    return Effect(path, effect_kind(old, new), old, new)


def since_checkpoint(workspace: Workspace, checkpoint_id: str, paging: Paging) -> tuple[Page[Effect], str]:
    """One page of what has changed since a checkpoint, and the plan digest with which a restore replaces just
    that.
    """
    then = read_manifest(workspace, find_checkpoint(workspace, checkpoint_id))
    with workspace.open() as jail:
        now = changed_paths(jail, then)
    page = page_of_differences(then, now, paging)
    effects = []
    for difference in page["items"]:
        path = difference["path"]
        old = Side(then[path].state) if path in then else None
        effects.append(Effect(path, difference["change"], old, side_of(now[path])))
    return paging.of(effects, page["total"]), plan_digest_of(now)


def comparable_text_of(workspace: Workspace, jail: Jail, side: Side | None, *paths: str) -> ComparableText:
    """The text of a side. Refuses what is binary, too large or no longer kept.

    `paths` are the names that the file has had, and the first decides its format.
    """
    if side is None:
        return ComparableText()
    _check_size(side.state.size, _MOST_DOCUMENT_BYTES if documents.has_suffix(paths[0]) else _MOST_TEXT_BYTES)
    if side.data is not None:
        audit.note_read(paths[0])
        return _wording(workspace, jail, paths[0], [side.data])
    with read_content(workspace, jail, side.state, *paths) as pieces:
        return _wording(workspace, jail, paths[0], pieces)


def effect_kind(old: Side | None, new: Side | None) -> EffectKind:
    if old and new:
        return "changed"
    return "deleted" if old else "added"


def _wording(workspace: Workspace, jail: Jail, path: str, pieces: Iterable[bytes]) -> ComparableText:
    with as_file(workspace, pieces) as copy:
        try:
            with open_content(copy, path, documents.Limits.of(jail)) as content:
                if content is None:
                    raise encodings.binary_file(path)
                _check_size(content.end, _MOST_TEXT_BYTES)
                text = content.encoding.show(content.read(content.start, content.end))
                if content.document:
                    return ComparableText(text, is_document=True, unread=content.document.shortfall())
                return ComparableText(text)
        except documents.UnreadableError as error:
            raise error.about(path) from None


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise CarrelError("too_large", "It is too large to compare.", "Download the two versions.")
