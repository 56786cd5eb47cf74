"""Works out the least that turns some lines of a document into others. Nothing is changed here."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from carrel.authoring.tracked.characters import Char, Paragraph
from carrel.authoring.tracked.lines import NewLine, OldLine, text_of
from carrel.authoring.tracked.markup import Node, format_of, refusal
from carrel.errors import CarrelError, quoted
from carrel.text.comparing.pairing import pair_up
from carrel.text.comparing.words import changed_words
from carrel.text.three_way_merge import Hunk, common_length, hunks

_FIRST_STAND_IN = 0x100000  # of a private plane
_OBJECT_MARK = re.compile(r"\[(?:Footnote|Endnote) \w+\]|[\U00100000-\U0010fffd]")


class Replacement(NamedTuple):
    """Some characters give way to a text. Either may be empty."""

    deleted: list[Char]
    text: str
    before: list[Char]
    """A few of the paragraph's characters before them, the nearest first."""
    after: list[Char]
    paragraph: Paragraph


class Addition(NamedTuple):
    """New paragraphs or rows, before or after a line."""

    lines: list[NewLine]
    beside: OldLine
    is_after: bool


class Removal(NamedTuple):
    """A whole paragraph or row goes."""

    paragraph: Paragraph
    row: Node | None


Step = Replacement | Addition | Removal

_NEIGHBOURS = 24  # enough to see past the longest mark of formatting


def steps_for(old: list[OldLine], new: list[NewLine]) -> Iterator[Step]:
    """Yield the steps, in the order of the text."""
    if len(old) == len(new) == 1 and old[0].label and not new[0].label and not new[0].text:
        new = []  # its number goes too, and so the paragraph
    for hunk in hunks([line.text for line in old], [line.text for line in new]):
        for effect, group in groupby(_pairs(old, new, hunk), _effect_of):
            pairs = list(group)
            if effect == "added":
                yield _addition(old, pairs[0].start, new[pairs[0].new_start : pairs[-1].new_end])
            elif effect == "removed":
                yield from _removals(old[pairs[0].start : pairs[-1].end])
            else:
                for pair in pairs:
                    yield from _rewording(old[pair.start : pair.end], new[pair.new_start : pair.new_end])


def _effect_of(pair: Hunk) -> str:
    if pair.start == pair.end:
        return "added"
    return "removed" if pair.new_start == pair.new_end else "reworded"


def _pairs(old: list[OldLine], new: list[NewLine], hunk: Hunk) -> Iterator[Hunk]:
    """Find which line of a hunk became which."""
    was = old[hunk.start : hunk.end]
    now = new[hunk.new_start : hunk.new_end]
    may_join = all(line.row is None for line in was) and not any(line.is_row for line in now)
    for pair in pair_up([line.text for line in was], [line.text for line in now], may_join=may_join):
        start = hunk.start + pair.start
        end = hunk.start + pair.end
        new_start = hunk.new_start + pair.new_start
        new_end = hunk.new_start + pair.new_end
        if start < end and new_start < new_end and (old[start].row is not None) != new[new_start].is_row:
            raise _broken_row()
        yield Hunk(start, end, new_start, new_end)


def _addition(old: list[OldLine], place: int, lines: list[NewLine]) -> Step:
    """The step that puts new lines before `old[place]`. Between two lines of one paragraph, they are lines too."""
    for line in lines:
        _check_new_text(line.text)
    text = "\n".join(line.label + line.text for line in lines)
    beside = old[max(place - 1, 0)]
    paragraph = _paragraph_of(beside)
    if place > 0 and beside.end.kind == "sign":
        return Replacement([], f"{text}\n", [beside.end], [], paragraph)
    if place == 0 and (earlier := _break_before(beside)):
        return Replacement([], f"{text}\n", [earlier], [], paragraph)
    return Addition(lines, beside, is_after=place > 0)


def _removals(lines: list[OldLine]) -> Iterator[Step]:
    for paragraph, group in groupby(lines, _paragraph_of):
        own = list(group)
        earlier = _break_before(own[0])
        if own[0].row is not None or (earlier is None and own[-1].end.kind != "sign"):
            yield Removal(paragraph, own[0].row)
            continue
        chars = [char for line in own for char in [*line.chars, line.end]]
        if earlier and own[-1].end.kind != "sign":  # the paragraph's last lines
            chars = [earlier, *chars[:-1]]
        _check_deleted(chars)
        yield Replacement(chars, "", [], [], paragraph)


def _break_before(line: OldLine) -> Char | None:
    """The line break after which this line starts, unless it is the first of its paragraph."""
    first = next((char for char in line.chars if char.node is not None), line.end)
    if line.row is not None or line.paragraph is None or first not in line.paragraph.chars:
        return None
    earlier = line.paragraph.chars[: line.paragraph.chars.index(first)]
    return next((char for char in reversed(earlier) if char.text == "\n"), None)


