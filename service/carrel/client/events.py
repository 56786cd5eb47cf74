"""Follows a workspace's stream of server-sent events, and reconnects after a broken connection or a restart."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing

import httpx

from carrel.client import errors
from carrel.client.api_request import ApiRequest
from carrel.client.requester import Requester
from carrel.client.types import Event
from carrel.errors import CarrelError


async def follow(requester: Requester, route: str, after: int | None) -> AsyncGenerator[Event, None]:
    """Each event after the one with the id `after`. It ends only by an error, whose `extra["after"]` says where."""
    try:
        while True:
            headers = {} if after is None else {"Last-Event-ID": str(after)}
            request = ApiRequest("GET", route, headers=headers)
            async with aclosing(_messages(requester, request)) as messages:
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


async def _messages(requester: Requester, request: ApiRequest) -> AsyncGenerator[dict[str, str], None]:
    """The fields of each whole message of one connection. It returns when it is time to make another."""
    response = await requester.send(request, stream=True)
    try:
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            raise errors.not_from_carrel(response)
        why_ended: CarrelError = errors.no_answer(response.url, EOFError("The stream was closed"))
        unfinished = b""
        async with aclosing(requester.io.chunks(response)) as chunks:
            async for chunk in chunks:
                *whole_messages, unfinished = (unfinished + chunk).split(b"\n\n")
                for message in map(_fields, whole_messages):
                    if message.get("event") == "end":
                        problem = json.loads(message["data"])
                        why_ended = errors.error_from_problem(problem, problem["status"])
                    yield message
    except httpx.RequestError as cause:
        why_ended = errors.no_answer(response.url, cause)
    finally:
        await requester.io.release(response)
    pause = requester.pause_before_retry(request, attempt=0)
    if why_ended.code != "unavailable" or pause is None:
        raise why_ended
    await requester.io.sleep(pause)


def _fields(message: bytes) -> dict[str, str]:
    lines = (line.partition(": ") for line in message.decode().split("\n"))
    return {name: value for name, _, value in lines}
