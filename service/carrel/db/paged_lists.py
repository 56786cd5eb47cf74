"""Lists that callers get a page at a time: `Paging` says which page is wanted, and `Page` is the answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, Result, Select, func
from typing_extensions import TypedDict

from carrel.db.rows import RowType, each_row

Item = TypeVar("Item")


# A docstring here would appear in the OpenAPI document, for every list.
class Page(TypedDict, Generic[Item]):
    items: list[Item]
    total: int
    page: int
    page_size: int
    has_more: bool


@dataclass(frozen=True)
class Paging:
    """Which page of a list is wanted, counted from 1, and how long a page is."""

    page: int = 1
    page_size: int = 50

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.page_size

    def of(self, items: list[Item], total: int) -> Page[Item]:
        """Wrap the items of this page. `total` is the length of the whole list."""
        has_more = self.offset + self.page_size < total
        return Page(items=items, total=total, page=self.page, page_size=self.page_size, has_more=has_more)

    def cut(self, items: Sequence[Item]) -> Page[Item]:
        """Cut this page out of a whole list."""
        return self.of(list(items[self.offset : self.offset + self.page_size]), len(items))

    def fetch(
        self,
        connection: Connection,
        query: Select[*tuple[Any, ...]],
        shape: Callable[[Any], Item],
        total: int | None = None,
    ) -> Page[Item]:
        """Fetch this page of an ordered query. `shape` turns each of SQLAlchemy's rows into an item.

        Pass `total` if there is a cheaper way to it than counting.
        """
        if total is None:
            total = _count_rows(connection, query)
        return self.of([shape(row) for row in self._execute(connection, query)], total)

    def fetch_rows(
        self,
        connection: Connection,
        query: Select[*tuple[Any, ...]],
        row_type: type[RowType],
        shape: Callable[[RowType], Item],
    ) -> Page[Item]:
        """Fetch this page as `fetch` does, but give `shape` typed rows."""
        total = _count_rows(connection, query)
        rows = each_row(row_type, self._execute(connection, query))
        return self.of([shape(row) for row in rows], total)

    def _execute(self, connection: Connection, query: Select[*tuple[Any, ...]]) -> Result[*tuple[Any, ...]]:
        return connection.execute(query.limit(self.page_size).offset(self.offset))


def _count_rows(connection: Connection, query: Select[*tuple[Any, ...]]) -> int:
    count = query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)
    return connection.execute(count).scalar_one()
