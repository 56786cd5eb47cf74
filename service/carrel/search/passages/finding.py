"""One call of `find_passages`: look at the files, index what is new, rank, and quote."""

import time
from collections.abc import Iterable
from typing import cast

from carrel.files.globs import why_none
from carrel.jail import Jail, Location
from carrel.search.passages import folders, upkeep
from carrel.search.passages.index import Index
from carrel.search.passages.indexing import Indexing, survey
from carrel.search.passages.query import Query
from carrel.search.passages.quoting import Quoter
from carrel.search.passages.ranking import Corpus, best_first, keyword_scores
from carrel.search.passages.results import Passage, PassagesResult
from carrel.search.passages.segments import DamagedError
from carrel.search.skips import Skip, Skips

_MOST_CHANGED = 20


def find(
    jail: Jail, workspace_id: str, query: Query, top: Location, glob: str | None, limit: int
) -> PassagesResult:
    deadline = time.monotonic() + jail.settings.search_seconds
    present, failed = survey(top, glob)
    with Index(jail, workspace_id) as index:
        folders.note_use(index.folder)
        while True:
            indexing = Indexing(index, present)
            indexing.run(deadline)
            placed = [indexing.placed[path] for path in present if path in indexing.placed]
            try:
                with Quoter(index, deadline) as quoter:
                    corpus = Corpus(placed)
                    order = best_first(keyword_scores(corpus, query), 4 * limit) if corpus.size else ()
                    passages = _distinct(corpus, order, quoter, limit)
                break
            except DamagedError as error:
                index.drop(error.args[0])
        pending = {
            *indexing.pending,
            *quoter.changed,
            *(each.file.path for each in placed if each.file.cause == "recognising"),
        }
        is_untidy = index.is_untidy(present if top.path == "." and not glob else None)
        if is_untidy or pending:
            upkeep.finish(jail, workspace_id, pending, tidy=is_untidy)
    failed |= indexing.failed | {
        file.path: Skip(file.cause, file.reason) for file, _, _ in placed if file.cause
    }
    skips = Skips(2000)
    for path in sorted(failed):
        skips.add(path, failed[path])
    result = cast(PassagesResult, {"passages": passages, **skips.fields(), "pending": len(pending)})
    notices = []
    if glob and not present and (notice := why_none(top, glob)):
        notices.append(notice)
    if index.unsaved and indexing.pending:
        notices.append(
            f"The index cannot grow: {index.unsaved.strerror}. Narrow `path`, or use search_files."
        )
    if notices:
        result["notices"] = notices
    return result


def _distinct(corpus: Corpus, order: Iterable[int], quoter: Quoter, limit: int) -> list[Passage]:
    seen: set[int] = set()
    passages: dict[str, Passage] = {}
    for number in order:
        placed, row = corpus.place(number)
        if row["digest"] not in seen and (passage := quoter.quote(placed, row)):
            seen.add(row["digest"])
            passages.setdefault(" ".join(passage["text"].split()), passage)
        if len(passages) == limit or len(quoter.changed) == _MOST_CHANGED:
            break
    return list(passages.values())
