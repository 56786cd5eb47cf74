"""Scoring passages by their words: BM25 of the passage, of its whole file, and of the file's name.

Only the files of the call count, also for how rare a word is. So neither another folder's files nor the state of
the index changes an answer.
"""

import math
from collections.abc import Iterator

import numpy as np

from carrel.search.passages.corpus import Corpus
from carrel.search.passages.query import PassageQuery
from carrel.search.passages.segments import COUNT_BITS, MOST_COUNT, Array

# BM25's parameters: how soon a word's repeats stop counting, and how much a text's length counts against it.
_K1 = 1.5
_B = 0.6
_FILE_WEIGHT = 0.5
_NAME_WEIGHT = 2.0
_MOST_NAME_RARITY = 2.5
"""Among many files nearly every word of a name is rare, and would outweigh what the passages say."""
_NAME_ONLY_SCORE = 1e-3
"""For a file's first passage, so that a file which only its name speaks for is shown by its start."""
_SAMPLE_SIZE = 8192


def keyword_scores(corpus: Corpus, query: PassageQuery) -> Array:
    """Each passage's score. It is 0 for one that has nothing to do with the query."""
    languages = {entry.file.language for entry in corpus.entries}
    arrays = corpus.arrays
    file_count = len(corpus.entries)
    mean_file_length = arrays.mean_passage_length * corpus.size / file_count

    in_text = _Postings(corpus, query.terms(languages))
    word_weights = []
    file_scores = np.zeros(file_count)
    for passage_count, counts in in_text.by_file():
        word_weights.append(_rarity(passage_count, corpus.size))
        rarity_among_files = _rarity(int(np.count_nonzero(counts)), file_count)
        file_scores += rarity_among_files * _saturated(counts, arrays.file_lengths, mean_file_length)

    in_names = _Postings(corpus, query.terms(languages, in_name=True))
    name_scores = np.zeros(file_count)
    for name_count, counts in in_names.by_file():
        if name_count:
            name_scores[counts > 0] += min(_rarity(name_count, file_count), _MOST_NAME_RARITY)

    by_segment = list(in_text.by_passage(word_weights, arrays.mean_passage_length))
    own_scores = np.concatenate(by_segment)[arrays.order]
    own_scores[arrays.first_passages[name_scores > 0]] += _NAME_ONLY_SCORE

    file_bonuses = (_FILE_WEIGHT * file_scores + _NAME_WEIGHT * name_scores).astype(np.float32)
    scores = np.repeat(file_bonuses, arrays.passage_counts)
    gets_bonus = own_scores > 0  # only a passage that scores by itself does
    scores *= gets_bonus
    scores += own_scores
    return scores


class _Postings:
    """The postings of some words, from every segment of a corpus. A word has a term for each language."""

    def __init__(self, corpus: Corpus, words: list[tuple[int, ...]]) -> None:
        self._file_count = len(corpus.entries)
        self._word_count = len(words)
        self._terms_per_word = len(words[0])
        terms = np.array(words, np.uint64).ravel()
        self._by_segment = []
        for segment in corpus.segments:
            postings, offsets = segment.postings(terms)
            self._by_segment.append((corpus.arrays.by_segment[segment.head], postings, offsets))

    def by_file(self) -> Iterator[tuple[int, Array]]:
        """For each word, how many passages hold it, and how often each file does."""
        for word in range(self._word_count):
            # The slot behind the last takes what belongs to files outside the corpus.
            passages = np.zeros(self._file_count + 1)
            counts = np.zeros(self._file_count + 1)
            for term in range(word * self._terms_per_word, (word + 1) * self._terms_per_word):
                for arrays, postings, offsets in self._by_segment:
                    of_term = postings[offsets[term] : offsets[term + 1]]
                    if not len(of_term):
                        continue
                    file_starts = of_term.searchsorted(arrays.bounds)
                    sizes = file_starts[1:] - file_starts[:-1]
                    (files,) = sizes.nonzero()
                    slots = arrays.slots[files]
                    passages[slots] += sizes[files]
                    counts[slots] += np.add.reduceat(of_term & MOST_COUNT, file_starts[files])
            yield int(passages[:-1].sum()), counts[:-1]

    def by_passage(self, word_weights: list[float], mean_length: float) -> Iterator[Array]:
        """For each segment, its passages' scores."""
        term_weights = np.repeat(np.array(word_weights, np.float32), self._terms_per_word)
        for arrays, postings, offsets in self._by_segment:
            passages = (postings >> COUNT_BITS).astype(np.intp)
            counts = postings.astype(np.uint8).astype(np.float32)  # a posting's low byte
            shares = _saturated(counts, arrays.lengths[passages], mean_length)
            shares *= np.repeat(term_weights, np.diff(offsets))
            scores = np.zeros(len(arrays.lengths), np.float32)
            np.add.at(scores, passages, shares)
            yield scores


def best_first(scores: Array, batch: int) -> Iterator[int]:
    """The indexes of the scores above 0: the best first, and of equal ones the lowest index first.

    Few are needed, so they are sorted about `batch` at a time.
    """
    below = np.inf
    while below > 0:
        # In any sample, the best few set a bar that at least as many of all will pass.
        sample = scores[:: max(len(scores) // _SAMPLE_SIZE, 1)]
        sample = np.sort(sample[sample < below])
        bar = sample[-batch] if len(sample) > batch else 0
        numbers = np.flatnonzero(scores >= bar if bar > 0 else scores > 0)
        numbers = numbers[scores[numbers] < below]
        yield from map(int, numbers[np.argsort(-scores[numbers], kind="stable")])
        below = bar
        batch *= 4


def _saturated(counts: Array, lengths: Array, mean_length: float) -> Array:
    """BM25's term frequency: it grows ever more slowly with the count, and is less in a longer text."""
    return counts / (counts + lengths * (_K1 * _B / mean_length) + _K1 * (1 - _B))


def _rarity(holding: int, among: int) -> float:
    """BM25's inverse document frequency, for a word that `holding` texts of `among` have."""
    return math.log1p((among - holding + 0.5) / (holding + 0.5))
