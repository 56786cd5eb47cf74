"""Which symbolic links may travel: only those that lead to a place within their workspace."""

import os
import posixpath
from itertools import takewhile

from carrel.jail import path_syntax

LONGEST_TARGET_BYTES = 4095


def stays_inside(path: str, target: str) -> bool:
    """Whether a link at `path` stays within the workspace, provided that every other link does.

    A `..` counts only at the target's start. After a name, which may be a link itself, it could lead anywhere.
    """
    if not target or target.startswith("/") or "\0" in target:
        return False
    names = [name for name in target.split("/") if name not in ("", ".")]
    climbs = len(list(takewhile("..".__eq__, names)))
    return climbs <= path.count("/") and ".." not in names[climbs:]


def portable_target(root: str, path: str, target: str) -> str | None:
    """The target that a link has in an export, or None if it cannot travel. `root` is its workspace's folder."""
    for spelling in (root, os.path.realpath(root)):
        inside = path_syntax.below(spelling, target)
        if inside is not None and ".." not in inside.split("/"):
            return posixpath.relpath(inside or "/", posixpath.dirname("/" + path))
    return target if stays_inside(path, target) else None
