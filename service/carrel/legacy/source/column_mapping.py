"""Finding the notes table, and which of its columns is which field."""

import itertools
import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from carrel.errors import CarrelError, quoted
from carrel.legacy.source.database import Kind, SourceDb, Table
from carrel.legacy.source.json_columns import MISSING, at_path, parse

FIELDS = ("id", "session", "user", "title", "description", "content", "created", "updated")
_MAPPABLE = (*FIELDS, "deleted", "session_table", "session_user", "user_name", "user_email")

# Names are compared in lower case, without separators. The first that a table has wins.
_TABLES = ("note", "notes", "memo", "memos")
_SESSION_WORDS = ("session", "conversation", "chat", "thread", "notebook", "folder")
NAMES = {
    "id": "id noteid memoid uuid uid",
    "session": " ".join(f"{word}id {word}uuid {word}" for word in _SESSION_WORDS),
    "user": "userid ownerid creatorid authorid createdby createdbyid user owner username useremail",
    "title": "title name subject heading notetitle",
    "description": "description summary desc",
    "created": "createdat createdts createdtime created createdon createtime datecreated insertedat timestamp",
    "updated": "updatedat updatedts updatedtime updated updatedon updatetime modifiedat modified "
    "lastmodified datemodified lastupdated",
}
_CONTENT = re.compile(
    r"(note|memo|raw|plain|full|html|md|markdown|rich|old|new|draft)?(contents?|body|text|markdown)"
    r"(md|markdown|html|text|raw|plain|json|old|new|v?\d+)?|notes?|memo|md|html"
)
_JSON_COLUMNS = ("data", "payload", "document", "doc", "json")
_JSON_PATHS = ("content.md", "content", "body", "text", "markdown", "md")
_ROWS_SAMPLED = 200
_NAMES_SHOWN = 30


class ColumnPath(NamedTuple):
    """Where a field's value lies: in a column, or at a path in the JSON that the column holds."""

    column: str
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join((self.column, *self.path))

    def value_in(self, row: Mapping[Any, Any]) -> Any:
        """The column's value or, with a path, what its JSON has there."""
        value = at_path(parse(row[self.column]), self.path) if self.path else row[self.column]
        return None if value is MISSING else value


Fields = dict[str, ColumnPath]


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def first_named(names: Iterable[str], wanted: str) -> str | None:
    """The first of the space-separated `wanted` that is among `names`, in any spelling."""
    spelled = {plain(name): name for name in names}
    return next((spelled[name] for name in wanted.split() if name in spelled), None)


def find_table(source: SourceDb, asked: str | None) -> Table | None:
    if asked is None:
        found = [name for name in source.tables() if plain(name) in _TABLES]
        if len(found) > 1:
            raise unclear(f"The notes could be in {listed(found, ' or ')}.", "Choose one with --table.")
        return Table(found[0]) if found else None
    if name := _spelled(source.tables(views=True), asked):
        return Table(name)
    schema, _, rest = asked.partition(".")
    if rest and source.dialect != "sqlite" and (name := _spelled(source.tables(schema, views=True), rest)):
        return Table(name, None if schema == source.connection.dialect.default_schema_name else schema)
    return None


def find_prefixed_table(source: SourceDb) -> Table | None:
    """The only one with a name such as Django's `APP_note`, and with a foreign key."""
    found = [Table(name) for name in source.tables() if re.search("_(note|memo)$", name)]
    return found[0] if len(found) == 1 and source.references(found[0]) else None


def no_table(source: SourceDb, asked: str | None) -> CarrelError:
    tables = source.tables()
    return unclear(
        f"There is no {'notes table' if asked is None else 'table ' + quoted(asked)}. "
        + (f"The tables are {listed(tables)}." if tables else "The database is empty."),
        "Name the table with --table, or check --from.",
    )


