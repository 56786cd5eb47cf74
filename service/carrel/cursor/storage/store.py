"""Where Cursor keeps its files on each system. `locate` finds them, as a `CursorStore`."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from carrel import durable
from carrel.errors import CarrelError

_DATABASE_NAME = "state.vscdb"
_WINDOWS_USERS = Path("/mnt/c/Users")  # as seen from WSL
_ROOT_IN_WINDOWS_HOME = ("AppData", "Roaming", "Cursor", "User")
_AGENT_HOST_SESSIONS = ("globalStorage", "anysphere.cursor-agent-host", "sessions")


@dataclass(frozen=True)
class CursorStore:
    """One Cursor installation."""

    root: Path  # the editor's `User` folder
    home: Path | None = None  # `~/.cursor`, which has transcripts and the command-line agent's chats

    def database(self, workspace_id: str | None) -> Path:
        """The path of a workspace's database, or with None that of the global one."""
        if workspace_id is None:
            return self.root / "globalStorage" / _DATABASE_NAME
        return self.root.joinpath("workspaceStorage", workspace_id, _DATABASE_NAME)


def locate(cursor_dir: str | Path | None = None, cursor_home: str | Path | None = None) -> CursorStore:
    """Find Cursor's store.

    Each folder is the one given, else the one in `CARREL_CURSOR_DIR` or `CARREL_CURSOR_HOME`, else the default.
    """
    named_root = cursor_dir or os.environ.get("CARREL_CURSOR_DIR")
    root = _absolute(named_root) if named_root else default_root()
    if not _has_storage(root) and _has_storage(root / "User"):
        root /= "User"
    if named_home := cursor_home or os.environ.get("CARREL_CURSOR_HOME"):
        return CursorStore(root, _absolute(named_home))
    return CursorStore(root, _home_of_owner(root) / ".cursor")


def _home_of_owner(root: Path) -> Path:
    """The home folder that goes with a `User` folder. Under WSL that can be the one in Windows."""
    depth = len(_ROOT_IN_WINDOWS_HOME)
    if root.parts[-depth:] == _ROOT_IN_WINDOWS_HOME:
        return Path(*root.parts[:-depth])
    return _absolute("~")


def default_root() -> Path:
    """The `User` folder that Cursor uses on this system."""
    if sys.platform == "win32":
        return _absolute(os.environ.get("APPDATA") or "~/AppData/Roaming") / "Cursor" / "User"
    if sys.platform == "darwin":
        return _absolute("~/Library/Application Support/Cursor/User")
    linux_root = _absolute(os.environ.get("XDG_CONFIG_HOME") or "~/.config") / "Cursor" / "User"
    if _has_storage(linux_root) or "WSL_DISTRO_NAME" not in os.environ:
        return linux_root
    # In WSL, Cursor runs on the Windows side. With several accounts there, the user must say whose.
    candidates = [home.joinpath(*_ROOT_IN_WINDOWS_HOME) for home in folders_in(_WINDOWS_USERS)]
    windows_roots = [root for root in candidates if _has_storage(root)]
    return windows_roots[0] if len(windows_roots) == 1 else linux_root


def has_editor(store: CursorStore) -> bool:
    """Whether the editor has storage here. A machine with only the command-line agent has none."""
    return _has_storage(store.root)


def require_store(store: CursorStore) -> None:
    """Raise `source_unavailable` unless the editor or the command-line agent has something to read."""
    if has_editor(store):
        return
    agent_folders = ["chats", "acp-sessions"]
    if not lacks_named_root(store):  # transcripts alone do not make up for a mistyped folder
        agent_folders.append("projects")
    if store.home is None or not any(os.path.isdir(store.home / name) for name in agent_folders):
        raise missing_root_error()


def lacks_named_root(store: CursorStore) -> bool:
    """Whether the user named a `User` folder that has none of Cursor's storage."""
    return not has_editor(store) and store.root not in (default_root(), store.home)


def missing_root_error() -> CarrelError:
    return CarrelError(
        "source_unavailable",
        "Cursor's User folder is missing, or has neither globalStorage nor workspaceStorage in it.",
        "Name it with --cursor-dir or CARREL_CURSOR_DIR. It is ~/.config/Cursor/User on Linux, "
        "~/Library/Application Support/Cursor/User on macOS and %APPDATA%\\Cursor\\User on Windows. "
        "For the command-line agent, name its ~/.cursor with --cursor-home or CARREL_CURSOR_HOME.",
    )


def agent_host_chat_ids(store: CursorStore) -> set[str]:
    """The chats for which Cursor's agent host keeps a folder. No source says what form its state has."""
    return {folder.name for folder in folders_in(store.root.joinpath(*_AGENT_HOST_SESSIONS))}


def has_agent_host_database(store: CursorStore, chat_id: str) -> bool:
    """Whether the agent host has a database for the chat, of which Cursor's own may be only a mirror."""
    return os.path.exists(store.root.joinpath(*_AGENT_HOST_SESSIONS, chat_id, "session.sqlite"))


def sidecar(database: Path, kind: str) -> Path:
    """The path of the `wal` or `journal` file that SQLite keeps beside a database."""
    return database.with_name(f"{database.name}-{kind}")


def folders_in(parent: Path) -> list[Path]:
    """The folders in `parent`, by name. There are none if it cannot be listed."""
    try:
        with os.scandir(parent) as entries:
            names = [entry.name for entry in entries if entry.is_dir()]
    except OSError:
        return []
    return [parent / name for name in sorted(names)]


def files_in(parent: Path) -> list[Path]:
    """The files in `parent`, by name. Links are left out, since they could lead anywhere."""
    try:
        with os.scandir(parent) as entries:
            names = [entry.name for entry in entries if entry.is_file(follow_symlinks=False)]
    except OSError:
        return []
    return [parent / name for name in sorted(names)]


def write_durably(file: Path, content: bytes) -> None:
    """Write a file of Cursor's, so that it is either whole or as it was."""
    with durable.drafting(file.with_name(f"{file.name}.partial"), 0o666) as draft:
        draft.write_bytes(content)
        durable.publish(draft, file)


def _has_storage(root: Path) -> bool:
    return any(os.path.isdir(root / name) for name in ("globalStorage", "workspaceStorage"))


def _absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))
