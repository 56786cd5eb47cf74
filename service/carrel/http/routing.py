"""What a `/v1` route is declared with: its router, the base class of its body, and the types of its parameters.

    router = routing.router("Cases", "/cases")

    @router.patch("/{case_id}")
    def update_case(workspace: InCase, body: CaseChange) -> Case: ...

A parameter's type checks access before the route runs, and hands it something that is already allowed. The types are
at the end of this module:

- `AnyCaller`, `AUser` and `AnAdmin` give whoever the token belongs to.
- `InCase`, `InSession` and `InWorkspace` give the workspace that the URL names.
- `CaseQueue`, `SessionQueue` and `WorkspaceQueue` give a `ChangeQueue`, for an `async` route that needs the lock.

A route that is a plain function is run in a thread. Any route refuses input that it does not declare.
"""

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
from carrel.http.idempotency_header import (
    KEY_PARAMETER,
    first_answer,
    idempotency_key_of,
    mark_if_replayed,
    with_key,
)
from carrel.http.json import parse_json
from carrel.http.request_state import bearer_token, dispatcher_of, store_of
from carrel.store import Store
from carrel.tools.dispatched_call import Admitted, DispatchedCall
from carrel.tools.dispatcher import Reach
from carrel.tools.tool import ThreadPoolName
from carrel.workspaces.access import Workspace, reach_case, reach_session, reach_workspace

T = TypeVar("T")
A = TypeVar("A", bound=Admitted)

Handler = Callable[[Request], Coroutine[Any, Any, Response]]
BINARY_CONTENT = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
TAR = "application/x-tar"
TAR_CONTENT = {TAR: {"schema": {"type": "string", "format": "binary"}}}
MAX_PAGE_SIZE = 1000
PageNumber = Annotated[int, Query(ge=1, le=10**9)]
PageSize = Annotated[int, Query(ge=1, le=MAX_PAGE_SIZE)]


class Body(BaseModel):
    """A JSON body. An unknown field is an error."""

    model_config = ConfigDict(extra="forbid")

    def given_fields(self) -> dict[str, Any]:
        """The fields that the caller sent, also those sent as null."""
        return {name: getattr(self, name) for name in self.model_fields_set}


def example_of_change(**fields: Any) -> ConfigDict:
    """The settings of a PATCH's body. Without an example, Swagger UI sends every field, and so empties them."""
    return ConfigDict(json_schema_extra={"examples": [fields]})


class _ParsedRequest(Request):
    """A request whose body has been read as JSON, whatever type it declared: `curl -d` says it is a form."""

    def __init__(self, request: Request, value: Any) -> None:
        headers = [(name, text) for name, text in request.scope["headers"] if name != b"content-type"]
        headers.append((b"content-type", b"application/json"))
        super().__init__({**request.scope, "headers": headers}, request.receive)
        self._value = value

    async def body(self) -> bytes:
        return b"{}"  # FastAPI asks for `json` only if there is a body

    async def json(self) -> Any:
        return self._value


class StrictRoute(APIRoute):
    """A route that refuses what FastAPI would ignore: an unknown query parameter, and a change's body or condition."""

    @cached_property
    def _query_names(self) -> list[str]:
        return _query_names(self.dependant)

    def _declares(self, parameter: dict[str, Any]) -> bool:
        return parameter in (self.openapi_extra or {}).get("parameters", ())

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def handle_strictly(request: Request) -> Response:
            if request.method != "OPTIONS":  # a preflight has the query of the request that it asks about
                await self._refuse_unexpected_input(request)
            return await handle(request)

        return handle_strictly

    async def _refuse_unexpected_input(self, request: Request) -> None:
        takes_json = self.body_field is not None
        unexpected_input.refuse_unknown_query(request, self._query_names, takes_json=takes_json)
        if request.method in ("GET", "HEAD"):
            return
        if not all(map(self._declares, CONDITION_PARAMETERS)):
            unexpected_input.refuse_conditions(request)
        if not takes_json and "requestBody" not in (self.openapi_extra or {}):
            await unexpected_input.refuse_body(request, self._query_names)


def _query_names(dependant: Dependant) -> list[str]:
    """The query parameters of a route and of all its dependencies."""
    names = [parameter.alias for parameter in dependant.query_params]
    for dependency in dependant.dependencies:
        names += _query_names(dependency)
    return names


