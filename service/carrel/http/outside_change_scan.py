"""Looking for other programs' changes in the workspaces that somebody listens to, all within one budget."""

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

_SHORTEST_SECONDS = 0.5
_TICK_SECONDS = 0.25
_LARGE_SECONDS = 0.02


@dataclass(eq=False)
class _Watched:
    inventory: Inventory
    scanned_at: float
    cost: float = 0
    """The processor time of its last scan."""
    running: bool = False


class Scanner:
    """A workspace is scanned twice a second, or so that it takes half of `share` of a core. If all of them together
    would take more than `share`, every pause is stretched alike."""

    def __init__(self, share: float) -> None:
        self._share = share
        self._watched: dict[str, _Watched] = {}
        self._audience = Counter[str]()
        self._tasks: set[asyncio.Task[None]] = set()
        self._ticking = False
        # Large workspaces have a thread of their own, so that small ones never wait for them.
        self._threads = {False: anyio.CapacityLimiter(1), True: anyio.CapacityLimiter(1)}

    def is_watching(self, workspace_id: str) -> bool:
        return workspace_id in self._watched

    def join(self, workspace_id: str, inventory: Inventory) -> None:
        self._audience[workspace_id] += 1
        self._watched.setdefault(workspace_id, _Watched(inventory, time.monotonic()))
        if not self._ticking:
            self._ticking = True
            self._start(self._tick())

    def leave(self, workspace_id: str) -> None:
        self._audience[workspace_id] -= 1
        if not self._audience[workspace_id]:
            del self._audience[workspace_id], self._watched[workspace_id]

    def _start(self, work: Coroutine[None, None, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _tick(self) -> None:
        try:
            while self._watched:
                await asyncio.sleep(_TICK_SECONDS)
                due = self._due()
                for large in (False, True):
                    if batch := [each for each in due if (each.cost > _LARGE_SECONDS) == large]:
                        self._start(anyio.to_thread.run_sync(_scan, batch, limiter=self._threads[large]))
        finally:
            self._ticking = False

    def _due(self) -> list[_Watched]:
        pauses = {
            each: max(_SHORTEST_SECONDS, 2 * each.cost / self._share) for each in self._watched.values()
        }
        stretch = max(sum(each.cost / pause for each, pause in pauses.items()) / self._share, 1)
        now = time.monotonic() + _TICK_SECONDS / 2
        due = [
            each
            for each, pause in pauses.items()
            if not each.running and now >= each.scanned_at + pause * stretch
        ]
        for each in due:
            each.running = True
        return due


def _scan(batch: list[_Watched]) -> None:
    """What it records reaches the listeners of every worker."""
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
        watched.cost, watched.scanned_at, watched.running = (
            time.thread_time() - start,
            time.monotonic(),
            False,
        )
