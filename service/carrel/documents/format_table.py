"""The formats that are read, and how a file's format is told. The server asks this, so it imports no reader."""

import re
from typing import Literal, NamedTuple

from carrel.text import encodings


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    signature: bytes | None = None
    """A regular expression for the first bytes, where they are enough to tell."""
    unit: str = "page"
    """What its pages are called."""
    bytes_are: Literal["binary", "text", "markup"] = "binary"
    """A file of `document_text` reads as a document unless its source is asked for. With `markup` it is the reverse."""
    folder: str = ""
    """Where in `formats/` its module is."""


_PACKAGE = rb"PK\x03\x04.{26}mimetype.{0,64}application/"
_OPEN_DOCUMENT = _PACKAGE + rb"vnd\.oasis\.opendocument\."
_MAIL = rb"(?:[!-9;-~]+:[^\n]*\n(?:[ \t][^\n]*\n)*)*?"
_MAIL += rb"(?i:received|return-path|message-id|mime-version|content-transfer-encoding):"
_PROLOGUE = rb"(?:\s|<\?[^>]*>|<!--(?>.*?-->))*+"

FORMATS = {  # by the name of the module in `formats/`
    "pdf": Format((".pdf",), rb"%PDF-"),
    "docx": Format((".docx", ".docm", ".dotx", ".dotm"), rb"PK\x03\x04.*word/_rels/document"),
    # XLS, PPT and MSG start as DOC does. `containers` tells them apart, once all the bytes are at hand.
    "doc": Format((".doc",), rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"),
    "odt": Format((".odt", ".ott"), _OPEN_DOCUMENT + b"text"),
    "rtf": Format((".rtf",), rb"\s*\{\\rtf", bytes_are="text"),
    "epub": Format((".epub",), _PACKAGE + b"epub"),
    "xlsx": Format(
        (".xlsx", ".xlsm", ".xltx", ".xltm"), rb"PK\x03\x04.*xl/(?:_rels/)?work", "sheet", folder="sheets"
    ),
    "xls": Format((".xls",), unit="sheet", folder="sheets"),
    "xlsb": Format((".xlsb",), unit="sheet", folder="sheets"),
    "ods": Format((".ods", ".ots"), _OPEN_DOCUMENT + b"spreadsheet", "sheet", folder="sheets"),
    "spreadsheetml": Format((), _PROLOGUE + rb"<(?:\w+:)?Workbook\s", "sheet", "text", "sheets"),
    "pptx": Format(
        (".pptx", ".pptm", ".ppsx", ".ppsm", ".potx"),
        rb"PK\x03\x04.*ppt/(?:_rels/|slides/|presentation)",
        "slide",
        folder="slides",
    ),
    "ppt": Format((".ppt", ".pps"), unit="slide", folder="slides"),
    "odp": Format((".odp", ".otp"), _OPEN_DOCUMENT + b"presentation", "slide", folder="slides"),
    "eml": Format((".eml", ".mht", ".mhtml"), _MAIL, bytes_are="text", folder="mail"),
    "mbox": Format((".mbox",), rb"From \S+ [^\n]*\n" + _MAIL, "message", "text", "mail"),
    "msg": Format((".msg", ".oft"), folder="mail"),
    "html": Format(
        (".html", ".htm", ".xhtml"),
        _PROLOGUE + rb"(?i:<(?:!doctype\s+html|html|head|meta|body|style|table|div|p|h1)[\s>])",
        bytes_are="markup",
    ),
    "zip": Format((".zip",)),
    "picture": Format(
        (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp"),
        rb"\x89PNG\r\n|\xff\xd8\xff|II\*\0|MM\0\*",
    ),
}

_BY_SUFFIX = {suffix: kind for kind, each in FORMATS.items() for suffix in each.suffixes}
_BINARY_SIGNATURES, _TEXT_SIGNATURES = (
    re.compile(
        b"|".join(
            b"(?P<%s>%s)" % (kind.encode(), each.signature)
            for kind, each in FORMATS.items()
            if each.signature and (each.bytes_are == "binary") == binary
        ),
        re.DOTALL,
    )
    for binary in (True, False)
)
_LATE_PDF = re.compile(rb"%PDF-\d\.\d[^\r\n]*[\r\n]")  # viewers pass over what a web server put before it
_SUFFIXES = tuple(_BY_SUFFIX)


def has_suffix(path: str) -> bool:
    """Whether its name is a document's."""
    return path.lower().endswith(_SUFFIXES)


def kind_of(head: bytes, path: str) -> str | None:
    """The format of a file that is not text, by its first bytes and, where they cannot tell, its name."""
    if found := _BINARY_SIGNATURES.match(head):
        return found.lastgroup
    named = _named(path)
    return named and (kind_by_text(head) or named)  # RTF and mail may hold raw bytes


def kind_of_text(head: bytes, path: str, *, markup: bool = False) -> str | None:
    """The format of a text file that is read as a document. With `markup`, a file named as HTML is one too.

    A search asks this only of a file that `has_suffix`, so no other may be one.
    """
    if not (named := _named(path)):
        return None
    bytes_are = FORMATS[named].bytes_are
    if bytes_are == "markup" and not markup:
        return None
    if named == "pdf" and _LATE_PDF.search(head, 0, 1024):
        return named
    return kind_by_text(head) or (None if bytes_are == "binary" else named)


def kind_by_text(head: bytes) -> str | None:
    """The format that a text starts as, whatever its name: many an `.xls` is HTML, and many a `.doc` RTF."""
    if encoding := encodings.by_bom(head):
        head = encoding.show(head[len(encoding.bom) :]).encode()
    found = _TEXT_SIGNATURES.match(head)
    return found.lastgroup if found else None


def _named(path: str) -> str | None:
    name = path.rpartition("/")[2].lower()
    if name.startswith("~$"):  # Office's lock file
        return None
    return _BY_SUFFIX.get(name[name.rfind(".") :])
