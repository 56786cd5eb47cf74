"""What a search is asked, and what it reports as it goes. Both can travel between processes as JSON."""

from typing import NamedTuple, NotRequired

from typing_extensions import TypedDict

ALL_LINES = 1 << 61
BINARY = "It is not text, PDF or DOCX."
MOST_BINARIES_NAMED = 10


class Query(NamedTuple):
    pattern: str
    literal: bool
    ignore_case: bool
    glob: str | None
    context: int
    width: int
    """The most characters shown of one line."""
    encodings: str


class Position(NamedTuple):
    """Every earlier path has been searched, and so have this file's lines up to `line`."""

    path: str
    line: int
    offset: int = 0
    """Where to go on in a huge file: the start of a block, the number of its first line, and a
    checksum that tells whether the block is still there."""
    first_line: int = 1
    checksum: int = 0


class Match(TypedDict):
    path: str
    line: int
    text: str
    before: list[str]
    after: list[str]
    page: NotRequired[int]


Event = tuple[Position, Match | str | None]
"""How far the search has come, and a match, or the reason why that file was skipped, or nothing."""
