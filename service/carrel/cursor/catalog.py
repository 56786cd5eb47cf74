"""The catalogue: every chat and workspace in a store, and the problems that were met while reading it.

Every command starts by making one, with `catalog_builder.open_catalog`. It holds no messages: those are read
through its `content`.
"""

from collections import defaultdict
from functools import cached_property

from carrel.cursor.chat_content import ChatContent
from carrel.cursor.chat_lists import FoundList
from carrel.cursor.chats import Chat
from carrel.cursor.problems import problem_from
from carrel.cursor.results import CursorProblem
from carrel.cursor.storage import records
from carrel.cursor.storage.database import StateDb
from carrel.cursor.storage.images import PastedImages
from carrel.cursor.storage.store import CursorStore
from carrel.cursor.storage.workspaces import StoredWorkspace
from carrel.errors import CarrelError


class Catalog:
    """A store's chats and workspaces, each by its id. A new one is empty until the builder has filled it."""

    def __init__(self, store: CursorStore, global_db: StateDb) -> None:
        self.store = store
        self.global_db = global_db
        self.workspaces: dict[str, StoredWorkspace] = {}
        self.lists: list[FoundList] = []
        self.chats: dict[str, Chat] = {}
        # Why a database must not be written, by its workspace's id. None is the global database.
        self.database_errors: dict[str | None, CarrelError] = {}
        self._problems_by_detail: dict[str, CursorProblem] = {}
        self.content = ChatContent(store, global_db, self.report)
        self.images = PastedImages(store)

    def report(self, error: CarrelError) -> None:
        """Add an error to the problems."""
        self.add_problem(problem_from(error))

    def add_problem(self, problem: CursorProblem) -> None:
        self._problems_by_detail.setdefault(problem["detail"], problem)

    def problems(self) -> list[CursorProblem]:
        """Each problem so far, once. Ask last, since this also checks that the database has not changed."""
        if warning := self.global_db.incomplete_read():
            self.report(warning)
        return list(self._problems_by_detail.values())

    @cached_property
    def sessions(self) -> list[Chat]:
        """The chats that users see in a list, newest first: no drafts, no deleted chats and no subagents."""
        sessions = [
            chat
            for chat in self.chats.values()
            if not (chat.is_draft or chat.is_deleted or self.parent_of(chat))
        ]
        return sorted(sessions, key=lambda chat: (-(chat.updated_ms or 0), chat.id))

    def parent_of(self, chat: Chat) -> Chat | None:
        """The chat whose subagent this is, if there is one."""
        parent = self.chats.get(chat.parent_id)
        if parent is None or parent.is_draft:
            return None
        is_cycle = chat.id in (parent.id, parent.parent_id)
        return None if is_cycle else parent

    def family(self, chat: Chat) -> list[Chat]:
        """The chat, then its subagents and theirs. They are read, moved and copied together."""
        family = [chat]
        for member in family:  # the list grows as subagents are found
            for subagent_id in self._subagent_ids(member):
                subagent = self.chats.get(subagent_id)
                if subagent is None or subagent.is_deleted or subagent in family:
                    continue
                # A chat that was duplicated in Cursor still names the subagents of its original.
                if self.parent_of(subagent) in (None, member):
                    family.append(subagent)
        return family

    def _subagent_ids(self, chat: Chat) -> list[str]:
        """The subagents that the chat's record names, and those that name the chat as their parent."""
        record = None if chat.held_in else self.content.record(chat.id, self.report)
        return records.subagent_ids(record or {}) + self._ids_by_parent.get(chat.id, [])

    @cached_property
    def _ids_by_parent(self) -> dict[str, list[str]]:
        ids_by_parent = defaultdict(list)
        for chat in self.chats.values():
            ids_by_parent[chat.parent_id].append(chat.id)
        return ids_by_parent
