"""Following a path forward: where what was there at some change is now."""

import os
from bisect import bisect_right
from collections import defaultdict
from operator import itemgetter

from sqlalchemy import and_, or_

from carrel.db.schema import changes
from carrel.workspaces.change_log import IS_MOVE, NEWEST, ChangeLog, renamed, with_ancestors

RESTORE = "restore"


class Timeline:
    """The moves, deletes and restores since some change, to which an undo adds its own as it is planned."""

    def __init__(self, log: ChangeLog, since: int) -> None:
        self._left = defaultdict[str, list[tuple[int, str | None]]](list)
        """When something left a path, and where to. None: it was deleted."""
        self._returned = defaultdict[str, list[tuple[int, str | None]]](list)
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
                self._left[os.fsdecode(row.source)].append((row.id, path))
            if row.kind is None or (row.move and row.old_kind):
                self._left[path].append((row.id, None))
            elif not row.move:
                self._returned[path].append((row.id, None))

    def plan_leaving(self, path: str, destination: str | None = None) -> None:
        self._planned += 1
        self._left[path].append((self._planned, destination))

    def plan_returning(self, path: str) -> None:
        self._planned += 1
        self._returned[path].append((self._planned, None))

    def follow(self, path: str, since: int) -> str:
        return self.trace(path, since)[0]

    def trace(self, path: str, since: int) -> tuple[str, bool]:
        """Where the thing is that was at `path` just after the change `since`, and whether it has been deleted.

        Once deleted, it stays where it was in its folder, and another thing of its name does not take it along.
        """
        gone = 0  # how many of the path's last names stand for what was deleted
        while True:
            places = with_ancestors(path)
            present = len(places) - gone
            found = [
                (*events[at], place, depth)
                for depth, place in enumerate(places)
                if (events := (self._left if depth < present else self._returned).get(place))
                and (at := bisect_right(events, since, key=itemgetter(0))) < len(events)
            ]
            if not found:
                return path, gone > 0
            since, destination, place, depth = min(found, key=itemgetter(0))
            if depth >= present:
                gone = len(places) - depth - 1
            elif destination is None:
                gone = len(places) - depth
            else:
                path = renamed(path, place, destination)

    def follow_place(self, path: str, since: int) -> str:
        """Where that name in that folder is now, whatever has become of what had it."""
        folder, _, name = path.rpartition("/")
        return f"{self.follow(folder, since)}/{name}" if folder else name
