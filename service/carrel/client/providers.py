"""Parses a model's tool call in the form of OpenAI, Anthropic or Gemini, and builds the reply in the same form.

`AsyncSession.answer` uses this. Start at `parse_tool_call`.
"""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol
from urllib.parse import unquote

import httpx

from carrel.client.errors import InvalidRequestError, not_from_carrel


class Picture(NamedTuple):
    """A picture that goes to the model beside a result's text."""

    mime_type: str
    data: str
    """In base64."""


class Reply(Protocol):
    """Builds the provider's result from the text for the model, whether that reports an error, and any picture."""

    def __call__(self, text: str, failed: bool, picture: Picture | None = None) -> dict[str, Any]: ...


@dataclass(frozen=True)
class ToolCall:
    """One call of a tool, whichever provider it came from."""

    name: str
    arguments: Any
    """JSON text from OpenAI, which goes to the server unparsed: it explains bad JSON to the model."""
    reply: Reply
    takes_pictures: bool = True

    @property
    def accept(self) -> str:
        """The header that asks the server for what this provider's model can be sent."""
        return "text/plain, image/*" if self.takes_pictures else "text/plain"

    def reply_with(self, response: httpx.Response) -> dict[str, Any]:
        """The provider's result for the server's answer: a text, or a picture with its text in a header."""
        media_type = response.headers.get("content-type", "")
        if media_type.startswith("text/plain"):
            return self.reply(response.text, failed=False)
        if "carrel-caption" not in response.headers:
            raise not_from_carrel(response)
        picture = Picture(media_type, base64.b64encode(response.content).decode())
        return self.reply(unquote(response.headers["carrel-caption"]), failed=False, picture=picture)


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
        lambda text, failed, picture=None: {"role": "tool", "tool_call_id": call_id, "content": text},
        takes_pictures=False,  # in that API, a tool's message is only text
    )


def _openai_responses(call: Any) -> ToolCall:
    result = {"type": "function_call_output", "call_id": _text_field(call, "call_id")}

    def reply(text: str, failed: bool, picture: Picture | None = None) -> dict[str, Any]:
        if picture is None:
            return {**result, "output": text}
        image = {"type": "input_image", "image_url": f"data:{picture.mime_type};base64,{picture.data}"}
        return {**result, "output": [{"type": "input_text", "text": text}, image]}

    return ToolCall(_text_field(call, "name"), _field(call, "arguments"), reply)


def _anthropic(call: Any) -> ToolCall:
    result = {"type": "tool_result", "tool_use_id": _text_field(call, "id")}

    def reply(text: str, failed: bool, picture: Picture | None = None) -> dict[str, Any]:
        if picture is None:
            return {**result, "content": text, "is_error": failed}
        source = {"type": "base64", "media_type": picture.mime_type, "data": picture.data}
        blocks = [{"type": "text", "text": text}, {"type": "image", "source": source}]
        return {**result, "content": blocks, "is_error": failed}

    return ToolCall(_text_field(call, "name"), _field(call, "input"), reply)


def _gemini(call: Any, key: str) -> ToolCall:
    name = _text_field(call, "name")
    call_id = _field(call, "id")
    result = {"id": call_id, "name": name} if call_id else {"name": name}

    def reply(text: str, failed: bool, picture: Picture | None = None) -> dict[str, Any]:
        response: dict[str, Any] = {**result, "response": {"error" if failed else "output": text}}
        if picture and key == "functionResponse":
            response["parts"] = [{"inlineData": {"mimeType": picture.mime_type, "data": picture.data}}]
        elif picture:
            response["parts"] = [{"inline_data": {"mime_type": picture.mime_type, "data": picture.data}}]
        return {key: response}

    return ToolCall(name, _field(call, "args"), reply)


def _gemini_interactions(call: Any) -> ToolCall:
    result = {
        "type": "function_result",
        "call_id": _text_field(call, "id"),
        "name": _text_field(call, "name"),
    }

    def reply(text: str, failed: bool, picture: Picture | None = None) -> dict[str, Any]:
        if picture is None:
            return {**result, "result": text, "is_error": failed}
        image = {"type": "image", "mime_type": picture.mime_type, "data": picture.data}
        return {**result, "result": [{"type": "text", "text": text}, image], "is_error": failed}

    return ToolCall(result["name"], _field(call, "arguments"), reply)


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
