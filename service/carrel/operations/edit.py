"""The operation behind `edit_file`: replacing literal text in a file. Every byte that is not replaced stays as it
was. A Word file is handed to `edit_word.py`.

Matching reads every line end as a line feed, so that `old_text` with LF finds a passage with CRLF, and the other
way round. In this module `text` is a file's text as it is, and `plain` is the same with only line feeds.
"""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import cast

from carrel import audit, documents
from carrel.change.plan import Plan
from carrel.errors import CarrelError, bad_argument
from carrel.files import notes
from carrel.files.states import check_version
from carrel.jail import Jail
from carrel.operations.edit_word import edit_word_file, is_word_file
from carrel.operations.save import remarks, save_text
from carrel.operations.text_files import check_characters, encodable, read_text, too_large_to_edit
from carrel.results.changes import EditResult
from carrel.text.byte_splices import Replacement, splice
from carrel.text.diffs import MOST_DIFF_CHARS, MOST_LINES_LISTED, Comparison
from carrel.text.encodings import HEAD, Encoding, usual_line_end, with_line_feeds
from carrel.text.match_errors import ambiguous_match, no_match


def edit_file(
    jail: Jail,
    plan: Plan,
    path: str,
    old_text: str,
    new_text: str,
    *,
    replace_all: bool = False,
    expected_version: str | None = None,
    encoding: str | None = None,
    track_changes: bool = True,
    comment: str | None = None,
) -> EditResult:
    """Plan to replace `old_text`, which must occur exactly once unless `replace_all` is set."""
    check_characters(old_text=old_text, new_text=new_text, comment=comment)
    if not old_text:
        raise CarrelError(
            "invalid_argument",
            "`old_text` is empty.",
            'To add to the end, use write_file with mode="append".',
            argument="old_text",
        )
    with jail.locate_to_change(path) as location:
        if location.require() != "file":
            raise location.not_a_file(location.kind)
        with plan.examine(location) as old:
            path = location.path
            audit.note_read(path)  # the answer, and a near miss, quote it
            check_version(path, old.version, expected_version)
            plan.rely_on(old)
            if is_word_file(old, path):
                options = {"replace_all": replace_all, "track_changes": track_changes, "comment": comment}
                return edit_word_file(jail, plan, path, old, old_text=old_text, new_text=new_text, **options)
            text, file_encoding = read_text(jail, old, encoding)
            if comment:
                raise bad_argument(
                    "comment", "is only for a Word file. Nothing was changed.", "Leave it out."
                )
            plain = with_line_feeds(text, file_encoding.cr)
            wanted = with_line_feeds(old_text, file_encoding.cr)
            new = with_line_feeds(new_text, file_encoding.cr)
            first = plain.find(wanted)
            count = plain.count(wanted)
            if first < 0:
                raise _no_match(plain, wanted, path, file_encoding, old.read())
            if not replace_all and plain.find(wanted, first + 1) >= 0:
                raise ambiguous_match(_lines_of(plain, _occurrences(plain, wanted, 1)), max(count, 2), path)
            if len(text) + count * (len(new) - len(wanted)) > jail.settings.max_edit_bytes:
                raise too_large_to_edit(path, jail.settings.max_edit_bytes)
            # In a file of line feeds, a CRLF that only the new text has is meant.
            replacement = new_text if wanted == old_text else new
            with encodable(file_encoding, path):
                data = _substitute(old.read(), text, file_encoding, wanted, replacement)
            edited = file_encoding.decode(data)
            lacks_a_header = notes.is_note(path) and not notes.split_header(text)[0]
            if edited == text and not lacks_a_header:
                return _unchanged_result(path, old.version, _why_unchanged(old_text, new_text))
            written, saved = save_text(jail, plan, path, old, edited, file_encoding, was=text, data=data)
    header_lines = (
        0
        if saved == edited
        else _count_line_ends(saved, file_encoding) - _count_line_ends(edited, file_encoding)
    )
    lines = _new_lines(plain, wanted, new, header_lines)
    whole = first_alone = Comparison.of(text, saved)
    if count > 1:
        last_old_line = plain.count("\n", 0, first + len(wanted)) + 1
        last_new_line = lines[0] + new.count("\n")
        first_alone = whole.up_to(last_old_line, last_new_line)
    diff, truncated = whole.unified(path, min(MOST_DIFF_CHARS, jail.settings.max_result_chars))
    result = EditResult(
        path=path,
        replacements=count,
        lines=lines,
        version=written["version"],
        short_diff=first_alone.short(),
        diff=diff,
        truncated=truncated,
    )
    return cast(EditResult, result | remarks(path, edited, saved, file_encoding))


