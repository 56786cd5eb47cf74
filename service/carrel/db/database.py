"""Connections and transactions, alike on SQLite and PostgreSQL."""

import logging
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any, cast

from sqlalchemy import (
    ClauseElement,
    Connection,
    Dialect,
    Engine,
    Executable,
    Table,
    create_engine,
    event,
    exc,
    make_url,
)
from sqlalchemy.dialects import sqlite

from carrel import queues
from carrel.db import commit_fences
from carrel.db.writers_lock import WritersLock
from carrel.errors import CarrelError

log = logging.getLogger("carrel.db")

_UPKEEP_SECONDS = 600
# A PostgreSQL host that vanishes without a word must give 503 within seconds, and not hang a call.
_GIVE_UP_SOON = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "15000"}


Statement = tuple[ClauseElement, dict[str, Any] | Iterable[Mapping[str, Any]]]
"""A module-level query and its values, or a module-level write and its rows, each with every parameter."""


def execute_statements(connection: Connection, steps: Iterable[Statement]) -> None:
    """Make these writes within a transaction that is under way."""
    for statement, rows in steps:
        if listed := list(rows):
            connection.execute(cast(Executable, statement), cast(list[dict[str, Any]], listed))


class Database:
    """Two ways to the database: `read` and `write`. Connections are in autocommit, so a read is one round trip.

    `direct` is a shortcut past SQLAlchemy's execution and pool, for the few statements on every call's way.
    """

    def __init__(self, url: str, seconds: float = _UPKEEP_SECONDS, lock_file: Path | None = None) -> None:
        """A caller waits `seconds` for a lock, a connection or an answer. Commands and upkeep wait longer.

        All processes that write to one SQLite file must name the same `lock_file`.
        """
        self._seconds = seconds
        self.engine = _create_engine(url, seconds, self._patience)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._failures = (exc.DBAPIError, exc.TimeoutError, self.engine.dialect.loaded_dbapi.Error)
        self._spare: list[Any] = []
        self._impatient: list[Any] = []
        self.writers_lock = WritersLock(lock_file)
        self._fences = commit_fences.Fences()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except self._failures as error:
            raise self._translate(error) from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, committed durably when the block ends. These do not nest."""
        with self.read() as connection, self._transaction(connection.connection.driver_connection):
            yield connection

    @contextmanager
    def between_writes(self) -> Iterator[sqlite3.Connection]:
        """For SQLite's upkeep, which runs in no transaction."""
        patience = self._patience()
        with self.writers_lock.held(patience), self.read() as connection:
            driver: Any = connection.connection.driver_connection
            with self._waiting_at_most(driver, patience):
                yield driver

    @contextmanager
    def fence(self, name: str, *, wait: bool = True) -> Iterator[None]:
        """Enter once every transaction that was begun within a fence of this name has ended. See `commit_fences`."""
        if self.is_sqlite:
            yield
            return
        key = commit_fences.key_of(name)
        if wait:
            with self.read() as connection:
                connection.exec_driver_sql(commit_fences.waiting_query(key))
        else:
            self._require_ended([key])
        with self._fences.within(key):
            yield

    def require_commits_ended(self) -> None:
        """Call this before tidying up after a failure. It refuses while a commit within the fences may still land."""
        if self._fences.keys:
            self._require_ended(self._fences.keys)

    def _require_ended(self, keys: Sequence[int]) -> None:
        with self.read() as connection:
            if not connection.exec_driver_sql(commit_fences.asking_query(keys)).scalar():
                raise queues.BusyError("the database", 0)

    def direct(self, *steps: Statement) -> Sequence[Any] | None:
        """One query, of which it returns the first row, or else any number of writes as one transaction.

        It goes past SQLAlchemy's execution. The benchmark's group `shortcuts` shows what that gains.
        """
        try:
            try:
                pooled = self._spare.pop()
            except IndexError:
                pooled = self.engine.raw_connection()
            try:
                return self._run(pooled.dbapi_connection, steps)
            finally:
                if self.is_sqlite:  # its connections cannot go stale, so they are kept aside from the pool
                    self._spare.append(pooled)
                else:
                    pooled.close()
        except self._failures as error:
            raise self._translate(error) from error

    def prepare_at_once(self) -> None:
        """Open the connection that `at_once` needs, which may wait for the disk. For SQLite only."""
        if not self._impatient:
            try:
                pooled: Any = self.engine.raw_connection()
                pooled.detach()
                pooled.dbapi_connection.execute("PRAGMA busy_timeout = 0")
            except self._failures as error:
                raise self._translate(error) from error
            self._impatient.append(pooled)

    def at_once(self, query: Statement) -> Sequence[Any] | None:
        """`direct` for a query on the event loop. It raises `BusyError` in place of any wait or failure."""
        try:
            pooled = self._impatient.pop()
        except IndexError:
            raise queues.BusyError("the database", 0) from None
        try:
            return self._run(pooled.dbapi_connection, [query])
        except self._failures:
            raise queues.BusyError("the database", 0) from None
        finally:
            self._impatient.append(pooled)

    def commit(self, driver: Any) -> None:
        driver.commit()

    def insert(self, table: Table) -> Any:
        """An INSERT that has `on_conflict_do_nothing` and `on_conflict_do_update`."""
        if self.is_sqlite:
            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)

    def close(self) -> None:
        for kept_aside in (self._spare, self._impatient):
            while kept_aside:
                kept_aside.pop().close()
        self.engine.dispose()

    @contextmanager
    def _transaction(self, driver: Any) -> Iterator[None]:
        seconds = self._patience()
        deadline = time.monotonic() + seconds
        with self.writers_lock.held(seconds) if self.is_sqlite else nullcontext():
            if self.is_sqlite:
                self._begin_on_sqlite(driver, deadline - time.monotonic())
            else:
                driver.execute(self._fences.begin_statement(), prepare=False)
            try:
                yield
                self.commit(driver)
            except BaseException:
                with suppress(*self._failures):  # a connection that is lost has rolled back by itself
                    driver.rollback()
                raise

    def _begin_on_sqlite(self, driver: Any, seconds: float) -> None:
        """Waits `seconds` for a program that is not Carrel, and so writes without the writers' lock."""
        if abs(seconds - self._seconds) < 0.05:
            driver.execute("BEGIN IMMEDIATE")
            return
        with self._waiting_at_most(driver, seconds):
            driver.execute("BEGIN IMMEDIATE")

    @contextmanager
    def _waiting_at_most(self, driver: Any, seconds: float) -> Iterator[None]:
        driver.execute(f"PRAGMA busy_timeout = {max(seconds, 0) * 1000:.0f}")
        try:
            yield
        finally:
            driver.execute(f"PRAGMA busy_timeout = {self._seconds * 1000:.0f}")

    def _patience(self) -> float:
        call = queues.current.get()
        return _UPKEEP_SECONDS if call is None else call.database_seconds or self._seconds

    def _run(self, driver: Any, steps: Sequence[Statement]) -> Sequence[Any] | None:
        statement, values = steps[0]
        if isinstance(values, dict):
            sql, defaults = _compiled(statement, self.engine.dialect)
            rows: list[Sequence[Any]] = driver.execute(sql, defaults | values).fetchall()
            return rows[0] if rows else None
        with self._transaction(driver):
            for statement, values in steps:
                driver.cursor().executemany(_compiled(statement, self.engine.dialect)[0], values)
        return None

    def _translate(self, error: Exception) -> CarrelError:
        cause = getattr(error, "orig", None) or error
        driver = self.engine.dialect.loaded_dbapi
        if isinstance(cause, driver.IntegrityError):
            return CarrelError(
                "not_found", "It was removed or replaced during the call.", "Look it up again."
            )
        if isinstance(cause, driver.DataError):
            return CarrelError("invalid_argument", "The database cannot store a value.", "Use plain text.")
        log.error("database: %s: %s", type(cause).__name__, str(cause).partition("\n")[0])
        full = getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        if full or getattr(cause, "sqlstate", None) == "53100":
            return CarrelError("disk_full", "The database's disk is full.", "Ask the operator to free space.")
        return CarrelError(
            "unavailable",
            "Carrel's database is out of reach or failing.",
            "Wait a moment. Check whether a change was made before repeating it.",
        )


