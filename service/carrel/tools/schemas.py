"""A tool's arguments as the JSON Schema that a model is sent."""

from typing import Any

from carrel.tools.tool import Tool

Schema = dict[str, Any]

_KEYWORDS_KEPT: tuple[str, ...] = ("type", "enum", "items", "description")


def input_schema(tool: Tool) -> Schema:
    """The schema of a tool's arguments, in as few words and keywords as will do.

    Every provider takes a different subset of JSON Schema. This keeps to what they have in common:
    no references, no unions and no titles.
    """
    full = tool.arguments.model_json_schema()
    properties = {name: _argument_schema(field) for name, field in full["properties"].items()}
    schema: Schema = {"type": "object", "properties": properties}
    if "required" in full:
        schema["required"] = full["required"]
    schema["additionalProperties"] = False
    return schema


def _argument_schema(field: Schema) -> Schema:
    """One argument's schema. `null` is left out of its type: for an optional argument it means no value."""
    if "anyOf" in field:  # its own type, and then `null`
        field = {**field["anyOf"][0], **field}
    schema = {keyword: field[keyword] for keyword in _KEYWORDS_KEPT if keyword in field}
    if field.get("default"):  # that a flag is off, or a count 0, goes without saying
        schema["default"] = field["default"]
    return schema
