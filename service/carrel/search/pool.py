"""The searcher processes, as the server sees them. `searcher.py` is their side.

A long search in one of the server's own threads would use one core, and take turns with every request for the
interpreter. So it goes on in a few processes of low priority, each with a share of the files.

A search borrows all of them just long enough to hand each its job and a socket of its own, on which the events come
back. So they serve many searches at once. They end when no search has needed them for a while.
"""

import heapq
import os
import secrets
import select
import socket
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from typing import Any

from carrel.processes import Channel, ProcessMessage, ProcessPool
from carrel.search.events import Event, Position
from carrel.search.skips import Skip

_MOST_SEARCHERS = 4
_IDLE_SECONDS = 900
_RESTART_SECONDS = 5
_PULSE_MS = 50
_SILENCE_SECONDS = 120
# Without these, glibc hands each large buffer back to the kernel and faults it in again.
_MALLOC_TUNING = {"MALLOC_MMAP_THRESHOLD_": "2000000", "MALLOC_TRIM_THRESHOLD_": "4000000"}


class SearcherLostError(Exception):
    """The searchers cannot finish this search. All that they reported until then holds."""


class Searchers:
    """One worker's searcher processes."""

    def __init__(self) -> None:
        self.ready = threading.Event()
        """Set while all of them run."""
        self._count = min(_usable_cores(), _MOST_SEARCHERS)
        hash_seed = 1 + secrets.randbelow(1 << 31)  # they split the files by hash, so they must agree on it
        self._processes = ProcessPool(
            "carrel.search.searcher",
            "a searcher",
            niceness=5,
            idle_seconds=_IDLE_SECONDS,
            environment={"PYTHONHASHSEED": str(hash_seed), **_MALLOC_TUNING},
            on_end=self.ready.clear,
        )
        self._lock = threading.Lock()
        self._starter: threading.Thread | None = None
        self._no_start_before = 0.0

    def start(self) -> None:
        """Start them in the background, unless they run already. `ready` is set when they do."""
        with self._lock:
            is_starting = self._starter is not None and self._starter.is_alive()
            if is_starting or self.ready.is_set() or time.monotonic() < self._no_start_before:
                return
            self._starter = threading.Thread(target=self._start_all, name="carrel-searchers", daemon=True)
            self._starter.start()

    def stop(self) -> None:
        """End the searchers, and with them their filters. Searches that were in them go on without."""
        with self._lock:
            if self._starter:
                self._starter.join()
            self._processes.retire_idle(everyone=True)

    def events(self, job: dict[str, Any], folder: int, start: Position) -> Generator[Event, None, None]:
        """What the searchers find from `start` on, in order. Closing the generator stops their work on it."""
        try:
            with ExitStack() as stack:
                channels = self._hand_over(job | {"start": start}, folder, stack)
                streams = [_read_events(channel, start) for channel in channels]
                yield from heapq.merge(*streams, key=_path_and_line)
        except OSError as error:
            self._processes.retire_idle()  # clears `ready` if one has died
            raise SearcherLostError from error

    def _start_all(self) -> None:
        try:
            with self._processes.lend_several(self._count, seconds=None):
                pass  # borrowing starts them, and they then wait in the pool
        except OSError:
            self._no_start_before = time.monotonic() + _RESTART_SECONDS
        else:
            self.ready.set()

    def _hand_over(self, job: dict[str, Any], folder: int, stack: ExitStack) -> list[Channel]:
        """Give each searcher its share of a job. Returns the channels that they report on, which `stack` closes."""
        channels = []
        with ExitStack() as sent_sockets:
            their_ends = []
            for _ in range(self._count):
                ours, theirs = socket.socketpair()
                channels.append(Channel(stack.enter_context(ours)))
                their_ends.append(sent_sockets.enter_context(theirs))
            with self._lock:
                self._processes.retire_idle()  # clears `ready` if one has died
                if not self.ready.is_set():
                    raise SearcherLostError
                with self._processes.lend_several(self._count, _SILENCE_SECONDS) as searchers:
                    for share, searcher in enumerate(searchers):
                        body = job | {"share": share, "shares": self._count}
                        searcher.send(ProcessMessage(body, files=[folder, their_ends[share].fileno()]))
        return channels


def _read_events(channel: Channel, position: Position) -> Iterator[Event]:
    """One searcher's events. While it is silent its last position is repeated, so that a deadline holds."""
    poller = select.poll()
    poller.register(channel, select.POLLIN)
    is_finished = False
    while not is_finished:
        heard_at = time.monotonic()
        while not poller.poll(_PULSE_MS):
            if time.monotonic() - heard_at > _SILENCE_SECONDS:
                raise TimeoutError
            yield position, None
        events, is_finished = channel.receive().body
        for position_fields, found in events:
            position = Position(*position_fields)
            if isinstance(found, list):  # JSON has made a list of the tuple
                found = Skip(*found)
            yield position, found


def _path_and_line(event: Event) -> tuple[str, int]:
    position, _ = event
    return position.path, position.line


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


pool = Searchers()
