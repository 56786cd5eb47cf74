"""Defines a new automatic list in a Word file, which counts apart from all the others."""

from lxml import etree

from carrel.authoring.tracked.markup import Node, attribute, find, make, qualified
from carrel.authoring.tracked.word_file import WordFile

INDENT = 720
"""Of each depth, in twentieths of a point."""


def new_list(file: WordFile, start: int | None, delimiter: str, depth: int) -> str:
    """Add a list that counts from `start`, or has bullets. Returns its id."""
    root = file.root_of("numbering")
    if root is None:
        body = file.body()
        root = etree.Element(qualified(body, "numbering"), nsmap={"w": etree.QName(body).namespace or ""})
        file.add_part("numbering", root)
    file.touch(root)
    abstract_id = _free_id(root, "abstractNum", "abstractNumId")
    list_id = _free_id(root, "num", "numId")

    level = make(root, "lvl", ilvl=str(depth))
    level.append(make(root, "start", val=str(1 if start is None else start)))
    level.append(make(root, "numFmt", val="bullet" if start is None else "decimal"))
    level.append(make(root, "lvlText", val="•" if start is None else f"%{depth + 1}{delimiter}"))
    level.append(make(root, "pPr"))
    level[-1].append(make(root, "ind", left=str((depth + 1) * INDENT), hanging=str(INDENT // 2)))
    abstract = make(root, "abstractNum", abstractNumId=abstract_id)
    abstract.append(level)
    definition = make(root, "num", numId=list_id)
    definition.append(make(root, "abstractNumId", val=abstract_id))

    end = len(root) if find(root, "numIdMacAtCleanup") is None else len(root) - 1
    root.insert(end, definition)
    root.findall("{*}num")[0].addprevious(abstract)
    return list_id


def _free_id(root: Node, name: str, id_name: str) -> str:
    taken = [attribute(node, id_name) for node in root.iterfind("{*}" + name)]
    return str(max((int(each) for each in taken if each.isdecimal()), default=0) + 1)
