"""One pass over the files of a search, in path order. It runs in the worker or in a searcher process.

Each file gets a quick look (`quick_look.py`). The few that may match are then searched line by line (`lines.py`).
"""

from collections.abc import Generator, Iterator
from contextlib import closing, suppress

from carrel import documents
from carrel.errors import CarrelError
from carrel.file_cache import FileCache
from carrel.files.content import TextContent, open_content
from carrel.jail import Entry, OpenFile
from carrel.results.files import View
from carrel.search import lines
from carrel.search.events import ALL_LINES, GUESSED, Event, Position, SearchQuery
from carrel.search.patterns import Pattern, compile_pattern
from carrel.search.phrases import Phrase, compile_phrase, compile_printed
from carrel.search.quick_look import WORK_SLICE, QuickLook
from carrel.search.searched_files import SearchedFiles, UnreadableFolder
from carrel.search.skips import BINARY, Skip

_PARSER_WAIT_SECONDS = 0.02


class Scan:
    """Searches some files for one query. Start at `events`."""

    def __init__(
        self,
        files: SearchedFiles,
        query: SearchQuery,
        limits: documents.Limits,
        filters: FileCache[bytes] | None = None,
    ) -> None:
        self._files = files
        self._query = query
        self._limits = limits
        self._matcher = compile_query(query)
        self.awaits_parser = False
        """Whether the latest event only says that a document is still being parsed."""
        self.quick_look = QuickLook(self._matcher, query.depends_on_encoding, limits.encodings, filters)

    def events(self, start: Position) -> Generator[Event, None, None]:
        """What is found behind `start`, with an empty event after each work slice."""
        with closing(self._files.batches(start.searched_up_to())) as batches:
            for batch in batches:
                if isinstance(batch, UnreadableFolder):
                    yield Position(batch.prefix, ALL_LINES), Skip.of(batch.error)
                    continue
                for name, verdict in self.quick_look.select(batch.folder, batch.names):
                    path = batch.prefix + name
                    if verdict is True:
                        yield from self._search_file(Entry(batch.folder, name, path, "file"), start)
                    elif isinstance(verdict, bytes):
                        file_start = start if path == start.path else Position(path, 0)
                        content = TextContent.of(verdict, lines.CLEAN_UTF8)
                        yield from lines.search_content(content, self._matcher, self._query, file_start)
                    elif isinstance(verdict, Skip):
                        yield Position(path, ALL_LINES), verdict
                    if self.quick_look.work >= WORK_SLICE:
                        self.quick_look.work = 0
                        yield Position(path, ALL_LINES), None

    def _search_file(self, entry: Entry, start: Position) -> Iterator[Event]:
        if entry.path != start.path:
            start = Position(entry.path, 0)
        try:
            with entry.open_file() as file:
                self.quick_look.work += file.stat.st_size
                if file.stat.st_size > WORK_SLICE:
                    yield start, None
                found_in_html = yield from self._search_rendered_html(file, start)
                if not found_in_html:
                    yield from self._search_view(file, "auto", start)
        except (FileNotFoundError, CarrelError):  # gone, or no longer a regular file
            pass
        except (OSError, documents.UnreadableError) as error:
            yield Position(entry.path, ALL_LINES), Skip.of(error)

    def _search_rendered_html(self, file: OpenFile, start: Position) -> Generator[Event, None, bool]:
        """Look for a phrase in the text that a browser shows of an HTML file. Returns whether it is there."""
        if not self._query.phrase:
            return False
        kind = documents.kind_of_binary(b"", start.path)
        if not kind or documents.FORMATS[kind].bytes_are != "markup":
            return False
        has_match = False
        with suppress(documents.UnreadableError):  # its source can still be searched
            for position, found in self._search_view(file, "text", Position(start.path, 0)):
                if found is None:
                    yield start, None
                elif not isinstance(found, Skip):
                    has_match = True
                    if position.line > start.line:
                        start = Position(start.path, position.line)
                        if not isinstance(found, int):
                            found["view"] = "text"
                        yield start, found
        return has_match

    def _search_view(self, file: OpenFile, view: View, start: Position) -> Iterator[Event]:
        """Search one view of a file. While its parser works, send empty events, so that a deadline holds."""
        while True:
            try:
                with open_content(
                    file, start.path, self._limits, view=view, wait=_PARSER_WAIT_SECONDS
                ) as content:
                    yield from self._search_content(content, start)
                return
            except TimeoutError:
                self.awaits_parser = True
                yield start, None
                self.awaits_parser = False
                self.quick_look.work = WORK_SLICE

    def _search_content(self, content: TextContent | None, start: Position) -> Iterator[Event]:
        if content is None:
            yield Position(start.path, ALL_LINES), BINARY
            return
        matcher = self._matcher
        if document := content.document:
            if not start.line and (skip := Skip.within(document)):
                yield start, skip
            if document.is_printed:
                matcher = compile_query(self._query, printed=True)
        yield from lines.search_content(content, matcher, self._query, start)
        has_guess = content.encoding.guessed or (document and document.guessed_encodings)
        if has_guess and self._query.depends_on_encoding:
            yield Position(start.path, ALL_LINES), GUESSED


def compile_query(query: SearchQuery, *, printed: bool = False) -> Pattern | Phrase:
    """The query's pattern or phrase, compiled. `printed` is for text whose lines end where the page was full."""
    if query.phrase:
        return compile_phrase(query.pattern)
    pattern = compile_pattern(query.pattern, query.literal, query.ignore_case)
    if printed and pattern.plain:
        return compile_printed(pattern.plain, pattern.ignores_case)
    return pattern
