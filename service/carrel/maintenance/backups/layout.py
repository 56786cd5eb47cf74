"""The format of a backup, and the reading of its manifest.

A backup is a folder of four ordinary files, so it survives any copy to any storage:

    backup.json    the format, the schema's revision, and the digests of the next two. Written last
    database.db    every table, as SQLite, whichever database it came from
    index.jsonl    one `BackupItem` a line, each folder before what is in it
    contents.bin   the files' bytes, one after another

A later release reads `database.db` by running its own revisions on a copy.
"""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from carrel.db.upgrade import known_revisions
from carrel.errors import CarrelError

FORMAT = 1
MANIFEST = "backup.json"
DATABASE = "database.db"
INDEX = "index.jsonl"
CONTENTS = "contents.bin"

Progress = Callable[[int, int | None], None]
"""Called with how much is done and the total: in workspaces for a backup, and in bytes for a restore."""


class BackupItem(TypedDict):
    """A file, folder or link in the backup: one line of `index.jsonl`."""

    path: str
    """Relative to the data directory. A byte that is not UTF-8 is a lone surrogate, as in Python."""
    type: Literal["file", "directory", "symlink"]
    mode: int
    mtime_ns: int
    target: NotRequired[str]
    """Where a link points."""
    offset: NotRequired[int]
    """Where a file's bytes start in `contents.bin`."""
    size: NotRequired[int]
    sha256: NotRequired[str]
    version: NotRequired[str]
    """Only with revision 0002, whose history knew a large file by nothing but a version made from its inode."""


class SkippedPath(TypedDict):
    """A path that the backup lacks or may have torn, and why."""

    path: str
    reason: str


class BackupManifest(TypedDict):
    """The content of `backup.json`."""

    format: int
    release: str
    revision: str
    created_at: str
    workspaces: int
    files: int
    bytes: int
    sha256: dict[str, str]
    adopted: dict[str, str]
    """Folders that lay outside the data directory, and the names that they have in the backup."""
    skipped: list[SkippedPath]
    """Pipes, sockets and devices, which hold nothing."""
    failed: list[SkippedPath]
    """What could not be read, and so is missing from the backup."""


def file_sha256(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(backup: Path) -> BackupManifest:
    """Read a backup's manifest. Refuses what is no backup, is from a later release, or is damaged."""
    try:
        manifest: BackupManifest = json.loads((backup / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT or manifest["revision"] not in known_revisions():
            raise CarrelError(
                "invalid_argument",
                f"{backup} was made by a later release of Carrel ({manifest['release']}).",
                "Upgrade Carrel. Nothing was changed.",
            )
        digests = {name: manifest["sha256"][name] for name in (DATABASE, INDEX)}
    except (FileNotFoundError, NotADirectoryError):
        raise CarrelError(
            "not_found",
            f"{backup} is not a finished backup: there is no {MANIFEST} in it.",
            "Name the folder that was given to `carrel backup`.",
        ) from None
    except (ValueError, KeyError, TypeError):
        raise damaged(MANIFEST) from None
    for name, digest in digests.items():
        if not (backup / name).is_file() or file_sha256(backup / name) != digest:
            raise damaged(name)
    if not (backup / CONTENTS).is_file():
        raise damaged(CONTENTS)
    return manifest


def damaged(what: str) -> CarrelError:
    """The error for a part of a backup that is missing or altered."""
    return CarrelError(
        "invalid_argument",
        f"The backup is damaged: {what} is missing or not as it was written.",
        "Copy the backup again, or use another one. Nothing was restored.",
    )
