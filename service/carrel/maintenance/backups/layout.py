"""What a backup holds. It is a folder of four ordinary files, so it survives any copy to any storage.

    backup.json    the format, the schema's revision, and the digests of the next two. Written last
    database.db    every table, as SQLite, whichever database it came from
    index.jsonl    one `Item` a line, each folder before what is in it
    contents.bin   the files' bytes, one after another

A later release reads `database.db` by running its own revisions on a copy.
"""

import hashlib
import json
from pathlib import Path
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from carrel.db.upgrade import known_revisions
from carrel.errors import CarrelError

FORMAT = 1
MANIFEST, DATABASE, INDEX, CONTENTS = "backup.json", "database.db", "index.jsonl", "contents.bin"


class Item(TypedDict):
    path: str
    """Relative to the data directory. A byte that is not UTF-8 is a lone surrogate, as in Python."""
    type: Literal["file", "directory", "symlink"]
    mode: int
    mtime_ns: int
    target: NotRequired[str]
    offset: NotRequired[int]
    size: NotRequired[int]
    sha256: NotRequired[str]
    version: NotRequired[str]
    """Only with revision 0002, whose history knew a large file by nothing but a version made from its inode."""


class Skipped(TypedDict):
    path: str
    reason: str


class Manifest(TypedDict):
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
    skipped: list[Skipped]
    """Pipes, sockets and devices, which hold nothing."""
    failed: list[Skipped]
    """What could not be read, and so is missing from the backup."""


def file_sha256(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_manifest(backup: Path) -> Manifest:
    """Refuses what is no backup, is from a later release, or has a damaged database or index."""
    try:
        manifest: Manifest = json.loads((backup / MANIFEST).read_bytes())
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
    return CarrelError(
        "invalid_argument",
        f"The backup is damaged: {what} is missing or not as it was written.",
        "Copy the backup again, or use another one. Nothing was restored.",
    )
