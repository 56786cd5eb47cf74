"""Following a path forward: where what was there at some change is now."""

import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter
from typing import Literal, NamedTuple

from sqlalchemy import and_, or_

from carrel.db.schema import changes
from carrel.workspaces.change_log import IS_MOVE, NEWEST, ChangeLog, renamed, with_ancestors

RESTORE = "restore"


class _Event(NamedTuple):
    id: int
    what: Literal["moved", "deleted", "replaced", "returned", "rolled back"]
    place: str = ""
    destination: str = ""
    about: int | None = None
    """For a return, the delete that it took back, if known. For a roll-back, the change that it went back to."""


class Whereabouts(NamedTuple):
    path: str
    removed_by: tuple[_Event, ...] = ()
    """One for each of the path's last names that no longer exists, the file's own first."""

    @property
    def deleted(self) -> bool:
        """Not so if a move replaced it, which is how many programs save a file."""
        return bool(self.removed_by) and self.removed_by[0].what == "deleted"


class Timeline:
    """The moves, deletes and restores since some change, to which an undo adds its own as it is planned."""

    def __init__(self, log: ChangeLog, since: int) -> None:
        self._leavings = defaultdict[str, list[_Event]](list)
        self._returns = defaultdict[str, list[_Event]](list)
        self._roll_backs: dict[int, tuple[_Event, int]] = {}
        """Each with its last change."""
        self._planned = NEWEST
        restored = and_(
            changes.c.action == RESTORE, changes.c.old_kind.is_(None) | (changes.c.kind == "directory")
        )
        wanted = or_(
            and_(IS_MOVE, changes.c.source.is_not(None)),
            and_(changes.c.move.is_(None), changes.c.kind.is_(None) | restored),
        )
        for row in log.after(since, wanted):
            path = os.fsdecode(row.path)
            if row.move:
                self._add(_Event(row.id, "moved", os.fsdecode(row.source), path))
                if row.old_kind:
                    self._add(_Event(row.id, "replaced", path))
            else:
                self._add(_Event(row.id, "returned" if row.kind else "deleted", path, about=row.revives))
            if row.back_to is not None:
                self._roll_backs[row.batch] = _Event(row.batch, "rolled back", about=row.back_to), row.id

    def plan_move(self, source: str, destination: str) -> None:
        self._add(_Event(self._next_planned(), "moved", source, destination))

    def plan_delete(self, path: str) -> None:
        self._add(_Event(self._next_planned(), "deleted", path))

    def plan_return(self, path: str, revives: int | None) -> None:
        self._add(_Event(self._next_planned(), "returned", path, about=revives))

    def trace(self, path: str, since: int) -> Whereabouts:
        """Where the thing is that was at `path` just after the change `since`.

        Once deleted, it stays where it was in its folder, and another thing of its name does not take it along.
        """
        trail = [(since, Whereabouts(path))]
        while event := min(self._next_events(*trail[-1], trail[0][0]), key=attrgetter("id"), default=None):
            now = trail[-1][1]
            if event.what == "rolled back":  # its rows are deletes and returns, even for what had only moved
                then = next(where for at, where in reversed(trail) if at <= (event.about or 0))
                trail.append((self._roll_backs[event.id][1], then))
            else:
                trail.append((event.id, _after(event, now)))
        return trail[-1][1]

    def follow(self, path: str, since: int) -> str:
        return self.trace(path, since).path

    def follow_place(self, path: str, since: int) -> str:
        """Where that name in that folder is now, whatever has become of what had it."""
        folder, _, name = path.rpartition("/")
        return f"{self.follow(folder, since)}/{name}" if folder else name

    def _next_events(self, since: int, now: Whereabouts, start: int) -> Iterator[_Event]:
        """The first that concerns it: of the roll-backs, and at its own path and each of its folders."""
        for event, _ in self._roll_backs.values():
            if event.id > since and (event.about or 0) >= start:
                yield event
                break
        for height, place in enumerate(reversed(with_ancestors(now.path))):
            if height >= len(now.removed_by):
                yield from _later(self._leavings.get(place, []), since)[:1]
            else:
                returns = _later(self._returns.get(place, []), since)
                yield from [each for each in returns if each.about in (None, now.removed_by[height].id)][:1]

    def _add(self, event: _Event) -> None:
        (self._returns if event.what == "returned" else self._leavings)[event.place].append(event)

    def _next_planned(self) -> int:
        self._planned += 1
        return self._planned


def _later(events: list[_Event], since: int) -> list[_Event]:
    return events[bisect_right(events, since, key=attrgetter("id")) :]


def _after(event: _Event, now: Whereabouts) -> Whereabouts:
    if event.what == "moved":
        return now._replace(path=renamed(now.path, event.place, event.destination))
    height = now.path.count("/") - event.place.count("/")
    if event.what == "returned":
        return now._replace(removed_by=now.removed_by[:height])
    return now._replace(removed_by=now.removed_by + (event,) * (height + 1 - len(now.removed_by)))
