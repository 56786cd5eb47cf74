"""Parses a model's tool call in the form of OpenAI, Anthropic or Gemini, and builds the reply in the same form.

`AsyncSession.answer` uses this. Start at `parse_tool_call`.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from carrel.client.errors import InvalidRequestError


class Reply(Protocol):
    """Builds the provider's result from the text for the model, and from whether that reports an error."""

    def __call__(self, text: str, failed: bool) -> dict[str, Any]: ...


@dataclass(frozen=True)
class ToolCall:
    """One call of a tool, whichever provider it came from."""

    name: str
    arguments: Any
    """JSON text from OpenAI, which goes to the server unparsed: it explains bad JSON to the model."""
    reply: Reply


def parse_tool_call(call: Any) -> ToolCall:
    """Tell a call's provider by its shape, and parse it. It is an SDK's object or a dictionary; no SDK is imported."""
    kind = _field(call, "type")
    if kind == "tool_use":
        return _anthropic(call)
    if kind == "function_call":
        return _openai_responses(call) if _field(call, "call_id") else _gemini_interactions(call)
    if _field(call, "function"):
        return _openai_chat(call)
    if kind is None:
        if inner := _field(call, "functionCall"):
            return _gemini(inner, "functionResponse")
        return _gemini(_field(call, "function_call") or call, "function_response")
    raise _not_a_call()


def _openai_chat(call: Any) -> ToolCall:
    function = _field(call, "function")
    call_id = _text_field(call, "id")
    return ToolCall(
        _text_field(function, "name"),
        _field(function, "arguments"),
        lambda text, failed: {"role": "tool", "tool_call_id": call_id, "content": text},
    )


def _openai_responses(call: Any) -> ToolCall:
    call_id = _text_field(call, "call_id")
    return ToolCall(
        _text_field(call, "name"),
        _field(call, "arguments"),
        lambda text, failed: {"type": "function_call_output", "call_id": call_id, "output": text},
    )


def _anthropic(call: Any) -> ToolCall:
    result = {"type": "tool_result", "tool_use_id": _text_field(call, "id")}
    return ToolCall(
        _text_field(call, "name"),
        _field(call, "input"),
        lambda text, failed: {**result, "content": text, "is_error": failed},
    )


def _gemini(call: Any, key: str) -> ToolCall:
    name = _text_field(call, "name")
    call_id = _field(call, "id")
    result = {"id": call_id, "name": name} if call_id else {"name": name}
    return ToolCall(
        name,
        _field(call, "args"),
        lambda text, failed: {key: {**result, "response": {"error" if failed else "output": text}}},
    )


def _gemini_interactions(call: Any) -> ToolCall:
    result = {
        "type": "function_result",
        "call_id": _text_field(call, "id"),
        "name": _text_field(call, "name"),
    }
    return ToolCall(
        result["name"],
        _field(call, "arguments"),
        lambda text, failed: {**result, "result": text, "is_error": failed},
    )


def _field(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def _text_field(holder: Any, name: str) -> str:
    if isinstance(value := _field(holder, name), str):
        return value
    raise _not_a_call()


def _not_a_call() -> InvalidRequestError:
    return InvalidRequestError(
        "invalid_argument",
        "That is not one tool call of OpenAI, Anthropic or Gemini.",
        "Pass an item of `tool_calls`, a `function_call` item or part, or a `tool_use` block.",
    )
