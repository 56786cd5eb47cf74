"""Messages as they went to a model, `{role, content}`. Transcripts and the command-line agent keep these."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta, timezone

from carrel.cursor.json_values import Object, as_object, as_text, first_text, objects, stamp
from carrel.cursor.results import CursorMessage
from carrel.cursor.storage import diffs, injected_turns, tool_outcomes
from carrel.cursor.storage.bubbles import message, role_of, text_of, tool_call

_CALLS, _RESULTS = ("tool_use", "tool-call"), ("tool_result", "tool-result")
_THOUGHTS = ("thinking", "reasoning", "redacted-reasoning", "redacted_thinking")
_KNOWN_PARTS = ("text", "image", *_CALLS, *_RESULTS, *_THOUGHTS)
_QUERY = re.compile(r"<user_query>(.*)</user_query>", re.DOTALL)
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TIME = re.compile(
    r"^\s*<timestamp>\w+,\s(?P<month>\w{3})\w*\s(?P<day>\d+),\s(?P<year>\d{4}),?\s(?P<hour>\d+):(?P<minute>\d\d)"
    r"\s?(?P<half>[AP]M)?\s\(UTC(?:(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?\)</timestamp>",
    re.MULTILINE,
)


def said(message_id: str, role: str, body: Object, at: int | None = None) -> CursorMessage | None:
    """None if it holds nothing to show."""
    parts = objects(body.get("content"))
    calls = [call for _, call in _calls(body)]
    calls += [_result_alone(part, _options(body)) for part in parts if part.get("type") in _RESULTS]
    thoughts = [part for part in parts if part.get("type") in _THOUGHTS]
    thinking = "\n\n".join(filter(None, (first_text(part, "thinking", "text") for part in thoughts)))
    text = text_of(body | {"content": [part for part in parts if part not in thoughts]} if parts else body)
    images = sum(part.get("type") == "image" for part in parts)
    if not (text or calls or thinking or images):
        return None
    model = next(filter(None, (first_text(_options(part), "modelName") for part in (body, *parts))), "")
    return message(
        message_id, role, text, at, tool_calls=calls, thinking=thinking, images=images, model=model
    )


def conversation(stored: Iterable[tuple[str, Object]], unread: Callable[[str], None]) -> list[CursorMessage]:
    """Each tool's result is put with its call."""
    found, waiting = list[CursorMessage](), dict[str, Object]()
    for message_id, body in stored:
        parts = objects(body.get("content"))
        if "role" not in body or "content" not in body:
            unread("a message without a role or content")
        elif any(part.get("type") not in _KNOWN_PARTS for part in parts):
            unread("a new kind of content in a message")
        if body.get("role") == "tool":
            results = [part for part in parts if part.get("type") in _RESULTS] or [body]
            if alone := [part for part in results if not _answer(waiting, part, _options(body))]:
                calls = [_result_alone(part, _options(body)) for part in alone]
                found.append(message(message_id, "tool", "", tool_calls=calls))
        elif not _is_preamble(body) and (spoken := said(message_id, role_of(body), body)):
            calls = spoken["metadata"].get("tool_calls", [])
            waiting.update(zip((call_id for call_id, _ in _calls(body)), calls, strict=False))
            if spoken["role"] == "user" and _options(body).get("isSummary"):
                injected_turns.mark(spoken)
            found.append(unwrapped(spoken))
    return found


def unwrapped(found: CursorMessage) -> CursorMessage:
    """Cursor wraps what the user typed in a tag, with the time and attached context around it."""
    if found["role"] != "user":
        return found
    text = found["content"]
    if injected_turns.is_agents_wording(text):
        injected_turns.mark(found)
    query = _QUERY.search(text) if found["role"] == "user" else None
    around = text[: query.start()] + text[query.end() :] if query else text
    if (tag := _TIME.search(around) if query else _TIME.match(around)) and (at := _moment(tag)):
        found["timestamp"] = found["timestamp"] or stamp(at)
        around = (around[: tag.start()] + around[tag.end() :]).strip()
    if query and around.strip():
        found["metadata"]["context"] = around.strip()
    found["content"] = query[1].strip() if query else around
    return found


def _moment(tag: re.Match[str]) -> int | None:
    """Always in English, so `strptime`, which follows the locale, will not do."""
    hour = int(tag["hour"]) % 12 + 12 * (tag["half"] == "PM") if tag["half"] else int(tag["hour"])
    offset = timedelta(hours=int(tag["hours"] or 0), minutes=int(tag["minutes"] or 0))
    with suppress(ValueError, OverflowError):
        zone = timezone(-offset if tag["sign"] == "-" else offset)
        day = int(tag["year"]), _MONTHS.index(tag["month"]) + 1, int(tag["day"])
        return int(datetime(*day, hour, int(tag["minute"]), tzinfo=zone).timestamp()) * 1000
    return None


def _options(holder: Object) -> Object:
    return as_object(as_object(holder.get("providerOptions")).get("cursor"))


def _is_preamble(body: Object) -> bool:
    text = as_text(body.get("content"))
    describes = "requestContextCompleteness" in _options(body) or text.lstrip().startswith("<user_info>")
    return body.get("role") == "system" or (describes and bool(text) and not _QUERY.search(text))


def _calls(body: Object) -> list[tuple[str, Object]]:
    """With their ids, in the form of any provider."""
    parts = [part for part in objects(body.get("content")) if part.get("type") in _CALLS]
    parts += [call | as_object(call.get("function")) for call in objects(body.get("tool_calls"))]
    return [
        (
            first_text(part, "toolCallId", "id"),
            tool_call(_tool(part), part.get("input") or part.get("args") or part.get("arguments")),
        )
        for part in parts
    ]


def _tool(part: Object) -> str:
    return first_text(part, "toolName", "name")


def _result_alone(part: Object, options: Object) -> Object:
    result = part.get("result", part.get("content"))
    return tool_call(_tool(part), None, result, tool_outcomes.of_model_result(part, options))


def _answer(waiting: dict[str, Object], part: Object, options: Object) -> bool:
    call_id = first_text(part, "toolCallId", "tool_call_id", "tool_use_id")
    if not call_id or (call := waiting.pop(call_id, None)) is None:
        return False
    answer = _result_alone(part, options)
    call.update(result=answer["result"], status=answer["status"])
    outcome = as_object(options.get("highLevelToolCallResult"))
    edited = as_object(as_object(outcome.get("output")).get("success"))
    if isinstance(after := edited.get("afterFullFileContent"), str):
        diffs.add_between(call, as_text(edited.get("beforeFullFileContent")), as_text(after))
    return True
