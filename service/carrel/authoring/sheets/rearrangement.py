"""Works out, from their values alone, which of a sheet's old rows and columns the new ones are."""

from collections import defaultdict
from collections.abc import Sequence

from carrel.authoring.sheets.tables import is_total
from carrel.authoring.sheets.values import Cell, Rows
from carrel.documents.formats.sheets.references import Area

_Key = tuple[Cell, ...] | frozenset[Cell]


class Axis:
    """The rows, or the columns. `sources` has the old number for each new one that is not fresh."""

    def __init__(self, sources: dict[int, int], old_filled: set[int], new_filled: set[int]) -> None:
        self.sources = sources
        self.targets = {old: new for new, old in sources.items()}
        self.fresh = new_filled - sources.keys()
        self.disturbed = {old for old in old_filled if self.targets.get(old) != old}
        """The old ones that have moved or gone."""
        self._old_filled = old_filled

    def had(self, old: int) -> bool:
        """Whether an old one had any value."""
        return old in self._old_filled

    def stays(self, first: int, last: int) -> bool:
        """Whether all in a range are where they were."""
        return not any(first <= old <= last for old in self.disturbed)

    def holds_the_same(self, first: int, last: int) -> bool:
        """Whether a range has all that it had, in any order, and no other that was there before."""
        for old in self.disturbed:
            is_inside = first <= old <= last
            if old in self.targets and is_inside != (first <= self.targets[old] <= last):
                return False
            if old not in self.targets and is_inside and last <= max(self._old_filled):
                return False
        return True

    def stretched(self, first: int, last: int) -> tuple[int, int] | None:
        """Where a range is now, with the fresh ones in and next to it. None if it is gone, or others are in it."""
        members = {new for new, old in self.sources.items() if first <= old <= last}
        if not members:
            return None
        start = min(members)
        end = max(members)
        while start - 1 in self.fresh:
            start -= 1
        while end + 1 in self.fresh:
            end += 1
        if any(start <= new <= end for new in self.sources.keys() - members):
            return None
        return start, end


class Rearrangement:
    """Both grids start at A1 and are of one width. `header` is the number of the old header's row."""

    def __init__(self, old: Rows, new: Rows, header: int) -> None:
        old_columns = list(zip(*old[header:], strict=True))
        new_columns = list(zip(*new[header:], strict=True))
        sources: dict[int, int] = {}
        _pair(sources, old_columns, new_columns)
        _pair(sources, [frozenset(each) for each in old_columns], [frozenset(each) for each in new_columns])
        _pair(sources, [each[:1] for each in old_columns], [each[:1] for each in new_columns])
        self.columns = _axis(sources, old_columns, new_columns)

        shared = sorted(self.columns.sources.items())
        old_rows = [tuple(row[source] for _, source in shared) for row in old]
        new_rows = [tuple(row[target] for target, _ in shared) for row in new]
        sources = {}
        _pair(sources, old_rows, new_rows)
        _pair(sources, [each[:1] for each in old_rows], [each[:1] for each in new_rows])
        self.rows = _axis(sources, old, new)
        self.fresh_totals = [row for row in self.rows.fresh if is_total(new[row])]

    @property
    def moves_cells(self) -> bool:
        return bool(self.rows.disturbed or self.columns.disturbed)

    def leaves(self, area: Area) -> bool:
        """Whether each cell of an area is where it was."""
        return self.rows.stays(area.top, area.bottom) and self.columns.stays(area.left, area.right)

    def keeps_together(self, area: Area) -> bool:
        """Whether an area has the same cells as before, with its rows in any order."""
        return self.rows.holds_the_same(area.top, area.bottom) and self.columns.stays(area.left, area.right)


def is_filled(cells: Sequence[Cell]) -> bool:
    return any(cell is not None for cell in cells)


def _pair(sources: dict[int, int], old: Sequence[_Key], new: Sequence[_Key]) -> None:
    """Add the pairs that have equal keys: first those in the same place, and then the others in their order."""
    empty = ((None,) * len(old[0]), frozenset([None])) if old else ()
    taken = set(sources.values())
    for index, (old_key, new_key) in enumerate(zip(old, new, strict=False)):
        if old_key == new_key and old_key not in empty and index not in sources and index not in taken:
            sources[index] = index
            taken.add(index)
    waiting = defaultdict(list)
    for index in reversed(range(len(old))):
        if index not in taken and old[index] not in empty:
            waiting[old[index]].append(index)
    for index, key in enumerate(new):
        if index not in sources and waiting.get(key):
            sources[index] = waiting[key].pop()


def _axis(sources: dict[int, int], old: Sequence[Sequence[Cell]], new: Sequence[Sequence[Cell]]) -> Axis:
    """One that matches no other is the old one in its place, with other values, if that is left over too."""
    old_filled = {index for index, cells in enumerate(old) if is_filled(cells)}
    new_filled = {index for index, cells in enumerate(new) if is_filled(cells)}
    sources = {target: source for target, source in sources.items() if source in old_filled}
    for index in (old_filled - set(sources.values())) & (new_filled - sources.keys()):
        sources[index] = index
    return Axis(sources, old_filled, new_filled)
