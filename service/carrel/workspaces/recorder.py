"""The journal behind every change: it holds the quota, keeps replaced content and writes the history.

Replaced content is durable before its file changes, and the change is recorded after. So a crash
loses no content and history never claims what did not happen. At worst a change that was not
acknowledged goes unrecorded, until `inventory` notices it as it would another program's.
"""

import os
from contextlib import suppress
from typing import Any

from sqlalchemy import bindparam, insert, select, update

from carrel import disk
from carrel.clock import now_ms
from carrel.db.schema import changes, workspaces
from carrel.errors import CarrelError
from carrel.files.changing.journal import Change, State, usage
from carrel.jail import Jail, OpenFile, walk
from carrel.store import Store
from carrel.workspaces.contents import INLINE_UP_TO, Contents

PATH_KEY_BYTES = 512
_MOST_BUFFERED_BYTES = 8 << 20

_THIS = workspaces.c.id == bindparam("workspace_id")
_TOTALS = select(workspaces.c.bytes_used, workspaces.c.files_used, workspaces.c.last_change).where(
    _THIS, workspaces.c.deleted_at.is_(None)
)
_SET_TOTALS = (
    update(workspaces)
    .where(_THIS)
    .values(bytes_used=bindparam("size"), files_used=bindparam("files"), last_change=bindparam("last"))
)
_INSERT_CHANGE = insert(changes)


class Recorder:
    """A `files.changes.Journal` for one call. Make it, and `commit` it, under the workspace's lock."""

    def __init__(self, store: Store, workspace_id: str, root: str) -> None:
        totals = store.db.fetch(_TOTALS, {"workspace_id": workspace_id})
        if totals is None:
            raise CarrelError(
                "not_found", "The workspace was deleted.", "An admin can restore it from the trash."
            )
        self._store, self._workspace_id, self._root = store, workspace_id, root
        self._size: int = totals[0]
        self._files: int = totals[1]
        self._recounted = False
        self.last_change: int = totals[2]
        self.contents = Contents(store, workspace_id)
        self.changes: list[Change] = []
        self._unsaved: dict[str, bytes | int] = {}
        self._unsaved_bytes = 0
        self._owed = False

    def admit(self, size: int, files: int) -> None:
        if (size > 0 or files > 0) and self._over_quota(size, files):
            # Another program may have deleted files. Only a write that is about to be refused pays for a walk.
            with Jail(self._root, self._store.settings) as jail:
                self.set_usage(*count_usage(jail))
            if refusal := self._over_quota(size, files):
                raise refusal

    def keep(self, state: State, content: bytes | OpenFile) -> None:
        if state.version is None or (state.version not in self._unsaved and self.contents.has(state.version)):
            return
        self._owed = True
        if isinstance(content, bytes) and len(content) <= INLINE_UP_TO:
            self.offer(state, content)
        elif state.version not in self._unsaved:
            chunks = [content] if isinstance(content, bytes) else disk.read_chunks(content.fd)
            self._unsaved[state.version] = self.contents.write_file(state.version, chunks)

    def secure(self) -> None:
        if self._owed:
            self._save_contents()

    def offer(self, state: State, content: bytes) -> None:
        # Keeping small content now spares the next overwrite a commit, and survives an outside edit.
        if state.version is not None and len(content) <= INLINE_UP_TO:
            self._unsaved[state.version] = content
            self._unsaved_bytes += len(content)
            if self._unsaved_bytes > _MOST_BUFFERED_BYTES:
                self._save_contents()

    def set_usage(self, size: int, files: int) -> None:
        """Take a fresh count, which includes the changes so far."""
        grown_size, grown_files = self._growth()
        self._size, self._files, self._recounted = size - grown_size, files - grown_files, True

    def commit(self, action: str, user_name: str | None, session_id: str | None) -> None:
        """Record the changes so far as one batch."""
        if not self.changes and not self._recounted:
            return
        first, last = self.last_change + 1, self.last_change + len(self.changes)
        size, files = self._usage()
        shared = {"workspace_id": self._workspace_id, "batch": first, "action": action, "at": now_ms()}
        shared |= {"user_name": user_name, "session_id": session_id}
        self._store.db.apply(
            self.contents.insert(self._unsaved),
            (
                _INSERT_CHANGE,
                (_row(shared, number, change) for number, change in enumerate(self.changes, first)),
            ),
            (_SET_TOTALS, [{"workspace_id": self._workspace_id, "size": size, "files": files, "last": last}]),
        )
        self._size, self._files, self.last_change, self._recounted = size, files, last, False
        self.changes, self._unsaved = [], {}

    def _save_contents(self) -> None:
        self._store.db.apply(self.contents.insert(self._unsaved))
        self._unsaved, self._unsaved_bytes, self._owed = {}, 0, False

    def _growth(self) -> tuple[int, int]:
        before, after = usage(c.before for c in self.changes), usage(c.after for c in self.changes)
        return after[0] - before[0], after[1] - before[1]

    def _usage(self) -> tuple[int, int]:
        size, files = self._growth()
        return max(self._size + size, 0), max(self._files + files, 0)

    def _over_quota(self, size: int, files: int) -> CarrelError | None:
        settings, (used_size, used_files) = self._store.settings, self._usage()
        if size > 0 and used_size + size > settings.max_workspace_bytes:
            return quota_exceeded(settings.max_workspace_bytes, "bytes")
        if files > 0 and used_files + files > settings.max_workspace_files:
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


def states_of(row: Any) -> tuple[State | None, State | None]:
    """What a row of `changes` found, and what it left."""
    return (
        State(row.old_kind, row.old_version, row.old_size, row.old_mode) if row.old_kind else None,
        State(row.kind, row.version, row.size, row.mode) if row.kind else None,
    )


def _row(shared: dict[str, Any], number: int, change: Change) -> dict[str, Any]:
    path = os.fsencode(change.path)
    row = {
        **shared,
        "id": number,
        "path": path,
        "path_key": path[:PATH_KEY_BYTES],
        "source": change.source and os.fsencode(change.source),
        "destination": change.destination and os.fsencode(change.destination),
        "implied": change.implied,
    }
    row["kind"], row["version"], row["size"], row["mode"] = change.after or (None,) * 4
    row["old_kind"], row["old_version"], row["old_size"], row["old_mode"] = change.before or (None,) * 4
    return row
