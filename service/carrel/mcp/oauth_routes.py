"""OAuth's routes for programs: the two metadata documents, registration, tokens and revocation.

They take no cookie, so a page of any origin may call them. Their metadata describes them, and OpenAPI does not. The
consent screen is in `web/screens/connections.py`, and the rules are in `accounts/oauth/`.
"""

import base64
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar
from urllib.parse import parse_qsl, unquote_plus

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from carrel.accounts.oauth import clients, grants
from carrel.accounts.oauth.addresses import CONSENT_PATH, MCP_PATH
from carrel.accounts.oauth.authorization import single_values
from carrel.accounts.oauth.refusals import OAuthError, oauth_fields
from carrel.errors import CarrelError
from carrel.http.bodies import HeldBody
from carrel.http.json import Json
from carrel.http.problems import headers_for
from carrel.http.request_state import dispatcher_of, header, public_url_of, store_of
from carrel.settings import KIB
from carrel.store import Store

T = TypeVar("T")
Handler = Callable[[Request], Awaitable[Response]]

RESOURCE_METADATA_PATH = "/.well-known/oauth-protected-resource"

_REGISTRATION_PATH = "/oauth/register"
_TOKEN_PATH = "/oauth/token"
_REVOCATION_PATH = "/oauth/revoke"
_MOST_BODY_BYTES = 16 * KIB
_REGISTRATIONS_A_MINUTE = 60
_HEADERS = {"Access-Control-Allow-Origin": "*", "Cache-Control": "no-store"}


def routes() -> list[Route]:
    return [
        _route("GET", RESOURCE_METADATA_PATH + MCP_PATH, _resource_metadata),
        _route("GET", RESOURCE_METADATA_PATH, _resource_metadata),
        _route("GET", "/.well-known/oauth-authorization-server", _server_metadata),
        _route("POST", _REGISTRATION_PATH, partial(_register, _RegistrationLimit())),
        _route("POST", _TOKEN_PATH, _token),
        _route("POST", _REVOCATION_PATH, _revoke),
    ]


def _route(method: str, path: str, handle: Handler) -> Route:
    """A route that answers preflights, and gives its errors in OAuth's form."""

    async def respond(request: Request) -> Response:
        try:
            response = _preflight(request, method) if request.method == "OPTIONS" else await handle(request)
        except CarrelError as error:
            response = _error_response(error)
        response.headers.update(_HEADERS)
        return response

    return Route(path, respond, methods=[method, "OPTIONS"], include_in_schema=False)


def _error_response(error: CarrelError) -> Response:
    fields = oauth_fields(error)
    if fields["error"] == "invalid_client":
        return Json(fields, 401, {"WWW-Authenticate": 'Basic realm="Carrel"'})
    return Json(fields, error.status, headers_for(error))


def _preflight(request: Request, method: str) -> Response:
    allowed = {
        "Access-Control-Allow-Methods": method,
        "Access-Control-Allow-Headers": header(request, b"access-control-request-headers"),
    }
    return Response(status_code=204, headers=allowed)


async def _resource_metadata(request: Request) -> Response:
    """RFC 9728. It lists no scopes, because the person chooses what is allowed, and not the application."""
    issuer = public_url_of(request)
    return Json(
        {
            "resource": issuer + MCP_PATH,
            "resource_name": "Carrel",
            "authorization_servers": [issuer],
            "bearer_methods_supported": ["header"],
        }
    )


async def _server_metadata(request: Request) -> Response:
    """RFC 8414."""
    issuer = public_url_of(request)
    authentication_methods = ["none", *clients.SECRET_METHODS]
    return Json(
        {
            "issuer": issuer,
            "authorization_endpoint": issuer + CONSENT_PATH,
            "token_endpoint": issuer + _TOKEN_PATH,
            "registration_endpoint": issuer + _REGISTRATION_PATH,
            "revocation_endpoint": issuer + _REVOCATION_PATH,
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": ["authorization_code", "refresh_token"],
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": authentication_methods,
            "revocation_endpoint_auth_methods_supported": authentication_methods,
            "authorization_response_iss_parameter_supported": True,
            "client_id_metadata_document_supported": True,
        }
    )


class _RegistrationLimit:
    """Counts each address's registrations in this worker's memory, so that a flood does not reach the database."""

    def __init__(self) -> None:
        self._counts = Counter[str]()
        self._until = 0.0

    def count(self, address: str) -> None:
        if time.monotonic() >= self._until:
            self._counts.clear()
            self._until = time.monotonic() + 60
        self._counts[address] += 1
        if self._counts[address] > _REGISTRATIONS_A_MINUTE:
            detail = f"This address has registered {_REGISTRATIONS_A_MINUTE} clients in a minute."
            raise CarrelError("rate_limited", detail, "Wait a minute, or use one of those.", retry_after=60)


async def _register(limit: _RegistrationLimit, request: Request) -> Response:
    limit.count(request.client.host if request.client else "")
    return Json(clients.register(await _body_of(request)), 201)


async def _token(request: Request) -> Response:
    return Json(await _run_for_client(request, grants.grant_tokens))


async def _revoke(request: Request) -> Response:
    await _run_for_client(request, grants.revoke)
    return Response()


async def _run_for_client(request: Request, work: Callable[[Store, str, dict[str, Any]], T]) -> T:
    """Read the request's form, authenticate its client, and run `work` in a thread."""
    body = await _body_of(request)
    form = single_values(parse_qsl(body.decode(errors="replace")))
    client_id, secret = _client_credentials(request, form)
    clients.authenticate_client(client_id, secret)
    return await dispatcher_of(request).run("write", partial(work, store_of(request), client_id, form))


def _client_credentials(request: Request, form: dict[str, str]) -> tuple[str, str]:
    """The client's id and secret, from Basic authentication or else from the form."""
    scheme, _, encoded = header(request, b"authorization").partition(" ")
    if scheme.lower() != "basic":
        return form.get("client_id", ""), form.get("client_secret", "")
    try:
        client_id, _, secret = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        raise OAuthError(
            "invalid_client", "The Authorization header is malformed.", "See RFC 6749, 2.3.1."
        ) from None
    return unquote_plus(client_id), unquote_plus(secret)


async def _body_of(request: Request) -> bytes:
    try:
        async with HeldBody(request, lambda: "nobody", _MOST_BODY_BYTES) as body:
            return body
    except CarrelError as error:
        if error.code != "too_large":
            raise
        raise CarrelError(
            "too_large", f"The body is larger than {_MOST_BODY_BYTES} bytes.", "Send less."
        ) from None
