"""What a layout gives the catalogue, and what a migration gives a layout."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple

from carrel.cursor.json_values import Object, as_id, objects
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage.database import StateDb
from carrel.cursor.storage.pending_edits import Edits
from carrel.cursor.storage.store import StoredWorkspace


class Standing(IntEnum):
    """How far a list is believed. Where lists disagree about a chat's workspace, the lowest wins."""

    LIVE = 0  # Cursor's sidebar reads it
    HINT = 1  # it only mentions chats
    STALE = 2  # Cursor has stopped writing it


class ListedChat(NamedTuple):
    chat_id: str
    workspace: StoredWorkspace | None = None  # None in a workspace's own database means that workspace
    header: Object | None = None
    fixed: str = ""  # why this chat cannot be moved or copied


class ChatList(NamedTuple):
    name: str
    standing: Standing
    entries: list[ListedChat]


@dataclass
class Traveller:
    """One chat or subagent on its way. In a move the two ids are the same."""

    id: str
    new_id: str
    source_id: str | None
    header: Object | None  # as it will be; None for a subagent that no list names
    rewrite: Callable[[Any], Any]  # gives any JSON of this chat its new ids and paths
    is_subagent: bool = False


@dataclass
class Transfer:
    """A migration as a layout sees it. The layout makes its edits, and the journal does the rest."""

    moving: bool
    travellers: list[Traveller]
    destination: StoredWorkspace
    shared: Edits  # the global database
    target: Edits  # the destination's database
    sources: dict[str, Edits]  # each other workspace that mentions a traveller
    live_globally: Collection[str]  # the names of the live lists in the global database
    leaving: set[str] = field(init=False)

    def __post_init__(self) -> None:
        self.leaving = {traveller.id for traveller in self.travellers} if self.moving else set()


class Layout(NamedTuple):
    """One way in which Cursor ties chats to workspaces."""

    is_global: bool
    # None if the database does not have this layout. Raises if it has it in an unknown form.
    read: Callable[[StateDb], ChatList | None]
    write: Callable[[Transfer], None]
    tables: tuple[str, ...] = ()
    # For a layout that holds the messages too: those of each chat in the database.
    content: Callable[[StateDb], dict[str, list[CursorMessage]]] | None = None
    # The ids of things, other than chats, that must stay when the given chats are taken away.
    needed: Callable[[StateDb, Collection[str]], set[str]] | None = None


def header_id(header: object) -> str:
    return as_id(header.get("composerId")) if isinstance(header, dict) else ""


def headers_by_id(headers: object) -> dict[str, Object]:
    return {chat_id: header for header in objects(headers) if (chat_id := header_id(header))}
