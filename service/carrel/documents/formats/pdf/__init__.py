"""Reads a PDF as a viewer shows it, through the library PDFium.

For each page, `page_characters.py` takes the text and `graphics.py` all else that is drawn, in which `pictures.py`
and `drawings.py` find what text cannot give. `annotations.py` adds what was written over the page, and `layout.py`
puts it all into the order of reading. `hyphens.py` then joins words split over lines. `damage.py` finds the pages
that are cut short, and `hidden_text.py` the words that do not show.
"""

import re
import time
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from PIL.Image import Image

from carrel.documents.formats.pdf.annotations import Additions, AnnotationReader, attached_file
from carrel.documents.formats.pdf.continued_tables import EarlierTables
from carrel.documents.formats.pdf.damage import DamageFinder
from carrel.documents.formats.pdf.doubled_letters import restore_doubled_letters
from carrel.documents.formats.pdf.drawings import drawings_on
from carrel.documents.formats.pdf.graphics import Graphics
from carrel.documents.formats.pdf.hidden_text import mark_hidden_text
from carrel.documents.formats.pdf.hyphens import HyphenMender
from carrel.documents.formats.pdf.layout import PageLayout
from carrel.documents.formats.pdf.page_characters import PageCharacters
from carrel.documents.formats.pdf.pdfium import Box, Document, PdfiumError, c, string
from carrel.documents.formats.pdf.pictures import Pictures, pictures_on, render
from carrel.documents.formats.shared.symbols import UNKNOWN
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

_UNMAPPED = re.compile(rf"{UNKNOWN}(?:\W*{UNKNOWN})+")
_MOSTLY_UNMAPPED = 0.2
_MOST_PAGES = 10_000
_PAGES_OF_A_LONGER_FILE = 200


@dataclass
class _PageContent:
    """What was found on one page. All pages are read before any is written, for `HyphenMender`."""

    text: str = ""
    additions: Additions = field(default_factory=Additions)
    pictures: Pictures = field(default_factory=Pictures)
    has_drawings: bool = False
    is_unmapped: bool = False
    """Whether its fonts mostly do not say which characters they draw, so that it needs OCR."""
    is_damaged: bool = False


def read(data: bytes, out: TextWriter) -> None:
    try:
        document = Document(data)
    except PdfiumError as error:
        locked = error.err_code in (c.FPDF_ERR_PASSWORD, c.FPDF_ERR_SECURITY)
        raise UnreadableError("encrypted" if locked else "damaged") from None
    with document:
        _PdfReader(document, data, out).read()


