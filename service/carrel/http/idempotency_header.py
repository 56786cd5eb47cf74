"""Reads the header `Idempotency-Key`, by which a change can be sent again and is still made once.

A route parses the request's key here, and hands it to its change with `with_key`. Keys and first answers are stored
by `change/idempotency.py`.
"""

import json
import re
from dataclasses import replace
from functools import partial
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from carrel.change.idempotency import RequestKey
from carrel.errors import CarrelError, bad_argument
from carrel.http.conditions import CONDITIONS
from carrel.tools.dispatcher import Reach
from carrel.workspaces.access import Workspace

REPLAYED_HEADER = "Idempotent-Replayed"
_LONGEST_KEY = 255

KEY_PARAMETER = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "A new value for each change, such as a UUID. For 24 hours, the same request with the same "
    f"key changes nothing and gets the first answer, with `{REPLAYED_HEADER}: true`.",
    "schema": {"type": "string", "pattern": "^[!#-~]+$", "maxLength": _LONGEST_KEY},
}
TAKES_KEY: dict[str, Any] = {"parameters": [KEY_PARAMETER]}
"""The `openapi_extra` of a route that takes the header."""

_SCOPE_ENTRY = "carrel.request_key"
_BARE = re.compile(r"[!#-~]+")
_QUOTED = re.compile(r'"((?:[ !#-\[\]-~]|\\["\\])*)"')  # a string of RFC 8941, as in the IETF's draft


def idempotency_key_of(request: Request) -> RequestKey | None:
    """The request's key, or None if it has none. It is the same object each time.

    A repeat is matched by the request's head. To match the body too, call the key's `cover`.
    """
    scope = request.scope
    if _SCOPE_ENTRY not in scope:
        values = [value for name, value in scope["headers"] if name == b"idempotency-key"]
        scope[_SCOPE_ENTRY] = RequestKey(_parse(values), _head_of(request)) if values else None
    key: RequestKey | None = scope[_SCOPE_ENTRY]
    return key


def with_key(reach: Reach, key: RequestKey | None) -> Reach:
    """Wrap `reach` so that its workspace carries the key, and so makes the change only once."""
    if key is None:
        return reach
    return partial(_reach_with, reach, key)


def first_answer(key: RequestKey, workspace: Workspace) -> Any:
    """The stored answer to the request that this one repeats, for a caller who could still make the change."""
    workspace.caller.require_writable()
    return key.first_answer(workspace.store.db, workspace.author.caller_id)


def mark_if_replayed(response: Response, key: RequestKey | None) -> Response:
    """Add `Idempotent-Replayed` to a response that is the answer to an earlier request."""
    if key and key.is_replayed:
        response.headers[REPLAYED_HEADER] = "true"
    return response


def _reach_with(reach: Reach, key: RequestKey) -> Workspace:
    return replace(reach(), request_key=key)


def _head_of(request: Request) -> str:
    """All that a request asks for, but for its body."""
    scope = request.scope
    conditions = [request.headers.getlist(name) for name in CONDITIONS]
    path = scope["raw_path"].decode("latin-1")
    query = scope["query_string"].decode("latin-1")
    return json.dumps([scope["method"], path, query, conditions])


def _parse(values: list[bytes]) -> str:
    if len(values) > 1:
        raise _bad_key("was sent more than once.")
    key = values[0].decode("latin-1").strip(" \t")
    if found := _QUOTED.fullmatch(key):
        key = re.sub(r"\\(.)", r"\1", found[1])
    elif key and not _BARE.fullmatch(key):
        raise _bad_key("holds a space, a stray quote or a character that is not printable ASCII.")
    if not key.strip():
        raise _bad_key("is blank.")
    if len(key) > _LONGEST_KEY:
        raise _bad_key(f"is longer than {_LONGEST_KEY} characters.")
    return key


def _bad_key(fault: str) -> CarrelError:
    return bad_argument(
        "Idempotency-Key",
        f"{fault} Nothing was changed.",
        "Send one new value for each change, such as a UUID.",
    )
