"""The types of the answers of `search_files` and `find_passages`."""

from collections.abc import Mapping
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from carrel.results.files import Skipped

READ_IN_PART = ("partly", "recognising")
"""The causes under which a file is in `skipped` although it may have given results."""


def skip_label(file: Mapping[str, object]) -> str:
    """The word that comes before an entry of `skipped`, with its space. A file that was read in part has none."""
    return "" if file.get("cause") in READ_IN_PART else "Skipped "


# Where in a document a line lies.
class Place(TypedDict):
    line: int
    page: NotRequired[int]
    page_unit: NotRequired[str]
    label: NotRequired[str]
    part: NotRequired[str]
    part_path: NotRequired[str]


# A line that matches, with the lines around it.
class Match(TypedDict):
    path: str
    line: int
    text: str
    before: list[str]
    after: list[str]
    page: NotRequired[int]
    page_unit: NotRequired[str]
    label: NotRequired[str]
    part: NotRequired[str]
    part_path: NotRequired[str]
    """The path at which that part can be read or copied by itself."""
    view: NotRequired[str]
    context_places: NotRequired[list[Place]]
    """Those lines of `before` and `after` that are on another page, or in another part."""
    guessed_encoding: NotRequired[str]
    """The file's encoding, if that is a guess and these lines go beyond ASCII."""


# A file that was not searched. `cause` is a code for programs, and `reason` a sentence.
class SkippedFile(Skipped):
    cause: str


# How many files were skipped for one cause.
class SkipCount(TypedDict):
    cause: str
    reason: str
    count: int


# How many matches one file has.
class FileCount(TypedDict):
    path: str
    count: int


class SearchResult(TypedDict):
    matches: NotRequired[list[Match]]
    files: NotRequired[list[FileCount]]
    skipped: list[SkippedFile]
    skipped_counts: NotRequired[list[SkipCount]]
    more_binary_files: NotRequired[bool]
    files_left: NotRequired[int]
    encoding_guessed: NotRequired[bool]
    """The pattern goes beyond ASCII, and a file was searched whose encoding is a guess."""
    references: NotRequired[list[str]]
    """The roots of the references, such as `firm:`, which were not searched."""
    hint: NotRequired[str]
    truncated: bool
    next_cursor: str | None


Semantic = Literal["used", "working", "unavailable"]


# A piece of a file that bears on the question.
class Passage(TypedDict):
    path: str
    start_line: int
    end_line: int
    start_column: NotRequired[int]
    """Only where `text` is a piece of one long line. In characters, from 1."""
    page: NotRequired[int]
    part: NotRequired[str]
    """The attachment, or the file in an archive."""
    part_path: NotRequired[str]
    """The path at which it can be read or copied by itself."""
    view: NotRequired[Literal["text"]]
    """Where read_file needs it to give these lines."""
    guessed_encoding: NotRequired[str]
    copies: NotRequired[int]
    """How many other files have this passage."""
    also_in: NotRequired[list[str]]
    """The first few of those."""
    trimmed: NotRequired[bool]
    """Lines around these were left out, since they have less to do with the query."""
    text: str


class PassagesResult(TypedDict):
    passages: list[Passage]
    skipped: list[SkippedFile]
    skipped_counts: NotRequired[list[SkipCount]]
    pending: int
    next_offset: NotRequired[int]
    """Where more passages match: the `offset` that gives the next ones."""
    semantic: NotRequired[Semantic]
    """What became of the search by meaning, where a model is set."""
    references: NotRequired[list[str]]
    """The roots of the references, such as `firm:`, which were not searched."""
    hint: NotRequired[str]
