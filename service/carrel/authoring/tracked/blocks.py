"""Adds and removes whole paragraphs and the rows of tables."""

from lxml import etree

from carrel.authoring.tracked.characters import Paragraph
from carrel.authoring.tracked.fields import Fields, check_controls, computed_result
from carrel.authoring.tracked.inline import usual_format
from carrel.authoring.tracked.lines import NewLine
from carrel.authoring.tracked.markup import (
    Node,
    ancestors,
    attribute,
    copy_properties,
    find,
    make,
    name_of,
    refusal,
    remove,
)
from carrel.authoring.tracked.revisions import Revisions, contents_of
from carrel.authoring.tracked.steps import Addition, Removal
from carrel.authoring.tracked.view import View

_BLOCKS = ("{*}p", "{*}tbl", "{*}sdt")
_NOT_INHERITED = ("sectPr", "pageBreakBefore", "framePr")
_NEARBY_PARAGRAPHS = 30


class BlockEditor:
    """Carries out `Addition`s and `Removal`s."""

    def __init__(self, view: View, revisions: Revisions, fields: Fields) -> None:
        self._view = view
        self._revisions = revisions
        self._fields = fields
        self._by_element = {element: each for each in view.paragraphs for element in each.elements}

    def add(self, step: Addition) -> list[Node]:
        """Add a step's lines. Returns the new runs."""
        neighbour = step.beside.paragraph
        assert neighbour is not None
        row = step.beside.row
        beside = row if row is not None else neighbour.elements[-1 if step.is_after else 0]
        self._revisions.touch(beside)
        check_controls(beside)
        added = []
        for line in step.lines if step.is_after else step.lines[::-1]:
            if line.is_row != (name_of(beside) == "tr"):
                beside = _table_at_its_edge(beside, is_after=step.is_after)
            block = self._new_row(line, beside) if line.is_row else self._new_paragraph(line, neighbour)
            if step.is_after:
                beside.addnext(block)
            else:
                beside.addprevious(block)
            if not line.is_row:
                self._mark_new_break(block)
            added.append(block)
            beside = block
        return [run for block in (added if step.is_after else added[::-1]) for run in block.iter("{*}r")]

    def nodes_to_delete(self, step: Removal) -> list[Node]:
        """The children of all runs in a paragraph or a row that is to go."""
        blocks = step.paragraph.elements if step.row is None else [step.row]
        nodes = [node for block in blocks for node in contents_of(block)]
        for block in blocks:
            self._revisions.touch(block)
            if next(block.iter("{*}oMath", "{*}txbxContent"), None) is not None:
                raise refusal(
                    "That paragraph or row holds an equation or a text box, which an edit cannot delete.",
                    "Delete only its words.",
                )
        for node in [*blocks, *nodes]:
            check_controls(node)
        doomed = set(nodes)
        for field in dict.fromkeys(field for node in nodes for field in self._fields.around(node)):
            if not doomed.issuperset(field.members):
                raise computed_result(field)
        for simple in [node for block in blocks for node in block.iter("{*}fldSimple")]:
            nodes += self._revisions.spell_out(simple)
        return nodes

    def remove(self, step: Removal) -> None:
        """Remove a paragraph or a row whose content has been deleted."""
        if step.row is not None:
            self._remove_row(step.row)
            return
        *earlier, last = step.paragraph.elements
        for paragraph in earlier:
            if find(paragraph, "pPr", "rPr", "del") is None:
                self._revisions.delete_break(paragraph)
        if find(last, "pPr", "sectPr") is None:  # else the section's layout would go with it
            self._remove_paragraph(last)

    def _remove_paragraph(self, paragraph: Node) -> None:
        following = next(paragraph.itersiblings(*_BLOCKS), None)
        previous = _previous_standing(paragraph)
        is_for_good = not self._revisions.is_tracked or self._revisions.is_own(
            find(paragraph, "pPr", "rPr", "ins")
        )
        if name_of(following) == "p":
            self._revisions.delete_break(paragraph)
        elif is_for_good and previous is not None and name_of(previous) == "p":
            previous.extend([node for node in paragraph if name_of(node) != "pPr"])  # bookmarks and comments
            remove(paragraph)
        elif following is None and previous is not None and _is_formatted_alike(previous, paragraph):
            self._revisions.delete_break(previous)  # the last break of a cell or a document cannot go
        elif not is_for_good:
            self._revisions.mark_break(paragraph, "del")
        elif following is not None and previous is None and all(name_of(node) == "pPr" for node in paragraph):
            remove(paragraph)

    def _new_paragraph(self, line: NewLine, neighbour: Paragraph) -> Node:
        model = line.numbered_like or self._body_text_near(neighbour)
        return self._paragraph_like(model, line.text, neighbour.elements[-1])

    def _paragraph_like(self, model: Paragraph | None, text: str, kin: Node) -> Node:
        paragraph = make(kin, "p")
        properties = copy_properties(find(model.elements[-1], "pPr"), *_NOT_INHERITED) if model else None
        if properties is not None:
            paragraph.append(properties)
        if text:
            paragraph.append(self._revisions.new_run(kin, text, usual_format(model) if model else None))
        return paragraph

    def _body_text_near(self, neighbour: Paragraph) -> Paragraph | None:
        """The nearest paragraph with text that is no heading and has no number, in the same place."""
        start = max(neighbour.index - _NEARBY_PARAGRAPHS, 0)
        nearby = self._view.paragraphs[start : neighbour.index + _NEARBY_PARAGRAPHS]
        in_cell = neighbour.shown.in_cell
        for each in sorted(nearby, key=lambda each: (abs(each.index - neighbour.index), -each.index)):
            if not each.elements or not each.text or each.shown.label or self._view.is_heading(each):
                continue
            is_sibling = each.elements[-1].getparent() is neighbour.elements[-1].getparent()
            if not each.shown.in_cell and (is_sibling or in_cell):
                return each
        return None

    def _mark_new_break(self, paragraph: Node) -> None:
        """Mark a new paragraph's break. The last break of a document or a note cannot be taken back, so there the
        one before it counts as new."""
        previous = next(paragraph.itersiblings(*_BLOCKS, preceding=True), None)
        is_last = next(paragraph.itersiblings(*_BLOCKS), None) is None
        has_marks = (
            find(previous, "pPr", "rPr", "ins") is not None or find(previous, "pPr", "rPr", "del") is not None
        )
        if is_last and previous is not None and not has_marks and _is_formatted_alike(previous, paragraph):
            paragraph = previous
        self._revisions.mark_break(paragraph, "ins")

    def _new_row(self, line: NewLine, model: Node) -> Node:
        row = make(model, "tr")
        properties = copy_properties(find(model, "trPr"), "tblHeader", "cnfStyle")
        row.append(make(model, "trPr") if properties is None else properties)
        if self._revisions.is_tracked:
            row[0].append(self._revisions.mark(model, "ins"))
        texts = line.cells()
        column = int(attribute(find(model, "trPr", "gridBefore")) or 0)
        filled = []
        for model_cell in _cells_of(model):
            filled.append(column)
            row.append(self._new_cell("".join(texts[column : column + 1]), model_cell))
            column += max(int(attribute(find(model_cell, "tcPr", "gridSpan")) or 1), 1)
        is_lost = any(text.strip() for place, text in enumerate(texts) if place not in filled)
        if len(texts) != column or is_lost or not line.text.endswith("|"):
            raise refusal(
                f"A new row must have the {column} cells of the row beside it, and no text where those are merged.",
                "Give it as many `|` as that row has.",
            )
        return row

    def _new_cell(self, text: str, model: Node) -> Node:
        cell = make(model, "tc")
        merge = find(model, "tcPr", "vMerge")
        goes_on = merge is not None and text in ("", "[Merged with above]")
        if (
            properties := copy_properties(find(model, "tcPr"), *(() if goes_on else ("vMerge",)))
        ) is not None:
            cell.append(properties)
        if goes_on:
            for node in cell.iter("{*}vMerge"):
                node.attrib.clear()
        like = self._by_element.get(next(model.iter("{*}p"), model))
        label = like.shown.label if like else ""
        paragraph = self._paragraph_like(like, "" if goes_on else text.removeprefix(label), model)
        self._revisions.mark_break(paragraph, "ins")
        cell.append(paragraph)
        return cell

    def _remove_row(self, row: Node) -> None:
        table = next(ancestors(row, "tbl"))
        if any(attribute(node) == "restart" for node in row.iter("{*}vMerge")):
            raise refusal("A cell of that row is merged with those below it.", "Delete only the row's words.")
        if self._revisions.is_tracked and not self._revisions.is_own(find(row, "trPr", "ins")):
            properties = find(row, "trPr")
            if properties is None:
                properties = make(row, "trPr")
                row.insert(0 if find(row, "tblPrEx") is None else 1, properties)
            place = len(properties) - len(properties.findall("{*}trPrChange"))
            properties.insert(place, self._revisions.mark(row, "del"))
            for paragraph in row.iter("{*}p"):
                self._revisions.mark_break(paragraph, "del")
        elif next(row.iter("{*}commentReference"), None) is not None:
            raise refusal(
                "That row has a comment, which would be lost with it.", "Delete only the row's words."
            )
        else:
            remove(row if len(list(table.iter("{*}tr"))) > len(list(row.iter("{*}tr"))) else table)


