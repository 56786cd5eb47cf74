"""A workspace's index for `find_passages`: opening its segments, adding new ones, and merging them.

The index is whatever segments (`segments.py`) lie in its folder. There is no list of them to keep right, and no lock.
An entry counts only for a file that still has its fingerprint. So two replicas may index one file or merge the same
segments, and any segment may be lost: that costs work, and never changes an answer.
"""

import errno
import hashlib
import os
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import Stemmer

from carrel import __version__, documents
from carrel.file_cache import FileCache
from carrel.jail import Jail
from carrel.processes import ProcessMessage, ProcessPool
from carrel.search.passages import index_folders, segment_builder
from carrel.search.passages.segments import ENTRY_BYTES, DamagedError, IndexedFile, Segment, SegmentHead

SEGMENT_SUFFIX = ".terms"
VECTORS_SUFFIX = ".vectors"

_FORMAT = 4  # raise it when passages, terms or a segment's layout change
_BUILT_IN_THREAD_BYTES = 32 << 10
_SMALL_SEGMENT_BYTES = 8 << 20
_MERGED_SEGMENT_BYTES = 12 << 20
_MOST_SMALL_SEGMENTS = 6
_LEAST_LIVE_SHARE = 0.75
"""A large segment is rewritten once less of it than this is up to date."""

_CALLER_BUILDERS = ProcessPool(segment_builder.__name__, "an indexer", niceness=2, idle_seconds=20)
_CALLER_JOB_SECONDS = 300
_BACKGROUND_BUILDERS = ProcessPool(segment_builder.__name__, "an indexer", niceness=19, idle_seconds=5)
_BACKGROUND_JOB_SECONDS = 1500

_heads = FileCache[SegmentHead](32 << 20)

Fingerprint = tuple[int, ...]
"""A file's inode, size and times."""
_MergeGroup = dict[Segment, list[bool]]
"""Segments that are to become one, each with which of its files are wanted."""


class IndexEntry(NamedTuple):
    """A file in the index, and where its passages are."""

    file: IndexedFile
    segment: Segment
    first_passage: int


