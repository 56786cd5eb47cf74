"""Bringing an index up to date with the files."""

import os
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager

from carrel import documents
from carrel.documents import pool
from carrel.errors import CarrelError
from carrel.file_cache import fingerprint, settled
from carrel.files.content import Content, open_content
from carrel.jail import Entry, OpenFile
from carrel.search.passages.index import AHEAD, Fingerprint, Index, Placed
from carrel.search.passages.segment_builder import Source
from carrel.search.passages.segments import IndexedFile
from carrel.search.scan import Coverage
from carrel.search.skips import BINARY, Skip

MOST_TEXT = 32 << 20
"""Of one file. A call would wait too long for more, and again at each change."""

_BATCH_BYTES, _BATCH_FILES = 4 << 20, 2000
_SLOWEST_RATE = 2 << 20
"""Bytes a second. A caller does not begin a file that could keep it long past its deadline."""
_PARSER_WAIT, _PARSED_AT_ONCE = 0.05, 2
_PASSING_REFUSALS = ("recognising", "unrecognised", "slow", "crashed", "changed")
_CUT = f"Only its first {MOST_TEXT >> 20} MiB of text are indexed. search_files reads all of it."


def survey(top: Entry, glob: str | None = None) -> tuple[dict[str, Fingerprint], dict[str, Skip]]:
    """The files as they are now, in path order, and what could not be looked at with the reason."""
    present: dict[str, Fingerprint] = {}
    failed: dict[str, Skip] = {}
    with closing(Coverage(top, glob).batches()) as batches:
        for batch in batches:
            if len(batch) == 2:
                failed[batch[0].removesuffix("/")] = Skip.of(batch[1])
                continue
            folder, prefix, names = batch
            for name in names:
                try:
                    present[prefix + name] = fingerprint(os.lstat(name, dir_fd=folder))
                except FileNotFoundError:
                    pass
                except OSError as error:
                    failed[prefix + name] = Skip.of(error)
    return present, failed


@contextmanager
def open_indexed(index: Index, path: str) -> Iterator[OpenFile]:
    with (
        index.jail.parent_of(path) as parent,
        Entry(parent.folder, parent.name, path, "file").open_file() as file,
    ):
        yield file


class Indexing:
    """One go at some files. Each ends up `placed`, `failed` or `pending`, unless it has gone."""

    def __init__(self, index: Index, files: Mapping[str, Fingerprint], deadline: float) -> None:
        self._index, self._files, self._deadline = index, files, deadline
        self._for_caller = index.helpers is not AHEAD
        self.placed: dict[str, Placed] = {}
        self.failed: dict[str, Skip] = {}
        self.pending: list[str] = []
        self._too_long: list[str] = []
        self._sources: list[Source] = []
        self._contents: list[bytes] = []
        self._batched = 0

    def run(self) -> None:
        ahead = deque(sorted(self._not_indexed(self._files), key=self._cost))
        parsing = deque[str]()
        # The background starts at the other end, so that it seldom does what a caller is doing.
        take = ahead.popleft if self._for_caller else ahead.pop
        while (ahead or parsing) and time.monotonic() < self._deadline:
            path = take() if ahead and len(parsing) < _PARSED_AT_ONCE else parsing.popleft()
            try:
                self._read(path)
            except TimeoutError:
                parsing.append(path)
            except (FileNotFoundError, CarrelError):  # gone, or no longer a regular file
                pass
            except OSError as error:
                self.failed[path] = Skip.of(error)
            if self._batched >= _BATCH_BYTES or len(self._sources) >= _BATCH_FILES:
                self._flush()
        self._flush()
        self.pending = self._not_indexed([*ahead, *parsing, *self._too_long])
        for path in self.pending:  # what has been read of a provisional one still counts
            if (entry := self._index.entries.get((path, self._files[path]))) and entry.file.settled:
                self.placed[path] = entry

    def _not_indexed(self, paths: Iterable[str]) -> list[str]:
        self._index.refresh()
        return [path for path in paths if not self._is_indexed(path)]

    def _is_indexed(self, path: str) -> bool:
        entry = self._index.entries.get((path, self._files[path]))
        if entry is None or not entry.file.settled or entry.file.provisional:
            return False
        self.placed[path] = entry
        return True

    def _cost(self, path: str) -> tuple[bool, int]:
        return documents.has_suffix(path), self._files[path][1]

    def _read(self, path: str) -> None:
        if self._is_indexed(path):
            return
        role = pool.FOR_CALLER if self._for_caller else pool.AHEAD
        now = time.time_ns()
        with open_indexed(self._index, path) as file:
            entry = IndexedFile(path, fingerprint(file.stat), settled(file.stat, now))
            try:
                with open_content(
                    file, path, self._index.limits, view="text", wait=_PARSER_WAIT, role=role
                ) as content:
                    self._take(_source(entry, content), content)
            except documents.UnreadableError as error:
                entry = entry._replace(cause=error.refusal, reason=error.reason)
                self._take(Source(entry._replace(provisional=error.refusal in _PASSING_REFUSALS)), None)

    def _take(self, source: Source, content: Content | None) -> None:
        file = source.file
        if file.cause == "recognising":
            documents.prepare(self._index.jail, [file.path])
        known = self._index.entries.get((file.path, file.fingerprint))
        if known and file.settled and known.file._replace(language="", passages=0) == file:
            self.placed[file.path] = known
            return
        if self._for_caller and min(file.size, MOST_TEXT) > _SLOWEST_RATE * (
            self._deadline + 1 - time.monotonic()
        ):
            self._too_long.append(file.path)
            return
        self._sources.append(source)
        self._contents.append(_start_of(content) if content else b"")
        self._batched += len(self._contents[-1])

    def _flush(self) -> None:
        if self._sources:
            self.placed |= {each.file.path: each for each in self._index.add(self._sources, self._contents)}
            self._sources, self._contents, self._batched = [], [], 0
            self._index.refresh()


def _source(file: IndexedFile, content: Content | None) -> Source:
    if content is None:
        return Source(file._replace(cause=BINARY.cause, reason=BINARY.reason))
    text, size = content.document, content.end - content.start
    cause, reason = (text and Skip.within(text)) or ("", "")
    if size > MOST_TEXT:
        cause, reason = cause or "partly", f"{reason} {_CUT}".lstrip()
    file = file._replace(size=size, cause=cause, reason=reason, guessed=content.encoding.guessed)
    if text is None:
        return Source(file, content.encoding.codec, content.encoding.unit)
    file = file._replace(provisional=text.awaits_recognition or "retry_at" in text.record)
    return Source(
        file, breaks=[*text.pages, *(line for line, _ in text.record["parts"])], headings=text.headings
    )


def _start_of(content: Content) -> bytes:
    """All of it, or else the whole lines within `MOST_TEXT`."""
    data = content.read(content.start, MOST_TEXT)
    if content.end - content.start <= MOST_TEXT:
        return data
    feed = "\n".encode(content.encoding.codec)
    end = data.rfind(feed, MOST_TEXT // 2) + len(feed)
    return data[:end] if end > len(feed) and not end % len(feed) else data
