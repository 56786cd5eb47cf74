"""Writing files and making folders. The caller holds the workspace's lock."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from carrel import disk
from carrel.errors import CarrelError, quoted
from carrel.files import notes
from carrel.files.changing import appending
from carrel.files.changing.journal import Journal
from carrel.files.changing.placing import Piece, make_folder, make_parents, place, publish_over
from carrel.files.changing.states import Change, Found, State, check_version, examine, examine_at, file_state
from carrel.files.changing.steps import Hidden
from carrel.files.versions import digest_of
from carrel.jail import Jail, Location
from carrel.text.encodings import UTF8, Encoding, binary_file, detect, usual_line_end

WriteMode = Literal["overwrite", "create", "append"]
Precondition = Callable[[str | None], None]
"""Is shown the version that a raw write or delete would replace, and raises to refuse. A folder's is empty."""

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
        if expected_version is not None:
            check_version(location.path, old.version if old else None, expected_version)
        if notes.is_note(location.path):
            return _write_note(jail, journal, location, old, content, description, append=mode == "append")
        if old and mode == "append":
            return _append(jail, journal, old, content)
        return replace(jail, journal, location.path, old, content.encode())


def check_put(jail: Jail, path: str, precondition: Precondition) -> int | None:
    """Refuse a raw write before its body is read. Returns the size of what it would replace."""
    with _target(jail, path) as (_, old):
        precondition(old.version if old else None)
        return old.size if old else None


def put_file(jail: Jail, journal: Journal, path: str, data: bytes, precondition: Precondition) -> WriteResult:
    """A raw write: exact bytes, note or not."""
    with _target(jail, path) as (location, old):
        precondition(old.version if old else None)
        return replace(jail, journal, location.path, old, data)


def put_draft(
    jail: Jail, journal: Journal, path: str, draft: disk.Draft, digest: str, precondition: Precondition
) -> WriteResult:
    """A raw write whose bytes have been streamed to the workspace's root, and synced."""
    with _target(jail, path) as (location, old):
        precondition(old.version if old else None)
        before = _make_way(journal, old, draft.size, on_disk=True)
        if before and before.mode is not None:
            os.fchmod(draft.fd, before.mode)
        journal.keep_new(None, digest, draft.size, disk.read_chunks(draft.fd))
        journal.transaction.add(Hidden(hidden := draft.give_up()))
        make_parents(journal, location)
        publish_over(journal, hidden, location.path, replaces=before is not None)
        journal.transaction.publish()
        after = file_state(os.fstat(draft.fd), digest)
        journal.record(Change(location.path, before, after))
        return _result(location.path, before, after)


def create_directory(jail: Jail, journal: Journal, path: str) -> FolderResult:
    with jail.locate(path) as location:
        if location.kind is None:
            location.check_new_names()
            journal.admit(0, 0, len(location.missing) + 1)
            make_parents(journal, location)
            make_folder(journal, location.path)
            journal.transaction.publish()
        elif location.kind != "directory":
            raise already_exists(location.path, "It is not a folder. Choose another name, or move it first.")
        return FolderResult(path=location.path, created=location.kind is None)


def replace(
    jail: Jail, journal: Journal, path: str, old: Found | None, data: bytes, *, implied: bool = False
) -> WriteResult:
    before = _make_way(journal, old, len(data))
    digest = digest_of([data])
    journal.keep_new(before, digest, len(data), [data])
    piece = Piece(path, State("file", digest, len(data), before.mode if before else None), [data])
    return _result(path, before, place(jail, journal, piece, before, implied=implied))


def save_text(
    jail: Jail,
    journal: Journal,
    path: str,
    old: Found | None,
    text: str,
    encoding: Encoding,
    *,
    was: str,
    description: str | None = None,
    append: bool = False,
    implied: bool = False,
) -> tuple[WriteResult, str]:
    """A note gets its header here, whichever door or tool saves it. Also returns the text as it was saved."""
    if notes.is_note(path):
        text = notes.with_header(text, path, was, description)
    data = encode(text, encoding, path)
    if old and append and data.startswith(old.read()):
        after = appending.append(jail, journal, old, appending.ending_of(jail, old), data[old.size :])
        return _result(path, after, after), text
    return replace(jail, journal, path, old, data, implied=implied), text


def give_header(jail: Jail, journal: Journal, path: str, *, implied: bool = False) -> None:
    """Save a note again if it has no header."""
    with examine_at(jail, path) as old:
        if old and old.file:
            text, encoding = decode(jail, old)
            if not notes.split_header(text)[0]:
                save_text(jail, journal, path, old, text, encoding, was=text, implied=implied)


def decode(jail: Jail, old: Found) -> tuple[str, Encoding]:
    """A file's text for a change to it. Encoding that text again gives back the same bytes."""
    if old.size > jail.settings.max_edit_bytes:
        raise too_large_to_edit(old.entry.path, jail.settings.max_edit_bytes)
    if (encoding := detect(old.read(), jail.settings.encodings)) is None:
        raise binary_file(old.entry.path)
    return encoding.decode(old.read()), encoding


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
    return text if usual_line_end(model) == "\n" else text.replace("\r\n", "\n").replace("\n", "\r\n")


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


def too_large_to_edit(path: str, limit: int) -> CarrelError:
    return CarrelError(
        "too_large",
        f"{quoted(path)} is or would be larger than {limit:d} bytes, the limit for editing.",
        "Split it into smaller files, or replace it whole with a raw PUT.",
        for_programs=True,
    )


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
        was, encoding = decode(jail, old)
        own, addition = notes.leading_headers(text)
        description = next(filter(None, (notes.one_line(description or ""), *own)), None)
        text = was + with_line_ends_of(was, addition)
    else:
        was = _first_line(jail, old) if old else ""
        encoding = UTF8
    result, text = save_text(
        jail, journal, location.path, old, text, encoding, was=was, description=description, append=append
    )
    return {**result, "description": notes.describe(text, location.path)}


def _append(jail: Jail, journal: Journal, old: Found, content: str) -> WriteResult:
    path, ending = old.entry.path, appending.ending_of(jail, old)
    if ending.encoding is None:
        raise binary_file(path)
    addition = encode(with_line_ends_of(ending.line_end, content), ending.encoding, path)
    after = appending.append(jail, journal, old, ending, addition[len(ending.encoding.bom) :])
    return _result(path, after, after)


def _first_line(jail: Jail, old: Found) -> str:
    """Empty for a binary file."""
    data = next(iter(old.pieces()), b"")
    encoding = detect(data, jail.settings.encodings, complete=False)
    return encoding.show(data[len(encoding.bom) : disk.CHUNK]).partition("\n")[0].rstrip() if encoding else ""


def _make_way(journal: Journal, old: Found | None, size: int, *, on_disk: bool = False) -> State | None:
    journal.admit(size - (old.size if old else 0), 0 if old else 1, staged=0 if on_disk else size)
    return journal.keep(old) if old else None


def _result(path: str, before: State | None, after: State) -> WriteResult:
    return WriteResult(path=path, size=after.size, version=after.version or "", created=before is None)
