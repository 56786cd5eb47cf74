"""Word's fields, such as a cross-reference, a hyperlink or a check box.

A field has an instruction and, mostly, a stored result, which is read as ordinary text. This module finds the
address of a link, and works out the text of the fields that store none.
"""

import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.elements import attribute, child, is_on, number, value
from carrel.documents.formats.shared.symbols import check_box, in_font

_COUNTERS = ("AUTONUM", "AUTONUMLGL", "AUTONUMOUT", "LISTNUM")


@dataclass
class WordField:
    """A field that `RunCollector` is in the middle of."""

    first_span: int
    """How many spans came before it."""
    form: Element | None = None
    """The `ffData` of a form field."""
    instruction: str = ""
    in_result: bool = False
    """Whether its instruction has ended."""
    has_result: bool = False

    @property
    def link(self) -> str:
        """The address, if it is a hyperlink."""
        found = re.match(r'\s*HYPERLINK\s+(?:"([^"]*)"|([^\s\\]+))', self.instruction)
        if not found:
            return ""
        in_quotes, bare = found.groups()
        return in_quotes or bare or ""

    @property
    def is_counter(self) -> bool:
        """Whether it is a field that numbers paragraphs."""
        return self.instruction.strip().partition(" ")[0].upper() in _COUNTERS

    def computed_text(self) -> str:
        """Work out what Word shows where no result is stored."""
        if (box := child(self.form, "checkBox")) is not None:
            state = child(box, "checked")
            if state is None:
                state = child(box, "default")
            return check_box(is_on(state))
        if (choices := child(self.form, "ddList")) is not None:
            entries = dict(enumerate(map(attribute, choices.iterfind("{*}listEntry"))))
            chosen = number(value(choices, "result") or value(choices, "default"))
            return entries.get(chosen, "")
        name, _, rest = self.instruction.strip().partition(" ")
        match name.upper():
            case "MACROBUTTON" | "GOTOBUTTON":
                _target, _, caption = rest.strip().partition(" ")
                return caption.strip()
            case "SYMBOL" if found := re.match(r'\s*(\d{2,4})\b(?:.*\\f\s*"([^"]*)")?', rest):
                code, font = found.groups()
                return in_font(chr(int(code)), font or "")
            case "EQ":
                return f"[Equation: {rest.strip()}]"
        return "[Number]" if self.is_counter else ""
