"""The routes for links: URLs that download or upload one file without a token, as a browser must.

`create_link` makes one. The routes of `keyed_router` serve it, and go by the secret `key` in its query.
"""

from functools import partial
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field

from carrel.clock import rfc3339
from carrel.errors import CarrelError
from carrel.http import routing
from carrel.http.bodies import hang_up_of
from carrel.http.conditions import CONDITION_PARAMETERS
from carrel.http.downloads import file_response
from carrel.http.idempotency_header import KEY_PARAMETER, idempotency_key_of, mark_if_replayed
from carrel.http.json import Json
from carrel.http.problems import as_error, problem_response
from carrel.http.request_state import LINK_PATH, dispatcher_of, public_url_of, store_of
from carrel.http.routing import BINARY_CONTENT, Body, Handler, InWorkspace
from carrel.http.uploads import receive_file, upload_response
from carrel.results.changes import WriteResult
from carrel.results.files import Method, NewLink
from carrel.workspaces.access import Workspace
from carrel.workspaces.links import (
    DEFAULT_SECONDS,
    MAX_SECONDS,
    find_link,
    make_link,
    part_is_gone,
    reach_through,
)

_SECRET_URL_HEADERS = {"Cache-Control": "private, no-store", "Referrer-Policy": "no-referrer"}


class _KeyedRoute(routing.StrictRoute):
    """A route whose URL is a secret. No answer, not even a refusal, may be cached or pass the URL on."""

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def handle_privately(request: Request) -> Response:
            try:
                response = await handle(request)
            except (CarrelError, OSError) as failure:
                response = problem_response(as_error(failure))
            response.headers.update(_SECRET_URL_HEADERS)
            return response

        return handle_privately


router = routing.router("Links")
keyed_router = routing.open_router("Links", route_class=_KeyedRoute)

# In the query, which neither Carrel's log nor the bundled nginx's holds.
Key = Annotated[str, Query(description="The link's secret, as it is in the link's `url`.")]


class LinkRequest(Body):
    path: str = Field(
        description="One file, or for GET a file in a mail or a ZIP. For PUT it need not exist."
    )
    method: Method | None = Field("GET", description="A link for GET takes HEAD too.")
    expires_in: float | None = Field(
        None, gt=0, le=MAX_SECONDS, description=f"Seconds. Default: {DEFAULT_SECONDS}."
    )


@router.post("/workspaces/{workspace_id}/links", status_code=201, response_model=NewLink)
def create_link(request: Request, workspace: InWorkspace, body: LinkRequest) -> Response:
    """A URL that downloads or uploads one file with no header, for as long as this token could."""
    key, link = make_link(workspace, body.path, body.method or "GET", body.expires_in or DEFAULT_SECONDS)
    new_link = NewLink(
        url=f"{public_url_of(request)}{LINK_PATH}?key={key}",
        path=link.path,
        method=link.method,
        expires_at=rfc3339(link.expires_at),
    )
    return Json(new_link, 201)  # which can hold a name that is not UTF-8


@keyed_router.head(
    LINK_PATH, response_class=Response, summary="Get Linked File Headers", operation_id="head_linked_file"
)
@keyed_router.get(
    LINK_PATH,
    response_class=Response,
    responses={
        200: {"content": BINARY_CONTENT, "description": "The file's bytes"},
        206: {"content": BINARY_CONTENT, "description": "The range that was asked for"},
        304: {"description": "It still has the version in If-None-Match"},
    },
)
async def get_linked_file(request: Request, key: Key = "") -> Response:
    """Takes `Range`, `If-Range`, `If-Match`, `If-Unmodified-Since` and `If-None-Match`."""
    store = store_of(request)
    dispatcher = dispatcher_of(request)
    link = await dispatcher.run("read", partial(find_link, store, key))
    reach = partial(reach_through, store, link, "GET")

    def respond(workspace: Workspace) -> Response:
        try:
            return file_response(request, workspace, link.path)
        except CarrelError as error:
            if error.code not in ("not_found", "is_directory", "not_a_directory"):
                raise
            reach()  # which refuses in its own words, if the whole file has just gone
            raise part_is_gone() from None

    return await dispatcher.call("read", reach, respond, hang_up_of(request))


@keyed_router.put(
    LINK_PATH,
    openapi_extra={
        "requestBody": {"content": BINARY_CONTENT},
        "parameters": [KEY_PARAMETER, *CONDITION_PARAMETERS],
    },
    responses={
        200: {"model": WriteResult, "description": "Replaced"},
        201: {"model": WriteResult, "description": "Created"},
    },
)
async def put_linked_file(request: Request, key: Key = "") -> Response:
    """Store the body, whole or not at all. Takes `If-Match`, `If-Unmodified-Since` and `If-None-Match: *`."""
    request_key = idempotency_key_of(request)
    if request_key:  # a link acts as its maker, but its holder's keys must not meet the maker's
        request_key.key += f"\n{key}"
    store = store_of(request)
    link = await dispatcher_of(request).run("read", partial(find_link, store, key))
    result = await receive_file(request, partial(reach_through, store, link, "PUT"), link.path)
    return mark_if_replayed(upload_response(result), request_key)
