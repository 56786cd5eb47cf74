"""Values on their way into the database: ids, names and free-form JSON."""

import json
import re
import secrets
from collections.abc import Mapping
from typing import Any

from carrel.clock import now_ms
from carrel.errors import CarrelError, bad_argument, quoted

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


def changed_from(seen: Mapping[str, Any], fields: Mapping[str, Any], row: Any) -> dict[str, Any]:
    """The fields that a form changed from what it had `seen`. One that someone else changed too is refused."""
    changed = {name: value for name, value in fields.items() if name not in seen or seen[name] != value}
    for name in changed.keys() & seen.keys():
        if (now := getattr(row, name) or None) not in (seen[name], changed[name]):
            raise CarrelError(
                "version_conflict",
                f"Someone else has changed `{name}` to {quoted(now or '')} meanwhile. Nothing was saved.",
                f"Change it again if it is still to be {quoted(changed[name] or '')}.",
                argument=name,
            )
    return changed


def to_json(field: str, value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, allow_nan=False).encode().decode()
    except (ValueError, TypeError):
        raise bad_argument(
            field,
            "holds a lone surrogate, or a value that JSON does not have.",
            "Send whole characters and finite numbers.",
        ) from None
