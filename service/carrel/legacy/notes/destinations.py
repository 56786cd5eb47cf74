"""Deciding which user and session each note goes to, and finding or creating that session's workspace.

`Destinations.destination_of` reads the answer from the source. `make` then creates what Carrel lacks, and
`foresee` only reports it, for a dry run.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

from sqlalchemy import and_, bindparam, select

from carrel.accounts.tokens import Caller
from carrel.accounts.users import ADMIN, User, ensure_user, find_user
from carrel.db.schema import sessions, users, workspaces
from carrel.errors import CarrelError, quoted
from carrel.legacy.admin_answers import AdminAnswers
from carrel.legacy.notes.layout import LegacySession, NotesLayout
from carrel.legacy.notes.ledger import Placing
from carrel.legacy.notes.working_copy import KeyedNote
from carrel.legacy.reports import NotesReport
from carrel.legacy.sessions import create_lone_session, find_live_session, session_holders
from carrel.legacy.source.database import SourceDb
from carrel.legacy.source.source_users import LegacyUser
from carrel.legacy.source.values import NS_PER_MS
from carrel.legacy.user_matcher import UserMatcher
from carrel.store import Store
from carrel.workspaces.access import Workspace, owners_workspace, reach_session

ORPHANS = LegacySession("orphaned-notes", "Orphaned notes")
"""The session for a user's notes that have none."""

_CACHE_SIZE = 256


class Destination(NamedTuple):
    """Where the source says that a note belongs."""

    person: LegacyUser | None
    """None if neither the note nor its session has a user."""
    owner: str
    """The name of its owner in Carrel."""
    session: LegacySession


class WorkspaceRow(NamedTuple):
    """A workspace's owner and session as they are now. A case's workspace has no session of its own."""

    owner: str
    session_id: str | None
    external_id: str | None
    deleted_at: int | None


_IS_OWN_SESSION = and_(sessions.c.workspace_id == workspaces.c.id, sessions.c.case_id.is_(None))
_WORKSPACE_ROW = (
    select(users.c.name, sessions.c.id, sessions.c.external_id, workspaces.c.deleted_at)
    .select_from(workspaces.join(users).outerjoin(sessions, _IS_OWN_SESSION))
    .where(workspaces.c.id == bindparam("id"))
)
_WORKSPACE_OF_SESSION = select(sessions.c.workspace_id).where(
    sessions.c.id == bindparam("id"), sessions.c.deleted_at.is_(None)
)


