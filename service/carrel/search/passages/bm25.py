"""Scoring passages by their words: BM25 of the passage and of its whole file, its headings, and the file's name.

Only the files of the call count, also for how rare a word is. So neither another folder's files nor the state of
the index changes an answer.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from carrel.search.passages.corpus import Corpus
from carrel.search.passages.postings import Hits, look_up
from carrel.search.passages.query import PassageQuery
from carrel.search.passages.segments import Array
from carrel.search.passages.words import Field

# BM25's parameters: how soon a word's repeats stop counting, and how much a text's length counts against it.
_K1 = 1.5
_B = 0.6
_STEM_SHARE = 0.5
"""For a word of the text that shares only its stem with the query's."""
_FILE_WEIGHT = 0.5
_HEADING_WEIGHT = 0.5
_NAME_WEIGHT = 2.0
_NAME_STEM_SHARE = 0.1
"""The same in a name or a heading."""
_NAMED_SHARE = 0.25
"""For a word in a file that has it in its name. All of the file is about it, so it says little of one passage."""
_MOST_NAME_RARITY = 2.5
"""Among many files nearly every word of a name is rare, and would outweigh what the passages say."""
_NAME_ONLY_SCORE = 1e-3
"""For a file's first passage, so that a file which only its name speaks for is shown by its start."""
_SAMPLE_SIZE = 8192


class KeywordScores(NamedTuple):
    """How well the passages fit a query's words."""

    scores: Array
    """Of each passage. It is 0 for one that has nothing to do with the query."""
    worths: dict[str, float]
    """Of each word that some passage has: its weight in the query, times its rarity."""


class _Frequencies(NamedTuple):
    """The two factors of BM25 for one word, among the passages and among the files."""

    passages: Array
    in_passages: Array
    rarity: float
    in_files: Array
    file_rarity: float


def keyword_scores(corpus: Corpus, query: PassageQuery) -> KeywordScores:
    in_names = query.weights | query.joined
    found = look_up(corpus, {Field.NAME: in_names, Field.HEADING: query.weights, Field.TEXT: query.weights})
    scorer = _Scorer(corpus)
    for word, hits in found[Field.NAME].items():
        if word in query.joined:
            scorer.add_name(hits, 1, query.joined[word])
        else:
            scorer.add_name(hits, min(query.weights[word], 1), [word])
    in_headings = found[Field.HEADING]
    worths = {}
    for word, hits in found[Field.TEXT].items():
        if word in query.run_together:
            hits = hits.where(hits.is_typed)
            if not len(hits.passages):
                continue
        worths[word] = scorer.add_text(word, hits, query.weights[word])
        if word in in_headings and word not in query.run_together:
            scorer.add_headings(word, in_headings[word], worths[word])
    return KeywordScores(scorer.finish(), worths)