def find_fields(source: SourceDb, table: Table, overrides: Mapping[str, str]) -> Fields:
    """Each field that the table has, but for a session and a user that are not asked for: see `relations`.

    An override that is empty leaves its field out.
    """
    columns = source.columns(table)
    fields = {
        name: asked_for(source, table, name, to) for name, to in overrides.items() if to and name in FIELDS
    }
    if "content" not in fields:
        fields["content"] = _content(source, table, _unused(columns, fields))
    for name, wanted in NAMES.items():
        is_open = name not in (*overrides, "session", "user")
        if is_open and (column := first_named(_unused(columns, fields), wanted)):
            fields[name] = ColumnPath(column)
    if "id" not in {*fields, *overrides} and len(key := source.primary_key(table)) == 1:
        fields["id"] = ColumnPath(key[0])
    return fields


def check_field_names(overrides: Mapping[str, str]) -> None:
    for name in overrides:
        if name not in _MAPPABLE:
            raise CarrelError(
                "invalid_argument",
                f"There is no field {quoted(name)}.",
                f"Use --map FIELD=COLUMN, where FIELD is one of {', '.join(_MAPPABLE)}.",
            )


def described(fields: Fields) -> dict[str, str | None]:
    return {name: str(fields[name]) if name in fields else None for name in FIELDS}


def _unused(columns: Mapping[str, Kind], fields: Fields) -> dict[str, Kind]:
    return {name: kind for name, kind in columns.items() if ColumnPath(name) not in fields.values()}


def asked_for(source: SourceDb, table: Table, name: str, to: str) -> ColumnPath:
    """What `--map name=to` means."""
    columns = source.columns(table)
    if column := _spelled(columns, to):
        return ColumnPath(column)
    start, *path = to.split(".")
    if not (column := _spelled(columns, start)):
        raise unclear(
            f"The table {quoted(str(table))} has no column {quoted(start)}. It has {listed(columns)}.",
            f"Correct --map {name}=COLUMN.",
        )
    empty = True
    with closing(source.rows(table, [column])) as rows:
        for (value,) in rows:
            if at_path(parse(value), path) is not MISSING:
                return ColumnPath(column, tuple(path))
            empty = False
    if not empty:
        raise unclear(f"No row has JSON with a value at {quoted(to)}.", f"Correct --map {name}=COLUMN.KEY.")
    return ColumnPath(column, tuple(path))


def _content(source: SourceDb, table: Table, columns: Mapping[str, Kind]) -> ColumnPath:
    textual = [name for name in columns if columns[name] != "number"]
    found = [ColumnPath(name) for name in textual if _CONTENT.fullmatch(plain(name))]
    documents = [name for name in columns if plain(name) in _JSON_COLUMNS]
    for column in documents:
        found += _texts_within(source, table, column, alone=not found and len(documents) == 1)
    if len(found) == 1:
        return found[0]
    if found:
        raise unclear(
            f"The content could be in {listed(map(str, found), ' or ')}.",
            f"Choose one, as in --map content={found[0]}.",
        )
    raise unclear(
        f"No column of {quoted(str(table))} looks like the content. It has {listed(columns)}.",
        "Name it with --map content=COLUMN, or --map content=COLUMN.KEY for a value inside JSON.",
    )


def _texts_within(source: SourceDb, table: Table, column: str, *, alone: bool) -> list[ColumnPath]:
    """The usual places in a JSON column at which its first rows have text."""
    paths, found, filled = [tuple(path.split(".")) for path in _JSON_PATHS], set(), 0
    with closing(source.rows(table, [column])) as rows:
        for document in itertools.islice(filter(None, (parse(row[0]) for row in rows)), _ROWS_SAMPLED):
            found |= {path for path in paths if isinstance(at_path(document, path), str)}
            filled += 1
    if alone and not filled:  # there is no text to miss
        found = {paths[0]}
    return [ColumnPath(column, path) for path in paths if path in found]


def _spelled(names: Iterable[str], asked: str) -> str | None:
    """The name as it is given, or the only one that differs from it in case."""
    alike = [name for name in names if name.lower() == asked.lower()]
    return asked if asked in alike else alike[0] if len(alike) == 1 else None


def listed(names: Iterable[str], between: str = ", ") -> str:
    every = [quoted(name) for name in names]
    return between.join(every[:_NAMES_SHOWN] + (["more"] if len(every) > _NAMES_SHOWN else []))


def unclear(detail: str, hint: str) -> CarrelError:
    return CarrelError("source_not_understood", detail, hint)
