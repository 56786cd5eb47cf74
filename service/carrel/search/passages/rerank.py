"""From scores to the passages that are given. The best few are read, and then judged by their text too."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from carrel.results.search import Passage
from carrel.search.passages.bm25 import best_first
from carrel.search.passages.corpus import Corpus
from carrel.search.passages.passage_text import PassageReader
from carrel.search.passages.query import PassageQuery
from carrel.search.passages.segments import Array
from carrel.search.passages.words import fold

_SPARE_CANDIDATES = 8
_MOST_CHANGED_FILES = 20
_MOST_COPIES_NAMED = 5
_PAIR_BONUS = 1.0
"""For two words that follow each other as they do in the query."""
_REPEAT_SHARE = 0.85
"""Of its score, for a passage whose page or short file has a better one: the reader gets there anyway."""


class _ScoredPassage(NamedTuple):
    score: float
    passage: Passage


def choose_passages(
    corpus: Corpus, scores: Array, reader: PassageReader, query: PassageQuery, limit: int
) -> list[Passage]:
    """The best `limit` passages with their text, the best first."""
    count = max(limit, _SPARE_CANDIDATES) + _SPARE_CANDIDATES
    with_bonus = []
    for score, passage in _read_best(corpus, scores, reader, count):
        with_bonus.append(_ScoredPassage(score + _PAIR_BONUS * _count_pairs(passage, query), passage))

    pages_seen: set[tuple[str, int | None, str | None]] = set()
    final = []
    for score, passage in _by_score(with_bonus):
        page = passage["path"], passage.get("page"), passage.get("part")
        if page in pages_seen:
            score *= _REPEAT_SHARE
        pages_seen.add(page)
        final.append(_ScoredPassage(score, passage))
    return [scored.passage for scored in _by_score(final)[:limit]]


def _by_score(passages: list[_ScoredPassage]) -> list[_ScoredPassage]:
    return sorted(passages, key=lambda scored: -scored.score)


def _read_best(corpus: Corpus, scores: Array, reader: PassageReader, count: int) -> list[_ScoredPassage]:
    """Read the best `count` passages. Of those that differ at most in their spaces, only the best is given."""
    digests_seen: set[int] = set()
    best_by_words: dict[str, _ScoredPassage] = {}
    digests_by_words = defaultdict[str, list[int]](list)
    for number in best_first(scores, 2 * count):
        entry, row = corpus.locate(number)
        if row.digest not in digests_seen and (passage := reader.read(entry, row)):
            digests_seen.add(row.digest)
            words = " ".join(passage["text"].split())
            best_by_words.setdefault(words, _ScoredPassage(float(scores[number]), passage))
            digests_by_words[words].append(row.digest)
        if len(best_by_words) == count or len(reader.changed_paths) >= _MOST_CHANGED_FILES:
            break

    scoring = np.flatnonzero(scores)
    digests = corpus.digests[scoring]
    for words, scored in best_by_words.items():
        copies = np.concatenate([scoring[digests == np.uint64(digest)] for digest in digests_by_words[words]])
        if len(copies) > 1:
            _name_copies(scored.passage, corpus.paths_of(copies), reader.changed_paths)
    return list(best_by_words.values())


def _name_copies(passage: Passage, paths: list[str], changed_paths: set[str]) -> None:
    others = [path for path in paths if path != passage["path"] and path not in changed_paths]
    if others:
        passage["copies"] = len(others)
        passage["also_in"] = others[:_MOST_COPIES_NAMED]


def _count_pairs(passage: Passage, query: PassageQuery) -> int:
    """How many of the query's pairs of neighbouring words the passage has."""
    if not query.pairs:
        return 0
    words = " ".join(fold(passage["text"]).split())
    padded = f" {words} "
    return len([pair for pair in query.pairs if pair in padded])
