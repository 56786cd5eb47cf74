"""Sessions: one conversation each, in a case's workspace or in one of its own."""

import json
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, insert, select, update

from carrel import disk_reserve
from carrel.accounts.tokens import Caller
from carrel.accounts.users import User
from carrel.cases.create_once import Remember, forget_creation
from carrel.change.plan import Plan
from carrel.change.recorder import Author
from carrel.change.run import Work
from carrel.clock import now_ms, rfc3339
from carrel.db.database import execute_statements
from carrel.db.paged_lists import Page, Paging
from carrel.db.schema import changes, deleted_sessions, sessions, workspaces
from carrel.db.sqlite_scrub import note_erasure
from carrel.db.stored_values import changed_from, check_label, new_id, to_json
from carrel.errors import CarrelError
from carrel.results.cases import Session
from carrel.store import Store
from carrel.workspaces import new_workspace
from carrel.workspaces.access import Workspace, hold_user, hold_workspace, no_such, open_to, reach_case
from carrel.workspaces.erasure import ANSWER_SECONDS, scrub, thin_out_messages
from carrel.workspaces.trash import move_to_trash


class Title(NamedTuple):
    text: str
    is_deleted: bool


UNTITLED = "Untitled session"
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
    """The session, and whether it is new: an `external_id` that its owner has used gives that one.

    That one must be in the case that is asked for, or alone if none is.
    `fields` are `name`, `type`, `model` and `extra`. `adopt` is an existing folder for a lone session.
    `first_files` plans a change, which is made with the session or not at all.
    """
    check_label("external_id", external_id, required=external_id is not None)
    created_at = now_ms() if created_at is None else created_at
    row: dict[str, Any] = {
        "id": new_id("session", created_at),
        "owner_id": owner.id,
        "case_id": case_id,
        "external_id": external_id,
    }
    row |= _columns({"extra": None, **fields}) | {"created_at": created_at, "updated_at": created_at}
    case = None if case_id is None else reach_case(store, Caller(owner), case_id)
    if known := session_by_external_id(store, owner, external_id):
        _require_in_case(known, case_id)
        return known, False

    def add(connection: Connection, workspace_id: str) -> None:
        connection.execute(insert(sessions), {**row, "workspace_id": workspace_id})
        if remember:
            execute_statements(connection, remember(uncommitted_session(store, connection, row["id"])))

    try:
        if case is None and adopt:
            new_workspace.adopt_workspace(store, owner, adopt, add)
        elif case is None and first_files:
            author = Author(owner.name, row["id"])
            new_workspace.create_with_files(
                store, owner, row["id"].replace("_", "-"), add, author, first_files
            )
        elif case and first_files:
            _add_with_files(replace(case, session_id=row["id"]), row, first_files, remember)
        elif case is None:
            new_workspace.create_workspace(store, owner, [row["id"].replace("_", "-")], None, add)
        else:
            with store.db.write() as connection:
                hold_user(connection, owner.id)
                if not hold_workspace(connection, case.id):
                    raise no_such("case")
                add(connection, case.id)
    except CarrelError as error:
        if error.code == "not_found" and (known := session_by_external_id(store, owner, external_id)):
            _require_in_case(known, case_id)
            return known, False  # another call made it first
        raise
    return _one(store, row["id"]), True


def _add_with_files(
    case: Workspace, row: dict[str, Any], first_files: Work[None], remember: Remember | None
) -> None:
    def work(plan: Plan) -> None:
        # Before any file shows: another call may have made it while this one waited.
        if session_by_external_id(case.store, case.caller.user, row["external_id"]):
            raise no_such("free `external_id`")
        first_files(plan)
        unset = dict.fromkeys(sessions.c.keys()) | {"message_bytes": 0}
        whole_row = unset | row | {"workspace_id": case.id}
        plan.journal.also_commit((_INSERT, [whole_row]))
        if remember:
            session = _session(case.store, SimpleNamespace(**whole_row, folder=case.root))
            plan.journal.also_commit(*remember(session))

    case.change("upload", work)


def _require_in_case(known: Session, case_id: str | None) -> None:
    """A session from anywhere else would have its agent work in another client's folder."""
    if known["case_id"] == case_id:
        return
    place = "a lone session" if known["case_id"] is None else f"a session in the case {known['case_id']}"
    raise CarrelError(
        "already_exists",
        f"That `external_id` belongs to {place}, which is not where this call asks for one. Nothing was made.",
        "Use another `external_id`. To go on with that session, send its own `case_id`, or none if it is alone.",
        argument="external_id",
        existing=known["id"],
    )


def find_session(store: Store, user: User, name: str) -> Session | None:
    """The session that has this id and is open to the user, or else theirs with this `external_id`."""
    check_label("session", name)
    with store.db.read() as connection:
        row = connection.execute(_SESSIONS.where(sessions.c.id == name, open_to(user.id))).first()
    return _session(store, row) if row else session_by_external_id(store, user, name)