class _PdfReader:
    def __init__(self, document: Any, data: bytes, out: TextWriter) -> None:
        self._document = document
        self._data = data
        self._out = out
        self._respace = "Ghostscript" in document.get_metadata_value("Producer")
        self._damage = DamageFinder(document, data)
        self._tables = EarlierTables()

    def read(self) -> None:
        document = self._document
        out = self._out
        if document.get_formtype() == c.FORMTYPE_XFA_FULL:
            out.gap("it is an XFA form, whose fields only Adobe's programs show; ask for it printed to PDF")
        document.init_forms()
        pages = self._read_pages()
        hyphens = HyphenMender([page.text for page in pages])
        bookmarks = self._bookmarks()
        for index, page in enumerate(pages):
            out.page(string(c.FPDF_GetPageLabel, document.raw, index))
            self._write_text(hyphens.mend(page.text), bookmarks.get(index, []))
            self._write_pictures_and_additions(index, page)
        attachments = [file for page in pages for file in page.additions.attachments]
        attachments += [document.get_attachment(at).raw for at in range(document.count_attachments())]
        for file in attachments:
            out.embed(string(c.FPDFAttachment_GetName, file), partial(self._unpack_attachment, file))

    def _read_pages(self) -> list[_PageContent]:
        """Read all pages, or the first of a file that has too many for the time limit."""
        count = len(self._document)
        pages = []
        for index in range(count if count <= _MOST_PAGES else _PAGES_OF_A_LONGER_FILE):
            start = time.process_time()
            pages.append(self._read_page(index))
            self._out.count_page_time(time.process_time() - start)
            if self._out.is_out_of_time:
                break
        if len(pages) < count:
            rest = f"pages {len(pages) + 1}-{count}"
            self._out.gap(f"{rest} were not read, since the file is too long; split it into parts")
        return pages

    def _read_page(self, index: int) -> _PageContent:
        try:
            with closing(self._document[index]) as page:
                return self._content_of(page, index)
        except PdfiumError:
            return _PageContent(is_damaged=True)

    def _content_of(self, page: Any, index: int) -> _PageContent:
        characters = PageCharacters(page, respace=self._respace)
        graphics = Graphics(page)
        restore_doubled_letters(characters, graphics)
        mark_hidden_text(page, characters, graphics)
        pictures = pictures_on(page, graphics, characters)
        layout = PageLayout(characters, graphics.rules, page.get_rotation())
        additions = AnnotationReader(page, characters, lambda: self._spare_document[index]).apply()
        drawings = []
        if pictures.kind != "scan":
            fields = [value.box for value in additions.values]
            drawings = drawings_on(graphics, characters, Box(*page.get_bbox()), fields)
        marks = [("[Picture]", box) for box in pictures.boxes] + [("[Drawing]", box) for box in drawings]
        is_unmapped = characters.unmapped > _MOSTLY_UNMAPPED * len(characters.chars)
        self._tables.turn_page()
        text = layout.text(additions.values, [] if is_unmapped else marks, self._tables)
        if is_unmapped:
            text = _UNMAPPED.sub(UNKNOWN, text) if re.search(r"\w", text) else ""
            pictures = Pictures("scan")
        elif characters.unmapped:
            additions.gaps.append(f"characters that the file does not name are given as {UNKNOWN}")
        if self._damage.is_damaged(index, is_empty=not text and not pictures.kind):
            if not text:
                return _PageContent(additions=additions, is_damaged=True)
            additions.gaps.append("its content is damaged, so some of it may be missing")
        return _PageContent(text, additions, pictures, bool(drawings), is_unmapped)

    def _write_text(self, text: str, bookmarks: list[tuple[str, int]]) -> None:
        """Write a page's text. A bookmark is put at the line that has its title, or else where the last one was."""
        lines = text.split("\n") if text else []
        for title, level in bookmarks:
            wanted = _bare(title)
            endings = (_bare(line).endswith(wanted) for line in lines)
            if start := next((at for at, matches in enumerate(endings) if matches), 0):
                self._out.line("\n".join(lines[:start]))
                del lines[:start]
            self._out.heading(title, level)
        if lines:
            self._out.line("\n".join(lines))

    def _write_pictures_and_additions(self, index: int, page: _PageContent) -> None:
        if page.is_damaged:
            self._out.unread("damaged")
        if kind := page.pictures.kind:
            image = partial(self._render, index, page)
            self._out.picture(image, figure=kind != "scan", small=kind == "small", key=page.pictures.key)
        if page.has_drawings:
            self._out.drawing()
        for line in page.additions.lines:
            self._out.line(line)
        for gap in page.additions.gaps:
            self._out.gap(gap)

    def _bookmarks(self) -> dict[int, list[tuple[str, int]]]:
        """Collect the bookmarks' titles and levels, by the index of their page."""
        pages: dict[int, list[tuple[str, int]]] = {}
        for bookmark in self._document.get_toc():
            if place := c.FPDFBookmark_GetDest(self._document.raw, bookmark.raw):
                index = c.FPDFDest_GetDestPageIndex(self._document.raw, place)
                title = string(c.FPDFBookmark_GetTitle, bookmark.raw).strip()
                pages.setdefault(index, []).append((title, bookmark.level + 1))
        return pages

    def _render(self, index: int, content: _PageContent) -> Image:
        with closing(self._document[index]) as page:
            return render(page, content.pictures.boxes, with_text=content.is_unmapped)

    def _unpack_attachment(self, attachment: Any) -> bytes:
        data = attached_file(attachment)
        self._out.count_unpacked(len(data))
        return data

    @cached_property
    def _spare_document(self) -> Any:
        """A second copy of the document, which `AnnotationReader` may change."""
        return Document(self._data)


def _bare(text: str) -> str:
    return text.lower().replace(" ", "").replace("|", "")