class Index(ExitStack):
    """The segments that `refresh` has found, and those added since. Use it in a `with`, which closes them."""

    def __init__(self, jail: Jail, workspace_id: str, *, in_background: bool = False) -> None:
        super().__init__()
        self.jail = jail
        self.workspace_id = workspace_id
        self.in_background = in_background
        """No caller waits, so the work is done at low priority."""
        self.folder = index_folders.folder_of(jail.settings, workspace_id)
        self.limits = documents.Limits.of(jail)
        self.suffix = f".{_edition(self.limits)}{SEGMENT_SUFFIX}"
        self.segments: list[Segment] = []
        self.entries: dict[tuple[str, Fingerprint], IndexEntry] = {}
        self.save_error: OSError | None = None
        """Why something that was added lasts only as long as this object."""
        self._seen_names: set[str] = set()

    def refresh(self) -> None:
        """Take in what others have added. A merge publishes before it deletes, so a second listing misses nothing."""
        for _ in range(2):
            missed_one = False
            for name in index_folders.names_in(self.folder, self.suffix):
                if name not in self._seen_names:
                    try:
                        self._open(name)
                    except OSError:
                        missed_one = True
                    except DamagedError:
                        index_folders.discard(self.folder, name)
                        missed_one = True
            if not missed_one:
                return

    def add(
        self, files: Sequence[segment_builder.FileToIndex], contents: Sequence[bytes]
    ) -> list[IndexEntry]:
        """Index these files as one new segment."""
        data = self._build({"files": files}, contents)
        name = self.save(self.suffix, data)
        self._seen_names.add(name)
        return self._include(Segment.of(data, name))

    def save(self, suffix: str, data: bytes) -> str:
        """Write a file into the index's folder, and return its name. If that fails: "", and `save_error` is set."""
        try:
            if index_folders.bytes_in(self.folder) + len(data) > self.jail.settings.index_bytes:
                raise OSError(errno.EDQUOT, "it is past CARREL_INDEX_BYTES")
            return index_folders.publish(self.folder, self.jail.root, suffix, data)
        except OSError as error:
            self.save_error = error
            return ""

    def drop(self, name: str) -> None:
        """Give up a damaged segment."""
        index_folders.discard(self.folder, name)
        others = [segment for segment in self.segments if segment.name != name]
        self.segments = []
        self.entries = {}
        for segment in others:
            self._include(segment)

    def count_small_segments(self) -> int:
        return len([segment for segment in self.segments if segment.size < _SMALL_SEGMENT_BYTES])

    def is_untidy(self, present: Collection[str] | None = None) -> bool:
        """Whether it is in many pieces, or a third of it is out of date. `present` is all the workspace's paths."""
        if self.count_small_segments() > _MOST_SMALL_SEGMENTS:
            return True
        files = [file for segment in self.segments for file in segment.head.files]
        latest = {file.path: file for file in files if present is None or file.path in present}
        return 3 * _weight(latest.values()) < 2 * _weight(files)

    def tidy(self, present: Mapping[str, Fingerprint] | None = None) -> None:
        """Merge small segments, and drop what is out of date. `present` must be newer than the segments."""
        suffixes = [self.suffix]
        if self.jail.settings.semantic_model:
            suffixes.append(VECTORS_SUFFIX)
        index_folders.discard_others(self.folder, tuple(suffixes))
        for group in self._merge_groups(present):
            try:
                self._publish_merged(group)
            except OSError:  # without room the pieces serve as well
                continue
            for segment in group:
                index_folders.discard(self.folder, segment.name)

    def _merge_groups(self, present: Mapping[str, Fingerprint] | None) -> Iterator[_MergeGroup]:
        group: _MergeGroup = {}
        size = 0.0
        for segment in self.segments:
            files = segment.head.files
            wanted = [self._is_live(file, present) for file in files]
            live_share = _weight(compress(files, wanted)) / max(_weight(files), 1)
            if not live_share:
                yield {segment: wanted}
            elif segment.size < _SMALL_SEGMENT_BYTES or live_share < _LEAST_LIVE_SHARE:
                group[segment] = wanted
                size += segment.size * live_share
            if size >= _MERGED_SEGMENT_BYTES:
                yield group
                group = {}
                size = 0
        yield group

    def _is_live(self, file: IndexedFile, present: Mapping[str, Fingerprint] | None) -> bool:
        """Whether the file is still as it was indexed, and no later segment has it too."""
        if present is not None and present.get(file.path) != file.fingerprint:
            return False
        return self.entries[file.path, file.fingerprint].file is file

    def _publish_merged(self, group: _MergeGroup) -> None:
        needed = {segment: wanted for segment, wanted in group.items() if any(wanted)}
        if needed:
            contents = [segment.read(segment.size, 0) for segment in needed]
            merged = self._build({"wanted": list(needed.values())}, contents)
            index_folders.publish(self.folder, self.jail.root, self.suffix, merged)

    def _build(self, job: dict[str, Any], contents: Sequence[bytes]) -> bytes:
        """Run a job of `segment_builder`, in a child process unless it is done sooner than one starts."""
        if sum(map(len, contents)) + ENTRY_BYTES * len(contents) < _BUILT_IN_THREAD_BYTES:
            return segment_builder.build(job, contents)
        message = ProcessMessage(job, payloads=contents)
        if self.in_background:
            answer = _BACKGROUND_BUILDERS.run(message, _BACKGROUND_JOB_SECONDS, retry=True)
        else:
            answer = _CALLER_BUILDERS.run(message, _CALLER_JOB_SECONDS, retry=True)
        (segment,) = answer.payloads
        return segment

    def _open(self, name: str) -> None:
        self._seen_names.add(name)
        fd = os.open(f"{self.folder}/{name}", os.O_RDONLY)
        self.callback(os.close, fd)
        now = time.time_ns()
        status = os.fstat(fd)
        cached_head = _heads.get(status)
        segment = Segment(name, status.st_size, partial(os.pread, fd), cached_head)
        if cached_head is None:
            _heads.put(status, now, segment.head, segment.head.memory)
        self._include(segment)

    def _include(self, segment: Segment) -> list[IndexEntry]:
        self.segments.append(segment)
        entries = []
        first_passage = 0
        for file in segment.head.files:
            entry = IndexEntry(file, segment, first_passage)
            entries.append(entry)
            self.entries[file.path, file.fingerprint] = entry
            first_passage += file.passages
        return entries


def _edition(limits: documents.Limits) -> str:
    """A short hash of all that decides a segment's content. Segments of another edition are not opened."""
    document_settings = limits.max_bytes, limits.seconds, limits.encodings, limits.ocr
    edition = _FORMAT, __version__, Stemmer.version(), sorted(documents.FORMATS), document_settings
    return hashlib.sha256(repr(edition).encode()).hexdigest()[:8]


def _weight(files: Iterable[IndexedFile]) -> int:
    """About how much of a segment these take. A file without passages takes a little too."""
    return sum(file.passages + 1 for file in files)
