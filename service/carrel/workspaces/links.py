"""Links to one file. A link is a key that lends its maker's access, for one real path and one method.

The row names the maker's token, and holds no rights of its own. So whatever ends that access ends the link.
"""

import os
import secrets
from dataclasses import asdict, dataclass, replace

from sqlalchemy import bindparam, insert, select

from carrel.accounts.tokens import CALLER_COLUMNS, caller_from, hash_token, unauthorized
from carrel.clock import now_ms
from carrel.db.schema import file_links, tokens, users
from carrel.errors import CarrelError
from carrel.jail import Scope
from carrel.operations.write import check_put
from carrel.results.files import Method
from carrel.store import Store
from carrel.workspaces.access import Workspace, reach_workspace

DEFAULT_SECONDS = 3600
MAX_SECONDS = 7 * 86_400

_ASK_AGAIN = "Ask whoever gave you the link for a new one."
_LINK = select(
    file_links.c.token_id,
    file_links.c.workspace_id,
    file_links.c.path,
    file_links.c.method,
    file_links.c.expires_at,
).where(file_links.c.digest == bindparam("digest"))
_MAKER = select(*CALLER_COLUMNS).select_from(tokens.join(users)).where(tokens.c.id == bindparam("id"))


@dataclass(frozen=True, slots=True)
class Link:
    token_id: str
    workspace_id: str
    path: str
    method: Method
    expires_at: int


def make_link(workspace: Workspace, path: str, method: Method, expires_in: float) -> tuple[str, Link]:
    """The key and its link. What the link could not do is refused now, while its maker is there to hear."""
    path = _real_path(workspace, path, method)
    key = "carrel_link_" + secrets.token_urlsafe(32)  # the log hides whatever starts as a token does
    maker = select(tokens).where(tokens.c.id == workspace.caller.token_id).with_for_update(read=True)
    with workspace.store.db.write() as connection:
        token = connection.execute(maker).first()
        if token is None:
            raise unauthorized("The token was revoked.")
        wanted = now_ms() + int(expires_in * 1000)
        link = Link(token.id, workspace.id, path, method, min(wanted, token.expires_at or wanted))
        row = {**asdict(link), "path": os.fsencode(path), "digest": hash_token(key)}
        connection.execute(insert(file_links), row)
    return key, link


def find_link(store: Store, key: str) -> Link:
    """Asked once for each request, so a transfer that began in time outlasts the link, though not the access."""
    row = store.db.direct((_LINK, {"digest": hash_token(key)}))
    if row is None:
        raise _dead("This link is not valid: it was altered or cut short, has expired, or was revoked.")
    token_id, workspace_id, path, method, expires_at = row
    if expires_at <= now_ms():
        raise _dead("This link has expired.")
    return Link(token_id, workspace_id, os.fsdecode(bytes(path)), method, expires_at)


def reach_through(store: Store, link: Link, method: Method) -> Workspace:
    """The workspace as the link's maker reaches it now, in a jail that shows the link's path alone."""
    try:
        maker = caller_from(store.db.direct((_MAKER, {"id": link.token_id})))
        workspace = reach_workspace(store, maker, link.workspace_id)
    except CarrelError as error:
        if error.code in ("unauthorized", "not_found"):
            raise _lapsed() from None
        raise
    if method != link.method:
        raise CarrelError(
            "forbidden",
            f"This link is for {link.method} alone. Nothing was changed.",
            f"Send {link.method}, or ask for a link for {method}.",
        )
    if link.path not in (maker.scope.writable if method == "PUT" else maker.scope.readable):
        raise _lapsed()
    _check_place(workspace, link)
    return replace(workspace, caller=replace(maker, scope=Scope([link.path])))


def _check_place(workspace: Workspace, link: Link) -> None:
    """The scope is what keeps a link to its path. This only refuses in words that suit the link's holder."""
    with workspace.open() as jail, jail.locate_if_possible(link.path) as location:
        if location is None or location.kind not in ("file", None):
            raise CarrelError(
                "not_found", "The link's path does not lead to a plain file any more.", _ASK_AGAIN
            )
        if location.kind is None and link.method == "GET":
            raise CarrelError("not_found", "The link's file has been moved or deleted.", _ASK_AGAIN)


def _real_path(workspace: Workspace, path: str, method: Method) -> str:
    if method == "GET":
        with workspace.open() as jail, jail.locate(path) as location, location.open_file():
            return location.path
    workspace.caller.require_writable()
    with workspace.open() as jail, jail.verbatim().locate_to_change(path) as location:
        check_put(jail, path, None)
        return location.path


def _lapsed() -> CarrelError:
    return _dead("Whoever made this link has no access to the file any more.")


def _dead(detail: str) -> CarrelError:
    return CarrelError("unauthorized", detail, _ASK_AGAIN)
