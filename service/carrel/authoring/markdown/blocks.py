"""Turns Markdown's syntax tree into the blocks of `tree.py`. What is within a paragraph is read by `inlines.py`.

Markdown drops some text without a word, such as a footnote that nothing cites, and renumbers lists. A document
that is sent to somebody must not differ so from what was written, so here such text is kept, or refused.
"""

import re
from typing import cast

from markdown_it.rules_block.table import escapedSplit
from markdown_it.tree import SyntaxTreeNode

from carrel.authoring.markdown import tree
from carrel.authoring.markdown.directions import is_right_to_left
from carrel.authoring.markdown.inlines import InlineReader, slug, text_of, writable
from carrel.authoring.markdown.remarks import Remark, Remarks
from carrel.authoring.markdown.syntax import MOST_LEVELS, line_of, syntax_tree, too_deep
from carrel.errors import CarrelError
from carrel.text.task_boxes import with_task_box

_MOST_COLUMNS = 30
_SHORTEST_SIGNATURE_LINE = 8
_COMMENT = re.compile(r"<!--.*?-->", re.DOTALL)
_PAGE_BREAK = re.compile(
    r"<!--\s*(?:page[ -]?break|new[ -]?page)\s*-->|\\(?:newpage|pagebreak)"
    r"|<div [^<>]*break-(?:after|before): ?(?:always|page)[^<>]*>\s*</div>",
    re.IGNORECASE,
)
_ROWS = re.compile(r"\|.*\|(?:\n *\|.*\|)+")


