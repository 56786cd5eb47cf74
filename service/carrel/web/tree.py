"""The file tree beside a workspace's screens. Only open folders are read, and only their first entries."""

from collections.abc import Collection
from typing import NamedTuple

from carrel.db.paged_lists import Paging
from carrel.errors import CarrelError
from carrel.jail import NOTES, Jail
from carrel.results.files import ListEntry
from carrel.web.folder_pages import describe_entry, folder_page
from carrel.web.human_text import folder_of

_FIRST = Paging(1, 40)
_MOST_OPEN = 100


class Branch(NamedTuple):
    path: str
    entries: list[ListEntry]
    more: int
    branches: dict[str, "Branch"]
    """The open folders among the entries."""


def tree_of(jail: Jail, current: str, opened: Collection[str] | None = None) -> Branch:
    """Unless others are named, the open folders are `Notes` and those on the way to `current`."""
    names = current.split("/")
    way = ["/".join(names[:end]) for end in range(1, len(names) + 1)]
    return _branch(jail, ".", way, {NOTES, *way} if opened is None else set(list(opened)[:_MOST_OPEN]))


def _branch(jail: Jail, path: str, way: list[str], opened: set[str]) -> Branch:
    try:
        page = folder_page(jail, path, _FIRST)
        entries = page["items"]
        for step in way:  # the current entry shows even if it is far down its folder
            if step != "." and folder_of(step) == path and all(each["path"] != step for each in entries):
                with jail.locate_exactly(step) as location:
                    entries += [describe_entry(jail, location)] if location.kind else []
    except (CarrelError, OSError):  # one unreadable folder does not take the tree with it
        return Branch(path, [], 0, {})
    inner = (each["path"] for each in entries if each["type"] == "directory" and each["path"] in opened)
    branches = {folder: _branch(jail, folder, way, opened) for folder in inner}
    return Branch(path, entries, max(page["total"] - len(entries), 0), branches)
