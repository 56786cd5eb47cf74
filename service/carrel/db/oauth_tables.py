"""The tables of OAuth connections. See `accounts/oauth/grants.py`. The other tables are in `schema.py`."""

from sqlalchemy import BigInteger, Column, ForeignKey, Table, Text

from carrel.db.schema import metadata

# An application's hold on a session's token. Whatever ends that token ends the connection.
oauth_connections = Table(
    "oauth_connections",
    metadata,
    Column("token_id", Text, ForeignKey("tokens.id", ondelete="CASCADE"), primary_key=True),
    Column("client_id", Text, nullable=False),
    Column("redirect_uri", Text, nullable=False),
    Column("resource", Text, nullable=False),
    Column("code_digest", Text, nullable=False, unique=True),
    Column("code_challenge", Text, nullable=False),
    # These three are set once the code has been used.
    Column("family_digest", Text, unique=True),  # of the start that all its refresh tokens share
    Column("refresh_digest", Text),  # of the newest refresh token
    Column("refreshed_at", BigInteger),
    Column("spent_digest", Text),  # of the refresh token that the newest replaced
)

oauth_access_tokens = Table(
    "oauth_access_tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column(
        "token_id",
        Text,
        ForeignKey("oauth_connections.token_id", ondelete="CASCADE"),
        nullable=False,
        index=True,
    ),
    Column("expires_at", BigInteger, nullable=False),
)
