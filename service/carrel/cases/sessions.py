"""Creating, finding, listing, changing and deleting sessions.

A session is one conversation. It works in its case's workspace or, as a *lone* session, in a workspace of its own.
"""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, delete, insert, select, update

from carrel import disk_reserve
from carrel.accounts.tokens import Caller
from carrel.accounts.users import User
from carrel.cases.create_once import Remember, find_or_create, forget_creation
from carrel.change.plan import Plan
from carrel.change.recorder import Author
from carrel.change.run import Work
from carrel.clock import now_ms, rfc3339
from carrel.db.database import execute_statements
from carrel.db.own_limits import limits_in, on_hold
from carrel.db.paged_lists import Page, Paging
from carrel.db.rows import all_rows, first_row, one_row, row_from
from carrel.db.schema import changes, deleted_sessions, sessions, workspaces
from carrel.db.sqlite_scrub import note_erasure
from carrel.db.stored_values import ID_PATTERN, check_label, edited_fields, new_id, to_json
from carrel.errors import CarrelError
from carrel.results.cases import Session
from carrel.store import Store
from carrel.workspaces import new_workspace
from carrel.workspaces.access import Workspace, hold_user, hold_workspace, no_such, open_to, reach_case
from carrel.workspaces.erasure import ANSWER_SECONDS, scrub, thin_out_messages
from carrel.workspaces.trash import move_to_trash


class SessionTitle(NamedTuple):
    """What people know a session by, in the history of a workspace."""

    text: str
    is_deleted: bool


class _SessionRow(NamedTuple):
    id: str
    name: str | None
    case_id: str | None
    external_id: str | None
    type: str | None
    model: str | None
    extra: str
    forked_from: str | None
    owner_id: str
    workspace_id: str
    folder: str
    created_at: int
    updated_at: int


class _NamesRow(NamedTuple):
    id: str
    name: str | None
    external_id: str | None


class _DeletedSessionRow(NamedTuple):
    id: str
    title: str


UNTITLED = "Untitled session"
_FORMER_OWNERS = re.compile(f"^(?:{ID_PATTERN}/)+")  # which `accounts/removal.py` puts before an external id
_INSERT = insert(sessions)
_SESSIONS = select(sessions, workspaces.c.folder).select_from(sessions.join(workspaces))


def create_session(
    store: Store,
    owner: User,
    *,
    case_id: str | None = None,
    external_id: str | None = None,
    created_at: int | None = None,
    adopt: Path | None = None,
    first_files: Work[None] | None = None,
    remember: Remember | None = None,
    **fields: Any,
) -> tuple[Session, bool]:
    """Create a session, unless the owner has one with this `external_id`. Returns it, and whether it is new.

    An existing one must be in the case that is asked for, or alone if none is.
    `fields` are `name`, `type`, `model` and `extra`. `adopt` is an existing folder for a lone session.
    `first_files` plans a change, which is made with the session or not at all.
    """
    check_label("external_id", external_id, required=external_id is not None)
    if created_at is None:
        created_at = now_ms()
    session_id = new_id("session", created_at)
    columns: dict[str, Any] = {
        "id": session_id,
        "owner_id": owner.id,
        "case_id": case_id,
        "external_id": external_id,
        "created_at": created_at,
        "updated_at": created_at,
        **_columns({"extra": None, **fields}),
    }
    case = None if case_id is None else reach_case(store, Caller(owner), case_id)

    def add_rows(connection: Connection, workspace_id: str) -> None:
        connection.execute(insert(sessions), {**columns, "workspace_id": workspace_id})
        if remember:
            execute_statements(connection, remember(uncommitted_session(store, connection, session_id)))

    def create() -> Session:
        if case is None:
            _create_lone(store, owner, session_id, add_rows, adopt, first_files)
        elif first_files:
            _add_to_case_with_files(replace(case, session_id=session_id), columns, first_files, remember)
        else:
            _add_to_case(case, add_rows)
        return _require_session(store, session_id)

    session, is_new = find_or_create(partial(session_by_external_id, store, owner, external_id), create)
    if not is_new:
        _require_in_case(session, case_id)
    return session, is_new


def _create_lone(
    store: Store,
    owner: User,
    session_id: str,
    add_rows: new_workspace.AddRows,
    adopt: Path | None,
    first_files: Work[None] | None,
) -> None:
    folder = new_workspace.lone_session_folder(session_id)
    if adopt:
        new_workspace.adopt_workspace(store, owner, adopt, add_rows)
    elif first_files:
        author = Author(owner.name, session_id)
        new_workspace.create_with_files(store, owner, folder, add_rows, author, first_files)
    else:
        new_workspace.create_workspace(store, owner, [folder], None, add_rows)


