"""Bringing an index up to date with the files, in a call or in the background.

`survey` lists the files as they are now. An `IndexUpdate` reads those that the index lacks, and adds them in batches.
"""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import NamedTuple

from carrel import disk, documents
from carrel.documents import pool
from carrel.errors import CarrelError
from carrel.file_cache import fingerprint, settled
from carrel.files.content import TextContent, open_content
from carrel.jail import Entry, OpenFile
from carrel.search.passages.index import Fingerprint, Index, IndexEntry
from carrel.search.passages.segment_builder import FileToIndex
from carrel.search.passages.segments import IndexedFile
from carrel.search.searched_files import SearchedFiles, UnreadableFolder
from carrel.search.skips import BINARY, Skip

MOST_TEXT = 32 << 20
"""The most bytes that are indexed of one file. A call would wait too long for more, and again at each change."""

_BATCH_BYTES = 4 << 20
_BATCH_FILES = 2000
_SLOWEST_BYTES_PER_SECOND = 2 << 20
_PARSER_WAIT_SECONDS = 0.05
_PARSED_AT_ONCE = 2
_TEMPORARY_REFUSALS = ("recognising", "unrecognised", "slow", "crashed", "changed")
_CUT_REASON = f"Only its first {MOST_TEXT >> 20} MiB of text are indexed. search_files reads all of it."


class Survey(NamedTuple):
    """The files below some path, as they are now."""

    present: dict[str, Fingerprint]
    """In path order."""
    failed: dict[str, Skip]
    """The files and folders that could not be looked at."""


def survey(top: Entry, glob: str | None = None) -> Survey:
    """Take the fingerprint of each file at or below `top` that `glob` chooses."""
    present: dict[str, Fingerprint] = {}
    failed: dict[str, Skip] = {}
    with closing(SearchedFiles(top, glob).batches()) as batches:
        for batch in batches:
            if isinstance(batch, UnreadableFolder):
                failed[batch.prefix.removesuffix("/")] = Skip.of(batch.error)
                continue
            folder, prefix, names = batch
            lstat = disk.lstat_for(folder, names)
            for name in names:
                try:
                    present[prefix + name] = fingerprint(lstat(name, dir_fd=folder))
                except FileNotFoundError:
                    pass
                except OSError as error:
                    failed[prefix + name] = Skip.of(error)
    return Survey(present, failed)


def size_in(file_fingerprint: Fingerprint) -> int:
    """The file's size, which is part of its fingerprint."""
    _inode, size, _modified, _changed = file_fingerprint
    return size


@contextmanager
def open_indexed(index: Index, path: str) -> Iterator[OpenFile]:
    """Open a file by the path that a survey gave."""
    with (
        index.jail.parent_of(path) as parent,
        Entry(parent.folder, parent.name, path, "file").open_file() as file,
    ):
        yield file


