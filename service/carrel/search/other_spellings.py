"""The second look that a search for plain text takes when it has found nothing: for the text in another spelling."""

from contextlib import closing

from carrel import documents
from carrel.errors import CarrelError, quoted
from carrel.search.events import Position, SearchQuery
from carrel.search.patterns import compile_pattern
from carrel.search.scan import Scan
from carrel.search.searched_files import SearchedFiles

_MOST_SLICES = 8
_MOST_ALTERNATIVES = 4
_SHOWN_CHARS = 80
_NOT_LOOKED_FOR = "Other spellings were not looked for. phrase=true finds them."


def hint_at_other_spelling(files: SearchedFiles, query: SearchQuery, limits: documents.Limits) -> str:
    """Name the first line that `phrase` would find, or say that there was too much to look through. Else ""."""
    if query.phrase:
        return ""
    alternatives = compile_pattern(query.pattern, query.literal, query.ignore_case).plain
    if len(alternatives) > _MOST_ALTERNATIVES:
        return _NOT_LOOKED_FOR
    slices = 0
    for words in alternatives:
        as_phrase = query._replace(pattern=words, phrase=True, counts_only=False, width=_SHOWN_CHARS)
        try:
            scan = Scan(files, as_phrase, limits)
        except CarrelError:  # it is only spaces, or too long for a phrase
            continue
        with closing(scan.events(Position("", 0))) as events:
            for _, found in events:
                if isinstance(found, dict):  # a `Match`
                    place = f"{quoted(found['path'])}, line {found['line']}"
                    return f"phrase=true finds another spelling of {quoted(words)}, first in {place}: {found['text']}"
                if found is None:
                    slices += 1
                if slices > _MOST_SLICES:
                    return _NOT_LOOKED_FOR
    return ""
