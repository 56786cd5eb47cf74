"""Cases: a title, a number, and a workspace that many sessions share."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, insert, select, update
from typing_extensions import TypedDict

from carrel.accounts.users import User
from carrel.clock import now_ms, rfc3339
from carrel.db.paging import Page, Paging
from carrel.db.schema import cases, workspaces
from carrel.db.values import check_label, new_id
from carrel.errors import CarrelError
from carrel.store import Store
from carrel.workspaces import making
from carrel.workspaces.access import Workspace, no_such, open_to
from carrel.workspaces.trash import move_to_trash


class Case(TypedDict):
    id: str
    title: str
    case_number: str | None
    owner_id: str
    workspace_id: str
    workspace_path: str
    created_at: str
    updated_at: str


_CASES = select(cases, workspaces.c.owner_id, workspaces.c.folder).select_from(cases.join(workspaces))


def create_case(
    store: Store,
    owner: User,
    title: str,
    case_number: str | None = None,
    *,
    case_id: str | None = None,
    created_at: int | None = None,
    updated_at: int | None = None,
    adopt: Path | None = None,
) -> Case:
    """The keyword arguments are for migrations: `adopt` takes over an existing folder."""
    created_at = now_ms() if created_at is None else created_at
    row = {"id": case_id or new_id("case", created_at), **_labels(title, case_number)}
    row |= {"created_at": created_at, "updated_at": updated_at or created_at}

    def add(connection: Connection, workspace_id: str) -> None:
        connection.execute(insert(cases), {**row, "workspace_id": workspace_id})

    if adopt is None:
        names = making.case_folders(title, created_at)
        making.create_workspace(store, owner, names, making.template_dir(store), add)
    else:
        making.adopt_workspace(store, owner, adopt, add)
    return _one(store, cases.c.id == row["id"])


def get_case(workspace: Workspace) -> Case:
    return _one(workspace.store, cases.c.workspace_id == workspace.id)


def list_cases(store: Store, user: User, paging: Paging, search: str | None = None) -> Page[Case]:
    query = _CASES.where(open_to(user.id)).order_by(cases.c.created_at.desc(), cases.c.id.desc())
    check_label("q", search)
    for word in making.folded(search or "").split():
        query = query.where(cases.c.search_text.contains(word, autoescape=True))
    with store.db.read() as connection:
        return paging.fetch(connection, query, partial(_case, store))


def update_case(workspace: Workspace, fields: Mapping[str, Any]) -> Case:
    """Change `title` or `case_number`. The folder keeps its name."""
    this = cases.c.workspace_id == workspace.id
    with workspace.store.db.write() as connection:
        old = connection.execute(select(cases).where(this).with_for_update()).first()
        if old is None:
            raise no_such("case")
        labels = _labels(fields.get("title", old.title), fields.get("case_number", old.case_number))
        connection.execute(update(cases).where(this).values(**labels, updated_at=now_ms()))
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
        "search_text": making.folded(f"{title}\n{case_number or ''}"),
    }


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
        owner_id=row.owner_id,
        workspace_id=row.workspace_id,
        workspace_path=store.root_of(row.folder),
        created_at=rfc3339(row.created_at),
        updated_at=rfc3339(row.updated_at),
    )
