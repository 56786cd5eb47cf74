"""The checks that writes and edits share: which files may be changed as text, and in which encoding.

They keep a text tool from ruining a document or a picture, and from storing characters that a file cannot hold.
"""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from carrel import documents
from carrel.errors import CarrelError, bad_argument, quoted
from carrel.files.states import ExaminedEntry
from carrel.jail import Jail
from carrel.text.encodings import HEAD, SAMPLE, Encoding, binary_file, by_bom, detect

MADE_FROM_TEXT = (".docx", ".pdf", ".xlsx")
"""The suffixes of the documents that `write_document.py` makes."""

_MARKDOWN_HINT = (
    "Write Markdown to a new name that ends in .docx, .pdf or .md, or CSV to one that ends in .xlsx."
)
_WORD_HINT = "Change its text with edit_file, append to it, or write Markdown to a new .docx name."
_WORKBOOK_HINT = (
    "Change it with set_cells or write_table in run_script, "
    "or write CSV or Markdown tables to a new .xlsx name."
)
_WAYS_TO_CHANGE = {".docx": _WORD_HINT, ".xlsx": _WORKBOOK_HINT, ".xlsm": _WORKBOOK_HINT}
_SURROGATE = re.compile("[\ud800-\udfff]")


def suffix_of(path: str) -> str:
    """The end of a file's name in lower case, such as `.docx`."""
    _, dot, ending = path.rpartition("/")[2].rpartition(".")
    return dot + ending.lower() if dot else ""


def needs_a_format(path: str) -> bool:
    """Whether plain text would be a broken file under this name. `commit.msg` is as common as Outlook's."""
    return _is_binary_format(documents.kind_of_binary(b"", path)) and suffix_of(path) != ".msg"


def is_plain_text(jail: Jail, file: ExaminedEntry, *, named: str | None = None) -> bool:
    """Whether a file is read as the text that it is, under its name or if it were `named` so.

    Some documents are stored as text too, as RTF and a few PDFs are.
    """
    start = file.start(SAMPLE)
    if detect(start, jail.settings.encodings, complete=False) is None:
        return False
    return documents.kind_of_text(start[:HEAD], named or file.entry.path) is None


def way_to_change(path: str) -> str:
    """A hint for a caller who has tried to change a document or a picture as text."""
    return _WAYS_TO_CHANGE.get(suffix_of(path), _MARKDOWN_HINT)


def check_text_fits(jail: Jail, path: str, old: ExaminedEntry | None) -> None:
    """Refuse to save text under a name such as `a.pptx`, unless the file there is text already."""
    is_message = old is not None and suffix_of(path) == ".msg"
    if not (needs_a_format(path) or is_message):
        return
    if old and old.size:
        with suppress(CarrelError):
            encoding_of(jail, old)
            return
    raise CarrelError(
        "binary_file",
        f"Text saved as {quoted(path)} would not open as a {suffix_of(path)} file. Nothing was changed.",
        _MARKDOWN_HINT,
    )


def encoding_of(jail: Jail, old: ExaminedEntry, named: str | None = None) -> Encoding:
    """A file's encoding: the one that the caller has `named`, or else the one that `read_file` finds.

    Refuses a binary file.
    """
    path = old.entry.path
    start = old.start(SAMPLE)
    encoding = detect(start, jail.settings.encodings, complete=False)
    tell_kind = documents.kind_of_text if encoding else documents.kind_of_binary  # a PDF may be all ASCII
    if _is_binary_format(tell_kind(start[:HEAD], path)):
        raise CarrelError(
            "binary_file",
            f"{quoted(path)} is a document or a picture, which cannot be changed as text. Nothing was changed.",
            way_to_change(path),
            for_programs=suffix_of(path) in _WAYS_TO_CHANGE,
        )
    if named:
        encoding = detect(start, jail.settings.encodings, complete=False, named=named)
        marked = by_bom(start)
        if encoding and marked and encoding.bom != marked.bom:
            fault = f"is {quoted(named, 40)}, but {quoted(path)} starts with the BOM of {marked.name}."
            raise bad_argument("encoding", fault, "Leave `encoding` out.", for_programs=True)
    if encoding is None or old.size % encoding.unit:
        raise binary_file(path)
    return encoding


def read_text(jail: Jail, old: ExaminedEntry, named: str | None = None) -> tuple[str, Encoding]:
    """A file's whole text and its encoding. Refuses a file that is binary, or too large to edit."""
    encoding = encoding_of(jail, old, named)
    if old.size > jail.settings.max_edit_bytes:
        raise too_large_to_edit(old.entry.path, jail.settings.max_edit_bytes)
    try:
        return encoding.decode(old.read()), encoding
    except UnicodeDecodeError:
        raise binary_file(old.entry.path) from None


def check_utf8(named: str | None) -> None:
    """Refuse any encoding but UTF-8 for a whole new text, which is always stored as UTF-8."""
    with suppress(LookupError, ValueError):
        if not named or codecs.lookup(named).name == "utf-8":
            return
    fault = "is for an append to a file that has text. A whole new text is stored as UTF-8."
    raise bad_argument("encoding", fault, "Leave `encoding` out.", for_programs=True)


@contextmanager
def encodable(encoding: Encoding, path: str) -> Iterator[None]:
    """Turns a character that the encoding lacks into a refusal."""
    try:
        yield
    except UnicodeEncodeError as error:
        seems = "seems to be" if encoding.guessed else "is"
        hint = (
            "Leave that character out, or read the file and write it whole with write_file, which uses UTF-8."
        )
        if encoding.guessed:
            hint = f"If that guess is wrong, pass the right `encoding`. {hint}"
        raise CarrelError(
            "invalid_argument",
            f"{quoted(path)} {seems} in {encoding.name}, which has no {error.object[error.start]!r}.",
            hint,
            for_programs=True,
        ) from None


def too_large_to_edit(path: str, limit: int) -> CarrelError:
    return CarrelError(
        "too_large",
        f"{quoted(path)} is or would be larger than {limit:d} bytes, the limit for editing.",
        "Put the new text in another file.",
        for_programs=True,
        limit=int(limit),
        limit_of="edit_bytes",
    )


def _is_binary_format(kind: str | None) -> bool:
    return kind is not None and documents.FORMATS[kind].bytes_are == "binary"


def decode_reversibly(jail: Jail, old: ExaminedEntry, named: str | None = None) -> tuple[str, Encoding]:
    """A file's text, for a caller that will encode all of it again. Refuses if that would not give the same bytes."""
    text, encoding = read_text(jail, old, named)
    with suppress(UnicodeEncodeError):
        if encoding.encode(text) == old.read():
            return text, encoding
    raise binary_file(old.entry.path)


def check_characters(**texts: str | None) -> None:
    """Refuse an argument that holds a lone surrogate, which cannot be stored as text."""
    for field, text in texts.items():
        if text and not text.isascii() and (found := _SURROGATE.search(text)):
            raise CarrelError(
                "invalid_argument",
                f"`{field}` holds the lone surrogate U+{ord(found[0]):04X}, which is half a character.",
                "Send the whole character, or leave it out.",
                argument=field,
            )
