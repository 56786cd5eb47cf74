"""Making a segment from the texts of some files, or from other segments. `Index` sends the jobs.

Run as a module, this is the child process that does the larger ones.
"""

from array import array
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from carrel.files import notes
from carrel.files.content import TextContent
from carrel.files.outlines import outline_of
from carrel.processes import Channel, ProcessMessage, serve
from carrel.search.passages import segments
from carrel.search.passages.headings import TableHeaders, file_title, page_title
from carrel.search.passages.languages import language_of
from carrel.search.passages.segments import NUMBER_BITS, PASSAGE, IndexedFile, PassageRow
from carrel.search.passages.spellings import fold
from carrel.search.passages.split_text import passage_digest, split_into_passages
from carrel.search.passages.words import Field, Terms
from carrel.text.encodings import Encoding

_SAMPLE_CHARS = 2000
_MOST_COUNTED_TERMS = 0xFFFF


class FileToIndex(NamedTuple):
    """All that is needed to index a file, but for its bytes. It travels as JSON."""

    file: IndexedFile
    codec: str = "utf-8"
    unit: int = 1
    breaks: Sequence[int] = ()
    """The lines on which a page or an attachment starts."""
    headings: Sequence[tuple[str, int, int]] = ()
    """Each one's title, level and line."""


class _SectionStart(NamedTuple):
    offset: int
    level: int
    title: str


class _CutPassage(NamedTuple):
    """A passage's text, and its place as `PassageRow` has it."""

    text: str
    context: str
    """The titles of the sections that it lies in, and the header of the table that it continues."""
    headings: str
    """Those titles, and its page's."""
    start: int
    size: int
    line: int
    column: int


def build(job: dict[str, Any], contents: Sequence[bytes]) -> bytes:
    """Make one segment. A job has `files` with their texts as `contents`, or `wanted` with segments to merge."""
    if "wanted" in job:
        return segments.merge(contents, job["wanted"])
    builder = _Builder()
    for (file_fields, *other_fields), content in zip(job["files"], contents, strict=True):
        builder.add(FileToIndex(IndexedFile(*file_fields), *other_fields), content)
    return builder.finish()


class _Builder:
    """Collects the passages and terms of one file after another, and packs them as a segment."""

    def __init__(self) -> None:
        self._files: list[IndexedFile] = []
        self._passages: list[PassageRow] = []
        self._terms = array("Q")
        self._ends: list[int] = []  # of each passage's terms
        self._terms_for = cache(Terms)

    def add(self, to_index: FileToIndex, data: bytes) -> None:
        path = to_index.file.path
        encoding = Encoding(to_index.codec, to_index.codec, unit=to_index.unit)
        text = encoding.decoder().decode(data, final=True)
        if not to_index.headings:
            outline = outline_of(TextContent(-1, encoding, 0, len(data), head=data), path)
            headings = [(heading["title"], heading["level"], heading["line"]) for heading in outline]
            to_index = to_index._replace(headings=headings)
        language = _language_of_text(text)
        count = 0
        for passage in _cut_passages(to_index, encoding, text):
            if count == 0:  # the name's terms are filed under the first passage
                self._add_terms(_name_and_description(path, text), language, Field.NAME)
                self._add_terms(file_title(passage.text), language, Field.HEADING)
            self._add_terms(passage.headings, language, Field.HEADING)
            length = self._add_terms(f"{passage.context}\n{passage.text}", language, Field.TEXT)
            terms = min(length, _MOST_COUNTED_TERMS)
            digest = passage_digest(encoding.show(data[passage.start : passage.start + passage.size]))
            self._passages.append(
                PassageRow(digest, passage.start, passage.size, terms, passage.line, passage.column)
            )
            self._ends.append(len(self._terms))
            count += 1
        self._files.append(to_index.file._replace(language=language if count else "", passages=count))

    def finish(self) -> bytes:
        passage_numbers = np.arange(len(self._ends), dtype=np.uint64)
        keys = np.array(self._terms, np.uint64) << NUMBER_BITS
        keys |= np.repeat(passage_numbers, np.diff([0, *self._ends]))
        distinct_keys, counts = np.unique(keys, return_counts=True)
        return segments.pack(self._files, np.array(self._passages, PASSAGE), distinct_keys, counts)

    def _add_terms(self, text: str, language: str, field: Field) -> int:
        """Add a text's terms to the passage at hand, and return its length in words."""
        terms = self._terms_for(language)
        of_words = list(terms.of_text(text))
        found = [*of_words, *terms.of_wholes(text)]
        self._terms.extend(found if field is Field.TEXT else [term ^ field for term in found])
        return len(of_words)


def _language_of_text(text: str) -> str:
    """Told from a sample of its start and one of its middle."""
    middle = max(len(text) // 2, _SAMPLE_CHARS)
    sample = text[:_SAMPLE_CHARS] + text[middle : middle + _SAMPLE_CHARS]
    return language_of(fold(sample).split())


def _cut_passages(to_index: FileToIndex, encoding: Encoding, text: str) -> Iterator[_CutPassage]:
    breaks, sections = _structure(to_index, text)
    sections_ahead = sections[::-1]
    open_sections: list[_SectionStart] = []
    pages_ahead = sorted(breaks, reverse=True)
    title_of_page = ""
    tables = TableHeaders(to_index.file.path)
    previous_end = 0
    byte_offset = 0
    line = 1
    line_start = 0
    for start, end in split_into_passages(text, breaks, [section.offset for section in sections]):
        while sections_ahead and sections_ahead[-1].offset <= start:
            section = sections_ahead.pop()
            open_sections = [outer for outer in open_sections if outer.level < section.level]
            open_sections.append(section)
        while pages_ahead and pages_ahead[-1] <= start:
            pages_ahead.pop()
            title_of_page = page_title(text[start:end])
        gap = text[previous_end:start]
        byte_offset += len(gap.encode(encoding.codec, encoding.errors))
        line += gap.count("\n")
        if start and text[start - 1] == "\n":
            line_start = start
        passage = text[start:end]
        size = len(passage.encode(encoding.codec, encoding.errors))
        if not passage.isspace():
            is_whole_lines = start == line_start and (passage.endswith("\n") or end == len(text))
            column = 0 if is_whole_lines else start - line_start + 1
            titles = " ".join(section.title for section in open_sections)
            header = tables.advance(passage, follows_directly=not gap)
            context = f"{titles} {header}"
            yield _CutPassage(passage, context, f"{titles} {title_of_page}", byte_offset, size, line, column)
        previous_end = end
        byte_offset += size
        line += passage.count("\n")


def _structure(to_index: FileToIndex, text: str) -> tuple[list[int], list[_SectionStart]]:
    """Where the file's pages and its sections start, as offsets in the text."""
    if not (to_index.breaks or to_index.headings):
        return [], []
    line_offsets = {}
    offset = 0
    for number, line in enumerate(text.split("\n"), 1):
        line_offsets[number] = offset
        offset += len(line) + 1
    breaks = [line_offsets[number] for number in to_index.breaks if number in line_offsets]
    sections = [
        _SectionStart(line_offsets[number], level, title)
        for title, level, number in to_index.headings
        if number in line_offsets
    ]
    return breaks, sorted(sections)


def _name_and_description(path: str, text: str) -> str:
    description = notes.split_header(text[:_SAMPLE_CHARS])[0] if notes.is_note(path) else None
    return f"{path} {description or ''}"


def _handle(job: ProcessMessage, parent: Channel) -> ProcessMessage:
    return ProcessMessage(None, payloads=[build(job.body, job.payloads)])


if __name__ == "__main__":
    serve(_handle)
