"""The database's tables. Alembic creates them, and a test checks that its revisions match these definitions.

Times are milliseconds since 1970. Paths are bytes and free-form content is JSON text, because
PostgreSQL's text takes neither a NUL nor a file name that is not UTF-8.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def _id() -> Column[str]:
    return Column("id", Text, primary_key=True)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _part_of(name: str, table: str, **options: Any) -> Column[str]:
    """A column that refers to a row of `table`. Deleting that row deletes this one too."""
    return Column(name, Text, ForeignKey(f"{table}.id", ondelete="CASCADE"), **{"nullable": False, **options})


def _owner() -> Column[str]:
    return Column("owner_id", Text, ForeignKey("users.id"), nullable=False)


def _partial_index(name: str | None, *columns: str, where: str, unique: bool = False) -> Index:
    """An index of only the rows that meet a condition, in either database."""
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


def _unique_for_owner(name: str) -> Index:
    """An index that keeps a column unique for each owner, among the rows that are not in the trash."""
    return _partial_index(None, name, "owner_id", where="deleted_at IS NULL", unique=True)


users = Table(
    "users",
    metadata,
    _id(),
    _required("name", Text, unique=True),
    _required("is_admin", Boolean),
    Column("password_hash", Text),
    _required("created_at", BigInteger),
)

BEING_IMPORTED = -1
"""The `deleted_at` of a workspace that does not exist yet. See maintenance/exports/hidden_rows.py."""

workspaces = Table(
    "workspaces",
    metadata,
    _id(),
    _owner(),
    _required("folder", Text, unique=True),  # a name in workspaces/, or the absolute path of an adopted one
    _required("bytes_used", BigInteger),
    _required("files_used", BigInteger),
    _required("last_change", BigInteger),
    _required("created_at", BigInteger),
    Column("deleted_at", BigInteger),  # set while it is in the trash
    _required("folders_used", BigInteger, server_default="0"),
    Column("external_id", Text),  # the case's, which is kept here because it is unique for each owner
    # Its own limits. See db/own_limits.py.
    Column("max_bytes", BigInteger),
    Column("max_files", BigInteger),
    Column("history_days", Double),
    Column("history_bytes", BigInteger),
    _required("hold", Boolean, server_default=false()),
    # How far the webhook has come. See maintenance/webhook/positions.py.
    _required("delivered", BigInteger, server_default="0"),
    Column("sending_up_to", BigInteger),
    Column("send_at", BigInteger),
    _required("failed_sends", Integer, server_default="0"),
    Column("restored_at", BigInteger),
    # When the clean-up next looks at it. 0 is its next round. See maintenance/cleanup_schedule.py.
    Column("clean_at", BigInteger, server_default="0", index=True),
    _unique_for_owner("external_id"),
    Index(None, "owner_id"),
    _partial_index(None, "send_at", where="send_at IS NOT NULL"),
)

# The users, besides its owner, to whom a case's workspace is open.
members = Table(
    "members",
    metadata,
    _part_of("workspace_id", "workspaces", primary_key=True),
    _part_of("user_id", "users", primary_key=True, index=True),
    _required("created_at", BigInteger),
)

cases = Table(
    "cases",
    metadata,
    _id(),
    _part_of("workspace_id", "workspaces", unique=True),
    _required("title", Text),
    Column("case_number", Text),
    _required("search_text", Text),  # title and number, folded, so that both databases match alike
    _required("created_at", BigInteger),
    _required("updated_at", BigInteger),
    _required("extra", Text, server_default="{}"),
    Index(None, "created_at", "id"),
)

sessions = Table(
    "sessions",
    metadata,
    _id(),
    _owner(),
    _part_of("workspace_id", "workspaces"),
    _part_of("case_id", "cases", nullable=True, index=True),
    Column("external_id", Text),
    Column("name", Text),
    Column("type", Text),
    Column("model", Text),
    _required("extra", Text),
    _required("created_at", BigInteger),
    _required("updated_at", BigInteger),
    Column("deleted_at", BigInteger),  # copied from its workspace, so that the trash frees its external_id
    _required("message_bytes", BigInteger, server_default="0"),
    Column("forked_from", Text),
    _unique_for_owner("external_id"),
    Index(None, "workspace_id"),
    Index(None, "owner_id"),
    Index(None, "created_at", "id"),
)

# The titles of deleted sessions that changed a case's files, so that history can still name them.
deleted_sessions = Table(
    "deleted_sessions",
    metadata,
    _id(),
    _part_of("workspace_id", "workspaces", index=True),
    _part_of("owner_id", "users"),
    _required("title", Text),
)

messages = Table(
    "messages",
    metadata,
    _part_of("session_id", "sessions", primary_key=True),
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    _required("id", Text),
    Column("external_id", Text),
    _required("role", Text),
    _required("content", Text),
    _required("metadata", Text),
    _required("created_at", BigInteger),
    Index(None, "session_id", "external_id", unique=True),
)

tokens = Table(
    "tokens",
    metadata,
    _id(),
    _required("digest", Text, unique=True),
    _required("kind", Text),
    _part_of("user_id", "users", index=True),
    _part_of("session_id", "sessions", nullable=True, index=True),
    _required("read_only", Boolean),
    _required("created_at", BigInteger),
    Column("expires_at", BigInteger, index=True),
    Column("name", Text),
    Column("scope", Text),  # JSON, for a narrow token
)

# Links that let their holder download or upload one file. See workspaces/links.py.
file_links = Table(
    "file_links",
    metadata,
    Column("digest", Text, primary_key=True),
    _part_of("token_id", "tokens", index=True),  # the token that made the link
    _part_of("workspace_id", "workspaces", index=True),
    _required("path", LargeBinary),
    _required("method", Text),
    _required("expires_at", BigInteger),
)

# Files that are staged for a session that does not exist yet. See cases/uploads.py.
uploads = Table(
    "uploads",
    metadata,
    _id(),
    _part_of("owner_id", "users"),
    _required("name", Text),
    _required("size", BigInteger),
    _required("expires_at", BigInteger),
)

# History: a row for each path that a call, or another program, has changed.
changes = Table(
    "changes",
    metadata,
    _part_of("workspace_id", "workspaces", primary_key=True),
    # It counts from 1 in each workspace, and leaps where a backup was restored.
    Column("id", BigInteger, primary_key=True, autoincrement=False),
    _required("batch", BigInteger),  # the id of the first change of the same call
    _required("action", Text),
    _required("path", LargeBinary),
    _required("path_key", LargeBinary),  # the path's start: PostgreSQL cannot index 4,096 bytes
    Column("source", LargeBinary),
    Column("destination", LargeBinary),
    _required("implied", Boolean),
    Column("kind", Text),
    Column("version", Text),
    Column("size", BigInteger),
    Column("mode", Integer),
    Column("old_kind", Text),
    Column("old_version", Text),
    Column("old_size", BigInteger),
    Column("old_mode", Integer),
    Column("user_name", Text),
    Column("session_id", Text),
    _required("at", BigInteger),
    Column("digest", Text),
    Column("old_digest", Text),
    # A move is two rows: one that names its `destination`, and the next, which names its `source`. Both are
    # `moved`. Revision 0002 added such a pair for each path in a moved folder, and those are `carried`.
    Column("move", Text),
    Column("revives", BigInteger),  # for a path that an undo brought back: the change that had removed it
    Column("back_to", BigInteger),  # for a checkpoint's roll-back: the last change before that checkpoint
    Column("reverses", Text),  # for an undo: the changes to this file that it took back, as a JSON list
    Column("old_path", LargeBinary),  # where what it replaced was last seen, if that was at another path
    Column("script", Text),  # in the first row of a script's change: its code
    Index(None, "workspace_id", "path_key", "id"),
    _partial_index("ix_changes_moves", "workspace_id", "path_key", "move", "id", where="move IS NOT NULL"),
)

# The content that history keeps, by digest.
contents = Table(
    "contents",
    metadata,
    _part_of("workspace_id", "workspaces", primary_key=True),
    Column("digest", Text, primary_key=True),
    _required("size", BigInteger),  # as it is stored
    Column("data", LargeBinary),
    Column("parts", LargeBinary),  # 16 bytes of digest each. The content is theirs, and then this row's own
    # In place of `data`: `size` bytes of history/<workspace id>/<pack>, from `start` on.
    Column("pack", Text),
    Column("start", BigInteger),
    _required("compressed", Boolean, server_default=false()),
    _required("appends", Integer, server_default="0"),  # how many rows lead back to one that is no append
    _required("spare", Boolean, server_default=false()),  # see change/spare_copies.py
)

# What a workspace held when it was last scanned, by which other programs' changes are noticed.
inventories = Table(
    "inventories",
    metadata,
    _part_of("workspace_id", "workspaces", primary_key=True),
    _required("change_id", BigInteger),  # the last change that the manifest takes in
    _required("manifest", LargeBinary),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    _id(),
    _part_of("workspace_id", "workspaces"),
    Column("name", Text),
    _required("manifest", Text),  # a digest in `contents`
    Column("signature", Text),  # of the files' status, if the same status proves the same content
    _required("files", BigInteger),
    _required("size", BigInteger),
    Column("user_name", Text),
    Column("session_id", Text),
    _required("created_at", BigInteger),
    _required("change_id", BigInteger, server_default="0"),  # the last change before it
    _required("automatic", Boolean, server_default=false()),  # taken before a restore
    Index(None, "workspace_id", "created_at"),
)

# See db/counters.py.
counters = Table(
    "counters",
    metadata,
    Column("name", Text, primary_key=True),
    _required("count", BigInteger),
    Column("expires_at", BigInteger),
)

# The settings that decide what is deleted, so that every process goes by the same values.
stored_settings = Table(
    "stored_settings",
    metadata,
    Column("name", Text, primary_key=True),
    _required("value", Text),
)

# The answer to each request that came with an Idempotency-Key, for a repeat of that request.
idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("caller", Text, primary_key=True),  # a user's id, and for a session token `/` and its own
    Column("key", Text, primary_key=True),  # a digest
    _part_of("workspace_id", "workspaces", index=True),
    _required("request", Text),  # a digest
    _required("answer", Text),
    _required("expires_at", BigInteger),
)
