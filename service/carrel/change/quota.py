"""A workspace's quota: counting its bytes, files and folders, and refusing growth past the limits.

The counts are stored with the workspace (`totals.py`) and adjusted by each change. `count_usage` counts afresh.
"""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from carrel import disk
from carrel.errors import CarrelError
from carrel.files.states import State, usage
from carrel.jail import Jail
from carrel.jail.walk import walk_runs
from carrel.settings import Settings


class Usage(NamedTuple):
    """An amount of bytes, files and folders: what a workspace holds, or how much it grows."""

    size: int = 0
    files: int = 0
    folders: int = 0

    @classmethod
    def of(cls, states: Collection[State | None]) -> "Usage":
        """What these files and folders count for."""
        size, files = usage(states)
        folders = sum(1 for state in states if state and state.kind == "directory")
        return cls(size, files, folders)

    def changed(self, before: "Usage", after: "Usage") -> "Usage":
        """This usage once `before` has been replaced by `after`. No count goes below zero."""
        return Usage(
            size=max(self.size - before.size + after.size, 0),
            files=max(self.files - before.files + after.files, 0),
            folders=max(self.folders - before.folders + after.folders, 0),
        )

    def plus(self, other: "Usage") -> "Usage":
        return Usage(self.size + other.size, self.files + other.files, self.folders + other.folders)

    def minus(self, other: "Usage") -> "Usage":
        return Usage(self.size - other.size, self.files - other.files, self.folders - other.folders)

    def refusal(self, settings: Settings, growth: "Usage") -> CarrelError | None:
        """The error to raise if this usage may not grow by that much, or None if it may."""
        if growth.size > 0 and self.size + growth.size > settings.max_workspace_bytes:
            return quota_exceeded(settings.max_workspace_bytes, "bytes")
        if growth.files > 0 and self.files + growth.files > settings.max_workspace_files:
            return quota_exceeded(settings.max_workspace_files, "files")
        most_folders = settings.max_workspace_folders or settings.max_workspace_files
        if growth.folders > 0 and self.folders + growth.folders > most_folders + 1:  # `Notes/` is free
            return quota_exceeded(most_folders, "folders")
        return None


def quota_exceeded(limit: int, unit: str) -> CarrelError:
    return CarrelError(
        "quota_exceeded",
        f"This would take the workspace past its quota of {limit:d} {unit}. Nothing was written.",
        "Delete files that are no longer needed, or ask the operator for a larger quota.",
        limit=int(limit),
        limit_of=unit,
    )


def count_usage(jail: Jail) -> Usage:
    """Count what is on disk now, whatever the caller's scope."""
    return count_shown(jail.whole())


def count_shown(jail: Jail) -> Usage:
    """Count what is on disk now, as far as the jail's scope shows it."""
    size = files = folders = 0
    with jail.locate_exactly(".") as root:
        for folder, _prefix, names, other_kinds in walk_runs(root, on_error=lambda path, error: None):
            lstat = disk.lstat_for(folder, names)
            for name in names:
                kind = other_kinds.get(name, "file")
                with suppress(FileNotFoundError):
                    if kind == "file":
                        size += lstat(name, dir_fd=folder).st_size
                    if kind == "directory":
                        folders += 1
                    else:
                        files += 1
    return Usage(size, files, folders)
