"""Stopping a migration when only a name says that a legacy user is one of Carrel's users.

Two people can both be called `john`, and a wrong match would give one of them the other's notes or cases. Both
migrations call `ask_about_namesakes` before they write anything.
"""

import shlex
from collections.abc import Callable, Collection
from typing import NamedTuple

from sqlalchemy import Select, select

from carrel.accounts.users import User, find_user
from carrel.db.migration_tables import legacy_notes, legacy_users
from carrel.db.rows import all_rows
from carrel.db.schema import changes, members, messages, sessions, tokens, users, workspaces
from carrel.errors import CarrelError, quoted
from carrel.legacy.sessions import is_migrated
from carrel.legacy.source.column_mapping import not_understood
from carrel.legacy.source.source_users import LegacyUser
from carrel.legacy.user_matcher import UserMatcher
from carrel.store import Store

_OTHERS_SHOWN = 20

IdentityProof = Callable[[LegacyUser, User], bool]
"""Whether the user has something in Carrel that is the legacy person's in the source, such as a session."""


class _OwnedWorkspace(NamedTuple):
    external_id: str | None
    folder: str


def ask_about_namesakes(
    store: Store, matcher: UserMatcher, receivers: Collection[LegacyUser], proof: IdentityProof
) -> None:
    """Raise a question if one of `receivers`, who are to get something, might be the wrong user."""
    matcher.check_answers(receivers)
    doubtful = [person for person in receivers if is_in_doubt(store, matcher, person, proof)]
    if doubtful:
        first, *others = doubtful
        raise _question(matcher, first, others)


def is_in_doubt(store: Store, matcher: UserMatcher, person: LegacyUser, proof: IdentityProof) -> bool:
    """Whether the match rests on the name alone, with a user who may well be someone else."""
    if not matcher.is_by_name_only(person):
        return False
    user = find_user(store, matcher.name(person))
    if user is None or proof(person, user):
        return False
    if matcher.namesakes(person):
        return _can_sign_in(store, user) or _has_own_work(store, user, matcher.source)
    return not matcher.answers.trust_names and _has_own_work(store, user, matcher.source)


def _has_own_work(store: Store, user: User, source: str) -> bool:
    """Whether the user has anything, even in the trash, that a migration of this source did not bring."""
    their_workspaces = select(workspaces.c.id).where(workspaces.c.owner_id == user.id)
    signs = (
        select(members).where(members.c.user_id == user.id),
        select(messages).join(sessions).where(sessions.c.owner_id == user.id),
        select(changes).where(changes.c.workspace_id.in_(their_workspaces), changes.c.action != "migrate"),
        select(legacy_users).where(legacy_users.c.name == user.name, legacy_users.c.source != source),
        select(legacy_notes).where(
            legacy_notes.c.workspace_id.in_(their_workspaces),
            ~legacy_notes.c.source.startswith(f"{source}#", autoescape=True),
        ),
    )
    return _has_unmigrated_workspace(store, user) or any(_has_rows(store, query) for query in signs)


def _has_unmigrated_workspace(store: Store, user: User) -> bool:
    query = select(sessions.c.external_id, workspaces.c.folder).select_from(workspaces.outerjoin(sessions))
    with store.db.read() as connection:
        rows = all_rows(_OwnedWorkspace, connection.execute(query.where(workspaces.c.owner_id == user.id)))
    return not all(is_migrated(user.name, row.external_id, row.folder) for row in rows)


def _can_sign_in(store: Store, user: User) -> bool:
    password = select(users).where(users.c.id == user.id, users.c.password_hash.is_not(None))
    return _has_rows(store, password) or _has_rows(store, select(tokens).where(tokens.c.user_id == user.id))


def _has_rows(store: Store, query: Select[*tuple[object, ...]]) -> bool:
    with store.db.read() as connection:
        return bool(connection.scalar(select(query.exists())))


def _question(matcher: UserMatcher, person: LegacyUser, others: list[LegacyUser]) -> CarrelError:
    name = matcher.name(person)
    namesakes = matcher.namesakes(person)
    detail = f"Only the name says that the legacy user {_describe(person)} is Carrel's {quoted(name)}"
    if namesakes:
        detail += f", and {_describe_all(namesakes)} of the source has that name too."
    else:
        detail += ", who has work of their own."
    if others:
        detail += f" The same doubt holds for {_describe_all(others)}."
    hint = (
        f"If they are one person, say {_user_flag(person, name)} to join them. "
        f"If not, say {_user_flag(person, matcher.other_name(person))} or give another name."
    )
    if not namesakes:
        hint += " If a name means the same person in both for everyone, say --trust-names."
    return not_understood(detail, hint)


def _user_flag(person: LegacyUser, name: str) -> str:
    answer = f"{person.key}={name}"
    return f"--user {shlex.quote(answer)}"


def _describe(person: LegacyUser) -> str:
    labels = [quoted(label) for label in dict.fromkeys([person.name, person.email]) if label]
    return f"{quoted(person.key)} ({', '.join(labels)})" if labels else quoted(person.key)


def _describe_all(people: list[LegacyUser]) -> str:
    shown = ", ".join(_describe(person) for person in people[:_OTHERS_SHOWN])
    rest = len(people) - _OTHERS_SHOWN
    return f"{shown} and {rest} more" if rest > 0 else shown
