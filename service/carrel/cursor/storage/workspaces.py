"""Cursor's workspaces: the folders in `workspaceStorage`, and the identifiers by which chats name them."""

from pathlib import Path
from typing import NamedTuple

from carrel.cursor.json_values import Object, as_object, as_text, parse_json
from carrel.cursor.problems import BUG_REPORT_HINT, ReportProblem
from carrel.cursor.storage.project_locations import ProjectLocation, parse_location
from carrel.errors import CarrelError


class StoredWorkspace(NamedTuple):
    """A project as Cursor has opened it. One project can have several workspaces, which are called twins."""

    id: str
    location: ProjectLocation | None  # None for a window without a folder
    multi_root: bool = False  # `location` is then a `.code-workspace` file
    on_disk: bool = True  # False if only chats name it, and `workspaceStorage` has no folder for it

    @property
    def path(self) -> str | None:
        return as_text(self.location.native) if self.location else None

    def identifier(self) -> Object:
        """The `workspaceIdentifier` by which a chat names this workspace."""
        if self.location is None:
            return {"id": self.id}
        field = "configPath" if self.multi_root else "uri"
        return {"id": self.id, field: self.location.uri_object()}


def read_workspace(folder: Path, report: ReportProblem) -> StoredWorkspace:
    """The workspace that has this folder in `workspaceStorage`, as its `workspace.json` describes it."""
    try:
        description = as_object(parse_json((folder / "workspace.json").read_bytes()))
    except FileNotFoundError:  # a window without a folder
        return StoredWorkspace(folder.name, None)
    except OSError:
        report(_names_no_folder(folder.name))
        return StoredWorkspace(folder.name, None)
    location = parse_location(description.get("folder") or description.get("workspace"))
    if location is None:
        report(_names_no_folder(folder.name))
    return StoredWorkspace(folder.name, location, multi_root="folder" not in description)


def _names_no_folder(workspace_id: str) -> CarrelError:
    detail = f"The workspace.json of workspace {workspace_id} names no folder."
    hint = f"Name it by its id. {BUG_REPORT_HINT}"
    return CarrelError("unsupported_layout", detail, hint, for_programs=True)


def parse_identifier(identifier: object) -> StoredWorkspace | None:
    """The workspace that a chat's `workspaceIdentifier` names. Its folder in the store may be gone."""
    fields = as_object(identifier)
    location = parse_location(fields.get("uri") or fields.get("configPath"))
    workspace_id = as_text(fields.get("id"))
    if not workspace_id and location is None:
        return None
    return StoredWorkspace(workspace_id, location, multi_root="configPath" in fields, on_disk=False)


class IdentifierCache:
    """Remembers `parse_identifier` for the headers of one list. Thousands name the same few workspaces."""

    def __init__(self) -> None:
        self._identifiers: dict[str, object] = {}
        self._workspaces: dict[str, StoredWorkspace | None] = {}

    def workspace_of(self, header: Object) -> StoredWorkspace | None:
        identifier = header.get("workspaceIdentifier")
        key = str(as_object(identifier).get("id"))
        if key not in self._identifiers or self._identifiers[key] != identifier:
            self._identifiers[key] = identifier
            self._workspaces[key] = parse_identifier(identifier)
        return self._workspaces[key]
