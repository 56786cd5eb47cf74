"""The `hint` of a search's result, for when the matches alone would mislead: they rest on a guess, or are too many."""

import os
import re
from collections import Counter

from carrel.errors import quoted
from carrel.files.folder_cache import cached_folder
from carrel.jail import Entry
from carrel.jail.walk import visible_part
from carrel.search.events import SearchQuery

_MOST_NAMED = 5
_GLOB_SIGNS = re.compile(r"([][{},!])")
_DEPENDENCY_FOLDER = re.compile(r".*?(?:^|/)(?:node_modules|\.?venv|site-packages|vendor|dist|build)/")


def for_guessed_encodings(paths: list[str]) -> str:
    return (
        f"The encoding of {_name_a_few([quoted(path) for path in paths])} is a guess, so characters beyond "
        "ASCII may be misread there. read_file takes `encoding`."
    )


def for_full_page(top: Entry, query: SearchQuery, paths: list[str], reached: str) -> str:
    """Where the hits of a full page lie, and where the search has not been. `paths` has one for each hit."""
    prefix = top.prefix
    folders = Counter(_folder_of(path.removeprefix(prefix)) for path in paths)
    del folders[""]  # the hits that lie directly in `top`
    if top.kind != "directory" or not folders:
        return ""
    counted = [f"{quoted(prefix + folder)} ({count})" for folder, count in folders.most_common()]
    hint = f"These hits are in {_name_a_few(counted)}."
    fd = top.open_folder()
    try:
        subfolders = visible_part(cached_folder(fd), prefix, top.scope).subfolders
    finally:
        os.close(fd)
    later = [quoted(prefix + name) for name in subfolders if prefix + name > reached]
    if later:
        hint += f" Not searched yet: {_name_a_few(later)}."
    if query.glob:
        return f"{hint} `path` picks one folder."
    fullest = max(folders, key=folders.__getitem__)
    escaped = _GLOB_SIGNS.sub(r"\\\1", prefix + fullest)
    return f'{hint} glob="!{escaped}**" leaves one out, and `path` picks one.'


def _folder_of(path: str) -> str:
    """The folder to count a hit under: one of dependencies or build output at any depth, or else the topmost."""
    found = _DEPENDENCY_FOLDER.match(path)
    return found[0] if found else path[: path.find("/") + 1]


def _name_a_few(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
