"""The web page's routes that give no HTML: downloads, pictures, uploads and the stream of changes."""

import posixpath
from contextlib import suppress
from dataclasses import replace
from functools import partial

from starlette.requests import Request
from starlette.responses import Response

from carrel.errors import CarrelError
from carrel.history.whereabouts import has_changed, latest_change
from carrel.http.bodies import hang_up_of
from carrel.http.downloads import (
    INERT_HEADERS,
    InlineType,
    archive_response,
    content_disposition,
    file_response,
)
from carrel.http.events import event_response
from carrel.http.json import Json
from carrel.http.problems import CODE_HEADER, as_error
from carrel.http.request_state import dispatcher_of
from carrel.http.uploads import receive_file
from carrel.jail import WithinFileError
from carrel.jail.names import usable_name
from carrel.operations.write_target import write_target
from carrel.web import guards, human_text
from carrel.web.case_or_session import place_of, reach, workspace_routes
from carrel.web.page_visit import PageVisit
from carrel.web.previews import PDF, SVG, media_type_of
from carrel.web.screen import FAILURES, add_routes, finish, screen
from carrel.workspaces.access import Workspace
from carrel.workspaces.take_out import as_document
from carrel.workspaces.transfers import put_folder


@screen(*workspace_routes("/download"))
def download(visit: PageVisit) -> Response:
    """A file's bytes, or a folder as a zip."""
    workspace = reach(visit)
    if not visit.query.text("version"):
        with suppress(WithinFileError), workspace.open() as jail, jail.locate(visit.path) as location:
            if location.kind == "directory":
                return archive_response(workspace, visit.path)
    return _bytes_response(visit, workspace)


@screen(*workspace_routes("/as-document"))
def download_as_document(visit: PageVisit) -> Response:
    """A note as a Word file or a PDF. If that cannot show all of the note, a page says so first."""
    place = place_of(visit)
    suffix = ".pdf" if visit.query.text("format") == "pdf" else ".docx"
    made = as_document(place.workspace, visit.path, suffix)
    name = posixpath.splitext(human_text.name_of(visit.path))[0] + suffix
    if made.warnings and "anyway" not in visit.query:
        return visit.render("as_document.html", place=place, name=name, warnings=made.warnings)
    headers = {**INERT_HEADERS, "Content-Disposition": content_disposition(name)}
    return Response(made.data, headers=headers, media_type="application/octet-stream")


def _bytes_response(
    visit: PageVisit, workspace: Workspace, inline_type: InlineType | None = None
) -> Response:
    """A file or a part of one, as it is now or in the version that the query names."""
    version = visit.query.text("version")
    return file_response(
        visit.request, workspace, visit.path, version, inline_type=inline_type, follow_references=False
    )


@screen(*workspace_routes("/view"))
def view(visit: PageVisit) -> Response:
    """An image or a PDF, for the page to show. Anything else is a download."""
    media_type: str | None = None

    def note_media_type(head: bytes, name: str) -> str | None:
        """The response does not always tell the type: a 304 has none, yet needs the same headers."""
        nonlocal media_type
        media_type = media_type_of(head, name)
        return media_type

    response = _bytes_response(visit, reach(visit), note_media_type)
    if media_type == SVG:  # in an `img` it can neither run nor load anything; opened by itself, it downloads
        response.headers["Content-Disposition"] = content_disposition(human_text.name_of(visit.path))
    if media_type == PDF:  # browsers refuse to start their PDF viewer in a sandbox
        response.headers["Content-Security-Policy"] = "default-src 'none'; frame-ancestors 'self'"
    return response


@screen(*workspace_routes("/upload-target"))
def upload_target(visit: PageVisit) -> Response:
    """The version that an upload would replace, if any, and whether that is newer than the change `as_of`."""
    workspace = reach(visit)
    latest = latest_change(workspace)
    with (
        workspace.open() as jail,
        write_target(jail.verbatim(), None, _upload_path(visit)) as (location, old),
    ):
        version = old.version if old else None
        as_of = visit.query.change_id("as_of")
        is_newer = "as_of" in visit.query and has_changed(workspace, location.path, as_of)
    return Json({"version": version, "is_newer": is_newer, "as_of": latest})


def _upload_path(visit: PageVisit) -> str:
    name = visit.query.text("name")
    return f"{visit.path}/{name}" if name else visit.path


async def upload(request: Request) -> Response:
    """Store the body at `path`, or at `name` within it. A `name` that ends in a slash makes an empty folder."""
    visit = PageVisit(request)
    name = visit.query.text("name")
    try:
        response: Response = Json(await _receive(visit, name))
    except FAILURES as failure:
        error = as_error(failure)
        response = _refusal(error, _usable_spelling(name) if error.code == "invalid_path" else None)
    return finish(visit, response)


async def _receive(visit: PageVisit, name: str) -> object:
    request = visit.request
    guards.require_own_script(request, visit.sign_in)
    if "\\" in name:  # part of a name where it comes from, and a separator here
        raise CarrelError("invalid_path", "A name cannot hold a backslash.", "Rename it.")
    path = _upload_path(visit)
    reach_workspace = partial(_reach_afresh, visit)
    if name.endswith("/"):
        make_folder = partial(put_folder, path=path)
        return await dispatcher_of(request).change(reach_workspace, make_folder, hang_up_of(request))
    return await receive_file(request, reach_workspace, path)


def _usable_spelling(path: str) -> str | None:
    """A spelling of a refused path that would be taken, for the page to offer."""
    names = [usable_name(name) if name else "" for name in path.split("/")]
    usable = "/".join(names)
    return None if usable == path else usable


async def events(request: Request) -> Response:
    """The workspace's changes as server-sent events, by which an open page stays current."""
    visit = PageVisit(request)
    try:
        response = await event_response(request, partial(_reach_afresh, visit))
    except FAILURES as failure:
        response = _refusal(as_error(failure))
    return finish(visit, response)


def _reach_afresh(visit: PageVisit) -> Workspace:
    """Check access again, since a sign-in or a membership may end during a stream."""
    visit.identify()
    return replace(reach(visit), session_id=None)  # as `CaseOrSession` has it


def _refusal(error: CarrelError, usable: str | None = None) -> Response:
    worded = {
        "code": error.code,
        "detail": human_text.detail(error),
        "hint": human_text.hint(error),
        "usable": usable,
    }
    return Json(worded, error.status, {CODE_HEADER: error.code})


add_routes(workspace_routes("/upload"), upload, "PUT")
add_routes(workspace_routes("/events"), events, "GET")
