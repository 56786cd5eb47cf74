"""A document of Word 97 to 2003 ([MS-DOC]).

The library gives the body, with its list numbers, tables and footnotes. The other stories are read here.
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

# Places in the header of the main stream.
_VERSION, _FLAGS, _STORY_LENGTHS = 0x02, 0x0A, 0x4C
_STYLES, _CHARACTER_PAGES, _PARAGRAPH_PAGES, _PIECES = 0xA2, 0xFA, 0x102, 0x1A2
_WORD_97, _ENCRYPTED, _SECOND_TABLE, _NARROW = 0xC0, 0x100, 0x200, 1 << 30
_MARGIN = "Header or footer"
_STORIES = (None, None, _MARGIN, None, "Comment", None, "Text box", "Text box")
_PAGE = 512
# The library knows no hidden, raised or deleted text, so these become italic, bold and struck.
_BOLD, _ITALIC, _STRUCK, _OUTLINED = b"\x35\x08", b"\x36\x08", b"\x37\x08", b"\x38\x08"
_HIDDEN, _SCRIPT, _DELETED, _STRUCK_TWICE = b"\x3c\x08", b"\x48\x2a", b"\x00\x08", b"\x53\x2a"
_RELABELLED = {_BOLD: _OUTLINED, _ITALIC: _OUTLINED, _HIDDEN: _ITALIC, _SCRIPT: _BOLD}
_RELABELLED |= {_DELETED: _STRUCK, _STRUCK_TWICE: _STRUCK}
_IN_TABLE, _IN_LIST = b"\x16\x24", b"\x0b\x46"
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, None, 3)
_FIELD_CODE = re.compile("\x13[^\x13\x14\x15]*[\x14\x15]")


def read(data: bytes, out: TextWriter) -> None:
    copy = io.BytesIO(data)
    file = olefile.OleFileIO(copy, write_mode=True)
    main = bytearray(file.openstream("WordDocument").read())
    version, flags = (struct.unpack_from("<H", main, at)[0] for at in (_VERSION, _FLAGS))
    if flags & _ENCRYPTED:
        raise UnreadableError("encrypted")
    if version < _WORD_97:
        raise UnreadableError("unknown")
    table_name = "1Table" if flags & _SECOND_TABLE else "0Table"
    table = bytearray(file.openstream(table_name).read())
    _relabel_text(main, table)
    _relabel_styles(main, table)
    file.write_stream("WordDocument", bytes(main))
    file.write_stream(table_name, bytes(table))
    anydoc_blocks.Writer(anydoc_blocks.parse(copy.getvalue(), "doc"), out, relabelled=True).write_all()
    text = _text(main, table)
    _write_stories(main, text, out)
    if any(path[0] == "ObjectPool" for path in file.listdir()):
        out.gap("an embedded object was not read")
    if _has_list_in_table(main, table):
        out.gap("the numbers or bullets of lists within tables were not read")
    if re.search("FORMCHECKBOX|FORMDROPDOWN", text.decode("utf-16-le", "replace")):
        out.gap("what is chosen in its check boxes and drop-down lists was not read")


def _span(main: bytearray, at: int) -> tuple[int, int]:
    start, length = struct.unpack_from("<II", main, at)
    return start, start + length


def _properties(stream: bytearray, at: int, end: int) -> Iterator[tuple[int, bytes]]:
    """The place and the code of each in a list. A code's top bits say how long its value is."""
    while at + 2 < end:
        code = bytes(stream[at : at + 2])
        yield at, code
        at += 2 + (_OPERAND_BYTES[code[1] >> 5] or 1 + stream[at + 2])


