"""How a `/v1` route is declared. Its dependencies hand it objects that are already allowed."""

from collections.abc import Callable, Coroutine
from functools import cached_property, partial
from inspect import iscoroutinefunction
from operator import attrgetter
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict
from starlette.types import Receive, Scope, Send

from carrel.accounts.tokens import Caller, authenticate
from carrel.accounts.users import User
from carrel.db.paging import Paging
from carrel.errors import bad_argument
from carrel.http.bodies import HeldBody, hang_up_of
from carrel.http.json import parse_json
from carrel.http.state import bearer_token, lanes_of, store_of
from carrel.store import Store
from carrel.tools.tool import Lane
from carrel.waiting import claim_thread
from carrel.workspaces.access import Workspace, reach_case, reach_session, reach_workspace

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
BINARY_CONTENT = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
MAX_PAGE_SIZE = 1000
PageNumber = Annotated[int, Query(ge=1, le=10**9)]
PageSize = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)]

_RESTRAINTS = ("dry_run", "read_only", "read", "write", "expires_in", "checkpoint_id", "message_id")
"""To pass over `?dry_run=true` would do more than was asked. Any other stray query parameter is ignored."""


class Body(BaseModel):
    """A JSON body. An unknown field is an error."""

    model_config = ConfigDict(extra="forbid")


class _Parsed(Request):
    """A request whose body has been read as JSON, whatever type it declared: `curl -d` says it is a form."""

    def __init__(self, request: Request, value: Any) -> None:
        headers = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        super().__init__(
            {**request.scope, "headers": [*headers, (b"content-type", b"application/json")]}, request.receive
        )
        self._value = value

    async def body(self) -> bytes:
        return b"{}"  # FastAPI asks for `json` only if there is a body

    async def json(self) -> Any:
        return self._value


class _OpenRoute(APIRoute):
    @cached_property
    def _kept_empty(self) -> set[bytes]:
        required = (each for each in self.dependant.query_params if each.field_info.is_required())
        return {f"{each.alias}=".encode() for each in required}

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        """An empty query argument means its default, so a route is shown one only if it has none."""
        pairs = scope["query_string"].split(b"&")
        given = (pair for pair in pairs if pair.partition(b"=")[2] or pair in self._kept_empty)
        scope["query_string"] = b"&".join(given)
        await super().handle(scope, receive, send)


class _Route(_OpenRoute):
    @cached_property
    def _restraints(self) -> list[str]:
        body = self.body_field.field_info.annotation if self.body_field else None
        fields = {name for model in get_args(body) or [body] for name in getattr(model, "model_fields", ())}
        return [name for name in _RESTRAINTS if name in fields]

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def in_turn(request: Request) -> Response:
            if iscoroutinefunction(self.endpoint):  # it asks for its own turns
                return await handle(request)
            lane: Lane = "read" if request.method in ("GET", "HEAD") else "write"
            return await lanes_of(request).attempt(lane, partial(handle, request), hang_up_of(request))

        async def within_limits(request: Request) -> Response:
            bearer_token(request)
            if self.body_field is None:
                return await in_turn(request)
            for name in self._restraints:
                if name in request.query_params:
                    raise bad_argument(name, "is in the query string.", "Send it in the JSON body.")
            async with HeldBody(request, lambda: caller_of(request).user.id) as body:
                value = await lanes_of(request).run(
                    "read", partial(parse_json, body, store_of(request).settings)
                )
                return await in_turn(_Parsed(request, value))

        return within_limits


def router(tag: str, prefix: str = "", route_class: type[APIRoute] = _Route) -> APIRouter:
    return open_router(tag, f"/v1{prefix}", route_class)


def open_router(tag: str, prefix: str = "", route_class: type[APIRoute] = _OpenRoute) -> APIRouter:
    """For routes that ask for no token up front."""
    return APIRouter(
        prefix=prefix, tags=[tag], route_class=route_class, generate_unique_id_function=attrgetter("name")
    )


def mount(app: FastAPI, *routers: APIRouter) -> None:
    """`include_router` would build every route a second time, which doubles the start-up's work."""
    for each in routers:
        app.router.routes += each.routes


def needs_admin(dependant: Dependant) -> bool:
    """Whether a route takes `AnAdmin`, itself or through another dependency."""
    return dependant.call is _admin or any(map(needs_admin, dependant.dependencies))


async def _store(request: Request) -> Store:
    return store_of(request)


def caller_of(request: Request) -> Caller:
    caller = authenticate(store_of(request), bearer_token(request))
    claim_thread(caller.user.id)
    return caller


def _user(request: Request) -> User:
    return caller_of(request).require_user()


def _admin(request: Request) -> User:
    return caller_of(request).require_admin()


def _case(request: Request, case_id: str) -> Workspace:
    return reach_case(store_of(request), bearer_token(request), case_id)


def _session(request: Request, session_id: str) -> Workspace:
    return reach_session(store_of(request), bearer_token(request), session_id)


def _workspace(request: Request, workspace_id: str) -> Workspace:
    return reach_workspace(store_of(request), bearer_token(request), workspace_id)


async def _paging(page: PageNumber = 1, page_size: PageSize = Paging.page_size) -> Paging:
    return Paging(page, page_size)


TheStore = Annotated[Store, Depends(_store)]
AnyCaller = Annotated[Caller, Depends(caller_of)]
AUser = Annotated[User, Depends(_user)]
AnAdmin = Annotated[User, Depends(_admin)]
InCase = Annotated[Workspace, Depends(_case)]
InSession = Annotated[Workspace, Depends(_session)]
InWorkspace = Annotated[Workspace, Depends(_workspace)]
Paged = Annotated[Paging, Depends(_paging)]
