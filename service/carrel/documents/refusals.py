"""The reasons why a document, or a file within one, gives no text, and the error that carries one.

A *refusal* is a key of the table below, such as `encrypted`. Callers get it as an error's `cause`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from carrel.documents.limits import MOST_LEVELS
from carrel.errors import CarrelError, quoted


class _Refusal(NamedTuple):
    cause: str
    """It completes the sentence "The document is …"."""
    hint: str
    code: str = "binary_file"


_REFUSALS = {
    "encrypted": _Refusal("encrypted: it needs a password", "Ask for a copy without the password."),
    "sealed": _Refusal(
        "encrypted: it opens only with its recipient's key", "Ask the recipient for a decrypted copy."
    ),
    "damaged": _Refusal("damaged: it does not parse", "Ask for another copy, or restore an earlier one."),
    "unknown": _Refusal("in a format that this server does not read", "Ask for a copy as PDF, DOCX or text."),
    "scanned": _Refusal(
        "scanned or a picture, which only `carrel[ocr]` reads",
        "The operator can install that extra, and must leave CARREL_OCR on. Or ask for a copy with text.",
    ),
    "recognising": _Refusal("scanned or a picture, and its text is being recognised", "Try again shortly."),
    "unrecognised": _Refusal(
        "scanned or a picture, and recognising its text failed", "It is tried again in ten minutes."
    ),
    "blank": _Refusal(
        "blank, or shows only pictures in which no text was recognised", "Ask for another copy."
    ),
    "illegible": _Refusal(
        "scanned or a picture, with writing that could not be recognised", "Ask for a copy with text."
    ),
    "large": _Refusal(
        "too large: unpacked, it is past the limit for a document", "Split it into parts.", "too_large"
    ),
    "nested": _Refusal(f"packed more than {MOST_LEVELS} levels deep", "Unpack it first.", "too_large"),
    "slow": _Refusal("too complex: parsing it went past the time limit", "Split it into parts.", "too_large"),
    "crashed": _Refusal("damaged or too complex: the parser gave up", "Ask for another copy."),
    "link": _Refusal("a link, which is not followed", "Use the file that it points to."),
    "no_formulas": _Refusal("no workbook, so it has no formulas", "Leave `view` out.", "invalid_argument"),
    "no_page": _Refusal("without that page", "Choose another page.", "invalid_argument"),
    "changed": _Refusal("being changed by another program", "Try again.", "version_conflict"),
}


class UnreadableError(Exception):
    """Raised for a document that gives no text. Reading and searching give the same `reason`."""

    def __init__(self, refusal: str) -> None:
        super().__init__(refusal)
        self.refusal = refusal
        self.cause, self._hint, self._code = _REFUSALS[refusal]
        self.reason = f"The document is {self.cause}."

    def about(self, path: str, verb: str = "read as text") -> CarrelError:
        """Make the error that a caller gets for the document at `path`."""
        detail = f"{quoted(path)} cannot be {verb}. {self.reason}"
        return CarrelError(self._code, detail, self._hint, cause=self.refusal)


@contextmanager
def refusing_damage() -> Iterator[None]:
    """Turn whatever a reader raises into an UnreadableError."""
    try:
        yield
    except UnreadableError:
        raise
    except MemoryError:
        raise UnreadableError("large") from None
    except Exception as error:  # each library has its own ways to say it
        raise UnreadableError("damaged") from error
