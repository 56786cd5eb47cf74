"""A workspace's quota of bytes and files."""

from contextlib import suppress
from dataclasses import dataclass

from carrel.errors import CarrelError
from carrel.jail import Jail, walk
from carrel.settings import Settings


@dataclass
class Usage:
    size: int
    files: int

    def refusal(self, settings: Settings, size: int, files: int) -> CarrelError | None:
        """Why it may not grow by this much, if it may not."""
        if size > 0 and self.size + size > settings.max_workspace_bytes:
            return quota_exceeded(settings.max_workspace_bytes, "bytes")
        if files > 0 and self.files + files > settings.max_workspace_files:
            return quota_exceeded(settings.max_workspace_files, "files")
        return None


def quota_exceeded(limit: int, unit: str) -> CarrelError:
    return CarrelError(
        "quota_exceeded",
        f"This would take the workspace past its quota of {limit:d} {unit}. Nothing was written.",
        "Delete files that are no longer needed, or ask the operator for a larger quota.",
    )


def count_usage(jail: Jail) -> tuple[int, int]:
    """The bytes and files that are on disk now."""
    size = files = 0
    with jail.locate_exactly(".") as root:
        for entry in walk(root, on_error=lambda path, error: None):
            with suppress(FileNotFoundError):
                size += entry.lstat().st_size if entry.kind == "file" else 0
                files += entry.kind != "directory"
    return size, files
