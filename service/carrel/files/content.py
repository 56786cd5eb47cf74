"""The text of a file, wherever it lies: in memory, in a huge file, or in a document's cached text."""

import os
import re
import time
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from carrel import documents
from carrel.documents.pool import FOR_CALLER, Role
from carrel.file_cache import Memo
from carrel.jail import OpenFile
from carrel.results.files import View
from carrel.text import encodings
from carrel.text.encodings import HEAD, SAMPLE, UTF8, Encoding

_SMALL = 64 << 10
_NO_FILE = -1
_known = Memo[Encoding](1 << 20)


@dataclass(slots=True)
class Content:
    """Encoded text in the bytes from `start` to `end` of a file."""

    fd: int
    encoding: Encoding
    start: int
    end: int
    head: bytes = b""
    """The file's first bytes, if they have been read already."""
    document: documents.Text | None = None

    @classmethod
    def of(cls, data: bytes, encoding: Encoding) -> "Content":
        """A whole file that has been read already."""
        return cls(_NO_FILE, encoding, len(encoding.bom), len(data), data)

    @property
    def pages(self) -> Sequence[int]:
        """The line on which each page starts."""
        return self.document.pages if self.document else ()

    def page_of(self, line: int) -> int:
        return bisect_right(self.pages, line)

    def read(self, at: int, size: int) -> bytes:
        """The bytes, in which every line ends in a line feed: one stands in for a CR that ends a line alone."""
        if not self.encoding.cr:
            return self.read_exactly(at, size)
        unit = self.encoding.unit
        cr, feed = ("\r".encode(self.encoding.codec), "\n".encode(self.encoding.codec))
        within = at % unit
        data = self.read_exactly(at - within, size + 3 * unit)
        data = re.sub(cr + b"(?!%s)" % feed, lambda found: cr if found.start() % unit else feed, data)
        return data[within : within + size]

    def read_exactly(self, at: int, size: int) -> bytes:
        stop = min(at + size, self.end)
        return self.head[at:stop] if stop <= len(self.head) else os.pread(self.fd, max(stop - at, 0), at)


@contextmanager
def open_content(
    file: OpenFile,
    path: str,
    limits: documents.Limits,
    *,
    view: View = "auto",
    encoding: str | None = None,
    wait: float | None = None,
    role: Role = FOR_CALLER,
) -> Iterator[Content | None]:
    """The one way from a file to its lines. None if it has none in this view, as a binary file has not.

    For a document it may raise what `documents.open_text` does, which takes `wait` and `role`.
    """
    head, found = _examine(file, limits.encodings, encoding)
    kind = None
    if view != "source":
        start = head[:HEAD] if head or not documents.has_suffix(path) else os.pread(file.fd, HEAD, 0)
        if found and not (encoding and encodings.is_binary(start)):
            kind = documents.kind_of_text(start, path, markup=view != "auto")
        else:
            kind = documents.kind_of(start, path)
    if kind:
        with documents.open_text(file, kind, limits, wait=wait, role=role) as text:
            yield Content(text.fd, UTF8, 0, text.size, document=text)
    else:
        yield Content(file.fd, found, len(found.bom), file.stat.st_size, head) if found else None


def read_head(file: OpenFile) -> bytes:
    """As much as the decoder needs, which for a large binary file is little."""
    size = file.stat.st_size
    if size > _SMALL and encodings.is_binary(head := os.pread(file.fd, HEAD, 0)):
        return head
    return file.read() if size <= SAMPLE else os.pread(file.fd, SAMPLE, 0)


def _examine(file: OpenFile, candidates: str, named: str | None) -> tuple[bytes, Encoding | None]:
    """The bytes that had to be read, and their encoding."""
    is_worth_keeping = file.stat.st_size > _SMALL and not named
    if is_worth_keeping and (known := _known.get(file.stat)):
        return b"", known
    now, head = time.time_ns(), read_head(file)
    encoding = encodings.detect(head, candidates, complete=False, named=named)
    if is_worth_keeping and encoding:
        _known.put(file.stat, now, encoding, 200)
    return head, encoding
