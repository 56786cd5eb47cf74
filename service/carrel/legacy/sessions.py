"""Finding and making the Carrel session that stands for a legacy one."""

import itertools
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any

from sqlalchemy import bindparam, select

from carrel import disk
from carrel.accounts.users import User
from carrel.cases.sessions import create_session, find_session, session_by_external_id
from carrel.db.schema import sessions, users, workspaces
from carrel.jail import NOTES
from carrel.legacy.source.values import canonical, is_distinctive, short_digest, spellings
from carrel.results.cases import Session
from carrel.store import Store
from carrel.workspaces.new_workspace import slug

_REGISTERED = select(workspaces.c.id).where(workspaces.c.folder == bindparam("folder"))
_ALL = select(users.c.name, sessions.c.external_id, workspaces.c.folder).select_from(
    sessions.join(workspaces).join(users, users.c.id == sessions.c.owner_id)
)
_OF_USER = _ALL.where(users.c.name == bindparam("name"))
_NAMED = _ALL.where(sessions.c.deleted_at.is_(None), sessions.c.external_id.is_not(None))
_SPELLED = _NAMED.where(
    sessions.c.owner_id == bindparam("owner"), sessions.c.external_id.in_(bindparam("ids", expanding=True))
)


def find_live_session(store: Store, owner: User, legacy_id: str) -> Session | None:
    """The user's with that `id` or `external_id`, however a UUID is written there.

    Of two that differ only in that, the one that the application opened comes before a migration's.
    """
    if len(ids := spellings(legacy_id)) == 1:
        return find_session(store, owner, legacy_id)
    with store.db.read() as connection:
        found = connection.execute(_SPELLED, {"owner": owner.id, "ids": ids}).all()
    best = min(found, key=lambda row: (is_migrated(*row), ids.index(row.external_id)), default=None)
    return session_by_external_id(store, owner, best.external_id) if best else None


def holders(store: Store) -> dict[str, set[str]]:
    """By canonical `external_id`, the users who have a live session that no migration made."""
    found = defaultdict[str, set[str]](set)
    with store.db.read() as connection:
        for name, external_id, folder in connection.execute(_NAMED):
            if not is_migrated(name, external_id, folder):
                found[canonical(external_id)].add(name)
    return dict(found)


def works_in_one_of(store: Store, user: User, legacy_ids: Collection[str]) -> bool:
    """Whether the user has a session that no migration made, with one of these as its `id` or `external_id`."""
    with store.db.read() as connection:
        rows = connection.execute(_OF_USER.add_columns(sessions.c.id), {"name": user.name}).all()
    theirs = set[str]()
    for row in rows:
        if not is_migrated(row.name, row.external_id, row.folder):
            theirs |= {row.id, canonical(row.external_id or row.id)}
    return any(is_distinctive(legacy_id) for legacy_id in theirs.intersection(legacy_ids))


def create_lone_session(store: Store, owner: User, external_id: str, **fields: Any) -> Session:
    """Its folder has a name that the next run finds again, so a run that is killed strands none."""
    for attempt in itertools.count():
        mark = _folder_mark(owner.name, external_id, attempt)
        folder = store.data.workspaces / f"{slug('session ' + (fields['name'] or ''))}-{mark}"
        if _is_unused(store, folder):
            break
    (folder / NOTES).mkdir(parents=True, exist_ok=True)
    disk.sync_folder(folder)
    disk.sync_folder(folder.parent)
    return create_session(store, owner, external_id=external_id, adopt=folder, **fields)[0]


def is_any_live(store: Store, ids: Collection[str]) -> bool:
    """Whether one of these is the `id` or `external_id` of anyone's session."""
    is_named = sessions.c.id.in_(ids) | sessions.c.external_id.in_(ids)
    with store.db.read() as connection:
        return connection.scalar(select(sessions.c.id).where(is_named).limit(1)) is not None


def has_own_sessions(store: Store, user_name: str) -> bool:
    """Whether the user has a session that no migration made."""
    return False in _which_are_migrated(store, user_name)


def has_only_migrated_sessions(store: Store, user_name: str) -> bool:
    return _which_are_migrated(store, user_name) == {True}


def is_migrated(user_name: str, external_id: str, folder: str) -> bool:
    """Whether a migration made this session for this user, which its folder's name shows."""
    return folder.endswith(_folder_mark(user_name, external_id, 0))


def is_registered(store: Store, folder: Path) -> bool:
    """Whether a folder in `workspaces/` is some workspace's, even one in the trash."""
    return store.db.direct((_REGISTERED, {"folder": folder.name})) is not None


def _which_are_migrated(store: Store, user_name: str) -> set[bool]:
    with store.db.read() as connection:
        return {is_migrated(*row) for row in connection.execute(_OF_USER, {"name": user_name})}


def _folder_mark(user_name: str, external_id: str, attempt: int) -> str:
    return short_digest(f"{user_name}\0{external_id}\0{attempt}")


def _is_unused(store: Store, folder: Path) -> bool:
    return not is_registered(store, folder) and all(path == folder / NOTES for path in folder.rglob("*"))
