"""Giving passages their vectors, in the background."""

import time
from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from carrel import file_locks
from carrel.background_jobs import Backlog
from carrel.datadir import DataDir
from carrel.jail import Jail
from carrel.search.passages.corpus import Corpus
from carrel.search.passages.index import Index
from carrel.search.passages.index_update import survey
from carrel.search.passages.passage_text import Quoter
from carrel.search.passages.segments import DamagedError
from carrel.search.passages.semantic.model import UnavailableError, embed
from carrel.search.passages.semantic.vectors import Vectors

if TYPE_CHECKING:
    from carrel.settings import Settings

_STEP_PASSAGES = 256
_AT_ONCE = 8
"""A caller's query waits for at most so many."""
_LOCK_SECONDS, _READING_SECONDS = 3600, 60

backlog = Backlog("carrel-embedding", rest_seconds=0)


def embed_later(jail: Jail, workspace_id: str) -> None:
    """Returns at once."""
    backlog.add(jail.root, "embed", partial(_step, jail.root, jail.settings, workspace_id))


def texts_of(corpus: Corpus, numbers: Iterable[int], quoter: Quoter, most: int) -> dict[int, str]:
    """By digest, those of the passages that are still in their files."""
    texts: dict[int, str] = {}
    for placed, row in map(corpus.place, numbers):
        if len(texts) == most:
            break
        if int(row["digest"]) not in texts and (passage := quoter.quote(placed, row)):
            texts[int(row["digest"])] = passage["text"]
    return texts


def _step(root: str, settings: "Settings", workspace_id: str) -> bool:
    """The model takes the cores, so all workers and replicas take turns. None then repeats another's work."""
    turn = file_locks.lock(f"{DataDir(settings.data_dir).cache}/passages.lock", _LOCK_SECONDS)
    with turn, Jail(root, settings) as jail, Index(jail, workspace_id) as index:
        try:
            return _embed_some(index, settings.semantic_model or "")
        except (UnavailableError, DamagedError):  # the next call meets the same, and sees to it
            return False


def _embed_some(index: Index, model: str) -> bool:
    index.refresh()
    corpus = Corpus(list(index.entries.values()))
    if not corpus.size:
        return False
    digests = corpus.digests()
    vectors = Vectors(index, embed(model, [""]).identity, only_digests=True)
    missing = np.flatnonzero(vectors.rows_of(digests) < 0).tolist()
    with Quoter(index, time.monotonic() + _READING_SECONDS) as quoter:
        texts = texts_of(corpus, missing, quoter, _STEP_PASSAGES)
    ahead, made = iter(texts.values()), []
    while some := list(islice(ahead, _AT_ONCE)):
        made.append(embed(model, some).vectors)
    if made:
        vectors.add(list(texts), np.concatenate(made))
    vectors.join_small_files()
    if len(vectors) > 2 * corpus.size and _is_complete(index):
        vectors.keep_only(digests)
    return len(texts) == _STEP_PASSAGES and not index.unsaved


def _is_complete(index: Index) -> bool:
    """While an index is being rebuilt, as after an upgrade, the vectors of what it still lacks are worth hours."""
    with index.jail.locate(".") as top:
        return survey(top)[0].items() <= index.entries.keys()
