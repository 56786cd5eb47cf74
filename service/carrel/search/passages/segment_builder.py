"""Making a segment from texts. Run as a module, this is the process that does the larger jobs."""

from array import array
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from carrel.files import notes
from carrel.files.content import Content
from carrel.files.outlines import outline_of
from carrel.search.passages import helpers, segments
from carrel.search.passages.languages import language_of
from carrel.search.passages.segments import NUMBER_BITS, PASSAGE, IndexedFile
from carrel.search.passages.split_text import cut, passage_digest
from carrel.search.passages.words import Terms, fold
from carrel.text.encodings import Encoding

_SAMPLE_CHARS = 2000

Heading = tuple[int, int, str]
"""Its offset in the text, its level and its title."""


class Source(NamedTuple):
    """All that is needed to index a file, but for its bytes. It travels as JSON."""

    file: IndexedFile
    codec: str = "utf-8"
    unit: int = 1
    breaks: Sequence[int] = ()
    """The lines on which a page or an attachment starts."""
    headings: Sequence[tuple[str, int, int]] = ()


def run(job: dict[str, Any], data: Sequence[bytes]) -> bytes:
    if "wanted" in job:
        return segments.merge(data, job["wanted"])
    builder = _Builder()
    for (file, *rest), content in zip(job["sources"], data, strict=True):
        builder.add(Source(IndexedFile(*file), *rest), content)
    return builder.finish()


class _Builder:
    def __init__(self) -> None:
        self._files: list[IndexedFile] = []
        self._passages: list[tuple[int, ...]] = []
        self._terms = array("Q")
        self._ends: list[int] = []  # of each passage's terms
        self._known: dict[str, tuple[Terms, Terms]] = {}

    def add(self, source: Source, data: bytes) -> None:
        encoding = Encoding(source.codec, source.codec, unit=source.unit)
        text = encoding.decoder().decode(data, final=True)
        if not source.headings:
            outline = outline_of(Content(-1, encoding, 0, len(data), head=data), source.file.path)
            source = source._replace(
                headings=[(each["title"], each["level"], each["line"]) for each in outline]
            )
        middle = max(len(text) // 2, _SAMPLE_CHARS)
        language = language_of(fold(text[:_SAMPLE_CHARS] + text[middle : middle + _SAMPLE_CHARS]).split())
        if language not in self._known:
            self._known[language] = Terms(language), Terms(language, in_name=True)
        in_text, in_name = self._known[language]
        before = len(self._passages)
        for place, passage, titles in _passages(source, encoding, text):
            if len(self._passages) == before:  # the name's terms are filed under the first passage
                self._terms.extend(in_name.of_text(_name(source.file.path, text)))
            first = len(self._terms)
            self._terms.extend(in_text.of_text(f"{titles} {passage}"))
            start, size, line, column = place
            digest = passage_digest(encoding.show(data[start : start + size]))
            self._passages.append((digest, start, size, min(len(self._terms) - first, 0xFFFF), line, column))
            self._ends.append(len(self._terms))
        count = len(self._passages) - before
        self._files.append(source.file._replace(language=language if count else "", passages=count))

    def finish(self) -> bytes:
        keys = np.array(self._terms, np.uint64) << NUMBER_BITS
        keys |= np.repeat(np.arange(len(self._ends), dtype=np.uint64), np.diff([0, *self._ends]))
        return segments.pack(
            self._files, np.array(self._passages, PASSAGE), *np.unique(keys, return_counts=True)
        )


def _passages(source: Source, encoding: Encoding, text: str) -> Iterator[tuple[tuple[int, ...], str, str]]:
    """Each with its place (start, size, line, column) and the titles of the sections that it lies in."""
    breaks, headings = _structure(source, text)
    ahead, above = headings[::-1], list[Heading]()
    reached = at = line_start = 0
    line = 1
    for start, end in cut(text, breaks, [offset for offset, _, _ in headings]):
        while ahead and ahead[-1][0] <= start:
            heading = ahead.pop()
            above = [*(each for each in above if each[1] < heading[1]), heading]
        between, passage = text[reached:start], text[start:end]
        at += len(between.encode(encoding.codec, encoding.errors))
        line += between.count("\n")
        if start and text[start - 1] == "\n":
            line_start = start
        is_whole = start == line_start and (passage[-1] == "\n" or end == len(text))
        size = len(passage.encode(encoding.codec, encoding.errors))
        if not passage.isspace():
            place = at, size, line, 0 if is_whole else start - line_start + 1
            yield place, passage, " ".join(title for _, _, title in above)
        reached = end
        at += size
        line += passage.count("\n")


def _structure(source: Source, text: str) -> tuple[list[int], list[Heading]]:
    if not (source.breaks or source.headings):
        return [], []
    offsets = dict(enumerate(accumulate((len(line) + 1 for line in text.split("\n")[:-1]), initial=0), 1))
    headings = [(offsets[line], level, title) for title, level, line in source.headings if line in offsets]
    return [offsets[line] for line in source.breaks if line in offsets], sorted(headings)


def _name(path: str, text: str) -> str:
    description = notes.split_header(text[:_SAMPLE_CHARS])[0] if notes.is_note(path) else None
    return f"{path} {description or ''}"


if __name__ == "__main__":
    helpers.serve(run)
