"""What a host application needs: its own ids for cases, narrow tokens, forks, and links to files."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("workspaces", sa.Column("external_id", sa.Text()))
    live = sa.text("deleted_at IS NULL")
    op.create_index(
        "ix_workspaces_external_id_owner_id",
        "workspaces",
        ["external_id", "owner_id"],
        unique=True,
        sqlite_where=live,
        postgresql_where=live,
    )
    op.add_column("cases", sa.Column("extra", sa.Text(), nullable=False, server_default="{}"))
    op.add_column("sessions", sa.Column("forked_from", sa.Text()))
    op.add_column("tokens", sa.Column("name", sa.Text()))
    op.add_column("tokens", sa.Column("scope", sa.Text()))
    op.create_table(
        "file_links",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("token_id", sa.Text(), nullable=False),
        sa.Column("workspace_id", sa.Text(), nullable=False),
        sa.Column("path", sa.LargeBinary(), nullable=False),
        sa.Column("method", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_file_links"),
        sa.ForeignKeyConstraint(["token_id"], ["tokens.id"], "fk_file_links_token_id", ondelete="CASCADE"),
        sa.ForeignKeyConstraint(
            ["workspace_id"], ["workspaces.id"], "fk_file_links_workspace_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_file_links_token_id", "file_links", ["token_id"])
    op.create_index("ix_file_links_workspace_id", "file_links", ["workspace_id"])
