"""Reading the source database: its tables, their columns, and their rows exactly as they are stored.

A migration calls `open_source`, and gets a `SourceDb` on which everything runs in one transaction.
"""

import itertools
import sqlite3
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

import sqlalchemy as sa

from carrel.db.rows import all_rows
from carrel.legacy.source.open_source import LOCK_SECONDS, Origin, connect
from carrel.legacy.source.values import id_of

ColumnKind = Literal["json", "binary", "number", "uuid", "other"]

SourceRow = Sequence[Any]
"""A row of another application's table, in the order of the columns asked for. Their types are not known."""
SourceRecord = Mapping[Any, Any]
"""A row of another application's table, by column name. Which columns it has is known only at run time."""

_ROWS_AT_ONCE = 100
_POSTGRES_PORT = 5432
_UUID_HEX_DIGITS = 32
_THIS_MACHINE = (None, "localhost", "127.0.0.1", "::1")
POSTGRES_SETTINGS = {
    "lock_timeout": f"{LOCK_SECONDS}s",
    "idle_in_transaction_session_timeout": "0",
    "row_security": "off",  # an error, rather than a table that seems to have fewer rows
    # Values are read as text, which must mean the same to whoever reads it back.
    "DateStyle": "ISO",
    "IntervalStyle": "postgres",
    "TimeZone": "UTC",
    "extra_float_digits": "3",
}


class SourceTable(NamedTuple):
    """The name of a table in the source. `schema` is None for the default one."""

    name: str
    schema: str | None = None

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


class ForeignKey(NamedTuple):
    """Where a column points. `column` is None if the declaration names none."""

    table: SourceTable
    column: str | None


class _AttachedDatabase(NamedTuple):
    file: str


