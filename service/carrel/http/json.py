"""Writes JSON answers, and parses JSON bodies within the limits on their depth and their number of values.

orjson does most of the work. The standard library takes large bodies, and whatever holds a lone surrogate.
"""

import json
from contextlib import suppress
from typing import Any, NoReturn

import orjson
from starlette.responses import JSONResponse

from carrel.errors import CarrelError
from carrel.settings import Settings

_MOST_FOR_ORJSON = 1 << 20  # it reserves many times a body's size


class Json(JSONResponse):
    """A JSON response that can hold a file name that is not UTF-8."""

    def render(self, content: Any) -> bytes:
        return dump_json(content)


def dump_json(content: Any) -> bytes:
    """A value as compact JSON."""
    try:
        return orjson.dumps(content)
    except TypeError:  # a file name that is not UTF-8: its escapes come back to us unharmed
        return json.dumps(content, separators=(",", ":")).encode()


def parse_json(body: bytes, settings: Settings) -> Any:
    """Parse a request's body. An empty one is an empty object. A BOM and UTF-16, as PowerShell sends, are read too."""
    if not body or body.isspace():
        return {}
    try:
        encoding = json.detect_encoding(body)
        if encoding != "utf-8":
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
    """Refuse a body with too many values before it is parsed, since a small value then takes thirty times its bytes."""
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    if unescaped.count(b'"') > 4 * limit:  # a name and a value have two quotes each
        raise _too_many_values(limit)
    outside_strings = b"".join(unescaped.split(b'"')[::2])
    value_count = sum(outside_strings.count(mark) for mark in (b",", b"[", b"{"))
    if value_count > limit:
        raise _too_many_values(limit)


def _too_many_values(limit: int) -> CarrelError:
    return CarrelError(
        "too_large", f"The JSON holds more than {limit} values.", "Send it in parts, or store it as a file."
    )


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def _check_depth(value: Any, settings: Settings) -> None:
    """Refuse a value that nests too deep. It goes down one level of containers at a time, without recursion."""
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(settings.max_json_depth):
        next_level = []
        for container in level:
            children = container.values() if isinstance(container, dict) else container
            next_level += [child for child in children if isinstance(child, dict | list)]
        level = next_level
    if level:
        raise _too_deep(settings)


def _too_deep(settings: Settings) -> CarrelError:
    return CarrelError(
        "too_large", f"The JSON nests more than {settings.max_json_depth} deep.", "Flatten it."
    )
