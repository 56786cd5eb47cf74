"""Fits a tool's result, or a refusal, into the `max_model_chars` that a model is sent. Start at `answer_call`.

An answer is a text and, for some MCP clients, the result's structure too. Each must be within the limit.
A tool's *room* is the `max_result_chars` that it runs with. If a result is too long:

1. A listing is cut after an earlier entry, and gets the cursor for that place.
2. Any other tool that has pages is run again with less room, so that its own cursor goes on rightly.
3. What cannot be run again, or is too long even then, is shortened, and says so.
"""

import copy
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import orjson

from carrel.errors import CarrelError
from carrel.settings import Settings
from carrel.tools.list_tool import LEAST_ENTRY_JSON_CHARS, LIST_FILES, cut_listing
from carrel.tools.read_tool import READ_FILE, render_without_pictures
from carrel.tools.tool import ThreadPoolName, Tool, ToolResult
from carrel.workspaces.access import Workspace

_FIRST_SHARE: dict[ThreadPoolName, float] = {"read": 1.0, "search": 0.65, "write": 0.33, "script": 0.8}
"""The part of the limit that is a tool's room at first. A search leaves enough over that it seldom runs twice."""
_MARGIN = 0.95
"""A page that was too long is next aimed at this part of the limit."""
_PASSAGE_CHARS = 1500
"""Texts are cut to this length before any list loses an item."""
_FEWEST_CHARS = 40
_NOT_ABOUT_A_PICTURE = ("image", "content", "start_line", "end_line", "encoding", "truncated", "next_cursor")
_SHORTENED_REMARK = "[This answer was too long, so long values were cut at … and the ends of lists left out.]"


class ModelPicture(NamedTuple):
    mime_type: str
    data: str
    """In base64."""


class ModelAnswer(NamedTuple):
    """What a model is sent for one call."""

    text: str
    structure: ToolResult | None
    """None unless it was asked for."""
    picture: ModelPicture | None = None


