"""Scoring passages by their words: BM25 of the passage, of its whole file, and of the file's name.

Only the files of the call count, also for how rare a word is. So neither another folder's files nor the state of
the index changes an answer.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from carrel.search.passages.index import Placed
from carrel.search.passages.query import Query
from carrel.search.passages.segments import Array, Segment

_K1, _B = 1.5, 0.6
_FILE_WEIGHT, _NAME_WEIGHT = 0.5, 2.0


class Corpus:
    """The passages of some files, numbered from 0 in the files' order."""

    def __init__(self, files: Sequence[Placed]) -> None:
        self.files = [each for each in files if each.file.passages]
        self.counts = np.array([each.file.passages for each in self.files], np.intp)
        self.firsts = self.counts.cumsum() - self.counts
        self.size = int(self.counts.sum())
        self.file_of = np.repeat(np.arange(len(self.files)), self.counts)

    def column(self, name: str) -> Array:
        """A field of `segments.PASSAGE`, for every passage."""
        columns = {segment: segment.head.passages[name] for segment in self._numbers}
        return np.concatenate(
            [columns[segment][first : first + file.passages] for file, segment, first in self.files]
        )

    def place(self, number: int) -> tuple[Placed, np.void]:
        slot = self.file_of[number]
        placed = self.files[slot]
        return placed, placed.segment.head.passages[placed.first + number - self.firsts[slot]]

    def postings(self, words: list[tuple[int, ...]]) -> Iterator[tuple[Array, Array]]:
        """For each word that occurs, the passages that hold one of its terms, and how often."""
        terms = np.array(words, np.uint64)
        found = [(numbers, segment.postings(terms.ravel())) for segment, numbers in self._numbers.items()]
        for at in range(0, terms.size, terms.shape[1]):
            passages, counts = [], []
            for numbers, postings in found:
                if data := b"".join(postings[at : at + terms.shape[1]]):
                    values = np.frombuffer(data, "<u4")
                    passages.append(numbers.take(values >> 8))
                    counts.append(values.astype(np.uint8))
            if passages and (wanted := (numbers := np.concatenate(passages)) >= 0).any():
                yield numbers[wanted], np.concatenate(counts)[wanted].astype(np.float32)

    @cached_property
    def _numbers(self) -> dict[Segment, Array]:
        """For each passage of each segment, its number here or -1."""
        numbers: dict[Segment, Array] = {}
        ours = np.arange(self.size)
        for (file, segment, first), start in zip(self.files, self.firsts.tolist(), strict=True):
            if segment not in numbers:
                numbers[segment] = np.full(len(segment.head.passages), -1)
            numbers[segment][first : first + file.passages] = ours[start : start + file.passages]
        return numbers


def keyword_scores(corpus: Corpus, query: Query) -> Array:
    """0 for a passage that has nothing to do with the query."""
    languages = {each.file.language for each in corpus.files}
    files = len(corpus.files)
    lengths = corpus.column("terms").astype(np.float32)
    damping, file_damping = _damping(lengths), _damping(np.add.reduceat(lengths, corpus.firsts))
    own, of_file, of_name = np.zeros(corpus.size, np.float32), np.zeros(files), np.zeros(files)
    for passages, counts in corpus.postings(query.terms(languages)):
        own[passages] += _rarity(len(passages), corpus.size) * counts / (counts + damping[passages])
        in_file = np.bincount(corpus.file_of[passages], counts, files)
        of_file += _rarity(int(np.count_nonzero(in_file)), files) * in_file / (in_file + file_damping)
    for passages, _ in corpus.postings(query.terms(languages, in_name=True)):
        of_name[corpus.file_of[passages]] += _rarity(len(passages), files)
    own[corpus.firsts[of_name > 0]] += 1e-3  # a file that only its name speaks for is shown by its start
    return own + (own > 0) * np.repeat(
        (_FILE_WEIGHT * of_file + _NAME_WEIGHT * of_name).astype(np.float32), corpus.counts
    )


def best_first(scores: Array, batch: int) -> Iterator[int]:
    """The numbers of those above 0, of equal ones the lowest first. Few are needed, so few are sorted."""
    below = np.inf
    while True:
        left = scores if below == np.inf else scores[scores < below]
        if not (left > 0).any():
            return
        least = np.partition(left, -batch)[-batch] if len(left) > batch else 0
        numbers = np.flatnonzero((scores >= least if least > 0 else scores > 0) & (scores < below))
        yield from numbers[np.argsort(-scores[numbers], kind="stable")].tolist()
        below, batch = least, 4 * batch


def _damping(lengths: Array) -> Array:
    return lengths * (_K1 * _B / max(float(lengths.mean()), 1)) + _K1 * (1 - _B)


def _rarity(holding: int, among: int) -> float:
    return float(np.log1p((among - holding + 0.5) / (holding + 0.5)))
