"""What a search says beside its matches, where they alone would mislead."""

import os
import re
from collections import Counter

from carrel.errors import quoted
from carrel.files.folder_cache import cached_folder
from carrel.files.globs import why_none
from carrel.jail import Entry
from carrel.jail.walk import shown_of
from carrel.search.events import Query
from carrel.search.patterns import compile_pattern

_MOST_NAMED = 5
_SPELLED_MANY_WAYS = re.compile(r"\S\s+\S|['\"&-]|[^\x00-\x7f]")
_OTHERS_WORK = re.compile(r".*?(?:^|/)(?:node_modules|\.?venv|site-packages|vendor|dist|build)/")


def when_empty(top: Entry, query: Query, guessed: list[str]) -> str:
    """`guessed` are the files whose encoding is a guess."""
    if query.glob and (said := why_none(top, query.glob)):
        return said
    sentences = []
    plain = () if query.phrase else compile_pattern(query.pattern, query.literal, query.ignore_case).plain
    if any(map(_SPELLED_MANY_WAYS.search, plain)):
        sentences.append(
            "phrase=true finds these words also in another case, with other quotes, dashes or spaces, "
            "or across a line end."
        )
    if guessed:
        sentences.append(of_guesses(guessed))
    return " ".join(sentences)


def of_guesses(paths: list[str]) -> str:
    return (
        f"The encoding of {_some([quoted(path) for path in paths])} is a guess, so characters beyond "
        "ASCII may be misread there. read_file takes `encoding`."
    )


def when_cut(top: Entry, query: Query, paths: list[str], reached: str) -> str:
    """Where the hits of a full page lie, and where the search has not been. `paths` has one for each hit."""
    prefix = "" if top.path == "." else top.path + "/"
    folders = Counter(filter(None, (_folder_of(path.removeprefix(prefix)) for path in paths)))
    if top.kind != "directory" or not folders:
        return ""
    held = [f"{quoted(prefix + folder)} ({count})" for folder, count in folders.most_common()]
    said = f"These hits are in {_some(held)}."
    fd = top.open_folder()
    try:
        subfolders = shown_of(cached_folder(fd), prefix, top.scope).subfolders
    finally:
        os.close(fd)
    if later := [quoted(prefix + name) for name in subfolders if prefix + name > reached]:
        said += f" Not searched yet: {_some(later)}."
    if query.glob:
        return f"{said} `path` picks one folder."
    fullest = re.sub(r"([][{},!])", r"\\\1", prefix + folders.most_common(1)[0][0])
    return f'{said} glob="!{fullest}**" leaves one out, and `path` picks one.'


def _folder_of(path: str) -> str:
    found = _OTHERS_WORK.match(path)
    return found[0] if found else path[: path.find("/") + 1]


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
