"""Applications that are connected by OAuth, and their access tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.create_table(
        "oauth_connections",
        sa.Column("token_id", sa.Text(), nullable=False),
        sa.Column("client_id", sa.Text(), nullable=False),
        sa.Column("redirect_uri", sa.Text(), nullable=False),
        sa.Column("resource", sa.Text(), nullable=False),
        sa.Column("code_digest", sa.Text(), nullable=False),
        sa.Column("code_challenge", sa.Text(), nullable=False),
        sa.Column("family_digest", sa.Text()),
        sa.Column("refresh_digest", sa.Text()),
        sa.Column("refreshed_at", sa.BigInteger()),
        sa.PrimaryKeyConstraint("token_id", name="pk_oauth_connections"),
        sa.ForeignKeyConstraint(
            ["token_id"], ["tokens.id"], "fk_oauth_connections_token_id", ondelete="CASCADE"
        ),
        sa.UniqueConstraint("code_digest", name="uq_oauth_connections_code_digest"),
        sa.UniqueConstraint("family_digest", name="uq_oauth_connections_family_digest"),
    )
    op.create_table(
        "oauth_access_tokens",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("token_id", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_oauth_access_tokens"),
        sa.ForeignKeyConstraint(
            ["token_id"],
            ["oauth_connections.token_id"],
            "fk_oauth_access_tokens_token_id",
            ondelete="CASCADE",
        ),
    )
    op.create_index("ix_oauth_access_tokens_token_id", "oauth_access_tokens", ["token_id"])
