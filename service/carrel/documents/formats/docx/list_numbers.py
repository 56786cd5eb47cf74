"""Counts a DOCX's numbered paragraphs. Word stores no clause numbers, and people cite by them.

A paragraph names a list (`num`) and a depth in it. The list takes its levels (`lvl`) from an *abstract list*
(`abstractNum`), and may override them. A level has a number format and a template such as `%1.%2`.
"""

import re
from collections.abc import Callable
from typing import NamedTuple
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.elements import attribute, child, descendants, is_on, number, value
from carrel.documents.formats.docx.numerals import spell
from carrel.documents.formats.docx.styles import Properties, Styles
from carrel.documents.formats.shared.symbols import in_font

_MEANINGFUL_BULLETS = set("☐☑☒□❏❑❒✓✔✗✘")


class _WordList(NamedTuple):
    abstract_id: str
    """Lists with the same abstract list count on from each other."""
    levels: dict[int, Element]
    """By their depth, from 0."""
    restarts: dict[int, int]
    """The first number of each level that starts anew with this list, until its first paragraph has come."""


class ListNumbers:
    """Gives the numbers and bullets of one document's paragraphs. `roots` are its numbering parts."""

    def __init__(self, styles: Styles, roots: list[Element], gap: Callable[[str], None]) -> None:
        self._styles = styles
        self._gap = gap
        self._abstract_lists = _by_id(roots, "abstractNum", "abstractNumId")
        self._definitions = _by_id(roots, "num", "numId")
        self._lists = {list_id: self._build_list(element) for list_id, element in self._definitions.items()}
        self._counts: dict[
            str, dict[int, int]
        ] = {}  # for each abstract list, the latest number at each depth

    def next_label(self, paragraph: Properties) -> str:
        """Count a paragraph, and return its number or bullet and a space. Empty if it is in no list."""
        word_list, depth = self._list_and_depth(paragraph)
        if word_list is None or depth not in word_list.levels:
            return ""
        level = word_list.levels[depth]
        counts = self._count_paragraph(word_list, depth)
        template = value(level, "lvlText")
        if _format_of(level) == "bullet":
            bullet = in_font(template, attribute(child(level, "rPr", "rFonts"), "ascii"))
            return f"{bullet} " if bullet in _MEANINGFUL_BULLETS else "- "

        def fill_placeholder(found: re.Match[str]) -> str:
            shown_depth = int(found[1]) - 1
            shown_level = word_list.levels.get(shown_depth, level)
            number_format = _format_of(shown_level)
            if is_on(child(level, "isLgl")) and number_format != "decimalZero":  # legal style is all digits
                number_format = "decimal"
            return spell(counts.get(shown_depth, _start_of(shown_level)), number_format, self._gap)

        label = re.sub(r"%(\d)", fill_placeholder, template)
        return f"{label} " if label else ""

    def _build_list(self, definition: Element) -> _WordList:
        abstract_id = self._abstract_id_of(definition)
        levels = {}
        if abstract_id in self._abstract_lists:
            for inherited in self._abstract_lists[abstract_id].iterfind("{*}lvl"):
                levels[number(attribute(inherited, "ilvl"))] = inherited
        restarts = {}
        for override in definition.iterfind("{*}lvlOverride"):
            depth = number(attribute(override, "ilvl"))
            if (level := child(override, "lvl")) is not None:
                levels[depth] = level
            if start := value(override, "startOverride"):
                restarts[depth] = number(start)
        return _WordList(abstract_id, levels, restarts)

    def _abstract_id_of(self, definition: Element) -> str:
        """Find the abstract list that holds a list's levels. The one that it names may only refer to a style."""
        abstract_id = value(definition, "abstractNumId")
        list_style = value(self._abstract_lists.get(abstract_id), "numStyleLink")
        if not list_style:
            return abstract_id
        for other_id, abstract_list in self._abstract_lists.items():
            if value(abstract_list, "styleLink") == list_style:
                return other_id
        list_id = value(self._styles.properties(list_style, "pPr").get("numPr"), "numId")
        return value(self._definitions.get(list_id), "abstractNumId")

    def _count_paragraph(self, word_list: _WordList, depth: int) -> dict[int, int]:
        """Advance the list's count at `depth`, and return its counts at all depths."""
        counts = self._counts.setdefault(word_list.abstract_id, {})
        for level_depth, level in word_list.levels.items():
            if level_depth > depth:
                # `lvlRestart` names, from 1, the deepest level after which this one starts again.
                if depth < number(value(level, "lvlRestart"), level_depth):
                    counts.pop(level_depth, None)
            elif level_depth == depth or level_depth not in counts:  # a level that is skipped counts as begun
                following = counts[level_depth] + 1 if level_depth in counts else _start_of(level)
                counts[level_depth] = word_list.restarts.pop(level_depth, following)
        return counts

    def _list_and_depth(self, paragraph: Properties) -> tuple[_WordList | None, int]:
        """Find a paragraph's list and its depth in it, from the paragraph or else from its styles."""
        lineage = dict(self._styles.lineage(attribute(paragraph.get("pStyle"))))
        sources = [paragraph.get("numPr"), *(child(style, "pPr", "numPr") for style in lineage.values())]
        word_list = self._lists.get(_first_value(sources, "numId"))
        if word_list is None:
            return None, 0
        if stated_depth := _first_value(sources, "ilvl"):
            return word_list, number(stated_depth)
        depth_by_style = {value(level, "pStyle"): depth for depth, level in word_list.levels.items()}
        for style_id in lineage:
            if style_id in depth_by_style:
                return word_list, depth_by_style[style_id]
        return word_list, 0


def _by_id(roots: list[Element], tag: str, id_attribute: str) -> dict[str, Element]:
    return {attribute(found, id_attribute): found for root in roots for found in root.iterfind("{*}" + tag)}


def _first_value(elements: list[Element | None], name: str) -> str:
    for element in elements:
        if found := value(element, name):
            return found
    return ""


def _format_of(level: Element) -> str:
    number_format = next(descendants(level, "numFmt"), None)
    return attribute(number_format, "format") or attribute(number_format)


def _start_of(level: Element) -> int:
    return number(value(level, "start"))
