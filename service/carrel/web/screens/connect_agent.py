"""The screen that connects an agent to a session: it makes, lists and revokes the session's tokens."""

import json
import shlex

from starlette.responses import Response

from carrel.accounts import tokens
from carrel.clock import now_ms, rfc3339
from carrel.http.request_state import public_url_of
from carrel.web.case_or_session import reach, session_url
from carrel.web.folder_pages import top_folders
from carrel.web.page_visit import PageVisit
from carrel.web.screen import screen
from carrel.web.screens.sessions import about_session
from carrel.web.token_forms import LIFETIMES, chosen_lifetime, typed_folders


@screen("/sessions/{session_id}/connect")
def connect_screen(visit: PageVisit) -> Response:
    return _render_screen(visit, None)


@connect_screen.action("mint")
def create_token(visit: PageVisit) -> Response:
    """Make a token and show it, once. The answer is the page itself, since a redirect would have to carry the token."""
    workspace = reach(visit)
    form = visit.form
    read_only = "read_only" in form
    writable = form.paths("write") + typed_folders(workspace, form.line("other"))
    scope = workspace.narrowed_to(None, writable or None, read_only=read_only)
    new = tokens.issue_token(
        visit.store,
        visit.user,
        "session",
        session_id=workspace.session_id,
        read_only=read_only,
        expires_in=chosen_lifetime(form),
        name=form.line("name") or None,
        scope=scope,
    )
    return _render_screen(visit, _settings_to_copy(visit, new["token"]))


@connect_screen.action("revoke")
def revoke(visit: PageVisit) -> Response:
    tokens.revoke_token(visit.store, visit.form.text("token"), session_id=reach(visit).session_id)
    return visit.redirect(visit.here(), "The token no longer works.")


def _render_screen(visit: PageVisit, minted: dict[str, str] | None) -> Response:
    about = about_session(visit)
    session_id = about["session"]["id"]
    with about["place"].workspace.open() as jail:
        folders = top_folders(jail)
    return visit.render(
        "connect.html",
        tokens=tokens.list_session_tokens(visit.store, session_id, visit.paging(50)),
        makers=tokens.token_makers(visit.store, session_id),
        now=rfc3339(now_ms()),
        folders=folders,
        minted=minted,
        lifetimes=LIFETIMES,
        **about,
    )


def _settings_to_copy(visit: PageVisit, token: str) -> dict[str, str]:
    """The token, and the JSON and the command that give it to an MCP client."""
    url = f"{public_url_of(visit.request)}/v1{session_url(visit.request.path_params['session_id'])}/mcp"
    server = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}
    command = ["claude", "mcp", "add", "--transport", "http", "carrel", f"{url}?text_only=true"]
    return {
        "token": token,
        "json": json.dumps({"mcpServers": {"carrel": server}}, indent=2),
        "command": shlex.join([*command, "--header", f"Authorization: Bearer {token}"]),
    }
