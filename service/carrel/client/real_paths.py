"""Asking a workspace where a path leads, past links and other spellings. Nothing need be there."""

from collections.abc import Mapping
from typing import Any, Protocol

from carrel.client.session import AsyncSession
from carrel.errors import CarrelError


class Tools(Protocol):
    def call_tool(self, name: str, arguments: Mapping[str, Any], /) -> Mapping[str, Any]: ...


def real_path(tools: Tools, path: str) -> str:
    try:
        return str(tools.call_tool("list_files", {"path": path, "limit": 1})["path"])
    except CarrelError as error:
        return _missing_path(error)


async def async_real_path(session: AsyncSession, path: str) -> str:
    try:
        return str((await session.call_tool("list_files", {"path": path, "limit": 1}))["path"])
    except CarrelError as error:
        return _missing_path(error)


def _missing_path(error: CarrelError) -> str:
    """The path that the error says does not exist. Any other error is raised."""
    if error.code == "not_found" and "path" in error.extra:
        return str(error.extra["path"])
    raise error
