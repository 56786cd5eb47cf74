"""Finds the words that differ between two paragraphs. A number such as `18,450.00` or `5.2` is one word."""

import re
from collections.abc import Callable
from itertools import accumulate

from carrel.text.three_way_merge import Hunk, hunks

_WITHOUT_SPACES = (
    "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # in these scripts, each character counts as a word
)
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0981-\u0dff"
_LETTERS = rf"(?:[^\W{_WITHOUT_SPACES}]|[{_MARKS}])+"
_WORD = re.compile(rf"\d+(?:[.,:/]\d+)+|{_LETTERS}(?:['’]{_LETTERS})?| +|.", re.DOTALL)


def split_words(text: str) -> list[str]:
    """Cut a text into words, signs and spaces, which add up to the text."""
    return _WORD.findall(text)


def changed_words(old: str, new: str, may_bridge: Callable[[int, int], bool] | None = None) -> list[Hunk]:
    """List where two texts differ, in whole words. The hunks count characters.

    Changes that only spaces keep apart become one, unless `may_bridge` denies it for that range of `old`.
    """
    old_words = split_words(old)
    new_words = split_words(new)
    old_starts = list(accumulate(map(len, old_words), initial=0))
    new_starts = list(accumulate(map(len, new_words), initial=0))
    found: list[Hunk] = []
    for words in _hunks_of_words(old_words, new_words):
        hunk = Hunk(
            old_starts[words.start],
            old_starts[words.end],
            new_starts[words.new_start],
            new_starts[words.new_end],
        )
        if found:
            last = found[-1]
            only_spaces_between = not old[last.end : hunk.start].strip(" ")
            if only_spaces_between and (may_bridge is None or may_bridge(last.end, hunk.start)):
                found[-1] = last._replace(end=hunk.end, new_end=hunk.new_end)
                continue
        found.append(hunk)
    return found


def _hunks_of_words(old: list[str], new: list[str]) -> list[Hunk]:
    """Match the words first, and then the spaces between them. Else the many equal spaces would outvote the words."""
    old_solid = [index for index, word in enumerate(old) if word[0] != " "]
    new_solid = [index for index, word in enumerate(new) if word[0] != " "]
    solid_hunks = hunks([old[index] for index in old_solid], [new[index] for index in new_solid])
    matches = [(old_solid[left], new_solid[right]) for left, right in unchanged(solid_hunks, len(old_solid))]
    found = []
    start = new_start = 0
    for end, new_end in [*matches, (len(old), len(new))]:
        if old[start:end] != new[new_start:new_end]:
            found.append(_without_equal_ends(Hunk(start, end, new_start, new_end), old, new))
        start = end + 1
        new_start = new_end + 1
    return found


def _without_equal_ends(hunk: Hunk, old: list[str], new: list[str]) -> Hunk:
    start, end, new_start, new_end = hunk
    if start < end and new_start < new_end and old[start] == new[new_start]:
        start += 1
        new_start += 1
    if start < end and new_start < new_end and old[end - 1] == new[new_end - 1]:
        end -= 1
        new_end -= 1
    return Hunk(start, end, new_start, new_end)


def unchanged(found: list[Hunk], old_count: int) -> list[tuple[int, int]]:
    """List the old and the new index of each item that is in none of the hunks."""
    pairs: list[tuple[int, int]] = []
    start = shift = 0
    for hunk in found:
        pairs += [(index, index + shift) for index in range(start, hunk.start)]
        start = hunk.end
        shift = hunk.new_end - hunk.end
    return pairs + [(index, index + shift) for index in range(start, old_count)]
