"""Stopping a notes migration when the users and sessions in Carrel cast doubt on who owns a note.

`run.py` calls `ask_about_owners` once the notes are read, and before any is written. Doubts that the source's
schema raises come earlier, in `layout_questions.py` and `ownerless.py`.
"""

from collections import defaultdict

from carrel.accounts.users import User
from carrel.errors import CarrelError, quoted
from carrel.legacy.namesakes import ask_about_namesakes
from carrel.legacy.notes.destinations import ORPHANS, Destination, Destinations
from carrel.legacy.notes.working_copy import WorkingCopy
from carrel.legacy.sessions import has_only_migrated_sessions, works_in_one_of
from carrel.legacy.source.column_mapping import not_understood
from carrel.legacy.source.source_users import LegacyUser


def ask_about_owners(destinations: Destinations, working: WorkingCopy) -> None:
    """Raise a question if a note might go to the wrong user."""
    _ask_about_namesakes(destinations, working)
    _ask_about_session_holders(destinations, working)


def _ask_about_namesakes(destinations: Destinations, working: WorkingCopy) -> None:
    """Raise a question if only a name says that a note's user is someone who works in Carrel."""
    people = (
        destinations.look_up(user_id, session or ORPHANS).person
        for user_id, session in working.users_and_sessions()
    )
    receivers = list(dict.fromkeys(filter(None, people)))
    is_any_guessed = any(destinations.matcher.is_by_name_only(person) for person in receivers)
    session_ids = _session_ids_by_person(destinations, working) if is_any_guessed else {}

    def has_their_session(person: LegacyUser, user: User) -> bool:
        return works_in_one_of(destinations.store, user, session_ids.get(person, ()))

    ask_about_namesakes(destinations.store, destinations.matcher, receivers, has_their_session)


def _session_ids_by_person(destinations: Destinations, working: WorkingCopy) -> dict[LegacyUser, set[str]]:
    """The ids of the sessions that each legacy user has, or has written notes in."""
    found = defaultdict[LegacyUser, set[str]](set)
    for session in working.sessions():
        found[destinations.session_users[session.user]] |= {session.id, session.other_id}
    for user_id, written_in in working.users_and_sessions():
        if not (user_id and written_in):
            continue
        author = destinations.note_users[user_id]
        session_user = destinations.session_users[written_in.user]
        if session_user not in destinations.matcher.namesakes(author):
            found[author] |= {written_in.id, written_in.other_id}
    return found


def _ask_about_session_holders(destinations: Destinations, working: WorkingCopy) -> None:
    """Raise a question if a note's owner is only a guess, and someone else works in a session of its id."""
    if not destinations.holders:
        return
    held = []
    held_by_an_owner = set()
    for user_id, session in working.users_and_sessions():
        if session and (holders := destinations.holders_of(session)):
            destination = destinations.look_up(user_id, session)
            held.append(destination)
            if destination.owner in holders:
                held_by_an_owner.add(session.id)
    for destination in held:
        if destination.session.id in held_by_an_owner or not _is_owner_a_guess(destinations, destination):
            continue
        if destinations.workspace_by_carrel_id(destination):
            continue
        if others := destinations.other_holders(destination):
            raise _holder_question(destinations, destination, others[0])


def _is_owner_a_guess(destinations: Destinations, destination: Destination) -> bool:
    if destination.person is None:
        return destinations.default_owner is None
    if "user_name" in destinations.layout.user_columns or destinations.matcher.is_answered(
        destination.person
    ):
        return False
    owner = destination.owner
    return destinations.matcher.is_new(owner) or has_only_migrated_sessions(destinations.store, owner)


def _holder_question(destinations: Destinations, destination: Destination, holder: str) -> CarrelError:
    if destination.person:
        column = destinations.note_users.columns.get("user_name")
        if not column:
            column = destinations.session_users.columns.get("user_name")
        hint = (
            f"Say who they are with --user {destination.person.key}=NAME, "
            "or which column has a user's name in Carrel with --map user_name=COLUMN. "
            f"To go on as it is, say --map user_name={column or ''}."
        )
    else:
        hint = (
            "Say where a note's user is with --map user=COLUMN or session_user=COLUMN, "
            "or who gets the notes with --owner NAME."
        )
    return not_understood(
        f"The notes of session {quoted(destination.session.id)} would go to {quoted(destination.owner)}, "
        f"although {quoted(holder)} has a session with this id.",
        hint,
    )
