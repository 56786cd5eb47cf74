"""Saying whose later work keeps a change from being taken back."""

from collections.abc import Collection, Iterable

from typing_extensions import TypedDict

from carrel.change.change_log import ChangeLog
from carrel.errors import CarrelError, quoted
from carrel.files.states import same, state_at
from carrel.history.lineage import Lineage
from carrel.history.revert_rules import Obstacle
from carrel.jail import Jail

_MOST_PATHS = 200
_MOST_IN_DETAIL = 10


class Conflict(TypedDict):
    path: str
    change_id: int | None
    """Their last change to it. None for another program's that is not in the history yet."""
    user: str | None
    session_id: str | None


def later_changes(
    jail: Jail, log: ChangeLog, obstacles: Iterable[Obstacle], own: Collection[int]
) -> CarrelError:
    """`own` are the changes to be taken back."""
    paths: dict[str, int] = {}
    for obstacle in obstacles:
        paths.setdefault(obstacle.path, obstacle.since)
    by_path = {path: _authors(jail, log, path, paths[path], own) for path in sorted(paths)[:_MOST_PATHS]}
    named = [
        f"{quoted(path)} by {', and by '.join(map(_who, found[:3]))}"
        for path, found in list(by_path.items())[:_MOST_IN_DETAIL]
    ]
    more = f"; and {len(paths) - len(named)} more" if len(paths) > len(named) else ""
    return CarrelError(
        "later_changes",
        f"Later changes are in the way: {'; '.join(named)}{more}. Nothing was changed.",
        "Take back those that have a change_id first. Or pass force=true to replace them all, which history "
        "keeps. Taking back a whole change or a session's work over HTTP also takes skip_conflicts=true, "
        "which leaves them alone.",
        for_programs=True,
        conflicts=[conflict for found in by_path.values() for conflict in found],
        total_paths=len(paths),
    )


def changed_since_review() -> CarrelError:
    return CarrelError(
        "version_conflict",
        "The files have changed since you looked, so nothing was done.",
        "Look at what it would do now.",
    )


def _authors(jail: Jail, log: ChangeLog, path: str, since: int, own: Collection[int]) -> list[Conflict]:
    """The latest first."""
    found = state_at(jail, path)
    authors: dict[tuple[str | None, str | None], int | None] = {}
    shown = log.within(jail.scope)
    for row in shown.after(since, Lineage(shown, path, found.kind if found else None).rows()):
        if row.id not in own:
            authors.pop((row.user_name, row.session_id), None)
            authors[row.user_name, row.session_id] = row.id
    if not authors or not same(log.believed(path, found), found):
        authors.pop((None, None), None)
        authors[None, None] = None
    return [
        Conflict(path=path, change_id=change_id, user=user, session_id=session_id)
        for (user, session_id), change_id in reversed(authors.items())
    ]


def _who(conflict: Conflict) -> str:
    if conflict["user"] is None:
        return "another program"
    return f"{conflict['user']} in {conflict['session_id']}" if conflict["session_id"] else conflict["user"]
