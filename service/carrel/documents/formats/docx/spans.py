"""Stretches of a paragraph, and how their looks and their tracked changes are put into plain text."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

_READS_THE_SAME = re.compile(r"st|nd|rd|th|er|re|ère|e|ème|o|a|TM|SM")
_ONE_TERM = re.compile(r"[-−+]?\w+|\(.*\)|\[.*\]")
_CONTEXT_WORDS = 6


class Change(NamedTuple):
    kind: str
    """`inserted`, `deleted`, `moved here` or `moved away`."""
    author: str


class Look(NamedTuple):
    aside: str = ""
    """Why it is not part of the text proper: `Hidden` or `Not filled in`."""
    struck: bool = False
    script: str = ""
    """`^` or `_`."""


class Span(NamedTuple):
    text: str
    look: Look = Look()
    change: Change | None = None

    @property
    def is_removed(self) -> bool:
        return self.change is not None and self.change.kind in ("deleted", "moved away")


def accepted(spans: Iterable[Span]) -> str:
    """The text with its tracked changes accepted."""
    kept = (span for span in spans if span.text and not span.is_removed)
    pieces = [(look, _text_of(group)) for look, group in groupby(kept, lambda span: span.look)]
    text = ""
    for place, (look, piece) in enumerate(pieces):
        if look.script:
            after = pieces[place + 1][1] if place + 1 < len(pieces) else ""
            piece = _scripted(text[-1:], piece, after[:1], look.script)
        if look.struck:
            piece = _enclosed("~~", piece, "~~")
        if look.aside:
            piece = _enclosed(f"[{look.aside}: ", piece, "]")
        text += piece
    return text


def redline(spans: list[Span]) -> str:
    """Who changed what, with the words around each change. Nothing if there is none."""
    spans = [span for span in spans if span.text]
    changes = [span.change for span in spans if span.change]
    if not changes:
        return ""
    text = ""
    for change, group in groupby(spans, lambda span: span.change):
        piece = _text_of(group)
        text += f"[{change.kind}: {piece}]" if change else _abridged(piece)
    authors = "; ".join(dict.fromkeys(change.author for change in changes if change.author))
    return " ".join(f"{authors}{authors and ':'} {text}".split())


def _text_of(spans: Iterable[Span]) -> str:
    return "".join(span.text for span in spans)


def _enclosed(opening: str, text: str, closing: str) -> str:
    """Line by line, since a search shows one line alone."""
    return re.sub(r"\S(?:.*\S)?", lambda found: opening + found[0] + closing, text)


def _scripted(before: str, text: str, after: str, sign: str) -> str:
    """Raised or lowered text is marked where it would else run into its neighbour: not `1st`, `CO2` or `®`."""
    core = text.strip()
    if not any(char.isalnum() for char in core) or "\n" in core:
        return text
    if sign == "^" and core.isdigit() and after in ("/", "⁄"):  # a fraction set by hand
        return " " * before.isdigit() + text
    if sign == "_" and (before in ("/", "⁄") or (core.isdigit() and not before.isdigit())):
        return text
    if sign == "^" and _READS_THE_SAME.fullmatch(core) and (before.isdigit() or len(core) > 1):
        return text
    runs_on = after.isalnum() and not text[-1].isspace()
    stands_apart = not before.strip() or text[0].isspace()
    if stands_apart and not runs_on:
        return text
    marked = core if _ONE_TERM.fullmatch(core) and not runs_on else f"({core})"
    return text.replace(core, sign + marked)


def _abridged(text: str) -> str:
    words = text.split(" ")
    if len(words) <= 2 * _CONTEXT_WORDS + 1:
        return text
    return " ".join([*words[:_CONTEXT_WORDS], "…", *words[-_CONTEXT_WORDS:]])