class _TokenRoute(StrictRoute):
    """An ordinary `/v1` route: it needs a token, and its JSON body is read within the limits.

    A plain function is run in a thread pool, within its caller's shares. A coroutine uses the dispatcher itself.
    """

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self._runs_in_thread = not iscoroutinefunction(endpoint)
        super().__init__(path, _in_thread(endpoint) if self._runs_in_thread else endpoint, **options)

    @cached_property
    def _empty_optional_pairs(self) -> set[bytes]:
        """`name` and `name=`, for each optional query parameter."""
        parameters = self.dependant.query_params
        required = {parameter.alias for parameter in parameters if parameter.field_info.is_required()}
        optional = set(self._query_names) - required
        return {f"{name}{ending}".encode() for name in optional for ending in ("", "=")}

    async def handle(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Drop the optional query parameters that are empty, so that they get their defaults."""
        pairs = scope["query_string"].split(b"&")
        given = (pair for pair in pairs if pair not in self._empty_optional_pairs)
        scope["query_string"] = b"&".join(given)
        await super().handle(scope, receive, send)

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def handle_as_call(request: Request) -> Response:
            if not self._runs_in_thread:
                return await handle(request)
            thread_pool: ThreadPoolName = "read" if request.method in ("GET", "HEAD") else "write"
            with dispatcher_of(request).new_call(thread_pool, hang_up_of(request)):
                return await handle(request)

        async def read_and_handle(request: Request) -> Response:
            bearer_token(request)  # a request without one is refused before its body is read
            key = idempotency_key_of(request) if self._declares(KEY_PARAMETER) else None
            if self.body_field is None:
                return mark_if_replayed(await handle_as_call(request), key)

            def parse() -> Any:
                if key:
                    key.cover(body)
                return parse_json(body, store_of(request).settings)

            async with HeldBody(request, lambda: caller_of(request).user.id) as body:
                value = await dispatcher_of(request).run("read", parse)
                return mark_if_replayed(await handle_as_call(_ParsedRequest(request, value)), key)

        return read_and_handle


def _in_thread(endpoint: Callable[..., T]) -> Callable[..., Coroutine[Any, Any, T]]:
    """Wrap a plain route function as a coroutine that runs it in the thread pool of the current call."""

    @wraps(endpoint)
    async def run(**values: Any) -> T:
        call = queues.current.get()
        assert isinstance(call, DispatchedCall)
        return await call.in_thread(partial(endpoint, **values))

    return run


def router(tag: str, prefix: str = "", route_class: type[APIRoute] = _TokenRoute) -> APIRouter:
    """A router for routes under `/v1` that need a token. `tag` is their heading in the OpenAPI document."""
    return open_router(tag, f"/v1{prefix}", route_class)


def open_router(tag: str, prefix: str = "", route_class: type[APIRoute] = APIRoute) -> APIRouter:
    """A router for routes that ask for no token up front."""
    return APIRouter(
        prefix=prefix, tags=[tag], route_class=route_class, generate_unique_id_function=attrgetter("name")
    )


def mount(app: FastAPI, *routers: APIRouter) -> None:
    """Add routers to an application. `include_router` would build each route again, doubling the start-up's work."""
    for added in routers:
        app.router.routes += added.routes


def needs_admin(dependant: Dependant) -> bool:
    """Whether a route takes `AnAdmin`, itself or through another dependency."""
    return dependant.call is _admin or any(map(needs_admin, dependant.dependencies))


async def _store(request: Request) -> Store:
    return store_of(request)


def caller_of(request: Request) -> Caller:
    """Check the request's token, and return whose it is. Call this in a thread."""
    return authenticate(store_of(request), bearer_token(request))


async def _admit(request: Request, reach: Callable[[], A]) -> A:
    """Run a check of access in a thread. For a plain route this also takes the caller's shares of the threads."""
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
class ChangeQueue:
    """An `async` route's way to run work on the workspace that it changes. Access is checked again before each."""

    request: Request
    reach: Reach

    async def change(self, work: Callable[..., T], *, prepare: Callable[[Workspace], Any] | None = None) -> T:
        """Run `work(workspace)` in its turn, holding the workspace's lock. `Dispatcher.change` explains `prepare`."""
        return await dispatcher_of(self.request).change(
            self.reach, work, hang_up_of(self.request), prepare=prepare
        )

    async def change_once(
        self, work: Callable[..., T], *, prepare: Callable[[Workspace], Any] | None = None
    ) -> T:
        """As `change`, honouring `Idempotency-Key`: a repeat gets the first answer, and is not even prepared.

        `work` must return what its `Workspace.change` returns, since that is the answer that is stored.
        """
        key = idempotency_key_of(self.request)
        if key:
            answer: T = await self.call(partial(first_answer, key))
            if key.is_replayed:
                return answer
        return await ChangeQueue(self.request, with_key(self.reach, key)).change(work, prepare=prepare)

    async def call(self, work: Callable[[Workspace], T]) -> T:
        """Run work that needs no lock, and so does not wait behind changes."""
        return await dispatcher_of(self.request).call("write", self.reach, work, hang_up_of(self.request))


async def _queue(request: Request, reach: Reach) -> ChangeQueue:
    await _admit(request, reach)  # so that a stranger is refused before the arguments are looked at
    return ChangeQueue(request, reach)


async def _case_queue(request: Request, case_id: str) -> ChangeQueue:
    return await _queue(request, _reach(request, reach_case, case_id))


async def _session_queue(request: Request, session_id: str) -> ChangeQueue:
    return await _queue(request, _reach(request, reach_session, session_id))


async def _workspace_queue(request: Request, workspace_id: str) -> ChangeQueue:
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
CaseQueue = Annotated[ChangeQueue, Depends(_case_queue)]
SessionQueue = Annotated[ChangeQueue, Depends(_session_queue)]
WorkspaceQueue = Annotated[ChangeQueue, Depends(_workspace_queue)]
Paged = Annotated[Paging, Depends(_paging)]
