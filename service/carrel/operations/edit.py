"""The operation behind `edit_file`: replacing literal text in a file. Every byte that is not replaced stays as it
was.

Matching reads every line end as a line feed, so that `old_text` with LF finds a passage with CRLF, and the other
way round. In this module `text` is a file's text as it is, and `plain` is the same with only line feeds.
"""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator

from carrel import documents
from carrel.change.plan import Plan
from carrel.errors import CarrelError, quoted
from carrel.files.states import check_version
from carrel.jail import Jail
from carrel.operations.save import remarks, save_text
from carrel.operations.text_files import check_characters, encodable, read_text, too_large_to_edit
from carrel.results.changes import EditResult
from carrel.text.byte_splices import Replacement, splice
from carrel.text.diffs import Comparison
from carrel.text.encodings import HEAD, Encoding, usual_line_end, with_line_feeds
from carrel.text.near_misses import near_miss

_MOST_LINES_NAMED = 20
_MOST_LINES_LISTED = 200
_MOST_DIFF_CHARS = 20_000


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
) -> EditResult:
    """Plan to replace `old_text`, which must occur exactly once unless `replace_all` is set."""
    check_characters(old_text=old_text, new_text=new_text)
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
            check_version(path, old.version, expected_version)
            plan.rely_on(old)
            text, file_encoding = read_text(jail, old, encoding)
            plain = with_line_feeds(text, file_encoding.cr)
            wanted = with_line_feeds(old_text, file_encoding.cr)
            new = with_line_feeds(new_text, file_encoding.cr)
            first = plain.find(wanted)
            count = plain.count(wanted)
            if first < 0:
                raise _no_match(plain, wanted, path, file_encoding, old.read())
            if not replace_all and plain.find(wanted, first + 1) >= 0:
                raise _ambiguous(plain, wanted, path)
            if len(text) + count * (len(new) - len(wanted)) > jail.settings.max_edit_bytes:
                raise too_large_to_edit(path, jail.settings.max_edit_bytes)
            # In a file of line feeds, a CRLF that only the new text has is meant.
            replacement = new_text if wanted == old_text else new
            with encodable(file_encoding, path):
                data = _substitute(old.read(), text, file_encoding, wanted, replacement)
            edited = file_encoding.decode(data)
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
    diff, truncated = whole.unified(path, min(_MOST_DIFF_CHARS, jail.settings.max_result_chars))
    return EditResult(
        path=path,
        replacements=count,
        lines=lines,
        version=written["version"],
        short_diff=first_alone.short(),
        diff=diff,
        truncated=truncated,
        **remarks(path, edited, saved, file_encoding),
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
    return list(itertools.islice(without_repeats, _MOST_LINES_LISTED))


def _no_match(plain: str, wanted: str, path: str, encoding: Encoding, data: bytes) -> CarrelError:
    """The error for text that is not in the file, with a hint at the likeliest reason."""
    hint = "Read the file and copy the text exactly, with its spaces and without line numbers."
    nearest = near_miss(plain, wanted)
    if nearest and nearest.differences:
        lookalikes = (
            f"line {line} has {has} where `old_text` has {had}" for line, has, had in nearest.differences
        )
        hint = f"The file has text that only looks the same: {'; '.join(lookalikes)}."
    if documents.kind_of_text(data[:HEAD], path):
        hint += ' An edit works on the source, which read_file shows with view="source".'
    if encoding.guessed:
        hint += f" Its encoding, {encoding.name}, is a guess, which `encoding` corrects."
    if nearest:
        hint += f" The nearest passage starts at line {nearest.line}:\n{nearest.passage}"
    return CarrelError(
        "no_match", f"`old_text` is not in {quoted(path)}. Nothing was changed.", hint, argument="old_text"
    )


def _ambiguous(plain: str, wanted: str, path: str) -> CarrelError:
    """The error for text that is in the file more than once."""
    positions = itertools.islice(_occurrences(plain, wanted, 1), _MOST_LINES_NAMED)
    lines = list(dict.fromkeys(_lines_of(plain, positions)))
    count = max(plain.count(wanted), 2)
    noun = "lines" if len(lines) > 1 else "line"
    where = ", ".join(map(str, lines))
    if count > _MOST_LINES_NAMED:
        where += " and more"
    return CarrelError(
        "ambiguous_match",
        f"`old_text` is in {quoted(path)} {count} times, at {noun} {where}.",
        "Add neighbouring text until it is unique, or pass replace_all=true.",
        argument="old_text",
    )
