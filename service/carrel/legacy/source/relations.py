"""The tables that a note points to: its session's and its user's."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from carrel.legacy.source.database import SourceDb, Table
from carrel.legacy.source.mapping import NAMES, SESSION_WORDS, ColumnPath, first_named, plain
from carrel.legacy.source.values import id_of, label_of, nanoseconds_of

_USER_TABLES = "users user authuser accounts account"
_USER_NAMES = ("username", "login", "name", "displayname", "email")


class Target(NamedTuple):
    table: Table
    key: str


class LegacySession(NamedTuple):
    id: str
    name: str | None
    user: str
    created_ns: int | None


def sessions_table(source: SourceDb, table: Table, field: ColumnPath | None) -> Target | None:
    if field is None:
        return None
    name = plain(field.path[-1] if field.path else field.column)
    word = "folder" if name == "parentid" else next(filter(name.startswith, SESSION_WORDS), "session")
    return _target(source, table, field, f"{word}s {word} chat{word}s chat{word}")


def read_sessions(source: SourceDb, target: Target) -> Iterator[LegacySession]:
    columns = source.columns(target.table)
    wanted = [first_named(columns, NAMES[name]) for name in ("title", "user", "created")]
    for key, name, user, created in _read(source, target, wanted):
        yield LegacySession(id_of(key), label_of(name), id_of(user), nanoseconds_of(created))


def users_table(source: SourceDb, table: Table, field: ColumnPath | None) -> Target | None:
    """The table that `field` points to or, by default, the table's own user column."""
    if field is None and (column := first_named(source.columns(table), NAMES["user"])):
        field = ColumnPath(column)
    return field and _target(source, table, field, _USER_TABLES)


def read_users(source: SourceDb, target: Target | None) -> dict[str, str]:
    """Each user's name, by id."""
    if target is None:
        return {}
    columns = source.columns(target.table)
    rows = _read(source, target, [first_named(columns, name) for name in _USER_NAMES])
    return {id_of(key): next(filter(None, map(label_of, names)), id_of(key)) for key, *names in rows}


def _target(source: SourceDb, table: Table, field: ColumnPath, likely: str) -> Target | None:
    """Where the field's foreign key leads or, if it declares none, the likeliest table."""
    declared = None if field.path else source.references(table).get(field.column)
    found, key = declared or (Table("", table.schema), None)
    name = first_named(source.tables(found.schema), plain(found.name) or likely)
    if name is None:
        return None
    found = Table(name, found.schema)
    likely_keys = plain(key) if key else f"id {plain(field.column)} uuid"
    key = first_named(source.columns(found), likely_keys) or next(iter(source.primary_key(found)), None)
    return Target(found, key) if key else None


def _read(source: SourceDb, target: Target, wanted: Sequence[str | None]) -> Iterator[list[Any]]:
    """The key, and the wanted columns with None for those that the table lacks."""
    present = list(dict.fromkeys(filter(None, (target.key, *wanted))))
    for row in source.rows(target.table, present):
        yield [name and row[present.index(name)] for name in (target.key, *wanted)]
