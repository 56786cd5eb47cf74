"""Saying whose later work keeps a change from being taken back."""

from collections.abc import Collection, Mapping

from typing_extensions import TypedDict

from carrel.errors import CarrelError, quoted
from carrel.files.changing.states import State, same, state_at
from carrel.history.lineage import Lineage
from carrel.history.plan import Plan
from carrel.history.reverting import Past
from carrel.history.timeline import Timeline
from carrel.jail import Jail
from carrel.workspaces.change_log import ChangeLog, renamed

_MOST_PATHS = 200
_MOST_IN_DETAIL = 10


class Conflict(TypedDict):
    path: str
    change_id: int | None
    """Their last change to it. None for another program's that is not in the history yet."""
    user: str | None
    session_id: str | None


def is_taken_back(jail: Jail, timeline: Timeline, past: list[Past]) -> bool:
    """Whether all is as it was before several changes with moves among them.

    Taken one by one, each such move finds the undo of those before it in its way.
    """
    were: dict[str, State | None] = {}
    moves: list[tuple[str, str]] = []

    def at_first(path: str) -> str:
        for source, destination in reversed(moves):
            path = renamed(path, destination, source) if path.startswith(destination + "/") else path
        return path

    for change in past:
        were.setdefault(at_first(change.path), change.before)
        if change.source is not None:
            source = at_first(change.source)
            # No content tells one folder from another, so it must be the same one that has come back.
            by_name = source not in were and (change.after is None or change.after.kind == "directory")
            if by_name and timeline.follow(change.path, change.since) != source:
                return False
            were.setdefault(source, change.after)
            moves.append((change.source, change.path))
    return bool(moves and past[1:]) and all(same(state_at(jail, path), was) for path, was in were.items())


def later_changes(plan: Plan, log: ChangeLog, paths: Mapping[str, int], own: Collection[int]) -> CarrelError:
    """`paths` has the change after which each was changed, and `own` are the changes to be taken back."""
    by_path = {path: _authors(plan, log, path, paths[path], own) for path in sorted(paths)[:_MOST_PATHS]}
    named = [
        f"{quoted(path)} by {', and by '.join(map(_who, found[:3]))}"
        for path, found in list(by_path.items())[:_MOST_IN_DETAIL]
    ]
    more = f"; and {len(paths) - len(named)} more" if len(paths) > len(named) else ""
    return CarrelError(
        "later_changes",
        f"Later changes are in the way: {'; '.join(named)}{more}. Nothing was changed.",
        "Take those back first, or pass force=true to replace them. History keeps what is replaced.",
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


def _authors(plan: Plan, log: ChangeLog, path: str, since: int, own: Collection[int]) -> list[Conflict]:
    """The latest first."""
    node = plan.node(path)
    on_disk = node.origin if node and node.origin else path
    found = state_at(plan.jail, on_disk)
    authors: dict[tuple[str | None, str | None], int | None] = {}
    shown = log.within(plan.jail.scope)
    for row in shown.after(since, Lineage(shown, on_disk, found.kind if found else None).rows()):
        if row.id not in own:
            authors.pop((row.user_name, row.session_id), None)
            authors[row.user_name, row.session_id] = row.id
    if not authors or not same(log.believed(on_disk, found), found):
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
