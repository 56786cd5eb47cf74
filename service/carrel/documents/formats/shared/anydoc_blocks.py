"""Writes out a document that the library anydoc has parsed. The readers of DOC, RTF, PPT and XLSB use it.

anydoc gives a tree of *blocks* (paragraphs, lists, tables), which hold *inlines* (text, links, pictures).
Only its `to_document` is called, which never leaves this machine.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import groupby

import anydoc

from carrel.documents.formats.shared import pictures, text_marks
from carrel.documents.formats.shared.symbols import check_box
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

LABEL_END = "\ue000"
"""A note whose text has this is a header, a comment or the like, and its label comes first."""
NUMBER_MARK = "\ue001"
"""Between two of these is a list item's number or bullet."""
_MARKED_NUMBER = re.compile(f"{NUMBER_MARK}(.*?){NUMBER_MARK}")
_NUMERALS = {"lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}
_REFUSALS = {
    anydoc.EncryptedError: "encrypted",
    anydoc.ResourceLimitError: "large",
    anydoc.UnsupportedError: "unknown",
}


def parse(data: bytes, kind: anydoc.Format) -> anydoc.Document:
    """Parse a file with anydoc, or raise UnreadableError."""
    try:
        return anydoc.to_document(data, kind)
    except anydoc.ConvertError as error:
        raise UnreadableError(_REFUSALS.get(type(error), "damaged")) from error


class AnydocWriter:
    """Writes one parsed document as lines.

    The library knows no hidden or raised text. In a `relabelled` file, italic and bold stand for them.
    """

    def __init__(self, document: anydoc.Document, out: TextWriter, *, relabelled: bool = False) -> None:
        self._document = document
        self._out = out
        self._relabelled = relabelled
        self._has_text = False
        self._unwritten_pictures = dict(enumerate(document.assets))
        self._pending_picture_ids: list[int] = []
        self._note_marks: dict[str, str] = {}  # by the note's id
        # These follow the text. They are the keys of a dict, so that each comes once and in order.
        self._note_lines: dict[str, None] = {}
        self._link_lines: dict[str, None] = {}
        self._collect_notes()

    def write_all(self, quote_prefix: str = "", body: Sequence[anydoc.Block | str] | None = None) -> None:
        """Write the body, then the notes, the links, and the pictures that are left.

        `body` takes the place of the document's own blocks.
        """
        self.write(self._document.blocks if body is None else body, quote_prefix)
        for line in filter(None, [*self._note_lines, *self._link_lines]):
            self._out.line(line)
        self._pending_picture_ids = list(self._unwritten_pictures)
        self._write_pending_pictures(is_alone=not self._has_text)

    def write(self, blocks: Sequence[anydoc.Block | str], quote_prefix: str = "") -> None:
        """Write lines, and blocks with their pictures. With `quote_prefix`, a quotation is a slide's notes."""
        for block in blocks:
            if isinstance(block, str):
                self._out.line(block)
                self._has_text = True
                continue
            for line in self._lines(block):
                if block.kind == "heading":
                    self._out.heading(line, block.level or 1)
                if block.kind != "block_quote":
                    self._out.line(line)
                elif line != "*":  # what stands for a slide's number
                    with self._out.structured("notes") if quote_prefix else nullcontext():
                        self._out.line(quote_prefix + line)
                self._has_text = True
            if self._has_text:
                self._write_pending_pictures(is_alone=False)

    def body_lines(self) -> list[str]:
        """Return the body's lines, for `write_all` to take once they are changed. Its pictures then come last."""
        return [
            line
            for block in self._document.blocks
            for line in "\n".join(self._lines(block)).split("\n")
            if line
        ]

    def text(self, inlines: list[anydoc.Inline] | None) -> str:
        """Join inlines into text, with marks for what is struck, hidden or raised."""
        text = ""
        for (is_struck, is_hidden, is_raised), group in groupby(inlines or (), self._struck_hidden_raised):
            run = "".join(map(self._inline_text, group))
            if is_raised:
                run = text_marks.raised(run)
            if is_struck:
                run = text_marks.struck(run)
            if is_hidden:
                run = text_marks.hidden(run)
            text += run
        if NUMBER_MARK in text:
            text = _MARKED_NUMBER.sub(_list_label, text)
        return text.replace("\xa0", " ").replace("\xad", "")

    def _collect_notes(self) -> None:
        """Number the footnotes and endnotes, and make a line of each note."""
        counts: Counter[str] = Counter()
        for note in self._document.notes:
            label, label_end, text = self.as_one_line(note.blocks).rpartition(LABEL_END)
            if not label_end:
                counts[note.kind] += 1
                label = f"{note.kind.title()} {counts[note.kind]}"
                self._note_marks[note.id] = f"[{label}]"
            is_page_number = label in ("Header", "Footer") and text_marks.is_page_number(text)
            if text.strip() and not is_page_number:
                self._note_lines[f"[{label}] {text.strip()}"] = None

    def _struck_hidden_raised(self, inline: anydoc.Inline) -> tuple[bool, bool, bool]:
        style = inline.style
        if style is None:
            return False, False, False
        return style.strike, self._relabelled and style.italic, self._relabelled and style.bold

    def _inline_text(self, inline: anydoc.Inline) -> str:
        kind = inline.kind
        if kind == "link":
            text = self.text(inline.content)
            address = inline.target.value if inline.target else ""
            self._link_lines[text_marks.link(text, address)] = None
            return text
        if kind == "image":
            if inline.source and inline.source.asset_id is not None:
                self._pending_picture_ids.append(inline.source.asset_id)
            return text_marks.picture(inline.alt) if inline.alt else ""
        if kind == "note_ref":
            return self._note_marks.get(inline.note_id or "", "")
        if kind == "checkbox":
            return check_box(bool(inline.checked))
        if kind == "line_break":
            return "\n"
        return inline.text or ""

    def _lines(self, block: anydoc.Block) -> Iterator[str]:
        if block_list := block.list:
            for count, item in enumerate(block_list.items, block_list.start):
                label = (item.marker_label or _counted_label(block_list.marker, count)) + " "
                for line in self._lines_of_all(item.blocks):
                    yield label + line
                    label = ""
        elif table := block.table:
            for row in table.grid:
                cells = [self.as_one_line(cell.blocks) if (cell := slot.cell) else "" for slot in row]
                if any(cells):
                    yield text_marks.row(cells)
        elif inner_blocks := block.blocks:
            yield from self._lines_of_all(inner_blocks)
        else:
            text = block.text or self.text(block.content)
            if text.strip():
                yield text

    def _lines_of_all(self, blocks: Iterable[anydoc.Block]) -> Iterator[str]:
        for block in blocks:
            yield from self._lines(block)

    def as_one_line(self, blocks: list[anydoc.Block]) -> str:
        """Join blocks into one line, as for a table's cell."""
        return text_marks.one_line(" ".join(self._lines_of_all(blocks)))

    def _write_pending_pictures(self, is_alone: bool) -> None:
        for picture_id in self._pending_picture_ids:
            if asset := self._unwritten_pictures.pop(picture_id, None):
                pictures.announce_and_read(asset.data, self._out, prominent=is_alone)
        self._pending_picture_ids = []


def _counted_label(marker: str, count: int) -> str:
    return "-" if marker == "bullet" else text_marks.numeral(count, _NUMERALS.get(marker, "1")) + "."


def _list_label(found: re.Match[str]) -> str:
    """Keep a stored list number, and turn a bullet into `-`. Bullets are letters too, such as Courier's `o`."""
    label = found[1].strip()
    if not label:
        return ""
    is_number = len(label) > 1 or (label.isascii() and label.isalnum() and label != "o")
    return f"{label} " if is_number else "- "
