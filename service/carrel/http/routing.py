"""How a `/v1` route is declared. Its dependencies hand it objects that are already allowed."""

from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import cached_property, partial, wraps
from inspect import iscoroutinefunction
from operator import attrgetter
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, FastAPI, Query, Request, Response
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict
from starlette.types import Receive, Scope, Send

from carrel import queues
from carrel.accounts.tokens import Caller, authenticate
from carrel.accounts.users import User
from carrel.db.paged_lists import Paging
from carrel.http import unexpected_input
from carrel.http.bodies import HeldBody, hang_up_of
from carrel.http.conditions import CONDITION_PARAMETERS
from carrel.http.idempotency_header import KEY_PARAMETER, first_answer, key_of, marked, with_key
from carrel.http.json import parse_json
from carrel.http.request_state import bearer_token, dispatcher_of, store_of
from carrel.store import Store
from carrel.tools.dispatched_call import Admitted, DispatchedCall
from carrel.tools.dispatcher import Reach
from carrel.tools.tool import Lane
from carrel.workspaces.access import Workspace, reach_case, reach_session, reach_workspace

T = TypeVar("T")
A = TypeVar("A", bound=Admitted)

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
BINARY_CONTENT = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
MAX_PAGE_SIZE = 1000
PageNumber = Annotated[int, Query(ge=1, le=10**9)]
PageSize = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)]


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


class StrictRoute(APIRoute):
    """Refuses what it would otherwise pass over: an unknown query parameter, and a change's body or condition."""

    @cached_property
    def _query_names(self) -> list[str]:
        return _query_names(self.dependant)

    def _declares(self, parameter: dict[str, Any]) -> bool:
        return parameter in (self.openapi_extra or {}).get("parameters", ())

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def strictly(request: Request) -> Response:
            if request.method != "OPTIONS":  # a preflight has the query of the request that it asks about
                await self._refuse_strays(request)
            return await handle(request)

        return strictly

    async def _refuse_strays(self, request: Request) -> None:
        takes_json = self.body_field is not None
        unexpected_input.refuse_unknown_query(request, self._query_names, takes_json=takes_json)
        if request.method in ("GET", "HEAD"):
            return
        if not all(map(self._declares, CONDITION_PARAMETERS)):
            unexpected_input.refuse_conditions(request)
        if not takes_json and "requestBody" not in (self.openapi_extra or {}):
            await unexpected_input.refuse_body(request, self._query_names)


def _query_names(dependant: Dependant) -> list[str]:
    names = [each.alias for each in dependant.query_params]
    for dependency in dependant.dependencies:
        names += _query_names(dependency)
    return names


