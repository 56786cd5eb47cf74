"""Reading a checkpoint's roll-back, whose rows are by path, as what it did to each file and folder."""

from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import NamedTuple

from carrel.change.change_log import with_ancestors
from carrel.files.states import FOLDER, State
from carrel.history.file_identity import Thing


class Outcome(NamedTuple):
    """What a roll-back did to one thing."""

    thing: Thing | None
    """None for one that history did not know."""
    was_at: str | None
    """None for what comes back."""
    path: str | None
    """None for what goes."""
    before: State | None
    after: State | None

    @property
    def paths(self) -> tuple[str, ...]:
        """Where it is, and where it was if that is elsewhere."""
        known = [each for each in (self.path, self.was_at) if each]
        return tuple(dict.fromkeys(known))


def rearrangement_of(
    root: Thing,
    things: Iterable[Thing],
    back_to: int,
    rows: Mapping[str, tuple[State | None, State | None]],
) -> list[Outcome]:
    """What goes, and then what comes or changes, each folder before what it holds.

    `rows` has each path's state before and after. They decide what exists, since a roll-back may skip paths or be
    held to a scope. History decides only which thing is at each path.
    """
    now = dict(root.below())
    path_of = {thing: path for path, thing in now.items()}
    touched = {each for path in rows for each in with_ancestors(path)}

    def before(path: str) -> State | None:
        if path in rows:
            return rows[path][0]
        if path not in now:
            return None
        return FOLDER if now[path].is_folder else now[path].state

    def after(path: str) -> State | None:
        return rows[path][1] if path in rows else before(path)

    placed: dict[str, Thing | None] = {}
    existed = [(then, thing) for thing in things if (then := thing.path_after(back_to))]
    for then, thing in sorted(existed, key=itemgetter(0)):
        folder = then.rpartition("/")[0]
        changes_folder = folder in placed and placed[folder] is not now.get(folder) and now.get(then) is thing
        is_affected = then in touched or path_of.get(thing) in touched or changes_folder
        if is_affected and _fits(thing, after(then)):
            placed.setdefault(then, thing)
    spoken_for = set(placed.values())
    for path in rows.keys() - placed.keys():
        there = now.get(path)
        if there and there not in spoken_for and before(path) and _fits(there, after(path)):
            placed[path] = there
        elif after(path):
            placed[path] = None
    staying = set(placed.values())
    outcomes = [
        Outcome(thing, path, None, before(path), None)
        for path, thing in now.items()
        if thing not in staying and (path in placed or path in rows) and before(path)
    ]
    for path in sorted(placed):
        arriving = placed[path]
        was_at = path_of.get(arriving) if arriving else None
        outcomes.append(Outcome(arriving, was_at, path, before(was_at) if was_at else None, after(path)))
    return outcomes


def _fits(thing: Thing, state: State | None) -> bool:
    return state is not None and thing.is_folder == (state.kind == "directory")
