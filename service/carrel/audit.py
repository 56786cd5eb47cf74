"""What the log says of a request besides its route: who made it, in which workspace, and which files it read.

`server/middleware.py` starts a `Trail` for each request, and logs it at the end. The code that checks access, or that
hands a file's content to a caller, adds to it. Outside a request these functions do nothing.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Trail:
    """What is known of one request so far."""

    paths: dict[str, None] | None
    """The files that it has read, each once and in order. None unless `CARREL_LOG_READS` is set."""
    user_id: str | None = None
    user_name: str | None = None
    token_id: str | None = None
    workspace_id: str | None = None
    lent: dict[str, dict[str, str]] = field(default_factory=dict)
    """What each reference that it has opened stood for, by the start of its paths, such as `firm:`."""
    paths_by_workspace: dict[str, dict[str, None]] = field(default_factory=dict)
    """The files that it has read, if it reads in several workspaces."""

    def reads(self) -> list[tuple[dict[str, Any], list[str]]]:
        """The paths in groups, each with its fields for the log: those of each reference, and the others."""
        by_prefix: dict[str, list[str]] = {}
        for path in self.paths or ():
            prefix = next(filter(path.startswith, self.lent), "")
            by_prefix.setdefault(prefix, []).append(path)
        groups: list[tuple[dict[str, Any], list[str]]] = [
            ({"lent": self.lent[prefix]} if prefix else {}, paths) for prefix, paths in by_prefix.items()
        ]
        for workspace_id, read in self.paths_by_workspace.items():
            if read:
                groups.append(({"workspace": workspace_id}, list(read)))
        return groups


_trail: ContextVar[Trail | None] = ContextVar("trail", default=None)


def start_trail(*, with_reads: bool) -> Trail:
    trail = Trail(paths={} if with_reads else None)
    _trail.set(trail)
    return trail


def note_caller(user_id: str, user_name: str, token_id: str) -> None:
    """Note whose token the request has. The first counts: a task that it starts may go on to serve others."""
    trail = _trail.get()
    if trail and trail.user_id is None:
        trail.user_id = user_id
        trail.user_name = user_name
        trail.token_id = token_id


def note_workspace(user_id: str, workspace_id: str) -> None:
    """Note the first workspace that the request reaches as its own user."""
    trail = _trail.get()
    if trail and trail.workspace_id is None and trail.user_id == user_id:
        trail.workspace_id = workspace_id


def note_reference(name: str, workspace_id: str, path: str) -> None:
    """Note which folder of which workspace a reference lends, since the name may stand for another tomorrow."""
    trail = _trail.get()
    if trail and trail.paths is not None:
        trail.lent[f"{name}:"] = {"workspace": workspace_id, "path": path}


@contextmanager
def reading_in(workspace_id: str) -> Iterator[None]:
    """Note the reads within the `with` as that workspace's, for a request that goes through several."""
    trail = _trail.get()
    if trail is None or trail.paths is None:
        yield
        return
    outer = trail.paths
    trail.paths = trail.paths_by_workspace.setdefault(workspace_id, {})
    try:
        yield
    finally:
        trail.paths = outer


def note_read(path: str) -> None:
    """Note that the caller gets a file's content, or something made from it."""
    trail = _trail.get()
    if trail and trail.paths is not None:
        trail.paths[path] = None


def note_reads(paths: Iterable[str]) -> None:
    """As `note_read`, for several. They are not even iterated over unless reads are logged."""
    trail = _trail.get()
    if trail and trail.paths is not None:
        trail.paths.update(dict.fromkeys(paths))
