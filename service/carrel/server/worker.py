"""One process that answers requests."""

import ctypes
import gc
import multiprocessing
import os
import resource
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from types import FrameType
from typing import Any

from fastapi import FastAPI

from carrel.server.application import assemble
from carrel.server.logs import Log
from carrel.settings import load_settings
from carrel.store import Store

_M_ARENA_MAX = -8
_SMALL_STACK_BYTES = 2 << 20


def start() -> FastAPI:
    """uvicorn calls this in each worker, once its own signal handlers are in place."""
    _save_memory()
    settings = load_settings()
    log = Log(settings.log_level)
    log.install()
    # `carrel serve` has stored the variables. A worker that replaces a dead one must not undo a later change.
    store = Store(settings, keep_stored=True)
    app = assemble(store, log)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _ending_streams_first(app.state.stopping, signal.getsignal(number)))
    if parent := multiprocessing.parent_process():
        threading.Thread(target=_stop_after, args=(parent.join,), name="parent", daemon=True).start()
    gc.freeze()  # what was imported lives for ever, so no collection need pause a request to look at it
    gc.set_threshold(700)  # Python's own pace again, since garbage may now hold whole bodies
    return app


def _ending_streams_first(stopping: threading.Event, stop: Any) -> Callable[[int, FrameType | None], None]:
    """uvicorn waits for open answers to end, and an event stream never would."""

    def handle(number: int, frame: FrameType | None) -> None:
        stopping.set()
        stop(number, frame)

    return handle


def _stop_after(wait: Callable[[], None]) -> None:
    """A worker whose parent was killed would hold the port for ever."""
    wait()
    os.kill(os.getpid(), signal.SIGTERM)


def _save_memory() -> None:
    # glibc gives threads heaps of their own, each of which stays as large as its largest request was.
    if sys.platform == "linux":
        with suppress(AttributeError):  # musl has one heap, and no such call
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    # These caps count each thread's 8 MiB of stack, used or not.
    if any(
        resource.getrlimit(cap)[0] != resource.RLIM_INFINITY
        for cap in (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    ):
        threading.stack_size(_SMALL_STACK_BYTES)
