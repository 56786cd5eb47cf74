"""The tables of references. The other tables are in `schema.py`.

A reference is two rows. Erasing the lent workspace or the lender takes the loan with it, and leaves the name, so
that a caller who uses the name is told that it has ended.
"""

from sqlalchemy import BigInteger, Column, ForeignKey, Index, LargeBinary, Table, Text

from carrel.db.schema import metadata

# The names under which a workspace reads others.
reference_names = Table(
    "reference_names",
    metadata,
    Column("id", Text, primary_key=True),
    Column("workspace_id", Text, ForeignKey("workspaces.id", ondelete="CASCADE"), nullable=False),
    Column("name", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Index(None, "workspace_id", "name", unique=True),
)

# What is lent under a name: a folder of another workspace, with one user's access to it.
loans = Table(
    "loans",
    metadata,
    Column("reference_id", Text, ForeignKey("reference_names.id", ondelete="CASCADE"), primary_key=True),
    Column("workspace_id", Text, ForeignKey("workspaces.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("user_id", Text, ForeignKey("users.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("path", LargeBinary, nullable=False),
)
