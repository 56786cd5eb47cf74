"""Lays HTML out in lines, as a browser would: blocks, lists, tables and forms."""

from collections.abc import Callable, Container
from dataclasses import dataclass, field
from html.parser import HTMLParser

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.stylesheet import Looks, Stylesheet, hides

_NUMERALS = {"lower-alpha": "a", "lower-latin": "a", "upper-alpha": "A", "upper-latin": "A"}
_NUMERALS |= {"lower-roman": "i", "upper-roman": "I"}
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_LISTS, _CELLS = {"ol", "ul", "menu"}, {"td", "th"}
_BLOCKS = {"address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div"}
_BLOCKS |= {"dl", "dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "legend", "li"}
_BLOCKS |= {"main", "nav", "p", "pre", "section", "summary", "table", "textarea", "title", "tr", "text"}
_BLOCKS |= {*_HEADINGS, *_LISTS, *_CELLS}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "wbr"}
_UNSEEN = {"script", "style", "template", "xml", "rp", "datalist"}
# An end tag may be left out: a start tag ends the first of these, unless one of the second is within it.
_ENDS = {tag: ({"p"}, _BLOCKS) for tag in _BLOCKS}
_ENDS |= {"li": ({"li"}, _LISTS | _CELLS), "tr": ({"tr"}, {"table"}), "option": ({"option"}, {"select"})}
_ENDS |= {tag: (_CELLS, {"tr", "table"}) for tag in _CELLS}
_MOST_DEPTH, _MOST_SPAN, _LONGEST_CELL = 200, 100, 10


@dataclass(slots=True)
class Line:
    text: str
    level: int = 0
    """Of a heading."""
    picture: str = ""
    """The address of one that stands here."""
    is_row: bool = False


@dataclass(slots=True)
class _Element:
    tag: str
    attributes: dict[str, str | None]
    first_line: int
    first_word: int
    looks: Looks = field(default_factory=dict)
    mark: Callable[[str], str] | None = None
    """What its looks do to its text."""
    count: int = 0
    """The items of a list, or the rows of a table, so far."""
    cells: list[list[Line]] = field(default_factory=list)
    spanned: dict[int, int] = field(default_factory=dict)
    """For a table's columns, the last row that a cell from above reaches."""

    def number(self, name: str, default: int) -> int:
        value = (self.attributes.get(name) or "").strip()
        return int(value) if value.isdecimal() and len(value) < 9 else default


