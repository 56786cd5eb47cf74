"""The account of what a search did not read: each file by name and, where they are many, counted by cause."""

from collections import Counter
from typing import Any, NamedTuple

from carrel import documents
from carrel.errors import from_os_error
from carrel.results.search import SkipCount, SkippedFile

_COUNTED_FROM = 4
_MOST_NAMED, _MOST_BINARIES_NAMED = 100, 10
_IN_GENERAL = {
    "binary": "not text or a document",
    "partly": "read only in part, as read_file explains",
    "unavailable": "could not be opened",
}


class Skip(NamedTuple):
    cause: str
    """One of `_IN_GENERAL`, or a document's refusal."""
    reason: str

    @classmethod
    def of(cls, error: OSError | documents.UnreadableError) -> "Skip":
        if isinstance(error, OSError):
            return cls("unavailable", from_os_error(error).detail)
        return cls(error.refusal, error.reason)

    @classmethod
    def within(cls, text: documents.Text) -> "Skip | None":
        """For a document that was read only in part."""
        reason = text.shortfall()
        return cls("recognising" if text.awaits_recognition else "partly", reason) if reason else None


BINARY = Skip(
    "binary", "It is not text or a document. If it is text with NUL bytes, read_file takes `encoding`."
)


class Skips:
    def __init__(self, room: int) -> None:
        """`room` is the most characters that names and reasons may take."""
        self.room = room
        self._named: list[SkippedFile] = []
        self._counts = Counter[str]()
        self._last: str | None = None

    def add(self, path: str, skip: Skip) -> None:
        if path == self._last:  # a search that changes process goes on from the start of its file
            return
        self._last = path
        self._counts[skip.cause] += 1
        size = len(path) + len(skip.reason)
        if skip.cause == "binary" and self._counts["binary"] > _MOST_BINARIES_NAMED:
            return
        if not self._named or (len(self._named) < _MOST_NAMED and size <= self.room):
            self.room -= size
            self._named.append(SkippedFile(path=path, reason=skip.reason, cause=skip.cause))

    def fields(self) -> dict[str, Any]:
        """For a result: `skipped`, and `skipped_counts` of all of them if they are many or not all named."""
        fields: dict[str, Any] = {"skipped": self._named}
        if self._counts.total() >= min(_COUNTED_FROM, len(self._named) + 1):
            fields["skipped_counts"] = [
                SkipCount(cause=cause, reason=_in_general(cause), count=count)
                for cause, count in self._counts.most_common()
            ]
        return fields


def _in_general(cause: str) -> str:
    return _IN_GENERAL.get(cause) or documents.UnreadableError(cause).cause
