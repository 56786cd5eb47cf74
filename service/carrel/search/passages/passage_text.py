"""Reading passages from the files themselves. The index only says where they are."""

import time
from contextlib import ExitStack

import numpy as np

from carrel import documents
from carrel.errors import CarrelError
from carrel.file_cache import fingerprint
from carrel.files.content import Content, open_content
from carrel.results.search import Passage
from carrel.search.passages.index import Fingerprint, Index, Placed
from carrel.search.passages.index_update import open_indexed
from carrel.search.passages.segments import DamagedError
from carrel.search.passages.split_text import passage_digest

_LEAST_WAIT = 0.05
_MOST_OPEN = 16


class Quoter(ExitStack):
    """Use it in a `with`. It keeps a few files open."""

    def __init__(self, index: Index, deadline: float) -> None:
        super().__init__()
        self._index, self._deadline = index, deadline
        self._contents: dict[tuple[str, Fingerprint], Content | None] = {}
        self.changed: set[str] = set()
        """The files that are no longer as they were indexed."""

    def quote(self, placed: Placed, row: np.void) -> Passage | None:
        path = placed.file.path
        if (content := self._content_of(placed)) is None:
            self.changed.add(path)
            return None
        digest, start, size, _, line, column = row.item()
        text = content.encoding.show(content.read_exactly(content.start + start, size))
        if passage_digest(text) != digest:
            if placed.file.settled and self._open(placed):  # the same file now reads otherwise
                raise DamagedError(placed.segment.name)
            self.changed.add(path)
            return None
        lines = (
            content.encoding.show(content.read(content.start + start, size)) if content.encoding.cr else text
        )
        passage = Passage(path=path, start_line=line, end_line=line + lines.count("\n", 0, -1), text=text)
        if column:
            passage["start_column"] = column
        if page := content.page_of(line):
            passage["page"] = page
        if content.encoding.guessed:
            passage["guessed_encoding"] = content.encoding.name
        if document := content.document:
            if part := document.part_at(line):
                passage["part"] = part
            if documents.FORMATS[document.record["kind"]].bytes_are == "markup":
                passage["view"] = "text"
        return passage

    def _content_of(self, placed: Placed) -> Content | None:
        key = placed.file.path, placed.file.fingerprint
        if key not in self._contents:
            if len(self._contents) == _MOST_OPEN:
                self._contents.clear()
                self.close()
            self._contents[key] = self._open(placed)
        return self._contents[key]

    def _open(self, placed: Placed) -> Content | None:
        entry = placed.file
        try:
            file = self.enter_context(open_indexed(self._index, entry.path))
            if fingerprint(file.stat) != entry.fingerprint:
                return None
            wait = max(self._deadline - time.monotonic(), _LEAST_WAIT)  # its text may have left the cache
            content = self.enter_context(
                open_content(file, entry.path, self._index.limits, view="text", wait=wait)
            )
        except (OSError, CarrelError, documents.UnreadableError):
            return None
        if content and content.end - content.start == entry.size:
            return content
        if entry.settled and not entry.provisional:
            raise DamagedError(placed.segment.name)
        return None
