"""A Word file's text as `read_file` shows it, with the way back from each character to the XML.

The reader is given each paragraph with *anchors* in it, which name the paragraph and a place in its text. They pass
through whatever the reader builds around the paragraph, such as a table's row, and are then taken out again.
"""

import io
import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import Any
from xml.etree.ElementTree import Element

from carrel.authoring.tracked.characters import Char, Paragraph
from carrel.authoring.tracked.word_file import WordFile
from carrel.documents.formats.docx import write_text
from carrel.documents.formats.docx.document import DocxLine, Output, ShownParagraph, WordDocument
from carrel.documents.formats.shared.package import OfficePart
from carrel.documents.limits import Limits
from carrel.documents.ocr_batches import Recogniser
from carrel.documents.text_writer import TextWriter

_ANCHOR = re.compile("\x01(\\d+):(\\d+)\x02")  # XML cannot hold these two characters


class _AnchoringDocument(WordDocument):
    """Reads a document with anchors in its paragraphs."""

    def __init__(self, main: OfficePart, out: TextWriter) -> None:
        super().__init__(main, out)
        self.paragraphs: list[Paragraph] = []
        self._comments = main.related("comments")
        self.repeats: dict[str, list[str]] = {}
        """For a line of a header or footer, the equal lines that are not shown."""

    def text_of(self, paragraph: ShownParagraph) -> str:
        if paragraph.part in self._comments:  # which are not edited
            return super().text_of(paragraph)
        traced = Paragraph(paragraph, len(self.paragraphs))
        self.paragraphs.append(traced)
        lines = []
        offset = 0
        for line in traced.text.split("\n"):
            # An anchor must not keep a line that the reader would drop, or the spaces that it would strip.
            gets_stripped = paragraph.part is not self.main and not paragraph.in_cell
            lead = len(line) - len(line.lstrip()) if gets_stripped else 0
            gets_dropped = not line[lead:] and (gets_stripped or paragraph.in_cell)
            anchor = (
                "" if gets_dropped or not paragraph.elements else f"\x01{traced.index}:{offset + lead}\x02"
            )
            lines.append(line[:lead] + anchor + line[lead:])
            offset += len(line) + 1
        return "\n".join(lines)

    def text_of_empty(self, cell: Element) -> str:
        inside = set(cell.iterfind(".//{*}p"))
        anchor = ""
        for paragraph in reversed(self.paragraphs):
            if inside.isdisjoint(paragraph.shown.elements):
                break
            anchor = f"\x01{paragraph.index}:0\x02"
        return anchor

    def without_repeats(self, outputs: list[Output]) -> Iterable[Output]:
        first_by_text: dict[str, str] = {}
        for output in outputs:
            if isinstance(output, DocxLine):
                first = first_by_text.setdefault(_ANCHOR.sub("", output.text), output.text)
                if first is not output.text:
                    self.repeats.setdefault(first, []).append(output.text)
                    continue
            yield output


class View:
    """The text of an open Word file, without its list of tracked changes. Lines are counted from 0."""

    def __init__(self, data: bytes, limits: Limits) -> None:
        written = io.BytesIO()
        out = TextWriter(written, limits, Recogniser([], 0))
        self.file = WordFile(data, out)
        self._document = _AnchoringDocument(self.file.main, out)
        body: Any = self.file.body()
        write_text(self._document, body)
        anchored = written.getvalue().decode()
        self.text = _ANCHOR.sub("", anchored)
        self.paragraphs = self._document.paragraphs
        self.changes = self._document.changes
        self.line_starts = list(accumulate((len(line) + 1 for line in self.text.split("\n")), initial=0))
        self._anchored_lines = anchored.split("\n")

    def line_at(self, position: int) -> int:
        return bisect_right(self.line_starts, position) - 1

    def chars_of(self, line: int) -> list[Char]:
        """A line's characters, and last its line feed."""
        return self._trace(self._anchored_lines[line])

    def repeats_of(self, line: int) -> list[list[Char]]:
        """The same for each other header or footer that has this line."""
        return [self._trace(text) for text in self._document.repeats.get(self._anchored_lines[line], ())]

    def is_heading(self, paragraph: Paragraph) -> bool:
        return self.heading_level(paragraph) > 0

    def heading_level(self, paragraph: Paragraph) -> int:
        properties = paragraph.shown.elements[-1].iterfind("{*}pPr/*")
        return self._document.styles.heading_level({each.tag.rpartition("}")[2]: each for each in properties})

    def _trace(self, anchored: str) -> list[Char]:
        pieces = _ANCHOR.split(anchored + "\n")
        chars = [Char(char, "frame") for char in pieces[0]]
        for index, offset, text in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
            chars += _follow(text, self.paragraphs[int(index)].chars[int(offset) :])
        return chars


def _follow(text: str, own: list[Char]) -> list[Char]:
    """Trace the text after an anchor, as far as it is the paragraph's `own`."""
    chars = []
    place = 0
    for shown in text:
        while shown == "\n" and place < len(own) and own[place].text in " \t":  # the reader stripped them
            place += 1
        expected = own[place].text if place < len(own) else ""
        if shown == expected or (shown == " " and expected == "\n"):  # a cell's lines are joined by spaces
            chars.append(own[place]._replace(text=shown))
            place = len(own) if expected == "\n" else place + 1
        else:
            is_escape = shown == "\\" and expected == "|"
            chars.append(Char(shown, "frame"))
            place = place if is_escape else len(own)
    return chars
