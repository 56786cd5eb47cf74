"""A workspace's rows as an export's records. The `import_*` modules go the other way."""

import json
import os
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, Select, select

from carrel import disk
from carrel.change.change_rows import ChangeRow
from carrel.change.content_reader import ContentReader, split_parts
from carrel.db.rows import first_row, row_from
from carrel.db.schema import (
    cases,
    changes,
    checkpoints,
    contents,
    deleted_sessions,
    messages,
    sessions,
    workspaces,
)
from carrel.maintenance.exports.content_index import ContentIndex
from carrel.maintenance.exports.records import (
    CaseRecord,
    ChangeRecord,
    CheckpointRecord,
    ContentRecord,
    MessageRecord,
    SessionRecord,
    StateRecord,
)
from carrel.maintenance.exports.spool import Extent, Spool

_ROWS_AT_ONCE = 200
_MESSAGES_AT_ONCE = 10  # each may have megabytes


class PrunedMeanwhileError(Exception):
    """Kept content that the snapshot lists has been deleted since."""


class _ContentRow(NamedTuple):
    digest: str
    parts: bytes | None
    data: bytes | None
    pack: str | None
    start: int
    size: int
    compressed: bool
    appends: int
    spare: bool


class WorkspaceRows:
    """Reads one workspace's rows, a few at a time, through a connection that sees one moment."""

    def __init__(self, connection: Connection, workspace_id: str) -> None:
        self._connection = connection
        self._id = workspace_id

    def last_change(self) -> int:
        query = select(workspaces.c.last_change).where(workspaces.c.id == self._id)
        last: int = self._connection.execute(query).scalar_one()
        return last

    def case(self) -> CaseRecord | None:
        query = select(cases, workspaces.c.external_id).join(workspaces).where(workspaces.c.id == self._id)
        row = self._connection.execute(query).first()
        if row is None:
            return None
        return CaseRecord(
            title=row.title,
            case_number=row.case_number,
            external_id=row.external_id,
            extra=json.loads(row.extra),
            created_at=row.created_at,
            updated_at=row.updated_at,
        )

    def sessions(self) -> Generator[SessionRecord, None, None]:
        query = select(sessions).where(sessions.c.workspace_id == self._id)
        for row in self._each(query.order_by(sessions.c.created_at, sessions.c.id)):
            yield SessionRecord(
                id=row.id,
                name=row.name,
                external_id=row.external_id,
                type=row.type,
                model=row.model,
                extra=json.loads(row.extra),
                created_at=row.created_at,
                updated_at=row.updated_at,
            )
        for row in self._each(select(deleted_sessions).where(deleted_sessions.c.workspace_id == self._id)):
            yield SessionRecord(id=row.id, name=row.title, deleted=True)

    def messages(self) -> Generator[MessageRecord, None, None]:
        query = select(messages).join(sessions).where(sessions.c.workspace_id == self._id)
        for row in self._each(query.order_by(messages.c.session_id, messages.c.position), _MESSAGES_AT_ONCE):
            yield MessageRecord(
                session=row.session_id,
                external_id=row.external_id,
                role=row.role,
                content=json.loads(row.content),
                metadata=json.loads(row.metadata),
                created_at=row.created_at,
            )

    def changes(self) -> Generator[ChangeRecord, None, None]:
        for stored in self._each(
            select(changes).where(changes.c.workspace_id == self._id).order_by(changes.c.id)
        ):
            row = row_from(ChangeRow, stored._asdict())
            yield ChangeRecord(
                id=row.id,
                batch=row.batch,
                action=row.action,
                at=row.at,
                path=os.fsdecode(row.path),
                before=StateRecord.of(row.before) if row.before else None,
                after=StateRecord.of(row.after) if row.after else None,
                author=row.user_name,
                session=row.session_id,
                implied=row.implied,
                move=stored.move,
                source=_decoded(row.source),
                destination=_decoded(row.destination),
                old_path=_decoded(row.old_path),
                revives=row.revives,
                back_to=row.back_to,
                reverses=json.loads(row.reverses or "[]"),
                script=stored.script,
            )

    def checkpoints(self) -> Generator[CheckpointRecord, None, None]:
        query = select(checkpoints).where(checkpoints.c.workspace_id == self._id)
        for row in self._each(query.order_by(checkpoints.c.created_at)):
            yield CheckpointRecord(
                name=row.name,
                manifest=row.manifest,
                last_change=row.change_id,
                automatic=row.automatic,
                author=row.user_name,
                session=row.session_id,
                created_at=row.created_at,
            )

    def copy_contents(self, reader: ContentReader, index: ContentIndex) -> int:
        """Add the kept content to `index`. Returns how much of it is lost."""
        missing = 0
        query = select(contents).where(reader.own).order_by(contents.c.pack, contents.c.start)
        for stored in self._each(query):
            row = row_from(_ContentRow, stored._asdict())
            is_named_by_etag = row.digest.startswith("s")  # revision 0003 found no content for it
            extent = None if is_named_by_etag else _copy_own_bytes(reader, row, index.spool)
            if extent is not None:
                record = ContentRecord(
                    digest=row.digest,
                    parts=split_parts(row.parts),
                    start=extent.start,
                    size=extent.size,
                    zstd=row.compressed,
                    appends=row.appends,
                    spare=row.spare,
                )
                index.add(record)
            elif not row.spare:  # nothing relies on a spare copy
                missing += 1
        return missing

    def _each(
        self, query: Select[*tuple[Any, ...]], at_once: int = _ROWS_AT_ONCE
    ) -> Iterator[Row[*tuple[Any, ...]]]:
        with self._connection.execute(query.execution_options(yield_per=at_once)) as result:
            yield from result


def _copy_own_bytes(reader: ContentReader, row: _ContentRow, spool: Spool) -> Extent | None:
    """Copy the bytes of a row of `contents`. None if they are lost, or were only a spare copy."""
    if row.pack is None:
        return spool.add([row.data or b""])
    try:
        fd = os.open(os.path.join(reader.folder, row.pack), os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        query = select(contents).where(reader.own, contents.c.digest == row.digest)
        with reader.store.db.read() as connection:
            now = first_row(_ContentRow, connection.execute(query))
        if now is not None and now.pack == row.pack:
            return None
        if now is None or (now.parts, now.size) != (row.parts, row.size):
            if row.spare:
                return None
            raise PrunedMeanwhileError from None
        return _copy_own_bytes(reader, now, spool)  # pruning has just moved it to another pack
    try:
        return spool.add(disk.read_chunks(fd, row.start, row.start + row.size))
    finally:
        os.close(fd)


def _decoded(path: bytes | None) -> str | None:
    return None if path is None else os.fsdecode(path)
