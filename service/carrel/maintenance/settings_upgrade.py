"""Giving an older installation values for the settings that Carrel stores, such as how long history is kept.

Its operator may have run with larger values than the defaults, and a default would then delete history. So a
default is stored only if it is harmless. Otherwise nothing is pruned by that setting, and the operator is warned.
"""

from sqlalchemy import func, select

from carrel.clock import now_ms
from carrel.db import retention_settings
from carrel.db.schema import changes, checkpoints, contents, workspaces
from carrel.settings import STORED
from carrel.store import Store

_DAY_MS = 86_400_000
_SLACK_DAYS = 1  # the clean-up is hourly, and an upgrade takes a while


def choose_harmless_defaults(store: Store) -> None:
    """Store each missing default that history does not show to be too small. A server calls this as it starts."""
    stored = retention_settings.read(store.db)
    harmless = [name for name in STORED if name not in stored and not _keeps_more_than_default(store, name)]
    if harmless:
        retention_settings.store_defaults(store.db, harmless)
    store.refresh_settings()


def unchosen_warnings(store: Store) -> list[str]:
    """A warning for each setting of history that still has no stored value."""
    stored = retention_settings.read(store.db)
    return [
        f"CARREL_{name.upper()} has no stored value, so no history is pruned by it. "
        "Set it once, for the server or any command."
        for name in retention_settings.KEEP_EVERYTHING
        if name not in stored
    ]


def _keeps_more_than_default(store: Store, name: str) -> bool:
    """Whether a live workspace has history that this setting's default would prune."""
    default = retention_settings.default_of(name)
    if name == "history_days":
        oldest_kept = now_ms() - int((default + _SLACK_DAYS) * _DAY_MS)
        evidence = [
            select(changes.c.workspace_id).where(changes.c.at < oldest_kept),
            select(checkpoints.c.workspace_id).where(checkpoints.c.created_at < oldest_kept),
        ]
    elif name == "history_bytes":
        each_workspace = select(contents.c.workspace_id).group_by(contents.c.workspace_id)
        evidence = [each_workspace.having(func.sum(contents.c.size) > int(default))]
    else:
        return False
    live = select(workspaces.c.id).where(workspaces.c.deleted_at.is_(None))  # the trash is never pruned
    with store.db.read() as connection:
        return any(connection.scalar(live.where(workspaces.c.id.in_(query)).limit(1)) for query in evidence)
