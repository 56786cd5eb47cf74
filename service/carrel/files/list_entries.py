"""The tool `list_files`: a folder's entries in path order, a page at a time, with the descriptions of notes."""

import os
import time
from collections.abc import Generator, Iterable
from contextlib import closing, suppress

from carrel import audit, disk
from carrel.clock import rfc3339
from carrel.errors import CarrelError, from_os_error
from carrel.file_cache import FileCache
from carrel.files import notes
from carrel.files.arguments import check_at_least, check_page_token_path, check_pattern_size
from carrel.files.folder_cache import cached_folder
from carrel.files.glob_hints import explain_no_match
from carrel.files.globs import Glob, compile_glob
from carrel.files.line_counts import LineCounter
from carrel.files.list_parts import PartListing, is_listed_as_folder, list_parts
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.files.reference_hints import TO_READ, name_references
from carrel.jail import NOTES, Entry, Jail, Kind, Location, OpenFile, WithinFileError, kind_of
from carrel.jail.walk import walk_runs
from carrel.results.files import ListEntry, ListResult
from carrel.text import encodings

_NOTE_START_BYTES = 64 << 10
_DESCRIPTION_CHARS = 1000
_MOST_SKIPPED = 50
_descriptions = FileCache[str](8 << 20)


def list_files(
    jail: Jail,
    path: str = ".",
    *,
    pattern: str | None = None,
    recursive: bool = False,
    line_counts: bool = False,
    limit: int = 1000,
    cursor: str | None = None,
) -> ListResult:
    """A folder's entries in path order, a file's own, or the parts of a mail or a ZIP.

    `skipped` names the folders and the parts that would not open.
    """
    check_at_least("limit", limit, 1)
    check_pattern_size(pattern or "", jail.settings.max_pattern_bytes)
    (after,) = unpack_page_token("list", cursor, str) if cursor else ("",)
    room = jail.settings.max_result_chars
    jail = jail.route(path)
    with suppress(WithinFileError), jail.locate(path) as top:
        if top.require() != "file" or not is_listed_as_folder(top.path, path):
            result, glob = _start_page(top.path, top.prefix, pattern, after)
            counter = LineCounter(jail.settings.encodings) if line_counts else None
            with closing(_entries(jail, top, glob, recursive, after, counter, result)) as found:
                _fill_page(result, found, limit, room)
            entries = result["entries"]
            if counter and (uncounted := counter.left_out.intersection(entry["path"] for entry in entries)):
                result["uncounted"] = len(uncounted)
            if pattern and not entries and (hint := explain_no_match(top, pattern, recursive=recursive)):
                result["hint"] = hint
            if top.path == "." and not cursor:
                name_references(jail, result, TO_READ)
            return result

    listing = list_parts(jail, path)
    result, glob = _start_page(listing.path, listing.path + "/", pattern, after)
    _fill_page(result, listing.select(glob, recursive, after), limit, room)
    return _with_remarks(result, listing, line_counts)


def _start_page(path: str, prefix: str, pattern: str | None, after: str) -> tuple[ListResult, Glob | None]:
    if after:
        check_page_token_path(after, path, prefix)
    glob = compile_glob(pattern, prefix) if pattern else None
    return ListResult(path=path, entries=[], truncated=False, next_cursor=None), glob


def _fill_page(result: ListResult, found: Iterable[ListEntry], limit: int, room: int) -> None:
    entries = result["entries"]
    for entry in found:
        room -= len(entry["path"]) + len(entry.get("description", ""))
        if len(entries) == limit or (room < 0 and entries):
            result["truncated"] = True
            result["next_cursor"] = pack_page_token("list", entries[-1]["path"])
            break
        entries.append(entry)
    audit.note_reads(entry["path"] for entry in entries if "description" in entry)


def _with_remarks(result: ListResult, listing: PartListing, line_counts: bool) -> ListResult:
    """A page of parts, with what cannot be read of them and of the document that holds them."""
    if listing.file:
        result["file"] = listing.file
    elsewhere = {entry["path"] for entry in listing.entries} - {entry["path"] for entry in result["entries"]}
    if skipped := [file for file in listing.skipped if file["path"] not in elsewhere]:
        result["skipped"] = skipped
    if line_counts:
        result["hint"] = "The lines of parts are not counted. Use read_file with offset=-1."
    elif elsewhere and not result["entries"]:
        result["hint"] = "It holds other entries. `recursive` includes those in its subfolders."
    return result


