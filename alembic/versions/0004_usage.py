"""Counts for the limits on folders and messages. A workspace's folders are counted when it is next compared."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column(
        "workspaces", sa.Column("folders_used", sa.BigInteger(), nullable=False, server_default="0")
    )
    op.add_column("sessions", sa.Column("message_bytes", sa.BigInteger(), nullable=False, server_default="0"))
    text = "role || content || metadata"
    on_sqlite = op.get_bind().dialect.name == "sqlite"
    size = f"LENGTH(CAST({text} AS BLOB))" if on_sqlite else f"OCTET_LENGTH({text})"
    op.execute(
        f"""UPDATE sessions SET message_bytes =
        COALESCE((SELECT SUM({size} + 200) FROM messages WHERE messages.session_id = sessions.id), 0)"""
    )