class IndexUpdate:
    """One attempt to index some files by a deadline. Each ends up `indexed`, `failed` or `pending`, or has gone."""

    def __init__(self, index: Index, files: Mapping[str, Fingerprint], deadline: float) -> None:
        self._index = index
        self._files = files
        self._deadline = deadline
        self.indexed: dict[str, IndexEntry] = {}
        self.failed: dict[str, Skip] = {}
        self.pending: list[str] = []
        self._too_long: list[str] = []
        self._batch: list[FileToIndex] = []
        self._batch_contents: list[bytes] = []
        self._batch_bytes = 0

    def run(self) -> None:
        unread = deque(sorted(self._use_entries(self._files), key=self._cost))
        being_parsed = deque[str]()
        # The background starts at the other end, so that it seldom does what a caller is doing.
        take_unread = unread.pop if self._index.in_background else unread.popleft
        while (unread or being_parsed) and time.monotonic() < self._deadline:
            can_begin_another = unread and len(being_parsed) < _PARSED_AT_ONCE
            path = take_unread() if can_begin_another else being_parsed.popleft()
            try:
                self._read(path)
            except TimeoutError:
                being_parsed.append(path)
            except (FileNotFoundError, CarrelError):  # gone, or no longer a regular file
                pass
            except OSError as error:
                self.failed[path] = Skip.of(error)
            if self._batch_bytes >= _BATCH_BYTES or len(self._batch) >= _BATCH_FILES:
                self._flush()
        self._flush()
        self.pending = self._use_entries([*unread, *being_parsed, *self._too_long])
        for path in self.pending:  # what has been read of a provisional one still counts
            entry = self._index.entries.get((path, self._files[path]))
            if entry and entry.file.settled:
                self.indexed[path] = entry

    def _use_entries(self, paths: Iterable[str]) -> list[str]:
        """Note the paths that the index has as `indexed`, and return the others."""
        self._index.refresh()
        missing = []
        for path in paths:
            if entry := self._final_entry(path):
                self.indexed[path] = entry
            else:
                missing.append(path)
        return missing

    def _final_entry(self, path: str) -> IndexEntry | None:
        """The file's entry, unless reading it again might give another."""
        entry = self._index.entries.get((path, self._files[path]))
        if entry is None or not entry.file.settled or entry.file.provisional:
            return None
        return entry

    def _cost(self, path: str) -> tuple[bool, int]:
        """Sorts text before documents, and small files before large ones."""
        return documents.has_suffix(path), size_in(self._files[path])

    def _read(self, path: str) -> None:
        """Read a file into the batch. Raises TimeoutError while its parser is at work."""
        if entry := self._final_entry(path):  # someone else has indexed it meanwhile
            self.indexed[path] = entry
            return
        role = pool.AHEAD if self._index.in_background else pool.FOR_CALLER
        now = time.time_ns()
        with open_indexed(self._index, path) as opened:
            file = IndexedFile(path, fingerprint(opened.stat), settled(opened.stat, now))
            try:
                with open_content(
                    opened, path, self._index.limits, view="text", wait=_PARSER_WAIT_SECONDS, role=role
                ) as content:
                    self._add_to_batch(_describe(file, content), content)
            except documents.UnreadableError as error:
                is_temporary = error.refusal in _TEMPORARY_REFUSALS
                file = file._replace(cause=error.refusal, reason=error.reason, provisional=is_temporary)
                self._add_to_batch(FileToIndex(file), None)

    def _add_to_batch(self, to_index: FileToIndex, content: TextContent | None) -> None:
        file = to_index.file
        if file.cause == "recognising":
            documents.parse_in_background(self._index.jail, [file.path])
        known = self._index.entries.get((file.path, file.fingerprint))
        # A provisional entry stays if reading the file again has brought nothing new.
        if known and file.settled and known.file._replace(language="", passages=0) == file:
            self.indexed[file.path] = known
            return
        if not self._index.in_background and self._would_overrun(file):
            self._too_long.append(file.path)
            return
        data = _indexed_part(content) if content else b""
        self._batch.append(to_index)
        self._batch_contents.append(data)
        self._batch_bytes += len(data)

    def _would_overrun(self, file: IndexedFile) -> bool:
        """Whether indexing the file could keep a caller more than a second past its deadline."""
        seconds = min(file.size, MOST_TEXT) / _SLOWEST_BYTES_PER_SECOND
        return time.monotonic() + seconds > self._deadline + 1

    def _flush(self) -> None:
        if not self._batch:
            return
        for entry in self._index.add(self._batch, self._batch_contents):
            self.indexed[entry.file.path] = entry
        self._batch = []
        self._batch_contents = []
        self._batch_bytes = 0
        self._index.refresh()


def _describe(file: IndexedFile, content: TextContent | None) -> FileToIndex:
    """Add what the file's content tells: its size, encoding and structure, and what was not read of it."""
    if content is None:
        return FileToIndex(file._replace(cause=BINARY.cause, reason=BINARY.reason))
    document = content.document
    file = file._replace(size=content.end - content.start, guessed=content.encoding.guessed)
    if document and (skip := Skip.within(document)):
        file = file._replace(cause=skip.cause, reason=skip.reason)
    if file.size > MOST_TEXT:
        file = file._replace(cause=file.cause or "partly", reason=f"{file.reason} {_CUT_REASON}".lstrip())
    if document is None:
        return FileToIndex(file, content.encoding.codec, content.encoding.unit)
    file = file._replace(provisional=document.awaits_recognition or "retry_at" in document.record)
    file = file._replace(guessed=bool(document.guessed_encodings))
    part_lines = [line for line, _, _ in document.record["parts"]]
    return FileToIndex(file, breaks=[*document.pages, *part_lines], headings=document.headings)


def _indexed_part(content: TextContent) -> bytes:
    """All of the content, or else the whole lines within `MOST_TEXT`."""
    data = content.read(content.start, MOST_TEXT)
    if content.end - content.start <= MOST_TEXT:
        return data
    line_feed = "\n".encode(content.encoding.codec)
    last = data.rfind(line_feed, MOST_TEXT // 2)
    if last > 0 and last % len(line_feed) == 0:
        return data[: last + len(line_feed)]
    return data
