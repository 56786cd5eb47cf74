"""The answers to a script's `open`, `os` and `pathlib`, from its draft. `FileSystem.calls` lists them."""

import codecs
import time
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Any

from pydantic_monty import MontyFileHandle, ScanEntry, StatResult

from carrel.change.plan_nodes import Node
from carrel.errors import CarrelError, bad_argument, quoted
from carrel.files.list_entries import list_files
from carrel.files.states import examine
from carrel.jail import Kind, WithinFileError
from carrel.jail.locations import LISTED_AS_FOLDERS, not_a_folder
from carrel.operations.delete import delete_file
from carrel.operations.move import move_file
from carrel.operations.write import create_directory
from carrel.operations.write_target import already_exists
from carrel.scripts import contents
from carrel.scripts.draft import WORKING_DIRECTORY, Draft, as_path
from carrel.scripts.open_files import OpenFiles

Target = PurePosixPath | MontyFileHandle
_NOTHING_THERE = ("not_found", "not_a_directory", "outside_workspace", "invalid_path")


class FileSystem:
    """One script's file system."""

    def __init__(self, draft: Draft, open_files: OpenFiles) -> None:
        self._draft = draft
        self._open_files = open_files
        self._next_encoding: str | None = None
        self._encodings: dict[str, str | None] = {}
        """For each file that is open for reading, the encoding that the script has named."""

    def calls(self) -> dict[str, Callable[..., Any]]:
        """The function for each of Monty's calls to its host."""
        return {
            "open": self._open,
            "Path.exists": lambda target: self._kind(target) is not None,
            "Path.is_file": lambda target: self._kind(target) == "file",
            "Path.is_dir": lambda target: self._kind(target) == "directory",
            "Path.is_symlink": lambda target: self._kind(target, follow=False) == "symlink",
            "Path.read_text": self._read_text,
            "Path.read_bytes": self._read_bytes,
            "Path.write_text": self._replace,
            "Path.write_bytes": self._replace,
            "Path.append_text": self._write,
            "Path.append_bytes": self._write,
            "Path.write_bytes_at": lambda target, offset, data: self._write(target, data, offset),
            "Path.mkdir": self._make_folder,
            "Path.unlink": self._unlink,
            "Path.rmdir": self._remove_folder,
            "Path.rename": self._rename,
            "Path.iterdir": self._list,
            "Path.scan": self._scan,
            "Path.stat": self._stat,
            "Path.resolve": self._resolve,
            "Path.absolute": lambda target: target,
            "os.getenv": lambda name, default=None: default,
            "os.environ": dict,
            "time.sleep": self._draft.budget.sleep,
        }

    def use_encoding(self, name: str) -> None:
        """Name the encoding of the file that is opened next, since Monty's own `open` takes none."""
        try:
            "".encode(name)
            codec = codecs.lookup(name).name
        except (LookupError, TypeError, ValueError):
            raise bad_argument("encoding", "is unknown.", "Leave it out, and it is detected.") from None
        self._next_encoding = None if codec in ("utf-8", "ascii") else codec

    # Reading and writing

    def _open(self, target: PurePosixPath, mode: str) -> MontyFileHandle:
        path = _path_of(target)
        encoding = self._next_encoding
        self._next_encoding = None
        if "r" in mode:
            self._require_file(path)
            self._encodings[path] = None if encoding == "utf-8-sig" else encoding
        else:
            self._open_files.open(path, mode, encoding)
        return MontyFileHandle(str(target), mode)

    def _require_file(self, path: str) -> None:
        self._open_files.flush(path)
        try:
            with self._draft.locate(path) as location:
                if location.require() != "file":
                    raise location.not_a_file(location.kind)
        except WithinFileError:
            list_files(self._draft.view, path)

    def _read_text(self, target: Target) -> str:
        path = _path_of(target)
        self._open_files.flush(path)
        encoding = self._encodings.pop(path, None)
        return contents.read_text(self._draft, path, as_stored=True, encoding=encoding)

    def _read_bytes(self, target: Target) -> bytes:
        path = _path_of(target)
        self._open_files.flush(path)
        return contents.read_bytes(self._draft, path)[1]

    def _replace(self, target: Target, content: str | bytes) -> int:
        path = _path_of(target)
        self._open_files.open(path, "w" if isinstance(content, str) else "wb")
        self._write(target, content)
        self._open_files.flush()
        return len(content)

    def _write(self, target: Target, content: str | bytes, offset: int | None = None) -> int:
        if isinstance(content, str):
            self._open_files.write_text(_path_of(target), content)
        else:
            self._open_files.write_bytes(_path_of(target), content, offset)
        return len(content)

    # Names

    def _make_folder(self, target: Target, parents: bool = False, exist_ok: bool = False) -> None:
        """Missing folders above it are always made, as by every tool."""
        if self._kind(target) == "directory":
            if not exist_ok:
                raise already_exists(_path_of(target), "Pass exist_ok=True.")
            return
        plan = self._draft.to_change()
        create_directory(plan.view, plan, _path_of(target))

    def _unlink(self, target: Target) -> None:
        if self._kind(target, follow=False) == "directory":
            detail = f"{quoted(_path_of(target))} is a folder."
            raise CarrelError("is_directory", detail, "Use delete_file(path, recursive=True).")
        plan = self._draft.to_change()
        delete_file(plan.view, plan, _path_of(target))

    def _remove_folder(self, target: Target) -> None:
        if self._kind(target, follow=False) not in (None, "directory"):
            raise not_a_folder(_path_of(target))
        plan = self._draft.to_change()
        delete_file(plan.view, plan, _path_of(target))

    def _rename(self, source: Target, destination: Target) -> None:
        self._open_files.flush()
        plan = self._draft.to_change()
        if source != destination:
            moved = move_file(plan.view, plan, _path_of(source), _path_of(destination), overwrite=True)
            self._draft.remarks.add_from("rename", moved)

    def _kind(self, target: Target, *, follow: bool = True) -> Kind | None:
        self._open_files.flush()
        return self._kind_at(_path_of(target), follow=follow)

    def _kind_at(self, path: str, *, follow: bool = True) -> Kind | None:
        try:
            try:
                with self._draft.locate(path, follow=follow) as location:
                    return location.kind
            except WithinFileError:
                listing = list_files(self._draft.view, path)
                is_file = "file" in listing or any(e["path"] == listing["path"] for e in listing["entries"])
                return "file" if is_file else "directory"
        except CarrelError as error:
            if error.code not in _NOTHING_THERE:
                raise
            return None

    def _stat(self, target: Target) -> StatResult:
        self._open_files.flush()
        plan = self._draft.plan
        path = _path_of(target)
        with plan.view.route(path).locate(path) as location:
            kind = location.require()
            with examine(location) if self._draft.is_lent(path) else plan.examine(location) as found:
                modified = found.status.st_mtime if hasattr(found, "status") else time.time()
                if kind == "directory":
                    return StatResult.dir_stat(mtime=modified)
                return StatResult.file_stat(found.size, mtime=modified)

    def _resolve(self, target: Target) -> PurePosixPath:
        self._open_files.flush()
        with self._draft.locate(_path_of(target)) as location:
            return PurePosixPath(WORKING_DIRECTORY, location.path)

    # Folders

    def _list(self, target: PurePosixPath) -> list[PurePosixPath]:
        top, *entries = self._scan(target, max_depth=1)
        if not top.is_dir:
            raise not_a_folder(_path_of(target))
        return [target / entry.path for entry in entries]

    def _scan(self, target: Target, *, max_depth: int | None, **pattern: Any) -> list[ScanEntry]:
        """A folder and what lies below it. Monty applies the pattern. Links to folders are not entered."""
        self._open_files.flush()
        try:
            with self._draft.locate(_path_of(target)) as location:
                kind = location.require()
                path = location.path
        except WithinFileError:
            return self._scan_listing(_path_of(target), max_depth)
        if kind == "file" and path.lower().endswith(LISTED_AS_FOLDERS):
            return self._scan_listing(path, max_depth)
        if self._draft.is_lent(_path_of(target)):
            if kind == "directory":
                return self._scan_listing(_path_of(target), max_depth)
            return [ScanEntry("", False, kind == "file", False)]
        top = self._draft.plan.node(path)
        assert top is not None
        return list(self._entries(top, path, max_depth))

    def _entries(self, top: Node, top_path: str, max_depth: int | None) -> Iterator[ScanEntry]:
        waiting = [("", top, 0)]
        while waiting:
            path, node, depth = waiting.pop()
            is_link = node.kind == "symlink"
            kind = self._kind_at(f"{top_path}/{path}") if is_link else node.kind
            yield ScanEntry(_sendable(path), kind == "directory", kind == "file", is_link)
            if node.kind == "directory" and depth != max_depth:
                self._draft.budget.pace()
                children = self._children(node, path or top_path)
                for name in sorted(children, reverse=True):
                    waiting.append((f"{path}/{name}" if path else name, children[name], depth + 1))

    def _children(self, folder: Node, path: str) -> dict[str, Node]:
        try:
            return self._draft.plan.children(folder)
        except (PermissionError, FileNotFoundError):
            self._draft.remarks.add(path, "This folder would not open, and was listed as empty.")
            return {}

    def _scan_listing(self, path: str, max_depth: int | None) -> list[ScanEntry]:
        """What `list_files` gives for a folder that is not in the plan: a document's, or a reference's."""
        listing = list_files(self._draft.view, path, recursive=max_depth != 1, limit=contents.ALL_LINES)
        self._draft.remarks.add_from("list_files", listing)
        entries = [ScanEntry("", True, False, False)]
        for entry in listing["entries"]:
            if inner := entry["path"].removeprefix(listing["path"]).lstrip("/"):
                is_link = entry["type"] == "symlink"
                kind = self._kind_at(entry["path"]) if is_link else entry["type"]
                entries.append(ScanEntry(_sendable(inner), kind == "directory", kind == "file", is_link))
        return entries


def _path_of(target: Target) -> str:
    return as_path(target.path if isinstance(target, MontyFileHandle) else target)


def _sendable(path: str) -> str:
    """A path with each byte that is not UTF-8 spelled out, since Monty's strings cannot hold one."""
    return path.encode(errors="backslashreplace").decode()
