"""The one place where access is checked. It hands out a `Workspace`, through which a call reads and changes files.

`reach_workspace`, `reach_session` and `reach_case` turn a token and an id into one, with a single query. A
workspace is open to its owner and its members, and so is every session in it. What belongs to someone else gets the
same answer as what does not exist.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, NoReturn, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, Text, and_, bindparam, or_, select

from carrel import audit, file_locks
from carrel.accounts.scopes import scope_in
from carrel.accounts.tokens import CALLER_COLUMNS, CALLER_QUERY, Caller, StoredToken, caller_from, hash_token
from carrel.accounts.users import first_user
from carrel.change.change_log import ChangeLog
from carrel.change.idempotency import RequestKey
from carrel.change.recorder import Author, Recorder
from carrel.change.recovery import recover, recover_without_waiting
from carrel.change.run import Work, run_change
from carrel.clock import now_ms
from carrel.db.rows import columns_for, each_row
from carrel.db.schema import cases, members, sessions, tokens, users, workspaces
from carrel.errors import CarrelError, from_os_error
from carrel.jail import WHOLE, Jail, Scope
from carrel.store import Store
from carrel.workspaces.loans import Loan, OpenReferences, require_standing
from carrel.workspaces.membership import is_open_to

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Workspace:
    """A workspace that one caller has been allowed to use, for one call. Read with `open`, and write with `change`."""

    store: Store
    id: str
    root: str
    owner_id: str
    caller: Caller
    session_id: str | None = None
    request_key: RequestKey | None = None
    """With one, a repeat of the call's `change` gets the first answer."""
    borrowed: dict[str, Loan] = field(default_factory=dict, compare=False)
    """The references that this call has read in, which `require_access` checks too."""

    @contextmanager
    def open(self) -> Iterator[Jail]:
        """Open the workspace's jail for reading. This never waits.

        If a kill has left a change half made, that is finished or reversed first.
        """
        try:
            recover_without_waiting(self.store, self.id, self.root)
            with self._jail() as jail, self._references_of(jail):
                yield jail
        except (CarrelError, OSError) as error:
            self._raise_for_caller(error)

    def change(self, action: str, work: Work[T]) -> T:
        """Make the caller's change. `work` is run once, with the workspace locked, and its answer is returned."""
        self.caller.require_writable()
        return self._run(action, work, self.request_key)

    def record(self, action: str, work: Work[T]) -> T:
        """Make a change for upkeep, as `change` does, but without the caller's right to write or their request key."""
        return self._run(action, work, None)

    def _run(self, action: str, work: Work[T], key: RequestKey | None) -> T:
        with self.locked(), self._jail() as jail, self._references_of(jail):
            recorder = Recorder(self.store, self.id, jail, action, self.author)
            return run_change(jail, recorder, work, key)

    def _jail(self) -> Jail:
        return Jail(self.root, self.store.settings, self.caller.scope)

    def _references_of(self, jail: Jail) -> closing[OpenReferences]:
        """Let a jail reach the references, until the end of a `with`."""
        references = OpenReferences(self.store, self.id, jail.scope, self.borrowed)
        jail.references = references
        return closing(references)

    @property
    def author(self) -> Author:
        """Whom history names for this call's changes."""
        caller = self.caller
        caller_id = f"{caller.user.id}/{caller.token_id}" if caller.session_id else caller.user.id
        return Author(caller.user.name, self.session_id, caller_id)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the workspace's lock. If the dispatcher has taken it for this call, this does not wait."""
        try:
            with self.store.lock(self.id):
                recover(self.store, self.id, self.root)
                yield
        except (CarrelError, OSError) as error:
            self._raise_for_caller(error)

    def release_lock_early(self) -> None:
        """Release the lock that the dispatcher has taken for this call, when the rest of the call does not need it."""
        file_locks.release_early(self.store.lock_path(self.id))

    def _raise_for_caller(self, failure: CarrelError | OSError) -> NoReturn:
        """Raise what a failure means to the caller. A folder that has just gone to the trash is no fault."""
        error = from_os_error(failure) if isinstance(failure, OSError) else failure
        if error.code == "unavailable" and not os.path.isdir(self.root):
            self.require_access()
        if error is failure:
            raise error
        raise error from failure

    def narrowed_to(self, read: list[str] | None, write: list[str] | None, *, read_only: bool) -> Scope:
        """The scope for a narrow token that may read and write these paths. Paths that cannot serve are refused."""
        if read is None and write is None:
            return WHOLE
        with self.open() as jail:
            return scope_in(jail, read, write, read_only=read_only)

    def whole(self) -> "Workspace":
        """This workspace without the caller's scope, for bookkeeping that the caller is not shown."""
        return replace(self, caller=replace(self.caller, scope=WHOLE))

    def writer_id(self) -> str:
        """The id of the caller's user. A caller who may not write is refused."""
        self.caller.require_writable()
        return self.caller.user.id

    def require_access(self) -> None:
        """Check that the caller still has access, as during a long download."""
        if without_access(self.store, [self]):
            raise no_such("workspace")
        require_standing(self.store, self.id, self.borrowed)

    def log(self) -> ChangeLog:
        """The workspace's history, as far as the caller's scope shows it."""
        return ChangeLog(self.store.db, self.id, self.caller.scope)


