"""Cursor's JSON, read without trust: any field may be missing or of another type."""

import json
import re
from datetime import UTC, datetime
from typing import Any

from carrel.clock import rfc3339

Object = dict[str, Any]

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SURROGATE = re.compile("[\ud800-\udfff]")
_YEAR_10000_MS = 253_402_300_800_000


def parse(raw: object) -> Any:
    """The JSON in a TEXT or BLOB value, or None if there is none."""
    if not isinstance(raw, str | bytes):
        return None
    try:
        return json.loads(raw.removeprefix("\ufeff") if isinstance(raw, str) else raw)
    except UnicodeDecodeError as error:
        return parse(error.object.decode(errors="replace"))
    except (ValueError, RecursionError):
        return None


def dump(document: Any, like: object = "") -> str | bytes:
    """JSON as JavaScript writes it, and as a BLOB if `like` is one."""
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    encoded = text.encode(errors="backslashreplace")  # half an emoji goes back to its JSON escape
    return encoded if isinstance(like, bytes) else encoded.decode()


def as_object(value: object) -> Object:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def objects(value: object) -> list[Object]:
    return [item for item in as_list(value) if isinstance(item, dict)]


def as_text(value: object) -> str:
    """Text that UTF-8 can hold. JavaScript cuts strings in the middle of an emoji."""
    if not isinstance(value, str):
        return ""
    return value if value.isascii() else _SURROGATE.sub("\ufffd", value)


def first_text(source: Object, *fields: str) -> str:
    return next(filter(None, (as_text(source.get(field)) for field in fields)), "")


def as_id(value: object) -> str:
    return value if isinstance(value, str) and value.isprintable() else ""


def as_ms(value: object) -> int | None:
    """A time given as milliseconds, seconds or ISO 8601."""
    # Nearly all are milliseconds, and a list has thousands.
    if isinstance(value, int) and 10**10 <= value < _YEAR_10000_MS:
        return value
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return _iso_ms(str(value))
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < _YEAR_10000_MS:
        return None
    return int(value * 1000 if 1e9 <= value < 1e10 else value)


def _iso_ms(text: str) -> int | None:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)


def stamp(ms: int | None) -> str | None:
    return None if ms is None else rfc3339(ms)


def headline(text: str, limit: int = 80) -> str:
    """The start of a text on one line, to name a chat that has no name."""
    words = " ".join(text[: limit * 20].split())
    return words if len(words) <= limit else words[: limit - 1].rstrip() + "…"
