"""Writes Word's equations on one line, as one would type them: `(a+b)/2`, `x^2`, `√(y)`.

`equation_text` walks the tree. `_LAYOUTS`, at the end, has a function for each construct, such as a fraction.
"""

import re
from collections.abc import Callable
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.elements import attribute, child, symbol_text, value
from carrel.documents.formats.shared.package import name_of

_ONE_TERM = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d]+|\S?|\([^()]*\)")
_SKIPPED_ENDINGS = ("Pr", "del", "moveFrom")


def equation_text(element: Element | None) -> str:
    """Return the text of an equation, or of any element within one."""
    if element is None:
        return ""
    name = name_of(element)
    if name == "t":
        return element.text or ""
    if name == "sym":
        return symbol_text(element)
    if name.endswith(_SKIPPED_ENDINGS):
        return ""
    if name in _LAYOUTS:
        return _LAYOUTS[name](element)
    return _sequence(element)


def _sequence(element: Element) -> str:
    """Join an element's children. Two and a half must not read as 21/2, nor x squared times y as x^2y."""
    text = ""
    previous_name = ""
    for inner in element:
        piece = equation_text(inner)
        if not piece:
            continue
        may_run_together = previous_name in _OPEN_ENDED or name_of(inner) in ("f", "func")
        if may_run_together and _is_operand(text[-1:], ")") and _is_operand(piece[0], "("):
            text += " "
        text += piece
        previous_name = name_of(inner)
    return text


def _is_operand(char: str, bracket: str) -> bool:
    return char.isalnum() or char == bracket


def _term(element: Element, name: str, sign: str = "") -> str:
    """Return the argument `name` after `sign`, in brackets unless it is one term. Empty if it is empty."""
    text = equation_text(child(element, name)).strip()
    if not text:
        return ""
    return sign + text if _ONE_TERM.fullmatch(text) else f"{sign}({text})"


def _symbol_setting(element: Element, name: str, default: str) -> str:
    """Return a character that a construct's properties choose, such as its opening bracket."""
    found = child(element, name_of(element) + "Pr", name)
    return default if found is None else attribute(found)


def _joined(element: Element, name: str, between: str) -> str:
    return between.join(equation_text(inner) for inner in element if name_of(inner) == name)


def _scripts(element: Element) -> str:
    return _term(element, "sub", "_") + _term(element, "sup", "^")


def _fraction(element: Element) -> str:
    bar = "¦" if value(element, "fPr", "type") == "noBar" else "/"
    return _term(element, "num") + bar + _term(element, "den")


def _root(element: Element) -> str:
    degree = equation_text(child(element, "deg"))
    sign = f"root[{degree}]" if degree else "√"
    return f"{sign}({equation_text(child(element, 'e'))})"


def _brackets(element: Element) -> str:
    inside = _joined(element, "e", _symbol_setting(element, "sepChr", "|"))
    return _symbol_setting(element, "begChr", "(") + inside + _symbol_setting(element, "endChr", ")")


def _sum_or_integral(element: Element) -> str:
    sign = _symbol_setting(element, "chr", "∫")
    return f"{sign}{_scripts(element)} {equation_text(child(element, 'e'))}"


def _bar(element: Element) -> str:
    is_above = value(element, "barPr", "pos") == "top"
    return _term(element, "e") + ("\u0305" if is_above else "\u0332")


_LAYOUTS: dict[str, Callable[[Element], str]] = {
    **dict.fromkeys(("sSub", "sSup", "sSubSup"), lambda element: _term(element, "e") + _scripts(element)),
    "sPre": lambda element: f"{_scripts(element)} {_term(element, 'e')}",
    "f": _fraction,
    "rad": _root,
    "d": _brackets,
    "nary": _sum_or_integral,
    "func": lambda element: f"{equation_text(child(element, 'fName'))} {_term(element, 'e')}",
    "limLow": lambda element: _term(element, "e") + _term(element, "lim", "_"),
    "limUpp": lambda element: _term(element, "e") + _term(element, "lim", "^"),
    "acc": lambda element: _term(element, "e") + _symbol_setting(element, "chr", "\u0302"),
    "bar": _bar,
    "m": lambda element: f"[{_joined(element, 'mr', '; ')}]",
    "mr": lambda element: _joined(element, "e", ", "),
    "eqArr": lambda element: _joined(element, "e", "; "),
    "oMathPara": lambda element: _joined(element, "oMath", "; "),
}
_OPEN_ENDED = {"f", "sSub", "sSup", "sSubSup", "func", "limLow", "limUpp"}
"""The constructs whose text does not end in a bracket of its own."""
