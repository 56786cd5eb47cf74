"""Which files may be changed as text, and in which encoding."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from carrel import documents
from carrel.errors import CarrelError, bad_argument, quoted
from carrel.files.states import Found
from carrel.jail import Jail
from carrel.text.encodings import HEAD, SAMPLE, Encoding, binary_file, by_bom, detect

_MARKDOWN = "Write Markdown instead, to a name that ends in .md."


def check_text_fits(jail: Jail, path: str, old: Found | None) -> None:
    """Refuse text under a document's name, unless that file is text already."""
    is_new_message = not old and path.endswith(".msg")  # `commit.msg` is as common as Outlook's
    if is_new_message or not _is_binary_format(documents.kind_of(b"", path)):
        return
    if old and old.size:
        with suppress(CarrelError):
            encoding_of(jail, old)
            return
    raise CarrelError(
        "binary_file",
        f"Text saved as {quoted(path)} would not open as a {os.path.splitext(path)[1]} file. "
        "Nothing was changed.",
        _MARKDOWN,
    )


def encoding_of(jail: Jail, old: Found, named: str | None = None) -> Encoding:
    """The encoding that `read_file` finds, or else the one that the caller has `named`."""
    path, start = old.entry.path, old.start(SAMPLE)
    found = detect(start, jail.settings.encodings, complete=False)
    if found is None and _is_binary_format(documents.kind_of(start[:HEAD], path)):
        raise CarrelError(
            "binary_file",
            f"{quoted(path)} is a document or a picture, which can be read but not edited. Nothing was changed.",
            _MARKDOWN,
        )
    if named:
        found = detect(start, jail.settings.encodings, complete=False, named=named)
        if found and (marked := by_bom(start)) and found.bom != marked.bom:
            fault = f"is {quoted(named, 40)}, but {quoted(path)} starts with the BOM of {marked.name}."
            raise bad_argument("encoding", fault, "Leave `encoding` out.")
    if found is None or old.size % found.unit:
        raise binary_file(path)
    return found


def read_text(jail: Jail, old: Found, named: str | None = None) -> tuple[str, Encoding]:
    """A file's whole text, for a change that `splice` makes."""
    encoding = encoding_of(jail, old, named)
    if old.size > jail.settings.max_edit_bytes:
        raise too_large_to_edit(old.entry.path, jail.settings.max_edit_bytes)
    try:
        return encoding.decode(old.read()), encoding
    except UnicodeDecodeError:
        raise binary_file(old.entry.path) from None


def check_utf8(named: str | None) -> None:
    """A whole new text is always stored as UTF-8, and a caller who names another must learn that."""
    with suppress(LookupError, ValueError):
        if not named or codecs.lookup(named).name == "utf-8":
            return
    fault = "is for an append to a file that has text. A whole new text is stored as UTF-8."
    raise bad_argument("encoding", fault, "Leave `encoding` out.")


@contextmanager
def encodable(encoding: Encoding, path: str) -> Iterator[None]:
    """Turns a character that the encoding lacks into a refusal."""
    try:
        yield
    except UnicodeEncodeError as error:
        seems = "seems to be" if encoding.guessed else "is"
        raise CarrelError(
            "invalid_argument",
            f"{quoted(path)} {seems} in {encoding.name}, which has no {error.object[error.start]!r}.",
            "If that guess is wrong, pass the right `encoding`. " * encoding.guessed
            + "Leave that character out, or read the file and write it whole with write_file, which uses UTF-8.",
        ) from None


def too_large_to_edit(path: str, limit: int) -> CarrelError:
    return CarrelError(
        "too_large",
        f"{quoted(path)} is or would be larger than {limit:d} bytes, the limit for editing.",
        "Put the new text in another file.",
        for_programs=True,
    )


def _is_binary_format(kind: str | None) -> bool:
    return kind is not None and documents.FORMATS[kind].bytes_are == "binary"
