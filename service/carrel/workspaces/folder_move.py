"""Moving a workspace's folder into the trash or out of it, which may lie on another filesystem."""

import errno
import os
import shutil
from contextlib import suppress
from pathlib import Path

from carrel import disk
from carrel.errors import CarrelError
from carrel.file_cache import fingerprint
from carrel.workspaces.tree_copy import copy_tree, entries_below


def move_folder(source: Path, target: Path) -> None:
    """Move a folder durably. Between two filesystems it is copied, and then deleted."""
    try:
        os.rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy_to_other_filesystem(source, target)
        shutil.rmtree(source, ignore_errors=True)
    disk.sync_folder(target.parent)
    disk.sync_folder(source.parent)


def _copy_to_other_filesystem(source: Path, target: Path) -> None:
    """The copy keeps modes, times and extended attributes. It gets its name only when it is whole and up to date."""
    draft = target.with_name(disk.temporary_name())
    try:
        draft.mkdir(parents=True)
        before = _fingerprints(source)
        copy_tree(source, draft, _keep_attributes)
        if _fingerprints(source) != before:
            raise CarrelError(
                "version_conflict",
                "Another program changed its files while they were copied to another disk. Nothing was moved.",
                "Try again when that program has finished.",
            )
        draft.rename(target)
        disk.sync_folder(target.parent)
    finally:
        with suppress(OSError):
            disk.remove_path(draft)


def _fingerprints(folder: Path) -> dict[str, tuple[int, ...]]:
    return {path: fingerprint(entry.stat(follow_symlinks=False)) for path, entry in entries_below(folder)}


def _keep_attributes(original: Path, copy: Path) -> None:
    # A folder's original is a link only at the top, where an adopted workspace may be reached through one.
    shutil.copystat(original, copy, follow_symlinks=not copy.is_symlink())
