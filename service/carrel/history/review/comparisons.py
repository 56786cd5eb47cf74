"""What differs between two states of a workspace, and the texts to compare. A document's is its words."""

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

from carrel import documents
from carrel.change.change_log import states_of
from carrel.db.paged_lists import Page, Paging
from carrel.errors import CarrelError
from carrel.files.content import open_content
from carrel.files.states import State, state_at
from carrel.history.checkpoints import differing, manifest_of, page_of_differences, seal_of
from carrel.history.earlier_versions import as_file, find_version, read_content
from carrel.history.log import change_row
from carrel.jail import Jail
from carrel.settings import MIB
from carrel.text import encodings
from carrel.workspaces.access import Workspace

Verb = Literal["added", "changed", "deleted", "moved"]

_MOST_TEXT, _MOST_DOCUMENT = 4 * MIB, 64 * MIB


class Side(NamedTuple):
    state: State
    data: bytes | None = None
    """Content that is neither in history nor on disk, as the result of a merge is."""


class Effect(NamedTuple):
    path: str
    change: Verb
    old: Side | None
    new: Side | None
    source: str | None = None
    """Where it is moved from."""

    def reversed(self) -> "Effect":
        if self.source:
            return Effect(self.source, "moved", self.new, self.old, self.path)
        return Effect(self.path, verb_for(self.new, self.old), self.new, self.old)


class Wording(NamedTuple):
    text: str = ""
    is_document: bool = False
    unread: str | None = None
    """What of a document is missing from the text."""


def side_of(state: State | None) -> Side | None:
    return Side(state) if state else None


def effect_of(workspace: Workspace, change_id: int) -> Effect:
    """What one change did to its own path."""
    row = change_row(workspace.log(), change_id)
    old, new = map(side_of, states_of(row))
    return Effect(os.fsdecode(row.path), verb_for(old, new), old, new)


def effect_of_restoring(workspace: Workspace, jail: Jail, path: str, version: str) -> Effect:
    old, new = side_of(state_at(jail, path)), Side(find_version(workspace, jail, path, version))
    return Effect(path, verb_for(old, new), old, new)


def since_checkpoint(workspace: Workspace, checkpoint_id: str, paging: Paging) -> tuple[Page[Effect], str]:
    """Also the seal with which a restore replaces just this."""
    then = manifest_of(workspace, checkpoint_id)[0]
    with workspace.open() as jail:
        now = differing(jail, then)
    page, effects = page_of_differences(then, now, paging), []
    for each in page["items"]:
        path = each["path"]
        old = Side(then[path].state) if path in then else None
        effects.append(Effect(path, each["change"], old, side_of(now[path])))
    return paging.of(effects, page["total"]), seal_of(now)


def wording_of(workspace: Workspace, jail: Jail, side: Side | None, *paths: str) -> Wording:
    """`paths` are the names that it has had. Refuses what is binary, too large or no longer kept."""
    if side is None:
        return Wording()
    _check_size(side.state.size, _MOST_DOCUMENT if documents.has_suffix(paths[0]) else _MOST_TEXT)
    if side.data is not None:
        return _wording(workspace, jail, paths[0], [side.data])
    with read_content(workspace, jail, side.state, *paths) as pieces:
        return _wording(workspace, jail, paths[0], pieces)


def verb_for(old: Side | None, new: Side | None) -> Verb:
    return "changed" if old and new else "deleted" if old else "added"


def _wording(workspace: Workspace, jail: Jail, path: str, pieces: Iterable[bytes]) -> Wording:
    with as_file(workspace, pieces) as copy:
        try:
            with open_content(copy, path, documents.Limits.of(jail)) as content:
                if content is None:
                    raise encodings.binary_file(path)
                _check_size(content.end, _MOST_TEXT)
                text = content.encoding.show(content.read(content.start, content.end))
                return (
                    Wording(text, True, content.document.shortfall()) if content.document else Wording(text)
                )
        except documents.UnreadableError as error:
            raise error.about(path) from None


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise CarrelError("too_large", "It is too large to compare.", "Download the two versions.")
