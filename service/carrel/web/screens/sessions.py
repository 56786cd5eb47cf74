"""The screens for sessions: the lists of them, a session's messages, and its settings."""

from typing import Any

from starlette.responses import Response

from carrel.cases import sessions
from carrel.cases.messages import list_messages
from carrel.web.case_or_session import place_of, reach, session_url
from carrel.web.conversation import turn_of
from carrel.web.page_visit import PageVisit
from carrel.web.screen import screen


@screen("/sessions")
def lone_sessions(visit: PageVisit) -> Response:
    page = sessions.list_sessions(visit.store, visit.user, visit.paging(25), lone=True)
    return visit.render("lone_sessions.html", sessions=page, session_url=session_url)


@screen("/cases/{case_id}/sessions")
def case_sessions(visit: PageVisit) -> Response:
    place = place_of(visit)
    case_id = visit.request.path_params["case_id"]
    page = sessions.list_sessions(visit.store, visit.user, visit.paging(25), case_id=case_id)
    return visit.render("case_sessions.html", place=place, sessions=page, session_url=session_url)


@lone_sessions.action("start")
@case_sessions.action("start")
def start(visit: PageVisit) -> Response:
    case_id = visit.request.path_params.get("case_id")
    name = visit.form.line("name") or None
    session, _ = sessions.create_session(visit.store, visit.user, case_id=case_id, name=name)
    return visit.redirect(session_url(session["id"]) + "/connect")


@screen("/sessions/{session_id}/messages")
def conversation(visit: PageVisit) -> Response:
    about = about_session(visit)
    if visit.has_shown(about["session"]["updated_at"]):
        return Response(status_code=204)
    page = list_messages(reach(visit), visit.paging(50))
    turns = [turn_of(message, about["place"]) for message in page["items"]]
    return visit.render("messages.html", messages=page, turns=turns, **about)


@screen("/sessions/{session_id}/settings")
def settings(visit: PageVisit) -> Response:
    return visit.render("session_settings.html", **about_session(visit))


@settings.action("rename")
def rename(visit: PageVisit) -> Response:
    typed, seen = visit.form.labels("name")
    sessions.update_session(reach(visit), typed, seen)
    return visit.redirect(visit.here(), "Saved.")


@settings.change("delete", only_if=lambda visit: sessions.is_lone(reach(visit)))
def delete(visit: PageVisit) -> Response:
    place = place_of(visit)
    sessions.delete_session(reach(visit))
    if place.case:
        return visit.redirect(place.url("/sessions"), "The session is deleted. Its files stay in the case.")
    return visit.redirect("/sessions", "The session is in the trash.")


def about_session(visit: PageVisit) -> dict[str, Any]:
    """The values that every template of a session needs."""
    session = sessions.get_session(reach(visit))
    return {"place": place_of(visit), "session": session, "base": session_url(session["id"])}
