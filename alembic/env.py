"""Carrel passes its own connection. The `alembic` command, for writing revisions, uses the settings."""

from alembic import context
from sqlalchemy import Connection

from carrel.db import migration_tables, oauth_tables, reference_tables, webhook_tables  # noqa: F401  (each adds its tables to the metadata)
from carrel.db.schema import metadata
from carrel.store import Store


def migrate(connection: Connection) -> None:
    context.configure(connection=connection, target_metadata=metadata, render_as_batch=True)
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    migrate(given)
else:
    with Store() as store, store.db.write() as own:
        context.config.attributes.update(data_dir=store.data.root, digests={})
        migrate(own)
