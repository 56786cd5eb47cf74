"""Lists the differences between two texts, as data.

Paragraphs are matched without their numbers. Of the rest, some were moved, some were changed, and the others were
added or removed. The words of a changed paragraph are compared only when they are asked for.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from carrel.text.comparing import pairing
from carrel.text.comparing.paragraphs import Paragraph, Text, paragraphs_of, without_typography
from carrel.text.comparing.words import changed_words, unchanged
from carrel.text.three_way_merge import Hunk, hunks

Kind = Literal["changed", "added", "removed", "moved", "renumbered", "marks renumbered"]

_MOST_COMPARISONS = 50_000  # of two paragraphs for their likeness, which takes about a second
_MOST_EXACT_PAIRS = 100_000_000
_MOST_LOOSE_PARAGRAPHS = 200
_LEAST_MOVED_LIKENESS = 80
_LEAST_LOOSE_CHARS = 40


@dataclass(slots=True)
class Difference:
    """Some paragraphs of the old text, and those that stand for them in the new one."""

    kind: Kind
    old: list[Paragraph]
    new: list[Paragraph]

    @property
    def old_text(self) -> str:
        return _joined(self.old, self.has_other_breaks)

    @property
    def new_text(self) -> str:
        return _joined(self.new, self.has_other_breaks)

    @property
    def has_other_breaks(self) -> bool:
        """Whether paragraphs were split or joined. Their texts are then given without the breaks."""
        return self.kind == "changed" and len(self.old) + len(self.new) > 2

    @property
    def is_reworded(self) -> bool:
        """Whether it has words to compare. A move of several paragraphs never has."""
        return self.kind == "changed" or (self.kind == "moved" and self.old[0].key != self.new[0].key)

    def changed_words(self) -> list[Hunk]:
        """Where `old_text` and `new_text` differ."""
        return changed_words(self.old_text, self.new_text)


def differences(old_text: Text, new_text: Text) -> list[Difference]:
    """List the differences in the order of the new text, and last the renumberings."""
    as_sentences = old_text.is_printed or new_text.is_printed
    with_empty = not old_text.is_document and not new_text.is_document
    old = paragraphs_of(old_text, as_sentences=as_sentences, with_empty=with_empty)
    new = paragraphs_of(new_text, as_sentences=as_sentences, with_empty=with_empty)
    found = _hunks([paragraph.key for paragraph in old], [paragraph.key for paragraph in new])
    changes = _with_reworded_moves(list(_changes(old, new, found)))
    changes = _in_blocks(changes, old, new)
    if as_sentences:  # where they end is no difference
        changes = [change for change in changes if not _prints_alike(change)]
    kept = [(old[old_index], new[new_index]) for old_index, new_index in unchanged(found, len(old))]
    return changes + _renumberings(kept)


def _prints_alike(change: Difference) -> bool:
    if change.kind != "changed":
        return False
    return without_typography(change.old_text) == without_typography(change.new_text)


def _joined(paragraphs: list[Paragraph], without_breaks: bool) -> str:
    text = "\n".join(paragraph.text for paragraph in paragraphs)
    return " ".join(text.split()) if without_breaks else text


def _hunks(old: list[str], new: list[str]) -> list[Hunk]:
    """As `hunks`, which gives up on huge texts. Those are cut at the paragraphs that each has just once."""
    if len(old) * len(new) <= _MOST_EXACT_PAIRS:
        return hunks(old, new)
    found = []
    start = new_start = 0
    for end, new_end in [*_longest_rising(_unique_pairs(old, new)), (len(old), len(new))]:
        if old[start:end] != new[new_start:new_end]:
            for hunk in hunks(old[start:end], new[new_start:new_end]):
                found.append(
                    Hunk(
                        start + hunk.start,
                        start + hunk.end,
                        new_start + hunk.new_start,
                        new_start + hunk.new_end,
                    )
                )
        start = end + 1
        new_start = new_end + 1
    return found


def _unique_pairs(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The old and the new index of each text that both lists have exactly once."""
    old_counts = Counter(old)
    new_counts = Counter(new)
    places = {text: index for index, text in enumerate(new) if new_counts[text] == 1}
    return [
        (index, places[text]) for index, text in enumerate(old) if old_counts[text] == 1 and text in places
    ]


