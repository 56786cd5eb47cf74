"""Cursor's chats: list, search, export, import, move, copy and undo. `docs/cursor.md` is the manual.

    store = cursor.locate()
    cursor.list_sessions(store, workspace="~/app")
    cursor.migrate(store, "move", "~/new-app", source="~/app")

Results are plain dicts, and refusals are `CarrelError`. This package also runs on Windows, so it imports
nothing of the server.
"""

from carrel.cursor.browse import list_sessions, list_workspaces, read_session, search
from carrel.cursor.chat_export import export
from carrel.cursor.chat_import import import_sessions
from carrel.cursor.diagnostics import check
from carrel.cursor.import_targets import Local, Remote
from carrel.cursor.markdown import to_markdown
from carrel.cursor.migration.commands import list_migrations, migrate, undo
from carrel.cursor.storage.store import CursorStore, locate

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
    "read_session",
    "search",
    "to_markdown",
    "undo",
]
