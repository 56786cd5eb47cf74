"""Looking for signs that the source knows who owns rows for which no owner was found.

Such rows would go to `admin`. If another table points to them, or one of their own columns points to a team or
the like, the migration stops and asks instead. The callers are `notes/ownerless.py` and `cases/source_owners.py`.
"""

import itertools
import re
from collections.abc import Collection, Iterator
from contextlib import closing, nullcontext
from dataclasses import dataclass, field

from sqlalchemy.exc import DBAPIError

from carrel.legacy.source import relations
from carrel.legacy.source.column_mapping import USUAL_NAMES, first_named, normalize_name
from carrel.legacy.source.database import SourceDb, SourceTable
from carrel.legacy.source.relations import USER
from carrel.legacy.source.values import canonical_id, id_of, is_distinctive

_ROWS_SAMPLED = 1000
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+")
_CONTENT_TABLE = re.compile(
    "(message|tag|label|attachment|resource|file|image|revision|version|embedding|chunk|alarm|reminder"
    "|link|relation|comment|reaction|log|event)s?|histor(y|ies)|categor(y|ies)|fts|search|normalized"
)
_CONTENT_COLUMN = re.compile(
    "id|title|description|summary|content|body|text|filename|path|url|size|hash|position|order"
    "|(mime|content)?type|(created|updated|deleted)(at|on)?|.*(time|timestamp|date)"
)
_ANY_OBJECT = ("object", "item", "resource", "entity", "target", "record")


@dataclass
class OwnerlessRows:
    """The rows of one table that would go to the default owner."""

    table: SourceTable | None
    """None for sessions that have no table."""
    called: Collection[str]
    """What other tables might call one of them: `note`, if their column is `note_id`."""
    ids: set[str] = field(default_factory=set)
    """Each value by which another table might point to one of them, in its canonical form."""


def table_that_points_to(
    source: SourceDb, rows: OwnerlessRows, understood: Collection[SourceTable]
) -> SourceTable | None:
    """A table, such as a join table, that has a row for one of these and might name a person in it."""
    if not rows.ids:
        return None
    schema = next(iter(understood)).schema
    for name in source.tables(schema):
        table = SourceTable(name, schema)
        if table not in understood and _might_say_whose(source, table, rows, understood):
            return table
    return None


def possible_owner_columns(source: SourceDb, table: SourceTable, taken: Collection[str]) -> list[str]:
    """The columns that name a person, or point to a table that might hold people, such as teams."""
    likely = relations.possible_users(source, table, taken)
    found = []
    for column in source.columns(table):
        if column in taken or relations.names_a_non_owner(column):
            continue
        referred = relations.leads_to(source, table, column)
        is_unknown = referred is not None and referred != table and _might_hold_people(referred)
        if is_unknown or column in likely or relations.names_a_person(column):
            found.append(column)
    return found


def key_columns(source: SourceDb, table: SourceTable) -> list[str]:
    """The columns to which another table might point."""
    named = [
        column for column in source.columns(table) if normalize_name(column) in USUAL_NAMES["id"].split()
    ]
    return [*source.primary_key(table), *named]


def _might_say_whose(
    source: SourceDb, table: SourceTable, rows: OwnerlessRows, understood: Collection[SourceTable]
) -> bool:
    """Whether the table has a column that points to one of the rows, and another that might name a person.

    A table that cannot be read counts if its definition shows that it points to such rows.
    """
    links: list[str] = []
    # On PostgreSQL a failed statement would end the whole transaction.
    savepoint = source.connection.begin_nested if source.dialect == "postgresql" else nullcontext
    try:
        with savepoint():
            columns = list(source.columns(table))
            person_columns = [
                column for column in columns if _might_name_a_person(source, table, column, understood)
            ]
            if not person_columns:
                return False
            links = [column for column in columns if _points_to(source, table, column, rows)]
            pointers = itertools.chain(
                (column for column in links if _has_one_of(source, table, column, rows.ids)),
                _columns_with_their_ids(source, table, rows.ids),
            )
            return any(person_columns != [column] for column in pointers)
    except DBAPIError:
        return bool(links)


def _might_name_a_person(
    source: SourceDb, table: SourceTable, column: str, understood: Collection[SourceTable]
) -> bool:
    referred = relations.leads_to(source, table, column)
    if referred in understood or referred == table or relations.names_a_non_owner(column):
        return False
    if first_named([column], f"email login {USUAL_NAMES['user']}") or USER.rank(relations.stem_of(column)):
        return True
    if referred is not None:
        return _might_hold_people(referred)
    return not _is_content(table) and not _CONTENT_COLUMN.fullmatch(normalize_name(column))


def _points_to(source: SourceDb, table: SourceTable, column: str, rows: OwnerlessRows) -> bool:
    """Whether the column's foreign key or its name shows that it points to such rows."""
    if declared := source.references(table).get(column):
        return rows.table is not None and normalize_name(declared.table.name) == normalize_name(
            rows.table.name
        )
    return relations.stem_of(column).endswith((*rows.called, *_ANY_OBJECT))


def _has_one_of(source: SourceDb, table: SourceTable, column: str, ids: set[str]) -> bool:
    with closing(source.rows(table, [column])) as rows:
        return any(canonical_id(id_of(value)) in ids for (value,) in rows)


def _columns_with_their_ids(source: SourceDb, table: SourceTable, ids: set[str]) -> Iterator[str]:
    """The columns of any name that hold one of these ids in the table's first rows."""
    columns = list(source.columns(table))
    found = set[str]()
    with closing(source.rows(table, columns)) as rows:
        for row in itertools.islice(rows, _ROWS_SAMPLED):
            for column, value in zip(columns, row, strict=True):
                legacy_id = canonical_id(id_of(value))
                if legacy_id in ids and is_distinctive(legacy_id):
                    found.add(column)
    yield from found


def _might_hold_people(table: SourceTable) -> bool:
    return relations.may_hold_people(table) and not _is_content(table)


def _is_content(table: SourceTable) -> bool:
    """Whether its name shows that it holds things such as messages or tags."""
    words = [word.lower() for word in _WORD.findall(table.name)]
    return not USER.rank(table.name) and any(_CONTENT_TABLE.fullmatch(word) for word in words)
