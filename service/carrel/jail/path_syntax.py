"""Parsing a path as a caller spells it into the names that lead there from the root. No file is opened."""

import logging
import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from carrel.errors import CarrelError, quoted

if TYPE_CHECKING:
    from carrel.settings import Settings

log = logging.getLogger("carrel.jail")

REFERENCE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}")
_FOREIGN_ROOT = re.compile(r"[A-Za-z]:(?:/|$)|~(?:/|$)|//(?=[^/])")  # a drive, a home, a UNC share


def check_text(path: str, settings: "Settings") -> None:
    """Refuse a path that is too long, or holds what no file name can."""
    try:
        size = len(os.fsencode(path))
    except UnicodeEncodeError:
        raise _invalid("The path holds a lone surrogate, which no file name can.", "Remove it.") from None
    if size > settings.max_path_bytes:
        raise _invalid(
            f"The path has {size} bytes; the limit is {settings.max_path_bytes:d}.", "Use a shorter path."
        )
    if "\0" in path:
        raise _invalid("The path holds a NUL character, which no file name can.", "Remove it.")


def check_depth(depth: int, settings: "Settings") -> None:
    if depth > settings.max_path_depth:
        raise _invalid(
            f"The path is {depth} names deep; the limit is {settings.max_path_depth}.", "Use fewer folders."
        )


def reference_name(path: str) -> str | None:
    """The `firm` of `firm:leases/a.docx`, if the path starts as one in a reference does."""
    name, colon, _ = path.partition(":")
    return name if colon and REFERENCE_NAME.fullmatch(name) else None


def split(path: str, root: str, in_root: Callable[[str], bool]) -> list[str]:
    """The names from the root to `path`, with `.` and `..` worked out. `in_root` tells whether the root has a name."""
    if foreign := _FOREIGN_ROOT.match(path):
        raise outside("The path names a drive, a share or a home folder.", path[foreign.end() :])
    if path.startswith("/"):
        path = _from_absolute(path, root, in_root)
    names: list[str] = []
    for name in path.split("/"):
        if name == "..":
            if not names:
                raise outside("The path climbs above the workspace's root.", path.rpartition("/")[2])
            names.pop()
        elif name and name != ".":
            names.append(name)
    return names


def below(root: str, path: str) -> str | None:
    """What follows `root` in an absolute path, or None. `/a/app2` is not below `/a/app`."""
    return path[len(root) :] if path == root or path.startswith(root + "/") else None


def outside(detail: str, meant: str) -> CarrelError:
    """Log that a path leads out, and give the refusal. Its hint is a relative spelling of `meant`."""
    relative = "/".join(name for name in meant.split("/") if name not in ("", ".", "..")) or "."
    log.warning("outside_workspace: %s", detail)
    return CarrelError(
        "outside_workspace",
        f"{detail} Only files inside the workspace can be reached.",
        f"Give a path relative to the workspace's root, such as {quoted(relative)}.",
    )


def _from_absolute(path: str, root: str, in_root: Callable[[str], bool]) -> str:
    """An absolute path as one in the workspace. `/Notes/a.md` counts as one if the root has `Notes`."""
    if (inside := below(root, path)) is not None:
        return inside
    detail = "The path is absolute and does not lie in the workspace."
    if below(os.path.dirname(os.path.dirname(root)), path) is not None:
        raise outside(detail, os.path.basename(path))  # a neighbour on the server: repeat none of its path
    first = next((name for name in path.split("/") if name not in ("", ".")), None)
    if first is None or first == ".." or in_root(first):
        return path
    raise outside(detail, path)


def _invalid(detail: str, hint: str) -> CarrelError:
    return CarrelError("invalid_path", detail, hint)
