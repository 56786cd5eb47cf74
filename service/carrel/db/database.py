"""`Database`: connections and transactions, which work alike on SQLite and PostgreSQL.

Nearly all code uses `with db.read() as connection` or `with db.write() as connection`, and runs SQLAlchemy
statements on that connection. Any failure of the database comes out as a `CarrelError`. `engines.py` sets up the
connections themselves.
"""

import logging
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

from sqlalchemy import (
    ClauseElement,
    Connection,
    Dialect,
    Executable,
    Table,
    exc,
)
from sqlalchemy.dialects import sqlite

from carrel import queues
from carrel.db import commit_fences
from carrel.db.engines import open_engine
from carrel.db.writers_lock import WritersLock
from carrel.errors import CarrelError

log = logging.getLogger("carrel.db")

_UPKEEP_SECONDS = 600  # how long commands and upkeep wait, for which no caller is waiting
_SAME_TIMEOUT_SECONDS = 0.05  # a timeout this close to the connection's own is not worth setting
_POSTGRES_DISK_FULL = "53100"


Statement = tuple[ClauseElement, dict[str, Any] | Iterable[Mapping[str, Any]]]
"""A query with a dictionary of its values, or a write with the rows to run it for.

Define the query or write once, at module level, since its SQL is cached for ever. A row must give every parameter.
"""


def execute_statements(connection: Connection, statements: Iterable[Statement]) -> None:
    """Run these writes within a transaction that is under way. One with no rows is left out."""
    for statement, values in statements:
        rows = cast(list[dict[str, Any]], list(values))
        if rows:
            connection.execute(cast(Executable, statement), rows)


