"""What the server and the parser both know: the kinds of document, the limits, and the refusals."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from carrel.datadir import DataDir
from carrel.errors import CarrelError, quoted

if TYPE_CHECKING:
    from carrel.settings import Settings

DocumentKind = Literal["pdf", "docx"]

OLE_MAGIC = b"\xd0\xcf\x11\xe0"
"""Word wraps an encrypted DOCX in the container of the old `.doc` format."""

_WORD_EXTENSIONS = (".docx", ".docm", ".dotx", ".dotm")
_REFUSALS = {
    "encrypted": ("binary_file", "encrypted: it needs a password", "Ask for a copy without the password."),
    "scanned": (
        "binary_file",
        "scanned or blank: its pages hold no text",
        "Ask for a copy that has been through text recognition (OCR).",
    ),
    "damaged": (
        "binary_file",
        "damaged: it does not parse",
        "Ask for another copy, or restore an earlier one.",
    ),
    "old": ("binary_file", "in Word's old .doc format", "Ask for a copy saved as DOCX or PDF."),
    "large": (
        "too_large",
        "too large: unpacked, it is past the limit for a document",
        "Split it into parts.",
    ),
    "slow": ("too_large", "too complex: parsing it went past the time limit", "Split it into parts."),
    "crashed": ("binary_file", "damaged or too complex: the parser gave up", "Ask for another copy."),
    "changed": ("version_conflict", "being changed by another program", "Try again."),
}


class Limits(NamedTuple):
    """The settings that matter here, as plain values that can go to another process."""

    folder: str
    max_bytes: int
    seconds: float

    @classmethod
    def of(cls, settings: "Settings") -> "Limits":
        folder = DataDir(settings.data_dir).cache / "documents"
        return cls(str(folder), int(settings.max_document_bytes), settings.document_seconds)


class UnreadableError(Exception):
    """A document that gives no text. Reading and searching give the same `reason`."""

    def __init__(self, refusal: str) -> None:
        super().__init__(refusal)
        self.refusal = refusal
        self._code, cause, self._hint = _REFUSALS[refusal]
        self.reason = f"The document is {cause}."

    def about(self, path: str) -> CarrelError:
        return CarrelError(self._code, f"{quoted(path)} cannot be read as text. {self.reason}", self._hint)


def kind_of(head: bytes, path: str) -> DocumentKind | None:
    """What a file that is not plain text is, by its first bytes and, where they cannot tell, its name."""
    if head.startswith(b"%PDF-"):
        return "pdf"
    name = path.rpartition("/")[2].lower()
    if name.endswith(".pdf"):
        return "pdf"
    if name.endswith(_WORD_EXTENSIONS):
        return None if name.startswith("~$") else "docx"  # `~$` is Word's lock file
    return "docx" if head.startswith(b"PK\3\4") and b"word/_rels/document" in head else None
