"""Tells which format a ZIP or an OLE compound file holds, by looking inside it.

Many formats share these two containers, and file names often mislead. This needs all of a file's bytes, so it
runs in the parser process, and corrects what `format_table` made of the first bytes.
"""

import io
import zipfile

import olefile

from carrel.documents import format_table
from carrel.documents.refusals import UnreadableError
from carrel.text import encodings

_BY_MEDIA_TYPE = {b".text": "odt", b".spreadsheet": "ods", b".presentation": "odp", b"/epub": "epub"}
_BY_PART = {"xl/workbook.bin": "xlsb", "meta-inf/container.xml": "epub"}
_BY_OFFICE_FOLDER = {"word": "docx", "xl": "xlsx", "ppt": "pptx"}
_OFFICE_PARTS = {"_rels/.rels", "[content_types].xml", "word/document.xml"}
_BY_STREAM = {
    "WordDocument": "doc",
    "Workbook": "xls",
    "Book": "xls",
    "PowerPoint Document": "ppt",
    "__properties_version1.0": "msg",
}


def kind_of(data: bytes) -> str | None:
    """Return the format in a container, as a key of `FORMATS`.

    None for other bytes, and for a damaged container, which the reader of its name's format will refuse.
    """
    try:
        if data.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            return _kind_of_zip(zipfile.ZipFile(io.BytesIO(data)))
        if data.startswith(olefile.MAGIC):
            return _kind_of_compound_file(olefile.OleFileIO(io.BytesIO(data)))
    except UnreadableError:
        raise
    except Exception:  # each library has its own ways to say it
        return None
    return None


def kind_of_part(name: str, data: bytes, candidates: str) -> str | None:
    """Tell the format of a file within a document. None for plain text. `candidates` is the setting `encodings`."""
    head = data[: encodings.HEAD]
    if encodings.detect(data, candidates, complete=False):
        return format_table.kind_of_inner_text(head, name)
    kind = format_table.kind_of_binary(head, name) or kind_of(data)
    if kind is None:
        raise UnreadableError("unknown")
    return kind


def _kind_of_zip(archive: zipfile.ZipFile) -> str | None:
    names = {name.lower().replace("\\", "/") for name in archive.namelist()}
    media_type = archive.open("mimetype").read(100) if "mimetype" in names else b""
    kinds = [kind for word, kind in _BY_MEDIA_TYPE.items() if word in media_type]
    kinds += [kind for part, kind in _BY_PART.items() if part in names]
    if names.isdisjoint(_OFFICE_PARTS):
        return kinds[0] if kinds else "zip"
    folders = {name.partition("/")[0] for name in names}
    kinds += [kind for folder, kind in _BY_OFFICE_FOLDER.items() if folder in folders]
    return kinds[0] if kinds else None  # Office allows other names for its parts


def _kind_of_compound_file(file: olefile.OleFileIO) -> str:
    if file.exists("EncryptedPackage") or file.exists("EncryptedSummary"):
        raise UnreadableError("encrypted")
    for stream, kind in _BY_STREAM.items():
        if file.exists(stream):
            return kind
    raise UnreadableError("unknown")
