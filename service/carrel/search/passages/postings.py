"""Looking up a query's words in all the segments of a corpus."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from carrel.search.passages.corpus import Corpus
from carrel.search.passages.segments import COUNT_BITS, Array
from carrel.search.passages.words import ENDING_BITS, Field, Terms

_OTHER_ENDING_SHARE = 0.75


class Hits(NamedTuple):
    """Where the forms of one word's stem are. A passage is in it once for each form that it has."""

    passages: Array
    """Their numbers in the corpus."""
    counts: Array
    """How often. One with another ending than the word's counts a little less."""
    is_typed: Array
    """Whether it is the word as it was typed, with any ending, and shares more than the stem."""

    def where(self, chosen: Array) -> "Hits":
        (indexes,) = chosen.nonzero()
        return Hits._make(values.take(indexes) for values in self)


def look_up(corpus: Corpus, words: Mapping[Field, Iterable[str]]) -> dict[Field, dict[str, Hits]]:
    """For each field, the hits of those of its words that the corpus has there."""
    wanted = [(field, word) for field in words for word in words[field]]
    by_language = [Terms(language) for language in corpus.languages]
    terms = np.array(
        [each.of_word(word) ^ field for field, word in wanted for each in by_language], np.uint64
    )

    pieces = defaultdict[tuple[Field, str], list[tuple[Array, Array, Array]]](list)
    for segment in corpus.segments:
        found = segment.postings(terms)
        if not len(found.postings):
            continue
        passages = corpus.arrays.numbers[segment.head].take(found.postings >> COUNT_BITS)
        counts = found.postings.astype(np.uint8).astype(np.float32)  # a posting's low byte
        is_typed = found.form_differences >> ENDING_BITS == 0
        shares = np.where(is_typed & (found.form_differences > 0), _OTHER_ENDING_SHARE, 1)
        counts *= shares.astype(np.float32).repeat(found.form_sizes)
        is_typed = is_typed.repeat(found.form_sizes)
        offsets = found.offsets[:: len(by_language)]
        for key, start, end in zip(wanted, offsets, offsets[1:], strict=False):
            if start < end:
                pieces[key].append((passages[start:end], counts[start:end], is_typed[start:end]))

    hits_by_field: dict[Field, dict[str, Hits]] = {field: {} for field in words}
    for field, word in filter(pieces.__contains__, wanted):
        hits = Hits._make(map(np.concatenate, zip(*pieces[field, word], strict=True)))
        if not corpus.arrays.has_all_passages:
            hits = hits.where(hits.passages >= 0)
        if len(hits.passages):
            hits_by_field[field][word] = hits
    return hits_by_field
