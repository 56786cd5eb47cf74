"""When the clean-up next looks at each workspace, and an index by which it finds expired tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.add_column("workspaces", sa.Column("clean_at", sa.BigInteger(), server_default="0"))
    op.create_index("ix_workspaces_clean_at", "workspaces", ["clean_at"])
    op.create_index("ix_tokens_expires_at", "tokens", ["expires_at"])
