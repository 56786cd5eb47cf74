"""Explains why `edit_file` did not find its `old_text`: which passage was probably meant, and what differs.

`near_miss` first looks for a passage that only looks the same, such as one with other quotes or spaces, and
names the differing characters. Failing that, it takes the passage that is most like the wanted text.
"""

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
_MOST_CANDIDATES = 20
_MOST_SCORED_CHARS = 400
_LEAST_SIMILARITY = 0.5
_WORD = re.compile(r"\w+")
_INVISIBLE = re.compile("[\x00-\x1f\x7f\u200c\u200d\u202a-\u202e\u2066-\u2069\ufe00-\ufe0f]")
_SPACE_NAMES = {" ": "space", "\t": "tab", "\n": "line end", "\r": "carriage return"}


class Difference(NamedTuple):
    """A place where the file has other characters than were wanted. Both are in words, such as `2 spaces`."""

    line: int
    found: str
    wanted: str


class NearMiss(NamedTuple):
    """The passage that was probably meant, and the line on which it starts."""

    line: int
    passage: str
    differences: list[Difference]
    """Each kind once, if the two only look the same. Empty if they differ in their words."""


def near_miss(text: str, wanted: str) -> NearMiss | None:
    """Find the passage most like `wanted`, if any is much like it. Lines of both end in line feeds."""
    return _lookalike_passage(text, wanted) or _most_similar_passage(text, wanted)


def _lookalike_passage(text: str, wanted: str) -> NearMiss | None:
    wanted_skeleton = _skeleton(wanted)
    if not wanted_skeleton or len(wanted) > _MOST_COMPARED_CHARS:
        return None
    offset = _skeleton(text).find(wanted_skeleton)
    if offset < 0:
        return None
    start = _end_of_skeleton_prefix(text, offset + 1) - 1
    end = _end_of_skeleton_prefix(text, offset + len(wanted_skeleton))

    # Take in the blank space on both sides. Read backwards, the space before is measured as the space after is.
    preceding = text[max(start - _MOST_PASSAGE_CHARS, 0) : start]
    start -= _matching_blank_length(preceding[::-1], wanted[::-1])
    end += _matching_blank_length(text[end : end + _MOST_PASSAGE_CHARS], wanted)

    passage = text[start:end][: 2 * _MOST_COMPARED_CHARS]
    line = text.count("\n", 0, start) + 1
    differences = _differences(passage, wanted, line)
    return NearMiss(line, replace_surrogates(passage[:_MOST_PASSAGE_CHARS]), differences)


def _differences(passage: str, wanted: str, first_line: int) -> list[Difference]:
    """List each kind of difference once, with the line on which it first occurs."""
    by_kind: dict[tuple[str, str], Difference] = {}
    for hunk in hunks(passage, wanted):
        found_chars = _describe_chars(passage[hunk.start : hunk.end])
        wanted_chars = _describe_chars(wanted[hunk.new_start : hunk.new_end])
        line = first_line + passage.count("\n", 0, hunk.start)
        by_kind.setdefault((found_chars, wanted_chars), Difference(line, found_chars, wanted_chars))
        if len(by_kind) == _MOST_DIFFERENCES:
            break
    return list(by_kind.values())


def _skeleton(text: str) -> str:
    """Strip a text of all that the eye passes over: white space, invisible characters and typography.

    Wherever a text is cut, the skeletons of its parts add up to the skeleton of the whole.
    """
    plain = unicodedata.normalize("NFKD", plain_spelling(replace_surrogates(text)))
    return _INVISIBLE.sub("", "".join(plain.split()))


def _end_of_skeleton_prefix(text: str, length: int) -> int:
    """Find, by bisection, the end of the shortest prefix of the text whose skeleton has that length."""
    low = 0
    high = len(text)
    while high - low > 1:
        middle = (low + high) // 2
        passed = len(_skeleton(text[low:middle]))
        if passed < length:
            low = middle
            length -= passed
        else:
            high = middle
    return high


def _matching_blank_length(following: str, wanted: str) -> int:
    """Measure how much of the blank space behind a match stands for the blank space that `wanted` ends with."""
    wanted_lines = wanted[len(wanted.rstrip()) :].split("\n")
    blank = "".join(itertools.takewhile(lambda char: not _skeleton(char), following))
    found_lines = blank.split("\n")[: len(wanted_lines)]
    if len(found_lines) == len(wanted_lines) and not wanted_lines[-1]:
        found_lines[-1] = ""
    return len("\n".join(found_lines))


def _describe_chars(chars: str) -> str:
    """Put characters into words, as in `a tab + 2 spaces`."""
    runs = [(char, len(list(run))) for char, run in itertools.groupby(chars)]
    words = [_describe_run(char, count) for char, count in runs[:_MOST_CHARS_NAMED]]
    if len(runs) > _MOST_CHARS_NAMED:
        words.append("…")
    return " + ".join(words) or "nothing"


def _describe_run(char: str, count: int) -> str:
    if char in _SPACE_NAMES:
        return f"a {_SPACE_NAMES[char]}" if count == 1 else f"{count} {_SPACE_NAMES[char]}s"
    if replace_surrogates(char) != char:
        return "a byte that is not valid in its encoding"
    name = f"U+{ord(char):04X} {unicodedata.name(char, 'control character').lower()}"
    if char.isprintable() and not unicodedata.combining(char):
        name = char if char.isascii() else f"{char} ({name})"
    return name if count == 1 else f"{count} of {name}"


def _most_similar_passage(text: str, wanted: str) -> NearMiss | None:
    lines = text[:_MOST_SEARCHED_CHARS].removesuffix("\n").split("\n")
    wanted = wanted[:_MOST_PASSAGE_CHARS]
    line_count = wanted.removesuffix("\n").count("\n") + 1
    passages = {
        start: "\n".join(lines[start : start + line_count])[:_MOST_PASSAGE_CHARS]
        for start in _likely_starts(lines, wanted, line_count)
    }
    scores = {start: _similarity(passage, wanted) for start, passage in passages.items()}
    best = max(scores, key=lambda start: scores[start])
    if scores[best] < _LEAST_SIMILARITY:
        return None
    return NearMiss(best + 1, replace_surrogates(passages[best]), [])


def _likely_starts(lines: list[str], wanted: str, line_count: int) -> list[int]:
    """Find where the runs of `line_count` lines start that share the most words with `wanted`."""
    wanted_words = set(_WORD.findall(wanted.lower()))
    shared_by_line = (len(wanted_words.intersection(_WORD.findall(line.lower()))) for line in lines)
    shared_before = list(itertools.accumulate(shared_by_line, initial=0))

    def shared_from(start: int) -> int:
        return shared_before[min(start + line_count, len(lines))] - shared_before[start]

    return heapq.nlargest(_MOST_CANDIDATES, range(len(lines)), key=shared_from)


def _similarity(passage: str, wanted: str) -> float:
    """Score a passage, mostly by the share of `wanted` that it has, which may be a small part of a long line."""
    wanted = " ".join(wanted.lower().split())[:_MOST_SCORED_CHARS]
    passage = " ".join(passage.lower().split())[:_MOST_SCORED_CHARS]
    matcher = difflib.SequenceMatcher(None, wanted, passage, autojunk=False)
    shared = sum(block.size for block in matcher.get_matching_blocks() if block.size > 1)
    return shared / max(len(wanted), 1) + matcher.ratio() / 10
