"""Gives the text of an old presentation its layout: tables as rows, and boxes in reading order.

anydoc gives a slide's paragraphs in the order of the file, and a table's cells as more paragraphs. The records of
[MS-PPT] say where each shape is. A slide's shapes are told among the paragraphs by their text.
"""

import struct
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from typing import NamedTuple

import anydoc

from carrel.documents.formats.shared import text_marks
from carrel.documents.formats.shared.anydoc_blocks import AnydocWriter
from carrel.documents.formats.slides.reading_order import Box, in_reading_order
from carrel.documents.text_writer import TextWriter

_HEADER = struct.Struct("<HHI")
_PROPERTY = struct.Struct("<HI")
# The types of records.
_SLIDE = 0x03EE
_DRAWING = 0x040C
_SHAPE_TREE = 0xF002
_GROUP = 0xF003
_SHAPE = 0xF004
_TEXT_BOX = 0xF00D
_ANCHOR_IN_GROUP = 0xF00F
_ANCHOR = 0xF010
_MORE_PROPERTIES = 0xF122
_TEXT_TYPE = 0x0F9F
_WIDE_TEXT = 0x0FA0
_NARROW_TEXT = 0x0FA8

_IS_TABLE = 0x039F
_TITLE_TYPES = (b"\0", b"\6")


class _Record(NamedTuple):
    type: int
    instance: int
    data: memoryview

    def children(self, *types: int) -> Iterator["_Record"]:
        offset = 0
        while offset + _HEADER.size <= len(self.data):
            options, record_type, length = _HEADER.unpack_from(self.data, offset)
            offset += _HEADER.size
            if record_type in types:
                yield _Record(record_type, options >> 4, self.data[offset : offset + length])
            offset += length


class _Shape(NamedTuple):
    """A text box, a table or another group. The last two have `members`."""

    box: Box | None
    text: str
    """Without white space, in the order of the file."""
    members: list["_Shape"]
    is_table: bool = False


def arrange(
    blocks: list[anydoc.Block], records: bytes, writer: AnydocWriter, out: TextWriter
) -> list[anydoc.Block | str]:
    """Return the blocks in reading order, with a line for each row in place of a table's cells."""
    texts = ["" if block.kind in ("heading", "block_quote") else _block_text(block) for block in blocks]
    whole_text = "".join(texts)
    starts = list(accumulate(map(len, texts), initial=0))
    block_at = {start: index for index, start in enumerate(starts)}  # the last of those that start there
    arranged: list[list[anydoc.Block | str]] = [[block] for block in blocks]
    done: set[int] = set()
    for shapes in _slides(records):
        text = "".join(shape.text for shape in shapes)
        offset = whole_text.find(text)
        while offset >= 0 and (offset in done or not _ends_with_blocks(shapes, offset, block_at)):
            offset = whole_text.find(text, offset + 1)
        if offset < 0:
            if any(shape.is_table for shape in shapes):
                out.gap("a table's cells were not told apart")
            continue
        done.add(offset)
        first = block_at[offset]
        end = bisect_left(starts, offset + len(text))
        titles = [block for block in blocks[first:end] if block.kind == "heading"]
        paragraphs = [block for block in reversed(blocks[first:end]) if block.kind != "heading"]
        arranged[first:end] = [[] for _ in range(first, end)]
        arranged[first] = [*titles, *_lay_out(shapes, paragraphs, writer)]
    return [each for run in arranged for each in run]


def _ends_with_blocks(shapes: list[_Shape], offset: int, block_at: dict[int, int]) -> bool:
    """Whether every shape's text starts and ends where a block does, if the first starts at `offset`."""
    for shape in shapes:
        if offset not in block_at or not _ends_with_blocks(shape.members, offset, block_at):
            return False
        offset += len(shape.text)
    return not shapes or offset in block_at


