"""The tools' arguments and results as JSON Schema."""

from typing import Any

from carrel.tools.tool import Tool

Schema = dict[str, Any]

_KEPT: tuple[str, ...] = ("type", "enum", "items", "description")


def input_schema(tool: Tool) -> Schema:
    """For a model, in as few words and keywords as will do.

    Every provider takes a different subset of JSON Schema. This keeps to what they have in common:
    no references, no unions and no titles.
    """
    full = tool.arguments.model_json_schema()
    schema = {
        "type": "object",
        "properties": {name: _argument(field) for name, field in full["properties"].items()},
        "required": full.get("required"),
        "additionalProperties": False,
    }
    return {keyword: value for keyword, value in schema.items() if value is not None}


def _argument(field: Schema) -> Schema:
    """`null` is left out of the type: for any optional argument it means the same as no value."""
    field = {**field.get("anyOf", [{}])[0], **field}
    schema = {keyword: field[keyword] for keyword in _KEPT if keyword in field}
    if field.get("default"):  # that a flag is off, or a count 0, goes without saying
        schema["default"] = field["default"]
    return schema