def _cells_of(row: Node) -> list[Node]:
    return [cell for cell in row.iter("{*}tc") if next(ancestors(cell, "tr")) is row]


def _table_at_its_edge(row: Node, *, is_after: bool) -> Node:
    """The table of a first or a last row, beside which a paragraph may go."""
    if (
        name_of(row) != "tr"
        or next(row.itersiblings("{*}tr", "{*}sdt", preceding=not is_after), None) is not None
    ):
        raise refusal(
            "A table's rows must stay together, with no paragraph between them.",
            "Give a new row right after an old one, as `| a | b |`.",
        )
    return next(ancestors(row, "tbl"))


def _previous_standing(paragraph: Node) -> Node | None:
    """The nearest block before a paragraph whose break is not deleted."""
    earlier = paragraph.itersiblings(*_BLOCKS, preceding=True)
    return next((block for block in earlier if find(block, "pPr", "rPr", "del") is None), None)


def _is_formatted_alike(first: Node, second: Node) -> bool:
    def format_of(paragraph: Node) -> list[bytes]:
        properties = paragraph.iterfind("{*}pPr/*")
        return [
            etree.tostring(node, method="c14n", exclusive=True)
            for node in properties
            if name_of(node) != "rPr"
        ]

    return name_of(first) == "p" and format_of(first) == format_of(second)
