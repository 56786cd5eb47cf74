"""Refuses the parts of a request that its route would ignore: a query parameter, a conditional header or a body.

What is ignored may be a typo, or a guard such as `dry_run`, without which a change must not go ahead.
"""

from collections.abc import Collection
from contextlib import aclosing

from starlette.requests import Request

from carrel.errors import CarrelError, bad_argument, quoted
from carrel.http.bodies import declared_length, pieces_of
from carrel.http.request_state import header

_HINT_FOR_CONDITION = {
    b"if-match": "A tool takes the version as `expected_version` in its arguments.",
    b"if-unmodified-since": "A tool takes the file's version as `expected_version` in its arguments.",
    b"if-none-match": '`write_file` takes `mode: "create"` in its arguments.',
}
_EMPTY_BODIES = (b"", b"{}", b"null")
_LONGEST_EMPTY_BODY = 64


def refuse_unknown_query(request: Request, known: Collection[str] = (), *, takes_json: bool) -> None:
    """Refuse a query parameter that is not among the `known` ones."""
    if not request.scope["query_string"]:
        return
    for name in request.query_params:
        if name not in known:
            hint = f"The query takes: {', '.join(known)}." if known else "This route takes no query."
            if takes_json:
                hint += " Other arguments go in the JSON body."
            raise CarrelError(
                "invalid_argument",
                f"{quoted(name, 80)} is not a query parameter of this route. Nothing was changed.",
                hint,
                argument=name[:80],
            )


def refuse_conditions(request: Request) -> None:
    """Refuse a conditional header, on a change that would not check it."""
    for name, _ in request.scope["headers"]:
        if name in _HINT_FOR_CONDITION:
            raise bad_argument(
                name.decode().title(),
                "guards only a PUT or DELETE of a file, and not this route. Nothing was changed.",
                f"Leave it out. {_HINT_FOR_CONDITION[name]}",
            )


async def refuse_body(request: Request, known: Collection[str]) -> None:
    """Refuse a body, on a route that takes none. Some HTTP libraries always send one, so an empty one passes."""
    if not (declared_length(request) or header(request, b"transfer-encoding")):
        return
    body = b""
    async with aclosing(pieces_of(request)) as pieces:
        async for piece in pieces:
            body += piece
            if len(body) > _LONGEST_EMPTY_BODY or not piece:
                break
    if len(body) > _LONGEST_EMPTY_BODY or body.strip() not in _EMPTY_BODIES:
        hint = f"Its arguments go in the query: {', '.join(known)}." if known else "It has no arguments."
        raise CarrelError("invalid_argument", "This route takes no body. Nothing was changed.", hint)
