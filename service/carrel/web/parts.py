"""The files within a mail or a ZIP: listing them, and finding a line of the whole in the one that has it."""

from typing import NamedTuple

from carrel import documents
from carrel.errors import CarrelError
from carrel.files import line_pages
from carrel.files.content import TextContent, open_content
from carrel.files.list_parts import list_parts
from carrel.jail import Jail, OpenFile
from carrel.results.files import ListEntry, Skipped
from carrel.text.lookalikes import composed
from carrel.web.grids import lines_between


class Contents(NamedTuple):
    """What lies directly in a mail, a ZIP or a folder of one."""

    entries: list[ListEntry]
    skipped: list[Skipped]


class PlaceInPart(NamedTuple):
    path: str
    line: int | None = None
    """Counted in the part's own text. None if that has no such line, as a picture has not."""


def contents_of(jail: Jail, path: str) -> Contents:
    """List a document or a folder in one, the folders first."""
    listing = list_parts(jail.route(path), path)
    entries = [entry for entry in listing.select(None, False, "") if entry["path"] != listing.path]
    entries.sort(key=lambda entry: (entry["type"] != "directory", entry["path"].casefold()))
    return Contents(entries, listing.skipped)


def place_in_part(jail: Jail, path: str, file: OpenFile, line: int) -> PlaceInPart | None:
    """Where a line of a document is in the part that it comes from. None if the line is the document's own.

    Within the whole, a part has further lines, such as those that number its pages. So the line is found by its
    text, and by how many like it come before.
    """
    limits = documents.Limits.of(jail)
    try:
        with open_content(file, path, limits) as whole:
            document = whole.document if whole else None
            inner = document.part_path_at(line) if document else ""
            if whole is None or document is None or not inner or line > line_pages.count_lines(whole):
                return None
            start = next(first for first, _, part_path in document.record["parts"] if part_path == inner)
            texts = [each.text for each in lines_between(whole, start + 1, line + 1)]
    except documents.UnreadableError:
        return None
    place = PlaceInPart(f"{path}/{inner}")
    try:
        with (
            documents.open_file_or_part(jail, place.path) as (_, part),
            open_content(part, place.path, limits, view="text") as own,
        ):
            if own is None or not texts:
                return place
            return place._replace(line=_line_with(own, texts[-1], texts.count(texts[-1])))
    except (CarrelError, documents.UnreadableError):  # the part's own screen says why
        return place


def _line_with(content: TextContent, text: str, occurrence: int) -> int | None:
    """The number of the line with this text. `occurrence` chooses among several, from 1."""
    whole = composed(content.encoding.show(content.read(content.start, content.end)))
    numbers = [number for number, line in enumerate(whole.split("\n"), 1) if line.rstrip("\r") == text]
    return numbers[:occurrence][-1] if numbers else None
