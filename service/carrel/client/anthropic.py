"""Adapters for Anthropic's tool runner, which need `carrel[anthropic]`.

`CarrelMemoryTool` keeps Claude's memory in a session's workspace; its commands are in `memory.py`. `runner_tools`
offers Carrel's own tools. Each has an async twin.
"""

from collections.abc import Awaitable
from typing import Any, cast

from anthropic.lib.tools import (
    BetaAsyncBuiltinFunctionTool,
    BetaBuiltinFunctionTool,
    BetaFunctionToolResultType,
    ToolError,
)
from anthropic.tools.memory import BetaAbstractMemoryTool, BetaAsyncAbstractMemoryTool
from anthropic.types import beta

from carrel.client.errors import UnreachableError
from carrel.client.memory import Memories
from carrel.client.session import AsyncSession
from carrel.client.sync_client import Session
from carrel.client.transports import run_blocking
from carrel.errors import CarrelError

__all__ = ["AsyncCarrelMemoryTool", "CarrelMemoryTool", "async_runner_tools", "runner_tools"]

# Our hints for these errors name tools or arguments that the memory tool does not have.
_MEMORY_TOOL_HINTS = {
    "already_exists": "Choose another name, or change the file with `str_replace`, or `delete` it first.",
    "ambiguous_match": "Add neighbouring text until it is unique.",
    "not_found": "`view` shows what /memories holds.",
    "is_directory": "Name a file in it. `view` shows what it holds.",
}


class CarrelMemoryTool(BetaAbstractMemoryTool):
    """Claude's `/memories`, kept in `folder` of the session's workspace."""

    def __init__(
        self,
        session: Session,
        folder: str = "memories",
        *,
        cache_control: beta.BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._tool = AsyncCarrelMemoryTool(session._core, folder)

    def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> str:
        return run_blocking(self._tool.view(command))

    def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> str:
        return run_blocking(self._tool.create(command))

    def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> str:
        return run_blocking(self._tool.str_replace(command))

    def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> str:
        return run_blocking(self._tool.insert(command))

    def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> str:
        return run_blocking(self._tool.delete(command))

    def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> str:
        return run_blocking(self._tool.rename(command))

    def clear_all_memory(self) -> str:
        return run_blocking(self._tool.clear_all_memory())


class AsyncCarrelMemoryTool(BetaAsyncAbstractMemoryTool):
    """Claude's `/memories`, kept in `folder` of the session's workspace."""

    def __init__(
        self,
        session: AsyncSession,
        folder: str = "memories",
        *,
        cache_control: beta.BetaCacheControlEphemeralParam | None = None,
    ) -> None:
        super().__init__(cache_control=cache_control)
        self._memories = Memories(session, folder)

    async def view(self, command: beta.BetaMemoryTool20250818ViewCommand) -> str:
        return await _with_tool_errors(self._memories.view(command.path, command.view_range))

    async def create(self, command: beta.BetaMemoryTool20250818CreateCommand) -> str:
        return await _with_tool_errors(self._memories.create(command.path, command.file_text))

    async def str_replace(self, command: beta.BetaMemoryTool20250818StrReplaceCommand) -> str:
        return await _with_tool_errors(
            self._memories.str_replace(command.path, command.old_str, command.new_str)
        )

    async def insert(self, command: beta.BetaMemoryTool20250818InsertCommand) -> str:
        return await _with_tool_errors(
            self._memories.insert(command.path, command.insert_line, command.insert_text)
        )

    async def delete(self, command: beta.BetaMemoryTool20250818DeleteCommand) -> str:
        return await _with_tool_errors(self._memories.delete(command.path))

    async def rename(self, command: beta.BetaMemoryTool20250818RenameCommand) -> str:
        return await _with_tool_errors(self._memories.rename(command.old_path, command.new_path))

    async def clear_all_memory(self) -> str:
        return await _with_tool_errors(self._memories.clear())


def runner_tools(session: Session) -> list[BetaBuiltinFunctionTool]:
    """Every tool that the session's token may call, for `Anthropic().beta.messages.tool_runner`."""
    return [
        _RunnerTool(_AsyncRunnerTool(session._core, definition)) for definition in session.tools("anthropic")
    ]


async def async_runner_tools(session: AsyncSession) -> list[BetaAsyncBuiltinFunctionTool]:
    """Every tool that the session's token may call, for `AsyncAnthropic().beta.messages.tool_runner`."""
    return [_AsyncRunnerTool(session, definition) for definition in await session.tools("anthropic")]


class _AsyncRunnerTool(BetaAsyncBuiltinFunctionTool):
    def __init__(self, session: AsyncSession, definition: beta.BetaToolParam) -> None:
        self._session = session
        self._definition = definition

    def to_dict(self) -> beta.BetaToolParam:
        return self._definition

    async def call(self, input: object) -> BetaFunctionToolResultType:
        call: dict[str, Any] = {"type": "tool_use", "id": "", "name": self.name, "input": input}
        result = await self._session.answer(call)
        if result["is_error"]:
            raise ToolError(result["content"])
        return cast(BetaFunctionToolResultType, result["content"])


class _RunnerTool(BetaBuiltinFunctionTool):
    def __init__(self, tool: _AsyncRunnerTool) -> None:
        self._tool = tool

    def to_dict(self) -> beta.BetaToolParam:
        return self._tool.to_dict()

    def call(self, input: object) -> BetaFunctionToolResultType:
        return run_blocking(self._tool.call(input))


async def _with_tool_errors(command: Awaitable[str]) -> str:
    """Run a command, and raise a refusal as a `ToolError`. The runner shows that to the model, and logs any other."""
    try:
        return await command
    except UnreachableError:
        raise
    except CarrelError as error:
        detail = error.detail_with("`old_str`") if error.argument == "old_text" else error.detail
        hint = _MEMORY_TOOL_HINTS.get(error.code, error.hint)
        raise ToolError(f"Error {error.code}: {detail}\nHint: {hint}") from error
