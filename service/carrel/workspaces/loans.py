"""What a workspace's references lend now, and the jails in which that is read.

A *loan* holds no rights of its own. It stands while the user who made it reaches both workspaces, and every call
asks the database again. `references.py` makes and removes them.
"""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from sqlalchemy import Connection, and_, bindparam, select

from carrel import audit
from carrel.change.recovery import recover_without_waiting
from carrel.db.reference_tables import loans, reference_names
from carrel.db.schema import workspaces
from carrel.errors import CarrelError, quoted
from carrel.jail import Jail, LentJail, Scope
from carrel.jail.references import References
from carrel.store import Store
from carrel.workspaces.membership import is_open_to


class Loan(NamedTuple):
    """A folder of another workspace, which one user lends."""

    workspace_id: str
    folder: str
    """That workspace's own, as in `workspaces.folder`."""
    path: str
    user_id: str


class StoredReference(NamedTuple):
    name: str
    created_at: int
    loan: Loan | None
    """None if it has ended."""


_borrower = workspaces.alias("borrower")
_lent = workspaces.alias("lent")
_STANDS = and_(
    _lent.c.id == loans.c.workspace_id,
    is_open_to(_lent, loans.c.user_id),
    is_open_to(_borrower, loans.c.user_id),
)
_OF_WORKSPACE = (
    select(*reference_names.c["name", "created_at"], *_lent.c["id", "folder"], *loans.c["path", "user_id"])
    .select_from(reference_names)
    .join(_borrower, _borrower.c.id == reference_names.c.workspace_id)
    .outerjoin(loans, loans.c.reference_id == reference_names.c.id)
    .outerjoin(_lent, _STANDS)
    .where(reference_names.c.workspace_id == bindparam("workspace_id"))
)
_BY_NAME = _OF_WORKSPACE.where(reference_names.c.name == bindparam("name"))


def find_reference(
    store: Store, workspace_id: str, name: str, *, at_once: bool = False
) -> StoredReference | None:
    """A workspace's reference of this name. `at_once` is for the event loop: see `Database.at_once`."""
    run_query = store.db.at_once if at_once else store.db.direct
    columns = run_query((_BY_NAME, {"workspace_id": workspace_id, "name": name}))
    return None if columns is None else _stored_reference(columns)


def references_of(store: Store, workspace_id: str) -> list[StoredReference]:
    """All of a workspace's references, by name."""
    # Each listing of a root asks, and most workspaces have none.
    if store.db.direct((_OF_WORKSPACE, {"workspace_id": workspace_id})) is None:
        return []
    with store.db.read() as connection:
        return references_in(connection, workspace_id)


def references_in(connection: Connection, workspace_id: str) -> list[StoredReference]:
    rows = connection.execute(_OF_WORKSPACE, {"workspace_id": workspace_id})
    return sorted(map(_stored_reference, rows))


def is_available(store: Store, reference: StoredReference) -> bool:
    """Whether it can be read now: its loan stands, and the folder is still where it was lent."""
    loan = reference.loan
    if loan is None:
        return False
    try:
        with (
            Jail(store.root_of(loan.folder), store.settings) as home,
            home.locate_if_possible(loan.path) as folder,
        ):
            return folder is not None and folder.kind == "directory"
    except (CarrelError, OSError):
        return False


def require_standing(store: Store, workspace_id: str, borrowed: dict[str, Loan]) -> None:
    """Refuse unless each of these loans is still what its name stands for, as during a long download."""
    for name, loan in borrowed.items():
        reference = find_reference(store, workspace_id, name)
        if reference is None or reference.loan != loan:
            raise _ended(name)


class OpenReferences(References):
    """The references that one jail's caller may read. Each that is opened is noted in `borrowed`. Close it."""

    def __init__(self, store: Store, workspace_id: str, scope: Scope, borrowed: dict[str, Loan]) -> None:
        self._store = store
        self._workspace_id = workspace_id
        self._scope = scope
        self._borrowed = borrowed
        self._found: dict[str, StoredReference | None] = {}
        self._jails: dict[str, LentJail] = {}

    def names(self) -> dict[str, bool]:
        return {
            reference.name: is_available(self._store, reference)
            for reference in references_of(self._store, self._workspace_id)
            if self._scope.in_reference(reference.name)
        }

    def has(self, name: str) -> bool:
        return self._scope.in_reference(name) is not None and self._find(name) is not None

    def open(self, name: str) -> LentJail:
        if name not in self._jails:
            reference = self._find(name)
            scope = self._scope.in_reference(name)
            if not (reference and reference.loan and scope):
                raise _ended(name)
            self._jails[name] = self._open_loan(name, reference.loan, scope)
            self._borrowed[name] = reference.loan
            audit.note_reference(name, reference.loan.workspace_id, reference.loan.path)
        return self._jails[name]

    def close(self) -> None:
        for jail in self._jails.values():
            jail.close()
            jail.home.close()

    def _find(self, name: str) -> StoredReference | None:
        if name not in self._found:
            self._found[name] = find_reference(self._store, self._workspace_id, name)
        return self._found[name]

    def _open_loan(self, name: str, loan: Loan, scope: Scope) -> LentJail:
        root = self._store.root_of(loan.folder)
        recover_without_waiting(self._store, loan.workspace_id, root)
        with ExitStack() as unless_opened:
            try:
                home = unless_opened.enter_context(Jail(root, self._store.settings))
            except CarrelError:
                require_standing(
                    self._store, self._workspace_id, {name: loan}
                )  # it may be in the trash by now
                raise
            # No link is followed: whoever planted one would otherwise choose what is lent.
            with home.locate_if_possible(loan.path) as folder:
                if folder is None or folder.kind != "directory":
                    raise CarrelError(
                        "not_found",
                        f"The folder that the reference {quoted(name)} lends has been moved or deleted.",
                        "Ask a user to set the reference again.",
                        reference=name,
                    )
                jail = LentJail(home, loan.workspace_id, folder, scope)
            unless_opened.pop_all()
        return jail


def _stored_reference(columns: Sequence[Any]) -> StoredReference:
    name, created_at, workspace_id, folder, path, user_id = columns
    if workspace_id is None:
        return StoredReference(name, created_at, None)
    return StoredReference(name, created_at, Loan(workspace_id, folder, os.fsdecode(bytes(path)), user_id))


def _ended(name: str) -> CarrelError:
    return CarrelError(
        "forbidden",
        f"The reference {quoted(name)} has ended: whoever made it has lost access, or what it lent was deleted.",
        "Ask a user who reaches both workspaces to set it again.",
        reference=name,
    )
