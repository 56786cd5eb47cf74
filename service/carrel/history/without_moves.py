"""Narrowing an undo to one path, and working out where files would be if some moves had not been made.

Say one call moved the folder `a` to `b`, and the caller wants only `b/x.txt` back. The folder's move must stay,
and the file must go to `a/x.txt`. `changes_at_path` expresses that as `ChangesToRevert`, with the move among its
`folder_moves` and the file among its `carried_files`. `revert_rules.py` then finds the file's path with
`places_before` and `path_given_places`.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from carrel.change.paths import is_within, renamed
from carrel.files.states import state_at
from carrel.history.file_identity import FileChange, NameInFolder, TrackedFile, join_path
from carrel.history.timeline import Timeline
from carrel.jail import Jail


class ChangesToRevert(NamedTuple):
    """What an undo is to take back."""

    changes: list[FileChange]
    """Oldest first."""
    folder_moves: Collection[FileChange] = ()
    """Moves of folders that are not taken back."""
    carried_files: Collection[TrackedFile] = ()
    """Files that go back to where they would be without the `folder_moves`."""


def places_before(changes: Collection[FileChange]) -> dict[TrackedFile, NameInFolder]:
    """Where each file was before the first of its moves or removals among these."""
    places: dict[TrackedFile, NameInFolder] = {}
    returning = {change.file for change in changes if change.verb == "removed"}
    for change in changes:
        if change.source:
            file = change.file if change.file in returning else change.file.successor
            places.setdefault(file, change.source)
        elif change.verb == "removed" and change.place:
            places.setdefault(change.file, change.place)
    return places


def path_given_places(places: Mapping[TrackedFile, NameInFolder], file: TrackedFile) -> str | None:
    """The path that a file would have if some files had these places. None if a folder would then lie in itself."""
    names: list[str] = []
    passed: set[TrackedFile] = set()
    while place := places.get(file, file.place.value):
        if file in passed:
            return None
        passed.add(file)
        names.append(place.name)
        file = place.folder if place.folder in places else place.folder.successor
    return "/".join(reversed(names))


def changes_at_path(
    jail: Jail,
    timeline: Timeline,
    changes: list[FileChange],
    path: str,
    *,
    old_name: str | None = None,
    is_gone: bool = False,
) -> ChangesToRevert:
    """As much of some changes as concerns the file or folder at `path`, or that would return there.

    With `old_name`, also what they did under that name. `is_gone` says that the file which is meant was deleted at
    `path`, whatever has that name now.
    """
    found = None if is_gone else state_at(jail, path)
    before = places_before(changes)
    files = {change.file for change in changes}
    chosen = {file for file in files if _lies_at(file, path, before, is_vacant=found is None)}
    if old_name:
        # If the file that has the name now is among them, one that merely had it then is not meant.
        is_settled = any(not (file.is_folder or file.removal) and file.path == path for file in chosen)
        for change in changes:
            if is_settled and change.verb in ("made", "edited"):
                continue
            if any(is_within(path_then, old_name) for path_then in change.paths):
                chosen.add(change.file)
    else:
        chosen |= _deleted_folders_of(chosen, before)
    folder_moves = [change for change in changes if change.source and change.file.is_folder]
    folder_moves = [change for change in folder_moves if change.file not in chosen]
    carried_files = set(chosen)
    if found:
        carried_files.add(timeline.find(path, is_folder=found.kind == "directory"))
    elif old_name and not chosen:
        carried_files.update(_carried_away_from(path, jail, timeline, folder_moves))
    return ChangesToRevert(
        [change for change in changes if change.file in chosen], folder_moves, carried_files
    )


def _lies_at(
    file: TrackedFile, path: str, before: Mapping[TrackedFile, NameInFolder], *, is_vacant: bool
) -> bool:
    """Whether a file is at or below a path or, if it is gone, would return there."""
    is_there = is_within(file.successor.path, path)
    if file.removal is None or (file.merged_into and file not in before):
        return is_there
    return is_within(path_given_places(before, file) or "", path) or (is_there and is_vacant)


def _deleted_folders_of(
    files: set[TrackedFile], before: Mapping[TrackedFile, NameInFolder]
) -> set[TrackedFile]:
    """The folders that the same changes deleted, and that these files would return into."""
    folders: set[TrackedFile] = set()
    for file in files:
        place = before.get(file, file.place.value)
        while place and place.folder.is_deleted and place.folder in before and place.folder not in folders:
            folders.add(place.folder)
            place = before[place.folder]
    return folders


def _carried_away_from(
    path: str, jail: Jail, timeline: Timeline, folder_moves: list[FileChange]
) -> list[TrackedFile]:
    """The file that was at a path until one of the folder moves took it along, as a list of one or none."""
    before = places_before(folder_moves)
    for folder in before:
        was_at = path_given_places(before, folder)
        if was_at and path.startswith(join_path(was_at, "")):
            now_at = renamed(path, was_at, folder.path)
            if found := state_at(jail, now_at):
                return [timeline.find(now_at, is_folder=found.kind == "directory")]
    return []
