"""`Chat`: what the catalogue knows about one chat, without its messages."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from carrel.cursor.chat_lists import FoundList
from carrel.cursor.json_values import Object, as_ms
from carrel.cursor.problems import ChatNotUnderstood
from carrel.cursor.storage.workspaces import StoredWorkspace


@dataclass(eq=False)
class Chat:
    """One chat or subagent. `catalog_builder.py` fills it in from the lists, the record and the transcript."""

    id: str  # as users see it
    stored_id: str  # differs from `id` only where two workspaces hold older chats with one id
    header: Object = field(default_factory=dict)
    name: str = ""
    workspaces: list[StoredWorkspace] = field(default_factory=list)  # several, if someone copied a list
    parent_id: str = ""  # set for a subagent
    is_listed: bool = False  # whether a list that Cursor's sidebar reads has its header
    is_draft: bool = False  # whether nothing was ever said in it
    is_deleted: bool = False
    why_immovable: str = ""  # set if it cannot be moved or copied
    not_understood: ChatNotUnderstood | None = None  # set when reading its messages shows that
    held_in: FoundList | None = None  # set if its messages lie in a list, in a workspace's database
    mentioned_in: set[str] = field(default_factory=set)  # the ids of the workspaces whose databases name it

    def add_workspace(self, workspace: StoredWorkspace | None) -> None:
        """Note that the chat belongs to a workspace, unless that is known already."""
        if workspace is None:
            return
        for known in self.workspaces:
            if known.id == workspace.id:
                return
        self.workspaces.append(workspace)

    def prefer_workspaces(self, preferred: Iterable[StoredWorkspace]) -> None:
        """Where several workspaces list the chat, make one of these its `workspace`."""
        preferred_ids = {workspace.id for workspace in preferred}
        self.workspaces.sort(key=lambda workspace: workspace.id not in preferred_ids)

    @property
    def workspace(self) -> StoredWorkspace | None:
        return self.workspaces[0] if self.workspaces else None

    @property
    def workspace_path(self) -> str | None:
        return self.workspace.path if self.workspace else None

    @property
    def created_ms(self) -> int | None:
        return as_ms(self.header.get("createdAt"))

    @property
    def updated_ms(self) -> int | None:
        return as_ms(self.header.get("lastUpdatedAt")) or self.created_ms
