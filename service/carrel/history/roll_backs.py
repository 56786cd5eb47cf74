"""Working out what a checkpoint's roll-back did to each file, from rows that name only paths.

If `a.txt` was renamed to `b.txt` after the checkpoint, the roll-back's rows delete `b.txt` and create `a.txt`. For
later undos that must count as the same file moving back. So `files_rolled_back` matches the paths in the rows with
the files that had them at the checkpoint. `timeline.py` calls it.
"""

import os
from collections.abc import Iterable, Mapping
from operator import itemgetter
from typing import NamedTuple

from carrel.change.paths import with_ancestors
from carrel.files.states import FOLDER, State
from carrel.history.file_identity import TrackedFile
from carrel.history.replayed_rows import HistoryEvent


class RolledBackFile(NamedTuple):
    """What a roll-back did to one file."""

    file: TrackedFile | None
    """None for one that history did not know."""
    was_at: str | None
    """Its path before the roll-back. None for what comes back."""
    path: str | None
    """Its path afterwards. None for what goes."""
    before: State | None
    after: State | None

    @property
    def paths(self) -> tuple[str, ...]:
        """Its path afterwards, and then its path before if that differs."""
        known = [path for path in (self.path, self.was_at) if path]
        return tuple(dict.fromkeys(known))


def files_rolled_back(
    root: TrackedFile, files: Iterable[TrackedFile], back_to: int, events: Mapping[str, HistoryEvent]
) -> list[RolledBackFile]:
    """What goes, and then what comes or changes, each folder before what it holds.

    `events` has each path's state before and after. They decide what exists, since a roll-back may skip paths or be
    held to a scope. History decides only which file is at each path.
    """
    matcher = _Matcher(root, events)
    matcher.place_as_at_checkpoint(files, back_to)
    matcher.place_the_rest()
    return matcher.going() + matcher.coming_or_changing()


class _Matcher:
    """Decides which file is at each path after one roll-back."""

    def __init__(self, root: TrackedFile, events: Mapping[str, HistoryEvent]) -> None:
        self._events = events
        self._file_at = dict(root.below())
        """Before the roll-back, like `_path_of`."""
        self._path_of = {file: path for path, file in self._file_at.items()}
        self._placed: dict[str, TrackedFile | None] = {}
        """The file at each affected path afterwards. None for one that history did not know."""

    def place_as_at_checkpoint(self, files: Iterable[TrackedFile], back_to: int) -> None:
        """Give each affected path to the file that had it at the checkpoint."""
        touched = {ancestor for path in self._events for ancestor in with_ancestors(path)}
        existed = [(path, file) for file in files if (path := file.path_after(back_to))]
        for path, file in sorted(existed, key=itemgetter(0)):
            is_touched = path in touched or self._path_of.get(file) in touched
            if (is_touched or self._changes_folder(file, path)) and _fits(file, self._after(path)):
                self._placed.setdefault(path, file)

    def place_the_rest(self) -> None:
        """Give each remaining path to the file that is there, unless that belongs elsewhere, or else to a new one."""
        spoken_for = set(self._placed.values())
        for path in self._events.keys() - self._placed.keys():
            there = self._file_at.get(path)
            if there and there not in spoken_for and self._before(path) and _fits(there, self._after(path)):
                self._placed[path] = there
            elif self._after(path):
                self._placed[path] = None

    def going(self) -> list[RolledBackFile]:
        staying = set(self._placed.values())
        going = []
        for path, file in self._file_at.items():
            is_affected = path in self._placed or path in self._events
            if is_affected and file not in staying and self._before(path):
                going.append(RolledBackFile(file, path, None, self._before(path), None))
        return going

    def coming_or_changing(self) -> list[RolledBackFile]:
        result = []
        for path in sorted(self._placed):
            file = self._placed[path]
            was_at = self._path_of.get(file) if file else None
            before = self._before(was_at) if was_at else None
            result.append(RolledBackFile(file, was_at, path, before, self._after(path)))
        return result

    def _changes_folder(self, file: TrackedFile, path: str) -> bool:
        """Whether a file keeps this path while another folder takes the place of the one that holds it."""
        folder = os.path.dirname(path)
        is_folder_replaced = folder in self._placed and self._placed[folder] is not self._file_at.get(folder)
        return is_folder_replaced and self._file_at.get(path) is file

    def _before(self, path: str) -> State | None:
        if path in self._events:
            return self._events[path].before
        file = self._file_at.get(path)
        if file is None:
            return None
        return FOLDER if file.is_folder else file.state

    def _after(self, path: str) -> State | None:
        if path in self._events:
            return self._events[path].after
        return self._before(path)


def _fits(file: TrackedFile, state: State | None) -> bool:
    return state is not None and file.is_folder == (state.kind == "directory")
