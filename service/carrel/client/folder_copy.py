"""Copying files and whole folders between this machine and a workspace, by the rules of `cp -r`."""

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
from carrel.client.real_paths import real_path
from carrel.errors import CarrelError, from_os_error, quoted
from carrel.text.lookalikes import composed, plain_spelling

_ENDS_ALL = ("unauthorized", "read_only", "unavailable", "disk_full")
OnProgress = Callable[[int, int], None]
"""Is told the bytes done, and the bytes in all."""


class Files(Protocol):
    """A session's files: a `Session` of a server, or the same in a data directory."""

    def call_tool(self, name: str, arguments: Mapping[str, Any], /) -> Mapping[str, Any]: ...

    def iter_bytes(self, path: str, /) -> Generator[bytes, None, None]: ...

    def upload(
        self, path: str, source: BinaryIO, /, *, progress: Progress | None = None
    ) -> Mapping[str, Any]: ...


class _Item(NamedTuple):
    local: Path
    remote: str
    kind: str
    size: int


@dataclass
class TransferReport:
    files: int = 0
    bytes: int = 0
    failed: list[dict[str, str]] = field(default_factory=list)

    @contextmanager
    def attempt(self, path: str | Path) -> Iterator[None]:
        """One file's failure is noted, and the rest go on, unless they would fail too."""
        try:
            yield
        except (CarrelError, OSError) as failure:
            error = failure if isinstance(failure, CarrelError) else _local_error(failure)
            if error.code in _ENDS_ALL:
                raise
            self.failed.append(
                {"path": str(path), "code": error.code, "detail": error.detail, "hint": error.hint}
            )


def pages(files: Files, tool: str, **arguments: Any) -> Iterator[Mapping[str, Any]]:
    """A tool's results, to the end."""
    yield (page := files.call_tool(tool, arguments))
    while page["next_cursor"]:
        yield (page := files.call_tool(tool, {**arguments, "cursor": page["next_cursor"]}))


def put(files: Files, sources: Sequence[str], destination: str, on_progress: OnProgress) -> TransferReport:
    """Files that are there are replaced, and the workspace's history keeps them."""
    report, items = TransferReport(), list[_Item]()
    into = len(sources) > 1 or destination.endswith("/") or _is_folder(files, destination)
    destination = _with_real_folder(files, destination, into)
    for source in sources:
        remote = posixpath.join(destination, _name(source)) if into else destination
        with report.attempt(source):
            items += _local_tree(Path(source), remote, os.stat(source), report)
    landed: dict[str, list[str]] = {}  # the real paths, by what all their spellings have in common
    for item, progress in _measured([item for item in items if item.kind != "directory"], on_progress):
        with report.attempt(item.local):
            _require_file(item)
            namesakes = landed.setdefault(composed(posixpath.normpath(item.remote)).casefold(), [])
            if namesakes and real_path(files, item.remote) in namesakes:
                raise _just_copied()
            with open(item.local, "rb") as file:
                namesakes.append(files.upload(item.remote, file, progress=progress)["path"])
            report.files, report.bytes = report.files + 1, report.bytes + item.size
    _make_folders(files, [item for item in items if item.kind == "directory"], report)
    return report


def get(
    files: Files, sources: Sequence[str], destination: str, on_progress: OnProgress, *, overwrite: bool
) -> TransferReport:
    """Nothing keeps what a local file held, so one that differs is replaced only with `overwrite`."""
    report, items = TransferReport(), list[_Item]()
    into = len(sources) > 1 or destination.endswith(("/", os.sep)) or os.path.isdir(destination)
    for source in sources:
        with report.attempt(source):
            top = _below(Path(destination), _name(source.replace("\\", "/"))) if into else Path(destination)
            items += _remote_tree(files, source, top, report)
    saved: set[tuple[int, int]] = set()
    for item, progress in _measured(items, on_progress):
        with report.attempt(item.remote):
            _require_inside(item.local, Path(destination))
            if item.kind == "directory":
                item.local.mkdir(parents=True, exist_ok=True)
                continue
            _require_file(item)
            if overwrite and item.local.exists() and _identity(item.local) in saved:
                raise _just_copied()
            with closing(files.iter_bytes(item.remote)) as chunks:
                size = _save(chunks, item.local, progress, overwrite)
            saved.add(_identity(item.local))
            report.files, report.bytes = report.files + 1, report.bytes + size
    return report


