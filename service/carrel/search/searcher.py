"""A searcher process: scans its share of each long search, and makes filters while it has nothing to do."""

import gc
import os
import queue
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from carrel import documents
from carrel.errors import CarrelError
from carrel.file_cache import ENTRY_BYTES, Memo
from carrel.files.content import read_head
from carrel.jail import Entry, Scope
from carrel.processes import become_child, receive, send
from carrel.search.events import Event, Position, Query
from carrel.search.filters import ANYTHING, NOT_TEXT, OfGuess, make_filter
from carrel.search.lines import searchable
from carrel.search.scan import Coverage, Scan
from carrel.text import encodings

_FIRST_REPORT, _LONGEST_REPORT, _LONGEST_TURN = 0.002, 0.04, 0.5
_QUIET_SECONDS = 0.05
_NICENESS = 5

_filters = Memo[bytes](0)
_to_filter = queue.Queue[tuple[Coverage, str]](maxsize=2)
_gate, _running = threading.Lock(), threading.Lock()
_searches: set[socket.socket] = set()


def main() -> None:
    parent = become_child(_NICENESS)
    gc.freeze()
    threading.Thread(target=_make_filters_for_ever, daemon=True).start()
    with suppress(ConnectionError):
        send(parent, "ready")
        while True:
            job, (folder, channel) = receive(parent)
            threading.Thread(target=_search, args=(job, folder, channel), daemon=True).start()


def _search(job: dict[str, Any], folder: int, channel_fd: int) -> None:
    query = Query(*job["query"])
    name, path, kind = job["top"]
    top = Entry(folder, name, path, kind, Scope(*job["scope"]))
    coverage = Coverage(top, query.glob, job["share"], job["shares"])
    _filters.capacity = job["cache_bytes"] // job["shares"]
    limits = documents.Limits(*job["limits"])
    scan = Scan(coverage, query, limits, _filters)
    # On an OSError the server has all it needs, or it goes on by itself and meets the error there.
    with socket.socket(fileno=channel_fd) as channel, suppress(OSError):
        _searches.add(channel)
        try:
            _report(scan, Position(*job["start"]), job["wanted"], channel)
        finally:
            _searches.discard(channel)
    if scan.quick_look.unfiltered:
        with suppress(queue.Full):
            return _to_filter.put_nowait((coverage, limits.encodings))
    return os.close(folder)


def _report(scan: Scan, start: Position, wanted: int, channel: socket.socket) -> None:
    """Report often at first, so that a search with many matches ends soon, and then seldom."""
    interval, finished = _FIRST_REPORT, False
    with closing(scan.events(start)) as events:
        while wanted and not finished:
            batch: list[Event] = []
            with _turn():
                due = time.monotonic() + interval
                for event in events:
                    if batch and batch[-1][1] is None:
                        batch.pop()
                    batch.append(event)
                    wanted -= isinstance(event[1], dict)
                    if not wanted or scan.awaits_parser or time.monotonic() >= due:
                        break
                else:
                    finished = True
            send(channel, [batch, finished])
            interval = min(2 * interval, _LONGEST_REPORT)


@contextmanager
def _turn() -> Iterator[None]:
    """Searches take turns, so that a searcher never competes with the server for more than one core.

    Whoever is next holds the gate, which keeps the last one from going again. One that takes too
    long over its turn is not waited for.
    """
    with _gate:
        taken = _running.acquire(timeout=_LONGEST_TURN)
    try:
        yield
    finally:
        if taken:
            _running.release()


def _make_filters_for_ever() -> None:
    while True:
        coverage, candidates = _to_filter.get()
        time.sleep(_QUIET_SECONDS)
        with suppress(OSError):
            _make_filters(coverage, candidates)
        os.close(coverage.top.folder)


def _make_filters(coverage: Coverage, candidates: str) -> None:
    # Going on past the capacity would only push out this tree's own first filters.
    room = _filters.capacity * 0.9
    with closing(coverage.batches()) as batches:
        for folder, prefix, names in (batch for batch in batches if len(batch) == 3):
            for name in names:
                while _searches:
                    time.sleep(_QUIET_SECONDS)
                with suppress(OSError, CarrelError):
                    room -= (
                        len(_filter_of(Entry(folder, name, prefix + name, "file"), candidates)) + ENTRY_BYTES
                    )
                if room <= 0:
                    return


def _filter_of(entry: Entry, candidates: str) -> bytes:
    if (bits := _filters.get(entry.lstat())) is not None:
        return bits
    now = time.time_ns()
    with entry.open_file() as file:
        head = read_head(file)
        start = head[: encodings.HEAD]
        encoding = encodings.detect(head, candidates, complete=False)
        if encoding is None:
            bits = ANYTHING if documents.kind_of(start, entry.path) else NOT_TEXT
        elif len(head) < file.stat.st_size or documents.kind_of_text(start, entry.path):
            bits = ANYTHING
        else:
            bits = make_filter(searchable(head[len(encoding.bom) :], encoding))
            bits = OfGuess(bits) if encoding.guessed else bits
    _filters.put(file.stat, now, bits, len(bits))
    return bits


if __name__ == "__main__":
    main()
