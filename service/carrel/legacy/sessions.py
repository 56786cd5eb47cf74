"""Finding and creating the session in Carrel that stands for a legacy session or conversation.

The folder of a session that a migration creates ends in a digest of its owner and its `external_id`. So a later
run can tell a migrated session from one that the user's own application opened, which is evidence of who is who.
"""

import itertools
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select

from carrel import disk
from carrel.accounts.users import User
from carrel.cases.sessions import create_session, find_session, session_by_external_id
from carrel.db.rows import all_rows, each_row
from carrel.db.schema import sessions, users, workspaces
from carrel.jail import NOTES
from carrel.legacy.source.values import canonical_id, id_spellings, is_distinctive, is_uuid, short_digest
from carrel.results.cases import Session
from carrel.store import Store
from carrel.workspaces.case_folder import slug


class _SessionRow(NamedTuple):
    id: str
    owner_name: str
    external_id: str | None
    folder: str

    @property
    def is_migrated(self) -> bool:
        return is_migrated(self.owner_name, self.external_id, self.folder)


_SESSIONS = select(
    sessions.c.id, users.c.name.label("owner_name"), sessions.c.external_id, workspaces.c.folder
).select_from(sessions.join(workspaces).join(users, users.c.id == sessions.c.owner_id))
_OF_USER = _SESSIONS.where(users.c.name == bindparam("name"))
_LIVE_WITH_EXTERNAL_ID = _SESSIONS.where(sessions.c.deleted_at.is_(None), sessions.c.external_id.is_not(None))
_BY_EXTERNAL_IDS = _LIVE_WITH_EXTERNAL_ID.where(
    sessions.c.owner_id == bindparam("owner"), sessions.c.external_id.in_(bindparam("ids", expanding=True))
)
_WORKSPACE_IN_FOLDER = select(workspaces.c.id).where(workspaces.c.folder == bindparam("folder"))


def find_live_session(store: Store, owner: User, legacy_id: str) -> Session | None:
    """The user's session with that `id` or `external_id`, however a UUID is written there.

    Of two that differ only in that, the one that the application opened comes before a migration's.
    """
    if not is_uuid(legacy_id):
        return find_session(store, owner, legacy_id)
    ids = id_spellings(legacy_id)
    with store.db.read() as connection:
        found = all_rows(_SessionRow, connection.execute(_BY_EXTERNAL_IDS, {"owner": owner.id, "ids": ids}))
    if not found:
        return None
    opened_by_application = [row for row in found if not row.is_migrated]
    candidates = {row.external_id for row in opened_by_application or found}
    best = next(spelling for spelling in ids if spelling in candidates)
    return session_by_external_id(store, owner, best)


def session_holders(store: Store) -> dict[str, set[str]]:
    """The users who have a live session that no migration made, by that session's canonical `external_id`."""
    found = defaultdict[str, set[str]](set)
    with store.db.read() as connection:
        for row in each_row(_SessionRow, connection.execute(_LIVE_WITH_EXTERNAL_ID)):
            if row.external_id is not None and not row.is_migrated:
                found[canonical_id(row.external_id)].add(row.owner_name)
    return dict(found)


def works_in_one_of(store: Store, user: User, legacy_ids: Collection[str]) -> bool:
    """Whether the user has a session that no migration made, with one of these as its `id` or `external_id`."""
    own_ids = set[str]()
    for row in _sessions_of(store, user.name):
        if not row.is_migrated:
            own_ids |= {row.id, canonical_id(row.external_id or row.id)}
    return any(is_distinctive(legacy_id) for legacy_id in own_ids.intersection(legacy_ids))


def create_lone_session(store: Store, owner: User, external_id: str, **fields: Any) -> Session:
    """Create a session that is in no case, and so has a workspace of its own.

    Its folder has a name that the next run finds again, so a run that is killed strands no folder.
    """
    prefix = slug("session " + (fields["name"] or ""))
    for attempt in itertools.count():
        folder = store.data.workspaces / f"{prefix}-{_folder_suffix(owner.name, external_id, attempt)}"
        if _is_unused(store, folder):
            break
    (folder / NOTES).mkdir(parents=True, exist_ok=True)
    disk.sync_folder(folder)
    disk.sync_folder(folder.parent)
    session, _ = create_session(store, owner, external_id=external_id, adopt=folder, **fields)
    return session


def is_any_live(store: Store, ids: Collection[str]) -> bool:
    """Whether one of these is the `id` or `external_id` of anyone's session."""
    is_named = sessions.c.id.in_(ids) | sessions.c.external_id.in_(ids)
    with store.db.read() as connection:
        return connection.scalar(select(sessions.c.id).where(is_named).limit(1)) is not None


def has_own_sessions(store: Store, user_name: str) -> bool:
    """Whether the user has a session that no migration made."""
    return any(not row.is_migrated for row in _sessions_of(store, user_name))


def has_only_migrated_sessions(store: Store, user_name: str) -> bool:
    """Whether the user has sessions, and migrations made them all."""
    rows = _sessions_of(store, user_name)
    return bool(rows) and all(row.is_migrated for row in rows)


def is_migrated(user_name: str, external_id: str | None, folder: str) -> bool:
    """Whether a migration made this session for this user, which its folder's name shows."""
    return folder.endswith(_folder_suffix(user_name, external_id, attempt=0))


def is_registered(store: Store, folder: Path) -> bool:
    """Whether a folder in `workspaces/` is some workspace's, even one in the trash."""
    return store.db.direct((_WORKSPACE_IN_FOLDER, {"folder": folder.name})) is not None


def _sessions_of(store: Store, user_name: str) -> list[_SessionRow]:
    with store.db.read() as connection:
        return all_rows(_SessionRow, connection.execute(_OF_USER, {"name": user_name}))


def _folder_suffix(user_name: str, external_id: str | None, attempt: int) -> str:
    return short_digest(f"{user_name}\0{external_id}\0{attempt}")


def _is_unused(store: Store, folder: Path) -> bool:
    """Whether the folder is no workspace's, and holds no more than an empty `Notes/`."""
    return not is_registered(store, folder) and all(path == folder / NOTES for path in folder.rglob("*"))
