"""A searcher process: scans its share of each long search, and makes filters while it has nothing to do.

`pool.py` starts it and sends the jobs. Each search gets a thread here, which reports on the socket that came with it.
"""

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
from carrel.file_cache import ENTRY_BYTES, FileCache
from carrel.files.content import read_head
from carrel.jail import Entry, Scope
from carrel.processes import Channel, ProcessMessage, serve
from carrel.search.events import Event, Position, SearchQuery
from carrel.search.filters import ANYTHING, NOT_TEXT, GuessedTextFilter, make_filter
from carrel.search.lines import searchable
from carrel.search.scan import Scan
from carrel.search.searched_files import SearchedFiles, UnreadableFolder
from carrel.text import encodings

_FIRST_REPORT_SECONDS = 0.002
_LONGEST_REPORT_SECONDS = 0.04
_LONGEST_TURN_SECONDS = 0.5
_QUIET_SECONDS = 0.05

_filters = FileCache[bytes](0)
_to_filter = queue.Queue[tuple[SearchedFiles, str]](maxsize=2)
"""Files that lack filters, with the encodings that they may be in. Whoever takes them closes their top folder."""
_running_searches: set[Channel] = set()
_turn_lock = threading.Lock()
_next_in_line = threading.Lock()


def main() -> None:
    gc.freeze()
    threading.Thread(target=_make_filters_for_ever, daemon=True).start()
    serve(_start_search)


def _start_search(job: ProcessMessage, parent: Channel) -> None:
    folder, report_fd = map(os.dup, job.files)  # the search outlasts the job's own descriptors
    channel = Channel(socket.socket(fileno=report_fd))
    threading.Thread(target=_search, args=(job.body, folder, channel), daemon=True).start()


def _search(job: dict[str, Any], folder: int, channel: Channel) -> None:
    query = SearchQuery(*job["query"])
    name, path, kind = job["top"]
    top = Entry(folder, name, path, kind, Scope(*job["scope"]))
    files = SearchedFiles(top, query.glob, job["share"], job["shares"])
    _filters.capacity = job["cache_bytes"] // job["shares"]
    limits = documents.Limits(*job["limits"])
    scan = Scan(files, query, limits, _filters)
    # On an OSError the server has all it needs, or it goes on by itself and meets the error there.
    with closing(channel), suppress(OSError):
        _running_searches.add(channel)
        try:
            _report(scan, Position(*job["start"]), job["wanted"], channel)
        finally:
            _running_searches.discard(channel)
    if scan.quick_look.unfiltered:
        with suppress(queue.Full):
            _to_filter.put_nowait((files, limits.encodings))
            return
    os.close(folder)


def _report(scan: Scan, start: Position, matches_wanted: int, channel: Channel) -> None:
    """Run the scan and send its events: often at first, so that a search with many matches ends soon, then seldom."""
    interval = _FIRST_REPORT_SECONDS
    is_finished = False
    with closing(scan.events(start)) as events:
        while matches_wanted and not is_finished:
            batch: list[Event] = []
            last_was_empty = False
            with _turn():
                due = time.monotonic() + interval
                for position, found in events:
                    if last_was_empty:  # it only said how far the scan was, and this event says more
                        batch.pop()
                    batch.append((position, found))
                    last_was_empty = found is None
                    if isinstance(found, dict):  # a `Match`
                        matches_wanted -= 1
                    if not matches_wanted or scan.awaits_parser or time.monotonic() >= due:
                        break
                else:
                    is_finished = True
            channel.send(ProcessMessage([batch, is_finished]))
            interval = min(2 * interval, _LONGEST_REPORT_SECONDS)


@contextmanager
def _turn() -> Iterator[None]:
    """Searches take turns, so that a searcher never competes with the server for more than one core.

    Whoever is next holds `_next_in_line`, which keeps the last one from going again. One that takes too
    long over its turn is not waited for.
    """
    with _next_in_line:
        has_lock = _turn_lock.acquire(timeout=_LONGEST_TURN_SECONDS)
    try:
        yield
    finally:
        if has_lock:
            _turn_lock.release()


def _make_filters_for_ever() -> None:
    while True:
        files, candidate_encodings = _to_filter.get()
        time.sleep(_QUIET_SECONDS)
        with suppress(OSError):
            _make_filters(files, candidate_encodings)
        os.close(files.top.folder)


def _make_filters(files: SearchedFiles, candidate_encodings: str) -> None:
    """Give each of the files a filter, pausing while any search runs."""
    # Going on past the capacity would only push out this tree's own first filters.
    room = _filters.capacity * 0.9
    with closing(files.batches()) as batches:
        for batch in batches:
            if isinstance(batch, UnreadableFolder):
                continue
            for name in batch.names:
                while _running_searches:
                    time.sleep(_QUIET_SECONDS)
                entry = Entry(batch.folder, name, batch.prefix + name, "file")
                with suppress(OSError, CarrelError):
                    room -= len(_ensure_filter(entry, candidate_encodings)) + ENTRY_BYTES
                if room <= 0:
                    return


def _ensure_filter(entry: Entry, candidate_encodings: str) -> bytes:
    """The file's filter, which is made and cached if it has none."""
    if (bits := _filters.get(entry.lstat())) is not None:
        return bits
    now = time.time_ns()
    with entry.open_file() as file:
        head = read_head(file)
        start = head[: encodings.HEAD]
        encoding = encodings.detect(head, candidate_encodings, complete=False)
        if encoding is None:
            bits = ANYTHING if documents.kind_of_binary(start, entry.path) else NOT_TEXT
        elif len(head) < file.stat.st_size or documents.kind_of_text(start, entry.path):
            bits = ANYTHING
        else:
            bits = make_filter(searchable(head[len(encoding.bom) :], encoding))
            if encoding.guessed:
                bits = GuessedTextFilter(bits)
    _filters.put(file.stat, now, bits, len(bits))
    return bits


if __name__ == "__main__":
    main()
