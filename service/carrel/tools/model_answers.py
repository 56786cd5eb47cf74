"""What a model is sent: a result or a refusal, as text and as a structure, each within `max_model_chars`.

A tool that has pages is run with less room until its page fits, so that its own cursor goes on rightly. What
cannot be run again, or is too long even then, is shortened, and says so.
"""

import copy
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import orjson

from carrel.errors import CarrelError
from carrel.settings import Settings
from carrel.tools.tool import Lane, Result, Tool
from carrel.workspaces.access import Workspace

_FIRST_SHARE: dict[Lane, float] = {"read": 1.0, "search": 0.65, "write": 0.33}
"""Of the limit, as a tool's room. A search leaves enough for its framing that it seldom runs twice."""
_PASSAGE_CHARS = 1500
_FEWEST_CHARS = 40
_SHORTENED = "[This answer was too long, so long values were cut at … and the ends of lists left out.]"


class Answer(NamedTuple):
    text: str
    structure: Result | None
    """None unless it was asked for."""


def answer_call(tool: Tool, workspace: Workspace, given: Any, *, structured: bool) -> Answer:
    limit, values = workspace.store.settings.max_model_chars, tool.parse_for(workspace, given)
    room = first_room(tool, workspace.store.settings)
    margin = 0.95
    while True:
        result = well_formed(tool.run(_with_room(workspace, room), **values))
        text = well_formed(tool.render(result))
        size = max(_text_size(text), _structure_size(result) if structured else 0)
        if size <= limit:
            return Answer(text, result if structured else None)
        if "next_cursor" not in result or room <= _FEWEST_CHARS:
            return fitted(result, tool.render, limit, structured=structured)
        room = max(int(min(room, _characters(result)) * margin * limit / size), _FEWEST_CHARS)
        margin *= margin
        if room == _FEWEST_CHARS:  # shortening keeps a list's first item, so the cursor then skips none
            values["limit"] = 1


def first_room(tool: Tool, settings: Settings) -> int:
    return min(int(settings.max_model_chars * _FIRST_SHARE[tool.lane]), settings.max_result_chars)


def answer_if_it_fits(tool: Tool, result: Result, limit: int, *, structured: bool) -> Answer | None:
    """For a result that was made with `first_room`, and holds no lone surrogate."""
    text = tool.render(result)
    if _text_size(text) > limit or (structured and _structure_size(result) > limit):
        return None
    return Answer(text, result if structured else None)


def answer_refusal(error: CarrelError, limit: int, *, structured: bool) -> Answer:
    def render(problem: Result) -> str:
        return f"Error {problem['code']}: {problem['detail']}\nHint: {problem['hint']}"

    return fitted(well_formed(error.problem()), render, limit, structured=structured)


def well_formed(value: Any) -> Any:
    """The value with each lone surrogate spelled out. The official Python client cannot parse one."""
    try:
        orjson.dumps(value)
    except TypeError:
        return _with_texts(value, lambda text: text.encode(errors="backslashreplace").decode())
    return value


def _text_size(text: str) -> int:
    """In bytes of JSON. No client counts more, and they follow a model's tokens better than characters do."""
    return len(orjson.dumps(text))


def _structure_size(structure: Result) -> int:
    """A client serialises it anew for its model, at worst with spaces and with all but ASCII escaped."""
    return len(json.dumps(structure))


def _with_room(workspace: Workspace, room: int) -> Workspace:
    store = copy.copy(workspace.store)
    store.settings = store.settings.model_copy(update={"max_result_chars": room})
    return replace(workspace, store=store)


def fitted(result: Result, render: Callable[[Any], str], limit: int, *, structured: bool) -> Answer:
    texts = (
        render(form) + f"\n{_SHORTENED}" * ("shortened" in form) for form in _ever_shorter(result, limit)
    )
    text = next((text for text in texts if _text_size(text) <= limit), None)
    structures = (form for form in _ever_shorter(result, limit) if _structure_size(form) <= limit)
    structure = next(structures, None) if structured else None
    if text is None or (structured and structure is None):
        raise CarrelError(
            "too_large",
            f"The next item alone, with its cursor, is longer than the {limit} characters that a model is sent.",
            "Ask for less context, or name a path that leaves it out.",
        )
    return Answer(text, structure)


def _ever_shorter(result: Result, limit: int) -> Iterator[Result]:
    """Very long texts give way first, then the ends of lists, and then the other texts."""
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


def _cut(result: Result, chars: int, items: int) -> Result:
    shorter = {name: value[:items] if isinstance(value, list) else value for name, value in result.items()}
    shorter = _with_texts(shorter, lambda text: text if len(text) <= chars else text[:chars] + "…")
    if "next_cursor" in result:
        shorter["next_cursor"] = result["next_cursor"]
    elif "truncated" in result:
        shorter["truncated"] = True
    return {**shorter, "shortened": True}


def _with_texts(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case list():
            return [_with_texts(item, change) for item in value]
        case dict():
            return {key: _with_texts(item, change) for key, item in value.items()}
    return value


def _characters(value: Any) -> int:
    """Of all its texts: at least the room that a result took, which may be far less than it was given."""
    match value:
        case str():
            return len(value)
        case list():
            return sum(map(_characters, value))
        case dict():
            return sum(map(_characters, value.values()))
    return 0
