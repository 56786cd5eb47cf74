"""The files in a ZIP, each read as its own format."""

import io
import re
import zipfile
from functools import partial

from carrel.documents.formats.shared.package import unpacked
from carrel.documents.text_writer import TextWriter
from carrel.text import encodings

_LITTER = re.compile(r"(^|/)(__MACOSX/|\._[^/]*$|~\$[^/]*$|(\.DS_Store|Thumbs\.db|desktop\.ini)$)|/$")
_NAME_IS_UTF8 = 0x800
_NOT_LATIN = re.compile(rb"[\x80-\xff]{3}|[\x80-\xff].[\x80-\xff].[\x80-\xff]")
_OTHER_CODE_PAGES = ["cp866", "cp932", "gb18030", "cp949", "big5hkscs"]


def read(data: bytes, out: TextWriter) -> None:
    def content(member: zipfile.ZipInfo) -> bytes:
        out.unpack(member.file_size)
        return unpacked(archive, member)

    archive = zipfile.ZipFile(io.BytesIO(data))
    members = archive.infolist()
    codec = _codec(b"\n".join(_unmarked_name(member) for member in members))
    for member in members:
        name = (_unmarked_name(member).decode(codec, "replace") or member.filename).replace("\\", "/")
        if not _LITTER.search(name):
            out.embed(name, partial(content, member), label="File")


def _unmarked_name(member: zipfile.ZipInfo) -> bytes:
    """The bytes of a name that does not say its encoding, which `zipfile` takes for code page 437."""
    is_marked = member.flag_bits & _NAME_IS_UTF8 or member.filename != member.orig_filename
    return b"" if is_marked else member.filename.encode("cp437")


def _codec(names: bytes) -> str:
    """macOS writes UTF-8 without saying so, and Windows the DOS code page of its language."""
    if encodings.is_valid_utf8(names):
        return "utf-8"
    if not _NOT_LATIN.search(names):
        return "cp850"
    import chardet  # here, since loading it takes 0.2 s

    found = chardet.detect(names, include_encodings=_OTHER_CODE_PAGES, no_match_encoding="cp866")
    return found["encoding"] or "cp850"
