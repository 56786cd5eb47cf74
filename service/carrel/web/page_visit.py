"""One request to the web page, as a screen sees it: its query, its form, its visitor, and the ways to answer."""

import os
import re
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from carrel.accounts.sign_in import signed_in
from carrel.accounts.tokens import Caller, unauthorized
from carrel.accounts.users import User
from carrel.db.paged_lists import Item, Page, Paging
from carrel.errors import CarrelError
from carrel.http.request_state import store_of
from carrel.text.encodings import replace_surrogates
from carrel.web import guards, human_text
from carrel.web.jinja_setup import templates

_MOST_FIELDS = 20_000
_MOST_DIGITS = 9
_MOST_DIGITS_OF_A_CHANGE = 17


class Fields(ImmutableMultiDict[str, str]):
    """The fields of a query or a form. A missing one reads as empty."""

    def text(self, name: str) -> str:
        return self.get(name, "")

    def line(self, name: str) -> str:
        """The text without the spaces round it."""
        return self.text(name).strip()

    def number(self, name: str) -> int:
        """A count from 1. Whatever else is there counts as 1."""
        return max(self.id(name), 1)

    def change_id(self, name: str) -> int:
        """A change's id, which is long once a backup has been restored. Whatever else is there counts as 0."""
        return self.id(name, _MOST_DIGITS_OF_A_CHANGE)

    def id(self, name: str, most_digits: int = _MOST_DIGITS) -> int:
        """A whole number. Whatever else is there counts as 0."""
        digits = self.text(name)
        return int(digits) if digits.isdecimal() and len(digits) <= most_digits else 0

    def paths(self, name: str) -> list[str]:
        """The paths in fields that a template has encoded with the filter `packed`."""
        return [unquote(value, errors="surrogateescape") for value in self.getlist(name)]

    def labels(self, *names: str) -> tuple[dict[str, str | None], dict[str, str | None]]:
        """What was typed in fields made by the macro `tracked`, and what they held when the form was opened."""
        seen = {name: unquote(self[f"was_{name}"]) or None for name in names if f"was_{name}" in self}
        typed = {name: self.line(name) or None for name in names}
        for name, was in seen.items():
            if self.text(name) == re.sub("[\r\n]", "", was or ""):  # a field drops line breaks
                typed[name] = was
        return typed, seen


def parse_form(body: bytes) -> Fields:
    try:
        return Fields(parse_qsl(body.decode(), True, errors="strict", max_num_fields=_MOST_FIELDS))
    except ValueError:
        raise CarrelError(
            "invalid_argument", "The form is not UTF-8, or has too many fields.", "Send it from the page."
        ) from None


def url(path: str, /, **query: object) -> str:
    """A URL with a query. Values that are None or empty are left out, and a name that is not UTF-8 keeps its bytes."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    encoded = urlencode(given, doseq=True, safe="/", errors="surrogateescape", quote_via=quote)
    return f"{path}?{encoded}" if encoded else path


class PastLastPageError(Exception):
    """The URL asks for a page after the end of a list, as it does once that page's last item is deleted."""

    def __init__(self, last_page: int) -> None:
        self.last_page = last_page


class _PagingWithinList(Paging):
    """Paging that raises `PastLastPageError`, so that the visitor is led to the last page."""

    def of(self, items: list[Item], total: int) -> Page[Item]:
        page = super().of(items, total)
        if self.page > human_text.last_page(page):
            raise PastLastPageError(human_text.last_page(page))
        return page


class PageVisit:
    """One request. Screens and templates call it `visit`."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.store = store_of(request)
        query = os.fsdecode(request.scope["query_string"])
        self.query = Fields(parse_qsl(query, True, errors="surrogateescape"))
        self.form = Fields()
        self.sign_in = request.cookies.get(guards.SIGN_IN_COOKIE, "")
        self.caller: Caller | None = None
        self.failure: CarrelError | None = None
        """Why the form was refused, while its screen is shown again."""
        self.notice: str | None = None
        """What the next screen is to say. Empty once it has been said."""

    def identify(self) -> None:
        """Look the sign-in up afresh. `caller` is None if there is none, or it has ended."""
        try:
            self.caller = signed_in(self.store, self.sign_in) if self.sign_in else None
        except CarrelError as error:
            if error.code != "unauthorized":
                raise
            self.caller = None

    def require_caller(self) -> Caller:
        if self.caller is None:
            raise unauthorized("Your sign-in has ended.")
        return self.caller

    @property
    def user(self) -> User:
        return self.require_caller().user

    @property
    def address(self) -> str:
        """The visitor's IP address."""
        return self.request.client.host if self.request.client else ""

    @property
    def form_token(self) -> str:
        return guards.form_token(self.sign_in)

    @property
    def path(self) -> str:
        """The file or folder that the screen is about."""
        return self.query.text("path") or "."

    @property
    def as_of(self) -> int | None:
        """The latest change when the form was shown, if it says. See `history/whereabouts.py`."""
        return self.form.change_id("as_of") if self.form.text("as_of") else None

    def paging(self, size: int) -> Paging:
        """The page of a list that the query asks for."""
        if self.request.method == "GET":
            return _PagingWithinList(self.query.number("page"), size)
        return Paging(self.query.number("page"), size)  # a redirect would lose a refused form

    def here(self, **changes: object) -> str:
        """This screen's URL, with some of its query changed."""
        return url(quote(self.request.scope["path"], errors="replace"), **{**self.query, **changes})

    def has_shown(self, stamp: str) -> bool:
        """Whether this is a page that refreshes itself, and whose `data-polled` is this stamp already."""
        return self.request.headers.get("carrel-refresh") == stamp

    def take_notice(self) -> str:
        """What the last form left to be said. A page that refreshes itself leaves it for the next."""
        if guards.NOTICE_COOKIE not in self.request.cookies or "carrel-refresh" in self.request.headers:
            return ""
        self.notice = ""
        return unquote(self.request.cookies[guards.NOTICE_COOKIE])

    def render(self, template: str, status: int = 200, /, **values: Any) -> Response:
        """Answer with a template. A screen that is shown again after a refusal has that refusal's status."""
        if self.failure and status == 200:
            status = self.failure.status
        page = templates().get_template(template).render(visit=self, url=url, **values)
        return HTMLResponse(replace_surrogates(page), status)

    def redirect(self, target: str, notice: str | None = None) -> Response:
        """Lead on to another screen, which then shows the notice."""
        self.notice = notice
        return RedirectResponse(target, 303)
