"""Adding what the model makes of a query to the keyword scores."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from carrel.results.search import Semantic
from carrel.search.passages.bm25 import best_first
from carrel.search.passages.corpus import Corpus
from carrel.search.passages.index import Index
from carrel.search.passages.passage_text import Quoter
from carrel.search.passages.segments import Array
from carrel.search.passages.semantic.background_vectors import embed_later, texts_of
from carrel.search.passages.semantic.model import UnavailableError, embed
from carrel.search.passages.semantic.vectors import Vectors

_WEIGHT = 1.5
"""Of the cosine, where the best keyword score counts 1. Scores are added, not ranks: a model that does not know the
language finds all passages about as near, and so leaves a clear keyword ranking as it is."""
_FEEDBACK = 5
_LEAST_COSINE = 0.2
"""For a passage that has no word of the query."""
_EMBEDDED_IN_CALL = 32
_MODEL_SECONDS = 5
_ALONE = "Ranked by keywords alone"


class Fused(NamedTuple):
    scores: Array
    state: Semantic
    hint: str = ""


def fuse(index: Index, corpus: Corpus, quoter: Quoter, query: str, keywords: Array) -> Fused:
    try:
        return _fuse(index, corpus, quoter, query, keywords)
    except UnavailableError as error:
        return Fused(keywords, "unavailable", f"{_ALONE}: {error}.")
    except TimeoutError:
        embed_later(index.jail, index.workspace_id)
        return Fused(keywords, "working", f"{_ALONE}: the model for meaning is not ready yet.")


def _fuse(index: Index, corpus: Corpus, quoter: Quoter, query: str, keywords: Array) -> Fused:
    model = index.jail.settings.semantic_model or ""
    seconds = min(_MODEL_SECONDS, index.jail.settings.search_seconds)
    identity, (sought,) = embed(model, [query], seconds)
    vectors, digests = Vectors(index, identity), corpus.digests()
    rows = vectors.rows_of(digests)
    missing = np.flatnonzero(rows < 0).tolist()
    if 0 < len(missing) <= _EMBEDDED_IN_CALL and (texts := texts_of(corpus, missing, quoter, len(missing))):
        vectors.add(list(texts), embed(model, list(texts.values()), seconds).vectors)
        rows = vectors.rows_of(digests)
    if missing:
        embed_later(index.jail, index.workspace_id)
    share = float((rows >= 0).mean())
    if share == 1:
        return Fused(_scores(keywords, vectors, rows, sought), "used")
    progress = f"the model for meaning has read {int(100 * share)}% of the passages so far"
    if share < 0.9:
        return Fused(keywords, "working", f"{_ALONE}: {progress}.")
    return Fused(_scores(keywords, vectors, rows, sought), "working", f"{_ALONE} in part: {progress}.")


def _scores(keywords: Array, vectors: Vectors, rows: Array, sought: Array) -> Array:
    """In two rounds: the best passages of the first say more of what is meant than a short query does."""
    unit = float(keywords.max()) or 1.0

    def cosines_with(vector: Array) -> Array:
        cosines = vectors.similarities(vector / np.linalg.norm(vector))[rows]
        # A passage without a vector is taken to be as near as its words suggest, so that a new file is not buried.
        return np.where(rows >= 0, np.maximum(cosines, 0), cosines[rows >= 0].max() * keywords / unit)

    cosines = cosines_with(sought)
    counts = (keywords > 0) | (cosines >= _LEAST_COSINE)
    first = counts * (keywords + unit * _WEIGHT * cosines)
    best = [rows[number] for number in islice(best_first(first, _FEEDBACK), _FEEDBACK) if rows[number] >= 0]
    if best:
        cosines = cosines_with(sought + np.mean([vectors.vector(row) for row in best], axis=0))
    return np.asarray(counts * (keywords + unit * _WEIGHT * cosines))
