"""`find_passages`: the passages that best answer a question, from text files and documents.

`find_call.py` runs a call. It ranks by an index (`index.py`) that is only a cache of the files, and which
`background_index.py` keeps up to date between calls. docs/passages.md says how the parts fit together.
"""

from carrel.errors import bad_argument
from carrel.files.arguments import check_pattern_size
from carrel.files.reference_hints import NOT_SEARCHED, name_references
from carrel.jail import Jail
from carrel.results.search import Passage, PassagesResult
from carrel.search.passages.background_index import index_later
from carrel.search.passages.index_folders import prune_indexes, remove_index
from carrel.search.passages.query import parse_query

__all__ = [
    "Passage",
    "PassagesResult",
    "find_passages",
    "index_later",
    "prune_indexes",
    "remove_index",
]

MOST_PASSAGES = 100
MOST_OFFSET = 1000


def find_passages(
    jail: Jail,
    workspace_id: str,
    query: str,
    path: str = ".",
    *,
    glob: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> PassagesResult:
    """The best passages first, from `offset` on. Without a `limit` it gives a few, and leaves out weak ones.

    Files that could not be indexed within `search_seconds` are `pending`.
    """
    from carrel.search.passages.find_call import Wanted, find  # here, since it loads numpy

    if limit is not None and not 1 <= limit <= MOST_PASSAGES:
        raise bad_argument("limit", f"is {limit}.", f"Give 1 to {MOST_PASSAGES}.")
    if not 0 <= offset <= MOST_OFFSET:
        raise bad_argument("offset", f"is {offset}.", f"Give 0 to {MOST_OFFSET}, or ask a narrower question.")
    check_pattern_size(glob or "", jail.settings.max_pattern_bytes)
    parsed = parse_query(query)
    jail = jail.route(path)
    with jail.locate(path) as top:
        if (kind := top.require()) == "other":
            raise top.not_a_file(kind)
        result = find(jail, workspace_id, parsed, top, glob, Wanted(offset, limit))
    if top.path == "." and not offset:
        name_references(jail, result, NOT_SEARCHED)
    return result