def _entries(
    jail: Jail,
    top: Location,
    glob: Glob | None,
    recursive: bool,
    after: str,
    counter: LineCounter | None,
    result: ListResult,
) -> Generator[ListEntry, None, None]:
    """The matching entries after the path `after`. Folders that do not open are noted in `result`."""

    def skip(path: str, error: OSError) -> None:
        if not isinstance(error, FileNotFoundError) and len(result.get("skipped", ())) < _MOST_SKIPPED:
            result.setdefault("skipped", []).append({"path": path, "reason": from_os_error(error).detail})

    def enter(folder: str) -> bool:
        return glob.reaches(folder) if glob and glob.on_paths else recursive

    if top.kind != "directory":
        prefix = top.path.removesuffix(top.name)
        if top.path > after and (glob is None or glob.select(prefix, [top.name])):
            yield from _describe_names(
                jail, top.folder, prefix, [top.name], {top.name: kind_of(top.lstat())}, counter
            )
        return
    with closing(walk_runs(top, enter=enter, after=after, on_error=skip, read=cached_folder)) as runs:
        for fd, prefix, names, kinds in runs:
            wanted = glob.select(prefix, names) if glob else names
            if wanted:
                try:
                    yield from _describe_names(jail, fd, prefix, wanted, kinds, counter)
                except PermissionError as error:  # a folder that may be read but not entered
                    skip(prefix.removesuffix("/") or ".", error)


def _describe_names(
    jail: Jail,
    folder: int,
    prefix: str,
    names: list[str],
    kinds: dict[str, Kind],
    counter: LineCounter | None,
) -> Generator[ListEntry, None, None]:
    """The entries for some names of one open folder."""
    in_notes = jail.stored_path(prefix).startswith(NOTES + "/")
    lstat = disk.lstat_for(folder, names)
    for name in names:
        try:
            status = lstat(name, dir_fd=folder)
        except FileNotFoundError:
            continue
        kind = kinds.get(name, "file")
        entry: ListEntry = {
            "path": prefix + name,
            "type": kind,
            "size": status.st_size if kind == "file" else 0,
            "modified_at": rfc3339(status.st_mtime_ns // 1_000_000),
        }
        if in_notes and kind == "file" and notes.is_note(jail.stored_path(entry["path"])):
            # An empty description stands for the file's name, which a rename changes.
            description = _descriptions.get(status)
            if description is None:
                description = _read_description(jail, Entry(folder, name, entry["path"], kind))
            entry["description"] = description or notes.describe("", name)
        if counter and kind == "file":
            lines = counter.count(Entry(folder, name, entry["path"], kind), status)
            if lines is not None:
                entry["lines"] = lines
        yield entry


def _read_description(jail: Jail, entry: Entry) -> str:
    now = time.time_ns()
    try:
        with entry.open_file() as file:
            start = _start_of_note(file, jail.settings.encodings)
            description = encodings.replace_surrogates(notes.describe(start, ""))
    except (OSError, CarrelError):  # one unreadable note does not fail the listing
        return ""
    if len(description) > _DESCRIPTION_CHARS:
        description = description[: _DESCRIPTION_CHARS - 1] + "…"
    bytes_in_memory = 50 + 2 * len(description)
    _descriptions.put(file.stat, now, description, bytes_in_memory)
    return description


def _start_of_note(file: OpenFile, candidates: str) -> str:
    start = sample = os.pread(file.fd, min(file.stat.st_size, _NOTE_START_BYTES), 0)
    if file.stat.st_size > _NOTE_START_BYTES and not start.isascii():
        sample = os.pread(file.fd, encodings.SAMPLE, 0)
    encoding = encodings.detect(sample, candidates, complete=False)
    return encoding.show(start[len(encoding.bom) :]) if encoding else ""
