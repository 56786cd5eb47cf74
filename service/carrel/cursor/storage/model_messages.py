"""Turning messages in a model's own form, `{role, content}`, into `CursorMessage`s.

Transcripts and the command-line agent store this form. `content` is a string, or a list of *parts*: text,
thoughts, images, tool calls and tool results, which each provider spells in its own way.
"""

import re
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta, timezone

from carrel.cursor.json_values import Object, as_object, as_text, first_text, format_time, objects
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage import diffs, injected_turns, tool_outcomes
from carrel.cursor.storage.bubbles import join_texts, make_message, make_tool_call, role_of, text_of

_CALL_PARTS = ("tool_use", "tool-call")
_RESULT_PARTS = ("tool_result", "tool-result")
_THOUGHT_PARTS = ("thinking", "reasoning", "redacted-reasoning", "redacted_thinking")
_KNOWN_PARTS = ("text", "image", *_CALL_PARTS, *_RESULT_PARTS, *_THOUGHT_PARTS)
_USER_QUERY = re.compile(r"<user_query>(?P<typed>.*)</user_query>", re.DOTALL)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# As in `<timestamp>Thursday, Oct 1, 2026, 6:00 AM (UTC-4)</timestamp>`.
_TIME_TAG = re.compile(
    r"^\s*<timestamp>\w+,\s(?P<month>\w{3})\w*\s(?P<day>\d+),\s(?P<year>\d{4}),?\s(?P<hour>\d+):(?P<minute>\d\d)"
    r"\s?(?P<half>[AP]M)?\s\(UTC(?:(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?\)</timestamp>",
    re.MULTILINE,
)


def read_message(
    message_id: str, role: str, stored: Object, time_ms: int | None = None
) -> CursorMessage | None:
    """One stored message, or None if it holds nothing to show."""
    parts = objects(stored.get("content"))
    calls = [_tool_call(part) for part in _call_parts(stored)]
    calls += [_result_as_call(part, _cursor_options(stored)) for part in _of_type(parts, _RESULT_PARTS)]
    thinking = join_texts(_of_type(parts, _THOUGHT_PARTS), "thinking", "text")
    if parts:
        spoken_parts = [part for part in parts if part.get("type") not in _THOUGHT_PARTS]
        text = text_of(stored | {"content": spoken_parts})
    else:
        text = text_of(stored)
    images = len(_of_type(parts, ("image",)))
    if not (text or calls or thinking or images):
        return None
    model = _model_name([stored, *parts])
    return make_message(
        message_id, role, text, time_ms, tool_calls=calls, thinking=thinking, images=images, model=model
    )


def read_conversation(
    stored_messages: Iterable[tuple[str, Object]], note_unknown: Callable[[str], None]
) -> list[CursorMessage]:
    """A whole conversation, given as ids and JSON, with each tool's result put into its call.

    `note_unknown` is called with a description of anything that cannot be read.
    """
    messages: list[CursorMessage] = []
    unanswered_calls: dict[str, Object] = {}
    for message_id, stored in stored_messages:
        parts = objects(stored.get("content"))
        if "role" not in stored or "content" not in stored:
            note_unknown("a message without a role or content")
        elif any(part.get("type") not in _KNOWN_PARTS for part in parts):
            note_unknown("a new kind of content in a message")

        if stored.get("role") == "tool":
            if orphans := _pair_results(stored, unanswered_calls):
                messages.append(make_message(message_id, "tool", "", tool_calls=orphans))
        elif not _is_preamble(stored) and (message := read_message(message_id, role_of(stored), stored)):
            call_ids = [first_text(part, "toolCallId", "id") for part in _call_parts(stored)]
            unanswered_calls.update(zip(call_ids, message["metadata"].get("tool_calls", []), strict=False))
            if message["role"] == "user" and _cursor_options(stored).get("isSummary"):
                injected_turns.mark_as_injected(message)
            unwrap_user_query(message)
            messages.append(message)
    return messages


def unwrap_user_query(message: CursorMessage) -> None:
    """Reduce a user's message to what was typed.

    Cursor wraps that in a tag, with the time and the attached context around it. Those go to the message's
    `timestamp` and `context`.
    """
    if message["role"] != "user":
        return
    text = message["content"]
    if injected_turns.is_agents_wording(text):
        injected_turns.mark_as_injected(message)
    query = _USER_QUERY.search(text) if message["role"] == "user" else None
    if query is None:
        message["content"] = _move_time_to_message(message, text, _TIME_TAG.match(text))
        return
    context = _without(text, query)
    context = _move_time_to_message(message, context, _TIME_TAG.search(context)).strip()
    if context:
        message["metadata"]["context"] = context
    message["content"] = query["typed"].strip()


