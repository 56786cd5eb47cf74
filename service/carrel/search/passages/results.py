"""What `find_passages` gives."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from carrel.search.skips import SkipCount, SkippedFile

Semantic = Literal["used", "working", "unavailable"]


class Passage(TypedDict):
    path: str
    start_line: int
    end_line: int
    start_column: NotRequired[int]
    """Only where `text` is a piece of one long line. In characters, from 1."""
    page: NotRequired[int]
    part: NotRequired[str]
    """The attachment, or the file in an archive."""
    view: NotRequired[Literal["text"]]
    """Where read_file needs it to give these lines."""
    guessed_encoding: NotRequired[str]
    copies: NotRequired[int]
    """How many other files have this passage."""
    also_in: NotRequired[list[str]]
    """The first few of those."""
    text: str


class PassagesResult(TypedDict):
    passages: list[Passage]
    skipped: list[SkippedFile]
    skipped_counts: NotRequired[list[SkipCount]]
    pending: int
    semantic: NotRequired[Semantic]
    """What became of the search by meaning, where a model is set."""
    hint: NotRequired[str]
