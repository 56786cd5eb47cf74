"""Reads a document of Word 97 to 2003, whose format is specified in [MS-DOC].

The library anydoc gives the body, with its list numbers, tables and footnotes. It knows no hidden, raised or
deleted text, so these are first relabelled as italic, bold and struck, in a copy of the file. Headers, footers,
comments and text boxes, which Word calls *stories*, are read here.

The file has two streams: `main` holds the header and the text, and `table` the indexes into it.
"""

import io
import re
import struct
from collections.abc import Iterator
from itertools import pairwise

import olefile

from carrel.documents.formats.shared import anydoc_blocks, text_marks
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter

# Offsets in the header of the main stream. The last four each locate an index in the table stream.
_VERSION = 0x02
_FLAGS = 0x0A
_STORY_LENGTHS = 0x4C
_STYLES = 0xA2
_CHARACTER_PAGES = 0xFA
_PARAGRAPH_PAGES = 0x102
_PIECES = 0x1A2

_WORD_97_VERSION = 0xC0
_ENCRYPTED_FLAG = 0x100
_SECOND_TABLE_FLAG = 0x200
_ONE_BYTE_TEXT_FLAG = 1 << 30
_PAGE_BYTES = 512
_PAGE_NUMBER_MASK = 0x3FFFFF
_CHARACTER_ENTRY_BYTES = 1
_PARAGRAPH_ENTRY_BYTES = 13
_PARAGRAPH_STYLE = 1
_CHARACTER_STYLE = 2

_MARGIN = "Header or footer"
_STORY_LABELS = (None, None, _MARGIN, None, "Comment", None, "Text box", "Text box")
"""In the order in which the stories are stored. Those without a label are not read here."""

# The codes of formatting properties.
_BOLD = b"\x35\x08"
_ITALIC = b"\x36\x08"
_STRUCK = b"\x37\x08"
_OUTLINED = b"\x38\x08"  # has no effect on the text
_HIDDEN = b"\x3c\x08"
_RAISED_OR_LOWERED = b"\x48\x2a"
_DELETED = b"\x00\x08"
_STRUCK_TWICE = b"\x53\x2a"
_IN_TABLE = b"\x16\x24"
_IN_LIST = b"\x0b\x46"
_RELABELLED = {
    _BOLD: _OUTLINED,
    _ITALIC: _OUTLINED,
    _HIDDEN: _ITALIC,
    _RAISED_OR_LOWERED: _BOLD,
    _DELETED: _STRUCK,
    _STRUCK_TWICE: _STRUCK,
}
_VALUE_BYTES = (1, 1, 2, 4, 2, 2, None, 3)
"""The length of a property's value, by the top three bits of its code. None: its first byte says it."""

_FIELD_CODE = re.compile("\x13[^\x13\x14\x15]*[\x14\x15]")
_CONTROL_CHARACTER = re.compile("[\0-\x08\x0e-\x1f]")


def read(data: bytes, out: TextWriter) -> None:
    copy = io.BytesIO(data)
    file = olefile.OleFileIO(copy, write_mode=True)
    main = bytearray(file.openstream("WordDocument").read())
    flags = _uint16(main, _FLAGS)
    if flags & _ENCRYPTED_FLAG:
        raise UnreadableError("encrypted")
    if _uint16(main, _VERSION) < _WORD_97_VERSION:
        raise UnreadableError("unknown")
    table_name = "1Table" if flags & _SECOND_TABLE_FLAG else "0Table"
    table = bytearray(file.openstream(table_name).read())

    _relabel_text(main, table)
    _relabel_styles(main, table)
    file.write_stream("WordDocument", bytes(main))
    file.write_stream(table_name, bytes(table))
    document = anydoc_blocks.parse(copy.getvalue(), "doc")
    anydoc_blocks.AnydocWriter(document, out, relabelled=True).write_all()

    text = _all_text(main, table)
    _write_stories(main, text, out)
    if any(path[0] == "ObjectPool" for path in file.listdir()):
        out.gap("an embedded object was not read")
    if _has_list_in_table(main, table):
        out.gap("the numbers or bullets of lists within tables were not read")
    if re.search("FORMCHECKBOX|FORMDROPDOWN", text.decode("utf-16-le", "replace")):
        out.gap("what is chosen in its check boxes and drop-down lists was not read")


def _uint16(stream: bytearray, offset: int) -> int:
    return int(struct.unpack_from("<H", stream, offset)[0])


def _uint32(stream: bytearray, offset: int) -> int:
    return int(struct.unpack_from("<I", stream, offset)[0])


def _properties(stream: bytearray, offset: int, end: int) -> Iterator[tuple[int, bytes]]:
    """Yield the offset and the code of each property in a list. Its value follows the code's two bytes."""
    while offset + 2 < end:
        code = bytes(stream[offset : offset + 2])
        yield offset, code
        value_bytes = _VALUE_BYTES[code[1] >> 5] or 1 + stream[offset + 2]
        offset += 2 + value_bytes


