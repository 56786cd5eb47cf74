"""Which session, and so which workspace, a note goes to, and whether a copy of it lies there."""

from collections import defaultdict
from functools import cached_property, lru_cache
from typing import NamedTuple

from sqlalchemy import and_, bindparam, select

from carrel.accounts.tokens import Caller
from carrel.accounts.users import ADMIN, User, ensure_user, find_user
from carrel.db.schema import sessions, users, workspaces
from carrel.errors import CarrelError, quoted
from carrel.legacy.admin_answers import Answers
from carrel.legacy.namesakes import ask_about_namesakes
from carrel.legacy.notes.layout import Layout, LegacySession
from carrel.legacy.notes.ledger import LedgerEntry
from carrel.legacy.notes.working_copy import KeyedNote, WorkingCopy
from carrel.legacy.owners import Owners
from carrel.legacy.reports import NotesReport
from carrel.legacy.sessions import (
    create_lone_session,
    find_live_session,
    has_only_migrated_sessions,
    holders,
    works_in_one_of,
)
from carrel.legacy.source.column_mapping import unclear
from carrel.legacy.source.database import SourceDb
from carrel.legacy.source.source_users import Person
from carrel.legacy.source.values import canonical, short_digest, spellings
from carrel.store import Store
from carrel.workspaces.access import Workspace, owners_workspace, reach_session

ORPHANS = LegacySession("orphaned-notes", "Orphaned notes")

_REMEMBERED = 256
_LIVE = sessions.c.deleted_at.is_(None)
_BY_ID = select(sessions.c.workspace_id).where(sessions.c.id == bindparam("id"), _LIVE)
_LONE = and_(sessions.c.workspace_id == workspaces.c.id, sessions.c.case_id.is_(None))
_HOME = (
    select(users.c.name, sessions.c.id, sessions.c.external_id, workspaces.c.deleted_at)
    .select_from(workspaces.join(users).outerjoin(sessions, _LONE))
    .where(workspaces.c.id == bindparam("id"))
)


class Home(NamedTuple):
    """A workspace as it is now. A case's has no session of its own."""

    owner: str
    session_id: str | None
    external_id: str | None
    deleted_at: int | None


class Place(NamedTuple):
    """Where the source says that a note belongs."""

    person: Person | None
    owner: str
    session: LegacySession


class Placing(NamedTuple):
    """What the ledger keeps of a `Place`, and of the mapping that gave it.

    A copy is held against this and not against its workspace, which may have passed to an heir. They are
    digests, since an entry outlives the erasure of its user.
    """

    owner: str
    session: str
    mapping: str

    def __str__(self) -> str:
        return " ".join(self)


