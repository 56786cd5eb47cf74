"""Finds which paragraph became which, within a stretch in which two texts differ."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

from carrel.text.three_way_merge import Hunk

MOST_CANDIDATES = 60
"""With how many paragraphs of the other text each one is compared, if the caller asks for no fewer."""

_COMPARED_CHARS = 400
_LEAST_LIKENESS = 58  # of 100. Two unrelated sentences have about 40.
_MOST_JOINED_CHARS = 20_000


def pair_up(
    old: Sequence[str], new: Sequence[str], candidates: int = MOST_CANDIDATES, *, may_join: bool = True
) -> list[Hunk]:
    """Cover both lists with hunks, in order.

    A hunk is a paragraph and what it became, or one that was removed or added, or several that were split or joined.
    """
    if not candidates:  # there is no time to look for likenesses
        in_place = [(index, index) for index in range(len(old))] if len(old) == len(new) else []
        return list(_with_the_rest(in_place, len(old), len(new)))
    paired = list(_with_the_rest(_alike_in_order(old, new, candidates), len(old), len(new)))
    if may_join and _were_broken_anew(old, new, paired):
        return [Hunk(0, len(old), 0, len(new))]
    return paired


def alike(old: Sequence[str], new: Sequence[str], candidates: int, least: int) -> list[tuple[int, int]]:
    """List the indexes of paragraphs that are at `least` so alike, of 100. The most alike come first."""
    from rapidfuzz import fuzz, process

    starts = [text[:_COMPARED_CHARS] for text in new]
    scored = []
    for old_index, text in enumerate(old):
        expected = old_index * len(new) // len(old)
        first = max(min(expected - candidates // 2, len(new) - candidates), 0)
        choices = starts[first : first + candidates]
        best = process.extract(
            text[:_COMPARED_CHARS], choices, scorer=fuzz.ratio, score_cutoff=least, limit=3
        )
        for _, score, place in best:
            scored.append((-score, abs(first + place - expected), old_index, first + place))
    return [(old_index, new_index) for _, _, old_index, new_index in sorted(scored)]


def _alike_in_order(old: Sequence[str], new: Sequence[str], candidates: int) -> list[tuple[int, int]]:
    """Choose the pairs that are most alike, but none that crosses a better one."""
    pairs = [(-1, -1), (len(old), len(new))]
    for old_index, new_index in alike(old, new, candidates, _LEAST_LIKENESS):
        place = bisect_left(pairs, (old_index, new_index))
        old_before, new_before = pairs[place - 1]
        old_after, new_after = pairs[place]
        if old_before < old_index < old_after and new_before < new_index < new_after:
            pairs.insert(place, (old_index, new_index))
    return pairs[1:-1]


def _with_the_rest(pairs: list[tuple[int, int]], old_count: int, new_count: int) -> Iterator[Hunk]:
    start = new_start = 0
    for end, new_end in [*pairs, (old_count, new_count)]:
        if end - start == 1 and new_end - new_start == 1:  # however unlike, one has taken the other's place
            yield Hunk(start, end, new_start, new_end)
        else:
            for index in range(start, end):
                yield Hunk(index, index + 1, new_start, new_start)
            for index in range(new_start, new_end):
                yield Hunk(end, end, index, index + 1)
        if end < old_count:
            yield Hunk(end, end + 1, new_end, new_end + 1)
        start = end + 1
        new_start = new_end + 1


def _were_broken_anew(old: Sequence[str], new: Sequence[str], paired: list[Hunk]) -> bool:
    """Whether far fewer words differ if the breaks between the paragraphs are ignored."""
    if not old or not new or len(paired) == 1 or sum(map(len, [*old, *new])) > _MOST_JOINED_CHARS:
        return False
    apart = sum(_distance(old[hunk.start : hunk.end], new[hunk.new_start : hunk.new_end]) for hunk in paired)
    return 2 * _distance(old, new) < apart


def _distance(old: Sequence[str], new: Sequence[str]) -> int:
    from rapidfuzz.distance import Indel

    return Indel.distance(" ".join(old).split(), " ".join(new).split())
