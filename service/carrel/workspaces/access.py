"""The one place where access is checked. It hands out a `Workspace` that is already allowed.

A workspace is open to its owner and its members, and so is every session in it. What belongs to
someone else gets the same answer as what does not exist.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, Text, and_, bindparam, exists, or_, select

from carrel import file_locks
from carrel.accounts.scopes import scope_in
from carrel.accounts.tokens import CALLER_COLUMNS, CALLER_QUERY, Caller, caller_from, hash_token
from carrel.accounts.users import User
from carrel.change.change_log import ChangeLog
from carrel.change.idempotency import RequestKey
from carrel.change.recorder import Author, Recorder, intent_of, recover
from carrel.change.run import Work, run_change
from carrel.clock import now_ms
from carrel.db.schema import cases, members, sessions, tokens, users, workspaces
from carrel.errors import CarrelError, from_os_error
from carrel.jail import WHOLE, Jail, Scope
from carrel.store import Store

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Workspace:
    """A workspace as one caller may use it, for one call."""

    store: Store
    id: str
    root: str
    owner_id: str
    caller: Caller
    session_id: str | None = None
    request_key: RequestKey | None = None
    """With one, a repeat of the call's `change` gets the first answer."""

    @contextmanager
    def open(self) -> Iterator[Jail]:
        """For reading, which never waits."""
        try:
            if os.access(intent_of(self.store, self.id), os.F_OK):
                # If the lock is taken, the change is under way, or whoever took it is seeing to it.
                with suppress(CarrelError, OSError), self.store.lock(self.id, 0):
                    recover(self.store, self.id, self.root)
            with Jail(self.root, self.store.settings, self.caller.scope) as jail:
                yield jail
        except (CarrelError, OSError) as error:
            self._explain(error)

    def change(self, action: str, work: Work[T]) -> T:
        """Make the caller's change. `work` is run once, with the workspace locked, and its answer is returned."""
        self.caller.require_writable()
        return self._run(action, work, self.request_key)

    def record(self, action: str, work: Work[T]) -> T:
        """`change`, for upkeep that needs no right to write."""
        return self._run(action, work, None)

    def _run(self, action: str, work: Work[T], key: RequestKey | None) -> T:
        with self.locked(), Jail(self.root, self.store.settings, self.caller.scope) as jail:
            return run_change(jail, Recorder(self.store, self.id, jail, action, self.author), work, key)

    @property
    def author(self) -> Author:
        caller = self.caller
        caller_id = f"{caller.user.id}/{caller.token_id}" if caller.session_id else caller.user.id
        return Author(caller.user.name, self.session_id, caller_id)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the workspace's lock. If a door has taken it for this call, this does not wait."""
        try:
            with self.store.lock(self.id):
                recover(self.store, self.id, self.root)
                yield
        except (CarrelError, OSError) as error:
            self._explain(error)

    def let_others_in(self) -> None:
        """Release the lock that a door has taken for this call, when the rest of the call does not need it."""
        file_locks.release_early(self.store.lock_path(self.id))

    def _explain(self, failure: CarrelError | OSError) -> NoReturn:
        """Raise what a failure means to the caller. A folder that has just gone to the trash is no fault."""
        error = from_os_error(failure) if isinstance(failure, OSError) else failure
        if error.code == "unavailable" and not os.path.isdir(self.root):
            self.require_access()
        if error is failure:
            raise error
        raise error from failure

    def narrowed_to(self, read: list[str] | None, write: list[str] | None, *, read_only: bool) -> Scope:
        """A scope for another caller, or a refusal of these paths."""
        if read is None and write is None:
            return WHOLE
        with self.open() as jail:
            return scope_in(jail, read, write, read_only=read_only)

    def whole(self) -> "Workspace":
        """Without the caller's scope, for bookkeeping that the caller is not shown."""
        return replace(self, caller=replace(self.caller, scope=WHOLE))

    def writer_id(self) -> str:
        """Refuse a caller who may not write, and else name the user."""
        self.caller.require_writable()
        return self.caller.user.id

    def require_access(self) -> None:
        """Still, as during a long download."""
        if lapsed(self.store, [self]):
            raise no_such("workspace")

    def log(self) -> ChangeLog:
        return ChangeLog(self.store.db, self.id, self.caller.scope)


def open_to(user_id: Any) -> ColumnElement[bool]:
    """Whether the `workspaces` row of a query is open to a user."""
    is_member = exists().where(members.c.workspace_id == workspaces.c.id, members.c.user_id == user_id)
    return and_(workspaces.c.deleted_at.is_(None), or_(workspaces.c.owner_id == user_id, is_member))


_WORKSPACE_COLUMNS = (workspaces.c.id, workspaces.c.folder, workspaces.c.owner_id)
_ID = bindparam("id", type_=Text)


