"""Making a new case or lone session of an export, which any user may send and nobody vouches for.

`import_export` checks the declared sizes against the quota, and unpacks into a draft. It then checks every record,
inserts the rows where nobody sees them (`hidden_rows.py`), and reveals them in one short commit. No id, pack or folder
of the export's is used, so it can name nothing that is here already. A refusal deletes the draft and the hidden rows,
and after a kill the clean-up does.
"""

import hashlib
import io
import logging
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import islice
from typing import IO

from sqlalchemy import Connection, select

from carrel import audit, disk_reserve
from carrel.accounts.tokens import Caller
from carrel.accounts.users import User
from carrel.cases.cases import uncommitted_case
from carrel.cases.create_once import Remember, create_once
from carrel.cases.sessions import uncommitted_session
from carrel.change.content_reader import ContentReader
from carrel.change.idempotency import RequestKey
from carrel.change.quota import Usage
from carrel.container import ContainerReader, Member
from carrel.db.database import execute_statements
from carrel.db.schema import (
    cases,
    changes,
    checkpoints,
    contents,
    deleted_sessions,
    inventories,
    messages,
    sessions,
    users,
)
from carrel.db.stored_values import new_id
from carrel.errors import CarrelError
from carrel.files.versions import as_digest
from carrel.maintenance.exports import hidden_rows, quota, records
from carrel.maintenance.exports.content_index import ContentIndex
from carrel.maintenance.exports.import_content import content_rows, index_content
from carrel.maintenance.exports.import_files import ImportedFiles
from carrel.maintenance.exports.import_history import ImportedHistory
from carrel.maintenance.exports.import_sessions import ImportedSessions
from carrel.maintenance.exports.records import R, Sizes, Summary, damaged
from carrel.maintenance.exports.spool import Extent, Spool
from carrel.maintenance.exports.staged_rows import StagedRows
from carrel.results.exports import NOT_CARRIED, ImportedCase, ImportedSession, ImportReport
from carrel.results.files import Skipped
from carrel.settings import MIB, Settings
from carrel.store import Store
from carrel.workspaces import new_workspace
from carrel.workspaces.case_folder import slug
from carrel.workspaces.tree_copy import TreeWriter

log = logging.getLogger("carrel.exports")

_LONGEST_SUMMARY_BYTES = 64 * MIB
_MOST_SKIPPED_TOLD = 1000


def import_export(
    store: Store, caller: Caller, file: IO[bytes], remember: Remember | None = None
) -> ImportedCase | ImportedSession:
    """Import the export that `file` holds from its present position on, for the caller. It is only read forwards."""
    owner = require_importer(caller)
    reader = ContainerReader(file, records.KIND, links=True)
    sizes = _admitted_sizes(store.settings, reader)
    members = iter(reader)
    summary_bytes = reader.read_bytes(_next_part(members, records.SUMMARY), _LONGEST_SUMMARY_BYTES)
    summary = records.parse(Summary, summary_bytes, records.SUMMARY)
    with _Import(store, owner, sizes, summary) as work:
        work.unpack(members)
        imported = work.commit(remember)
    audit.note_workspace(owner.id, work.workspace_id)
    log.info("imported", extra={"fields": {"user": owner.name, "workspace": work.workspace_id}})
    return imported


def require_importer(caller: Caller) -> User:
    """The user whom an import would belong to. An agent's or a read-only token is refused."""
    caller.require_writable()
    return caller.require_user()


class IncomingExport(Spool):
    """An export that is still arriving. One that is past the quota is refused at its first piece."""

    def __init__(self, store: Store, caller: Caller, key: RequestKey | None = None) -> None:
        require_importer(caller)
        super().__init__(store)
        self._store = store
        self._key = key
        self._hash = hashlib.sha256()
        self._most_bytes: int | None = None

    def write(self, data: bytes) -> None:
        """Add the next piece. The first must have the export's header, as its first 64 KiB do."""
        if self._most_bytes is None:
            settings = self._store.settings
            sizes = _admitted_sizes(settings, ContainerReader(io.BytesIO(data), records.KIND))
            self._most_bytes = quota.longest_stream(settings, sizes)
        if self.size + len(data) > self._most_bytes:
            raise damaged("it holds more than its header says")
        self.add([data])
        if self._key:
            self._hash.update(data)

    def finish(self, caller: Caller) -> ImportedCase | ImportedSession:
        """Import what has arrived, unless the request's key has imported it before."""

        def create(remember: Remember | None) -> tuple[ImportedCase | ImportedSession, bool]:
            self.file.seek(0)
            return import_export(self._store, caller, self.file, remember), True

        if self._key:
            self._key.body_digest = as_digest(self._hash)
        imported, _ = create_once(self._store, require_importer(caller), self._key, create)
        return imported


