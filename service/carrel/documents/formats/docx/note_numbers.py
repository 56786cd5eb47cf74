"""Counts a DOCX's footnotes and endnotes. Word stores no numbers for them, and people cite by those."""

from collections.abc import Callable
from functools import cached_property

from carrel.documents.formats.docx.elements import attribute, body_of, child, number
from carrel.documents.formats.docx.numerals import spell
from carrel.documents.formats.docx.styles import Properties, properties_in
from carrel.documents.formats.shared.package import OfficePart


class NoteNumbers:
    """Counts the notes of one `kind`, `footnote` or `endnote`, in the order of their references."""

    def __init__(self, kind: str, main: OfficePart, gap: Callable[[str], None]) -> None:
        self.marks: dict[str, str] = {}
        """The mark of each note that has been referred to, by the note's id."""
        self._kind = kind
        self._main = main
        self._gap = gap
        self._section = 0
        self._count = 0

    def next_mark(self, section: int) -> str:
        """Count a note in that section of the document, and return its number as Word shows it."""
        rules = self._rules_by_section[min(section, len(self._rules_by_section) - 1)]
        restart = attribute(rules.get("numRestart"))
        if restart == "eachPage":
            self._gap("footnotes are numbered through, where Word starts again on each page")
        if restart == "eachSect" and section != self._section:
            self._count = 0
        self._section = section
        self._count += 1
        default_format = "lowerRoman" if self._kind == "endnote" else "decimal"
        number_format = attribute(rules.get("numFmt")) or default_format
        start = number(attribute(rules.get("numStart")), 1)
        return spell(start + self._count - 1, number_format, self._gap)

    @cached_property
    def _rules_by_section(self) -> list[Properties]:
        """How each section numbers its notes. That is stored at the section's end, so this reads ahead."""
        rules = []
        for block in body_of(self._main):
            for element in (block, *block.iterfind(".//{*}pPr/{*}sectPr")):
                if element.tag.endswith("}sectPr"):
                    rules.append(properties_in(child(element, f"{self._kind}Pr")))
        return rules or [{}]
