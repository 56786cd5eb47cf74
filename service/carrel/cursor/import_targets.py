"""The two places that chats are imported into: this machine's data directory, and a server.

The server's own code is imported only inside the functions that need it, because it does not run on Windows.
"""

from typing import TYPE_CHECKING, Protocol

from carrel.cursor.json_values import Object, as_id, as_ms

if TYPE_CHECKING:
    from carrel.accounts.users import User
    from carrel.client import Client, Session
    from carrel.store import Store
    from carrel.workspaces.access import Workspace

_UPDATED_FIELDS = ("name", "type", "model")


class ImportTarget(Protocol):
    """A Carrel to import into: `Local` or `Remote`. Fields are those of the HTTP API."""

    def open_session(self, fields: Object) -> str:
        """Make or update the session with this `external_id`, and return its id."""

    def add_messages(self, session_id: str, messages: list[Object]) -> None: ...

    def put_file(self, session_id: str, path: str, content: bytes) -> None: ...


class Local:
    """Imports into a Carrel store in this process, as one user."""

    def __init__(self, store: "Store", user: "User") -> None:
        self._store = store
        self._user = user

    def open_session(self, fields: Object) -> str:
        from carrel.cases.sessions import create_session, update_session

        session, created = create_session(self._store, self._user, **fields)
        if not created:
            update_session(self._workspace_of(session["id"]), _session_changes(dict(session), fields))
        return session["id"]

    def add_messages(self, session_id: str, messages: list[Object]) -> None:
        from carrel.cases.messages import MessageToAdd, add_messages

        with_times_in_ms: list[Object] = [
            {**message, "created_at": as_ms(message["created_at"])} for message in messages
        ]
        add_messages(
            self._workspace_of(session_id), [MessageToAdd(**message) for message in with_times_in_ms]
        )

    def put_file(self, session_id: str, path: str, content: bytes) -> None:
        from carrel.workspaces.transfers import put_bytes

        put_bytes(self._workspace_of(session_id), path, content)

    def _workspace_of(self, session_id: str) -> "Workspace":
        from carrel.accounts.tokens import Caller
        from carrel.workspaces.access import reach_session

        return reach_session(self._store, Caller(self._user), session_id)


class Remote:
    """Imports into a Carrel server, as the user whose token the client has."""

    def __init__(self, client: "Client") -> None:
        self._client = client
        self._sessions: dict[str, Session] = {}

    def open_session(self, fields: Object) -> str:
        session = self._client.create_session(**fields)
        session.update(**_session_changes(dict(session.info), fields))
        self._sessions[session.id] = session
        return session.id

    def add_messages(self, session_id: str, messages: list[Object]) -> None:
        for message in messages:
            self._sessions[session_id].add_message(**message)

    def put_file(self, session_id: str, path: str, content: bytes) -> None:
        self._sessions[session_id].upload(path, content)


def _session_changes(session: Object, fields: Object) -> Object:
    """The update for a session that was imported before. What others have added to its `extra` stays."""
    changes = {name: fields[name] for name in _UPDATED_FIELDS}
    changes["extra"] = session["extra"] | fields["extra"]
    return changes


def default_owner(store: "Store", case_id: str | None) -> "User":
    """The user as whom the command line imports into a data directory: the case's owner, or else `admin`."""
    from sqlalchemy import select

    from carrel.accounts.users import ADMIN, ensure_user
    from carrel.db.schema import cases
    from carrel.workspaces.access import no_such, owners_workspace

    if case_id is None:
        return ensure_user(store, ADMIN)
    with store.db.read() as connection:
        workspace_id = connection.scalar(select(cases.c.workspace_id).where(cases.c.id == as_id(case_id)))
    if workspace_id is None:
        raise no_such("case")
    return owners_workspace(store, workspace_id).caller.user
