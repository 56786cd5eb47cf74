"""Staged uploads: files that are sent before their session exists.

`begin_upload` and `stage_upload` keep a file for a while. `start_session` then creates a session, and copies the
uploads that its `default_files` name into its workspace.
"""

import itertools
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import func, insert, select

from carrel import disk
from carrel.accounts.users import User
from carrel.cases.create_once import Remember, create_once
from carrel.cases.sessions import create_session
from carrel.change.idempotency import RequestKey
from carrel.change.plan import Plan
from carrel.change.plan_nodes import NewContent
from carrel.clock import now_ms, rfc3339
from carrel.db.database import Statement
from carrel.db.rows import all_rows, one_row
from carrel.db.schema import uploads
from carrel.db.stored_values import new_id
from carrel.errors import CarrelError
from carrel.files.states import State
from carrel.jail import Jail, Location, check_new_name
from carrel.jail.names import MAX_NAME_BYTES
from carrel.results.cases import Session, StartedSession, Upload
from carrel.store import Store
from carrel.workspaces.pending_uploads import PendingUpload

_HOUR_MS = 3_600_000
_MAX_EXTENSION_CHARS = 32


class _UploadRow(NamedTuple):
    id: str
    name: str
    size: int


class _StagedTotals(NamedTuple):
    files: int
    size: int | None


def begin_upload(store: Store, owner: User, name: str, size: int | None) -> PendingUpload:
    """Start an upload to stream into. Give its draft to `stage_upload` when it is whole."""
    check_new_name(name)
    with disk.open_folder(store.data.uploads) as folder:
        return PendingUpload(
            store, folder, owner.id, size, partial(_check_staging_limits, store, owner), 0o600
        )


def _check_staging_limits(store: Store, owner: User, bytes_under_way: int) -> None:
    query = select(func.count().label("files"), func.sum(uploads.c.size).label("size")).where(
        uploads.c.owner_id == owner.id, uploads.c.expires_at > now_ms()
    )
    with store.db.read() as connection:
        staged = one_row(_StagedTotals, connection.execute(query))
    max_bytes = store.settings.max_staged_bytes or 2 * store.settings.max_workspace_bytes
    max_files = store.settings.max_workspace_files
    if (staged.size or 0) + bytes_under_way > max_bytes or staged.files >= max_files:
        raise CarrelError(
            "quota_exceeded",
            f"Your staged uploads may hold {max_bytes:d} bytes, in {max_files} files.",
            "Wait for earlier ones to expire, or PUT the file to the workspace's `files` route.",
        )


def stage_upload(store: Store, owner: User, name: str, draft: disk.Draft) -> Upload:
    """Keep an upload that has arrived, for `upload_hours`."""
    upload_id = new_id("upload")
    expires_at = now_ms() + int(store.settings.upload_hours * _HOUR_MS)
    with store.db.write() as connection:
        row = {
            "id": upload_id,
            "owner_id": owner.id,
            "name": name,
            "size": draft.size,
            "expires_at": expires_at,
        }
        connection.execute(insert(uploads), row)
    # The row comes first, so that the upload never stops counting against the limit. A row with no file is skipped.
    draft.publish(upload_id)
    return Upload(id=upload_id, name=name, size=draft.size, expires_at=rfc3339(expires_at))


def start_session(
    store: Store, owner: User, default_files: Sequence[str], key: RequestKey | None = None, **fields: Any
) -> tuple[StartedSession, bool]:
    """Create a session with the uploads `default_files` in its workspace: both, or neither.

    Returns the session, and whether it is new. `fields` are as for `create_session`.
    """
    wanted = list(dict.fromkeys(default_files))
    paths_by_id: dict[str, str] = {}
    first_files = partial(_copy_uploads, owner, wanted, paths_by_id) if wanted else None

    def with_files(session: Session) -> StartedSession:
        skipped = [upload_id for upload_id in wanted if upload_id not in paths_by_id]
        return StartedSession(**session, files=list(paths_by_id.values()), skipped_files=skipped)

    def create(remember: Remember | None) -> tuple[StartedSession, bool]:
        def remember_with_files(session: Session) -> list[Statement]:
            return remember(with_files(session)) if remember else []

        session, created = create_session(
            store,
            owner,
            first_files=first_files,
            remember=remember_with_files if remember else None,
            **fields,
        )
        if created:
            return with_files(session), True
        return StartedSession(**session, files=[], skipped_files=[]), False

    return create_once(store, owner, key, create)


def _copy_uploads(owner: User, ids: list[str], paths_by_id: dict[str, str], plan: Plan) -> None:
    """Plan a copy of each upload, and note its path in `paths_by_id`. The uploads stay staged for other sessions."""
    store = plan.recorder.store
    rows = _available_uploads(store, owner, ids)
    plan.admit(sum(row.size for row in rows), len(rows))
    for row in rows:
        with _free_location(plan.view, row.name) as location:
            content = NewContent(partial(_pieces_of, store.data.uploads / row.id))
            plan.put(location.path, State("file", size=row.size), content)
            paths_by_id[row.id] = location.path


def _available_uploads(store: Store, owner: User, ids: list[str]) -> list[_UploadRow]:
    """Those of these uploads that are the owner's and are still there, in the order of `ids`."""
    possible_ids = [upload_id for upload_id in ids if upload_id.isprintable()]
    query = select(uploads).where(
        uploads.c.owner_id == owner.id, uploads.c.expires_at > now_ms(), uploads.c.id.in_(possible_ids)
    )
    with store.db.read() as connection:
        rows = all_rows(_UploadRow, connection.execute(query))
    available = [row for row in rows if (store.data.uploads / row.id).is_file()]
    return sorted(available, key=lambda row: ids.index(row.id))


def _pieces_of(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as file:
        yield from disk.read_chunks(file.fileno())


def _free_location(jail: Jail, name: str) -> Location:
    """The place for a new file in the workspace's root: its name, with a number if that is taken."""
    for candidate in _names_to_try(name):
        location = jail.verbatim().locate(candidate, follow=False)
        if location.kind is None:
            break
        location.close()
    return location


def _names_to_try(name: str) -> Iterator[str]:
    """`a.txt`, `a (2).txt`, `a (3).txt` and so on, each cut to the longest name that is allowed."""
    yield name
    stem, extension = os.path.splitext(name)
    for number in itertools.count(2):
        ending = f" ({number}){extension[:_MAX_EXTENSION_CHARS]}"
        stem_bytes = MAX_NAME_BYTES - len(ending.encode())
        yield stem.encode()[:stem_bytes].decode(errors="ignore") + ending
