"""`append_markdown`, which runs in the child process: it adds Markdown at a Word file's end, in the file's styles."""

from copy import deepcopy
from typing import Any

from carrel.authoring.markdown import tree
from carrel.authoring.markdown.blocks import BlockReader
from carrel.authoring.markdown.remarks import Remarks
from carrel.authoring.pool import Authored
from carrel.authoring.tracked.characters import Paragraph
from carrel.authoring.tracked.edit import author_name, open_view, saved_bytes
from carrel.authoring.tracked.inline import usual_format
from carrel.authoring.tracked.markup import Node, attribute, copy_properties, find, make, refusal
from carrel.authoring.tracked.new_lists import INDENT, new_list
from carrel.authoring.tracked.revisions import Revisions
from carrel.authoring.tracked.view import View
from carrel.documents.limits import Limits

_NEARBY_PARAGRAPHS = 30
_NOT_INHERITED = ("sectPr", "pageBreakBefore", "framePr", "keepNext", "rPr")
_TYPEFACE = ("rFonts", "sz", "szCs")
_TABLE_WIDTH = 9000  # in twentieths of a point
_BORDERS = ("top", "left", "bottom", "right", "insideH", "insideV")


def append_markdown(data: bytes, markdown: bytes, *, path: str, author: str, limits: list[Any]) -> Authored:
    """Add the text as a tracked insertion. The facts are the remarks for the reply."""
    view = open_view(data, Limits(*limits), path)
    view.file.check_protection(changes_text=True, is_tracked=True)
    remarks = Remarks()
    blocks = BlockReader("\n".join(markdown.decode("utf-8-sig").splitlines()), remarks).read()
    revisions = Revisions(view.file, author_name(author), is_tracked=True)
    _Appender(view, revisions).add(blocks, depth=0)
    tracked = f"It was added as a tracked change by {revisions.author}."
    return Authored(saved_bytes(view, path), [tracked, *remarks.sentences()])


