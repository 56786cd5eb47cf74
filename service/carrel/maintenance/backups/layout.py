"""The format of a backup: a container (`carrel.container`) with these members, in this order.

    database/installation.rows   the tables but for history, as they were when the backup began
    data/workspaces/<folder>/…   for each workspace: its files,
    data/history/<id>/…              its packs,
    database/<id>.rows               and its history and counts, which agree with those
    data/…                       the rest of the data directory
    backup.json                  the `BackupManifest`

A stream cannot take back what it has sent. So a file that changes meanwhile is named in a `withdrawn/*.json`, and
sent again if it still exists. A workspace that is purged meanwhile gets an empty `purged/<id>` in place of its rows.
`row_files.py` has the format of the rows.

Unchanged data gives unchanged bytes, which restic and its kind then store once. For that, all comes in a fixed
order, what changes together lies together, and only the last members tell one run from another.
"""

from collections.abc import Callable
from typing import NotRequired

from typing_extensions import TypedDict

from carrel.container import Kind

BACKUP = Kind("backup", 2)
ARCHIVE = "backup.tar"
"""The container's name in a backup's folder."""
MANIFEST = "backup.json"
DATA = "data/"
ROWS = "database/"
PURGED = "purged/"
WITHDRAWN = "withdrawn/"

Progress = Callable[[int, int | None], None]
"""Called with how much is done and the total: in workspaces for a backup, and in bytes for a restore."""


class SkippedPath(TypedDict):
    """A path that the backup lacks or may have torn, and why."""

    path: str
    reason: str


class Fault(SkippedPath):
    """A path that is not safe in the backup."""

    lacks_data: NotRequired[bool]
    """False if it was only in the middle of a change. Releases up to 0.4.0 do not say."""


class BackupManifest(TypedDict):
    """The content of `backup.json`. A restore checks it against this, so a new key must be `NotRequired`."""

    format: int
    release: str
    revision: str
    created_at: str
    workspaces: int
    files: int
    bytes: int
    adopted: dict[str, str]
    """Folders that lay outside the data directory, and the names that they have in the backup."""
    skipped: list[SkippedPath]
    """Pipes, sockets and devices, which hold nothing."""
    failed: list[Fault]
    """What could not be read, or was copied in the middle of a change."""
