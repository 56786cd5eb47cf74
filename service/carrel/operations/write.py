"""The operations behind the tools `write_file` and `create_directory`.

`write_file` decides between creating, overwriting and appending, and between a note, a document and any other
file. The content then goes into the plan through `save.py`, `append.py` or `write_document.py`. Uploads are in
`raw_write.py`.
"""

from typing import Literal

from carrel import disk
from carrel.change.plan import Plan
from carrel.files import notes
from carrel.files.append_state import AppendState
from carrel.files.states import FOLDER, ExaminedEntry, check_version
from carrel.jail import Jail
from carrel.operations.append import append, ending_of
from carrel.operations.append_word import append_to_word_file
from carrel.operations.edit_word import is_word_file
from carrel.operations.save import allow_replacing, put_bytes, remarks, save_text, write_result
from carrel.operations.text_files import (
    check_characters,
    check_text_fits,
    check_utf8,
    encodable,
    read_text,
)
from carrel.operations.write_document import is_made_from_text, write_document
from carrel.operations.write_target import already_exists, write_target
from carrel.results.changes import FolderResult, WriteResult
from carrel.text.encodings import SAMPLE, UTF8, detect, with_line_feeds

WriteMode = Literal["overwrite", "create", "append"]


def write_file(
    jail: Jail,
    plan: Plan,
    path: str,
    content: str,
    *,
    description: str | None = None,
    mode: WriteMode = "overwrite",
    expected_version: str | None = None,
    encoding: str | None = None,
) -> WriteResult:
    """Plan to create, overwrite or append to a text file. A note gets its header, and a document is made."""
    check_characters(content=content, description=description)
    with write_target(jail, plan, path) as (location, old):
        if old and mode == "create":
            raise already_exists(location.path, 'Choose another name, or pass mode="overwrite" or "append".')
        if expected_version is not None:
            check_version(location.path, old.version if old else None, expected_version)
        if old and expected_version is not None:
            plan.rely_on(old)
        if old and old.size and mode == "append":
            return _append_by_kind(jail, plan, old, content, description, encoding)
        if old and mode == "overwrite" and expected_version is None and location.is_typed_apart():
            raise location.other_spelling("already_exists")
        check_utf8(encoding)
        if is_made_from_text(location.path):
            return write_document(jail, plan, location.path, old, content)
        check_text_fits(jail, location.path, old)
        if notes.is_note(location.path):
            if old and mode == "append":
                plan.rely_on(old)
            result = _write_note(jail, plan, location.path, old, content, description)
        elif old and mode == "append":
            result = _append(jail, plan, old, content, None)
        else:
            result = put_bytes(plan, location.path, old, content.encode())
        if mode == "overwrite":
            allow_replacing(plan, location.path)
        return result


def create_directory(jail: Jail, plan: Plan, path: str) -> FolderResult:
    """Plan a folder and any that are missing above it. One that exists already is no error."""
    with jail.locate_to_change(path) as location:
        if location.kind is None:
            location.check_new_names()
            plan.admit(size=0, files=0, folders=len(location.missing) + 1)
            plan.put(location.path, FOLDER)
        elif location.kind != "directory":
            raise already_exists(location.path, "It is not a folder. Choose another name, or move it first.")
        return FolderResult(path=location.path, created=location.kind is None)


def _write_note(
    jail: Jail, plan: Plan, path: str, old: ExaminedEntry | None, content: str, description: str | None
) -> WriteResult:
    text = content.removeprefix("\ufeff")
    was = _first_line(jail, old) if old else ""
    result, saved = save_text(jail, plan, path, old, text, UTF8, was=was, description=description)
    return {**result, **remarks(path, text, saved, UTF8)}


def _append_by_kind(
    jail: Jail, plan: Plan, old: ExaminedEntry, content: str, description: str | None, encoding: str | None
) -> WriteResult:
    path = old.entry.path
    if is_word_file(old, path):
        return append_to_word_file(jail, plan, path, old, content)
    if notes.is_note(path):
        return _append_to_note(jail, plan, old, content, description, encoding)
    return _append(jail, plan, old, content, encoding)


def _append_to_note(
    jail: Jail,
    plan: Plan,
    old: ExaminedEntry,
    content: str,
    description: str | None,
    named_encoding: str | None,
) -> WriteResult:
    """Append to a note. A header at the start of the addition is taken off, and may describe the whole note."""
    path = old.entry.path
    ending = ending_of(jail, old, named_encoding)
    was, encoding = read_text(jail, old, named_encoding)
    own_descriptions, addition = notes.leading_headers(content.removeprefix("\ufeff"))
    candidates = [notes.one_line(description or ""), *own_descriptions]
    description = next(filter(None, candidates), None)
    data = old.read() + _encode_addition(addition, ending, path)
    text = encoding.decode(data)
    result, saved = save_text(
        jail, plan, path, old, text, encoding, was=was, data=data, description=description, ending=ending
    )
    return {**result, **remarks(path, text, saved, encoding)}


def _append(
    jail: Jail, plan: Plan, old: ExaminedEntry, content: str, named_encoding: str | None
) -> WriteResult:
    path = old.entry.path
    ending = ending_of(jail, old, named_encoding)
    after = append(plan, old, ending, _encode_addition(content, ending, path))
    return {**write_result(path, after, created=False), **remarks(path, content, content, ending.encoding)}


def _encode_addition(addition: str, ending: AppendState, path: str) -> bytes:
    """The bytes to append: in the file's encoding, and with its line ends."""
    encoding = ending.encoding
    if ending.line_end != "\n":
        addition = with_line_feeds(addition, encoding.cr).replace("\n", ending.line_end)
    with encodable(encoding, path):
        return addition.encode(encoding.codec, encoding.errors)


def _first_line(jail: Jail, old: ExaminedEntry) -> str:
    """A file's first line, which is empty for a binary file."""
    start = old.start(SAMPLE)
    encoding = detect(start, jail.settings.encodings, complete=False)
    if encoding is None:
        return ""
    text = encoding.show(start[len(encoding.bom) : disk.CHUNK])
    return with_line_feeds(text, encoding.cr).partition("\n")[0].rstrip()
