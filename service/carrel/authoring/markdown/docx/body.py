"""Writes a document's blocks as Word's paragraphs and tables.

Word nests nothing but tables. A list or a quote is a row of paragraphs, which a `Place` gives their style and indent.
"""

from carrel.authoring.markdown import tree
from carrel.authoring.markdown.docx.elements import RELATIONSHIPS, Element, add, add_text, twips
from carrel.authoring.markdown.docx.package import LIST_INDENT, Package, WordList
from carrel.authoring.markdown.docx.runs import Place, add_footnote_mark, add_picture, add_words
from carrel.authoring.markdown.table_widths import CELL_PADDING

QUOTE_INDENT = 32  # of the style `Quote`
_TABLE_FONT_SIZE = 10  # of the style `TableText`
_SPACE_AFTER_TABLE = 12
_SPACE_AFTER_LIST = 8
_LONGEST_UNSPLIT_ROW = 600  # in characters
_MIRRORED = {"left": "right", "right": "left"}
_STYLE_INDENTS = {"Quote": QUOTE_INDENT}
_LIST_STYLES = ("BodyText", "ListBullet", "ListNumber", "ListContinue")


class BodyWriter:
    def __init__(self, package: Package) -> None:
        self._package = package
        # What the next paragraph is to have.
        self._starts_a_page = False
        self._space_before = 0

    def write(self, document: tree.Document) -> None:
        main = self._package.main
        body = add(main.root, "body")
        self._blocks(document.blocks, Place(main, body, document.page.text_width))
        self._end_with_a_paragraph(body)
        section = add(body, "sectPr")
        footer = add(section, "footerReference", type="default")
        footer.set(f"{{{RELATIONSHIPS}}}id", main.refer_to("footer", "footer1.xml"))
        width, height = document.page
        orientation = "landscape" if width > height else "portrait"
        add(section, "pgSz", w=twips(width), h=twips(height), orient=orientation)
        margins = dict.fromkeys(("top", "right", "bottom", "left"), twips(tree.MARGIN))
        add(
            section,
            "pgMar",
            **margins,
            header=twips(tree.MARGIN / 2),
            footer=twips(tree.MARGIN / 2),
            gutter=0,
        )
        if document.is_right_to_left:
            add(section, "bidi")

    def _blocks(self, blocks: list[tree.Block], place: Place) -> None:
        for block in blocks:
            match block:
                case tree.Paragraph():
                    self._paragraph(block, place)
                case tree.Heading():
                    self._heading(block, place)
                case tree.ItemList():
                    self._list(block, place)
                case tree.Table():
                    self._table(block, place)
                case tree.Quote():
                    self._blocks(
                        block.blocks, place._replace(style="Quote", indent=place.indent + QUOTE_INDENT)
                    )
                case tree.Code():
                    code = tree.Paragraph([tree.Text("\n".join(block.lines))])
                    self._paragraph(code, place._replace(style="SourceCode"))
                case tree.Rule():
                    self._start_paragraph(place._replace(style="HorizontalLine"))
                case tree.PageBreak():
                    self._starts_a_page = len(place.parent) > 0

    def _paragraph(self, paragraph: tree.Paragraph, place: Place) -> None:
        self._fill(self._start_paragraph(place, paragraph.is_right_to_left), paragraph, place)

    def _start_paragraph(
        self,
        place: Place,
        is_right_to_left: bool = False,
        *,
        list_id: int | None = None,
        alignment: tree.Alignment = "start",
    ) -> Element:
        """Add an empty paragraph with its properties."""
        paragraph = add(place.parent, "p")
        properties = add(paragraph, "pPr")
        add(properties, "pStyle", val=place.style)
        if self._starts_a_page:
            add(properties, "pageBreakBefore")
            self._starts_a_page = False
        if list_id:
            numbering = add(properties, "numPr")
            add(numbering, "ilvl", val=place.list_level - 1)
            add(numbering, "numId", val=list_id)
        if is_right_to_left:
            add(properties, "bidi")
        if self._space_before and not place.style.startswith("Heading"):
            add(properties, "spacing", before=twips(self._space_before))
        self._space_before = 0
        usual_indent = place.list_level * LIST_INDENT if list_id else _STYLE_INDENTS.get(place.style, 0)
        if place.indent != usual_indent:
            add(properties, "ind", left=twips(place.indent))
        if alignment != "start":  # in a paragraph that runs from the right, Word's `left` is the right
            add(properties, "jc", val=_MIRRORED.get(alignment, alignment) if is_right_to_left else alignment)
        return paragraph

    def _fill(self, element: Element, paragraph: tree.Paragraph, place: Place) -> None:
        for inline in paragraph.inlines:
            match inline:
                case tree.Text():
                    add_words(element, inline, place, paragraph.is_right_to_left)
                case tree.Picture():
                    add_picture(element, inline, place, self._package)
                case tree.Footnote():
                    add_footnote_mark(element, "footnoteReference", id=self._footnote(inline))

    def _heading(self, heading: tree.Heading, place: Place) -> None:
        place = place._replace(style=f"Heading{heading.level}")
        element = self._start_paragraph(place, heading.paragraph.is_right_to_left)
        bookmark_id = self._package.new_id()
        add(element, "bookmarkStart", id=bookmark_id, name=heading.anchor)
        self._fill(element, heading.paragraph, place)
        add(element, "bookmarkEnd", id=bookmark_id)

    def _footnote(self, footnote: tree.Footnote) -> int:
        """Write a note, and return its id."""
        note_id, note = self._package.new_footnote()
        place = Place(self._package.footnotes, note, self._package.page.text_width, "FootnoteText")
        element = self._start_paragraph(place, footnote.first.is_right_to_left)
        add_footnote_mark(element, "footnoteRef")
        add_text(add(element, "r"), " ")
        self._fill(element, footnote.first, place)
        self._blocks(footnote.rest, place)
        self._end_with_a_paragraph(note)
        self._space_before = 0
        return note_id

    def _list(self, items: tree.ItemList, outer: Place) -> None:
        inner = outer._replace(indent=outer.indent + LIST_INDENT, list_level=outer.list_level + 1)
        numbered = inner
        if outer.style in _LIST_STYLES:  # in a quote or a footnote, a list keeps that style
            inner = inner._replace(style="ListContinue")
            numbered = inner._replace(style="ListBullet" if items.items[0].number is None else "ListNumber")
        list_id = 0
        expected = None
        for item in items.items:
            if not list_id or item.number != expected:  # Word only counts up, so a leap starts another list
                list_id = self._package.new_list(WordList(item.number, items.delimiter, outer.list_level))
            expected = None if item.number is None else item.number + 1
            direction = items.is_right_to_left
            element = self._start_paragraph(numbered, direction, list_id=list_id)
            self._fill(element, item.first, numbered)
            self._blocks(item.rest, inner)
            if not items.is_tight:
                self._space_before = _SPACE_AFTER_LIST
        if not outer.list_level:
            self._space_before = _SPACE_AFTER_LIST

    def _table(self, table: tree.Table, place: Place) -> None:
        if self._starts_a_page or _ends_in_a_table(place.parent):  # Word would join two tables
            self._start_paragraph(place._replace(style="TableText"))
        room = place.width - place.indent
        widths = [share * room for share in table.shares]
        element = add(place.parent, "tbl")
        properties = add(element, "tblPr")
        add(properties, "tblStyle", val="TableGrid")
        if table.is_right_to_left:
            add(properties, "bidiVisual")
        add(properties, "tblW", w=twips(room), type="dxa")
        add(properties, "tblInd", w=twips(place.indent), type="dxa")
        add(properties, "tblLayout", type="fixed")
        add(properties, "tblLook", val="0620" if table.header else "0600", firstRow=int(bool(table.header)))
        grid = add(element, "tblGrid")
        for width in widths:
            add(grid, "gridCol", w=twips(width))
        font_size = None if table.font_size == _TABLE_FONT_SIZE else table.font_size
        within = Place(place.part, element, room, "TableText", font_size=font_size)
        self._space_before = 0
        if table.header:
            self._row(table.header, table, within._replace(style="TableHeading"))
        for row in table.rows:
            self._row(row, table, within)
        self._space_before = _SPACE_AFTER_TABLE

    def _row(self, cells: list[tree.Paragraph], table: tree.Table, place: Place) -> None:
        row = add(place.parent, "tr")
        properties = add(row, "trPr")
        if sum(len(tree.words_of(cell)) for cell in cells) <= _LONGEST_UNSPLIT_ROW:
            add(properties, "cantSplit")
        if cells is table.header:
            add(properties, "tblHeader")
        for cell, share, alignment in zip(cells, table.shares, table.alignments, strict=True):
            width = share * place.width
            element = add(row, "tc")
            add(add(element, "tcPr"), "tcW", w=twips(width), type="dxa")
            within = place._replace(parent=element, width=width - 2 * CELL_PADDING)
            self._fill(
                self._start_paragraph(within, cell.is_right_to_left, alignment=alignment), cell, within
            )

    def _end_with_a_paragraph(self, parent: Element) -> None:
        """Word needs one in an empty body, and after a last table."""
        if not len(parent) or _ends_in_a_table(parent):
            add(parent, "p")


def _ends_in_a_table(parent: Element) -> bool:
    last = next(parent.iterchildren(reversed=True), None)
    return last is not None and str(last.tag).endswith("}tbl")
