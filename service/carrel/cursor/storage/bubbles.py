"""One stored message, which Cursor calls a bubble, of any generation, as a message of ours."""

from collections.abc import Mapping
from typing import Any

from carrel.cursor.json_values import (
    Object,
    as_ms,
    as_object,
    as_text,
    dump,
    first_text,
    objects,
    parse,
    stamp,
)
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage import diffs, images, tool_outcomes
from carrel.cursor.storage.project_locations import from_stored

_USER = (1, "1", "user", "human")
_YEAR_2001_MS = 10**12
_LINE_NODES = ("paragraph", "heading", "listitem", "code", "quote", "linebreak", "hardBreak")


def message(
    message_id: str, role: str, content: str, at: int | None = None, **metadata: Any
) -> CursorMessage:
    return {
        "id": as_text(message_id),
        "role": role,
        "timestamp": stamp(at),
        "content": content,
        "metadata": {name: value for name, value in metadata.items() if value},
    }


def message_from(
    bubble_id: str, bubble: Object, unapplied: Mapping[int, str] | None = None
) -> CursorMessage | None:
    """The message, or None for the empty placeholders that Cursor leaves while a reply streams.

    `unapplied` is the status of each of its edits that was rejected or cut short, by its code block's place.
    """
    text, pasted = text_of(bubble), _pasted(bubble)
    shown = {
        "thinking": _thinking(bubble),
        "tool_calls": _tool_calls(bubble, unapplied or {}),
        "code_blocks": _code_blocks(bubble, unapplied or {}),
        "images": len(pasted),
        "image_files": pasted,
        "error": first_text(as_object(bubble.get("errorDetails")), "message"),
    }
    if not text and not any(shown.values()):
        return None
    return message(
        bubble_id,
        role_of(bubble),
        text,
        time_of(bubble),
        **shown,
        model=first_text(as_object(bubble.get("modelInfo")), "modelName") or as_text(bubble.get("modelType")),
        request_id=as_text(bubble.get("requestId")),
        checkpoint_id=as_text(bubble.get("checkpointId")),
    )


def is_unreadable(bubble: Object) -> bool:
    """Whether a bubble gives no message, though it is more than a placeholder."""
    return _has_content(bubble) and message_from("", bubble) is None


def _has_content(bubble: Object) -> bool:
    """A placeholder's `text` is there and empty. So is that of a thought or a tool call, which are objects."""
    if any(first_text(value, "text", "rawArgs") for value in _objects_in(bubble)):
        return True
    if isinstance(bubble.get("text"), str):
        return False
    has_words = any(" " in as_text(value).strip() for value in bubble.values())
    return has_words or bool(bubble.get("text") or as_object(bubble.get("grouping")).get("hasText"))


def _objects_in(bubble: Object) -> list[Object]:
    return objects([value for field, value in bubble.items() if field not in ("thinking", "toolFormerData")])


def _pasted(bubble: Object) -> list[str]:
    """Builds name an image in either list, or in both."""
    own = images.references(bubble.get("images"))
    selected = images.references(as_object(bubble.get("context")).get("selectedImages"))
    return max(own, selected, key=len) if "" in own else list(dict.fromkeys(own + selected))


def role_of(bubble: Object) -> str:
    role = bubble.get("role", bubble.get("type"))
    return "user" if role in _USER else role if role in ("system", "tool") else "assistant"


def text_of(bubble: Object) -> str:
    if text := first_text(bubble, "text", "rawText", "content"):
        return text
    if parts := objects(bubble.get("content")):
        return "\n\n".join(filter(None, (as_text(part.get("text")) for part in parts)))
    rich = bubble.get("richText") or bubble.get("initText")
    tree = rich if isinstance(rich, dict) else parse(rich)
    return _flatten(tree.get("root", tree)).strip() if isinstance(tree, dict) else as_text(rich)


def _flatten(node: object) -> str:
    """The text in the input box's own format, which is Lexical's or ProseMirror's."""
    fields = as_object(node)
    inner = "".join(map(_flatten, objects(fields.get("children") or fields.get("content"))))
    return as_text(fields.get("text")) + inner + ("\n" if fields.get("type") in _LINE_NODES else "")


def time_of(bubble: Object) -> int | None:
    if recorded := as_ms(bubble.get("createdAt")) or as_ms(bubble.get("timestamp")):
        return recorded
    sent = as_ms(as_object(bubble.get("timingInfo")).get("clientRpcSendTime"))
    return sent if sent and sent > _YEAR_2001_MS else None  # some builds count from the window's start


def _thinking(bubble: Object) -> str:
    thinking = bubble.get("thinking")
    blocks = [thinking] if isinstance(thinking, dict) else objects(bubble.get("allThinkingBlocks"))
    return as_text(thinking) or "\n\n".join(filter(None, (first_text(b, "text", "thinking") for b in blocks)))


def tool_call(name: object, arguments: object, result: object = None, status: object = None) -> Object:
    call = {
        "name": as_text(name) or "unknown",
        "arguments": _decoded(arguments),
        "result": _decoded(result),
        "status": as_text(status) or None,
    }
    diffs.add_stated(call)
    return call


def _tool_calls(bubble: Object, unapplied: Mapping[int, str]) -> list[Object]:
    call = as_object(bubble.get("toolFormerData"))
    arguments = _decoded(call.get("rawArgs")) or call.get("params")
    if not (call.get("name") or arguments or call.get("result")):
        return []
    found = tool_call(call.get("name"), arguments, call.get("result") or call.get("error"))
    status = tool_outcomes.of_editor_call(call, found["result"])
    if unapplied and status in (tool_outcomes.COMPLETED, ""):
        status = unapplied[min(unapplied)]
    found["status"] = status or None
    return [found]


def _decoded(value: object) -> Any:
    """Arguments and results are mostly JSON inside a string."""
    inner = parse(value) if isinstance(value, str) and value.startswith(("{", "[")) else None
    return _encodable(value if inner is None else inner)


def _encodable(value: object, depth: int = 0) -> Any:
    """The value without what strict JSON readers refuse: half characters, NaN and great depth."""
    if isinstance(value, dict | list) and depth >= 32:
        return as_text(dump(value))
    if isinstance(value, dict):
        return {as_text(key): _encodable(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_encodable(inner, depth + 1) for inner in value]
    if isinstance(value, int | float) and not -(2**63) <= value < 2**63:
        return str(value)
    return as_text(value) if isinstance(value, str) else value


def _code_blocks(bubble: Object, unapplied: Mapping[int, str]) -> list[Object]:
    found = []
    for position, block in enumerate(objects(bubble.get("codeBlocks"))):
        if code := first_text(block, "content", "code"):
            where = from_stored(block.get("uri"))
            shown = {
                "language": first_text(block, "languageId", "language") or None,
                "path": as_text(where.native) if where else None,
                "content": code,
            }
            if position in unapplied:
                shown["status"] = unapplied[position]
            found.append(shown)
    return found
