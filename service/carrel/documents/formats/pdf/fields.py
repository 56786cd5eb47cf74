"""Reads the values of a PDF's form fields, and sets each into the page's text beside its label."""

from typing import Any, NamedTuple

from carrel.documents.formats.pdf.page_characters import PageCharacters
from carrel.documents.formats.pdf.pdfium import Box, c, string
from carrel.documents.formats.pdf.pieces import Piece
from carrel.documents.formats.shared.symbols import TICKED, UNTICKED

_LINE_HEIGHT = 24  # of a taller field, only the top stands beside its label
# Points between a field and the text beside it.
_TOUCHING = 30
_FAR = 150


def value_of(form: Any, widget: Any, drawn: str) -> str:
    """Return what a field shows. `drawn` is the text of its appearance, which it may lack."""
    kind = c.FPDFAnnot_GetFormFieldType(form, widget)
    if kind in (c.FPDF_FORMFIELD_CHECKBOX, c.FPDF_FORMFIELD_RADIOBUTTON):
        # Some programs fill in a tick box's value and leave its state. A radio button's value is its group's.
        keys = (b"AS", b"V") if kind == c.FPDF_FORMFIELD_CHECKBOX else (b"AS",)
        states = {string(c.FPDFAnnot_GetStringValue, widget, key) for key in keys}
        return TICKED if states - {"", "Off"} else UNTICKED
    if kind == c.FPDF_FORMFIELD_SIGNATURE:
        return f"[Signed{drawn and ': '}{drawn}]" if c.FPDFAnnot_HasKey(widget, b"V") else drawn
    if kind == c.FPDF_FORMFIELD_PUSHBUTTON:
        return drawn
    if kind in (c.FPDF_FORMFIELD_COMBOBOX, c.FPDF_FORMFIELD_LISTBOX):
        options = range(c.FPDFAnnot_GetOptionCount(form, widget))
        chosen = [at for at in options if c.FPDFAnnot_IsOptionSelected(form, widget, at)]
        labels = (string(c.FPDFAnnot_GetOptionLabel, form, widget, at) for at in chosen)
        return ", ".join(labels).strip() or _stored(form, widget)
    stored = _stored(form, widget)
    if kind >= 0 and c.FPDFAnnot_GetFormFieldFlags(form, widget) & c.FPDF_FORMFLAG_TEXT_PASSWORD:
        return stored and "***"
    if drawn.replace(" ", "") in stored.replace(" ", ""):  # the field may be too small for its value
        return stored
    # The appearance is formatted, as `$4,250.00` for `4250`, or else out of date.
    return f"{drawn} [stored as {stored}]" if stored else drawn


def name_of(form: Any, widget: Any) -> str:
    """Return a field's name for people, or else its internal one."""
    getters = (c.FPDFAnnot_GetFormFieldAlternateName, c.FPDFAnnot_GetFormFieldName)
    return " ".join(next(filter(None, (string(get, form, widget) for get in getters)), "").split())


def _stored(form: Any, widget: Any) -> str:
    stored = string(c.FPDFAnnot_GetFormFieldValue, form, widget)
    return " ".join((stored or string(c.FPDFAnnot_GetStringValue, widget, b"V")).split())


class FieldValue(NamedTuple):
    """Text that is to be set into the page, and where it stands."""

    box: Box
    label: str
    text: str
    is_added: bool = False
    """Text that someone wrote onto the page always has its label, lest it pass for the page's own."""


def fill_in(characters: PageCharacters, values: list[FieldValue], turn: int) -> list[Piece]:
    """Set each value that touches a character into `characters`, and return the others as pieces for the layout.

    A value that stands on no line, or far from any text, has its label. `turn` sets the page upright.
    """
    if not values:
        return []
    boxes = {at: box.turned(turn) for at, box in characters.boxes.items()}
    values = [each._replace(box=each.box.turned(turn)) for each in values]
    values.sort(key=lambda each: each.box.left)
    before: dict[int, str] = {}
    after: dict[int, str] = {}
    pieces = []
    for box, label, text, is_added in values:
        labelled = f"[{label}: {text}]"
        at = _neighbour(boxes, box, is_tick=text in (TICKED, UNTICKED))
        if at is None:
            pieces.append(Piece.mark(labelled, box))
            continue
        distance = box.distance(boxes[at])
        shown = labelled if is_added or distance > _FAR else text
        if boxes[at].centre[0] > box.centre[0]:
            before[at] = f"{before.get(at, '')}{shown} "
        elif distance > _TOUCHING:
            pieces.append(Piece.mark(shown, box._replace(bottom=boxes[at].bottom, top=boxes[at].top)))
        else:
            after[at] = f"{after.get(at, '')} {shown}"
    for at, text in before.items():
        characters.chars[at] = text + characters.chars[at]
    for at, text in after.items():
        characters.chars[at] += text
        if characters.plain[at + 1 : at + 2].isalnum():
            characters.chars[at] += " "
    return pieces


def _neighbour(boxes: dict[int, Box], box: Box, *, is_tick: bool) -> int | None:
    """The character beside a field: the last on its left, unless the field begins a line or is a tick box."""
    bottom = max(box.bottom, box.top - _LINE_HEIGHT)
    level = {at: each for at, each in boxes.items() if bottom <= each.centre[1] <= box.top}
    left = [at for at, each in level.items() if each.centre[0] < box.left]
    touching = [at for at, each in level.items() if 0 < each.centre[0] - box.right < _TOUCHING]
    candidates = left + touching if is_tick else left or touching
    return min(candidates, key=lambda at: box.distance(level[at]), default=None)
