"""Downloading a case or a lone session as an export, and the screen that imports one."""

from starlette.requests import Request
from starlette.responses import Response

from carrel.accounts.tokens import Caller
from carrel.http.exports import export_response, receive_export
from carrel.http.problems import as_error
from carrel.web import guards
from carrel.web.case_or_session import case_url, place_of, session_url, workspace_routes
from carrel.web.page_visit import PageVisit
from carrel.web.screen import FAILURES, add_routes, finish, screen


@screen(*workspace_routes("/export"), thread_pool="search")
def export(visit: PageVisit) -> Response:
    return export_response(place_of(visit).workspace)


@screen("/import")
def import_screen(visit: PageVisit) -> Response:
    return visit.render("import.html")


async def upload(request: Request) -> Response:
    """Import the body. The answer is the piece of the page that says how it went."""
    visit = PageVisit(request)

    def caller_afresh() -> Caller:
        visit.identify()
        return visit.require_caller()

    try:
        guards.require_own_script(request, visit.sign_in)
        imported = await receive_export(request, caller_afresh)
    except FAILURES as failure:
        error = as_error(failure)
        return finish(visit, visit.render("parts/imported.html", error.status, error=error))
    address = case_url(imported["id"]) if "title" in imported else session_url(imported["id"])
    return finish(visit, visit.render("parts/imported.html", error=None, imported=imported, address=address))


add_routes(("/import/upload",), upload, "PUT")
