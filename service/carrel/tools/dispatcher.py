"""Running a request's work: once, in its lane's threads, after it has waited for its turn on the event loop."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from carrel import file_locks
from carrel.errors import from_os_error
from carrel.store import Store
from carrel.tools.dispatched_call import Admitted, DispatchedCall, HangUp, Shares
from carrel.tools.quick_reads import QuickReads
from carrel.tools.threads import Threads
from carrel.tools.tool import Lane
from carrel.workspaces.access import Workspace

T = TypeVar("T")
A = TypeVar("A", bound=Admitted)

Reach = Callable[[], Workspace]
"""Checks a caller's access, in a thread. It changes nothing, and is asked again after every wait."""

_SHARES: dict[Lane, Shares] = {
    "read": Shares("read", workspace=12, user=16),
    "write": Shares("write", workspace=4, user=24),
    "search": Shares("search", workspace=2, user=4),
}


@dataclass(frozen=True, slots=True)
class _Queued:
    """A change that did not find its workspace free."""

    lock: file_locks.Lock
    workspace: Workspace
    prepared: tuple[Any, ...]


class Dispatcher(threading.local):
    """Each lane has its own threads, so none starves another.

    It is local to a thread, so an app that is run by several event loops has dispatcher for each.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self.quick_reads = QuickReads(store)
        # Across a network a read mostly waits for the database, so several gain by running side by side.
        reads_at_once, long_read = (1, 0.002) if store.db.is_sqlite else (4, 0.005)
        self._threads: dict[Lane, Threads] = {
            "read": Threads("read", most=32, at_once=reads_at_once, long_after=long_read),
            "write": Threads("write", most=48, at_once=4, long_after=0.025),
            "search": Threads("search", most=8, at_once=4, long_after=0.01),
        }

    def new_call(self, lane: Lane, hang_up: HangUp | None = None) -> DispatchedCall:
        """For a door that takes the steps itself. Use it in a `with`."""
        settings = self._store.settings
        seconds = settings.lock_seconds if lane == "write" else settings.wait_seconds
        return DispatchedCall(seconds, settings.max_waiting, self._threads[lane], _SHARES[lane], hang_up)

    async def run(self, lane: Lane, step: Callable[[], T]) -> T:
        """Run a short step, which counts against nobody's share of the threads."""
        with self.new_call(lane) as call:
            return await call.in_thread(step)

    async def call(
        self, lane: Lane, reach: Callable[[], A], work: Callable[[A], T], hang_up: HangUp | None = None
    ) -> T:
        """Run work that does not queue for a workspace, within its caller's share of the threads."""
        with self.new_call(lane, hang_up) as call:
            return await call.within_shares(reach, work)

    async def change(
        self,
        reach: Reach,
        work: Callable[..., T],
        hang_up: HangUp | None = None,
        *,
        prepare: Callable[[Workspace], Any] | None = None,
    ) -> T:
        """Run `work(workspace)` once, in its turn, holding the workspace's lock.

        `prepare(workspace)` runs in a thread before the change queues, and holds no lock. Its result is the
        second argument of `work`. A change that finds its workspace free does all of this in one thread.
        """

        def line_up(workspace: Workspace) -> T | _Queued:
            workspace.caller.require_writable()
            prepared = (prepare(workspace),) if prepare else ()
            lock = call.lock = file_locks.Lock(workspace.store.lock_path(workspace.id))
            if lock.try_now():
                return run_locked(lock, prepared)
            return _Queued(lock, workspace, prepared)

        def run_locked(lock: file_locks.Lock, prepared: tuple[Any, ...]) -> T:
            with file_locks.handing_over(lock):
                return work(reach(), *prepared)

        with self.new_call("write", hang_up) as call:
            try:
                queued = await call.within_shares(reach, line_up)
                if not isinstance(queued, _Queued):
                    return queued  # which is the work's result
                lock = queued.lock
                await call.wait_on_loop(lock.turn.granted, file_locks.ANOTHER_CHANGE)
                other_processes = await call.in_thread(lock.lock_file)
                await call.wait_on_loop(other_processes, file_locks.ANOTHER_CHANGE)
                await call.take_shares(queued.workspace.caller)  # its workspace has no other change running
                return await call.in_thread(lambda: run_locked(lock, queued.prepared))
            except OSError as error:
                raise from_os_error(error) from error
