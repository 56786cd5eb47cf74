"""The way of every request: origin, body, sign-in, form token, and then the screen, in a thread.

A screen's forms post to its own URL, and name an action in the field `do`. So a form that is
refused can be shown again where it was, with what was typed.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, TypeVar
from urllib.parse import quote

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from carrel.accounts import sign_in
from carrel.errors import CarrelError
from carrel.http.bodies import HeldBody, hang_up_of
from carrel.http.problems import as_error
from carrel.http.request_state import dispatcher_of
from carrel.tools.dispatched_call import Admitted
from carrel.tools.tool import Lane
from carrel.web import guards
from carrel.web.human_text import size
from carrel.web.page_request import PageRequest, parse_form, url
from carrel.web.workspace_page import names_workspace, reach
from carrel.workspaces.access import Workspace

log = logging.getLogger("carrel.web")

Handler = Callable[[PageRequest], Response]
H = TypeVar("H", bound=Callable[..., Response])
Audience = Literal["anyone", "users", "admins"]
FAILURES = (CarrelError, OSError, ClientDisconnect)
ROUTES: list[Route] = []

_NOTICE_SECONDS, _NOTICE_CHARS = 60, 250
_PASSWORDS = {"current_password": "The current password, again", "password": "The new password, again"}


@dataclass(frozen=True)
class _Action:
    handler: Callable[..., Response]
    queues: Callable[[PageRequest], bool] = lambda visit: False
    prepare: Callable[[PageRequest], Any] | None = None


@dataclass
class Screen:
    show: Handler
    audience: Audience
    lane: Lane
    actions: dict[str, _Action] = field(default_factory=dict)

    def action(self, name: str) -> Callable[[Handler], Handler]:
        """Declare a form that needs no workspace's lock."""

        def declare(handler: Handler) -> Handler:
            self.actions[name] = _Action(handler)
            return handler

        return declare

    def change(
        self,
        name: str,
        *,
        only_if: Callable[[PageRequest], bool] = lambda visit: True,
        prepare: Callable[[PageRequest], Any] | None = None,
    ) -> Callable[[H], H]:
        """Declare a form that queues for the workspace in its URL. `prepare` is as for `Dispatcher.change`."""

        def declare(handler: H) -> H:
            self.actions[name] = _Action(handler, only_if, prepare)
            return handler

        return declare

    async def respond(self, request: Request) -> Response:
        visit = PageRequest(request)
        try:
            if request.method == "POST":
                guards.require_same_origin(request)
                async with _form_of(visit) as body:
                    response = await self._post(visit, body)
            else:
                response = await _call(self.lane, visit, self._get)
        except Exception as failure:  # even a fault of ours gives a page, with the text that was typed
            error = as_error(failure)
            if not isinstance(failure, FAILURES):
                log.exception("A screen failed.")
            page = partial(visit.render, "error.html", error.status, error=error)
            response = await dispatcher_of(request).run("read", page)
        return finish(visit, response)

    def _get(self, visit: PageRequest) -> Response:
        if self.audience != "anyone" and visit.caller is None:
            return visit.redirect(url("/sign-in", next=visit.here().removesuffix("/")))
        self._check_audience(visit)
        return self.show(visit)

    async def _post(self, visit: PageRequest, body: bytes) -> Response:
        dispatcher = dispatcher_of(visit.request)
        action = await dispatcher.run("write", partial(self._action_asked_for, visit, body))
        if isinstance(action, Response):
            return action
        try:
            if await dispatcher.run("write", partial(action.queues, visit)):
                return await _change(visit, action)
            return await _call("write", visit, action.handler)
        except FAILURES as failure:
            visit.failure = as_error(failure)
        if visit.caller is None and self.audience != "anyone":  # the sign-in ended while the form waited
            return await dispatcher.run("read", partial(_held_form, visit))
        return await _call(self.lane, visit, self.show)

    def _action_asked_for(self, visit: PageRequest, body: bytes) -> _Action | Response:
        """A response if the visitor has to sign in first."""
        visit.form = parse_form(body)
        visit.identify()
        if self.audience != "anyone" and (held := _hold(visit)):
            return held
        self._check_audience(visit)
        action = self.actions.get(visit.form.text("do"))
        if action is None:
            raise CarrelError("invalid_argument", "This page has no such form.", "Reload it, and try again.")
        return action

    def _check_audience(self, visit: PageRequest) -> None:
        if self.audience == "admins":
            visit.require_caller().require_admin()


async def _call(lane: Lane, visit: PageRequest, handler: Handler) -> Response:
    request = visit.request
    return await dispatcher_of(request).call(
        lane, partial(_admit, visit), lambda _: handler(visit), hang_up_of(request)
    )


