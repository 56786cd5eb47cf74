"""The tables of the legacy migrations."""

from sqlalchemy import BigInteger, Column, Index, Table, Text

from carrel.db.schema import metadata

legacy_notes = Table(
    "legacy_notes",
    metadata,
    Column("key", Text, primary_key=True),  # stands for one row of one source, as it read at the time
    Column("source", Text, nullable=False),
    Column("row_id", Text, nullable=False),
    # No foreign key: the entry must outlive a purged workspace, or the next run would bring its notes back.
    Column("workspace_id", Text, nullable=False),
    Column("name", Text, nullable=False),
    Column("digest", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("folder", Text, nullable=False, server_default="Notes"),
    Column("placing", Text),  # digests of the owner and session it was meant for, and of the mapping
    Index(None, "workspace_id"),
)

legacy_users = Table(
    "legacy_users",
    metadata,
    Column("source", Text, primary_key=True),
    Column("legacy_id", Text, primary_key=True),
    Column("name", Text, nullable=False),
)

legacy_runs = Table(
    "legacy_runs",
    metadata,
    Column("id", Text, primary_key=True),
    Column("options", Text, nullable=False),
    Column("status", Text, nullable=False),
    Column("done", BigInteger, nullable=False),
    Column("total", BigInteger),
    Column("report", Text),
    Column("error", Text),
    Column("user_name", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("updated_at", BigInteger, nullable=False),
)
