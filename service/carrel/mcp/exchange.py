"""One JSON-RPC message or batch in, and at most one out. Both transports go this way, and it keeps no state.

The SDK validates, negotiates and dispatches. Its own transports are not used: they take twice as
long over a small call, leave a line that is not JSON unanswered, and know nothing of Carrel's limits.
"""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.connection import Connection
from mcp.server.runner import ServerRunner
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp.shared.transport_context import TransportContext
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError

from carrel.errors import CarrelError
from carrel.http.json import parse_json
from carrel.mcp.server import WorkspaceAccess, protocol_error, server_for
from carrel.settings import Settings
from carrel.tools.tool import explain

Reply = dict[str, Any]

log = logging.getLogger(__name__)

_ID = rb'"id"\s*:\s*(?:(?P<number>-?\d{1,18})|"(?P<text>[\w.:-]*)")\s*'
_ID_FIRST = re.compile(rb'\s*\{\s*(?:"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*,\s*)*' + _ID + rb",")
_ID_LAST = re.compile(rb",\s*" + _ID + rb'(?:,\s*"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*)*\}\s*\Z')
EDGE = 512
"""How much of either end of a message is searched for its id, when it is past a limit."""

_REVISION_WITH_BATCHES = "2025-03-26"
_MOST_IN_A_BATCH = 50
_TRANSPORT = TransportContext(kind="carrel", can_send_request=False)


class RejectedError(Exception):
    """The message never reached a handler."""

    def __init__(self, request_id: types.RequestId | None, error: MCPError, code: str | None = None) -> None:
        self.reply = _failure(request_id, error)
        self.code = code
        """Carrel's own code, unless the refusal is the protocol's."""


Message = types.JSONRPCRequest | types.JSONRPCNotification
Batch = list[Message | RejectedError | None]


def decode(data: bytes, settings: Settings) -> Message | Batch | None:
    """None stands for a response, which needs no answer: Carrel asks its clients nothing."""
    try:
        message = parse_json(data, settings)
    except CarrelError as error:
        if error.code == "too_large":
            raise past_a_limit(data[:EDGE], data[-EDGE:], error) from None
        raise RejectedError(None, protocol_error(types.PARSE_ERROR, error), error.code) from None
    if not isinstance(message, list):
        return _message(message)
    if not 0 < len(message) <= _MOST_IN_A_BATCH:
        raise _invalid(None, f"A batch holds from 1 to {_MOST_IN_A_BATCH} messages.")
    batch: Batch = []
    for each in message:
        try:
            batch.append(_message(each))
        except RejectedError as rejected:
            batch.append(rejected)
    return batch


def _message(message: Any) -> Message | None:
    if not isinstance(message, dict):
        raise _invalid(None, "A JSON-RPC message is an object.")
    if "method" not in message and ("result" in message or "error" in message):
        return None
    try:
        return (types.JSONRPCRequest if "id" in message else types.JSONRPCNotification).model_validate(
            message
        )
    except ValidationError as error:
        request_id = message["id"] if type(message.get("id")) in (int, str) else None
        raise _invalid(request_id, explain(error.errors())) from None


def request_ids(message: Message | Batch | None) -> set[types.RequestId]:
    return {each.id for each in _members(message) if isinstance(each, types.JSONRPCRequest)}


def cancelled_ids(message: Message | Batch | None) -> list[types.RequestId]:
    """The requests that this message, or this batch, cancels."""
    named = [
        (each.params or {}).get("requestId")
        for each in _members(message)
        if isinstance(each, types.JSONRPCNotification) and each.method == "notifications/cancelled"
    ]
    return [request_id for request_id in named if isinstance(request_id, int | str)]


def _members(message: Message | Batch | None) -> Batch:
    return message if isinstance(message, list) else [message]


def _invalid(request_id: types.RequestId | None, fault: str) -> RejectedError:
    return RejectedError(request_id, MCPError(types.INVALID_REQUEST, fault))


def past_a_limit(head: bytes, tail: bytes, error: CarrelError) -> RejectedError:
    """Without its id in the answer, the client would wait for ever. Clients put it first or last."""
    found = _ID_FIRST.match(head) or _ID_LAST.search(tail)
    request_id = found and (int(found["number"]) if found["number"] else found["text"].decode())
    return RejectedError(request_id, protocol_error(types.INVALID_REQUEST, error), error.code)


async def answer(
    request: types.JSONRPCRequest,
    access: WorkspaceAccess,
    version: str,
    headers: Mapping[str, str] | None = None,
) -> Reply:
    """`version` is the one agreed in a handshake. From 2026-07-28 on, each request names its own."""
    runner = ServerRunner(
        server_for(access.read_only, access.scope), _connection(request, version, headers), access
    )
    try:
        result = await runner.on_request(_OneWay(request.id), request.method, request.params)
    except MCPError as error:
        return _failure(request.id, error)
    except ValidationError as error:
        return _failure(request.id, MCPError(types.INVALID_PARAMS, explain(error.errors())))
    except Exception:
        log.exception("An MCP request failed")
        return _failure(request.id, MCPError(types.INTERNAL_ERROR, "Carrel failed. The log has the details."))
    return {"jsonrpc": "2.0", "id": request.id, "result": result}


async def answer_batch(
    batch: Batch, access: WorkspaceAccess, version: str | None, headers: Mapping[str, str] | None = None
) -> list[Reply]:
    """One request after another, so that a batch takes no more threads than a single call."""
    if version != _REVISION_WITH_BATCHES:
        raise _invalid(
            None, f"Only revision {_REVISION_WITH_BATCHES} has batches. Send one message at a time."
        )
    replies = []
    for message in batch:
        try:
            if isinstance(message, RejectedError):
                raise message
            if isinstance(message, types.JSONRPCRequest):
                if message.method == "initialize":
                    raise _invalid(message.id, "`initialize` cannot be part of a batch.")
                replies.append(await answer(message, access, version, headers))
        except RejectedError as rejected:
            replies.append(rejected.reply)
    return replies


def _connection(request: types.JSONRPCRequest, version: str, headers: Mapping[str, str] | None) -> Connection:
    meta = (request.params or {}).get("_meta")
    names_its_own = isinstance(meta, dict) and types.PROTOCOL_VERSION_META_KEY in meta
    if request.method == "initialize":
        return Connection.from_envelope(HANDSHAKE_PROTOCOL_VERSIONS[-1], None, None)
    if version in HANDSHAKE_PROTOCOL_VERSIONS and not names_its_own:
        return Connection.from_envelope(version, None, None)
    route = classify_inbound_request({"method": request.method, "params": request.params}, headers=headers)
    if isinstance(route, InboundLadderRejection):
        raise RejectedError(request.id, MCPError(route.code, route.message, route.data))
    return Connection.from_envelope(route.protocol_version, route.client_info, route.client_capabilities)


def _failure(request_id: types.RequestId | None, error: MCPError) -> Reply:
    return {"jsonrpc": "2.0", "id": request_id, "error": error.error.model_dump(exclude_none=True)}


@dataclass
class _OneWay:
    """The SDK's `DispatchContext`, for a server that sends nothing but answers."""

    request_id: types.RequestId
    transport: TransportContext = _TRANSPORT
    can_send_request: bool = False
    message_metadata: None = None
    cancel_requested: anyio.Event = field(default_factory=anyio.Event)

    async def send_raw_request(self, method: str, params: object, opts: object = None) -> Reply:
        raise NoBackChannelError(method)

    async def notify(self, method: str, params: object, opts: object = None) -> None:
        raise NoBackChannelError(method)

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        raise NoBackChannelError("notifications/progress")
