"""The errors that refuse an undo because of later work. `later_changes` names each path, and who has changed it."""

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
_MOST_AUTHORS_IN_DETAIL = 3
_ANOTHER_PROGRAM = (None, None)  # as a user and a session


# One author whose later work on a path is in the way. A docstring here would become part of the OpenAPI schema.
class Conflict(TypedDict):
    path: str
    change_id: int | None
    """Their last change to it. None for another program's that is not in the history yet."""
    user: str | None
    session_id: str | None


def later_changes(
    jail: Jail, log: ChangeLog, obstacles: Iterable[Obstacle], own: Collection[int]
) -> CarrelError:
    """The error for an undo that has met these obstacles. `own` has the ids of the changes to be taken back."""
    since_by_path: dict[str, int] = {}
    for obstacle in obstacles:
        since_by_path.setdefault(obstacle.path, obstacle.since)
    paths = sorted(since_by_path)
    by_path = {path: _authors(jail, log, path, since_by_path[path], own) for path in paths[:_MOST_PATHS]}
    named = []
    for path in paths[:_MOST_IN_DETAIL]:
        authors = map(_author_name, by_path[path][:_MOST_AUTHORS_IN_DETAIL])
        named.append(f"{quoted(path)} by {', and by '.join(authors)}")
    more = f"; and {len(paths) - len(named)} more" if len(paths) > len(named) else ""
    return CarrelError(
        "later_changes",
        f"Later changes are in the way: {'; '.join(named)}{more}. Nothing was changed.",
        "Take back those that have a change_id first. Or pass force=true to replace them all, which history "
        "keeps. Taking back a whole change or a session's work over HTTP also takes skip_conflicts=true, "
        "which leaves them alone.",
        for_programs=True,
        conflicts=[conflict for conflicts in by_path.values() for conflict in conflicts],
        total_paths=len(paths),
    )


def changed_since_review() -> CarrelError:
    """The error for files that changed between a preview and the user's consent to it."""
    return CarrelError(
        "version_conflict",
        "The files have changed since you looked, so nothing was done.",
        "Look at what it would do now.",
    )


def _authors(jail: Jail, log: ChangeLog, path: str, since: int, own: Collection[int]) -> list[Conflict]:
    """Who has changed a path after the change `since`, the latest first."""
    found = state_at(jail, path)
    authors: dict[tuple[str | None, str | None], int | None] = {}
    visible_log = log.within(jail.scope)
    lineage = Lineage(visible_log, path, found.kind if found else None)
    for row in visible_log.after(since, lineage.rows()):
        if row.id not in own:
            authors.pop((row.user_name, row.session_id), None)  # so that it moves to the end
            authors[row.user_name, row.session_id] = row.id
    if not authors or not same(log.believed(path, found), found):
        authors.pop(_ANOTHER_PROGRAM, None)
        authors[_ANOTHER_PROGRAM] = None
    return [
        Conflict(path=path, change_id=change_id, user=user, session_id=session_id)
        for (user, session_id), change_id in reversed(authors.items())
    ]


def _author_name(conflict: Conflict) -> str:
    if conflict["user"] is None:
        return "another program"
    return f"{conflict['user']} in {conflict['session_id']}" if conflict["session_id"] else conflict["user"]
