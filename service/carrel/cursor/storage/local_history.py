"""Cursor's local history: a snapshot of a file each time it was saved, filed under the file's path."""

import base64
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from carrel.clock import rfc3339
from carrel.cursor.json_values import as_id, as_ms, as_object, as_text, objects, parse
from carrel.cursor.results import Artifact
from carrel.cursor.storage.project_locations import ProjectPlace, from_stored
from carrel.cursor.storage.records import Report, broken
from carrel.cursor.storage.store import CursorStore, folders

_SAVE_LAG_MS = 60_000  # an edit is saved a little after the message that made it


class Snapshot(NamedTuple):
    path: str  # in the workspace
    at: int
    content: bytes

    def artifact(self) -> Artifact:
        found: Artifact = {"path": self.path, "timestamp": rfc3339(self.at), "content": ""}
        try:
            found["content"] = self.content.decode()
        except UnicodeDecodeError:
            found["content"], found["encoding"] = base64.b64encode(self.content).decode(), "base64"
        return found


class Entry(NamedTuple):
    """A snapshot that has not been read yet."""

    at: int
    path: str  # in the workspace
    stored: Path


class _File(NamedTuple):
    resource: ProjectPlace
    folder: Path
    entries: list[tuple[int, str]]


class LocalHistory:
    def __init__(self, store: CursorStore, report: Report) -> None:
        self._root = store.root / "History"
        self._report = report
        self._by_root: dict[ProjectPlace, list[Entry]] = {}

    def entries(self, root: ProjectPlace, start: int, end: int) -> list[Entry]:
        """Those of the files in `root` that were taken between two moments."""
        if root not in self._by_root:
            self._by_root[root] = [
                Entry(at, as_text(path), file.folder / name)
                for file in self._files
                if (path := file.resource.below(root))
                for at, name in file.entries
            ]
        return [entry for entry in self._by_root[root] if start <= entry.at <= end + _SAVE_LAG_MS]

    @cached_property
    def _files(self) -> list[_File]:
        files = []
        for folder in folders(self._root):
            try:
                index = as_object(parse((folder / "entries.json").read_bytes()))
            except FileNotFoundError:
                continue
            except OSError:
                index = {}
            if (resource := from_stored(index.get("resource"))) is None:
                if not index:
                    self._report(broken(f"History/{folder.name}/entries.json is not a JSON object."))
                continue
            entries = [(as_ms(e.get("timestamp")), as_id(e.get("id"))) for e in objects(index.get("entries"))]
            usable = [(at, name) for at, name in entries if at and _is_name(name)]
            files.append(_File(resource, folder, usable))
        return files


def read_snapshots(entries: Iterable[Entry], report: Report) -> Iterator[Snapshot]:
    """Oldest first."""
    for at, path, stored in sorted(entries):
        try:
            if stored.is_symlink():
                raise FileNotFoundError
            yield Snapshot(path, at, stored.read_bytes())
        except OSError:
            report(broken(f"A snapshot in History/{stored.parent.name} is missing or unreadable."))


def _is_name(name: str) -> bool:
    return name not in ("", ".", "..") and not any(mark in name for mark in "/\\:")
