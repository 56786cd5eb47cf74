"""Runs the work of a request in a thread, once, after the request has waited for its turn on the event loop.

The core is synchronous, and a thread that waits is a thread that everyone else lacks. So REST, MCP and the web page
hand their work to a `Dispatcher`, in one of three ways:

- `change` is for work that needs a workspace's lock.
- `call` is for any other call. It waits until its workspace and its user are within their *share* of the threads.
- `run` is for a short step, such as parsing a body. It waits only for a thread.

A tool knows nothing of this. The waiting itself is in `dispatched_call.py`.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from carrel import file_locks
from carrel.errors import from_os_error
from carrel.store import Store
from carrel.tools.dispatched_call import Admitted, DispatchedCall, HangUp, Shares
from carrel.tools.quick_reads import QuickReads
from carrel.tools.threads import ThreadPool
from carrel.tools.tool import ThreadPoolName
from carrel.workspaces.access import Workspace

T = TypeVar("T")
A = TypeVar("A", bound=Admitted)

Reach = Callable[[], Workspace]
"""Checks a caller's access and returns the workspace. It runs in a thread, changes nothing, and is asked again
after every wait."""

_SHARES: dict[ThreadPoolName, Shares] = {
    "read": Shares("read", workspace=12, user=16),
    "write": Shares("write", workspace=4, user=24),
    "search": Shares("search", workspace=2, user=4),
    "script": Shares("script", workspace=2, user=4),
}


@dataclass(frozen=True, slots=True)
class _QueuedChange:
    """A change that did not find its workspace free."""

    lock: file_locks.LockClaim
    workspace: Workspace
    prepared: tuple[Any, ...]
    """The result of `prepare`, or nothing if there is no `prepare`."""


class Dispatcher(threading.local):
    """Four thread pools, for reads, writes, searches and scripts, so that no kind of work starves another.

    It is local to a thread, so an app that is run by several event loops has a set of pools for each.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self.quick_reads = QuickReads(store)
        if store.db.is_sqlite:
            read_pool = ThreadPool("read", most=32, at_once=1, long_after=0.002)
        else:  # across a network a read mostly waits for the database, so several gain by running side by side
            read_pool = ThreadPool("read", most=32, at_once=4, long_after=0.005)
        self._pools: dict[ThreadPoolName, ThreadPool] = {
            "read": read_pool,
            "write": ThreadPool("write", most=48, at_once=4, long_after=0.025),
            "search": ThreadPool("search", most=8, at_once=4, long_after=0.01),
            "script": ThreadPool("script", most=16, at_once=4, long_after=0.01),
        }

    def new_call(self, thread_pool: ThreadPoolName, hang_up: HangUp | None = None) -> DispatchedCall:
        """Start a call whose steps the caller takes itself. Use it in a `with`."""
        settings = self._store.settings
        seconds = settings.lock_seconds if thread_pool == "write" else settings.wait_seconds
        return DispatchedCall(
            seconds, settings.max_waiting, self._pools[thread_pool], _SHARES[thread_pool], hang_up
        )

    async def run(self, thread_pool: ThreadPoolName, step: Callable[[], T]) -> T:
        """Run a short step, which counts against nobody's share of the threads."""
        with self.new_call(thread_pool) as call:
            return await call.in_thread(step)

    async def call(
        self,
        thread_pool: ThreadPoolName,
        reach: Callable[[], A],
        work: Callable[[A], T],
        hang_up: HangUp | None = None,
    ) -> T:
        """Run `work(reach())`, which does not queue for a workspace, within its caller's share of the threads."""
        with self.new_call(thread_pool, hang_up) as call:
            if thread_pool == "script":
                with call.watching_caller():
                    return await call.within_shares(reach, work)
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

        def run_or_queue(workspace: Workspace) -> T | _QueuedChange:
            workspace.caller.require_writable()
            prepared = (prepare(workspace),) if prepare else ()
            lock = file_locks.LockClaim(workspace.store.lock_path(workspace.id))
            call.lock = lock  # so that the call releases it, however it ends
            if lock.try_now():
                return run_locked(lock, prepared)
            return _QueuedChange(lock, workspace, prepared)

        def run_locked(lock: file_locks.LockClaim, prepared: tuple[Any, ...]) -> T:
            with file_locks.handing_over(lock):
                return work(reach(), *prepared)

        async def run_in_turn(queued: _QueuedChange) -> T:
            lock = queued.lock
            await call.wait_on_loop(lock.turn.granted, file_locks.ANOTHER_CHANGE)  # this process's changes
            other_processes = await call.in_thread(lock.lock_file)
            await call.wait_on_loop(other_processes, file_locks.ANOTHER_CHANGE)
            await call.take_shares(queued.workspace.caller)  # its workspace has no other change running
            return await call.in_thread(lambda: run_locked(lock, queued.prepared))

        with self.new_call("write", hang_up) as call:
            try:
                outcome = await call.within_shares(reach, run_or_queue)
                if isinstance(outcome, _QueuedChange):
                    return await run_in_turn(outcome)
                return outcome
            except OSError as error:
                raise from_os_error(error) from error
