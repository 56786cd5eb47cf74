"""One call of `find_passages`: look at the files, index what is new, rank, and quote."""

import time
from collections.abc import Mapping
from itertools import accumulate
from typing import NamedTuple, cast

from carrel.files.globs import why_none
from carrel.jail import Jail, Location
from carrel.results.search import Passage, PassagesResult
from carrel.search.hints import of_guesses
from carrel.search.passages import background_index, index_folders
from carrel.search.passages.bm25 import keyword_scores
from carrel.search.passages.corpus import Corpus
from carrel.search.passages.index import Index, Placed
from carrel.search.passages.index_update import Indexing, survey
from carrel.search.passages.passage_text import Quoter
from carrel.search.passages.query import Query
from carrel.search.passages.rerank import choose
from carrel.search.passages.segments import DamagedError
from carrel.search.passages.semantic.fusion import Fused, fuse
from carrel.search.skips import Skip, Skips

_SKIPPED_CHARS = 4000
_MOST_PIECES = 40


class _Found(NamedTuple):
    passages: list[Passage]
    changed: set[str]
    fused: Fused | None


def find(
    jail: Jail, workspace_id: str, query: Query, top: Location, glob: str | None, limit: int
) -> PassagesResult:
    deadline = time.monotonic() + jail.settings.search_seconds
    present, failed = survey(top, glob)
    with Index(jail, workspace_id) as index:
        index_folders.note_use(index.folder)
        while True:
            indexing = Indexing(index, present, deadline)
            indexing.run()
            placed = [indexing.placed[path] for path in present if path in indexing.placed]
            try:
                found = _rank(index, placed, query, limit, deadline)
                break
            except DamagedError as error:
                index.drop(error.args[0])
        pending = {*indexing.pending, *found.changed}
        saw_all = top.path == "." and not glob and not jail.scope.hides
        is_untidy = index.is_untidy(present if saw_all else None)
        # A command that ends with its call leaves no time for the background.
        if index.pieces > _MOST_PIECES:
            index.tidy()
        if is_untidy or pending:
            background_index.finish(jail, workspace_id, pending, tidy=is_untidy)

    failed |= indexing.failed | {
        file.path: Skip(file.cause, file.reason) for file, _, _ in placed if file.cause
    }
    pending |= {file.path for file, _, _ in placed if file.cause == "recognising" and not file.size}
    guessed = [] if found.passages else [file.path for file, _, _ in placed if file.guessed]
    hints = [
        of_guesses(guessed) if guessed else "",
        why_none(top, glob) if glob and not present else "",
        _why_stuck(index.unsaved) if index.unsaved and indexing.pending else "",
        found.fused.hint if found.fused else "",
    ]
    result = _result(found.passages, failed, len(pending), hints, jail.settings.max_result_chars)
    if found.fused:
        result["semantic"] = found.fused.state
    return result


def _rank(index: Index, placed: list[Placed], query: Query, limit: int, deadline: float) -> _Found:
    corpus = Corpus(placed)
    if not corpus.size:
        return _Found([], set(), None)
    scores = keyword_scores(corpus, query)
    with Quoter(index, deadline) as quoter:
        fused = (
            fuse(index, corpus, quoter, query.text, scores) if index.jail.settings.semantic_model else None
        )
        return _Found(
            choose(corpus, fused.scores if fused else scores, quoter, query, limit), quoter.changed, fused
        )


def _why_stuck(error: OSError) -> str:
    return f"The index cannot be stored ({error.strerror}). Name a smaller `path`, or use search_files."


def _result(
    passages: list[Passage], skipped: Mapping[str, Skip], pending: int, hints: list[str], room: int
) -> PassagesResult:
    skips = Skips(min(_SKIPPED_CHARS, room // 5))
    for path in sorted(skipped):
        skips.add(path, skipped[path])
    sizes = accumulate(len(passage["path"]) + len(passage["text"]) for passage in passages)
    fitting = max(sum(size <= room for size in sizes), 1)
    if fitting < len(passages):
        hints = [*hints, f"Only the best {fitting} fit into one answer."]
    result = cast(PassagesResult, {"passages": passages[:fitting], **skips.fields(), "pending": pending})
    if hint := " ".join(filter(None, hints)):
        result["hint"] = hint
    return result
