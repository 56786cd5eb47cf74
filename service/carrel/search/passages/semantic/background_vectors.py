"""Giving passages their vectors, in the background."""

import time
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from carrel import file_locks
from carrel.background_jobs import Backlog
from carrel.datadir import DataDir
from carrel.jail import Jail
from carrel.search.passages.corpus import Corpus
from carrel.search.passages.index import Index
from carrel.search.passages.index_update import survey
from carrel.search.passages.passage_text import PassageReader
from carrel.search.passages.segments import Array, DamagedError
from carrel.search.passages.semantic.model import ModelUnavailableError, embed
from carrel.search.passages.semantic.vectors import Vectors

if TYPE_CHECKING:
    from carrel.settings import Settings

_SLICE_PASSAGES = 256
_PASSAGES_PER_JOB = 8
"""A caller's query waits for the model to finish at most so many."""
_LOCK_SECONDS = 3600
_READING_SECONDS = 60

backlog = Backlog("carrel-embedding", rest_seconds=0)


def embed_later(jail: Jail, workspace_id: str) -> None:
    """Have the workspace's passages that lack a vector embedded. Returns at once."""
    backlog.add(jail.root, "embed", partial(_run_slice, jail.root, jail.settings, workspace_id))


def texts_of(corpus: Corpus, numbers: Iterable[int], reader: PassageReader, most: int) -> dict[int, str]:
    """The texts of up to `most` of these passages, by digest. One whose file has changed is left out."""
    texts: dict[int, str] = {}
    for number in numbers:
        if len(texts) == most:
            break
        entry, row = corpus.locate(number)
        if row.digest not in texts and (passage := reader.read(entry, row)):
            texts[row.digest] = passage["text"]
    return texts


def _run_slice(root: str, settings: "Settings", workspace_id: str) -> bool:
    """Embed some passages, and return whether more are left.

    The model takes the cores, so all workers and replicas take turns. None then repeats another's work.
    """
    turn = file_locks.lock(f"{DataDir(settings.data_dir).cache}/passages.lock", _LOCK_SECONDS)
    with turn, Jail(root, settings) as jail, Index(jail, workspace_id) as index:
        try:
            return _embed_some(index, settings.semantic_model or "")
        except (ModelUnavailableError, DamagedError):  # the next call meets the same, and sees to it
            return False


def _embed_some(index: Index, model: str) -> bool:
    index.refresh()
    corpus = Corpus(list(index.entries.values()))
    if not corpus.size:
        return False
    identity = embed(model, [""]).identity
    vectors = Vectors(index, identity, only_digests=True)
    missing = np.flatnonzero(vectors.rows_of(corpus.digests) < 0).tolist()
    with PassageReader(index, time.monotonic() + _READING_SECONDS) as reader:
        texts = texts_of(corpus, missing, reader, _SLICE_PASSAGES)
    if texts:
        vectors.add(list(texts), _embed_in_small_jobs(model, list(texts.values())))
    vectors.join_small_files()
    if len(vectors) > 2 * corpus.size and _is_complete(index):
        vectors.keep_only(corpus.digests)
    return len(texts) == _SLICE_PASSAGES and not index.save_error


def _embed_in_small_jobs(model: str, texts: list[str]) -> Array:
    parts = []
    for start in range(0, len(texts), _PASSAGES_PER_JOB):
        parts.append(embed(model, texts[start : start + _PASSAGES_PER_JOB]).vectors)
    return np.concatenate(parts)


def _is_complete(index: Index) -> bool:
    """Whether the index has every file.

    While it is being rebuilt, as after an upgrade, the vectors of what it still lacks are worth hours, and must stay.
    """
    with index.jail.locate(".") as top:
        return survey(top).present.items() <= index.entries.keys()