class Destinations:
    def __init__(
        self, store: Store, source: SourceDb, layout: Layout, answers: Answers, report: NotesReport
    ) -> None:
        self._store, self._default_owner, self._report = store, answers.owner, report
        self._layout = layout
        self._people, self._session_people = groups = layout.people(source)
        self._owners = Owners(store, source.identity, groups, answers, report.warn, replace_twins=True)
        self._announced: set[str] = set()
        self._mapping = _mark(
            f"{layout.fields.get('session')} {layout.fields.get('user')} {layout.session_user}"
        )
        self._foreseen: set[tuple[str, str]] = set()
        self._place = lru_cache(_REMEMBERED)(self._look_up)
        self._made = lru_cache(_REMEMBERED)(self._make)
        self.find = lru_cache(_REMEMBERED)(self._find)
        self.home = lru_cache(_REMEMBERED)(self._home)

    def ask_about_namesakes(self, working: WorkingCopy) -> None:
        """Raise a question if only a name says that a note's user is someone who works in Carrel."""
        people = (self._place(user, session or ORPHANS).person for user, session in working.places())
        receivers = list(dict.fromkeys(person for person in people if person))
        is_any_guessed = any(self._owners.is_by_name_only(person) for person in receivers)
        session_ids = self._session_ids(working) if is_any_guessed else {}

        def has_their_session(person: Person, user: User) -> bool:
            return works_in_one_of(self._store, user, session_ids.get(person, ()))

        ask_about_namesakes(self._store, self._owners, receivers, has_their_session)

    def ask_about_holders(self, working: WorkingCopy) -> None:
        """Raise a question if a note's owner is only a guess, and someone else works in a session of its id."""
        named = working.places() if self._holders else ()
        places = [
            self._place(user, session) for user, session in named if session and self._holders_of(session)
        ]
        accounted = {one.session.id for one in places if one.owner in self._holders_of(one.session)}
        for place in places:
            if place.session.id in accounted or not self._is_guess(place) or self._by_carrel_id(place):
                continue
            if rivals := self._rivals(place):
                column = self._people.columns.get("user_name") or self._session_people.columns.get(
                    "user_name"
                )
                raise unclear(
                    f"The notes of session {quoted(place.session.id)} would go to {quoted(place.owner)}, "
                    f"although {quoted(rivals[0])} has a session with this id.",
                    f"Say who they are with --user {place.person.key}=NAME, "
                    "or which column has a user's name in Carrel with --map user_name=COLUMN. "
                    f"To go on as it is, say --map user_name={column or ''}."
                    if place.person
                    else "Say where a note's user is with --map user=COLUMN or session_user=COLUMN, "
                    "or who gets the notes with --owner NAME.",
                )

    def place(self, keyed: KeyedNote) -> Place:
        return self._place(keyed.note.user, keyed.session or ORPHANS)

    def make(self, keyed: KeyedNote) -> tuple[Workspace, str]:
        """The note's workspace, made with its user if need be, and the placing for the ledger."""
        return self._made(self.place(keyed))

    def foresee(self, place: Place) -> Workspace | None:
        """Report what `make` would, and make nothing."""
        if (found := self.find(place)) is None and (place.owner, place.session.id) not in self._foreseen:
            self._foreseen.add((place.owner, place.session.id))
            self._warn_of_twin(place)
            self._announce(place.owner)
        return found

    def keeps(self, keyed: KeyedNote, entry: LedgerEntry) -> Placing | None:
        """The placing under which a copy may stay in its workspace, or None if that is the wrong one."""
        place = self.place(keyed)
        wanted = self._placing(place)
        was = Placing(*entry.placing.split()) if entry.placing else self._infer(keyed, entry, place)
        if was is None or self._is_in_twin_session(place, entry):
            return None
        if (was.owner, was.session) == (wanted.owner, wanted.session) or self._leads_to(place, entry):
            return wanted
        if was.mapping != wanted.mapping:
            return None
        # A note stays where it is if its session has gone from the source, or if --owner is left out.
        has_lost_session = keyed.session is None and was.session != wanted.session
        is_owner_asked = self._default_owner and keyed.reads_as(entry) and not has_lost_session
        has_wrong_owner = (place.person or is_owner_asked) and was.owner != wanted.owner
        has_wrong_session = was.session != wanted.session and not has_lost_session
        return None if has_wrong_owner or has_wrong_session else was

    def was_remapped(self, keyed: KeyedNote, entry: LedgerEntry, working: WorkingCopy) -> bool:
        """Whether the copy was made with another column, or none, for the session or the user."""
        if entry.placing:
            return Placing(*entry.placing.split()).mapping != self._mapping
        overlooked = (("", ""), (keyed.note.session, ""), ("", keyed.note.user))
        return entry.key.startswith(tuple(working.place_key(*place) for place in overlooked))

    def _look_up(self, user_id: str, session: LegacySession) -> Place:
        person = self._people[user_id] if user_id else self._session_people[session.user]
        if person.id:
            return Place(person, self._owners.name(person), session)
        return Place(None, self._default_owner or ADMIN, session)

    def _session_ids(self, working: WorkingCopy) -> dict[Person, set[str]]:
        """The ids of the sessions that each person has, or has written notes in."""
        found = defaultdict[Person, set[str]](set)
        for session in working.sessions():
            found[self._session_people[session.user]] |= {session.id, session.other_id}
        for user_id, written_in in working.places():
            if not (user_id and written_in):
                continue
            author = self._people[user_id]
            if self._session_people[written_in.user] not in self._owners.namesakes(author):
                found[author] |= {written_in.id, written_in.other_id}
        return found

    def _placing(self, place: Place) -> Placing:
        return Placing(_mark(place.owner), _mark(place.session.id), self._mapping)

    def _infer(self, keyed: KeyedNote, entry: LedgerEntry, place: Place) -> Placing | None:
        """For an entry of an earlier release, which recorded no placing: from its workspace as it is now."""
        home, is_same_place = self.home(entry.workspace_id), keyed.has_place_of(entry.key)
        if is_same_place and (home is None or (place.person and self._owners.was_removed(place.person))):
            return self._placing(place)
        if home is None:
            return None
        if home.session_id is None:
            is_its_session = is_same_place
        elif home.deleted_at:
            is_its_session = place.session.id in (home.session_id, canonical(home.external_id or ""))
        else:
            is_its_session = False
        if is_its_session or self._leads_to(place._replace(owner=home.owner), entry):
            return self._placing(place._replace(owner=home.owner))
        return Placing(_mark(home.owner), _mark(home.external_id or ""), self._mapping)

    def _is_in_twin_session(self, place: Place, entry: LedgerEntry) -> bool:
        """Whether the application has since opened the real session, with its UUID written in another way."""
        home, ids = self.home(entry.workspace_id), spellings(place.session.id)
        if not home or home.deleted_at or home.owner != place.owner or len(ids) == 1:
            return False
        return home.external_id in ids and self.find(place) is not None and not self._leads_to(place, entry)

    def _leads_to(self, place: Place, entry: LedgerEntry) -> bool:
        found = self.find(place)
        return found is not None and found.id == entry.workspace_id

    def _find(self, place: Place) -> Workspace | None:
        """The workspace, if it is there already and open to its user."""
        try:
            owner = find_user(self._store, place.owner)
            return self._by_carrel_id(place) or (self._own(owner, place.session)[0] if owner else None)
        except CarrelError:  # `make` will say why
            return None

    def _make(self, place: Place) -> tuple[Workspace, str]:
        if (workspace := self._by_carrel_id(place)) is None:
            owner = self._owners.user(place.person) if place.person else ensure_user(self._store, place.owner)
            self._announce(owner.name)
            workspace, external_id = self._own(owner, legacy := place.session)
            if workspace is None:
                self._warn_of_twin(place)
                created_at = legacy.created_ns and legacy.created_ns // 1_000_000
                new = create_lone_session(
                    self._store, owner, external_id, name=legacy.name, created_at=created_at
                )
                workspace = reach_session(self._store, Caller(owner), new["id"])
                self.find.cache_clear()
        return workspace, str(self._placing(place))

    def _own(self, owner: User, legacy: LegacySession) -> tuple[Workspace | None, str]:
        """The user's own workspace for a session, and the `external_id` that it has or would get."""
        external_id = self._layout.external_id(legacy)
        session = find_live_session(self._store, owner, external_id)
        if session is None and legacy.other_id:
            session = find_live_session(self._store, owner, legacy.other_id)
        while session:
            workspace = reach_session(self._store, Caller(owner), session["id"])
            if workspace.owner_id == owner.id:
                return workspace, external_id
            external_id += "/notes"  # that session is in another user's case
            session = find_live_session(self._store, owner, external_id)
        return None, external_id

    def _by_carrel_id(self, place: Place) -> Workspace | None:
        """Carrel's own id names one session, whoever owns it. An `external_id` does not: anyone can claim one."""
        for session_id in () if place.person else filter(None, (place.session.id, place.session.other_id)):
            if found := self._store.db.direct((_BY_ID, {"id": session_id})):
                return owners_workspace(self._store, found[0])
        return None

    def _announce(self, user_name: str) -> None:
        if self._owners.is_new(user_name) and user_name not in self._announced:
            self._announced.add(user_name)
            self._report.users_created.append(user_name)

    def _warn_of_twin(self, place: Place) -> None:
        """A session is to be made, while another user works in one with its id."""
        if rivals := self._rivals(place):
            self._report.warn(
                f"session {place.session.id}",
                f"Its notes are for {quoted(place.owner)}, although {quoted(rivals[0])} has a session with this "
                "id. If that is wrong, correct --map user or --owner and run again.",
            )

    def _is_guess(self, place: Place) -> bool:
        if place.person is None:
            return self._default_owner is None
        if "user_name" in self._layout.naming or self._owners.is_answered(place.person):
            return False
        return self._owners.is_new(place.owner) or has_only_migrated_sessions(self._store, place.owner)

    def _rivals(self, place: Place) -> list[str]:
        is_another_author = place.person and place.session.user and place != self._place("", place.session)
        if place.session == ORPHANS or is_another_author:
            return []
        return sorted(self._holders_of(place.session) - {place.owner})

    def _holders_of(self, session: LegacySession) -> set[str]:
        return self._holders.get(session.id) or self._holders.get(session.other_id, set())

    @cached_property
    def _holders(self) -> dict[str, set[str]]:
        return holders(self._store)

    def _home(self, workspace_id: str) -> Home | None:
        found = self._store.db.direct((_HOME, {"id": workspace_id}))
        return Home(*found) if found else None


@lru_cache(_REMEMBERED)
def _mark(text: str) -> str:
    return short_digest(text, 10)
