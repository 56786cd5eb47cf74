"""One call of `find_passages`: list the files, index what is new, rank the passages, and read the best."""

import time
from collections.abc import Mapping
from typing import NamedTuple, cast

from carrel.files.glob_hints import explain_no_match
from carrel.jail import Jail, Location
from carrel.results.search import Passage, PassagesResult
from carrel.search.hints import for_guessed_encodings
from carrel.search.passages import background_index, index_folders
from carrel.search.passages.bm25 import keyword_scores
from carrel.search.passages.corpus import Corpus
from carrel.search.passages.index import Index, IndexEntry
from carrel.search.passages.index_update import IndexUpdate, survey
from carrel.search.passages.passage_text import PassageReader
from carrel.search.passages.query import PassageQuery
from carrel.search.passages.rerank import choose_passages
from carrel.search.passages.segments import DamagedError
from carrel.search.passages.semantic.fusion import FusedScores, fuse_scores
from carrel.search.skips import Skip, SkipReport

_MOST_SKIPPED_CHARS = 4000
_SMALL_SEGMENTS_MERGED_IN_CALL = 40


class _Ranking(NamedTuple):
    passages: list[Passage]
    changed_paths: set[str]
    """The files that changed between being indexed and being read."""
    fused: FusedScores | None
    """None without a model."""


def find(
    jail: Jail, workspace_id: str, query: PassageQuery, top: Location, glob: str | None, limit: int
) -> PassagesResult:
    """Answer a call whose arguments have been checked."""
    deadline = time.monotonic() + jail.settings.search_seconds
    present, skipped = survey(top, glob)
    with Index(jail, workspace_id) as index:
        index_folders.note_use(index.folder)
        while True:
            update = IndexUpdate(index, present, deadline)
            update.run()
            entries = [update.indexed[path] for path in present if path in update.indexed]
            try:
                ranking = _rank(index, entries, query, limit, deadline)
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
    if not ranking.passages:
        hints.append(_hint_at_guesses(entries))
    if glob and not present:
        hints.append(explain_no_match(top, glob))
    if index.save_error and update.pending:
        reason = index.save_error.strerror
        hints.append(f"The index cannot be stored ({reason}). Name a smaller `path`, or use search_files.")
    if ranking.fused:
        hints.append(ranking.fused.hint)

    result = _result(ranking.passages, skipped, len(pending), hints, jail.settings.max_result_chars)
    if ranking.fused:
        result["semantic"] = ranking.fused.state
    return result


def _rank(
    index: Index, entries: list[IndexEntry], query: PassageQuery, limit: int, deadline: float
) -> _Ranking:
    corpus = Corpus(entries)
    if not corpus.size:
        return _Ranking([], set(), None)
    scores = keyword_scores(corpus, query)
    fused = None
    with PassageReader(index, deadline) as reader:
        if index.jail.settings.semantic_model:
            fused = fuse_scores(index, corpus, reader, query.text, scores)
            scores = fused.scores
        passages = choose_passages(corpus, scores, reader, query, limit)
        return _Ranking(passages, reader.changed_paths, fused)


def _hint_at_guesses(entries: list[IndexEntry]) -> str:
    guessed = [entry.file.path for entry in entries if entry.file.guessed]
    return for_guessed_encodings(guessed) if guessed else ""


def _result(
    passages: list[Passage], skipped: Mapping[str, Skip], pending: int, hints: list[str], room: int
) -> PassagesResult:
    skips = SkipReport(min(_MOST_SKIPPED_CHARS, room // 5))
    for path in sorted(skipped):
        skips.add(path, skipped[path])
    fitting = _those_that_fit(passages, room)
    if len(fitting) < len(passages):
        hints = [*hints, f"Only the best {len(fitting)} fit into one answer."]
    result = cast(PassagesResult, {"passages": fitting, **skips.fields(), "pending": pending})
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