class Destinations:
    """The destinations of one run's notes. Notes come sorted by session, so it caches only the latest answers."""

    def __init__(
        self, store: Store, source: SourceDb, layout: NotesLayout, answers: AdminAnswers, report: NotesReport
    ) -> None:
        self.store = store
        self.layout = layout
        self.default_owner = answers.owner
        self.note_users, self.session_users = layout.people(source)
        self.matcher = UserMatcher(
            store,
            source.identity,
            [self.note_users, self.session_users],
            answers,
            report.warn,
            replace_duplicates=True,
        )
        self.mapping = f"{layout.fields.get('session')} {layout.fields.get('user')} {layout.session_user}"
        """The columns that decide a destination. The ledger stores a digest of this text."""
        self._report = report
        self._reported_users: set[str] = set()
        self._foreseen: set[tuple[str, str]] = set()
        self.look_up = lru_cache(_CACHE_SIZE)(self._look_up)
        self.find_workspace = lru_cache(_CACHE_SIZE)(self._find_workspace)
        self.workspace_row = lru_cache(_CACHE_SIZE)(self._workspace_row)
        self._make_cached = lru_cache(_CACHE_SIZE)(self._make)

    def destination_of(self, keyed: KeyedNote) -> Destination:
        return self.look_up(keyed.note.user, keyed.session or ORPHANS)

    def placing_of(self, destination: Destination) -> Placing:
        return Placing.of(destination.owner, destination.session.id, self.mapping)

    def make(self, keyed: KeyedNote) -> tuple[Workspace, str]:
        """The note's workspace, made with its user if need be, and the placing for the ledger."""
        return self._make_cached(self.destination_of(keyed))

    def foresee(self, destination: Destination) -> Workspace | None:
        """Report what `make` would, and make nothing. Returns the workspace if it is there already."""
        workspace = self.find_workspace(destination)
        owner_and_session = (destination.owner, destination.session.id)
        if workspace is None and owner_and_session not in self._foreseen:
            self._foreseen.add(owner_and_session)
            self._warn_of_other_holders(destination)
            self._report_if_new(destination.owner)
        return workspace

    def workspace_by_carrel_id(self, destination: Destination) -> Workspace | None:
        """For a note with no user, the workspace of the session whose `id` in Carrel is its session's id.

        Carrel's own id names one session, whoever owns it. An `external_id` does not: anyone can claim one.
        """
        if destination.person:
            return None
        for session_id in filter(None, (destination.session.id, destination.session.other_id)):
            if row := self.store.db.direct((_WORKSPACE_OF_SESSION, {"id": session_id})):
                (workspace_id,) = row
                return owners_workspace(self.store, workspace_id)
        return None

    @cached_property
    def holders(self) -> dict[str, set[str]]:
        """The users who have opened a session themselves, by its `external_id`."""
        return session_holders(self.store)

    def holders_of(self, session: LegacySession) -> set[str]:
        """The users who have opened a session with this one's id."""
        return self.holders.get(session.id) or self.holders.get(session.other_id, set())

    def other_holders(self, destination: Destination) -> list[str]:
        """Those holders of the note's session who are not its owner, and so might be its true owner."""
        session = destination.session
        if session == ORPHANS:
            return []
        if destination.person and session.user and destination != self.look_up("", session):
            return []  # the source itself says that the note's author is not the session's user
        return sorted(self.holders_of(session) - {destination.owner})

    def _look_up(self, user_id: str, session: LegacySession) -> Destination:
        """The destination of notes with this user and session. With no user, the session's user owns them."""
        person = self.note_users[user_id] if user_id else self.session_users[session.user]
        if person.id:
            return Destination(person, self.matcher.name(person), session)
        return Destination(None, self.default_owner or ADMIN, session)

    def _find_workspace(self, destination: Destination) -> Workspace | None:
        """The workspace, if it is there already and open to its user."""
        try:
            owner = find_user(self.store, destination.owner)
            workspace = self.workspace_by_carrel_id(destination)
            if workspace is None and owner:
                workspace, _ = self._own_workspace(owner, destination.session)
        except CarrelError:  # `make` will say why
            return None
        return workspace

    def _workspace_row(self, workspace_id: str) -> WorkspaceRow | None:
        row = self.store.db.direct((_WORKSPACE_ROW, {"id": workspace_id}))
        return WorkspaceRow._make(row) if row else None

    def _make(self, destination: Destination) -> tuple[Workspace, str]:
        workspace = self.workspace_by_carrel_id(destination) or self._ensure_own_workspace(destination)
        return workspace, str(self.placing_of(destination))

    def _ensure_own_workspace(self, destination: Destination) -> Workspace:
        if destination.person:
            owner = self.matcher.user(destination.person)
        else:
            owner = ensure_user(self.store, destination.owner)
        self._report_if_new(owner.name)
        legacy = destination.session
        workspace, external_id = self._own_workspace(owner, legacy)
        if workspace is not None:
            return workspace
        self._warn_of_other_holders(destination)
        created_at = legacy.created_ns // NS_PER_MS if legacy.created_ns else None
        session = create_lone_session(self.store, owner, external_id, name=legacy.name, created_at=created_at)
        workspace = reach_session(self.store, Caller(owner), session["id"])
        self.find_workspace.cache_clear()
        return workspace

    def _own_workspace(self, owner: User, legacy: LegacySession) -> tuple[Workspace | None, str]:
        """The user's own workspace for a session, and the `external_id` that it has or would get."""
        external_id = self.layout.external_id(legacy)
        session = find_live_session(self.store, owner, external_id)
        if session is None and legacy.other_id:
            session = find_live_session(self.store, owner, legacy.other_id)
        while session:
            workspace = reach_session(self.store, Caller(owner), session["id"])
            if workspace.owner_id == owner.id:
                return workspace, external_id
            external_id += "/notes"  # that session is in another user's case
            session = find_live_session(self.store, owner, external_id)
        return None, external_id

    def _report_if_new(self, user_name: str) -> None:
        if self.matcher.is_new(user_name) and user_name not in self._reported_users:
            self._reported_users.add(user_name)
            self._report.users_created.append(user_name)

    def _warn_of_other_holders(self, destination: Destination) -> None:
        """Warn if a session is to be made while another user works in one with its id."""
        if others := self.other_holders(destination):
            self._report.warn(
                f"session {destination.session.id}",
                f"Its notes are for {quoted(destination.owner)}, although {quoted(others[0])} has a session "
                "with this id. If that is wrong, correct --map user or --owner and run again.",
            )
