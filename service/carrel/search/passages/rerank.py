"""From scores to the passages that are given. The best few are read, and then judged by their text too."""

from collections import defaultdict

import numpy as np

from carrel.results.search import Passage
from carrel.search.passages.bm25 import best_first
from carrel.search.passages.corpus import Corpus
from carrel.search.passages.passage_text import Quoter
from carrel.search.passages.query import Query
from carrel.search.passages.segments import Array
from carrel.search.passages.words import fold

_SPARE = 8
_MOST_CHANGED = 20
_MOST_COPIES_NAMED = 5
_PAIR_BONUS = 1.0
"""For two words that follow each other as they do in the query."""
_REPEAT_SHARE = 0.85
"""Of its score, for a passage whose page or short file has a better one: the reader gets there anyway."""


def choose(corpus: Corpus, scores: Array, quoter: Quoter, query: Query, limit: int) -> list[Passage]:
    candidates = _distinct(corpus, scores, quoter, max(limit, _SPARE) + _SPARE)
    judged = [(score + _PAIR_BONUS * _pairs_in(passage, query), passage) for score, passage in candidates]
    places: set[tuple[str, int | None, str | None]] = set()
    ranked = []
    for score, passage in sorted(judged, key=lambda each: -each[0]):
        place = passage["path"], passage.get("page"), passage.get("part")
        ranked.append((score * (_REPEAT_SHARE if place in places else 1), passage))
        places.add(place)
    return [passage for _, passage in sorted(ranked, key=lambda each: -each[0])[:limit]]


def _distinct(corpus: Corpus, scores: Array, quoter: Quoter, count: int) -> list[tuple[float, Passage]]:
    """Of passages that differ at most in their spaces, the one that scores best, which names the others' files."""
    seen: set[int] = set()
    found: dict[str, tuple[float, Passage]] = {}
    spellings = defaultdict[str, list[int]](list)
    for number in best_first(scores, 2 * count):
        placed, row = corpus.place(number)
        if row["digest"] not in seen and (passage := quoter.quote(placed, row)):
            seen.add(row["digest"])
            words = " ".join(passage["text"].split())
            found.setdefault(words, (float(scores[number]), passage))
            spellings[words].append(row["digest"])
        if len(found) == count or len(quoter.changed) >= _MOST_CHANGED:
            break
    scoring = np.flatnonzero(scores)
    digests = corpus.digests()[scoring]
    for words, (_, passage) in found.items():
        equal = np.concatenate([scoring[digests == digest] for digest in spellings[words]])
        paths = corpus.paths_of(equal) if len(equal) > 1 else []
        if others := [path for path in paths if path != passage["path"] and path not in quoter.changed]:
            passage["copies"], passage["also_in"] = len(others), others[:_MOST_COPIES_NAMED]
    return list(found.values())


def _pairs_in(passage: Passage, query: Query) -> int:
    if not query.pairs:
        return 0
    words = f" {' '.join(fold(passage['text']).split())} "
    return sum(pair in words for pair in query.pairs)
