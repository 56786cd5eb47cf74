"""The formats that are read, and how a file's format is told. The server asks this, so it imports no reader."""

import re
from typing import Literal, NamedTuple


class Format(NamedTuple):
    suffixes: tuple[str, ...]
    signature: bytes | None = None
    """A regular expression for the first bytes, where they are enough to tell."""
    unit: str = "page"
    """What its pages are called."""
    bytes_are: Literal["binary", "text", "markup"] = "binary"
    """A file of `text` reads as a document unless its source is asked for. With `markup` it is the reverse."""


FORMATS = {  # by the name of the module in `formats/`
    "pdf": Format((".pdf",), rb"%PDF-"),
    "docx": Format((".docx", ".docm", ".dotx", ".dotm"), rb"PK\x03\x04.*word/_rels/document"),
    "picture": Format(
        (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp"),
        rb"\x89PNG\r\n|\xff\xd8\xff|II\*\0|MM\0\*",
    ),
}

_BY_SUFFIX = {suffix: kind for kind, each in FORMATS.items() for suffix in each.suffixes}
_SIGNATURES = re.compile(
    b"|".join(
        b"(?P<%s>%s)" % (kind.encode(), each.signature) for kind, each in FORMATS.items() if each.signature
    ),
    re.DOTALL,
)
_SUFFIXES = tuple(_BY_SUFFIX)


def has_suffix(path: str) -> bool:
    """Whether its name is a document's."""
    return path.lower().endswith(_SUFFIXES)


def kind_of(head: bytes, path: str) -> str | None:
    """The format of a file that is not text, by its first bytes and, where they cannot tell, its name."""
    if found := _SIGNATURES.match(head):
        return found.lastgroup
    name = path.rpartition("/")[2].lower()
    if name.startswith("~$"):  # Office's lock file
        return None
    return _BY_SUFFIX.get(name[name.rfind(".") :])


def kind_of_text(head: bytes, path: str, *, markup: bool = False) -> str | None:
    """The format of a text file that is read as a document. With `markup`, HTML is one too.

    A search asks this only of a file that `has_suffix`, so no other may be one.
    """
    kind = kind_of(head, path) if has_suffix(path) else None
    wanted = ("text", "markup") if markup else ("text",)
    return kind if kind and FORMATS[kind].bytes_are in wanted else None
