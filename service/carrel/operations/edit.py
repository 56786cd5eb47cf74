"""Replacing literal text in a file. Every byte that is not replaced stays as it was."""

import bisect
import itertools
import re
from collections.abc import Iterable, Iterator

from carrel import documents
from carrel.change.plan import Plan
from carrel.errors import CarrelError, quoted
from carrel.files.states import check_version
from carrel.jail import Jail
from carrel.operations.text_files import encodable, read_text, too_large_to_edit
from carrel.operations.write import check_characters, remarks, save_text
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
    """Matching is done with every line end read as a line feed, so that either spelling finds either."""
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
            text, found = read_text(jail, old, encoding)
            plain, wanted, new = (with_line_feeds(each, found.cr) for each in (text, old_text, new_text))
            first, count = plain.find(wanted), plain.count(wanted)
            if first < 0:
                raise _no_match(plain, wanted, path, found, old.read())
            if not replace_all and plain.find(wanted, first + 1) >= 0:
                raise _ambiguous(plain, wanted, path)
            if len(text) + count * (len(new) - len(wanted)) > jail.settings.max_edit_bytes:
                raise too_large_to_edit(path, jail.settings.max_edit_bytes)
            with encodable(found, path):
                # In a file of line feeds, a CRLF that only the new text has is meant.
                data = _substitute(old.read(), text, found, wanted, new_text if wanted == old_text else new)
            edited = found.decode(data)
            written, saved = save_text(jail, plan, path, old, edited, found, was=text, data=data)
    header_lines = 0 if saved == edited else _line_ends(saved, found) - _line_ends(edited, found)
    lines = _new_lines(plain, wanted, new, header_lines)
    whole = first_alone = Comparison.of(text, saved)
    if count > 1:
        first_alone = whole.up_to(plain.count("\n", 0, first + len(wanted)) + 1, lines[0] + new.count("\n"))
    diff, cut = whole.unified(path, min(_MOST_DIFF_CHARS, jail.settings.max_result_chars))
    return EditResult(
        path=path,
        replacements=count,
        lines=lines,
        version=written["version"],
        short_diff=first_alone.short(),
        diff=diff,
        truncated=cut,
        **remarks(path, edited, saved, found),
    )


def _substitute(data: bytes, text: str, encoding: Encoding, wanted: str, new: str) -> bytes:
    if encoding.codec == "utf-8" and "\r" not in text:
        return encoding.encode(text.replace(wanted, new))
    return splice(data, text, encoding, _replacements(text, wanted, new, encoding.cr))


def _replacements(text: str, wanted: str, new: str, cr: bool) -> Iterator[Replacement]:
    """The new text's lines end as those that it replaces do, or else as most of the file's."""
    plain, usual = with_line_feeds(text, cr), usual_line_end(text)
    if "\r" in text:
        new = with_line_feeds(new, cr)
    # Where each CRLF lies in `plain`. A position in `text` is further on by the number before it.
    joints = [found.start() - index for index, found in enumerate(re.finditer("\r\n", text))]
    for at in _occurrences(plain, wanted, len(wanted)):
        start, end = (place + bisect.bisect_left(joints, place) for place in (at, at + len(wanted)))
        line_end = usual_line_end(text[start:end]) if "\n" in wanted else usual
        yield Replacement(start, end, new.replace("\n", usual if line_end == "\r" and not cr else line_end))


def _occurrences(text: str, wanted: str, step: int) -> Iterator[int]:
    at = text.find(wanted)
    while at >= 0:
        yield at
        at = text.find(wanted, at + step)


def _line_ends(text: str, encoding: Encoding) -> int:
    return with_line_feeds(text, encoding.cr).count("\n")


def _lines_of(text: str, places: Iterable[int]) -> Iterator[int]:
    line, done = 1, 0
    for at in places:
        line += text.count("\n", done, at)
        done = at
        yield line


def _new_lines(text: str, wanted: str, new: str, header_lines: int) -> list[int]:
    growth = new.count("\n") - wanted.count("\n")
    before = _lines_of(text, _occurrences(text, wanted, len(wanted)))
    after = (max(line + index * growth + header_lines, 1) for index, line in enumerate(before))
    return [line for line, _ in itertools.islice(itertools.groupby(after), _MOST_LINES_LISTED)]


def _no_match(text: str, wanted: str, path: str, encoding: Encoding, data: bytes) -> CarrelError:
    hint = "Read the file and copy the text exactly, with its spaces and without line numbers."
    nearest = near_miss(text, wanted)
    if nearest and nearest.differences:
        named = (
            f"line {line} has {has} where `old_text` has {had}" for line, has, had in nearest.differences
        )
        hint = f"The file has text that only looks the same: {'; '.join(named)}."
    if documents.kind_of_text(data[:HEAD], path):
        hint += ' An edit works on the source, which read_file shows with view="source".'
    if encoding.guessed:
        hint += f" Its encoding, {encoding.name}, is a guess, which `encoding` corrects."
    if nearest:
        hint += f" The nearest passage starts at line {nearest.line}:\n{nearest.passage}"
    return CarrelError(
        "no_match", f"`old_text` is not in {quoted(path)}. Nothing was changed.", hint, argument="old_text"
    )


def _ambiguous(text: str, wanted: str, path: str) -> CarrelError:
    places = itertools.islice(_occurrences(text, wanted, 1), _MOST_LINES_NAMED)
    lines = list(dict.fromkeys(_lines_of(text, places)))
    count = max(text.count(wanted), 2)
    where = ", ".join(map(str, lines)) + (" and more" if count > _MOST_LINES_NAMED else "")
    return CarrelError(
        "ambiguous_match",
        f"`old_text` is in {quoted(path)} {count} times, at line{'s' * (len(lines) > 1)} {where}.",
        "Add neighbouring text until it is unique, or pass replace_all=true.",
        argument="old_text",
    )
