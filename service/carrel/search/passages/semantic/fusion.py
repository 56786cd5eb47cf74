"""Adding each passage's nearness in meaning to its keyword score. `find_call.py` does this if a model is set."""

from itertools import islice
from typing import NamedTuple

import numpy as np

from carrel.results.search import Semantic
from carrel.search.passages.bm25 import best_first
from carrel.search.passages.corpus import Corpus
from carrel.search.passages.index import Index
from carrel.search.passages.passage_text import PassageReader
from carrel.search.passages.segments import Array
from carrel.search.passages.semantic.background_vectors import embed_later, texts_of
from carrel.search.passages.semantic.model import ModelUnavailableError, embed
from carrel.search.passages.semantic.vectors import Vectors

_COSINE_WEIGHT = 1.5
"""Where the best keyword score counts 1. Scores are added, not ranks: a model that does not know the language finds
all passages about as near, and so leaves a clear keyword ranking as it is."""
_FEEDBACK_PASSAGES = 5
_LEAST_EMBEDDED_SHARE = 0.9
"""With fewer of the passages embedded, the model is left out."""
_LEAST_COSINE = 0.2
"""For a passage that has no word of the query."""
_EMBEDDED_IN_CALL = 32
_MODEL_SECONDS = 5
_KEYWORDS_ALONE = "Ranked by keywords alone"


class FusedScores(NamedTuple):
    """The passages' scores, and what the result says of the model's part in them."""

    scores: Array
    state: Semantic
    hint: str = ""


def fuse_scores(
    index: Index, corpus: Corpus, reader: PassageReader, query: str, keywords: Array
) -> FusedScores:
    """Combine the keyword scores with the model's. If the model is not ready, they stay as they are, with a hint."""
    try:
        return _fuse(index, corpus, reader, query, keywords)
    except ModelUnavailableError as error:
        return FusedScores(keywords, "unavailable", f"{_KEYWORDS_ALONE}: {error}.")
    except TimeoutError:
        embed_later(index.jail, index.workspace_id)
        return FusedScores(keywords, "working", f"{_KEYWORDS_ALONE}: the model for meaning is not ready yet.")


def _fuse(index: Index, corpus: Corpus, reader: PassageReader, query: str, keywords: Array) -> FusedScores:
    model = index.jail.settings.semantic_model or ""
    seconds = min(_MODEL_SECONDS, index.jail.settings.search_seconds)
    identity, (query_vector,) = embed(model, [query], seconds)
    vectors = Vectors(index, identity)
    rows = vectors.rows_of(corpus.digests)
    missing = np.flatnonzero(rows < 0).tolist()
    if 0 < len(missing) <= _EMBEDDED_IN_CALL:
        texts = texts_of(corpus, missing, reader, len(missing))
        if texts:
            vectors.add(list(texts), embed(model, list(texts.values()), seconds).vectors)
            rows = vectors.rows_of(corpus.digests)
    if missing:
        embed_later(index.jail, index.workspace_id)
    share = float((rows >= 0).mean())
    if share == 1:
        return FusedScores(_combine(keywords, vectors, rows, query_vector), "used")
    progress = f"the model for meaning has read {int(100 * share)}% of the passages so far"
    if share < _LEAST_EMBEDDED_SHARE:
        return FusedScores(keywords, "working", f"{_KEYWORDS_ALONE}: {progress}.")
    return FusedScores(
        _combine(keywords, vectors, rows, query_vector), "working", f"{_KEYWORDS_ALONE} in part: {progress}."
    )


def _combine(keywords: Array, vectors: Vectors, rows: Array, query_vector: Array) -> Array:
    """Add the cosines to the keyword scores. `rows` has each passage's place in `vectors`, or -1.

    It takes two rounds: the best passages of the first say more of what is meant than a short query does.
    """
    best_keyword_score = float(keywords.max()) or 1.0
    has_vector = rows >= 0

    def cosines_with(vector: Array) -> Array:
        cosines = vectors.similarities(vector / np.linalg.norm(vector))[rows]
        # A passage without a vector is taken to be as near as its words suggest, so that a new file is not buried.
        estimates = cosines[has_vector].max() * keywords / best_keyword_score
        return np.where(has_vector, np.maximum(cosines, 0), estimates)

    first_cosines = cosines_with(query_vector)
    is_candidate = (keywords > 0) | (first_cosines >= _LEAST_COSINE)

    def scores_with(cosines: Array) -> Array:
        return np.where(is_candidate, keywords + best_keyword_score * _COSINE_WEIGHT * cosines, 0)

    first_scores = scores_with(first_cosines)
    best = islice(best_first(first_scores, _FEEDBACK_PASSAGES), _FEEDBACK_PASSAGES)
    feedback = [vectors.vector(rows[number]) for number in best if has_vector[number]]
    if not feedback:
        return first_scores
    return scores_with(cosines_with(query_vector + np.mean(feedback, axis=0)))