class Layout(HTMLParser):
    def __init__(self, styles: Stylesheet) -> None:
        super().__init__()
        self._styles = styles
        self.lines: list[Line] = []
        self.links: dict[str, None] = {}
        """They follow the text, since an address within a sentence would keep a phrase from being found."""
        self._open = [_Element("", {}, 0, 0)]
        self._words: list[str] = []
        self._pictures: list[Line] = []
        self._bullet = ""
        self._preformatted = 0
        self._link_end = -1

    def finish(self) -> None:
        self.close()
        self._close_from(1)
        self._end_line()

    def parse_marked_section(self, i: int, report: int = 1) -> int:
        """Word's `<![if …]>` and whatever else starts so is a comment, where the base class may raise."""
        end = self.rawdata.find(">", i)
        return end + 1 if end >= 0 else -1

    def handle_data(self, data: str) -> None:
        self._words.append(data)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _ENDS:
            self._end(*_ENDS[tag])
        if tag in _BLOCKS or tag == "br":
            self._end_line()
        if tag in _CELLS and self._nearest({"tr"}, {"table"}) is None:
            self.handle_starttag("tr", [])
        element = _Element(tag, dict(attrs), len(self.lines), len(self._words))
        element.looks = self._styles.looks_of(tag, element.attributes)
        element.mark = _mark_of(tag, element.attributes, element.looks)
        if tag in ("img", "image"):
            self._picture(element.attributes)
        elif tag == "input":
            self._words.append(_filled_in(element.attributes))
        elif tag in ("a", "button") and self._link_end == len(self._words):
            self._words.append(" ")  # a style sheet sets the items of a menu apart
        elif tag == "li":
            self._bullet = self._label(element)
        # Old pages never close their <font>s, and every look up the stack would pay for them.
        if tag not in _VOID and (len(self._open) < _MOST_DEPTH or tag in _ENDS or tag in _UNSEEN):
            self._open.append(element)
            self._preformatted += tag in ("pre", "textarea")

    def handle_endtag(self, tag: str) -> None:
        self._end(_HEADINGS.keys() if tag in _HEADINGS else {tag}, () if tag == "table" else ("table",))

    def _nearest(self, tags: Container[str], bounds: Container[str] = ()) -> int | None:
        for depth in range(len(self._open) - 1, max(0, len(self._open) - _MOST_DEPTH), -1):
            if self._open[depth].tag in tags:
                return depth
            if self._open[depth].tag in bounds:
                break
        return None

    def _end(self, tags: Container[str], bounds: Container[str]) -> None:
        if depth := self._nearest(tags, bounds):
            self._close_from(depth)

    def _close_from(self, depth: int) -> None:
        while len(self._open) > depth:
            element = self._open[-1]
            if element.tag in _BLOCKS:
                self._end_line()
            else:
                self._apply_mark(element)
            self._open.pop()
            self._preformatted -= element.tag in ("pre", "textarea")
            self._close(element)

    def _close(self, element: _Element) -> None:
        tag = element.tag
        if tag in _HEADINGS and len(self.lines) > element.first_line:
            self.lines[element.first_line].level = _HEADINGS[tag]
        elif tag == "a" and (address := element.attributes.get("href")):
            self.links[text_marks.link("".join(self._words[element.first_word :]), address)] = None
            self._link_end = len(self._words)
        elif tag in _CELLS:
            self._close_cell(element)
        elif tag == "tr":
            self._close_row(element)

    def _apply_mark(self, element: _Element) -> None:
        if element.mark:
            self._words[element.first_word :] = [element.mark("".join(self._words[element.first_word :]))]

    def _close_cell(self, cell: _Element) -> None:
        row, table = (self._open[self._nearest({tag}) or 0] for tag in ("tr", "table"))
        while table.spanned.get(len(row.cells), -1) >= table.count:
            row.cells.append([])
        for extra in range(min(cell.number("colspan", 1) or 1, _MOST_SPAN)):
            table.spanned[len(row.cells)] = table.count + cell.number("rowspan", 1) - 1
            row.cells.append([] if extra else self.lines[cell.first_line :])
        del self.lines[cell.first_line :]

    def _close_row(self, row: _Element) -> None:
        self._open[self._nearest({"table"}) or 0].count += 1
        lines = [line for cell in row.cells for line in cell]
        # Mail and old pages are laid out with tables, and a whole letter is not to be one line.
        if (
            len(row.cells) == 1
            or any(len(cell) > _LONGEST_CELL for cell in row.cells)
            or any(line.is_row for line in lines)
        ):
            self.lines += lines
            return
        cells = [" ".join(line.text for line in cell if line.text) for cell in row.cells]
        if any(cells):
            self.lines.append(Line(text_marks.row(cells), is_row=True))
        self.lines += [Line("", picture=line.picture) for line in lines if line.picture]

    def _label(self, item: _Element) -> str:
        items = self._open[self._nearest(_LISTS) or 0]
        if items.tag != "ol":
            return "- "
        start = items.number("start", 1)
        number = item.number("value", start + items.count)
        items.count = number - start + 1
        named = (items.looks | item.looks).get("list-style", "")
        style = next(
            (each for name, each in _NUMERALS.items() if name in named), items.attributes.get("type")
        )
        return text_marks.numeral(number, style or "1") + ". "

    def _picture(self, attributes: dict[str, str | None]) -> None:
        if description := (attributes.get("alt") or "").strip():
            self._words.append(f" {text_marks.picture(description)} ")
        if address := attributes.get("src") or attributes.get("xlink:href"):
            self._pictures.append(Line("", picture=address))

    def _end_line(self) -> None:
        for element in reversed(self._open[-_MOST_DEPTH:]) if self._words else ():
            self._apply_mark(element)
            element.first_word = 0
        text = "".join(self._words)
        self._words.clear()
        self._link_end = -1
        if text := text.strip("\r\n").rstrip() if self._preformatted else text_marks.one_line(text):
            self.lines.append(Line(self._bullet + text))
            self._bullet = ""
        self.lines += self._pictures
        self._pictures.clear()


def _mark_of(tag: str, attributes: dict[str, str | None], looks: Looks) -> Callable[[str], str] | None:
    if tag in _UNSEEN:
        return lambda _: ""
    if "hidden" in attributes or hides(looks):
        return text_marks.hidden
    if tag in ("s", "del", "strike") or "line-through" in looks.get("text-decoration", ""):
        return text_marks.struck
    if tag == "option":
        return lambda text: f" {'☒' if 'selected' in attributes else '☐'} {text} "
    return text_marks.raised if tag == "sup" or "super" in looks.get("vertical-align", "") else None


def _filled_in(attributes: dict[str, str | None]) -> str:
    kind = (attributes.get("type") or "").lower()
    if kind in ("checkbox", "radio"):
        return " ☒ " if "checked" in attributes else " ☐ "
    return "" if kind in ("hidden", "password") else f" {attributes.get('value') or ''} "
