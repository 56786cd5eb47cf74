"""search_files. A search starts in the caller's thread, and a long one goes on in the searcher processes."""

import time
from collections.abc import Generator
from contextlib import closing
from typing import NotRequired

from typing_extensions import TypedDict

from carrel import documents
from carrel.errors import bad_argument
from carrel.files.arguments import check_at_least, check_page_token_path, check_pattern_size
from carrel.files.globs import compile_glob
from carrel.files.listing import Skipped
from carrel.files.page_tokens import pack_page_token, unpack_page_token
from carrel.jail import Jail, Location
from carrel.search.events import BINARY, MOST_BINARIES_NAMED, Event, Match, Position, Query
from carrel.search.patterns import compile_pattern
from carrel.search.pool import SearcherLostError, pool
from carrel.search.scan import Scan, Scope

__all__ = ["MAX_CONTEXT", "Match", "SearchResult", "search_files"]

MAX_CONTEXT = 100

_LINE_CHARS = 1000
_MOST_SKIPPED = 100
_STRIDES_BEFORE_STARTING = 6


class SearchResult(TypedDict):
    matches: list[Match]
    skipped: list[Skipped]
    more_binary_files: NotRequired[bool]
    truncated: bool
    next_cursor: str | None


def search_files(
    jail: Jail,
    pattern: str,
    path: str = ".",
    *,
    glob: str | None = None,
    literal: bool = False,
    ignore_case: bool = False,
    context: int = 0,
    limit: int = 100,
    cursor: str | None = None,
) -> SearchResult:
    """The matching lines by path and line. A page that the deadline cut may hold none.

    `skipped` names every document and folder that could not be searched, and the first binary files.
    """
    settings = jail.settings
    deadline = time.monotonic() + settings.search_seconds
    check_at_least("limit", limit, 1)
    if not 0 <= context <= MAX_CONTEXT:
        hint = f"Give 0 to {MAX_CONTEXT}. read_file shows more of a file."
        raise bad_argument("context", f"is {context}.", hint)
    check_pattern_size(pattern, settings.max_pattern_bytes)
    check_pattern_size(glob or "", settings.max_pattern_bytes)
    compile_pattern(pattern, literal, ignore_case)
    width = max(min(_LINE_CHARS, settings.max_result_chars // (2 * context + 2)), 20)
    query = Query(pattern, literal, ignore_case, glob or None, context, width, settings.encodings)
    with jail.locate(path) as top:
        if (kind := top.require()) == "other":
            raise top.not_a_file(kind)
        if glob:
            compile_glob(glob, top.path)
        start = Position("", 0)
        if cursor:
            start = Position(*unpack_page_token("search", cursor, str, int, int, int, int))
            check_page_token_path(start.path, top.path)
        with closing(_events(jail, top, query, start, limit)) as events:
            return _page(events, start, limit, settings.max_result_chars, deadline)


def _events(
    jail: Jail, top: Location, query: Query, start: Position, limit: int
) -> Generator[Event, None, None]:
    limits = documents.Limits.of(jail.settings)
    scan = Scan(Scope(top, query.glob), query, limits)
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


def _page(
    events: Generator[Event, None, None], start: Position, limit: int, room: int, deadline: float
) -> SearchResult:
    result = SearchResult(matches=[], skipped=[], truncated=False, next_cursor=None)
    matches, skipped = result["matches"], result["skipped"]
    reached, binaries = start, 0
    for position, found in events:
        if found == BINARY and (binaries := binaries + 1) > MOST_BINARIES_NAMED:
            result["more_binary_files"] = True
        elif found is not None:
            room -= len(position.path) + _characters(found)
            full = len(skipped) == _MOST_SKIPPED if isinstance(found, str) else len(matches) == limit
            if full or (room < 0 and (matches or skipped)):
                break
            if isinstance(found, str):
                skipped.append({"path": position.path.removesuffix("/"), "reason": found})
                if found == BINARY:
                    skipped[-1]["binary"] = True
            else:
                matches.append(found)
        reached = position
        if time.monotonic() > deadline and reached[:3] > start[:3]:
            break
    else:
        return result
    result["truncated"], result["next_cursor"] = True, pack_page_token("search", *reached)
    return result


def _characters(found: Match | str) -> int:
    if isinstance(found, str):
        return len(found)
    return len(found["text"]) + sum(len(line) + 1 for line in found["before"] + found["after"])