class _Import(ExitStack):
    """One import under way. Within a `with`, `unpack` and then `commit`."""

    def __init__(self, store: Store, owner: User, sizes: Sizes, summary: Summary) -> None:
        super().__init__()
        self._store = store
        self._owner = owner
        self._sizes = sizes
        self._summary = summary
        self._folder = _new_folder(summary)
        self._parts: dict[str, Extent] = {}
        self.workspace_id = new_workspace.workspace_id_for(self._folder)
        self._sessions = ImportedSessions(store.settings, owner, self.workspace_id, summary.case)

    def unpack(self, members: Iterator[Member]) -> None:
        """Read the export to its end, where its checksum is. The records go into a spool, the files into the draft."""
        settings = self._store.settings
        draft = self.enter_context(new_workspace.drafting(self._store, self._folder))
        disk_reserve.require_room(str(draft), self._sizes.bytes)
        self._spool = self.enter_context(Spool(self._store))
        most_bytes_read = quota.most_bytes_of_versions(settings, self._sizes)
        self._index = self.enter_context(closing(ContentIndex(self._spool, most_bytes_read)))
        for name in records.PARTS:
            member = _next_part(members, name)
            if member.size != self._sizes.parts[name]:
                raise damaged(f"{name} has another size than its header says")
            self._parts[name] = self._spool.add(member.chunks)
        with TreeWriter(draft, sync_each=False) as writer:
            files = ImportedFiles(settings, writer, self._sizes, self._index)
            for member in members:
                files.add(member)
            files.finish()

    def commit(self, remember: Remember | None) -> ImportedCase | ImportedSession:
        """Check the records, write the packs, and make the workspace."""
        store = self._store
        owner = self._owner
        sizes = self._sizes
        rows = StagedRows(self.enter_context(Spool(store)))
        history = self._stage(rows)
        skipped = list(islice(self._records(records.SkippedRecord, records.SKIPPED), _MOST_SKIPPED_TOLD))

        self.callback(self._erase_if_unfinished)
        usage = Usage(sizes.bytes, sizes.files, sizes.folders)
        hidden_rows.begin(store, owner, self._folder, usage, self._summary.last_change)
        rows.insert(store.db)
        new_workspace.move_into_place(store, self._folder)
        with store.db.write() as connection:
            # With the owner's row held, two imports cannot both find an external id free.
            connection.execute(
                select(users.c.id).where(users.c.id == owner.id).with_for_update(key_share=True)
            )
            hidden_rows.reveal(connection, owner, self._folder)
            self._sessions.reveal(connection)
            report = ImportReport(
                not_carried=list(NOT_CARRIED),
                notes=self._summary.notes + self._sessions.notes + history.notes,
                skipped=[Skipped(path=record.path, reason=record.reason) for record in skipped],
                session_ids=self._sessions.new_ids,
            )
            imported = self._describe(connection, report)
            if remember:
                execute_statements(connection, remember(imported))
        return imported

    def _stage(self, rows: StagedRows) -> ImportedHistory:
        """Check every record and stage its row."""
        store = self._store
        summary = self._summary
        imported = self._sessions
        session_records = partial(self._records, records.SessionRecord, records.SESSIONS)
        content = self._records(records.ContentRecord, records.CONTENT)
        index_content(self._index, content, self._parts[records.CONTENT_BYTES])
        quota.require_content_fits(store.settings, self._index)
        imported.number(session_records())
        if summary.case:
            rows.add(cases, [imported.case_row(summary.case)])
        rows.add(messages, imported.message_rows(self._records(records.MessageRecord, records.MESSAGES)))
        rows.add(sessions, imported.session_rows(session_records()))
        rows.add(deleted_sessions, imported.deleted_session_rows(session_records()))
        history = ImportedHistory(store, self._owner, self.workspace_id, summary, imported, self._index)
        rows.add(changes, history.change_rows(self._records(records.ChangeRecord, records.CHANGES)))
        rows.add(
            checkpoints, history.checkpoint_rows(self._records(records.CheckpointRecord, records.CHECKPOINTS))
        )
        rows.add(inventories, [history.inventory_row(self._records(records.PathRecord, records.INVENTORY))])
        rows.add(contents, content_rows(self._index, ContentReader(store, self.workspace_id)))
        return history

    def _describe(self, connection: Connection, report: ImportReport) -> ImportedCase | ImportedSession:
        if case_id := self._sessions.case_id:
            return ImportedCase(**uncommitted_case(self._store, connection, case_id), **report)
        [session_id] = self._sessions.new_ids.values()
        return ImportedSession(**uncommitted_session(self._store, connection, session_id), **report)

    def _erase_if_unfinished(self) -> None:
        with suppress(CarrelError):  # the clean-up tries again
            hidden_rows.erase_if_hidden(self._store, self.workspace_id)

    def _records(self, kind: type[R], part: str) -> Iterator[R]:
        return self._spool.records(kind, self._parts[part], part)


def _admitted_sizes(settings: Settings, reader: ContainerReader) -> Sizes:
    """The sizes that an export declares, unless they are past the quota."""
    if reader.about["format"] < 1:
        raise damaged("no release has its format")
    sizes = records.checked(Sizes, reader.about.get("sizes"), "its header")
    quota.require_fit(settings, sizes)
    return sizes


def _next_part(members: Iterator[Member], name: str) -> Member:
    member = next(members, None)
    if member is None or member.name != name or member.type != "file":
        raise damaged(f"{name} is missing")
    return member


def _new_folder(summary: Summary) -> str:
    """The new folder's name. All after its first hyphen is unique, since the workspace's id is made of that."""
    start = slug(summary.case.title).replace("-", "_") if summary.case else "session"
    _, _, unique_part = new_id("import").partition("_")
    return f"{start}-{unique_part.replace('_', '-')}"