class _Route(StrictRoute):
    """A plain function runs in its lane's threads, within its caller's shares. A coroutine asks for its own turns."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self._is_plain = not iscoroutinefunction(endpoint)
        super().__init__(path, _in_thread(endpoint) if self._is_plain else endpoint, **options)

    @cached_property
    def _empty_defaults(self) -> set[bytes]:
        required = {each.alias for each in self.dependant.query_params if each.field_info.is_required()}
        optional = set(self._query_names) - required
        return {f"{name}{ending}".encode() for name in optional for ending in ("", "=")}

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        """An empty query argument means its default, so a route is shown one only if it has none."""
        pairs = scope["query_string"].split(b"&")
        given = (pair for pair in pairs if pair not in self._empty_defaults)
        scope["query_string"] = b"&".join(given)
        await super().handle(scope, receive, send)

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def in_turn(request: Request) -> Response:
            if not self._is_plain:
                return await handle(request)
            lane: Lane = "read" if request.method in ("GET", "HEAD") else "write"
            with dispatcher_of(request).new_call(lane, hang_up_of(request)):
                return await handle(request)

        async def within_limits(request: Request) -> Response:
            bearer_token(request)
            key = key_of(request) if self._declares(KEY_PARAMETER) else None
            if self.body_field is None:
                return marked(await in_turn(request), key)

            def parse() -> Any:
                if key:
                    key.cover(body)
                return parse_json(body, store_of(request).settings)

            async with HeldBody(request, lambda: caller_of(request).user.id) as body:
                value = await dispatcher_of(request).run("read", parse)
                return marked(await in_turn(_Parsed(request, value)), key)

        return within_limits


def _in_thread(endpoint: Callable[..., T]) -> Callable[..., Coroutine[Any, Any, T]]:
    @wraps(endpoint)
    async def run(**values: Any) -> T:
        call = queues.current.get()
        assert isinstance(call, DispatchedCall)
        return await call.in_thread(partial(endpoint, **values))

    return run


def router(tag: str, prefix: str = "", route_class: type[APIRoute] = _Route) -> APIRouter:
    return open_router(tag, f"/v1{prefix}", route_class)


def open_router(tag: str, prefix: str = "", route_class: type[APIRoute] = APIRoute) -> APIRouter:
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
    return authenticate(store_of(request), bearer_token(request))


async def _admit(request: Request, reach: Callable[[], A]) -> A:
    call = queues.current.get()
    if isinstance(call, DispatchedCall):
        return await call.admit(reach)
    return await dispatcher_of(request).run("read", reach)


async def _caller(request: Request) -> Caller:
    return await _admit(request, partial(caller_of, request))


async def _user(request: Request) -> User:
    return (await _caller(request)).require_user()


async def _admin(request: Request) -> User:
    return (await _caller(request)).require_admin()


async def _case(request: Request, case_id: str) -> Workspace:
    return await _admit(request, _reach(request, reach_case, case_id))


async def _session(request: Request, session_id: str) -> Workspace:
    return await _admit(request, _reach(request, reach_session, session_id))


async def _workspace(request: Request, workspace_id: str) -> Workspace:
    return await _admit(request, _reach(request, reach_workspace, workspace_id))


def _reach(request: Request, find: Callable[[Store, str, str], Workspace], subject_id: str) -> Reach:
    return partial(find, store_of(request), bearer_token(request), subject_id)


@dataclass(frozen=True)
class Queue:
    """A route's way to the workspace that it changes. Its caller had access when the request came."""

    request: Request
    reach: Reach

    async def change(self, work: Callable[..., T], *, prepare: Callable[[Workspace], Any] | None = None) -> T:
        """As `Dispatcher.change`."""
        return await dispatcher_of(self.request).change(
            self.reach, work, hang_up_of(self.request), prepare=prepare
        )

    async def change_once(
        self, work: Callable[..., T], *, prepare: Callable[[Workspace], Any] | None = None
    ) -> T:
        """`change`, for work that returns its `Workspace.change`'s answer. A repeat is not prepared again."""
        key = key_of(self.request)
        if key:
            answer: T = await self.call(partial(first_answer, key))
            if key.is_replayed:
                return answer
        return await Queue(self.request, with_key(self.reach, key)).change(work, prepare=prepare)

    async def call(self, work: Callable[[Workspace], T]) -> T:
        """For what needs no lock, and so does not wait behind changes."""
        return await dispatcher_of(self.request).call("write", self.reach, work, hang_up_of(self.request))


async def _queue(request: Request, reach: Reach) -> Queue:
    await _admit(request, reach)  # so that a stranger is refused before the arguments are looked at
    return Queue(request, reach)


async def _case_queue(request: Request, case_id: str) -> Queue:
    return await _queue(request, _reach(request, reach_case, case_id))


async def _session_queue(request: Request, session_id: str) -> Queue:
    return await _queue(request, _reach(request, reach_session, session_id))


async def _workspace_queue(request: Request, workspace_id: str) -> Queue:
    return await _queue(request, _reach(request, reach_workspace, workspace_id))


async def _paging(page: PageNumber = 1, page_size: PageSize = Paging.page_size) -> Paging:
    return Paging(page, page_size)


TheStore = Annotated[Store, Depends(_store)]
AnyCaller = Annotated[Caller, Depends(_caller)]
AUser = Annotated[User, Depends(_user)]
AnAdmin = Annotated[User, Depends(_admin)]
InCase = Annotated[Workspace, Depends(_case)]
InSession = Annotated[Workspace, Depends(_session)]
InWorkspace = Annotated[Workspace, Depends(_workspace)]
CaseQueue = Annotated[Queue, Depends(_case_queue)]
SessionQueue = Annotated[Queue, Depends(_session_queue)]
WorkspaceQueue = Annotated[Queue, Depends(_workspace_queue)]
Paged = Annotated[Paging, Depends(_paging)]
