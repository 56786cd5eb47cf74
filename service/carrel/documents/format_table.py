"""The table of document formats, and the functions that tell a file's format from its first bytes and its name.

A *kind* is a key of `FORMATS`, such as `docx`. It is also the name of the module in `formats/` that reads it.
The server itself asks these questions, so this module imports no reader.
"""

import re
from typing import Literal, NamedTuple

from carrel.text import charsets, encodings


class Format(NamedTuple):
    """How files of one format are recognised, and where their reader is."""

    suffixes: tuple[str, ...]
    signature: bytes | None = None
    """A regular expression for the first bytes, where they are enough to tell."""
    unit: str = "page"
    """What its pages are called."""
    bytes_are: Literal["binary", "text", "markup"] = "binary"
    """A `text` format reads as a document unless its source is asked for. With `markup` it is the reverse."""
    folder: str = ""
    """Where in `formats/` its module is."""


_ZIP_WITH_MEDIA_TYPE = rb"PK\x03\x04.{26}mimetype.{0,64}application/"
_OPEN_DOCUMENT = _ZIP_WITH_MEDIA_TYPE + rb"vnd\.oasis\.opendocument\."
_MAIL_HEADER = rb"[!-9;-~]+:[^\n]*\n(?:[ \t][^\n]*\n)*"
_HEADER_OF_MAIL_ONLY = rb"(?i:received|return-path|message-id|mime-version|content-transfer-encoding):"
_MAIL = rb"(?:%s)*?%s" % (_MAIL_HEADER, _HEADER_OF_MAIL_ONLY)
_XML_PROLOGUE = rb"(?:\s|<\?[^>]*>|<!--(?>.*?-->))*+"

FORMATS = {
    "pdf": Format((".pdf",), rb"%PDF-"),
    "docx": Format((".docx", ".docm", ".dotx", ".dotm"), rb"PK\x03\x04.*word/_rels/document"),
    # XLS, PPT and MSG start as DOC does. `containers` tells them apart, once all the bytes are at hand.
    "doc": Format((".doc",), rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
    "odt": Format((".odt", ".ott"), _OPEN_DOCUMENT + b"text"),
    "rtf": Format((".rtf",), rb"\s*\{\\rtf", bytes_are="text"),
    "epub": Format((".epub",), _ZIP_WITH_MEDIA_TYPE + b"epub"),
    "xlsx": Format(
        (".xlsx", ".xlsm", ".xltx", ".xltm"),
        rb"PK\x03\x04.*xl/(?:_rels/)?work",
        unit="sheet",
        folder="sheets",
    ),
    "xls": Format((".xls",), unit="sheet", folder="sheets"),
    "xlsb": Format((".xlsb",), unit="sheet", folder="sheets"),
    "ods": Format((".ods", ".ots"), _OPEN_DOCUMENT + b"spreadsheet", unit="sheet", folder="sheets"),
    "spreadsheetml": Format(
        (), _XML_PROLOGUE + rb"<(?:\w+:)?Workbook\s", unit="sheet", bytes_are="text", folder="sheets"
    ),
    "pptx": Format(
        (".pptx", ".pptm", ".ppsx", ".ppsm", ".potx"),
        rb"PK\x03\x04.*ppt/(?:_rels/|slides/|presentation)",
        unit="slide",
        folder="slides",
    ),
    "ppt": Format((".ppt", ".pps"), unit="slide", folder="slides"),
    "odp": Format((".odp", ".otp"), _OPEN_DOCUMENT + b"presentation", unit="slide", folder="slides"),
    "eml": Format((".eml", ".mht", ".mhtml"), _MAIL, bytes_are="text", folder="mail"),
    "mbox": Format(
        (".mbox",), rb"From \S+ [^\n]*\n" + _MAIL, unit="message", bytes_are="text", folder="mail"
    ),
    "msg": Format((".msg", ".oft"), folder="mail"),
    "html": Format(
        (".html", ".htm", ".xhtml"),
        _XML_PROLOGUE + rb"(?i:<(?:!doctype\s+html|html|head|meta|body|style|table|div|p|h1)[\s>])",
        bytes_are="markup",
    ),
    "zip": Format((".zip",)),
    "picture": Format(
        (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp"),
        rb"\x89PNG\r\n|\xff\xd8\xff|II\*\0|MM\0\*",
    ),
}


def _signature_pattern(*, binary: bool) -> re.Pattern[bytes]:
    """Join the signatures of the binary formats, or of the others. The group that matches names the kind."""
    groups = []
    for kind, row in FORMATS.items():
        is_binary = row.bytes_are == "binary"
        if row.signature and is_binary == binary:
            groups.append(b"(?P<%s>%s)" % (kind.encode(), row.signature))
    return re.compile(b"|".join(groups), re.DOTALL)


_BINARY_SIGNATURES = _signature_pattern(binary=True)
_TEXT_SIGNATURES = _signature_pattern(binary=False)
_BY_SUFFIX = {suffix: kind for kind, row in FORMATS.items() for suffix in row.suffixes}
_LATE_PDF = re.compile(rb"%PDF-\d\.\d[^\r\n]*[\r\n]")  # viewers pass over what a web server put before it
_SUFFIXES = tuple(_BY_SUFFIX)


def has_suffix(path: str) -> bool:
    """Whether a file's name ends as a document's does."""
    return path.lower().endswith(_SUFFIXES)


def kind_of_binary(head: bytes, path: str) -> str | None:
    """Tell the format of a binary file by its first bytes or, where they cannot tell, by its name."""
    if found := _BINARY_SIGNATURES.match(head):
        return found.lastgroup
    by_suffix = _kind_by_suffix(path)
    if by_suffix is None:
        return None
    return kind_by_text_signature(head) or by_suffix  # RTF and mail may hold raw bytes


def kind_of_text(head: bytes, path: str, *, markup: bool = False) -> str | None:
    """Tell the format of a text file that is read as a document. None if it is read as plain text.

    With `markup`, a file named as HTML is a document too. A search asks this only of a file that
    `has_suffix`, so no other file may count as a document.
    """
    by_suffix = _kind_by_suffix(path)
    if by_suffix is None:
        return None
    bytes_are = FORMATS[by_suffix].bytes_are
    if bytes_are == "markup" and not markup:
        return None
    if by_suffix == "pdf" and _LATE_PDF.search(head, 0, 1024):
        return by_suffix
    if by_signature := kind_by_text_signature(head):
        return by_signature
    return None if bytes_are == "binary" else by_suffix


def kind_of_head(head: bytes, path: str, *, markup: bool = False) -> str | None:
    """Tell the format of any file by its first bytes and its name. None if it is no document."""
    if encodings.is_binary(head):
        return kind_of_binary(head, path)
    return kind_of_text(head, path, markup=markup)


def kind_of_inner_text(head: bytes, name: str) -> str | None:
    """Tell the format of a text within a document. Here content counts also under a name that is no document's."""
    kind = kind_of_text(head, name, markup=True) or kind_by_text_signature(head)
    if kind == "html" and "." in name and not has_suffix(name):  # Markdown or a template
        return None
    return kind


def kind_by_text_signature(head: bytes) -> str | None:
    """Tell the format that a text starts as, whatever its name: many an `.xls` is HTML, and many a `.doc` RTF."""
    found = _TEXT_SIGNATURES.match(charsets.without_bom(head))
    return found.lastgroup if found else None


def _kind_by_suffix(path: str) -> str | None:
    name = path.rpartition("/")[2].lower()
    if name.startswith("~$"):  # Office's lock file
        return None
    return _BY_SUFFIX.get(name[name.rfind(".") :])
