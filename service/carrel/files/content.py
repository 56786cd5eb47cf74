"""The text of a file, wherever it lies: in memory, in a huge file, or in a document's cached text."""

import os
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from carrel import documents
from carrel.text.encodings import UTF8, Encoding


@dataclass(slots=True)
class Content:
    """Encoded text in the bytes from `start` to `end` of a file."""

    fd: int
    encoding: Encoding
    start: int
    end: int
    head: bytes = b""
    """The file's first bytes, if they have been read already."""
    pages: Sequence[int] = ()
    """For a PDF, the line on which each page starts."""

    @classmethod
    def of_document(cls, text: documents.Text) -> "Content":
        return cls(text.fd, UTF8, 0, text.size, pages=text.pages)

    def read(self, at: int, size: int) -> bytes:
        stop = min(at + size, self.end)
        return self.head[at:stop] if stop <= len(self.head) else os.pread(self.fd, max(stop - at, 0), at)

    def page_of(self, line: int) -> int:
        return bisect_right(self.pages, line)
