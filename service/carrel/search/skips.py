"""What a search did not read: each file by name and, where they are many, counted by cause."""

from collections import Counter
from typing import Any, NamedTuple

from carrel import documents
from carrel.errors import from_os_error
from carrel.results.search import SkipCount, SkippedFile

_COUNTED_FROM = 4
_MOST_NAMED = 100
_MOST_BINARIES_NAMED = 10
_GENERAL_REASONS = {
    "binary": "not text or a document",
    "partly": "read only in part, as read_file explains",
    "unavailable": "could not be opened",
}


class Skip(NamedTuple):
    """Why a file or folder was not read, or not all of it: a `cause` for programs, and a `reason` in words."""

    cause: str
    """One of `_GENERAL_REASONS`, or a document's refusal."""
    reason: str

    @classmethod
    def of(cls, error: OSError | documents.UnreadableError) -> "Skip":
        if isinstance(error, OSError):
            return cls("unavailable", from_os_error(error).detail)
        return cls(error.refusal, error.reason)

    @classmethod
    def within(cls, text: documents.DocumentText) -> "Skip | None":
        """The skip for a document that was read only in part. None if all of it was read."""
        reason = text.shortfall()
        if not reason:
            return None
        return cls("recognising" if text.awaits_recognition else "partly", reason)


BINARY = Skip(
    "binary", "It is not text or a document. If it is text with NUL bytes, read_file takes `encoding`."
)


class SkipReport:
    """Collects the skips of one call. It counts them all, and names as many as fit."""

    def __init__(self, room: int) -> None:
        """`room` is the most characters that names and reasons may take."""
        self.room = room
        self._named: list[SkippedFile] = []
        self._counts = Counter[str]()
        self._last_path: str | None = None

    def add(self, path: str, skip: Skip) -> None:
        if path == self._last_path:  # a search that changes process goes on from the start of its file
            return
        self._last_path = path
        self._counts[skip.cause] += 1
        size = len(path) + len(skip.reason)
        if skip.cause == "binary" and self._counts["binary"] > _MOST_BINARIES_NAMED:
            return
        if not self._named or (len(self._named) < _MOST_NAMED and size <= self.room):
            self.room -= size
            self._named.append(SkippedFile(path=path, reason=skip.reason, cause=skip.cause))

    def has_unnamed_binaries(self) -> bool:
        named = [file for file in self._named if file["cause"] == "binary"]
        return self._counts["binary"] > len(named)

    def fields(self) -> dict[str, Any]:
        """A result's `skipped`, and its `skipped_counts` if the skips are many or not all named."""
        fields: dict[str, Any] = {"skipped": self._named}
        total = self._counts.total()
        if total >= _COUNTED_FROM or total > len(self._named):
            fields["skipped_counts"] = [
                SkipCount(cause=cause, reason=_general_reason(cause), count=count)
                for cause, count in self._counts.most_common()
            ]
        return fields


def _general_reason(cause: str) -> str:
    return _GENERAL_REASONS.get(cause) or documents.UnreadableError(cause).cause
