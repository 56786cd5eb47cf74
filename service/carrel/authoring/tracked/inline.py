"""Inserts and deletes text within paragraphs. The hard part is where new text goes, and whose formatting it takes."""

from collections import Counter
from itertools import groupby

from carrel.authoring.tracked.characters import Char, Paragraph
from carrel.authoring.tracked.fields import Field, Fields, check_controls, computed_result, why_closed
from carrel.authoring.tracked.markup import (
    Node,
    ancestors,
    attribute,
    copy_properties,
    find,
    format_of,
    is_removed,
    make,
    name_of,
    parent_of,
    refusal,
    remove,
)
from carrel.authoring.tracked.revisions import Revisions
from carrel.authoring.tracked.steps import Replacement

Enclosure = Node | Field
"""A link, a content control or a field."""

_MARKED_FORMATS = ("strike", "dstrike", "vanish", "vertAlign", "position")


class InlineEditor:
    """Carries out `Replacement`s. All insertions come before any deletion, while their neighbours still stand."""

    def __init__(self, revisions: Revisions, fields: Fields) -> None:
        self._revisions = revisions
        self._fields = fields

    def insert(self, step: Replacement) -> list[Node]:
        """Add a step's text. Returns the new elements."""
        if not step.text:
            return []
        inside = self._enclosures_for(step)
        properties = self._format_for(step, inside)
        cursor = self._cursor_for(step, inside)
        self._revisions.touch(cursor)
        check_controls(cursor)
        _end_placeholder(cursor)
        self._revisions.leave_insertions(cursor)
        lines = [step.text] if _has_line_breaks(step.paragraph) else step.text.split("\n")
        added = []
        for number, line in enumerate(lines):
            if number:
                self._revisions.split_paragraph(cursor)
            if line:
                added.append(self._revisions.new_run(cursor, line, properties))
                cursor.addprevious(added[-1])
        remove(cursor)
        return added

    def nodes_of(self, chars: list[Char]) -> list[Node]:
        """The children of runs that hold just these characters."""
        nodes = []
        for node, group in groupby((char for char in chars if char.node is not None), lambda char: char.node):
            own = list(group)
            assert node is not None
            self._revisions.touch(node)
            if own[0].kind == "text":
                nodes += self._revisions.pieces_between(node, own[0].start, own[-1].end)
            else:
                nodes.append(node)
        return nodes

    def nodes_to_delete(self, step: Replacement) -> list[Node]:
        """What a step deletes: its characters, and each field whose whole result they are."""
        nodes = self.nodes_of(step.deleted)
        for node in nodes:
            check_controls(node)
            _end_placeholder(node)
        computing = dict.fromkeys(self._fields.computing(char.node) for char in step.deleted)
        for field in filter(None, computing):
            self._check_whole(field, step)
            nodes += self.nodes_of_field(field)
        return nodes

    def nodes_of_field(self, field: Field) -> list[Node]:
        nodes = list(field.members)
        within = dict.fromkeys(inner for member in field.members for inner in self._fields.around(member))
        for each in within:
            is_inside = set(each.members) <= set(field.members)
            if is_inside and name_of(each.first) == "fldSimple" and each.first.getparent() is not None:
                nodes += self._revisions.spell_out(each.first)
        return nodes

    def delete_breaks(self, step: Replacement) -> None:
        for char in step.deleted:
            if char.kind == "end" and char.paragraph:
                paragraph = char.paragraph.elements[-1]
                following = next(paragraph.itersiblings("{*}p", "{*}tbl", "{*}sdt"), None)
                in_between = next(paragraph.iter("{*}txbxContent", "{*}sectPr"), None)
                if name_of(following) != "p" or in_between is not None:
                    raise refusal(
                        "Those paragraphs cannot be joined: a cell, a text box or a section ends between them.",
                        "Edit each on its own.",
                    )
                self._revisions.delete_break(paragraph)

    def _check_whole(self, field: Field, step: Replacement) -> None:
        """Refuse to change a field's result. It may only go altogether, and not just to be typed over."""
        own = [char for char in step.paragraph.chars if field in self._fields.around(char.node)]
        deleted = {(char.node, char.start) for char in step.deleted}
        holders = {next(ancestors(member, "p"), None) for member in field.members}
        goes_whole = len(holders) == 1 and all((char.node, char.start) in deleted for char in own)
        has_other_words = any(
            char.text.strip() and field not in self._fields.around(char.node) for char in step.deleted
        )
        if not goes_whole or (step.text.strip() and not has_other_words):
            raise computed_result(field)

    def _enclosures_of(self, char: Char | None) -> list[Enclosure]:
        if char is None or char.node is None:
            return []
        found: list[Enclosure] = [*self._fields.around(char.node)]
        for outer in ancestors(char.node, "p", "hyperlink", "sdt"):
            if name_of(outer) == "p":
                break
            found.append(outer)
        return found

    def _enclosures_for(self, step: Replacement) -> list[Enclosure]:
        """What the new text goes into: whatever holds all that it replaces, or else both its neighbours."""
        replaced = [char for char in step.deleted if char.node is not None]
        if replaced:
            around = [self._enclosures_of(char) for char in replaced]
            return [each for each in around[0] if all(each in others for others in around)]
        after = self._enclosures_of(_first_stored(step.after))
        inside = []
        for each in self._enclosures_of(_first_stored(step.before)):
            if each in after or (_is_for_typing(each) and "\n" not in step.text):
                inside.append(each)
        for each in inside:
            if isinstance(each, Field) and each.is_computed:
                raise computed_result(each)
        return inside

    def _cursor_for(self, step: Replacement, inside: list[Enclosure]) -> Node:
        """Put an empty element where the new text goes."""
        paragraph = step.paragraph.elements[-1]
        cursor = make(paragraph, "cursor")
        # Replaced text may end amid a link that the new text stays out of.
        level = [char for char in step.deleted if self._enclosures_of(char) == inside]
        before = _first_stored([*level[::-1], *step.deleted, *step.before])
        neighbour = before or _first_stored(step.after)
        if neighbour is None:
            paragraph.append(cursor)
            return cursor
        node = neighbour.node
        assert node is not None
        if neighbour.kind == "text" and before:
            node = self._revisions.pieces_between(node, 0, neighbour.end)[-1]
        elif neighbour.kind == "text":
            node = self._revisions.piece_from(node, neighbour.start)
        edges = [self._revisions.own_run(node)]
        for each in self._enclosures_of(neighbour):
            if each not in inside:
                edges.append(self._edge_of(each, at_end=before is not None))
        in_order = [node for node in next(ancestors(edges[0], "p")).iter() if node in edges]
        outermost = [edge for edge in in_order if not any(outer in edges for outer in edge.iterancestors())]
        if before:
            outermost[-1].addnext(cursor)
        else:
            outermost[0].addprevious(cursor)
        return cursor

    def _edge_of(self, enclosure: Enclosure, *, at_end: bool) -> Node:
        if not isinstance(enclosure, Field):
            return enclosure
        edge = enclosure.last if at_end else enclosure.first
        assert edge is not None
        if name_of(edge) == "fldSimple":
            return edge
        if enclosure.is_computed and len({next(ancestors(each, "p")) for each in enclosure.members}) > 1:
            raise computed_result(enclosure)
        return self._revisions.own_run(edge)

    def _format_for(self, step: Replacement, inside: list[Enclosure]) -> Node | None:
        """The formatting of the text that is replaced, or else that of the plainer neighbour."""

        def models_among(chars: list[Char]) -> list[Char]:
            return [char for char in chars if char.kind == "text" and self._enclosures_of(char) == inside]

        for control in inside:
            if not isinstance(control, Field) and find(control, "sdtPr", "showingPlcHdr") is not None:
                return copy_properties(find(control, "sdtPr", "rPr"))
        if replaced := models_among(step.deleted):
            loses_marks = any(char.kind == "style" for char in step.deleted)
            words = [char for char in replaced if char.text.strip()] or replaced
            without = (*_MARKED_FORMATS, "rStyle") if loses_marks else ()
            return copy_properties(_run_properties(words[0]), *without)
        before = models_among(step.before[:1])
        if before and before[0].text.isalnum() and step.text[0].isalnum():
            return copy_properties(_run_properties(before[0]))
        if neighbours := before + models_among(step.after[:1]):
            plainest = min(neighbours, key=lambda char: _count_properties(_run_properties(char)))
            side = step.before if plainest in before else step.after
            is_outside_marks = plainest.text.isspace() and _leads_to_a_mark(side)
            dropped = _MARKED_FORMATS if is_outside_marks else ("vertAlign", "position")
            return copy_properties(_run_properties(plainest), *dropped)
        return usual_format(step.paragraph)


