"""Writing files and making folders."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from carrel import disk
from carrel.change.plan import Plan
from carrel.change.plan_nodes import Content, Node
from carrel.errors import CarrelError, quoted
from carrel.files import notes
from carrel.files.append_state import Ending
from carrel.files.states import FOLDER, Found, State, check_version, examine
from carrel.files.versions import content_digest
from carrel.jail import Jail, Location
from carrel.operations.append import append, ending_of
from carrel.operations.text_files import check_text_fits, check_utf8, encodable, read_text
from carrel.results.changes import FolderResult, Remarks, WriteResult
from carrel.text.byte_splices import Replacement, splice
from carrel.text.encodings import (
    SAMPLE,
    UTF8,
    Encoding,
    binary_file,
    detect,
    replace_surrogates,
    with_line_feeds,
)
from carrel.text.three_way_merge import common_length

WriteMode = Literal["overwrite", "create", "append"]
Precondition = Callable[[Found | None], None]
"""Is shown what a raw write or delete would replace, and raises to refuse."""

_SURROGATE = re.compile("[\ud800-\udfff]")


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
    check_characters(content=content, description=description)
    with _target(jail, plan, path) as (location, old):
        if old and mode == "create":
            raise already_exists(location.path, 'Choose another name, or pass mode="overwrite" or "append".')
        if expected_version is not None:
            check_version(location.path, old.version if old else None, expected_version)
        if old and expected_version is not None:
            plan.rely_on(old)
        if old and old.size and mode == "append":
            if notes.is_note(location.path):
                return _append_to_note(jail, plan, old, content, description, encoding)
            return _append(jail, plan, old, content, encoding)
        if old and mode == "overwrite" and expected_version is None and location.is_typed_apart():
            raise location.other_spelling("already_exists")
        check_text_fits(jail, location.path, old)
        check_utf8(encoding)
        if notes.is_note(location.path):
            if old and mode == "append":
                plan.rely_on(old)
            result = _write_note(jail, plan, location.path, old, content, description)
        elif old and mode == "append":
            result = _append(jail, plan, old, content, None)
        else:
            result = replace(plan, location.path, old, content.encode())
        if mode == "overwrite":
            _let_replace(plan, location.path)
        return result


def check_put(jail: Jail, path: str, precondition: Precondition | None) -> int | None:
    """Refuse a raw write before its body is read. Returns the size of what it would replace."""
    with _raw_target(jail, None, path, precondition) as (_, old):
        return old.size if old else None


def put_file(
    jail: Jail, plan: Plan, path: str, content: Content, state: State, precondition: Precondition | None
) -> WriteResult:
    """A raw write: exact bytes, note or not. `state` has their digest and size."""
    with _raw_target(jail, plan, path, precondition) as (location, old):
        result = _put(plan, location.path, old, content, state)
    if precondition is None:
        _let_replace(plan, location.path)
    plan.complete_version(result)
    return result


def create_directory(jail: Jail, plan: Plan, path: str) -> FolderResult:
    with jail.locate_to_change(path) as location:
        if location.kind is None:
            location.check_new_names()
            plan.admit(0, 0, len(location.missing) + 1)
            plan.put(location.path, FOLDER)
        elif location.kind != "directory":
            raise already_exists(location.path, "It is not a folder. Choose another name, or move it first.")
        return FolderResult(path=location.path, created=location.kind is None)


def replace(plan: Plan, path: str, old: Found | None, data: bytes) -> WriteResult:
    return _put(plan, path, old, Content.of(data), State("file", content_digest([data]), len(data)))


def save_text(
    jail: Jail,
    plan: Plan,
    path: str,
    old: Found | None,
    text: str,
    encoding: Encoding,
    *,
    was: str,
    data: bytes | None = None,
    description: str | None = None,
    ending: Ending | None = None,
) -> tuple[WriteResult, str]:
    """A note gets its header here, whichever door or tool saves it. Also returns the text as it was saved.

    `data` is the text's bytes, where they keep the file's own. With an `ending`, what only grows is appended to.
    """
    saved = notes.with_header(text, path, was, description) if notes.is_note(path) else text
    with encodable(encoding, path):
        data = encoding.encode(text) if data is None else data
        if saved != text:
            body = common_length(text[::-1], saved[::-1])
            data = splice(
                data, text, encoding, [Replacement(0, len(text) - body, saved[: len(saved) - body])]
            )
    if old and ending and data.startswith(old.read()):
        after = append(plan, old, ending, data[old.size :])
        return _result(path, after, created=False), saved
    if old and ending:
        plan.rely_on(old)
    return replace(plan, path, old, data), saved


def remarks(path: str, text: str, saved: str, encoding: Encoding) -> Remarks:
    """`text` is what the caller's change alone would have made."""
    said = Remarks()
    if notes.is_note(path):
        said["description"] = replace_surrogates(notes.describe(saved, path))
        if not notes.leading_headers(text)[0]:
            said["header_added"] = True
    if encoding.guessed:
        said["encoding"] = encoding.name
        said["encoding_guessed"] = True
    return said


