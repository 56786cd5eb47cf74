"""Work that no caller waits for: parsing what arrives, recognising scans, indexing.

It only fills caches, so any of it may be lost with the process. Workspaces take turns, a step each.
"""

import logging
import threading
import time
from collections.abc import Callable, Hashable

from carrel.errors import CarrelError

log = logging.getLogger("carrel.background_jobs")

JobSlice = Callable[[], bool]
"""Does a few seconds' work at most, and returns whether more is left."""

_MOST_FOR_ONE_OWNER = 10_000


class Backlog:
    """One thread, which runs while there is work. It rests first, since calls come in bursts."""

    def __init__(self, name: str, rest_seconds: float = 0.5) -> None:
        self._name, self._rest_seconds = name, rest_seconds
        self._owners: dict[Hashable, dict[Hashable, JobSlice]] = {}
        self._lock = threading.Lock()
        self._idle = threading.Event()
        self._idle.set()

    def add(self, owner: Hashable, key: Hashable, step: JobSlice) -> None:
        """Returns at once. A key that is waiting already keeps its place."""
        with self._lock:
            steps = self._owners.setdefault(owner, {})
            if len(steps) < _MOST_FOR_ONE_OWNER:
                steps[key] = step
            if self._idle.is_set():
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
                self._idle.clear()

    def wait(self, seconds: float | None = None) -> bool:
        """Whether all was done in that time."""
        return self._idle.wait(seconds)

    def _work(self) -> None:
        time.sleep(self._rest_seconds)
        while turn := self._next():
            try:
                if turn[2]():
                    self.add(*turn)
            except (CarrelError, OSError):  # what it was about has gone, or a caller will meet the same
                pass
            except Exception:
                log.exception("Background work failed.")

    def _next(self) -> tuple[Hashable, Hashable, JobSlice] | None:
        with self._lock:
            if not self._owners:
                self._idle.set()
                return None
            owner = next(iter(self._owners))
            steps = self._owners.pop(owner)
            key = next(iter(steps))
            step = steps.pop(key)
            if steps:
                self._owners[owner] = steps
            return owner, key, step
