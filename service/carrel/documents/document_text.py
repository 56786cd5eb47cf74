"""A parsed document as reading and searching get it: its text, its pages and headings, and what was not read.

`cache.open_text` hands out a `DocumentText`. It is made from the record that `text_writer.TextWriter.finish` wrote.
"""

import json
import time
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

from carrel.documents.format_table import FORMATS
from carrel.documents.limits import MOST_PARTS
from carrel.documents.refusals import UnreadableError
from carrel.documents.structure import Structure
from carrel.errors import quoted

SMALL_PICTURE = "a small picture"
"""The `what` of a gap while its picture is being recognised. Without OCR it is reported as `LOGO`."""
CAN_BE_LOOKED_AT = ', which view="image" shows'
DRAWING = f"drawings{CAN_BE_LOOKED_AT}"
LOGO = f"small pictures{CAN_BE_LOOKED_AT}"
PAST_THE_LIMIT = f"the files past the first {MOST_PARTS} were not read"
_MOST_GAPS_NAMED = 5
_MOST_RANGES_NAMED = 12


class Heading(NamedTuple):
    """An entry of a document's outline."""

    title: str
    level: int
    line: int


class Gap(NamedTuple):
    """Something in a document that was not read."""

    part: str
    """The attachment or member that it is in. Empty for the document itself."""
    page: int
    """From 1, or 0 if it is on no page."""
    refusal: str
    """Why it was not read, as a key of the table in `refusals.py`. Empty if `what` says that."""
    what: str
    """What was not read. Empty if it is the whole page or part."""


class InnerFile(NamedTuple):
    """A file within a document, as a reader hands it to the `TextWriter`."""

    name: str
    label: str
    """What the text calls it, such as `Attachment`."""
    read: Callable[[], None]
    """Writes its text."""
    content: Callable[[], bytes]
    size: int = 0
    """What the document says of its size, for when `content` fails."""


class Part(NamedTuple):
    """A file within a document, once that is unpacked."""

    path: str
    size: int
    page: int
    start: int = 0
    """Where its bytes are among those of all parts."""
    kind: str | None = None
    refusal: str = ""
    """Why it could not be unpacked."""


class PlacedPicture(NamedTuple):
    """A picture within a document: its path as a part, and the line and the page that it is on."""

    path: str
    line: int
    page: int


