"""Reading and writing the JSON that Cursor stores.

Cursor's formats are not documented, so any field may be missing or of another type. Each `as_…` function takes
any value and returns the type that it names, or an empty value. None of them raises.
"""

import json
import re
from datetime import UTC, datetime
from typing import Any

import webencodings

from carrel.clock import rfc3339

Object = dict[str, Any]

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SURROGATE = re.compile("[\ud800-\udfff]")
# A number in this range is a time in seconds, from 2001 on. Any other is one in milliseconds.
_SECONDS_FROM = 10**9
_SECONDS_BELOW = 10**10
_YEAR_10000_MS = 253_402_300_800_000
_HEADLINE_READ_FACTOR = 20  # a headline is made from this many times its length, since spaces collapse


def decode_text(data: bytes) -> str:
    """Bytes as text: UTF-8, unless a byte order mark says UTF-16. A stray byte becomes U+FFFD."""
    text: str
    text, _ = webencodings.decode(data, webencodings.UTF8)
    return text


def parse_json(raw: object) -> Any:
    """The JSON in a file's bytes or in a TEXT or BLOB value, or None if there is none."""
    if isinstance(raw, bytes):
        text = decode_text(raw)
    elif isinstance(raw, str):
        text = raw.removeprefix("\ufeff")
    else:
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def dump_json(document: Any, like: object = "") -> str | bytes:
    """A document as JavaScript writes it. The result is bytes, for a BLOB, if `like` is bytes."""
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    encoded = text.encode(errors="backslashreplace")  # half an emoji goes back to its JSON escape
    return encoded if isinstance(like, bytes) else encoded.decode()


def as_object(value: object) -> Object:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def objects(value: object) -> list[Object]:
    """The objects in a list, without its other items."""
    return [item for item in as_list(value) if isinstance(item, dict)]


def inner_values(value: object) -> list[Any]:
    """The values of an object or the items of a list. Anything else has none."""
    return list(value.values()) if isinstance(value, dict) else as_list(value)


def as_text(value: object) -> str:
    """A string that UTF-8 can hold. JavaScript cuts strings inside an emoji, and such a half becomes U+FFFD."""
    if not isinstance(value, str):
        return ""
    return value if value.isascii() else _SURROGATE.sub("\ufffd", value)


def first_text(source: Object, *fields: str) -> str:
    """The text of the first of these fields that has any."""
    for field in fields:
        if text := as_text(source.get(field)):
            return text
    return ""


def as_id(value: object) -> str:
    """A string that can serve as an id, which means that it is printable."""
    return value if isinstance(value, str) and value.isprintable() else ""


def as_ms(value: object) -> int | None:
    """A time in milliseconds since 1970, from one given in milliseconds, in seconds or in ISO 8601."""
    # The commonest case comes first, because a list has thousands of times.
    if isinstance(value, int) and _SECONDS_BELOW <= value < _YEAR_10000_MS:
        return value
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return _iso_to_ms(str(value))
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    if not 0 < value < _YEAR_10000_MS:
        return None
    if _SECONDS_FROM <= value < _SECONDS_BELOW:
        return int(value * 1000)
    return int(value)


def _iso_to_ms(text: str) -> int | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def format_time(ms: int | None) -> str | None:
    """A time in RFC 3339, or None if it is not known."""
    return None if ms is None else rfc3339(ms)


def headline(text: str, limit: int = 80) -> str:
    """The start of a text on one line of at most `limit` characters, such as the title of an unnamed chat."""
    line = " ".join(text[: limit * _HEADLINE_READ_FACTOR].split())
    if len(line) <= limit:
        return line
    return line[: limit - 1].rstrip() + "…"
