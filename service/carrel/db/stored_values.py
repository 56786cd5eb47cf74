"""Makes and checks values before they go into the database: ids, titles and names, and free-form JSON."""

import json
import re
import secrets
from collections.abc import Mapping
from typing import Any

from carrel.clock import now_ms
from carrel.errors import CarrelError, bad_argument, quoted

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
MAX_LABEL_CHARS = 500
ID_PATTERN = "[a-z]+_[0-9]+_[0-9a-f]{12}"
"""A regular expression for what `new_id` makes."""


def new_id(prefix: str, ms: int | None = None) -> str:
    """A new id, such as `case_1766650000000_9f2c41d07a3e`. It holds the time `ms`, by default the present."""
    if ms is None:
        ms = now_ms()
    return f"{prefix}_{ms}_{secrets.token_hex(6)}"


def check_label(field: str, value: str | None, *, required: bool = False) -> None:
    """Refuse a title or name that is too long, or that PostgreSQL could not store."""
    if required and not (value or "").strip():
        raise bad_argument(field, "is blank.", f"Give `{field}` some text.", for_programs=True)
    if value and len(value) > MAX_LABEL_CHARS:
        raise bad_argument(
            field, f"has {len(value)} characters; the limit is {MAX_LABEL_CHARS}.", "Shorten it."
        )
    if value and _UNSTORABLE.search(value):
        raise bad_argument(field, "holds a NUL or a lone surrogate.", "Remove it.")


def edited_fields(
    submitted: Mapping[str, Any], seen: Mapping[str, Any], stored: Mapping[str, Any]
) -> dict[str, Any]:
    """The submitted fields that differ from what the caller had `seen`, as when their form was opened.

    If someone else has meanwhile stored another value in one of those, the whole update is refused.
    """
    edited = {name: value for name, value in submitted.items() if name not in seen or seen[name] != value}
    for name in edited.keys() & seen.keys():
        present = stored[name] or None
        if present not in (seen[name], edited[name]):
            raise CarrelError(
                "version_conflict",
                f"Someone else has changed `{name}` to {quoted(present or '')} meanwhile. Nothing was saved.",
                f"Change it again if it is still to be {quoted(edited[name] or '')}.",
                argument=name,
            )
    return edited


def to_json(field: str, value: Any) -> str:
    """A caller's value as JSON text. One that cannot be stored is refused, as a fault in the argument `field`."""
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
        text.encode()  # fails on a lone surrogate
    except (ValueError, TypeError):
        raise bad_argument(
            field,
            "holds a lone surrogate, or a value that JSON does not have.",
            "Send whole characters and finite numbers.",
        ) from None
    return text