def _rewording(old: list[OldLine], new: list[NewLine]) -> Iterator[Replacement]:
    if old[0].row is None:
        chars = [char for line in old for char in [*line.chars, line.end]]
        text = "\n".join(line.text for line in new)
        if new[0].label and not old[0].label:  # a paragraph gets no automatic number by an edit
            text = new[0].label + text
        yield from _replacements(chars[:-1], text, _paragraph_of(old[-1]))
        return
    cells = old[0].cells()
    texts = new[0].cells()
    if len(cells) != len(texts) or not new[0].text.endswith("|"):
        raise _broken_row()
    for (chars, end), text in zip(cells, texts, strict=True):
        if text_of(chars).strip() == text.strip():
            continue
        paragraph = next((char.paragraph for char in [*chars, end] if char.paragraph), None)
        if paragraph is None:
            raise refusal(
                "That cell is merged with another.", "Put the text into the first of the merged cells."
            )
        yield from _replacements(chars, text, paragraph)


def _replacements(chars: list[Char], text: str, fallback: Paragraph) -> Iterator[Replacement]:
    """Yield the words that differ between some characters and a text."""
    chars, text = _with_stand_ins(chars, text)

    def may_bridge(start: int, end: int) -> bool:
        return all(char.kind == "text" for char in chars[start:end])

    for words in changed_words(text_of(chars), text, may_bridge):
        hunk = _narrowed(words, chars, text)
        deleted = chars[hunk.start : hunk.end]
        inserted = text[hunk.new_start : hunk.new_end]
        _check_deleted(deleted)
        _check_new_text(inserted)
        before = chars[max(hunk.start - _NEIGHBOURS, 0) : hunk.start][::-1]
        after = chars[hunk.end : hunk.end + _NEIGHBOURS]
        is_amid_a_mark = before and after and before[0].kind == after[0].kind in ("fixed", "label", "frame")
        if not deleted and is_amid_a_mark:
            raise _not_text(before[::-1] + after)
        neighbours = [*deleted, *after[:1], *before[:1]]
        paragraph = next((char.paragraph for char in neighbours if char.paragraph), fallback)
        before = [char for char in before if char.paragraph is paragraph]
        after = [char for char in after if char.paragraph is paragraph]
        yield Replacement(deleted, inserted, before, after, paragraph)


def _with_stand_ins(chars: list[Char], text: str) -> tuple[list[Char], str]:
    """Put one character in place of each mark such as `[Footnote 1]`, on both sides, so that none is cut."""
    stand_ins: dict[str, str] = {}
    shorter: list[Char] = []
    for node, group in groupby(chars, lambda char: char.node if char.kind == "object" else None):
        own = list(group)
        if node is None:
            shorter += own
        else:
            stand_in = stand_ins.setdefault(text_of(own), chr(_FIRST_STAND_IN + len(stand_ins)))
            shorter.append(own[0]._replace(text=stand_in))
    for mark, stand_in in stand_ins.items():
        text = text.replace(mark, stand_in)
    return shorter, text


def _narrowed(hunk: Hunk, chars: list[Char], text: str) -> Hunk:
    """Keep the formatting within a word, as in a raised `2`, and the break between the paragraphs of a cell."""
    deleted = chars[hunk.start : hunk.end]
    inserted = text[hunk.new_start : hunk.new_end]
    if deleted and not inserted and hunk.start > 0:
        space = chars[hunk.start - 1]
        if (space.kind, deleted[-1].kind) == ("text", "end") and space.text == deleted[-1].text:
            return hunk._replace(start=hunk.start - 1, end=hunk.end - 1)
    if not deleted and hunk.start > 0 and inserted[-1:].isspace():
        space = chars[hunk.start - 1]
        is_before_a_mark = hunk.end < len(chars) and chars[hunk.end].kind == "style"
        if is_before_a_mark and (space.kind, space.text) == ("text", inserted[-1]):  # it may be hidden too
            return Hunk(*(place - 1 for place in hunk))
    if len({format_of(char.node) for char in deleted if char.node is not None}) < 2:
        return hunk
    head = common_length(text_of(deleted), inserted)
    tail = common_length(text_of(deleted)[head:][::-1], inserted[head:][::-1])
    return Hunk(hunk.start + head, hunk.end - tail, hunk.new_start + head, hunk.new_end - tail)


def _check_deleted(chars: list[Char]) -> None:
    kinds = {char.kind for char in chars}
    if kinds & {"fixed", "frame"} or (kinds & {"style", "label"} and "text" not in kinds):
        raise _not_text([char for char in chars if char.kind in ("fixed", "frame", "style", "label")])


def _check_new_text(text: str) -> None:
    if _OBJECT_MARK.search(text):
        raise refusal(
            "An edit cannot add or move a footnote, an endnote or a picture.",
            "Keep each mark such as [Footnote 1] after the same words, and change the text around it.",
        )


def _paragraph_of(line: OldLine) -> Paragraph:
    if line.paragraph is None:
        raise _not_text(line.chars)
    return line.paragraph


def _not_text(chars: list[Char]) -> CarrelError:
    return refusal(
        f"The edit would change {quoted(text_of(chars), 60)}, which is not typed text: "
        "it stands for formatting, an automatic number, an equation, a check box, a drawing or a comment.",
        "Keep that as it is in `new_text`, and change only the words around it.",
    )


def _broken_row() -> CarrelError:
    return refusal(
        "The edit would change the number of cells in a table's row.",
        "Keep each `|` of the row, or add or remove whole rows. Write a bar within a cell as `\\|`.",
    )
