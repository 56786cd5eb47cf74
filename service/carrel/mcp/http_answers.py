"""The HTTP answer to one posted message, once its caller has been let in."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import replace

from mcp import types
from mcp.shared.inbound import ERROR_CODE_HTTP_STATUS, MCP_PROTOCOL_VERSION_HEADER
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from starlette.responses import Response

from carrel.change.idempotency import RequestKey
from carrel.errors import bad_argument
from carrel.http.json import Json
from carrel.http.problems import CODE_HEADER
from carrel.mcp.cancellation import OpenPosts
from carrel.mcp.exchange import (
    Batch,
    Message,
    RejectedError,
    answer,
    answer_batch,
    cancelled_ids,
    decode,
    request_ids,
)
from carrel.mcp.server import WorkspaceAccess

_SMALL = 64 << 10
"""A body up to this size is parsed sooner than a thread is woken."""

_open_posts = OpenPosts()


async def respond(
    body: bytes, headers: Mapping[str, str], access: WorkspaceAccess, sender: Hashable, key: RequestKey | None
) -> Response:
    settings = access.settings
    version = headers.get(MCP_PROTOCOL_VERSION_HEADER, types.DEFAULT_NEGOTIATED_VERSION)
    try:
        if len(body) <= _SMALL:
            message = decode(body, settings)
        else:
            message = await access.dispatcher.run("read", lambda: decode(body, settings))
        if key:
            await access.dispatcher.run("read", lambda: _cover(key, message))
            access = replace(access, request_key=key)
        for request_id in cancelled_ids(message):
            _open_posts.cancel(sender, request_id)
        with _open_posts.answering(sender, request_ids(message)) as cancellations:
            access = replace(access, cancellations=cancellations)
            if isinstance(message, list):
                replies = await answer_batch(message, access, version, headers)
                return Json(replies) if replies else Response(status_code=202)
            if not isinstance(message, types.JSONRPCRequest):
                return Response(status_code=202)
            reply = await answer(message, access, version, headers)
    except RejectedError as rejected:
        return Json(rejected.reply, 400, {CODE_HEADER: rejected.code} if rejected.code else None)
    # Earlier revisions would take a 404 to mean that their session has ended.
    if version in MODERN_PROTOCOL_VERSIONS and reply.get("error", {}).get("code") == types.METHOD_NOT_FOUND:
        return Json(reply, ERROR_CODE_HTTP_STATUS[types.METHOD_NOT_FOUND])
    return Json(reply)


def _cover(key: RequestKey, message: Message | Batch | None) -> None:
    """A repeat has the same tool and arguments. Its JSON-RPC `id` and its `_meta` may be new."""
    if isinstance(message, list):
        raise bad_argument(
            "Idempotency-Key",
            "stands for one change, and this is a batch. Nothing was changed.",
            "Send one message at a time, or make several changes with `change_files`.",
        )
    params = (message.params if message else None) or {}
    key.cover(json.dumps([params.get("name"), params.get("arguments")], sort_keys=True).encode())