def _add_to_case(case: Workspace, add_rows: new_workspace.AddRows) -> None:
    with case.store.db.write() as connection:
        hold_user(connection, case.caller.user.id)
        is_in_use = hold_workspace(connection, case.id)
        if not is_in_use:
            raise no_such("case")
        add_rows(connection, case.id)


def _add_to_case_with_files(
    case: Workspace, columns: dict[str, Any], first_files: Work[None], remember: Remember | None
) -> None:
    """Make the change to the case's files, and insert the session's row in that change's commit."""

    def work(plan: Plan) -> None:
        # Before any file shows: another call may have made the session while this one waited.
        if session_by_external_id(case.store, case.caller.user, columns["external_id"]):
            raise no_such("free `external_id`")
        first_files(plan)
        nulls = dict.fromkeys(sessions.c.keys())  # a `Statement` must give every column
        whole_row = {**nulls, **columns, "message_bytes": 0, "workspace_id": case.id}
        plan.recorder.also_commit((_INSERT, [whole_row]))
        if remember:
            as_stored = row_from(_SessionRow, {**whole_row, "folder": case.root})
            plan.recorder.also_commit(*remember(_describe(case.store, as_stored)))

    case.change("upload", work)


def _require_in_case(existing: Session, case_id: str | None) -> None:
    """Refuse an existing session that is not in the case which the call asks for.

    Its agent would otherwise work in another client's folder.
    """
    if existing["case_id"] == case_id:
        return
    place = (
        "a lone session" if existing["case_id"] is None else f"a session in the case {existing['case_id']}"
    )
    raise CarrelError(
        "already_exists",
        f"That `external_id` belongs to {place}, which is not where this call asks for one. Nothing was made.",
        "Use another `external_id`. To go on with that session, send its own `case_id`, or none if it is alone.",
        for_programs=True,
        argument="external_id",
        existing=existing["id"],
    )


def find_session(store: Store, user: User, name: str) -> Session | None:
    """The session that has this id and is open to the user, or else theirs with this `external_id`."""
    check_label("session", name)
    query = _SESSIONS.where(sessions.c.id == name, open_to(user.id))
    with store.db.read() as connection:
        row = first_row(_SessionRow, connection.execute(query))
    if row is None:
        return session_by_external_id(store, user, name)
    return _describe(store, row)


def session_by_external_id(store: Store, owner: User, external_id: str | None) -> Session | None:
    """The owner's session with this `external_id`. One in a case that they have left is refused."""
    if external_id is None:
        return None
    query = _SESSIONS.add_columns(open_to(owner.id).label("is_open")).where(
        _with_external_id(owner, external_id)
    )
    with store.db.read() as connection:
        columns = connection.execute(query).mappings().first()
    if columns is None:
        return None
    if not columns["is_open"]:
        raise CarrelError(
            "already_exists",
            "That `external_id` belongs to your session in a case that you are no longer a member of.",
            "Use another `external_id`, or ask the case's owner for access.",
            for_programs=True,
            argument="external_id",
        )
    return _describe(store, row_from(_SessionRow, dict(columns)))


def get_session(workspace: Workspace) -> Session:
    return _require_session(workspace.store, workspace.session_id)


def uncommitted_session(store: Store, connection: Connection, session_id: str) -> Session:
    """A session as the transaction that inserts it sees it."""
    row = one_row(_SessionRow, connection.execute(_SESSIONS.where(sessions.c.id == session_id)))
    return _describe(store, row)


def list_sessions(
    store: Store,
    user: User,
    paging: Paging,
    *,
    case_id: str | None = None,
    external_id: str | None = None,
    lone: bool = False,
) -> Page[Session]:
    """The sessions in workspaces that are open to the user, the newest first.

    `lone` asks for those in no case. An `external_id` is one of the user's own.
    """
    check_label("case_id", case_id)
    check_label("external_id", external_id)
    query = _SESSIONS.where(open_to(user.id)).order_by(sessions.c.created_at.desc(), sessions.c.id.desc())
    if case_id is not None or lone:
        query = query.where(sessions.c.case_id == case_id)
    if external_id is not None:
        query = query.where(_with_external_id(user, external_id))
    with store.db.read() as connection:
        return paging.fetch_rows(connection, query, _SessionRow, partial(_describe, store))


def title_of(session: Mapping[str, Any]) -> str:
    """What people know a session by."""
    return session["name"] or _without_former_owners(session["external_id"] or "") or UNTITLED


def _without_former_owners(external_id: str) -> str:
    return _FORMER_OWNERS.sub("", external_id)


