"""Counting the lines of text files for a listing, within a budget of bytes to read."""

import os
import time

from carrel import disk, documents
from carrel.errors import CarrelError
from carrel.file_cache import FileCache
from carrel.jail import Entry, OpenFile
from carrel.text import encodings

BUDGET = 128 << 20
"""The bytes that one listing reads to count lines."""

_GUESS_BYTES = 1 << 20  # guessing an encoding takes about as long as counting this much
_NO_TEXT = -1
_COUNT_BYTES = 32  # what a remembered count takes in memory
_counts = FileCache[int](4 << 20)


class LineCounter:
    """Counts for one listing. `candidates` is the setting `encodings`."""

    def __init__(self, candidates: str) -> None:
        self._candidates = candidates
        self._room = BUDGET
        self.left_out: set[str] = set()
        """The files that were past the budget, or would not open."""

    def count(self, entry: Entry, status: os.stat_result) -> int | None:
        """The `total_lines` of `read_file`. None for a document, a binary file, or one that is left out."""
        lines = _counts.get(status)
        if lines is None:
            now = time.time_ns()
            try:
                with entry.open_file() as file:
                    lines = self._read(file, entry.path)
                    if lines is not None:
                        _counts.put(file.stat, now, lines, _COUNT_BYTES)
            except (OSError, CarrelError):  # one unreadable file does not fail the listing
                lines = None
        if lines is None:
            self.left_out.add(entry.path)
        return None if lines == _NO_TEXT else lines

    def _read(self, file: OpenFile, path: str) -> int | None:
        size = file.stat.st_size
        head = os.pread(file.fd, encodings.HEAD, 0)
        if encodings.is_binary(head) or documents.kind_of_text(head, path):
            return _NO_TEXT
        if size > self._room:
            return None
        sample = os.pread(file.fd, min(size, encodings.SAMPLE), 0)
        encoding = encodings.detect(sample, self._candidates, complete=False)
        self._room -= size
        if encoding is None or encoding.guessed:
            self._room -= _GUESS_BYTES
        return _count_lines(file, encoding) if encoding else _NO_TEXT


def _count_lines(file: OpenFile, encoding: encodings.Encoding) -> int:
    decoder = encoding.decoder()
    lines = 0
    last_char = "\n"
    for chunk in disk.read_chunks(file.fd, len(encoding.bom), file.stat.st_size):
        text = decoder.decode(chunk)
        lines += text.count("\n")
        if encoding.cr:  # a CR ends a line too, but a CRLF ends only one
            lines += text.count("\r") - (last_char + text).count("\r\n")
        last_char = text[-1:] or last_char
    last_char = decoder.decode(b"", final=True)[-1:] or last_char
    line_ends = "\r\n" if encoding.cr else "\n"
    if last_char not in line_ends:
        lines += 1
    return lines
