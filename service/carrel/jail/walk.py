"""Walking a tree in path order, without following links."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Generator, Iterator
from itertools import islice
from typing import NamedTuple

from carrel.disk import TEMPORARY_PREFIX
from carrel.jail.entries import FILE_FLAGS, FOLDER_FLAGS, Entry
from carrel.jail.scope import Scope
from carrel.results.files import Kind

_MOST_NAMES_IN_A_RUN = 512
_FIRST_READ = 120 << 10  # above this, malloc maps fresh memory for every read


class Folder(NamedTuple):
    """What one folder holds. Nobody changes it, so it can be shared."""

    names: list[str]
    """Sorted."""
    kinds: dict[str, Kind]
    """The kind of each name that is not a regular file."""
    subfolders: list[str]
    """Each with a `/` behind it, which sorts it where its content belongs: `a`, `a.txt`, `a/b`."""


Run = tuple[int, str, list[str], dict[str, Kind]]
"""Neighbours in path order: their folder's descriptor, its path and a `/`, their names, its `kinds`."""


class _Level(NamedTuple):
    """An open folder on the way down."""

    fd: int
    prefix: str
    kinds: dict[str, Kind]
    steps: Iterator[list[str] | str]


def read_folder(fd: int) -> Folder:
    """All that an open folder holds, but for Carrel's own hidden names."""
    names: list[str] = []
    kinds: dict[str, Kind] = {}
    with os.scandir(fd) as entries:
        for entry in entries:
            names.append(entry.name)
            if not entry.is_file(follow_symlinks=False):
                kinds[entry.name] = _kind(entry)
    names.sort()
    start = end = bisect_left(names, TEMPORARY_PREFIX)
    while end < len(names) and names[end].startswith(TEMPORARY_PREFIX):
        kinds.pop(names[end], None)
        end += 1
    del names[start:end]
    subfolders = [name + "/" for name, kind in kinds.items() if kind == "directory"]
    subfolders.sort()
    return Folder(names, kinds, subfolders)


def visible_part(folder: Folder, prefix: str, scope: Scope) -> Folder:
    """As much of a folder as exists for a caller. `prefix` is its path and a `/`, or empty for the root."""
    if not scope.hides or prefix.removesuffix("/") in scope.readable:
        return folder
    names = [name for name in folder.names if scope.shows(prefix + name, folder.kinds.get(name))]
    kinds = {name: folder.kinds[name] for name in names if name in folder.kinds}
    return Folder(names, kinds, [name for name in folder.subfolders if name[:-1] in kinds])


def read_small(folder: int, name: str, limit: int) -> bytes | None:
    """The content of what a walk has just seen as a regular file. None past `limit`, and for a long binary.

    This spares most files the `fstat` of `Entry.open_file`, which costs as much as reading them.
    Should a link, a folder or a FIFO have taken the file's place, `open` or `pread` fails at once.
    """
    fd = os.open(name, FILE_FLAGS, dir_fd=folder)
    try:
        data = os.pread(fd, _FIRST_READ, 0)
        if len(data) < _FIRST_READ:
            return data
        size = os.fstat(fd).st_size
        if size > limit or b"\0" in data:
            return None
        return os.pread(fd, size, 0)
    finally:
        os.close(fd)


def walk(
    top: Entry,
    *,
    enter: Callable[[str], bool] | None = None,
    after: str = "",
    on_error: Callable[[str, OSError], None] | None = None,
    read: Callable[[int], Folder] = read_folder,
) -> Iterator[Entry]:
    """All that its scope shows below the folder `top`, by path. An entry is usable until the next is taken.

    `enter` is asked, with its path, whether to go into a folder. `after` resumes behind that path.
    A folder that cannot be opened goes to `on_error`; without one, the error is raised. `read` lists a folder.
    """
    for fd, prefix, names, kinds in walk_runs(top, enter=enter, after=after, on_error=on_error, read=read):
        for name in names:
            yield Entry(fd, name, prefix + name, kinds.get(name, "file"), top.scope)


def walk_runs(
    top: Entry,
    *,
    enter: Callable[[str], bool] | None = None,
    after: str = "",
    on_error: Callable[[str, OSError], None] | None = None,
    read: Callable[[int], Folder] = read_folder,
) -> Generator[Run, None, None]:
    """`walk`, many names at a time, for callers that drop most of them. `read` may answer from a cache."""
    stack = [_open_level(top.open_folder(), top.prefix, after, read, top.scope)]
    try:
        while stack:
            fd, prefix, kinds, steps = stack[-1]
            for step in steps:
                if isinstance(step, list):
                    yield fd, prefix, step, kinds
                elif enter is None or enter(prefix + step):
                    try:
                        inner = os.open(step, FOLDER_FLAGS, dir_fd=fd)
                        stack.append(_open_level(inner, f"{prefix}{step}/", after, read, top.scope))
                        break
                    except OSError as error:
                        if on_error is None:
                            raise
                        on_error(prefix + step, error)
            else:
                os.close(stack.pop().fd)
    finally:
        for level in stack:
            os.close(level.fd)


def _open_level(fd: int, prefix: str, after: str, read: Callable[[int], Folder], scope: Scope) -> _Level:
    try:
        folder = visible_part(read(fd), prefix, scope)
    except BaseException:
        os.close(fd)
        raise
    after_here = after.removeprefix(prefix) if after.startswith(prefix) else ""
    return _Level(fd, prefix, folder.kinds, _steps(folder, after_here))


def _steps(folder: Folder, after: str) -> Iterator[list[str] | str]:
    """Runs of names, and between them the name of each subfolder whose content comes next."""
    names = folder.names
    start = bisect_right(names, after)
    first_name, slash, _ = after.partition("/")
    first_subfolder = bisect_left(folder.subfolders, first_name + slash)
    for subfolder in islice(folder.subfolders, first_subfolder, None):
        end = bisect_left(names, subfolder, start)
        yield from _runs(names, start, end)
        yield subfolder.removesuffix("/")
        start = end
    yield from _runs(names, start, len(names))


def _runs(names: list[str], start: int, end: int) -> Iterator[list[str]]:
    for run_start in range(start, end, _MOST_NAMES_IN_A_RUN):
        yield names[run_start : min(run_start + _MOST_NAMES_IN_A_RUN, end)]


def _kind(entry: os.DirEntry[str]) -> Kind:
    if entry.is_dir(follow_symlinks=False):
        return "directory"
    return "symlink" if entry.is_symlink() else "other"
