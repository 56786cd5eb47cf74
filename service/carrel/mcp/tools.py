"""A tool call as an MCP result: text for the model and, unless it is `text_only`, the structure that REST gives."""

from typing import Any

from carrel.errors import CarrelError
from carrel.settings import Settings
from carrel.tools.model_answers import ModelAnswer, answer_call, answer_if_it_fits, answer_refusal
from carrel.tools.registry import find_tool
from carrel.tools.tool import Tool, ToolResult
from carrel.workspaces.access import Workspace


def call_tool(workspace: Workspace, name: str, arguments: dict[str, Any], text_only: bool) -> dict[str, Any]:
    """Run a tool in this thread, and give its MCP result. `read_file` of a picture gives the picture."""
    tool = find_tool(name, scripts=workspace.store.settings.scripts)
    return _result(answer_call(tool, workspace, arguments, structured=not text_only, takes_pictures=True))


def result_if_it_fits(
    tool: Tool, result: ToolResult, settings: Settings, text_only: bool
) -> dict[str, Any] | None:
    """The MCP result for what a tool has returned already. None if that is too long for a model."""
    answer = answer_if_it_fits(tool, result, settings.max_model_chars, structured=not text_only)
    return _result(answer) if answer else None


def refusal(error: CarrelError, limit: int, text_only: bool) -> dict[str, Any]:
    """A tool's refusal as an MCP result. It is not a protocol error, since clients keep those from the model."""
    return {**_result(answer_refusal(error, limit, structured=not text_only)), "isError": True}


def _result(answer: ModelAnswer) -> dict[str, Any]:
    content = [{"type": "text", "text": answer.text}]
    if answer.picture:
        content.append({"type": "image", "mimeType": answer.picture.mime_type, "data": answer.picture.data})
    result: dict[str, Any] = {"content": content}
    if answer.structure is not None:
        result["structuredContent"] = answer.structure
    result["isError"] = False
    result["resultType"] = "complete"
    return result
