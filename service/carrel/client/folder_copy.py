"""Copies files and whole folders between this machine and a workspace, by the rules of `cp -r`.

`put` and `get` are the work of `carrel files put` and `carrel files get`. Each first lists all that it will copy, and
then copies one file at a time. A file that fails is noted in the report, and the rest go on.
"""

import os
import posixpath
import stat
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

from pathvalidate import is_valid_filename

from carrel.client.local_files import Download, Progress
from carrel.client.real_paths import is_listing_of_file, real_path
from carrel.errors import CarrelError, from_os_error, quoted
from carrel.text.lookalikes import composed, plain_spelling

_FATAL_CODES = ("unauthorized", "read_only", "unavailable", "disk_full")
OnProgress = Callable[[int, int], None]
"""Is told the bytes done, and the bytes in all."""


class SessionFiles(Protocol):
    """A session's files: a `Session` of a server, or the same in a data directory."""

    def call_tool(self, name: str, arguments: Mapping[str, Any], /) -> Mapping[str, Any]: ...

    def iter_bytes(self, path: str, /) -> Generator[bytes, None, None]: ...

    def upload(
        self, path: str, source: BinaryIO, /, *, progress: Progress | None = None
    ) -> Mapping[str, Any]: ...


class _TreeEntry(NamedTuple):
    """A file or folder to copy, with its path on either side."""

    local: Path
    remote: str
    kind: str
    size: int


@dataclass
class TransferReport:
    """How much was copied, and what failed. `--json` prints these fields."""

    files: int = 0
    bytes: int = 0
    failed: list[dict[str, str]] = field(default_factory=list)

    def count_file(self, size: int) -> None:
        self.files += 1
        self.bytes += size

    @contextmanager
    def attempt(self, path: str | Path) -> Iterator[None]:
        """Note a failure in the block as that of `path`, and go on. One that every other file would meet is raised."""
        try:
            yield
        except (CarrelError, OSError) as failure:
            error = failure if isinstance(failure, CarrelError) else _local_error(failure)
            if error.code in _FATAL_CODES:
                raise
            self.failed.append(
                {"path": str(path), "code": error.code, "detail": error.detail, "hint": error.hint}
            )


def tool_pages(files: SessionFiles, tool: str, **arguments: Any) -> Iterator[Mapping[str, Any]]:
    """Each page of a tool's result, to the last."""
    page = files.call_tool(tool, arguments)
    yield page
    while page["next_cursor"]:
        page = files.call_tool(tool, {**arguments, "cursor": page["next_cursor"]})
        yield page


def put(
    files: SessionFiles, sources: Sequence[str], destination: str, on_progress: OnProgress
) -> TransferReport:
    """Upload local files and folders. Files that are there are replaced, and the workspace's history keeps them."""
    report = TransferReport()
    into_folder = len(sources) > 1 or destination.endswith("/") or _is_folder(files, destination)
    destination = _with_real_folder(files, destination, into_folder)
    items: list[_TreeEntry] = []
    for source in sources:
        remote = posixpath.join(destination, _last_name(source)) if into_folder else destination
        with report.attempt(source):
            items += _local_tree(Path(source), remote, os.stat(source), report)

    folders = [item for item in items if item.kind == "directory"]
    others = [item for item in items if item.kind != "directory"]
    uploaded_paths: dict[str, list[str]] = {}  # the real paths, by what all their spellings have in common
    for item, progress in _with_progress(others, on_progress):
        with report.attempt(item.local):
            _require_file(item)
            folded_path = composed(posixpath.normpath(item.remote)).casefold()
            namesakes = uploaded_paths.setdefault(folded_path, [])
            if namesakes and real_path(files, item.remote) in namesakes:
                raise _just_copied_error()
            with open(item.local, "rb") as file:
                written = files.upload(item.remote, file, progress=progress)
            namesakes.append(written["path"])
            report.count_file(item.size)
    _make_folders(files, folders, report)
    return report


def get(
    files: SessionFiles, sources: Sequence[str], destination: str, on_progress: OnProgress, *, overwrite: bool
) -> TransferReport:
    """Download files and folders. A local file that differs is replaced only with `overwrite`, as nothing keeps it."""
    report = TransferReport()
    items: list[_TreeEntry] = []
    into_folder = len(sources) > 1 or destination.endswith(("/", os.sep)) or os.path.isdir(destination)
    for source in sources:
        with report.attempt(source):
            top = Path(destination)
            if into_folder:
                top = _local_path_below(top, _last_name(source.replace("\\", "/")))
            items += _remote_tree(files, source, top, report)
    saved: set[tuple[int, int]] = set()
    for item, progress in _with_progress(items, on_progress):
        with report.attempt(item.remote):
            _require_inside(item.local, Path(destination))
            if item.kind == "directory":
                item.local.mkdir(parents=True, exist_ok=True)
                continue
            _require_file(item)
            if overwrite and item.local.exists() and _identity(item.local) in saved:
                raise _just_copied_error()
            with closing(files.iter_bytes(item.remote)) as chunks:
                size = _save(chunks, item.local, progress, overwrite)
            saved.add(_identity(item.local))
            report.count_file(size)
    return report


def _with_real_folder(files: SessionFiles, destination: str, is_folder: bool) -> str:
    """The destination, with its folder as the workspace spells it.

    The user may have typed the folder's name plainly, and an upload takes each name as it is.
    """
    if is_folder:
        return real_path(files, destination)
    folder, name = posixpath.split(destination.replace("\\", "/"))
    return posixpath.join(real_path(files, folder or "."), name)


