"""The history of an import: its changes, checkpoints and inventory, checked and turned into rows.

Changes keep their numbers, since those count within one workspace. So all that refers to a change stays true.
"""

import json
import os
from collections.abc import Iterable, Iterator
from typing import Any

from carrel.accounts.users import User, name_key, names_in_use
from carrel.change.change_rows import rows_for
from carrel.clock import now_ms
from carrel.db.stored_values import new_id
from carrel.errors import quoted
from carrel.files import manifests
from carrel.files.manifests import Manifest, ManifestItem
from carrel.files.states import Change, State, usage
from carrel.history.checkpoint_rows import UNREAD
from carrel.maintenance.exports import links, quota
from carrel.maintenance.exports.content_index import ContentIndex
from carrel.maintenance.exports.import_sessions import ImportedSessions
from carrel.maintenance.exports.records import (
    ChangeRecord,
    CheckpointRecord,
    PathRecord,
    StateRecord,
    Summary,
    check_path,
    damaged,
)
from carrel.store import Store

_IMPORTED = " (imported)"
_DAY_MS = 86_400_000
_MANIFEST_FORMAT = 2
_MARK_LENGTHS = {"directory": (0, 1), "file": (0, 4), "symlink": (0, 4), "other": (0, 1, 4)}


class ImportedHistory:
    """Turns the records of one export's history into rows of the workspace `workspace_id`."""

    def __init__(
        self,
        store: Store,
        owner: User,
        workspace_id: str,
        summary: Summary,
        sessions: ImportedSessions,
        index: ContentIndex,
    ) -> None:
        self._settings = store.settings
        self._workspace_id = workspace_id
        self._summary = summary
        self._sessions = sessions
        self._index = index
        self._now = now_ms()
        self._other_users = {name_key(name) for name in names_in_use(store)} - {name_key(owner.name)}
        self._namesakes: set[str] = set()
        self._oldest = self._now
        self._has_unsafe_links = False

    @property
    def notes(self) -> list[str]:
        """What the importer should know of the rows that have been made."""
        notes = [
            f"A user here is also called {quoted(name)}, so history calls that author {quoted(name + _IMPORTED)}."
            for name in sorted(self._namesakes)
        ]
        if self._has_unsafe_links:
            notes.append("History names links that may lead out of the folder. Those cannot be brought back.")
        days = self._settings.history_days
        if self._oldest < self._now - days * _DAY_MS:
            notes.append(
                f"History is kept here for {days:g} days. What is older will be pruned at the next clean-up, "
                "unless an admin gives this workspace a longer limit first."
            )
        return notes

    def change_rows(self, records: Iterable[ChangeRecord]) -> Iterator[dict[str, Any]]:
        last = 0
        for record in records:
            if not last < record.id <= self._summary.last_change:
                raise damaged("its changes are out of order")
            last = record.id
            yield self._change_row(record)

    def checkpoint_rows(self, records: Iterable[CheckpointRecord]) -> Iterator[dict[str, Any]]:
        for record in records:
            if record.last_change > self._summary.last_change:
                raise damaged("a checkpoint is ahead of the history")
            digest, manifest = self._safe_manifest(record.manifest)
            size, files = usage(item.state for item in manifest.values() if item.state != UNREAD)
            created_at = self._time(record.created_at)
            yield {
                "id": new_id("checkpoint", created_at),
                "workspace_id": self._workspace_id,
                "name": record.name,
                "manifest": digest,
                "files": files,
                "size": min(size, 1 << 62),
                "user_name": self._author(record.author),
                "session_id": self._sessions.id_in_history(record.session),
                "created_at": created_at,
                "change_id": record.last_change,
                "automatic": record.automatic,
            }

    def inventory_row(self, records: Iterable[PathRecord]) -> dict[str, Any]:
        """With the original's inventory, the next scan records just what had gone unrecorded there."""
        manifest: Manifest = {}
        for record in records:
            state = self._safe_state(record.path, record.state.state)
            if state != UNREAD:
                manifest[record.path] = ManifestItem(state, (), settled=False)
        return {
            "workspace_id": self._workspace_id,
            "change_id": self._summary.inventory_change,
            "manifest": manifests.pack_inventory(manifest),
        }

    def _change_row(self, record: ChangeRecord) -> dict[str, Any]:
        change = Change(
            record.path,
            before=self._safe_state(record.path, record.before.state) if record.before else None,
            after=self._safe_state(record.path, record.after.state) if record.after else None,
            implied=record.implied,
            source=record.source,
            revives=record.revives,
            reverses=record.reverses,
            old_path=record.old_path,
        )
        [row] = rows_for(change)
        return row | {
            "workspace_id": self._workspace_id,
            "id": record.id,
            "batch": record.batch,
            "action": record.action,
            "at": self._time(record.at),
            "user_name": self._author(record.author),
            "session_id": self._sessions.id_in_history(record.session),
            "move": record.move,
            "destination": record.destination and os.fsencode(record.destination),
            "back_to": record.back_to,
            "script": record.script,
        }

    def _time(self, ms: int) -> int:
        """A time of history. One in the future would keep its row, and all later ones, from ever being pruned."""
        ms = min(max(ms, 0), self._now)
        self._oldest = min(self._oldest, ms)
        return ms

    def _author(self, name: str | None) -> str | None:
        """An author's name. Nobody vouches for an export, so it may not put words into another user's mouth."""
        while name is not None and name_key(name) in self._other_users:
            self._namesakes.add(name)
            name += _IMPORTED
        return name

    def _safe_state(self, path: str, state: State) -> State:
        """The state, with its content's true size if that is kept.

        A link that could lead out of the workspace is not brought back at all.
        """
        length = self._index.length_of(state.digest) if state.digest else None
        if state.kind == "file" and length is not None:
            return state._replace(size=length)
        if state.kind != "symlink":
            return state
        target = self._index.read(state.digest or "", links.LONGEST_TARGET_BYTES)
        if target is None:
            return UNREAD
        if links.stays_inside(path, os.fsdecode(target)):
            return state
        self._has_unsafe_links = True
        return UNREAD

    def _safe_manifest(self, digest: str) -> tuple[str, Manifest]:
        """Check a checkpoint's manifest. One with unsafe states is written anew, and so gets another digest."""
        packed = self._index.read(digest, quota.records_allowance(self._settings))
        if packed is None:
            raise damaged("a checkpoint's list of paths is missing or too long")
        if sum(map(packed.count, (b",", b"[", b"{"))) > quota.most_manifest_values(self._settings):
            raise damaged("a checkpoint lists more paths than a workspace may hold")
        manifest = _checked_manifest(packed)
        safe = {
            path: item._replace(state=self._safe_state(path, item.state)) for path, item in manifest.items()
        }
        if safe != manifest:
            digest = self._index.add_bytes(manifests.pack(safe))
            quota.require_content_fits(self._settings, self._index)
        return digest, safe


def _checked_manifest(packed: bytes) -> Manifest:
    try:
        number, rows, _ = json.loads(packed)
        manifest = manifests.unpack(packed)
        if number != _MANIFEST_FORMAT or len(rows) != len(manifest):
            raise ValueError
        for path, *state, mark in rows:
            check_path(path)
            record = StateRecord.model_validate(dict(zip(State._fields, state, strict=True)))
            if len(mark) not in _MARK_LENGTHS[record.kind] or not all(map(_is_status_number, mark)):
                raise ValueError
    except (ValueError, TypeError, RecursionError):
        raise damaged("a checkpoint's list of paths is malformed, or has a path that leads out") from None
    return manifest


def _is_status_number(value: Any) -> bool:
    return isinstance(value, int) and abs(value) < 1 << 64
