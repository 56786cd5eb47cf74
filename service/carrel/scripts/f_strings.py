"""Takes the expressions out of a script's f-strings, so that Python 3.11 can parse what only 3.12 allows in them.

f"{row["name"]:>9}"   becomes   f"{_carrel_field_0_:>9}"   and the field   row["name"]
"""

import re
from typing import NamedTuple

_STRING_START = r"""(?P<prefix>\b[A-Za-z]{1,2})?(?P<quote>'''|\"\"\"|'|")"""
_IN_CODE = re.compile(rf"#.*|{_STRING_START}|!=|[][(){{}}:!]")
_IN_STRING = re.compile(r"""\\[^{}]|\{\{|\{|'|\"""")
_IN_FORMAT = re.compile(r"[{}]")
_FIELD_NAME = re.compile(r"_carrel_field_(\d+)_")


class MaskedCode(NamedTuple):
    code: str
    fields: list[str]
    """The expression for each name, by its number. It may hold other such names."""


def mask_fields(code: str) -> MaskedCode:
    """Raises `SyntaxError` for a string or a field that does not end."""
    if _FIELD_NAME.search(code):
        raise SyntaxError("a name that is kept for fields")
    scanner = _Scanner(code)
    return MaskedCode(scanner.read_code(in_field=False), scanner.fields)


def unmask_fields(code: str, fields: list[str]) -> str:
    return _FIELD_NAME.sub(lambda name: f"({unmask_fields(fields[int(name[1])], fields)})", code)


class _Scanner:
    """Each method reads on from the position, and returns what it has read with the fields masked."""

    def __init__(self, code: str) -> None:
        self.fields: list[str] = []
        self._code = code
        self._position = 0

    def read_code(self, *, in_field: bool) -> str:
        """Read to the end of the code, or of a field's expression."""
        text = ""
        depth = 0
        while token := _IN_CODE.search(self._code, self._position):
            if in_field and depth == 0 and token[0] in ("}", ":", "!"):
                return text + self._take_up_to(token.start())
            text += self._take_up_to(token.end())
            if token["quote"]:
                text += self._read_string(token["quote"], (token["prefix"] or "").lower())
            elif token[0] in ("(", "[", "{"):
                depth += 1
            elif token[0] in (")", "]", "}"):
                depth -= 1
        return text + self._take_up_to(len(self._code))

    def _read_string(self, quote: str, prefix: str) -> str:
        text = ""
        while token := _IN_STRING.search(self._code, self._position):
            if self._code.startswith(quote, token.start()):
                return text + self._take_up_to(token.start() + len(quote))
            text += self._take_up_to(token.end())
            names_a_letter = text.endswith("\\N{") and "r" not in prefix
            if token[0] == "{" and prefix in ("f", "fr", "rf") and not names_a_letter:
                text += self._read_field()
        raise SyntaxError("a string does not end")

    def _read_field(self) -> str:
        text = self.read_code(in_field=True)
        if not text.rstrip().endswith("="):  # which shows the expression itself
            self.fields.append(text)
            text = f"_carrel_field_{len(self.fields) - 1}_"
        while token := _IN_FORMAT.search(self._code, self._position):
            text += self._take_up_to(token.end())
            if token[0] == "}":
                return text
            text += self._read_field()
        raise SyntaxError("a field does not end")

    def _take_up_to(self, end: int) -> str:
        text = self._code[self._position : end]
        self._position = end
        return text
