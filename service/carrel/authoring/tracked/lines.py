"""Takes apart the old and the new lines of an edit: what is text, and what has the reader put around it?

A line may start with the name of its place, such as `[Header]`, and with an automatic number. A row has bars.
"""

import re
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from carrel.authoring.tracked.characters import Char, Paragraph
from carrel.authoring.tracked.markup import Node, ancestors, refusal

_PLACE = re.compile(r"\[(?:Header|Footer|(?:Footnote|Endnote) [^\]]+|Unused \w+)\] ")
_BAR = re.compile(r"(?<!\\)\|")
_COUNT = re.compile(r"\d+|(?<![^\W\d_])(?:[a-z]{1,4}|[A-Z]{1,4})(?![^\W\d_])")
_FIRST_LABEL = re.compile(r"\(?[1aAiI][.)]\s*")
_NEARBY_PARAGRAPHS = 60


def text_of(chars: list[Char]) -> str:
    return "".join(char.text for char in chars)


@dataclass
class OldLine:
    """A line of the document."""

    place: str
    label: str
    chars: list[Char]
    """What comes after those two."""
    end: Char
    paragraph: Paragraph | None
    """The first that it shows. A chart's line has none."""
    row: Node | None

    @classmethod
    def of(cls, chars: list[Char]) -> "OldLine":
        *chars, end = chars
        frame = text_of(list(takewhile(lambda char: char.kind == "frame", chars)))
        place = found[0] if (found := _PLACE.match(frame)) else ""
        chars = chars[len(place) :]
        label = text_of(list(takewhile(lambda char: char.kind == "label", chars)))
        paragraph = next((char.paragraph for char in [*chars, end] if char.paragraph), None)
        row = None
        if paragraph and frame.startswith("| ", len(place)):
            *_, row = ancestors(paragraph.elements[0], "tr")
        return cls(place, label, chars[len(label) :], end, paragraph, row)

    @property
    def text(self) -> str:
        return text_of(self.chars)

    def cells(self) -> list[tuple[list[Char], Char]]:
        """A row's cells. Each has its characters without the spaces and escapes of the frame, and its end."""
        cells: list[list[Char]] = []
        for char in self.chars:
            if char.kind == "frame" and char.text == "|":
                cells.append([])
            elif char.kind != "frame" or char.text != "\\":
                cells[-1].append(char)
        return [(cell[1:-1], cell[-1]) for cell in cells[:-1]]


class NewLine(NamedTuple):
    """A line as the caller wants it."""

    label: str
    text: str
    numbered_like: Paragraph | None
    """The nearest paragraph whose automatic number has the form of `label`."""
    is_row: bool

    def cells(self) -> list[str]:
        cells = _BAR.split(self.text)[1:-1]
        return [cell.removeprefix(" ").removesuffix(" ").replace("\\|", "|") for cell in cells]


def new_lines(text: str, old: list[OldLine], paragraphs: list[Paragraph]) -> list[NewLine]:
    """Take apart the text that is to stand for the `old` lines. `paragraphs` are all of the document's."""
    has_rows = any(line.row is not None for line in old)
    numbered = _numbered_nearby(old, paragraphs)
    typed = [line.text for line in old if not line.label]
    found: list[NewLine] = []
    lines = text.removesuffix("\n").split("\n") if text else []
    for whole_line in lines:
        line = _without_place(whole_line, old)
        if found and found[-1].is_row and not found[-1].text.endswith("|"):  # a line break within a cell
            found[-1] = found[-1]._replace(text=f"{found[-1].text}\n{line}")
        elif has_rows and line.startswith("|"):
            found.append(NewLine("", line, None, is_row=True))
        else:
            new = _with_label(line, numbered, typed, reach=len(lines) + len(old))
            if _starts_another_list(new, found, old):
                numbered = {pattern: own for pattern, own in numbered.items() if not re.match(pattern, line)}
                new = NewLine("", line, None, is_row=False)
            found.append(new)
    return found


