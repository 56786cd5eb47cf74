"""Declaring a screen, and the steps that every request to one goes through.

A screen is a function that renders a page, with a handler for each of the page's forms:

    @screen("/trash")
    def listing(visit): ...

    @listing.action("restore")
    def restore(visit): ...

A form posts to its screen's own URL, and names its action in the field `do`. So a form that is refused can be
shown again where it was, with what was typed. A post is checked for its origin, size, sign-in and form token,
in that order. Handlers run in a thread. Each action is also put into words in `action_names.py`.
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

from carrel.errors import CarrelError
from carrel.http.bodies import HeldBody, hang_up_of
from carrel.http.problems import as_error
from carrel.http.request_state import dispatcher_of
from carrel.tools.dispatched_call import Admitted
from carrel.tools.tool import ThreadPoolName
from carrel.web import guards
from carrel.web.case_or_session import names_workspace, reach
from carrel.web.human_text import size
from carrel.web.page_visit import PageVisit, PastLastPageError, parse_form, url
from carrel.web.sign_in_forms import held_form_page, hold_unless_signed_in
from carrel.workspaces.access import Workspace

log = logging.getLogger("carrel.web")

Handler = Callable[[PageVisit], Response]
H = TypeVar("H", bound=Callable[..., Response])
Audience = Literal["anyone", "users", "admins"]
FAILURES = (CarrelError, OSError, ClientDisconnect)
"""What may go wrong without being a fault of Carrel's."""
ROUTES: list[Route] = []
"""The routes of all screens that have been declared."""

_NOTICE_SECONDS = 60
_NOTICE_CHARS = 250


@dataclass(frozen=True)
class _Action:
    """The handler of one form."""

    handler: Callable[..., Response]
    needs_lock: Callable[[PageVisit], bool] = lambda visit: False
    prepare: Callable[[PageVisit], Any] | None = None


@dataclass
class Screen:
    """One page: the function that shows it, who may see it, and its forms."""

    route: str
    """The first of its routes."""
    show: Handler
    audience: Audience
    thread_pool: ThreadPoolName
    forms_lead_away: bool = False
    """Whether a form may be answered with a redirect to another site."""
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
        only_if: Callable[[PageVisit], bool] = lambda visit: True,
        prepare: Callable[[PageVisit], Any] | None = None,
    ) -> Callable[[H], H]:
        """Declare a form that queues for the workspace in its URL. `prepare` is as for `Dispatcher.change`."""

        def declare(handler: H) -> H:
            self.actions[name] = _Action(handler, only_if, prepare)
            return handler

        return declare

    async def respond(self, request: Request) -> Response:
        """Answer a request, with a page even if it fails."""
        visit = PageVisit(request)
        try:
            if request.method == "POST":
                guards.require_same_origin(request)
                async with _body_of_form(visit) as body:
                    response = await self._post(visit, body)
            else:
                response = await _run_handler(self.thread_pool, visit, self._get)
        except PastLastPageError as past:
            response = visit.redirect(visit.here(page=past.last_page))
        except Exception as failure:  # even a fault of ours gives a page, with the text that was typed
            error = as_error(failure)
            if not isinstance(failure, FAILURES):
                log.exception("A screen failed.")
            page = partial(visit.render, "error.html", error.status, error=error)
            response = await dispatcher_of(request).run("read", page)
        if self.forms_lead_away:
            response.headers["Content-Security-Policy"] = guards.content_security_policy(forms_lead_away=True)
        return finish(visit, response)

    def _get(self, visit: PageVisit) -> Response:
        if self.audience != "anyone" and visit.caller is None:
            here = visit.here()
            return visit.redirect(url("/sign-in", next=None if here == "/" else here))
        self._check_audience(visit)
        return self.show(visit)

    async def _post(self, visit: PageVisit, body: bytes) -> Response:
        dispatcher = dispatcher_of(visit.request)
        action = await dispatcher.run("write", partial(self._action_asked_for, visit, body))
        if isinstance(action, Response):
            return action
        try:
            if await dispatcher.run("write", partial(action.needs_lock, visit)):
                return await _run_change(visit, action)
            return await _run_handler("write", visit, action.handler)
        except FAILURES as failure:
            visit.failure = as_error(failure)
        if visit.caller is None and self.audience != "anyone":  # the sign-in ended while the form waited
            return await dispatcher.run("read", partial(held_form_page, visit, self.route))
        return await _run_handler(self.thread_pool, visit, self.show)

    def _action_asked_for(self, visit: PageVisit, body: bytes) -> _Action | Response:
        """The action that the form names, or else the page on which the visitor has to sign in first."""
        visit.form = parse_form(body)
        visit.identify()
        if self.audience != "anyone" and (held := hold_unless_signed_in(visit, self.route)):
            return held
        self._check_audience(visit)
        action = self.actions.get(visit.form.text("do"))
        if action is None:
            raise CarrelError("invalid_argument", "This page has no such form.", "Reload it, and try again.")
        return action

    def _check_audience(self, visit: PageVisit) -> None:
        if self.audience == "admins":
            visit.require_caller().require_admin()


