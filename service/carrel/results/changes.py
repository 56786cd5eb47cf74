"""The types of the answers to writing, editing, moving and deleting files."""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from carrel.results.files import Skipped


class Remarks(TypedDict):
    """What a caller could not have known of a text that was saved."""

    description: NotRequired[str]
    header_added: NotRequired[bool]
    encoding: NotRequired[str]
    encoding_guessed: NotRequired[bool]


class WriteResult(Remarks):
    path: str
    size: int
    version: str
    created: bool
    warnings: NotRequired[list[str]]
    """What did not go into a document as it was written."""


class FolderResult(TypedDict):
    path: str
    created: bool


class EditResult(Remarks):
    path: str
    replacements: int
    lines: list[int]
    """The first 200 lines on which a replacement now starts."""
    version: str
    short_diff: str
    """The first replacement alone."""
    diff: str
    truncated: bool
    detail: NotRequired[str]
    """Why nothing was changed or, for a Word file, how the change was made and what was left."""


class DeleteResult(TypedDict):
    path: str


# The answer to a move or a copy.
class MoveResult(TypedDict):
    source: str
    destination: str
    header_added: NotRequired[bool]
    """It became a note, or it holds files that did, and each that had no header got one."""
    converted: NotRequired[bool]
    """The copy is a document that was made from the source's text."""
    warnings: NotRequired[list[str]]
    """What did not go into that document as it was written."""
    skipped: NotRequired[list[Skipped]]
    """What could not be unpacked, of a mail or a ZIP."""


# The answer to several changes that were made as one.
class BatchResult(TypedDict):
    results: list[dict[str, Any]]
    """Each is its tool's result, with `action`."""
    change_id: int | None
    """The batch's entry in the history. None if all was as asked already."""
