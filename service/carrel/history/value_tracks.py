"""Tracks: the values that one property of a file has had, and which of the changes to it still stand.

Each `TrackedFile` has three: its place, its content, and whether it exists. An ordinary change is an *original*.
An undo makes nothing new: it turns originals off, and the undo of an undo turns them on again.

    change           value   effect        standing afterwards
    1  edit          B       original      1
    2  edit          C       original      1, 2
    3  undo of 2     B       turns 2 off   1
    4  undo of 3     C       turns 2 on    1, 2

That is how an undo knows that a change has been taken back already, however that came about.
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
        """Whether any of what it did is still in force."""
        standing = self.track.standing
        if self.is_original:
            return self in standing
        return not self.turned_on.isdisjoint(standing) or not self.turned_off.issubset(standing)


class Track(Generic[V]):
    """The revisions of one property of one file, oldest first."""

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
        """The value just after a change."""
        return self._revisions[self._count_up_to(change_id) - 1].value

    def revisions_after(self, change_id: int) -> list[Revision[V]]:
        return self._revisions[self._count_up_to(change_id) :]

    def add_original(self, change_id: int, value: V) -> Revision[V]:
        """Add an ordinary change."""
        revision = Revision(self, change_id, value)
        revision.turned_on.add(revision)
        return self._append(revision)

    def has_had(self, value: V) -> bool:
        return value in self._last_position_of

    def originals_since(self, value: V) -> list[Revision[V]]:
        """The originals that have come since the track last had a value, and still stand."""
        return [revision for revision in self._since_it_had(value) if revision in self.standing]

    def add_return(self, change_id: int, value: V) -> Revision[V]:
        """Go back to a value that it `has_had`: what stood then stands again."""
        return self.add_reversal(change_id, value, self._since_it_had(value))

    def add_undo(self, change_id: int, value: V, named: list[Revision[V]]) -> Revision[V]:
        """Reverse the named revisions. If that gives an earlier value, the originals since then were replaced."""
        replaced = self.originals_since(value) if self.has_had(value) else []
        return self.add_reversal(change_id, value, [*named, *replaced])

    def add_reversal(self, change_id: int, value: V, revisions: Iterable[Revision[V]]) -> Revision[V]:
        """Reverse just these revisions, and keep the others. Where two disagree, the first counts."""
        return self._append(self._reversal(change_id, value, revisions))

    def add_unseen_reversal(self, change_id: int, revisions: Iterable[Revision[V]]) -> Revision[V]:
        """Reverse revisions with no new value to show for it, as when the file goes at the same time."""
        revision = self._reversal(change_id, self.value, revisions)
        return self._append(revision, can_be_returned_to=False)

    def _since_it_had(self, value: V) -> list[Revision[V]]:
        return self._revisions[self._last_position_of[value] + 1 :]

    def _count_up_to(self, change_id: int) -> int:
        return bisect_right(self._revisions, change_id, key=attrgetter("change_id"))

    def _reversal(self, change_id: int, value: V, revisions: Iterable[Revision[V]]) -> Revision[V]:
        """A revision that sets each original as it was before the first of `revisions` that touched it."""
        was_on: dict[Revision[V], bool] = {}
        for revision in revisions:
            for original in revision.turned_on:
                was_on.setdefault(original, False)
            for original in revision.turned_off:
                was_on.setdefault(original, True)
        reversal = Revision(self, change_id, value)
        for original, is_wanted in was_on.items():
            if is_wanted and original not in self.standing:
                reversal.turned_on.add(original)
            elif not is_wanted and original in self.standing:
                reversal.turned_off.add(original)
        return reversal

    def _append(self, revision: Revision[V], *, can_be_returned_to: bool = True) -> Revision[V]:
        self.standing -= revision.turned_off
        self.standing |= revision.turned_on
        if can_be_returned_to:
            self._last_position_of[revision.value] = len(self._revisions)
        self._revisions.append(revision)
        return revision
