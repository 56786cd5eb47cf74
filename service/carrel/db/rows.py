"""Reading a query's result as typed rows.

A row type is a `NamedTuple` whose fields are named as the query's columns. Declare it beside the query.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import ColumnElement, FromClause, Result

RowType = TypeVar("RowType", bound=NamedTuple)


def columns_for(row_type: type[NamedTuple], table: FromClause) -> list[ColumnElement[Any]]:
    """The columns of a table that fill a row type."""
    return [table.c[name] for name in row_type._fields]


def each_row(row_type: type[RowType], result: Result[*tuple[Any, ...]]) -> Iterator[RowType]:
    """The rows one at a time, while the connection is open. Columns that the type lacks are left out."""
    return map(row_type._make, result.columns(*row_type._fields))


def all_rows(row_type: type[RowType], result: Result[*tuple[Any, ...]]) -> list[RowType]:
    return list(each_row(row_type, result))


def first_row(row_type: type[RowType], result: Result[*tuple[Any, ...]]) -> RowType | None:
    row = result.columns(*row_type._fields).first()
    if row is None:
        return None
    return row_type._make(row)


def one_row(row_type: type[RowType], result: Result[*tuple[Any, ...]]) -> RowType:
    """The row of a statement that is sure to give exactly one."""
    return row_type._make(result.columns(*row_type._fields).one())


def row_from(row_type: type[RowType], columns: Mapping[str, Any]) -> RowType:
    """A row from its columns by name. Columns that the type lacks are left out."""
    return row_type._make(columns[name] for name in row_type._fields)
