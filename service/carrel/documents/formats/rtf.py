"""Rich Text. What the library would pass over is first rewritten as something that it keeps."""

import re

from carrel.documents.formats.shared import anydoc_blocks
from carrel.documents.text_writer import TextWriter
from carrel.text import encodings

# An escaped backslash is matched too, so that the letters after it are not taken for a control word.
_WORD = re.compile(
    rb"\\(?:\\|bin(?P<raw>\d+) ?|(?:\*\s*\\(?=annotation))?"
    rb"(?P<word>a?[bi]|v|super|nosupersub|deleted|(?:head|foot)er[lrf]?|annotation|ls|pn)"
    rb"(?![a-zA-Z])(?P<value>-?\d*) ?)"
)
_LIST_NUMBER = re.compile(rb"\{\\(?:listtext|pntext)(?![a-z])((?:[^{}]|\{[^{}]*\})*+)\}")
_STYLES = {b"v": b"i", b"super": b"b", b"deleted": b"strike"}
_NOTES = {b"head": b"Header", b"foot": b"Footer", b"anno": b"Comment"}
_NOTHING = rb"\outl0 "  # changes nothing, but ends the control word before it


def read(data: bytes, out: TextWriter) -> None:
    if encoding := encodings.by_bom(data):
        data = encoding.show(data[len(encoding.bom) :]).encode()
    data = data.lstrip()
    if not data.startswith(b"{\\rtf") and not encodings.is_binary(data):  # a text that was only named so
        out.line(out.decode(data).rstrip())
        return
    if _is_cut_short(data):
        out.gap("the file is cut short")
    if b"FORMCHECKBOX" in data or b"FORMDROPDOWN" in data:
        out.gap("what is chosen in its check boxes and drop-down lists was not read")
    if b"\\objdata" in data:
        out.gap("an embedded object was not read")
    anydoc_blocks.Writer(anydoc_blocks.parse(_relabelled(data), "rtf"), out, relabelled=True).write_all()


def _is_cut_short(data: bytes) -> bool:
    bare = data.replace(b"\\\\", b"")
    depth = bare.count(b"{") - bare.count(rb"\{") - bare.count(b"}") + bare.count(rb"\}")
    is_open = depth > 0 and rb"\bin" not in bare  # raw bytes may be braces
    return is_open or not data.rstrip(b"\0\x1a\r\n\t ").endswith(b"}")


def _relabelled(data: bytes) -> bytes:
    # Most programs store each list number as it is shown, which beats having the library count.
    mark = _character(anydoc_blocks.NUMBER_MARK)
    data, has_numbers = _LIST_NUMBER.subn(lambda found: b"{%s%s%s}" % (mark, found[1], mark), data)
    pieces, at = [], 0
    while found := _WORD.search(data, at):
        end = found.end() + int(found["raw"] or 0)
        is_kept = not found["word"] or (found["word"] in (b"ls", b"pn") and not has_numbers)
        pieces.append(data[at:end] if is_kept else data[at : found.start()] + _replacement(found))
        at = end
    return b"".join(pieces) + data[at:]


def _replacement(found: re.Match[bytes]) -> bytes:
    word = found["word"]
    if label := _NOTES.get(word[:4]):
        return rb"\footnote\plain " + label + _character(anydoc_blocks.LABEL_END)
    if word in _STYLES:
        return b"\\%s%s " % (_STYLES[word], found["value"])
    return {b"nosupersub": rb"\b0 ", b"pn": rb"\unknown "}.get(word, _NOTHING)


def _character(character: str) -> bytes:
    return rb"{\uc0\u%d }" % (ord(character) - 65536)
