"""What every layout implements: a `ListLayout`, with a function that reads its list and one that writes it.

Reading gives a `ChatList`. Writing is given a `ChatTransfer`, which says which chats go where. A *header* is the
JSON object that a list holds for one chat, with its id, name and times.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, NamedTuple, Self

from carrel.cursor.json_values import Object, as_id, objects
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage.database import StateDb
from carrel.cursor.storage.pending_edits import PendingEdits
from carrel.cursor.storage.workspaces import StoredWorkspace


class Standing(IntEnum):
    """How far a list is believed. Where lists disagree about a chat's workspace, the lowest wins."""

    LIVE = 0  # Cursor's sidebar reads it
    HINT = 1  # it only mentions chats
    STALE = 2  # Cursor has stopped writing it


class ListedChat(NamedTuple):
    """What one list says about one chat."""

    chat_id: str
    workspace: StoredWorkspace | None = None  # None in a workspace's own database means that workspace
    header: Object | None = None
    why_immovable: str = ""  # set if the chat cannot be moved or copied


class ChatList(NamedTuple):
    """One list of chats in one database."""

    name: str  # of its layout, as `carrel cursor check` shows it and journals store it
    standing: Standing
    entries: list[ListedChat]


@dataclass
class MigratingChat:
    """One chat or subagent that is being moved, copied or unpacked."""

    id: str
    new_id: str  # the same as `id` in a move
    source_id: str | None  # the workspace that it comes from
    header: Object | None  # as it will be; None for a subagent that no list names
    rewrite: Callable[[Any], Any]  # gives any JSON of this chat its new ids and paths
    is_subagent: bool = False
    replaces_header: bool = False  # whether `header` is newer than any that a list has for it

    @classmethod
    def from_pack(cls, chat_id: str, header: Object, is_subagent: bool) -> Self:
        """A chat that arrives from another machine, with its header as it is to be."""
        return cls(chat_id, chat_id, None, header, lambda listed: header, is_subagent, replaces_header=True)


@dataclass
class ChatTransfer:
    """A migration as a layout sees it. The layout makes its edits, and the journal does the rest."""

    is_move: bool
    chats: list[MigratingChat]
    destination: StoredWorkspace
    global_edits: PendingEdits
    destination_edits: PendingEdits
    source_edits: dict[str, PendingEdits]  # by id, for each other workspace that mentions one of the chats
    live_global_lists: Collection[str]  # the names of the live lists in the global database
    leaving_ids: set[str] = field(init=False)  # the chats to take out of the sources

    def __post_init__(self) -> None:
        self.leaving_ids = {chat.id for chat in self.chats} if self.is_move else set()


class ListLayout(NamedTuple):
    """One way in which Cursor ties chats to workspaces."""

    is_global: bool  # whether its list is in the global database, and not in each workspace's
    # Returns None if the database does not have this layout. Raises if it has it in an unknown form.
    read: Callable[[StateDb], ChatList | None]
    write: Callable[[ChatTransfer], None]
    tables: tuple[str, ...] = ()  # the tables that it adds to the database
    # Only for a layout that holds the messages too: those of each chat in the database, by the chat's id.
    read_messages: Callable[[StateDb], dict[str, list[CursorMessage]]] | None = None
    # The ids of entries, other than chats, that must stay when an undo takes the given chats away.
    still_needed: Callable[[StateDb, Collection[str]], set[str]] | None = None

    @property
    def holds_messages(self) -> bool:
        return self.read_messages is not None


def header_id(header: object) -> str:
    """The id of the chat that a header describes, or an empty string."""
    return as_id(header.get("composerId")) if isinstance(header, dict) else ""


def headers_by_id(headers: object) -> dict[str, Object]:
    return {chat_id: header for header in objects(headers) if (chat_id := header_id(header))}
