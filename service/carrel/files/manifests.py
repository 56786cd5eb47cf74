"""Manifests: the state of every path in a workspace at one moment.

A checkpoint is a manifest, and so is the inventory by which other programs' changes are noticed. One is made in
two steps. `survey` takes each path's cheap *mark*, and `manifest_from_survey` reads only the files whose mark
differs from that in an earlier manifest.
"""

import errno
import hashlib
import json
import marshal
import os
import time
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from operator import itemgetter
from typing import NamedTuple

from carrel import disk
from carrel.errors import CarrelError
from carrel.file_cache import fingerprint, settled
from carrel.files.folder_cache import cached_folder
from carrel.files.states import FOLDER, ExaminedEntry, State, examine_at, same
from carrel.jail import Jail
from carrel.jail.walk import walk_runs

_FORMAT = 2
_DIGEST_COLUMN = 2
_OUT_OF_REACH = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EACCES, errno.EPERM)

Mark = tuple[int, ...]
"""A file's fingerprint (inode, size, mtime, ctime), or a folder's mode."""
Keep = Callable[[ExaminedEntry], State]
"""Stores a file's content, and returns its state."""

WHY_UNREAD = "The checkpoint lacks it: it could not be read, or an export left it out."


class ManifestItem(NamedTuple):
    """What a manifest says of one path."""

    state: State
    mark: Mark
    settled: bool = True
    """The same mark proves the same content. Not so for a file that was read within the tick of its last change."""


Manifest = dict[str, ManifestItem]


def survey(jail: Jail) -> dict[str, Mark]:
    """The mark of every file, link and folder. What Carrel's user may not read is left out."""
    marks: dict[str, Mark] = {}
    with jail.locate_exactly(".") as root:
        runs = walk_runs(
            root, on_error=lambda path, error: raise_unless_out_of_reach(error), read=cached_folder
        )
        for folder, prefix, names, kinds in runs:
            lstat = disk.lstat_for(folder, names)
            for name in names:
                try:
                    kind = kinds.get(name)
                    if kind != "other":
                        marks[prefix + name] = _mark(lstat(name, dir_fd=folder), kind)
                except OSError as error:
                    raise_unless_out_of_reach(error)
    return marks


def signature(marks: dict[str, Mark]) -> str:
    """A digest of a survey. Two with one signature saw the same content, if the first one's manifest `is_settled`."""
    return hashlib.sha256(marshal.dumps(marks, 2)).hexdigest()


def is_settled(manifest: Manifest) -> bool:
    return all(item.settled for item in manifest.values())


def manifest_from_survey(
    jail: Jail, marks: Mapping[str, Mark], earlier: Manifest, keep: Keep | None = None
) -> Manifest:
    """The manifest for a survey. What has to be read is also given to `keep`."""
    manifest: Manifest = {}
    for path, mark in marks.items():
        item = earlier.get(path)
        if item is None or not item.settled or item.mark != mark:
            item = item_at(jail, path, keep=keep)
        if item is not None:
            manifest[path] = item
    return manifest


def item_at(
    jail: Jail, path: str, earlier: ManifestItem | None = None, keep: Keep | None = None
) -> ManifestItem | None:
    """The item for what is at one path now. The file is not read if `earlier` still holds."""
    now = time.time_ns()
    with ExitStack() as stack:
        try:
            found = stack.enter_context(examine_at(jail, path))
        except CarrelError:  # it has just changed its kind
            return None
        except OSError as error:
            raise_unless_out_of_reach(error)
            return None
        if found is None or found.entry.kind == "other":
            return None
        mark = _mark(found.status, found.entry.kind)
        if earlier and earlier.settled and earlier.mark == mark:
            return earlier
        at_rest = found.entry.kind == "directory" or settled(found.status, now)
        return ManifestItem(keep(found) if keep else found.state, mark, at_rest)


def states(manifest: Manifest) -> dict[str, State]:
    return {path: item.state for path, item in manifest.items()}


def differing(left: Mapping[str, State], right: Mapping[str, State]) -> list[str]:
    """The paths whose states are not the `same`, in order."""
    suspects = {path for path, _ in left.items() ^ right.items()}
    return sorted(path for path in suspects if not same(left.get(path), right.get(path)))


def of_folders(paths: Iterable[str]) -> Manifest:
    """The manifest of a workspace that holds only these folders."""
    return dict.fromkeys(paths, ManifestItem(FOLDER, ()))


def modified_ns(item: ManifestItem) -> int | None:
    """When a file or link was last modified. A folder's mark does not tell."""
    match item.mark:
        case (_inode, _size, modified, *_):
            return modified
    return None


def pack(manifest: Manifest) -> bytes:
    """The JSON `[2, [[path, kind, digest, size, mode, version, mark], …], [paths that are not settled]]`.

    2 is the format. The row of a file that has not changed stays the same, byte for byte, so two checkpoints
    share most of their chunks.
    """
    rows = [(path, *item.state, item.mark) for path, item in manifest.items()]
    unsettled = [path for path, item in manifest.items() if not item.settled]
    return json.dumps([_FORMAT, rows, unsettled], separators=(",", ":")).encode()


def unpack(data: bytes) -> Manifest:
    _, rows, unsettled = json.loads(data)
    unsettled = set(unsettled)
    return {
        path: ManifestItem(State(*state), tuple(mark), path not in unsettled) for path, *state, mark in rows
    }


def digests_in(data: bytes) -> list[str]:
    """The digests of the content that a packed manifest names. This is quicker than `unpack`."""
    _format, rows, _unsettled = json.loads(data)
    digests = map(itemgetter(_DIGEST_COLUMN), rows)
    return list(filter(None, digests))


def pack_inventory(manifest: Manifest) -> bytes:
    return zlib.compress(pack(manifest), 1)


def unpack_inventory(data: bytes) -> Manifest:
    return unpack(zlib.decompress(data))


def _mark(status: os.stat_result, kind: str | None) -> Mark:
    return (status.st_mode,) if kind == "directory" else fingerprint(status)


def raise_unless_out_of_reach(error: OSError) -> None:
    """Raise the error, unless it says that a path is gone or may not be read."""
    if error.errno not in _OUT_OF_REACH:
        raise error