@cache
def _compiled(statement: ClauseElement, dialect: Dialect) -> tuple[str, dict[str, Any]]:
    compiled = statement.compile(dialect=dialect)
    return compiled.string, dict(compiled.params or {})


def _create_engine(text: str, seconds: float, patience: Callable[[], float]) -> Engine:
    hint = "Set CARREL_DATABASE_URL to postgresql://USER:PASSWORD@HOST/NAME or sqlite:////PATH, or unset it."
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        raise CarrelError("invalid_argument", "The database URL does not parse.", hint) from None
    options: dict[str, Any] = {
        "isolation_level": "AUTOCOMMIT",
        "hide_parameters": True,
        "pool_use_lifo": True,
    }
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        engine = create_engine(
            url,
            paramstyle="named",
            pool_size=16,
            max_overflow=-1,
            connect_args={"timeout": seconds},
            **options,
        )
        event.listen(engine, "connect", _configure_sqlite)
        return engine
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise CarrelError("invalid_argument", "Carrel's database is a SQLite file or PostgreSQL.", hint)
    url = url.set(drivername="postgresql+psycopg", query={**_GIVE_UP_SOON, **url.query})
    try:
        from carrel.db.postgres import PatientConnection
    except ImportError:
        raise CarrelError(
            "unavailable", "PostgreSQL needs the driver psycopg.", "Install Carrel with its `postgres` extra."
        ) from None
    engine = create_engine(
        url, pool_size=10, max_overflow=5, pool_pre_ping=True, pool_timeout=seconds, **options
    )

    @event.listens_for(engine, "do_connect")
    def connect(dialect: Dialect, record: object, arguments: Any, keywords: Any) -> PatientConnection:
        connection = PatientConnection.connect(*arguments, **keywords)
        connection.patience = patience
        return connection

    return engine


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.executescript(
        "PRAGMA foreign_keys=ON; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON"
    )
