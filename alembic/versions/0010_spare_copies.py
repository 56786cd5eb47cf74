"""Spare copies: kept content that was not synced, and that pruning drops first."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("contents", sa.Column("spare", sa.Boolean(), nullable=False, server_default=sa.false()))
