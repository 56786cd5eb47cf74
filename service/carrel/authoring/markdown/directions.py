"""Tells which text runs from right to left, as Arabic and Hebrew do. Markdown has no mark for that."""

import unicodedata
from collections import Counter
from collections.abc import Iterator

_IS_RIGHT_TO_LEFT = {"L": False, "R": True, "AL": True}
"""For the bidirectional classes of letters. Digits and punctuation have no direction of their own."""


def is_right_to_left(text: str, default: bool = False) -> bool:
    """The direction of most of a text's words. If neither has more, it is `default`."""
    if text.isascii():
        return default and not any(map(str.isalpha, text))
    counts = Counter(map(_direction_of_word, text.split()))
    if counts[True] == counts[False]:
        return default
    return counts[True] > counts[False]


def stretches(text: str, in_right_to_left: bool) -> Iterator[tuple[str, bool]]:
    """Cut a text where its direction changes, and give each piece with whether it runs from right to left.

    What lies between words of two directions takes the paragraph's, which is `in_right_to_left`.
    """
    if text.isascii() and not in_right_to_left:
        yield text, False
        return
    done = 0
    for start, end in _spans_against(text, in_right_to_left):
        if start > done:
            yield text[done:start], in_right_to_left
        yield text[start:end], not in_right_to_left
        done = end
    if done < len(text):
        yield text[done:], in_right_to_left


def _spans_against(text: str, direction: bool) -> Iterator[tuple[int, int]]:
    """The start and end of each stretch of words that run against a direction, with their accents and numbers."""
    start = end = 0
    for index, character in enumerate(text):
        own = _direction_of(character)
        is_open = end > start
        if own is None:
            if is_open and (character.isdigit() or unicodedata.combining(character)):
                end = index + 1
        elif own != direction:
            start = start if is_open else index
            end = index + 1
        elif is_open:
            yield start, end
            start = end
    if end > start:
        yield start, end


def _direction_of_word(word: str) -> bool | None:
    for character in word:
        if (direction := _direction_of(character)) is not None:
            return direction
    return None


def _direction_of(character: str) -> bool | None:
    return _IS_RIGHT_TO_LEFT.get(unicodedata.bidirectional(character))
