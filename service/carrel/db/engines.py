"""Turns a database URL into SQLAlchemy's engine, with the pool and settings that Carrel needs. `Database` calls it."""

import sqlite3
from collections.abc import Callable
from typing import Any

from sqlalchemy import URL, Dialect, Engine, create_engine, event, exc, make_url

from carrel.errors import CarrelError

_COMMON_OPTIONS: dict[str, Any] = {
    "isolation_level": "AUTOCOMMIT",
    "hide_parameters": True,
    "pool_use_lifo": True,
}
# A PostgreSQL host that vanishes without a word must give 503 within seconds, and not hang a call.
_POSTGRES_TIMEOUTS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "15000"}
_URL_HINT = "Set CARREL_DATABASE_URL to postgresql://USER:PASSWORD@HOST/NAME or sqlite:////PATH, or unset it."


def open_engine(url_text: str, seconds: float, silence_limit: Callable[[], float]) -> Engine:
    """The engine for a SQLite file or a PostgreSQL database. Any other URL is refused.

    `seconds` is the wait for SQLite's lock, or for a pooled connection. `silence_limit` gives the seconds for which
    the running thread waits on a PostgreSQL server that says nothing.
    """
    try:
        url = make_url(url_text)
    except (exc.ArgumentError, ValueError):
        raise CarrelError("invalid_argument", "The database URL does not parse.", _URL_HINT) from None
    backend = url.get_backend_name()
    if backend == "sqlite" and url.database not in (None, "", ":memory:"):
        return _sqlite_engine(url, seconds)
    if backend in ("postgresql", "postgres"):
        return _postgres_engine(url, seconds, silence_limit)
    raise CarrelError("invalid_argument", "Carrel's database is a SQLite file or PostgreSQL.", _URL_HINT)


def _sqlite_engine(url: URL, seconds: float) -> Engine:
    engine = create_engine(
        url,
        paramstyle="named",
        pool_size=16,
        max_overflow=-1,  # no limit
        connect_args={"timeout": seconds},
        **_COMMON_OPTIONS,
    )
    event.listen(engine, "connect", _configure_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.executescript(
        "PRAGMA foreign_keys=ON; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA secure_delete=ON"
    )


def _postgres_engine(url: URL, seconds: float, silence_limit: Callable[[], float]) -> Engine:
    try:
        from carrel.db.postgres import ConnectionWithTimeout
    except ImportError:
        raise CarrelError(
            "unavailable", "PostgreSQL needs the driver psycopg.", "Install Carrel with its `postgres` extra."
        ) from None
    url = url.set(drivername="postgresql+psycopg", query={**_POSTGRES_TIMEOUTS, **url.query})
    engine = create_engine(
        url, pool_size=10, max_overflow=5, pool_pre_ping=True, pool_timeout=seconds, **_COMMON_OPTIONS
    )

    @event.listens_for(engine, "do_connect")
    def connect(dialect: Dialect, record: object, arguments: Any, keywords: Any) -> ConnectionWithTimeout:
        connection = ConnectionWithTimeout.connect(*arguments, **keywords, autocommit=True)
        connection.silence_limit = silence_limit
        if connection.is_pooled():
            connection.prepare_threshold = None
        return connection

    return engine
