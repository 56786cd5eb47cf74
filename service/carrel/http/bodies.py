"""Reading a body into memory: only for a caller who has access, within its limit, its time and the shared budget."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from functools import partial

from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive

from carrel.errors import CarrelError
from carrel.http.request_state import dispatcher_of, header, store_of
from carrel.queues import Call, Turn
from carrel.settings import KIB
from carrel.tools.dispatched_call import HangUp, wait_on_loop

BODY_IS_HERE = "carrel.body_is_here"
"""The server sets this in the scope once all of the body has come, so that reading it needs no timer."""

_SMALL_BYTES = 64 * KIB
_GRACE_SECONDS = 0.25
_PAUSES_IN_ALL = 5  # so that a trickle does not hold its part of the budget for ever

Admit = Callable[[], str]
"""Runs in a thread. Refuses a caller who has no access, and else names the user."""


def declared_length(request: Request) -> int | None:
    length = header(request, b"content-length")
    return int(length) if length.isdecimal() and len(length) < 20 else None


def hang_up_of(request: Request) -> HangUp:
    """Only for a request whose body has been read, or never will be."""
    return partial(_until_disconnect, request.receive)


class HeldBody:
    """`async with HeldBody(request, admit) as body`. It has its part of the budget until the block ends."""

    def __init__(self, request: Request, admit: Admit, limit: int | None = None) -> None:
        self._request, self._admit = request, admit
        self._settings = store_of(request).settings
        self._limit = limit or self._settings.max_json_bytes
        self._pieces: list[bytes] = []
        self._size = 0
        self._complete = False
        self._turns: list[Turn] = []

    async def __aenter__(self) -> bytes:
        declared = declared_length(self._request)
        # A small body that comes with its head costs less to take than to ask about. The call checks access anyway.
        if self._request.scope.get(BODY_IS_HERE) and (declared or 0) <= _SMALL_BYTES:
            await self._receive()
        if not self._complete and (declared or 0) <= min(_SMALL_BYTES, self._limit):
            with suppress(TimeoutError):
                async with asyncio.timeout(_GRACE_SECONDS):
                    while not self._complete and self._size <= _SMALL_BYTES:
                        await self._receive()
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
        while self._turns:
            self._turns.pop().release()

    async def _read_the_rest(self, declared: int | None) -> None:
        user_id = await dispatcher_of(self._request).run("read", self._admit)
        self._check_size(declared or 0)
        if declared is None or declared > _SMALL_BYTES:
            await self._take_budget(user_id, declared or self._limit)
        seconds = self._settings.body_seconds
        try:
            async with asyncio.timeout(_PAUSES_IN_ALL * seconds):
                while not self._complete:
                    async with asyncio.timeout(seconds):
                        await self._receive()
        except TimeoutError:
            raise too_slow() from None

    async def _take_budget(self, user_id: str, size: int) -> None:
        """One user gets half of it at most."""
        budget = self._settings.body_memory_bytes
        call = Call(self._settings.wait_seconds, most_waiting=self._settings.max_waiting)
        with call:
            for key, capacity in ((("bodies", user_id), budget // 2), ("bodies", budget)):
                self._turns.append(turn := Turn(key, capacity, min(size, budget // 2)))
                if turn.granted:
                    await wait_on_loop(turn.granted, "room for its body", call)

    async def _receive(self) -> None:
        message = await self._request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        self._pieces.append(piece := message.get("body", b""))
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
    """A body that goes to disk may take any time, but not pause for long. The last piece is empty."""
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
    return CarrelError("unavailable", "The body came too slowly. Nothing was changed.", "Send it again.")


async def _until_disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
