"""Cases: a title, a number, and a workspace that many sessions share."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, insert, select, update

from carrel.accounts.users import User
from carrel.cases.create_once import Remember, create_once
from carrel.change.idempotency import RequestKey
from carrel.clock import now_ms, rfc3339
from carrel.db.database import execute_statements
from carrel.db.paged_lists import Page, Paging
from carrel.db.schema import cases, workspaces
from carrel.db.stored_values import changed_from, check_label, new_id, to_json
from carrel.errors import CarrelError
from carrel.results.cases import Case
from carrel.store import Store
from carrel.workspaces import new_workspace
from carrel.workspaces.access import Workspace, no_such, open_to
from carrel.workspaces.trash import move_to_trash

_CASES = select(cases, *workspaces.c["owner_id", "folder", "external_id"]).select_from(cases.join(workspaces))


def create_case(
    store: Store,
    owner: User,
    title: str,
    case_number: str | None = None,
    *,
    external_id: str | None = None,
    extra: Mapping[str, Any] | None = None,
    remember: Remember | None = None,
    case_id: str | None = None,
    created_at: int | None = None,
    updated_at: int | None = None,
    adopt: Path | None = None,
) -> Case:
    """The arguments from `case_id` on are for migrations: `adopt` takes over an existing folder."""
    created_at = now_ms() if created_at is None else created_at
    row = {"id": case_id or new_id("case", created_at), **_labels(title, case_number)}
    row |= {"created_at": created_at, "updated_at": updated_at or created_at}
    row["extra"] = to_json("extra", extra or {})

    def add(connection: Connection, workspace_id: str) -> None:
        connection.execute(insert(cases), {**row, "workspace_id": workspace_id})
        connection.execute(
            update(workspaces).where(workspaces.c.id == workspace_id).values(external_id=external_id)
        )
        if remember:
            made = connection.execute(_CASES.where(cases.c.id == row["id"])).one()
            execute_statements(connection, remember(_case(store, made)))

    if adopt is None:
        names = new_workspace.case_folders(title, created_at)
        new_workspace.create_workspace(store, owner, names, new_workspace.template_dir(store), add)
    else:
        new_workspace.adopt_workspace(store, owner, adopt, add)
    return _one(store, cases.c.id == row["id"])


def ensure_case(
    store: Store,
    owner: User,
    title: str,
    case_number: str | None,
    external_id: str | None,
    extra: Mapping[str, Any] | None,
    key: RequestKey | None = None,
) -> tuple[Case, bool]:
    """The case, and whether it is new: an `external_id` that its owner has used gives that one."""
    check_label("external_id", external_id, required=external_id is not None)

    def create(remember: Remember | None) -> tuple[Case, bool]:
        if known := _by_external_id(store, owner, external_id):
            return known, False
        try:
            case = create_case(
                store, owner, title, case_number, external_id=external_id, extra=extra, remember=remember
            )
        except CarrelError as error:
            if error.code == "not_found" and (known := _by_external_id(store, owner, external_id)):
                return known, False  # another call made it first
            raise
        return case, True

    return create_once(store, owner, key, create)


def get_case(workspace: Workspace) -> Case:
    return _one(workspace.store, cases.c.workspace_id == workspace.id)


def list_cases(
    store: Store, user: User, paging: Paging, search: str | None = None, *, external_id: str | None = None
) -> Page[Case]:
    """Every case that is open to the user. An `external_id` is one of the user's own."""
    query = _CASES.where(open_to(user.id)).order_by(cases.c.created_at.desc(), cases.c.id.desc())
    check_label("q", search)
    check_label("external_id", external_id)
    if external_id is not None:
        query = query.where(_with_external_id(user, external_id))
    for word in new_workspace.folded(search or "").split():
        query = query.where(cases.c.search_text.contains(word, autoescape=True))
    with store.db.read() as connection:
        return paging.fetch(connection, query, partial(_case, store))


def update_case(
    workspace: Workspace, fields: Mapping[str, Any], seen: Mapping[str, Any] | None = None
) -> Case:
    """Change `title`, `case_number` or `extra`. The folder keeps its name. `seen` is as for `changed_from`."""
    this = cases.c.workspace_id == workspace.id
    with workspace.store.db.write() as connection:
        old = connection.execute(select(cases).where(this).with_for_update()).first()
        if old is None:
            raise no_such("case")
        fields = changed_from(seen or {}, fields, old)
        labels = _labels(fields.get("title", old.title), fields.get("case_number", old.case_number))
        extra = to_json("extra", fields["extra"] or {}) if "extra" in fields else old.extra
        connection.execute(update(cases).where(this).values(**labels, extra=extra, updated_at=now_ms()))
    return get_case(workspace)


def delete_case(workspace: Workspace) -> None:
    require_owner(workspace, "delete it")
    move_to_trash(workspace)


def require_owner(workspace: Workspace, deed: str) -> None:
    if workspace.caller.require_user().id != workspace.owner_id:
        raise CarrelError("forbidden", f"Only the case's owner may {deed}.", "Ask the owner.")


def _labels(title: str, case_number: str | None) -> dict[str, Any]:
    check_label("title", title, required=True)
    check_label("case_number", case_number)
    return {
        "title": title,
        "case_number": case_number,
        "search_text": new_workspace.folded(f"{title}\n{case_number or ''}"),
    }


def _with_external_id(owner: User, external_id: str) -> ColumnElement[bool]:
    return and_(
        workspaces.c.external_id == external_id,
        workspaces.c.owner_id == owner.id,
        workspaces.c.deleted_at.is_(None),
    )


def _by_external_id(store: Store, owner: User, external_id: str | None) -> Case | None:
    if external_id is None:
        return None
    with store.db.read() as connection:
        row = connection.execute(_CASES.where(_with_external_id(owner, external_id))).first()
    return _case(store, row) if row else None


def _one(store: Store, condition: Any) -> Case:
    with store.db.read() as connection:
        row = connection.execute(_CASES.where(condition)).first()
    if row is None:
        raise no_such("case")
    return _case(store, row)


def _case(store: Store, row: Any) -> Case:
    return Case(
        id=row.id,
        title=row.title,
        case_number=row.case_number,
        external_id=row.external_id,
        extra=json.loads(row.extra),
        owner_id=row.owner_id,
        workspace_id=row.workspace_id,
        workspace_path=store.root_of(row.folder),
        created_at=rfc3339(row.created_at),
        updated_at=rfc3339(row.updated_at),
    )
