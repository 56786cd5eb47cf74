"""Reads a request's body: into memory with `HeldBody`, or a piece at a time with `pieces_of`.

A body in memory is bounded in size and in time. One that is large or slow is read only after the caller's access
has been checked, and a large one first waits for room in the worker's memory budget, `body_memory_bytes`.
"""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from functools import partial

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive

from carrel.errors import CarrelError
from carrel.http.request_state import dispatcher_of, header, store_of
from carrel.queues import Call, QueueTurn
from carrel.settings import KIB
from carrel.tools.dispatched_call import HangUp, wait_on_loop

BODY_IS_HERE = "carrel.body_is_here"
"""The server sets this in the scope once all of the body has come, so that reading it needs no timer."""

_SMALL_BYTES = 64 * KIB
_GRACE_SECONDS = 0.25
"""How long a small body may take to come before the caller's access is checked."""
_PAUSES_IN_ALL = 5
"""A whole body may take this many times `body_seconds`, so that a trickle does not hold the budget for ever."""
_MOST_LENGTH_DIGITS = 19

Admit = Callable[[], str]
"""Returns the caller's user id, or refuses a caller who has no access. It runs in a thread."""


def declared_length(request: Request) -> int | None:
    """The request's `Content-Length`, or None if it has no usable one."""
    length = header(request, b"content-length")
    return int(length) if length.isdecimal() and len(length) <= _MOST_LENGTH_DIGITS else None


def hang_up_of(request: Request) -> HangUp:
    """A way to wait until the client disconnects. Use it only when the body has been read, or never will be."""
    return partial(_until_disconnect, request.receive)


class HeldBody:
    """Reads a whole body: `async with HeldBody(request, admit) as body`.

    The body keeps its part of the memory budget until the block ends.
    """

    def __init__(self, request: Request, admit: Admit, limit: int | None = None) -> None:
        self._request = request
        self._admit = admit
        self._settings = store_of(request).settings
        self._limit = limit or self._settings.max_json_bytes
        self._pieces: list[bytes] = []
        self._size = 0
        self._complete = False
        self._budget_turns: list[QueueTurn] = []

    async def __aenter__(self) -> bytes:
        declared = declared_length(self._request)
        if (declared or 0) <= _SMALL_BYTES:
            await self._read_if_small_and_prompt(declared or 0)
        try:
            if not self._complete:
                await self._read_the_rest(declared)
            return b"".join(self._pieces)
        except BaseException:
            await self.__aexit__()
            raise
        finally:
            self._pieces = []

    async def __aexit__(self, *exception: object) -> None:
        while self._budget_turns:
            self._budget_turns.pop().release()

    async def _read_if_small_and_prompt(self, declared: int) -> None:
        """Read without checking access, which would cost more than a small body does. The call checks it anyway."""
        if self._request.scope.get(BODY_IS_HERE):
            await self._receive_piece()
        if self._complete or declared > self._limit:
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(_GRACE_SECONDS):
                while not self._complete and self._size <= _SMALL_BYTES:
                    await self._receive_piece()

    async def _read_the_rest(self, declared: int | None) -> None:
        """Check access, wait for room if the body may be large, and read it to its end."""
        user_id = await dispatcher_of(self._request).run("read", self._admit)
        self._check_size(declared or 0)
        if declared is None or declared > _SMALL_BYTES:
            await self._take_budget(user_id, declared or self._limit)
        seconds = self._settings.body_seconds
        try:
            async with asyncio.timeout(_PAUSES_IN_ALL * seconds):
                while not self._complete:
                    async with asyncio.timeout(seconds):
                        await self._receive_piece()
        except TimeoutError:
            raise too_slow() from None

    async def _take_budget(self, user_id: str, size: int) -> None:
        """Wait for room in the user's budget, which is half of the worker's, and then in the worker's."""
        worker_budget = self._settings.body_memory_bytes
        user_budget = worker_budget // 2
        budgets = ((("bodies", user_id), user_budget), ("bodies", worker_budget))
        with Call(self._settings.wait_seconds, most_waiting=self._settings.max_waiting) as call:
            for key, capacity in budgets:
                turn = QueueTurn(key, capacity, min(size, user_budget))
                self._budget_turns.append(turn)
                if turn.granted:
                    await wait_on_loop(turn.granted, "room for its body", call)

    async def _receive_piece(self) -> None:
        message = await self._request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        piece = message.get("body", b"")
        self._pieces.append(piece)
        self._size += len(piece)
        self._complete = not message.get("more_body")
        self._check_size(self._size)

    def _check_size(self, size: int) -> None:
        if size > self._limit:
            raise CarrelError(
                "too_large",
                f"The JSON body is larger than the limit of {self._limit:d} bytes.",
                'Write a large file in parts with mode="append", or PUT it to the workspace\'s `files` route.',
            )


async def pieces_of(request: Request) -> AsyncGenerator[bytes, None]:
    """A body's pieces as they come, the last of them empty. It may take any time in all, but not pause for long."""
    stream = request.stream()
    while True:
        try:
            async with asyncio.timeout(store_of(request).settings.body_seconds):
                piece = await anext(stream)
        except TimeoutError:
            raise too_slow() from None
        yield piece
        if not piece:
            return


def too_slow() -> CarrelError:
    return CarrelError(
        "unavailable", "The body came too slowly. Nothing was changed.", "Send it again.", unchanged=True
    )


async def _until_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
