"""Turning one of the editor's stored messages, which Cursor calls a bubble, into a `CursorMessage`.

Start at `message_from_bubble`. Cursor's builds keep the same thing under different fields, so most functions here
try several. `make_message` and `make_tool_call` also serve the readers of Cursor's other formats.
"""

from collections.abc import Mapping
from typing import Any

from carrel.cursor.json_values import (
    Object,
    as_ms,
    as_object,
    as_text,
    dump_json,
    first_text,
    format_time,
    objects,
    parse_json,
)
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage import diffs, images, tool_outcomes
from carrel.cursor.storage.project_locations import parse_location

_USER_ROLES = (1, "1", "user", "human")
_YEAR_2001_MS = 10**12
_NODES_THAT_END_A_LINE = ("paragraph", "heading", "listitem", "code", "quote", "linebreak", "hardBreak")
_MOST_JSON_DEPTH = 32
_INT64_LIMIT = 2**63


def make_message(
    message_id: str, role: str, content: str, time_ms: int | None = None, **metadata: Any
) -> CursorMessage:
    """A message, with those of the metadata that are not empty."""
    return {
        "id": as_text(message_id),
        "role": role,
        "timestamp": format_time(time_ms),
        "content": content,
        "metadata": {name: value for name, value in metadata.items() if value},
    }


def message_from_bubble(
    bubble_id: str, bubble: Object, unapplied_edits: Mapping[int, str] | None = None
) -> CursorMessage | None:
    """The message in a bubble, or None for the empty placeholders that Cursor leaves while a reply streams.

    `unapplied_edits` has the status of each edit that was rejected or cut short, by its code block's position.
    """
    text = text_of(bubble)
    pasted_images = _pasted_images(bubble)
    other_content = {
        "thinking": _thinking(bubble),
        "tool_calls": _tool_calls(bubble, unapplied_edits or {}),
        "code_blocks": _code_blocks(bubble, unapplied_edits or {}),
        "images": len(pasted_images),
        "image_files": pasted_images,
        "error": first_text(as_object(bubble.get("errorDetails")), "message"),
    }
    if not text and not any(other_content.values()):
        return None
    return make_message(
        bubble_id,
        role_of(bubble),
        text,
        time_of(bubble),
        **other_content,
        model=first_text(as_object(bubble.get("modelInfo")), "modelName") or as_text(bubble.get("modelType")),
        request_id=as_text(bubble.get("requestId")),
        checkpoint_id=as_text(bubble.get("checkpointId")),
    )


def is_unreadable(bubble: Object) -> bool:
    """Whether a bubble gives no message, though it is more than a placeholder."""
    return _seems_to_have_content(bubble) and message_from_bubble("", bubble) is None


def _seems_to_have_content(bubble: Object) -> bool:
    """Whether a bubble holds something like text, a thought or a tool call, under whatever field."""
    others = [value for field, value in bubble.items() if field not in ("thinking", "toolFormerData")]
    if any(first_text(value, "text", "rawArgs") for value in objects(others)):
        return True  # a thought or a tool call, under a new name
    if isinstance(bubble.get("text"), str):
        return False  # a placeholder's `text` is there, and empty
    has_words = any(" " in as_text(value).strip() for value in bubble.values())
    return has_words or bool(bubble.get("text") or as_object(bubble.get("grouping")).get("hasText"))


def _pasted_images(bubble: Object) -> list[str]:
    """A reference to each pasted image. Builds name an image in either of two lists, or in both."""
    attached = images.references_in(bubble.get("images"))
    selected = images.references_in(as_object(bubble.get("context")).get("selectedImages"))
    if "" in attached:  # an image without a name cannot be matched with one in the other list
        return max(attached, selected, key=len)
    return list(dict.fromkeys(attached + selected))


def role_of(bubble: Object) -> str:
    """`user`, `assistant`, `system` or `tool`."""
    role = bubble.get("role", bubble.get("type"))
    if role in _USER_ROLES:
        return "user"
    if role in ("system", "tool"):
        return str(role)
    return "assistant"