class Database:
    """One process's access to the database. Use `read` for queries and `write` for a transaction.

    Connections are in autocommit, so a read is one round trip. `direct` is a shortcut past SQLAlchemy's execution
    and pool, for the few statements that every call runs.
    """

    def __init__(self, url: str, seconds: float = _UPKEEP_SECONDS, lock_file: Path | None = None) -> None:
        """A caller waits `seconds` for a lock, a connection or an answer. Commands and upkeep wait longer.

        All processes that write to one SQLite file must name the same `lock_file`.
        """
        self._seconds = seconds
        self.engine = open_engine(url, seconds, self._seconds_to_wait)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._driver_errors = (exc.DBAPIError, exc.TimeoutError, self.engine.dialect.loaded_dbapi.Error)
        self._direct_connections: list[Any] = []
        self._event_loop_connections: list[Any] = []
        self.writers_lock = WritersLock(lock_file)
        self._fences = commit_fences.Fences()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection for queries, outside any transaction."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except self._driver_errors as error:
            raise self._as_carrel_error(error) from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A connection in one transaction, which is committed durably when the block ends. These do not nest."""
        with self.read() as connection, self._transaction(connection.connection.driver_connection):
            yield connection

    @contextmanager
    def between_writes(self) -> Iterator[sqlite3.Connection]:
        """SQLite's own connection, in no transaction and with all writers held off. It is for upkeep like VACUUM."""
        seconds = self._seconds_to_wait()
        with self.writers_lock.held(seconds), self.read() as connection:
            driver: Any = connection.connection.driver_connection
            with self._busy_timeout(driver, seconds):
                yield driver

    @contextmanager
    def fence(self, name: str, *, wait: bool = True) -> Iterator[None]:
        """Enter a fence, once every transaction that was begun within one of this name has ended.

        Without `wait`, it raises `BusyError` if one has not. `commit_fences.py` says what fences are for.
        """
        if self.is_sqlite:
            yield
            return
        key = commit_fences.key_of(name)
        if wait:
            with self.read() as connection:
                connection.exec_driver_sql(commit_fences.waiting_query(key))
        else:
            self._require_transactions_ended([key])
        with self._fences.within(key):
            yield

    def require_commits_ended(self) -> None:
        """Raise `BusyError` while a commit within this thread's fences may still land.

        Call this before tidying up after a failure.
        """
        if self._fences.keys:
            self._require_transactions_ended(self._fences.keys)

    def _require_transactions_ended(self, keys: Sequence[int]) -> None:
        with self.read() as connection:
            if not connection.exec_driver_sql(commit_fences.asking_query(keys)).scalar():
                raise queues.BusyError("the database", 0)

    def direct(self, *statements: Statement) -> Sequence[Any] | None:
        """Run one query and return its first row, or run any number of writes as one transaction.

        The row is the driver's plain tuple: give it a type with `RowType._make(row)`. The benchmark's group
        `shortcuts` shows what going past SQLAlchemy's execution gains.
        """
        try:
            try:
                pooled = self._direct_connections.pop()
            except IndexError:
                pooled = self.engine.raw_connection()
            try:
                return self._run(pooled.dbapi_connection, statements)
            finally:
                if self.is_sqlite:  # its connections cannot go stale, so they are kept aside from the pool
                    self._direct_connections.append(pooled)
                else:
                    pooled.close()
        except self._driver_errors as error:
            raise self._as_carrel_error(error) from error

    def prepare_at_once(self) -> None:
        """Open the connection that `at_once` needs. This may wait for the disk. It is for SQLite only."""
        if not self._event_loop_connections:
            try:
                pooled: Any = self.engine.raw_connection()
                pooled.detach()
                pooled.dbapi_connection.execute("PRAGMA busy_timeout = 0")
            except self._driver_errors as error:
                raise self._as_carrel_error(error) from error
            self._event_loop_connections.append(pooled)

    def at_once(self, query: Statement) -> Sequence[Any] | None:
        """Run a query as `direct` does, but on the event loop. It raises `BusyError` in place of any wait or
        failure.
        """
        try:
            pooled = self._event_loop_connections.pop()
        except IndexError:
            raise queues.BusyError("the database", 0) from None
        try:
            return self._run(pooled.dbapi_connection, [query])
        except self._driver_errors:
            raise queues.BusyError("the database", 0) from None
        finally:
            self._event_loop_connections.append(pooled)

    def commit(self, driver: Any) -> None:
        """Commit on the driver's connection. Every transaction ends here, so tests replace it to inject failures."""
        driver.commit()

    def insert(self, table: Table) -> Any:
        """An INSERT in this database's dialect, which has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        if self.is_sqlite:
            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    def close(self) -> None:
        for connections in (self._direct_connections, self._event_loop_connections):
            while connections:
                connections.pop().close()
        self.engine.dispose()

    @contextmanager
    def _transaction(self, driver: Any) -> Iterator[None]:
        seconds = self._seconds_to_wait()
        deadline = time.monotonic() + seconds
        lock = self.writers_lock.held(seconds) if self.is_sqlite else nullcontext()
        with lock:
            if self.is_sqlite:
                self._begin_on_sqlite(driver, deadline - time.monotonic())
            else:
                driver.execute(self._fences.begin_statement(), prepare=False)
            try:
                yield
                self.commit(driver)
            except BaseException:
                with suppress(*self._driver_errors):  # a connection that is lost has rolled back by itself
                    driver.rollback()
                raise

    def _begin_on_sqlite(self, driver: Any, seconds: float) -> None:
        """Begin to write. This waits up to `seconds` for another program, which does not take the writers' lock."""
        if abs(seconds - self._seconds) < _SAME_TIMEOUT_SECONDS:
            driver.execute("BEGIN IMMEDIATE")
            return
        with self._busy_timeout(driver, seconds):
            driver.execute("BEGIN IMMEDIATE")

    @contextmanager
    def _busy_timeout(self, driver: Any, seconds: float) -> Iterator[None]:
        driver.execute(f"PRAGMA busy_timeout = {max(seconds, 0) * 1000:.0f}")
        try:
            yield
        finally:
            driver.execute(f"PRAGMA busy_timeout = {self._seconds * 1000:.0f}")

    def _seconds_to_wait(self) -> float:
        call = queues.current.get()
        if call is None:
            return _UPKEEP_SECONDS
        return call.database_seconds or self._seconds

    def _run(self, driver: Any, statements: Sequence[Statement]) -> Sequence[Any] | None:
        statement, values = statements[0]
        if isinstance(values, dict):  # a query; a write comes with a list of rows
            sql, defaults = _compiled(statement, self.engine.dialect)
            rows: list[Sequence[Any]] = driver.execute(sql, defaults | values).fetchall()
            return rows[0] if rows else None
        with self._transaction(driver):
            for statement, values in statements:
                sql, _ = _compiled(statement, self.engine.dialect)
                driver.cursor().executemany(sql, values)
        return None

    def _as_carrel_error(self, error: Exception) -> CarrelError:
        cause = getattr(error, "orig", None) or error
        driver = self.engine.dialect.loaded_dbapi
        if isinstance(cause, driver.IntegrityError):
            return CarrelError(
                "not_found", "It was removed or replaced during the call.", "Look it up again."
            )
        if isinstance(cause, driver.DataError):
            return CarrelError("invalid_argument", "The database cannot store a value.", "Use plain text.")
        first_line = str(cause).partition("\n")[0]
        log.error("database: %s: %s", type(cause).__name__, first_line)
        is_sqlite_full = getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        is_postgres_full = getattr(cause, "sqlstate", None) == _POSTGRES_DISK_FULL
        if is_sqlite_full or is_postgres_full:
            return CarrelError("disk_full", "The database's disk is full.", "Ask the operator to free space.")
        return CarrelError(
            "unavailable",
            "Carrel's database is out of reach or failing.",
            "Wait a moment. Check whether a change was made before repeating it.",
        )


@cache
def _compiled(statement: ClauseElement, dialect: Dialect) -> tuple[str, dict[str, Any]]:
    """A statement's SQL, and the values of the parameters that it holds itself."""
    compiled = statement.compile(dialect=dialect)
    return compiled.string, dict(compiled.params or {})
