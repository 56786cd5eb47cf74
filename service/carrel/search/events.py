"""What a search is asked, and the events that it reports as it goes. Both can travel between processes as JSON."""

from typing import NamedTuple

from carrel.results.search import Match
from carrel.search.skips import Skip

ALL_LINES = 1 << 61
"""As a position's line: the whole file has been searched."""
GUESSED = Skip("guessed", "")
"""The file was searched, but its encoding is a guess, and the query `depends_on_encoding`."""


class SearchQuery(NamedTuple):
    """The arguments of `search_files` that decide what matches and how a match is shown."""

    pattern: str
    literal: bool
    ignore_case: bool
    glob: str | None
    before: int
    after: int
    """How many lines of context come before a match, and how many after it."""
    width: int
    """The most characters shown of one line."""
    phrase: bool
    counts_only: bool

    @property
    def depends_on_encoding(self) -> bool:
        """Whether a wrongly guessed encoding could hide a match. ASCII is spelled the same in all that are guessed."""
        return not self.pattern.isascii()


class Position(NamedTuple):
    """How far a search has come: every earlier path has been searched, and this file's lines up to `line`.

    It is all that is needed to go on, so it is also the page token.
    """

    path: str
    line: int
    offset: int = 0
    """The start of the block at which a huge file goes on."""
    first_line: int = 1
    """The number of that block's first line."""
    checksum: int = 0
    """Of the bytes before that block. It tells whether the block is still there."""

    def is_past(self, other: "Position") -> bool:
        return (self.path, self.line, self.offset) > (other.path, other.line, other.offset)

    def searched_up_to(self) -> str:
        """A string that sorts behind every path that has been searched to its end, and before every other."""
        if self.line == ALL_LINES or not self.path:
            return self.path
        previous_character = chr(max(ord(self.path[-1]) - 1, 0))
        return self.path[:-1] + previous_character + "\U0010ffff" * 64


Found = Match | int | Skip
"""A match; a number of them, where only that is asked for; or what was not read of the file."""
Event = tuple[Position, Found | None]
"""How far the search has come, and what it found there. One that found nothing lets the deadline be checked."""