def _lay_out(
    shapes: list[_Shape], paragraphs: list[anydoc.Block], writer: AnydocWriter
) -> list[anydoc.Block | str]:
    """Give each shape its blocks, off the end of `paragraphs`, and sort them."""
    contents: list[tuple[Box | None, list[anydoc.Block | str]]] = []
    for shape in shapes:
        if shape.is_table:
            cells = [
                (cell.box, writer.as_one_line(_take(cell, paragraphs))) for cell in shape.members if cell.box
            ]
            contents.append((shape.box, [*_rows(cells)]))
        elif shape.members:
            contents.append((shape.box, _lay_out(shape.members, paragraphs, writer)))
        elif shape.text:
            contents.append((shape.box, [*_take(shape, paragraphs)]))
    return [each for _, content in in_reading_order(contents, lambda pair: pair[0]) for each in content]


def _take(shape: _Shape, paragraphs: list[anydoc.Block]) -> list[anydoc.Block]:
    taken = []
    length = 0
    while length < len(shape.text):
        taken.append(paragraphs.pop())
        length += len(_block_text(taken[-1]))
    return taken


def _rows(cells: list[tuple[Box, str]]) -> Iterator[str]:
    """A table's rows. Its borders are shapes too, with no width or no height."""
    texts = {(box.top, box.left): text for box, text in cells if text or (box.width and box.height)}
    columns = sorted({left for _, left in texts})
    for top in sorted({top for top, _ in texts}):
        yield text_marks.row(texts.get((top, left), "") for left in columns)


def _slides(records: bytes) -> Iterator[list[_Shape]]:
    """The shapes of each slide that has text beside its title."""
    for slide in _Record(0, 0, memoryview(records)).children(_SLIDE):
        shapes = []
        for drawing in slide.children(_DRAWING):
            roots = [root for tree in drawing.children(_SHAPE_TREE) for root in tree.children(_GROUP)]
            shapes += [shape for root in roots for shape in _group(root).members]
        if any(shape.text for shape in shapes):
            yield shapes


def _group(record: _Record) -> _Shape:
    """A group's first shape stands for the group itself."""
    own, *others = list(record.children(_GROUP, _SHAPE)) or [record]
    members = [_group(other) if other.type == _GROUP else _text_box(other) for other in others]
    text = "".join(member.text for member in members)
    is_table = _is_table(own) and all(member.box and not member.members for member in members)
    return _Shape(_box(own) if text else None, text, members, is_table)


def _is_table(shape: _Record) -> bool:
    for record in shape.children(_MORE_PROPERTIES):
        count = min(record.instance, len(record.data) // _PROPERTY.size)
        properties = dict(_PROPERTY.iter_unpack(record.data[: count * _PROPERTY.size]))
        if properties.get(_IS_TABLE, 0) & 1:
            return True
    return False


def _text_box(shape: _Record) -> _Shape:
    text = ""
    for box in shape.children(_TEXT_BOX):
        if any(bytes(atom.data[:1]) in _TITLE_TYPES for atom in box.children(_TEXT_TYPE)):
            continue
        for atom in box.children(_WIDE_TEXT, _NARROW_TEXT):
            text += str(atom.data, "utf-16-le" if atom.type == _WIDE_TEXT else "latin-1", "replace")
    return _Shape(_box(shape), _visible(text), [])


def _box(shape: _Record) -> Box | None:
    for anchor in shape.children(_ANCHOR, _ANCHOR_IN_GROUP):
        if len(anchor.data) == 8:
            top, left, right, bottom = struct.unpack("<4h", anchor.data)
        elif len(anchor.data) == 16 and anchor.type == _ANCHOR:
            top, left, right, bottom = struct.unpack("<4i", anchor.data)
        elif len(anchor.data) == 16:
            left, top, right, bottom = struct.unpack("<4i", anchor.data)
        else:
            continue
        return Box(left, top, right - left, bottom - top)
    return None


def _block_text(block: anydoc.Block) -> str:
    inner = [inner for item in block.list.items for inner in item.blocks] if block.list else block.blocks
    if inner:
        return "".join(map(_block_text, inner))
    return _visible(_inline_text(block.content))


def _inline_text(inlines: list[anydoc.Inline] | None) -> str:
    return "".join(inline.text or _inline_text(inline.content) for inline in inlines or ())


def _visible(text: str) -> str:
    return "".join(char for char in text if char.isprintable() and not char.isspace())
