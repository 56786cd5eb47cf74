"""A tool's arguments and result as JSON Schema, in as few words and keywords as will do.

Every provider takes a different subset of JSON Schema. Arguments keep to what they have in common:
no references, no unions and no titles.
"""

from typing import Any

from pydantic import TypeAdapter

from carrel.tools.tool import Tool

Schema = dict[str, Any]

_KEPT: tuple[str, ...] = ("type", "enum", "description")


def input_schema(tool: Tool) -> Schema:
    full = tool.arguments.model_json_schema()
    schema = {
        "type": "object",
        "properties": {name: _argument(field) for name, field in full["properties"].items()},
        "required": full.get("required"),
        "additionalProperties": False,
    }
    return {keyword: value for keyword, value in schema.items() if value is not None}


def output_schema(tool: Tool) -> Schema:
    """No field is required, because clients also hold refusals and images to this schema."""
    full = TypeAdapter[Any](tool.result).json_schema()
    fields = {name: _field(field, full.get("$defs", {})) for name, field in full["properties"].items()}
    return {"type": "object", "properties": fields}


def _argument(field: Schema) -> Schema:
    """`null` is left out of the type: for any optional argument it means the same as no value."""
    field = {**field.get("anyOf", [{}])[0], **field}
    schema = {keyword: field[keyword] for keyword in _KEPT if keyword in field}
    if field.get("default"):  # that a flag is off, or a count 0, goes without saying
        schema["default"] = field["default"]
    return schema


def _field(field: Schema, definitions: dict[str, Schema]) -> Schema:
    if "anyOf" in field:
        return {"anyOf": field["anyOf"]}
    if "$ref" not in field.get("items", ()):
        return {"type": field["type"]}
    # Items are told in words. The official Python client would check each of them against a schema,
    # which takes many times longer than the listing itself.
    item = definitions[field["items"]["$ref"].rpartition("/")[2]]
    names = (name + "?" * (name not in item["required"]) for name in item["properties"])
    return {"type": "array", "description": f"{{{', '.join(names)}}}"}
