"""The one shape of a paged list."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sqlalchemy import Connection, Select, func
from typing_extensions import TypedDict

Item = TypeVar("Item")


class Page(TypedDict, Generic[Item]):
    items: list[Item]
    total: int
    page: int
    page_size: int
    has_more: bool


@dataclass(frozen=True)
class Paging:
    page: int = 1
    page_size: int = 50

    @property
    def offset(self) -> int:
        return (self.page - 1) * self.page_size

    def of(self, items: list[Item], total: int) -> Page[Item]:
        more = self.offset + self.page_size < total
        return Page(items=items, total=total, page=self.page, page_size=self.page_size, has_more=more)

    def cut(self, items: Sequence[Item]) -> Page[Item]:
        """This page of a whole list."""
        return self.of(list(items[self.offset : self.offset + self.page_size]), len(items))

    def fetch(
        self,
        connection: Connection,
        query: Select[*tuple[Any, ...]],
        shape: Callable[[Any], Item],
        total: int | None = None,
    ) -> Page[Item]:
        """This page of an ordered query. Pass `total` if there is a cheaper way to it than counting."""
        if total is None:
            count = query.with_only_columns(func.count(), maintain_column_froms=True).order_by(None)
            total = connection.execute(count).scalar_one()
        rows = connection.execute(query.limit(self.page_size).offset(self.offset))
        return self.of([shape(row) for row in rows], total)
