"""Lays HTML out in lines, as a browser would: blocks, lists, tables and forms. `formats/html.py` writes them.

`HtmlLayout` keeps a stack of the open elements. Text gathers in a pending line, which ends wherever a block
starts or ends. When a table's cell closes, its lines are taken back, and come out again as part of the row.
"""

import re
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from html.parser import HTMLParser
from typing import NamedTuple

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.selectors import Names, names_of
from carrel.documents.formats.shared.stylesheet import CssProperties, Stylesheet, hides
from carrel.documents.formats.shared.symbols import check_box

_Attributes = dict[str, str | None]


class _ImpliedEnd(NamedTuple):
    """An end tag may be left out: a start tag ends the nearest of `tags`, unless one of `bounds` is nearer."""

    tags: set[str]
    bounds: set[str]


_NUMERALS = {"lower-alpha": "a", "lower-latin": "a", "upper-alpha": "A", "upper-latin": "A"}
_NUMERALS |= {"lower-roman": "i", "upper-roman": "I"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_LISTS = {"ol", "ul", "menu"}
_CELLS = {"td", "th"}
_BLOCKS = {"address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div"}
_BLOCKS |= {"dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "li"}
_BLOCKS |= {"main", "nav", "p", "pre", "section", "summary", "table", "textarea", "title", "tr", "text"}
_BLOCKS |= {*_HEADINGS, *_LISTS, *_CELLS}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "wbr"}
_NEVER_SHOWN = {"script", "style", "template", "xml", "rp", "datalist"}
_PREFORMATTED = {"pre", "textarea"}
_IMPLIED_ENDS = {
    **dict.fromkeys(_BLOCKS, _ImpliedEnd({"p"}, _BLOCKS)),
    **dict.fromkeys(_CELLS, _ImpliedEnd(_CELLS, {"tr", "table"})),
    "li": _ImpliedEnd({"li"}, _LISTS | _CELLS),
    "tr": _ImpliedEnd({"tr"}, {"table"}),
    "option": _ImpliedEnd({"option"}, {"select"}),
}
_MOST_DEPTH = 200
_MOST_COLSPAN = 100
_MOST_LINES_IN_CELL = 10


@dataclass(slots=True)
class HtmlLine:
    """A line of text, or the place of a picture."""

    text: str
    level: int = 0
    """Its level, if it is a heading."""
    picture: str = ""
    """The address of the picture that stands here."""
    is_row: bool = False


@dataclass(slots=True)
class _OpenElement:
    """An element whose end has not come yet."""

    tag: str
    attributes: _Attributes
    first_line: int
    """Where its content starts in `HtmlLayout.lines`."""
    first_piece: int
    """Where its content starts in the pending line."""
    names: Names = frozenset()
    css: CssProperties = field(default_factory=dict)
    mark: Callable[[str], str] | None = None
    """Marks its text as hidden, struck or the like."""
    count: int = 0
    """The items of a list, or the rows of a table, so far."""
    cells: list[list[HtmlLine]] = field(default_factory=list)
    """For a row, the lines of each cell so far."""
    last_spanned_rows: dict[int, int] = field(default_factory=dict)
    """For each of a table's columns, the last row that a cell from above reaches."""

    def number(self, name: str, default: int) -> int:
        """Read an attribute that holds a number."""
        value = (self.attributes.get(name) or "").strip()
        return int(value) if value.isdecimal() and len(value) < 9 else default


class HtmlLayout(HTMLParser):
    """Give it a page with `feed`, call `finish`, and then read `lines` and `links`."""

    def __init__(self, stylesheet: Stylesheet) -> None:
        super().__init__()
        self._stylesheet = stylesheet
        self.lines: list[HtmlLine] = []
        self.links: dict[str, None] = {}
        """They follow the text, since an address within a sentence would keep a phrase from being found."""
        self._stack = [_OpenElement("", {}, first_line=0, first_piece=0)]  # a root that never closes
        self._preformatted_depth = 0

        # The pending line.
        self._pieces: list[str] = []
        self._pictures: list[HtmlLine] = []
        self._list_label = ""
        self._last_link_end = -1

    def finish(self) -> None:
        """Close whatever the page has left open."""
        self.close()
        self._close_from(1)
        self._end_line()

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        """Skip Word's `<![if …]>`, and whatever else starts so, as a comment. The base class may raise."""
        end = self.rawdata.find(">", i)
        return end + 1 if end >= 0 else -1

    def handle_data(self, data: str) -> None:
        self._pieces.append(data)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if implied := _IMPLIED_ENDS.get(tag):
            self._close_nearest(implied.tags, implied.bounds)
        if tag in _BLOCKS or tag == "br":
            self._end_line()
        if tag in _CELLS and self._depth_of_nearest({"tr"}, {"table"}) is None:
            self.handle_starttag("tr", [])
        element = _OpenElement(tag, dict(attrs), len(self.lines), len(self._pieces))
        element.names = names_of(tag, element.attributes)
        element.css = self._stylesheet.properties_of(
            element.names, element.attributes.get("style"), self._ancestors
        )
        element.mark = _mark_for(tag, element.attributes, element.css)
        if tag in ("img", "image"):
            self._add_picture(element.attributes)
        elif tag == "input":
            self._pieces.append(_input_text(element.attributes))
        elif tag in ("a", "button") and self._last_link_end == len(self._pieces):
            self._pieces.append(" ")  # a style sheet sets the items of a menu apart
        elif tag == "li":
            self._list_label = self._next_list_label(element)
        # Old pages never close their <font>s, and every search of the stack would pay for them.
        is_tracked = len(self._stack) < _MOST_DEPTH or tag in _IMPLIED_ENDS or tag in _NEVER_SHOWN
        if is_tracked and tag not in _VOID:
            self._stack.append(element)
            if tag in _PREFORMATTED:
                self._preformatted_depth += 1

    def handle_endtag(self, tag: str) -> None:
        tags = _HEADINGS.keys() if tag in _HEADINGS else {tag}  # any heading's end tag ends a heading
        bounds = () if tag == "table" else ("table",)
        self._close_nearest(tags, bounds)

    def _depth_of_nearest(self, tags: Container[str], bounds: Container[str] = ()) -> int | None:
        """Find the innermost open element of `tags`. None if there is none, or one of `bounds` is nearer."""
        for depth in range(len(self._stack) - 1, max(0, len(self._stack) - _MOST_DEPTH), -1):
            if self._stack[depth].tag in tags:
                return depth
            if self._stack[depth].tag in bounds:
                break
        return None

    def _nearest_or_root(self, tags: Container[str]) -> _OpenElement:
        return self._stack[self._depth_of_nearest(tags) or 0]

    def _close_nearest(self, tags: Container[str], bounds: Container[str]) -> None:
        if depth := self._depth_of_nearest(tags, bounds):
            self._close_from(depth)

    def _close_from(self, depth: int) -> None:
        """Close the element at that depth of the stack, and all within it."""
        while len(self._stack) > depth:
            element = self._stack[-1]
            if element.tag in _BLOCKS:
                self._end_line()
            else:
                self._apply_mark(element)
            self._stack.pop()
            self._after_close(element)

    def _after_close(self, element: _OpenElement) -> None:
        tag = element.tag
        if tag in _PREFORMATTED:
            self._preformatted_depth -= 1
        elif tag in _HEADINGS and len(self.lines) > element.first_line:
            self.lines[element.first_line].level = _HEADINGS[tag]
        elif tag == "a" and (address := element.attributes.get("href")):
            self.links[text_marks.link(self._pending_text_of(element), address)] = None
            self._last_link_end = len(self._pieces)
        elif _is_quotation(element):
            for line in self.lines[element.first_line :]:
                line.text = re.sub(r"(?m)^(?=.)", "> ", line.text)
        elif tag in _CELLS:
            self._close_cell(element)
        elif tag == "tr":
            self._close_row(element)

    def _pending_text_of(self, element: _OpenElement) -> str:
        return "".join(self._pieces[element.first_piece :])

    def _apply_mark(self, element: _OpenElement) -> None:
        if element.mark:
            self._pieces[element.first_piece :] = [element.mark(self._pending_text_of(element))]

    def _close_cell(self, cell: _OpenElement) -> None:
        """Move a cell's lines into its row. Each column that a merged cell covers gets an empty cell."""
        row = self._nearest_or_root({"tr"})
        table = self._nearest_or_root({"table"})
        while table.last_spanned_rows.get(len(row.cells), -1) >= table.count:
            row.cells.append([])
        last_row = table.count + cell.number("rowspan", 1) - 1
        column_count = min(cell.number("colspan", 1) or 1, _MOST_COLSPAN)
        for index in range(column_count):
            table.last_spanned_rows[len(row.cells)] = last_row
            row.cells.append(self.lines[cell.first_line :] if index == 0 else [])
        del self.lines[cell.first_line :]

    def _close_row(self, row: _OpenElement) -> None:
        self._nearest_or_root({"table"}).count += 1
        lines = [line for cell in row.cells for line in cell]
        # Mail and old pages are laid out with tables, and a whole letter is not to be one line.
        is_for_layout = (
            len(row.cells) == 1
            or any(len(cell) > _MOST_LINES_IN_CELL for cell in row.cells)
            or any(line.is_row for line in lines)
        )
        if is_for_layout:
            self.lines += lines
            return
        cells = [" ".join(line.text for line in cell if line.text) for cell in row.cells]
        if any(cells):
            self.lines.append(HtmlLine(text_marks.row(cells), is_row=True))
        self.lines += [HtmlLine("", picture=line.picture) for line in lines if line.picture]

    def _ancestors(self) -> list[Names]:
        """What the open elements are called, from the innermost. A page has a body, whether or not it says so."""
        names = [element.names for element in reversed(self._stack[1:][-_MOST_DEPTH:])]
        implied = [tag for tag in ("body", "html") if not any(tag in each for each in names[-2:])]
        return names + [frozenset([tag]) for tag in implied]

    def _next_list_label(self, item: _OpenElement) -> str:
        """Count a list's item, and return its number or bullet."""
        parent = self._nearest_or_root(_LISTS)
        if parent.tag != "ol":
            return "- "
        start = parent.number("start", 1)
        number = item.number("value", start + parent.count)
        parent.count = number - start + 1
        list_style = (parent.css | item.css).get("list-style", "")
        css_numeral = next((numeral for name, numeral in _NUMERALS.items() if name in list_style), None)
        return text_marks.numeral(number, css_numeral or parent.attributes.get("type") or "1") + ". "

    def _add_picture(self, attributes: _Attributes) -> None:
        if description := (attributes.get("alt") or "").strip():
            self._pieces.append(f" {text_marks.picture(description)} ")
        if address := attributes.get("src") or attributes.get("xlink:href"):
            self._pictures.append(HtmlLine("", picture=address))

    def _end_line(self) -> None:
        """Add the pending line to `lines`, with the marks of the elements that are still open."""
        if self._pieces:
            for element in reversed(self._stack[-_MOST_DEPTH:]):
                self._apply_mark(element)
                element.first_piece = 0
        text = "".join(self._pieces)
        self._pieces.clear()
        self._last_link_end = -1
        text = text.strip("\r\n").rstrip() if self._preformatted_depth else text_marks.one_line(text)
        if text:
            self.lines.append(HtmlLine(self._list_label + text))
            self._list_label = ""
        self.lines += self._pictures
        self._pictures.clear()


def _mark_for(tag: str, attributes: _Attributes, css: CssProperties) -> Callable[[str], str] | None:
    """Choose the function that marks an element's text, if it needs one."""
    if tag in _NEVER_SHOWN:
        return lambda _: ""
    if "hidden" in attributes or hides(css):
        return text_marks.hidden
    if tag in ("s", "del", "strike") or "line-through" in css.get("text-decoration", ""):
        return text_marks.struck
    if tag == "option":
        return lambda text: f" {check_box('selected' in attributes)} {text} "
    if tag == "sup" or "super" in css.get("vertical-align", ""):
        return text_marks.raised
    return None


def _is_quotation(element: _OpenElement) -> bool:
    """Whether it holds somebody else's words. Mail programs also indent with a `<blockquote>` that has no border."""
    if element.tag != "blockquote":
        return "yahoo_quoted" in (element.attributes.get("class") or "")
    style = (element.attributes.get("style") or "").lower().replace(" ", "")
    only_indents = "border:none" in style and "border-left" not in style
    return element.attributes.get("type") == "cite" or not only_indents


def _input_text(attributes: _Attributes) -> str:
    """Return what an `<input>` shows."""
    input_type = (attributes.get("type") or "").lower()
    if input_type in ("checkbox", "radio"):
        return f" {check_box('checked' in attributes)} "
    if input_type in ("hidden", "password"):
        return ""
    return f" {attributes.get('value') or ''} "
