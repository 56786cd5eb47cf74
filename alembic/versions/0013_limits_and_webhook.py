"""A workspace's own limits, its hold, and how far the webhook has come in its history."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    for column in (
        sa.Column("max_bytes", sa.BigInteger()),
        sa.Column("max_files", sa.BigInteger()),
        sa.Column("history_days", sa.Double()),
        sa.Column("history_bytes", sa.BigInteger()),
        sa.Column("hold", sa.Boolean(), nullable=False, server_default=sa.false()),
        sa.Column("delivered", sa.BigInteger(), nullable=False, server_default="0"),
        sa.Column("sending_up_to", sa.BigInteger()),
        sa.Column("send_at", sa.BigInteger()),
        sa.Column("failed_sends", sa.Integer(), nullable=False, server_default="0"),
        sa.Column("restored_at", sa.BigInteger()),
    ):
        op.add_column("workspaces", column)
    waiting = sa.text("send_at IS NOT NULL")
    op.create_index(
        "ix_workspaces_send_at", "workspaces", ["send_at"], sqlite_where=waiting, postgresql_where=waiting
    )
