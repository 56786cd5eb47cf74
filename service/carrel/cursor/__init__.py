"""Cursor's chats: list, search, export, import, move, copy, pack, unpack and undo. `docs/cursor.md` is the manual.

    store = cursor.locate()
    cursor.list_sessions(store, workspace="~/app")
    cursor.migrate(store, "move", "~/new-app", source="~/app")

Results are plain dicts, and refusals are `CarrelError`. The public names call a chat a *session*. Every command
starts by building the catalogue of the store's chats (`catalog.py`) from Cursor's lists (`layouts/`) and files
(`storage/`). Only `migration/` writes to those.

This package also runs on Windows, so it imports nothing of the server.
"""

from carrel.cursor.chat_export import export
from carrel.cursor.chat_import import import_sessions
from carrel.cursor.chat_search import search
from carrel.cursor.diagnostics import check
from carrel.cursor.import_targets import Local, Remote
from carrel.cursor.listings import list_sessions, list_workspaces
from carrel.cursor.markdown import to_markdown
from carrel.cursor.migration.commands import list_migrations, migrate, undo
from carrel.cursor.packs.packing import pack
from carrel.cursor.packs.unpacking import unpack
from carrel.cursor.storage.store import CursorStore, locate
from carrel.cursor.whole_chat import read_session

__all__ = [
    "CursorStore",
    "Local",
    "Remote",
    "check",
    "export",
    "import_sessions",
    "list_migrations",
    "list_sessions",
    "list_workspaces",
    "locate",
    "migrate",
    "pack",
    "read_session",
    "search",
    "to_markdown",
    "undo",
    "unpack",
]
