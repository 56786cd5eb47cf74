"""Setting, listing, removing and copying a workspace's references. `loans.py` is what reads through them."""

import os

from sqlalchemy import ColumnElement, Connection, and_, delete, insert, select

from carrel.clock import now_ms, rfc3339
from carrel.db.reference_tables import loans, reference_names
from carrel.db.schema import workspaces
from carrel.db.stored_values import new_id
from carrel.errors import CarrelError, bad_argument, quoted
from carrel.jail.locations import not_a_folder
from carrel.jail.path_syntax import REFERENCE_NAME
from carrel.results.files import Skipped
from carrel.results.references import Reference
from carrel.workspaces.access import Workspace, hold_user, hold_workspace, no_such, open_to, reach_workspace
from carrel.workspaces.loans import StoredReference, is_available, references_in, references_of

MOST_REFERENCES = 50


def set_reference(
    workspace: Workspace, name: str, lent_id: str, path: str = ".", *, may_replace: bool = True
) -> tuple[Reference, bool]:
    """Lend the caller's access to the folder `path` of another workspace. Also returns whether the name is new."""
    user_id = lender_id(workspace)
    if not REFERENCE_NAME.fullmatch(name):
        raise bad_argument(
            "name",
            f"is {quoted(name)}, which a reference cannot have.",
            "Use up to 40 ASCII letters, digits, hyphens and underscores, starting with a letter or digit.",
        )
    if lent_id == workspace.id:
        raise bad_argument("workspace_id", "is this workspace's own.", "Give that of the workspace to read.")
    path = _real_folder(reach_workspace(workspace.store, workspace.caller, lent_id), path)
    with workspace.store.db.write() as connection:
        hold_user(connection, user_id)
        for workspace_id in sorted((workspace.id, lent_id)):  # in one order, as two may refer to each other
            if not hold_workspace(connection, workspace_id):
                raise no_such("workspace")
        replaced = connection.execute(delete(reference_names).where(_is_named(workspace, name))).rowcount
        if replaced and not may_replace:
            raise CarrelError(
                "already_exists", f"There is a reference {quoted(name)} already.", "Choose another name."
            )
        _insert(connection, workspace.id, name, lent_id, path, user_id)
        references = {each.name: each for each in references_in(connection, workspace.id)}
        if len(references) > MOST_REFERENCES:
            raise CarrelError(
                "too_large",
                f"A workspace can have {MOST_REFERENCES} references.",
                "Remove one of them first.",
            )
    return _describe(workspace, references[name]), not replaced


def list_references(workspace: Workspace) -> list[Reference]:
    """Those that exist for the caller, by name."""
    scope = workspace.caller.scope
    references = references_of(workspace.store, workspace.id)
    return [_describe(workspace, each) for each in references if scope.in_reference(each.name)]


def remove_reference(workspace: Workspace, name: str) -> None:
    """Remove a reference, whoever made it."""
    lender_id(workspace)
    if REFERENCE_NAME.fullmatch(name):
        with workspace.store.db.write() as connection:
            if connection.execute(delete(reference_names).where(_is_named(workspace, name))).rowcount:
                return
    raise CarrelError("not_found", f"There is no reference {quoted(name)}.", "List the references.")


def copy_references(connection: Connection, source: Workspace, copy_id: str) -> list[Skipped]:
    """Give a new copy of a workspace those references that the caller can lend. Returns the others."""
    user_id = source.caller.user.id
    skipped = []
    for name, _, loan in references_in(connection, source.id):
        if loan is None:
            skipped.append(Skipped(path=f"{name}:", reason="This reference has ended."))
        elif not _is_in_reach(connection, loan.workspace_id, user_id):
            reason = "You have no access of your own to what this reference lends."
            skipped.append(Skipped(path=f"{name}:", reason=reason))
        else:
            _insert(connection, copy_id, name, loan.workspace_id, loan.path, user_id)
    return skipped


def lender_id(workspace: Workspace) -> str:
    """The id of the caller's user. Only a user who may write can set or remove a reference."""
    workspace.caller.require_user()
    return workspace.writer_id()


def _real_folder(lent: Workspace, path: str) -> str:
    if not path.strip():  # more likely a variable that was not set than a wish to lend everything
        raise bad_argument(
            "path",
            "is empty.",
            "Name a folder, or leave `path` out to lend all of the workspace.",
            for_programs=True,
        )
    with lent.open() as jail:
        if jail.route(path) is not jail:
            hint = "Give the `workspace_id` of the workspace that holds the folder."
            raise bad_argument(
                "path", "lies in a reference, and references do not chain.", hint, for_programs=True
            )
        with jail.locate(path) as location:
            if location.require() != "directory":
                raise not_a_folder(location.path)
            if location.linked:
                hint = f"Give the real path, {quoted(location.path)}, if that is what you mean."
                raise CarrelError("invalid_path", f"{quoted(path)} is a link, or lies behind one.", hint)
            return location.path


def _is_in_reach(connection: Connection, workspace_id: str, user_id: str) -> bool:
    query = select(workspaces.c.id).where(workspaces.c.id == workspace_id, open_to(user_id))
    return connection.scalar(query.with_for_update(read=True, key_share=True)) is not None


def _is_named(workspace: Workspace, name: str) -> ColumnElement[bool]:
    return and_(reference_names.c.workspace_id == workspace.id, reference_names.c.name == name)


def _insert(
    connection: Connection, workspace_id: str, name: str, lent_id: str, path: str, user_id: str
) -> None:
    reference_id = new_id("ref")
    name_row = {"id": reference_id, "workspace_id": workspace_id, "name": name, "created_at": now_ms()}
    loan_row = {"reference_id": reference_id, "workspace_id": lent_id, "user_id": user_id}
    connection.execute(insert(reference_names), name_row)
    connection.execute(insert(loans), {**loan_row, "path": os.fsencode(path)})


def _describe(workspace: Workspace, reference: StoredReference) -> Reference:
    available = is_available(workspace.store, reference)
    shown = reference.loan if available and workspace.caller.session_id is None else None
    return Reference(
        name=reference.name,
        available=available,
        workspace_id=shown.workspace_id if shown else None,
        path=shown.path if shown else None,
        lender_id=shown.user_id if shown else None,
        created_at=rfc3339(reference.created_at),
    )
