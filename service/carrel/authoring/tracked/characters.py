"""Traces each character of a paragraph, as `read_file` shows it, to the element that it came from."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Literal, NamedTuple, cast

from carrel.authoring.tracked.markup import Node, name_of
from carrel.documents.formats.docx.document import ShownParagraph
from carrel.documents.formats.docx.spans import Span, marked_pieces

Kind = Literal["text", "sign", "object", "fixed", "style", "label", "end", "frame"]
"""What a character is:

- `text`: stored in a `t` element.
- `sign`: an element of its own, as a tab or a line break is.
- `object`: part of the mark for a picture or for a note's reference.
- `fixed`: worked out from something that is not edited here, such as an equation.
- `style`: part of a mark for formatting, such as `~~`.
- `label`: part of a paragraph's automatic number or bullet.
- `end`: the end of a paragraph.
- `frame`: anything else that the reader adds, such as a table's bars.
"""

_KINDS: dict[str, Kind] = {
    **dict.fromkeys(("tab", "ptab", "br", "cr", "noBreakHyphen", "sym", "symEx"), "sign"),
    **dict.fromkeys(("footnoteReference", "endnoteReference", "drawing", "pict", "object"), "object"),
}
_NOT_SHOWN = "\xad\r"


class Char(NamedTuple):
    """One character. For `text`, `start` and `end` are its place in the text of its `node`."""

    text: str
    kind: Kind
    paragraph: "Paragraph | None" = None
    node: Node | None = None
    start: int = 0
    end: int = 0


@dataclass(eq=False)
class Paragraph:
    """A paragraph as it is shown, but without the marks of links, comments and tracked changes.

    Those come and go with other edits, so an `old_text` matches with or without them.
    """

    shown: ShownParagraph
    index: int
    """Its place among the document's paragraphs."""

    @property
    def elements(self) -> list[Node]:
        """Its `p` elements. There are several where the break between them is deleted or hidden."""
        return cast(list[Node], self.shown.elements)

    @cached_property
    def text(self) -> str:
        text = self.shown.label + "".join(piece for _, piece in self._pieces)
        marks = [mark for mark in self.shown.end_marks if not mark.startswith(("[Change ", "[Link: "))]
        return unicodedata.normalize("NFC", " ".join([text, *marks] if text else marks))

    @cached_property
    def chars(self) -> list[Char]:
        """One for each character of `text`, and one more for the end."""
        chars = [Char(char, "label", self) for char in self.shown.label]
        for spans, piece in self._pieces:
            chars += self._with_style_marks([char for span in spans for char in self._chars_of(span)], piece)
        chars = _composed(chars)
        chars += [Char(char, "fixed", self) for char in self.text[len(chars) :]]
        return [*chars, Char("\n", "end", self)]

    @cached_property
    def _pieces(self) -> list[tuple[list[Span], str]]:
        pieces = []
        for spans, piece in marked_pieces(self.shown.spans):
            wording = [span for span in spans if span.is_wording]
            has_comments = len(wording) < len(spans)  # and so no formatting that is marked
            pieces.append((wording, "".join(span.text for span in wording) if has_comments else piece))
        return pieces

    def _chars_of(self, span: Span) -> Iterator[Char]:
        node = cast(Node | None, span.source)
        if node is not None and name_of(node) == "t":
            places = [place for place, char in enumerate(node.text or "") if char not in _NOT_SHOWN]
            if len(places) == len(span.text):
                for char, place in zip(span.text, places, strict=True):
                    yield Char(char, "text", self, node, place, place + 1)
                return
        kind = "style" if node is None else _KINDS.get(name_of(node), "fixed")
        for char in span.text:
            yield Char(char, kind, self, node)

    def _with_style_marks(self, chars: list[Char], piece: str) -> list[Char]:
        """Add the marks that `piece` has around these characters. From the right, since opening marks hold words."""
        if len(chars) == len(piece):
            return chars
        lead = min(len(piece) - len(piece.lstrip()), len(list(takewhile(_is_space, chars))))
        spaces = chars[:lead]  # which stand before the opening mark, though that may end in a space too
        chars = chars[lead:]
        marked = []
        for shown in reversed(piece[lead:]):
            is_own = chars and chars[-1].text == shown
            marked.append(chars.pop() if is_own else Char(shown, "style", self))
        return spaces + marked[::-1]


def _is_space(char: Char) -> bool:
    return char.text.isspace()


def _composed(chars: list[Char]) -> list[Char]:
    """Join letters with their accents, as the text that is read has them."""
    if unicodedata.is_normalized("NFC", "".join(char.text for char in chars)):
        return chars
    composed: list[Char] = []
    for char in chars:
        joined = unicodedata.normalize("NFC", composed[-1].text + char.text) if composed else ""
        if len(joined) == 1 and composed[-1].node is char.node:
            composed[-1] = composed[-1]._replace(text=joined, end=char.end)
        elif len(joined) == 1:
            composed[-1] = composed[-1]._replace(text=joined, kind="fixed")
        else:
            single = unicodedata.normalize("NFC", char.text)
            composed.append(char._replace(text=single[0]))
            composed += [char._replace(text=rest, kind="fixed") for rest in single[1:]]
    return composed
