"""Fetches a client ID metadata document, from a URL that a stranger has chosen.

The host's name is resolved once, and the request goes to an address that was checked, so a second answer from DNS
cannot lead it elsewhere. The certificate must still be the name's. No redirect is followed, and no proxy is used.
"""

import socket
from contextlib import suppress
from contextvars import Context
from ipaddress import IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from carrel import queues
from carrel.accounts.oauth.addresses import split_plain_url
from carrel.accounts.oauth.refusals import OAuthError
from carrel.errors import CarrelError

if TYPE_CHECKING:
    import httpx

_MOST_BYTES = 16 * 1024
_SECONDS = 5.0
_CONNECT_SECONDS = 2.0  # for each of a host's addresses
_FETCHES_AT_ONCE = 4  # for each user
_GLOBAL_UNICAST = ip_network("2000::/3")


def fetch_document(url: str) -> bytes:
    """The body at a public HTTPS URL, within a limit of size and time. Call it in a thread."""
    parts = split_plain_url(url)
    if parts is None or parts.path in ("", "/") or {".", ".."} & set(parts.path.split("/")):
        raise _not_fetched("its address is not a plain https URL with a path")
    call = queues.current.get()
    of_this_user = ("client documents", call.owners if call else ())
    try:
        # The host may be slow, so the call gives up its place among the threads that others read with.
        with queues.aside(), queues.turn(of_this_user, _FETCHES_AT_ONCE, "the application's document"):
            # A loop of its own gives one deadline for all steps. The caller's context would name the server's loop.
            return Context().run(anyio.run, _fetch, url)
    except TimeoutError:
        raise _not_fetched(f"it took more than {_SECONDS:g} seconds") from None


def is_public(address: str) -> bool:
    """Whether an IP address is one of the open internet. No IPv6 address that stands for an IPv4 one is."""
    parsed = ip_address(address)
    if isinstance(parsed, IPv6Address) and (
        parsed not in _GLOBAL_UNICAST or parsed.sixtofour or parsed.teredo
    ):
        return False
    return parsed.is_global and not parsed.is_multicast


async def _fetch(url: str) -> bytes:
    import httpx  # a server needs it for nothing else, and it is slow to import

    timeout = httpx.Timeout(None, connect=_CONNECT_SECONDS)
    async with httpx.AsyncClient(trust_env=False, timeout=timeout) as http:
        with anyio.fail_after(_SECONDS), suppress(httpx.InvalidURL, UnicodeError, socket.gaierror):
            named = httpx.URL(url)
            for address in await _public_addresses(named.raw_host.decode()):
                with suppress(httpx.HTTPError):
                    return await _get(http, named, address)
    raise _not_fetched("its host could not be reached at a public address, with a valid certificate")


async def _public_addresses(host: str) -> list[str]:
    found = await anyio.to_thread.run_sync(
        lambda: socket.getaddrinfo(host, None, type=socket.SOCK_STREAM), abandon_on_cancel=True
    )
    addresses = [str(socket_address[0]) for *_, socket_address in found]
    return list(filter(is_public, addresses))


async def _get(http: "httpx.AsyncClient", url: "httpx.URL", address: str) -> bytes:
    headers = {"Host": url.netloc.decode(), "Accept": "application/json", "Accept-Encoding": "identity"}
    extensions = {"sni_hostname": url.raw_host.decode()}
    async with http.stream(
        "GET", url.copy_with(host=address), headers=headers, extensions=extensions
    ) as response:
        if response.status_code != 200:
            raise _not_fetched(f"its host answered with the status {response.status_code}")
        body = b""
        async for piece in response.aiter_raw():
            body += piece
            if len(body) > _MOST_BYTES:
                raise _not_fetched(f"it is larger than {_MOST_BYTES} bytes")
        return body


def _not_fetched(reason: str) -> CarrelError:
    return OAuthError(
        "invalid_client_metadata",
        f"The document that describes the application was not read, because {reason}.",
        "Try again. If it stays so, tell the operator or the application's makers.",
    )
