"""Every chat in a store and the workspace it belongs to, gathered from all layouts."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from itertools import islice

from carrel.cursor.chats import Chat, FoundList
from carrel.cursor.json_values import Object, as_text, headline
from carrel.cursor.layouts import LAYOUTS
from carrel.cursor.layouts.interface import ListedChat, Standing
from carrel.cursor.results import (
    REPORT_IT,
    ChatNotUnderstood,
    CursorMessage,
    CursorProblem,
    problem,
    unknown_rows,
)
from carrel.cursor.storage import agent_chats, records, transcripts
from carrel.cursor.storage.agent_chats import AgentChat
from carrel.cursor.storage.conversations import Conversations, has_messages
from carrel.cursor.storage.database import CONTENT, ITEMS, StateDb
from carrel.cursor.storage.images import Images
from carrel.cursor.storage.project_locations import ProjectPlace, from_stored
from carrel.cursor.storage.store import CursorStore, StoredWorkspace, identified, require, stored_workspaces
from carrel.cursor.storage.transcripts import Transcript
from carrel.errors import CarrelError

KNOWN_TABLES = frozenset((ITEMS, CONTENT, *(table for layout in LAYOUTS for table in layout.tables)))
_UUID_LENGTH = 36
_OPENING_MESSAGES = 4  # as a rule a question, a thought, a reply and a tool call


def read_lists(database: StateDb) -> tuple[list[FoundList], list[CarrelError]]:
    """The lists in one database, and what is not understood in it."""
    found, faults = [], []
    if database.tables and ITEMS not in database.tables:
        faults.append(database.not_understood(f"The table {ITEMS}", "is missing"))
    for table in sorted(database.tables - KNOWN_TABLES):
        if table.lower().startswith("composerheader"):  # a successor of the list that Carrel would write
            faults.append(database.not_understood(f"The table {table}", "is new to Carrel"))
    for layout in LAYOUTS:
        try:
            if layout.is_global == (database.workspace_id is None) and (chats := layout.read(database)):
                found.append(FoundList(layout, database.workspace_id, chats))
        except CarrelError as error:
            faults.append(error)
    return found, faults


class Catalog:
    """Built from the lists and the index of keys. A chat's record is read only if no list describes it."""

    def __init__(self, store: CursorStore, shared: StateDb) -> None:
        self.store = store
        self.shared = shared
        self.workspaces: dict[str, StoredWorkspace] = {}
        self.lists: list[FoundList] = []
        self.chats: dict[str, Chat] = {}
        self.faults: dict[str | None, CarrelError] = {}  # databases that must not be written
        self._problems: dict[str, CursorProblem] = {}
        self.recorded = set(records.ids(shared))
        self.conversations = Conversations(shared)
        self.transcripts = transcripts.find(store, self.report)
        of_agent = agent_chats.find(store, self.report)
        self.agent_chats = {key: chat for key, chat in of_agent.items() if key not in self.recorded}
        self.images = Images(store)
        self._held: tuple[FoundList, dict[str, list[CursorMessage]]] | None = None
        self._survey(shared)
        self._survey_workspaces()
        self._gather()

    def report(self, error: CarrelError) -> None:
        self.note(problem(error))

    def note(self, found: CursorProblem) -> None:
        self._problems.setdefault(found["detail"], found)

    def problems(self) -> list[CursorProblem]:
        if doubt := self.shared.doubt():
            self.report(doubt)
        return list(self._problems.values())

    @cached_property
    def sessions(self) -> list[Chat]:
        """The chats that are listed, newest first: no drafts, none that is deleted, and no subagents."""
        kept = (chat for chat in self.chats.values() if not (chat.is_draft or chat.is_deleted))
        shown = [chat for chat in kept if not self.parent_of(chat)]
        return sorted(shown, key=lambda chat: (-(chat.updated or 0), chat.id))

    def parent_of(self, chat: Chat) -> Chat | None:
        parent = self.chats.get(chat.parent)
        return None if parent is None or parent.is_draft or chat.id in (parent.id, parent.parent) else parent

    def family(self, chat: Chat) -> list[Chat]:
        """The chat, then its subagents and theirs."""
        family = [chat]
        for member in family:
            named = [] if member.holder else records.children(self.record(member.id) or {})
            for child_id in (*named, *self._children.get(member.id, ())):
                child = self.chats.get(child_id)
                # A chat that was duplicated in Cursor still names the subagents of its original.
                ours = child and not child.is_deleted and self.parent_of(child) in (None, member)
                if child and ours and child not in family:
                    family.append(child)
        return family

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children = defaultdict(list)
        for chat in self.chats.values():
            children[chat.parent].append(chat.id)
        return children

    def record(self, chat_id: str, report: records.Report | None = None) -> Object | None:
        try:
            return records.read(self.shared, chat_id)
        except CarrelError as error:
            (report or self.report)(error)
            return None

    def messages(self, chat: Chat, report: records.Report, having: bytes = b"") -> Iterator[CursorMessage]:
        """From the best source that gives any. Messages without `having` in them, in any case, may be left out."""

        def noted(error: CarrelError) -> None:
            if isinstance(error, ChatNotUnderstood):
                chat.fault = chat.fault or error
            report(error)

        for source in self._sources(chat, noted, having):
            if first := next(source, None):
                yield first
                yield from source
                return

    def _sources(
        self, chat: Chat, report: records.Report, having: bytes
    ) -> Iterator[Iterator[CursorMessage]]:
        if chat.holder:
            yield iter(self._held_by(chat.holder).get(chat.stored_id, []))
            return
        agent, transcript = self.agent_chats.get(chat.id), self.transcripts.get(chat.id)
        if agent:
            yield iter(agent_chats.messages(agent, report))
        elif (record := self.record(chat.id, report)) is not None or chat.id not in self.recorded:
            yield self.conversations.messages(chat.id, record, report, having)
        if transcript:
            yield transcripts.messages(transcript, report)
        elif not agent and chat.id not in self.recorded:
            report(records.broken_row(records.RECORD + chat.id, "is missing"))
        yield iter(self.conversations.salvage(chat.id))

    def examine(self, chat: Chat, count: int) -> list[CursorMessage]:
        """The first things that were said. If the chat is not understood, reading them sets its `fault`."""
        return list(islice(self._said(chat), count))

    def _said(self, chat: Chat) -> Iterator[CursorMessage]:
        def report(error: CarrelError) -> None:
            is_stored = chat.id in self.recorded or chat.id in self.transcripts  # a draft need not be
            if is_stored and not isinstance(error, ChatNotUnderstood):
                self.report(error)

        for found in self.messages(chat, report):
            if found["role"] != "system" or found["metadata"].get("injected"):
                yield found

    def _title(self, chat: Chat, first: CursorMessage) -> str:
        """From the chat's first words. If the agent injected those, from the first that the user typed."""
        if first["metadata"].get("injected"):
            first = next((found for found in self._said(chat) if found["role"] == "user"), first)
        return headline(first["content"])

    def examine_ends(self, chat: Chat) -> None:
        if not (chat.holder or chat.fault or chat.is_deleted):
            self.examine(chat, _OPENING_MESSAGES)

    def report_faults(self, chats: list[Chat]) -> None:
        for chat in chats:
            self.examine_ends(chat)
            if chat.fault and not chat.is_deleted:
                self.report(chat.fault)
        self.report_unknown_rows(chats)

    def report_unknown_rows(self, chats: list[Chat]) -> None:
        for found in self.unknown_rows(chats):
            self.note(found)

    def unknown_rows(self, chats: list[Chat]) -> list[CursorProblem]:
        """From the index alone. A chat's `fault` names such rows itself."""
        known = self.conversations
        named = (
            chat for chat in chats if chat.id in known.unknown_keys and not (chat.fault or chat.is_deleted)
        )
        return [unknown_rows(chat.id, known.unknown_kinds(chat.id)) for chat in named]

    def _held_by(self, holder: FoundList) -> dict[str, list[CursorMessage]]:
        if self._held is None or self._held[0] is not holder:
            assert holder.layout.content
            with closing(StateDb(self.store, holder.workspace_id).open_to_read()) as database:
                self._held = holder, holder.layout.content(database)
        return self._held[1]

    def _survey_workspaces(self) -> None:
        for workspace, sound in stored_workspaces(self.store):
            self.workspaces[workspace.id] = workspace
            if not sound:
                detail = f"The workspace.json of workspace {workspace.id} names no folder."
                self.report(
                    CarrelError(
                        "unsupported_layout", detail, f"Name it by its id. {REPORT_IT}", for_programs=True
                    )
                )
            try:
                with closing(StateDb(self.store, workspace.id).open_to_read()) as database:
                    self._survey(database)
                    if doubt := database.doubt():
                        self.report(doubt)
            except CarrelError as error:
                self._fault(workspace.id, error)

    def _survey(self, database: StateDb) -> None:
        found, faults = read_lists(database)
        self.lists += found
        for error in faults:
            self._fault(database.workspace_id, error)

    def _fault(self, workspace_id: str | None, error: CarrelError) -> None:
        self.faults.setdefault(workspace_id, error)
        self.report(error)

    def _gather(self) -> None:
        def rank(found: FoundList) -> tuple[bool, Standing, int]:
            return found.layout.content is not None, found.chats.standing, LAYOUTS.index(found.layout)

        for found in sorted(self.lists, key=rank):
            for entry in found.chats.entries:
                self._enter(found, entry)
        for chat_id in sorted(self.recorded | self.transcripts.keys() | self.agent_chats.keys()):
            self.chats.setdefault(chat_id, Chat(chat_id, chat_id))
        for chat in self.chats.values():
            self._complete(chat)
        self._find_parents()

    def _enter(self, found: FoundList, entry: ListedChat) -> None:
        chat_id, live = entry.chat_id, found.chats.standing is Standing.LIVE
        if found.layout.content and (chat_id in self.chats or chat_id in self.recorded):
            chat_id += f"@{found.workspace_id}"
        elif not live and not (
            chat_id in self.chats or chat_id in self.recorded or chat_id in self.transcripts
        ):
            return  # a deleted chat
        chat = self.chats.get(chat_id) or self.chats.setdefault(chat_id, Chat(chat_id, entry.chat_id))
        if found.workspace_id:
            chat.mentioned_in.add(found.workspace_id)
        if live or not chat.homes:
            own = self.workspaces[found.workspace_id] if found.workspace_id else None
            chat.settle(self._known(entry.workspace) or own)
        if entry.header and live and not chat.listed:
            chat.header, chat.listed, chat.fixed = entry.header, True, entry.fixed
            chat.holder = found if found.layout.content else None
        elif entry.header and not chat.header:
            chat.header = entry.header

    def _known(self, named: StoredWorkspace | None) -> StoredWorkspace | None:
        """The store's own description of a workspace that a chat names, by id or else by place."""
        if named is None:
            return None
        if not named.id:
            assert named.place
            same = (workspace for workspace in self.workspaces.values() if workspace.place == named.place)
            unlisted = StoredWorkspace(named.place.uri, named.place, on_disk=False)
            return next(same, None) or self._known(unlisted)
        known = self.workspaces.get(named.id)
        if known is None or (known.place is None and named.place):
            on_disk = known is not None and known.on_disk
            known = StoredWorkspace(named.id, named.place, named.multi_root, on_disk)
            self.workspaces[named.id] = known
        return known

    def _complete(self, chat: Chat) -> None:
        chat.name = as_text(chat.header.get("name"))
        described = chat.listed and chat.name and chat.workspace and not chat.header.get("isDraft")
        if agent := self.agent_chats.get(chat.id):
            chat.header, chat.fixed = chat.header | agent_chats.header(agent), agent_chats.WHY_FIXED
            chat.settle(chat.workspace or self._folder_of(agent))
        if not chat.holder and not described:
            self._describe(chat)
        transcript = self.transcripts.get(chat.id)
        chat.parent = records.parent(chat.header) or (transcript.parent if transcript else "")
        chat.name = chat.name or "Untitled"

    def _describe(self, chat: Chat) -> None:
        """Fill in from the chat's own content what the lists do not say."""
        record = self.record(chat.id) if chat.id in self.recorded else None
        if record is not None:
            own = records.header(chat.id, record)
            chat.header = own | chat.header if chat.listed else chat.header | own
            chat.settle(chat.workspace or self._known(_named_in(record)))
        chat.name = as_text(chat.header.get("name"))
        # Deleting a chat leaves its transcript, and an archived header without the name.
        chat.is_deleted = record is None and not chat.name and bool(chat.header.get("isArchived"))
        transcript, is_agents = self.transcripts.get(chat.id), chat.id in self.agent_chats
        said = has_messages(record) if record is not None else is_agents and bool(chat.name)
        if not (said and chat.name) and (opening := self.examine(chat, 1)):
            chat.name = chat.name or self._title(chat, opening[0])
            if transcript and not said:
                chat.header = transcripts.header(transcript, opening[0]) | chat.header
                if record is None and not (chat.listed or is_agents):
                    chat.fixed = "it exists only as a transcript, which Cursor's sidebar does not read"
            said = True
        if transcript:
            chat.settle(chat.workspace or self._owner_of(transcript))
        unused = not (said or chat.fault or chat.is_deleted)
        chat.is_draft = unused and (not chat.name or bool(chat.header.get("isDraft")))

    def _folder_of(self, agent: AgentChat) -> StoredWorkspace | None:
        """Without a `meta.json`, only the MD5 of the path says where the agent ran."""
        where = from_stored(agent.described.get("cwd")) or self._by_md5.get(agent.folder.parent.name)
        return self._known(StoredWorkspace("", where)) if where else None

    @cached_property
    def _by_md5(self) -> dict[str, ProjectPlace]:
        places = [workspace.place for workspace in self.workspaces.values()]
        places += [from_stored(agent.described.get("cwd")) for agent in self.agent_chats.values()]
        return {_md5(place.native): place for place in places if place}

    def _owner_of(self, transcript: Transcript) -> StoredWorkspace | None:
        """`/a/my-app` and `/a/my/app` have one slug. If both are workspaces, the owner is not known."""
        candidates = self._by_slug.get(transcripts.slug(transcript.project.name), {})
        return next(iter(candidates.values())) if len(candidates) == 1 else None

    @cached_property
    def _by_slug(self) -> dict[str, dict[ProjectPlace, StoredWorkspace]]:
        by_slug: dict[str, dict[ProjectPlace, StoredWorkspace]] = defaultdict(dict)
        for workspace in self.workspaces.values():
            if workspace.place:
                by_slug[transcripts.slug(workspace.place.path)].setdefault(workspace.place, workspace)
        return by_slug

    def _find_parents(self) -> None:
        """A subagent that does not name its parent costs a look at the records, so only then is it done."""
        if any(_may_be_subagent(chat) for chat in self.chats.values() if chat.id in self.recorded):
            for chat_id in sorted(self.recorded):
                for child_id in records.children(self.record(chat_id) or {}):
                    if (child := self.chats.get(child_id)) and not child.parent:
                        child.parent = chat_id
        for chat in self.chats.values():
            if chat.workspace is None and (parent := self.parent_of(chat)):
                chat.settle(parent.workspace)


def _may_be_subagent(chat: Chat) -> bool:
    odd = chat.id.startswith("task-") or (not chat.listed and len(chat.id) != _UUID_LENGTH)
    return odd and not chat.parent and not chat.is_draft


def _md5(path: str) -> str:
    return hashlib.md5(as_text(path).encode(), usedforsecurity=False).hexdigest()


def _named_in(record: Object) -> StoredWorkspace | None:
    where = from_stored(record.get("workspaceUri"))
    return identified(record.get("workspaceIdentifier")) or (StoredWorkspace("", where) if where else None)


@contextmanager
def reading(store: CursorStore) -> Iterator[Catalog]:
    missing = require(store)
    with closing(StateDb(store, None).open_to_read()) as shared:
        catalog = Catalog(store, shared)
        if missing:
            catalog.report(missing)
        yield catalog
