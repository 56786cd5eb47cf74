"""Small getters for what a request can reach: the store, the dispatcher, its headers and token, and Cursor's folder."""

from starlette.requests import HTTPConnection

from carrel.accounts.tokens import unauthorized
from carrel.cursor import CursorStore, locate
from carrel.errors import CarrelError
from carrel.store import Store
from carrel.tools.dispatcher import Dispatcher

LINK_PATH = "/v1/link"
"""The one route under `/v1` that takes no token, but a link's `key` in its query."""


def store_of(request: HTTPConnection) -> Store:
    store: Store = request.app.state.store
    return store


def dispatcher_of(request: HTTPConnection) -> Dispatcher:
    dispatcher: Dispatcher = request.app.state.dispatcher
    return dispatcher


def public_url_of(request: HTTPConnection) -> str:
    """The address by which people know this server, with no last slash.

    Without `CARREL_PUBLIC_URL` it is the one that the request names, so tell it to nobody but that request's sender.
    """
    return (store_of(request).settings.public_url or str(request.base_url)).rstrip("/")


def header(request: HTTPConnection, name: bytes) -> str:
    """A header's value, or the empty string. `name` is in lower case.

    This costs a third of `request.headers.get`, and so is for the headers that every call asks for.
    """
    for key, value in request.scope["headers"]:
        if key == name:
            return str(value, "latin-1")
    return ""


def bearer_token(request: HTTPConnection) -> str:
    """The token in `Authorization`, not yet checked. A request without one is refused."""
    scheme, _, token = header(request, b"authorization").partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise unauthorized("The request has no bearer token.")
    return token.strip()


def cursor_store_of(store: Store) -> CursorStore:
    """Cursor's folders, as the settings name them. The caller must have checked that an admin asks."""
    home = store.settings.cursor_home
    if store.settings.cursor_dir is None:
        if home:  # a machine with only the command-line agent
            return CursorStore(home, home)
        raise CarrelError(
            "source_unavailable",
            "This server has no Cursor folder.",
            "Set CARREL_CURSOR_DIR and restart it, or run `carrel cursor` on the machine that has Cursor.",
            for_programs=True,
        )
    return CursorStore(locate(store.settings.cursor_dir).root, home)
