"""What a search is asked, and what it reports as it goes. Both can travel between processes as JSON."""

from typing import NamedTuple

from carrel.results.search import Match
from carrel.search.skips import Skip

ALL_LINES = 1 << 61
GUESSED = Skip("guessed", "")
"""The file was searched, but its encoding is a guess, and the query `minds_guesses`."""


class Query(NamedTuple):
    pattern: str
    literal: bool
    ignore_case: bool
    glob: str | None
    context: int
    width: int
    """The most characters shown of one line."""
    phrase: bool
    counts_only: bool

    @property
    def minds_guesses(self) -> bool:
        """ASCII is spelled the same in every encoding that is guessed at."""
        return not self.pattern.isascii()


class Position(NamedTuple):
    """Every earlier path has been searched, and so have this file's lines up to `line`."""

    path: str
    line: int
    offset: int = 0
    """Where to go on in a huge file: the start of a block, the number of its first line, and a
    checksum that tells whether the block is still there."""
    first_line: int = 1
    checksum: int = 0


Found = Match | int | Skip
"""A match; a number of them, where only that is asked for; or what was not read of the file."""
Event = tuple[Position, Found | None]
"""How far the search has come, and what it found there."""
