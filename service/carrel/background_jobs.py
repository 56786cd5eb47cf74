"""Runs work that no caller waits for: parsing new documents, recognising scans, indexing.

Such work only fills caches, so any of it may be lost with the process. Each job has an owner, usually a workspace.
Owners take turns, one slice of a job each, so that a busy one does not hold up the others.
"""

import logging
import threading
import time
from collections.abc import Callable, Hashable
from typing import NamedTuple

from carrel.errors import CarrelError

log = logging.getLogger("carrel.background")

JobSlice = Callable[[], bool]
"""Does a few seconds' work at most, and returns whether more is left."""

_MAX_JOBS_PER_OWNER = 10_000


class _Job(NamedTuple):
    owner: Hashable
    key: Hashable
    run_slice: JobSlice


class Backlog:
    """A queue of jobs, with one thread that runs while there are any.

    The thread waits `rest_seconds` before it starts, since calls come in bursts.
    """

    def __init__(self, name: str, rest_seconds: float = 0.5) -> None:
        self._name = name
        self._rest_seconds = rest_seconds
        self._jobs_by_owner: dict[Hashable, dict[Hashable, JobSlice]] = {}
        self._lock = threading.Lock()
        self._idle = threading.Event()
        self._idle.set()

    def add(self, owner: Hashable, key: Hashable, step: JobSlice) -> None:
        """Queue a job, and return at once. It replaces a waiting job of the same key, and keeps that one's place."""
        with self._lock:
            jobs = self._jobs_by_owner.setdefault(owner, {})
            if len(jobs) < _MAX_JOBS_PER_OWNER:
                jobs[key] = step
            if self._idle.is_set():
                threading.Thread(target=self._work, name=self._name, daemon=True).start()
                self._idle.clear()

    def wait(self, seconds: float | None = None) -> bool:
        """Wait until no job is left. Returns False if `seconds` passed first."""
        return self._idle.wait(seconds)

    def _work(self) -> None:
        time.sleep(self._rest_seconds)
        while job := self._take_next():
            try:
                has_more = job.run_slice()
                if has_more:
                    self.add(job.owner, job.key, job.run_slice)
            except (CarrelError, OSError):
                pass  # the job's file has gone, or a caller who needs it will meet the same error
            except Exception:
                log.exception("Background work failed.")

    def _take_next(self) -> _Job | None:
        """Take the first owner's first job, and send that owner to the back of the queue."""
        with self._lock:
            if not self._jobs_by_owner:
                self._idle.set()
                return None
            owner = next(iter(self._jobs_by_owner))
            jobs = self._jobs_by_owner.pop(owner)
            key = next(iter(jobs))
            run_slice = jobs.pop(key)
            if jobs:
                self._jobs_by_owner[owner] = jobs
            return _Job(owner, key, run_slice)
