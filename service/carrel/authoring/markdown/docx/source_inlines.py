"""Spells a Word paragraph's runs as Markdown again, for `source.py`."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from carrel.authoring.markdown.inlines import SHORTEST_WRAPPED_LINE
from carrel.authoring.markdown.tree import Mark

_MARKDOWN: dict[Mark, str] = {"bold": "**", "italic": "*", "struck": "~~"}
_TAGS: dict[Mark, str] = {
    "bold": "b",
    "italic": "i",
    "struck": "s",
    "underlined": "u",
    "raised": "sup",
    "lowered": "sub",
}
_COULD_BE_MARKUP = re.compile(
    r"[\\`*]|~(?=~)|(?<=~)~|&(?=#?\w+;)|<(?=[\w/!?])|\[(?=\^)|\](?=[(\[:])|!$"
    r"|(?<![^\W_])_(?![ _]|$)|(?<=[^\s_])_(?![^\W_])"
)
_COULD_START_A_BLOCK = re.compile(r"^ *(?=#{1,6}(?: |$)|>|[-+](?: |$)|[-=]+ *$|_{3,7}$|\|)", re.MULTILINE)
_COULD_START_AN_ITEM = re.compile(r"^ *(\d{1,9})(?=[.)](?: |$))", re.MULTILINE)
_SPACE_AROUND = re.compile(r"(\s*)(.*?)(\s*)", re.DOTALL)


class Run(NamedTuple):
    text: str
    marks: frozenset[Mark] = frozenset()
    link: str = ""
    is_markdown: bool = False
    """It is a picture or a footnote's mark, and is spelled already."""


def markdown_of(runs: Sequence[Run], *, on_one_line: bool = False) -> str:
    """A paragraph's Markdown. A heading and a cell must be `on_one_line`."""
    text = ""
    for link, group in groupby(runs, lambda run: run.link):
        linked = list(group)
        words = _marked(linked, list(_TAGS))
        if not link:
            text += words
        elif link.removeprefix("mailto:") == "".join(run.text for run in linked):
            text += f"<{link.removeprefix('mailto:')}>"
        else:
            text += f"[{words}]({destination(link)})"
    lines = text.split("\n")
    could_be_wrapped = any(len(line) >= SHORTEST_WRAPPED_LINE for line in lines[:-1])
    if on_one_line or not all(map(str.strip, lines)):
        text = "<br>".join(lines)
    elif could_be_wrapped:
        text = "\\\n".join(lines)
    if on_one_line:
        return text
    return _COULD_START_AN_ITEM.sub(r"\1\\", _COULD_START_A_BLOCK.sub(r"\\", text))


def escaped(text: str) -> str:
    """Text with a backslash only where it might else be read as markup."""
    return _COULD_BE_MARKUP.sub(lambda found: "\\" + found[0], text)


def destination(target: str) -> str:
    return f"<{target}>" if re.search(r"[ ()]", target) else target


def fence_for(code: str, shortest: int) -> str:
    longest_within = max(map(len, re.findall("`+", code)), default=0)
    return "`" * max(shortest, longest_within + 1)


def _marked(runs: list[Run], marks: list[Mark]) -> str:
    """Put the first of `marks` around the runs that have it, and the others within that."""
    if not marks:
        return _unmarked(runs)
    mark, *inner_marks = marks
    groups = groupby(runs, lambda run: mark in run.marks)
    pieces = [(has_mark, _marked(list(group), inner_marks)) for has_mark, group in groups]
    text = ""
    for index, (has_mark, piece) in enumerate(pieces):
        following = pieces[index + 1][1] if index + 1 < len(pieces) else ""
        text += _enclosed(piece, mark, text[-1:], following[:1]) if has_mark else piece
    return text


def _enclosed(piece: str, mark: Mark, before: str, after: str) -> str:
    """Markdown's marks are not seen in every place, so in the others this takes a tag."""
    found = _SPACE_AROUND.fullmatch(piece)
    assert found is not None
    lead, words, trail = found.groups()
    if not words:
        return piece
    if mark in _MARKDOWN and _is_clear(lead or before, words[0]) and _is_clear(trail or after, words[-1]):
        return f"{lead}{_MARKDOWN[mark]}{words}{_MARKDOWN[mark]}{trail}"
    return f"<{_TAGS[mark]}>{piece}</{_TAGS[mark]}>"


def _is_clear(outside: str, inside: str) -> bool:
    """Whether a mark between these two characters is surely seen as one."""
    return outside not in ("*", "~") and (inside.isalnum() or not outside.isalnum())


def _unmarked(runs: list[Run]) -> str:
    text = ""
    for (is_markdown, is_code), group in groupby(runs, lambda run: (run.is_markdown, "code" in run.marks)):
        words = "".join(run.text for run in group)
        if is_code:
            fence = fence_for(words, 1)
            padding = " " if "`" in words else ""
            text += f"{fence}{padding}{words}{padding}{fence}"
        else:
            text += words if is_markdown else escaped(words)
    return text