def _with_real_folder(files: Files, destination: str, is_folder: bool) -> str:
    """The destination's folder was typed, so it may be spelled plainly. An upload takes each name as it is."""
    if is_folder:
        return real_path(files, destination)
    folder, name = posixpath.split(destination.replace("\\", "/"))
    return posixpath.join(real_path(files, folder or "."), name)


def _make_folders(files: Files, folders: list[_Item], report: TransferReport) -> None:
    """Those that no upload has made. This comes last, since `create_directory` takes a look-alike for the folder."""
    mistaken: list[Path] = []
    for item in folders:
        if any(item.local.is_relative_to(folder) for folder in mistaken):
            continue
        with report.attempt(item.local):
            found = files.call_tool("create_directory", {"path": item.remote})["path"]
            wanted_name, found_name = composed(_name(item.remote)), composed(_name(found))
            if wanted_name != found_name and plain_spelling(wanted_name) == plain_spelling(found_name):
                mistaken.append(item.local)
                raise CarrelError(
                    "already_exists",
                    f"This folder has no files, and was not made beside {quoted(found)}, which looks the same.",
                    "Rename it, or put a file in it.",
                )


def _identity(path: Path) -> tuple[int, int]:
    """The same for all of a file's spellings, on a volume that ignores case or Unicode form."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _just_copied() -> CarrelError:
    return CarrelError(
        "already_exists",
        "It would replace another file that has just been copied to the same name.",
        "Copy it by itself, to another name.",
    )


def _name(source: str) -> str:
    """What a source is called inside a folder. `docs/.` has no name: its content lands there."""
    name = source.replace(os.sep, "/").rstrip("/").rpartition("/")[2]
    return "" if name in (".", "..") else name


def _is_folder(files: Files, path: str) -> bool:
    try:
        found = files.call_tool("list_files", {"path": path, "limit": 1})
    except CarrelError as error:
        if error.code != "not_found":
            raise
        return False
    return [entry["path"] for entry in found["entries"]] != [found["path"]]


def _local_tree(path: Path, remote: str, status: os.stat_result, report: TransferReport) -> Iterator[_Item]:
    if not stat.S_ISDIR(status.st_mode):
        yield _Item(path, remote, "file" if stat.S_ISREG(status.st_mode) else "other", status.st_size)
        return
    yield _Item(path, remote, "directory", 0)
    with report.attempt(path):
        for child in sorted(path.iterdir()):
            with report.attempt(child):
                if "\\" in child.name:  # the workspace would read it as two names, or as a way upwards
                    raise CarrelError("invalid_path", "The name holds a backslash.", "Rename it.")
                yield from _local_tree(child, posixpath.join(remote, child.name), child.lstat(), report)


def _remote_tree(files: Files, source: str, top: Path, report: TransferReport) -> Iterator[_Item]:
    for number, page in enumerate(pages(files, "list_files", path=source, recursive=True)):
        if [entry["path"] for entry in page["entries"]] == [page["path"]]:
            yield _Item(top, page["path"], page["entries"][0]["type"], page["entries"][0]["size"])
            return
        if number == 0:
            yield _Item(top, page["path"], "directory", 0)
        for entry in page["entries"]:
            with report.attempt(entry["path"]):
                local = _below(top, entry["path"].removeprefix(page["path"] + "/"))
                yield _Item(local, entry["path"], entry["type"], entry["size"])
        for folder in page.get("skipped", ()):
            with report.attempt(folder["path"]):
                raise CarrelError("forbidden", folder["reason"], "Ask the operator to give Carrel access.")


def _below(top: Path, path: str) -> Path:
    """The names come from the server, and Windows reads some of them as drives, folders or devices."""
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


def _require_file(item: _Item) -> None:
    if item.kind != "file":
        raise CarrelError(
            "invalid_argument",
            "It is a link, pipe or device, and those are not copied.",
            "To copy what a link leads to, name the link itself.",
        )


def _save(chunks: Iterator[bytes], path: Path, progress: Progress, overwrite: bool) -> int:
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


def _measured(items: list[_Item], on_progress: OnProgress) -> Iterator[tuple[_Item, Progress]]:
    """Each item, with what reports its own bytes as a part of the whole."""
    done, total = 0, sum(item.size for item in items)

    def progress(count: int) -> None:
        on_progress(done + count, total)

    for item in items:
        yield item, progress
        done += item.size
        progress(0)


def _local_error(error: OSError) -> CarrelError:
    return CarrelError(from_os_error(error).code, f"{error}.", "Check the local path and its permissions.")
