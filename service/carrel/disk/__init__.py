"""Low-level work on the disk, for Linux and macOS. Callers import the package, and write `disk.NAME`.

A `folder` argument is an open descriptor, unless it is typed as a path. `drafts.py` writes a file atomically, and
`files.py` reads, writes and copies. `renames.py` renames without replacing, `removal.py` deletes trees,
`syncs.py` makes many files durable at once, and `statuses.py` asks about many at once.
"""

from carrel.disk.drafts import TEMPORARY_PREFIX, Draft, temporary_name, write_file
from carrel.disk.files import CHUNK, copy_file, file_not_found, new_file, open_folder, read_chunks, write_all
from carrel.disk.removal import remove_path, remove_tree
from carrel.disk.renames import exchange, rename_new
from carrel.disk.statuses import lstat_for
from carrel.disk.syncs import start_writing, sync_all, sync_later
from carrel.durable import sync, sync_folder

__all__ = [
    "CHUNK",
    "TEMPORARY_PREFIX",
    "Draft",
    "copy_file",
    "exchange",
    "file_not_found",
    "lstat_for",
    "new_file",
    "open_folder",
    "read_chunks",
    "remove_path",
    "remove_tree",
    "rename_new",
    "start_writing",
    "sync",
    "sync_all",
    "sync_folder",
    "sync_later",
    "temporary_name",
    "write_all",
    "write_file",
]