def _property_lists(main: bytearray, table: bytearray, index: int, entry_bytes: int) -> Iterator[int]:
    """Yield where each list of properties starts, in the pages of the main stream that `index` leads to."""
    start, length = struct.unpack_from("<II", main, index)
    # The index has one text position more than it has pages, and then the pages' numbers. Each takes 4 bytes.
    page_count = max(0, (length - 4) // 8)
    for number in struct.unpack_from(f"<{page_count}I", table, start + length - 4 * page_count):
        page = (number & _PAGE_NUMBER_MASK) * _PAGE_BYTES
        run_count = main[page + _PAGE_BYTES - 1]
        entries = page + 4 * (run_count + 1)
        # An entry's first byte is its list's offset in the page, in pairs of bytes, or 0 if it has no list.
        offsets = main[entries : entries + run_count * entry_bytes : entry_bytes]
        yield from {page + 2 * offset for offset in offsets if offset}


def _has_list_in_table(main: bytearray, table: bytearray) -> bool:
    for start in _property_lists(main, table, _PARAGRAPH_PAGES, _PARAGRAPH_ENTRY_BYTES):
        # The length counts pairs of bytes, and is in the second byte if the first is 0. The style comes next.
        if main[start]:
            style = start + 1
            end = style + 2 * main[start] - 1
        else:
            style = start + 2
            end = style + 2 * main[start + 1]
        switched_on = {code for offset, code in _properties(main, style + 2, end) if main[offset + 2]}
        if _IN_TABLE in switched_on and _IN_LIST in switched_on:
            return True
    return False


def _relabel(stream: bytearray, start: int, end: int) -> None:
    """Replace the codes in one list of properties by their stand-ins."""
    for offset, code in _properties(stream, start, end):
        is_lowered = code == _RAISED_OR_LOWERED and stream[offset + 2] != 1
        stream[offset : offset + 2] = _OUTLINED if is_lowered else _RELABELLED.get(code, code)


def _relabel_text(main: bytearray, table: bytearray) -> None:
    for start in _property_lists(main, table, _CHARACTER_PAGES, _CHARACTER_ENTRY_BYTES):
        length = main[start]
        _relabel(main, start + 1, start + 1 + length)


def _relabel_styles(main: bytearray, table: bytearray) -> None:
    offset = _uint32(main, _STYLES)
    header_bytes, style_count, fixed_bytes = struct.unpack_from("<HHH", table, offset)
    offset += 2 + header_bytes
    for _ in range(style_count):
        start = offset + 2
        end = start + _uint16(table, offset)
        if end > start:
            _relabel_style(table, start, end, fixed_bytes)
        offset = end


def _relabel_style(table: bytearray, start: int, end: int, fixed_bytes: int) -> None:
    """A style has fixed fields, its name, a paragraph style's own properties, then those of its characters."""
    kind = table[start + 2] & 0x0F
    if kind not in (_PARAGRAPH_STYLE, _CHARACTER_STYLE):
        return
    name = start + fixed_bytes
    offset = name + 4 + 2 * _uint16(table, name)
    if kind == _PARAGRAPH_STYLE:
        padded_length = (_uint16(table, offset) + 1) // 2 * 2
        offset += 2 + padded_length
    if offset + 2 <= end:
        _relabel(table, offset + 2, min(end, offset + 2 + _uint16(table, offset)))


def _all_text(main: bytearray, table: bytearray) -> bytes:
    """Return all stories, one after the other, in UTF-16, since their lengths count its units."""
    offset = _uint32(main, _PIECES)
    while table[offset] == 1:  # lists of properties come before the table of pieces
        offset += 3 + _uint16(table, offset + 1)
    # That table has the text position at which each piece starts and the last ends, then 8 bytes for each.
    piece_count = (_uint32(table, offset + 1) - 4) // 12
    positions = struct.unpack_from(f"<{piece_count + 1}I", table, offset + 5)
    descriptors = offset + 5 + 4 * len(positions)
    pieces = []
    for index, (first, end) in enumerate(pairwise(positions)):
        length = end - first
        start = _uint32(table, descriptors + 8 * index + 2)
        if start & _ONE_BYTE_TEXT_FLAG:
            start = (start - _ONE_BYTE_TEXT_FLAG) // 2
            pieces.append(main[start : start + length].decode("cp1252", "replace").encode("utf-16-le"))
        else:
            pieces.append(bytes(main[start : start + 2 * length]))
    return b"".join(pieces)


def _write_stories(main: bytearray, text: bytes, out: TextWriter) -> None:
    lengths = struct.unpack_from("<8I", main, _STORY_LENGTHS)
    start = 0
    for label, length in zip(_STORY_LABELS, lengths, strict=True):
        end = start + 2 * length
        if label:
            lines = _story_lines(text[start:end].decode("utf-16-le", "replace"))
            if label == _MARGIN:
                lines = [line for line in dict.fromkeys(lines) if not text_marks.is_page_number(line)]
            for line in filter(None, lines):
                out.line(f"[{label}] {line}")
        start = end


def _story_lines(story: str) -> list[str]:
    story = _FIELD_CODE.sub("", story)
    story = _FIELD_CODE.sub("", story)  # again, for a field that had another within it
    story = story.replace("\x1e", "-").replace("\x07", " | ")  # a hyphen that does not break; a cell's end
    story = _CONTROL_CHARACTER.sub("", story)
    return [text_marks.one_line(line) for line in story.split("\r")]
