"""Which session, and so which workspace, a note goes to."""

import itertools
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from sqlalchemy import bindparam, select

from carrel import disk
from carrel.accounts.tokens import Caller
from carrel.accounts.users import User, ensure_user
from carrel.cases.sessions import Session, create_session, find_session
from carrel.db.schema import sessions, workspaces
from carrel.jail import NOTES
from carrel.legacy.owners import Owners
from carrel.legacy.source.relations import LegacySession
from carrel.legacy.source.values import short_digest
from carrel.store import Store
from carrel.workspaces.access import Workspace, owners_workspace, reach_session
from carrel.workspaces.making import slug

ORPHANS = LegacySession("orphaned-notes", "Orphaned notes", "", None)

_LIVE = select(sessions.c.workspace_id).where(
    sessions.c.id == bindparam("id"), sessions.c.deleted_at.is_(None)
)
_REGISTERED = select(workspaces.c.id).where(workspaces.c.folder == bindparam("folder"))

Destinations = Callable[[str, LegacySession], Workspace]
"""Gives the workspace for a note's legacy user (or none) and its session, and makes what is missing."""


def destinations_in(store: Store, owners: Owners, default_owner: str) -> Destinations:
    @lru_cache(maxsize=256)
    def destination(user_id: str, session: LegacySession) -> Workspace:
        if user_id := user_id or session.user:
            return _own_workspace(store, owners.user(user_id), session)
        known = _by_carrel_id(store, session.id)
        return known or _own_workspace(store, ensure_user(store, default_owner), session)

    return destination


def create_lone_session(store: Store, owner: User, external_id: str, **fields: Any) -> Session:
    """Its folder has a name that the next run finds again, so a run that is killed strands none."""
    for attempt in itertools.count():
        mark = short_digest(f"{owner.name}\0{external_id}\0{attempt}")
        folder = store.data.workspaces / f"{slug('session ' + (fields['name'] or ''))}-{mark}"
        if _is_unused(store, folder):
            break
    (folder / NOTES).mkdir(parents=True, exist_ok=True)
    disk.sync_folder(folder)
    disk.sync_folder(folder.parent)
    return create_session(store, owner, external_id=external_id, adopt=folder, **fields)[0]


def is_registered(store: Store, folder: Path) -> bool:
    """Whether a folder in `workspaces/` is some workspace's, even one in the trash."""
    return store.db.direct((_REGISTERED, {"folder": folder.name})) is not None


def _is_unused(store: Store, folder: Path) -> bool:
    return not is_registered(store, folder) and all(path == folder / NOTES for path in folder.rglob("*"))


def _own_workspace(store: Store, owner: User, legacy: LegacySession) -> Workspace:
    created_at = legacy.created_ns and legacy.created_ns // 1_000_000
    external_id = legacy.id
    while True:
        session = find_session(store, owner, external_id) or create_lone_session(
            store, owner, external_id, name=legacy.name, created_at=created_at
        )
        workspace = reach_session(store, Caller(owner), session["id"])
        if workspace.owner_id == owner.id:
            return workspace
        external_id += "/notes"  # that session is in another user's case


def _by_carrel_id(store: Store, session_id: str) -> Workspace | None:
    """Carrel's own id names one session, whoever owns it. An `external_id` does not: anyone can claim one."""
    found = store.db.direct((_LIVE, {"id": session_id}))
    return owners_workspace(store, found[0]) if found else None
