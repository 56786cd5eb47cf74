"""The names of deleted sessions, by which history still calls their changes."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "deleted_sessions",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("workspace_id", sa.Text(), nullable=False),
        sa.Column("owner_id", sa.Text(), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_deleted_sessions"),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], "fk_deleted_sessions_workspace_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["owner_id"], ["users.id"], "fk_deleted_sessions_owner_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_deleted_sessions_workspace_id", "deleted_sessions", ["workspace_id"])
