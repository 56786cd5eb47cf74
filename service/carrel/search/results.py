"""Collecting a search's events into one page of its result."""

from carrel.results.search import FileCount, Match, SearchResult
from carrel.search.events import GUESSED, Found
from carrel.search.skips import Skip, Skips


class Collector:
    def __init__(self, limit: int, room: int) -> None:
        self.matches: list[Match] = []
        self.counts: dict[str, int] = {}
        self.guessed: list[str] = []
        self.recognising: list[str] = []
        self._limit = limit
        self._skips = Skips(room // 4)
        self._room = room - self._skips.room

    def add(self, path: str, found: Found) -> bool:
        """False if the page is full, and this is for the next."""
        if found == GUESSED:
            self.guessed.append(path)
        elif isinstance(found, Skip):
            self._skips.add(path.removesuffix("/"), found)
            if found.cause == "recognising":
                self.recognising.append(path)
        elif isinstance(found, int):
            if path not in self.counts and not self._admits(len(self.counts), len(path)):
                return False
            self.counts[path] = self.counts.get(path, 0) + found
        else:
            around = sum(len(line) + 1 for line in found["before"] + found["after"])
            if not self._admits(len(self.matches), len(path) + len(found["text"]) + around):
                return False
            self.matches.append(found)
        return True

    def result(self, counts_only: bool) -> SearchResult:
        files = [FileCount(path=path, count=count) for path, count in self.counts.items()]
        found = {"files": files} if counts_only else {"matches": self.matches}
        result: SearchResult = {**found, **self._skips.fields(), "truncated": False, "next_cursor": None}  # type: ignore[typeddict-item]
        binaries = sum(
            each["count"] for each in result.get("skipped_counts", ()) if each["cause"] == "binary"
        )
        if binaries > sum(each["cause"] == "binary" for each in result["skipped"]):
            result["more_binary_files"] = True
        return result

    def _admits(self, taken: int, size: int) -> bool:
        self._room -= size
        return not taken or (taken < self._limit and self._room + self._skips.room >= 0)