def _with_token(workspace_id: Any) -> Select[*tuple[Any, ...]]:
    """The caller and the workspace in one query. An agent reaches only its own session's."""
    own = select(sessions.c.workspace_id).where(sessions.c.id == tokens.c.session_id).correlate(tokens)
    allowed = and_(
        workspaces.c.id == workspace_id,
        open_to(tokens.c.user_id),
        or_(tokens.c.session_id.is_(None), workspaces.c.id == own.scalar_subquery()),
    )
    return CALLER_QUERY.outerjoin(workspaces, allowed).add_columns(*_WORKSPACE_COLUMNS)


_OF_SESSION = select(sessions.c.workspace_id).where(sessions.c.id == _ID).scalar_subquery()
_OF_CASE = select(cases.c.workspace_id).where(cases.c.id == _ID).scalar_subquery()
_BY_TOKEN = {
    "workspace": _with_token(_ID),
    "session": _with_token(_OF_SESSION),
    "case": _with_token(_OF_CASE),
}
_BY_USER = {
    subject: select(*_WORKSPACE_COLUMNS).where(workspaces.c.id == workspace_id, open_to(bindparam("user_id")))
    for subject, workspace_id in {"workspace": _ID, "session": _OF_SESSION, "case": _OF_CASE}.items()
}

Credential = str | Caller
"""A token or, for a command that runs on the data directory itself, the caller that it acts as."""


def reach_workspace(store: Store, credential: Credential, workspace_id: str) -> Workspace:
    return _reach(store, credential, "workspace", workspace_id)


def reach_session(store: Store, credential: Credential, session_id: str) -> Workspace:
    return _reach(store, credential, "session", session_id)


def reach_session_at_once(store: Store, credential: Credential, session_id: str) -> Workspace:
    """For the event loop. See `Database.at_once`."""
    return _reach(store, credential, "session", session_id, at_once=True)


def reach_case(store: Store, credential: Credential, case_id: str) -> Workspace:
    return _reach(store, credential, "case", case_id)


def lapsed(store: Store, held: Collection[Workspace]) -> list[Workspace]:
    """Those that their callers could not reach again. A few queries answer for any number of them."""
    unexpired = or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > now_ms())
    live = select(tokens.c.id).where(tokens.c.id.in_({each.caller.token_id for each in held}), unexpired)
    ids = {each.id for each in held}
    owners = select(workspaces.c.id, workspaces.c.owner_id).where(workspaces.c.id.in_(ids))
    guests = select(workspaces.c.id, members.c.user_id).join(members).where(workspaces.c.id.in_(ids))
    in_use = workspaces.c.deleted_at.is_(None)
    with store.db.read() as connection:
        token_ids = {None, *connection.scalars(live)}
        allowed = set(map(tuple, connection.execute(owners.where(in_use).union_all(guests.where(in_use)))))
    return [
        each
        for each in held
        if each.caller.token_id not in token_ids or (each.id, each.caller.user.id) not in allowed
    ]


def owners_workspace(store: Store, workspace_id: str) -> Workspace:
    """A workspace as its owner, for upkeep that no caller asked for."""
    query = select(users).join(workspaces).where(workspaces.c.id == workspace_id)
    with store.db.read() as connection:
        owner = connection.execute(query).first()
    if owner is None:
        raise no_such("workspace")
    return reach_workspace(store, Caller(User(owner.id, owner.name, owner.is_admin)), workspace_id)


def hold_user(connection: Connection, user_id: str) -> None:
    """Keep a user from being removed until the transaction ends. This comes before `hold_workspace`."""
    connection.execute(
        select(users.c.id).where(users.c.id == user_id).with_for_update(read=True, key_share=True)
    )


def hold_workspace(connection: Connection, workspace_id: str) -> bool:
    """Lock a workspace's row, before any row of its sessions or tokens. Returns whether it is still in use."""
    query = select(workspaces.c.deleted_at).where(workspaces.c.id == workspace_id)
    row = connection.execute(query.with_for_update(key_share=True)).first()
    return row is not None and row.deleted_at is None


def no_such(subject: str) -> CarrelError:
    return CarrelError(
        "not_found",
        f"There is no such {subject}.",
        "Check the id, and that this token has access to it.",
        for_programs=True,
    )


def _reach(
    store: Store, credential: Credential, subject: str, subject_id: str, *, at_once: bool = False
) -> Workspace:
    ask = store.db.at_once if at_once else store.db.direct
    subject_id = subject_id if subject_id.isprintable() else ""
    if isinstance(credential, Caller):
        caller = credential
        found = ask((_BY_USER[subject], {"id": subject_id, "user_id": caller.user.id}))
    else:
        row = ask((_BY_TOKEN[subject], {"id": subject_id, "digest": hash_token(credential)}))
        caller, found = caller_from(row), row and row[len(CALLER_COLUMNS) :]
    if not found or found[0] is None:
        raise no_such(subject)
    if subject == "case":
        caller.require_user()
    if subject == "session" and caller.session_id not in (None, subject_id):
        raise no_such(subject)
    session_id = subject_id if subject == "session" else caller.session_id
    return Workspace(store, found[0], store.root_of(found[1]), found[2], caller, session_id)
