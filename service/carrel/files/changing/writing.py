"""Writing files and making folders. The caller holds the workspace's lock."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from carrel import disk
from carrel.errors import CarrelError, quoted
from carrel.files import notes
from carrel.files.changing.journal import Found, Journal, State, check_version, examine
from carrel.files.changing.placing import place_content, place_draft, place_folder
from carrel.files.text.encodings import UTF8, Encoding, binary_file, detect
from carrel.jail import Jail, Location

WriteMode = Literal["overwrite", "create", "append"]
Precondition = Callable[[State | None], None]
"""Is shown what a raw write or delete would replace, and raises to refuse."""

_SURROGATE = re.compile("[\ud800-\udfff]")


class WriteResult(TypedDict):
    path: str
    size: int
    version: str
    created: bool
    description: NotRequired[str]


class FolderResult(TypedDict):
    path: str
    created: bool


def write_file(
    jail: Jail,
    journal: Journal,
    path: str,
    content: str,
    *,
    description: str | None = None,
    mode: WriteMode = "overwrite",
    expected_version: str | None = None,
) -> WriteResult:
    check_characters(content=content, description=description)
    with _target(jail, path) as (location, old):
        if old and mode == "create":
            raise already_exists(location.path, 'Choose another name, or pass mode="overwrite" or "append".')
        check_version(location.path, old.state if old else None, expected_version)
        if notes.is_note(location.path):
            return _write_note(jail, journal, location, old, content, description, append=mode == "append")
        if old and mode == "append":
            return _append(jail, journal, location, old, content)
        return replace(journal, location, old, content.encode())


def check_put(jail: Jail, path: str, precondition: Precondition) -> State | None:
    """Refuse a raw write before its body is read. Returns what it would replace."""
    with _target(jail, path) as (_, old):
        precondition(old.state if old else None)
        return old.state if old else None


def put_file(
    jail: Jail, journal: Journal, path: str, content: bytes | disk.Draft, precondition: Precondition
) -> WriteResult:
    """A raw write: exact bytes, note or not."""
    with _target(jail, path) as (location, old):
        precondition(old.state if old else None)
        if isinstance(content, bytes):
            return replace(journal, location, old, content)
        before = _make_way(journal, old, content.size)
        return _result(location, before, place_draft(journal, location, before, content))


def create_directory(jail: Jail, journal: Journal, path: str) -> FolderResult:
    with jail.locate(path) as location:
        if location.kind is None:
            location.check_new_names()
            place_folder(journal, location)
        elif location.kind != "directory":
            raise already_exists(location.path, "It is not a folder. Choose another name, or move it first.")
        return FolderResult(path=location.path, created=location.kind is None)


def replace(journal: Journal, location: Location, old: Found | None, data: bytes) -> WriteResult:
    return _write(journal, location, old, [data], len(data))


def save_text(
    journal: Journal,
    location: Location,
    old: Found | None,
    text: str,
    encoding: Encoding,
    *,
    was: str,
    description: str | None = None,
) -> tuple[WriteResult, str]:
    """Every text that Carrel writes goes this way, and a note gets its header here. Also returns the text."""
    if notes.is_note(location.path):
        text = notes.with_header(text, location.path, was, description)
    return replace(journal, location, old, encode(text, encoding, location.path)), text


def give_header(jail: Jail, journal: Journal, path: str) -> None:
    """Save a note again if it has no header."""
    with jail.locate_exactly(path) as location:
        if location.kind == "file":
            with examine(location) as old:
                text, encoding = decode(jail, old, path)
                if notes.split_header(text)[0] in (None, ""):
                    save_text(journal, location, old, text, encoding, was=text)


def decode(jail: Jail, old: Found, path: str) -> tuple[str, Encoding]:
    """A file's text for a change to it. Encoding that text again gives back the same bytes."""
    data = old.whole(path, jail.settings.max_edit_bytes)
    if (encoding := detect(data, jail.settings.encodings)) is None:
        raise binary_file(path)
    return encoding.decode(data), encoding


