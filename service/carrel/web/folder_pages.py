"""Listing a folder as people expect it: subfolders first, `exhibit 2` before `Exhibit 10`, in numbered pages."""

import os
import re
import time
from contextlib import suppress

from carrel.clock import rfc3339
from carrel.db.paged_lists import Page, Paging
from carrel.errors import CarrelError
from carrel.file_cache import FileCache
from carrel.files.list_entries import list_files
from carrel.files.notes import is_note
from carrel.jail import Entry, Jail, kind_of
from carrel.jail.walk import read_folder
from carrel.results.files import ListEntry

_NUMBER = re.compile("[0-9]+")
_NUMBER_WIDTH = 20
_NAME_BYTES = 64  # what a string takes in memory, beside its characters
_TOP_FOLDERS = Paging(1, 60)
_orders = FileCache[list[str]](24 << 20)


def folder_page(jail: Jail, path: str, paging: Paging) -> Page[ListEntry]:
    """One page of a folder. Only that page's entries are looked at, so a huge folder opens as fast as a small one."""
    with jail.locate(path) as location:
        prefix = location.prefix
        folder = location.open_folder()
    try:
        names = _sorted_names(folder)
        entries = []
        for name in names[paging.offset : paging.offset + paging.page_size]:
            with suppress(FileNotFoundError):
                entries.append(describe_entry(jail, Entry(folder, name, prefix + name, None)))
        return paging.of(entries, len(names))
    finally:
        os.close(folder)


def top_folders(jail: Jail) -> list[str]:
    """The first folders in a workspace's root, for a form to offer."""
    entries = folder_page(jail, ".", _TOP_FOLDERS)["items"]
    return [entry["path"] for entry in entries if entry["type"] == "directory"]


def describe_entry(jail: Jail, entry: Entry) -> ListEntry:
    """An entry as `list_files` gives it. A link is described itself, and not followed."""
    status = entry.lstat()
    kind = kind_of(status)
    if kind == "file" and is_note(entry.path):
        with suppress(CarrelError, IndexError):  # it may have just gone
            return list_files(jail, entry.path, limit=1)["entries"][0]
    return ListEntry(
        path=entry.path,
        type=kind,
        size=status.st_size if kind == "file" else 0,
        modified_at=rfc3339(status.st_mtime_ns // 1_000_000),
    )


def _sorted_names(folder: int) -> list[str]:
    """The names in an open folder, in the page's order, which is remembered until the folder changes."""
    status = os.fstat(folder)
    ordered = _orders.get(status)
    if ordered is None:
        now = time.time_ns()
        names, kinds, _ = read_folder(folder)
        keys = dict(zip(names, _sort_keys(names), strict=False))
        ordered = sorted(names, key=keys.__getitem__)
        ordered.sort(key=lambda name: kinds.get(name) != "directory")
        _orders.put(status, now, ordered, sum(map(len, names)) + _NAME_BYTES * len(names))
    return ordered


def _sort_keys(names: list[str]) -> list[str]:
    """Each name in lower case, with its numbers padded to one width.

    The names are joined for this, since one pass over all of them costs half of a pass over each.
    """
    joined = "/".join(names).casefold()
    padded = _NUMBER.sub(lambda number: number[0].zfill(_NUMBER_WIDTH), joined)
    return padded.split("/")
