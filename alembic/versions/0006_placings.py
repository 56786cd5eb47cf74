"""The notes ledger says in which folder a copy lies, and whom it was meant for."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("legacy_notes", sa.Column("folder", sa.Text(), nullable=False, server_default="Notes"))
    op.add_column("legacy_notes", sa.Column("placing", sa.Text()))