def open_to(user_id: Any) -> ColumnElement[bool]:
    """The SQL condition that the `workspaces` row of a query is open to a user, who is given by id or by column."""
    return is_open_to(workspaces, user_id)


class _WorkspaceRow(NamedTuple):
    """In a query by token, all three are None if the token has no access."""

    id: str
    folder: str
    owner_id: str


class _AccessRow(NamedTuple):
    workspace_id: str
    user_id: str


_Subject = Literal["workspace", "session", "case"]
"""What the id in a call names."""

_WORKSPACE_COLUMNS = columns_for(_WorkspaceRow, workspaces)
_ID = bindparam("id", type_=Text)


def _query_by_token(workspace_id: Any) -> Select[*tuple[Any, ...]]:
    """The query for a token's caller, followed by the workspace. An agent reaches only its own session's."""
    own = select(sessions.c.workspace_id).where(sessions.c.id == tokens.c.session_id).correlate(tokens)
    allowed = and_(
        workspaces.c.id == workspace_id,
        open_to(tokens.c.user_id),
        or_(tokens.c.session_id.is_(None), workspaces.c.id == own.scalar_subquery()),
    )
    return CALLER_QUERY.outerjoin(workspaces, allowed).add_columns(*_WORKSPACE_COLUMNS)


def _query_by_user(workspace_id: Any) -> Select[*tuple[Any, ...]]:
    """The query for the workspace, if it is open to the user `user_id`."""
    return select(*_WORKSPACE_COLUMNS).where(workspaces.c.id == workspace_id, open_to(bindparam("user_id")))


_WORKSPACE_ID_OF: dict[_Subject, Any] = {
    "workspace": _ID,
    "session": select(sessions.c.workspace_id).where(sessions.c.id == _ID).scalar_subquery(),
    "case": select(cases.c.workspace_id).where(cases.c.id == _ID).scalar_subquery(),
}
_BY_TOKEN = {subject: _query_by_token(workspace_id) for subject, workspace_id in _WORKSPACE_ID_OF.items()}
_BY_USER = {subject: _query_by_user(workspace_id) for subject, workspace_id in _WORKSPACE_ID_OF.items()}

Credential = str | StoredToken | Caller
"""A token or, for a command that runs on the data directory itself, the caller that it acts as."""


def reach_workspace(store: Store, credential: Credential, workspace_id: str) -> Workspace:
    """The workspace with this id, if the caller has access to it."""
    return _reach(store, credential, "workspace", workspace_id)


def reach_session(store: Store, credential: Credential, session_id: str) -> Workspace:
    """A session's workspace, if the caller has access to it. Changes are recorded as that session's."""
    return _reach(store, credential, "session", session_id)


def reach_session_at_once(store: Store, credential: Credential, session_id: str) -> Workspace:
    """Do what `reach_session` does without ever waiting, for the event loop. See `Database.at_once`."""
    return _reach(store, credential, "session", session_id, at_once=True)


