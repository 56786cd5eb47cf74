"""Messages, as they are shown. Their content is free-form JSON, so nothing about its shape is assumed."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from markupsafe import Markup

from carrel.cursor.markdown import body
from carrel.cursor.results import CursorMessage
from carrel.web import markdown
from carrel.web.previews import render_in
from carrel.web.workspace_page import ShownWorkspace

_MOST_RENDERED_CHARS = 100_000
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


class Turn(NamedTuple):
    role: str
    at: str | None
    model: str | None
    parts: list[Markup | Aside]


def turn_of(message: Mapping[str, Any], place: ShownWorkspace | None = None) -> Turn:
    """A session's message, or one that Cursor holds."""
    metadata, content = message["metadata"], message["content"]
    blocks = [] if _only_repeats_metadata(message) else _each(content)
    parts = [part for block in blocks for part in _parts(block, place)]
    for kind in ("thinking", "tool_calls", "code_blocks", "error"):
        parts += [_aside(kind, value) for value in _each(metadata.get(kind))]
    model = metadata.get("model")
    at = message.get("created_at") or message.get("timestamp")
    return Turn(message["role"], at, model if isinstance(model, str) else None, parts)


def _only_repeats_metadata(message: Mapping[str, Any]) -> bool:
    """An import gives a Cursor message that has no text its thinking and tool calls as text."""
    if not (message.get("external_id") or "").startswith("cursor:"):
        return False
    bare = CursorMessage(id="", role="", timestamp=None, content="", metadata=message["metadata"])
    with suppress(AttributeError, LookupError, TypeError):  # anyone may post a message with such an id
        return not {"images", "inferred"} & set(bare["metadata"]) and message["content"] == body(bare)
    return False


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _parts(block: Any, place: ShownWorkspace | None) -> Iterator[Markup | Aside]:
    text = block.get("text") if isinstance(block, dict) else block
    if not isinstance(text, str):
        kind = block.get("type") if isinstance(block, dict) else None
        yield _aside(kind if isinstance(kind, str) else "data", block)
        return
    start, rest = text[:_MOST_RENDERED_CHARS], text[_MOST_RENDERED_CHARS:]
    yield render_in(place, start) if place else markdown.render(start)
    if rest:
        yield Aside("The rest of this message", rest)


def _aside(kind: str, value: Any) -> Aside:
    label = _LABELS.get(kind) or kind[:40].replace("_", " ").capitalize() or "Data"
    if not isinstance(value, dict):
        return Aside(label, _spelled(value))
    if isinstance(name := value.get("name") or value.get("path"), str):
        label += f": {name[:200]}"
    status = value.get("status")
    if isinstance(status, str) and status not in ("", "completed"):
        label += f" ({status[:40]})"
    fields = {key: each for key, each in value.items() if key not in ("type", "name") and each is not None}
    return Aside(label, "\n".join(f"{key}: {_spelled(each)}" for key, each in fields.items()))


def _spelled(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
