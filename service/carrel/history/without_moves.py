"""Where things would be if some moves had not been made, and the part of some changes that concerns one path."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from carrel.change.change_log import is_within, renamed
from carrel.files.states import state_at
from carrel.history.file_identity import Place, Thing, ThingChange, joined
from carrel.history.timeline import Timeline
from carrel.jail import Jail


class Selection(NamedTuple):
    """What an undo is to take back."""

    changes: list[ThingChange]
    """Oldest first."""
    folder_moves: Collection[ThingChange] = ()
    """These stay, but the `passengers` go back as if they did not."""
    passengers: Collection[Thing] = ()


def places_before(changes: Collection[ThingChange]) -> dict[Thing, Place]:
    """Where each thing was before the first of its moves or removals among these."""
    places: dict[Thing, Place] = {}
    returning = {change.thing for change in changes if change.verb == "removed"}
    for change in changes:
        if change.source:
            places.setdefault(
                change.thing if change.thing in returning else change.thing.successor, change.source
            )
        elif change.verb == "removed" and change.place:
            places.setdefault(change.thing, change.place)
    return places


def path_with(places: Mapping[Thing, Place], thing: Thing) -> str | None:
    """Its path if these things had these places. None if a folder would then lie in itself."""
    names: list[str] = []
    passed: set[Thing] = set()
    while place := places.get(thing, thing.place.value):
        if thing in passed:
            return None
        passed.add(thing)
        names.append(place.name)
        thing = place.folder if place.folder in places else place.folder.successor
    return "/".join(reversed(names))


def part_at(
    jail: Jail, timeline: Timeline, changes: list[ThingChange], path: str, *, old_name: str | None = None
) -> Selection:
    """As much of some changes as concerns the file or folder at `path`, or that would return there.

    With `old_name`, also what they did under that name.
    """
    found = state_at(jail, path)
    before = places_before(changes)
    things = {each.thing for each in changes}
    chosen = {each for each in things if _lies_at(each, path, before, is_vacant=found is None)}
    if old_name:
        chosen.update(each.thing for each in changes if any(is_within(p, old_name) for p in each.paths))
    else:
        chosen |= _deleted_folders_of(chosen, before)
    folder_moves = [each for each in changes if each.source and each.thing.is_folder]
    folder_moves = [each for each in folder_moves if each.thing not in chosen]
    passengers = set(chosen)
    if found:
        passengers.add(timeline.find(path, is_folder=found.kind == "directory"))
    elif old_name and not chosen:
        passengers.update(_carried_away_from(path, jail, timeline, folder_moves))
    return Selection([each for each in changes if each.thing in chosen], folder_moves, passengers)


def _lies_at(thing: Thing, path: str, before: Mapping[Thing, Place], *, is_vacant: bool) -> bool:
    is_there = is_within(thing.successor.path, path)
    if thing.removal is None or (thing.merged_into and thing not in before):
        return is_there
    return is_within(path_with(before, thing) or "", path) or (is_there and is_vacant)


def _deleted_folders_of(things: set[Thing], before: Mapping[Thing, Place]) -> set[Thing]:
    """Those that the same changes deleted, and that these things would return into."""
    folders: set[Thing] = set()
    for thing in things:
        place = before.get(thing, thing.place.value)
        while place and place.folder.is_deleted and place.folder in before and place.folder not in folders:
            folders.add(place.folder)
            place = before[place.folder]
    return folders


def _carried_away_from(
    path: str, jail: Jail, timeline: Timeline, folder_moves: list[ThingChange]
) -> list[Thing]:
    before = places_before(folder_moves)
    for folder in before:
        was_at = path_with(before, folder)
        if was_at and path.startswith(joined(was_at, "")):
            now_at = renamed(path, was_at, folder.path)
            if found := state_at(jail, now_at):
                return [timeline.find(now_at, is_folder=found.kind == "directory")]
    return []
