"""search_files. A search starts in the caller's thread, and a long one goes on in the searcher processes."""

import time
from collections.abc import Generator
from contextlib import closing
from typing import Literal

from carrel import documents
from carrel.errors import bad_argument
from carrel.files.arguments import check_at_least, check_page_token_path, check_pattern_size
from carrel.files.globs import compile_glob
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.jail import Jail, Location
from carrel.results.search import Match, SearchResult
from carrel.search import hints
from carrel.search.events import Event, Position, Query
from carrel.search.pool import SearcherLostError, pool
from carrel.search.results import Collector
from carrel.search.scan import Coverage, Scan, sought_by

__all__ = ["MAX_CONTEXT", "Match", "Output", "SearchResult", "search_files"]

MAX_CONTEXT = 100
Output = Literal["matches", "files"]

_LINE_CHARS = 1000
_STRIDES_BEFORE_STARTING = 6


def search_files(
    jail: Jail,
    pattern: str,
    path: str = ".",
    *,
    glob: str | None = None,
    literal: bool = False,
    phrase: bool = False,
    ignore_case: bool = False,
    output: Output = "matches",
    context: int = 0,
    limit: int = 100,
    cursor: str | None = None,
) -> SearchResult:
    """The matching lines by path and line. A page that the deadline cut may hold none.

    `skipped` names every document and folder that could not be searched whole, and the first binary files.
    """
    settings = jail.settings
    deadline = time.monotonic() + settings.search_seconds
    check_at_least("limit", limit, 1)
    if not 0 <= context <= MAX_CONTEXT:
        hint = f"Give 0 to {MAX_CONTEXT}. read_file shows more of a file."
        raise bad_argument("context", f"is {context}.", hint)
    check_pattern_size(pattern, settings.max_pattern_bytes)
    check_pattern_size(glob or "", settings.max_pattern_bytes)
    width = max(min(_LINE_CHARS, settings.max_result_chars // (2 * context + 2)), 20)
    query = Query(pattern, literal, ignore_case, glob or None, context, width, phrase, output == "files")
    sought_by(query)
    with jail.locate(path) as top:
        if (kind := top.require()) == "other":
            raise top.not_a_file(kind)
        if glob:
            compile_glob(glob, top.path)
        start = Position("", 0)
        if cursor:
            start = Position(*unpack_page_token("search", cursor, str, int, int, int, int))
            check_page_token_path(start.path, top.path)
        collector = Collector(limit, settings.max_result_chars)
        with closing(_events(jail, top, query, start, limit)) as events:
            reached, is_late = _collect(events, collector, start, deadline)
        documents.prepare(jail, collector.recognising)
        result = collector.result(query.counts_only)
        if collector.guessed:
            result["encoding_guessed"] = True
        if reached:
            result["truncated"], result["next_cursor"] = True, pack_page_token("search", *reached)
        if reached and is_late:
            result["files_left"] = Coverage(top, query.glob).count_from(reached)
        elif not cursor and (hint := _hint(top, query, collector, reached)):
            result["hint"] = hint
        return result


def _hint(top: Location, query: Query, collector: Collector, reached: Position | None) -> str:
    paths = [match["path"] for match in collector.matches] or list(collector.counts)
    if reached:
        return hints.when_cut(top, query, paths, reached.path)
    return "" if paths else hints.when_empty(top, query, collector.guessed)


def _events(
    jail: Jail, top: Location, query: Query, start: Position, limit: int
) -> Generator[Event, None, None]:
    limits = documents.Limits.of(jail)
    scan = Scan(Coverage(top, query.glob), query, limits)
    position, strides = start, 0
    with closing(scan.events(start)) as events:
        for position, found in events:
            yield position, found
            strides += found is None
            if strides and pool.ready.is_set() and not scan.awaits_parser:
                break
            if strides == _STRIDES_BEFORE_STARTING:
                pool.start()
        else:
            return
    job = {
        "top": [top.name, top.path, top.kind],
        "scope": [top.scope.read, top.scope.write],
        "query": query,
        "limits": limits,
        "wanted": limit + 1,
        "cache_bytes": int(jail.settings.search_cache_bytes),
    }
    try:
        with closing(pool.events(job, top.folder, position)) as events:
            for position, found in events:
                yield position, found
    except SearcherLostError:
        yield from scan.events(position)


def _collect(
    events: Generator[Event, None, None], collector: Collector, start: Position, deadline: float
) -> tuple[Position | None, bool]:
    """Where the next page starts, if there is one, and whether the time ran out."""
    reached = start
    for position, found in events:
        if found is not None and not collector.add(position.path, found):
            return reached, False
        reached = position
        if time.monotonic() > deadline and reached[:3] > start[:3]:
            return reached, True
    return None, False
