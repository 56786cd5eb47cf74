"""The numbers of clauses and notes. Word stores none, and people cite by them, so they are counted here."""

import re
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.elements import (
    attribute,
    body_of,
    child,
    descendants,
    is_on,
    number,
    value,
)
from carrel.documents.formats.docx.numerals import spell
from carrel.documents.formats.docx.styles import Properties, Styles, properties_in
from carrel.documents.formats.shared.package import Part
from carrel.documents.formats.shared.symbols import in_font

_TELLING_BULLETS = set("☐☑☒□❏❑❒✓✔✗✘")


class _List(NamedTuple):
    shape: str
    """The id of its `abstractNum`. Lists of one shape count on from each other."""
    levels: dict[int, Element]
    starts: dict[int, int]
    """The levels that start anew with this list, until their first paragraph has come."""


class Numbering:
    def __init__(self, styles: Styles, roots: list[Element], gap: Callable[[str], None]) -> None:
        def index(tag: str, key: str) -> dict[str, Element]:
            return {attribute(found, key): found for root in roots for found in root.iterfind("{*}" + tag)}

        self._styles = styles
        self._gap = gap
        self._shapes = index("abstractNum", "abstractNumId")
        self._definitions = index("num", "numId")
        self._lists = {list_id: self._list(each) for list_id, each in self._definitions.items()}
        self._counts: dict[str, dict[int, int]] = {}

    def label(self, paragraph: Properties) -> str:
        """The number or bullet before this paragraph and a space, or nothing. Call it once for each."""
        listed, depth = self._place(paragraph)
        if listed is None or (level := listed.levels.get(depth)) is None:
            return ""
        counts = self._count(listed, depth)
        if _format_of(level) == "bullet":
            bullet = in_font(value(level, "lvlText"), attribute(child(level, "rPr", "rFonts"), "ascii"))
            return f"{bullet} " if bullet in _TELLING_BULLETS else "- "

        def spelled(found: re.Match[str]) -> str:
            at = int(found[1]) - 1
            source = listed.levels.get(at, level)
            style = _format_of(source)
            if is_on(child(level, "isLgl")) and style != "decimalZero":
                style = "decimal"
            return _spell(counts.get(at, _start_of(source)), style, self._gap)

        label = re.sub(r"%(\d)", spelled, value(level, "lvlText"))
        return label and label + " "

    def _list(self, definition: Element) -> _List:
        shape = value(definition, "abstractNumId")
        if list_style := value(self._shapes.get(shape), "numStyleLink"):
            list_id = value(self._styles.properties(list_style, "pPr").get("numPr"), "numId")
            owners = (key for key, each in self._shapes.items() if value(each, "styleLink") == list_style)
            shape = next(owners, value(self._definitions.get(list_id), "abstractNumId"))
        shared = self._shapes[shape].findall("{*}lvl") if shape in self._shapes else []
        levels = {number(attribute(level, "ilvl")): level for level in shared}
        starts = {}
        for override in definition.iterfind("{*}lvlOverride"):
            depth = number(attribute(override, "ilvl"))
            if (level := child(override, "lvl")) is not None:
                levels[depth] = level
            if start := value(override, "startOverride"):
                starts[depth] = number(start)
        return _List(shape, levels, starts)

    def _count(self, listed: _List, depth: int) -> dict[int, int]:
        counts = self._counts.setdefault(listed.shape, {})
        for at, level in listed.levels.items():
            if at > depth:
                # `lvlRestart` names, from 1, the deepest level after which this one starts again.
                if depth < number(value(level, "lvlRestart"), at):
                    counts.pop(at, None)
            elif at == depth or at not in counts:  # a level that is skipped counts as begun
                following = counts[at] + 1 if at in counts else _start_of(level)
                counts[at] = listed.starts.pop(at, following)
        return counts

    def _place(self, paragraph: Properties) -> tuple[_List | None, int]:
        """The list and the depth in it, from the paragraph or else from its styles."""
        lineage = dict(self._styles.lineage(attribute(paragraph.get("pStyle"))))
        sources = [paragraph.get("numPr"), *(child(style, "pPr", "numPr") for style in lineage.values())]
        list_id = next(filter(None, (value(source, "numId") for source in sources)), "")
        if (listed := self._lists.get(list_id)) is None:
            return None, 0
        if depth := next(filter(None, (value(source, "ilvl") for source in sources)), ""):
            return listed, number(depth)
        depths = {value(level, "pStyle"): at for at, level in listed.levels.items()}
        return listed, next((depths[style_id] for style_id in lineage if style_id in depths), 0)


class NoteNumbers:
    """Footnotes or endnotes, counted in the order of their references."""

    def __init__(self, kind: str, main: Part, gap: Callable[[str], None]) -> None:
        self.shown: dict[str, str] = {}
        """The mark of each note that has been referred to, by its id."""
        self._kind = kind
        self._main = main
        self._gap = gap
        self._section = 0
        self._count = 0

    def next(self, section: int) -> str:
        rules = self._rules[min(section, len(self._rules) - 1)]
        restart = attribute(rules.get("numRestart"))
        if restart == "eachPage":
            self._gap("footnotes are numbered through, where Word starts again on each page")
        if restart == "eachSect" and section != self._section:
            self._count = 0
        self._section = section
        self._count += 1
        style = attribute(rules.get("numFmt")) or ("lowerRoman" if self._kind == "endnote" else "decimal")
        return _spell(number(attribute(rules.get("numStart")), 1) + self._count - 1, style, self._gap)

    @cached_property
    def _rules(self) -> list[Properties]:
        """For each section. They are stored at its end, so this reads ahead."""
        sections = [
            properties_in(child(section, f"{self._kind}Pr"))
            for block in body_of(self._main)
            for section in (block, *block.iterfind(".//{*}pPr/{*}sectPr"))
            if section.tag.endswith("}sectPr")
        ]
        return sections or [{}]


def _format_of(level: Element) -> str:
    style = next(descendants(level, "numFmt"), None)
    return attribute(style, "format") or attribute(style)


def _start_of(level: Element) -> int:
    return number(value(level, "start"))


def _spell(count: int, style: str, gap: Callable[[str], None]) -> str:
    if (spelled := spell(count, style)) is None:
        gap("some list or note numbers are given in digits, where Word shows other signs")
        return str(count)
    return spelled
