"""A workspace's quota of bytes, files and folders."""

from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from carrel.errors import CarrelError
from carrel.files.states import State, usage
from carrel.jail import Jail, walk
from carrel.settings import Settings


class Usage(NamedTuple):
    size: int = 0
    files: int = 0
    folders: int = 0

    @classmethod
    def of(cls, states: Collection[State | None]) -> "Usage":
        return cls(*usage(states), sum(state is not None and state.kind == "directory" for state in states))

    def changed(self, before: "Usage", after: "Usage") -> "Usage":
        return Usage(*(max(own - old + new, 0) for own, old, new in zip(self, before, after, strict=True)))

    def plus(self, other: "Usage") -> "Usage":
        return Usage(self.size + other.size, self.files + other.files, self.folders + other.folders)

    def minus(self, other: "Usage") -> "Usage":
        return Usage(self.size - other.size, self.files - other.files, self.folders - other.folders)

    def refusal(self, settings: Settings, growth: "Usage") -> CarrelError | None:
        """Why it may not grow by this much, if it may not."""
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
    )


def count_usage(jail: Jail) -> Usage:
    """What is on disk now, whatever the caller's scope."""
    return count_shown(jail.whole())


def count_shown(jail: Jail) -> Usage:
    """What is on disk now, of what the jail's scope shows."""
    size = files = folders = 0
    with jail.locate_exactly(".") as root:
        for entry in walk(root, on_error=lambda path, error: None):
            with suppress(FileNotFoundError):
                size += entry.lstat().st_size if entry.kind == "file" else 0
                files += entry.kind != "directory"
                folders += entry.kind == "directory"
    return Usage(size, files, folders)
