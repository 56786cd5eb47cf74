"""Decoding JSON-RPC messages and batches, and refusing malformed ones. Both transports start at `decode`."""

import re
from typing import Any

from mcp import MCPError, types
from pydantic import ValidationError

from carrel.errors import CarrelError
from carrel.http.json import parse_json
from carrel.mcp.server import protocol_error
from carrel.settings import Settings
from carrel.tools.tool import describe_faults

Reply = dict[str, Any]

_ID = rb'"id"\s*:\s*(?:(?P<number>-?\d{1,18})|"(?P<text>[\w.:-]*)")\s*'
_ID_FIRST = re.compile(rb'\s*\{\s*(?:"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*,\s*)*' + _ID + rb",")
_ID_LAST = re.compile(rb",\s*" + _ID + rb'(?:,\s*"(?:jsonrpc|method)"\s*:\s*"[^"]*"\s*)*\}\s*\Z')
EDGE_BYTES = 512
"""How much of either end of a message is searched for its id, when it is past a limit."""

_MOST_IN_A_BATCH = 50


class RejectedError(Exception):
    """A message is refused before it reaches a handler. `reply` is the answer to send."""

    def __init__(self, request_id: types.RequestId | None, error: MCPError, code: str | None = None) -> None:
        self.reply = error_reply(request_id, error)
        self.code = code
        """Carrel's own code, unless the refusal is the protocol's."""


RpcMessage = types.JSONRPCRequest | types.JSONRPCNotification
RpcBatch = list[RpcMessage | RejectedError | None]
"""Each member is a message, the refusal of a malformed one, or None for a response."""


def decode(data: bytes, settings: Settings) -> RpcMessage | RpcBatch | None:
    """Parse and check a message or a batch. Raises `RejectedError`.

    None stands for a response, which needs no answer: Carrel asks its clients nothing.
    """
    try:
        message = parse_json(data, settings)
    except CarrelError as error:
        if error.code == "too_large":
            raise reject_too_large(data[:EDGE_BYTES], data[-EDGE_BYTES:], error) from None
        raise RejectedError(None, protocol_error(types.PARSE_ERROR, error), error.code) from None
    if not isinstance(message, list):
        return _validate(message)
    if not 0 < len(message) <= _MOST_IN_A_BATCH:
        raise invalid_request(None, f"A batch holds from 1 to {_MOST_IN_A_BATCH} messages.")
    batch: RpcBatch = []
    for member in message:
        try:
            batch.append(_validate(member))
        except RejectedError as rejected:
            batch.append(rejected)
    return batch


def _validate(message: Any) -> RpcMessage | None:
    if not isinstance(message, dict):
        raise invalid_request(None, "A JSON-RPC message is an object.")
    if "method" not in message and ("result" in message or "error" in message):
        return None
    model = types.JSONRPCRequest if "id" in message else types.JSONRPCNotification
    try:
        return model.model_validate(message)
    except ValidationError as error:
        request_id = message["id"] if type(message.get("id")) in (int, str) else None
        raise invalid_request(request_id, describe_faults(error.errors())) from None


def request_ids(message: RpcMessage | RpcBatch | None) -> set[types.RequestId]:
    """The ids of the requests in this message, or this batch."""
    return {member.id for member in _members(message) if isinstance(member, types.JSONRPCRequest)}


def cancelled_ids(message: RpcMessage | RpcBatch | None) -> list[types.RequestId]:
    """The requests that this message, or this batch, cancels."""
    ids = []
    for member in _members(message):
        if isinstance(member, types.JSONRPCNotification) and member.method == "notifications/cancelled":
            request_id = (member.params or {}).get("requestId")
            if isinstance(request_id, int | str):
                ids.append(request_id)
    return ids


def _members(message: RpcMessage | RpcBatch | None) -> RpcBatch:
    return message if isinstance(message, list) else [message]


def invalid_request(request_id: types.RequestId | None, fault: str) -> RejectedError:
    return RejectedError(request_id, MCPError(types.INVALID_REQUEST, fault))


def reject_too_large(head: bytes, tail: bytes, error: CarrelError) -> RejectedError:
    """The refusal of a message that is too large to parse, given its two ends.

    Without its id in the answer, the client would wait for ever. Clients put the id first or last.
    """
    return RejectedError(_id_at_edges(head, tail), protocol_error(types.INVALID_REQUEST, error), error.code)


def _id_at_edges(head: bytes, tail: bytes) -> types.RequestId | None:
    found = _ID_FIRST.match(head) or _ID_LAST.search(tail)
    if found is None:
        return None
    return int(found["number"]) if found["number"] else found["text"].decode()


def error_reply(request_id: types.RequestId | None, error: MCPError) -> Reply:
    return {"jsonrpc": "2.0", "id": request_id, "error": error.error.model_dump(exclude_none=True)}
