"""Reading the JSON that a source keeps in a column. Broken JSON gives `MISSING`, and never an error."""

import json
import re
from collections.abc import Sequence
from typing import Any

from carrel.legacy.source.values import bytes_of

MISSING: Any = object()
"""Stands for JSON that does not parse, and for a path that leads nowhere."""

_HALF_CHARACTER = re.compile(
    "[\ud800-\udc7f\udd00-\udfff]"
)  # the surrogates that `surrogateescape` does not make


def parse(value: Any) -> Any:
    """The JSON document in a column's value. It is None if the value is blank, and `MISSING` if it is broken."""
    if value is None or isinstance(value, dict | list):
        return value
    text = bytes_of(value).decode("utf-8-sig", "surrogateescape")
    try:
        document = json.loads(text, strict=False) if text.strip() else None
        if isinstance(document, str) and document.startswith("{"):  # encoded twice, as ORMs often do
            return json.loads(document, strict=False)
    except (ValueError, RecursionError):
        return MISSING
    return document


def at_path(document: Any, path: Sequence[str]) -> Any:
    """The value that a path of keys and list indexes leads to, or `MISSING`."""
    for key in path:
        if isinstance(document, dict):
            document = document.get(key, MISSING)
        elif isinstance(document, list) and key.isdecimal() and int(key) < len(document):
            document = document[int(key)]
        else:
            return MISSING
    if isinstance(document, str):  # JavaScript cuts emoji in half, and JSON can carry the half
        return _HALF_CHARACTER.sub("\ufffd", document)
    return document


def has_text(document: Any) -> bool:
    """Whether there is a string that is not blank anywhere in the document."""
    pending = [document]
    while pending:
        value = pending.pop()
        if isinstance(value, str) and value.strip():
            return True
        if isinstance(value, dict):
            pending.extend(value.values())
        elif isinstance(value, list):
            pending.extend(value)
    return False
