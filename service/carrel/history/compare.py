"""The work of `compare_files`: reading two files, or two versions of one, and giving a page of their differences.

`compare` gives the comparison as data. `carrel/text/comparing/` finds the differences, and puts them into words.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from carrel import documents
from carrel.errors import CarrelError, bad_argument, quoted
from carrel.files.content import TextContent, open_content
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.files.versions import content_digest, digest_of_file
from carrel.history import earlier_versions
from carrel.jail import OpenFile
from carrel.results.files import Skipped
from carrel.results.history import CompareResult
from carrel.settings import MIB
from carrel.text import encodings
from carrel.text.comparing import Difference, Text, describe, differences
from carrel.workspaces.access import Workspace

_MOST_TEXT_BYTES = 16 * MIB
_MOST_LINES = 250_000
_CHANGE_MARK = re.compile(r"(?:(?<!\|) )?\[Change \d+\]")


class ComparedFile(NamedTuple):
    """One side of a comparison."""

    path: str
    digest: str
    text: Text
    unread: str | None
    guessed_encoding: str | None


class FileComparison(NamedTuple):
    """Two files, and how their texts differ."""

    old: ComparedFile
    new: ComparedFile
    differences: list[Difference]


def compare(workspace: Workspace, path: str, other: str | None, version: str | None) -> FileComparison:
    """Compare `path` with the newer file `other`, or an earlier `version` of `path` with what it holds now."""
    if (other is None) == (version is None):
        raise bad_argument(
            "other",
            "or `version` is needed, and not both.",
            "Pass the newer file as `other`, or an earlier version of `path`, from file_history, as `version`.",
            for_programs=True,
        )
    return compare_versions(workspace, path, version, other or path, None)


def compare_versions(
    workspace: Workspace, path: str, version: str | None, other: str, other_version: str | None
) -> FileComparison:
    """Compare two files, each in an earlier version or, without one, as it is now."""
    old = _read(workspace, path, version)
    new = _read(workspace, other, other_version)
    return FileComparison(old, new, [] if old.digest == new.digest else differences(old.text, new.text))


def compare_files(
    workspace: Workspace,
    path: str,
    other: str | None = None,
    version: str | None = None,
    cursor: str | None = None,
) -> CompareResult:
    """One page of the differences, in words."""
    comparison = compare(workspace, path, other, version)
    old, new, found = comparison
    # Recognition adds lines to a document whose bytes stay the same.
    texts = f"{old.digest} {new.digest} {len(old.text.lines)} {len(new.text.lines)}"
    comparison_id = content_digest([texts.encode()])[:10]
    start = _resume(cursor, comparison_id) if cursor else (0, 0)
    diff, following = _page(comparison, start, workspace.store.settings.max_result_chars)
    result = CompareResult(
        path=old.path,
        other=new.path,
        diff=encodings.replace_surrogates(diff),
        differences=len(found),
        identical=old.digest == new.digest,
        truncated=following is not None,
        next_cursor=pack_page_token("compare", comparison_id, *following) if following else None,
    )
    if not result["identical"] and (unread := list(_unread(comparison))):
        result["unread"] = unread
    if not found:
        result["detail"] = sameness(comparison)
    return result


def _read(workspace: Workspace, path: str, version: str | None) -> ComparedFile:
    asked = path
    with workspace.open() as own, earlier_versions.open_file(workspace, asked, version) as (path, file):
        jail = own.route(asked)
        try:
            with open_content(file, path, documents.Limits.of(jail)) as content:
                if content is None:
                    raise encodings.binary_file(path)
                if content.document and content.document.awaits_recognition and not version:
                    documents.parse_in_background(jail, [path])
                return _compared_file(path, file, content)
        except documents.UnreadableError as error:
            raise error.about(path) from None


def _compared_file(path: str, file: OpenFile, content: TextContent) -> ComparedFile:
    if content.end > _MOST_TEXT_BYTES:
        raise _too_large(path)
    whole = content.encoding.show(content.read(content.start, content.end))
    if whole.count("\n") > _MOST_LINES:
        raise _too_large(path)
    lines = whole.replace("\r\n", "\n").removesuffix("\n").split("\n") if whole else []
    guess = content.encoding.name if content.encoding.guessed else None
    if document := content.document:
        text = Text(lines, True, document.is_printed, document.pages, document.unit)
        text = _without_change_marks(text, document)
        return ComparedFile(path, digest_of_file(file), text, document.shortfall(), guess)
    return ComparedFile(path, digest_of_file(file), Text(lines), None, guess)


def _without_change_marks(text: Text, document: documents.DocumentText) -> Text:
    """Take out a Word file's list of tracked changes, which would tell each a second time, and the marks for it."""
    first = next((each.line for each in document.headings if each.title == "Tracked changes"), 0)
    if not first or text.is_printed:
        return text
    lines = list(text.lines)
    count = 0
    while first + count <= len(lines) and lines[first + count - 1].startswith(f"[Change {count + 1}] "):
        lines[first + count - 1] = ""
        count += 1
    tracked = set()
    for index, line in enumerate(lines):
        lines[index], marks = _CHANGE_MARK.subn("", line)
        count -= marks
        if marks:
            tracked.add(index + 1)
    has_typed_marks = count < 0
    return text if has_typed_marks else text._replace(lines=lines, tracked_lines=tracked)


def _too_large(path: str) -> CarrelError:
    return CarrelError(
        "too_large",
        f"{quoted(path)} has more than {_MOST_TEXT_BYTES // MIB} MiB or {_MOST_LINES:,} lines of text, "
        "the limits for a comparison.",
        "Compare it in parts, or in a script.",
    )


def _resume(cursor: str, comparison_id: str) -> tuple[int, int]:
    earlier_id, index, offset = unpack_page_token("compare", cursor, str, int, int)
    if earlier_id != comparison_id:
        raise CarrelError(
            "version_conflict",
            "One of the files has changed since the cursor was given, or the cursor is another comparison's.",
            "Compare them again without `cursor`.",
            for_programs=True,
        )
    return index, offset


def _page(
    comparison: FileComparison, start: tuple[int, int], room: int
) -> tuple[str, tuple[int, int] | None]:
    """The text from `start` on, and where the next page starts: at a difference, and a character of its text."""
    first, offset = start
    page = ""
    for index in range(first, len(comparison.differences)):
        text = (
            describe(comparison.differences[index], comparison.old.text, comparison.new.text)[offset:] + "\n"
        )
        if len(page) + len(text) > room:
            if page:
                return page, (index, offset)
            cut = text.rfind("\n", 0, room) + 1 or room
            return text[:cut], (index, offset + cut)
        page += text
        offset = 0
    return page, None


def _unread(comparison: FileComparison) -> Iterator[Skipped]:
    for age, file in (("old", comparison.old), ("new", comparison.new)):
        if file.unread:
            yield Skipped(path=file.path, reason=f"The {age} file: {file.unread}")
        if file.guessed_encoding:
            yield Skipped(
                path=file.path, reason=f"The {age} file's encoding, {file.guessed_encoding}, is a guess."
            )


def sameness(comparison: FileComparison) -> str:
    """Say exactly how far two files without differences are the same."""
    old, new, _ = comparison
    if old.digest == new.digest:
        return "No differences: the files are the same, byte for byte."
    if old.unread or new.unread:
        return "The text that was read is the same. The files differ, perhaps in what was not read."
    if old.text.is_document or new.text.is_document:
        return (
            "The words are the same. The files differ in what is not compared: layout, formatting, pictures, "
            "formulas, properties or the tracking of changes."
        )
    return "The lines are the same. The files differ in their line ends, their encoding, or bytes that are no text."
