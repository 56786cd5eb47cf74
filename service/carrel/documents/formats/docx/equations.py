"""Word's equations on one line, as one would type them: `(a+b)/2`, `x^2`, `√(y)`."""

import re
from collections.abc import Callable
from xml.etree.ElementTree import Element

from carrel.documents.formats.docx.elements import attribute, child, value
from carrel.documents.formats.shared.package import name_of
from carrel.documents.formats.shared.symbols import in_font

_ONE_TERM = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d]+|\S?|\([^()]*\)")
_UNSEEN = ("Pr", "del", "moveFrom")


def linear(element: Element | None) -> str:
    if element is None:
        return ""
    name = name_of(element)
    if name == "t":
        return element.text or ""
    if name == "sym":
        return in_font(chr(int(attribute(element, "char") or "20", 16)), attribute(element, "font"))
    if name.endswith(_UNSEEN):
        return ""
    if name in _LAYOUTS:
        return _LAYOUTS[name](element)
    text = before = ""
    for each in element:
        if piece := linear(each):
            # Two and a half must not read as 21/2, nor x squared times y as x^2y.
            apart = before in _OPEN_ENDED or name_of(each) in ("f", "func")
            text += " " * (apart and _is_operand(text[-1:], ")") and _is_operand(piece[0], "(")) + piece
            before = name_of(each)
    return text


def _is_operand(char: str, bracket: str) -> bool:
    return char.isalnum() or char == bracket


def _term(element: Element, name: str, sign: str = "") -> str:
    """That argument, in brackets unless it is one term, after `sign`. Nothing if it is empty."""
    text = linear(child(element, name)).strip()
    return text and sign + (text if _ONE_TERM.fullmatch(text) else f"({text})")


def _sign(element: Element, name: str, default: str) -> str:
    found = child(element, name_of(element) + "Pr", name)
    return default if found is None else attribute(found)


def _all(element: Element, name: str, between: str) -> str:
    return between.join(linear(each) for each in element if name_of(each) == name)


def _scripts(element: Element) -> str:
    return _term(element, "sub", "_") + _term(element, "sup", "^")


def _fraction(element: Element) -> str:
    bar = "¦" if value(element, "fPr", "type") == "noBar" else "/"
    return _term(element, "num") + bar + _term(element, "den")


def _root(element: Element) -> str:
    degree = linear(child(element, "deg"))
    return f"{f'root[{degree}]' if degree else '√'}({linear(child(element, 'e'))})"


def _brackets(element: Element) -> str:
    inside = _all(element, "e", _sign(element, "sepChr", "|"))
    return _sign(element, "begChr", "(") + inside + _sign(element, "endChr", ")")


_LAYOUTS: dict[str, Callable[[Element], str]] = {
    **dict.fromkeys(("sSub", "sSup", "sSubSup"), lambda each: _term(each, "e") + _scripts(each)),
    "sPre": lambda each: f"{_scripts(each)} {_term(each, 'e')}",
    "f": _fraction,
    "rad": _root,
    "d": _brackets,
    "nary": lambda each: f"{_sign(each, 'chr', '∫')}{_scripts(each)} {linear(child(each, 'e'))}",
    "func": lambda each: f"{linear(child(each, 'fName'))} {_term(each, 'e')}",
    "limLow": lambda each: _term(each, "e") + _term(each, "lim", "_"),
    "limUpp": lambda each: _term(each, "e") + _term(each, "lim", "^"),
    "acc": lambda each: _term(each, "e") + _sign(each, "chr", "\u0302"),
    "bar": lambda each: _term(each, "e") + ("\u0305" if value(each, "barPr", "pos") == "top" else "\u0332"),
    "m": lambda each: f"[{_all(each, 'mr', '; ')}]",
    "mr": lambda each: _all(each, "e", ", "),
    "eqArr": lambda each: _all(each, "e", "; "),
    "oMathPara": lambda each: _all(each, "oMath", "; "),
}
_OPEN_ENDED = {"f", "sSub", "sSup", "sSubSup", "func", "limLow", "limUpp"}