def encode(text: str, encoding: Encoding, path: str) -> bytes:
    try:
        return encoding.encode(text)
    except UnicodeEncodeError as error:
        raise CarrelError(
            "invalid_argument",
            f"{quoted(path)} is in {encoding.name}, which has no {error.object[error.start]!r}.",
            "Leave that character out, or read the file and write it whole with write_file, which uses UTF-8.",
        ) from None


def with_line_ends_of(model: str, text: str) -> str:
    """`text` with CRLF, if that is how most of the model's lines end."""
    return (
        text.replace("\r\n", "\n").replace("\n", "\r\n")
        if 2 * model.count("\r\n") > model.count("\n")
        else text
    )


def check_characters(**texts: str | None) -> None:
    for field, text in texts.items():
        if text and not text.isascii() and (found := _SURROGATE.search(text)):
            raise CarrelError(
                "invalid_argument",
                f"`{field}` holds the lone surrogate U+{ord(found[0]):04X}, which is half a character.",
                "Send the whole character, or leave it out.",
                argument=field,
            )


def already_exists(path: str, hint: str) -> CarrelError:
    return CarrelError("already_exists", f"{quoted(path)} exists already. Nothing was changed.", hint)


@contextmanager
def _target(jail: Jail, path: str) -> Iterator[tuple[Location, Found | None]]:
    """Where a file is to be written, and the file that is there."""
    with jail.locate(path) as location:
        if location.kind == "file":
            with examine(location) as old:
                yield location, old
        elif location.kind is not None:
            raise location.not_a_file(location.kind)
        elif path.endswith(("/", "\\")):
            raise CarrelError(
                "invalid_path",
                f"{quoted(location.path + '/')} names a folder.",
                "Add the file's name, or use create_directory.",
            )
        else:
            location.check_new_names()
            yield location, None


def _write_note(
    jail: Jail,
    journal: Journal,
    location: Location,
    old: Found | None,
    content: str,
    description: str | None,
    *,
    append: bool,
) -> WriteResult:
    text = content.removeprefix("\ufeff")
    if old and append:
        was, encoding = decode(jail, old, location.path)
        own, addition = notes.leading_headers(text)
        description = next(filter(None, (notes.one_line(description or ""), *own)), None)
        text = was + with_line_ends_of(was, addition)
    else:
        was = _start_of(jail, old)[0].partition("\n")[0].rstrip() if old else ""  # its header, at most
        encoding = UTF8
    result, text = save_text(journal, location, old, text, encoding, was=was, description=description)
    return {**result, "description": notes.describe(text, location.path)}


def _append(jail: Jail, journal: Journal, location: Location, old: Found, content: str) -> WriteResult:
    """The file is written anew, so that a reader or a crash never sees half of an append."""
    start, encoding = _start_of(jail, old)
    if encoding is None:
        raise binary_file(location.path)
    addition = encode(with_line_ends_of(start, content), encoding, location.path)[len(encoding.bom) :]
    return _write(
        journal, location, old, itertools.chain(old.chunks(), [addition]), old.state.size + len(addition)
    )


def _start_of(jail: Jail, old: Found) -> tuple[str, Encoding | None]:
    """The first of a file's text and its encoding, or ("", None) for a binary file."""
    data = next(iter(old.chunks()), b"")
    encoding = detect(data, jail.settings.encodings, complete=len(data) == old.state.size)
    return (encoding.show(data[len(encoding.bom) :]) if encoding else ""), encoding


def _write(
    journal: Journal, location: Location, old: Found | None, chunks: Iterable[bytes], size: int
) -> WriteResult:
    before = _make_way(journal, old, size)
    return _result(location, before, place_content(journal, location, before, chunks))


def _make_way(journal: Journal, old: Found | None, size: int) -> State | None:
    if old is None:
        journal.admit(size, 1)
        return None
    journal.admit(size - old.state.size, 0)
    journal.keep(*old)
    return old.state


def _result(location: Location, before: State | None, after: State) -> WriteResult:
    return WriteResult(
        path=location.path, size=after.size, version=after.version or "", created=before is None
    )
