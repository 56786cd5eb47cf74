"""The list of tools in the form that each model provider's API takes. Start at `catalogue`."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any, Literal

from carrel.tools.registry import offered_tools
from carrel.tools.schemas import Schema, input_schema
from carrel.tools.tool import Tool

Format = Literal["mcp", "openai", "openai-responses", "anthropic", "gemini"]
Declaration = dict[str, Any]


@cache
def catalogue(form: Format = "mcp", *, read_only: bool = False, scripts: bool = True) -> list[Declaration]:
    """The value of that API's `tools` parameter. It is shared between callers, who must not change it."""
    tools = list(offered_tools(scripts=scripts).values())
    if read_only:  # with such a token, a script is one more tool that only reads
        tools = [_for_reading(tool) for tool in tools if not tool.needs_write_access]
    declared = [_DECLARE_FOR[form](tool) for tool in tools]
    return [{"functionDeclarations": declared}] if form == "gemini" else declared


def _for_reading(tool: Tool) -> Tool:
    return replace(tool, thread_pool="read", destructive=False, idempotent=True)


def _name_and_description(tool: Tool) -> Declaration:
    return {"name": tool.name, "description": tool.description}


def _mcp(tool: Tool) -> Declaration:
    return {
        **_name_and_description(tool),
        "inputSchema": input_schema(tool),
        # A client holds refusals and pictures to it too. OpenAPI has the fields, at no cost in tokens.
        "outputSchema": {"type": "object"},
        "annotations": {
            "readOnlyHint": tool.read_only,
            "destructiveHint": tool.destructive,
            "idempotentHint": tool.idempotent,
            "openWorldHint": False,
        },
    }


def _anthropic(tool: Tool) -> Declaration:
    return {**_name_and_description(tool), "input_schema": input_schema(tool)}


def _gemini(tool: Tool) -> Declaration:
    """Gemini takes a subset of OpenAPI's schema, with types in capitals and no `additionalProperties`."""
    schema = input_schema(tool)
    for part in _nested_schemas(schema):
        part.pop("additionalProperties", None)
        part["type"] = part["type"].upper()
    return {**_name_and_description(tool), "parameters": schema}


def _openai_function(tool: Tool) -> Declaration:
    """In strict mode every argument is required, so an optional one takes `null`."""
    schema = input_schema(tool)
    for part in _nested_schemas(schema):
        if "properties" in part:
            for name, argument in part["properties"].items():
                if name not in part.get("required", ()):
                    _allow_null(argument)
            part["required"] = list(part["properties"])
    return {**_name_and_description(tool), "parameters": schema, "strict": True}


def _nested_schemas(schema: Schema) -> Iterator[Schema]:
    """The schema, and all that are within it."""
    yield schema
    if "items" in schema:
        yield from _nested_schemas(schema["items"])
    for argument in schema.get("properties", {}).values():
        yield from _nested_schemas(argument)


def _allow_null(argument: Schema) -> None:
    argument["type"] = [argument["type"], "null"]
    if "enum" in argument:
        argument["enum"] = [*argument["enum"], None]
    if "default" in argument:  # not among the keywords of strict mode
        default = f"Default: {json.dumps(argument.pop('default'))}"
        argument["description"] = f"{argument.get('description', '')} {default}".lstrip()


_DECLARE_FOR: dict[Format, Callable[[Tool], Declaration]] = {
    "mcp": _mcp,
    "openai": lambda tool: {"type": "function", "function": _openai_function(tool)},
    "openai-responses": lambda tool: {"type": "function", **_openai_function(tool)},
    "anthropic": _anthropic,
    "gemini": _gemini,
}