def _starts_another_list(line: NewLine, earlier: list[NewLine], old: list[OldLine]) -> bool:
    """Whether a line counts from the start, away from the list that it looks like. It then keeps its typed number."""
    if not line.numbered_like or not _FIRST_LABEL.fullmatch(line.label):
        return False
    if earlier and earlier[-1].label:  # an inner list starts anew by itself
        return False
    pattern = _pattern_of(line.numbered_like.shown.label)
    is_in_that_list = any(re.fullmatch(pattern, each.label) for each in old)
    has_the_first = any(each.label == line.label for each in old)
    if is_in_that_list:
        return not has_the_first and bool(earlier)
    last = old[-1].paragraph
    stands_before_it = last is not None and line.numbered_like.index == last.index + 1
    return not stands_before_it


def _without_place(line: str, old: list[OldLine]) -> str:
    places = {each.place for each in old}
    found = _PLACE.match(line)
    if not found or places == {""}:
        return line
    if found[0] not in places:
        raise refusal(
            f"An edit cannot add a {found[0].strip()}, or move text there.",
            "Keep the mark at the start of the line as it is.",
        )
    return line[found.end() :]


def _numbered_nearby(old: list[OldLine], paragraphs: list[Paragraph]) -> dict[str, list[Paragraph]]:
    """For each form of automatic number, as a pattern, the paragraphs that have it, the nearest first."""
    own = [line.paragraph for line in old if line.paragraph]
    if not own:
        return {}
    before = paragraphs[max(own[0].index - _NEARBY_PARAGRAPHS, 0) : own[0].index]
    after = paragraphs[own[-1].index + 1 : own[-1].index + _NEARBY_PARAGRAPHS]
    nearby = sorted(before + after, key=lambda paragraph: abs(paragraph.index - own[0].index))
    by_pattern: dict[str, list[Paragraph]] = {}
    for paragraph in own + nearby:
        if paragraph.shown.label and paragraph.shown.part == own[0].shown.part:
            by_pattern.setdefault(_pattern_of(paragraph.shown.label), []).append(paragraph)
    return by_pattern


def _pattern_of(label: str) -> str:
    """A pattern for the labels of the same list and depth: `5.2` and `6.1`, but not `(a)`."""
    pattern = ""
    place = 0
    for count in _COUNT.finditer(label):
        pattern += re.escape(label[place : count.start()])
        if count[0].isdigit():
            pattern += r"(\d{1,4})"
        else:
            letters = "[a-z]|[ivxl]{2,6}" if count[0].islower() else "[A-Z]|[IVXL]{2,6}"
            pattern += f"(?:{letters}|{count[0]})"
        place = count.end()
    return pattern + re.escape(label[place:])


def _with_label(line: str, numbered: dict[str, list[Paragraph]], typed: list[str], reach: int) -> NewLine:
    """Split off the line's automatic number, unless the old lines have such numbers as `typed` text."""
    for pattern, paragraphs in numbered.items():
        found = re.match(pattern, line)
        if found and not any(re.match(pattern, text) for text in typed):
            paragraph = _of_the_same_list(found, paragraphs)
            known = re.match(pattern, paragraph.shown.label)
            if known and _is_a_label(found, known, reach):
                return NewLine(found[0], line[found.end() :], paragraph, is_row=False)
    return NewLine("", line, None, is_row=False)


def _of_the_same_list(found: re.Match[str], paragraphs: list[Paragraph]) -> Paragraph:
    """The nearest paragraph that has this number or the one before. A list and its inner list may look alike."""
    for paragraph in paragraphs:
        known = found.re.match(paragraph.shown.label)
        if known and known.groups() and int(found.groups()[-1]) - int(known.groups()[-1]) in (0, 1):
            return paragraph
    return paragraphs[0]


def _is_a_label(found: re.Match[str], known: re.Match[str], reach: int) -> bool:
    """Whether it is no word or amount, as in `A tenant` or `30 days`: it must be near the `known` one of its list."""
    label = found[0].strip()
    if found[0] == known[0] or label.endswith(")"):
        return True
    if found.groups():
        is_near = abs(int(found[1]) - int(known[1])) <= reach
        return is_near and not (label.isdigit() and found.string[found.end() :][:1].islower())
    return len(label) > 1
