"""Reading XML by local names, which are the same in the transitional and the strict namespace."""

import io
from collections.abc import Iterator
from xml.etree.ElementTree import Element, iterparse

from carrel.documents.formats.shared.package import Part, name_of
from carrel.documents.refusals import UnreadableError


def body_of(main: Part) -> Iterator[Element]:
    """Its children one at a time, since the tree of a long document is many times its size."""
    above: list[Element] = []
    for event, element in iterparse(io.BytesIO(main.data()), ("start", "end")):
        if event == "start":
            if not above and name_of(element) != "document":
                raise UnreadableError("damaged")
            above.append(element)
            continue
        above.pop()
        if len(above) == 2:
            yield element
            above[-1].remove(element)


def child(element: Element | None, *path: str) -> Element | None:
    """The first element down that path of names. It is several times as fast as `find` with wildcards."""
    for name in path:
        if element is None:
            break
        ending = "}" + name
        for each in element:
            if each.tag.endswith(ending):
                element = each
                break
        else:
            return None
    return element


def descendants(element: Element, name: str) -> Iterator[Element]:
    return element.iterfind(".//{*}" + name)


def attribute(element: Element | None, name: str = "val") -> str:
    if element is not None:
        for key, found in element.items():
            if key.rpartition("}")[2] == name:
                return found
    return ""


def value(element: Element | None, *path: str) -> str:
    return attribute(child(element, *path))


def is_on(switch: Element | None) -> bool:
    """A switch is on by being there, unless its value says otherwise."""
    return switch is not None and attribute(switch) not in ("0", "false", "off")


def number(text: str, default: int = 0) -> int:
    return int(text) if text.removeprefix("-").isdecimal() and len(text) < 10 else default
