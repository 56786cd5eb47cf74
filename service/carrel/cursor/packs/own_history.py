"""Telling which of a project's local history is a chat's own: that of the files which the chat edited.

Cursor takes a snapshot of every file that is saved, and does not record for which chat. Reading or mentioning a
file does not make its history the chat's, since the snapshots can hold what the chat never saw.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator

from carrel.cursor.json_values import Object, as_object
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage import diffs, tool_outcomes
from carrel.cursor.storage.project_locations import make_location, parse_location

_EDITING_TOOL = re.compile("edit|write|replace|apply|delete", re.IGNORECASE)
_NOT_DONE = (tool_outcomes.REJECTED, tool_outcomes.CANCELLED, tool_outcomes.ERROR)
# An agent often writes such a file with placeholders, and the user then fills in the real values.
_NAME_OF_SECRETS = re.compile(
    r"\.env(rc|[._-].*)?|\.(netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials|dev\.vars)"
    r"|id_(rsa|dsa|ecdsa|ed25519).*|\.?(credentials|secrets?)(\.(json|ya?ml|toml|ini|txt))?"
    r"|.*\.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|tfvars)",
    re.IGNORECASE,
)

_Parts = tuple[str, ...]


class OwnHistory:
    """Says by `in` whether the history of a file, named relative to its project, goes with a chat.

    `edited` has paths and URIs as the chat spells them. `folders` has the URI of each folder that it has been in.
    """

    def __init__(self, edited: Iterable[str], folders: Iterable[str]) -> None:
        roots = [location.parts for location in map(parse_location, folders) if location]
        self._edited = {parts for path in edited for parts in _within_project(path, roots)}

    def __contains__(self, path: str) -> bool:
        parts = _parts_of(path)
        return parts in self._edited and not any(map(_NAME_OF_SECRETS.fullmatch, parts[-1:]))


def files_edited_by(message: CursorMessage) -> Iterator[str]:
    for call in message["metadata"].get("tool_calls", ()):
        is_edit = "diff" in call or _EDITING_TOOL.search(call["name"])
        if is_edit and call["status"] not in _NOT_DONE and (path := diffs.path_of(call)):
            yield path


def files_edited_in(record: Object) -> Iterator[str]:
    """The files whose changes a chat's record tracks. Some edits have no tool call that names their file."""
    yield from as_object(record.get("originalFileStates"))
    for uri, blocks in as_object(record.get("codeBlockData")).items():
        if not tool_outcomes.are_all_unapplied(blocks):
            yield uri


def _within_project(path: str, roots: list[_Parts]) -> list[_Parts]:
    """A path as seen from each root that holds it. Hosts are not compared: a remote chat's tools name none."""
    location = parse_location(path)
    if location is None:
        return [_parts_of(path.replace("\\", "/"))]
    return [location.parts[len(root) :] for root in roots if location.parts[: len(root)] == root]


def _parts_of(relative: str) -> _Parts:
    """The components in one Unicode form. A path that leads out of its project has none."""
    if posixpath.normpath(relative).startswith("../"):
        return ()
    return make_location("file", "", relative).parts