@dataclass(frozen=True)
class DocumentText:
    """A document's text, and what is known about it.

    The text is the first `size` bytes of the open file `fd`: UTF-8 in NFC, whose lines end in a line feed.
    """

    fd: int
    record: dict[str, Any]
    ocr: bool
    """Whether pictures are recognised on this server."""

    @property
    def size(self) -> int:
        """The length of the text in bytes. It grows from one call to the next while pictures are recognised."""
        return int(self.record["size"])

    @property
    def pages(self) -> list[int]:
        """The line on which each page starts, if it has pages."""
        return self.record["pages"]  # type: ignore[no-any-return]

    @property
    def unit(self) -> str:
        """What its pages are called: `page`, `sheet`, `slide` or `message`."""
        return FORMATS[self.record["kind"]].unit

    @property
    def is_printed(self) -> bool:
        """Whether lines may end where the page was full, in it or in a file within it."""
        return self.record["kind"] in ("pdf", "picture") or bool(self.record["parts"])

    @property
    def headings(self) -> list[Heading]:
        return [Heading(*fields) for fields in self.record["headings"]]

    @property
    def pictures(self) -> list[PlacedPicture]:
        return [PlacedPicture(*fields) for fields in self.record["pictures"]]

    @cached_property
    def structures(self) -> list[Structure]:
        """What some of its lines are. One that lies within another comes before it."""
        return [Structure(*fields) for fields in json.loads(self.record["structures"])]

    @property
    def unread_pages(self) -> list[int]:
        """The document's own pages that gave no text at all."""
        return sorted({gap.page for gap in self.gaps if gap.page and not gap.part and not gap.what})

    @property
    def awaits_recognition(self) -> bool:
        """Whether it has pictures that OCR is still to read, once `parse_ahead` has been given its path."""
        return any(gap.refusal == "recognising" for gap in self.gaps)

    @property
    def refusal(self) -> str | None:
        """Why there is no text at all. None if there is some, or if the document is simply empty."""
        if "refusal" in self.record:
            return str(self.record["refusal"])
        if self.record["has_text"] or not self.gaps:
            return None
        if self.awaits_recognition:
            return "recognising"
        if self.gaps[0].what in (DRAWING, LOGO):
            return "blank" if self.ocr else "scanned"
        return self.gaps[0].refusal or "unknown"

    def label_of(self, page: int) -> str | None:
        """Return a sheet's name, or a printed page number that differs from the page's place."""
        return self.record["labels"].get(str(page))  # type: ignore[no-any-return]

    def part_at(self, line: int) -> str:
        """Name the attachment or member that a line is in, with the page there. Empty for the document's own."""
        place, _ = self._part_at(line)
        return place

    def part_path_at(self, line: int) -> str:
        """The path within the document of the part that a line is in. Empty for the document's own."""
        _, path = self._part_at(line)
        return path

    @property
    def guessed_encodings(self) -> dict[str, str]:
        """The encodings that had to be guessed, by the path of the part, which is empty for the document itself."""
        return dict(self.record.get("guesses", {}))

    def _part_at(self, line: int) -> tuple[str, str]:
        parts = self.record["parts"]  # each is a first line, a place and a path
        begun = bisect_right(parts, line, key=itemgetter(0))
        _, place, path = parts[begun - 1] if begun else (0, "", "")
        return place, path

    def shortfall(self) -> str | None:
        """Say in a sentence what was not read. None if everything was."""
        pages_by_gap: dict[Gap, list[int]] = {}
        for gap in self._gaps_with_logos_last():
            pages_by_gap.setdefault(gap._replace(page=0), []).append(gap.page)
        named = list(pages_by_gap)[:_MOST_GAPS_NAMED]
        clauses = [self._describe(gap, pages_by_gap[gap]) for gap in named]
        if len(pages_by_gap) > len(named):
            clauses.append(f"and {len(pages_by_gap) - len(named)} more")
        return f"Read only in part: {'; '.join(clauses)}." if clauses else None

    @cached_property
    def gaps(self) -> list[Gap]:
        """The stored gaps, where `scanned` is replaced by the present state of recognition."""
        if time.time() < self.record.get("retry_at", 0):
            ocr_state = "unrecognised"
        elif self.ocr:
            ocr_state = "recognising"
        else:
            ocr_state = "scanned"
        gaps = []
        for fields in self.record.get("gaps", ()):
            gap = Gap(*fields)
            if gap.what == SMALL_PICTURE and ocr_state != "recognising":
                gap = gap._replace(refusal="", what=LOGO)
            gaps.append(gap._replace(refusal=ocr_state) if gap.refusal == "scanned" else gap)
        return gaps

    def _gaps_with_logos_last(self) -> list[Gap]:
        """Small pictures matter least, so those of many attachments are one gap, which crowds no other out."""
        others = [gap for gap in self.gaps if gap.what != LOGO]
        logos = [gap for gap in self.gaps if gap.what == LOGO]
        if len({gap.part for gap in logos}) > 1:
            logos = [Gap(part="", page=0, refusal="", what=LOGO)]
        return others + logos

    def _describe(self, gap: Gap, pages: list[int]) -> str:
        places = [quoted(gap.part)] if gap.part else []
        if numbers := sorted(set(pages) - {0}):
            unit = "page" if gap.part else self.unit
            plural = "s" if len(numbers) > 1 else ""
            places.append(f"{unit}{plural} {_as_ranges(numbers)}")
        place = ", ".join(places)
        if not gap.refusal:
            return f"{place}: {gap.what}" if place else gap.what
        if gap.what and place:
            preposition = "in" if gap.part else "on"
            subject = f"{gap.what} {preposition} {place}"
        else:
            subject = gap.what or place or "a part"
        return f"{subject} ({UnreadableError(gap.refusal).cause})"


def _as_ranges(numbers: list[int]) -> str:
    """Write sorted numbers as in `1-3, 7`."""
    runs: list[list[int]] = []
    for number in numbers:
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    ranges = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    text = ", ".join(ranges[:_MOST_RANGES_NAMED])
    return f"{text} and more" if len(ranges) > _MOST_RANGES_NAMED else text
