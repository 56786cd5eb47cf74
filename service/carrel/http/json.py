"""JSON in and out. orjson does the work; the standard library takes what holds a lone surrogate."""

import json
from contextlib import suppress
from typing import Any, NoReturn

import orjson
from starlette.responses import JSONResponse

from carrel.errors import CarrelError
from carrel.settings import Settings

_MOST_FOR_ORJSON = 1 << 20  # it reserves many times a body's size


class Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return dump_json(content)


def dump_json(content: Any) -> bytes:
    try:
        return orjson.dumps(content)
    except TypeError:  # a file name that is not UTF-8: its escapes come back to us unharmed
        return json.dumps(content, separators=(",", ":")).encode()


def parse_json(body: bytes, settings: Settings) -> Any:
    """An empty body is an empty object. A BOM and UTF-16, as PowerShell sends them, are read too."""
    if not body or body.isspace():
        return {}
    try:
        if (encoding := json.detect_encoding(body)) != "utf-8":
            body = body.decode(encoding).encode()
        if len(body) > settings.max_json_values:
            _check_count(body, settings.max_json_values)
        value = _loads(body)
    except RecursionError:
        raise _too_deep(settings) from None
    except ValueError as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else str(error)[:200]
        raise CarrelError(
            "invalid_argument", f"The body is not JSON: {cause}.", "Send one JSON object."
        ) from None
    if body.count(b"[") + body.count(b"{") > settings.max_json_depth:
        _check_depth(value, settings)
    return value


def _loads(body: bytes) -> Any:
    if len(body) < _MOST_FOR_ORJSON:
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(body)
    return json.loads(body, parse_constant=_no_constant)


def _check_count(body: bytes, limit: int) -> None:
    """Parsed, a small value takes thirty times its bytes. So they are counted first, outside the strings."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    too_many_strings = unescaped.count(b'"') > 4 * limit  # a name and a value have two quotes each
    if too_many_strings or sum(map(b"".join(unescaped.split(b'"')[::2]).count, (b",", b"[", b"{"))) > limit:
        raise CarrelError(
            "too_large",
            f"The JSON holds more than {limit} values.",
            "Send it in parts, or store it as a file.",
        )


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def _check_depth(value: Any, settings: Settings) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(settings.max_json_depth):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
    if level:
        raise _too_deep(settings)


def _too_deep(settings: Settings) -> CarrelError:
    return CarrelError(
        "too_large", f"The JSON nests more than {settings.max_json_depth} deep.", "Flatten it."
    )
