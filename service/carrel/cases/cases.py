"""Creating, listing, changing and deleting cases. A case is a title, a number, and a workspace that sessions share."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, cast

from sqlalchemy import ColumnElement, Connection, and_, insert, select, update

from carrel.accounts.tokens import Caller
from carrel.accounts.users import User
from carrel.cases.case_copy import copy_workspace
from carrel.cases.create_once import Remember, create_once, find_or_create
from carrel.change.idempotency import RequestKey
from carrel.clock import now_ms, rfc3339
from carrel.db.database import execute_statements
from carrel.db.paged_lists import Page, Paging
from carrel.db.rows import first_row, one_row
from carrel.db.schema import cases, workspaces
from carrel.db.stored_values import check_label, edited_fields, new_id, to_json
from carrel.errors import CarrelError
from carrel.results.cases import Case, CreatedCase
from carrel.results.files import Skipped
from carrel.store import Store
from carrel.workspaces import new_workspace
from carrel.workspaces.access import Workspace, no_such, open_to, reach_case
from carrel.workspaces.case_folder import case_folders, folded, template_dir
from carrel.workspaces.trash import move_to_trash


class _CaseRow(NamedTuple):
    id: str
    title: str
    case_number: str | None
    external_id: str | None
    extra: str
    owner_id: str
    workspace_id: str
    folder: str
    created_at: int
    updated_at: int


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
    copy_of: Workspace | None = None,
    case_id: str | None = None,
    created_at: int | None = None,
    updated_at: int | None = None,
    adopt: Path | None = None,
) -> CreatedCase:
    """Create a case, whose workspace starts as a copy of the template, or of `copy_of`.

    The arguments from `case_id` on are for migrations. `adopt` is an existing folder to take over as the workspace.
    """
    if created_at is None:
        created_at = now_ms()
    case_id = case_id or new_id("case", created_at)
    row = {
        "id": case_id,
        **label_columns(title, case_number),
        "created_at": created_at,
        "updated_at": updated_at or created_at,
        "extra": to_json("extra", extra or {}),
    }

    def add_rows(connection: Connection, workspace_id: str, skipped: list[Skipped] | None = None) -> None:
        connection.execute(insert(cases), {**row, "workspace_id": workspace_id})
        connection.execute(
            update(workspaces).where(workspaces.c.id == workspace_id).values(external_id=external_id)
        )
        if remember:
            inserted = uncommitted_case(store, connection, case_id)
            execute_statements(connection, remember(_created(inserted, skipped)))

    skipped = None
    names = case_folders(title, created_at)
    if copy_of:
        skipped = copy_workspace(copy_of, names, add_rows)
    elif adopt is None:
        new_workspace.create_workspace(store, owner, names, template_dir(store), add_rows)
    else:
        new_workspace.adopt_workspace(store, owner, adopt, add_rows)
    return _created(_require_case(store, cases.c.id == case_id), skipped)


def ensure_case(
    store: Store,
    owner: User,
    title: str,
    case_number: str | None,
    external_id: str | None,
    extra: Mapping[str, Any] | None,
    key: RequestKey | None = None,
    copy_of: str | None = None,
) -> tuple[CreatedCase, bool]:
    """Create a case, unless the owner has one with this `external_id` or has sent this request `key` before.

    `copy_of` is the id of a case to start from. Returns the case, and whether it is new.
    """
    check_label("external_id", external_id, required=external_id is not None)

    def create(remember: Remember | None) -> tuple[CreatedCase, bool]:
        def create_new() -> CreatedCase:
            source = None if copy_of is None else reach_case(store, Caller(owner), copy_of)
            return create_case(
                store,
                owner,
                title,
                case_number,
                external_id=external_id,
                extra=extra,
                remember=remember,
                copy_of=source,
            )

        return find_or_create(partial(_by_external_id, store, owner, external_id), create_new)

    return create_once(store, owner, key, create)


def get_case(workspace: Workspace) -> Case:
    return _require_case(workspace.store, cases.c.workspace_id == workspace.id)


def uncommitted_case(store: Store, connection: Connection, case_id: str) -> Case:
    """A case as the transaction that inserts it sees it."""
    row = one_row(_CaseRow, connection.execute(_CASES.where(cases.c.id == case_id)))
    return _describe(store, row)


def list_cases(
    store: Store, user: User, paging: Paging, search: str | None = None, *, external_id: str | None = None
) -> Page[Case]:
    """The cases that are open to the user, the newest first.

    Each word of `search` must be in a case's title or number. An `external_id` is one of the user's own.
    """
    query = _CASES.where(open_to(user.id)).order_by(cases.c.created_at.desc(), cases.c.id.desc())
    check_label("q", search)
    check_label("external_id", external_id)
    if external_id is not None:
        query = query.where(_with_external_id(user, external_id))
    for word in folded(search or "").split():
        query = query.where(cases.c.search_text.contains(word, autoescape=True))
    with store.db.read() as connection:
        return paging.fetch_rows(connection, query, _CaseRow, partial(_describe, store))


def update_case(
    workspace: Workspace, fields: Mapping[str, Any], seen: Mapping[str, Any] | None = None
) -> Case:
    """Change `title`, `case_number` or `extra`. The folder keeps its name. `seen` is as for `edited_fields`."""
    is_this_case = cases.c.workspace_id == workspace.id
    with workspace.store.db.write() as connection:
        old = first_row(_CaseRow, connection.execute(_CASES.where(is_this_case).with_for_update(of=cases)))
        if old is None:
            raise no_such("case")
        edited = edited_fields(fields, seen or {}, old._asdict())
        columns = label_columns(edited.get("title", old.title), edited.get("case_number", old.case_number))
        if "extra" in edited:
            columns["extra"] = to_json("extra", edited["extra"] or {})
        connection.execute(update(cases).where(is_this_case).values(**columns, updated_at=now_ms()))
    return get_case(workspace)


def delete_case(workspace: Workspace) -> None:
    """Move a case to the trash, with all its sessions. Only its owner may."""
    require_owner(workspace, "delete it")
    move_to_trash(workspace)


def require_owner(workspace: Workspace, action: str) -> None:
    """Refuse a caller who does not own the case. `action` completes "Only the case's owner may …"."""
    if workspace.caller.require_user().id != workspace.owner_id:
        raise CarrelError("forbidden", f"Only the case's owner may {action}.", "Ask the owner.")


def label_columns(title: str, case_number: str | None) -> dict[str, Any]:
    """Check a title and a number, and return the columns that hold them."""
    check_label("title", title, required=True)
    check_label("case_number", case_number)
    return {
        "title": title,
        "case_number": case_number,
        "search_text": folded(f"{title}\n{case_number or ''}"),
    }


def _with_external_id(owner: User, external_id: str) -> ColumnElement[bool]:
    return and_(
        workspaces.c.external_id == external_id,
        workspaces.c.owner_id == owner.id,
        workspaces.c.deleted_at.is_(None),
    )


def _by_external_id(store: Store, owner: User, external_id: str | None) -> CreatedCase | None:
    if external_id is None:
        return None
    case = _find_case(store, _with_external_id(owner, external_id))
    return None if case is None else _created(case, None)


def _created(case: Case, skipped: list[Skipped] | None) -> CreatedCase:
    return cast(CreatedCase, case) if skipped is None else CreatedCase(**case, skipped=skipped)


def _require_case(store: Store, condition: ColumnElement[bool]) -> Case:
    case = _find_case(store, condition)
    if case is None:
        raise no_such("case")
    return case


def _find_case(store: Store, condition: ColumnElement[bool]) -> Case | None:
    with store.db.read() as connection:
        row = first_row(_CaseRow, connection.execute(_CASES.where(condition)))
    return None if row is None else _describe(store, row)


def _describe(store: Store, row: _CaseRow) -> Case:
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
