"""The request with which an application sends a person to the consent screen, and the URLs that answer it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from carrel.accounts.oauth import addresses
from carrel.accounts.oauth.clients import Client, find_client
from carrel.accounts.oauth.refusals import OAuthError

_S256_CHALLENGE = re.compile(r"[\w-]{43}", re.ASCII)
_TELL_THE_MAKERS = "Start again from the application. If it stays so, tell its makers."


@dataclass(frozen=True)
class AuthorizationRequest:
    """A request whose client is known, and whose redirect is that client's. `check` looks at the rest."""

    client: Client
    redirect_uri: str
    issuer: str
    parameters: Mapping[str, str]

    @property
    def resource(self) -> str:
        return self.issuer + addresses.MCP_PATH

    @property
    def code_challenge(self) -> str:
        return self.parameters.get("code_challenge", "")

    def check(self) -> None:
        """Refuse a request that is not for a code, with PKCE, to this server's `/mcp`."""
        if self.parameters.get("response_type") != "code":
            detail = "The application does not ask for the response_type code."
            raise OAuthError("unsupported_response_type", detail, _TELL_THE_MAKERS)
        is_s256 = self.parameters.get("code_challenge_method") == "S256"
        if not is_s256 or not _S256_CHALLENGE.fullmatch(self.code_challenge):
            detail = "The application does not protect its request by PKCE with S256."
            raise OAuthError("invalid_request", detail, _TELL_THE_MAKERS)
        addresses.require_resource(self.parameters.get("resource"), self.resource)

    def answer_url(self, **fields: str) -> str:
        """Where the person takes the answer: a `code`, or an `error`."""
        if "state" in self.parameters:
            fields["state"] = self.parameters["state"]
        query = urlencode({**fields, "iss": self.issuer}, errors="surrogateescape")
        separator = "&" if "?" in self.redirect_uri else "?"
        return self.redirect_uri + separator + query


def read_request(pairs: Sequence[tuple[str, str]], issuer: str) -> AuthorizationRequest:
    """The request in a query. After a refusal from here, the person must not be sent anywhere."""
    parameters = single_values(pairs)
    client = find_client(parameters.get("client_id", ""))
    redirect_uri = parameters.get("redirect_uri", "")
    if not redirect_uri and len(client.redirect_uris) == 1:
        redirect_uri = client.redirect_uris[0]
    if not addresses.is_registered_redirect(redirect_uri, client.redirect_uris):
        detail = "The application wants to send you on to an address that it has not registered, or that is not safe."
        raise OAuthError("invalid_request", detail, _TELL_THE_MAKERS)
    return AuthorizationRequest(client, redirect_uri, issuer, parameters)


def single_values(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    """A request's parameters by name. OAuth counts an empty one as missing, and forbids two values for one name."""
    given = {(name, value) for name, value in pairs if value}
    parameters = dict(given)
    if len(parameters) < len(given):
        raise OAuthError(
            "invalid_request", "The application's request gives a parameter twice.", _TELL_THE_MAKERS
        )
    return parameters
