"""What a PDF viewer shows, through PDFium."""

import re
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from PIL.Image import Image

from carrel.documents.formats.pdf.annotations import Additions, Annotations, attached_file
from carrel.documents.formats.pdf.hyphens import Hyphens
from carrel.documents.formats.pdf.page_characters import Letters
from carrel.documents.formats.pdf.pdfium import Document, PdfiumError, c, string
from carrel.documents.formats.pdf.pictures import Pictures, pictures_on, render
from carrel.documents.formats.pdf.strikes import strike_drawn
from carrel.documents.formats.shared.symbols import UNKNOWN
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

_IMAGE = re.compile(rb"/Subtype\s*/Image")  # a stream's dictionary is never compressed or encrypted
_UNMAPPED = re.compile(rf"{UNKNOWN}(?:\W*{UNKNOWN})+")
_MOSTLY_UNMAPPED = 0.2


@dataclass
class _Page:
    text: str = ""
    additions: Additions = field(default_factory=Additions)
    pictures: Pictures = None
    is_unmapped: bool = False
    is_damaged: bool = False


def read(data: bytes, out: TextWriter) -> None:
    try:
        document = Document(data)
    except PdfiumError as error:
        locked = error.err_code in (c.FPDF_ERR_PASSWORD, c.FPDF_ERR_SECURITY)
        raise UnreadableError("encrypted" if locked else "damaged") from None
    with document:
        _Reader(document, data, out).read()


class _Reader:
    def __init__(self, document: Any, data: bytes, out: TextWriter) -> None:
        self._document = document
        self._data = data
        self._out = out
        self._respace = "Ghostscript" in document.get_metadata_value("Producer")
        self._has_images = bool(_IMAGE.search(data))

    def read(self) -> None:
        document, out = self._document, self._out
        if document.get_formtype() == c.FORMTYPE_XFA_FULL:
            out.gap("it is an XFA form, whose fields only Adobe's programs show; ask for it printed to PDF")
        document.init_forms()
        pages = [self._page(index) for index in range(len(document))]
        hyphens = Hyphens([page.text for page in pages])
        bookmarks = self._bookmarks()
        for index, page in enumerate(pages):
            out.page(string(c.FPDF_GetPageLabel, document.raw, index))
            self._write_text(hyphens.mend(page.text), bookmarks.get(index, []))
            self._write_rest(index, page)
        attachments = [file for page in pages for file in page.additions.attachments]
        attachments += [document.get_attachment(at).raw for at in range(document.count_attachments())]
        for file in attachments:
            out.embed(string(c.FPDFAttachment_GetName, file), partial(self._unpacked, file))

    def _page(self, index: int) -> _Page:
        try:
            with closing(self._document[index]) as page:
                letters = Letters(page, respace=self._respace)
                pictures = pictures_on(page, letters, has_images=self._has_images)
                strike_drawn(page, letters)
                additions = Annotations(page, letters, lambda: self._spare[index]).apply()
                text = letters.text()
        except PdfiumError:
            return _Page(is_damaged=True)
        is_unmapped = letters.unmapped > _MOSTLY_UNMAPPED * len(letters.chars)
        if letters.unmapped and not is_unmapped:
            additions.gaps.append(f"characters that the file does not name are given as {UNKNOWN}")
        if is_unmapped:
            text = _UNMAPPED.sub(UNKNOWN, text) if re.search(r"\w", text) else ""
        return _Page(text, additions, pictures, is_unmapped)

    def _write_text(self, text: str, bookmarks: list[tuple[str, int]]) -> None:
        """A bookmark is put at the line that has its title, or else where the last one was."""
        lines = text.split("\n") if text else []
        for title, level in bookmarks:
            wanted = title.lower().replace(" ", "")
            endings = (line.lower().replace(" ", "").endswith(wanted) for line in lines)
            if start := next((at for at, matches in enumerate(endings) if matches), 0):
                self._out.line("\n".join(lines[:start]))
                del lines[:start]
            self._out.heading(title, level)
        if lines:
            self._out.line("\n".join(lines))

    def _write_rest(self, index: int, page: _Page) -> None:
        if page.is_damaged:
            self._out.unread("damaged")
        if page.pictures or page.is_unmapped:
            image = partial(self._render, index, with_text=page.is_unmapped)
            self._out.picture(image, figure=page.pictures == "figure" and not page.is_unmapped)
        for line in page.additions.lines:
            self._out.line(line)
        for gap in page.additions.gaps:
            self._out.gap(gap)

    def _bookmarks(self) -> dict[int, list[tuple[str, int]]]:
        """Their titles and levels, by the index of their page."""
        pages: dict[int, list[tuple[str, int]]] = {}
        for bookmark in self._document.get_toc():
            if place := c.FPDFBookmark_GetDest(self._document.raw, bookmark.raw):
                index = c.FPDFDest_GetDestPageIndex(self._document.raw, place)
                title = string(c.FPDFBookmark_GetTitle, bookmark.raw).strip()
                pages.setdefault(index, []).append((title, bookmark.level + 1))
        return pages

    def _render(self, index: int, *, with_text: bool) -> Image:
        with closing(self._document[index]) as page:
            return render(page, with_text=with_text)

    def _unpacked(self, attachment: Any) -> bytes:
        data = attached_file(attachment)
        self._out.unpack(len(data))
        return data

    @cached_property
    def _spare(self) -> Any:
        return Document(self._data)
