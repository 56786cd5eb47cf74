"""What a store holds, in names and counts only, so that it is safe to paste into a bug report."""

import sqlite3
import sys
from collections import Counter
from typing import Any

from carrel import __version__
from carrel.cursor.catalog import KNOWN_TABLES, Catalog, reading
from carrel.cursor.storage.database import CONTENT, ITEMS, past
from carrel.cursor.storage.records import KNOWN_KINDS, words
from carrel.cursor.storage.store import CursorStore, folders

_LIST_KEYS = ("composer.", "glass.")


def check(store: CursorStore) -> dict[str, Any]:
    """The layouts, keys and counts that are present, and what is not understood. No chat text or path."""
    with reading(store) as catalog:
        shared = catalog.shared
        catalog.report_faults(list(catalog.chats.values()))
        keys = {words(key) for prefix in _LIST_KEYS for key in shared.keys(prefix, ITEMS)}
        return {
            "carrel": __version__,
            "platform": sys.platform,
            "sqlite": sqlite3.sqlite_version,
            "global_bytes": shared.path.stat().st_size if shared.exists else None,
            "layouts": _layouts(catalog),
            "counts": _counts(catalog),
            "tables": {table: shared.columns(table) for table in sorted(shared.tables)},
            "unknown_tables": sorted(shared.tables - KNOWN_TABLES),
            "keys": sorted(keys),
            "rows": _rows(catalog),
            "unknown_rows": sorted(
                {words(kind) for kind in catalog.conversations.kinds if kind not in KNOWN_KINDS}
            ),
            "problems": catalog.problems(),
        }


def _layouts(catalog: Catalog) -> list[dict[str, Any]]:
    databases: Counter[tuple[str, str]] = Counter()
    entries: Counter[tuple[str, str]] = Counter()
    for _, _, chats in catalog.lists:
        databases[chats.name, chats.standing.name.lower()] += 1
        entries[chats.name, chats.standing.name.lower()] += len(chats.entries)
    return [
        {"layout": name, "standing": standing, "databases": count, "entries": entries[name, standing]}
        for (name, standing), count in sorted(databases.items())
    ]


def _counts(catalog: Catalog) -> dict[str, int]:
    chats, sessions = catalog.chats.values(), catalog.sessions
    return {
        "workspaces": sum(workspace.on_disk for workspace in catalog.workspaces.values()),
        "sessions": len(sessions),
        "sessions_in_no_list": sum(not chat.listed for chat in sessions),
        "sessions_without_workspace": sum(chat.path is None for chat in sessions),
        "subagents": sum(catalog.parent_of(chat) is not None for chat in chats),
        "empty_drafts": sum(chat.is_draft for chat in chats),
        "deleted": sum(chat.is_deleted for chat in chats),
        "not_understood": sum(chat.fault is not None and not chat.is_deleted for chat in chats),
        "command_line_chats": len(catalog.agent_chats),
        "transcripts": len(catalog.transcripts),
        "history_files": len(folders(catalog.store.root / "History")),
    }


def _rows(catalog: Catalog) -> dict[str, int]:
    """Counted in the index."""
    counts: Counter[str] = Counter()
    sql = f"SELECT count(*) FROM {CONTENT} WHERE key >= ? AND key < ?"
    for kind in filter(str.isprintable, catalog.conversations.kinds):
        counts[words(kind)] += catalog.shared.query(sql, [kind, past(kind)])[0][0]
    return dict(counts)
