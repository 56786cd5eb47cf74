"""The server's side of child processes: starting them, lending them out, and ending them.

Start at `ProcessPool.run`, for one job and one answer, or at `ProcessPool.lend`, for a longer conversation.
"""

import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import KW_ONLY, dataclass, field

from carrel import queues
from carrel.processes.child_side import NICENESS_VARIABLE
from carrel.processes.messages import Channel, ProcessMessage

NO_TELEMETRY = {
    "ORT_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_XET_TELEMETRY_ENABLED": "0",
}
"""Without these, onnxruntime, huggingface-hub and hf-xet report their use to their makers.

They must be set before the library is imported. Every child has them from its start.
"""

_ALWAYS_INHERITED = ("PATH", "LANG", "LC_", "PYTHON", "TMPDIR", "LD_", "DYLD_", "COVERAGE_")
_START_SECONDS = 120


class ChildLostError(ChildProcessError):
    """A child crashed, was killed, or sent something that is not a message."""

    def __init__(self) -> None:
        super().__init__(0, "a child process ended before it was done")


class Child(Channel):
    """A running `python -m module`, and the channel to it. A broken channel raises `ChildLostError`."""

    def __init__(self, module: str, environment: Mapping[str, str]) -> None:
        ours, theirs = socket.socketpair()
        super().__init__(ours)
        with theirs:
            try:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", module],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env=environment,
                )
            except OSError:
                self.close()
                raise
        self.pid = self._process.pid

    def send(self, message: ProcessMessage) -> None:
        try:
            super().send(message)
        except ConnectionError as error:
            raise ChildLostError from error

    def receive(self) -> ProcessMessage:
        try:
            return super().receive()
        except ConnectionError as error:
            raise ChildLostError from error

    def ask(self, message: ProcessMessage) -> ProcessMessage:
        """Send a message, and wait for the next one from the child."""
        self.send(message)
        return self.receive()

    def is_running(self) -> bool:
        return self._process.poll() is None

    def end(self) -> None:
        self._process.kill()
        self._process.wait()
        self.close()


