"""Every chat in a store and the workspace it belongs to, gathered from all layouts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from functools import cached_property

from carrel.cursor.chats import Chat, FoundList
from carrel.cursor.layouts import LAYOUTS
from carrel.cursor.layouts.interface import ListedChat, Standing
from carrel.cursor.results import CursorMessage, CursorProblem, problem
from carrel.cursor.storage import records, transcripts
from carrel.cursor.storage.database import CONTENT, ITEMS, REPORT_IT, StateDb
from carrel.cursor.storage.places import ProjectPlace, from_stored
from carrel.cursor.storage.store import CursorStore, StoredWorkspace, identified, require, stored_workspaces
from carrel.cursor.storage.transcripts import Transcript
from carrel.cursor.values import Object, as_text, headline
from carrel.errors import CarrelError

KNOWN_TABLES = frozenset((ITEMS, CONTENT, *(table for layout in LAYOUTS for table in layout.tables)))
_UUID_LENGTH = 36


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
        self.recorded = set(records.ids(shared))
        self.transcripts = transcripts.find(store)
        self._problems: dict[str, CursorProblem] = {}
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
        """The chats that are listed, newest first: no empty drafts, and subagents only with their parent."""
        shown = [chat for chat in self.chats.values() if not chat.is_draft and not self.parent_of(chat)]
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
                if child and child not in family and self.parent_of(child) in (None, member):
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

    def messages(self, chat: Chat, report: records.Report, having: bytes = b"") -> Iterable[CursorMessage]:
        if chat.holder:
            return self._held_by(chat.holder).get(chat.stored_id, [])
        record = self.record(chat.id, report)
        if record and records.has_messages(record):
            return records.messages(self.shared, chat.id, record, report, having)
        if transcript := self.transcripts.get(chat.id):
            return transcripts.messages(transcript, report)
        if record is None and chat.id not in self.recorded:
            report(records.broken_row(records.RECORD + chat.id, "is missing"))
        return records.salvage(self.shared, chat.id) if record is None else []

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
        for chat_id in sorted(self.recorded | self.transcripts.keys()):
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
        if live or chat.workspace is None:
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
        transcript = self.transcripts.get(chat.id)
        said = record is not None and records.has_messages(record)
        if transcript and not said and (header := transcripts.header(transcript, self.report)):
            chat.header, said = header | chat.header, True
            if record is None and not chat.listed:
                chat.fixed = "it exists only as a transcript, which Cursor's sidebar does not read"
        if transcript:
            chat.settle(chat.workspace or self._owner_of(transcript))
        if record is None and not said:
            said = bool(self.shared.keys(f"{records.BUBBLE}{chat.id}:"))
        chat.name = as_text(chat.header.get("name"))
        chat.is_draft = not said and (not chat.name or bool(chat.header.get("isDraft")))
        if said and not chat.name:
            first = next(iter(self.messages(chat, self.report)), None)
            chat.name = headline(first["content"]) if first else ""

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


def _named_in(record: Object) -> StoredWorkspace | None:
    where = from_stored(record.get("workspaceUri"))
    return identified(record.get("workspaceIdentifier")) or (StoredWorkspace("", where) if where else None)


@contextmanager
def reading(store: CursorStore) -> Iterator[Catalog]:
    require(store)
    with closing(StateDb(store, None).open_to_read()) as shared:
        yield Catalog(store, shared)
