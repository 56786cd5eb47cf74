"""Purges that the webhook has yet to tell of, and each connection's refresh token before the newest."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.create_table(
        "untold_purges",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("last_change", sa.BigInteger(), nullable=False),
        sa.Column("purged_at", sa.BigInteger(), nullable=False),
        sa.Column("send_at", sa.BigInteger(), nullable=False),
        sa.Column("failed_sends", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_untold_purges"),
    )
    op.add_column("oauth_connections", sa.Column("spent_digest", sa.Text()))
