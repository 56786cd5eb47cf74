"""One pass over the files of a search, in path order."""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass

from carrel import documents
from carrel.errors import CarrelError
from carrel.file_cache import Memo
from carrel.files.content import Content, open_content
from carrel.files.folder_cache import cached_folder
from carrel.files.globs import compile_glob
from carrel.jail import Entry, OpenFile
from carrel.jail.walk import walk_runs
from carrel.results.files import View
from carrel.search import lines
from carrel.search.events import ALL_LINES, GUESSED, Event, Position, Query
from carrel.search.patterns import Pattern, compile_pattern
from carrel.search.phrases import Phrase, compile_phrase, compile_printed
from carrel.search.quick_look import STRIDE, QuickLook
from carrel.search.skips import BINARY, Skip
from carrel.text.encodings import UTF8

_DOCUMENT_WAIT = 0.02

Batch = tuple[int, str, list[str]]
"""An open folder, its path with a `/`, and the names of regular files in it."""


@dataclass(frozen=True)
class Coverage:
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

    def count_from(self, position: Position) -> int:
        """The files that have not been searched to their end."""
        return sum(len(batch[2]) for batch in self.batches(_passed(position)) if len(batch) == 3)


class Scan:
    def __init__(
        self, coverage: Coverage, query: Query, limits: documents.Limits, filters: Memo[bytes] | None = None
    ) -> None:
        self._coverage, self._query, self._limits = coverage, query, limits
        self._sought = sought_by(query)
        self.awaits_parser = False
        self.quick_look = QuickLook(self._sought, query.minds_guesses, limits.encodings, filters)

    def events(self, start: Position) -> Generator[Event, None, None]:
        with closing(self._coverage.batches(_passed(start))) as batches:
            for batch in batches:
                if len(batch) == 2:
                    yield Position(batch[0], ALL_LINES), Skip.of(batch[1])
                    continue
                folder, prefix, names = batch
                for name, verdict in self.quick_look.select(folder, names):
                    path = prefix + name
                    if verdict is True:
                        yield from self._file(Entry(folder, name, path, "file"), start)
                    elif isinstance(verdict, bytes):
                        begin = start if path == start.path else Position(path, 0)
                        content = Content.of(verdict, UTF8)
                        yield from lines.search_content(content, self._sought, self._query, begin)
                    elif verdict:
                        yield Position(path, ALL_LINES), verdict
                    if self.quick_look.work >= STRIDE:
                        self.quick_look.work = 0
                        yield Position(path, ALL_LINES), None

    def _file(self, entry: Entry, start: Position) -> Iterator[Event]:
        if entry.path != start.path:
            start = Position(entry.path, 0)
        try:
            with entry.open_file() as file:
                self.quick_look.work += file.stat.st_size
                if file.stat.st_size > STRIDE:
                    yield start, None
                if not (yield from self._as_shown(file, start)):
                    yield from self._in_view(file, "auto", start)
        except (FileNotFoundError, CarrelError):  # gone, or no longer a regular file
            pass
        except (OSError, documents.UnreadableError) as error:
            yield Position(entry.path, ALL_LINES), Skip.of(error)

    def _as_shown(self, file: OpenFile, start: Position) -> Generator[Event, None, bool]:
        """A phrase in HTML is looked for in the text that a browser shows. Returns whether it is there."""
        kind = self._query.phrase and documents.kind_of(b"", start.path)
        if not kind or documents.FORMATS[kind].bytes_are != "markup":
            return False
        is_there = False
        with suppress(documents.UnreadableError):  # its source can still be searched
            for position, found in self._in_view(file, "text", Position(start.path, 0)):
                if found is None:
                    yield start, None
                elif not isinstance(found, Skip):
                    is_there = True
                    if position.line > start.line:
                        start = Position(start.path, position.line)
                        yield start, found if isinstance(found, int) else {**found, "view": "text"}
        return is_there

    def _in_view(self, file: OpenFile, view: View, start: Position) -> Iterator[Event]:
        while True:
            try:
                with open_content(file, start.path, self._limits, view=view, wait=_DOCUMENT_WAIT) as content:
                    yield from self._in_content(content, start)
                return
            except TimeoutError:
                self.awaits_parser = True
                yield start, None
                self.awaits_parser = False
                self.quick_look.work = STRIDE

    def _in_content(self, content: Content | None, start: Position) -> Iterator[Event]:
        if content is None:
            yield Position(start.path, ALL_LINES), BINARY
            return
        sought = self._sought
        if document := content.document:
            if not start.line and (skip := Skip.within(document)):
                yield start, skip
            if document.is_printed:
                sought = sought_by(self._query, printed=True)
        yield from lines.search_content(content, sought, self._query, start)
        if content.encoding.guessed and self._query.minds_guesses:
            yield Position(start.path, ALL_LINES), GUESSED


def sought_by(query: Query, *, printed: bool = False) -> Pattern | Phrase:
    """`printed` is for text whose lines end where the page was full."""
    if query.phrase:
        return compile_phrase(query.pattern, printed)
    pattern = compile_pattern(query.pattern, query.literal, query.ignore_case)
    return compile_printed(pattern.plain, pattern.ignores_case) if printed and pattern.plain else pattern


def _passed(position: Position) -> str:
    """A string that sorts behind every path that has been searched, and before every other."""
    path = position.path
    if position.line == ALL_LINES or not path:
        return path
    return path[:-1] + chr(max(ord(path[-1]) - 1, 0)) + "\U0010ffff" * 64
