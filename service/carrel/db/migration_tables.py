"""The tables in which the migrations of `legacy/` keep their progress. The other tables are in `schema.py`."""

from sqlalchemy import BigInteger, Column, Index, Table, Text

from carrel.db.schema import metadata

# The ledger: where each row of a legacy notes table was written, and how far it has come.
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

# The name of the Carrel user that each legacy user became.
legacy_users = Table(
    "legacy_users",
    metadata,
    Column("source", Text, primary_key=True),
    Column("legacy_id", Text, primary_key=True),
    Column("name", Text, nullable=False),
)

# Each run of a migration, with its progress and its report.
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
