"""A tool call as an MCP result: text for the model and, unless it is `text_only`, the structure that REST gives."""

from typing import Any

from carrel.errors import CarrelError
from carrel.mcp.pictures import caption, picture_asked_for
from carrel.settings import Settings
from carrel.tools.model_answers import (
    ModelAnswer,
    answer_call,
    answer_if_it_fits,
    answer_refusal,
    escape_surrogates,
    shortened_answer,
)
from carrel.tools.read_tool import READ_FILE
from carrel.tools.registry import find_tool
from carrel.tools.tool import Tool, ToolResult
from carrel.workspaces.access import Workspace


def call_tool(workspace: Workspace, name: str, arguments: dict[str, Any], text_only: bool) -> dict[str, Any]:
    """Run a tool in this thread, and give its MCP result. `read_file` of a picture gives the picture."""
    tool = find_tool(name)
    if tool is READ_FILE and (picture := picture_asked_for(workspace, tool.parse(arguments))):
        limit = workspace.store.settings.max_model_chars
        answer = shortened_answer(escape_surrogates(picture.facts), caption, limit, structured=not text_only)
        return _result(
            answer, {"type": "image", "mimeType": picture.facts["mime_type"], "data": picture.data}
        )
    return _result(answer_call(tool, workspace, arguments, structured=not text_only))


def result_if_it_fits(
    tool: Tool, result: ToolResult, settings: Settings, text_only: bool
) -> dict[str, Any] | None:
    """The MCP result for what a tool has returned already. None if that is too long for a model."""
    answer = answer_if_it_fits(tool, result, settings.max_model_chars, structured=not text_only)
    return _result(answer) if answer else None


def refusal(error: CarrelError, limit: int, text_only: bool) -> dict[str, Any]:
    """A tool's refusal as an MCP result. It is not a protocol error, since clients keep those from the model."""
    return {**_result(answer_refusal(error, limit, structured=not text_only)), "isError": True}


def _result(answer: ModelAnswer, *blocks: dict[str, str]) -> dict[str, Any]:
    content = [{"type": "text", "text": answer.text}, *blocks]
    result: dict[str, Any] = {"content": content}
    if answer.structure is not None:
        result["structuredContent"] = answer.structure
    result["isError"] = False
    result["resultType"] = "complete"
    return result
