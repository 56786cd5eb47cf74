"""Counts OpenDocument's list items and headings. The file stores no numbers, and people cite clauses by them."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.package import attribute, name_of

_HEADINGS_KEY = "headings"
_BULLET = "- "


class _CountedList(NamedTuple):
    style: Element
    counts: dict[int, int]
    """The latest number at each depth. A list that continues another shares this with it."""


class ListCounter:
    """Gives the labels of one document's list items and headings. Ask for them in the order of the text."""

    def __init__(self, styles: list[Element]) -> None:
        self._styles = {
            attribute(style, "name"): style
            for style in styles
            if name_of(style).endswith(("list-style", "outline-style"))
        }
        outline = next((style for style in styles if name_of(style) == "outline-style"), Element(""))
        self._lists = {_HEADINGS_KEY: _CountedList(outline, {})}
        self._latest_key_by_style = {attribute(outline, "name"): _HEADINGS_KEY}

    def begin_list(self, element: Element, inherited_style: str) -> str:
        """Begin an outermost list, which may count on from an earlier one. Returns its key for `next_label`."""
        style_name = attribute(element, "style-name") or inherited_style
        continued = attribute(element, "continue-list")
        if not continued and attribute(element, "continue-numbering") == "true":
            continued = self._latest_key_by_style.get(style_name, "")
        counts = self._lists[continued].counts if continued in self._lists else {}
        key = attribute(element, "id") or f"list {len(self._lists)}"
        self._lists[key] = _CountedList(self._styles.get(style_name, Element("")), counts)
        self._latest_key_by_style[style_name] = key
        return key

    def next_heading_label(self, element: Element, level: int, style: dict[str, str]) -> str:
        """Count a heading, and return its number and a space. Empty if it is not numbered."""
        if style.get("list-style-name") == "":
            return ""
        return self.next_label(_HEADINGS_KEY, level, attribute(element, "start-value")).removeprefix(_BULLET)

    def next_label(self, key: str, depth: int, start: str) -> str:
        """Count an item, and return its number or bullet and a space. `start` is its own number, if it has one."""
        style, counts = self._lists[key]
        levels = {attribute(level, "level"): level for level in style}
        _count_item(counts, levels, depth, start)
        level = levels.get(str(depth))
        if level is None or name_of(level).endswith(("bullet", "image")):
            return _BULLET
        first_shown = max(1, depth + 1 - int(attribute(level, "display-levels", "1")))
        numerals = []
        for shown_depth in range(first_shown, depth + 1):
            if number_format := attribute(levels.get(str(shown_depth)), "num-format"):
                numerals.append(text_marks.numeral(counts[shown_depth], number_format))
        label = (attribute(level, "num-prefix") + ".".join(numerals) + attribute(level, "num-suffix")).strip()
        return f"{label} " if label else ""


def _count_item(counts: dict[int, int], levels: dict[str, Element], depth: int, start: str) -> None:
    """Advance the count at `depth`. Deeper levels start again, and a level that was skipped counts as begun."""
    for counted_depth in list(counts):
        if counted_depth > depth:
            del counts[counted_depth]
    for outer_depth in range(1, depth):
        counts.setdefault(outer_depth, _first_number(levels.get(str(outer_depth))))
    if start:
        counts[depth] = int(start)
    elif depth in counts:
        counts[depth] += 1
    else:
        counts[depth] = _first_number(levels.get(str(depth)))


def _first_number(level: Element | None) -> int:
    return int(attribute(level, "start-value", "1"))
