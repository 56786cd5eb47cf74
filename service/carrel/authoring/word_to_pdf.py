"""`as_pdf`, which runs in the child process: it sets a Word file's text anew, as Markdown's would be set."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from carrel.authoring.markdown import table_widths, tree
from carrel.authoring.markdown.directions import is_right_to_left
from carrel.authoring.markdown.inlines import writable
from carrel.authoring.markdown.make import page_for
from carrel.authoring.markdown.pdf import write_pdf
from carrel.authoring.markdown.remarks import Remarks
from carrel.authoring.pool import Authored
from carrel.authoring.tracked.characters import Char
from carrel.authoring.tracked.edit import open_view
from carrel.authoring.tracked.lines import OldLine, text_of
from carrel.authoring.tracked.markup import attribute, find
from carrel.authoring.tracked.view import View
from carrel.documents.limits import Limits

_NOT_KEPT = (
    "The text was set anew, with its headings, numbers, tables and emphasis. Not kept: fonts, page layout, pictures, "
    "charts, links, headers, footers, comments and hidden text. Footnotes come at the end."
)
_SWITCHES: dict[str, tree.Mark] = {"b": "bold", "i": "italic", "u": "underlined", "strike": "struck"}
_SCRIPTS: dict[str, tree.Mark] = {"superscript": "raised", "subscript": "lowered"}
_OFF = ("0", "false", "off", "none")
_DEEPEST_HEADING = 6


def as_pdf(data: bytes, *, path: str, name: str, limits: list[Any]) -> Authored:
    """The facts are the remarks for the reply."""
    view = open_view(data, Limits(*limits), path)
    remarks = Remarks()
    blocks: list[tree.Block] = []
    for is_table, lines in groupby(_printed_lines(view), lambda line: line.row is not None):
        if is_table:
            blocks.append(_table(list(lines), remarks))
        else:
            blocks += _paragraphs(view, list(lines), remarks)
    tables = [block for block in blocks if isinstance(block, tree.Table)]
    page = page_for(tables)
    for table in tables:
        table_widths.fit(table, page.text_width)
    document = tree.Document(blocks, writable(name, remarks), "", "", is_right_to_left(view.text), page)
    accepted = ["Its tracked changes are shown as if accepted."] if view.changes else []
    return Authored(write_pdf(document, {}), [_NOT_KEPT, *accepted, *remarks.sentences()])


def _printed_lines(view: View) -> Iterator[OldLine]:
    """The lines of the body and of the notes. A row is one, though its cells have line breaks."""
    chars: list[Char] = []
    for number in range(view.text.count("\n")):
        chars += view.chars_of(number)
        line = OldLine.of(chars)
        if line.row is not None and not (line.chars[-1].kind == "frame" and line.text.endswith("|")):
            continue
        chars = []
        if not line.place.startswith(("[Header", "[Footer", "[Unused")) and (line.paragraph or not line.text):
            yield line


def _paragraphs(view: View, lines: list[OldLine], remarks: Remarks) -> Iterator[tree.Block]:
    for source, group in groupby(lines, lambda line: line.paragraph):
        own = list(group)
        chars = [char for line in own for char in [*line.chars, line.end]]
        paragraph = _paragraph(chars[:-1], remarks)
        if source is None or not tree.words_of(paragraph).strip():
            continue
        if lead := own[0].place + own[0].label:
            paragraph.inlines.insert(0, tree.Text("• " if lead == "- " else writable(lead, remarks)))
        if level := view.heading_level(source):
            yield tree.Heading(min(level, _DEEPEST_HEADING), f"_Heading{source.index}", paragraph)
        else:
            yield paragraph


def _table(lines: list[OldLine], remarks: Remarks) -> tree.Table:
    rows = [[_paragraph(chars, remarks) for chars, _ in line.cells()] for line in lines]
    width = max(map(len, rows))
    rows = [row + [tree.Paragraph([]) for _ in range(width - len(row))] for row in rows]
    return tree.Table([], rows, ["start"] * width, is_right_to_left(lines[0].text))


def _paragraph(chars: list[Char], remarks: Remarks) -> tree.Paragraph:
    printed = list(_without_marks(chars))
    inlines: list[tree.Inline] = [
        tree.Text(writable(text_of(list(group)), remarks), marks)
        for marks, group in groupby(printed, _marks_of)
    ]
    return tree.Paragraph(inlines, is_right_to_left(text_of(printed)))


def _without_marks(chars: list[Char]) -> Iterator[Char]:
    """Leave out the reader's marks for formatting, and the text that it marks as hidden."""
    is_hidden = False
    for is_mark, group in groupby(chars, lambda char: char.kind == "style"):
        own = list(group)
        if is_mark:
            *before, last = text_of(own).split("]")
            is_hidden = "[Hidden:" in last or (is_hidden and not before)
        elif not is_hidden:
            yield from own


def _marks_of(char: Char) -> list[tree.Mark]:
    properties = None if char.node is None else find(char.node.getparent(), "rPr")
    if properties is None:
        return []
    switches = {mark: find(properties, name) for name, mark in _SWITCHES.items()}
    marks = [
        mark for mark, switch in switches.items() if switch is not None and attribute(switch) not in _OFF
    ]
    if script := _SCRIPTS.get(attribute(find(properties, "vertAlign"))):
        marks.append(script)
    return marks