def give_header(jail: Jail, plan: Plan, path: str) -> bool:
    """Save a note again if it has no header. Returns whether it did."""
    node = plan.node(path)
    if node is None or node.kind != "file":
        return False
    with plan.examine_node(node, path) as old:
        text, encoding = read_text(jail, old)
        if notes.split_header(text)[0]:
            return False
        plan.rely_on(old)
        save_text(jail, plan, path, old, text, encoding, was=text, data=old.read())
    return True


def decode(jail: Jail, old: Found, named: str | None = None) -> tuple[str, Encoding]:
    """A file's text, for a caller that will encode all of it again. That gives back the same bytes."""
    text, encoding = read_text(jail, old, named)
    with suppress(UnicodeEncodeError):
        if encoding.encode(text) == old.read():
            return text, encoding
    raise binary_file(old.entry.path)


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
def _target(jail: Jail, plan: Plan | None, path: str) -> Iterator[tuple[Location, Found | None]]:
    """Where a file is to be written, and the file that is there."""
    with jail.locate_to_change(path) as location:
        if location.kind == "file":
            with plan.examine(location) if plan else examine(location) as old:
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


@contextmanager
def _raw_target(
    jail: Jail, plan: Plan | None, path: str, precondition: Precondition | None
) -> Iterator[tuple[Location, Found | None]]:
    """`_target` for an upload, which keeps its own spelling."""
    with _target(jail.verbatim(), plan, path) as (location, old):
        if old and location.respelled:  # the volume ignores case, and has no room for both
            raise location.other_spelling("already_exists")
        if precondition:
            precondition(old)
        if precondition and plan and old:
            plan.rely_on(old)
        yield location, old


def _write_note(
    jail: Jail, plan: Plan, path: str, old: Found | None, content: str, description: str | None
) -> WriteResult:
    text, was = content.removeprefix("\ufeff"), _first_line(jail, old) if old else ""
    result, saved = save_text(jail, plan, path, old, text, UTF8, was=was, description=description)
    return {**result, **remarks(path, text, saved, UTF8)}


def _append_to_note(
    jail: Jail, plan: Plan, old: Found, content: str, description: str | None, named: str | None
) -> WriteResult:
    path, ending = old.entry.path, ending_of(jail, old, named)
    was, encoding = read_text(jail, old, named)
    own, addition = notes.leading_headers(content.removeprefix("\ufeff"))
    description = next(filter(None, (notes.one_line(description or ""), *own)), None)
    data = old.read() + _encoded(addition, ending, path)
    text = encoding.decode(data)
    result, saved = save_text(
        jail, plan, path, old, text, encoding, was=was, data=data, description=description, ending=ending
    )
    return {**result, **remarks(path, text, saved, encoding)}


def _append(jail: Jail, plan: Plan, old: Found, content: str, named: str | None) -> WriteResult:
    path, ending = old.entry.path, ending_of(jail, old, named)
    after = append(plan, old, ending, _encoded(content, ending, path))
    return {**_result(path, after, created=False), **remarks(path, content, content, ending.encoding)}


def _encoded(addition: str, ending: Ending, path: str) -> bytes:
    """In the file's encoding, and with its line ends."""
    encoding = ending.encoding
    if ending.line_end != "\n":
        addition = with_line_feeds(addition, encoding.cr).replace("\n", ending.line_end)
    with encodable(encoding, path):
        return addition.encode(encoding.codec, encoding.errors)


def _first_line(jail: Jail, old: Found) -> str:
    """Empty for a binary file."""
    start = old.start(SAMPLE)
    encoding = detect(start, jail.settings.encodings, complete=False)
    if encoding is None:
        return ""
    text = encoding.show(start[len(encoding.bom) : disk.CHUNK])
    return with_line_feeds(text, encoding.cr).partition("\n")[0].rstrip()


def _put(plan: Plan, path: str, old: Found | None, content: Content, new: State) -> WriteResult:
    """It keeps the old file's mode."""
    staged = 0 if content.draft else new.size
    if old:
        plan.admit(new.size - old.size, 0, staged=staged)
    else:
        plan.admit(new.size, 1, plan.count_missing_folders(path), staged=staged)
    state = new._replace(mode=old.mode if old else None, version=new.digest)
    plan.put(path, state, content)
    return _result(path, state, created=old is None)


def _node_at(plan: Plan, path: str) -> Node:
    node = plan.node(path)
    assert node is not None
    return node


def _let_replace(plan: Plan, path: str) -> None:
    """The caller asked for this content, whatever is there by the time that it is published."""
    node = _node_at(plan, path)
    node.may_replace = node.may_replace or node.origin is None


def _result(path: str, after: State, *, created: bool) -> WriteResult:
    return WriteResult(path=path, size=after.size, version=after.version or "", created=created)
