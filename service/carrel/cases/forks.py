"""Forking: making a new lone session that starts with a copy of a workspace's files and a session's messages.

The source is locked only while its files are copied (`workspaces/fork_copy.py`). Syncing them and committing the new
rows come afterwards.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, insert, select

from carrel import audit, documents
from carrel.cases.create_once import Remember, create_once, find_or_create
from carrel.cases.messages import copy_messages
from carrel.cases.sessions import get_session, session_by_external_id, uncommitted_session
from carrel.change.idempotency import RequestKey
from carrel.clock import now_ms
from carrel.db.database import execute_statements
from carrel.db.rows import first_row
from carrel.db.schema import messages, sessions, workspaces
from carrel.db.stored_values import check_label, new_id
from carrel.errors import CarrelError
from carrel.files.manifests import Manifest
from carrel.history.checkpoint_rows import find_checkpoint, read_manifest
from carrel.results.cases import Fork
from carrel.results.files import Skipped
from carrel.workspaces import new_workspace
from carrel.workspaces.access import Workspace, no_such, open_to
from carrel.workspaces.fork_copy import ForkCopy
from carrel.workspaces.limits import inherit_limits
from carrel.workspaces.references import copy_references


class _ForkPoint(NamedTuple):
    """What a fork starts from."""

    checkpoint: Manifest | None
    """None for the files as they are."""
    last_message: int
    """The position of the last message to copy, or 0 for none."""


class _SourceRow(NamedTuple):
    """What a fork takes from its source's row."""

    id: str
    name: str | None
    type: str | None
    model: str | None
    extra: str


def fork_session(
    source: Workspace,
    *,
    checkpoint_id: str | None = None,
    message_id: str | None = None,
    name: str | None = None,
    external_id: str | None = None,
    key: RequestKey | None = None,
) -> tuple[Fork, bool]:
    """Fork a session, with its files as they are or as at a checkpoint, and its messages up to `message_id`.

    Returns the fork, and whether it is new. The `external_id` of an earlier fork of this session gives that one.
    """
    owner = source.caller.require_user()
    source.caller.require_writable()
    check_label("name", name)
    check_label("external_id", external_id, required=external_id is not None)

    def read_point() -> _ForkPoint:
        last_message = _position_of(source, message_id)
        if checkpoint_id is None:
            return _ForkPoint(None, last_message)
        checkpoint = read_manifest(source, find_checkpoint(source, checkpoint_id))
        return _ForkPoint(checkpoint, last_message)

    def create(remember: Remember | None) -> tuple[Fork, bool]:
        return find_or_create(
            lambda: _earlier_fork(source, external_id),
            lambda: _fork(source, read_point, name, external_id, remember),
        )

    return create_once(source.store, owner, key, create)


def fork_checkpoint(source: Workspace, checkpoint_id: str, name: str | None) -> Fork:
    """Fork the files at a checkpoint and, if `source` is a session, the messages that it had by then."""
    source.caller.require_user()
    source.caller.require_writable()
    check_label("name", name)

    def read_point() -> _ForkPoint:
        row = find_checkpoint(source, checkpoint_id)
        checkpoint = read_manifest(source, row)
        last_message = _last_position(source, messages.c.created_at <= row.created_at)
        return _ForkPoint(checkpoint, last_message or 0)

    return _fork(source, read_point, name, external_id=None)


def _earlier_fork(source: Workspace, external_id: str | None) -> Fork | None:
    """The caller's fork of this session that has this `external_id`. If another session has it, that is refused."""
    session = session_by_external_id(source.store, source.caller.user, external_id)
    if session is None:
        return None
    if session["forked_from"] != source.session_id:
        raise CarrelError(
            "already_exists",
            "That `external_id` belongs to a session which is no fork of this one. No fork was made.",
            "Give the fork an `external_id` of its own.",
            for_programs=True,
            argument="external_id",
        )
    return Fork(**session, skipped=[])


def _fork(
    source: Workspace,
    read_point: Callable[[], _ForkPoint],
    name: str | None,
    external_id: str | None,
    remember: Remember | None = None,
) -> Fork:
    """Make the fork. `read_point` is called under the source's lock, so that files and messages belong together."""
    store = source.store
    owner = source.caller.user
    now = now_ms()
    session_id = new_id("session", now)
    folder = new_workspace.lone_session_folder(session_id)
    root = store.root_of(folder)
    skipped: list[Skipped] = []

    def add_rows(connection: Connection, workspace_id: str) -> None:
        inherit_limits(connection, source.id, workspace_id)
        row: dict[str, Any] = {
            "id": session_id,
            "owner_id": owner.id,
            "workspace_id": workspace_id,
            "name": name,
            "external_id": external_id,
            "extra": "{}",
            "created_at": now,
            "updated_at": now,
        }
        skipped.extend(copy.skipped + copy_references(connection, source, workspace_id))
        if source.session_id is None:  # a case's files, with no session
            connection.execute(insert(sessions), row)
            return
        original = _hold_source_row(connection, source)
        row.update(type=original.type, model=original.model, extra=original.extra, forked_from=original.id)
        if name is None:
            row["name"] = original.name
        connection.execute(insert(sessions), row)
        target = replace(source, id=workspace_id, session_id=session_id)
        copy_messages(connection, original.id, point.last_message, target)
        if remember:
            fork = Fork(**uncommitted_session(store, connection, session_id), skipped=skipped)
            execute_statements(connection, remember(fork))

    with ExitStack() as stack:
        with source.locked():
            source.require_access()  # it may have gone to the trash just now
            point = read_point()
            draft = stack.enter_context(new_workspace.drafting(store, folder))
            copy = stack.enter_context(ForkCopy(source, str(draft), root))
            if point.checkpoint is None:
                copy.copy_present_files()
            else:
                copy.copy_checkpoint(point.checkpoint)
        source.release_lock_early()
        manifest = copy.finish()
        new_workspace.publish(store, owner, folder, manifest, add_rows)
    audit.note_reads(path for path, item in manifest.items() if item.state.kind == "file")
    digests = {item.state.digest for item in manifest.values()}
    documents.share_cache(store.settings, source.root, root, digests)
    return Fork(**get_session(replace(source, session_id=session_id)), skipped=skipped)


def _last_position(source: Workspace, *conditions: ColumnElement[bool]) -> int | None:
    """The position of the source's last message that meets the conditions."""
    query = select(func.max(messages.c.position)).where(
        messages.c.session_id == source.session_id, *conditions
    )
    with source.store.db.read() as connection:
        position: int | None = connection.scalar(query)
    return position


def _position_of(source: Workspace, message_id: str | None) -> int:
    """The position of this message or, with none named, of the last one."""
    if message_id is None:
        return _last_position(source) or 0
    position = None
    if message_id.isprintable():  # every id is, and the database might refuse another
        position = _last_position(source, messages.c.id == message_id)
    if position is None:
        raise CarrelError(
            "not_found",
            "This session has no such message.",
            "Give the `id` of one of the session's own messages.",
            for_programs=True,
            argument="message_id",
        )
    return position


def _hold_source_row(connection: Connection, source: Workspace) -> _SourceRow:
    """Lock the source's row, so that its messages stay as they are. The caller may have lost access meanwhile."""
    query = (
        select(sessions)
        .join(workspaces)
        .where(sessions.c.id == source.session_id, open_to(source.caller.user.id))
    )
    row = first_row(_SourceRow, connection.execute(query.with_for_update(of=sessions)))
    if row is None:
        raise no_such("session")
    return row