def text_of(bubble: Object) -> str:
    """What a bubble says: its plain text, else its list of parts, else the rich text of the input box."""
    if text := first_text(bubble, "text", "rawText", "content"):
        return text
    if parts := objects(bubble.get("content")):
        return join_texts(parts, "text")
    rich_text = bubble.get("richText") or bubble.get("initText")
    tree = rich_text if isinstance(rich_text, dict) else parse_json(rich_text)
    if isinstance(tree, dict):
        return _flatten_rich_text(tree.get("root", tree)).strip()
    return as_text(rich_text)


def join_texts(parts: list[Object], *fields: str) -> str:
    """The parts as paragraphs. A part's text is in the first of `fields` that has any."""
    texts = (first_text(part, *fields) for part in parts)
    return "\n\n".join(filter(None, texts))


def _flatten_rich_text(node: object) -> str:
    """The text in the input box's own format, which is Lexical's or ProseMirror's."""
    fields = as_object(node)
    children = objects(fields.get("children") or fields.get("content"))
    text = as_text(fields.get("text")) + "".join(map(_flatten_rich_text, children))
    if fields.get("type") in _NODES_THAT_END_A_LINE:
        text += "\n"
    return text


def time_of(bubble: Object) -> int | None:
    """When a bubble was written, in milliseconds, if Cursor recorded that."""
    if recorded := as_ms(bubble.get("createdAt")) or as_ms(bubble.get("timestamp")):
        return recorded
    sent = as_ms(as_object(bubble.get("timingInfo")).get("clientRpcSendTime"))
    return sent if sent and sent > _YEAR_2001_MS else None  # some builds count from the window's start


def _thinking(bubble: Object) -> str:
    thinking = bubble.get("thinking")
    blocks = [thinking] if isinstance(thinking, dict) else objects(bubble.get("allThinkingBlocks"))
    return as_text(thinking) or join_texts(blocks, "text", "thinking")


def make_tool_call(name: object, arguments: object, result: object = None, status: object = None) -> Object:
    """An item of a message's `tool_calls`. If the call spells out an edit, it gets a `diff`."""
    call = {
        "name": as_text(name) or "unknown",
        "arguments": _decode_embedded_json(arguments),
        "result": _decode_embedded_json(result),
        "status": as_text(status) or None,
    }
    diffs.add_stated(call)
    return call


def _tool_calls(bubble: Object, unapplied_edits: Mapping[int, str]) -> list[Object]:
    """The bubble's tool call, of which it has at most one."""
    stored = as_object(bubble.get("toolFormerData"))
    arguments = _decode_embedded_json(stored.get("rawArgs")) or stored.get("params")
    if not (stored.get("name") or arguments or stored.get("result")):
        return []
    call = make_tool_call(stored.get("name"), arguments, stored.get("result") or stored.get("error"))
    status = tool_outcomes.editor_call_status(stored, call["result"])
    if unapplied_edits and status in (tool_outcomes.COMPLETED, ""):
        status = unapplied_edits[min(unapplied_edits)]
    call["status"] = status or None
    return [call]


def _decode_embedded_json(value: object) -> Any:
    """A tool's arguments or result, which are mostly JSON inside a string."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        embedded = parse_json(value)
        if embedded is not None:
            return _strict_json(embedded)
    return _strict_json(value)


def _strict_json(value: object, depth: int = 0) -> Any:
    """The value without what strict JSON readers refuse: half characters, NaN, huge numbers and great depth."""
    if isinstance(value, dict | list) and depth >= _MOST_JSON_DEPTH:
        return as_text(dump_json(value))
    if isinstance(value, dict):
        return {as_text(key): _strict_json(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_strict_json(inner, depth + 1) for inner in value]
    if isinstance(value, int | float) and not -_INT64_LIMIT <= value < _INT64_LIMIT:
        return str(value)
    return as_text(value) if isinstance(value, str) else value


def _code_blocks(bubble: Object, unapplied_edits: Mapping[int, str]) -> list[Object]:
    blocks = []
    for position, stored in enumerate(objects(bubble.get("codeBlocks"))):
        code = first_text(stored, "content", "code")
        if not code:
            continue
        location = parse_location(stored.get("uri"))
        block = {
            "language": first_text(stored, "languageId", "language") or None,
            "path": as_text(location.native) if location else None,
            "content": code,
        }
        if position in unapplied_edits:
            block["status"] = unapplied_edits[position]
        blocks.append(block)
    return blocks
