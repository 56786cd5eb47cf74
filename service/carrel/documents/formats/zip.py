"""Reads a ZIP archive: each file in it is read as its own format, under a line with its name."""

import io
import re
import stat
import zipfile
from functools import partial

from carrel.documents.formats.shared.package import unpack_member
from carrel.documents.refusals import UnreadableError
from carrel.documents.text_writer import TextWriter
from carrel.text import encodings

_SKIPPED = re.compile(r"(^|/)(__MACOSX/|\._[^/]*$|~\$[^/]*$|(\.DS_Store|Thumbs\.db|desktop\.ini)$)")
"""The files that macOS, Windows and Office leave in folders."""
_NAME_IS_UTF8 = 0x800
_NAME_CODE_PAGES = "cp850,cp437,cp866,cp932,gb18030,cp949,big5hkscs"
"""A name that does not say its encoding is in UTF-8 from macOS, and in one of these from Windows."""


def read(data: bytes, out: TextWriter) -> None:
    def content(member: zipfile.ZipInfo) -> bytes:
        if stat.S_ISLNK(member.external_attr >> 16):
            raise UnreadableError("link")
        out.count_unpacked(member.file_size)
        return unpack_member(archive, member)

    archive = zipfile.ZipFile(io.BytesIO(data))
    members = archive.infolist()
    all_names = b"\n".join(_undeclared_name(member) for member in members)
    encoding = encodings.detect(all_names, _NAME_CODE_PAGES, complete=False) or encodings.UTF8
    for member in members:
        name = encoding.show(_undeclared_name(member)) or member.filename
        name = name.replace("\\", "/")
        if _SKIPPED.search(name):
            continue
        if name.endswith("/"):
            out.folder(name)
        else:
            out.embed_member(name, partial(content, member), member.file_size)


def _undeclared_name(member: zipfile.ZipInfo) -> bytes:
    """Return the bytes of a name that does not say its encoding, and nothing for a name that does."""
    if member.flag_bits & _NAME_IS_UTF8 or member.filename != member.orig_filename:
        return b""
    return member.filename.encode("cp437")  # which is how `zipfile` has decoded it
