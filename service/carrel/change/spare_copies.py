"""Spare copies of large files that arrive through Carrel, in case another program overwrites them.

A spare copy is a plain copy that is never synced, so it costs its caller little. For that reason nothing relies on one:
when Carrel itself replaces or deletes the file, it keeps the content in full, which takes the spare copy's place.
"""

import os
from contextlib import suppress

from carrel import disk, disk_reserve
from carrel.change.content_reader import ContentReader
from carrel.settings import KIB, MIB

KEPT_IN_FULL_UP_TO = 256 * KIB
SPARE_UP_TO = 128 * MIB
_ROOM_FACTOR = 4  # a disk that is nearly full is left to the files themselves


def spare_copy_of(contents: ContentReader, fd: int, size: int) -> disk.Draft | None:
    """Copy an open file into a draft among the workspace's packs. None if there is to be no copy, or it fails."""
    if not KEPT_IN_FULL_UP_TO < size <= SPARE_UP_TO:
        return None
    with suppress(OSError):
        if disk_reserve.has_room(os.path.dirname(contents.folder), _ROOM_FACTOR * size):
            contents.make_folder()
            draft = disk.Draft.within(contents.folder, 0o600)
            try:
                draft.copy_from(fd, size)
            except BaseException:
                draft.close()
                raise
            return draft
    return None
