"""Builds WordprocessingML. Text goes in only as an element's text or an attribute's value, so it is always escaped."""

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
    qualified = {f"{{{_MAIN}}}{key}": str(value) for key, value in attributes.items()}
    return etree.SubElement(parent, f"{{{_MAIN}}}{name}", qualified)


def add_text(run: Element, text: str) -> None:
    element = add(run, "t")
    element.text = text
    element.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")


def twips(points: float) -> int:
    """A length in Word's unit."""
    return round(points * _TWIPS_PER_POINT)