async def _change(visit: PageRequest, action: _Action) -> Response:
    def reach_afresh() -> Workspace:
        visit.identify()
        return reach(visit)

    def work(_: Workspace, *prepared: Any) -> Response:
        return action.handler(visit, *prepared)

    prepare, request = action.prepare, visit.request
    before_queueing = (lambda _: prepare(visit)) if prepare else None
    return await dispatcher_of(request).change(
        reach_afresh, work, hang_up_of(request), prepare=before_queueing
    )


def _admit(visit: PageRequest) -> Admitted:
    """Whose visit it is. Whoever was signed in a moment ago must still be."""
    was_signed_in = visit.caller is not None
    visit.identify()
    if was_signed_in:
        visit.require_caller()
    if visit.caller is not None and names_workspace(visit):
        return reach(visit)
    return visit.caller


def screen(*paths: str, audience: Audience = "users", lane: Lane = "read") -> Callable[[Handler], Screen]:
    """Declare a screen. Its handlers run in a thread."""

    def declare(show: Handler) -> Screen:
        declared = Screen(show, audience, lane)
        add_routes(paths, declared.respond, "GET", "POST")
        return declared

    return declare


def add_routes(
    paths: tuple[str, ...], respond: Callable[[Request], Awaitable[Response]], *methods: str
) -> None:
    ROUTES.extend(Route(path, respond, methods=methods, include_in_schema=False) for path in paths)


def finish(visit: PageRequest, response: Response) -> Response:
    request = visit.request
    if visit.sign_in != request.cookies.get(guards.SIGN_IN_COOKIE, ""):
        seconds = visit.store.settings.sign_in_hours * 3600
        guards.set_cookie(request, response, guards.SIGN_IN_COOKIE, visit.sign_in, seconds)
    if visit.notice is not None:
        notice = quote(visit.notice[:_NOTICE_CHARS], safe="", errors="replace")
        guards.set_cookie(request, response, guards.NOTICE_COOKIE, notice, _NOTICE_SECONDS)
    if visit.failure and "retry_after" in visit.failure.extra:
        response.headers["Retry-After"] = str(visit.failure.extra["retry_after"])
    guards.protect(response)
    return response


def sign_in_from_form(visit: PageRequest) -> None:
    form, store = visit.form, visit.store
    if token := form.line("sign_in_token"):
        fresh = sign_in.sign_in_with_token(store, token, visit.address)
    else:
        name, password = form.line("sign_in_name"), form.text("sign_in_password")
        fresh = sign_in.sign_in_with_password(store, name, password, visit.address)
    replace_sign_in(visit, fresh)


def replace_sign_in(visit: PageRequest, fresh: str) -> None:
    if visit.sign_in:
        sign_in.sign_out(visit.store, visit.sign_in)
    visit.sign_in = fresh
    visit.identify()


def _hold(visit: PageRequest) -> Response | None:
    """A form whose sign-in has ended is not dropped. It comes back inside a form that signs in and sends it.

    No password is put into a page, so those are asked for again, and the form waits until they are there.
    """
    form = visit.form
    if "sign_in_name" in form:
        try:
            sign_in_from_form(visit)
        except CarrelError as error:
            visit.failure = error
        is_signed = visit.failure is None
    else:
        is_signed = visit.caller is not None and guards.is_form_token(form.text("form_token"), visit.sign_in)
    if is_signed and all(map(form.text, form.getlist("retyped"))):
        return None
    return _held_form(visit)


def _held_form(visit: PageRequest) -> Response:
    form = visit.form
    retyped = [name for name in _PASSWORDS if form.text(name) or name in form.getlist("retyped")]
    held = [
        (name, value)
        for name, value in form.multi_items()
        if not name.startswith("sign_in_") and name not in (*retyped, "retyped", "form_token")
    ]
    status = visit.failure.status if visit.failure else 403
    return visit.render("held.html", status, held=held, retyped={name: _PASSWORDS[name] for name in retyped})


@asynccontextmanager
async def _form_of(visit: PageRequest) -> AsyncIterator[bytes]:
    """A form has the same limit as JSON. It is read without a sign-in too, so that what was typed is not lost."""

    def whose() -> str:
        visit.identify()
        return visit.caller.user.id if visit.caller else "nobody"

    async with AsyncExitStack() as stack:
        try:
            body = await stack.enter_async_context(HeldBody(visit.request, whose))
        except CarrelError as error:
            raise _in_words_for_a_form(visit, error) from None
        yield body


def _in_words_for_a_form(visit: PageRequest, error: CarrelError) -> CarrelError:
    if error.code != "too_large":
        return error
    return CarrelError(
        "too_large",
        f"The form is larger than the limit of {size(visit.store.settings.max_json_bytes)}. Nothing was changed.",
        "Go back to get your text, and upload it as a file.",
    )