def _move_time_to_message(message: CursorMessage, text: str, tag: re.Match[str] | None) -> str:
    """Give the message the time in the tag, if it is valid, and return the text without the tag."""
    time_ms = _parse_time_tag(tag) if tag else None
    if not (tag and time_ms):
        return text
    message["timestamp"] = message["timestamp"] or format_time(time_ms)
    return _without(text, tag).strip()


def _without(text: str, match: re.Match[str]) -> str:
    return text[: match.start()] + text[match.end() :]


def _parse_time_tag(tag: re.Match[str]) -> int | None:
    """The tag's time in milliseconds. It is always in English, so `strptime`, with its locale, will not do."""
    hour = int(tag["hour"])
    if tag["half"]:
        hour %= 12
    if tag["half"] == "PM":
        hour += 12
    offset = timedelta(hours=int(tag["hours"] or 0), minutes=int(tag["minutes"] or 0))
    try:
        zone = timezone(-offset if tag["sign"] == "-" else offset)
        month = _MONTHS.index(tag["month"]) + 1
        moment = datetime(int(tag["year"]), month, int(tag["day"]), hour, int(tag["minute"]), tzinfo=zone)
        return int(moment.timestamp()) * 1000
    except (ValueError, OverflowError):
        return None


def _of_type(parts: list[Object], types: tuple[str, ...]) -> list[Object]:
    return [part for part in parts if part.get("type") in types]


def _cursor_options(message_or_part: Object) -> Object:
    """What Cursor has noted beside a message or a part."""
    return as_object(as_object(message_or_part.get("providerOptions")).get("cursor"))


def _model_name(message_and_parts: list[Object]) -> str:
    for holder in message_and_parts:
        if name := first_text(_cursor_options(holder), "modelName"):
            return name
    return ""


def _is_preamble(stored: Object) -> bool:
    """Whether this is the system prompt or the description of the machine, which nobody typed."""
    if stored.get("role") == "system":
        return True
    text = as_text(stored.get("content"))
    if not text or _USER_QUERY.search(text):
        return False
    return "requestContextCompleteness" in _cursor_options(stored) or text.lstrip().startswith("<user_info>")


def _call_parts(stored: Object) -> list[Object]:
    """A message's tool calls, in the form of any provider."""
    parts = _of_type(objects(stored.get("content")), _CALL_PARTS)
    parts += [call | as_object(call.get("function")) for call in objects(stored.get("tool_calls"))]
    return parts


def _tool_name(part: Object) -> str:
    return first_text(part, "toolName", "name")


def _tool_call(part: Object) -> Object:
    return make_tool_call(_tool_name(part), part.get("input") or part.get("args") or part.get("arguments"))


def _result_as_call(part: Object, options: Object) -> Object:
    """A tool's result, as a call without arguments."""
    result = part.get("result", part.get("content"))
    return make_tool_call(_tool_name(part), None, result, tool_outcomes.model_result_status(part, options))


def _pair_results(stored: Object, unanswered_calls: dict[str, Object]) -> list[Object]:
    """Put each result in a tool's message into its call. Return those whose call is not known."""
    options = _cursor_options(stored)
    orphans = []
    for part in _of_type(objects(stored.get("content")), _RESULT_PARTS) or [stored]:
        answer = _result_as_call(part, options)
        call_id = first_text(part, "toolCallId", "tool_call_id", "tool_use_id")
        if call_id and call_id in unanswered_calls:
            call = unanswered_calls.pop(call_id)
            call.update(result=answer["result"], status=answer["status"])
            _add_diff_of_edit(call, options)
        else:
            orphans.append(answer)
    return orphans


def _add_diff_of_edit(call: Object, options: Object) -> None:
    """Give the call a diff, if Cursor noted the file's text before and after it."""
    noted = as_object(options.get("highLevelToolCallResult"))
    edit = as_object(as_object(noted.get("output")).get("success"))
    after = edit.get("afterFullFileContent")
    if isinstance(after, str):
        diffs.add_between(call, as_text(edit.get("beforeFullFileContent")), as_text(after))
