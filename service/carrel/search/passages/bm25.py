"""Scoring passages by their words: BM25 of the passage, of its whole file, and of the file's name.

Only the files of the call count, also for how rare a word is. So neither another folder's files nor the state of
the index changes an answer.
"""

import math
from collections.abc import Iterator

import numpy as np

from carrel.search.passages.corpus import Corpus
from carrel.search.passages.query import Query
from carrel.search.passages.segments import COUNT_BITS, Array

_K1, _B = 1.5, 0.6
_SAMPLE = 8192
_FILE_WEIGHT, _NAME_WEIGHT = 0.5, 2.0
_RAREST_NAME = 2.5
"""Among many files nearly every word of a name is rare, and would outweigh what the passages say."""


class _Postings:
    """Those of some words, in every segment of a corpus. A word has a term for each language."""

    def __init__(self, corpus: Corpus, words: list[tuple[int, ...]]) -> None:
        self._files, self._terms_of_word = len(corpus.files), len(words[0])
        terms = np.array(words, np.uint64).ravel()
        self._words = len(words)
        self._found = [(corpus.layout.parts[each.head], *each.postings(terms)) for each in corpus.segments]

    def by_file(self) -> Iterator[tuple[int, Array]]:
        """For each word, how many passages hold it, and how often each file does."""
        for word in range(self._words):
            passages, counts = np.zeros((2, self._files + 1))
            for term in range(word * self._terms_of_word, (word + 1) * self._terms_of_word):
                for part, postings, offsets in self._found:
                    if len(own := postings[offsets[term] : offsets[term + 1]]):
                        cuts = own.searchsorted(part.bounds)
                        sizes = cuts[1:] - cuts[:-1]
                        files = sizes.nonzero()[0]
                        slots = part.slots[files]
                        passages[slots] += sizes[files]
                        counts[slots] += np.add.reduceat(own & 0xFF, cuts[files])
            yield int(passages[:-1].sum()), counts[:-1]

    def by_passage(self, weights: list[float], mean_length: float) -> Iterator[Array]:
        """For each segment, its passages' scores, given each word's weight."""
        of_term = np.repeat(np.array(weights, np.float32), self._terms_of_word)
        for part, postings, offsets in self._found:
            passages = (postings >> COUNT_BITS).astype(np.intp)
            shares = _saturated(
                postings.astype(np.uint8).astype(np.float32), part.lengths[passages], mean_length
            )
            shares *= np.repeat(of_term, np.diff(offsets))
            scores = np.zeros(len(part.lengths), np.float32)
            np.add.at(scores, passages, shares)
            yield scores


def keyword_scores(corpus: Corpus, query: Query) -> Array:
    """0 for a passage that has nothing to do with the query."""
    languages = {each.file.language for each in corpus.files}
    layout, files = corpus.layout, len(corpus.files)
    in_text = _Postings(corpus, query.terms(languages))
    weights, of_file, of_name = [], np.zeros(files), np.zeros(files)
    usual_length = layout.mean_length * corpus.size / files
    for passages, counts in in_text.by_file():
        weights.append(_rarity(passages, corpus.size))
        of_file += _rarity(int(np.count_nonzero(counts)), files) * _saturated(
            counts, layout.lengths, usual_length
        )
    for names, counts in _Postings(corpus, query.terms(languages, in_name=True)).by_file():
        if names:
            of_name[counts > 0] += min(_rarity(names, files), _RAREST_NAME)
    scores = np.concatenate(list(in_text.by_passage(weights, layout.mean_length)))[layout.order]
    scores[layout.firsts[of_name > 0]] += 1e-3  # a file that only its name speaks for is shown by its start
    lift = np.repeat((_FILE_WEIGHT * of_file + _NAME_WEIGHT * of_name).astype(np.float32), layout.counts)
    lift *= scores > 0
    lift += scores
    return lift


def best_first(scores: Array, batch: int) -> Iterator[int]:
    """The numbers of those above 0, of equal ones the lowest first. Few are needed, so few are sorted."""
    below = np.inf
    while below > 0:
        # In any sample, the best few set a bar that at least as many of all will pass.
        sample = scores[:: max(len(scores) // _SAMPLE, 1)]
        sample = np.sort(sample[sample < below])
        bar = sample[-batch] if len(sample) > batch else 0
        numbers = np.flatnonzero(scores >= bar if bar > 0 else scores > 0)
        numbers = numbers[scores[numbers] < below]
        yield from map(int, numbers[np.argsort(-scores[numbers], kind="stable")])
        below, batch = bar, 4 * batch


def _saturated(counts: Array, lengths: Array, usual_length: float) -> Array:
    return counts / (counts + lengths * (_K1 * _B / usual_length) + _K1 * (1 - _B))


def _rarity(holding: int, among: int) -> float:
    return math.log1p((among - holding + 0.5) / (holding + 0.5))
