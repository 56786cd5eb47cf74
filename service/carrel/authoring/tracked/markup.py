"""Small helpers for Word's XML as lxml holds it, and the error for an edit that cannot be made."""

import re
from collections.abc import Iterator
from copy import deepcopy

from lxml import etree

from carrel.errors import CarrelError

Node = etree._Element

_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_REVISION_MARKS = ("ins", "del", "moveTo", "moveFrom", "cellIns", "cellDel", "cellMerge")


def refusal(cause: str, hint: str) -> CarrelError:
    return CarrelError("invalid_argument", f"{cause} Nothing was changed.", hint)


def name_of(node: Node | None) -> str:
    """An element's name without its namespace. Empty for None."""
    return "" if node is None else str(node.tag).rpartition("}")[2]


def find(node: Node | None, *path: str) -> Node | None:
    """The first element down that path of names."""
    return None if node is None else node.find("/".join("{*}" + name for name in path))


def attribute(node: Node | None, name: str = "val") -> str:
    """An attribute in the element's own namespace. Empty if either is missing."""
    return "" if node is None else node.get(qualified(node, name), "")


def qualified(node: Node, name: str) -> str:
    """A name in the namespace of `node`, which differs between Word's transitional and strict forms."""
    return etree.QName(etree.QName(node).namespace, name).text


def make(kin: Node, name: str, /, **attributes: str) -> Node:
    """A new element in the namespace of `kin`."""
    values = {qualified(kin, key): value for key, value in attributes.items()}
    return kin.makeelement(qualified(kin, name), values, nsmap={kin.prefix: etree.QName(kin).namespace or ""})


def parent_of(node: Node) -> Node:
    parent = node.getparent()
    assert parent is not None
    return parent


def ancestors(node: Node, *names: str) -> Iterator[Node]:
    """The enclosing elements of those names, from the innermost."""
    return node.iterancestors(*("{*}" + name for name in names))


def remove(node: Node | None) -> None:
    if node is not None:
        parent_of(node).remove(node)


def set_text(node: Node, text: str) -> None:
    node.text = text
    node.set(_SPACE, "preserve")


def make_run(kin: Node, text: str, properties: Node | None = None) -> Node:
    """A new run. Its line feeds are line breaks."""
    run = make(kin, "r")
    if properties is not None and len(properties):
        run.append(deepcopy(properties))
    for piece in filter(None, re.split("([\t\n])", text)):
        node = make(kin, {"\t": "tab", "\n": "br"}.get(piece, "t"))
        if name_of(node) == "t":
            set_text(node, piece)
        run.append(node)
    return run


def copy_properties(properties: Node | None, *without: str) -> Node | None:
    """A copy of an `rPr`, a `pPr` or the like for something new, and so without its tracked changes."""
    if properties is None:
        return None
    copy = deepcopy(properties)
    for node in list(copy.iterdescendants()):
        name = name_of(node)
        if name in without or name in _REVISION_MARKS or name.endswith("Change"):
            remove(node)
    return copy


def format_of(node: Node) -> str:
    """A text that is the same for the children of runs that are formatted alike."""
    return repr([(each.tag, each.items()) for each in parent_of(node).iterfind("{*}rPr/*")])


def is_removed(node: Node) -> bool:
    """Whether a tracked change has deleted it already."""
    return next(ancestors(node, "del", "moveFrom"), None) is not None
