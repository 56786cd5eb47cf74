"""Reading all the lists of chats in one database, by trying each layout in `layouts/` on it."""

from collections.abc import Iterable
from typing import NamedTuple

from carrel.cursor.layouts import LAYOUTS
from carrel.cursor.layouts.interface import ChatList, ListLayout, Standing
from carrel.cursor.storage.database import CONTENT, ITEMS, StateDb
from carrel.errors import CarrelError

KNOWN_TABLES = frozenset((ITEMS, CONTENT, *(table for layout in LAYOUTS for table in layout.tables)))


class FoundList(NamedTuple):
    """A list of chats, with the layout that read it and the database that has it."""

    layout: ListLayout
    workspace_id: str | None  # None for the global database
    chats: ChatList

    @property
    def is_live(self) -> bool:
        return self.chats.standing is Standing.LIVE


class DatabaseLists(NamedTuple):
    """The lists in one database, and an error for each thing in it that Carrel does not understand."""

    lists: list[FoundList]
    errors: list[CarrelError]


def layouts_for(database: StateDb) -> list[ListLayout]:
    """The layouts that can occur in this database, which is either the global one or a workspace's."""
    return [layout for layout in LAYOUTS if layout.is_global == database.is_global]


def read_lists(database: StateDb) -> DatabaseLists:
    """Read every list that the database has. One that is not understood does not stop the others."""
    lists = []
    errors = []
    if database.tables and ITEMS not in database.tables:
        errors.append(database.not_understood(f"The table {ITEMS}", "is missing"))
    for table in sorted(database.tables - KNOWN_TABLES):
        if table.lower().startswith("composerheader"):  # a successor of the list that Carrel would write
            errors.append(database.not_understood(f"The table {table}", "is new to Carrel"))
    for layout in layouts_for(database):
        try:
            if chats := layout.read(database):
                lists.append(FoundList(layout, database.workspace_id, chats))
        except CarrelError as error:
            errors.append(error)
    return DatabaseLists(lists, errors)


def live_list_names(lists: Iterable[FoundList]) -> list[str]:
    """The names of those lists of headers that Cursor's sidebar reads."""
    return [found.chats.name for found in lists if found.is_live and not found.layout.holds_messages]


def read_live_list_names(database: StateDb) -> list[str]:
    """`live_list_names` of a database as it is now. Raises if anything in it is not understood."""
    lists, errors = read_lists(database)
    if errors:
        raise errors[0]
    return live_list_names(lists)
