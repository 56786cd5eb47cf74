"""References: the names under which a workspace reads others, and what is lent under each."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.create_table(
        "reference_names",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("workspace_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("created_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_reference_names"),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], "fk_reference_names_workspace_id", ondelete="CASCADE"
        ),
    )
    op.create_index(
        "ix_reference_names_workspace_id_name", "reference_names", ["workspace_id", "name"], unique=True
    )
    op.create_table(
        "loans",
        sa.Column("reference_id", sa.Text(), nullable=False),
        sa.Column("workspace_id", sa.Text(), nullable=False),
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("reference_id", name="pk_loans"),
        sa.ForeignKeyConstraint(
            ["reference_id"], ["reference_names.id"], "fk_loans_reference_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], "fk_loans_workspace_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["user_id"], ["users.id"], "fk_loans_user_id", ondelete="CASCADE"),
    )
    op.create_index("ix_loans_workspace_id", "loans", ["workspace_id"])
    op.create_index("ix_loans_user_id", "loans", ["user_id"])
