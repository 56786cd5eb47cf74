"""Answering a decoded MCP request, by handing it straight to the SDK's request runner. It keeps no state.

The SDK validates, negotiates and calls the handlers in `server.py`. `ServerRunner` and `Connection` are not in its
documentation, so `pyproject.toml` holds the SDK to one minor version, and only this module touches them.

The SDK's own transports are not used. Over stdio they take nearly twice the processor time for a small call, as the
benchmark's group `shortcuts` shows. They also leave a line that is not JSON unanswered, and know nothing of Carrel's
limits.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field

import anyio
from mcp import MCPError, types
from mcp.server.connection import Connection
from mcp.server.runner import ServerRunner
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request
from mcp.shared.transport_context import TransportContext
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError

from carrel.mcp.jsonrpc import RejectedError, Reply, RpcBatch, error_reply, invalid_request
from carrel.mcp.server import WorkspaceAccess, about_references, server_for
from carrel.tools.tool import describe_faults

log = logging.getLogger(__name__)

_REVISION_WITH_BATCHES = "2025-03-26"
_TRANSPORT = TransportContext(kind="carrel", can_send_request=False)


async def answer(
    request: types.JSONRPCRequest,
    access: WorkspaceAccess,
    version: str,
    headers: Mapping[str, str] | None = None,
) -> Reply:
    """Run one request, and give its reply. Raises `RejectedError` if its revision or headers are wrong.

    `version` is the revision agreed in a handshake. From 2026-07-28 on, each request names its own.
    """
    server = server_for(access.read_only, access.scope)
    runner = ServerRunner(server, _connection(request, version, headers), access)
    try:
        result = await runner.on_request(_AnswerOnlyContext(request.id), request.method, request.params)
        if "instructions" in result:
            result["instructions"] += await about_references(access)
    except MCPError as error:
        return error_reply(request.id, error)
    except ValidationError as error:
        return error_reply(request.id, MCPError(types.INVALID_PARAMS, describe_faults(error.errors())))
    except Exception:
        log.exception("An MCP request failed")
        return error_reply(
            request.id, MCPError(types.INTERNAL_ERROR, "Carrel failed. The log has the details.")
        )
    return {"jsonrpc": "2.0", "id": request.id, "result": result}


async def answer_batch(
    batch: RpcBatch, access: WorkspaceAccess, version: str | None, headers: Mapping[str, str] | None = None
) -> list[Reply]:
    """Run a batch's requests one after another, so that it takes no more threads than a single call."""
    if version != _REVISION_WITH_BATCHES:
        raise invalid_request(
            None, f"Only revision {_REVISION_WITH_BATCHES} has batches. Send one message at a time."
        )
    replies = []
    for message in batch:
        try:
            if isinstance(message, RejectedError):
                raise message
            if isinstance(message, types.JSONRPCRequest):
                if message.method == "initialize":
                    raise invalid_request(message.id, "`initialize` cannot be part of a batch.")
                replies.append(await answer(message, access, version, headers))
        except RejectedError as rejected:
            replies.append(rejected.reply)
    return replies


def _connection(request: types.JSONRPCRequest, version: str, headers: Mapping[str, str] | None) -> Connection:
    """The SDK's record of a client and its revision, made anew for this one request."""
    meta = (request.params or {}).get("_meta")
    names_its_revision = isinstance(meta, dict) and types.PROTOCOL_VERSION_META_KEY in meta
    if request.method == "initialize":
        return Connection.from_envelope(HANDSHAKE_PROTOCOL_VERSIONS[-1], None, None)
    if version in HANDSHAKE_PROTOCOL_VERSIONS and not names_its_revision:
        return Connection.from_envelope(version, None, None)
    route = classify_inbound_request({"method": request.method, "params": request.params}, headers=headers)
    if isinstance(route, InboundLadderRejection):
        raise RejectedError(request.id, MCPError(route.code, route.message, route.data))
    return Connection.from_envelope(route.protocol_version, route.client_info, route.client_capabilities)


@dataclass
class _AnswerOnlyContext:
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
