"""Values on their way into the database: ids, names and free-form JSON."""

import json
import re
import secrets
from typing import Any

from carrel.clock import now_ms
from carrel.errors import bad_argument

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
MAX_LABEL_CHARS = 500


def new_id(prefix: str, ms: int | None = None) -> str:
    return f"{prefix}_{now_ms() if ms is None else ms}_{secrets.token_hex(6)}"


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


def to_json(field: str, value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False).encode().decode()
    except (ValueError, TypeError):
        raise bad_argument(
            field,
            "holds a lone surrogate, or a value that JSON does not have.",
            "Send whole characters and finite numbers.",
        ) from None