def reach_case(store: Store, credential: Credential, case_id: str) -> Workspace:
    """A case's workspace, if the caller has access to it. An agent's token is refused."""
    return _reach(store, credential, "case", case_id)


def without_access(store: Store, reached: Collection[Workspace]) -> list[Workspace]:
    """Those of these workspaces that their callers have lost access to. Two queries answer for any number."""
    token_ids = {workspace.caller.token_id for workspace in reached}
    unexpired = or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > now_ms())
    live_tokens = select(tokens.c.id).where(tokens.c.id.in_(token_ids), unexpired)

    workspace_ids = {workspace.id for workspace in reached}
    in_use = and_(workspaces.c.id.in_(workspace_ids), workspaces.c.deleted_at.is_(None))
    as_owner = select(workspaces.c.id.label("workspace_id"), workspaces.c.owner_id.label("user_id")).where(
        in_use
    )
    as_member = select(workspaces.c.id, members.c.user_id).join(members).where(in_use)

    with store.db.read() as connection:
        live_token_ids = set(connection.scalars(live_tokens))
        allowed = set(each_row(_AccessRow, connection.execute(as_owner.union_all(as_member))))

    def has_access(workspace: Workspace) -> bool:
        caller = workspace.caller
        if caller.token_id is not None and caller.token_id not in live_token_ids:
            return False
        return _AccessRow(workspace.id, caller.user.id) in allowed

    return [workspace for workspace in reached if not has_access(workspace)]


def owners_workspace(store: Store, workspace_id: str) -> Workspace:
    """Reach a workspace as its owner, for upkeep that no caller asked for."""
    query = select(users).join(workspaces).where(workspaces.c.id == workspace_id)
    with store.db.read() as connection:
        owner = first_user(connection, query)
    if owner is None:
        raise no_such("workspace")
    return reach_workspace(store, Caller(owner), workspace_id)


def hold_user(connection: Connection, user_id: str) -> None:
    """Keep a user from being removed until the transaction ends. This comes before `hold_workspace`."""
    connection.execute(
        select(users.c.id).where(users.c.id == user_id).with_for_update(read=True, key_share=True)
    )


def hold_workspace(connection: Connection, workspace_id: str) -> bool:
    """Lock a workspace's row, before any row of its sessions or tokens. Returns whether it is still in use."""
    is_in_use = select(workspaces.c.deleted_at.is_(None)).where(workspaces.c.id == workspace_id)
    return bool(connection.scalar(is_in_use.with_for_update(key_share=True)))


def no_such(subject: str) -> CarrelError:
    """The refusal for a workspace, session or case that does not exist, or that the caller has no access to."""
    return CarrelError(
        "not_found",
        f"There is no such {subject}.",
        "Check the id, and that this token has access to it.",
        for_programs=True,
    )


def _reach(
    store: Store, credential: Credential, subject: _Subject, subject_id: str, *, at_once: bool = False
) -> Workspace:
    run_query = store.db.at_once if at_once else store.db.direct
    if not subject_id.isprintable():  # no id is, and the database might refuse it
        subject_id = ""
    if isinstance(credential, Caller):
        caller = credential
        columns = run_query((_BY_USER[subject], {"id": subject_id, "user_id": caller.user.id}))
    else:
        digest = hash_token(credential) if isinstance(credential, str) else credential.digest
        both = run_query((_BY_TOKEN[subject], {"id": subject_id, "digest": digest}))
        caller = caller_from(both)
        assert both is not None  # or `caller_from` would have refused
        columns = both[len(CALLER_COLUMNS) :]
    row = None if columns is None else _WorkspaceRow._make(columns)
    if row is None or row.id is None:
        raise no_such(subject)
    if subject == "case":
        caller.require_user()
    if subject == "session" and caller.session_id not in (None, subject_id):
        raise no_such(subject)
    audit.note_workspace(caller.user.id, row.id)
    session_id = subject_id if subject == "session" else caller.session_id
    return Workspace(store, row.id, store.root_of(row.folder), row.owner_id, caller, session_id)
