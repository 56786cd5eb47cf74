"""Small helpers for Word's XML. They go by local names, which are the same in its transitional and strict forms."""

import io
from collections.abc import Iterator
from xml.etree.ElementTree import Element, iterparse

from carrel.documents.formats.shared.package import OfficePart, name_of
from carrel.documents.formats.shared.symbols import in_font
from carrel.documents.refusals import UnreadableError


def body_of(main: OfficePart) -> Iterator[Element]:
    """Yield the body's children one at a time, since the tree of a long document is many times its size."""
    ancestors: list[Element] = []
    for event, element in iterparse(io.BytesIO(main.data()), ("start", "end")):
        if event == "start":
            if not ancestors and name_of(element) != "document":
                raise UnreadableError("damaged")
            ancestors.append(element)
            continue
        ancestors.pop()
        if len(ancestors) == 2:  # the document and its body
            yield element
            ancestors[-1].remove(element)


def child(element: Element | None, *path: str) -> Element | None:
    """Find the first element down that path of names. It is several times as fast as `find` with wildcards."""
    for name in path:
        if element is None:
            break
        ending = "}" + name
        for candidate in element:
            if candidate.tag.endswith(ending):
                element = candidate
                break
        else:
            return None
    return element


def descendants(element: Element, name: str) -> Iterator[Element]:
    return element.iterfind(".//{*}" + name)


def attribute(element: Element | None, name: str = "val") -> str:
    """Return an attribute, whatever its namespace. Empty if it or the element is missing."""
    if element is not None:
        for key, found in element.items():
            if key.rpartition("}")[2] == name:
                return found
    return ""


def value(element: Element | None, *path: str) -> str:
    """Return the `val` of the element down that path, which is where Word keeps most settings."""
    return attribute(child(element, *path))


def is_on(switch: Element | None) -> bool:
    """Whether a switch such as `<w:strike/>` is on. It is by being there, unless its value says otherwise."""
    return switch is not None and attribute(switch) not in ("0", "false", "off")


def number(text: str, default: int = 0) -> int:
    """Parse a whole number of a sensible size, or else return `default`."""
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 10 else default


def symbol_text(symbol: Element) -> str:
    """Return the character that a `sym` element shows, which it gives as a font and a hexadecimal code."""
    char = chr(int(attribute(symbol, "char") or "20", 16))
    return in_font(char, attribute(symbol, "font"))
