"""A session's or a Cursor chat's messages, prepared for the page.

A message's content is free-form JSON, so nothing about its shape is assumed. Text is rendered as Markdown,
and all else (thinking, tool calls, unknown data) is folded away under it.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from markupsafe import Markup

from carrel.cursor.markdown import message_markdown
from carrel.cursor.results import CursorMessage
from carrel.web import markdown
from carrel.web.case_or_session import CaseOrSession
from carrel.web.previews import render_in

_MOST_RENDERED_CHARS = 100_000
_MOST_LABEL_CHARS = 40
_MOST_NAME_CHARS = 200
_FOLDED_METADATA = ("thinking", "tool_calls", "code_blocks", "error")
_LABELS = {
    "code_blocks": "Code",
    "error": "Error",
    "thinking": "Thinking",
    "tool_result": "Tool result",
    "tool_use": "Tool call",
    "tool_calls": "Tool call",
}


class Aside(NamedTuple):
    """Something folded away under a message."""

    label: str
    text: str


class ShownMessage(NamedTuple):
    """One turn of a conversation."""

    role: str
    at: str | None
    model: str | None
    parts: list[Markup | Aside]


def turn_of(message: Mapping[str, Any], place: CaseOrSession | None = None) -> ShownMessage:
    """Prepare a session's message, or one that Cursor holds. Relative links in it lead into `place`."""
    metadata = message["metadata"]
    parts: list[Markup | Aside] = []
    if not _only_repeats_metadata(message):
        for block in _as_list(message["content"]):
            parts.extend(_parts_of_block(block, place))
    for kind in _FOLDED_METADATA:
        for value in _as_list(metadata.get(kind)):
            parts.append(_aside(kind, value))
    model = metadata.get("model")
    return ShownMessage(
        role=message["role"],
        at=message.get("created_at") or message.get("timestamp"),
        model=model if isinstance(model, str) else None,
        parts=parts,
    )


def _only_repeats_metadata(message: Mapping[str, Any]) -> bool:
    """Whether this is an imported Cursor message whose text only spells out its thinking and tool calls."""
    if not (message.get("external_id") or "").startswith("cursor:"):
        return False
    without_text = CursorMessage(id="", role="", timestamp=None, content="", metadata=message["metadata"])
    with suppress(AttributeError, LookupError, TypeError):  # anyone may post a message with such an id
        if "images" in message["metadata"] or "inferred" in message["metadata"]:
            return False
        return bool(message["content"] == message_markdown(without_text))
    return False


def _as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def _parts_of_block(block: Any, place: CaseOrSession | None) -> Iterator[Markup | Aside]:
    text = block.get("text") if isinstance(block, dict) else block
    if not isinstance(text, str):
        kind = block.get("type") if isinstance(block, dict) else None
        yield _aside(kind if isinstance(kind, str) else "data", block)
        return
    start = text[:_MOST_RENDERED_CHARS]
    yield render_in(place, start) if place else markdown.render(start)
    if rest := text[_MOST_RENDERED_CHARS:]:
        yield Aside("The rest of this message", rest)


def _aside(kind: str, value: Any) -> Aside:
    label = _LABELS.get(kind) or kind[:_MOST_LABEL_CHARS].replace("_", " ").capitalize() or "Data"
    if not isinstance(value, dict):
        return Aside(label, _as_text(value))
    name = value.get("name") or value.get("path")
    if isinstance(name, str):
        label += f": {name[:_MOST_NAME_CHARS]}"
    status = value.get("status")
    if isinstance(status, str) and status not in ("", "completed"):
        label += f" ({status[:_MOST_LABEL_CHARS]})"
    lines = []
    for key, field in value.items():
        if key not in ("type", "name") and field is not None:
            lines.append(f"{key}: {_as_text(field)}")
    return Aside(label, "\n".join(lines))


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