class _Appender:
    def __init__(self, view: View, revisions: Revisions) -> None:
        self._file = view.file
        self._revisions = revisions
        self._body = view.file.body()
        self._model = _body_text(view)
        self._typeface = usual_format(self._model) if self._model else None
        styles = view.file.root_of("styles")
        self._style_ids = {
            attribute(find(style, "name")).lower(): attribute(style, "styleId")
            for style in ([] if styles is None else styles.iterfind("{*}style"))
        }
        revisions.touch(self._body)

    def add(self, blocks: list[tree.Block], depth: int) -> None:
        """Add blocks that lie within so many lists and quotations."""
        for block in blocks:
            match block:
                case tree.Paragraph():
                    self._put(self._paragraph(block, self._body_properties(depth)))
                case tree.Heading():
                    self._heading(block)
                case tree.ItemList():
                    self._list(block, depth)
                case tree.Table():
                    self._table(block)
                case tree.Quote():
                    self.add(block.blocks, depth + 1)
                case tree.Code():
                    self.add([tree.Paragraph([tree.Text("\n".join(block.lines), ["code"])])], depth)
                case tree.Rule():
                    properties = self._make("pPr")
                    self._add(self._add(properties, "pBdr"), "bottom", val="single", sz="6")
                    self._put(self._paragraph(tree.Paragraph([]), properties))
                case tree.PageBreak():
                    properties = self._make("pPr")
                    self._add(properties, "pageBreakBefore")
                    self._put(self._paragraph(tree.Paragraph([]), properties))

    def _heading(self, heading: tree.Heading) -> None:
        """Add a heading in the file's style for it, or else in bold."""
        properties = self._make("pPr")
        if style_id := self._style_ids.get(f"heading {heading.level}"):
            self._add(properties, "pStyle", val=style_id)
            self._put(self._paragraph(heading.paragraph, properties, is_body_text=False))
            return
        self._add(properties, "keepNext")
        self._add(properties, "outlineLvl", val=str(heading.level - 1))
        self._put(self._paragraph(heading.paragraph, properties, is_bold=True))

    def _list(self, items: tree.ItemList, depth: int) -> None:
        list_id = ""
        expected = None
        for item in items.items:
            if not list_id or item.number != expected:  # Word only counts up, so a leap starts another list
                list_id = new_list(self._file, item.number, items.delimiter, depth)
            expected = None if item.number is None else item.number + 1
            properties = self._make("pPr")
            if style_id := self._style_ids.get("list paragraph"):
                self._add(properties, "pStyle", val=style_id)
            numbering = self._add(properties, "numPr")
            self._add(numbering, "ilvl", val=str(depth))
            self._add(numbering, "numId", val=list_id)
            self._put(self._paragraph(item.first, properties))
            self.add(item.rest, depth + 1)

    def _table(self, table: tree.Table) -> None:
        element = self._make("tbl")
        properties = self._add(element, "tblPr")
        self._add(properties, "tblW", w="5000", type="pct")
        borders = self._add(properties, "tblBorders")
        for side in _BORDERS:
            self._add(borders, side, val="single", sz="4")
        grid = self._add(element, "tblGrid")
        for _ in table.alignments:
            self._add(grid, "gridCol", w=str(_TABLE_WIDTH // len(table.alignments)))
        for cells in filter(None, [table.header, *table.rows]):
            row = self._add(element, "tr")
            self._add(row, "trPr").append(self._revisions.mark(row, "ins"))
            for cell, alignment in zip(cells, table.alignments, strict=True):
                aligned = self._make("pPr")
                if alignment != "start":
                    self._add(aligned, "jc", val=alignment)
                self._add(row, "tc").append(self._paragraph(cell, aligned, is_bold=cells is table.header))
        self._put(element)
        self.add([tree.Paragraph([])], depth=0)  # Word needs one after a table

    def _body_properties(self, depth: int) -> Node:
        if self._model and not depth:
            inherited = copy_properties(find(self._model.elements[-1], "pPr"), *_NOT_INHERITED)
            if inherited is not None:
                return inherited
        properties = self._make("pPr")
        if depth:
            self._add(properties, "ind", left=str(depth * INDENT))
        return properties

    def _paragraph(
        self, paragraph: tree.Paragraph, properties: Node, *, is_body_text: bool = True, is_bold: bool = False
    ) -> Node:
        element = self._make("p")
        element.append(properties)
        for inline in paragraph.inlines:
            if not isinstance(inline, tree.Text):
                raise refusal(
                    "A picture or a footnote cannot be appended to this Word file.",
                    "Leave the picture out, and put a note's text in brackets.",
                )
            marks: list[tree.Mark] = [*inline.marks, "bold"] if is_bold else inline.marks
            formatting = self._formatting(marks, self._typeface if is_body_text else None)
            element.append(self._revisions.new_run(element, _with_address(inline), formatting))
        self._revisions.mark_break(element, "ins")
        return element

    def _formatting(self, marks: list[tree.Mark], like: Node | None) -> Node:
        """A run's properties, in the order that Word insists on. They have the font and size of `like`."""
        properties = self._make("rPr")
        font, *sizes = (deepcopy(find(like, name)) for name in _TYPEFACE)
        if "code" in marks:
            self._add(properties, "rFonts", ascii="Courier New", hAnsi="Courier New")
        elif font is not None:
            properties.append(font)
        for mark, name in (("bold", "b"), ("italic", "i"), ("struck", "strike")):
            if mark in marks:
                self._add(properties, name)
        properties.extend([size for size in sizes if size is not None])
        if "underlined" in marks:
            self._add(properties, "u", val="single")
        if "raised" in marks or "lowered" in marks:
            self._add(properties, "vertAlign", val="superscript" if "raised" in marks else "subscript")
        return properties

    def _put(self, block: Node) -> None:
        section = find(self._body, "sectPr")
        if section is None:
            self._body.append(block)
        else:
            section.addprevious(block)

    def _make(self, name: str) -> Node:
        return make(self._body, name)

    def _add(self, parent: Node, name: str, /, **attributes: str) -> Node:
        child = make(self._body, name, **attributes)
        parent.append(child)
        return child


def _body_text(view: View) -> Paragraph | None:
    """The longest of the last paragraphs that are no heading, and in no list or table."""
    body = view.file.body()
    own = [each for each in view.paragraphs if each.elements and each.elements[-1].getparent() is body]
    plain = [each for each in own if each.text and not each.shown.label and not view.is_heading(each)]
    return max(plain[-_NEARBY_PARAGRAPHS:], key=lambda each: len(each.text), default=None)


def _with_address(text: tree.Text) -> str:
    """A link's words, and its address where they do not say it."""
    if not text.link or text.link.startswith("#") or text.link.endswith(text.text):
        return text.text
    return f"{text.text} ({text.link})"
