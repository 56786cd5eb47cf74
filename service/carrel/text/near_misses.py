"""For a text that was not found: the passage that was meant, and the characters that differ."""

import difflib
import heapq
import itertools
import re
import unicodedata
from typing import NamedTuple

from carrel.text.encodings import replace_surrogates
from carrel.text.lookalikes import plain_spelling
from carrel.text.three_way_merge import hunks

_MOST_PASSAGE_CHARS = 2000
_MOST_SEARCHED_CHARS = 2_000_000
_MOST_COMPARED_CHARS = 20_000
_MOST_DIFFERENCES = 6
_MOST_CHARS_NAMED = 4
_WORD = re.compile(r"\w+")
_UNSEEN = re.compile("[\x00-\x1f\x7f\u200c\u200d\u202a-\u202e\u2066-\u2069\ufe00-\ufe0f]")
_NAMES = {" ": "space", "\t": "tab", "\n": "line end", "\r": "carriage return"}


class Difference(NamedTuple):
    line: int
    found: str
    wanted: str
    """Both are characters in words, such as `2 spaces`."""


class NearMiss(NamedTuple):
    line: int
    passage: str
    differences: list[Difference]
    """Each kind once, if the two only look the same. Empty if they differ in their words."""


def near_miss(text: str, wanted: str) -> NearMiss | None:
    """The passage most like `wanted`, if any is much like it. Lines of both end in line feeds."""
    return _lookalike(text, wanted) or _nearest(text, wanted)


def _lookalike(text: str, wanted: str) -> NearMiss | None:
    core = _skeleton(wanted)
    at = _skeleton(text).find(core) if core and len(wanted) <= _MOST_COMPARED_CHARS else -1
    if at < 0:
        return None
    start, end = _place(text, at + 1) - 1, _place(text, at + len(core))
    start -= _margin(text[max(start - _MOST_PASSAGE_CHARS, 0) : start][::-1], wanted[::-1])
    end += _margin(text[end : end + _MOST_PASSAGE_CHARS], wanted)
    passage, line = text[start:end][: 2 * _MOST_COMPARED_CHARS], text.count("\n", 0, start) + 1
    differences: dict[tuple[str, str], Difference] = {}
    for hunk in hunks(passage, wanted):
        pair = _in_words(passage[hunk.start : hunk.end]), _in_words(wanted[hunk.new_start : hunk.new_end])
        differences.setdefault(pair, Difference(line + passage.count("\n", 0, hunk.start), *pair))
        if len(differences) == _MOST_DIFFERENCES:
            break
    return NearMiss(line, replace_surrogates(passage[:_MOST_PASSAGE_CHARS]), list(differences.values()))


def _skeleton(text: str) -> str:
    """What is left of a text without all that the eye passes over. Cut anywhere, its parts add up."""
    plain = unicodedata.normalize("NFKD", plain_spelling(replace_surrogates(text)))
    return _UNSEEN.sub("", "".join(plain.split()))


def _place(text: str, length: int) -> int:
    """The end of the shortest start of the text whose skeleton has that length."""
    low, high = 0, len(text)
    while high - low > 1:
        middle = (low + high) // 2
        if (passed := len(_skeleton(text[low:middle]))) < length:
            low, length = middle, length - passed
        else:
            high = middle
    return high


def _margin(following: str, wanted: str) -> int:
    """How much of the blank space behind a match stands for the blank space that `wanted` ends with."""
    ours = wanted[len(wanted.rstrip()) :].split("\n")
    blank = sum(1 for _ in itertools.takewhile(lambda char: not _skeleton(char), following))
    theirs = following[:blank].split("\n")[: len(ours)]
    if len(theirs) == len(ours) and not ours[-1]:
        theirs[-1] = ""
    return len("\n".join(theirs))


def _in_words(chars: str) -> str:
    runs = [(char, len(list(run))) for char, run in itertools.groupby(chars)]
    words = [_named(char, count) for char, count in runs[:_MOST_CHARS_NAMED]]
    return " + ".join(words + ["…"] * (len(runs) > _MOST_CHARS_NAMED)) or "nothing"


def _named(char: str, count: int) -> str:
    if char in _NAMES:
        return f"a {_NAMES[char]}" if count == 1 else f"{count} {_NAMES[char]}s"
    if replace_surrogates(char) != char:
        return "a byte that is not valid in its encoding"
    code = f"U+{ord(char):04X} {unicodedata.name(char, 'control character').lower()}"
    if char.isprintable() and not unicodedata.combining(char):
        code = char if char.isascii() else f"{char} ({code})"
    return code if count == 1 else f"{count} of {code}"


def _nearest(text: str, wanted: str) -> NearMiss | None:
    lines = text[:_MOST_SEARCHED_CHARS].removesuffix("\n").split("\n")
    wanted = wanted[:_MOST_PASSAGE_CHARS]
    height = wanted.removesuffix("\n").count("\n") + 1
    words = set(_WORD.findall(wanted.lower()))
    totals = [
        0,
        *itertools.accumulate(len(words.intersection(_WORD.findall(line.lower()))) for line in lines),
    ]
    likely = heapq.nlargest(
        20, range(len(lines)), key=lambda at: totals[min(at + height, len(lines))] - totals[at]
    )
    passages = {at: "\n".join(lines[at : at + height])[:_MOST_PASSAGE_CHARS] for at in likely}
    scores = {at: _likeness(passage, wanted) for at, passage in passages.items()}
    best = max(scores, key=scores.__getitem__)
    return NearMiss(best + 1, replace_surrogates(passages[best]), []) if scores[best] >= 0.5 else None


def _likeness(passage: str, wanted: str) -> float:
    """Mostly the share of `wanted` that the passage has, since it may be a small part of a long line."""
    ours, theirs = (" ".join(text.lower().split())[:400] for text in (wanted, passage))
    matcher = difflib.SequenceMatcher(None, ours, theirs, autojunk=False)
    shared = sum(block.size for block in matcher.get_matching_blocks() if block.size > 1)
    return shared / max(len(ours), 1) + matcher.ratio() / 10
