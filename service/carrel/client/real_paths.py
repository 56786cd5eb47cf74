"""Asks the server for a path's real form, past links and other spellings. No file need exist at the path.

The adapters use this to keep an agent within a folder or within its rules, and `folder_copy.py` to find a folder.
"""

from collections.abc import Mapping
from typing import Any, Protocol

from carrel.client.session import AsyncSession
from carrel.errors import CarrelError


class ToolCaller(Protocol):
    def call_tool(self, name: str, arguments: Mapping[str, Any], /) -> Mapping[str, Any]: ...


def real_path(tools: ToolCaller, path: str) -> str:
    """Where a path leads, as the workspace spells it."""
    try:
        return str(tools.call_tool("list_files", {"path": path, "limit": 1})["path"])
    except CarrelError as error:
        return _missing_path(error)


async def async_real_path(session: AsyncSession, path: str) -> str:
    """As `real_path`, for an async session."""
    try:
        return str((await session.call_tool("list_files", {"path": path, "limit": 1}))["path"])
    except CarrelError as error:
        return _missing_path(error)


def is_listing_of_file(listing: Mapping[str, Any]) -> bool:
    """Whether the path given to `list_files` led to a file and not a folder.

    A file lists as itself. A mail or a ZIP lists its parts, and is itself the listing's `file`.
    """
    listed_paths = [entry["path"] for entry in listing["entries"]]
    return "file" in listing or listed_paths == [listing["path"]]


def _missing_path(error: CarrelError) -> str:
    """The path that the error says does not exist. Any other error is raised."""
    if error.code == "not_found" and "path" in error.extra:
        return str(error.extra["path"])
    raise error
