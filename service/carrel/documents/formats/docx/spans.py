"""Turns the spans of a DOCX's line into text. A *span* is a stretch of text with one formatting.

`accepted_text` gives the line as it reads with its tracked changes accepted, and `redline` describes them.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple
from xml.etree.ElementTree import Element

from carrel.documents.formats.shared.text_marks import one_line
from carrel.documents.structure import Piece

_UNMARKED_SUPERSCRIPTS = re.compile(r"st|nd|rd|th|er|re|ère|e|ème|o|a|TM|SM")
_ONE_TERM = re.compile(r"[-−+]?\w+|\(.*\)|\[.*\]")
_OPENING_WORDS = 3
_CONTEXT_WORDS = 6


class TrackedChange(NamedTuple):
    """An insertion, a deletion, a move or a change of formatting."""

    kind: str
    """`inserted`, `deleted`, `moved here`, `moved away` or `formatted`."""
    author: str
    """Who made it, and on which day."""


class Formatting(NamedTuple):
    """The formatting that changes what text means."""

    aside: str = ""
    """Why it is not part of the text proper: `Hidden` or `Not filled in`."""
    struck: bool = False
    script: str = ""
    """`^` if it is raised, and `_` if it is lowered."""


class Span(NamedTuple):
    """A stretch of text with one formatting, within one tracked change or none."""

    text: str
    formatting: Formatting = Formatting()
    change: TrackedChange | None = None
    source: Element | None = None
    """The element that gave the text."""
    comment_id: str = ""
    """Set if it is the mark of a comment."""

    @property
    def is_removed(self) -> bool:
        return self.change is not None and self.change.kind in ("deleted", "moved away")

    @property
    def is_comment_mark(self) -> bool:
        return self.source is None and self.text.startswith("[Comment ")

    @property
    def is_wording(self) -> bool:
        """Whether it is text that stands in the document."""
        return bool(self.text) and not self.is_removed and not self.is_comment_mark


PLAIN = Span("")
"""The context of text that has no formatting and is in no tracked change."""


def accepted_text(spans: Iterable[Span]) -> str:
    """Join the spans that are not removed, with marks for what is raised, lowered, struck or hidden."""
    return "".join(piece for _, piece in marked_pieces(spans))


def marked_pieces(spans: Iterable[Span]) -> Iterator[tuple[list[Span], str]]:
    """Yield the spans that are not removed, in groups of one formatting, each with its text and its marks."""
    remaining = (span for span in spans if span.text and not span.is_removed)
    groups = [list(group) for _, group in groupby(remaining, lambda span: span.formatting)]
    before = ""
    for index, group in enumerate(groups):
        formatting = group[0].formatting
        piece = _text_of(group)
        if formatting.script:
            after = groups[index + 1][0].text[0] if index + 1 < len(groups) else ""
            piece = _mark_script(before, piece, after, formatting.script)
        if formatting.struck:
            piece = _enclose("~~", piece, "~~")
        if formatting.aside:
            piece = _enclose(f"[{formatting.aside}: ", piece, "]")
        before = piece[-1]
        yield group, piece


def pieces_of(spans: Iterable[Span]) -> Iterator[Piece]:
    """Yield a line's text with what is removed still in it, cut wherever a change or a comment is."""
    with_text = (span for span in spans if span.text)
    for (change, is_comment), group in groupby(with_text, lambda span: (span.change, bool(span.comment_id))):
        if is_comment:
            yield from (Piece(span.comment_id, "comment") for span in group)
        else:
            text = accepted_text(span._replace(change=None) for span in group)
            yield Piece(text, *change) if change else Piece(text)


def redline(spans: list[Span]) -> str:
    """Say who changed what, with the words around each change. Empty if there is no change."""
    spans = [span for span in spans if span.text]
    changes = [span.change for span in spans if span.change]
    if not changes:
        return ""
    text = ""
    is_all_new = len(changes) == len(spans) and all(change.kind == "inserted" for change in changes)
    for change, group in groupby(spans, lambda span: span.change):
        piece = _text_of(group)
        if is_all_new and len(set(changes)) == 1:  # the paragraph itself shows the words
            piece = _opening_of(piece)
        if change is None or change.kind == "formatted":
            piece = _abridge(piece)
        text += f"[{change.kind}: {piece}]" if change else piece
    authors = "; ".join(dict.fromkeys(change.author for change in changes if change.author))
    return one_line(f"{authors}: {text}" if authors else text)


def _text_of(spans: Iterable[Span]) -> str:
    return "".join(span.text for span in spans)


def _enclose(opening: str, text: str, closing: str) -> str:
    """Put marks around each line of a text, since a search shows one line alone."""
    return re.sub(r"\S(?:.*\S)?", lambda found: opening + found[0] + closing, text)


def _mark_script(before: str, text: str, after: str, sign: str) -> str:
    """Put `sign` before raised or lowered text that would else run into the characters `before` or `after` it.

    Text that reads rightly without it is left alone, as in `1st`, `CO2` and `®`.
    """
    words = text.strip()
    if not any(char.isalnum() for char in words) or "\n" in words:
        return text
    if sign == "^" and words.isdigit() and after in ("/", "⁄"):  # a fraction set by hand
        return f" {text}" if before.isdigit() else text
    if sign == "_" and (before in ("/", "⁄") or (words.isdigit() and not before.isdigit())):
        return text
    if sign == "^" and _UNMARKED_SUPERSCRIPTS.fullmatch(words) and (before.isdigit() or len(words) > 1):
        return text
    runs_on = after.isalnum() and not text[-1].isspace()
    stands_apart = not before.strip() or text[0].isspace()
    if stands_apart and not runs_on:
        return text
    marked = words if _ONE_TERM.fullmatch(words) and not runs_on else f"({words})"
    return text.replace(words, sign + marked)


def _opening_of(text: str) -> str:
    words = text.split(" ")
    return text if len(words) <= _OPENING_WORDS + 1 else " ".join([*words[:_OPENING_WORDS], "…"])


def _abridge(text: str) -> str:
    """Leave out the middle of a long stretch between changes."""
    words = text.split(" ")
    if len(words) <= 2 * _CONTEXT_WORDS + 1:
        return text
    return " ".join([*words[:_CONTEXT_WORDS], "…", *words[-_CONTEXT_WORDS:]])
