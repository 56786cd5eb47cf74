"""Fields. Most store the text that they show; these are the ones that do not, and the links."""

import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.elements import attribute, child, is_on, number, value
from carrel.documents.formats.shared.symbols import TICKED, UNTICKED, in_font

_COUNTERS = ("AUTONUM", "AUTONUMLGL", "AUTONUMOUT", "LISTNUM")


@dataclass
class Field:
    start: int
    """How many spans came before it."""
    form: Element | None = None
    """The `ffData` of a form field."""
    instruction: str = ""
    in_result: bool = False
    has_result: bool = False

    @property
    def link(self) -> str:
        found = re.match(r'\s*HYPERLINK\s+(?:"([^"]*)"|([^\s\\]+))', self.instruction)
        return (found[1] or found[2] or "") if found else ""

    @property
    def is_counter(self) -> bool:
        return self.instruction.strip().partition(" ")[0].upper() in _COUNTERS

    def computed(self) -> str:
        """What Word shows where no result is stored."""
        if (box := child(self.form, "checkBox")) is not None:
            state = child(box, "checked")
            return TICKED if is_on(child(box, "default") if state is None else state) else UNTICKED
        if (choices := child(self.form, "ddList")) is not None:
            entries = dict(enumerate(map(attribute, choices.iterfind("{*}listEntry"))))
            return entries.get(number(value(choices, "result") or value(choices, "default")), "")
        name, _, rest = self.instruction.strip().partition(" ")
        match name.upper():
            case "MACROBUTTON" | "GOTOBUTTON":
                return rest.strip().partition(" ")[2].strip()
            case "SYMBOL" if found := re.match(r'\s*(\d{2,4})\b(?:.*\\f\s*"([^"]*)")?', rest):
                return in_font(chr(int(found[1])), found[2] or "")
            case "EQ":
                return f"[Equation: {rest.strip()}]"
        return "[Number]" if self.is_counter else ""
