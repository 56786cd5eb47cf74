"""Following a workspace's changes, across broken connections and restarts."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing

import httpx

from carrel.client import errors
from carrel.client.requester import Request, Wire
from carrel.client.types import Event
from carrel.errors import CarrelError


async def follow(wire: Wire, route: str, after: int | None) -> AsyncGenerator[Event, None]:
    """It ends only by an error, whose `extra["after"]` says where to go on."""
    try:
        while True:
            request = Request("GET", route, headers={} if after is None else {"Last-Event-ID": str(after)})
            async with aclosing(_messages(wire, request)) as messages:
                async for message in messages:
                    if "id" not in message:  # a heartbeat
                        continue
                    after = int(message["id"])
                    if message.get("event") == "change":
                        yield Event(type="change", id=after, change=json.loads(message["data"]))
                    elif message.get("event") == "reload":
                        yield Event(type="reload", id=after)
    except CarrelError as error:
        error.extra["after"] = after
        raise


async def _messages(wire: Wire, request: Request) -> AsyncGenerator[dict[str, str], None]:
    """The fields of each whole message of one connection. It returns when it is time to make another."""
    response = await wire.send(request, stream=True)
    try:
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            raise errors.not_from_carrel(response)
        ended: CarrelError = errors.no_answer(response.url, EOFError("The stream was closed"))
        unfinished = b""
        async with aclosing(wire.io.chunks(response)) as chunks:
            async for chunk in chunks:
                *whole, unfinished = (unfinished + chunk).split(b"\n\n")
                for message in map(_fields, whole):
                    if message.get("event") == "end":
                        problem = json.loads(message["data"])
                        ended = errors.error_of(problem, problem["status"])
                    yield message
    except httpx.RequestError as cause:
        ended = errors.no_answer(response.url, cause)
    finally:
        await wire.io.release(response)
    if ended.code != "unavailable" or not await wire.pause(request, 0):
        raise ended


def _fields(message: bytes) -> dict[str, str]:
    lines = (line.partition(": ") for line in message.decode().split("\n"))
    return {name: value for name, _, value in lines}