def _unchanged_result(path: str, version: str, reason: str) -> EditResult:
    return EditResult(
        path=path,
        replacements=0,
        lines=[],
        version=version,
        short_diff="",
        diff="",
        truncated=False,
        detail=f"Nothing was changed. {reason}",
    )


def _substitute(data: bytes, text: str, encoding: Encoding, wanted: str, new: str) -> bytes:
    """The file's bytes with every occurrence of `wanted` replaced."""
    if encoding.codec == "utf-8" and "\r" not in text:
        return encoding.encode(text.replace(wanted, new))
    return splice(data, text, encoding, _replacements(text, wanted, new, encoding.cr))


def _replacements(text: str, wanted: str, new: str, cr: bool) -> Iterator[Replacement]:
    """The replacements to make in `text`. `cr` says whether a lone CR ends a line in this file.

    The new text's lines end as those that it replaces do, or else as most of the file's.
    """
    plain = with_line_feeds(text, cr)
    usual = usual_line_end(text)
    if "\r" in text:
        new = with_line_feeds(new, cr)
    # Where each CRLF lies in `plain`. A position in `text` is further on by the number before it.
    crlf_positions = [match.start() - index for index, match in enumerate(re.finditer("\r\n", text))]
    for plain_start in _occurrences(plain, wanted, len(wanted)):
        plain_end = plain_start + len(wanted)
        start = plain_start + bisect.bisect_left(crlf_positions, plain_start)
        end = plain_end + bisect.bisect_left(crlf_positions, plain_end)
        line_end = usual_line_end(text[start:end]) if "\n" in wanted else usual
        if line_end == "\r" and not cr:
            line_end = usual
        yield Replacement(start, end, new.replace("\n", line_end))


def _occurrences(text: str, wanted: str, step: int) -> Iterator[int]:
    """The positions of `wanted`. With a `step` of 1, overlapping ones are among them."""
    position = text.find(wanted)
    while position >= 0:
        yield position
        position = text.find(wanted, position + step)


def _count_line_ends(text: str, encoding: Encoding) -> int:
    return with_line_feeds(text, encoding.cr).count("\n")


def _lines_of(text: str, positions: Iterable[int]) -> Iterator[int]:
    """The line number of each position. They must be in ascending order."""
    line = 1
    counted_up_to = 0
    for position in positions:
        line += text.count("\n", counted_up_to, position)
        counted_up_to = position
        yield line


def _new_lines(plain: str, wanted: str, new: str, header_lines: int) -> list[int]:
    """The lines on which the replacements start after the edit. `header_lines` is what a note's header added."""
    growth = new.count("\n") - wanted.count("\n")
    before = _lines_of(plain, _occurrences(plain, wanted, len(wanted)))
    after = (max(line + index * growth + header_lines, 1) for index, line in enumerate(before))
    without_repeats = (line for line, _ in itertools.groupby(after))
    return list(itertools.islice(without_repeats, MOST_LINES_LISTED))


def _no_match(plain: str, wanted: str, path: str, encoding: Encoding, data: bytes) -> CarrelError:
    advice = ""
    if documents.kind_of_text(data[:HEAD], path):
        advice += ' An edit works on the source, which read_file shows with view="source".'
    if encoding.guessed:
        advice += f" Its encoding, {encoding.name}, is a guess, which `encoding` corrects."
    return no_match(plain, wanted, path, advice)


def _why_unchanged(old_text: str, new_text: str) -> str:
    """Explain an edit that leaves the same bytes."""
    if old_text == new_text:
        return "`old_text` and `new_text` are the same."
    if with_line_feeds(old_text, True) == with_line_feeds(new_text, True):
        return (
            "The texts differ only in their line ends, and an edit keeps the file's own. "
            "To change those, write the whole file with write_file."
        )
    return "The file would have been saved with the same bytes."