def titles_of(workspace: Workspace, session_ids: Collection[str]) -> dict[str, SessionTitle]:
    """The titles of these sessions of a workspace, by id. That includes deleted ones that changed its files."""
    live_query = select(sessions).where(
        sessions.c.workspace_id == workspace.id, sessions.c.id.in_(session_ids)
    )
    deleted_query = select(deleted_sessions).where(
        deleted_sessions.c.workspace_id == workspace.id, deleted_sessions.c.id.in_(session_ids)
    )
    with workspace.store.db.read() as connection:
        live = all_rows(_NamesRow, connection.execute(live_query))
        deleted = all_rows(_DeletedSessionRow, connection.execute(deleted_query))
    titles = {row.id: SessionTitle(title_of(row._asdict()), is_deleted=False) for row in live}
    for gone in deleted:
        titles[gone.id] = SessionTitle(_without_former_owners(gone.title), is_deleted=True)
    return titles


def update_session(
    workspace: Workspace, fields: Mapping[str, Any], seen: Mapping[str, Any] | None = None
) -> Session:
    """Change `name`, `type`, `model` or `extra`. `seen` is as for `edited_fields`."""
    workspace.caller.require_user()
    is_this_session = sessions.c.id == workspace.session_id
    with workspace.store.db.write() as connection:
        old = first_row(
            _SessionRow, connection.execute(_SESSIONS.where(is_this_session).with_for_update(of=sessions))
        )
        if old is not None:
            columns = _columns(edited_fields(fields, seen or {}, old._asdict()))
            connection.execute(update(sessions).where(is_this_session).values(**columns, updated_at=now_ms()))
    return get_session(workspace)


def is_lone(workspace: Workspace) -> bool:
    """Whether the session has a workspace of its own, which deleting it would move to the trash."""
    return get_session(workspace)["case_id"] is None


def delete_session(workspace: Workspace) -> bool:
    """Delete a session. A lone one goes to the trash with its folder. One in a case is erased at once.

    The case's files stay as they are. If the session changed any of them, history keeps its title. A hold
    on the case refuses it. Returns False if the scrubbing of the database's files still goes on.
    """
    workspace.caller.require_user()
    store = workspace.store
    session = get_session(workspace)
    if session["case_id"] is None:
        move_to_trash(workspace)
        return True
    disk_reserve.release_if_full(store.data)
    last_change = workspace.log().last(changes.c.session_id == session["id"])
    thin_out_messages(store, sessions.c.id == session["id"])
    with store.db.write() as connection:
        hold_user(connection, session["owner_id"])
        hold_workspace(connection, workspace.id)
        if limits_in(connection, workspace.id).hold:
            detail = "This case is on hold, so its sessions and their messages cannot be deleted."
            raise on_hold(detail, [workspace.id])
        deleted = connection.execute(delete(sessions).where(sessions.c.id == session["id"]))
        if deleted.rowcount and last_change:
            connection.execute(
                insert(deleted_sessions).values(
                    id=session["id"],
                    workspace_id=workspace.id,
                    owner_id=session["owner_id"],
                    title=title_of(session),
                )
            )
        forget_creation(connection, workspace.id, session["id"])
        note_erasure(store.db, connection)
    disk_reserve.hold(store.data)
    return scrub(store, ANSWER_SECONDS)


def _columns(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Check the fields that a caller may set, and return the columns for those that are given."""
    columns = {name: fields[name] for name in ("name", "type", "model") if name in fields}
    for name, value in columns.items():
        check_label(name, value)
    if "extra" in fields:
        columns["extra"] = to_json("extra", fields["extra"] or {})
    return columns


def _with_external_id(owner: User, external_id: str) -> ColumnElement[bool]:
    return and_(
        sessions.c.external_id == external_id,
        sessions.c.owner_id == owner.id,
        sessions.c.deleted_at.is_(None),
    )


def _require_session(store: Store, session_id: str | None) -> Session:
    with store.db.read() as connection:
        row = first_row(_SessionRow, connection.execute(_SESSIONS.where(sessions.c.id == session_id)))
    if row is None:
        raise no_such("session")
    return _describe(store, row)


def _describe(store: Store, row: _SessionRow) -> Session:
    return Session(
        id=row.id,
        name=row.name,
        case_id=row.case_id,
        external_id=row.external_id,
        type=row.type,
        model=row.model,
        extra=json.loads(row.extra),
        forked_from=row.forked_from,
        owner_id=row.owner_id,
        workspace_id=row.workspace_id,
        workspace_path=store.root_of(row.folder),
        created_at=rfc3339(row.created_at),
        updated_at=rfc3339(row.updated_at),
    )
