"""A manifest says what is at every path of a workspace. With an earlier one, only changed files are read."""

import errno
import hashlib
import json
import marshal
import os
import time
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from carrel.errors import CarrelError
from carrel.files.changing.journal import FOLDER, State, examine
from carrel.files.folder_cache import cached_folder
from carrel.jail import Jail, OpenFile
from carrel.jail.walk import walk_runs
from carrel.memo import fingerprint, settled

_FORMAT = 1
_OUT_OF_REACH = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES, errno.EPERM)

Mark = tuple[int, ...] | None
"""A file's fingerprint, or None while that proves nothing. A folder's is empty."""
Keep = Callable[[State, bytes | OpenFile], None]


class Item(NamedTuple):
    state: State
    mark: Mark


Manifest = dict[str, Item]


def survey(jail: Jail) -> dict[str, Mark]:
    """The mark of every file, link and folder. What Carrel's user may not read is left out."""
    marks: dict[str, Mark] = {}
    now = time.time_ns()
    with jail.locate_exactly(".") as root:
        runs = walk_runs(root, on_error=lambda path, error: _unless_out_of_reach(error), read=cached_folder)
        for folder, prefix, names, kinds in runs:
            for name in names:
                try:
                    if (kind := kinds.get(name)) != "other":
                        marks[prefix + name] = (
                            () if kind == "directory" else _mark(os.lstat(name, dir_fd=folder), now)
                        )
                except OSError as error:
                    _unless_out_of_reach(error)
    return marks


def signature(marks: dict[str, Mark]) -> str | None:
    """Two surveys with one signature saw the same content. None: a file changed too lately to tell."""
    return None if None in marks.values() else hashlib.sha256(marshal.dumps(marks, 2)).hexdigest()


def take_stock(
    jail: Jail, marks: Mapping[str, Mark], earlier: Manifest, keep: Keep | None = None
) -> Manifest:
    """The manifest for a survey. What has to be read is also given to `keep`."""
    manifest: Manifest = {}
    for path, mark in marks.items():
        item = earlier.get(path)
        if item is None or mark is None or item.mark != mark:
            item = look(jail, path, keep=keep)
        if item is not None:
            manifest[path] = item
    return manifest


def look(jail: Jail, path: str, earlier: Item | None = None, keep: Keep | None = None) -> Item | None:
    """What is at one path now."""
    try:
        with jail.locate_exactly(path) as location:
            if location.kind in (None, "other"):
                return None
            mark = () if location.kind == "directory" else _mark(location.lstat(), time.time_ns())
            if earlier and mark is not None and earlier.mark == mark:
                return earlier
            with examine(location) as found:
                if keep:
                    keep(*found)
                return Item(found.state, mark)
    except CarrelError as error:
        if error.code not in ("not_a_directory", "is_directory", "binary_file"):  # it changed its kind
            raise
    except OSError as error:
        _unless_out_of_reach(error)
    return None


def states(manifest: Manifest) -> dict[str, State]:
    return {path: item.state for path, item in manifest.items()}


def differing(left: Mapping[str, State], right: Mapping[str, State]) -> list[str]:
    return sorted({path for path, _ in left.items() ^ right.items()})


def of_folders(paths: Iterable[str]) -> Manifest:
    return dict.fromkeys(paths, Item(FOLDER, ()))


def pack(manifest: Manifest) -> bytes:
    """zlib of the JSON `[1, [[path, kind, version, size, mode, mark], …]]`, where 1 is the format."""
    rows = [(path, *item.state, item.mark) for path, item in manifest.items()]
    return zlib.compress(json.dumps([_FORMAT, rows], separators=(",", ":")).encode(), 1)


def unpack(data: bytes) -> Manifest:
    _, rows = json.loads(zlib.decompress(data))
    return {path: Item(State(*state), mark if mark is None else tuple(mark)) for path, *state, mark in rows}


def _mark(status: os.stat_result, now: int) -> Mark:
    return fingerprint(status) if settled(status, now) else None


def _unless_out_of_reach(error: OSError) -> None:
    if error.errno not in _OUT_OF_REACH:
        raise error
