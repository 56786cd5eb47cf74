"""A chat as Markdown."""

import json
import re
from collections.abc import Iterator
from typing import Any

from carrel.cursor.json_values import Object
from carrel.cursor.results import CursorChat, CursorMessage, is_not_understood
from carrel.cursor.storage.diffs import SPELLED_OUT

_SPECIAL = re.compile(r"[\\`*\[\]<>&#|~]|(?<![^\W_])_|_(?![^\W_])")
_FENCE = re.compile(r"^( {0,3})(`{3,}(?=[^`\n]*$)|~{3,})(.*)$", re.MULTILINE)
_SHORT = 80


def to_markdown(chat: CursorChat) -> str:
    """The chat with its code, thinking, tool calls and edits, followed by its subagents."""
    return page(chat, None)


def page(chat: CursorChat, images_at: str | None) -> str:
    """`images_at` is the folder that has the pasted images, as seen from the page."""
    facts = {
        "Workspace": chat["workspace"] and _code(chat["workspace"]),
        "Started": _moment(chat["created_at"]),
        "Updated": _moment(chat["updated_at"]),
        "Cursor chat": _code(chat["id"]),
    }
    blocks = [f"# {_plain(chat['name'])}", "\n".join(f"- {k}: {v}" for k, v in facts.items() if v)]
    blocks += [f"**Incomplete.** {_plain(p['detail'])}" for p in chat["problems"] if is_not_understood(p)]
    blocks += _turns(chat["messages"], "##", images_at)
    for subagent in chat["subagents"]:
        blocks += [
            f"## Subagent: {_plain(subagent['name'])}",
            *_turns(subagent["messages"], "###", images_at),
        ]
    return "\n\n".join(blocks) + "\n"


def _turns(messages: list[CursorMessage], level: str, images_at: str | None) -> Iterator[str]:
    """One heading for each turn: an agent's reply is many messages in a row."""
    speaker = None
    for message in messages:
        if message["role"] != speaker or speaker == "user":
            speaker, moment = message["role"], _moment(message["timestamp"])
            yield f"{level} {speaker.capitalize()}" + (f" ({moment})" if moment else "")
        yield body(message, images_at)


def body(message: CursorMessage, images_at: str | None = None) -> str:
    metadata, text, blocks = message["metadata"], message["content"], []
    if inferred := metadata.get("inferred"):
        blocks.append("_Order inferred._" if inferred == "order" else f"_Recovered from {_code(inferred)}._")
    if thinking := metadata.get("thinking"):
        blocks.append("\n".join(f"> {line}".rstrip() for line in f"**Thinking**\n\n{thinking}".splitlines()))
    if text.strip():
        blocks.append(_closed(text.strip("\r\n")))
    for block in metadata.get("code_blocks", ()):
        status = block.get("status")
        if status:
            blocks.append(f"**Edit** ({_plain(status)})")
        if status or block["content"].strip() not in text:
            blocks += [_code(block["path"])] if block["path"] else []
            blocks.append(_fenced(block["content"], block["language"] or ""))
    for call in metadata.get("tool_calls", ()):
        blocks += _tool_call(call)
    names = metadata.get("image_files", ()) if images_at else ()
    blocks += [f"![Pasted image]({images_at}/{name})" for name in names]
    if count := metadata.get("images", 0) - len(names):
        blocks.append(f"_Images attached, and not exported: {count}._")
    if error := metadata.get("error"):
        blocks.append(f"**Error:** {_plain(error)}")
    return "\n\n".join(blocks)


def _tool_call(call: Object) -> Iterator[str]:
    yield f"**Tool:** {_code(call['name'])}" + (f" ({_plain(call['status'])})" if call["status"] else "")
    arguments, result, diff = call["arguments"], call["result"], call.get("diff")
    yield from _fields(_beside_diff(arguments) if diff else arguments)
    if diff:
        yield _fenced(diff, "diff")
        result = _beside_diff(result)
    if result not in (None, "", {}):
        yield "**Result:**"
        yield from _fields(result)


def _beside_diff(value: Any) -> Any:
    return {k: v for k, v in value.items() if k not in SPELLED_OUT} if isinstance(value, dict) else value


def _fields(value: Any) -> Iterator[str]:
    """Short fields as a list and long ones as blocks, so that code keeps its lines."""
    if not isinstance(value, dict):
        yield from [_block(value)] if value not in (None, "") else []
        return
    texts = {k: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for k, v in value.items()}
    short = {name: text for name, text in texts.items() if len(text) <= _SHORT and text.isprintable()}
    if short:
        yield "\n".join(f"- {_plain(name)}: {_code(text)}".rstrip() for name, text in short.items())
    for name in (name for name in value if name not in short):
        yield f"{_plain(name)}:\n\n{_block(value[name])}"


def _block(value: Any) -> str:
    if isinstance(value, str):
        return _fenced(value, "")
    return _fenced(json.dumps(value, ensure_ascii=False, indent=2), "json")


def _ticks(text: str, least: int) -> str:
    longest = max(map(len, re.findall("`+", text)), default=0) if "`" in text else 0
    return "`" * max(least, longest + 1)


def _fenced(text: str, language: str) -> str:
    fence, label = _ticks(text, 3), re.sub(r"[^\w+#.-]", "", language)
    return "\n".join((fence + label, text.rstrip("\r\n"), fence))


def _code(text: str) -> str:
    line = " ".join(text.splitlines())
    ticks, pad = _ticks(line, 1), " " if "`" in line else ""
    return f"{ticks}{pad}{line}{pad}{ticks}" if line else ""


def _plain(text: str) -> str:
    return _SPECIAL.sub(r"\\\g<0>", " ".join(text.split()))


def _closed(text: str) -> str:
    """A reply that was cut off inside a code block would swallow the rest of the page."""
    opened = indent = ""
    for spaces, fence, rest in _FENCE.findall(text):
        if not opened:
            opened, indent = fence, spaces
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{indent}{opened}" if opened else text


def _moment(timestamp: str | None) -> str | None:
    return timestamp and f"{timestamp[:10]} {timestamp[11:16]} UTC"
