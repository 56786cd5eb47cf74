"""Building the catalogue: finding every chat in a store, and the workspace that it belongs to.

Start at `open_catalog`, and then `_CatalogBuilder.build`. The work is done from the lists and the index of keys, so
that it stays fast on a store of gigabytes. A chat's own content is read only if no list describes the chat.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from carrel.cursor.catalog import Catalog
from carrel.cursor.chat_checks import spoken_messages
from carrel.cursor.chat_lists import FoundList, read_lists
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import Object, as_text, headline
from carrel.cursor.layouts import LAYOUTS
from carrel.cursor.layouts.interface import ListedChat, Standing
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage import agent_chats, records, transcripts
from carrel.cursor.storage.conversations import has_messages
from carrel.cursor.storage.database import StateDb
from carrel.cursor.storage.store import (
    CursorStore,
    folders_in,
    lacks_named_root,
    missing_root_error,
    require_store,
)
from carrel.cursor.storage.workspaces import read_workspace
from carrel.cursor.workspace_resolver import WorkspaceResolver
from carrel.errors import CarrelError

_UUID_LENGTH = 36
_ONLY_A_TRANSCRIPT = "it exists only as a transcript, which Cursor's sidebar does not read"


@contextmanager
def open_catalog(store: CursorStore) -> Iterator[Catalog]:
    """The catalogue of a store, for a command that only reads. Its messages can be read until the block ends."""
    require_store(store)
    with closing(StateDb(store, None).open_to_read()) as global_db:
        catalog = build_catalog(store, global_db)
        if lacks_named_root(store):
            catalog.report(missing_root_error())
        yield catalog


def build_catalog(store: CursorStore, global_db: StateDb) -> Catalog:
    """The catalogue of a store whose global database is open already."""
    catalog = Catalog(store, global_db)
    _CatalogBuilder(catalog).build()
    return catalog


class _CatalogBuilder:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._chats = catalog.chats
        self._content = catalog.content
        self._resolver = WorkspaceResolver(catalog.workspaces, catalog.content.agent_chats.values())

    def build(self) -> None:
        self._add_lists_of(self._catalog.global_db)
        self._add_workspaces()
        for found in sorted(self._catalog.lists, key=_precedence):
            for entry in found.chats.entries:
                self._add_listed_chat(found, entry)
        self._add_unlisted_chats()
        for chat in self._chats.values():
            self._complete(chat)
        self._find_unnamed_parents()
        self._place_subagents()

    def _add_workspaces(self) -> None:
        """Add each workspace, and the lists in its database."""
        catalog = self._catalog
        for folder in folders_in(catalog.store.root / "workspaceStorage"):
            workspace = read_workspace(folder, catalog.report)
            catalog.workspaces[workspace.id] = workspace
            try:
                with closing(StateDb(catalog.store, workspace.id).open_to_read()) as database:
                    self._add_lists_of(database)
                    if warning := database.incomplete_read():
                        catalog.report(warning)
            except CarrelError as error:
                self._add_database_error(workspace.id, error)

    def _add_lists_of(self, database: StateDb) -> None:
        lists, errors = read_lists(database)
        self._catalog.lists += lists
        for error in errors:
            self._add_database_error(database.workspace_id, error)

    def _add_database_error(self, workspace_id: str | None, error: CarrelError) -> None:
        self._catalog.database_errors.setdefault(workspace_id, error)
        self._catalog.report(error)

    def _add_listed_chat(self, found: FoundList, entry: ListedChat) -> None:
        """Add what one list says about one chat. The lists come in the order of their precedence."""
        chat = self._chat_for(found, entry)
        if chat is None:
            return
        is_live = found.is_live
        if found.workspace_id:
            chat.mentioned_in.add(found.workspace_id)
        if is_live or not chat.workspaces:
            workspace_of_list = self._catalog.workspaces[found.workspace_id] if found.workspace_id else None
            chat.add_workspace(self._resolver.resolve(entry.workspace) or workspace_of_list)
        if entry.header and is_live and not chat.is_listed:
            chat.header = entry.header
            chat.is_listed = True
            chat.why_immovable = entry.why_immovable
            chat.held_in = found if found.layout.holds_messages else None
        elif entry.header and not chat.header:
            chat.header = entry.header

    def _chat_for(self, found: FoundList, entry: ListedChat) -> Chat | None:
        """The chat that an entry is about, which is added if it is new. None if the chat was deleted."""
        chat_id = entry.chat_id
        is_known = chat_id in self._chats or chat_id in self._content.recorded_ids
        if is_known and found.layout.holds_messages:
            chat_id += f"@{found.workspace_id}"  # this list has a different chat under the same id
        elif not (is_known or found.is_live or chat_id in self._content.transcripts):
            return None
        if chat_id not in self._chats:
            self._chats[chat_id] = Chat(chat_id, stored_id=entry.chat_id)
        return self._chats[chat_id]

    def _add_unlisted_chats(self) -> None:
        content = self._content
        stored_ids = content.recorded_ids | content.transcripts.keys() | content.agent_chats.keys()
        for chat_id in sorted(stored_ids - self._chats.keys()):
            self._chats[chat_id] = Chat(chat_id, stored_id=chat_id)

    def _complete(self, chat: Chat) -> None:
        """Give the chat its name and parent, and whatever else the lists did not say."""
        chat.name = as_text(chat.header.get("name"))
        is_described = chat.is_listed and chat.name and chat.workspace and not chat.header.get("isDraft")
        if agent_chat := self._content.agent_chats.get(chat.id):
            chat.header = chat.header | agent_chats.read_header(agent_chat)
            chat.why_immovable = agent_chats.WHY_IMMOVABLE
            if chat.workspace is None:
                chat.add_workspace(self._resolver.of_agent_chat(agent_chat))
        if not chat.held_in and not is_described:
            self._describe_from_content(chat)
        transcript = self._content.transcripts.get(chat.id)
        chat.parent_id = records.parent_id(chat.header) or (transcript.parent_id if transcript else "")
        chat.name = chat.name or "Untitled"

    def _describe_from_content(self, chat: Chat) -> None:
        """Fill in the chat from its record and, where that is not enough, from its first message."""
        record = self._add_record(chat)
        chat.name = as_text(chat.header.get("name"))
        # Deleting a chat leaves its transcript, and an archived header without the name.
        chat.is_deleted = record is None and not chat.name and bool(chat.header.get("isArchived"))
        transcript = self._content.transcripts.get(chat.id)
        is_agent_chat = chat.id in self._content.agent_chats
        is_named_agent_chat = is_agent_chat and bool(chat.name)
        claims_messages = is_named_agent_chat if record is None else has_messages(record)

        first_message = None
        if not (claims_messages and chat.name):
            first_message = next(spoken_messages(self._catalog, chat), None)
        if first_message:
            chat.name = chat.name or self._title(chat, first_message)
        if first_message and transcript and not claims_messages:
            chat.header = transcripts.read_header(transcript, first_message) | chat.header
            if record is None and not (chat.is_listed or is_agent_chat):
                chat.why_immovable = _ONLY_A_TRANSCRIPT
        if transcript and chat.workspace is None:
            chat.add_workspace(self._resolver.of_transcript(transcript))

        was_used = claims_messages or first_message or chat.not_understood or chat.is_deleted
        chat.is_draft = not was_used and (not chat.name or bool(chat.header.get("isDraft")))

    def _add_record(self, chat: Chat) -> Object | None:
        """Read the chat's record, if it has one, and add what it says to the header and the workspace."""
        if chat.id not in self._content.recorded_ids:
            return None
        record = self._content.record(chat.id, self._catalog.report)
        if record is None:
            return None
        from_record = records.header_from(chat.id, record)
        # A live list is more recent than the record, which is more recent than a stale list.
        chat.header = from_record | chat.header if chat.is_listed else chat.header | from_record
        if chat.workspace is None:
            chat.add_workspace(self._resolver.of_record(record))
        return record

    def _title(self, chat: Chat, first_message: CursorMessage) -> str:
        """A name from the chat's first words. If the agent injected those, from the first that the user typed."""
        if first_message["metadata"].get("injected"):
            for message in spoken_messages(self._catalog, chat):
                if message["role"] == "user":
                    return headline(message["content"])
        return headline(first_message["content"])

    def _find_unnamed_parents(self) -> None:
        """Find the parents of subagents that do not name theirs. That reads every record, so only if needed."""
        recorded_ids = self._content.recorded_ids
        if not any(_may_be_subagent(chat) for chat in self._chats.values() if chat.id in recorded_ids):
            return
        for chat_id in sorted(recorded_ids):
            record = self._content.record(chat_id, self._catalog.report)
            for subagent_id in records.subagent_ids(record or {}):
                subagent = self._chats.get(subagent_id)
                if subagent and not subagent.parent_id:
                    subagent.parent_id = chat_id

    def _place_subagents(self) -> None:
        """Put each subagent without a workspace into its parent's."""
        for chat in self._chats.values():
            if chat.workspace is None and (parent := self._catalog.parent_of(chat)):
                chat.add_workspace(parent.workspace)


def _precedence(found: FoundList) -> tuple[bool, Standing, int]:
    """Sorts first the list that decides about a chat. Lists that hold whole chats come last."""
    return found.layout.holds_messages, found.chats.standing, LAYOUTS.index(found.layout)


def _may_be_subagent(chat: Chat) -> bool:
    """Whether a chat without a parent has an id like a subagent's."""
    has_odd_id = chat.id.startswith("task-") or (not chat.is_listed and len(chat.id) != _UUID_LENGTH)
    return has_odd_id and not chat.parent_id and not chat.is_draft
