"""Counts OpenDocument's list items and headings. The file stores no numbers, and people cite clauses by them."""

from xml.etree.ElementTree import Element

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.package import attribute, name_of

_HEADINGS = "headings"


class Numbering:
    def __init__(self, styles: list[Element]) -> None:
        self._styles = {
            attribute(each, "name"): each
            for each in styles
            if name_of(each).endswith(("list-style", "outline-style"))
        }
        outline = next((each for each in styles if name_of(each) == "outline-style"), Element(""))
        self._lists: dict[str, tuple[Element, dict[int, int]]] = {_HEADINGS: (outline, {})}
        """Each list's style, and how far it has counted at each level."""
        self._latest = {attribute(outline, "name"): _HEADINGS}

    def begin(self, element: Element, inherited_style: str) -> str:
        """The key of this outermost list, which may count on from an earlier one."""
        name = attribute(element, "style-name") or inherited_style
        earlier = attribute(element, "continue-list")
        if not earlier and attribute(element, "continue-numbering") == "true":
            earlier = self._latest.get(name, "")
        counts = self._lists[earlier][1] if earlier in self._lists else {}
        key = self._latest[name] = attribute(element, "id") or f"list {len(self._lists)}"
        self._lists[key] = (self._styles.get(name, Element("")), counts)
        return key

    def heading(self, element: Element, level: int, style: dict[str, str]) -> str:
        if style.get("list-style-name") == "":
            return ""
        return self.item(_HEADINGS, level, attribute(element, "start-value")).removeprefix("- ")

    def item(self, key: str, depth: int, start: str) -> str:
        """The number or bullet of the next item, and a space."""
        style, counts = self._lists[key]
        levels = {attribute(each, "level"): each for each in style}
        level = levels.get(str(depth))
        for deeper in [each for each in counts if each > depth]:
            del counts[deeper]
        for at in range(1, depth):
            counts.setdefault(at, int(attribute(levels.get(str(at)), "start-value", "1")))
        counts[depth] = int(
            start or (counts[depth] + 1 if depth in counts else attribute(level, "start-value", "1"))
        )
        if level is None or name_of(level).endswith(("bullet", "image")):
            return "- "
        shown = range(max(1, depth + 1 - int(attribute(level, "display-levels", "1"))), depth + 1)
        shapes = {at: attribute(levels.get(str(at)), "num-format") for at in shown}
        number = ".".join(text_marks.numeral(counts[at], shape) for at, shape in shapes.items() if shape)
        label = attribute(level, "num-prefix") + number + attribute(level, "num-suffix")
        return label.strip() + " " if label.strip() else ""