def session_by_external_id(store: Store, owner: User, external_id: str | None) -> Session | None:
    if external_id is None:
        return None
    query = _SESSIONS.add_columns(open_to(owner.id).label("is_open")).where(
        *_with_external_id(owner, external_id)
    )
    with store.db.read() as connection:
        row = connection.execute(query).first()
    if row and not row.is_open:
        raise CarrelError(
            "already_exists",
            "That `external_id` belongs to your session in a case that you are no longer a member of.",
            "Use another `external_id`, or ask the case's owner for access.",
            argument="external_id",
        )
    return _session(store, row) if row else None


def get_session(workspace: Workspace) -> Session:
    return _one(workspace.store, workspace.session_id)


def uncommitted_session(store: Store, connection: Connection, session_id: str) -> Session:
    """A session as the transaction that inserts it sees it."""
    return _session(store, connection.execute(_SESSIONS.where(sessions.c.id == session_id)).one())


def list_sessions(
    store: Store,
    user: User,
    paging: Paging,
    *,
    case_id: str | None = None,
    external_id: str | None = None,
    lone: bool = False,
) -> Page[Session]:
    """Every session in a workspace that is open to the user. An `external_id` is one of the user's own."""
    check_label("case_id", case_id)
    check_label("external_id", external_id)
    query = _SESSIONS.where(open_to(user.id)).order_by(sessions.c.created_at.desc(), sessions.c.id.desc())
    if case_id is not None or lone:
        query = query.where(sessions.c.case_id == case_id)
    if external_id is not None:
        query = query.where(*_with_external_id(user, external_id))
    with store.db.read() as connection:
        return paging.fetch(connection, query, partial(_session, store))


def title_of(session: Mapping[str, Any]) -> str:
    """What people know a session by."""
    return session["name"] or session["external_id"] or UNTITLED


def titles_of(workspace: Workspace, session_ids: Collection[str]) -> dict[str, Title]:
    """Those of a workspace's sessions, also of deleted ones that changed its files."""
    with workspace.store.db.read() as connection:
        live, deleted = (
            connection.execute(
                select(table).where(table.c.workspace_id == workspace.id, table.c.id.in_(session_ids))
            ).all()
            for table in (sessions, deleted_sessions)
        )
    titles = {row.id: Title(title_of(row._asdict()), False) for row in live}
    return titles | {row.id: Title(row.title, True) for row in deleted}


def update_session(
    workspace: Workspace, fields: Mapping[str, Any], seen: Mapping[str, Any] | None = None
) -> Session:
    """Change `name`, `type`, `model` or `extra`. `seen` is as for `changed_from`."""
    workspace.caller.require_user()
    this = sessions.c.id == workspace.session_id
    with workspace.store.db.write() as connection:
        if old := connection.execute(select(sessions).where(this).with_for_update()).first():
            columns = _columns(changed_from(seen or {}, fields, old))
            connection.execute(update(sessions).where(this).values(**columns, updated_at=now_ms()))
    return get_session(workspace)


def is_lone(workspace: Workspace) -> bool:
    """Whether the session has a workspace of its own, which deleting it would move to the trash."""
    return get_session(workspace)["case_id"] is None


def delete_session(workspace: Workspace) -> bool:
    """A lone session goes to the trash with its folder. One in a case is erased, and leaves the case's files.

    If it changed any of those, history keeps its title.
    Returns False if the scrubbing of the database's files still goes on.
    """
    workspace.caller.require_user()
    session, db = get_session(workspace), workspace.store.db
    if session["case_id"] is None:
        move_to_trash(workspace)
        return True
    disk_reserve.release_if_full(workspace.store.data)
    has_worked = workspace.log().last(changes.c.session_id == session["id"])
    remains = {"id": session["id"], "workspace_id": workspace.id, "owner_id": session["owner_id"]}
    thin_out_messages(workspace.store, sessions.c.id == session["id"])
    with db.write() as connection:
        hold_user(connection, session["owner_id"])
        hold_workspace(connection, workspace.id)
        if connection.execute(delete(sessions).where(sessions.c.id == session["id"])).rowcount and has_worked:
            connection.execute(insert(deleted_sessions).values(**remains, title=title_of(session)))
        forget_creation(connection, workspace.id, session["id"])
        note_erasure(db, connection)
    disk_reserve.hold(workspace.store.data)
    return scrub(workspace.store, ANSWER_SECONDS)


def _columns(fields: Mapping[str, Any]) -> dict[str, Any]:
    columns = {name: fields[name] for name in ("name", "type", "model") if name in fields}
    for name, value in columns.items():
        check_label(name, value)
    return columns | ({"extra": to_json("extra", fields["extra"] or {})} if "extra" in fields else {})


def _with_external_id(owner: User, external_id: str) -> tuple[Any, ...]:
    return (
        sessions.c.external_id == external_id,
        sessions.c.owner_id == owner.id,
        sessions.c.deleted_at.is_(None),
    )


def _one(store: Store, session_id: str | None) -> Session:
    with store.db.read() as connection:
        row = connection.execute(_SESSIONS.where(sessions.c.id == session_id)).first()
    if row is None:
        raise no_such("session")
    return _session(store, row)


def _session(store: Store, row: Any) -> Session:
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
