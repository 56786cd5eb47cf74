"""Scans for other programs' changes in the workspaces that have an open event stream, within a budget of CPU time.

What a scan finds goes into the history, and from there to the listeners of every worker.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Coroutine
from dataclasses import dataclass

import anyio

from carrel import queues
from carrel.errors import CarrelError
from carrel.history.outside_changes import Inventory

log = logging.getLogger("carrel.events")

_SHORTEST_PAUSE_SECONDS = 0.5
_TICK_SECONDS = 0.25
_LARGE_SCAN_SECONDS = 0.02


@dataclass(eq=False)
class _WatchedWorkspace:
    inventory: Inventory
    scanned_at: float
    cpu_seconds: float = 0
    """The processor time of its last scan."""
    running: bool = False


class Scanner:
    """Schedules one worker's scans, so that together they take no more than `share` of a core.

    A workspace is scanned twice a second, or less often if it would then take more than half of `share`. If all of
    them together would take more than `share`, every pause is stretched alike.
    """

    def __init__(self, share: float) -> None:
        self._share = share
        self._watched: dict[str, _WatchedWorkspace] = {}
        self._listener_counts = Counter[str]()
        self._tasks: set[asyncio.Task[None]] = set()
        self._ticking = False
        # Large workspaces have a thread of their own, so that small ones never wait for them.
        self._thread_for_small = anyio.CapacityLimiter(1)
        self._thread_for_large = anyio.CapacityLimiter(1)

    def is_watching(self, workspace_id: str) -> bool:
        return workspace_id in self._watched

    def join(self, workspace_id: str, inventory: Inventory) -> None:
        """Count a new listener. A workspace is scanned for as long as it has one."""
        self._listener_counts[workspace_id] += 1
        self._watched.setdefault(workspace_id, _WatchedWorkspace(inventory, time.monotonic()))
        if not self._ticking:
            self._ticking = True
            self._start(self._tick())

    def leave(self, workspace_id: str) -> None:
        """Count a listener as gone."""
        self._listener_counts[workspace_id] -= 1
        if not self._listener_counts[workspace_id]:
            del self._listener_counts[workspace_id]
            del self._watched[workspace_id]

    def _start(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)  # the loop keeps only a weak reference
        task.add_done_callback(self._tasks.discard)

    async def _tick(self) -> None:
        try:
            while self._watched:
                await asyncio.sleep(_TICK_SECONDS)
                due = self._due()
                small = [watched for watched in due if watched.cpu_seconds <= _LARGE_SCAN_SECONDS]
                large = [watched for watched in due if watched.cpu_seconds > _LARGE_SCAN_SECONDS]
                self._start_scans(small, self._thread_for_small)
                self._start_scans(large, self._thread_for_large)
        finally:
            self._ticking = False

    def _start_scans(self, batch: list[_WatchedWorkspace], thread: anyio.CapacityLimiter) -> None:
        if not batch:
            return
        for watched in batch:
            watched.running = True
        self._start(anyio.to_thread.run_sync(_scan, batch, limiter=thread))

    def _due(self) -> list[_WatchedWorkspace]:
        """The workspaces whose pause is over."""
        pauses = {watched: self._own_pause(watched) for watched in self._watched.values()}
        total_load = sum(watched.cpu_seconds / pause for watched, pause in pauses.items())
        stretch = max(total_load / self._share, 1)
        now = time.monotonic() + _TICK_SECONDS / 2  # rounds to the nearest tick
        return [
            watched
            for watched, pause in pauses.items()
            if not watched.running and now >= watched.scanned_at + pause * stretch
        ]

    def _own_pause(self, watched: _WatchedWorkspace) -> float:
        """The pause at which this workspace takes at most half of the budget."""
        return max(_SHORTEST_PAUSE_SECONDS, 2 * watched.cpu_seconds / self._share)


def _scan(batch: list[_WatchedWorkspace]) -> None:
    """Scan each workspace in turn, and note what it cost. This runs in a thread."""
    for watched in batch:
        start = time.thread_time()
        try:
            with queues.Call(0):
                watched.inventory.reconcile()
        except queues.BusyError:  # a change is under way, and the next scan sees what it leaves
            pass
        except CarrelError as error:
            log.debug("A workspace could not be scanned: %s", error.detail)
        except Exception:
            log.exception("A scan failed.")
        watched.cpu_seconds = time.thread_time() - start
        watched.scanned_at = time.monotonic()
        watched.running = False
