"""Finds what encloses a piece of text: links, fields and content controls, and says which may not be edited.

Word fills a field's result in anew, and a content control from the data that it is bound to. An edit there would be
lost, and so is refused.
"""

from dataclasses import dataclass, field

from carrel.authoring.tracked.markup import Node, ancestors, attribute, find, name_of, refusal

_TYPED_INTO = ("HYPERLINK", "FORMTEXT")
_LISTS_OF_CONTENTS = ("TOC", "INDEX", "TOA")


@dataclass(eq=False)
class Field:
    """A field. It is one `fldSimple`, or else lies between two `fldChar` elements."""

    first: Node
    last: Node | None = None
    instruction: str = ""
    members: list[Node] = field(default_factory=list)
    """The children of its runs."""

    @property
    def name(self) -> str:
        return self.instruction.strip().partition(" ")[0].upper()

    @property
    def is_computed(self) -> bool:
        return self.name not in _TYPED_INTO

    @property
    def repeats_the_text(self) -> bool:
        return self.name in _LISTS_OF_CONTENTS


class Fields:
    """The fields of a document's parts."""

    def __init__(self, roots: list[Node]) -> None:
        self._around: dict[Node, list[Field]] = {}
        for root in roots:
            if next(root.iter("{*}fldChar", "{*}fldSimple"), None) is not None:
                self._scan(root, [])

    def around(self, node: Node | None) -> list[Field]:
        """The fields that a run's child is in, from the outermost. One that never ends is none."""
        return (
            [each for each in self._around.get(node, ()) if each.last is not None] if node is not None else []
        )

    def computing(self, node: Node | None) -> Field | None:
        """The outermost field around it whose result Word works out."""
        return next((each for each in self.around(node) if each.is_computed), None)

    def _scan(self, parent: Node, open_fields: list[Field]) -> None:
        is_run = name_of(parent) == "r"
        for node in parent:
            name = name_of(node)
            if name == "fldSimple":
                self._scan(node, [*open_fields, Field(node, node, attribute(node, "instr"))])
            elif is_run and name != "rPr":
                self._scan_child_of_run(node, open_fields)
            elif not name.endswith("Pr") and name != "Fallback":
                self._scan(node, open_fields)

    def _scan_child_of_run(self, node: Node, open_fields: list[Field]) -> None:
        step = attribute(node, "fldCharType")
        if step == "begin":
            open_fields.append(Field(node))
        if open_fields:
            self._around[node] = list(open_fields)
            for each in open_fields:
                each.members.append(node)
            if name_of(node) == "instrText":
                open_fields[-1].instruction += node.text or ""
            elif step == "end":
                open_fields.pop().last = node
        self._scan(node, [])  # a text box has fields of its own


def computed_result(computing: Field) -> Exception:
    return refusal(
        f"That text is the result of a field ({computing.name[:20]}), which Word would fill in anew.",
        "Change what the field refers to. Or delete all of its text, and then add your own beside it.",
    )


def why_closed(control: Node) -> str:
    """Say why nobody may type into a content control. Empty if one may."""
    properties = find(control, "sdtPr")
    if attribute(find(properties, "lock")) in ("contentLocked", "sdtContentLocked"):
        return "is locked"
    if find(properties, "dataBinding") is not None:
        return "Word fills from the document's data"
    if any(find(properties, kind) is not None for kind in ("checkbox", "dropDownList")):
        return "offers only a choice"
    return ""


def check_controls(node: Node) -> None:
    """Refuse to change anything within a content control that is closed to typing."""
    for control in ancestors(node, "sdt"):
        if reason := why_closed(control):
            raise refusal(
                f"That text is in a content control that {reason}.",
                "Leave it to a person with Word, and say so in a `comment`.",
            )