class _Scorer:
    """Adds up the scores of a corpus, a word at a time. The names come first."""

    def __init__(self, corpus: Corpus) -> None:
        self._arrays = corpus.arrays
        self._passage_count = corpus.size
        self._file_count = len(corpus.entries)
        self._own_scores = np.zeros(corpus.size, np.float32)
        self._file_scores = np.zeros(self._file_count)
        self._scratch = np.zeros(corpus.size, np.float32)  # all zeros between its uses
        self._shares_by_word: dict[str, Array] = {}
        """For a word that is in some file's name, how much it counts in each file."""

    def add_name(self, hits: Hits, weight: float, words: list[str]) -> None:
        """Score the files whose names have a word, which stands for these `words` of the query."""
        strengths = np.zeros(self._file_count)
        np.maximum.at(strengths, self._arrays.slots[hits.passages], _strengths(hits))
        rarity = _rarity(int(np.count_nonzero(strengths == strengths.max())), self._file_count)
        self._file_scores += _NAME_WEIGHT * weight * min(rarity, _MOST_NAME_RARITY) * strengths
        self._own_scores[hits.passages] += _NAME_ONLY_SCORE
        for word in words:
            shares = self._shares_by_word.setdefault(word, np.ones(self._file_count, np.float32))
            shares[strengths == 1] = _NAMED_SHARE

    def add_text(self, word: str, hits: Hits, weight: float) -> float:
        """Score the passages and files that have a word, and return its worth."""
        of_stem = self._frequencies(hits)
        if hits.is_typed.all():
            self._add(word, of_stem, weight * of_stem.rarity, weight * of_stem.file_rarity)
            return weight * of_stem.rarity
        stem_rarity = _STEM_SHARE * of_stem.rarity
        stem_file_rarity = _STEM_SHARE * of_stem.file_rarity
        self._add(word, of_stem, weight * stem_rarity, weight * stem_file_rarity)
        if not hits.is_typed.any():
            return weight * of_stem.rarity
        # The word as typed gets the rest of its own rarity, however common its stem is.
        as_typed = self._frequencies(hits.where(hits.is_typed))
        rest = as_typed.rarity - stem_rarity
        file_rest = as_typed.file_rarity - stem_file_rarity
        self._add(word, as_typed, weight * rest, weight * file_rest)
        return weight * as_typed.rarity

    def add_headings(self, word: str, hits: Hits, worth: float) -> None:
        """Score the passages that stand under a word, once for each."""
        scores = self._less_where_named(word, hits.passages, _HEADING_WEIGHT * worth * _strengths(hits))
        np.maximum.at(self._scratch, hits.passages, scores)
        self._own_scores[hits.passages] += self._take_scratch(hits.passages)

    def finish(self) -> Array:
        scores = np.repeat(self._file_scores.astype(np.float32), self._arrays.passage_counts)
        scores *= self._own_scores > 0  # only a passage that scores by itself gets its file's score
        scores += self._own_scores
        return scores

    def _frequencies(self, hits: Hits) -> _Frequencies:
        arrays = self._arrays
        passages, counts, _ = hits
        np.add.at(self._scratch, passages, counts)
        totals = self._take_scratch(passages)  # of all the forms in each hit's passage
        holding = round((counts / totals).sum(dtype=float))
        damping = _damping(arrays.lengths.take(passages), arrays.mean_passage_length)
        file_counts = np.bincount(arrays.slots.take(passages), counts, self._file_count)
        file_damping = _damping(arrays.file_lengths, arrays.mean_file_length)
        return _Frequencies(
            passages,
            in_passages=counts / (totals + damping),
            rarity=_rarity(holding, self._passage_count),
            in_files=file_counts / (file_counts + file_damping),
            file_rarity=_rarity(int(np.count_nonzero(file_counts)), self._file_count),
        )

    def _add(self, word: str, frequencies: _Frequencies, weight: float, file_weight: float) -> None:
        scores = self._less_where_named(word, frequencies.passages, weight * frequencies.in_passages)
        np.add.at(self._own_scores, frequencies.passages, scores)
        self._file_scores += _FILE_WEIGHT * file_weight * frequencies.in_files

    def _less_where_named(self, word: str, passages: Array, scores: Array) -> Array:
        if word in self._shares_by_word:
            scores *= self._shares_by_word[word].take(self._arrays.slots.take(passages))
        return scores

    def _take_scratch(self, passages: Array) -> Array:
        values = self._scratch.take(passages)
        self._scratch[passages] = 0
        return values


def _strengths(hits: Hits) -> Array:
    """How much each hit in a name or a heading counts."""
    return np.where(hits.is_typed, 1, _NAME_STEM_SHARE).astype(np.float32)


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


def _damping(lengths: Array, mean_length: float) -> Array:
    """The count at which a word earns half of what it can, in BM25. That is more in a longer text."""
    return lengths * (_K1 * _B / mean_length) + _K1 * (1 - _B)


def _rarity(holding: int, among: int) -> float:
    """BM25's inverse document frequency, for a word that `holding` texts of `among` have."""
    return math.log1p((among - holding + 0.5) / (holding + 0.5))
