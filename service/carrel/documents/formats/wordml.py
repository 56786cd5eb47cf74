"""WordprocessingML's paragraphs, tables and list numbers as lines of text.

Elements go by their local names, which are the same in the transitional and the strict namespace.
"""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

_UNSEEN = {"del", "moveFrom", "pPr", "rPr", "sdtPr", "Fallback", "rt"}
_CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_MARKS = {"footnoteReference": "Footnote", "endnoteReference": "Endnote", "commentReference": "Comment"}
_ROMAN = {"M": 1000, "CM": 900, "D": 500, "CD": 400, "C": 100, "XC": 90, "L": 50, "XL": 40}
_ROMAN |= {"X": 10, "IX": 9, "V": 5, "IV": 4, "I": 1}


def name_of(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def attribute(element: Element | None, name: str = "val") -> str:
    if element is None:
        return ""
    return element.get(element.tag.rpartition("}")[0] + "}" + name, "")


class Numbering:
    """Counts numbered paragraphs. Word stores no numbers, and people cite clauses by them."""

    def __init__(self, styles: list[Element], definitions: list[Element]) -> None:
        def index(roots: list[Element], tag: str, key: str) -> dict[str, Element]:
            return {attribute(found, key): found for root in roots for found in root.iterfind("{*}" + tag)}

        self._styles = index(styles, "style", "styleId")
        self._lists = index(definitions, "num", "numId")
        self._shapes = index(definitions, "abstractNum", "abstractNumId")
        self._counts: dict[str, dict[int, int]] = {}
        self._begun: set[tuple[str, int]] = set()

    def label(self, paragraph: Element) -> str:
        """The number or bullet before this paragraph and a space, or nothing. Call it once for each."""
        list_id, depth = self._place(paragraph)
        if (numbered := self._lists.get(list_id)) is None:
            return ""
        shape = attribute(numbered.find("{*}abstractNumId"))
        own = numbered.findall("{*}lvlOverride/{*}lvl")
        shared = self._shapes[shape].findall("{*}lvl") if shape in self._shapes else []
        levels = {_number(attribute(level, "ilvl")): level for level in shared + own}
        if depth not in levels:
            return ""
        if attribute(levels[depth].find("{*}numFmt")) == "bullet":
            return "- "
        counts = self._count(shape, numbered, list_id, depth, levels[depth])

        def spelled(found: re.Match[str]) -> str:
            level = levels.get(at := int(found[1]) - 1, levels[depth])
            legal = levels[depth].find("{*}isLgl") is not None
            count = counts.get(at, _number(attribute(level.find("{*}start"))))
            return _spell(count, "decimal" if legal else attribute(level.find("{*}numFmt")))

        label = re.sub(r"%(\d)", spelled, attribute(levels[depth].find("{*}lvlText")))
        return label and label + " "

    def _count(
        self, shape: str, numbered: Element, list_id: str, depth: int, level: Element
    ) -> dict[int, int]:
        """Lists of one shape count on from each other, unless one says where it starts."""
        counts = {at: count for at, count in self._counts.get(shape, {}).items() if at <= depth}
        counts[depth] = counts[depth] + 1 if depth in counts else _number(attribute(level.find("{*}start")))
        if (list_id, depth) not in self._begun:
            self._begun.add((list_id, depth))
            for override in numbered.iterfind("{*}lvlOverride"):
                start = override.find("{*}startOverride")
                if start is not None and _number(attribute(override, "ilvl")) == depth:
                    counts[depth] = _number(attribute(start))
        self._counts[shape] = counts
        return counts

    def _place(self, paragraph: Element) -> tuple[str, int]:
        """The list and the depth in it, from the paragraph or else from its styles."""
        list_id = depth = ""
        source, style = paragraph, attribute(paragraph.find("{*}pPr/{*}pStyle"))
        for _ in range(10):  # styles may be based on each other in a ring
            if (numbers := source.find("{*}pPr/{*}numPr")) is not None:
                list_id = list_id or attribute(numbers.find("{*}numId"))
                depth = depth or attribute(numbers.find("{*}ilvl"))
            if list_id or style not in self._styles:
                break
            source = self._styles[style]
            style = attribute(source.find("{*}basedOn"))
        return list_id, _number(depth)


def block_lines(element: Element, numbering: Numbering) -> Iterator[str]:
    name = name_of(element)
    if name == "p":
        boxes: list[Element] = []
        text = "".join(_inline(element, boxes))
        if text or element.find("{*}pPr/{*}rPr/{*}del") is None:
            yield from (numbering.label(element) + text).split("\n")
        for box in boxes:
            yield from block_lines(box, numbering)
    elif name == "tr":
        if element.find("{*}trPr/{*}del") is None:
            cells = (" ".join(filter(None, block_lines(cell, numbering))) for cell in _cells(element))
            yield f"| {' | '.join(cells)} |"
    elif name not in _UNSEEN:
        for child in element:
            yield from block_lines(child, numbering)


def _cells(element: Element) -> Iterator[Element]:
    for child in element:
        yield from [child] if name_of(child) == "tc" else _cells(child)


def _inline(element: Element, boxes: list[Element]) -> Iterator[str]:
    """A paragraph's text. Its text boxes, which hold paragraphs of their own, go to `boxes`."""
    for child in element:
        name = name_of(child)
        if name == "t":
            yield (child.text or "").replace("\xad", "").replace("\xa0", " ").replace("\r", "")
        elif name in _CHARACTERS:
            yield _CHARACTERS[name]
        elif name in _MARKS:
            yield f"[{_MARKS[name]} {attribute(child, 'id')}]"
        elif name == "txbxContent":
            boxes.append(child)
        elif name not in _UNSEEN:
            yield from _inline(child, boxes)


def _number(text: str) -> int:
    return int(text) if text.isdecimal() and len(text) < 7 else 0


def _spell(count: int, style: str) -> str:
    if style.endswith("Letter") and 0 < count < 1000:
        spelled = chr(ord("A") + (count - 1) % 26) * ((count + 25) // 26)
    elif style.endswith("Roman") and 0 < count < 4000:
        spelled = ""
        for letters, value in _ROMAN.items():
            times, count = divmod(count, value)
            spelled += letters * times
    else:
        return {"none": "", "decimalZero": f"{count:02}"}.get(style, str(count))
    return spelled.lower() if style.startswith("lower") else spelled
