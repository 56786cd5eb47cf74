"""Planning a move or copy: working out every row that will change, and writing that into the journal.

Cursor's files are only read here. A chat is planned together with its subagents, as a *family*. First come each
family's own rows, and then the edits that each layout makes to its list.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from uuid import uuid4

from carrel.cursor.catalog import Catalog
from carrel.cursor.chat_checks import check_chats
from carrel.cursor.chat_lists import live_list_names, read_live_list_names
from carrel.cursor.chats import Chat
from carrel.cursor.json_values import as_object, parse_json
from carrel.cursor.layouts import LAYOUTS
from carrel.cursor.layouts.interface import ChatTransfer, ListLayout, MigratingChat
from carrel.cursor.lookup import chats_in, deleted_chat_error
from carrel.cursor.migration.database_locks import MigrationDatabases
from carrel.cursor.migration.journal import RowJournal, make_outcome
from carrel.cursor.migration.rewrite import ChatRewriter
from carrel.cursor.problems import ChatNotUnderstood, broken_row, unreadable
from carrel.cursor.storage import records
from carrel.cursor.storage.bubbles import is_unreadable
from carrel.cursor.storage.conversations import CONTENT_ELSEWHERE
from carrel.cursor.storage.database import ITEMS, StoredRow, content_address
from carrel.cursor.storage.pending_edits import PendingEdits, RowChange
from carrel.cursor.storage.store import agent_host_chat_ids
from carrel.cursor.storage.workspaces import StoredWorkspace
from carrel.cursor.workspace_labels import workspace_labels
from carrel.errors import CarrelError


class MigrationPlanner:
    """Fills one journal, and its summary. Call `plan` once."""

    def __init__(
        self,
        catalog: Catalog,
        databases: MigrationDatabases,
        journal: RowJournal,
        destination: StoredWorkspace,
    ) -> None:
        self._catalog = catalog
        self._databases = databases
        self._journal = journal
        self._summary = journal.summary
        self._destination = destination
        self._is_move = journal.summary.mode == "move"
        self._live_global_lists = live_list_names(
            found for found in catalog.lists if found.workspace_id is None
        )
        self._labels = workspace_labels(catalog)
        # What the families that are planned so far need. Chats are filed under the layout that holds their
        # messages, and under None if those are in the global database.
        self._migrating: dict[ListLayout | None, list[MigratingChat]] = defaultdict(list)
        self._rewriters: list[ChatRewriter] = []
        self._source_ids: set[str] = set()
        self._new_ids: dict[Chat, str] = {}

    def plan(self, selected: dict[str, Chat | CarrelError]) -> None:
        """Plan the selected chats. Each gets a result, and one that cannot go does not stop the rest."""
        self._summary.target_label = self._labels[self._destination.id]
        errors: dict[Chat, CarrelError] = {}
        for family in self._families([chat for chat in selected.values() if isinstance(chat, Chat)]):
            try:
                self._plan_family(family)
            except CarrelError as error:
                if error.code == "database_locked":
                    raise
                errors |= dict.fromkeys(family, error)
        for session_id, chat in selected.items():
            if isinstance(chat, CarrelError):
                result = make_outcome(session_id, None, chat)
            else:
                new_id = None if self._is_move else self._new_ids.get(chat)
                result = make_outcome(session_id, new_id, errors.get(chat))
            self._summary.results.append(result)
        self._plan_lists()
        self._plan_images()
        self._report_agent_host_folders()

    def _families(self, chats: list[Chat]) -> list[list[Chat]]:
        """The chats' families, with no chat in two. A subagent that was selected too goes with its parent."""
        whole_families = {chat: self._catalog.family(chat) for chat in chats}
        families = {}
        taken: set[Chat] = set()
        for chat in sorted(chats, key=lambda chat: len(whole_families[chat]), reverse=True):
            if chat not in taken:
                families[chat] = [member for member in whole_families[chat] if member not in taken]
                taken.update(families[chat])
        return [families[chat] for chat in chats if chat in families]

    def _plan_family(self, family: list[Chat]) -> None:
        """Journal the own rows of a chat and its subagents. If this raises, none of them is planned."""
        chat, *subagents = family
        self._require_readable(chat, family)
        members = [chat, *(subagent for subagent in subagents if not subagent.why_immovable)]
        source_ids = self._source_ids_of(chat, members)
        self._require_movable(chat, source_ids)
        recorded = [member for member in members if not member.held_in and self._has_sound_record(member)]
        new_ids = {member: self._new_id(member) for member in members}
        by_stored_id = {member.stored_id: new_id for member, new_id in new_ids.items()}
        rewriter = ChatRewriter(chat.workspace, self._destination, by_stored_id)
        if not chat.held_in:
            changes = (self._own_row_changes(member.id, new_ids[member], rewriter) for member in members)
            self._journal.add(None, chain.from_iterable(changes), owner=chat.id)

        source_id = chat.workspace.id if chat.workspace else None
        layout = chat.held_in.layout if chat.held_in else None
        for member in members:
            is_subagent = member is not chat
            header = None
            if member.is_listed or not is_subagent:
                header = rewriter.rewrite(member.header | {"composerId": member.stored_id})
            self._migrating[layout].append(
                MigratingChat(
                    member.stored_id, new_ids[member], source_id, header, rewriter.rewrite, is_subagent
                )
            )
        self._source_ids |= source_ids
        self._rewriters.append(rewriter)
        self._new_ids |= new_ids
        self._summary.names[chat.id] = chat.name
        if source_id:
            self._summary.origins[source_id] = self._labels[source_id]
        self._summary.families[chat.id] = list(new_ids.values())
        self._summary.recorded += [new_ids[member] for member in recorded]

    def _require_readable(self, chat: Chat, family: list[Chat]) -> None:
        if chat.is_deleted:
            raise deleted_chat_error(chat.id, "It stays deleted. Its transcript can be exported by its id.")
        check_chats(self._catalog, family)
        for member in family:
            if member.not_understood:
                raise member.not_understood

    def _source_ids_of(self, chat: Chat, members: list[Chat]) -> set[str]:
        """The workspaces, other than the destination, whose databases may name a member of the family."""
        source_ids = {workspace_id for member in members for workspace_id in member.mentioned_in}
        for workspace in chat.workspaces:
            if workspace.on_disk and self._catalog.store.database(workspace.id).exists():
                source_ids.add(workspace.id)
        return source_ids - {self._destination.id}

    def _require_movable(self, chat: Chat, source_ids: set[str]) -> None:
        cannot = f"Carrel cannot {self._summary.mode} the chat {chat.id}"
        if chat.why_immovable:
            detail = f"{cannot}: {chat.why_immovable}."
            raise CarrelError("unsupported_layout", detail, "Export or import it instead.")
        if parent := self._catalog.parent_of(chat):
            detail = f"{cannot} alone: it is a subagent."
            raise CarrelError("invalid_argument", detail, f"It travels with its parent, {parent.id}.")
        for source_id in source_ids:
            if error := self._catalog.database_errors.get(source_id):
                raise error
        if chat.held_in and self._is_move and chat.stored_id in self._ids_in_destination():
            detail = f"{cannot}: the destination has another chat with its id."
            raise CarrelError("already_exists", detail, "Copy it instead, which gives it a new id.")
        content = self._catalog.content
        has_only_transcript = chat.id in content.transcripts and chat.id not in content.recorded_ids
        if has_only_transcript and not self._is_move:
            detail = f"{cannot}: its messages exist only in a transcript."
            raise CarrelError("unsupported_layout", detail, "Move, export or import it instead.")

    def _ids_in_destination(self) -> set[str]:
        """The stored ids of the chats that the destination has, and of those that are planned to go there."""
        present = {chat.stored_id for chat in chats_in(self._catalog, [self._destination])}
        arriving = {chat.id for chats in self._migrating.values() for chat in chats}
        return present | arriving

    def _has_sound_record(self, chat: Chat) -> bool:
        """Whether the chat has a record that can be read.

        A broken one can be moved as it is. For a copy this raises, since the ids in it could not be changed.
        """
        try:
            return records.read_record(self._catalog.global_db, chat.id) is not None
        except CarrelError as error:
            if self._is_move:
                return False
            raise unreadable(error.detail, "Move or export the chat instead.") from error

    def _new_id(self, chat: Chat) -> str:
        if self._is_move:
            return chat.stored_id
        prefix = "task-" if chat.stored_id.startswith("task-") else ""  # Cursor knows some subagents by it
        return f"{prefix}{uuid4()}"

    def _own_row_changes(self, old_id: str, new_id: str, rewriter: ChatRewriter) -> Iterator[RowChange]:
        """The changes to one chat's rows in the global database."""
        database = self._catalog.global_db
        for own_key in records.own_keys(database, self._catalog.content.conversations.kinds, old_id):
            key = own_key.of(old_id)
            rewritten_key = own_key._replace(tail=rewriter.rewrite_key_tail(own_key.tail))
            if rewritten_key != own_key and database.row(content_address(rewritten_key.of(old_id))):
                rewritten_key = own_key  # the chat has a row for the new file already
            new_key = rewritten_key.of(new_id)
            before = database.row(content_address(key))
            assert before
            if own_key.kind == records.BUBBLE and is_unreadable(as_object(parse_json(before["value"]))):
                raise ChatNotUnderstood(old_id, CONTENT_ELSEWHERE)
            after = before | {"key": new_key, "value": self._new_value(own_key.kind, before, rewriter)}
            if new_key != key:
                yield RowChange(content_address(new_key), None, after)
                if self._is_move:
                    yield RowChange(content_address(key), before, None)
            elif self._is_move and after != before:
                yield RowChange(content_address(key), before, after)

    def _new_value(self, kind: str, row: StoredRow, rewriter: ChatRewriter) -> object:
        if kind in records.VERBATIM_KINDS:
            return row["value"]
        try:
            value = rewriter.rewrite_stored(row["value"])
        except RecursionError:
            raise broken_row(row["key"], "is nested too deeply") from None
        if kind == records.RECORD and self._live_global_lists:
            return rewriter.with_workspace_identifier(value)
        return value

    def _plan_lists(self) -> None:
        """Have each layout edit its lists, and journal the edits."""
        if not self._migrating:
            return
        summary = self._summary
        global_edits = PendingEdits(self._databases.global_db)
        destination_edits = PendingEdits(self._databases.get(self._destination.id))
        source_edits = {
            source_id: PendingEdits(self._databases.get(source_id)) for source_id in sorted(self._source_ids)
        }
        if ITEMS not in destination_edits.database.tables:
            raise destination_edits.database.not_understood(f"The table {ITEMS}", "is missing")
        summary.source_ids = list(source_edits) if self._is_move else []  # a copy only reads its sources
        for source_id in summary.source_ids:
            summary.layouts[source_id] = read_live_list_names(source_edits[source_id].database)
        summary.layouts[""] = self._live_global_lists

        for layout in LAYOUTS:
            if chats := self._migrating.get(layout if layout.holds_messages else None):
                transfer = ChatTransfer(
                    is_move=self._is_move,
                    chats=chats,
                    destination=self._destination,
                    global_edits=global_edits,
                    destination_edits=destination_edits,
                    source_edits=source_edits,
                    live_global_lists=self._live_global_lists,
                )
                layout.write(transfer)
        self._journal.add(None, global_edits.changes())
        self._journal.add(self._destination.id, destination_edits.changes())
        for source_id in summary.source_ids:
            self._journal.add(source_id, source_edits[source_id].changes())

    def _plan_images(self) -> None:
        images = self._catalog.images
        references = {reference for rewriter in self._rewriters for reference in rewriter.image_references}
        self._summary.images = images.missing_from(self._destination.id, references)
        if not all(map(images.find, references)):
            detail = "Some pasted images are no longer among Cursor's image files."
            self._catalog.report(unreadable(detail, "The chats go without them."))

    def _report_agent_host_folders(self) -> None:
        for chat_id in sorted(agent_host_chat_ids(self._catalog.store) & self._summary.families.keys()):
            detail = f"Cursor's agent host has a folder for the chat {chat_id}, which Carrel leaves as it is."
            hint = "The messages travel. Try in Cursor whether the chat can be continued."
            self._catalog.report(CarrelError("unsupported_layout", detail, hint))
