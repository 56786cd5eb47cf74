"""Collecting a search's events into one page of its result."""

from typing import Any, cast

from carrel.results.search import FileCount, Match, SearchResult
from carrel.search.events import GUESSED, Found
from carrel.search.skips import Skip, SkipReport


class Collector:
    """Takes what a search finds, until it has `limit` items or they take `room` characters."""

    def __init__(self, limit: int, room: int) -> None:
        self.matches: list[Match] = []
        self.counts: dict[str, int] = {}
        """The number of matching lines in each file, where only that is asked for."""
        self.guessed: list[str] = []
        """The files whose guessed encoding may have hidden a match."""
        self.recognising: list[str] = []
        """The documents whose pictures OCR has yet to read."""
        self._limit = limit
        self._skips = SkipReport(room // 4)
        self._room = room - self._skips.room

    def try_add(self, path: str, found: Found) -> bool:
        """Add what was found in a file. Returns False if the page is full, and this is for the next."""
        if found == GUESSED:
            self.guessed.append(path)
        elif isinstance(found, Skip):
            self._skips.add(path.removesuffix("/"), found)
            if found.cause == "recognising":
                self.recognising.append(path)
        elif isinstance(found, int):
            if path not in self.counts:
                self._room -= len(path)
                if self._is_full(len(self.counts)):
                    return False
            self.counts[path] = self.counts.get(path, 0) + found
        else:
            context_chars = sum(len(line) + 1 for line in found["before"] + found["after"])
            self._room -= len(path) + len(found["text"]) + context_chars
            if self._is_full(len(self.matches)):
                return False
            self.matches.append(found)
        return True

    def result(self, counts_only: bool) -> SearchResult:
        """The page, as if it were the last."""
        fields: dict[str, Any] = {}
        if counts_only:
            fields["files"] = [FileCount(path=path, count=count) for path, count in self.counts.items()]
        else:
            fields["matches"] = self.matches
        fields |= self._skips.fields()
        fields |= {"truncated": False, "next_cursor": None}
        if self._skips.has_unnamed_binaries():
            fields["more_binary_files"] = True
        return cast(SearchResult, fields)

    def _is_full(self, items: int) -> bool:
        """Whether a further item, whose size has been taken off the room, must wait. A page's first never does."""
        if not items:
            return False
        return items >= self._limit or self._room + self._skips.room < 0