def _property_lists(main: bytearray, table: bytearray, index: int, step: int) -> Iterator[int]:
    """Where each starts, in the pages that `index` leads to. A page's entries are `step` bytes long."""
    start, end = _span(main, index)
    count = max(0, (end - start - 4) // 8)
    for number in struct.unpack_from(f"<{count}I", table, end - 4 * count):
        page = (number & 0x3FFFFF) * _PAGE
        runs = main[page + _PAGE - 1]
        entries = page + 4 * (runs + 1)
        yield from {page + 2 * offset for offset in main[entries : entries + runs * step : step] if offset}


def _has_list_in_table(main: bytearray, table: bytearray) -> bool:
    for start in _property_lists(main, table, _PARAGRAPH_PAGES, 13):
        # The length counts pairs of bytes, and is in the second byte if the first is 0. The style comes next.
        first, size = (start + 1, 2 * main[start] - 1) if main[start] else (start + 2, 2 * main[start + 1])
        if {_IN_TABLE, _IN_LIST} <= {
            code for at, code in _properties(main, first + 2, first + size) if main[at + 2]
        }:
            return True
    return False


def _relabel(stream: bytearray, start: int, end: int) -> None:
    for at, code in _properties(stream, start, end):
        is_lowered = code == _SCRIPT and stream[at + 2] != 1
        stream[at : at + 2] = _OUTLINED if is_lowered else _RELABELLED.get(code, code)


def _relabel_text(main: bytearray, table: bytearray) -> None:
    for at in _property_lists(main, table, _CHARACTER_PAGES, 1):
        _relabel(main, at + 1, at + 1 + main[at])


def _relabel_styles(main: bytearray, table: bytearray) -> None:
    at, _ = _span(main, _STYLES)
    header, count, fixed = struct.unpack_from("<HHH", table, at)
    at += 2 + header
    for _ in range(count):
        start = at + 2
        at = start + struct.unpack_from("<H", table, at)[0]
        kind = table[start + 2] & 15 if at > start else 0
        if kind in (1, 2):
            # After the name come a paragraph style's own properties, then those of its characters.
            place = start + fixed + 4 + 2 * struct.unpack_from("<H", table, start + fixed)[0]
            if kind == 1:
                place += 2 + (struct.unpack_from("<H", table, place)[0] + 1) // 2 * 2
            if place + 2 <= at:
                _relabel(table, place + 2, min(at, place + 2 + struct.unpack_from("<H", table, place)[0]))


def _text(main: bytearray, table: bytearray) -> bytes:
    """All stories, one after the other, in UTF-16, since their lengths count its units."""
    at, _ = _span(main, _PIECES)
    while table[at] == 1:
        at += 3 + struct.unpack_from("<H", table, at + 1)[0]
    count = (struct.unpack_from("<I", table, at + 1)[0] - 4) // 12
    bounds = struct.unpack_from(f"<{count + 1}I", table, at + 5)
    pieces = []
    for rank, (first, past) in enumerate(pairwise(bounds)):
        (place,) = struct.unpack_from("<I", table, at + 5 + 4 * len(bounds) + 8 * rank + 2)
        if place & _NARROW:
            place = (place - _NARROW) // 2
            pieces.append(main[place : place + past - first].decode("cp1252", "replace").encode("utf-16-le"))
        else:
            pieces.append(bytes(main[place : place + 2 * (past - first)]))
    return b"".join(pieces)


def _write_stories(main: bytearray, text: bytes, out: TextWriter) -> None:
    at = 0
    for label, length in zip(_STORIES, struct.unpack_from("<8I", main, _STORY_LENGTHS), strict=True):
        story = text[at : at + 2 * length].decode("utf-16-le", "replace") if label else ""
        at += 2 * length
        story = _FIELD_CODE.sub("", _FIELD_CODE.sub("", story)).replace("\x1e", "-").replace("\x07", " | ")
        lines = [text_marks.one_line(line) for line in re.sub("[\0-\x08\x0e-\x1f]", "", story).split("\r")]
        if label == _MARGIN:
            lines = [line for line in dict.fromkeys(lines) if not text_marks.is_page_number(line)]
        for line in filter(None, lines):
            out.line(f"[{label}] {line}")
