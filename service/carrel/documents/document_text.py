"""A document's text as its readers get it, with what is known of its pages and of what was not read."""

import time
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from carrel.documents.format_table import FORMATS
from carrel.documents.refusals import UnreadableError
from carrel.errors import quoted

SMALL_PICTURE = "a small picture"
"""A gap only while it is being recognised."""
_MOST_GAPS_NAMED, _MOST_RANGES_NAMED = 5, 12


class Heading(NamedTuple):
    title: str
    level: int
    line: int


class Gap(NamedTuple):
    """Something that was not read: `what`, or else all of its page or part, and the `refusal` if there is one."""

    part: str
    page: int
    refusal: str
    what: str


@dataclass(frozen=True)
class Text:
    """The text is the first `size` bytes of an open file: UTF-8 in NFC, whose lines end in a line feed."""

    fd: int
    record: dict[str, Any]
    ocr: bool

    @property
    def size(self) -> int:
        """The same document's text grows while its pictures are recognised."""
        return int(self.record["size"])

    @property
    def pages(self) -> list[int]:
        """The line on which each page starts, if it has pages."""
        return self.record["pages"]  # type: ignore[no-any-return]

    @property
    def unit(self) -> str:
        return FORMATS[self.record["kind"]].unit

    @property
    def is_printed(self) -> bool:
        """Whether lines may end where the page was full, in it or in a file within it."""
        return self.record["kind"] in ("pdf", "picture") or bool(self.record["parts"])

    @property
    def headings(self) -> list[Heading]:
        return [Heading(*each) for each in self.record["headings"]]

    @property
    def unread_pages(self) -> list[int]:
        return sorted({gap.page for gap in self._gaps if gap.page and not gap.part and not gap.what})

    @property
    def awaits_recognition(self) -> bool:
        """Whether more of it will be read, once `prepare` has been called for it."""
        return any(gap.refusal == "recognising" for gap in self._gaps)

    @property
    def refusal(self) -> str | None:
        """Why there is no text at all, unless the document is simply empty."""
        if "refusal" in self.record or self.record["has_text"]:
            return self.record.get("refusal")
        refusals = (gap.refusal or "unknown" for gap in self._gaps)
        return "recognising" if self.awaits_recognition else next(refusals, None)

    @cached_property
    def _gaps(self) -> list[Gap]:
        waiting = "recognising" if self.ocr else "scanned"
        if time.time() < self.record.get("retry_at", 0):
            waiting = "unrecognised"
        gaps = (Gap(*each) for each in self.record.get("gaps", ()))
        gaps = (gap for gap in gaps if gap.what != SMALL_PICTURE or waiting == "recognising")
        return [gap._replace(refusal=waiting) if gap.refusal == "scanned" else gap for gap in gaps]

    def label_of(self, page: int) -> str | None:
        """A sheet's name, or a printed page number that differs from the page's place."""
        return self.record["labels"].get(str(page))  # type: ignore[no-any-return]

    def part_at(self, line: int) -> str:
        """The attachment or member that a line is in, with the page there. Empty for the document's own."""
        parts = self.record["parts"]
        return parts[at - 1][1] if (at := bisect_right(parts, line, key=itemgetter(0))) else ""

    def shortfall(self) -> str | None:
        """What was not read, in a sentence."""
        pages: dict[Gap, list[int]] = {}
        for gap in self._gaps:
            pages.setdefault(gap._replace(page=0), []).append(gap.page)
        gaps = [self._described(gap, numbers) for gap, numbers in list(pages.items())[:_MOST_GAPS_NAMED]]
        if len(pages) > len(gaps):
            gaps.append(f"and {len(pages) - len(gaps)} more")
        return f"Read only in part: {'; '.join(gaps)}." if gaps else None

    def _described(self, gap: Gap, pages: list[int]) -> str:
        places = [quoted(gap.part)] if gap.part else []
        if numbers := sorted(set(pages) - {0}):
            places.append(f"{'page' if gap.part else self.unit}{'s' * (len(numbers) > 1)} {_ranges(numbers)}")
        place = ", ".join(places)
        if not gap.refusal:
            return f"{place}: {gap.what}" if place else gap.what
        subject = (" in " if gap.part else " on ").join(filter(None, [gap.what, place])) or "a part"
        return f"{subject} ({UnreadableError(gap.refusal).cause})"


def _ranges(numbers: Iterable[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    spelled = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    return ", ".join(spelled[:_MOST_RANGES_NAMED]) + " and more" * (len(spelled) > _MOST_RANGES_NAMED)
