"""What a move or copy will change, written into its journal. Cursor's files are only read here."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from uuid import uuid4

from carrel.cursor.catalog import Catalog, read_lists
from carrel.cursor.chats import Chat, FoundList
from carrel.cursor.json_values import as_object, parse
from carrel.cursor.layouts import LAYOUTS
from carrel.cursor.layouts.interface import Layout, Standing, Transfer, Traveller
from carrel.cursor.lookup import chats_in, deleted
from carrel.cursor.migration.database_locks import Databases
from carrel.cursor.migration.journal import RowJournal
from carrel.cursor.migration.rewrite import Rewriter
from carrel.cursor.results import ChatNotUnderstood, Outcome, problem
from carrel.cursor.storage import records
from carrel.cursor.storage.bubbles import is_unreadable
from carrel.cursor.storage.conversations import UNREADABLE
from carrel.cursor.storage.database import CONTENT, ITEMS, StateDb
from carrel.cursor.storage.pending_edits import Edits, RowChange
from carrel.cursor.storage.store import StoredWorkspace, host_sessions
from carrel.cursor.workspace_labels import labels
from carrel.errors import CarrelError


def live_lists(database: StateDb) -> list[str]:
    """The names of the lists of headers that Cursor reads in this database."""
    found, faults = read_lists(database)
    if faults:
        raise faults[0]
    return _live(found)


def _live(found: Iterable[FoundList]) -> list[str]:
    return [
        chats.name for layout, _, chats in found if chats.standing is Standing.LIVE and not layout.content
    ]


class Planner:
    def __init__(
        self, catalog: Catalog, databases: Databases, journal: RowJournal, destination: StoredWorkspace
    ) -> None:
        self._catalog = catalog
        self._databases = databases
        self._journal = journal
        self._summary = journal.summary
        self._destination = destination
        self._moving = journal.summary.mode == "move"
        self._live_globally = _live(found for found in catalog.lists if found.workspace_id is None)
        self._kinds = catalog.conversations.kinds
        self._labels = labels(catalog)
        self._summary.target_label = self._labels[destination.id]
        self._rewriters: list[Rewriter] = []
        self._travellers: dict[Layout | None, list[Traveller]] = {}  # by the layout that holds their messages
        self._source_ids: set[str] = set()

    def plan(self, chats: dict[str, Chat | CarrelError]) -> None:
        families = {key: self._catalog.family(chat) for key, chat in chats.items() if isinstance(chat, Chat)}
        carriers: dict[Chat, str] = {}
        for key, family in sorted(families.items(), key=lambda pair: -len(pair[1])):
            families[key] = [] if family[0] in carriers else [chat for chat in family if chat not in carriers]
            carriers |= dict.fromkeys(families[key], key)
        new_ids: dict[Chat, str] = {}
        errors = {key: chat for key, chat in chats.items() if isinstance(chat, CarrelError)}
        for key, family in families.items():
            try:
                new_ids |= self._plan_family(family) if family else {}
            except CarrelError as error:
                if error.code == "database_locked":
                    raise
                errors[key] = error
        for key, chat in chats.items():
            failure = errors.get(carriers[chat] if isinstance(chat, Chat) else key)
            new_id = new_ids.get(chat) if isinstance(chat, Chat) and not self._moving else None
            self._summary.results.append(outcome(key, new_id, failure))
        self._plan_lists()
        self._plan_images()
        self._report_host_sessions()

    def _plan_family(self, family: list[Chat]) -> dict[Chat, str]:
        head = family[0]
        if head.is_deleted:
            raise deleted(head, "It stays deleted. Its transcript can be exported by its id.")
        self._catalog.report_faults(family)
        if fault := next((chat.fault for chat in family if chat.fault), None):
            raise fault
        family = [head, *(chat for chat in family[1:] if not chat.fixed)]
        source_ids = {w for chat in family for w in chat.mentioned_in}
        source_ids |= {home.id for home in head.homes if self._has_database(home)}
        source_ids.discard(self._destination.id)
        self._refuse(head, source_ids)
        recorded = [chat for chat in family if not chat.holder and self._has_record(chat)]
        new_ids = {chat: chat.stored_id if self._moving else _new_id(chat.stored_id) for chat in family}
        by_stored_id = {member.stored_id: new_id for member, new_id in new_ids.items()}
        rewriter = Rewriter(head.workspace, self._destination, by_stored_id)
        if not head.holder:
            rows = (change for chat in family for change in self._own_rows(chat.id, new_ids[chat], rewriter))
            self._journal.add(None, rows, owner=head.id)
        home_id = head.workspace.id if head.workspace else None
        for chat in family:
            known = chat.header | {"composerId": chat.stored_id}
            header = rewriter(known) if chat is head or chat.listed else None
            traveller = Traveller(chat.stored_id, new_ids[chat], home_id, header, rewriter, chat is not head)
            self._travellers.setdefault(head.holder.layout if head.holder else None, []).append(traveller)
        self._source_ids |= source_ids
        self._rewriters.append(rewriter)
        self._summary.names[head.id] = head.name
        self._summary.origins |= {home_id: self._labels[home_id]} if home_id else {}
        self._summary.families[head.id] = list(new_ids.values())
        self._summary.recorded += [new_ids[chat] for chat in recorded]
        return new_ids

    def _refuse(self, chat: Chat, source_ids: set[str]) -> None:
        cannot = f"Carrel cannot {self._summary.mode} the chat {chat.id}"
        if chat.fixed:
            raise CarrelError(
                "unsupported_layout", f"{cannot}: {chat.fixed}.", "Export or import it instead."
            )
        if parent := self._catalog.parent_of(chat):
            detail = f"{cannot} alone: it is a subagent."
            raise CarrelError("invalid_argument", detail, f"It travels with its parent, {parent.id}.")
        for source_id in source_ids:
            if fault := self._catalog.faults.get(source_id):
                raise fault
        if chat.holder and self._moving and self._is_taken(chat):
            detail = f"{cannot}: the destination has another chat with its id."
            raise CarrelError("already_exists", detail, "Copy it instead, which gives it a new id.")
        only_transcript = chat.id in self._catalog.transcripts and chat.id not in self._catalog.recorded
        if only_transcript and not self._moving:
            detail = f"{cannot}: its messages exist only in a transcript."
            raise CarrelError("unsupported_layout", detail, "Move, export or import it instead.")

    def _has_database(self, workspace: StoredWorkspace) -> bool:
        return workspace.on_disk and self._catalog.store.database(workspace.id).exists()

    def _is_taken(self, chat: Chat) -> bool:
        there = chats_in(self._catalog, [self._destination])
        arriving = (traveller.id for group in self._travellers.values() for traveller in group)
        return chat.stored_id in {*(other.stored_id for other in there), *arriving}

    def _has_record(self, chat: Chat) -> bool:
        """A chat with a broken record can move as it is. In a copy, that record could not be renamed."""
        try:
            return records.read(self._catalog.shared, chat.id) is not None
        except CarrelError as error:
            if self._moving:
                return False
            raise records.broken(error.detail, "Move or export the chat instead.") from error

    def _own_rows(self, old_id: str, new_id: str, rewriter: Rewriter) -> Iterator[RowChange]:
        database = self._catalog.shared
        for kind, tail in records.own_keys(database, self._kinds, old_id):
            key, new_tail = kind + old_id + tail, rewriter.key_tail(tail)
            if new_tail != tail and database.row(CONTENT, "key", kind + old_id + new_tail):
                new_tail = tail  # the chat has a row for the new file already
            row, new_key = database.row(CONTENT, "key", key), kind + new_id + new_tail
            assert row
            if kind == records.BUBBLE and is_unreadable(as_object(parse(row["value"]))):
                raise ChatNotUnderstood(old_id, UNREADABLE)
            try:
                value = row["value"] if kind in records.VERBATIM else rewriter.stored(row["value"])
            except RecursionError:
                raise records.broken_row(key, "is nested too deeply") from None
            if kind == records.RECORD and self._live_globally:
                value = rewriter.stamped(value)
            after = row | {"key": new_key, "value": value}
            if new_key != key:
                yield RowChange(CONTENT, "key", new_key, None, after)
            if self._moving and after != row:
                yield RowChange(CONTENT, "key", key, row, after if new_key == key else None)

    def _plan_images(self) -> None:
        images, wanted = self._catalog.images, {image for r in self._rewriters for image in r.images}
        self._summary.images = images.lacking_in(self._destination.id, wanted)
        if not all(map(images.find, wanted)):
            detail = "Some pasted images are no longer among Cursor's image files."
            self._catalog.report(records.broken(detail, "The chats go without them."))

    def _report_host_sessions(self) -> None:
        for chat_id in sorted(host_sessions(self._catalog.store) & self._summary.families.keys()):
            detail = f"Cursor's agent host has a folder for the chat {chat_id}, which Carrel leaves as it is."
            hint = "The messages travel. Try in Cursor whether the chat can be continued."
            self._catalog.report(CarrelError("unsupported_layout", detail, hint))

    def _plan_lists(self) -> None:
        if not self._travellers:
            return
        edits = {
            key: Edits(self._databases[key])
            for key in (None, self._destination.id, *sorted(self._source_ids))
        }
        target = edits[self._destination.id]
        if ITEMS not in target.database.tables:
            raise target.database.not_understood(f"The table {ITEMS}", "is missing")
        self._summary.source_ids = sorted(self._source_ids) if self._moving else []
        self._summary.layouts = {key: live_lists(edits[key].database) for key in self._summary.source_ids}
        self._summary.layouts[""] = self._live_globally
        sources = {key: edits[key] for key in sorted(self._source_ids)}
        transfer = Transfer(
            self._moving, [], self._destination, edits[None], target, sources, self._live_globally
        )
        for layout in LAYOUTS:
            if travellers := self._travellers.get(layout if layout.content else None):
                layout.write(replace(transfer, travellers=travellers))
        for key in (None, self._destination.id, *self._summary.source_ids):
            self._journal.add(key, edits[key].changes())


def outcome(session_id: str, new_id: str | None, error: CarrelError | None) -> Outcome:
    return {
        "session_id": session_id,
        "new_session_id": new_id,
        "ok": error is None,
        "error": problem(error) if error else None,
    }


def _new_id(old_id: str) -> str:
    """Cursor knows some subagents by the start of their id."""
    return ("task-" if old_id.startswith("task-") else "") + str(uuid4())
