"""Rich Text. What the library would pass over is first rewritten as something that it keeps."""

import re

from carrel.documents.formats.shared import blocks
from carrel.documents.transcript import Transcript
from carrel.text import encodings

# An escaped backslash is matched too, so that the letters after it are not taken for a control word.
_WORD = re.compile(
    rb"\\\\|\\bin(?P<raw>\d+) ?"
    rb"|(?:\\\*\s*)?\\(?P<word>a?[bi]|v|super|nosupersub|deleted|(?:head|foot)er[lrf]?|annotation)"
    rb"(?![a-zA-Z])(?P<value>-?\d*) ?"
)
_ESCAPED = re.compile(rb"\\[\\{}]")
_STYLES = {b"v": b"i", b"super": b"b", b"deleted": b"strike"}
_NOTES = {b"head": b"Header", b"foot": b"Footer", b"anno": b"Comment"}


def read(data: bytes, out: Transcript) -> None:
    if encoding := encodings.by_bom(data):
        data = encoding.show(data[len(encoding.bom) :]).encode()
    data = data.lstrip()
    if not data.startswith(b"{\\rtf") and not encodings.is_binary(data):  # a text that was only named so
        out.line(out.decode(data).rstrip())
        return
    bare = _ESCAPED.sub(b"", data)
    is_open = bare.count(b"{") > bare.count(b"}") and b"\\bin" not in bare  # raw bytes may be braces
    if is_open or not data.rstrip(b"\0\x1a\r\n\t ").endswith(b"}"):
        out.gap("the file is cut short")
    if b"\\objdata" in data:
        out.gap("an embedded object was not read")
    blocks.Writer(blocks.parse(_relabelled(data), "rtf"), out, relabelled=True).write_all()


def _relabelled(data: bytes) -> bytes:
    pieces, at = [], 0
    while found := _WORD.search(data, at):
        end = found.end() + int(found["raw"] or 0)
        pieces.append(data[at : found.start()] + _replacement(found) if found["word"] else data[at:end])
        at = end
    return b"".join(pieces) + data[at:]


def _replacement(found: re.Match[bytes]) -> bytes:
    word = found["word"]
    if label := _NOTES.get(word[:4]):
        return rb"\footnote\plain {\uc0 %s\u%d }" % (label, ord(blocks.LABEL_END) - 65536)
    if word in _STYLES:
        return b"\\%s%s " % (_STYLES[word], found["value"])
    return (
        rb"\b0 " if word == b"nosupersub" else rb"\outl0 "
    )  # which changes nothing, but ends the word before
