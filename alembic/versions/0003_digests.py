"""Kept content is named by its digest whatever its size, and may be made of parts.

Revision 0002 named a file over 8 MiB by a version made from its inode, and a link by a hash of its own kind.
This reads such files to learn their digests. It changes nothing but the database, in one transaction, so a kill
leaves the earlier revision as it was. The files under `history/` stay where they are, each as a pack.
"""

import hashlib
import json
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
import zstandard
from alembic import context, op

revision = "0003"
down_revision = "0002"

_HASHED_UP_TO = 8 << 20


def upgrade() -> None:
    for name in ("digest", "old_digest", "move"):
        op.add_column("changes", sa.Column(name, sa.Text()))
    for name in ("revives", "back_to"):
        op.add_column("changes", sa.Column(name, sa.BigInteger()))
    op.execute("ALTER TABLE contents RENAME COLUMN version TO digest")
    op.add_column("contents", sa.Column("parts", sa.LargeBinary()))
    op.add_column("contents", sa.Column("pack", sa.Text()))
    op.add_column("contents", sa.Column("start", sa.BigInteger()))
    op.add_column(
        "contents", sa.Column("compressed", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("contents", sa.Column("appends", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("checkpoints", sa.Column("change_id", sa.BigInteger(), nullable=False, server_default="0"))
    op.add_column(
        "checkpoints", sa.Column("automatic", sa.Boolean(), nullable=False, server_default=sa.false())
    )

    op.execute("UPDATE contents SET pack = digest, start = 0 WHERE data IS NULL")
    op.execute("UPDATE changes SET digest = version, old_digest = old_version")
    op.execute("UPDATE changes SET batch = id WHERE action = 'outside'")
    op.execute(
        """UPDATE changes SET move = CASE WHEN implied THEN 'carried' ELSE 'moved' END
        WHERE source IS NOT NULL AND action IN ('move', 'restore')"""
    )
    op.execute(
        """UPDATE changes SET move = (
            SELECT arrival.move FROM changes AS arrival
            WHERE arrival.workspace_id = changes.workspace_id AND arrival.id = changes.id + 1
        ) WHERE destination IS NOT NULL"""
    )
    op.execute(
        """UPDATE checkpoints SET signature = NULL, automatic = COALESCE(name, '') LIKE 'Before restoring %',
        change_id = COALESCE((
            SELECT MAX(id) FROM changes
            WHERE changes.workspace_id = checkpoints.workspace_id AND at <= checkpoints.created_at
        ), 0)"""
    )
    moves = sa.text("move IS NOT NULL")
    columns = ["workspace_id", "path_key", "move", "id"]
    op.create_index("ix_changes_moves", "changes", columns, sqlite_where=moves, postgresql_where=moves)
    for workspace_id, folder in _run("SELECT id, folder FROM workspaces").all():
        _Workspace(workspace_id, folder).upgrade()


class _Workspace:
    def __init__(self, workspace_id: str, folder: str) -> None:
        self.id = workspace_id
        self.folder = folder
        self.data_dir: Path = context.config.attributes["data_dir"]
        self.known: dict[str, str] = context.config.attributes["digests"]
        self.digests: dict[str, str] = {}
        """By version, where the two differ."""
        self._live: dict[str, str] | None = None

    def run(self, sql: str, **values: Any) -> Any:
        return _run(sql, workspace=self.id, **values)

    def upgrade(self) -> None:
        odd = """SELECT version, kind FROM changes WHERE workspace_id = :workspace
            AND (kind = 'symlink' OR version LIKE 's%')
            UNION SELECT old_version, old_kind FROM changes WHERE workspace_id = :workspace
            AND (old_kind = 'symlink' OR old_version LIKE 's%')"""
        for version, kind in self.run(odd).all():
            self.digest_of(version, kind)
        self._follow_moves()
        for (old,) in self.run(
            "SELECT DISTINCT manifest FROM checkpoints WHERE workspace_id = :workspace"
        ).all():
            self._upgrade_checkpoints(old)
        for (packed,) in self.run("SELECT manifest FROM inventories WHERE workspace_id = :workspace").all():
            sql = "UPDATE inventories SET manifest = :manifest WHERE workspace_id = :workspace"
            self.run(sql, manifest=zlib.compress(self._manifest(packed), 1))
        self._rename_contents()

    def digest_of(self, version: str | None, kind: str) -> str | None:
        """Content that is nowhere to be found keeps its version in place of a digest, which matches nothing."""
        if version is None or not (kind == "symlink" or version.startswith("s")):
            return version
        if version not in self.digests:
            self.digests[version] = self._find_digest(version, kind) or version
        return self.digests[version]

    def _find_digest(self, version: str, kind: str) -> str | None:
        if kind == "symlink":
            target = self._kept(version)
            return self._of_live_files().get(version) if target is None else _digest(target)
        with suppress(OSError):
            return _digest_of_file(self.data_dir / "history" / self.id / version)
        return self.known.get(version) or self._of_live_files().get(version)

    def _of_live_files(self) -> dict[str, str]:
        """The digests of the workspace's links and large files, by version."""
        if self._live is None:
            self._live = {}
            for path in self._paths():
                with suppress(OSError):
                    status = os.lstat(path)
                    if stat.S_ISLNK(status.st_mode):
                        target = os.fsencode(os.readlink(path))
                        self._live[_digest(b"link\0" + target)] = _digest(target)
                    elif stat.S_ISREG(status.st_mode) and status.st_size > _HASHED_UP_TO:
                        mark = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
                        self._live["s" + _digest(repr(mark).encode())[1:]] = _digest_of_file(Path(path))
        return self._live

    def _paths(self) -> Iterator[str]:
        trashed = self.data_dir / "trash" / (self.id if os.path.isabs(self.folder) else self.folder)
        ahead = [str(self.data_dir / "workspaces" / self.folder), str(trashed)]
        while ahead:
            with suppress(OSError), os.scandir(ahead.pop()) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        ahead.append(entry.path)
                    else:
                        yield entry.path

    def _follow_moves(self) -> None:
        """A move gave a large file a new version, and kept nothing."""
        pairs = self.run(
            """SELECT gone.old_version, came.version FROM changes AS gone JOIN changes AS came
            ON came.workspace_id = gone.workspace_id AND came.id = gone.id + 1
            WHERE gone.workspace_id = :workspace AND gone.destination IS NOT NULL
            AND gone.old_version <> came.version ORDER BY gone.id"""
        ).all()
        for unknown, other in [*reversed(pairs), *((came, gone) for gone, came in pairs)]:
            if self.digests.get(unknown, "").startswith("s"):
                self.digests[unknown] = self.digests.get(other, other)

    def _upgrade_checkpoints(self, old: str) -> None:
        packed = self._kept(old)
        if packed is None:
            return
        manifest = self._manifest(packed)
        new, data = _digest(manifest), zstandard.compress(manifest)
        self.run(
            """INSERT INTO contents (workspace_id, digest, size, data, compressed)
            VALUES (:workspace, :digest, :size, :data, :yes) ON CONFLICT DO NOTHING""",
            digest=new,
            size=len(data),
            data=data,
            yes=True,
        )
        sql = "UPDATE checkpoints SET manifest = :new WHERE workspace_id = :workspace AND manifest = :old"
        self.run(sql, new=new, old=old)  # the old one goes with the next pruning

    def _manifest(self, packed: bytes) -> bytes:
        """From format 1 to format 2."""
        _, old = json.loads(zlib.decompress(packed))
        rows = [
            [path, kind, self.digest_of(version, kind), size, mode, version, mark or []]
            for path, kind, version, size, mode, mark in old
        ]
        unsettled = [row[0] for row in old if row[-1] is None]
        return json.dumps([2, rows, unsettled], separators=(",", ":")).encode()

    def _rename_contents(self) -> None:
        renamed = {version: digest for version, digest in self.digests.items() if version != digest}
        for prefix in ("", "old_"):
            odd = f"""SELECT id, {prefix}version FROM changes WHERE workspace_id = :workspace
                AND ({prefix}kind = 'symlink' OR {prefix}version LIKE 's%')"""
            for change_id, version in self.run(odd).all() if renamed else ():
                sql = f"UPDATE changes SET {prefix}digest = :digest WHERE workspace_id = :workspace AND id = :id"
                self.run(sql, digest=self.digests[version], id=change_id)
        for version, digest in renamed.items():
            if digest.startswith("s") or not self._is_readable(version):
                continue
            self.run(
                "DELETE FROM contents WHERE workspace_id = :workspace AND digest = :digest", digest=digest
            )
            sql = "UPDATE contents SET digest = :digest WHERE workspace_id = :workspace AND digest = :version"
            self.run(sql, digest=digest, version=version)

    def _is_readable(self, version: str) -> bool:
        row = self._row(version)
        return row is not None and (
            row.data is not None or (self.data_dir / "history" / self.id / version).exists()
        )

    def _row(self, version: str) -> Any:
        sql = "SELECT data FROM contents WHERE workspace_id = :workspace AND digest = :version"
        return self.run(sql, version=version).first()

    def _kept(self, version: str) -> bytes | None:
        row = self._row(version)
        if row is None or row.data is not None:
            return bytes(row.data) if row else None
        with suppress(FileNotFoundError):
            return (self.data_dir / "history" / self.id / version).read_bytes()
        return None


def _run(sql: str, **values: Any) -> Any:
    return op.get_bind().execute(sa.text(sql), values)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _digest_of_file(path: Path) -> str:
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]
