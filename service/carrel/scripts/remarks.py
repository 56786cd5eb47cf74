"""What a script's calls did not read, guessed or left out. The model is told, whatever the script prints."""

from collections.abc import Mapping
from typing import Any

_MOST_SUBJECTS_NAMED = 5
_MOST_REMARKS = 30
_MOST_CHARS = 600


class Remarks:
    """The remarks of one script. One that holds for several files is made once."""

    def __init__(self) -> None:
        self._subjects: dict[str, dict[str, None]] = {}

    def add(self, subject: str, remark: str) -> None:
        """`subject` is a path, or the name of a function."""
        self._subjects.setdefault(remark, {})[subject] = None

    def add_from(self, function: str, result: Mapping[str, Any]) -> None:
        """Take the remarks out of a tool's result."""
        subject = result.get("destination") or result.get("path") or function
        unread = result.get("unread", ())
        if isinstance(unread, str):
            self.add(subject, unread)
            unread = ()
        for file in [*unread, *result.get("skipped", ())]:
            self.add(file["path"], f"{function} left out some or all of it: {file['reason']}")
        for group in result.get("skipped_counts", ()):
            if group["count"] > sum(file["cause"] == group["cause"] for file in result["skipped"]):
                self.add(function, f"Skipped in all: {group['count']} {group['reason']}")
        for warning in result.get("warnings", ()):
            self.add(subject, warning)
        if result.get("encoding_guessed"):
            self.add(
                subject, f"The encoding is a guess: {result.get('encoding', 'that of a searched file')}."
            )
        if result.get("header_added"):
            self.add(subject, "A note's header was added as lines 1-2.")
        if result.get("pending"):
            self.add(function, "Some files are not indexed yet, and so were not searched in full.")
        for inner in result.get("results", ()):
            self.add_from(function, inner)

    def lines(self) -> list[str]:
        lines = []
        for remark, subjects in list(self._subjects.items())[:_MOST_REMARKS]:
            named = ", ".join(list(subjects)[:_MOST_SUBJECTS_NAMED])
            if len(subjects) > _MOST_SUBJECTS_NAMED:
                named += f" and {len(subjects) - _MOST_SUBJECTS_NAMED} more"
            shown = remark if len(remark) <= _MOST_CHARS else remark[:_MOST_CHARS] + "…"
            lines.append(f"{named}: {shown}")
        if len(self._subjects) > _MOST_REMARKS:
            lines.append(
                f"There are {len(self._subjects) - _MOST_REMARKS} more remarks. Take fewer files to see them."
            )
        return lines
