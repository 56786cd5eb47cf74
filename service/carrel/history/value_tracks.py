"""The values that one side of a file has had, and which of the changes to it still stand.

A side is a file's place, its content, or whether it exists. An ordinary change is an *original*. An undo makes nothing
new: it turns originals off, and the undo of an undo turns them on again.
"""

from bisect import bisect_right
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Generic, TypeVar

V = TypeVar("V", bound=Hashable)


@dataclass(eq=False, slots=True)
class Revision(Generic[V]):
    """One value of a track, and what the change that brought it did to the originals."""

    track: "Track[V]"
    change_id: int
    value: V
    turned_on: set["Revision[V]"] = field(default_factory=set)
    """An original turns itself on."""
    turned_off: set["Revision[V]"] = field(default_factory=set)

    @property
    def is_original(self) -> bool:
        return self in self.turned_on

    @property
    def stands(self) -> bool:
        """Whether any of what it did is still so."""
        standing = self.track.standing
        if self.is_original:
            return self in standing
        return not self.turned_on.isdisjoint(standing) or not self.turned_off.issubset(standing)


class Track(Generic[V]):
    def __init__(self, first_value: V) -> None:
        self.standing: set[Revision[V]] = set()
        """The originals that are on."""
        self._revisions = [Revision(self, 0, first_value)]
        self._last_position_of = {first_value: 0}

    @property
    def last(self) -> Revision[V]:
        return self._revisions[-1]

    @property
    def value(self) -> V:
        return self.last.value

    def value_after(self, change_id: int) -> V:
        return self._revisions[self._count_up_to(change_id) - 1].value

    def revisions_after(self, change_id: int) -> list[Revision[V]]:
        return self._revisions[self._count_up_to(change_id) :]

    def add_original(self, change_id: int, value: V) -> Revision[V]:
        revision = Revision(self, change_id, value)
        revision.turned_on.add(revision)
        return self._append(revision)

    def has_had(self, value: V) -> bool:
        return value in self._last_position_of

    def originals_since(self, value: V) -> list[Revision[V]]:
        """Those that have come since it last had a value, and stand."""
        return [each for each in self._since_it_had(value) if each in self.standing]

    def add_return(self, change_id: int, value: V) -> Revision[V]:
        """Go back to a value that it `has_had`: what stood then stands again."""
        return self.add_reversal(change_id, value, self._since_it_had(value))

    def add_undo(self, change_id: int, value: V, named: list[Revision[V]]) -> Revision[V]:
        """Reverse the named revisions. If that gives an earlier value, the originals since then were replaced."""
        replaced = self.originals_since(value) if self.has_had(value) else []
        return self.add_reversal(change_id, value, [*named, *replaced])

    def add_reversal(self, change_id: int, value: V, of: Iterable[Revision[V]]) -> Revision[V]:
        """Reverse just these revisions, and keep the others. Where two disagree, the first counts."""
        return self._append(self._reversal(change_id, value, of))

    def add_unseen_reversal(self, change_id: int, of: Iterable[Revision[V]]) -> Revision[V]:
        """Reverse revisions with no new value to show for it, as when the file goes at the same time."""
        revision = self._reversal(change_id, self.value, of)
        return self._append(revision, can_be_returned_to=False)

    def _since_it_had(self, value: V) -> list[Revision[V]]:
        return self._revisions[self._last_position_of[value] + 1 :]

    def _count_up_to(self, change_id: int) -> int:
        return bisect_right(self._revisions, change_id, key=attrgetter("change_id"))

    def _reversal(self, change_id: int, value: V, of: Iterable[Revision[V]]) -> Revision[V]:
        was_on: dict[Revision[V], bool] = {}
        for each in of:
            for original in each.turned_on:
                was_on.setdefault(original, False)
            for original in each.turned_off:
                was_on.setdefault(original, True)
        revision = Revision(self, change_id, value)
        for original, is_wanted in was_on.items():
            if is_wanted and original not in self.standing:
                revision.turned_on.add(original)
            elif not is_wanted and original in self.standing:
                revision.turned_off.add(original)
        return revision

    def _append(self, revision: Revision[V], *, can_be_returned_to: bool = True) -> Revision[V]:
        self.standing -= revision.turned_off
        self.standing |= revision.turned_on
        if can_be_returned_to:
            self._last_position_of[revision.value] = len(self._revisions)
        self._revisions.append(revision)
        return revision
