"""A workspace's index: whatever segments lie in its folder. There is no list of them to keep right, and no lock.

An entry counts only for a file that still has its fingerprint. So two replicas may index one file or merge the same
segments, and any segment may be lost: that costs work, and never changes an answer.
"""

import errno
import hashlib
import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple

import Stemmer

from carrel import __version__, documents
from carrel.file_cache import Memo
from carrel.jail import Jail
from carrel.search.passages import index_folders, segment_builder
from carrel.search.passages.helpers import Helpers
from carrel.search.passages.segments import ENTRY_BYTES, DamagedError, Head, IndexedFile, Segment

TERMS, VECTORS = ".terms", ".vectors"
"""How the names of segments end, and those of the files of `meaning.vectors`."""

_FORMAT = 2  # raise it when passages, terms or a segment's layout change
_DONE_IN_THREAD = 32 << 10
_SMALL, _MOST_SMALL = 8 << 20, 6

FOR_CALLER = Helpers(segment_builder.__name__, niceness=2, idle_seconds=20, job_seconds=300)
AHEAD = Helpers(segment_builder.__name__, niceness=19, idle_seconds=5, job_seconds=1500)

_heads = Memo[Head](32 << 20)

Fingerprint = tuple[int, ...]


class Placed(NamedTuple):
    """A file's entry, and where its passages are."""

    file: IndexedFile
    segment: Segment
    first: int


class Index(ExitStack):
    """The segments as they were when it was opened, and those added since. Use it in a `with`."""

    def __init__(self, jail: Jail, workspace_id: str, helpers: Helpers = FOR_CALLER) -> None:
        super().__init__()
        self.jail, self.workspace_id, self.helpers = jail, workspace_id, helpers
        self.folder = index_folders.folder_of(jail.settings, workspace_id)
        self.limits = documents.Limits.of(jail)
        edition = _FORMAT, __version__, Stemmer.version(), sorted(documents.FORMATS), self.limits[1:-1]
        self.suffix = f".{hashlib.sha256(repr(edition).encode()).hexdigest()[:8]}{TERMS}"
        self.segments: list[Segment] = []
        self.entries: dict[tuple[str, Fingerprint], Placed] = {}
        self.unsaved: OSError | None = None
        """Why something that was added lasts only as long as this object."""
        self._seen: set[str] = set()

    def refresh(self) -> None:
        """Take in what others have added. A merge publishes before it deletes, so a second look misses nothing."""
        for _ in range(2):
            names = [
                name for name in index_folders.names_in(self.folder, self.suffix) if name not in self._seen
            ]
            if all(list(map(self._open, names))):
                return

    def add(self, sources: Sequence[segment_builder.Source], contents: Sequence[bytes]) -> list[Placed]:
        data = self._run({"sources": sources}, contents)
        name = self.save(self.suffix, data)
        self._seen.add(name)
        return self._include(Segment.of(data, name))

    def save(self, suffix: str, data: bytes) -> str:
        """The new file's name. Empty if it could not be kept."""
        try:
            if index_folders.bytes_in(self.folder) + len(data) > self.jail.settings.index_bytes:
                raise OSError(errno.EDQUOT, "it is past CARREL_INDEX_BYTES")
            return index_folders.publish(self.folder, self.jail.root, suffix, data)
        except OSError as error:
            self.unsaved = error
            return ""

    def drop(self, name: str) -> None:
        """Give up a damaged segment."""
        index_folders.discard(self.folder, name)
        others = [segment for segment in self.segments if segment.name != name]
        self.segments, self.entries = [], {}
        for segment in others:
            self._include(segment)

    @property
    def pieces(self) -> int:
        """How many segments are small enough to be merged."""
        return sum(segment.size < _SMALL for segment in self.segments)

    def is_untidy(self, present: Collection[str] | None = None) -> bool:
        """Whether a third of it is out of date, or it is in many pieces. `present` is all the workspace's paths."""
        if self.pieces > _MOST_SMALL:
            return True
        files = [file for segment in self.segments for file in segment.head.files]
        latest = {file.path: file.passages + 1 for file in files if present is None or file.path in present}
        return 3 * sum(latest.values()) < 2 * sum(file.passages + 1 for file in files)

    def tidy(self, present: Mapping[str, Fingerprint] | None = None) -> None:
        """Merge small segments, and drop what is out of date. `present` must be newer than the segments."""
        index_folders.discard_others(
            self.folder, (self.suffix, *[VECTORS] * bool(self.jail.settings.semantic_model))
        )
        for group in self._groups(present):
            try:
                if kept := {segment: wanted for segment, wanted in group.items() if any(wanted)}:
                    contents = [segment.read(segment.size, 0) for segment in kept]
                    merged = self._run({"wanted": list(kept.values())}, contents)
                    index_folders.publish(self.folder, self.jail.root, self.suffix, merged)
            except OSError:  # without room the pieces serve as well
                continue
            for segment in group:
                index_folders.discard(self.folder, segment.name)

    def _groups(self, present: Mapping[str, Fingerprint] | None) -> Iterator[dict[Segment, list[bool]]]:
        """Segments that are to become one, each with which of its files are wanted."""
        group, size = dict[Segment, list[bool]](), 0.0
        for segment in self.segments:
            files = segment.head.files
            wanted = [
                (present is None or present.get(file.path) == file.fingerprint)
                and self.entries[file.path, file.fingerprint].file is file
                for file in files
            ]
            weights = [file.passages + 1 for file in files]
            share = sum(map(int.__mul__, weights, wanted)) / max(sum(weights), 1)
            if not share:
                yield {segment: wanted}
            elif segment.size < _SMALL or share < 0.75:
                group[segment] = wanted
                size += segment.size * share
            if size >= 1.5 * _SMALL:
                yield group
                group, size = {}, 0
        yield group

    def _run(self, job: dict[str, Any], contents: Sequence[bytes]) -> bytes:
        """A small job is done sooner than a process starts."""
        if sum(map(len, contents)) + ENTRY_BYTES * len(contents) < _DONE_IN_THREAD:
            return segment_builder.run(job, contents)
        return self.helpers.run(job, contents)

    def _open(self, name: str) -> bool:
        """Whether it was still there."""
        self._seen.add(name)
        try:
            fd = os.open(f"{self.folder}/{name}", os.O_RDONLY)
            self.callback(os.close, fd)
            now, status = time.time_ns(), os.fstat(fd)
            known = _heads.get(status)
            segment = Segment(name, status.st_size, partial(os.pread, fd), known)
        except (OSError, DamagedError) as error:
            if isinstance(error, DamagedError):
                index_folders.discard(self.folder, name)
            return False
        if known is None:
            _heads.put(status, now, segment.head, segment.head.memory)
        self._include(segment)
        return True

    def _include(self, segment: Segment) -> list[Placed]:
        self.segments.append(segment)
        placed, first = [], 0
        for file in segment.head.files:
            placed.append(entry := Placed(file, segment, first))
            self.entries[file.path, file.fingerprint] = entry
            first += file.passages
        return placed
