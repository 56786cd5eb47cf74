"""`search_files`: the lines that match a pattern, in path order, a page at a time.

A search is a stream of events (`events.py`), which a scan makes (`scan.py`) and a collector turns into a page
(`results.py`). It starts in the caller's thread, and a long one goes on in the searcher processes (`pool.py`).
"""

import time
from collections.abc import Generator
from contextlib import closing
from typing import Literal

from carrel import audit, documents
from carrel.errors import bad_argument
from carrel.files.arguments import check_at_least, check_page_token_path, check_pattern_size
from carrel.files.glob_hints import explain_no_match
from carrel.files.globs import compile_glob
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.files.reference_hints import NOT_SEARCHED, name_references
from carrel.jail import Jail, Location
from carrel.results.search import Match, SearchResult
from carrel.search import hints
from carrel.search.events import Event, Position, SearchQuery
from carrel.search.other_spellings import hint_at_other_spelling
from carrel.search.pool import SearcherLostError, pool
from carrel.search.results import Collector
from carrel.search.scan import Scan, compile_query
from carrel.search.searched_files import SearchedFiles

__all__ = ["MAX_CONTEXT", "Match", "Output", "SearchResult", "search_files"]

MAX_CONTEXT = 100
Output = Literal["matches", "files"]

_MOST_LINE_CHARS = 1000
_FEWEST_LINE_CHARS = 20
_SLICES_BEFORE_STARTING_SEARCHERS = 6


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
    before: int | None = None,
    after: int | None = None,
    limit: int = 100,
    cursor: str | None = None,
    deadline: float | None = None,
) -> SearchResult:
    """The matching lines by path and line. A page that the deadline cut may hold none.

    `skipped` names every document and folder that could not be searched whole, and the first binary files.
    `deadline` is a time of `time.monotonic`, for a caller whose searches share one.
    """
    settings = jail.settings
    deadline = deadline or time.monotonic() + settings.search_seconds
    check_at_least("limit", limit, 1)
    for name, count in {"context": context, "before": before, "after": after}.items():
        if count is not None and not 0 <= count <= MAX_CONTEXT:
            hint = f"Give 0 to {MAX_CONTEXT}. read_file shows more of a file."
            raise bad_argument(name, f"is {count}.", hint)
    before = context if before is None else before
    after = context if after is None else after
    check_pattern_size(pattern, settings.max_pattern_bytes)
    check_pattern_size(glob or "", settings.max_pattern_bytes)
    query = SearchQuery(
        pattern=pattern,
        literal=literal,
        ignore_case=ignore_case,
        glob=glob or None,
        before=before,
        after=after,
        width=_line_width(before + after, settings.max_result_chars),
        phrase=phrase,
        counts_only=output == "files",
    )
    compile_query(query)  # a bad pattern is refused before the path is looked at
    jail = jail.route(path)
    with jail.locate(path) as top:
        if (kind := top.require()) == "other":
            raise top.not_a_file(kind)
        if glob:
            compile_glob(glob, top.prefix)  # refuses a bad one
        start = Position("", 0)
        if cursor:
            start = Position(*unpack_page_token("search", cursor, str, int, int, int, int))
            check_page_token_path(start.path, top.path, top.prefix)
        collector = Collector(limit, settings.max_result_chars)
        with closing(_events(jail, top, query, start, limit)) as events:
            reached, ran_out_of_time = _collect(events, collector, start, deadline)
        documents.parse_in_background(jail, collector.recognising)
        result = collector.result(query.counts_only)
        audit.note_reads(match["path"] for match in collector.matches)
        audit.note_reads(collector.counts)
        advice = []
        if reached:
            result["truncated"] = True
            result["next_cursor"] = pack_page_token("search", *reached)
        if reached and ran_out_of_time:
            result["files_left"] = SearchedFiles(top, query.glob).count_from(reached)
        elif not cursor:
            advice.append(_hint(jail, top, query, collector, reached))
        if collector.guessed:
            result["encoding_guessed"] = True
            advice.append(hints.for_guessed_encodings(collector.guessed))
        if any(advice):
            result["hint"] = " ".join(filter(None, advice))
        if top.path == "." and not cursor:
            name_references(jail, result, NOT_SEARCHED)
        return result


def _line_width(context_lines: int, max_result_chars: int) -> int:
    """The most characters to show of a line, so that one match fits into a result with its path and context."""
    lines_of_one_match = context_lines + 2
    return max(min(_MOST_LINE_CHARS, max_result_chars // lines_of_one_match), _FEWEST_LINE_CHARS)


def _hint(
    jail: Jail, top: Location, query: SearchQuery, collector: Collector, reached: Position | None
) -> str:
    paths = [match["path"] for match in collector.matches] or list(collector.counts)
    if reached:
        return hints.for_full_page(top, query, paths, reached.path)
    if paths:
        return ""
    if query.glob and (glob_hint := explain_no_match(top, query.glob)):
        return glob_hint
    return hint_at_other_spelling(SearchedFiles(top, query.glob), query, documents.Limits.of(jail))


def _events(
    jail: Jail, top: Location, query: SearchQuery, start: Position, limit: int
) -> Generator[Event, None, None]:
    """The search's events: from this thread, after one work slice from the searchers, and from here if they fail."""
    limits = documents.Limits.of(jail)
    scan = Scan(SearchedFiles(top, query.glob), query, limits)
    position = start
    slices = 0
    with closing(scan.events(start)) as events:
        for position, found in events:
            yield position, found
            if found is None:
                slices += 1
            if slices and pool.ready.is_set() and not scan.awaits_parser:
                break
            if slices == _SLICES_BEFORE_STARTING_SEARCHERS:
                pool.start()
        else:
            return  # the whole search was done in this thread
    job = {
        "top": [top.name, top.path, top.kind],
        "scope": [top.scope.read, top.scope.write, top.scope.references, top.scope.prefix],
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
    """Fill the page. Returns where the next page starts, if there is one, and whether the time ran out."""
    reached = start
    for position, found in events:
        if found is not None:
            was_added = collector.try_add(position.path, found)
            if not was_added:
                return reached, False
        reached = position
        if time.monotonic() > deadline and reached.is_past(start):  # every page must get further
            return reached, True
    return None, False
