"""The searcher processes, as the server sees them.

A long search in one of the server's own threads would use one core, and take turns with every
request for the interpreter. So it goes on in a few processes of low priority, each with a share of
the files. They start when a search first needs them, and end when none has for a while.
"""

import heapq
import os
import secrets
import select
import socket
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from typing import Any

from carrel.processes import Child, receive, send
from carrel.search.events import Event, Position
from carrel.search.skips import Skip

_MOST_SEARCHERS = 4
_IDLE_SECONDS = 900
_RESTART_SECONDS = 5
_PULSE_MS = 50
_SILENCE_SECONDS = 120
# glibc would hand each large buffer back to the kernel and fault it in again. numpy needs no threads.
_TUNING = {
    "MALLOC_MMAP_THRESHOLD_": "2000000",
    "MALLOC_TRIM_THRESHOLD_": "4000000",
    "OPENBLAS_NUM_THREADS": "1",
}


class SearcherLostError(Exception):
    """A searcher has died. All that it reported until then holds."""


class Pool:
    def __init__(self) -> None:
        self._searchers: list[Child] = []
        self._lock = threading.Lock()
        self._keeper: threading.Thread | None = None
        self._used_at = time.monotonic()
        self._not_before = 0.0
        self._stop = threading.Event()
        self.ready = threading.Event()

    def start(self) -> None:
        """Returns at once. `ready` is set when they have started."""
        with self._lock:
            if self._keeper is None and time.monotonic() >= self._not_before:
                self._used_at = time.monotonic()
                self._stop.clear()
                self._keeper = threading.Thread(target=self._keep, name="carrel-searchers", daemon=True)
                self._keeper.start()

    def stop(self) -> None:
        """End the searchers, and with them their filters. Searches that were in them go on without."""
        if keeper := self._keeper:
            self._stop.set()
            keeper.join()

    def events(self, job: dict[str, Any], folder: int, start: Position) -> Generator[Event, None, None]:
        """What the searchers find from `start` on, in order. Closing this stops them."""
        with ExitStack() as stack:
            try:
                channels = [stack.enter_context(channel) for channel in self._send(job, folder, start)]
                streams = [_stream(channel, start) for channel in channels]
                yield from heapq.merge(*streams, key=lambda event: event[0][:2])
            except OSError as error:
                if any(searcher.process.poll() is not None for searcher in self._searchers):
                    self.ready.clear()
                    self._stop.set()
                raise SearcherLostError from error

    def _send(self, job: dict[str, Any], folder: int, start: Position) -> Iterator[socket.socket]:
        with self._lock:
            self._used_at = time.monotonic()
            if not self._searchers:
                raise ConnectionResetError
            for share, searcher in enumerate(self._searchers):
                ours, theirs = socket.socketpair()
                with theirs:
                    yield ours
                    own = {"start": start, "share": share, "shares": len(self._searchers)}
                    send(searcher.socket, job | own, [folder, theirs.fileno()])

    def _keep(self) -> None:
        """Start the searchers, wait until they are no longer needed, and end them."""
        searchers, seed = [], str(1 + secrets.randbelow(1 << 31))
        with suppress(OSError):
            for _ in range(min(_cores(), _MOST_SEARCHERS)):
                searchers.append(Child("carrel.search.searcher", PYTHONHASHSEED=seed, **_TUNING))
            for searcher in searchers:
                searcher.socket.settimeout(_SILENCE_SECONDS)
                receive(searcher.socket)
            self._searchers = searchers
            self.ready.set()
            while (left := self._used_at + _IDLE_SECONDS - time.monotonic()) > 0 and not self._stop.wait(
                left
            ):
                pass
        with self._lock:
            failed_to_start = not self._searchers
            self.ready.clear()
            self._searchers, self._keeper = [], None
            self._not_before = time.monotonic() + _RESTART_SECONDS * failed_to_start
        for searcher in searchers:
            searcher.end()


def _stream(channel: socket.socket, position: Position) -> Iterator[Event]:
    """One searcher's events. While it is silent its last position is repeated, so that a deadline holds."""
    waiting, heard_at = select.poll(), time.monotonic()
    waiting.register(channel, select.POLLIN)
    while True:
        while not waiting.poll(_PULSE_MS):
            if time.monotonic() - heard_at > _SILENCE_SECONDS:
                raise TimeoutError
            yield position, None
        (events, finished), _ = receive(channel)
        for place, found in events:
            yield (position := Position(*place)), Skip(*found) if isinstance(found, list) else found
        if finished:
            return
        heard_at = time.monotonic()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


pool = Pool()
