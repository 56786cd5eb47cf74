"""Finds `old_text` in a Word file's text, and gives the whole lines around it with what they are to become."""

import re
import unicodedata
from typing import NamedTuple

from carrel.authoring.tracked.characters import Char
from carrel.authoring.tracked.fields import Fields
from carrel.authoring.tracked.markup import refusal
from carrel.authoring.tracked.view import View
from carrel.text.match_errors import ambiguous_match, no_match

_END_MARK = r"\[Change \d+\]|\[Link: [^\n]*? <([^\n]*?)>\]"
_PASSING_MARK = re.compile(rf"(?<!\|) (?:{_END_MARK})|{_END_MARK}|\[Comment \d+\]")
"""The marks that the view leaves out. In a cell that has no text, the space before one is the table's."""


class Passage(NamedTuple):
    """Whole lines, counted from 0, and the text that is to stand for them."""

    lines: range
    new_text: str


class Matches(NamedTuple):
    passages: list[Passage]
    total: int
    first_chars: list[Char]
    left_alone: list[int]
    """The lines on which the text is too, but not as something that can be edited."""


def find_matches(
    view: View, fields: Fields, path: str, old_text: str, new_text: str, *, replace_all: bool
) -> Matches:
    """Find where to edit. Unless `replace_all` is set, that must be one place."""
    wanted, new = _as_in_the_view(view, old_text, new_text)
    overlapping = f"(?={re.escape(wanted)})"
    starts = [
        found.start() for found in re.finditer(re.escape(wanted) if replace_all else overlapping, view.text)
    ]
    if not wanted or not starts:
        raise _not_found(view, wanted or old_text, path)
    traced = {line: view.chars_of(line) for line in dict.fromkeys(map(view.line_at, starts))}
    editable = []
    left_alone = []
    for start in starts:
        line = view.line_at(start)
        chars = traced[line][start - view.line_starts[line] :][: len(wanted)]
        is_an_echo = any(field.repeats_the_text for field in fields.around(chars[0].node))
        is_text = any(char.paragraph for char in traced[line]) and not is_an_echo
        if is_text and not (replace_all and _is_generated(chars, fields)):
            editable.append(start)
        else:
            left_alone.append(line)
    if not editable:
        raise refusal(
            f"`old_text` is only in what cannot be edited, at line {left_alone[0] + 1}: a comment, a chart, "
            "an automatic number, or a field such as a table of contents.",
            "Edit the text that it comes from, or say what should change in a `comment` nearby.",
        )
    if len(editable) > 1 and not replace_all:
        raise ambiguous_match((view.line_at(start) + 1 for start in editable), len(editable), path)
    if len(editable) == 1 and new.startswith(wanted + "\n"):
        closing = _closing_marks(view, editable[0] + len(wanted))
        new = wanted + closing + new.removeprefix(wanted)
        wanted += closing
    passages = _passages(view, editable, len(wanted), new)
    chars = [char for line in passages[0].lines for char in view.chars_of(line)]
    offset = editable[0] - view.line_starts[passages[0].lines[0]]
    return Matches(
        passages, len(editable), chars[offset : offset + len(wanted)], list(dict.fromkeys(left_alone))
    )


def _closing_marks(view: View, position: int) -> str:
    """The rest of a line, if it only closes marks such as `[Not filled in: …]`. A new paragraph goes behind that."""
    line = view.line_at(position)
    rest = view.chars_of(line)[position - view.line_starts[line] : -1]
    if all(char.kind == "style" or char.text == " " for char in rest):
        return "".join(char.text for char in rest)
    return ""


def _as_in_the_view(view: View, old_text: str, new_text: str) -> tuple[str, str]:
    """Both texts without what the view does not have, unless the document has it as typed text."""
    old_text = unicodedata.normalize("NFC", old_text)
    new_text = unicodedata.normalize("NFC", new_text)
    if old_text in view.text:
        return old_text, new_text
    if not _addresses_in(new_text) <= _addresses_in(old_text):
        raise refusal("An edit cannot add a link, or change its address.", "Write the address as text.")
    if "\xa0" in old_text:
        old_text = old_text.replace("\xa0", " ")
        new_text = new_text.replace("\xa0", " ")
    return _PASSING_MARK.sub("", old_text), _PASSING_MARK.sub("", new_text)


def _addresses_in(text: str) -> set[str]:
    return {address for found in _PASSING_MARK.finditer(text) for address in found.groups() if address}


def _not_found(view: View, wanted: str, path: str) -> Exception:
    advice = ""
    if wanted.strip() and any(wanted.strip() in change for change in view.changes):
        advice = " It is in the list of tracked changes, which an edit can neither accept nor reject."
    elif re.search(r"\*\*|^#+ |\[\^", wanted, re.MULTILINE):
        advice = " A Word file reads without Markdown's signs, such as # and **."
    return no_match(view.text, wanted, path, advice)


def _is_generated(chars: list[Char], fields: Fields) -> bool:
    """Whether there are words or digits among them, and Word or the reader has made them all."""
    words = [char for char in chars if char.text.isalnum()]
    return bool(words) and all(char.kind != "text" or fields.computing(char.node) for char in words)


def _passages(view: View, starts: list[int], length: int, new: str) -> list[Passage]:
    """Widen each match to whole lines. Matches that share a line share a passage."""
    groups: list[tuple[range, list[int]]] = []
    for start in starts:
        end = start + length
        leaves_whole_lines = new.endswith("\n") or (
            not new and start == view.line_starts[view.line_at(start)]
        )
        stops_at_a_line = view.text[end - 1] == "\n" and (leaves_whole_lines or end == len(view.text))
        lines = range(view.line_at(start), view.line_at(end - 1 if stops_at_a_line else end) + 1)
        if groups and lines.start < groups[-1][0].stop:
            earlier, places = groups.pop()
            places.append(start)
            groups.append((range(earlier.start, lines.stop), places))
        else:
            groups.append((lines, [start]))
    passages = []
    for lines, places in groups:
        kept_starts = [view.line_starts[lines.start], *(place + length for place in places)]
        kept_ends = [*places, view.line_starts[lines.stop]]
        kept = [view.text[start:end] for start, end in zip(kept_starts, kept_ends, strict=True)]
        passages.append(Passage(lines, new.join(kept)))
    return passages
