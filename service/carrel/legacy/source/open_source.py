"""Connecting to the source that `--from` names, and turning its driver's errors into `CarrelError`s.

No error's message holds a password or a path, since it may be sent over HTTP.
"""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, event, exc, func, make_url, select

from carrel.errors import CarrelError
from carrel.legacy.reports import MigrationError

Origin = str | os.PathLike[str] | URL | Connection
"""A SQLAlchemy URL, the path of a SQLite file, or a connection that stays the caller's."""

LOCK_SECONDS = 5

_CHECK_FROM = "Check --from (over HTTP, CARREL_LEGACY_URL): a SQLAlchemy URL, or the path of a SQLite file."
_MAY_HOLD_PASSWORD = re.compile(r"(?i)password=|pwd=|:.*@")
_LOCKED_STATES = ("55P03", "40P01")  # PostgreSQL: lock not available, deadlock
_DISK_FULL_STATE = "53100"


@contextmanager
def connect(origin: Origin, *, writable: bool) -> Iterator[Connection]:
    """Connect for the block. The source's failures inside the block become `CarrelError`s."""
    url = origin.engine.url if isinstance(origin, Connection) else _parse_url(origin)
    try:
        if isinstance(origin, Connection):
            yield origin
        else:
            with _create_engine(url, writable).connect() as connection:
                yield connection
    except exc.DBAPIError as error:
        raise _translate(error.orig or error, url) from None


def printable_origin(origin: str) -> str:
    """The source's URL or path with no password in it, for a command to print."""
    try:
        url = _parse_url(origin)
    except CarrelError:
        return "--from"
    if url.get_backend_name() == "sqlite":
        return "--from" if _MAY_HOLD_PASSWORD.search(origin) else str(url.database)
    return url.set(query={}).render_as_string(hide_password=True)


def _parse_url(origin: str | os.PathLike[str] | URL) -> URL:
    if isinstance(origin, URL):
        return origin
    text = os.fspath(origin)
    if "://" not in text:
        return URL.create("sqlite", database=text.removeprefix("file:"))  # as Prisma writes it
    try:
        url = make_url(text)
    except (exc.ArgumentError, ValueError):
        url = None
    # A bare @ or / in a password spills the rest of it into the host or the name, which drivers print.
    if url is None or (url.get_backend_name() != "sqlite" and "@" in f"{url.host}{url.database}"):
        raise CarrelError(
            "source_unavailable",
            "The URL does not parse.",
            f"{_CHECK_FROM} In a password, write @ as %40 and / as %2F.",
        )
    return url


def _create_engine(url: URL, writable: bool) -> Engine:
    if url.get_backend_name() == "sqlite":
        uri = _sqlite_uri(Path((url.database or "").removeprefix("file:")).expanduser(), writable)
        return create_engine("sqlite://", creator=lambda: _open_sqlite(uri, writable), poolclass=NullPool)
    try:
        if url.drivername in ("postgres", "postgresql", "postgresql+asyncpg", "postgresql+psycopg"):
            return _postgres_engine(url)
        return create_engine(url, poolclass=NullPool, hide_parameters=True)
    except ImportError as error:
        extra = ", which Carrel's `postgres` extra brings" if error.name == "psycopg" else ""
        raise CarrelError(
            "source_unavailable",
            f"The driver {error.name or url.drivername} is not installed.",
            f"Install it beside Carrel{extra}, or name another in --from, as DIALECT+DRIVER://….",
        ) from None
    except exc.NoSuchModuleError:
        raise CarrelError(
            "source_unavailable",
            f"No SQLAlchemy dialect or driver {url.drivername!r} is installed.",
            f"Install its package beside Carrel. {_CHECK_FROM}",
        ) from None


def _postgres_engine(url: URL) -> Engine:
    """An engine that keeps nothing in the server's session, since a pooler such as PgBouncer may lie between."""
    query: dict[str, Any] = {"connect_timeout": str(LOCK_SECONDS), "client_encoding": "utf8", **url.query}
    schema = query.pop("schema", None)  # these two are Prisma's
    query.pop("pgbouncer", None)
    engine = create_engine(
        url.set(drivername="postgresql+psycopg", query=query),
        poolclass=NullPool,
        hide_parameters=True,
        connect_args={"prepare_threshold": None},
    )

    def use_schema(connection: Connection) -> None:
        connection.execute(select(func.set_config("search_path", f'"{schema}"', True)))
        connection.dialect.default_schema_name = connection.scalar(select(func.current_schema()))

    if schema:
        event.listen(engine, "begin", use_schema)
    return engine


def _sqlite_uri(path: Path, writable: bool) -> str:
    if not path.is_file():
        cause = "It is not a file." if path.exists() else "The file does not exist."
        raise CarrelError("source_unavailable", cause, _CHECK_FROM)
    path = path.resolve()
    has_log = os.path.exists(f"{path}-wal")
    if not writable and not has_log and os.statvfs(path).f_flag & os.ST_RDONLY:
        return f"{path.as_uri()}?immutable=1"  # in WAL mode, even a reader would want to make files
    # `ro` leaves a log unmerged, where `rw` would change the file on closing. With no log, `rw` leaves
    # no -wal and -shm behind, and can roll back the journal of a writer that was killed.
    mode = "ro" if has_log and not writable else "rw"
    return f"{path.as_uri()}?mode={mode}"


def _open_sqlite(uri: str, writable: bool) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, uri=True, timeout=LOCK_SECONDS)
    connection.execute("PRAGMA foreign_keys=OFF")  # on, DROP TABLE would cascade
    connection.execute("PRAGMA wal_autocheckpoint=0")  # a checkpoint could race the application's own writes
    connection.execute("PRAGMA synchronous=FULL" if writable else "PRAGMA query_only=ON")
    return connection


def _translate(error: BaseException, url: URL) -> CarrelError:
    name = getattr(error, "sqlite_errorname", "")
    state = getattr(error, "sqlstate", None) or getattr(error, "pgcode", None)
    if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED")) or state in _LOCKED_STATES:
        return CarrelError(
            "database_locked",
            "The database is locked by another program.",
            "Stop that program or let it finish, and run again. Or give --from a copy.",
        )
    if name == "SQLITE_NOTADB":
        return CarrelError("source_unavailable", "The file is not a SQLite database.", _CHECK_FROM)
    if name == "SQLITE_FULL" or state == _DISK_FULL_STATE:
        return MigrationError("disk_full", "The source's disk is full.", "Free some space and run again.")
    message = str(error).partition("\n")[0]
    for secret in filter(None, (url.password, url.query.get("password"))):
        message = message.replace(str(secret), "***")
    return CarrelError(
        "source_unavailable", f"The database is unreachable or failing: {message}", _CHECK_FROM
    )
