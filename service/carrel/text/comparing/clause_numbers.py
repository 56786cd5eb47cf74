"""Tells the number of a clause or a list's item from an amount or a cross-reference that starts a line.

The two look alike. What sets a clause's number apart is that it counts on from an earlier one, back to a first.
"""

import re
from typing import NamedTuple

_LABEL = re.compile(
    r"(?P<before>\s{0,12}(?:#{1,6} )?(?:(?i:article|section|clause|chapter|part|schedule|§) |\()?)"
    r"(?P<number>\d{1,3}(?:\.\d{1,3}){0,8}|[a-z]{1,6}|[A-Z]{1,6})(?P<after>[.):]?)(?:[ \t]+|$)"
)
_ENDS_IN_A_REFERENCE = re.compile(
    r"(?i)(?:\b(?:articles?|sections?|clauses?|paragraphs?|chapter|part|schedule|item|no\.|see|of|in|to|under|and|or"
    r"|at|by|is|be)|[§$£€])$"
)
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ROMAN = {
    tens + units: 10 * ten + unit
    for ten, tens in enumerate(("", "x", "xx", "xxx", "xl", "l"))
    for unit, units in enumerate(_ROMAN_UNITS)
}


class ClauseNumber(NamedTuple):
    """The number that a paragraph starts with."""

    label: str
    """As it is written, with the space after it."""
    style: str
    """What the numbers of one list share."""
    counts: tuple[int, ...]


class ClauseCounter:
    """Follows the lists of one text, from its first line on."""

    def __init__(self) -> None:
        self._latest: dict[str, tuple[int, ...]] = {}

    def number_of(self, line: str, wrapped_from: str = "") -> ClauseNumber | None:
        """Count a line's number, if it has one. `wrapped_from` is the line before, if this one may continue it."""
        found = _LABEL.match(line)
        if not found:
            return None
        following = line[found.end() : found.end() + 1]
        is_bare = not found["after"] and not found["before"].strip()
        if is_bare and not (found["number"][0].isdigit() and _may_open_a_clause(following)):
            return None
        if _ENDS_IN_A_REFERENCE.search(wrapped_from[-20:]) and not re.search(
            r"[;,] \w+$", wrapped_from[-20:]
        ):
            return None
        readings = _readings(found)
        continuing = [
            number for number in readings if _follows(self._latest.get(number.style), number.counts)
        ]
        starting = [number for number in readings if set(number.counts) <= {0, 1}]
        unused = [number for number in starting if number.style not in self._latest]
        number = next(iter(continuing or unused or starting[::-1]), None)
        if number:
            self._latest[number.style] = number.counts
        return number


def _may_open_a_clause(char: str) -> bool:
    return char != "" and (char in "\"'“‘„«[" or (char.isalpha() and not char.islower()))


def _readings(found: re.Match[str]) -> list[ClauseNumber]:
    """The numbers that a label may be. `(i)` is the first of one list, or the ninth of another."""
    written = found["number"]
    if written[0].isdigit():
        counts = tuple(map(int, written.split(".")))
        if ")" in found["after"]:
            return [ClauseNumber(found[0], "1)", counts)]
        readings = [ClauseNumber(found[0], "clause", counts)]
        if len(counts) == 1:  # a plain list within a clause must not end the clauses' count
            readings.append(ClauseNumber(found[0], "1.", counts))
        return readings
    case = "upper" if written.isupper() else "lower"
    readings = []
    if len(written) == 1:
        readings.append(ClauseNumber(found[0], f"{case} letter", (ord(written.lower()) - ord("a") + 1,)))
    if written.lower() in _ROMAN:
        readings.append(ClauseNumber(found[0], f"{case} roman", (_ROMAN[written.lower()],)))
    return readings


def _follows(earlier: tuple[int, ...] | None, counts: tuple[int, ...]) -> bool:
    """Whether `counts` may come next: after 5.2, that is 5.2.1, 5.3, 6 or 6.1."""
    if earlier is None:
        return False
    for depth, count in enumerate(counts):
        before = earlier[depth] if depth < len(earlier) else 0
        if count != before:
            return count == before + 1 and set(counts[depth + 1 :]) <= {0, 1}
    return False
