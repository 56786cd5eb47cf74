"""The file tree beside a workspace's screens. Only open folders are read, and only their first entries."""

from collections.abc import Collection
from typing import NamedTuple

from carrel.change.paths import with_ancestors
from carrel.db.paged_lists import Paging
from carrel.errors import CarrelError
from carrel.jail import NOTES, Jail
from carrel.results.files import ListEntry
from carrel.web.folder_pages import describe_entry, folder_page
from carrel.web.human_text import folder_of

_FIRST_ENTRIES = Paging(1, 40)
_MOST_OPEN_FOLDERS = 100


class Branch(NamedTuple):
    """One open folder of the tree."""

    path: str
    entries: list[ListEntry]
    more: int
    """How many of its entries are not shown."""
    branches: dict[str, "Branch"]
    """The open folders among the entries."""


def tree_of(jail: Jail, current: str, opened: Collection[str] | None = None) -> Branch:
    """The tree for the screen of the path `current`.

    Unless `opened` names others, the open folders are `Notes` and those on the way to `current`.
    """
    way = with_ancestors(current)
    if opened is None:
        return _branch(jail, ".", way, {NOTES, *way})
    return _branch(jail, ".", way, set(list(opened)[:_MOST_OPEN_FOLDERS]))


def _branch(jail: Jail, path: str, way: list[str], opened: set[str]) -> Branch:
    try:
        page = folder_page(jail, path, _FIRST_ENTRIES)
        entries = page["items"] + _further_entry_on_the_way(jail, path, page["items"], way)
    except (CarrelError, OSError):  # one unreadable folder does not take the tree with it
        return Branch(path, [], 0, {})
    branches = {}
    for entry in entries:
        if entry["type"] == "directory" and entry["path"] in opened:
            branches[entry["path"]] = _branch(jail, entry["path"], way, opened)
    return Branch(path, entries, max(page["total"] - len(entries), 0), branches)


def _further_entry_on_the_way(
    jail: Jail, folder: str, listed: list[ListEntry], way: list[str]
) -> list[ListEntry]:
    """The entry that leads to the current path, if it is too far down its folder to be listed."""
    listed_paths = {entry["path"] for entry in listed}
    for path in way:
        if path != "." and folder_of(path) == folder and path not in listed_paths:
            with jail.locate_exactly(path) as location:
                if location.kind:
                    return [describe_entry(jail, location)]
    return []
