"""The screens of OAuth: a person consents to an application's request, and later sees and ends their connections.

Consent has two steps at one URL, which keeps the application's query. The first chooses a case, and adds it as `case`
or adds `lone`. The second chooses the rights.
"""

from typing import Any

from starlette.responses import Response

from carrel.accounts.oauth import addresses
from carrel.accounts.oauth.authorization import AuthorizationRequest, read_request
from carrel.accounts.oauth.refusals import oauth_fields
from carrel.cases.cases import get_case, list_cases
from carrel.cases.connections import Consent, connect, end_connection, list_connections
from carrel.errors import CarrelError
from carrel.http.request_state import public_url_of
from carrel.web.case_or_session import session_url
from carrel.web.folder_pages import top_folders
from carrel.web.page_visit import PageVisit
from carrel.web.screen import screen
from carrel.web.token_forms import typed_folders
from carrel.workspaces.access import reach_case
from carrel.workspaces.references import list_references

_CASES_ON_A_PAGE = 8


@screen(addresses.CONSENT_PATH, forms_lead_away=True)
def consent_screen(visit: PageVisit) -> Response:
    """Ask for consent. A faulty request is not sent back by itself, or anyone could have Carrel redirect anywhere."""
    request = _request_of(visit)
    try:
        request.check()
    except CarrelError as error:
        way_back = request.answer_url(**oauth_fields(error))
        return _render(visit, "consent_refused.html", request, error.status, error=error, way_back=way_back)
    if case_id := visit.query.text("case"):
        workspace = reach_case(visit.store, visit.require_caller(), case_id)
        with workspace.open() as jail:
            folders = top_folders(jail)
        references = [f"{each['name']}:" for each in list_references(workspace) if each["available"]]
        return _render(
            visit,
            "consent_rights.html",
            request,
            case=get_case(workspace),
            folders=folders,
            references=references,
        )
    if visit.query.text("lone"):
        return _render(visit, "consent_rights.html", request, case=None)
    search = visit.query.line("q")
    cases = list_cases(visit.store, visit.user, visit.paging(_CASES_ON_A_PAGE), search)
    return _render(visit, "consent_cases.html", request, cases=cases, search=search)


@consent_screen.action("allow")
def allow(visit: PageVisit) -> Response:
    request = _request_of(visit)
    consent = Consent(
        case_id=visit.query.text("case") or None,
        read_only="read_only" in visit.form,
        read=_chosen_folders(visit, "read"),
        write=_chosen_folders(visit, "write"),
    )
    code = connect(visit.store, visit.user, request, consent)
    return visit.redirect(request.answer_url(code=code))


@consent_screen.action("deny")
def deny(visit: PageVisit) -> Response:
    return visit.redirect(_request_of(visit).answer_url(error="access_denied"))


def _request_of(visit: PageVisit) -> AuthorizationRequest:
    return read_request(visit.query.multi_items(), public_url_of(visit.request))


def _chosen_folders(visit: PageVisit, name: str) -> list[str]:
    folders = visit.form.paths(name)
    if typed := visit.form.line(f"other_{name}"):
        case = reach_case(visit.store, visit.require_caller(), visit.query.text("case"))
        folders += typed_folders(case, typed)
    return folders


def _render(
    visit: PageVisit, template: str, request: AuthorizationRequest, status: int = 200, **values: Any
) -> Response:
    return visit.render(
        template,
        status,
        client=request.client,
        destination=addresses.destination_of(request.redirect_uri),
        is_on_own_computer=addresses.is_on_own_computer(request.redirect_uri),
        **values,
    )


@screen("/connections")
def connections_screen(visit: PageVisit) -> Response:
    return visit.render(
        "connections.html",
        connections=list_connections(visit.store, visit.user, visit.paging(50)),
        mcp_url=public_url_of(visit.request) + addresses.MCP_PATH,
        session_url=session_url,
    )


@connections_screen.action("revoke")
def revoke(visit: PageVisit) -> Response:
    has_ended_now = end_connection(visit.store, visit.user, visit.form.text("id"))
    notice = "The connection no longer works." if has_ended_now else "That connection had already ended."
    return visit.redirect(visit.here(), notice)
