"""File links: secret URLs that let their holder download or upload one file, without a token.

A link lends its maker's access, for one real path and one method. Its row names the maker's token and holds no
rights of its own, so whatever ends that access ends the link. `make_link` makes one. A request then goes through
`find_link` and `reach_through`.
"""

import os
import secrets
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import NamedTuple

from sqlalchemy import bindparam, insert, select

from carrel import documents
from carrel.accounts.tokens import CALLER_COLUMNS, TokenRow, caller_from, hash_token, unauthorized
from carrel.clock import now_ms
from carrel.db.rows import columns_for, first_row
from carrel.db.schema import file_links, tokens, users
from carrel.errors import CarrelError
from carrel.jail import Jail, Scope, WithinFileError
from carrel.jail.path_syntax import reference_name
from carrel.operations.raw_write import check_put
from carrel.results.files import Method
from carrel.store import Store
from carrel.workspaces.access import Workspace, reach_workspace

DEFAULT_SECONDS = 3600
MAX_SECONDS = 7 * 86_400

_ASK_AGAIN = "Ask whoever gave you the link for a new one."


class _LinkRow(NamedTuple):
    token_id: str
    workspace_id: str
    path: bytes
    method: Method
    expires_at: int


_LINK = select(*columns_for(_LinkRow, file_links)).where(file_links.c.digest == bindparam("digest"))
_MAKER = select(*CALLER_COLUMNS).select_from(tokens.join(users)).where(tokens.c.id == bindparam("id"))


@dataclass(frozen=True, slots=True)
class FileLink:
    """What a link's secret key stands for. `token_id` is its maker's token."""

    token_id: str
    workspace_id: str
    path: str
    method: Method
    expires_at: int


def make_link(workspace: Workspace, path: str, method: Method, expires_in: float) -> tuple[str, FileLink]:
    """Make a link, and return its secret key with it. It expires no later than its maker's token.

    What the link could not do is refused now, while its maker is there to hear of it.
    """
    path = _real_path(workspace, path, method)
    key = "carrel_link_" + secrets.token_urlsafe(32)  # the log hides whatever starts as a token does
    maker = select(tokens).where(tokens.c.id == workspace.caller.token_id).with_for_update(read=True)
    with workspace.store.db.write() as connection:
        token = first_row(TokenRow, connection.execute(maker))
        if token is None:
            raise unauthorized("The token was revoked.")
        expires_at = now_ms() + int(expires_in * 1000)
        if token.expires_at:
            expires_at = min(expires_at, token.expires_at)
        link = FileLink(token.id, workspace.id, path, method, expires_at)
        row = {**asdict(link), "path": os.fsencode(path), "digest": hash_token(key)}
        connection.execute(insert(file_links), row)
    return key, link


def find_link(store: Store, key: str) -> FileLink:
    """Look up a link by its key. One that is unknown or has expired is refused.

    This is asked once for each request. So a transfer that began in time outlasts the link, though not the access.
    """
    columns = store.db.direct((_LINK, {"digest": hash_token(key)}))
    if columns is None:
        raise _invalid_link(
            "This link is not valid: it was altered or cut short, has expired, or was revoked."
        )
    row = _LinkRow._make(columns)
    if row.expires_at <= now_ms():
        raise _invalid_link("This link has expired.")
    return FileLink(row.token_id, row.workspace_id, os.fsdecode(bytes(row.path)), row.method, row.expires_at)


def reach_through(store: Store, link: FileLink, method: Method) -> Workspace:
    """The workspace as the link's maker reaches it now, in a jail that shows the link's path alone.

    For a part, the jail shows the mail or the ZIP that holds it.
    """
    try:
        maker = caller_from(store.db.direct((_MAKER, {"id": link.token_id})))
        workspace = reach_workspace(store, maker, link.workspace_id)
    except CarrelError as error:
        if error.code in ("unauthorized", "not_found"):
            raise _maker_lost_access() from None
        raise
    if method != link.method:
        raise CarrelError(
            "forbidden",
            f"This link is for {link.method} alone. Nothing was changed.",
            f"Send {link.method}, or ask for a link for {method}.",
        )
    if method == "GET":
        link = replace(link, path=_outermost_file(workspace, link))
    if lent_path := _in_reference(link.path):
        scope = Scope([], references=[lent_path])
    elif link.path in (maker.scope.writable if method == "PUT" else maker.scope.readable):
        scope = Scope([link.path])
    else:
        raise _maker_lost_access()
    _require_plain_file(workspace, link)
    return replace(workspace, caller=replace(maker, scope=scope))


def _outermost_file(workspace: Workspace, link: FileLink) -> str:
    """The file that a link's path leads into, or else that path itself."""
    with workspace.open() as jail, suppress(CarrelError):  # any other fault is worded later
        try:
            _jail_of(link, jail).locate(link.path).close()
        except WithinFileError as within:
            outer = _as_link_path(within.file_path, in_reference=bool(_in_reference(link.path)))
            if link.path.startswith(f"{outer}/"):  # and not through a symbolic link
                return outer
    return link.path


def _as_link_path(real_path: str, *, in_reference: bool) -> str:
    return real_path.replace(":", ":./", 1) if in_reference else real_path


def part_is_gone() -> CarrelError:
    """The refusal for a link whose part cannot be had. It names nothing else that the document holds."""
    return CarrelError("not_found", "The link's file is no longer in the document that held it.", _ASK_AGAIN)


def _in_reference(link_path: str) -> str | None:
    """The real path `firm:a`, if a link has it as `firm:./a`. That spelling is never taken for a file of its own."""
    name = reference_name(link_path)
    if name and link_path.startswith(f"{name}:./"):
        return link_path.replace(":./", ":", 1)
    return None


def _require_plain_file(workspace: Workspace, link: FileLink) -> None:
    """Refuse a link whose file has gone, or whose path now leads to something else.

    The scope is what keeps a link to its path. This check only words the refusal to suit the link's holder.
    """
    with workspace.open() as jail, _jail_of(link, jail).locate_if_possible(link.path) as location:
        if location is None or location.kind not in ("file", None):
            raise CarrelError(
                "not_found", "The link's path does not lead to a plain file any more.", _ASK_AGAIN
            )
        if location.kind is None and link.method == "GET":
            raise CarrelError("not_found", "The link's file has been moved or deleted.", _ASK_AGAIN)


def _jail_of(link: FileLink, own: Jail) -> Jail:
    return own.route(link.path) if _in_reference(link.path) else own


def _real_path(workspace: Workspace, path: str, method: Method) -> str:
    """Check that the caller may read or write this file now, and return its path with no links on it."""
    if method == "GET":
        with workspace.open() as jail, documents.open_file_or_part(jail, path) as (real_path, _):
            return _as_link_path(real_path, in_reference=bool(jail.route(path).scope.prefix))
    workspace.caller.require_writable()
    with workspace.open() as jail, jail.verbatim().locate_to_change(path) as location:
        check_put(jail, path, None)
        return location.path


def _maker_lost_access() -> CarrelError:
    return _invalid_link("Whoever made this link has no access to the file any more.")


def _invalid_link(detail: str) -> CarrelError:
    return CarrelError("unauthorized", detail, _ASK_AGAIN)