def answer_call(
    tool: Tool, workspace: Workspace, given: Any, *, structured: bool, takes_pictures: bool = False
) -> ModelAnswer:
    """Run a tool for a model, and return an answer that is within the limit. A picture does not count against that."""
    limit = workspace.store.settings.max_model_chars
    values = tool.parse_for(workspace, given)
    if tool is LIST_FILES and structured:  # entries that cannot fit are not worth listing
        values["limit"] = min(values["limit"], max(limit // LEAST_ENTRY_JSON_CHARS, 1))
    is_read = tool is READ_FILE
    if is_read:
        values["takes_pictures"] = takes_pictures
        tool = tool if takes_pictures else replace(tool, render=render_without_pictures)
    room = first_room(tool, workspace.store.settings)
    margin = _MARGIN
    while True:
        page = tool.run(_with_room(workspace, room), **values)
        if is_read and "image" in page:
            return _picture_answer(page, limit, structured, takes_pictures)
        answer, size = _whole_answer(tool, page, structured)
        while size > limit and tool is LIST_FILES:
            shorter_page = cut_listing(page, _MARGIN * limit / size)
            if shorter_page is None:
                break
            page = shorter_page
            answer, size = _whole_answer(tool, page, structured)
        if size <= limit:
            return answer

        page = escape_surrogates(page)
        if "next_cursor" not in page or room <= _FEWEST_CHARS:
            return shortened_answer(page, tool.render, limit, structured=structured)
        room_used = min(room, _count_characters(page))
        room = max(int(room_used * margin * limit / size), _FEWEST_CHARS)
        margin *= margin
        if room == _FEWEST_CHARS:  # shortening keeps a list's first item, so the cursor then skips none
            values["limit"] = 1


def _picture_answer(result: ToolResult, limit: int, structured: bool, takes_pictures: bool) -> ModelAnswer:
    """The picture goes beside the text and the structure. Where it cannot, the text says so."""
    facts = {name: value for name, value in result.items() if name not in _NOT_ABOUT_A_PICTURE}
    if not takes_pictures:
        facts["image"] = ""
    answer = shortened_answer(escape_surrogates(facts), READ_FILE.render, limit, structured=structured)
    if not takes_pictures:
        return answer
    return answer._replace(picture=ModelPicture(result["mime_type"], result["image"]))


def _whole_answer(tool: Tool, result: ToolResult, structured: bool) -> tuple[ModelAnswer, int]:
    """The answer that holds all of a result, and the size of its larger form."""
    result = escape_surrogates(result)
    text = escape_surrogates(tool.render(result))
    if not structured:
        return ModelAnswer(text, None), _text_size(text)
    return ModelAnswer(text, result), max(_text_size(text), _structure_size(result))


def first_room(tool: Tool, settings: Settings) -> int:
    """The room that a tool has when it is first run for a model."""
    share_of_limit = int(settings.max_model_chars * _FIRST_SHARE[tool.thread_pool])
    return min(share_of_limit, settings.max_result_chars)


def answer_if_it_fits(tool: Tool, result: ToolResult, limit: int, *, structured: bool) -> ModelAnswer | None:
    """The answer for a result that is in hand, or None if it is too long. The result must hold no lone surrogate."""
    text = tool.render(result)
    if _text_size(text) > limit or (structured and _structure_size(result) > limit):
        return None
    return ModelAnswer(text, result if structured else None)


def answer_refusal(error: CarrelError, limit: int, *, structured: bool) -> ModelAnswer:
    """An error as the answer that a model is sent."""

    def render(problem: ToolResult) -> str:
        return f"Error {problem['code']}: {problem['detail']}\nHint: {problem['hint']}"

    return shortened_answer(escape_surrogates(error.problem()), render, limit, structured=structured)


def escape_surrogates(value: Any) -> Any:
    """The value with each lone surrogate spelled out. The official Python client cannot parse one."""
    try:
        orjson.dumps(value)
    except TypeError:
        return _map_texts(value, lambda text: text.encode(errors="backslashreplace").decode())
    return value


def _text_size(text: str) -> int:
    """A text's size in bytes of JSON. No client counts more, and they follow tokens better than characters do."""
    return len(orjson.dumps(text))


def _structure_size(structure: ToolResult) -> int:
    """A structure's size when a client serialises it for its model: at worst with spaces, and in ASCII."""
    return len(json.dumps(structure))


def _with_room(workspace: Workspace, room: int) -> Workspace:
    """The same workspace, with `room` as its `max_result_chars`."""
    store = copy.copy(workspace.store)
    store.settings = store.settings.model_copy(update={"max_result_chars": room})
    return replace(workspace, store=store)


def shortened_answer(
    result: ToolResult, render: Callable[[Any], str], limit: int, *, structured: bool
) -> ModelAnswer:
    """The answer for a result, shortened as far as the limit needs. Text and structure are shortened apart."""
    text = _text_that_fits(result, render, limit)
    structure = _structure_that_fits(result, limit) if structured else None
    return ModelAnswer(text, structure)


def _text_that_fits(result: ToolResult, render: Callable[[Any], str], limit: int) -> str:
    for form in _shorter_forms(result, limit):
        text = render(form)
        if "shortened" in form:
            text += f"\n{_SHORTENED_REMARK}"
        if _text_size(text) <= limit:
            return text
    raise _cannot_fit(limit)


def _structure_that_fits(result: ToolResult, limit: int) -> ToolResult:
    for form in _shorter_forms(result, limit):
        if _structure_size(form) <= limit:
            return form
    raise _cannot_fit(limit)


def _cannot_fit(limit: int) -> CarrelError:
    return CarrelError(
        "too_large",
        f"The next item alone, with its cursor, is longer than the {limit} characters that a model is sent.",
        "Ask for less context, or name a path that leaves it out.",
    )


def _shorter_forms(result: ToolResult, limit: int) -> Iterator[ToolResult]:
    """The result, and then ever shorter forms. Very long texts give way first, then lists, then the other texts."""
    yield result
    chars = limit
    items = max((len(value) for value in result.values() if isinstance(value, list)), default=1)
    while chars > _FEWEST_CHARS:
        if chars > _PASSAGE_CHARS or items <= 1:
            chars = max(chars * 3 // 4, _FEWEST_CHARS)
        else:
            items = items * 7 // 8
        yield _cut(result, chars, items)
    if "next_cursor" not in result:
        yield _cut(result, chars, 0)


def _cut(result: ToolResult, chars: int, items: int) -> ToolResult:
    """The result with at most `chars` characters in each text and `items` in each list. Its cursor stays whole."""
    shorter = {name: value[:items] if isinstance(value, list) else value for name, value in result.items()}
    shorter = _map_texts(shorter, lambda text: text if len(text) <= chars else text[:chars] + "…")
    if "next_cursor" in result:
        shorter["next_cursor"] = result["next_cursor"]
    elif "truncated" in result:
        shorter["truncated"] = True
    return {**shorter, "shortened": True}


def _map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of a JSON value, with `change` applied to every string but the keys."""
    match value:
        case str():
            return change(value)
        case list():
            return [_map_texts(item, change) for item in value]
        case dict():
            return {key: _map_texts(item, change) for key, item in value.items()}
    return value


def _count_characters(value: Any) -> int:
    """The length of all a value's texts. It is at least the room that a result took, which may be less than it had."""
    match value:
        case str():
            return len(value)
        case list():
            return sum(map(_count_characters, value))
        case dict():
            return sum(map(_count_characters, value.values()))
    return 0
