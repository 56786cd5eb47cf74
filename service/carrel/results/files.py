"""The types of the answers to listing files, reading them and making links to them."""

from typing import Literal, NotRequired

from typing_extensions import TypedDict

Kind = Literal["file", "directory", "symlink", "other"]
View = Literal["auto", "text", "source", "outline", "image", "formulas"]


class ListEntry(TypedDict):
    path: str
    type: Kind
    size: int
    modified_at: str
    description: NotRequired[str]
    lines: NotRequired[int]


# A path that a call left out, and why.
class Skipped(TypedDict):
    path: str
    reason: str


class ListResult(TypedDict):
    path: str
    entries: list[ListEntry]
    file: NotRequired[ListEntry]
    """The mail or the ZIP itself, if `entries` are its parts."""
    skipped: NotRequired[list[Skipped]]
    references: NotRequired[list[str]]
    """With the root's first page: the roots of the references, such as `firm:`."""
    hint: NotRequired[str]
    uncounted: NotRequired[int]
    """How many of these files may be text and yet have no `lines`."""
    truncated: bool
    next_cursor: str | None


# A heading of a document, and the line that it is on.
class OutlineEntry(TypedDict):
    title: str
    level: int
    line: int
    page: NotRequired[int]


# The line on which a page of a document starts.
class PageStart(TypedDict):
    page: int
    line: int
    label: NotRequired[str]


# A picture within a document, which can be read by its path.
class PictureEntry(TypedDict):
    path: str
    line: NotRequired[int]


# Some lines of a file, or a picture of it. If they are `truncated`, `next_cursor` leads to the next ones.
class ReadResult(TypedDict):
    path: str
    content: str
    start_line: int
    end_line: int
    encoding: str
    encoding_guessed: NotRequired[bool]
    line_end: NotRequired[str]
    version: str
    total_lines: NotRequired[int]
    pages: NotRequired[list[PageStart]]
    total_pages: NotRequired[int]
    page_unit: NotRequired[str]
    unread_pages: NotRequired[list[int]]
    unread: NotRequired[str]
    has_source: NotRequired[bool]
    """It is a Word file that was made from Markdown, which the view `source` gives."""
    outline: NotRequired[list[OutlineEntry]]
    pictures: NotRequired[list[PictureEntry]]
    """Those that stand in these lines or, with `image`, those that follow the one that is shown."""
    image: NotRequired[str]
    """The picture in base64. The fields from here to `scaled_to` come only with it, and `content` is then empty."""
    mime_type: NotRequired[str]
    page: NotRequired[int]
    size: NotRequired[int]
    scaled_from: NotRequired[str]
    scaled_to: NotRequired[str]
    truncated: bool
    next_cursor: str | None


Method = Literal["GET", "PUT"]


# A URL that lets its holder download or upload one file.
class NewLink(TypedDict):
    url: str
    path: str
    method: Method
    expires_at: str
