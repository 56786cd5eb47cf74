"""Rendering a chat as Markdown, for an export, an imported note and the web page."""

import json
import re
from collections.abc import Iterator
from typing import Any

from carrel.cursor.json_values import Object
from carrel.cursor.problems import is_not_understood
from carrel.cursor.results import CursorChat, CursorMessage
from carrel.cursor.storage.diffs import SPELLED_OUT

# What Markdown would interpret. An underscore inside a word is harmless.
_SPECIAL_CHARACTER = re.compile(r"[\\`*\[\]<>&#|~]|(?<![^\W_])_|_(?![^\W_])")
_FENCE_LINE = re.compile(r"^( {0,3})(`{3,}(?=[^`\n]*$)|~{3,})(.*)$", re.MULTILINE)
_MOST_INLINE_CHARS = 80


def to_markdown(chat: CursorChat, image_folder: str | None = None) -> str:
    """The chat with its code, thinking, tool calls and edits, followed by its subagents.

    `image_folder` is where its pasted images lie, relative to the page. Without one they are only counted.
    """
    facts = {
        "Workspace": _inline_code(chat["workspace"] or ""),
        "Started": _format_minute(chat["created_at"]),
        "Updated": _format_minute(chat["updated_at"]),
        "Cursor chat": _inline_code(chat["id"]),
    }
    blocks = [f"# {_escape(chat['name'])}"]
    blocks.append("\n".join(f"- {label}: {value}" for label, value in facts.items() if value))
    for problem in filter(is_not_understood, chat["problems"]):
        blocks.append(f"**Incomplete.** {_escape(problem['detail'])}")
    blocks += _turns(chat["messages"], "##", image_folder)
    for subagent in chat["subagents"]:
        blocks.append(f"## Subagent: {_escape(subagent['name'])}")
        blocks += _turns(subagent["messages"], "###", image_folder)
    return "\n\n".join(blocks) + "\n"


def _turns(messages: list[CursorMessage], heading_mark: str, image_folder: str | None) -> Iterator[str]:
    """The messages, with one heading for each turn. An agent's turn is many messages in a row."""
    speaker = None
    for message in messages:
        if message["role"] != speaker or speaker == "user":
            speaker = message["role"]
            heading = f"{heading_mark} {speaker.capitalize()}"
            if time := _format_minute(message["timestamp"]):
                heading += f" ({time})"
            yield heading
        yield message_markdown(message, image_folder)


def message_markdown(message: CursorMessage, image_folder: str | None = None) -> str:
    """One message as Markdown, without a heading."""
    metadata = message["metadata"]
    text = message["content"]
    blocks = []
    if inferred := metadata.get("inferred"):
        note = "Order inferred" if inferred == "order" else f"Recovered from {_inline_code(inferred)}"
        blocks.append(f"_{note}._")
    if thinking := metadata.get("thinking"):
        blocks.append(_block_quote(f"**Thinking**\n\n{thinking}"))
    if text.strip():
        blocks.append(_close_open_fence(text.strip("\r\n")))
    for code_block in metadata.get("code_blocks", ()):
        blocks += _code_block(code_block, text)
    for call in metadata.get("tool_calls", ()):
        blocks += _tool_call(call)
    linked_images = metadata.get("image_files", ()) if image_folder else ()
    blocks += [f"![Pasted image]({image_folder}/{name})" for name in linked_images]
    if unlinked_count := metadata.get("images", 0) - len(linked_images):
        blocks.append(f"_Images attached, and not exported: {unlinked_count}._")
    if error := metadata.get("error"):
        blocks.append(f"**Error:** {_escape(error)}")
    return "\n\n".join(blocks)


def _code_block(block: Object, message_text: str) -> Iterator[str]:
    """A code block, unless the message's text shows it already and there is no status to add."""
    if status := block.get("status"):
        yield f"**Edit** ({_escape(status)})"
    elif block["content"].strip() in message_text:
        return
    if block["path"]:
        yield _inline_code(block["path"])
    yield _fenced(block["content"], block["language"] or "")


def _tool_call(call: Object) -> Iterator[str]:
    title = f"**Tool:** {_inline_code(call['name'])}"
    if call["status"]:
        title += f" ({_escape(call['status'])})"
    yield title
    result = call["result"]
    if diff := call.get("diff"):
        yield from _fields(_without_what_diff_shows(call["arguments"]))
        yield _fenced(diff, "diff")
        result = _without_what_diff_shows(result)
    else:
        yield from _fields(call["arguments"])
    if result not in (None, "", {}):
        yield "**Result:**"
        yield from _fields(result)


def _without_what_diff_shows(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {name: inner for name, inner in value.items() if name not in SPELLED_OUT}


def _fields(value: Any) -> Iterator[str]:
    """A tool's arguments or result: short fields as a list, and long ones as blocks, so code keeps its lines."""
    if not isinstance(value, dict):
        if value not in (None, ""):
            yield _value_block(value)
        return
    list_items = []
    long_fields = []
    for name, inner in value.items():
        text = inner if isinstance(inner, str) else json.dumps(inner, ensure_ascii=False)
        if len(text) <= _MOST_INLINE_CHARS and text.isprintable():
            list_items.append(f"- {_escape(name)}: {_inline_code(text)}".rstrip())
        else:
            long_fields.append(f"{_escape(name)}:\n\n{_value_block(inner)}")
    if list_items:
        yield "\n".join(list_items)
    yield from long_fields


def _value_block(value: Any) -> str:
    if isinstance(value, str):
        return _fenced(value, "")
    return _fenced(json.dumps(value, ensure_ascii=False, indent=2), "json")


def _block_quote(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())


def _backticks_around(text: str, at_least: int) -> str:
    """A run of backticks that is longer than any in the text."""
    if "`" not in text:
        return "`" * at_least
    longest_run = max(map(len, re.findall("`+", text)))
    return "`" * max(at_least, longest_run + 1)


def _fenced(text: str, language: str) -> str:
    fence = _backticks_around(text, at_least=3)
    label = re.sub(r"[^\w+#.-]", "", language)
    return "\n".join((fence + label, text.rstrip("\r\n"), fence))


def _inline_code(text: str) -> str:
    line = " ".join(text.splitlines())
    if not line:
        return ""
    backticks = _backticks_around(line, at_least=1)
    padding = " " if "`" in line else ""
    return f"{backticks}{padding}{line}{padding}{backticks}"


def _escape(text: str) -> str:
    """The text on one line, so that Markdown shows it literally."""
    return _SPECIAL_CHARACTER.sub(r"\\\g<0>", " ".join(text.split()))


def _close_open_fence(text: str) -> str:
    """Close the code block in which a reply was cut off. Left open, it would swallow the rest of the page."""
    open_fence = ""
    open_indent = ""
    for indent, fence, rest_of_line in _FENCE_LINE.findall(text):
        if not open_fence:
            open_fence = fence
            open_indent = indent
        elif fence.startswith(open_fence) and not rest_of_line.strip():
            open_fence = ""
    return f"{text}\n{open_indent}{open_fence}" if open_fence else text


def _format_minute(timestamp: str | None) -> str:
    """An RFC 3339 time to the minute, as in `2026-10-01 10:00 UTC`. Empty if the time is not known."""
    if not timestamp:
        return ""
    day, _, time = timestamp.partition("T")
    return f"{day} {time[: len('HH:MM')]} UTC"
