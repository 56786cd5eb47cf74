"""Reads what was added on top of a PDF's page: form fields, typed text, stamps, comments and attached files."""

import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from carrel.documents.formats.pdf import fields
from carrel.documents.formats.pdf.page_characters import PageCharacters
from carrel.documents.formats.pdf.pdfium import Box, c, string
from carrel.documents.formats.shared.text_marks import one_line

_NOT_CONTENT = (c.FPDF_ANNOT_LINK, c.FPDF_ANNOT_POPUP)
_UNSEEN = c.FPDF_ANNOT_FLAG_HIDDEN | c.FPDF_ANNOT_FLAG_NOVIEW
_MARKUPS = {
    c.FPDF_ANNOT_HIGHLIGHT: "Highlighted",
    c.FPDF_ANNOT_UNDERLINE: "Underlined",
    c.FPDF_ANNOT_SQUIGGLY: "Underlined",
    c.FPDF_ANNOT_STRIKEOUT: "Struck out",
    c.FPDF_ANNOT_REDACT: "Marked for redaction",
}
_LABELS = {c.FPDF_ANNOT_STAMP: "Stamp", c.FPDF_ANNOT_WATERMARK: "Watermark", c.FPDF_ANNOT_CARET: "To insert"}
_UNREAD = {
    c.FPDF_ANNOT_INK: "handwriting or a drawing was not read",
    c.FPDF_ANNOT_STAMP: "a stamp that is a picture was not read",
    **dict.fromkeys(
        (c.FPDF_ANNOT_SOUND, c.FPDF_ANNOT_MOVIE, c.FPDF_ANNOT_RICHMEDIA, c.FPDF_ANNOT_THREED),
        "a recording or a 3D model was not read",
    ),
}


@dataclass
class Additions:
    """What a page's annotations give."""

    lines: list[str] = field(default_factory=list)
    """They follow the page's text."""
    values: list[fields.FieldValue] = field(default_factory=list)
    """The layout sets them where they stand."""
    gaps: list[str] = field(default_factory=list)
    attachments: list[Any] = field(default_factory=list)


class AnnotationReader:
    """Reads one page's annotations. Call `apply`."""

    def __init__(self, page: Any, characters: PageCharacters, spare_page: Callable[[], Any]) -> None:
        """`spare_page` gives the same page of a second copy of the document, which may be changed."""
        self._page = page
        self._characters = characters
        self._spare_page = spare_page
        self._additions = Additions()
        self._struck: list[Box] = []

    def apply(self) -> Additions:
        """Mark the page's characters that are struck out, and return the rest."""
        for index in range(c.FPDFPage_GetAnnotCount(self._page.raw)):
            annotation = c.FPDFPage_GetAnnot(self._page.raw, index)
            kind = c.FPDFAnnot_GetSubtype(annotation)
            if annotation and kind not in _NOT_CONTENT and not c.FPDFAnnot_GetFlags(annotation) & _UNSEEN:
                self._add(annotation, kind)
            c.FPDFPage_CloseAnnot(annotation)
        for box in self._struck:
            self._characters.strike(set(self._characters.within(box).tolist()))
        return self._additions

    def _add(self, annotation: Any, kind: int) -> None:
        box = _box_of(annotation)
        if kind == c.FPDF_ANNOT_WIDGET:
            self._add_field(annotation, box)
        elif kind == c.FPDF_ANNOT_FREETEXT:
            if text := _entry(annotation, b"Contents") or self._drawn(annotation, box):
                self._additions.values.append(fields.FieldValue(box, "Added text", text, is_added=True))
        elif kind in _MARKUPS:
            boxes = list(_quads_of(annotation)) or [box]
            marked = one_line(" ".join(map(self._characters.text, boxes)))
            self._note(annotation, _MARKUPS[kind], marked and f"“{marked}”")
            if kind == c.FPDF_ANNOT_STRIKEOUT:
                self._struck += boxes
        else:
            drawn = self._drawn(annotation, box)
            if kind in _UNREAD and not drawn:
                self._additions.gaps.append(_UNREAD[kind])
            if kind == c.FPDF_ANNOT_STAMP:
                drawn = drawn or _entry(annotation, b"Subj") or _entry(annotation, b"Name")
            self._note(annotation, _LABELS.get(kind, "Comment"), drawn)
        if kind == c.FPDF_ANNOT_FILEATTACHMENT and (file := c.FPDFAnnot_GetFileAttachment(annotation)):
            self._additions.attachments.append(file)

    def _add_field(self, widget: Any, box: Box) -> None:
        form = self._page.formenv.raw if self._page.formenv else None
        text = fields.value_of(form, widget, self._drawn(widget, box))
        if text and text != one_line(self._characters.text(box)):  # some programs also print it on the page
            self._additions.values.append(
                fields.FieldValue(box, f"Field {fields.name_of(form, widget)}".strip(), text)
            )

    def _note(self, annotation: Any, label: str, shown: str) -> None:
        comment = _entry(annotation, b"Contents")
        if text := shown if comment in shown else f"{shown} {comment}".strip():
            author = _entry(annotation, b"T")
            self._additions.lines.append(f"[{label}] {author}{author and ': '}{text}")

    def _drawn(self, annotation: Any, box: Box) -> str:
        return one_line(self._appearances.text(box)) if c.FPDFAnnot_HasKey(annotation, b"AP") else ""

    @cached_property
    def _appearances(self) -> PageCharacters:
        """PDFium gives the text of an appearance only once it is flattened into the page, as its last object."""
        page = self._spare_page()
        own = c.FPDFPage_CountObjects(page.raw)
        c.FPDFPage_Flatten(page.raw, c.FLAT_NORMALDISPLAY)
        page = self._spare_page()
        for index in range(own):
            c.FPDFPageObj_SetIsActive(c.FPDFPage_GetObject(page.raw, index), False)
        return PageCharacters(page)


def attached_file(attachment: Any) -> bytes:
    """Return the bytes of an attached file."""
    size = ctypes.c_ulong()
    c.FPDFAttachment_GetFile(attachment, None, 0, size)
    buffer = ctypes.create_string_buffer(size.value)
    c.FPDFAttachment_GetFile(attachment, buffer, size.value, size)
    return buffer.raw


def _entry(annotation: Any, key: bytes) -> str:
    return one_line(string(c.FPDFAnnot_GetStringValue, annotation, key))


def _box_of(annotation: Any) -> Box:
    rect = c.FS_RECTF()
    c.FPDFAnnot_GetRect(annotation, rect)
    return Box.around([(rect.left, rect.bottom), (rect.right, rect.top)])


def _quads_of(annotation: Any) -> Iterator[Box]:
    """One for each line that it marks."""
    for index in range(c.FPDFAnnot_CountAttachmentPoints(annotation)):
        quad = c.FS_QUADPOINTSF()
        c.FPDFAnnot_GetAttachmentPoints(annotation, index, quad)
        yield Box.around([(quad.x1, quad.y1), (quad.x2, quad.y2), (quad.x3, quad.y3), (quad.x4, quad.y4)])