def usual_format(paragraph: Paragraph) -> Node | None:
    """The formatting that most of a paragraph's text has, links aside, or else that of its break."""
    nodes = [
        node
        for element in paragraph.elements
        for node in element.xpath("*/*[local-name() = 't'] | *[local-name() = 'ins']/*/*[local-name() = 't']")
        if not is_removed(node)
    ]
    if not nodes:
        return copy_properties(find(paragraph.elements[-1], "pPr", "rPr"), *_MARKED_FORMATS)
    lengths: Counter[str] = Counter()
    for node in nodes:
        lengths[format_of(node)] += len(node.text or "")
    commonest = max(nodes, key=lambda node: lengths[format_of(node)])
    return copy_properties(find(parent_of(commonest), "rPr"), *_MARKED_FORMATS)


def _first_stored(chars: list[Char]) -> Char | None:
    return next((char for char in chars if char.node is not None), None)


def _leads_to_a_mark(chars: list[Char]) -> bool:
    """Whether only spaces come before a mark. Those at the edge of hidden text are shown outside its marks."""
    return next((char.kind for char in chars if char.kind != "text" or char.text.strip()), None) == "style"


def _run_properties(char: Char) -> Node | None:
    assert char.node is not None
    return find(parent_of(char.node), "rPr")


def _count_properties(properties: Node | None) -> int:
    return 0 if properties is None else len(properties)


def _is_for_typing(enclosure: Enclosure) -> bool:
    """Whether it is a blank in a form, so that text added at its end belongs in it."""
    if isinstance(enclosure, Field):
        return enclosure.name == "FORMTEXT"
    is_filled_in = find(enclosure, "sdtPr", "showingPlcHdr") is None
    return name_of(enclosure) == "sdt" and is_filled_in and not why_closed(enclosure)


def _has_line_breaks(paragraph: Paragraph) -> bool:
    """Whether its lines end in breaks, as an address's do. A new line in it is then one more of those."""
    breaks = [char.node for char in paragraph.chars if char.kind == "sign" and char.text == "\n"]
    return any(attribute(node, "type") not in ("page", "column") for node in breaks)


def _end_placeholder(node: Node) -> None:
    """A content control that is typed into no longer shows its prompt."""
    remove(find(next(ancestors(node, "sdt"), None), "sdtPr", "showingPlcHdr"))