def _make_folders(files: SessionFiles, folders: list[_TreeEntry], report: TransferReport) -> None:
    """Make the folders that no upload has. This comes last, since `create_directory` takes a look-alike for one."""
    mistaken: list[Path] = []
    for item in folders:
        if any(item.local.is_relative_to(folder) for folder in mistaken):
            continue
        with report.attempt(item.local):
            found = files.call_tool("create_directory", {"path": item.remote})["path"]
            wanted_name = composed(_last_name(item.remote))
            found_name = composed(_last_name(found))
            if wanted_name != found_name and plain_spelling(wanted_name) == plain_spelling(found_name):
                mistaken.append(item.local)
                raise CarrelError(
                    "already_exists",
                    f"This folder has no files, and was not made beside {quoted(found)}, which looks the same.",
                    "Rename it, or put a file in it.",
                )


def _identity(path: Path) -> tuple[int, int]:
    """A file's device and inode, which all its spellings share on a volume that ignores case or Unicode form."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _just_copied_error() -> CarrelError:
    return CarrelError(
        "already_exists",
        "It would replace another file that has just been copied to the same name.",
        "Copy it by itself, to another name.",
    )


def _last_name(source: str) -> str:
    """What a source is called inside a folder. `docs/.` has no name: its content lands there."""
    name = posixpath.basename(source.replace(os.sep, "/").rstrip("/"))
    return "" if name in (".", "..") else name


def _is_folder(files: SessionFiles, path: str) -> bool:
    try:
        found = files.call_tool("list_files", {"path": path, "limit": 1})
    except CarrelError as error:
        if error.code != "not_found":
            raise
        return False
    return not is_listing_of_file(found)


def _local_tree(
    path: Path, remote: str, status: os.stat_result, report: TransferReport
) -> Iterator[_TreeEntry]:
    """A local file, or a folder with all that is in it. Links inside a folder are not followed."""
    if not stat.S_ISDIR(status.st_mode):
        yield _TreeEntry(path, remote, "file" if stat.S_ISREG(status.st_mode) else "other", status.st_size)
        return
    yield _TreeEntry(path, remote, "directory", 0)
    with report.attempt(path):
        for child in sorted(path.iterdir()):
            with report.attempt(child):
                if "\\" in child.name:  # the workspace would read it as two names, or as a way upwards
                    raise CarrelError("invalid_path", "The name holds a backslash.", "Rename it.")
                yield from _local_tree(child, posixpath.join(remote, child.name), child.lstat(), report)


def _remote_tree(files: SessionFiles, source: str, top: Path, report: TransferReport) -> Iterator[_TreeEntry]:
    """A workspace's file, or a folder with all that is in it. `top` is the local path that `source` gets."""
    for number, page in enumerate(tool_pages(files, "list_files", path=source, recursive=True)):
        if is_listing_of_file(page):
            file = page.get("file") or page["entries"][0]
            yield _TreeEntry(top, file["path"], file["type"], file["size"])
            return
        if number == 0:
            yield _TreeEntry(top, page["path"], "directory", 0)
        for entry in page["entries"]:
            with report.attempt(entry["path"]):
                local = _local_path_below(top, entry["path"].removeprefix(page["path"] + "/"))
                yield _TreeEntry(local, entry["path"], entry["type"], entry["size"])
        for folder in page.get("skipped", ()):
            with report.attempt(folder["path"]):
                raise CarrelError("forbidden", folder["reason"], "Ask the operator to give Carrel access.")


def _local_path_below(top: Path, path: str) -> Path:
    """Join a path from the server to a local folder. Names that Windows reads as drives or devices are refused."""
    names = path.split("/") if path else []
    for name in names:
        odd_on_windows = os.name == "nt" and not is_valid_filename(name, platform="windows")
        if name in ("", ".", "..") or "\0" in name or odd_on_windows:
            raise CarrelError(
                "invalid_path",
                f"{quoted(name)} cannot be a name on this machine.",
                "Rename it in the workspace.",
            )
    return top.joinpath(*names)


def _require_inside(path: Path, destination: Path) -> None:
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(destination)):
        raise CarrelError(
            "invalid_path",
            "A link in the destination would lead it outside.",
            "Remove the link, or choose another destination.",
        )


def _require_file(item: _TreeEntry) -> None:
    if item.kind != "file":
        raise CarrelError(
            "invalid_argument",
            "It is a link, pipe or device, and those are not copied.",
            "To copy what a link leads to, name the link itself.",
        )


def _save(chunks: Iterator[bytes], path: Path, progress: Progress, overwrite: bool) -> int:
    """Write a downloaded file, and return its size. Without `overwrite`, an existing file is only compared."""
    if path.is_file() and not overwrite:
        with open(path, "rb") as file:
            if all(file.read(len(chunk)) == chunk for chunk in chunks) and not file.read(1):
                return file.tell()
        raise CarrelError("already_exists", "A local file of that name differs.", "--overwrite replaces it.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with Download(path, progress) as download:
        for chunk in chunks:
            download.write(chunk)
        download.keep()
        return download.size


def _with_progress(items: list[_TreeEntry], on_progress: OnProgress) -> Iterator[tuple[_TreeEntry, Progress]]:
    """Each item, with what reports its own bytes as a part of the whole."""
    done = 0
    total = sum(item.size for item in items)

    def progress(count: int) -> None:
        on_progress(done + count, total)

    for item in items:
        yield item, progress
        done += item.size
        progress(0)


def _local_error(error: OSError) -> CarrelError:
    return CarrelError(from_os_error(error).code, f"{error}.", "Check the local path and its permissions.")
