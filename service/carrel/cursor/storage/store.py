"""Where Cursor keeps its files on each system, and the workspaces among them."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from carrel.cursor.json_values import Object, as_object, as_text, parse
from carrel.cursor.storage.project_locations import ProjectPlace, from_stored
from carrel.errors import CarrelError

DATABASE = "state.vscdb"
_WINDOWS_USERS = Path("/mnt/c/Users")
_AGENT_HOST = ("globalStorage", "anysphere.cursor-agent-host", "sessions")
_IN_WINDOWS_HOME = ("AppData", "Roaming", "Cursor", "User")


@dataclass(frozen=True)
class CursorStore:
    """One Cursor installation: its `User` folder and, for transcripts and the command-line agent, `~/.cursor`."""

    root: Path
    home: Path | None = None

    def database(self, workspace_id: str | None) -> Path:
        """A workspace's database, or with None the global one."""
        if workspace_id is None:
            return self.root / "globalStorage" / DATABASE
        return self.root.joinpath("workspaceStorage", workspace_id, DATABASE)


class StoredWorkspace(NamedTuple):
    id: str
    place: ProjectPlace | None
    multi_root: bool = False
    on_disk: bool = True

    @property
    def path(self) -> str | None:
        return as_text(self.place.native) if self.place else None

    def identifier(self) -> Object:
        """How a chat names this workspace."""
        if self.place is None:
            return {"id": self.id}
        return {"id": self.id, "configPath" if self.multi_root else "uri": self.place.uri_object()}


def identified(identifier: object) -> StoredWorkspace | None:
    """The workspace that a chat's `workspaceIdentifier` names. Its folder in the store may be gone."""
    fields = as_object(identifier)
    where = from_stored(fields.get("uri") or fields.get("configPath"))
    workspace_id = as_text(fields.get("id"))
    if not workspace_id and where is None:
        return None
    return StoredWorkspace(workspace_id, where, multi_root="configPath" in fields, on_disk=False)


class Identifiers:
    """`identified` for the headers of one list. Thousands of them name the same few workspaces."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[object, StoredWorkspace | None]] = {}

    def workspace_of(self, header: Object) -> StoredWorkspace | None:
        identifier = header.get("workspaceIdentifier")
        key = str(as_object(identifier).get("id"))
        if key not in self._seen or self._seen[key][0] != identifier:
            self._seen[key] = identifier, identified(identifier)
        return self._seen[key][1]


def locate(cursor_dir: str | Path | None = None, cursor_home: str | Path | None = None) -> CursorStore:
    """The store in the given folders, else in `CARREL_CURSOR_DIR` and `CARREL_CURSOR_HOME`, else Cursor's."""
    named = cursor_dir or os.environ.get("CARREL_CURSOR_DIR")
    root = _absolute(named) if named else default_root()
    if not _has_storage(root) and _has_storage(root / "User"):
        root /= "User"
    if home := cursor_home or os.environ.get("CARREL_CURSOR_HOME"):
        return CursorStore(root, _absolute(home))
    in_windows_home = root.parts[-4:] == _IN_WINDOWS_HOME
    return CursorStore(root, (root.parents[3] if in_windows_home else _absolute("~")) / ".cursor")


def default_root() -> Path:
    if sys.platform == "win32":
        return _absolute(os.environ.get("APPDATA") or "~/AppData/Roaming") / "Cursor" / "User"
    if sys.platform == "darwin":
        return _absolute("~/Library/Application Support/Cursor/User")
    own = _absolute(os.environ.get("XDG_CONFIG_HOME") or "~/.config") / "Cursor" / "User"
    if _has_storage(own) or "WSL_DISTRO_NAME" not in os.environ:
        return own
    # In WSL, Cursor runs on the Windows side. With several accounts there, the user must say whose.
    found = [home.joinpath(*_IN_WINDOWS_HOME) for home in folders(_WINDOWS_USERS)]
    found = list(filter(_has_storage, found))
    return found[0] if len(found) == 1 else own


def has_editor(store: CursorStore) -> bool:
    return _has_storage(store.root)


def require(store: CursorStore) -> CarrelError | None:
    """A machine with only the command-line agent has no `User` folder. If one was named, that is returned."""
    if has_editor(store):
        return None
    missing = CarrelError(
        "source_unavailable",
        "Cursor's User folder is missing, or has neither globalStorage nor workspaceStorage in it.",
        "Name it with --cursor-dir or CARREL_CURSOR_DIR. It is ~/.config/Cursor/User on Linux, "
        "~/Library/Application Support/Cursor/User on macOS and %APPDATA%\\Cursor\\User on Windows. "
        "For the command-line agent, name its ~/.cursor with --cursor-home or CARREL_CURSOR_HOME.",
    )
    named = store.root not in (default_root(), store.home)
    signs = ("chats", "acp-sessions") if named else ("chats", "acp-sessions", "projects")
    if not (store.home and any(os.path.isdir(store.home / name) for name in signs)):
        raise missing
    return missing if named else None


def stored_workspaces(store: CursorStore) -> Iterator[tuple[StoredWorkspace, bool]]:
    """Each workspace, and whether its `workspace.json` is sound. An empty window has no such file."""
    for folder in folders(store.root / "workspaceStorage"):
        try:
            described = as_object(parse((folder / "workspace.json").read_bytes()))
        except OSError as error:
            yield StoredWorkspace(folder.name, None), isinstance(error, FileNotFoundError)
            continue
        where = from_stored(described.get("folder") or described.get("workspace"))
        yield StoredWorkspace(folder.name, where, multi_root="folder" not in described), where is not None


def host_sessions(store: CursorStore) -> set[str]:
    """The chats for which Cursor's agent host keeps state. No source says what form that has."""
    return {folder.name for folder in folders(store.root.joinpath(*_AGENT_HOST))}


def has_host_database(store: CursorStore, chat_id: str) -> bool:
    """Whether the agent host has a database for the chat, of which Cursor's own may be only a mirror."""
    return os.path.exists(store.root.joinpath(*_AGENT_HOST, chat_id, "session.sqlite"))


def sidecar(database: Path, kind: str) -> Path:
    return database.with_name(f"{database.name}-{kind}")


def folders(parent: Path) -> list[Path]:
    try:
        with os.scandir(parent) as entries:
            return [parent / name for name in sorted(entry.name for entry in entries if entry.is_dir())]
    except OSError:
        return []


def files(parent: Path) -> list[Path]:
    """Without links, which could lead anywhere."""
    try:
        with os.scandir(parent) as entries:
            names = [entry.name for entry in entries if entry.is_file(follow_symlinks=False)]
    except OSError:
        return []
    return [parent / name for name in sorted(names)]


def _has_storage(root: Path) -> bool:
    return any(os.path.isdir(root / name) for name in ("globalStorage", "workspaceStorage"))


def _absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))
