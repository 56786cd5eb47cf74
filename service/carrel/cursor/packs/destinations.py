"""Deciding which of this machine's workspaces a packed chat goes to."""

from collections.abc import Iterable, Mapping
from urllib.parse import quote

from carrel.cursor.catalog import Catalog
from carrel.cursor.lookup import find_workspaces
from carrel.cursor.migration.selection import workspace_to_write
from carrel.cursor.packs.pack_file import Pack
from carrel.cursor.storage.project_locations import is_uri, make_location, parse_location
from carrel.cursor.storage.workspaces import StoredWorkspace
from carrel.errors import CarrelError, quoted

NO_WORKSPACE = "none"  # in a mapping, it stands for the chats that belong to no workspace
_MOST_NAMED_FOLDERS = 10
_NOWHERE = StoredWorkspace(NO_WORKSPACE, None)


class Destinations:
    """A packed folder goes where `folders` maps it or a folder above it, else to `rest`, else to its own path.

    Arguments that cannot be right are refused at once.
    """

    def __init__(self, catalog: Catalog, pack: Pack, rest: str | None, folders: Mapping[str, str]) -> None:
        self._catalog = catalog
        self._folders = folders
        self._rest = None if rest is None else self._find(rest)
        sources = {chat.workspace or _NOWHERE for chat in pack.chats}
        for old in folders:
            if all(_path_below(old, source) is None for source in sources):
                detail = f"The pack has no chats from {quoted(old)}."
                raise CarrelError("invalid_argument", detail, f"Its folders are: {_listed(sources)}.")
        unmapped = [source for source in sources if source.location and not self._mapped_from(source)]
        if self._rest and len({source.location for source in unmapped}) > 1:
            raise CarrelError(
                "invalid_argument",
                f"The pack has chats from several folders: {_listed(unmapped)}.",
                "Say where each goes, with --map OLD=NEW (`folders` in Python, `map` over HTTP).",
                for_programs=True,
            )

    def of(self, source: StoredWorkspace | None) -> StoredWorkspace:
        """Raises `workspace_not_found` if Cursor has no workspace for it here."""
        source = source or _NOWHERE
        if old := self._mapped_from(source):
            return self._find(_joined(self._folders[old], _path_below(old, source)))
        if self._rest:
            return self._rest
        location = source.location
        if location and any(known.location == location for known in self._catalog.workspaces.values()):
            return self._find(location.uri)
        what = quoted(location.native) if location else "a window without a folder"
        raise CarrelError(
            "workspace_not_found",
            f"No workspace was chosen for the chats from {what}.",
            "Open their folder in Cursor once, quit Cursor, and name that folder as their destination.",
        )

    def _mapped_from(self, source: StoredWorkspace) -> str | None:
        """Of the mapped folders that hold this workspace, the nearest."""
        below = {}
        for old, new in self._folders.items():
            path = _path_below(old, source)
            is_workspace_id = new in self._catalog.workspaces  # nothing lies below an id
            if path == "" or (path and not is_workspace_id):
                below[old] = path
        return min(below, key=lambda old: len(below[old]), default=None)

    def _find(self, typed: str) -> StoredWorkspace:
        return workspace_to_write(self._catalog, find_workspaces(self._catalog, typed), typed)


def parse_folder_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """The mapping in texts of the form `OLD=NEW`."""
    folders: dict[str, str] = {}
    for pair in pairs:
        old, _, new = pair.partition("=")
        if not old or not new or folders.setdefault(old, new) != new:
            detail = f"{quoted(pair)} is not of the form OLD=NEW, or maps a folder a second time."
            raise CarrelError("invalid_argument", detail, "Write it as in /Users/me/app=/home/me/app.")
    return folders


def source_name(source: StoredWorkspace | None) -> str | None:
    """The text that names a packed workspace in a mapping: its path, or its URI if it is remote, or its id."""
    if source is None:
        return None
    if source.location is None:
        return source.id
    return source.path if source.location.scheme == "file" else source.location.uri


def _path_below(old: str, source: StoredWorkspace) -> str | None:
    """The path from a typed folder down to a packed workspace: empty if it is that one, and None if outside."""
    if old and old == source.id:
        return ""
    folder = parse_location(old)
    if folder is None or source.location is None:
        return None
    if not is_uri(old) and source.location.scheme != "file":  # a remote folder is listed by its path
        folder = make_location(source.location.scheme, source.location.authority, folder.path)
    return source.location.relative_to(folder)


def _joined(folder: str, below: str | None) -> str:
    if not below:
        return folder
    return folder.rstrip("/\\") + "/" + (quote(below, errors="replace") if is_uri(folder) else below)


def _listed(sources: Iterable[StoredWorkspace]) -> str:
    names = sorted({quoted(source_name(source) or "") for source in sources})
    if len(names) > _MOST_NAMED_FOLDERS:
        names[_MOST_NAMED_FOLDERS:] = [f"and {len(names) - _MOST_NAMED_FOLDERS} more"]
    return ", ".join(names) or "none"
