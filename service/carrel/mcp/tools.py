"""A tool call as an MCP result: text for the model, and the same structure as over REST."""

import base64
from collections.abc import Mapping
from typing import Any

import orjson

from carrel.errors import CarrelError
from carrel.files.reading import Image, read_image
from carrel.history.past import open_file
from carrel.tools.escapes import escape, unescape
from carrel.tools.registry import find_tool
from carrel.workspaces.access import Workspace


def call_tool(workspace: Workspace, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    tool = find_tool(name)
    try:
        result = tool.call(workspace, arguments)
    except CarrelError as error:
        if name == "read_file" and error.code == "binary_file":
            with open_file(workspace, unescape(arguments["path"]), arguments.get("version")) as (path, file):
                if image := read_image(path, file):
                    return _shown(image)
        raise
    return _result(tool.render(result), result)


def refusal(error: CarrelError) -> dict[str, Any]:
    """A result and not a protocol error, which clients keep from the model."""
    return {**_result(f"Error {error}", error.problem()), "isError": True}


def well_formed(value: Any) -> Any:
    """The value with each lone surrogate spelled out. The official Python client cannot parse one."""
    try:
        orjson.dumps(value)
    except TypeError:
        return _spelled_out(value)
    return value


def _spelled_out(value: Any) -> Any:
    match value:
        case str():
            return value.encode(errors="backslashreplace").decode()
        case list():
            return [_spelled_out(item) for item in value]
        case dict():
            return {key: _spelled_out(item) for key, item in value.items()}
    return value


def _result(text: str, structure: Mapping[str, Any], *blocks: dict[str, str]) -> dict[str, Any]:
    content = [{"type": "text", "text": text}, *blocks]
    return {"content": content, "structuredContent": structure, "isError": False, "resultType": "complete"}


def _shown(image: Image) -> dict[str, Any]:
    size = len(image.data)
    return _result(
        f"{escape(image.path)} ({image.mime_type}, {size} bytes, version {image.version})",
        {"path": image.path, "mime_type": image.mime_type, "size": size, "version": image.version},
        {"type": "image", "mimeType": image.mime_type, "data": base64.b64encode(image.data).decode()},
    )