class SourceDb:
    """A connection to the source, with the questions that migrations ask of it in any SQL dialect."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.dialect = connection.dialect.name
        sqlite_has_begun = self.dialect == "sqlite" and self._driver.in_transaction
        self._is_in_callers_transaction = connection.in_transaction() and (
            sqlite_has_begun or not self._autocommits
        )
        self._streams: list[sa.CursorResult[Any]] = []
        self._references: dict[SourceTable, dict[str, ForeignKey]] = {}

    @cached_property
    def identity(self) -> str:
        """The source's name in the ledger. It is the same however the URL is spelled, and has no credentials."""
        if self.dialect == "sqlite":
            return id_of(str(self.file))
        url = self.connection.engine.url
        schema = self.connection.dialect.default_schema_name
        host = "localhost" if url.host in _THIS_MACHINE else str(url.host).lower()
        default_port = _POSTGRES_PORT if self.dialect == "postgresql" else ""
        address = f"{url.query.get('host', host)}:{url.port or default_port}"
        return id_of(f"{self.dialect}://{address}/{url.database}/{schema}")

    @property
    def file(self) -> Path:
        """The real path of a SQLite source."""
        main, *_ = all_rows(_AttachedDatabase, self.run("PRAGMA database_list"))
        return Path(main.file).resolve()

    def tables(self, schema: str | None = None, *, views: bool = False) -> list[str]:
        inspector = sa.inspect(self.connection)
        names = inspector.get_table_names(schema)
        if views:
            return names + inspector.get_view_names(schema)
        return names

    def columns(self, table: SourceTable) -> dict[str, ColumnKind]:
        with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):  # of extensions' types
            found = sa.inspect(self.connection).get_columns(*table)
        return {column["name"]: _kind(column["type"]) for column in found}

    def primary_key(self, table: SourceTable) -> list[str]:
        return sa.inspect(self.connection).get_pk_constraint(*table)["constrained_columns"]

    def references(self, table: SourceTable) -> dict[str, ForeignKey]:
        """The table's foreign keys, by column.

        Of a key with several columns, such as a tenant's and a session's, only the one that leads to `id` counts.
        """
        if table not in self._references:
            self._references[table] = self._read_foreign_keys(table)
        return self._references[table]

    def _read_foreign_keys(self, table: SourceTable) -> dict[str, ForeignKey]:
        with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
            inspector = sa.inspect(self.connection)
            keys = inspector.get_foreign_keys(*table) if inspector.has_table(*table) else []
        found = {}
        # The widest keys come first, so that a column's own key replaces one that it is only part of.
        for key in sorted(keys, key=lambda key: -len(key["constrained_columns"])):
            columns = key["constrained_columns"]
            referred_table = SourceTable(key["referred_table"], key["referred_schema"])
            for column, referred_column in itertools.zip_longest(columns, key["referred_columns"]):
                if len(columns) == 1 or referred_column == "id":
                    found[column] = ForeignKey(referred_table, referred_column)
        return found

    def records(self, table: SourceTable, columns: Iterable[str | None]) -> Iterator[SourceRecord]:
        """Stream the rows, by column name. None among the columns stands for one that the table lacks."""
        present = list(dict.fromkeys(filter(None, columns)))
        return (dict(zip(present, row, strict=True)) for row in self.rows(table, present))

    def rows(
        self, table: SourceTable, columns: Sequence[str], order: Sequence[str] = ()
    ) -> Generator[SourceRow, None, None]:
        """Stream the rows. No value is parsed on the way, so a bad one cannot stop the others."""
        selected: list[Any] = [sa.column(name) for name in columns]
        if self.dialect == "postgresql":
            kinds = self.columns(table)
            selected = [
                column if kinds[column.name] == "binary" else self._as_text(column) for column in selected
            ]
        query = sa.select(*selected).select_from(sa.table(table.name, schema=table.schema))
        query = query.order_by(*map(sa.column, order))
        result = self.connection.execute(query, execution_options={"yield_per": _ROWS_AT_ONCE})
        self._streams.append(result)
        with result:
            yield from result

    def run(self, sql: str, parameters: Any = None) -> sa.CursorResult[Any]:
        """Run SQL as the driver takes it. Without parameters, `%` and `:` mean nothing special."""
        options = {"no_parameters": parameters is None}
        return self.connection.exec_driver_sql(sql, parameters, execution_options=options)

    def quote(self, *names: str | None) -> str:
        """Quote an identifier for SQL. Several, such as a schema and a table, are joined with dots."""
        return ".".join('"' + name.replace('"', '""') + '"' for name in names if name)

    def begin_writing(self) -> None:
        """Start SQLite's write transaction, which keeps every other writer out."""
        if not self._driver.in_transaction:
            self.run("BEGIN IMMEDIATE")

    @contextmanager
    def settings(self, values: Mapping[str, str]) -> Iterator[None]:
        """Change PostgreSQL's settings for the block. After a failure, the rollback resets them."""
        before = self.connection.execute(sa.select(*map(sa.func.current_setting, values))).one()
        self._set_for_transaction(values)
        yield
        self._set_for_transaction(dict(zip(values, before, strict=True)))

    def _set_for_transaction(self, values: Mapping[str, str]) -> None:
        calls = [sa.func.set_config(name, value, True) for name, value in values.items()]
        self.connection.execute(sa.select(*calls))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Run the block in one transaction. If the caller has one open already, the caller commits it."""
        with ExitStack() as stack:
            if self.dialect == "sqlite":
                stack.callback(setattr, self._driver, "text_factory", self._driver.text_factory)
                self._driver.text_factory = lambda raw: raw.decode(errors="surrogateescape")
            if self._is_in_callers_transaction:
                stack.enter_context(self._savepoint())
            else:
                stack.enter_context(self._own_transaction())
            if self.dialect == "postgresql":
                stack.enter_context(self.settings(POSTGRES_SETTINGS))
            try:
                yield
            finally:
                for stream in self._streams:  # one that a failure cut short would hold its lock
                    stream.close()

    @contextmanager
    def _own_transaction(self) -> Iterator[None]:
        needs_begin = self._autocommits and self.dialect == "postgresql"
        if needs_begin:
            self.run("BEGIN")
        try:
            yield
            if needs_begin or (self.dialect == "sqlite" and self._driver.in_transaction):
                self.run("COMMIT")
            self.connection.commit()
        except BaseException:
            with suppress(sa.exc.SQLAlchemyError):  # the first failure is the one to report
                if needs_begin or self.dialect == "sqlite":
                    self.run("ROLLBACK")
            with suppress(sa.exc.SQLAlchemyError):
                self.connection.rollback()
            raise

    @contextmanager
    def _savepoint(self) -> Iterator[None]:
        if self.dialect == "sqlite" and not self._driver.in_transaction:
            self.run("BEGIN")  # Python's driver puts it off until the first INSERT
        with self.connection.begin_nested():
            yield

    def _as_text(self, column: sa.ColumnClause[Any]) -> sa.ColumnElement[Any]:
        text = sa.cast(column, sa.Text)
        return sa.func.convert_to(text, "SQL_ASCII") if self.unchecked_text else text

    @cached_property
    def unchecked_text(self) -> bool:
        """Whether this is a PostgreSQL database whose text may be any bytes. They are read as bytes then."""
        return self.dialect == "postgresql" and self.run("SHOW server_encoding").scalar() == "SQL_ASCII"

    @property
    def _driver(self) -> sqlite3.Connection:
        return cast(sqlite3.Connection, self.connection.connection.dbapi_connection)

    @cached_property
    def _autocommits(self) -> bool:
        if self.dialect == "sqlite" and self._driver.isolation_level is None:
            return True
        return getattr(self._driver, "autocommit", False) is True


@contextmanager
def open_source(origin: Origin, *, writable: bool = False) -> Iterator[SourceDb]:
    """Connect to the source, and run the block in one transaction on it."""
    with connect(origin, writable=writable) as connection:
        source = SourceDb(connection)
        with source.transaction():
            yield source


def _kind(declared: Any) -> ColumnKind:
    if isinstance(declared, sa.JSON):
        return "json"
    if isinstance(declared, sa.LargeBinary):
        return "binary"
    # CHAR(32) is how SQLAlchemy and Django declare a UUID where the database has no such type.
    if isinstance(declared, sa.Uuid) or (
        isinstance(declared, sa.CHAR) and declared.length == _UUID_HEX_DIGITS
    ):
        return "uuid"
    # Not NUMERIC: SQLite gives that to every type name that it does not know, such as STRING.
    return "number" if isinstance(declared, sa.Integer | sa.Boolean | sa.Float | sa.DateTime) else "other"
