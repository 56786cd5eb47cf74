"""Files that are staged before their session exists, and land in its workspace as `default_files`."""

import itertools
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import func, insert, select

from carrel import disk
from carrel.accounts.users import User
from carrel.cases.create_once import Remember, create_once
from carrel.cases.sessions import create_session
from carrel.change.idempotency import RequestKey
from carrel.change.plan import Plan
from carrel.change.plan_nodes import Content
from carrel.clock import now_ms, rfc3339
from carrel.db.database import Statement
from carrel.db.schema import uploads
from carrel.db.stored_values import new_id
from carrel.errors import CarrelError
from carrel.files.states import State
from carrel.jail import Jail, Location, check_new_name
from carrel.jail.names import MAX_NAME_BYTES
from carrel.results.cases import Session, StartedSession, Upload
from carrel.store import Store
from carrel.workspaces.pending_uploads import Incoming


def begin_upload(store: Store, owner: User, name: str, size: int | None) -> Incoming:
    """A draft to stream into, and then to give to `stage_upload`."""
    check_new_name(name)
    with disk.open_folder(store.data.uploads) as folder:
        return Incoming(store, folder, owner.id, size, partial(_admit, store, owner), 0o600)


def _admit(store: Store, owner: User, under_way: int) -> None:
    staged = select(func.count(), func.sum(uploads.c.size)).where(
        uploads.c.owner_id == owner.id, uploads.c.expires_at > now_ms()
    )
    with store.db.read() as connection:
        files, size = connection.execute(staged).one()
    most_bytes = store.settings.max_staged_bytes or 2 * store.settings.max_workspace_bytes
    if (size or 0) + under_way > most_bytes or files >= store.settings.max_workspace_files:
        raise CarrelError(
            "quota_exceeded",
            f"Your staged uploads may hold {most_bytes:d} bytes, in {store.settings.max_workspace_files} files.",
            "Wait for earlier ones to expire, or PUT the file to the workspace's `files` route.",
        )


def stage_upload(store: Store, owner: User, name: str, draft: disk.Draft) -> Upload:
    upload_id, expires_at = new_id("upload"), now_ms() + int(store.settings.upload_hours * 3_600_000)
    with store.db.write() as connection:
        row = {
            "id": upload_id,
            "owner_id": owner.id,
            "name": name,
            "size": draft.size,
            "expires_at": expires_at,
        }
        connection.execute(insert(uploads), row)
    draft.publish(upload_id)  # second, so that it counts all the while. A row with no file is skipped
    return Upload(id=upload_id, name=name, size=draft.size, expires_at=rfc3339(expires_at))


def start_session(
    store: Store, owner: User, default_files: Sequence[str], key: RequestKey | None = None, **fields: Any
) -> tuple[StartedSession, bool]:
    """`create_session`, with the uploads in a new session's workspace: both, or neither."""
    wanted = list(dict.fromkeys(default_files))
    landed: dict[str, str] = {}
    first_files = partial(_land, owner, wanted, landed) if wanted else None

    def with_files(session: Session) -> StartedSession:
        skipped = [upload_id for upload_id in wanted if upload_id not in landed]
        return StartedSession(**session, files=list(landed.values()), skipped_files=skipped)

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


def _land(owner: User, ids: list[str], landed: dict[str, str], plan: Plan) -> None:
    """Copy the uploads, which stay staged for other sessions. `landed` gets the path of each."""
    store = plan.journal.store
    mine = uploads.c.owner_id == owner.id, uploads.c.expires_at > now_ms()
    with store.db.read() as connection:
        query = select(uploads).where(*mine, uploads.c.id.in_(list(filter(str.isprintable, ids))))
        rows = [row for row in connection.execute(query) if (store.data.uploads / row.id).is_file()]
    plan.admit(sum(row.size for row in rows), len(rows))
    for row in sorted(rows, key=lambda row: ids.index(row.id)):
        with _free_location(plan.view, row.name) as location:
            content = Content(partial(_pieces_of, store.data.uploads / row.id))
            plan.put(location.path, State("file", size=row.size), content)
            landed[row.id] = location.path


def _pieces_of(path: Path) -> Iterator[bytes]:
    with open(path, "rb") as file:
        yield from disk.read_chunks(file.fileno())


def _free_location(jail: Jail, name: str) -> Location:
    for candidate in _numbered(name):
        location = jail.verbatim().locate(candidate, follow=False)
        if location.kind is None:
            break
        location.close()
    return location


def _numbered(name: str) -> Iterator[str]:
    yield name
    stem, extension = os.path.splitext(name)
    for number in itertools.count(2):
        ending = f" ({number}){extension[:32]}"
        yield stem.encode()[: MAX_NAME_BYTES - len(ending.encode())].decode(errors="ignore") + ending
