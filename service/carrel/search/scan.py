"""One pass over the files of a search, in path order."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass

from carrel import documents
from carrel.errors import CarrelError, from_os_error
from carrel.files.content import Content
from carrel.files.folder_cache import cached_folder
from carrel.files.globs import compile_glob
from carrel.jail import Entry, OpenFile
from carrel.jail.walk import walk_runs
from carrel.memo import Memo
from carrel.search import lines
from carrel.search.events import ALL_LINES, BINARY, MOST_BINARIES_NAMED, Event, Position, Query
from carrel.search.patterns import compile_pattern
from carrel.search.quick_look import STRIDE, QuickLook
from carrel.text import encodings

_READ_WHOLE = 64 << 10
_DOCUMENT_WAIT = 0.02

Batch = tuple[int, str, list[str]]
"""An open folder, its path with a `/`, and the names of regular files in it."""


@dataclass(frozen=True)
class Scope:
    """The files that a scan covers."""

    top: Entry
    glob: str | None
    share: int = 0
    shares: int = 1
    """Processes with one hash seed split the files by name, so that each keeps meeting the same ones."""

    def batches(self, after: str = "") -> Generator[Batch | tuple[str, OSError], None, None]:
        """The files behind the path `after`, and between them the folders that would not open."""
        top, failed = self.top, list[tuple[str, OSError]]()
        glob = compile_glob(self.glob, top.path) if self.glob else None

        def enter(path: str) -> bool:
            return path.rpartition("/")[2] != ".git" and (glob is None or glob.reaches(path))

        def on_error(path: str, error: OSError) -> None:
            if self.share == 0 and path + "/" > after and not isinstance(error, FileNotFoundError):
                failed.append((path + "/", error))

        if top.kind != "directory":
            prefix = top.path.removesuffix(top.name)
            if self.share == 0 and top.path > after and (glob is None or glob.select(prefix, [top.name])):
                yield top.folder, prefix, [top.name]
            return
        with closing(walk_runs(top, enter=enter, after=after, on_error=on_error, read=cached_folder)) as runs:
            for fd, prefix, names, kinds in runs:
                while failed:
                    yield failed.pop(0)
                if self.shares > 1:
                    names = [name for name in names if hash(name) % self.shares == self.share]
                if kinds:
                    names = [name for name in names if name not in kinds]
                if names := glob.select(prefix, names) if glob else names:
                    yield fd, prefix, names
        yield from failed


class Scan:
    def __init__(
        self, scope: Scope, query: Query, limits: documents.Limits, filters: Memo[bytes] | None = None
    ) -> None:
        self._scope, self._query, self._limits = scope, query, limits
        self._pattern = compile_pattern(query.pattern, query.literal, query.ignore_case)
        self._binaries = 0
        self.awaits_parser = False
        self.quick_look = QuickLook(self._pattern, query.encodings, filters)

    def events(self, start: Position) -> Generator[Event, None, None]:
        after = start.path if start.line == ALL_LINES else _just_before(start.path)
        with closing(self._scope.batches(after)) as batches:
            for batch in batches:
                if len(batch) == 2:
                    yield Position(batch[0], ALL_LINES), from_os_error(batch[1]).detail
                    continue
                folder, prefix, names = batch
                for name, wanted in self.quick_look.select(folder, names):
                    path = prefix + name
                    try:
                        yield from self._file(Entry(folder, name, path, "file"), start) if wanted else ()
                    except (FileNotFoundError, CarrelError):  # gone, or no longer a regular file
                        pass
                    except OSError as error:
                        yield Position(path, ALL_LINES), from_os_error(error).detail
                    if self.quick_look.work >= STRIDE:
                        self.quick_look.work = 0
                        yield Position(path, ALL_LINES), None

    def _file(self, entry: Entry, start: Position) -> Iterator[Event]:
        with entry.open_file() as file:
            size = file.stat.st_size
            self.quick_look.work += size
            if entry.path != start.path:
                start = Position(entry.path, 0)
            if size > STRIDE:
                yield start, None
            head = read_head(file)
            encoding = encodings.detect(head, self._query.encodings, complete=False)
            if encoding is not None:
                content = Content(file.fd, encoding, len(encoding.bom), size, head)
                yield from lines.search_content(content, self._pattern, self._query, start)
            elif kind := documents.kind_of(head[: encodings.HEAD], entry.path):
                yield from self._document(file, kind, start)
            elif self.quick_look.wants_binaries:
                self._binaries += 1
                self.quick_look.wants_binaries = self._binaries <= MOST_BINARIES_NAMED
                yield Position(entry.path, ALL_LINES), BINARY

    def _document(self, file: OpenFile, kind: str, start: Position) -> Iterator[Event]:
        while True:
            try:
                with documents.open_text(file, kind, self._limits, wait=_DOCUMENT_WAIT) as text:
                    content = Content(text.fd, encodings.UTF8, 0, text.size, document=text)
                    yield from lines.search_content(content, self._pattern, self._query, start)
            except TimeoutError:
                self.awaits_parser = True
                yield start, None
                self.awaits_parser = False
                self.quick_look.work = STRIDE
                continue
            except documents.UnreadableError as error:
                yield Position(start.path, ALL_LINES), error.reason
            return


def read_head(file: OpenFile) -> bytes:
    """As much as the decoder needs, which for a large binary file is little."""
    size = file.stat.st_size
    if size > _READ_WHOLE:
        head = os.pread(file.fd, encodings.HEAD, 0)
        if encodings.is_binary(head):
            return head
    return file.read() if size <= encodings.SAMPLE else os.pread(file.fd, encodings.SAMPLE, 0)


def _just_before(path: str) -> str:
    """A string that sorts before `path`, and behind every other path that does."""
    return path and path[:-1] + chr(max(ord(path[-1]) - 1, 0)) + "\U0010ffff" * 64
