"""Starts one worker, a process that answers requests: its log, its store, its signals and its use of memory."""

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

_M_ARENA_MAX = -8  # the option of glibc's `mallopt` for the number of heaps
_SMALL_STACK_BYTES = 2 << 20


def start() -> FastAPI:
    """Build this worker's application. uvicorn calls this once its own signal handlers are in place."""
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
    """Wrap uvicorn's signal handler to end the event streams too. It waits for open answers, and they never end."""

    def handle(number: int, frame: FrameType | None) -> None:
        stopping.set()
        stop(number, frame)

    return handle


def _stop_after(wait: Callable[[], None]) -> None:
    """Stop this worker when `wait` returns. One whose parent was killed would otherwise hold the port for ever."""
    wait()
    os.kill(os.getpid(), signal.SIGTERM)


def _save_memory() -> None:
    # glibc gives threads heaps of their own, each of which stays as large as its largest request was.
    if sys.platform == "linux":
        with suppress(AttributeError):  # musl has one heap, and no such call
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    # These caps count each thread's 8 MiB of stack, used or not.
    for cap in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        soft_limit, _ = resource.getrlimit(cap)
        if soft_limit != resource.RLIM_INFINITY:
            threading.stack_size(_SMALL_STACK_BYTES)
