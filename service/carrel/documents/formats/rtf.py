"""Reads Rich Text with the library anydoc, after rewriting what the library would pass over.

Hidden, raised and deleted text become italic, bold and struck, which `AnydocWriter` marks as what they were.
Headers, footers and comments become footnotes with a label, and list numbers become marked text.
"""

import re
from collections.abc import Callable

from carrel.documents.formats.shared import anydoc_blocks
from carrel.documents.text_writer import TextWriter
from carrel.text import charsets, encodings

# An escaped backslash is matched too, so that the letters after it are not taken for a control word.
_CONTROL_WORD = re.compile(
    rb"\\(?:\\|bin(?P<raw_length>\d+) ?|(?:\*\s*\\(?=annotation))?"
    rb"(?P<word>a?[bi]|v|super|nosupersub|deleted|(?:head|foot)er[lrf]?|annotation|ls|pn)"
    rb"(?![a-zA-Z])(?P<value>-?\d*) ?)"
)
_LIST_NUMBER = re.compile(rb"\{\\(?:listtext|pntext)(?![a-z])((?:[^{}]|\{[^{}]*\})*+)\}")
_LIST_WORDS = (b"ls", b"pn")
_STAND_IN_STYLES = {b"v": b"i", b"super": b"b", b"deleted": b"strike"}
_NOTE_LABELS = {b"head": b"Header", b"foot": b"Footer", b"anno": b"Comment"}  # by a word's first four letters
_OTHER_REPLACEMENTS = {b"nosupersub": rb"\b0 ", b"pn": rb"\unknown "}
_NOTHING = rb"\outl0 "  # changes nothing, but ends the control word before it


def read(data: bytes, out: TextWriter, rewrite: Callable[[list[str]], list[str]] | None = None) -> None:
    """`rewrite` is given all the lines of the body, and returns what to write for them."""
    data = charsets.without_bom(data).lstrip()
    if not data.startswith(b"{\\rtf") and not encodings.is_binary(data):  # a text that was only named so
        out.line(out.decode(data).rstrip())
        return
    if _is_cut_short(data):
        out.gap("the file is cut short")
    if b"FORMCHECKBOX" in data or b"FORMDROPDOWN" in data:
        out.gap("what is chosen in its check boxes and drop-down lists was not read")
    if b"\\objdata" in data:
        out.gap("an embedded object was not read")
    document = anydoc_blocks.parse(_relabel(data), "rtf")
    if rewrite:
        writer = anydoc_blocks.AnydocWriter(document, out, relabelled=True)
        lines = writer.body_lines()
        if (rewritten := rewrite(lines)) != lines:
            writer.write_all(body=rewritten)
            return
    anydoc_blocks.AnydocWriter(document, out, relabelled=True).write_all()


def _is_cut_short(data: bytes) -> bool:
    bare = data.replace(b"\\\\", b"")
    opened = bare.count(b"{") - bare.count(rb"\{")
    closed = bare.count(b"}") - bare.count(rb"\}")
    is_open = opened > closed and rb"\bin" not in bare  # raw bytes may be braces
    return is_open or not data.rstrip(b"\0\x1a\r\n\t ").endswith(b"}")


def _relabel(data: bytes) -> bytes:
    """Rewrite the control words, as the module's docstring says."""
    # Most programs store each list number as it is shown, which beats having the library count.
    mark = _unicode_escape(anydoc_blocks.NUMBER_MARK)
    data, stored_numbers = _LIST_NUMBER.subn(lambda found: b"{%s%s%s}" % (mark, found[1], mark), data)
    pieces = []
    offset = 0
    while found := _CONTROL_WORD.search(data, offset):
        end = found.end() + int(found["raw_length"] or 0)
        word = found["word"]
        if not word or (word in _LIST_WORDS and not stored_numbers):
            pieces.append(data[offset:end])
        else:
            pieces.append(data[offset : found.start()] + _replacement(word, found["value"]))
        offset = end
    return b"".join(pieces) + data[offset:]


def _replacement(word: bytes, value: bytes) -> bytes:
    if label := _NOTE_LABELS.get(word[:4]):
        return rb"\footnote\plain " + label + _unicode_escape(anydoc_blocks.LABEL_END)
    if word in _STAND_IN_STYLES:
        return b"\\%s%s " % (_STAND_IN_STYLES[word], value)
    return _OTHER_REPLACEMENTS.get(word, _NOTHING)


def _unicode_escape(character: str) -> bytes:
    """Write a character above U+7FFF as RTF does: as a signed number of 16 bits."""
    return rb"{\uc0\u%d }" % (ord(character) - 0x10000)
