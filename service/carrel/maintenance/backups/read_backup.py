"""Reading the members of a backup, as `layout.py` describes them, for `restore_backup.py`."""

import sqlite3
from pathlib import Path
from tempfile import TemporaryFile
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from carrel.container import ContainerReader, Member
from carrel.container.reader import Source
from carrel.db.upgrade import known_revisions
from carrel.errors import quoted
from carrel.maintenance.backups import rows
from carrel.maintenance.backups.layout import BACKUP, DATA, MANIFEST, PURGED, ROWS, WITHDRAWN, BackupManifest
from carrel.maintenance.backups.row_files import load_rows
from carrel.maintenance.backups.unpack_files import Unpacker

T = TypeVar("T")

_MAX_LIST_BYTES = 1 << 30  # of the paths that were withdrawn or left out
_PATHS = TypeAdapter(list[str])
_MANIFEST = TypeAdapter(BackupManifest)


class StreamedBackup:
    """A backup whose start has been read. Refuses what is no backup, or is from a later release."""

    def __init__(self, source: Source) -> None:
        self.digests: dict[str, str] = {}
        self._reader = ContainerReader(source, BACKUP, links=True)
        self._revision = str(self._reader.about.get("revision"))
        if self._revision not in known_revisions():
            raise BACKUP.too_new()

    def unpack(self, files: Unpacker, database: Path) -> BackupManifest:
        manifest = None
        with rows.new_sqlite_file(database, files.root, self._revision) as connection:
            for member in self._reader:
                if member.name.startswith(DATA):
                    files.create(member._replace(name=member.name.removeprefix(DATA)))
                elif member.name.startswith(WITHDRAWN):
                    for path in self._parse(member, _PATHS):
                        files.withdraw(path)
                elif member.name.startswith(ROWS):
                    _load(member, connection, database.parent)
                    files.finish_folders()  # a workspace's rows come after all its files
                elif member.name.startswith(PURGED):
                    connection.execute(
                        "DELETE FROM workspaces WHERE id = ?", [member.name.removeprefix(PURGED)]
                    )
                elif member.name == MANIFEST:
                    manifest = self._parse(member, _MANIFEST)
                else:
                    raise BACKUP.damaged(f"{quoted(member.name)} is no part of a backup")
        if manifest is None:
            raise BACKUP.damaged(f"{MANIFEST} is missing")
        return manifest

    def _parse(self, member: Member, shape: TypeAdapter[T]) -> T:
        try:
            return shape.validate_python(self._reader.read_json(member, _MAX_LIST_BYTES))
        except ValidationError:
            raise BACKUP.damaged(f"{quoted(member.name)} is not as it was written") from None


def _load(member: Member, connection: sqlite3.Connection, scratch: Path) -> None:
    with TemporaryFile(dir=scratch) as file:
        file.writelines(member.chunks)
        file.seek(0)
        load_rows(file, connection)
