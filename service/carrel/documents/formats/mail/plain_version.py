"""Compares a mail's plain body with its HTML one. It mostly says the same, but nothing holds it to that."""

import re
import unicodedata

_PARAGRAPH_END = re.compile(r"\n(?:[>\s]*\n)")
_NOT_WORDING = re.compile(
    r"(?:https?|mailto|cid|tel):[^\s>\]]+"
    r"|\[(?:image|picture|quoted from here)[^\]]*\]|\[hidden:"
    r"|^[>\t ]*(?:\d{1,3}|[a-z]|[ivx]+)[.)]\s"  # a list's numbers
    r"|[*^\xad\u200b\ufeff]",
    re.MULTILINE,
)
_WORD = re.compile(r"[^\W_]+|[$£€¥%]|(?<!\S)-(?=[$£€¥]?\d)")
_LEFT_OUT = "[…]"


def what_differs(plain: str, rich: str) -> str:
    """The plain body's paragraphs that the rich one does not have word for word. Empty if there are none."""
    rich_words = _words(rich)
    paragraphs = []
    for paragraph in _PARAGRAPH_END.split(plain.replace("\r\n", "\n").strip()):
        words = _words(paragraph)
        if words.strip() and words not in rich_words:
            paragraphs.append(paragraph)
        elif paragraphs[-1:] != [_LEFT_OUT]:
            paragraphs.append(_LEFT_OUT)
    return "" if paragraphs == [_LEFT_OUT] else "\n".join(paragraphs)


def _words(text: str) -> str:
    """The words alone, with a space before and after each."""
    wording = _NOT_WORDING.sub("", unicodedata.normalize("NFKC", text).lower())
    return f" {' '.join(_WORD.findall(wording))} "
