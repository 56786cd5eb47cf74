"""Opening a file for its text, whether that is the file's own bytes or the cached text of a document.

`open_content` is the one way from a file to its lines. Reading and searching both go through it.
"""

import os
import re
import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from carrel import documents
from carrel.documents.cache import ParsedView
from carrel.documents.pool import FOR_CALLER, ParserRole
from carrel.file_cache import FileCache
from carrel.jail import OpenFile
from carrel.results.files import View
from carrel.text import encodings
from carrel.text.encodings import HEAD, SAMPLE, UTF8, Encoding

_SMALL_FILE_BYTES = 64 << 10
_NO_FILE = -1
_ENCODING_BYTES = 200  # what a remembered encoding takes in memory
_known_encodings = FileCache[Encoding](1 << 20)


@dataclass(slots=True)
class TextContent:
    """Encoded text in the bytes from `start` to `end` of a file."""

    fd: int
    encoding: Encoding
    start: int
    end: int
    head: bytes = b""
    """The file's first bytes, if they have been read already."""
    document: documents.DocumentText | None = None

    @classmethod
    def of(cls, data: bytes, encoding: Encoding) -> "TextContent":
        """A whole file that has been read already."""
        return cls(_NO_FILE, encoding, len(encoding.bom), len(data), data)

    @property
    def pages(self) -> Sequence[int]:
        """The line on which each page starts."""
        return self.document.pages if self.document else ()

    def page_of(self, line: int) -> int:
        """The number of the page that holds a line."""
        return bisect_right(self.pages, line)

    def read(self, at: int, size: int) -> bytes:
        """Some bytes, in which every line ends in a line feed: one stands in for a CR that ends a line alone."""
        if not self.encoding.cr:
            return self.read_exactly(at, size)
        unit = self.encoding.unit
        carriage_return = "\r".encode(self.encoding.codec)
        line_feed = "\n".encode(self.encoding.codec)

        def replacement(found: re.Match[bytes]) -> bytes:
            is_across_two_characters = found.start() % unit != 0
            return carriage_return if is_across_two_characters else line_feed

        # Read from the start of a character, and far enough to see what follows the last one.
        lead = at % unit
        data = self.read_exactly(at - lead, size + 3 * unit)
        data = re.sub(b"%s(?!%s)" % (carriage_return, line_feed), replacement, data)
        return data[lead : lead + size]

    def read_exactly(self, at: int, size: int) -> bytes:
        """Some bytes, as they are stored."""
        stop = min(at + size, self.end)
        if stop <= len(self.head):
            return self.head[at:stop]
        return os.pread(self.fd, max(stop - at, 0), at)


@contextmanager
def open_content(
    file: OpenFile,
    path: str,
    limits: documents.Limits,
    *,
    view: View = "auto",
    encoding: str | None = None,
    wait: float | None = None,
    role: ParserRole = FOR_CALLER,
) -> Iterator[TextContent | None]:
    """The text of a file. None if it has none in this view, as a binary file has not.

    For a document it may raise what `documents.open_text` does, which takes `wait` and `role`.
    """
    head, detected = _detect_encoding(file, limits.encodings, encoding)
    kind = None
    if view != "source":
        start = head[:HEAD]
        if not head and documents.has_suffix(path):
            start = os.pread(file.fd, HEAD, 0)
        is_text_only_as_asked = encoding and encodings.is_binary(start)
        if detected and not is_text_only_as_asked:
            kind = documents.kind_of_text(start, path, markup=view != "auto")
        else:
            kind = documents.kind_of_binary(start, path)
    if kind:
        parsed_view: ParsedView = "formulas" if view == "formulas" else "text"
        with documents.open_text(file, kind, limits, wait=wait, role=role, view=parsed_view) as text:
            yield TextContent(text.fd, UTF8, 0, text.size, document=text)
    elif view == "formulas":
        raise documents.UnreadableError("no_formulas")
    elif detected:
        yield TextContent(file.fd, detected, len(detected.bom), file.stat.st_size, head)
    else:
        yield None


def read_head(file: OpenFile) -> bytes:
    """As much of a file's start as is needed to tell its encoding, which for a large binary file is little."""
    size = file.stat.st_size
    if size > _SMALL_FILE_BYTES:
        head = os.pread(file.fd, HEAD, 0)
        if encodings.is_binary(head):
            return head
    return file.read() if size <= SAMPLE else os.pread(file.fd, SAMPLE, 0)


def _detect_encoding(file: OpenFile, candidates: str, named: str | None) -> tuple[bytes, Encoding | None]:
    """The bytes that had to be read, and their encoding."""
    is_worth_keeping = file.stat.st_size > _SMALL_FILE_BYTES and not named
    if is_worth_keeping and (known := _known_encodings.get(file.stat)):
        return b"", known
    now = time.time_ns()
    head = read_head(file)
    encoding = encodings.detect(head, candidates, complete=False, named=named)
    if is_worth_keeping and encoding:
        _known_encodings.put(file.stat, now, encoding, _ENCODING_BYTES)
    return head, encoding
