"""Someone else's database: its tables, their columns, and their rows exactly as they are stored."""

import itertools
import sqlite3
import warnings
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, cast

import sqlalchemy as sa

from carrel.legacy.source.open_source import LOCK_SECONDS, Origin, connect
from carrel.legacy.source.values import id_of

Kind = Literal["json", "binary", "number", "uuid", "other"]

_ROWS_AT_ONCE = 100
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


class Table(NamedTuple):
    name: str
    schema: str | None = None

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


class SourceDb:
    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self.dialect = connection.dialect.name
        begun = self.dialect == "sqlite" and self._driver.in_transaction
        self._callers_transaction = connection.in_transaction() and (begun or not self._autocommits)
        self._streams: list[sa.CursorResult[Any]] = []
        self._references: dict[Table, dict[str, tuple[Table, str | None]]] = {}

    @cached_property
    def identity(self) -> str:
        """The same however the URL is spelled, and free of credentials."""
        if self.dialect == "sqlite":
            return id_of(str(self.file))
        url, schema = self.connection.engine.url, self.connection.dialect.default_schema_name
        host = "localhost" if url.host in _THIS_MACHINE else str(url.host).lower()
        port = url.port or (5432 if self.dialect == "postgresql" else "")
        return id_of(f"{self.dialect}://{url.query.get('host', host)}:{port}/{url.database}/{schema}")

    @property
    def file(self) -> Path:
        return Path(self.run("PRAGMA database_list").all()[0].file).resolve()

    def tables(self, schema: str | None = None, *, views: bool = False) -> list[str]:
        inspector = sa.inspect(self.connection)
        return inspector.get_table_names(schema) + (inspector.get_view_names(schema) if views else [])

    def columns(self, table: Table) -> dict[str, Kind]:
        with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):  # of extensions' types
            found = sa.inspect(self.connection).get_columns(*table)
        return {column["name"]: _kind(column["type"]) for column in found}

    def primary_key(self, table: Table) -> list[str]:
        return sa.inspect(self.connection).get_pk_constraint(*table)["constrained_columns"]

    def references(self, table: Table) -> dict[str, tuple[Table, str | None]]:
        """For each column that is a foreign key: the table and the column that it points to.

        Of a key with several columns, such as a tenant's and a session's, only the one that leads to `id` counts.
        """
        if table not in self._references:
            with warnings.catch_warnings(action="ignore", category=sa.exc.SAWarning):
                inspector = sa.inspect(self.connection)
                keys = inspector.get_foreign_keys(*table) if inspector.has_table(*table) else []
            self._references[table] = {
                column: (Table(key["referred_table"], key["referred_schema"]), to)
                for key in sorted(keys, key=lambda key: -len(key["constrained_columns"]))
                for column, to in itertools.zip_longest(key["constrained_columns"], key["referred_columns"])
                if len(key["constrained_columns"]) == 1 or to == "id"
            }
        return self._references[table]

    def records(self, table: Table, columns: Iterable[str | None]) -> Iterator[dict[str | None, Any]]:
        """The rows, by the names of these columns. None stands for one that the table lacks."""
        present = list(dict.fromkeys(filter(None, columns)))
        return (dict(zip(present, row, strict=True)) for row in self.rows(table, present))

    def rows(
        self, table: Table, columns: Sequence[str], order: Sequence[str] = ()
    ) -> Generator[Sequence[Any], None, None]:
        """The rows, streamed. No value is parsed on the way, so a bad one cannot stop the others."""
        selected: list[Any] = [sa.column(name) for name in columns]
        if self.dialect == "postgresql":
            kinds = self.columns(table)
            selected = [c if kinds[c.name] == "binary" else self._as_text(c) for c in selected]
        query = sa.select(*selected).select_from(sa.table(table.name, schema=table.schema))
        options = {"yield_per": _ROWS_AT_ONCE}
        result = self.connection.execute(query.order_by(*map(sa.column, order)), execution_options=options)
        self._streams.append(result)
        with result:
            yield from result

    def run(self, sql: str, parameters: Any = None) -> sa.CursorResult[Any]:
        """SQL as the driver takes it. Without parameters, `%` and `:` mean nothing special."""
        options = {"no_parameters": parameters is None}
        return self.connection.exec_driver_sql(sql, parameters, execution_options=options)

    def quote(self, *names: str | None) -> str:
        return ".".join('"' + name.replace('"', '""') + '"' for name in names if name)

    def begin_writing(self) -> None:
        """Start SQLite's write transaction, which keeps every other writer out."""
        if not self._driver.in_transaction:
            self.run("BEGIN IMMEDIATE")

    @contextmanager
    def settings(self, values: Mapping[str, str]) -> Iterator[None]:
        """PostgreSQL settings for the block. After a failure, the rollback resets them."""
        get, put = sa.func.current_setting, sa.func.set_config
        before = self.connection.execute(sa.select(*map(get, values))).one()
        self.connection.execute(sa.select(*(put(name, value, True) for name, value in values.items())))
        yield
        self.connection.execute(sa.select(*(put(*old, True) for old in zip(values, before, strict=True))))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block or none of it. If the caller has a transaction open, theirs is the commit."""
        with ExitStack() as stack:
            if self.dialect == "sqlite":
                stack.callback(setattr, self._driver, "text_factory", self._driver.text_factory)
                self._driver.text_factory = lambda raw: raw.decode(errors="surrogateescape")
            stack.enter_context(self._nested() if self._callers_transaction else self._outermost())
            if self.dialect == "postgresql":
                stack.enter_context(self.settings(POSTGRES_SETTINGS))
            try:
                yield
            finally:
                for stream in self._streams:  # one that a failure cut short would hold its lock
                    stream.close()

    @contextmanager
    def _outermost(self) -> Iterator[None]:
        explicit = self._autocommits and self.dialect == "postgresql"
        if explicit:
            self.run("BEGIN")
        try:
            yield
            if explicit or (self.dialect == "sqlite" and self._driver.in_transaction):
                self.run("COMMIT")
            self.connection.commit()
        except BaseException:
            with suppress(sa.exc.SQLAlchemyError):  # the first failure is the one to report
                if explicit or self.dialect == "sqlite":
                    self.run("ROLLBACK")
            with suppress(sa.exc.SQLAlchemyError):
                self.connection.rollback()
            raise

    @contextmanager
    def _nested(self) -> Iterator[None]:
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
    with connect(origin, writable=writable) as connection:
        source = SourceDb(connection)
        with source.transaction():
            yield source


def _kind(declared: Any) -> Kind:
    if isinstance(declared, sa.JSON):
        return "json"
    if isinstance(declared, sa.LargeBinary):
        return "binary"
    # CHAR(32) is how SQLAlchemy and Django declare a UUID where the database has no such type.
    if isinstance(declared, sa.Uuid) or (isinstance(declared, sa.CHAR) and declared.length == 32):
        return "uuid"
    # Not NUMERIC: SQLite gives that to every type name that it does not know, such as STRING.
    return "number" if isinstance(declared, sa.Integer | sa.Boolean | sa.Float | sa.DateTime) else "other"
