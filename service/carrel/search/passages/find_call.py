"""One call of `find_passages`: list the files, index what is new, rank the passages, and read the best."""

import time
from collections.abc import Mapping
from itertools import islice
from typing import NamedTuple, cast

from carrel import audit
from carrel.files.glob_hints import explain_no_match
from carrel.jail import Jail, LentJail, Location
from carrel.results.search import Passage, PassagesResult
from carrel.search.hints import for_guessed_encodings
from carrel.search.passages import background_index, index_folders
from carrel.search.passages.bm25 import keyword_scores
from carrel.search.passages.corpus import Corpus
from carrel.search.passages.excerpts import Trimmer
from carrel.search.passages.index import Index, IndexEntry
from carrel.search.passages.index_update import IndexUpdate, survey
from carrel.search.passages.passage_text import PassageReader
from carrel.search.passages.query import PassageQuery
from carrel.search.passages.rerank import Candidate, Reranker
from carrel.search.passages.segments import DamagedError
from carrel.search.passages.semantic.fusion import FusedScores, fuse_scores
from carrel.search.skips import Skip, SkipReport

_MOST_SKIPPED_CHARS = 4000
_SMALL_SEGMENTS_MERGED_IN_CALL = 40
_USUAL_PASSAGES = 5
_LEAST_PASSAGES = 3
_WEAK_SHARE = 0.5
"""Without a `limit`, a passage with less than this of the first one's score ends the answer."""


class Wanted(NamedTuple):
    """Which of the ranked passages a call asks for."""

    offset: int
    limit: int | None


class _Ranking(NamedTuple):
    passages: list[Passage]
    has_more: bool
    changed_paths: set[str]
    """The files that changed between being indexed and being read."""
    fused: FusedScores | None
    """None without a model."""


def find(
    jail: Jail, workspace_id: str, query: PassageQuery, top: Location, glob: str | None, wanted: Wanted
) -> PassagesResult:
    """Answer a call whose arguments have been checked."""
    deadline = time.monotonic() + jail.settings.search_seconds
    present, skipped = survey(top, glob)
    lent = jail if isinstance(jail, LentJail) else None
    if lent:  # the index is the lent workspace's own, and knows the files by their paths there
        jail = lent.home
        workspace_id = lent.workspace_id
        present = {lent.stored_path(path): mark for path, mark in present.items()}
        skipped = {lent.stored_path(path): skip for path, skip in skipped.items()}
    with Index(jail, workspace_id) as index:
        index_folders.note_use(index.folder)
        while True:
            update = IndexUpdate(index, present, deadline)
            update.run()
            entries = [update.indexed[path] for path in present if path in update.indexed]
            try:
                ranking = _rank(index, entries, query, wanted, deadline)
                break
            except DamagedError as error:
                index.drop(error.segment_name)
        pending = {*update.pending, *ranking.changed_paths}
        saw_all_files = top.path == "." and not glob and not jail.scope.hides
        is_untidy = index.is_untidy(present if saw_all_files else None)
        # A command that ends with its call leaves no time for the background.
        if index.count_small_segments() > _SMALL_SEGMENTS_MERGED_IN_CALL:
            index.tidy()
        if is_untidy or pending:
            background_index.finish_later(jail, workspace_id, pending, tidy=is_untidy)

    skipped |= update.failed
    for file, _, _ in entries:
        if file.cause:
            skipped[file.path] = Skip(file.cause, file.reason)
    pending |= {file.path for file, _, _ in entries if file.cause == "recognising" and not file.size}

    hints = []
    guessed = [entry.file.path for entry in entries if entry.file.guessed]
    if lent:
        guessed = list(map(lent.shown_path, guessed))
        skipped = {lent.shown_path(path): skip for path, skip in skipped.items()}
        _show_as_lent(lent, ranking.passages)
    if guessed and not (ranking.passages and query.text.isascii()):
        hints.append(for_guessed_encodings(guessed))
    if glob and not present:
        hints.append(explain_no_match(top, glob))
    if index.save_error and update.pending:
        reason = index.save_error.strerror
        hints.append(f"The index cannot be stored ({reason}). Name a smaller `path`, or use search_files.")
    return _result(ranking, wanted.offset, skipped, len(pending), hints, jail.settings.max_result_chars)


def _show_as_lent(lent: LentJail, passages: list[Passage]) -> None:
    """Respell the passages' paths, which are the index's, as paths in the reference."""
    for passage in passages:
        passage["path"] = lent.shown_path(passage["path"])
        if "part_path" in passage:
            passage["part_path"] = lent.shown_path(passage["part_path"])
        if "also_in" in passage:
            passage["also_in"] = list(map(lent.shown_path, passage["also_in"]))


def _rank(
    index: Index, entries: list[IndexEntry], query: PassageQuery, wanted: Wanted, deadline: float
) -> _Ranking:
    corpus = Corpus(entries)
    if not corpus.size:
        return _Ranking([], False, set(), None)
    scores, worths = keyword_scores(corpus, query)
    fused = None
    with PassageReader(index, deadline) as reader:
        if index.jail.settings.semantic_model:
            fused = fuse_scores(index, corpus, reader, query.text, scores)
            scores = fused.scores
        reranker = Reranker(corpus, scores, reader, query)
        count = wanted.limit or _USUAL_PASSAGES
        with_next = list(islice(reranker.in_order(), wanted.offset, wanted.offset + count + 1))
    chosen = with_next[:count]
    if wanted.limit is None:
        chosen = _without_weak_tail(chosen)
    reranker.name_copies(chosen)
    trimmer = Trimmer(worths, query.language)
    passages = []
    for rank, candidate in enumerate(chosen, wanted.offset):
        # The best one is the likeliest to be all that the caller reads.
        passages.append(trimmer.trim(candidate.passage) if rank else candidate.passage)
    return _Ranking(passages, len(chosen) < len(with_next), reader.changed_paths, fused)


def _without_weak_tail(candidates: list[Candidate]) -> list[Candidate]:
    kept = list(candidates)
    while len(kept) > _LEAST_PASSAGES and kept[-1].score < _WEAK_SHARE * kept[0].score:
        kept.pop()
    return kept


def _result(
    ranking: _Ranking, offset: int, skipped: Mapping[str, Skip], pending: int, hints: list[str], room: int
) -> PassagesResult:
    skips = SkipReport(min(_MOST_SKIPPED_CHARS, room // 5))
    for path in sorted(skipped):
        skips.add(path, skipped[path])
    fitting = _those_that_fit(ranking.passages, room)
    audit.note_reads(passage["path"] for passage in fitting)
    result = cast(PassagesResult, {"passages": fitting, **skips.fields(), "pending": pending})
    if ranking.fused:
        result["semantic"] = ranking.fused.state
        hints = [*hints, ranking.fused.hint]
    is_cut = len(fitting) < len(ranking.passages)
    if is_cut:
        hints = [*hints, f"Only the best {len(fitting)} fit into one answer."]
    if is_cut or ranking.has_more:
        result["next_offset"] = offset + len(fitting)
    if hint := " ".join(filter(None, hints)):
        result["hint"] = hint
    return result


def _those_that_fit(passages: list[Passage], room: int) -> list[Passage]:
    """The first passages that take at most `room` characters, and always the very first."""
    fitting: list[Passage] = []
    for passage in passages:
        room -= len(passage["path"]) + len(passage["text"])
        if fitting and room < 0:
            break
        fitting.append(passage)
    return fitting
