"""The report of `carrel cursor check`: what a store holds, and what Carrel does not understand in it.

It has only names and counts, no chat text and no path, so that it is safe to paste into a bug report.
"""

import sqlite3
import sys
from collections import Counter, defaultdict
from typing import Any

from carrel import __version__
from carrel.cursor.catalog import Catalog
from carrel.cursor.catalog_builder import open_catalog
from carrel.cursor.chat_checks import check_chats
from carrel.cursor.chat_lists import KNOWN_TABLES
from carrel.cursor.storage.database import ITEMS
from carrel.cursor.storage.records import KNOWN_KINDS, reportable_part
from carrel.cursor.storage.store import CursorStore, folders_in

_LIST_KEY_PREFIXES = ("composer.", "glass.")


def check(store: CursorStore) -> dict[str, Any]:
    """The layouts, keys and counts that are present, and what is not understood. No chat text or path."""
    with open_catalog(store) as catalog:
        database = catalog.global_db
        check_chats(catalog, list(catalog.chats.values()))
        list_keys = [key for prefix in _LIST_KEY_PREFIXES for key in database.keys(prefix, ITEMS)]
        unknown_kinds = set(catalog.content.conversations.kinds) - KNOWN_KINDS
        return {
            "carrel": __version__,
            "platform": sys.platform,
            "sqlite": sqlite3.sqlite_version,
            "global_bytes": database.path.stat().st_size if database.exists else None,
            "layouts": _count_lists(catalog),
            "counts": _count_chats(catalog),
            "tables": {table: database.columns(table) for table in sorted(database.tables)},
            "unknown_tables": sorted(database.tables - KNOWN_TABLES),
            "keys": sorted(set(map(reportable_part, list_keys))),
            "rows": _count_rows(catalog),
            "unknown_rows": sorted(set(map(reportable_part, unknown_kinds))),
            "problems": catalog.problems(),
        }


def _count_lists(catalog: Catalog) -> list[dict[str, Any]]:
    """For each layout and standing, how many databases have such a list, and how many entries those have."""
    list_sizes = defaultdict(list)
    for found in catalog.lists:
        list_sizes[found.chats.name, found.chats.standing.name.lower()].append(len(found.chats.entries))
    return [
        {"layout": name, "standing": standing, "databases": len(sizes), "entries": sum(sizes)}
        for (name, standing), sizes in sorted(list_sizes.items())
    ]


def _count_chats(catalog: Catalog) -> dict[str, int]:
    chats = catalog.chats.values()
    sessions = catalog.sessions
    return {
        "workspaces": sum(1 for workspace in catalog.workspaces.values() if workspace.on_disk),
        "sessions": len(sessions),
        "sessions_in_no_list": sum(1 for chat in sessions if not chat.is_listed),
        "sessions_without_workspace": sum(1 for chat in sessions if chat.workspace_path is None),
        "subagents": sum(1 for chat in chats if catalog.parent_of(chat)),
        "empty_drafts": sum(1 for chat in chats if chat.is_draft),
        "deleted": sum(1 for chat in chats if chat.is_deleted),
        "not_understood": sum(1 for chat in chats if chat.not_understood and not chat.is_deleted),
        "command_line_chats": len(catalog.content.agent_chats),
        "transcripts": len(catalog.content.transcripts),
        "history_files": len(folders_in(catalog.store.root / "History")),
    }


def _count_rows(catalog: Catalog) -> dict[str, int]:
    """The number of rows of each kind in the global database."""
    counts: Counter[str] = Counter()
    for kind in catalog.content.conversations.kinds:
        if kind.isprintable():
            counts[reportable_part(kind)] += catalog.global_db.count_keys(kind)
    return dict(counts)
