"""Sessions: the lists of them, their messages, and connecting an agent to one."""

import json
import shlex
from typing import Any

from starlette.responses import Response

from carrel.accounts import tokens
from carrel.cases import sessions
from carrel.cases.messages import list_messages
from carrel.errors import CarrelError
from carrel.web.conversation import turn_of
from carrel.web.place import place_of, reach, session_url
from carrel.web.screen import screen
from carrel.web.visit import Visit

_DAY = 86_400
_LIFETIMES = {"1 day": _DAY, "30 days": 30 * _DAY, "1 year": 365 * _DAY, "Never": None}


@screen("/sessions")
def lone_sessions(visit: Visit) -> Response:
    page = sessions.list_sessions(visit.store, visit.user, visit.paging(25), lone=True)
    return visit.render("lone_sessions.html", sessions=page, session_url=session_url)


@screen("/cases/{case_id}/sessions")
def case_sessions(visit: Visit) -> Response:
    place, case_id = place_of(visit), visit.request.path_params["case_id"]
    page = sessions.list_sessions(visit.store, visit.user, visit.paging(25), case_id=case_id)
    return visit.render("case_sessions.html", place=place, sessions=page, session_url=session_url)


@lone_sessions.action("start")
@case_sessions.action("start")
def start(visit: Visit) -> Response:
    case_id, name = visit.request.path_params.get("case_id"), visit.form.line("name") or None
    session, _ = sessions.create_session(visit.store, visit.user, case_id=case_id, name=name)
    return visit.redirect(session_url(session["id"]) + "/connect")


@screen("/sessions/{session_id}/messages")
def conversation(visit: Visit) -> Response:
    about = _about(visit)
    page = list_messages(reach(visit), visit.paging(50))
    turns = [turn_of(message, about["place"]) for message in page["items"]]
    return visit.render("messages.html", messages=page, turns=turns, **about)


@screen("/sessions/{session_id}/connect")
def connection(visit: Visit) -> Response:
    return _connection(visit, None)


@connection.action("mint")
def mint(visit: Visit) -> Response:
    """The answer is the page itself. A redirect would have to carry the token."""
    workspace, lifetime = reach(visit), visit.form.get("expires", "Never")
    if lifetime not in _LIFETIMES:
        raise CarrelError("invalid_argument", "That is not one of the lifetimes.", "Choose from the list.")
    new = tokens.issue_token(
        visit.store,
        visit.user,
        "session",
        session_id=workspace.session_id,
        read_only="read_only" in visit.form,
        expires_in=_LIFETIMES[lifetime],
    )
    return _connection(visit, _settings_to_copy(visit, new["token"]))


@connection.action("revoke")
def revoke(visit: Visit) -> Response:
    tokens.revoke_token(visit.store, visit.form.text("token"), session_id=reach(visit).session_id)
    return visit.redirect(visit.here(), "The token no longer works.")


@screen("/sessions/{session_id}/settings")
def settings(visit: Visit) -> Response:
    return visit.render("session_settings.html", **_about(visit))


@settings.action("rename")
def rename(visit: Visit) -> Response:
    sessions.update_session(reach(visit), {"name": visit.form.line("name") or None})
    return visit.redirect(visit.here(), "Saved.")


@settings.action("delete")
def delete(visit: Visit) -> Response:
    place = place_of(visit)
    sessions.delete_session(reach(visit))
    if place.case:
        return visit.redirect(place.url("/sessions"), "The session is deleted. Its files stay in the case.")
    return visit.redirect("/sessions", "The session is in the trash.")


def _about(visit: Visit) -> dict[str, Any]:
    session = sessions.get_session(reach(visit))
    return {"place": place_of(visit), "session": session, "base": session_url(session["id"])}


def _connection(visit: Visit, minted: dict[str, str] | None) -> Response:
    about = _about(visit)
    page = tokens.list_session_tokens(visit.store, about["session"]["id"], visit.paging(50))
    return visit.render("connect.html", tokens=page, minted=minted, lifetimes=_LIFETIMES, **about)


def _settings_to_copy(visit: Visit, token: str) -> dict[str, str]:
    origin = (visit.store.settings.public_url or str(visit.request.base_url)).rstrip("/")
    url = f"{origin}/v1{session_url(visit.request.path_params['session_id'])}/mcp"
    server = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}
    command = ["claude", "mcp", "add", "--transport", "http", "carrel", f"{url}?text_only=true"]
    return {
        "token": token,
        "json": json.dumps({"mcpServers": {"carrel": server}}, indent=2),
        "command": shlex.join([*command, "--header", f"Authorization: Bearer {token}"]),
    }
