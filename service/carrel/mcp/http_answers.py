"""The HTTP answer to one posted MCP message, once `http.py` has let its caller in.

It is a module of its own because it loads the SDK, which a worker does only at its first MCP request.
"""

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
from carrel.mcp.jsonrpc import (
    RejectedError,
    RpcBatch,
    RpcMessage,
    cancelled_ids,
    decode,
    request_ids,
)
from carrel.mcp.sdk_dispatch import answer, answer_batch
from carrel.mcp.server import WorkspaceAccess

_PARSED_ON_LOOP_BYTES = 64 << 10
"""A body up to this size is parsed sooner than a thread is woken."""

_open_posts = OpenPosts()


async def respond(
    body: bytes, headers: Mapping[str, str], access: WorkspaceAccess, sender: Hashable, key: RequestKey | None
) -> Response:
    """Answer the message or batch in `body`. `sender` tells whose requests a cancellation may mean."""
    settings = access.settings
    version = headers.get(MCP_PROTOCOL_VERSION_HEADER, types.DEFAULT_NEGOTIATED_VERSION)
    try:
        if len(body) <= _PARSED_ON_LOOP_BYTES:
            message = decode(body, settings)
        else:
            message = await access.dispatcher.run("read", lambda: decode(body, settings))
        if key:
            await access.dispatcher.run("read", lambda: _bind_key(key, message))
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


def _bind_key(key: RequestKey, message: RpcMessage | RpcBatch | None) -> None:
    """Tie the idempotency key to the tool and its arguments. A repeat may have a new JSON-RPC `id` and `_meta`."""
    if isinstance(message, list):
        raise bad_argument(
            "Idempotency-Key",
            "stands for one change, and this is a batch. Nothing was changed.",
            "Send one message at a time, or make several changes with `change_files`.",
        )
    params = message.params if message and message.params else {}
    key.cover(json.dumps([params.get("name"), params.get("arguments")], sort_keys=True).encode())
