"""Reading passages from the files themselves. The index only says where they are."""

import time
from contextlib import ExitStack

from carrel import documents
from carrel.errors import CarrelError
from carrel.file_cache import fingerprint
from carrel.files.content import TextContent, open_content
from carrel.results.search import Passage
from carrel.search.passages.index import Fingerprint, Index, IndexEntry
from carrel.search.passages.index_update import open_indexed
from carrel.search.passages.segments import DamagedError, PassageRow
from carrel.search.passages.split_text import passage_digest

_LEAST_WAIT_SECONDS = 0.05
_MOST_OPEN_FILES = 16


class PassageReader(ExitStack):
    """Reads the passages of one call. It keeps a few files open, so use it in a `with`."""

    def __init__(self, index: Index, deadline: float) -> None:
        super().__init__()
        self._index = index
        self._deadline = deadline
        self._contents: dict[tuple[str, Fingerprint], TextContent | None] = {}
        self.changed_paths: set[str] = set()
        """The files that are no longer as they were indexed."""

    def read(self, entry: IndexEntry, row: PassageRow) -> Passage | None:
        """Read one passage. None if its file has changed, which is then in `changed_paths`.

        Raises `DamagedError` if the index is wrong about a file that has not.
        """
        path = entry.file.path
        content = self._content_of(entry)
        if content is None:
            self.changed_paths.add(path)
            return None
        start = content.start + row.start
        text = content.encoding.show(content.read_exactly(start, row.size))
        if passage_digest(text) != row.digest:
            if entry.file.settled and self._open(entry):  # the same file now reads otherwise
                raise DamagedError(entry.segment.name)
            self.changed_paths.add(path)
            return None
        with_line_feeds = text
        if content.encoding.cr:  # `read` gives line feeds for its carriage returns
            with_line_feeds = content.encoding.show(content.read(start, row.size))
        end_line = row.line + with_line_feeds.count("\n", 0, -1)
        passage = Passage(path=path, start_line=row.line, end_line=end_line, text=text)
        if row.column:
            passage["start_column"] = row.column
        if page := content.page_of(row.line):
            passage["page"] = page
        if content.encoding.guessed:
            passage["guessed_encoding"] = content.encoding.name
        if document := content.document:
            part_path = document.part_path_at(row.line)
            if guess := document.guessed_encodings.get(part_path):
                passage["guessed_encoding"] = guess
            if part := document.part_at(row.line):
                passage["part"] = part
                passage["part_path"] = f"{path}/{part_path}"
            if documents.FORMATS[document.record["kind"]].bytes_are == "markup":
                passage["view"] = "text"
        return passage

    def _content_of(self, entry: IndexEntry) -> TextContent | None:
        key = entry.file.path, entry.file.fingerprint
        if key not in self._contents:
            if len(self._contents) == _MOST_OPEN_FILES:
                self._contents.clear()
                self.close()
            self._contents[key] = self._open(entry)
        return self._contents[key]

    def _open(self, entry: IndexEntry) -> TextContent | None:
        """Open a file's text. None if it is no longer as it was indexed."""
        file = entry.file
        try:
            opened = self.enter_context(open_indexed(self._index, file.path))
            if fingerprint(opened.stat) != file.fingerprint:
                return None
            wait = max(
                self._deadline - time.monotonic(), _LEAST_WAIT_SECONDS
            )  # its text may have left the cache
            content = self.enter_context(
                open_content(opened, file.path, self._index.limits, view="text", wait=wait)
            )
        except (OSError, CarrelError, documents.UnreadableError):
            return None
        if content and content.end - content.start == file.size:
            return content
        if file.settled and not file.provisional:
            raise DamagedError(entry.segment.name)
        return None
