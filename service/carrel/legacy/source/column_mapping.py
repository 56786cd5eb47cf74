"""Finding the notes table of a source, and which of its columns holds each field of a note.

A field is what Carrel needs, such as `title` or `content`. It is found by its column's name, unless the admin
names the column with `--map FIELD=COLUMN`; those pairs are called overrides. Start at `find_fields`.
"""

import itertools
import re
from collections.abc import Iterable, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from carrel.errors import CarrelError, quoted
from carrel.legacy.source.database import ColumnKind, SourceDb, SourceRecord, SourceTable
from carrel.legacy.source.json_columns import MISSING, at_path, parse

FIELDS = ("id", "session", "user", "title", "description", "content", "created", "updated")
_MAPPABLE = (*FIELDS, "deleted", "session_table", "session_user", "user_name", "user_email")

# Names are compared in lower case, without separators. The first that a table has wins.
_TABLES = ("note", "notes", "memo", "memos")
_SESSION_WORDS = ("session", "conversation", "chat", "thread", "notebook", "folder")
USUAL_NAMES = {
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
_OPEN_WEBUI_PATH = ("content", "md")
_JSON_PATHS = (_OPEN_WEBUI_PATH, ("content",), ("body",), ("text",), ("markdown",), ("md",))
_ROWS_SAMPLED = 200
_NAMES_SHOWN = 30


class ColumnPath(NamedTuple):
    """Where a field's value lies: in a column, or at a path in the JSON that the column holds."""

    column: str
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        return ".".join((self.column, *self.path))

    def value_in(self, row: SourceRecord) -> Any:
        """The column's value or, with a path, what its JSON has there."""
        if not self.path:
            return row[self.column]
        value = at_path(parse(row[self.column]), self.path)
        return None if value is MISSING else value


Fields = dict[str, ColumnPath]
"""Where each field of a note lies, by the field's name."""


def normalize_name(name: str) -> str:
    """A name in lower case and without separators, so that `sessionId` equals `session_id`."""
    return re.sub(r"[\W_]", "", name).lower()


def first_named(names: Iterable[str], wanted: str) -> str | None:
    """The first of the space-separated `wanted` that is among `names`, spelled as it is in `names`."""
    by_normal_form = {normalize_name(name): name for name in names}
    for name in wanted.split():
        if name in by_normal_form:
            return by_normal_form[name]
    return None


def find_table(source: SourceDb, asked: str | None) -> SourceTable | None:
    """The table or view that was asked for, as `NAME` or `SCHEMA.NAME`. By default, the one named for notes."""
    if asked is None:
        found = [name for name in source.tables() if normalize_name(name) in _TABLES]
        if len(found) > 1:
            raise not_understood(
                f"The notes could be in {quote_names(found, ' or ')}.", "Choose one with --table."
            )
        return SourceTable(found[0]) if found else None
    if name := _match_ignoring_case(source.tables(views=True), asked):
        return SourceTable(name)
    schema, _, name_in_schema = asked.partition(".")
    if not name_in_schema or source.dialect == "sqlite":
        return None
    name = _match_ignoring_case(source.tables(schema, views=True), name_in_schema)
    if not name:
        return None
    if schema == source.connection.dialect.default_schema_name:
        return SourceTable(name)
    return SourceTable(name, schema)


def find_prefixed_table(source: SourceDb) -> SourceTable | None:
    """The table with a name such as Django's `APP_note`, if there is just one and it has a foreign key."""
    found = [SourceTable(name) for name in source.tables() if re.search("_(note|memo)$", name)]
    return found[0] if len(found) == 1 and source.references(found[0]) else None


def no_table(source: SourceDb, asked: str | None) -> CarrelError:
    """The error for a notes table that was not found."""
    missing = "notes table" if asked is None else f"table {quoted(asked)}"
    tables = source.tables()
    present = f"The tables are {quote_names(tables)}." if tables else "The database is empty."
    return not_understood(
        f"There is no {missing}. {present}", "Name the table with --table, or check --from."
    )


def find_fields(source: SourceDb, table: SourceTable, overrides: Mapping[str, str]) -> Fields:
    """Find the column of each field that the table has. An empty override leaves its field out.

    The session and the user are included only if they are overridden. Otherwise `relations.py` finds them.
    """
    columns = source.columns(table)
    fields: Fields = {}
    for name, asked in overrides.items():
        if asked and name in FIELDS:
            fields[name] = resolve_override(source, table, name, asked)
    if "content" not in fields:
        fields["content"] = _find_content(source, table, _unused(columns, fields))
    for name, usual_names in USUAL_NAMES.items():
        if name in overrides or name in ("session", "user"):
            continue
        if column := first_named(_unused(columns, fields), usual_names):
            fields[name] = ColumnPath(column)
    if "id" not in fields and "id" not in overrides:
        primary_key = source.primary_key(table)
        if len(primary_key) == 1:
            fields["id"] = ColumnPath(primary_key[0])
    return fields


def whole_columns(fields: Fields) -> set[str]:
    """The columns that hold a field as a whole, and not just somewhere in their JSON."""
    return {field.column for field in fields.values() if not field.path}


def check_field_names(overrides: Mapping[str, str]) -> None:
    """Refuse a `--map` whose field does not exist."""
    for name in overrides:
        if name not in _MAPPABLE:
            raise CarrelError(
                "invalid_argument",
                f"There is no field {quoted(name)}.",
                f"Use --map FIELD=COLUMN, where FIELD is one of {', '.join(_MAPPABLE)}.",
            )


def described(fields: Fields) -> dict[str, str | None]:
    """Each field's column as text, for the report. It is None for a field that the table lacks."""
    return {name: str(fields[name]) if name in fields else None for name in FIELDS}


def _unused(columns: Mapping[str, ColumnKind], fields: Fields) -> dict[str, ColumnKind]:
    taken = whole_columns(fields)
    return {name: kind for name, kind in columns.items() if name not in taken}


def resolve_override(source: SourceDb, table: SourceTable, field: str, asked: str) -> ColumnPath:
    """The column, or the path into a column's JSON, that `--map field=asked` names."""
    columns = source.columns(table)
    if column := _match_ignoring_case(columns, asked):
        return ColumnPath(column)
    asked_column, *path = asked.split(".")
    column = _match_ignoring_case(columns, asked_column)
    if not column:
        raise not_understood(
            f"The table {quoted(str(table))} has no column {quoted(asked_column)}. It has {quote_names(columns)}.",
            f"Correct --map {field}=COLUMN.",
        )
    has_rows = False
    with closing(source.rows(table, [column])) as rows:
        for (value,) in rows:
            if at_path(parse(value), path) is not MISSING:
                return ColumnPath(column, tuple(path))
            has_rows = True
    if has_rows:
        raise not_understood(
            f"No row has JSON with a value at {quoted(asked)}.", f"Correct --map {field}=COLUMN.KEY."
        )
    return ColumnPath(column, tuple(path))


def _find_content(source: SourceDb, table: SourceTable, columns: Mapping[str, ColumnKind]) -> ColumnPath:
    textual = [name for name in columns if columns[name] != "number"]
    found = [ColumnPath(name) for name in textual if _CONTENT.fullmatch(normalize_name(name))]
    json_columns = [name for name in columns if normalize_name(name) in _JSON_COLUMNS]
    is_only_candidate = not found and len(json_columns) == 1
    for column in json_columns:
        found += _json_paths_with_text(source, table, column, is_only_candidate)
    if len(found) == 1:
        return found[0]
    if found:
        raise not_understood(
            f"The content could be in {quote_names(map(str, found), ' or ')}.",
            f"Choose one, as in --map content={found[0]}.",
        )
    raise not_understood(
        f"No column of {quoted(str(table))} looks like the content. It has {quote_names(columns)}.",
        "Name it with --map content=COLUMN, or --map content=COLUMN.KEY for a value inside JSON.",
    )


def _json_paths_with_text(
    source: SourceDb, table: SourceTable, column: str, is_only_candidate: bool
) -> list[ColumnPath]:
    """The usual places in a JSON column at which its first rows have text."""
    found = set[tuple[str, ...]]()
    has_documents = False
    with closing(source.rows(table, [column])) as rows:
        documents = filter(None, (parse(value) for (value,) in rows))
        for document in itertools.islice(documents, _ROWS_SAMPLED):
            found |= {path for path in _JSON_PATHS if isinstance(at_path(document, path), str)}
            has_documents = True
    if is_only_candidate and not has_documents:  # there is no text to miss
        return [ColumnPath(column, _OPEN_WEBUI_PATH)]
    return [ColumnPath(column, path) for path in _JSON_PATHS if path in found]


def _match_ignoring_case(names: Iterable[str], asked: str) -> str | None:
    """The name as it is given, or the only one that differs from it in case."""
    alike = [name for name in names if name.lower() == asked.lower()]
    if asked in alike:
        return asked
    return alike[0] if len(alike) == 1 else None


def quote_names(names: Iterable[str], between: str = ", ") -> str:
    """Names for a message: each in quotes, and a long list cut short."""
    words = [quoted(name) for name in names]
    if len(words) > _NAMES_SHOWN:
        words = [*words[:_NAMES_SHOWN], "more"]
    return between.join(words)


def not_understood(detail: str, hint: str) -> CarrelError:
    """The error that stops a run with a question for the admin. The hint names the flag that answers it."""
    return CarrelError("source_not_understood", detail, hint)
