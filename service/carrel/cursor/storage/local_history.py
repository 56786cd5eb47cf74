"""Reading and adding to Cursor's local history, which has a snapshot of a file from each time that it was saved.

`History/` has a folder for each file. In it, `entries.json` names the file and lists its snapshots.
"""

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from carrel.clock import rfc3339
from carrel.cursor.json_values import Object, as_id, as_ms, as_object, as_text, objects, parse_json
from carrel.cursor.problems import ReportProblem, unreadable
from carrel.cursor.results import Artifact
from carrel.cursor.storage.project_locations import ProjectLocation, parse_location
from carrel.cursor.storage.store import CursorStore, folders_in, write_durably

_INDEX = "entries.json"
_EXTENSION = re.compile(r"\.[A-Za-z0-9]{1,16}\Z")
_SAVE_LAG_MS = 60_000  # an edit is saved a little after the message that made it


class SnapshotEntry(NamedTuple):
    """A snapshot that has not been read yet. Entries sort by time."""

    saved_ms: int
    path: str  # of the project's file, relative to the workspace
    stored_in: Path


class FileSnapshot(NamedTuple):
    """A file's content at one moment."""

    path: str  # relative to the workspace
    saved_ms: int
    content: bytes

    def as_artifact(self) -> Artifact:
        """The snapshot for a JSON export: as text if it is UTF-8, and otherwise in base64."""
        artifact: Artifact = {"path": self.path, "timestamp": rfc3339(self.saved_ms), "content": ""}
        try:
            artifact["content"] = self.content.decode()
        except UnicodeDecodeError:
            artifact["content"] = base64.b64encode(self.content).decode()
            artifact["encoding"] = "base64"
        return artifact


class _FileHistory(NamedTuple):
    """What one `entries.json` says."""

    location: ProjectLocation
    folder: Path
    saves: list[tuple[int, str]]  # the time and the file name of each snapshot


class LocalHistory:
    """The index of a store's local history. It is read once, when it is first needed."""

    def __init__(self, store: CursorStore, report: ReportProblem) -> None:
        self._folder = store.root / "History"
        self._report = report
        self._entries_by_project: dict[ProjectLocation, list[SnapshotEntry]] = {}

    def entries(self, project: ProjectLocation, start_ms: int, end_ms: int) -> list[SnapshotEntry]:
        """The snapshots of a project's files that were saved between two moments, or just after."""
        if project not in self._entries_by_project:
            self._entries_by_project[project] = list(self._all_entries(project))
        entries = self._entries_by_project[project]
        return [entry for entry in entries if start_ms <= entry.saved_ms <= end_ms + _SAVE_LAG_MS]

    def has(self, resource: ProjectLocation, saved_ms: int) -> bool:
        """Whether a file has a snapshot from this moment."""
        history = self._by_location.get(resource)
        return history is not None and saved_ms in dict(history.saves)

    def add(self, uri: str, saved_ms: int, content: bytes) -> None:
        """Add a snapshot of the file with this URI. Adding it again changes nothing."""
        folder = self._folder_of(uri)
        index = _read_index(folder) or {"version": 1, "resource": uri}
        entries = objects(index.get("entries"))
        name = _snapshot_name(uri, saved_ms, content)
        if any(entry.get("id") == name for entry in entries):
            return
        folder.mkdir(parents=True, exist_ok=True)
        write_durably(folder / name, content)
        entries.append({"id": name, "timestamp": saved_ms})
        entries.sort(key=lambda entry: as_ms(entry.get("timestamp")) or 0)
        write_durably(folder / _INDEX, json.dumps(index | {"entries": entries}).encode())

    def remove(self, uri: str, saved_ms: int, content: bytes) -> None:
        """Take back `add`. The snapshots that Cursor has taken since stay."""
        folder = self._folder_of(uri)
        index = _read_index(folder)
        name = _snapshot_name(uri, saved_ms, content)
        others = [entry for entry in objects(index.get("entries")) if entry.get("id") != name]
        (folder / name).unlink(missing_ok=True)
        if others:
            write_durably(folder / _INDEX, json.dumps(index | {"entries": others}).encode())
        else:
            (folder / _INDEX).unlink(missing_ok=True)
            folder.rmdir()

    def _folder_of(self, uri: str) -> Path:
        """The folder that has a file's history, or else the one in which Cursor will look for it."""
        location = parse_location(uri)
        if location and (history := self._by_location.get(location)):
            return history.folder
        folder = self._folder / _editor_hash(uri)
        while os.path.lexists(folder / _INDEX) and _read_index(folder).get("resource") != uri:
            folder = folder.with_name(f"{folder.name}_")  # it is another file's, or damaged
        return folder

    @cached_property
    def _by_location(self) -> dict[ProjectLocation, _FileHistory]:
        return {history.location: history for history in self._file_histories}

    def _all_entries(self, project: ProjectLocation) -> Iterator[SnapshotEntry]:
        for history in self._file_histories:
            if path := history.location.relative_to(project):
                for saved_ms, name in history.saves:
                    yield SnapshotEntry(saved_ms, as_text(path), history.folder / name)

    @cached_property
    def _file_histories(self) -> list[_FileHistory]:
        histories = []
        for folder in folders_in(self._folder):
            try:
                index = as_object(parse_json((folder / _INDEX).read_bytes()))
            except FileNotFoundError:
                continue
            except OSError:
                index = {}
            if not index:
                self._report(unreadable(f"History/{folder.name}/entries.json is not a JSON object."))
            elif location := parse_location(index.get("resource")):
                histories.append(_FileHistory(location, folder, _saves_in(index)))
        return histories


def _read_index(folder: Path) -> Object:
    try:
        return as_object(parse_json((folder / _INDEX).read_bytes()))
    except FileNotFoundError:
        return {}


def _editor_hash(uri: str) -> str:
    """The name that VS Code gives a file's folder: its hash of the URI, a signed number of 32 bits, in hex."""
    number = 149417
    for byte in uri.encode():
        number = (number * 31 + byte) % 2**32
    return f"{number - 2**32 if number >= 2**31 else number:x}"


def _snapshot_name(uri: str, saved_ms: int, content: bytes) -> str:
    extension = _EXTENSION.search(uri)
    digest = hashlib.sha256(b"%d:%b" % (saved_ms, content)).hexdigest()
    return digest[:12] + (extension.group() if extension else "")


def _saves_in(index: Object) -> list[tuple[int, str]]:
    saves = []
    for entry in objects(index.get("entries")):
        saved_ms = as_ms(entry.get("timestamp"))
        name = as_id(entry.get("id"))
        if saved_ms and _is_plain_name(name):
            saves.append((saved_ms, name))
    return saves


def _is_plain_name(name: str) -> bool:
    """Whether the name stays inside the folder that it is joined to, on every system."""
    return name not in ("", ".", "..") and not any(character in name for character in "/\\:")


def read_snapshots(entries: Iterable[SnapshotEntry], report: ReportProblem) -> Iterator[FileSnapshot]:
    """Read the snapshots one at a time, oldest first. A link counts as missing."""
    for entry in sorted(entries):
        try:
            if entry.stored_in.is_symlink():
                raise FileNotFoundError
            yield FileSnapshot(entry.path, entry.saved_ms, entry.stored_in.read_bytes())
        except OSError:
            folder = entry.stored_in.parent.name
            report(unreadable(f"A snapshot in History/{folder} is missing or unreadable."))
