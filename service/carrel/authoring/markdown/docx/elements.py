"""Builds and reads WordprocessingML. Text goes in only as an element's text or an attribute, so it is escaped."""

from typing import TypeAlias

from lxml import etree

Element: TypeAlias = etree._Element

_MAIN = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
RELATIONSHIPS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_TWIPS_PER_POINT = 20


def root(name: str) -> Element:
    return etree.Element(f"{{{_MAIN}}}{name}", nsmap={"w": _MAIN, "r": RELATIONSHIPS})


def add(parent: Element, name: str, /, **attributes: object) -> Element:
    """Add a child, and return it. Word insists on the order of children that its schema gives."""
    qualified = {f"{{{_MAIN}}}{key}": str(given) for key, given in attributes.items()}
    return etree.SubElement(parent, f"{{{_MAIN}}}{name}", qualified)


def add_text(run: Element, text: str) -> None:
    element = add(run, "t")
    element.text = text
    element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


def find(element: Element, path: str) -> Element | None:
    """The first element down a path of names, such as `pPr/pStyle`."""
    return element.find(path, {"": _MAIN})


def find_all(element: Element, path: str) -> list[Element]:
    return element.findall(path, {"": _MAIN})


def value(element: Element | None, path: str = ".", *, name: str = "val") -> str:
    """An attribute of the element down that path. Empty if either is missing."""
    found = None if element is None else find(element, path)
    return "" if found is None else found.get(f"{{{_MAIN}}}{name}", "")


def points(twips: str) -> float:
    return int(twips) / _TWIPS_PER_POINT


def twips(points: float) -> int:
    """A length in Word's unit."""
    return round(points * _TWIPS_PER_POINT)
