"""Who an application says it is. Its `client_id` is either the URL of a document, or comes from `register`.

A registration is not stored: the id itself holds it. So no number of them fills anything, and none expires. The id
needs no signature, since anyone may register anything.
"""

import base64
import hmac
import secrets
import unicodedata
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError

from carrel.accounts.oauth.addresses import is_safe_redirect
from carrel.accounts.oauth.client_documents import fetch_document
from carrel.accounts.oauth.refusals import OAuthError
from carrel.accounts.tokens import hash_token, new_secret
from carrel.clock import now_ms
from carrel.errors import CarrelError

SECRET_METHODS = ("client_secret_basic", "client_secret_post")

_ID_PREFIX = "client_"
_MOST_ID_CHARS = 2000
_MOST_NAME_CHARS = 80
_UNNAMED = "Unnamed application"

Model = TypeVar("Model", bound=BaseModel)


@dataclass(frozen=True)
class Client:
    id: str
    name: str
    """Its own claim, which nobody has checked."""
    redirect_uris: list[str]
    publisher: str | None = None
    """The host that serves its document, if it has one."""


class _Metadata(BaseModel):
    """What Carrel uses of a registration or a document (RFC 7591)."""

    redirect_uris: list[str] = Field(min_length=1)
    client_id: str | None = None
    client_name: str | None = None
    token_endpoint_auth_method: str | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None


class _Registration(BaseModel):
    """What the id of a registered client holds."""

    name: str
    uris: list[str]
    nonce: str
    secret: str | None = None
    """A digest."""


def register(body: bytes) -> dict[str, Any]:
    """Answer a request for dynamic registration. Only a client that asks for a secret gets one."""
    metadata = _parse(_Metadata, body, "The registration")
    if not all(map(is_safe_redirect, metadata.redirect_uris)):
        raise OAuthError(
            "invalid_redirect_uri",
            "One of the redirect_uris is not allowed.",
            "Use https, http on localhost, or the application's own scheme, without a fragment or a user's name.",
        )
    name = _plain_name(metadata.client_name)
    registration = _Registration(name=name, uris=metadata.redirect_uris, nonce=secrets.token_urlsafe(9))
    answer: dict[str, Any] = {
        "client_id_issued_at": now_ms() // 1000,
        "client_name": name,
        "redirect_uris": metadata.redirect_uris,
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    }
    if metadata.token_endpoint_auth_method in SECRET_METHODS:
        answer["token_endpoint_auth_method"] = metadata.token_endpoint_auth_method
        answer["client_secret"] = new_secret()
        answer["client_secret_expires_at"] = 0
        registration.secret = hash_token(answer["client_secret"])
    return {"client_id": _pack(registration), **answer}


def find_client(client_id: str) -> Client:
    """The client with this id. That may fetch its document, so call this only for someone who is signed in."""
    if _is_url(client_id):
        return _client_from_document(client_id)
    registration = _unpack(client_id)
    return Client(client_id, _plain_name(registration.name), registration.uris)


def authenticate_client(client_id: str, secret: str) -> None:
    """Refuse a client that is unknown, or that was given a secret and does not show it."""
    if _is_url(client_id):
        return
    digest = _unpack(client_id).secret
    if digest is not None and not hmac.compare_digest(digest.encode(), hash_token(secret).encode()):
        raise OAuthError(
            "invalid_client", "The client_secret is missing or wrong.", "Send it, or register again."
        )


def _is_url(client_id: str) -> bool:
    return client_id.startswith("https://")


def _client_from_document(url: str) -> Client:
    metadata = _parse(_Metadata, fetch_document(url), "The application's document")
    hint = "Tell the application's makers."
    if metadata.client_id != url:
        raise OAuthError(
            "invalid_client_metadata", "The application's document names another client_id.", hint
        )
    methods = [
        metadata.token_endpoint_auth_method or "none",
        *(metadata.token_endpoint_auth_methods_supported or ()),
    ]
    if "none" not in methods:
        detail = "The application's document does not offer the token_endpoint_auth_method none, which Carrel needs."
        raise OAuthError("invalid_client_metadata", detail, hint)
    return Client(url, _plain_name(metadata.client_name), metadata.redirect_uris, urlsplit(url).hostname)


def _parse(model: type[Model], body: bytes, subject: str) -> Model:
    try:
        return model.model_validate_json(body)
    except ValidationError as error:
        location = error.errors()[0]["loc"]
        fault = f"has no usable {location[0]}" if location else "is not a JSON object"
        raise OAuthError(
            "invalid_client_metadata", f"{subject} {fault}.", "RFC 7591 describes its fields."
        ) from None


def _pack(registration: _Registration) -> str:
    packed = base64.urlsafe_b64encode(registration.model_dump_json(exclude_none=True).encode())
    client_id = _ID_PREFIX + packed.decode().rstrip("=")
    if len(client_id) > _MOST_ID_CHARS:
        raise OAuthError(
            "invalid_client_metadata", "The redirect_uris are too long together.", "Register fewer."
        )
    return client_id


def _unpack(client_id: str) -> _Registration:
    try:
        packed = base64.urlsafe_b64decode(client_id[len(_ID_PREFIX) : _MOST_ID_CHARS] + "==")
        registration = _Registration.model_validate_json(packed)
    except ValueError:
        raise _unknown_client() from None
    if _pack(registration) != client_id:  # decoding skips stray characters
        raise _unknown_client()
    return registration


def _unknown_client() -> CarrelError:
    return OAuthError(
        "invalid_client",
        "The application's client_id is missing or unknown.",
        "Remove Carrel from the application and add it again, without a client ID of your own.",
    )


def _plain_name(name: str | None) -> str:
    """A name as one short line, without the characters that are invisible or turn the text round."""
    one_line = " ".join((name or "").split())
    visible = "".join(letter for letter in one_line if not unicodedata.category(letter).startswith("C"))
    return visible[:_MOST_NAME_CHARS].strip() or _UNNAMED
