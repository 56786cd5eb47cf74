"""A chat as the catalogue knows it, before any of its messages is read."""

from dataclasses import dataclass, field
from typing import NamedTuple

from carrel.cursor.json_values import Object, as_ms
from carrel.cursor.layouts.interface import ChatList, Layout
from carrel.cursor.results import ChatNotUnderstood
from carrel.cursor.storage.store import StoredWorkspace


class FoundList(NamedTuple):
    layout: Layout
    workspace_id: str | None
    chats: ChatList


@dataclass(eq=False)
class Chat:
    id: str
    stored_id: str  # differs from `id` only where two workspaces hold older chats with one id
    header: Object = field(default_factory=dict)
    name: str = ""
    homes: list[StoredWorkspace] = field(default_factory=list)  # several, if someone copied a list
    parent: str = ""
    listed: bool = False
    is_draft: bool = False
    is_deleted: bool = False
    fixed: str = ""
    fault: ChatNotUnderstood | None = None  # known once the catalogue has examined the chat
    holder: FoundList | None = None  # set if the messages lie in a workspace's database
    mentioned_in: set[str] = field(default_factory=set)

    def settle(self, home: StoredWorkspace | None) -> None:
        if home and not (self.homes and any(home.id == known.id for known in self.homes)):
            self.homes.append(home)

    @property
    def workspace(self) -> StoredWorkspace | None:
        return self.homes[0] if self.homes else None

    @property
    def path(self) -> str | None:
        return self.workspace.path if self.workspace else None

    @property
    def created(self) -> int | None:
        return as_ms(self.header.get("createdAt"))

    @property
    def updated(self) -> int | None:
        return as_ms(self.header.get("lastUpdatedAt")) or self.created
