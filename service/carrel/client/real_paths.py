"""Asking a workspace how it spells a path."""

import posixpath
from collections.abc import Mapping
from typing import Any, Protocol

from carrel.errors import CarrelError


class Tools(Protocol):
    def call_tool(self, name: str, arguments: Mapping[str, Any], /) -> Mapping[str, Any]: ...


def real_path(tools: Tools, path: str) -> str:
    """Where a path leads, past links and other spellings. Names that do not exist stay as they are."""
    try:
        return str(tools.call_tool("list_files", {"path": path, "limit": 1})["path"])
    except CarrelError as error:
        folder, name = posixpath.split(path.replace("\\", "/").rstrip("/"))
        if error.code != "not_found" or name in ("", "."):
            raise
    return posixpath.normpath(posixpath.join(real_path(tools, folder or "."), name))
