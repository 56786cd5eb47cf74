"""A workspace's notes as MCP resources: listing them, reading one, and completing a name. `server.py` calls these."""

import os
import posixpath
from typing import Any
from urllib.parse import quote, unquote

from carrel.errors import CarrelError, quoted
from carrel.files.list_entries import list_files
from carrel.files.notes import is_note
from carrel.files.read_lines import read_file
from carrel.jail import NOTES
from carrel.results.files import ListEntry
from carrel.tools.name_escapes import escape
from carrel.workspaces.access import Workspace

_URI_ROOT = "carrel:///"
_FOLDER = f"{NOTES}/"
_MARKDOWN = "text/markdown"
_MOST_COMPLETIONS = 100  # the protocol's limit

TEMPLATE = {
    "uriTemplate": f"{_URI_ROOT}{_FOLDER}{{+name}}",
    "name": "note",
    "description": "A note, by its name below Notes/.",
    "mimeType": _MARKDOWN,
}


def list_notes(workspace: Workspace, page_token: str | None) -> dict[str, Any]:
    """The result of `resources/list`: one page of the notes, with their descriptions."""
    notes, page_token = _page_of_notes(workspace, page_token)
    return {"resources": [_resource(note) for note in notes], "nextCursor": page_token}


def read_note(workspace: Workspace, uri: str) -> dict[str, Any]:
    """The result of `resources/read`: the whole note, since a resource has no pages."""
    path = unquote(uri.removeprefix(_URI_ROOT), errors="surrogateescape")
    if not uri.startswith(_URI_ROOT) or not is_note(posixpath.normpath(path.replace("\\", "/"))):
        hint = "resources/list gives the address of each note. read_file reads any other file."
        raise CarrelError("not_found", f"{quoted(uri)} is not the address of a note.", hint)
    pieces = []
    page_token = None
    room = int(workspace.store.settings.max_json_bytes)
    with workspace.open() as jail:
        while room >= 0:
            page = read_file(jail, path, limit=room + 1, cursor=page_token)
            pieces.append(page["content"])
            room -= len(page["content"])
            page_token = page["next_cursor"]
            if page_token is None and room >= 0:
                return {"contents": [{"uri": uri, "mimeType": _MARKDOWN, "text": "".join(pieces)}]}
    raise CarrelError(
        "too_large", f"{quoted(path)} is too long for one message.", "read_file gives it in pages."
    )


def complete_name(workspace: Workspace, start: str) -> dict[str, Any]:
    """The result of `completion/complete`: the names of the notes that begin with `start`, in any case."""
    names: list[str] = []
    page_token = None
    while len(names) <= _MOST_COMPLETIONS:
        notes, page_token = _page_of_notes(workspace, page_token)
        names += [name for name in map(_name, notes) if name.casefold().startswith(start.casefold())]
        if page_token is None:
            break
    return {"completion": {"values": names[:_MOST_COMPLETIONS], "hasMore": len(names) > _MOST_COMPLETIONS}}


def _page_of_notes(workspace: Workspace, page_token: str | None) -> tuple[list[ListEntry], str | None]:
    try:
        with workspace.open() as jail:
            page = list_files(jail, NOTES, recursive=True, cursor=page_token)
    except CarrelError as error:
        if error.code == "not_found":  # another program removed the folder
            return [], None
        raise
    return [entry for entry in page["entries"] if "description" in entry], page["next_cursor"]


def _name(note: ListEntry) -> str:
    return escape(note["path"].removeprefix(_FOLDER))


def _resource(note: ListEntry) -> dict[str, Any]:
    return {
        "uri": _URI_ROOT + quote(os.fsencode(note["path"])),
        "name": _name(note),
        "description": note["description"],
        "mimeType": _MARKDOWN,
        "size": note["size"],
        "annotations": {"lastModified": note["modified_at"]},
    }
