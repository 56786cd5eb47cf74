"""Compares a mail's plain body with its HTML one. It mostly says the same, but nothing holds it to that."""

import re
import unicodedata
from itertools import accumulate

_PARAGRAPH_END = re.compile(r"\n(?:[>\s]*\n)")
_NOT_WORDING = re.compile(
    r"(?:https?|mailto|cid|tel):[^\s>\]]+"
    r"|\[(?:image|picture|quoted from here)[^\]]*\]|\[hidden:"
    r"|^[>\t ]*(?:\d{1,3}|[a-z]|[ivx]+)[.)]\s"  # a list's numbers
    r"|[*^\xad\u200b\ufeff]",
    re.MULTILINE,
)
_WORD = re.compile(r"[^\W_]+|[$£€¥%]|(?<!\S)-(?=[$£€¥]?\d)")
_LINE_OR_CELL_END = re.compile(r"[\n|]")
_LEFT_OUT = "[…]"


class _RichBody:
    """The words of the HTML body, and where its lines start and end among them."""

    def __init__(self, text: str) -> None:
        lines = [_words(line) for line in _LINE_OR_CELL_END.split(_wording(text))]
        self._words = "".join(lines)
        self._edges = set(accumulate(map(len, lines), initial=0))

    def has(self, paragraph: str) -> bool:
        """Whether whole lines say the same. "Pay the fee" is not among them if one is "Do not pay the fee"."""
        words = _words(_wording(paragraph))
        start = self._words.find(words)
        while start >= 0 and not {start, start + len(words)} <= self._edges:
            start = self._words.find(words, start + 1)
        return start >= 0


def what_differs(plain: str, rich: str) -> str:
    """The plain body's paragraphs that the rich one does not have word for word. Empty if there are none."""
    rich_body = _RichBody(rich)
    paragraphs = []
    for paragraph in _PARAGRAPH_END.split(plain.replace("\r\n", "\n").strip()):
        if not rich_body.has(paragraph):
            paragraphs.append(paragraph)
        elif paragraphs[-1:] != [_LEFT_OUT]:
            paragraphs.append(_LEFT_OUT)
    return "" if paragraphs == [_LEFT_OUT] else "\n".join(paragraphs)


def _wording(text: str) -> str:
    return _NOT_WORDING.sub("", unicodedata.normalize("NFKC", text).lower())


def _words(wording: str) -> str:
    """The words alone, with a space after each."""
    return "".join(f"{word} " for word in _WORD.findall(wording))