async def _run_handler(thread_pool: ThreadPoolName, visit: PageVisit, handler: Handler) -> Response:
    request = visit.request
    return await dispatcher_of(request).call(
        thread_pool, partial(_admit, visit), lambda _: handler(visit), hang_up_of(request)
    )


async def _run_change(visit: PageVisit, action: _Action) -> Response:
    def reach_afresh() -> Workspace:
        visit.identify()
        return reach(visit)

    def work(_: Workspace, *prepared: Any) -> Response:
        return action.handler(visit, *prepared)

    request = visit.request
    prepare = action.prepare
    before_queueing = (lambda _: prepare(visit)) if prepare else None
    return await dispatcher_of(request).change(
        reach_afresh, work, hang_up_of(request), prepare=before_queueing
    )


def _admit(visit: PageVisit) -> Admitted:
    """Find whose share of the threads the request uses. Whoever was signed in a moment ago must still be."""
    was_signed_in = visit.caller is not None
    visit.identify()
    if was_signed_in:
        visit.require_caller()
    if visit.caller is not None and names_workspace(visit):
        return reach(visit)
    return visit.caller


def screen(
    *paths: str,
    audience: Audience = "users",
    thread_pool: ThreadPoolName = "read",
    forms_lead_away: bool = False,
) -> Callable[[Handler], Screen]:
    """Declare a screen. Its handlers run in a thread."""

    def declare(show: Handler) -> Screen:
        declared = Screen(paths[0], show, audience, thread_pool, forms_lead_away)
        add_routes(paths, declared.respond, "GET", "POST")
        return declared

    return declare


def add_routes(
    paths: tuple[str, ...], respond: Callable[[Request], Awaitable[Response]], *methods: str
) -> None:
    """Add routes to the page. Only what is no screen, such as an upload, calls this itself."""
    ROUTES.extend(Route(path, respond, methods=methods, include_in_schema=False) for path in paths)


def finish(visit: PageVisit, response: Response) -> Response:
    """Give a response its cookies and protective headers."""
    request = visit.request
    if visit.sign_in != request.cookies.get(guards.SIGN_IN_COOKIE, ""):
        seconds = visit.store.settings.sign_in_hours * 3600
        guards.set_cookie(request, response, guards.SIGN_IN_COOKIE, visit.sign_in, seconds)
    if visit.notice is not None:
        notice = quote(visit.notice[:_NOTICE_CHARS], safe="", errors="replace")
        guards.set_cookie(request, response, guards.NOTICE_COOKIE, notice, _NOTICE_SECONDS)
    if visit.failure and "retry_after" in visit.failure.extra:
        response.headers["Retry-After"] = str(visit.failure.extra["retry_after"])
    guards.add_security_headers(response)
    return response


@asynccontextmanager
async def _body_of_form(visit: PageVisit) -> AsyncIterator[bytes]:
    """The body of a form, within the same limit as JSON.

    It is read without a sign-in too, so that what was typed is not lost.
    """

    def user_id() -> str:
        visit.identify()
        return visit.caller.user.id if visit.caller else "nobody"

    async with AsyncExitStack() as stack:
        try:
            body = await stack.enter_async_context(HeldBody(visit.request, user_id))
        except CarrelError as error:
            raise _in_words_for_a_form(visit, error) from None
        yield body


def _in_words_for_a_form(visit: PageVisit, error: CarrelError) -> CarrelError:
    if error.code != "too_large":
        return error
    return CarrelError(
        "too_large",
        f"The form is larger than the limit of {size(visit.store.settings.max_json_bytes)}. Nothing was changed.",
        "Go back to get your text, and upload it as a file.",
    )
