"""Small helpers for paths as history spells them: relative to the workspace's root, with `/` between the names."""

import os


def with_ancestors(path: str) -> list[str]:
    """The path's folders, the outermost first, and then the path: `a/b` gives `["a", "a/b"]`."""
    names = path.split("/")
    return ["/".join(names[:end]) for end in range(1, len(names) + 1)]


def is_within(path: str, top: str) -> bool:
    """Whether `path` is `top` or lies somewhere inside it."""
    return path == top or path.startswith(top + "/")


def renamed(path: str, old: str | bytes, new: str | bytes) -> str:
    """What `path` is called once `old`, which is the path itself or one of its folders, has been renamed to `new`."""
    return os.fsdecode(new) + path[len(os.fsdecode(old)) :]
