"""Documents that the library anydoc parses. Only its `to_document` is used, which never leaves this machine."""

import re
from collections.abc import Iterator
from itertools import groupby

import anydoc

from carrel.documents.formats.shared import pictures, text_marks
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

LABEL_END = "\ue000"
"""A note whose text has this is a header, a comment or the like, and its label comes first."""
NUMBER_MARK = "\ue001"
"""Between two of these is a list item's number or bullet."""
_NUMBER = re.compile(f"{NUMBER_MARK}(.*?){NUMBER_MARK}")
_NUMERALS = {"lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}
_REFUSALS = {
    anydoc.EncryptedError: "encrypted",
    anydoc.ResourceLimitError: "large",
    anydoc.UnsupportedError: "unknown",
}


def parse(data: bytes, kind: anydoc.Format) -> anydoc.Document:
    try:
        return anydoc.to_document(data, kind)
    except anydoc.ConvertError as error:
        raise UnreadableError(_REFUSALS.get(type(error), "damaged")) from error


def _list_label(found: re.Match[str]) -> str:
    """Bullets are letters of symbol fonts, such as Courier's `o`."""
    label = found[1].strip()
    is_number = len(label) > 1 or (label.isascii() and label.isalnum() and label != "o")
    return label and (label + " " if is_number else "- ")


class Writer:
    def __init__(self, document: anydoc.Document, out: TextWriter, *, relabelled: bool = False) -> None:
        """The library knows no hidden or raised text. In a `relabelled` file, italic and bold stand for them."""
        self._document, self._out, self._relabelled = document, out, relabelled
        self._links: dict[str, None] = {}
        self._assets = dict(enumerate(document.assets))
        self._met: list[int] = []
        self._has_text = False
        self._labels: dict[str, str] = {}
        self._notes: dict[str, None] = {}
        counts = {"footnote": 0, "endnote": 0}
        for note in document.notes:
            label, is_labelled, text = self._flat(note.blocks).rpartition(LABEL_END)
            if not is_labelled:
                counts[note.kind] += 1
                label = f"{note.kind.title()} {counts[note.kind]}"
                self._labels[note.id] = f"[{label}]"
            is_margin = label in ("Header", "Footer")
            if text.strip() and not (is_margin and text_marks.is_page_number(text)):
                self._notes[f"[{label}] {text.strip()}"] = None

    def write_all(self, quote: str = "") -> None:
        self.write(self._document.blocks, quote)
        for line in filter(None, [*self._notes, *self._links]):
            self._out.line(line)
        self._met = list(self._assets)
        self._write_pictures(is_alone=not self._has_text)

    def write(self, blocks: list[anydoc.Block], quote: str = "") -> None:
        """`quote` is what the lines of a quotation start with."""
        for block in blocks:
            for line in self._lines(block):
                if block.kind == "heading":
                    self._out.heading(line, block.level or 1)
                if block.kind != "block_quote":
                    self._out.line(line)
                elif line != "*":  # what stands for a slide's number
                    self._out.line(quote + line)
                self._has_text = True
            if self._has_text:
                self._write_pictures(is_alone=False)

    def text(self, inlines: list[anydoc.Inline] | None) -> str:
        text = ""
        for (is_struck, is_hidden, is_raised), group in groupby(inlines or (), self._looks):
            run = "".join(map(self._inline, group))
            run = text_marks.raised(run) if is_raised else run
            run = text_marks.struck(run) if is_struck else run
            text += text_marks.hidden(run) if is_hidden else run
        if NUMBER_MARK in text:
            text = _NUMBER.sub(_list_label, text)
        return text.replace("\xa0", " ").replace("\xad", "")

    def _looks(self, inline: anydoc.Inline) -> tuple[bool, bool, bool]:
        if (style := inline.style) is None:
            return False, False, False
        return style.strike, self._relabelled and style.italic, self._relabelled and style.bold

    def _inline(self, inline: anydoc.Inline) -> str:
        kind = inline.kind
        if kind == "link":
            text = self.text(inline.content)
            self._links[text_marks.link(text, inline.target.value if inline.target else "")] = None
            return text
        if kind == "image":
            if inline.source and inline.source.asset_id is not None:
                self._met.append(inline.source.asset_id)
            return text_marks.picture(inline.alt) if inline.alt else ""
        if kind == "note_ref":
            return self._labels.get(inline.note_id or "", "")
        if kind == "checkbox":
            return "☒" if inline.checked else "☐"
        return "\n" if kind == "line_break" else inline.text or ""

    def _lines(self, block: anydoc.Block) -> Iterator[str]:
        if items := block.list:
            for count, item in enumerate(items.items, items.start):
                number = text_marks.numeral(count, _NUMERALS.get(items.marker, "1")) + "."
                label = (item.marker_label or ("-" if items.marker == "bullet" else number)) + " "
                for line in (line for each in item.blocks for line in self._lines(each)):
                    yield label + line
                    label = ""
        elif table := block.table:
            for row in table.grid:
                cells = [self._flat(cell.blocks) if (cell := slot.cell) else "" for slot in row]
                if any(cells):
                    yield text_marks.row(cells)
        elif blocks := block.blocks:
            yield from (line for each in blocks for line in self._lines(each))
        elif (text := block.text or self.text(block.content)).strip():
            yield text

    def _flat(self, blocks: list[anydoc.Block]) -> str:
        return text_marks.one_line(" ".join(line for block in blocks for line in self._lines(block)))

    def _write_pictures(self, is_alone: bool) -> None:
        for key in self._met:
            if asset := self._assets.pop(key, None):
                pictures.show(asset.data, self._out, prominent=is_alone)
        self._met = []
