"""What is not a page: downloads, pictures, uploads and the stream of changes."""

from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from carrel.errors import CarrelError
from carrel.http.downloads import archive_response, disposition, file_response
from carrel.http.events import event_response
from carrel.http.json import Json
from carrel.http.problems import CODE_HEADER, as_error
from carrel.http.uploads import receive_file
from carrel.web import guards, wording
from carrel.web.place import in_places, reach
from carrel.web.previews import PDF, SVG, media_type_of
from carrel.web.screen import FAILURES, add_routes, finish, screen
from carrel.web.visit import Visit
from carrel.workspaces.access import Workspace


@screen(*in_places("/download"))
def download(visit: Visit) -> Response:
    """A file's bytes, or a folder as a zip."""
    workspace = reach(visit)
    with workspace.open() as jail, jail.locate(visit.path) as location:
        if location.kind != "directory":
            return file_response(visit.request, workspace, location)
    return archive_response(workspace, visit.path)


@screen(*in_places("/view"))
def view(visit: Visit) -> Response:
    """An image or a PDF, for the page to show. Anything else is a download."""
    workspace = reach(visit)
    with workspace.open() as jail, jail.locate(visit.path) as location:
        media_type = media_type_of(location)
        response = file_response(visit.request, workspace, location, inline_as=media_type)
    if media_type == SVG:  # in an `img` it can neither run nor load anything; opened by itself, it downloads
        response.headers["Content-Disposition"] = disposition(location.name)
    if media_type == PDF:  # browsers refuse to start their PDF viewer in a sandbox
        response.headers["Content-Security-Policy"] = "default-src 'none'; frame-ancestors 'self'"
    return response


async def upload(request: Request) -> Response:
    visit = Visit(request)
    try:
        guards.require_same_origin(request)
        if not guards.is_form_token(request.headers.get("carrel-form-token", ""), visit.sign_in):
            raise CarrelError("unauthorized", "This page's sign-in has ended.", "Reload the page.")
        response: Response = Json(await receive_file(request, partial(_reach_afresh, visit), visit.path))
    except FAILURES as failure:
        response = _refusal(as_error(failure))
    return finish(visit, response)


async def events(request: Request) -> Response:
    visit = Visit(request)
    try:
        response = await event_response(request, partial(_reach_afresh, visit))
    except FAILURES as failure:
        response = _refusal(as_error(failure))
    return finish(visit, response)


def _reach_afresh(visit: Visit) -> Workspace:
    """A sign-in or a membership may end during a stream."""
    visit.identify()
    return reach(visit)


def _refusal(error: CarrelError) -> Response:
    worded = {"code": error.code, "detail": wording.detail(error), "hint": wording.hint(error)}
    return Json(worded, error.status, {CODE_HEADER: error.code})


add_routes(in_places("/upload"), upload, "PUT")
add_routes(in_places("/events"), events, "GET")