class BlockReader:
    """Reads one text. It also gathers the pictures and the tables, which need more work before they are written."""

    def __init__(self, text: str, remarks: Remarks) -> None:
        self.picture_sources: dict[str, None] = {}
        self.tables: list[tree.Table] = []
        self._remarks = remarks
        self._lines = text.split("\n")
        self._root = syntax_tree(text)
        self.is_right_to_left = is_right_to_left(text_of(self._root))
        self._list_direction: bool | None = None  # all within a list or a quote goes one way
        self._depth = 0
        self._is_in_footnote = False
        self._anchors: dict[str, str] = {}
        self._heading_anchors: dict[SyntaxTreeNode, str] = {}
        self._notes: dict[str, SyntaxTreeNode] = {}
        self._cited: set[str] = set()
        self._linked: set[str] = set()
        self._survey(self._root)

    def read(self) -> list[tree.Block]:
        return self._blocks(self._root)

    def _survey(self, node: SyntaxTreeNode, in_footnote: bool = False) -> None:
        """Find what other places refer to, since it may come before or after them."""
        if node.type == "heading" and not in_footnote:
            self._heading_anchors[node] = f"_Heading{len(self._heading_anchors) + 1}"
            self._anchors.setdefault(slug(text_of(node)), self._heading_anchors[node])
        elif node.type == "footnote_reference":
            self._notes.setdefault(node.meta["label"], node)
            in_footnote = True
        elif node.type == "footnote_ref" and not in_footnote:
            self._cited.add(node.meta["label"])
        elif node.type in ("link", "image"):
            self._linked.add(node.meta.get("label", ""))
        for child in node.children:
            self._survey(child, in_footnote)

    def _blocks(self, parent: SyntaxTreeNode) -> list[tree.Block]:
        return [block for node in parent.children for block in self._blocks_for(node)]

    def _blocks_for(self, node: SyntaxTreeNode) -> list[tree.Block]:
        match node.type:
            case "heading" if node in self._heading_anchors:
                level = int(node.tag.removeprefix("h"))
                return [tree.Heading(level, self._heading_anchors[node], self._paragraph(node))]
            case "bullet_list" | "ordered_list" | "blockquote":
                return [self._nested(node)]
            case "table":
                return [self._table(node)]
            case "fence" | "code_block":
                code = writable(node.content, self._remarks).expandtabs(4)
                return [tree.Code(code.removesuffix("\n").split("\n"))]
            case "hr":
                return [self._rule(node)]
            case "html_block":
                return self._comment(node)
            case "footnote_reference":
                return self._unless_cited(node)
            case "definition":
                return self._unless_linked(node)
        return [self._paragraph_or_break(node)]

    def _paragraph_or_break(self, node: SyntaxTreeNode) -> tree.Block:
        typed = node.children[0].content
        if self._is_page_break(typed):
            return tree.PageBreak()
        if _ROWS.fullmatch(typed):
            self._remarks.add(Remark.BROKEN_TABLE, typed.partition("\n")[0])
        return self._paragraph(node)

    def _paragraph(self, node: SyntaxTreeNode, *, in_table_of: bool | None = None) -> tree.Paragraph:
        """Read a paragraph, a heading or a cell. A cell that has no words takes the direction `in_table_of`."""
        inlines = InlineReader(self._remarks, self._anchors, self._footnote).read(node.children[0])
        for inline in inlines:
            if isinstance(inline, tree.Picture):
                self.picture_sources[inline.source] = None
        if in_table_of is None:
            return tree.Paragraph(inlines, self._direction_of(node))
        return tree.Paragraph(inlines, is_right_to_left(text_of(node), in_table_of))

    def _plain(self, text: str) -> tree.Paragraph:
        text = writable(text, self._remarks)
        return tree.Paragraph([tree.Text(text)], is_right_to_left(text, self.is_right_to_left))

    def _direction_of(self, node: SyntaxTreeNode) -> bool:
        if self._list_direction is not None:
            return self._list_direction
        return is_right_to_left(text_of(node), self.is_right_to_left)

    def _is_page_break(self, typed: str) -> bool:
        return not self._depth and not self._is_in_footnote and bool(_PAGE_BREAK.fullmatch(typed.strip()))

    def _nested(self, node: SyntaxTreeNode) -> tree.Block:
        """Read a list or a quote."""
        if self._depth == MOST_LEVELS:
            raise too_deep(node)
        outer_direction = self._list_direction
        direction = self._list_direction = self._direction_of(node)
        self._depth += 1
        is_quote = node.type == "blockquote"
        block = tree.Quote(self._blocks(node), direction) if is_quote else self._list(node, direction)
        self._depth -= 1
        self._list_direction = outer_direction
        return block

    def _list(self, node: SyntaxTreeNode, direction: bool) -> tree.ItemList:
        items = []
        for number, item in zip(_numbers_of(node), node.children, strict=True):
            first, rest = _first_and_rest(self._blocks(item), direction)
            _show_task_box(first)
            items.append(tree.Item(number, first, rest))
        paragraphs = [child for item in node.children for child in item.children if child.type == "paragraph"]
        is_tight = all(paragraph.hidden for paragraph in paragraphs)
        return tree.ItemList(items, ")" if node.markup == ")" else ".", is_tight, direction)

    def _table(self, node: SyntaxTreeNode) -> tree.Table:
        head, *body = [row for part in node.children for row in part.children]
        if len(head.children) > _MOST_COLUMNS:
            detail = (
                f"The table at line {line_of(node)} has more than {_MOST_COLUMNS} columns, which fit no page."
            )
            raise CarrelError("too_large", detail, "Split it, or write it to a name that ends in .xlsx.")
        for row in body:
            self._check_cell_count(row)
        direction = self._direction_of(node)
        header, *rows = [
            [self._paragraph(cell, in_table_of=direction) for cell in row.children] for row in (head, *body)
        ]
        if rows and not any(cell.inlines for cell in header):
            header = []
        styles = [str(cell.attrs.get("style", "start")) for cell in head.children]
        alignments = [cast(tree.Alignment, style.removeprefix("text-align:")) for style in styles]
        self.tables.append(tree.Table(header, rows, alignments, direction))
        return self.tables[-1]

    def _check_cell_count(self, row: SyntaxTreeNode) -> None:
        typed = self._lines[line_of(row) - 1].lstrip("> \t").removeprefix("|")
        if any(cell.strip() for cell in escapedSplit(typed)[len(row.children) :]):
            raise CarrelError(
                "invalid_argument",
                f"The row at line {line_of(row)} has more cells than its table's header. Nothing was changed.",
                r"Give the header a cell for each column, and write a bar within a cell as \|.",
            )

    def _rule(self, node: SyntaxTreeNode) -> tree.Block:
        if node.markup.startswith("_" * _SHORTEST_SIGNATURE_LINE):
            return self._plain(node.markup)
        return tree.Rule()

    def _comment(self, node: SyntaxTreeNode) -> list[tree.Block]:
        if self._is_page_break(node.content):
            return [tree.PageBreak()]
        if "-->" not in node.content:  # it is never closed, and has taken all that follows
            raise CarrelError(
                "invalid_argument",
                f"The comment at line {line_of(node)} has no end. Nothing was changed.",
                r"End it with -->, or write \<!-- to show it.",
            )
        for comment in _COMMENT.findall(node.content):
            self._remarks.add(Remark.COMMENT, comment)
        rest = _COMMENT.sub("", node.content).strip()
        return [self._plain(rest)] if rest else []

    def _footnote(self, label: str) -> tree.Footnote | None:
        """The note of a label. One that is cited twice is given twice."""
        if self._is_in_footnote or label not in self._notes:
            return None
        outer_direction = self._list_direction
        self._list_direction = None
        self._is_in_footnote = True
        blocks = self._blocks(self._notes[label])
        self._is_in_footnote = False
        self._list_direction = outer_direction
        return tree.Footnote(*_first_and_rest(blocks, self.is_right_to_left))

    def _unless_cited(self, note: SyntaxTreeNode) -> list[tree.Block]:
        label = note.meta["label"]
        if label in self._cited and self._notes[label] is note:
            return []
        self._remarks.add(Remark.UNUSED_FOOTNOTE, f"[^{label}]")
        return [self._as_typed(note)]

    def _unless_linked(self, definition: SyntaxTreeNode) -> list[tree.Block]:
        """A line such as `[Name]: Smith` defines a link's target only if a link uses it."""
        if definition.meta["id"] in self._linked:
            return []
        typed = self._as_typed(definition)
        if definition.meta["url"] in ("#", ""):  # the usual way to write a comment
            self._remarks.add(Remark.COMMENT, tree.words_of(typed))
            return []
        return [typed]

    def _as_typed(self, node: SyntaxTreeNode) -> tree.Paragraph:
        start, end = node.map or (0, 0)
        return self._plain("\n".join(self._lines[start:end]).strip())


def _first_and_rest(blocks: list[tree.Block], direction: bool) -> tuple[tree.Paragraph, list[tree.Block]]:
    """The paragraph that carries an item's or a note's number, which may be an empty one, and what follows."""
    if blocks and isinstance(blocks[0], tree.Paragraph):
        return blocks[0], blocks[1:]
    return tree.Paragraph([], direction), blocks


def _numbers_of(node: SyntaxTreeNode) -> list[int | None]:
    """The numbers of a list's items as they were typed, since people cite them. If all are the same, they count up."""
    if node.type == "bullet_list":
        return [None] * len(node.children)
    typed = [int(item.info) for item in node.children]
    if len(set(typed)) == 1:
        return list(range(typed[0], typed[0] + len(typed)))
    return list(typed)


def _show_task_box(paragraph: tree.Paragraph) -> None:
    first = paragraph.inlines[0] if paragraph.inlines else None
    if isinstance(first, tree.Text):
        first.text = with_task_box(first.text)
