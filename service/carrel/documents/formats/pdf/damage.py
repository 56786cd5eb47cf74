"""Finds the pages whose content is damaged. PDFium shows such a page up to the damage, and reports nothing."""

import base64
import io
import re
import zlib
from contextlib import closing
from typing import Any

from carrel.documents.formats.pdf.pdfium import Document, c

_STREAM_START = re.compile(rb">>\s*stream\r?\n")
_NO_CONTENT = re.compile(rb"/Subtype\s*/(?!Form)|/Length1|/Type\s*/(?:EmbeddedFile|ObjStm|XRef)")
_FILTERS = re.compile(rb"/Filter\s*\[?\s*(/ASCII85Decode\s*)?/FlateDecode")
_FLUSHED = b"\x00\x00\xff\xff"  # some programs end a stream so, without its checksum
_LONGEST_DICTIONARY = 2000
_CHUNK = 1 << 14


class DamageFinder:
    """Checks the compressed content of a whole file at once, and page by page only if some of it is broken."""

    def __init__(self, document: Any, data: bytes) -> None:
        self._document = document
        is_encrypted = c.FPDF_GetSecurityHandlerRevision(document.raw) != -1
        self._is_suspect = not is_encrypted and _has_broken_stream(data)

    def is_damaged(self, index: int, *, is_empty: bool) -> bool:
        if not self._is_suspect and not is_empty:
            return False
        with closing(Document.new()) as copy:
            copy.import_pages(self._document, [index])
            copy.save(saved := io.BytesIO())
        return _has_broken_stream(saved.getvalue())


def _has_broken_stream(data: bytes) -> bool:
    end = 0
    while found := _STREAM_START.search(data, end):
        before = data[max(found.start() - _LONGEST_DICTIONARY, end) : found.start()]
        dictionary = before.rpartition(b" obj")[2]
        end = data.find(b"endstream", found.end())
        if end < 0:
            end = len(data)
        filters = _FILTERS.search(dictionary)
        is_content = not _NO_CONTENT.search(dictionary)
        if filters and is_content and not _unpacks(data[found.end() : end], is_ascii85=bool(filters[1])):
            return True
    return False


def _unpacks(stream: bytes, *, is_ascii85: bool) -> bool:
    inflater = zlib.decompressobj()
    try:
        if is_ascii85:
            stream = base64.a85decode(stream.strip(), adobe=True)
        for start in range(0, len(stream), _CHUNK):
            inflater.decompress(stream[start : start + _CHUNK])
    except (zlib.error, ValueError):
        return not stream.strip()
    return inflater.eof or not stream.strip() or stream.rstrip().endswith(_FLUSHED)
