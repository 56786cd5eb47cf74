"""The question about a legacy user who has nothing but a name in common with a user of Carrel."""

import shlex
from collections.abc import Callable, Collection

from sqlalchemy import Select, select

from carrel.accounts.users import User, find_user
from carrel.db.migration_tables import legacy_notes, legacy_users
from carrel.db.schema import changes, members, messages, sessions, tokens, users, workspaces
from carrel.errors import CarrelError, quoted
from carrel.legacy.owners import Owners
from carrel.legacy.sessions import is_migrated
from carrel.legacy.source.column_mapping import unclear
from carrel.legacy.source.source_users import Person
from carrel.store import Store

_OTHERS_SHOWN = 20

Proof = Callable[[Person, User], bool]
"""Whether the user has something in Carrel that is the legacy person's in the source, such as a session."""


def ask_about_namesakes(store: Store, owners: Owners, receivers: Collection[Person], proof: Proof) -> None:
    """Raise a question if one of those who are to get something might be taken for the wrong user."""
    owners.check_answers(receivers)
    doubtful = [person for person in receivers if is_in_doubt(store, owners, person, proof)]
    if doubtful:
        raise _question(owners, doubtful[0], doubtful[1:])


def is_in_doubt(store: Store, owners: Owners, person: Person, proof: Proof) -> bool:
    if not owners.is_by_name_only(person):
        return False
    user = find_user(store, owners.name(person))
    if user is None or proof(person, user):
        return False
    if owners.namesakes(person):
        return _can_sign_in(store, user) or _has_own_work(store, user, owners.source)
    return not owners.answers.trust_names and _has_own_work(store, user, owners.source)


def _has_own_work(store: Store, user: User, source: str) -> bool:
    """Whether the user has anything, even in the trash, that a migration of this source did not bring."""
    theirs = select(workspaces.c.id).where(workspaces.c.owner_id == user.id)
    signs = (
        select(members).where(members.c.user_id == user.id),
        select(messages).join(sessions).where(sessions.c.owner_id == user.id),
        select(changes).where(changes.c.workspace_id.in_(theirs), changes.c.action != "migrate"),
        select(legacy_users).where(legacy_users.c.name == user.name, legacy_users.c.source != source),
        select(legacy_notes).where(
            legacy_notes.c.workspace_id.in_(theirs),
            ~legacy_notes.c.source.startswith(f"{source}#", autoescape=True),
        ),
    )
    return _has_unmigrated_workspace(store, user) or any(_has_rows(store, query) for query in signs)


def _has_unmigrated_workspace(store: Store, user: User) -> bool:
    query = select(sessions.c.external_id, workspaces.c.folder).select_from(workspaces.outerjoin(sessions))
    with store.db.read() as connection:
        rows = connection.execute(query.where(workspaces.c.owner_id == user.id)).all()
    return not all(is_migrated(user.name, row.external_id, row.folder) for row in rows)


def _can_sign_in(store: Store, user: User) -> bool:
    password = select(users).where(users.c.id == user.id, users.c.password_hash.is_not(None))
    return _has_rows(store, password) or _has_rows(store, select(tokens).where(tokens.c.user_id == user.id))


def _has_rows(store: Store, query: Select[*tuple[object, ...]]) -> bool:
    with store.db.read() as connection:
        return bool(connection.scalar(select(query.exists())))


def _question(owners: Owners, person: Person, others: list[Person]) -> CarrelError:
    name, namesakes = owners.name(person), owners.namesakes(person)
    detail = f"Only the name says that the legacy user {_described(person)} is Carrel's {quoted(name)}"
    if namesakes:
        detail += f", and {_listed(namesakes)} of the source has that name too."
    else:
        detail += ", who has work of their own."
    if others:
        detail += f" The same doubt holds for {_listed(others)}."
    hint = (
        f"If they are one person, say {_flag(person, name)} to join them. "
        f"If not, say {_flag(person, owners.other_name(person))} or give another name."
    )
    if not namesakes:
        hint += " If a name means the same person in both for everyone, say --trust-names."
    return unclear(detail, hint)


def _flag(person: Person, name: str) -> str:
    return f"--user {shlex.quote(f'{person.key}={name}')}"


def _described(person: Person) -> str:
    labels = [quoted(label) for label in dict.fromkeys([person.name, person.email]) if label]
    return f"{quoted(person.key)} ({', '.join(labels)})" if labels else quoted(person.key)


def _listed(people: list[Person]) -> str:
    shown = ", ".join(_described(person) for person in people[:_OTHERS_SHOWN])
    rest = len(people) - _OTHERS_SHOWN
    return f"{shown} and {rest} more" if rest > 0 else shown
