"""From scores to the order of the passages. The best are read a batch at a time, and then judged by their text too.

The order does not depend on how many passages are asked for, so a later call can go on where one stopped.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from carrel.results.search import Passage
from carrel.search.passages.bm25 import best_first
from carrel.search.passages.corpus import Corpus
from carrel.search.passages.passage_text import PassageReader
from carrel.search.passages.query import PassageQuery
from carrel.search.passages.segments import Array
from carrel.search.passages.spellings import fold

_BATCH = 10
_MOST_CHANGED_FILES = 20
_MOST_COPIES_NAMED = 5
_PAIR_BONUS = 0.5
"""For two words that follow each other as they do in the query."""
_SAME_PAGE_SHARE = 0.7
"""Of its score, for a passage whose page or short file has a better one: the reader gets there anyway."""
_SAME_FILE_SHARE = 0.95
"""Of its score, for each better passage of its file."""
_MOST_IN_A_ROW = 4
"""After so many passages of one file comes another file's, however weak."""


class Candidate(NamedTuple):
    """A passage that has been read."""

    score: float
    passage: Passage
    digests: list[int]
    """Its own, and those of the passages met so far that differ from it only in their spaces."""


class Reranker:
    """Reads and orders the passages of one call."""

    def __init__(self, corpus: Corpus, scores: Array, reader: PassageReader, query: PassageQuery) -> None:
        self._corpus = corpus
        self._scores = scores
        self._reader = reader
        self._query = query
        self._digests_read: set[int] = set()
        self._digests_by_words: dict[str, list[int]] = {}
        self._pages_given: set[tuple[str, int | None, str | None]] = set()
        self._counts_by_path = Counter[str]()

    def in_order(self) -> Iterator[Candidate]:
        """All the passages that score, the best first."""
        unread = self._read_best(self._scores)
        path = ""
        in_a_row = 0
        while batch := list(islice(unread, _BATCH)):
            while batch:
                chosen = best = max(batch, key=self._score_after_repeats)
                if in_a_row == _MOST_IN_A_ROW:
                    chosen = self._best_elsewhere(path, batch) or best
                batch = [candidate for candidate in batch if candidate is not chosen]
                in_a_row = in_a_row + 1 if chosen.passage["path"] == path else 1
                path = chosen.passage["path"]
                self._pages_given.add(_page_of(chosen.passage))
                self._counts_by_path[path] += 1
                yield chosen._replace(score=best.score)  # it is as strong as the place that it takes

    def name_copies(self, candidates: list[Candidate]) -> None:
        """Note in each passage which other files have it too."""
        corpus = self._corpus
        for _, passage, digests in candidates:
            copies = np.concatenate([np.flatnonzero(corpus.digests == np.uint64(each)) for each in digests])
            if len(copies) == 1:
                continue
            left_out = {passage["path"], *self._reader.changed_paths}
            if others := [path for path in corpus.paths_of(copies) if path not in left_out]:
                passage["copies"] = len(others)
                passage["also_in"] = others[:_MOST_COPIES_NAMED]

    def _score_after_repeats(self, candidate: Candidate) -> float:
        score = candidate.score * _SAME_FILE_SHARE ** self._counts_by_path[candidate.passage["path"]]
        if _page_of(candidate.passage) in self._pages_given:
            return score * _SAME_PAGE_SHARE
        return score

    def _best_elsewhere(self, path: str, batch: list[Candidate]) -> Candidate | None:
        """The best passage left in any other file."""
        if others := [candidate for candidate in batch if candidate.passage["path"] != path]:
            return max(others, key=self._score_after_repeats)
        scores = self._scores.copy()
        scores[self._corpus.passages_of(path)] = 0
        return next(self._read_best(scores), None)

    def _read_best(self, scores: Array) -> Iterator[Candidate]:
        """Read the passages that are still unread, by their scores. Equal ones are given once."""
        for number in best_first(scores, 2 * _BATCH):
            if len(self._reader.changed_paths) >= _MOST_CHANGED_FILES:
                return
            entry, row = self._corpus.locate(number)
            if row.digest in self._digests_read:
                continue
            passage = self._reader.read(entry, row)
            if passage is None:
                continue
            self._digests_read.add(row.digest)
            digests = self._digests_by_words.setdefault(" ".join(passage["text"].split()), [])
            digests.append(row.digest)
            if len(digests) == 1:
                bonus = _PAIR_BONUS * _count_pairs(passage, self._query)
                yield Candidate(float(scores[number]) + bonus, passage, digests)


def _page_of(passage: Passage) -> tuple[str, int | None, str | None]:
    return passage["path"], passage.get("page"), passage.get("part")


def _count_pairs(passage: Passage, query: PassageQuery) -> int:
    """How many of the query's pairs of neighbouring words the passage has."""
    if not query.pairs:
        return 0
    words = " ".join(fold(passage["text"]).split())
    padded = f" {words} "
    return len([pair for pair in query.pairs if pair in padded])