@dataclass(eq=False)
class ProcessPool:
    """The children of one kind. They start when needed, and each has one borrower at a time.

    A child that crashes or hangs is ended, so it costs only the job that it had.
    """

    module: str
    """What a child runs. It must call `serve`."""
    description: str
    """One child in words, such as "a parser", for the errors that callers see."""
    _: KW_ONLY
    niceness: int
    idle_seconds: float
    """How long an unused child is kept. With 0, each borrower gets a new one."""
    most_at_once: int | None = None
    """Further borrowers wait for their turn."""
    most_for_one_owner: int | None = None
    """So that nobody's job waits behind all of one workspace's or one user's."""
    environment: Mapping[str, str] = field(default_factory=dict)
    inherited_variables: tuple[str, ...] = ()
    """Prefixes of the server's variables, in any case, that a child needs beyond the usual few."""
    on_end: Callable[[], None] | None = None
    """Called whenever the pool ends a child."""

    def __post_init__(self) -> None:
        self._idle_since: dict[Child, float] = {}  # the longest idle comes first
        self._timer: threading.Timer | None = None
        self._lock = threading.Lock()

    def run(
        self,
        job: ProcessMessage,
        seconds: float,
        *,
        owners: Sequence[str] = (),
        wait_seconds: float | None = None,
        retry: bool = False,
    ) -> ProcessMessage:
        """Have a child do one job, and return its answer. The other arguments and the errors are those of `lend`.

        With `retry`, a job that loses a child which had been idle goes to a new one: it may have been dying already.
        """
        with self._turn(owners, wait_seconds):
            children = self._take_idle(1)
            if children and retry:
                with suppress(ChildLostError), self._on_loan(children, 1, seconds) as (child,):
                    return child.ask(job)
                children = []
            with self._on_loan(children, 1, seconds) as (child,):
                return child.ask(job)

    @contextmanager
    def lend(
        self, seconds: float | None, *, owners: Sequence[str] = (), wait_seconds: float | None = None
    ) -> Iterator[Child]:
        """Lend a child for the block, which must leave it waiting for its next job. If the block raises, it is ended.

        Talking to it raises TimeoutError after `seconds`, which do not include its start, and `ChildLostError` if
        it dies. One that does not start raises ChildProcessError.

        `owners` are the workspace and the user that the work is for. Waiting for a turn raises `queues.BusyError`
        after `wait_seconds`, or when the current call's time is up.
        """
        with self._turn(owners, wait_seconds), self._on_loan(self._take_idle(1), 1, seconds) as (child,):
            yield child

    @contextmanager
    def lend_several(self, count: int, seconds: float | None) -> Iterator[list[Child]]:
        """Like `lend`, for work that is split among `count` children. The same children come in the same order."""
        with self._turn((), None, count), self._on_loan(self._take_idle(count), count, seconds) as children:
            yield sorted(children, key=lambda child: child.pid)

    def retire_idle(self, *, everyone: bool = False) -> None:
        """End the idle children that have died or have been idle for too long, or all the idle ones."""
        cutoff = time.monotonic() - self.idle_seconds
        retired = []
        with self._lock:
            for child, since in list(self._idle_since.items()):
                if everyone or since <= cutoff or not child.is_running():
                    del self._idle_since[child]
                    retired.append(child)
        for child in retired:
            self._end(child)

    @contextmanager
    def _turn(self, owners: Sequence[str], wait_seconds: float | None, count: int = 1) -> Iterator[None]:
        """Hold a place in each owner's queue, and then in the whole pool's."""
        capacities: dict[str | None, int | None] = dict.fromkeys(owners, self.most_for_one_owner)
        capacities[None] = self.most_at_once
        # The turns go back first, since taking up the call's share of the threads again may mean a wait.
        with ExitStack() as aside, ExitStack() as turns:
            has_waited = False
            for owner, capacity in capacities.items():
                if capacity is None:
                    continue
                turn = queues.QueueTurn((self, owner), capacity, count)
                turns.callback(turn.release)
                if turn.granted:
                    if not has_waited:
                        aside.enter_context(queues.aside())
                        has_waited = True
                    queues.wait_for(turn.granted, self.description, wait_seconds)
            yield

    @contextmanager
    def _on_loan(self, idle: list[Child], count: int, seconds: float | None) -> Iterator[list[Child]]:
        """Start what `idle` lacks of `count` children. Afterwards keep them all or, if anything failed, end them."""
        children = list(idle)
        try:
            while len(children) < count:
                children.append(Child(self.module, self._child_environment()))
            for child in children[len(idle) :]:
                self._wait_until_ready(child)
            for child in children:
                child.set_time_limit(seconds)
            yield children
        except BaseException:
            for child in children:
                self._end(child)
            raise
        for child in children:
            self._give_back(child)

    def _child_environment(self) -> dict[str, str]:
        """The server's own environment holds the database's password, so a child gets only what it needs."""
        variables = {
            name: value
            for name, value in os.environ.items()
            if name.startswith(_ALWAYS_INHERITED) or name.upper().startswith(self.inherited_variables)
        }
        variables["PYTHONPATH"] = os.pathsep.join(filter(os.path.isabs, sys.path))
        variables["OPENBLAS_NUM_THREADS"] = "1"  # numpy needs no threads here
        variables[NICENESS_VARIABLE] = str(self.niceness)
        return {**variables, **self.environment, **NO_TELEMETRY}

    def _wait_until_ready(self, child: Child) -> None:
        child.set_time_limit(_START_SECONDS)
        try:
            child.receive()
        except OSError:
            raise ChildProcessError(0, f"{self.description} did not start") from None

    def _take_idle(self, count: int) -> list[Child]:
        """Take up to `count` living children. The last used go first, so that spare ones reach their retirement."""
        children: list[Child] = []
        with self._lock:
            while self._idle_since and len(children) < count:
                child, _ = self._idle_since.popitem()
                if child.is_running():
                    children.append(child)
                else:
                    self._end(child)
        return children

    def _give_back(self, child: Child) -> None:
        if not self.idle_seconds:
            self._end(child)
            return
        with self._lock:
            self._idle_since[child] = time.monotonic()
            self._set_timer()

    def _set_timer(self) -> None:
        """Make sure that a timer runs while any child is idle. Call this with the lock held."""
        if self._timer is None and self._idle_since:
            due = min(self._idle_since.values()) + self.idle_seconds
            timer = threading.Timer(due - time.monotonic(), self._on_timer)
            timer.daemon = True
            timer.start()
            self._timer = timer

    def _on_timer(self) -> None:
        self.retire_idle()
        with self._lock:
            self._timer = None
            self._set_timer()

    def _end(self, child: Child) -> None:
        if self.on_end:
            self.on_end()
        child.end()
