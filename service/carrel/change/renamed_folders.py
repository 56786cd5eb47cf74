"""Finding a transaction's hidden files again, after another program has renamed the folders that hold them.

Say a delete has set `docs/a.txt` aside as `docs/.carrel-tmp-…`, the process is killed, and someone renames `docs`
to `papers`. Reversing the step must put the file back as `papers/a.txt`. Hidden names are random, so a search for
the name finds it.
"""

import os
from collections.abc import Iterator
from contextlib import suppress

from carrel import disk
from carrel.change.put_step import Put
from carrel.change.steps import Hidden, SetAside, Step, entry_if_exists
from carrel.jail import Entry, Jail, walk


class HiddenNameFinder:
    """Finds hidden names for one roll-back. It searches the workspace only for one that is not where it was put."""

    def __init__(self, jail: Jail) -> None:
        self._jail = jail
        self._last_seen: dict[str, str] = {}
        """The path of each hidden name that a step has asked for and that was there."""
        self._searched: dict[str, str] | None = None
        """The path of every hidden name, as the last search found it."""

    def follow(self, step: Step) -> None:
        """Point a step at the folder where its hidden name is now."""
        if isinstance(step, Hidden):
            step.path = self._find_to_delete(step.path)
        elif isinstance(step, SetAside | Put):
            hidden = self._find(step.hidden)
            if os.path.dirname(step.path) == os.path.dirname(step.hidden):
                step.path = os.path.join(os.path.dirname(hidden), os.path.basename(step.path))
            step.hidden = hidden

    def _find_to_delete(self, expected: str) -> str:
        """Where a hidden name is that is to be deleted.

        One that a step has dealt with is usually gone, and is not searched for.
        """
        last_seen = self._last_seen.get(os.path.basename(expected))
        if last_seen is None:
            return self._find(expected)
        return last_seen if self._exists(last_seen) else expected

    def _find(self, expected: str) -> str:
        """Where a hidden name is now, or `expected` if it is nowhere."""
        name = os.path.basename(expected)
        path = expected if self._exists(expected) else self._search_for(name)
        if path:
            self._last_seen[name] = path
        return path or expected

    def _search_for(self, name: str) -> str | None:
        if self._searched is None or self._has_moved(self._searched.get(name)):
            self._searched = {os.path.basename(path): path for path in _hidden_paths(self._jail)}
        return self._searched.get(name)

    def _has_moved(self, path: str | None) -> bool:
        return path is not None and not self._exists(path)

    def _exists(self, path: str) -> bool:
        with suppress(PermissionError), entry_if_exists(self._jail, path) as entry:
            return entry is not None
        return False


def _hidden_paths(jail: Jail) -> Iterator[str]:
    """The path of every hidden name, whatever the caller's scope. The root is left out, as it is never renamed."""
    root = Entry(jail.fd, ".", ".", "directory")
    for entry in walk(root, on_error=lambda path, error: None):
        if entry.kind == "directory":
            for name in _names_in(jail, entry.path):
                if name.startswith(disk.TEMPORARY_PREFIX):
                    yield f"{entry.path}/{name}"


def _names_in(jail: Jail, folder: str) -> list[str]:
    with suppress(FileNotFoundError, PermissionError), jail.folder_at(folder) as opened:
        return os.listdir(opened.folder)
    return []