def _longest_rising(pairs: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The most pairs whose second numbers rise as their first ones do."""
    lowest_ends: list[int] = []  # of a rising run of each length
    lengths = []
    for _, number in pairs:
        length = bisect_left(lowest_ends, number)
        lowest_ends[length : length + 1] = [number]
        lengths.append(length + 1)
    rising: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(lowest_ends) - len(rising):
            rising.append(pair)
    return rising[::-1]


def _changes(old: list[Paragraph], new: list[Paragraph], found: list[Hunk]) -> Iterator[Difference]:
    """Yield a difference for each paragraph in the hunks."""
    gone = [paragraph for hunk in found for paragraph in old[hunk.start : hunk.end]]
    come = [paragraph for hunk in found for paragraph in new[hunk.new_start : hunk.new_end]]
    origins = {
        id(come[new_index]): gone[old_index]
        for old_index, new_index in _unique_pairs([each.key for each in gone], [each.key for each in come])
        if any(map(str.isalpha, gone[old_index].key))
    }
    moved_away = set(map(id, origins.values()))
    candidates = min(_MOST_COMPARISONS // (len(gone) + 1), pairing.MOST_CANDIDATES)
    for hunk in found:
        arrived = new[hunk.new_start : hunk.new_end]
        for paragraph in arrived:
            if id(paragraph) in origins:
                yield Difference("moved", [origins[id(paragraph)]], [paragraph])
        before = [paragraph for paragraph in old[hunk.start : hunk.end] if id(paragraph) not in moved_away]
        after = [paragraph for paragraph in arrived if id(paragraph) not in origins]
        for pair in pairing.pair_up([each.key for each in before], [each.key for each in after], candidates):
            was = before[pair.start : pair.end]
            now = after[pair.new_start : pair.new_end]
            if not was or not now:
                yield Difference("removed" if was else "added", was, now)
            elif [each.text for each in was] != [each.text for each in now]:
                yield Difference("changed", was, now)


def _with_reworded_moves(changes: list[Difference]) -> list[Difference]:
    """Make a move of each removed paragraph and an added one that is nearly the same."""
    removed = [
        each for each in changes if each.kind == "removed" and len(each.old[0].key) >= _LEAST_LOOSE_CHARS
    ]
    added = [each for each in changes if each.kind == "added"]
    if max(len(removed), len(added)) > _MOST_LOOSE_PARAGRAPHS:
        return changes
    old_keys = [each.old[0].key for each in removed]
    new_keys = [each.new[0].key for each in added]
    for old_index, new_index in pairing.alike(old_keys, new_keys, len(added), _LEAST_MOVED_LIKENESS):
        source = removed[old_index]
        target = added[new_index]
        if source.old and not target.old:
            target.kind = "moved"
            target.old = source.old
            source.old = []
    return [each for each in changes if each.old or each.new]


def _in_blocks(changes: list[Difference], old: list[Paragraph], new: list[Paragraph]) -> list[Difference]:
    """Join neighbouring paragraphs that were added, removed or moved together."""
    places = {id(paragraph): place for side in (old, new) for place, paragraph in enumerate(side)}

    def adjoin(first: list[Paragraph], second: list[Paragraph]) -> bool:
        return not first or places[id(first[-1])] + 1 == places[id(second[0])]

    blocks: list[Difference] = []
    for change in changes:
        last = blocks[-1] if blocks else None
        may_join = last and last.kind == change.kind and not last.is_reworded and not change.is_reworded
        if last and may_join and adjoin(last.old, change.old) and adjoin(last.new, change.new):
            last.old += change.old
            last.new += change.new
        else:
            blocks.append(change)
    return blocks


def _renumberings(kept: list[tuple[Paragraph, Paragraph]]) -> list[Difference]:
    """Group the paragraphs that kept their words but not their number, by how far the number has shifted."""
    found: list[Difference] = []
    marks = Difference("marks renumbered", [], [])
    open_runs: dict[str, tuple[object, Difference]] = {}  # by the style of their numbers
    for old, new in kept:
        if old.label == new.label:
            if old.number:
                open_runs.pop(old.number.style, None)
            if old.text != new.text:
                marks.old.append(old)
                marks.new.append(new)
        elif not old.number or not new.number or _wording_of(old.label) != _wording_of(new.label):
            found.append(Difference("changed", [old], [new]))
        else:
            steps = [now - was for was, now in zip_longest(old.number.counts, new.number.counts, fillvalue=0)]
            shift = [(depth, step) for depth, step in enumerate(steps) if step]
            open_shift, run = open_runs.get(old.number.style, (None, marks))
            if open_shift != shift:
                run = Difference("renumbered", [], [])
                open_runs[old.number.style] = shift, run
                found.append(run)
            run.old.append(old)
            run.new.append(new)
    return [*found, marks] if marks.old else found


def _wording_of(label: str) -> list[str]:
    """The words before a label's number, such as `Schedule`."""
    return label.split()[:-1]
