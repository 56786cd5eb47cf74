"""Input and output for the client, blocking or awaited. This is all that differs between sync and async.

The client's logic is written once, as coroutines. Over `BlockingIO` they never suspend, so `run_blocking`
runs them with no event loop and no thread.
"""

import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from typing import Any, TypeVar

import anyio
import httpx

T = TypeVar("T")


class BlockingIO:
    """The sync client's I/O. Its methods are coroutines in form only: each blocks until it is done."""

    def __init__(self, **options: Any) -> None:
        self.http = httpx.Client(**options)

    async def send(self, request: httpx.Request) -> httpx.Response:
        return self.http.send(request, stream=True)

    def body(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        return chunks

    async def read(self, response: httpx.Response) -> None:
        response.read()

    async def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        for chunk in response.iter_bytes():
            yield chunk

    async def release(self, response: httpx.Response) -> None:
        response.close()

    async def on_disk(self, work: Callable[..., T], *arguments: Any) -> T:
        return work(*arguments)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    async def close(self) -> None:
        self.http.close()


class AwaitedIO:
    """The async client's I/O, with the same methods. Work on local files goes to a thread."""

    def __init__(self, **options: Any) -> None:
        self.http = httpx.AsyncClient(**options)

    async def send(self, request: httpx.Request) -> httpx.Response:
        return await self.http.send(request, stream=True)

    async def body(self, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        while chunk := await self.on_disk(next, chunks, b""):
            yield chunk

    async def read(self, response: httpx.Response) -> None:
        await response.aread()

    async def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        async for chunk in response.aiter_bytes():
            yield chunk

    async def release(self, response: httpx.Response) -> None:
        await response.aclose()

    async def on_disk(self, work: Callable[..., T], *arguments: Any) -> T:
        return await anyio.to_thread.run_sync(work, *arguments)

    async def sleep(self, seconds: float) -> None:
        await anyio.sleep(seconds)

    async def close(self) -> None:
        await self.http.aclose()


def run_blocking(work: Awaitable[T]) -> T:
    """The result of a coroutine that waits only through `BlockingIO`."""
    try:
        next(work.__await__())
    except StopIteration as end:
        result: T = end.value
        return result
    raise RuntimeError("A call of the sync client tried to suspend.")
