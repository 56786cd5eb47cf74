"""Forks: a new lone session that starts with a copy of another's files and messages."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, insert, select

from carrel import documents
from carrel.cases.create_once import Remember, create_once
from carrel.cases.messages import copy_messages
from carrel.cases.sessions import get_session, session_by_external_id, uncommitted_session
from carrel.change.idempotency import RequestKey
from carrel.clock import now_ms
from carrel.db.database import execute_statements
from carrel.db.schema import messages, sessions, workspaces
from carrel.db.stored_values import check_label, new_id
from carrel.errors import CarrelError
from carrel.history.checkpoints import manifest_of
from carrel.results.cases import Fork
from carrel.workspaces import new_workspace
from carrel.workspaces.access import Workspace, no_such, open_to
from carrel.workspaces.copy_files import Copy


def fork_session(
    source: Workspace,
    *,
    checkpoint_id: str | None = None,
    message_id: str | None = None,
    name: str | None = None,
    external_id: str | None = None,
    key: RequestKey | None = None,
) -> tuple[Fork, bool]:
    """The fork, and whether it is new: the `external_id` of an earlier fork of this session gives that one."""
    owner = source.caller.require_user()
    source.caller.require_writable()
    check_label("name", name)
    check_label("external_id", external_id, required=external_id is not None)
    create = partial(_fork_or_find, source, checkpoint_id, message_id, name, external_id)
    return create_once(source.store, owner, key, create)


def _fork_or_find(
    source: Workspace,
    checkpoint_id: str | None,
    message_id: str | None,
    name: str | None,
    external_id: str | None,
    remember: Remember | None,
) -> tuple[Fork, bool]:
    store, owner = source.store, source.caller.user
    try:
        if not (known := session_by_external_id(store, owner, external_id)):
            last_position = partial(_position_of, source, message_id)
            return _fork(source, checkpoint_id, last_position, name, external_id, remember), True
    except CarrelError as error:
        if error.code != "not_found" or not (known := session_by_external_id(store, owner, external_id)):
            raise  # or else another call made it first
    if known["forked_from"] != source.session_id:
        raise CarrelError(
            "already_exists",
            "That `external_id` belongs to a session which is no fork of this one. No fork was made.",
            "Give the fork an `external_id` of its own.",
            argument="external_id",
        )
    return Fork(**known, skipped=[]), False


def fork_checkpoint(source: Workspace, checkpoint_id: str, name: str | None) -> Fork:
    """The files at a checkpoint and, if `source` is a session, the messages that it had by then."""
    source.caller.require_user()
    source.caller.require_writable()
    check_label("name", name)
    by_then = messages.c.created_at <= manifest_of(source, checkpoint_id)[1]
    return _fork(source, checkpoint_id, lambda: _last_position(source, by_then) or 0, name, None)


def _fork(
    source: Workspace,
    checkpoint_id: str | None,
    last_position: Callable[[], int],
    name: str | None,
    external_id: str | None,
    remember: Remember | None = None,
) -> Fork:
    store, owner, now = source.store, source.caller.user, now_ms()
    session_id = new_id("session", now)
    folder = session_id.replace("_", "-")

    def add(connection: Connection, workspace_id: str) -> None:
        row: dict[str, Any] = {"id": session_id, "owner_id": owner.id, "workspace_id": workspace_id}
        row |= {"name": name, "external_id": external_id, "extra": "{}", "created_at": now, "updated_at": now}
        if source.session_id is None:
            connection.execute(insert(sessions), row)
            return
        original = _hold(connection, source)
        row |= {column: getattr(original, column) for column in ("type", "model", "extra")}
        row |= {"name": original.name if name is None else name, "forked_from": original.id}
        connection.execute(insert(sessions), row)
        copy_messages(connection, original.id, last, replace(source, id=workspace_id, session_id=session_id))
        if remember:
            fork = Fork(**uncommitted_session(store, connection, session_id), skipped=copy.skipped)
            execute_statements(connection, remember(fork))

    with ExitStack() as stack:
        with source.locked():
            source.require_access()  # it may have gone to the trash just now
            last = last_position()
            then = None if checkpoint_id is None else manifest_of(source, checkpoint_id)[0]
            draft = stack.enter_context(new_workspace.drafting(store, folder))
            copy = stack.enter_context(Copy(source, str(draft), store.root_of(folder)))
            if then is None:
                copy.as_it_is()
            else:
                copy.as_it_was(then)
        source.let_others_in()
        manifest = copy.finish()
        new_workspace.publish(store, owner, folder, manifest, add)
    documents.share_cache(
        store.settings, source.root, store.root_of(folder), {item.state.digest for item in manifest.values()}
    )
    return Fork(**get_session(replace(source, session_id=session_id)), skipped=copy.skipped)


def _last_position(source: Workspace, *conditions: ColumnElement[bool]) -> int | None:
    query = select(func.max(messages.c.position)).where(
        messages.c.session_id == source.session_id, *conditions
    )
    with source.store.db.read() as connection:
        position: int | None = connection.scalar(query)
    return position


def _position_of(source: Workspace, message_id: str | None) -> int:
    if message_id is None:
        return _last_position(source) or 0
    position = _last_position(source, messages.c.id == (message_id if message_id.isprintable() else ""))
    if position is None:
        raise CarrelError(
            "not_found",
            "This session has no such message.",
            "Give the `id` of one of the session's own messages.",
            argument="message_id",
        )
    return position


def _hold(connection: Connection, source: Workspace) -> Any:
    """The source's row, locked so that its messages stay as they are. The caller may have lost it meanwhile."""
    query = (
        select(sessions)
        .join(workspaces)
        .where(sessions.c.id == source.session_id, open_to(source.caller.user.id))
    )
    if (row := connection.execute(query.with_for_update(of=sessions)).first()) is None:
        raise no_such("session")
    return row
