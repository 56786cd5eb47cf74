"""Reading the backups of releases up to 0.4.0, for `restore_backup.py`. Such a backup is a folder of four files:

backup.json    the manifest, with the digests of the next two
database.db    every table, as SQLite
index.jsonl    one file, folder or link a line, each folder before what is in it
contents.bin   the files' bytes, one after another
"""

import hashlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from carrel import disk
from carrel.container import Member
from carrel.db.upgrade import known_revisions
from carrel.errors import CarrelError, quoted
from carrel.maintenance.backups.layout import BACKUP, MANIFEST, BackupManifest
from carrel.maintenance.backups.unpack_files import Unpacker

_DATABASE = "database.db"
_INDEX = "index.jsonl"
_CONTENTS = "contents.bin"
_HISTORY_DIGEST_CHARS = 32


class FirstFormatBackup:
    """Such a folder. Refuses one whose manifest, database or index is damaged."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.digests: dict[str, str] = {}
        """Of large files by version, by which the upgrade from revision 0002 finds their content."""
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
            if manifest["format"] != 1:
                raise CarrelError(
                    "invalid_argument",
                    f"{folder} holds a backup that was unpacked, which cannot be checked.",
                    "Name the tar file itself. Nothing was changed.",
                )
            if manifest["revision"] not in known_revisions():
                raise BACKUP.too_new()
            expected = {name: manifest["sha256"][name] for name in (_DATABASE, _INDEX)}
        except (ValueError, KeyError, TypeError):
            raise _altered(MANIFEST) from None
        for name, digest in expected.items():
            if not (folder / name).is_file() or _file_sha256(folder / name) != digest:
                raise _altered(name)
        if not (folder / _CONTENTS).is_file():
            raise _altered(_CONTENTS)
        del manifest["sha256"]
        self.manifest: BackupManifest = manifest

    def unpack(self, files: Unpacker, database: Path) -> BackupManifest:
        with open(self._folder / _INDEX, "rb") as index, open(self._folder / _CONTENTS, "rb") as contents:
            for item in map(json.loads, index):
                member = Member(
                    item["path"],
                    item["type"],
                    chunks=_content(contents.fileno(), item),
                    mode=item["mode"],
                    mtime_ns=item["mtime_ns"],
                    target=item.get("target", ""),
                )
                files.create(member)
                if "version" in item:
                    self.digests[item["version"]] = item["sha256"][:_HISTORY_DIGEST_CHARS]
        shutil.copyfile(self._folder / _DATABASE, database)
        return self.manifest


def _content(contents: int, item: dict[str, Any]) -> Iterator[bytes]:
    digest = hashlib.sha256()
    for chunk in disk.read_chunks(contents, item["offset"], item["offset"] + item["size"]):
        digest.update(chunk)
        yield chunk
    if digest.hexdigest() != item["sha256"]:
        raise _altered(f"the content of {quoted(item['path'])}")


def _file_sha256(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _altered(what: str) -> CarrelError:
    return BACKUP.damaged(f"{what} is missing or not as it was written")
