"""How alike two texts are, by `difflib`'s measure: `SequenceMatcher.ratio` and `get_close_matches`."""

from collections import Counter
from typing import Any

_LONG = 200
"""In a sequence of this length, an item that makes up more than a hundredth starts no match."""


class SequenceMatcher:
    def __init__(self, isjunk: Any = None, a: Any = "", b: Any = "", autojunk: bool = True) -> None:
        if isjunk is not None:
            raise ValueError("SequenceMatcher takes only None for isjunk here")
        self.a = a
        self.b = b
        self.autojunk = autojunk

    def ratio(self) -> float:
        places: dict[Any, list[int]] = {}
        for place, item in enumerate(self.b):
            places.setdefault(item, []).append(place)
        if self.autojunk and len(self.b) >= _LONG:
            places = {item: own for item, own in places.items() if len(own) <= len(self.b) // 100 + 1}
        matched = 0
        waiting = [(range(len(self.a)), range(len(self.b)))]
        while waiting:
            left, right = waiting.pop()
            i, j, size = self._longest_match(places, left, right)
            if size:
                matched += size
                waiting.append((range(left[0], i), range(right[0], j)))
                waiting.append((range(i + size, left[-1] + 1), range(j + size, right[-1] + 1)))
        return self._share(matched)

    def quick_ratio(self) -> float:
        counts = Counter(self.b)
        return self._share(sum([min(count, counts[item]) for item, count in Counter(self.a).items()]))

    def _share(self, matched: int) -> float:
        total = len(self.a) + len(self.b)
        return 2 * matched / total if total else 1.0

    def _longest_match(self, places: dict[Any, list[int]], left: range, right: range) -> tuple[int, int, int]:
        """Its starts and its length, within these ranges of `a` and `b`. Of several, the earliest."""
        if not left or not right:
            return 0, 0, 0
        best = (left[0], right[0], 0)
        lengths: dict[int, int] = {}  # of the matches that end at `end` in `a`, by their ends in `b`
        for end in left:
            ends = places.get(self.a[end], [])
            lengths = {place: lengths.get(place - 1, 0) + 1 for place in ends if place in right}
            for place, length in lengths.items():
                if length > best[2]:
                    best = (end + 1 - length, place + 1 - length, length)
        i, j, size = best
        while i - 1 in left and j - 1 in right and self.a[i - 1] == self.b[j - 1]:
            i -= 1
            j -= 1
            size += 1
        while i + size in left and j + size in right and self.a[i + size] == self.b[j + size]:
            size += 1
        return i, j, size


def get_close_matches(word: Any, possibilities: Any, n: int = 3, cutoff: float = 0.6) -> list[Any]:
    if n <= 0 or not 0 <= cutoff <= 1:
        raise ValueError("n must be above 0, and cutoff from 0 to 1")
    matchers = [SequenceMatcher(None, each, word) for each in possibilities]
    scored = [(each.ratio(), each.a) for each in matchers if each.quick_ratio() >= cutoff]
    return [each for score, each in sorted(scored, reverse=True)[:n] if score >= cutoff]
